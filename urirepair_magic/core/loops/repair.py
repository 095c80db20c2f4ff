"""The repair loop, cheapest first: the flow unchanged, then the fixes that code makes, then the planner."""

import json
from dataclasses import replace
from typing import Any

from urirepair_magic.core.document.dump import dump
from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.loops.driver import TRIES_USED_UP, Loop, State, history
from urirepair_magic.core.loops.obligations.owed import obligations, this_round
from urirepair_magic.core.loops.obligations.review import Reviewed, review, unguarded
from urirepair_magic.core.loops.resuming import title_of
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.planning.replies import as_flow
from urirepair_magic.core.planning.request import Result
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.routes.check import check

_MOST_FIXES = 10
_GUESS_HINT = "This is a guess, so nothing has run on it."


class RepairLoop(Loop):
    default_tries = 3

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._seen: set[str] = set()
        self._fixes = _MOST_FIXES
        self._is_continued = bool(self.run.attempts)

    def turn(self) -> bool:
        last = self.session.last_attempt
        if self.state is State.APPROVED and last and last.has("goal_not_met"):  # The plan has run, and a round begins.
            self.state = State.TRIED
        if self.state is State.APPROVED:
            return self.run.flags.repairs and (self._fix() or self._fix(may_guess=True))
        if self.state is State.DECLINED:
            return self._plan()
        if self._fix() or (self.run.authored and self._fix(may_guess=True)) or self._plan():
            return True
        return not self.session.halted and (self._fix(may_guess=True) or self._last_resort())

    def tried(self) -> None:
        self._seen.add(_identity(self.session.flow_of(self.run.attempts[-1])))
        super().tried()

    def _faulty(self) -> Attempt | None:
        """The last attempt whose flow is to be mended."""
        with_flows = (attempt for attempt in reversed(self.run.attempts) if attempt.yaml)
        return next((attempt for attempt in with_flows if not (attempt.steps and attempt.questions)), None)

    def _fix(self, *, may_guess: bool = False) -> bool:
        session, faulty = self.session, self._faulty()
        if not self._fixes or faulty is None or faulty.has("goal_not_met", "dropped_step"):
            return False
        from urirepair_magic.core.fixes import fix

        given = self._to_mend(faulty), faulty.problems, session.policy, session.readable
        fixed = fix(*given, may_guess=may_guess, expand=session.inner_flows.expand)
        if fixed is None:
            return False
        flow = session.inner_flows.expand(load(fixed.text))
        flow, questions = Reviewed(flow, []) if self.run.authored else self._review(flow)
        if _identity(flow) in self._seen or (fixed.guesses and not self._passes(flow)):
            return False
        guesses = [Problem(code="needs_approval", message=guess, hint=_GUESS_HINT) for guess in fixed.guesses]
        self._fixes -= 1
        self.try_flow(flow, Attempt(by="fixes", questions=[*guesses, *questions]))
        return True

    def _to_mend(self, faulty: Attempt) -> Flow:
        """The flow as it was written or, for a fault inside an inner flow, with those written out. No file changes."""
        flow = self.session.flow_of(faulty)
        if not faulty.inlined:
            return flow
        written = load(flow.text)
        outer = {None, *(step.id for step in written.steps if not step.flow)}
        return written if all(problem.step in outer for problem in faulty.problems) else load(dump(flow))

    def _passes(self, flow: Flow) -> bool:
        try:
            check(flow, self.session.policy, self.session.readable)
        except ProblemError:
            return False
        return True

    def _plan(self) -> bool:
        session, faulty = self.session, self._faulty()
        if not self.tries:
            self.run.reason = TRIES_USED_UP
            return False
        self.tries -= 1
        proposal, attempt = session.ask(**self._request(faulty))
        if faulty and any(problem.code == "no_route" for problem in proposal.problems):
            return self.give_up(attempt, f"found no repair. {proposal.problems[0].message}")
        if proposal.problems:
            session.refuse(attempt, proposal.problems, proposal.exception)
            return not attempt.stuck
        flow, attempt.questions = self._review(session.inner_flows.expand(as_flow(proposal.answer)))
        if faulty and not this_round(self.run.attempts):  # The goal was not met, so this is new work.
            session.retire(self.run.journal.commands, forget_results=True)
        elif _identity(flow) in self._seen:
            return self.give_up(attempt, "proposed a flow that has already been tried.")
        self.try_flow(flow, attempt)
        return True

    def _last_resort(self) -> bool:
        """With no repair to be had, try a continued run as it is, since a service may have been put right."""
        accepted = self.session.last_accepted
        has_failed = accepted and accepted.has("step_failed", "invalid_value", "bad_reference")
        if self.has_tried or not (self._is_continued and accepted and has_failed):
            return False
        notices = self.session.notices
        notices[:] = [notice for notice in notices if notice.code != "offline"]  # That planner had no part in it.
        self.try_again(accepted)
        return True

    def _review(self, plan: Flow) -> Reviewed:
        session, owed = self.session, obligations(self.session)
        flow, questions = review(plan, owed, session.policy, title_of(self.run))
        first_round = next((attempt for attempt in self.run.attempts if attempt.has("goal_not_met")), None)
        if first_round and self.run.attempts[0].by == "author":
            questions += unguarded(flow, session.flow_of(first_round), session.policy)
        return Reviewed(flow, questions)

    def _request(self, faulty: Attempt | None) -> dict[str, Any]:
        last, attempts = self.session.last_attempt, self.run.attempts
        problems = list(faulty.problems) if faulty else []
        if last and not last.yaml and not last.stuck:
            problems += last.problems
        if faulty and not faulty.steps and (ran := self.session.last_accepted):
            # It never ran, so the failure that it was meant to mend still stands.
            problems += [problem for problem in ran.problems if problem.code == "step_failed"]
        probed = next((attempt for attempt in reversed(attempts) if attempt.has("goal_not_met")), None)
        if faulty and faulty.inlined:  # Their lines are those of the outer flow.
            problems = [replace(problem, line=None) for problem in problems]
        return {
            "previous": faulty and faulty.whole_yaml,
            "problems": problems,
            "history": history(self.session),
            "observation": probed and Result(probed.observed, probed.outline),
            "observed": probed and probed.steady,
        }


def _identity(flow: Flow) -> str:
    steps = [untyped(step.to_dict()) for step in flow.steps]
    return json.dumps([steps, untyped(flow.inputs)], sort_keys=True) if steps else flow.text
