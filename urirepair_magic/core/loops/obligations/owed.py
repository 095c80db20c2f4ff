"""The flow that the next plan has to answer to, and what has become of its steps."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.salvage import salvage
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.loops.step_view import StepView, views_of
from urirepair_magic.core.records.attempt import Attempt

_NOT_FAULTS = ("needs_approval", "outcome_unknown", "interrupted")
_UNTRIED = ("planned", "skipped")


@dataclass(frozen=True, kw_only=True)
class Obligations:
    flow: Flow = field(default_factory=Flow)
    steps: dict[str, StepView] = field(default_factory=dict)
    persons: frozenset[str] = frozenset()
    """The steps that a person wrote, or that have taken the place of such a one."""
    failing: dict[str, list[Problem]] = field(default_factory=dict)
    effects: frozenset[str] = frozenset()
    """The commands of which anything has, or may have, taken effect."""
    finished: frozenset[str] = frozenset()
    """The commands that have been sent whole."""
    has_run: bool = False
    goal: str = ""

    def is_held(self, step: StepView) -> bool:
        """Whether it is a pending command that no plan may drop, copy or move. A planner's is, after any effect."""
        is_pending = step.is_command and step.id not in self.finished
        return is_pending and (step.id in self.persons or bool(self.effects))

    def is_owed(self, step: StepView) -> bool:
        return step.id not in self.finished and (step.id in self.failing or self.is_held(step))

    @cached_property
    def assertions(self) -> frozenset[str]:
        return frozenset(name for name in self.persons if self.steps[name].is_assertion)


def this_round(attempts: list[Attempt]) -> list[Attempt]:
    """The attempts that have a flow, since the last one that ran well and did not meet its goal."""
    start = max((attempt.attempt for attempt in attempts if attempt.has("goal_not_met")), default=0)
    return [attempt for attempt in attempts[start:] if attempt.yaml]


def obligations(session: Session) -> Obligations:
    """What the next plan owes to the last accepted flow that passed the check or, if none has, to the first flow."""
    attempts = [attempt for attempt in this_round(session.run.attempts) if not attempt.questions]
    by_person = list(takewhile(lambda attempt: attempt.authored, attempts))
    passed = [attempt for attempt in attempts if attempt.steps]
    first = by_person[-1:] or [attempt for attempt in attempts if session.flow_of(attempt).steps][:1]
    if not (passed or first):
        return Obligations()
    accepted = passed if passed and first and first[0].attempt >= passed[0].attempt else [*first, *passed]
    flow = _readable(session.flow_of(accepted[-1]))
    steps = list(flow.steps)
    persons = {step.id for step in steps} if by_person else set()
    if by_person and session.run.flags.loop == "agent":  # An agent's flow has only what it has done so far.
        own = _readable(session.flow_of(by_person[-1])).steps
        steps = list(({step.id: step for step in own} | {step.id: step for step in steps}).values())
        persons = {step.id for step in own}
    views, journal = views_of(steps, session.space), session.run.journal
    finished = {name for name in views if journal.is_sent(name)} if passed else set()
    failing, succeeded = _outcomes(accepted, session)
    finished |= {name for name in succeeded if name in views and _is_repeatable(views[name])}
    return Obligations(
        flow=flow,
        steps=views,
        persons=frozenset(persons),
        failing={name: problems for name, problems in failing.items() if name in views},
        effects=frozenset(name for name in views if journal.has_effect(name)),
        finished=frozenset(finished),
        has_run=bool(passed),
        goal=session.run.goal,
    )


def _is_repeatable(step: StepView) -> bool:
    return step.route is not None and step.is_command and not step.route.runs_once


def _readable(flow: Flow) -> Flow:
    return flow if flow.steps else salvage(flow.text)


def _outcomes(accepted: list[Attempt], session: Session) -> tuple[dict[str, list[Problem]], set[str]]:
    """The problems of the steps whose last try failed, and the ids of those whose last try succeeded."""
    failing: dict[str, list[Problem]] = {}
    succeeded: set[str] = set()
    for attempt in accepted:
        problems = attempt.problems
        if attempt.steps and session.run.flags.loop != "agent":  # It passed the check, so those problems are mended.
            failing = {name: found for name, found in failing.items() if found and found[0].code == "step_failed"}
        elif not attempt.steps and not session.flow_of(attempt).steps:
            salvaged = salvage(session.flow_of(attempt).text)
            failing, problems = {step.id: [] for step in salvaged.steps}, list(salvaged.problems)
        for record in attempt.steps:
            if record.status not in _UNTRIED:
                failing.pop(record.id, None)
                (succeeded.add if record.status in ("done", "reused") else succeeded.discard)(record.id)
        for problem in problems:
            if problem.step and problem.code not in _NOT_FAULTS:
                failing.setdefault(problem.step, []).append(problem)
    return failing, succeeded
