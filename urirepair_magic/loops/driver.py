"""The one answer to "try again?". A loop says only what its next turn is."""

from urirepair_magic.document.flow import Flow
from urirepair_magic.loops.obligations.done import settle
from urirepair_magic.loops.session import Session
from urirepair_magic.records.run import Attempt

TRIES_USED_UP = "The planner's tries are used up. Run %repair for more, or raise --tries."


class Loop:
    """As it is, it runs a flow and repairs nothing."""

    default_tries = 0

    def __init__(self, session: Session) -> None:
        self.session, self.run = session, session.run
        self.tries = self.run.flags.tries or self.default_tries
        self.has_tried = False
        self.was_approved = False
        last = session.last_with_flow
        self.declined = last if last and last.steps and last.questions else None
        """A guess or plan that waited, and that the user goes on from without approving it."""

    def go(self, start: Flow | None = None, *, approved: bool = False) -> None:
        """Start from a person's flow, from the goal, or from where the run stands."""
        session, self.was_approved = self.session, approved
        if start:
            self.try_flow(start, Attempt(by="author"))
        elif earlier := session.last_with_flow if approved else self.worth_another_try():
            self.try_again(earlier, approved=approved)
        # The offline planner would have nothing new to say.
        if self.has_tried or not (self.declined and session.planner.name == "offline"):
            while not (self.has_tried and (self.run.ok or session.halted)) and self.turn():
                pass
        if self.declined and not self.has_tried and self.run.status != "interrupted":
            self.try_again(self.declined)  # Nothing better has come, so it is offered again.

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

    def try_flow(self, flow: Flow, attempt: Attempt, *, settled: bool = False) -> None:
        self.session.attempt(flow, attempt, settled=settled)
        self.tried()

    def try_again(self, earlier: Attempt, *, approved: bool = False) -> None:
        self.session.again(earlier, approved=approved)
        self.tried()

    def tried(self) -> None:
        self.has_tried = True
        if self.claims_done():
            settle(self.session)

    def give_up(self, unused: Attempt, why: str) -> bool:
        """End on a proposal that is not worth an attempt. What it cost is still counted."""
        self.run.attempts[-1].calls = [*self.run.attempts[-1].calls, *unused.calls]
        self.run.reason = f"The planner ({unused.by}) {why}"
        return False
