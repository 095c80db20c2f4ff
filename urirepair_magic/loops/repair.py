"""The repair loop, cheapest first: the flow unchanged, then the fixes that code makes, then the planner."""

import json
from collections.abc import Callable
from typing import Any

from urirepair_magic.document.flow import Flow
from urirepair_magic.document.load import load
from urirepair_magic.document.problem import Problem
from urirepair_magic.document.scalars import untyped
from urirepair_magic.loops.past import history, past
from urirepair_magic.loops.session import Session
from urirepair_magic.planning.guard import guard
from urirepair_magic.planning.proposals import as_flow
from urirepair_magic.records.run import Attempt

TRIES = 3
_MOST_FIXES = 10


def repair(session: Session, start: Flow | None = None, *, approved: bool = False) -> None:
    RepairLoop(session).go(start, approved=approved)


class RepairLoop:
    """`judge` looks at a flow that has just run well, and may turn its success into a problem."""

    def __init__(self, session: Session, judge: Callable[[], None] = lambda: None) -> None:
        self._session, self._run, self._judge = session, session.run, judge
        self._tried: set[str] = set()

    def go(self, start: Flow | None, *, approved: bool, goes_on: bool = False) -> None:
        session, run = self._session, self._run
        continued = bool(run.attempts)
        if start:
            self._try(start, Attempt(attempt=0, by="author", yaml=""))
        elif approved or self._worth_trying_unchanged():
            self._again(approved=approved)
            if approved and not (goes_on and run.attempts[-1].has("goal_not_met")):
                return
        rounds, fixes = run.flags.tries or TRIES, _MOST_FIXES
        while not (self._tried and (run.ok or session.halted)):
            if fixes and self._mend():
                fixes -= 1
            elif not rounds:
                run.reason = "The planner's tries are used up. Run %repair for more, or raise --tries."
                return
            elif self._plan(has_last_resort=continued and not self._tried):
                rounds -= 1
            else:
                return

    def _worth_trying_unchanged(self) -> bool:
        last = self._session.standing
        return bool(last and not last.has("goal_not_met") and self._session.deserves_another_try(last))

    def _again(self, *, approved: bool = False) -> None:
        self._session.again(approved=approved)
        self._ended(self._session.flow_of(self._run.attempts[-1]))

    def _try(self, flow: Flow, attempt: Attempt) -> None:
        if self._run.attempts and past(self._session).is_over:
            self._session.next_round(forget=True)
        self._session.attempt(flow, attempt)
        self._ended(flow)

    def _ended(self, flow: Flow) -> None:
        self._tried.add(_identity(flow))
        if self._run.status != "done":
            return
        if not self._run.authored and (owed := past(self._session).owed):
            message = f"The command {owed[0]} failed, and the plan has not sent it again."
            self._session.conclude([Problem(code="dropped_step", message=message, uri=owed[0])])
        else:
            self._judge()

    def _mend(self) -> bool:
        from urirepair_magic.fixes import fix

        session, latest = self._session, self._session.latest
        if latest is None or latest.has("goal_not_met", "dropped_step"):
            return False
        text = fix(session.flow_of(latest), latest.problems, session.policy, session.readable)
        if text is None:
            return False
        flow = load(text.text)
        flow = flow if self._run.authored else guard(flow, past(session), session.policy, self._run.goal)
        if _identity(flow) in self._tried:
            return False
        self._try(flow, Attempt(attempt=0, by="fixes", yaml=""))
        return True

    def _plan(self, *, has_last_resort: bool) -> bool:
        """Whether the loop can go on."""
        session, latest, before = self._session, self._session.latest, past(self._session)
        proposal, attempt = session.ask(**self._request(latest))
        if latest and any(it.code == "no_route" for it in proposal.problems):
            self._run.attempts[-1].calls += attempt.calls
            if has_last_resort and session.standing and session.standing.has("step_failed", "invalid_value"):
                self._again()  # A file or a service may have been put right.
                return True
            self._run.reason = f"The planner ({proposal.by}) found no repair. {proposal.problems[0].message}"
            return False
        if proposal.problems:
            session.refuse(attempt, proposal.problems, proposal.exception)
            return not attempt.stuck
        flow = guard(as_flow(proposal.answer), before, session.policy, self._run.goal)
        if _identity(flow) in self._tried and not before.is_over:
            self._run.attempts[-1].calls += attempt.calls
            self._run.reason = f"The planner ({proposal.by}) proposed a flow that has already been tried."
            return False
        self._try(flow, attempt)
        return True

    def _request(self, latest: Attempt | None) -> dict[str, Any]:
        last = self._session.last
        problems = list(latest.problems) if latest else []
        if last and last is not latest and not last.stuck:
            problems += last.problems
        if latest and not latest.steps:  # It never ran, so the failure that it was meant to mend still stands.
            ran = next((it for it in reversed(self._run.attempts) if it.steps), None)
            problems += [it for it in ran.problems if it.code == "step_failed"] if ran else []
        probed = next((it for it in reversed(self._run.attempts) if it.has("goal_not_met")), None)
        return {
            "previous": latest and latest.yaml,
            "problems": problems,
            "history": history(self._session),
            "observation": probed and probed.observed,
            "observed": probed and probed.steady,
        }


def _identity(flow: Flow) -> str:
    steps = [untyped(step.to_dict()) for step in flow.steps]
    return json.dumps(steps, sort_keys=True) if steps else flow.text
