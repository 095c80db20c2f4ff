"""What a run's attempts add up to, for the guard and for the planner."""

import re
from dataclasses import replace
from itertools import takewhile
from typing import Any

from urirepair_magic.document.flow import Flow, Step
from urirepair_magic.document.scalars import untyped
from urirepair_magic.loops.session import Session
from urirepair_magic.planning.past import Past
from urirepair_magic.records.run import Attempt


def past(session: Session, attempts: list[Attempt] | None = None) -> Past:
    """A plan answers to the last flow that passed the check or, if none has, to the first that had steps."""
    attempts = session.run.attempts if attempts is None else attempts
    start = max((it.attempt for it in attempts if it.has("goal_not_met")), default=0)
    attempts = [it for it in attempts[start:] if it.yaml]
    base = next((it for it in reversed(attempts) if it.steps), None)
    authors = list(takewhile(lambda it: it.authored, attempts))
    base = base or next((it for it in authors or attempts if session.flow_of(it).steps), None)
    if base is None:
        return _unreadable(authors[0].yaml) if authors else Past(is_over=bool(start) and not attempts)
    flow, journal = session.flow_of(base), session.run.journal
    failing: dict[str, set[str]] = {}
    for problem in base.problems:
        if problem.step and problem.code != "needs_approval":
            failing.setdefault(problem.step, set()).add((problem.field or "").partition(".")[0])
    names = {step.id for step in flow.steps} if base.steps else set()
    return Past(
        flow=flow,
        authored=bool(authors),
        failing=failing,
        finished=journal.finished_steps() & names,
        effects=journal.steps_with_effects() & names,
        owed=failed_commands(session, attempts),
    )


def authors_past(session: Session) -> Past:
    """What was owed when the first planner took over from a person."""
    attempts = list(takewhile(lambda it: it.authored, session.run.attempts))
    finished = {step.id for it in attempts for step in it.steps if step.status == "done"}
    before = past(session, attempts)
    return replace(before, finished=finished, effects=finished & set(before.effects), owed=())


def _unreadable(text: str) -> Past:
    """Of a person's flow that is not valid YAML, the URIs can still be made out, and none may just vanish."""
    uris = re.findall(r"""^[^#\n]*?\buri["']?:\s*["']?(\w[\w+.-]*://[^\s,"'}]+)""", text, re.MULTILINE)
    steps = tuple(Step(f"step{number}", uri, {}) for number, uri in enumerate(uris, 1))
    return Past(flow=Flow(steps=steps), failing={it.id: () for it in steps})


def failed_commands(session: Session, attempts: list[Attempt]) -> list[str]:
    """The routes on which the last command that was tried has failed."""
    tried = (step for it in attempts for step in it.steps if step.items != {})  # No items, so nothing was sent.
    last = {step.uri: step.status for step in tried if step.status in ("done", "failed")}
    routes = (session.space.find(uri) for uri, status in last.items() if status == "failed")
    return [route.uri for route in routes if route and route.runs_once]


def history(session: Session, *, with_results: bool = False) -> list[dict[str, Any]]:
    """Each step that ran, oldest first."""
    events = []
    for attempt in session.run.attempts:
        ran = [it for it in attempt.steps if it.status in ("done", "failed", "unknown")]
        payloads = {step.id: step.payload for step in session.flow_of(attempt).steps} if ran else {}
        for it in ran:
            event = {"id": it.id, "uri": it.uri, "payload": untyped(payloads[it.id]), "status": it.status}
            if it.status != "done":
                event["error"] = next((problem.message for problem in attempt.problems if problem.step == it.id), None)
            elif with_results:
                event["result"] = it.preview
            events.append(session.run.redact(event))
    return events
