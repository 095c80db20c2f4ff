"""The items of a `for_each`, and their tally."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from urirepair_magic.records.journal import LOST, Entry
from urirepair_magic.records.values import is_table, table_rows, to_json
from urirepair_magic.redaction import Redactor
from urirepair_magic.routes.outcome import StepError

MAX_ITEMS = 1_000_000


def list_items(value: Any, limit: int | None) -> list[Any]:
    """A list's elements, or a table's rows."""
    most = min(limit or MAX_ITEMS + 1, MAX_ITEMS + 1)
    if isinstance(value, str | bytes | Mapping) or not (isinstance(value, Iterable) or is_table(value)):
        hint = f"Pick one of its fields: {', '.join(map(str, islice(value, 20)))}." if isinstance(value, dict) else None
        message = f"for_each needs a list or a table, and this is a {type(value).__name__}."
        raise StepError(message, hint, field="for_each", code="invalid_value")
    if not (is_table(value) and min(len(value), most) > MAX_ITEMS):  # type: ignore[arg-type]
        items = table_rows(value.head(most)) if is_table(value) else list(islice(value, most))  # type: ignore[attr-defined]
        if len(items) <= MAX_ITEMS:
            return items
    message = f"for_each takes at most {MAX_ITEMS:,} items."
    raise StepError(message, "Set limit, or pass the whole table to one step.", field="for_each", code="limit")


@dataclass
class Tally:
    items: list[Any]
    finished: dict[int, Entry] = field(default_factory=dict)
    errors: dict[int, StepError] = field(default_factory=dict)
    reused: int = 0
    open: int = 1
    """The items under way, and one more while items are still being handed out."""

    @property
    def ended(self) -> int:
        return len(self.finished) + len(self.errors)

    def counts(self) -> dict[str, int]:
        counts = Counter({"done": len(self.finished) - self.reused, "reused": self.reused})
        counts.update("unknown" if it.unanswered else "failed" for it in self.errors.values())
        counts["skipped"] = len(self.items) - self.ended
        return dict(+counts)

    def results(self) -> Any:
        """The finished items' results, in order, each mapping with its item beside it."""
        values = [(self.items[index], entry.value) for index, entry in sorted(self.finished.items())]
        if any(value is LOST for _, value in values):
            return LOST
        return [{"item": item, **value} if isinstance(value, dict) else value for item, value in values]

    def pictures(self) -> list[dict[str, Any]]:
        ended: dict[int, Entry | StepError] = {**self.finished, **self.errors}
        return [picture for _, it in sorted(ended.items()) for picture in it.pictures]

    def label(self, index: int, redact: Redactor) -> str:
        return f"Item {index + 1} ({to_json(self.items[index], redact, size=80, rows=1)}): "
