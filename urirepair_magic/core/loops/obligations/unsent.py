"""What a planner's run still owes: each command that failed or was planned, until another stands for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from urirepair_magic.core.document.flow import Step
from urirepair_magic.core.document.problem import Problem, dropped_step
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.loops.given import Given, leaves, words_of
from urirepair_magic.core.loops.obligations.owed import Obligations, obligations, this_round
from urirepair_magic.core.loops.obligations.pairing import Changes
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.loops.step_view import StepView, views_of
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.records.values import brief


@dataclass(eq=False)
class Debt:
    command: StepView
    problems: list[Problem] | None
    """Why the command failed, or None if it has only been planned."""
    successor: StepView | None = None
    """A later command that may have been meant to stand for it. Only a person can say."""

    def __str__(self) -> str:
        return f"{self.command.uri} {brief(untyped(self.command.payload))}"


def unsent_commands(session: Session) -> list[Debt]:
    return _Account(session).debts


def redirections(session: Session, action: StepView) -> Iterator[str]:
    """Questions on an agent's command that has a made-up value where an owed one has a name from the goal."""
    for debt, path in _Account(session).redirected_by(action):
        yield f"The plan no longer has {debt.command.literals[path]!r} as {path}, though the goal asks for it."


class _Account:
    """Goes through this round's attempts, and keeps as `debts` the commands that failed or were only planned."""

    def __init__(self, session: Session) -> None:
        attempts = [attempt for attempt in this_round(session.run.attempts) if not attempt.questions]
        self.debts: list[Debt] = []
        self._is_agent, self._persons = session.run.flags.loop == "agent", obligations(session).persons
        self._goal = Given(lambda: [session.run.goal])
        previews = [record.preview for attempt in attempts for record in attempt.steps if "/query/" in record.uri]
        self._results = Given(lambda: (text for _, text in leaves(previews)))
        views: dict[str, StepView] = {}
        for attempt in attempts:
            views = views_of(session.flow_of(attempt).steps, session.space)
            self._note_attempt(attempt, views)
            promised = (Step("", step["uri"], step["payload"]) for step in attempt.promised)
            self._note_planned([StepView(step, views, session.space) for step in promised])
        sent = {view.content for view in views.values()}
        owed = (debt for debt in self.debts if debt.problems is not None or debt.command.content not in sent)
        self.debts = [debt for debt in owed if debt.command.route and debt.command.route.runs_once]

    def _note_attempt(self, attempt: Attempt, views: dict[str, StepView]) -> None:
        statuses = {record.id: record.status for record in attempt.steps if record.items != {}}
        if views and not attempt.steps and "uri" in (attempt.action or ()):  # An action that did not pass the check.
            statuses = {[*views][-1]: "failed"}
        for name, status in statuses.items():
            if views[name].is_command:
                self._note(views[name], status, [problem for problem in attempt.problems if problem.step == name])

    def _note(self, command: StepView, status: str, problems: list[Problem]) -> None:
        on_route = [debt for debt in self.debts if debt.command.uri == command.uri]
        if status == "reused":  # It has been assumed done, if it is the one that failed.
            self._pay([debt for debt in on_route if debt.command.id == command.id and debt.command.sends_as(command)])
        elif status in ("done", "failed"):
            # In the other loops, the review has paired a plan's steps with the earlier ones.
            paid = self._stood_for(command, on_route) if self._is_agent else on_route
            if self._is_agent and len(approved := {debt for debt, _ in self.redirected_by(command)}) == 1:
                paid = [*approved]  # The person was asked before it went.
            # A person's step that now succeeds on another route is mended too.
            self._pay([*paid, *(debt for debt in self.debts if debt.command.id == command.id in self._persons)])
            unclear = [debt for debt in on_route if not (paid or debt.successor or _differ(self._goal, command, debt))]
            if status == "failed":
                self.debts.append(Debt(command, problems))
            elif unclear:
                unclear[-1].successor = command

    def _note_planned(self, commands: list[StepView]) -> None:
        for command in commands:
            planned = [debt for debt in self.debts if debt.problems is None and debt.command.uri == command.uri]
            self._pay(self._stood_for(command, planned))
        self.debts += [Debt(command, None) for command in commands if not self._persons]

    def redirected_by(self, command: StepView) -> Iterator[tuple[Debt, str]]:
        debts = [debt for debt in self.debts if debt.command.uri == command.uri and not self._persons]
        for debt in () if self._stood_for(command, debts) else debts:
            old = debt.command
            for path in _changes(debt, command).lost_from(self._goal):
                words = {*words_of(command.literals.get(path, ""))}.difference(words_of(old.literals[path]))
                if not any(self._goal.has(word) or self._results.has(word) for word in words):
                    yield debt, path

    def _pay(self, paid: list[Debt]) -> None:
        self.debts = [debt for debt in self.debts if debt not in paid]

    def _stood_for(self, command: StepView, debts: list[Debt]) -> list[Debt]:
        """The same command in other words or, failing that, the last one that it mends as its problems asked."""
        same, mended = [], []
        for debt in debts:
            if _differ(self._goal, command, debt) or _differ(self._results, command, debt):
                continue
            old, changes = debt.command, _changes(debt, command)
            differing = [path for path in changes.literals() if not _is_reworded(path, changes)]
            if debt.problems is None:  # Its references name the steps of a plan, so only its literals can be compared.
                is_repair = not any(changes.lost_from(self._goal))
            else:
                linked = old.references.keys() & command.references
                differing += [path for path, _ in old.facts - command.facts if path in linked]
                is_repair = all(map(changes.is_blamed, differing))
            if not differing:
                same.append(debt)
            elif is_repair:
                mended.append(debt)
        return same or mended[-1:]


def _changes(debt: Debt, command: StepView) -> Changes:
    return Changes(debt.command, command, Obligations(failing={debt.command.id: debt.problems or []}, has_run=True))


def _differ(given: Given, command: StepView, debt: Debt) -> bool:
    return given.tells_apart(command.fields, debt.command.fields, needs_both=True)


def _is_reworded(path: str, changes: Changes) -> bool:
    return not (changes.old.literals.get(path) and changes.new.literals.get(path)) or changes.only_respells(path)


def still_owed(session: Session) -> Iterator[Problem]:
    run, records = session.run, session.run.attempts[-1].steps
    owed, present = obligations(session), {record.id for record in records}
    for old in owed.steps.values():
        if old.id not in present and old.id in owed.persons and (owed.is_owed(old) or old.is_assertion):
            yield dropped_step(f"The plan leaves out the step {old.id!r}, with nothing in its place.", old.uri, old.id)
    for debt in unsent_commands(session):
        # Elsewhere a reviewed plan may have put another route in its place. An agent's actions are not such a plan.
        is_owed = run.flags.loop == "agent" or any(record.uri == debt.command.uri for record in records)
        if is_owed and not debt.successor:  # The person has been asked about the others.
            message = f"The command {debt} failed or was planned, and has not been sent since."
            yield dropped_step(message, debt.command.uri)
