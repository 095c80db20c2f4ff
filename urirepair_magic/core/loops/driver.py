"""The one answer to "try again?", and what a planner is told of the run. A loop says only what its next turn is."""

from enum import Enum, auto
from typing import Any

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.loops.obligations.done import declare_done
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.planning.request import Result
from urirepair_magic.core.records.approval import Consent
from urirepair_magic.core.records.attempt import Attempt, StepRecord
from urirepair_magic.core.records.values import WITHHELD

TRIES_USED_UP = "The planner's tries are used up. Run %repair for more, or raise --tries."


class State(Enum):
    """Where one call of a loop stands. Trying a flow leads from the first two to `TRIED`."""

    UNTRIED = auto()
    DECLINED = auto()
    """A guess or a plan waited, and the person goes on without approving it."""
    APPROVED = auto()
    """The person has approved the plan that waited. That lets it run, and asks no planner for another."""
    TRIED = auto()


class Loop:
    """The base of every loop. By itself it runs a flow and repairs nothing."""

    default_tries = 0

    def __init__(self, session: Session) -> None:
        self.session, self.run = session, session.run
        self.tries = self.run.flags.tries or self.default_tries
        last = session.last_with_flow
        self.state = State.DECLINED if last and last.steps and last.questions else State.UNTRIED

    @property
    def has_tried(self) -> bool:
        return self.state in (State.APPROVED, State.TRIED)

    def go(self, start: Flow | None = None) -> None:
        """Start from a person's flow, from the goal, or from where the run stands."""
        waiting = self.session.last_with_flow
        if start:
            self.try_flow(start, Attempt(by="author"))
        elif earlier := self.worth_another_try():
            self.try_again(earlier)
        # The offline planner would have nothing new to say.
        if not (self.state is State.DECLINED and self.session.planner.name == "offline"):
            self._take_turns()
        if waiting and self.state is State.DECLINED and self.run.status != "interrupted":
            self.try_again(waiting)  # Nothing better has come, so it is offered again.

    def approve(self, consent: Consent) -> None:
        if waiting := self.session.last_with_flow:
            self.try_again(waiting, consent)
            self.state = State.APPROVED
            self._take_turns()

    def _take_turns(self) -> None:
        while not (self.has_tried and (self.run.ok or self.session.halted)) and self.turn():
            pass

    def turn(self) -> bool:
        """Propose and try one more thing. False if there is nothing more to try."""
        return False

    def claims_done(self) -> bool:
        """Whether the last attempt is meant as the whole of the work."""
        return True

    def worth_another_try(self) -> Attempt | None:
        """The attempt to try unchanged, if it never got its chance or what stood in its way may be gone."""
        attempt = self.session.last_accepted
        return attempt if attempt and self.may_now_work(attempt) else None

    def may_now_work(self, attempt: Attempt) -> bool:
        if attempt.has("goal_not_met"):
            return False
        if attempt.ok:
            return any(record.status == "planned" for record in attempt.steps) or attempt.stamps is None
        was_held = attempt.stuck or attempt.has("needs_approval", "outcome_unknown", "interrupted", "timeout")
        return was_held or self.session.fresh or self.session.inputs_have_changed(attempt)

    def try_flow(self, flow: Flow, attempt: Attempt, *, trusts_seen_results: bool = False) -> None:
        self.session.attempt(flow, attempt, trusts_seen_results=trusts_seen_results)
        self.tried()

    def try_again(self, earlier: Attempt, consent: Consent | None = None) -> None:
        self.session.again(earlier, consent)
        self.tried()

    def tried(self) -> None:
        if not self.has_tried:
            self.state = State.TRIED
        if self.claims_done():
            declare_done(self.session)

    def give_up(self, unused: Attempt, why: str) -> bool:
        """End on a proposal that is not worth an attempt. What it cost is still counted."""
        self.run.attempts[-1].calls = [*self.run.attempts[-1].calls, *unused.calls]
        self.run.reason = f"The planner ({unused.by}) {why}"
        return False


def history(session: Session, *, with_results: bool = False) -> list[dict[str, Any]]:
    """Each step that ran, oldest first, as a planner is told of it."""
    events = []
    for attempt in session.run.attempts:
        ran = [record for record in attempt.steps if record.was_tried]
        payloads = {step.id: step.payload for step in session.flow_of(attempt).steps} if ran else {}
        errors = {problem.step: problem.message for problem in reversed(attempt.problems)}
        for record in ran:
            payload = untyped(payloads[record.id])
            status = "done" if record.from_cache else record.status
            event = {"id": record.id, "uri": record.uri, "payload": session.run.redact(payload), "status": status}
            if status != "done":
                event["error"] = errors.get(record.id)
            elif with_results:
                event["result"] = result_of(record)
            events.append(event)
    return events


def result_of(record: StepRecord) -> Result:
    """A step's result for a planner. One with no outline, as from another loop, is withheld."""
    return Result(record.preview, WITHHELD if record.outline is None and record.preview is not None else record.outline)


def last_problems(session: Session, *untold: str) -> list[Problem]:
    """The last attempt's problems that a plan could mend, less those with one of the `untold` codes."""
    problems = session.last_attempt.problems if session.last_attempt else []
    return [problem for problem in problems if problem.code not in ("interrupted", "model_unavailable", *untold)]
