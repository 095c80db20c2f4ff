"""What a run's attempts add up to, for the guard and for the planner."""

from typing import Any

from urirepair_magic.document.scalars import untyped
from urirepair_magic.loops.session import Session
from urirepair_magic.planning.guard import Past
from urirepair_magic.records.run import Attempt


def past(session: Session) -> Past:
    """A plan answers to the last flow that passed the check or, if none has, to the first that had steps."""
    attempts = session.run.attempts
    start = max((it.attempt for it in attempts if it.has("goal_not_met")), default=0)
    attempts = [it for it in attempts[start:] if it.yaml]
    base = next((it for it in reversed(attempts) if it.steps), None)
    base = base or next((it for it in attempts if session.flow_of(it).steps), None)
    if base is None:
        return Past(is_over=bool(start) and not attempts)
    flow, journal = session.flow_of(base), session.run.journal
    names = {step.id for step in flow.steps} if base.steps else set()
    return Past(
        flow=flow,
        authored=attempts[0].by == "author",
        failing={it.step for it in base.problems if it.step and it.code != "needs_approval"},
        finished=journal.finished_steps() & names,
        effects=journal.steps_with_effects() & names,
        owed=failed_commands(session, attempts),
    )


def failed_commands(session: Session, attempts: list[Attempt]) -> list[str]:
    """The routes on which the last command that was tried has failed."""
    last = {step.uri: step.status for it in attempts for step in it.steps if step.status in ("done", "failed")}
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
