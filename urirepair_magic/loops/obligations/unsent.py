"""The commands that a run still owes: each that failed, or that an agent planned for later, until one stands for it."""

from typing import NamedTuple

from urirepair_magic.document.flow import Step
from urirepair_magic.document.problem import Problem
from urirepair_magic.loops.given import Given
from urirepair_magic.loops.obligations.changes import Changes
from urirepair_magic.loops.obligations.owed import Obligations, this_round
from urirepair_magic.loops.session import Session
from urirepair_magic.loops.step_view import StepView, views_of


class _Debt(NamedTuple):
    command: StepView
    problems: list[Problem] | None
    """None for one that has only been planned."""


def unsent_commands(session: Session, persons: frozenset[str]) -> list[StepView]:
    run, debts = session.run, list[_Debt]()
    goal, views = Given(lambda: [run.goal]), dict[str, StepView]()
    for attempt in (attempt for attempt in this_round(run.attempts) if not attempt.questions):
        views = views_of(session.flow_of(attempt).steps, session.space)
        statuses = {record.id: record.status for record in attempt.steps if record.items != {}}
        if views and not attempt.steps and "uri" in (attempt.action or ()):  # An action that did not pass the check.
            statuses = {[*views][-1]: "failed"}
        for name, status in statuses.items():
            command = views[name]
            if status not in ("done", "failed", "reused"):
                continue
            if status == "reused":  # It has been assumed done, if it is the one that failed.
                paid = [debt for debt in debts if debt.command.id == name and debt.command.sends_as(command)]
            elif run.flags.loop == "agent":
                paid = _stood_for(command, debts, goal)
            else:  # The review has paired a plan's steps with the earlier ones.
                paid = [debt for debt in debts if debt.command.uri == command.uri]
            # A person's step that now succeeds on another route is mended too.
            debts = [debt for debt in debts if debt not in paid and not (debt.command.id == name in persons)]
            if status == "failed" and command.is_command:
                debts.append(_Debt(command, [problem for problem in attempt.problems if problem.step == name]))
        planned = [StepView(Step("", step["uri"], step["payload"]), views, session.space) for step in attempt.promised]
        for command in planned:
            restated = _stood_for(command, [debt for debt in debts if debt.problems is None], goal)
            debts = [debt for debt in debts if debt not in restated]
        debts += [_Debt(command, None) for command in planned if not persons]
    sent = {view.content for view in views.values()}
    owed = (command for command, problems in debts if problems is not None or command.content not in sent)
    return [command for command in owed if command.route and command.route.runs_once]


def _stood_for(command: StepView, debts: list[_Debt], goal: Given) -> list[_Debt]:
    """The same command in other words or, failing that, the last one that it may be a repair of."""
    same, mended = [], []
    for debt in debts:
        old = debt.command
        if old.uri != command.uri or goal.tells_apart(old.literals, command.literals):
            continue
        changes = Changes(old, command, Obligations(failing={old.id: debt.problems or []}, has_run=True))
        differing = [path for path in changes.literals() if not _is_reworded(path, changes)]
        if debt.problems is None:  # Its references name the steps of a plan, so only its literals can be compared.
            is_repair = not any(changes.lost_from(goal))
        else:
            differing += [
                path for path, _ in old.facts - command.facts if path in old.references.keys() & command.references
            ]
            is_repair = all(map(changes.is_blamed, differing))
        if not differing:
            same.append(debt)
        elif is_repair:
            mended.append(debt)
    return same or mended[-1:]


def _is_reworded(path: str, changes: Changes) -> bool:
    """Whether the field still means the same. A sentence may be put in other words, and a name may not."""
    old, new = (step.literals.get(path, "").split() for step in (changes.old, changes.new))
    return not (old and new) or changes.only_respells(path) or min(len(old), len(new)) > 2
