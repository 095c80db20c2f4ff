"""The agent loop: observe, choose one action, check it and act, until the planner says that it is done."""

import base64
from dataclasses import replace
from typing import Any

from urirepair_magic.document.dump import dump
from urirepair_magic.document.flow import Flow, Step
from urirepair_magic.document.load import free_id, load
from urirepair_magic.document.parse import parse
from urirepair_magic.document.problem import Problem, UsageError
from urirepair_magic.document.scalars import untyped
from urirepair_magic.loops.past import authors_past, failed_commands, history
from urirepair_magic.loops.session import Session
from urirepair_magic.planning.guard import foreign_models, guard
from urirepair_magic.planning.matching import content
from urirepair_magic.planning.proposals import as_flow, done_reason, next_action
from urirepair_magic.records.pictures import picture_bytes
from urirepair_magic.records.run import Attempt

TRIES = 8
_REPEATS = 2
"""How often an action may give the same outcome, with no command in between, before it counts as a circle."""


def agent(session: Session, start: Flow | None = None, *, approved: bool = False) -> None:
    _Agent(session).go(start, approved=approved)


class _Agent:
    """Each attempt's flow holds the actions that have succeeded, and the new one as its last step."""

    def __init__(self, session: Session) -> None:
        self._session, self._run = session, session.run

    def go(self, start: Flow | None, *, approved: bool) -> None:
        session, run = self._session, self._run
        acted = False
        self._refuse_assertions(start or authors_past(session).flow)
        if start:
            session.attempt(start, Attempt(attempt=0, by="author", yaml=""))
            acted = True
        elif self._is_pending():
            session.again(keep=run.journal.finished_steps(), approved=approved)
            self._observe()
            acted = True
        for _ in range(run.flags.tries or TRIES):
            if (acted and (session.halted or run.status == "planned")) or not self._turn():
                return
            acted = True
        if not session.halted and run.status != "planned":
            hint = "Run %repair for more, or raise --tries."
            spent = Problem(code="limit", message="The step budget is spent, and the planner is not done.", hint=hint)
            session.conclude([*run.problems, spent], run.exception)

    def _refuse_assertions(self, flow: Flow) -> None:
        for step in flow.steps:
            if step.kind == "assertion" or "assertion" in step.uri.split("/"):
                raise UsageError(
                    f"The step {step.id!r} is an assertion, which an agent could pass by. Use the repair loop."
                )

    def _is_pending(self) -> bool:
        """Whether the last action never got its chance, or what stood in its way may be gone."""
        last = self._session.latest
        if not (last and last.steps):
            return False
        waits = last.stuck or any(it.status in _WAITING for it in last.steps)
        return waits or (not last.ok and self._session.redefined(last))

    def _turn(self) -> bool:
        """Whether the loop goes on."""
        session = self._session
        proposal, attempt = session.ask(**self._request())
        if proposal.problems:
            session.refuse(attempt, proposal.problems, proposal.exception)
            return not attempt.stuck
        if reason := done_reason(proposal.answer):
            return self._finish(attempt, reason)
        plan = as_flow(proposal.answer)
        if plan.problems:
            attempt.action = {"unreadable": self._run.redact(plan.text[:2000])}
            session.refuse(attempt, [replace(it, line=None) for it in plan.problems])
            return True
        is_one_action = isinstance(shape := parse(plan.text), dict) and "uri" in shape
        step = plan.steps[0] if is_one_action else next_action(plan, self._succeeded(), self._failed())
        if step is None:
            return self._finish(attempt, "Every step of the planner's flow is done.")
        return self._act(self._named(step), attempt)

    def _act(self, step: Step, attempt: Attempt) -> bool:
        session = self._session
        attempt.action = self._run.redact({"uri": step.uri, "payload": untyped(step.payload)})
        if self._goes_in_circles(step):
            message = f"The planner is going round in circles: it has tried this {step.uri} twice, to the same end."
            session.refuse(attempt, [Problem(code="limit", message=message, hint="Reword the goal.", uri=step.uri)])
            return False
        flow = self._flow([*self._succeeded(), step])
        flow = replace(flow, problems=(*flow.problems, *foreign_models(flow, Flow(), session.policy)))
        session.next_round()
        session.attempt(flow, attempt, keep=self._run.journal.finished_steps())
        self._observe()
        return True

    def _finish(self, attempt: Attempt, reason: str) -> bool:
        session, run = self._session, self._run
        attempt.action = {"done": True, "reason": run.redact(reason)}
        if not self._succeeded():
            message = "The planner says that it is done, but no action has succeeded."
            session.refuse(attempt, [Problem(code="empty_flow", message=message)])
        elif owed := failed_commands(session, run.attempts) or self._refused_commands():
            message = f"The planner says that it is done, but the last try of {owed[0]} failed."
            session.refuse(attempt, [Problem(code="dropped_step", message=message, uri=owed[0])])
        elif left_out := self._left_out():
            session.refuse(attempt, left_out)
        else:
            session.attempt(self._flow(self._succeeded()), attempt, keep=run.journal.finished_steps())
        run.reason = reason
        return False

    def _left_out(self) -> list[Problem]:
        """A person's flow is owed its failing step and its pending commands, as in a repair."""
        judged = guard(self._flow(self._succeeded()), authors_past(self._session), self._session.policy, "")
        return [it for it in judged.problems if it.code == "dropped_step"]

    def _actions(self) -> list[tuple[Attempt, Step]]:
        acted = [it for it in self._run.attempts if it.yaml and it.action and "uri" in it.action]
        return [(it, self._session.flow_of(it).steps[-1]) for it in acted]

    def _succeeded(self) -> list[Step]:
        last = next((it for it in reversed(self._run.attempts) if it.steps), None)
        steps = self._session.flow_of(last).steps if last else ()
        return [step for step in steps if self._run.journal.done(step.id)]

    def _failed(self) -> list[Step]:
        return [step for attempt, step in self._actions() if not attempt.ok]

    def _refused_commands(self) -> list[str]:
        """The routes whose last command did not pass the check."""
        last = {step.uri: attempt for attempt, step in self._actions()}
        routes = [self._session.space.find(uri) for uri, attempt in last.items() if not attempt.steps]
        return [route.uri for route in routes if route and route.runs_once]

    def _goes_in_circles(self, step: Step) -> bool:
        outcomes = []
        for attempt, earlier in reversed(self._actions()):
            if attempt.ok and self._run.journal.entries[earlier.id, None].once:
                break
            if content(earlier) == content(step):
                outcomes.append(attempt.steady)
        return len(outcomes) >= _REPEATS and all(it == outcomes[0] for it in outcomes[:_REPEATS])

    def _named(self, step: Step) -> Step:
        """A `for_each` that is tried again keeps its id, and with it its finished items."""
        done, effects = {it.id for it in self._succeeded()}, self._run.journal.steps_with_effects()
        begun = [
            it
            for it in self._failed()
            if it.id in effects - done and (it.uri, it.for_each) == (step.uri, step.for_each)
        ]
        name = (
            begun[-1].id
            if begun
            else free_id(f"step{len(done) + 1}" if step.id == "step1" else step.id, done | effects)
        )
        return step._replace(id=name, catch=None, degrade=None, fallback=None, extra={})

    def _flow(self, steps: list[Step]) -> Flow:
        return load(dump(Flow(task={"title": self._run.goal} if self._run.goal else {}, steps=tuple(steps))))

    def _observe(self) -> None:
        attempt = self._run.attempts[-1]
        if attempt.problems:
            attempt.observed = {"error": " ".join(it.with_hint for it in attempt.problems)}
            attempt.steady = [it.code for it in attempt.problems]
        elif attempt.executed:
            record = attempt.steps[-1]
            attempt.observed, attempt.steady = record.preview, None if record.volatile else record.preview

    def _request(self) -> dict[str, Any]:
        last, latest = self._session.last, self._session.latest
        problems = [it for it in last.problems if it.code not in _NOT_FOR_THE_PLANNER] if last else []
        record = latest.steps[-1] if latest and latest.steps else None
        return {
            "previous": latest and latest.yaml,
            "problems": problems,
            "history": history(self._session, with_results=True),
            "observation": latest and latest.observed,
            "observed": [it.steady for it in self._run.attempts if it.yaml] or None,
            "images": self._images(record.id, record.pictures) if record else [],
        }

    def _images(self, name: str, pictures: list[dict[str, Any]]) -> list[bytes]:
        if image := picture_bytes(self._run.results.get(name)):
            return [image]
        return [base64.b64decode(it["image"].partition(",")[2]) for it in pictures[:4] if it.get("image")]


_WAITING = ("planned", "unknown", "skipped")
_NOT_FOR_THE_PLANNER = ("limit", "interrupted", "model_unavailable")
