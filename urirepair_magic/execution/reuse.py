"""What of the journal still stands: finished commands always, and other results until something changes."""

import hashlib
from collections.abc import Iterable
from typing import Any

from urirepair_magic.document.problem import Problem
from urirepair_magic.document.references import PathError
from urirepair_magic.execution.fingerprint import Fingerprint, file_stamp, fingerprint, is_plain, same_values
from urirepair_magic.records.journal import LOST, Entry, Journal, State
from urirepair_magic.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.routes.route import Route
from urirepair_magic.routes.variables import Variables

LIST = -1
"""The `item` of the entry that holds a `for_each`'s list."""
AFRESH = "To start afresh, run the flow's cell again."


def short_digest(value: Any) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def in_order(value: Any) -> Any:
    """JSON data in which the order of keys no longer counts."""
    if type(value) is dict:
        return sorted([(key, in_order(it)) for key, it in value.items()])
    return [in_order(it) for it in value] if type(value) is list else value


def written(step: CheckedStep) -> str:
    return short_digest((step.route.uri, in_order(step.payload.written), step.for_each, step.step.limit))


def is_finished_command(step: CheckedStep, journal: Journal) -> bool:
    """Within a round it is one even if it now reads differently, as new type hints or a renamed field make it."""
    entry = journal.done(step.step.id)
    return bool(entry and entry.once and (entry.round == journal.round or entry.written == written(step)))


class Reuse:
    """Answers for the steps of one attempt, which must be asked about in running order."""

    def __init__(
        self, flow: CheckedFlow, journal: Journal, variables: Variables, *, fresh: bool, keep: Iterable[str] = ()
    ) -> None:
        self._journal, self._variables, self._fresh = journal, variables, fresh
        self._fingerprints: dict[Route, Fingerprint] = {}
        self._last_command = 0
        self.warnings: list[Problem] = []
        self.with_effects = journal.steps_with_effects()
        self._newest_effect = max(
            (it.order for it in journal.entries.values() if it.once and it.state == "done"), default=0
        )
        self._kept = set(keep)
        self._frozen: set[str] = set()
        for step in reversed(flow.steps) if self.with_effects else ():
            name = step.step.id
            begun = name in self.with_effects and not journal.done(name)
            if name in self._frozen or begun or is_finished_command(step, journal):
                self._frozen.update([name, *step.needs])

    def entry(self, step: CheckedStep, item: int | None, state: State) -> Entry:
        """A new entry, with all that a later attempt needs in order to compare."""
        code = self._fingerprint(step)
        values = self._read(step)
        inputs = (short_digest(values) if all(map(is_plain, values)) else None) if values else ""
        return Entry(
            step=step.step.id,
            item=item,
            uri=step.route.uri,
            state=state,
            once=step.runs_once,
            written=written(step),
            code=code.code,
            function=code,
            inputs=inputs,
            variables=values,
        )

    def passed(self, step: CheckedStep, entry: Entry) -> None:
        """A command makes the older results of the steps after it stale. Asking a model changes nothing."""
        if entry.once or not (step.route.is_query or step.route.uri.startswith("llm://")):
            self._last_command = max(self._last_command, entry.since)

    def files_changed(self, entry: Entry) -> bool:
        """Once a command has run since, the change may be the flow's own, and what was read before it stands."""
        files = entry.files if entry.order > self._newest_effect else None
        return any(file_stamp(path) != stamp for path, stamp in (files or {}).items())

    def finished(self, step: CheckedStep) -> Entry | None:
        """The step's earlier result, if it stands."""
        name = step.step.id
        entry = self._journal.done(name)
        if entry is None or (entry.value is LOST and not entry.once):
            return None
        if name in self._kept:
            return entry
        if entry.written != written(step) and not is_finished_command(step, self._journal):
            return None
        if entry.once or name in self._frozen:
            if self._code_changed(step, entry) or self._rebound(step, entry):
                self._warn(step, "Its function or variable has changed since, but a finished command rests on it.")
            elif entry.once and entry.order < self._newest(step, "since"):
                self._warn(step, "Its input has changed since, but a finished command is never repeated.")
            return entry
        newest = max(self._last_command, self._newest(step, "order"))
        return entry if entry.order > newest and self._unchanged(step, entry) else None

    def regained(self, step: CheckedStep) -> int:
        """If the step runs again only because a value was lost: the `since` that it keeps."""
        entry = self._journal.done(step.step.id)
        stands = entry and self._follows(step, entry) and self._unchanged(step, entry)
        return entry.since if entry and stands else 0

    def begun(self, step: CheckedStep) -> Entry | None:
        """The list of a `for_each` that goes on where it stopped."""
        name = step.step.id
        entry, whole = self._journal.done(name, LIST), self._journal.done(name)
        if entry is None or (whole and whole.order > entry.order and not self.regained(step)):
            return None
        if name in self.with_effects:
            return entry
        if self._fresh or not self._follows(step, entry) or self._rebound(step, entry):
            return None
        if self._code_changed(step, entry):
            message = "The items that had finished keep their results from the earlier function."
            self.warnings.append(step.step.problem("stale", message, "To compute them all again, add --fresh."))
        return entry

    def redefined(self, step: CheckedStep) -> bool:
        """Whether the step's function, or anything that it reads, has been given a new value since it ran."""
        entry = self._journal.entries.get((step.step.id, None))
        if entry is None:
            return False
        now, old = self._fingerprint(step), entry.function
        if entry.state == "failed" and old and old.function is not now.function:
            return True
        return self.files_changed(entry) or self._code_changed(step, entry) or self._rebound(step, entry)

    def _follows(self, step: CheckedStep, entry: Entry) -> bool:
        return entry.written == written(step) and entry.order > max(self._last_command, self._newest(step, "since"))

    def _unchanged(self, step: CheckedStep, entry: Entry) -> bool:
        comparable = entry.variables is not None or entry.inputs is not None
        return comparable and not (
            self._fresh or self.files_changed(entry) or self._code_changed(step, entry) or self._rebound(step, entry)
        )

    def _code_changed(self, step: CheckedStep, entry: Entry) -> bool:
        """Running a function's cell again changes nothing, unless its code or the data around it is new."""
        now, old = self._fingerprint(step), entry.function
        return entry.code != now.code or (bool(old) and not same_values(old.data, now.data))

    def _rebound(self, step: CheckedStep, entry: Entry) -> bool:
        values = self._read(step)
        if entry.variables is not None:
            return not same_values(entry.variables, values)
        return bool(entry.inputs) and not (all(map(is_plain, values)) and entry.inputs == short_digest(values))

    def _newest(self, step: CheckedStep, clock: str) -> int:
        entries = (self._journal.entries.get((name, None)) for name in step.needs)
        return max((getattr(it, clock) for it in entries if it), default=0)

    def _read(self, step: CheckedStep) -> list[Any]:
        """The variables that it reads. A frame's column is a new object each time, so the frame stands for it."""
        values = []
        for reference in step.references:
            if reference.source == "vars":
                try:
                    root = self._variables.root(reference)
                    values.append(self._variables.read(reference) if isinstance(root, dict | list) else root)
                except PathError:
                    values.append(LOST)
        return values

    def _fingerprint(self, step: CheckedStep) -> Fingerprint:
        if step.route not in self._fingerprints:
            self._fingerprints[step.route] = fingerprint(step.route.handler)
        return self._fingerprints[step.route]

    def _warn(self, step: CheckedStep, why: str) -> None:
        self.warnings.append(step.step.problem("stale", f"This step keeps its earlier result. {why}", AFRESH))
