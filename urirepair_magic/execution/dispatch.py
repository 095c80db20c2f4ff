"""One payload's way out and back: its references filled in, and the journal written before and after."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any

from urirepair_magic.document.references import Reference, child_of, follow, follow_result
from urirepair_magic.execution.pool import Pool
from urirepair_magic.execution.report import Report
from urirepair_magic.execution.reuse import AFRESH, Reuse, in_order, short_digest
from urirepair_magic.execution.sending import Sender
from urirepair_magic.records.journal import Entry, Journal
from urirepair_magic.records.values import exact_json, to_json
from urirepair_magic.routes.arguments import arguments
from urirepair_magic.routes.check import CheckedStep
from urirepair_magic.routes.outcome import Outcome, StepError
from urirepair_magic.routes.variables import Variables

Result = Entry | StepError


@dataclass(kw_only=True)
class Dispatcher:
    """Only handlers leave the calling thread. The journal and the report never do."""

    journal: Journal
    reuse: Reuse
    report: Report
    sender: Sender
    variables: Variables
    pool: Pool
    approved: Container[str] = ()
    """The steps that may repeat a finished command."""
    rewritten: Container[str] = ()
    """The steps that a repair has changed. They may not, even within a round."""

    def __post_init__(self) -> None:
        self._finished_before = dict(self.journal.finished)

    def send(self, step: CheckedStep, index: int | None, item: Any, then: Callable[[Result], None]) -> None:
        """Send a step or one of its items, and note the outcome before `then` hears of it."""
        read = partial(self.read, item=item)
        entry = self.reuse.entry(step, index, "started")
        try:
            given = arguments(step.route, step.payload, read)
            spare = (step.fallback[0], arguments(*step.fallback, read)) if step.fallback else None
            if step.runs_once:
                entry.sent = self._unsent(step, given)
                self.journal.note(entry)
        except StepError as error:
            then(error)
            return

        def note(result: Outcome | StepError) -> None:
            if result.calls:
                self.report.spent(result.calls)
            if isinstance(result, Outcome):
                self.note_done(step, entry, result)
            elif not result.unanswered:
                self.note_failed(step, index)
            then(entry if isinstance(result, Outcome) else result)

        work = partial(self.sender.send, step.step, step.route, given, spare)
        if step.runs_once:
            note(work())
        else:
            self.pool.submit(work, note)

    def note_done(self, step: CheckedStep, entry: Entry, outcome: Outcome) -> None:
        entry.value, entry.pictures = outcome.value, list(outcome.pictures)
        entry.degraded = outcome.degraded and self.report.shortened(outcome.degraded)
        entry.since = self.reuse.regained(step) if entry.item is None else 0
        entry.state = "done"
        exact = exact_json(outcome.value)
        self.journal.note(entry, None if exact is None or self.report.redact.finds(exact) else exact)

    def note_failed(self, step: CheckedStep, index: int | None) -> None:
        self.journal.note(self.reuse.entry(step, index, "failed"))

    def read(self, reference: Reference, item: Any = None) -> Any:
        if reference.source == "vars":
            return self.variables.read(reference)
        if reference.source == "item":
            return follow(item, reference.path, child_of)
        if reference.source not in self.report.results:
            message = f"The result of {reference.source} was lost with its process, and the command is not repeated."
            raise StepError(message, AFRESH, code="bad_reference", stuck=True)
        return follow_result(self.report.results[reference.source], reference.path, child_of)

    def _unsent(self, step: CheckedStep, given: dict[str, Any]) -> str:
        """The command's digest. Raises if the very same command has finished before, and nobody asked for two."""
        fields = step.route.input_schema["properties"]
        defaults = {name: it["default"] for name, it in fields.items() if isinstance(it, dict) and "default" in it}
        sent = short_digest((step.route.uri, in_order(to_json({**defaults, **given}, size=200_000))))
        name, then = step.step.id, self._finished_before.get(sent)
        if then is not None and (then < self.journal.round or name in self.rewritten) and name not in self.approved:
            hint = "To send it again, run %repair --approve."
            raise StepError("This very command has already finished once.", hint, code="needs_approval")
        return sent


def halts(error: StepError) -> bool:
    """Whether only the user can say what happens next, whatever `catch` says."""
    return error.unanswered or error.code == "needs_approval"
