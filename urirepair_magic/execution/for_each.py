"""A step that runs once for each item of a list, and goes on with the unfinished ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Any

from urirepair_magic.document.references import PathError, Reference
from urirepair_magic.execution.dispatch import Dispatcher, Result, halts
from urirepair_magic.execution.reuse import AFRESH, LIST, short_digest
from urirepair_magic.records.journal import LOST, Entry
from urirepair_magic.records.progress import Listener, Progress
from urirepair_magic.records.values import is_table, table_rows, to_json
from urirepair_magic.routes.check import CheckedStep
from urirepair_magic.routes.outcome import Outcome, StepError

MAX_ITEMS = 1_000_000
_MOST_PROBLEMS = 100


class ForEach:
    """Raises `StepError` if there is no list to go through."""

    def __init__(self, step: CheckedStep, source: Reference, dispatcher: Dispatcher, progress: Listener) -> None:
        self._step, self._dispatcher, self._progress = step, dispatcher, progress
        listed = self._fix_list(source)
        self.items: list[Any] = listed.value
        earlier = (dispatcher.journal.done(step.step.id, index) for index in range(len(self.items)))
        self.finished = {
            index: it
            for index, it in enumerate(earlier)
            if it
            and it.order > listed.order
            and (it.once or not (it.value is LOST or dispatcher.reuse.files_changed(it)))
        }
        self.errors: dict[int, StepError] = {}
        self._reused = len(self.finished)
        self._halted = False
        self._open = 1
        """The items under way, and one more while items are still being handed out."""

    def start(self, stopped: Callable[[], bool], then: Callable[[], None]) -> None:
        """Hand out the unfinished items. `then` is called once the last of them has ended."""
        for index, item in enumerate(self.items):
            self._dispatcher.pool.make_room()
            if self._halted or stopped():
                break
            if index not in self.finished:
                self._open += 1
                self._dispatcher.send(self._step, index, item, partial(self._item_ended, index, then))
        self._close(then)

    @property
    def ended(self) -> int:
        return len(self.finished) + len(self.errors)

    def counts(self) -> dict[str, int]:
        counts = Counter({"done": len(self.finished) - self._reused, "reused": self._reused})
        counts.update("unknown" if it.unanswered else "failed" for it in self.errors.values())
        counts["skipped"] = len(self.items) - self.ended
        return dict(+counts)

    def outcome(self) -> Outcome:
        """The finished items' results, in order, each mapping with its item beside it."""
        pairs = [(self.items[index], entry.value) for index, entry in sorted(self.finished.items())]
        results = [{"item": item, **value} if isinstance(value, dict) else value for item, value in pairs]
        ended: dict[int, Result] = {**self.finished, **self.errors}
        return Outcome(
            LOST if any(it is LOST for it in results) else results,
            degraded=next((it.degraded for it in self.finished.values() if it.degraded), None),
            pictures=[picture for _, it in sorted(ended.items()) for picture in it.pictures],
        )

    def report_failures(self) -> None:
        report = self._dispatcher.report
        for count, (index, error) in enumerate(sorted(self.errors.items())):
            if count < _MOST_PROBLEMS or halts(error):
                item = to_json(self.items[index], report.redact, size=80, rows=1)
                report.failure(self._step.step, error, f"Item {index + 1} ({item}): ")

    def _item_ended(self, index: int, then: Callable[[], None], result: Result) -> None:
        if isinstance(result, Entry):
            self.finished[index] = result
        else:
            self.errors[index] = result
            self._halted = self._halted or self._step.step.catch != "continue" or result.stuck or halts(result)
        self._progress(Progress("item", self._step.step.id, self.ended, len(self.items)))
        self._close(then)

    def _close(self, then: Callable[[], None]) -> None:
        self._open -= 1
        if not self._open:
            then()

    def _fix_list(self, source: Reference) -> Entry:
        """The entry of the list, which stays as it was when the step first started."""
        step, reuse = self._step, self._dispatcher.reuse
        old = reuse.begun(step)
        if old and old.value is not LOST:
            return old
        try:
            items = _items(self._dispatcher.read(source), step.step.limit)
        except PathError as error:
            raise StepError(*error.explain(source), field="for_each", code="bad_reference") from None
        look = short_digest(to_json(items, rows=3))
        if old and old.listed == look:
            old.value = items
            return old
        if old and step.step.id in reuse.with_effects:
            message = "The list was lost with its process, and now reads differently, so finished items may repeat."
            raise StepError(message, AFRESH, field="for_each", code="bad_reference", stuck=True)
        entry = reuse.entry(step, LIST, "done")
        entry.listed = look
        self._dispatcher.note_done(step, entry, Outcome(items))
        return entry


def _items(value: Any, limit: int | None) -> list[Any]:
    """A list's elements, or a table's rows."""
    most = min(limit or MAX_ITEMS + 1, MAX_ITEMS + 1)
    if is_table(value):
        _refuse_more_than_the_limit(min(len(value), most))
        return table_rows(value.head(most))
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        hint = f"Pick one of its fields: {', '.join(map(str, islice(value, 20)))}." if isinstance(value, dict) else None
        message = f"for_each needs a list or a table, and this is a {type(value).__name__}."
        raise StepError(message, hint, field="for_each", code="invalid_value")
    try:
        items = list(islice(value, most))
    except Exception as error:  # A generator is the user's code.
        raise StepError(f"The list cannot be read: {type(error).__name__}: {error}", field="for_each") from error
    _refuse_more_than_the_limit(len(items))
    return items


def _refuse_more_than_the_limit(count: int) -> None:
    if count > MAX_ITEMS:
        message, hint = f"for_each takes at most {MAX_ITEMS:,} items.", "Set limit, or pass them all to one step."
        raise StepError(message, hint, field="for_each", code="limit")
