"""One step's work in one attempt: a single call, or one for each item, and the result that those make together."""

import hashlib
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from urirepair_magic.core.document.references import declared_fields, is_instance
from urirepair_magic.core.execution.dependencies.calls import Needs
from urirepair_magic.core.execution.inputs import Inputs
from urirepair_magic.core.records.content import PARTIAL, is_partial, joined, text_digest
from urirepair_magic.core.records.journal import LOST, Entry
from urirepair_magic.core.records.values import exact_json, is_table, is_uniform, to_json
from urirepair_magic.core.routes.arguments import arguments, fill, follow_link
from urirepair_magic.core.routes.check import CheckedStep
from urirepair_magic.core.routes.outcome import SET_ASIDE, Outcome, StepError
from urirepair_magic.core.routes.traits import IF_LARGE

OUTLINE = 16
"""The first so many characters of a command's key are all that a journal of format 1 has of it."""

_MOST_REMARKS = 5
Pairs = list[tuple[Any, Any]]
"""Each item, with its result."""


class Resolved(NamedTuple):
    arguments: dict[str, Any]
    digests: dict[str, str]
    """The digest of each result or item that the payload refers to."""
    key: str
    needs: Needs | None
    """What the call depends on, if it is a person's function whose result may be reused."""


class Received(NamedTuple):
    """A mutable value that a person's route was given, with its digest beforehand."""

    value: Any
    reference: str
    digest: str


class Call:
    """One call of a route. Its properties raise `StepError` for a reference that leads nowhere or does not fit."""

    def __init__(self, step: CheckedStep, inputs: Inputs, index: int | None = None, item: Any = None) -> None:
        self.step, self.index, self.item, self._inputs = step, index, item, inputs
        self.slot = index
        self.origin = 0
        self.draw = 0
        """For a model's step: how many equal calls come before it in the flow."""
        self.earlier: Entry | None = None
        """The result that it is to make again, if a restart lost that or the flow has since written what it read."""
        self.remark: str | None = None
        """Why its result may not be the one that the flow would have given without a stop."""
        self.entry: Entry | None = None
        """The call's journal entry, once it has finished in this attempt or an earlier one."""
        self.error: StepError | None = None
        self._resolved: Resolved | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return self.resolve().arguments

    @property
    def digests(self) -> dict[str, str]:
        return self.resolve().digests

    @property
    def key(self) -> str:
        return self.resolve().key

    def resolve(self, *, anew: bool = False) -> Resolved:
        if anew or self._resolved is None:
            step, inputs, item = self.step, self._inputs, self.item
            given = arguments(step.route, step.payload, partial(inputs.read, item=item, index=self.index))
            if step.may_give_handle and step.route.lazy_field:
                given.setdefault(step.route.lazy_field, IF_LARGE)
            digests = {
                str(name): inputs.digest(name, item, self.index) for name in step.inputs if name.source != "vars"
            }
            is_watched = step.route.is_user_code and not step.runs_once
            needs = inputs.dependencies.of_call(step.route, given) if is_watched else None
            key = _command_key(step, given, inputs) if step.runs_once else _query_key(step, digests)
            if needs and needs.given:
                key = joined([key, *needs.given.values()])
            self._resolved = Resolved(given, digests, key, needs)
        return self._resolved

    @property
    def is_set_aside(self) -> bool:
        value = self.entry and self.entry.value
        return type(value) is dict and value.keys() == SET_ASIDE.keys() and value["set_aside"] is True

    @property
    def label(self) -> str | None:
        return None if self.index is None else f"Item {self.index + 1} ({self._inputs.shown(self.item, 80)})"


def _query_key(step: CheckedStep, digests: dict[str, str]) -> str:
    """The key of a query's call. References count by their content, so that renaming a step changes nothing."""

    def content(reference: str) -> tuple[str]:
        return (digests.get(reference, reference),)  # No literal is a tuple.

    payload = fill(step.payload.fields, {link: follow_link(link, content) for link in step.payload.links})
    key = text_digest(repr((step.route.uri, step.step.fallback, step.is_assertion, sorted(payload.items()))))
    return key + PARTIAL if any(map(is_partial, digests.values())) else key


def _command_key(step: CheckedStep, given: dict[str, Any], inputs: Inputs) -> str:
    """A key that is equal for two commands that send the same, however their payloads are written."""
    fields = step.route.input_schema["properties"].items()
    defaults = {name: schema["default"] for name, schema in fields if isinstance(schema, dict) and "default" in schema}
    sent = {**defaults, **given}
    outline = ascii((step.route.uri, _in_order(to_json(sent, size=200_000))))
    key = hashlib.blake2b(outline.encode(), digest_size=OUTLINE // 2).hexdigest()
    if len(outline) < 20_000 and exact_json(sent):
        return key
    return key + text_digest(repr(sorted((name, inputs.content(value)) for name, value in sent.items())))


@dataclass(slots=True)
class Task:
    step: CheckedStep
    calls: list[Call]
    left_out: int = 0
    """How many items it has no call for, as a condition or an earlier step has dropped them."""
    started: float = field(default_factory=time.perf_counter)
    reused: int = 0
    ended: int = 0
    under_way: int = 1
    """The calls that are running, and one more while calls are still being handed out."""
    is_halted: bool = False
    files_before: dict[str, str] | None = None
    """For a step that changes things, the watched files' stamps before its first call."""
    received: dict[int, Received] = field(default_factory=dict)

    @property
    def entries(self) -> list[Entry]:
        return [call.entry for call in self.calls if call.entry]

    @property
    def errors(self) -> list[StepError]:
        return [call.error for call in self.calls if call.error]

    def counts(self, *, is_cut_short: bool = False) -> dict[str, int]:
        counts = Counter({"done": len(self.entries) - self.reused, "reused": self.reused})
        counts.update("unknown" if error.unanswered else "failed" for error in self.errors)
        counts["left"] = len(self.calls) - counts.total() if is_cut_short else 0
        counts["skipped"] = len(self.calls) + self.left_out - counts.total()
        return dict(+counts)

    def outcome(self) -> Outcome:
        """The finished items' results, in order. Raises `StepError` if they cannot be flattened."""
        pairs = [(call.item, call.entry.value) for call in self.calls if call.entry and not call.is_set_aside]
        endings = (call.entry or call.error for call in self.calls)
        return Outcome(
            LOST if any(result is LOST for _, result in pairs) else gathered(self.step, pairs),
            degraded=self._remark(),
            pictures=[picture for ending in endings if ending for picture in ending.pictures],
            doubts=sum(entry.doubts or 0 for entry in self.entries),
        )

    def _remark(self) -> str | None:
        degraded = [(call, call.entry.degraded) for call in self.calls if call.entry and call.entry.degraded]
        if len({remark for _, remark in degraded}) < 2:
            return degraded[0][1] if degraded else None
        first = (f"Item {(call.index or 0) + 1}: {remark}" for call, remark in degraded[:_MOST_REMARKS])
        return " ".join([f"{len(degraded):,} items have a remark.", *first])


def _in_order(value: Any) -> Any:
    """JSON data in which the order of keys no longer counts."""
    if type(value) is dict:
        return sorted([(key, _in_order(part)) for key, part in value.items()])
    return [_in_order(part) for part in value] if type(value) is list else value


def gathered(step: CheckedStep, pairs: Pairs) -> Any:
    """The result of a `for_each`: each mapping with its item or, for a grid, rows with a column for each axis."""
    gives_columns = step.for_each is not None and step.for_each.gives_columns
    is_tables = bool(pairs) and all(is_table(result) for _, result in pairs)
    if step.step.flatten and not is_tables:
        pairs = [(item, part) for item, result in pairs for part in _parts(result)]
        return _rows(pairs) if gives_columns else [part for _, part in pairs]
    if is_tables:
        tables = _with_axes(pairs) if gives_columns else [table for _, table in pairs]
        return _joined(tables) if step.step.flatten else tables
    if gives_columns:
        return _rows(pairs)
    return [{"item": item, **result} if isinstance(result, dict) else result for item, result in pairs]


def _parts(result: Any) -> list[Any] | tuple[Any, ...]:
    if isinstance(result, list | tuple):
        return result
    message = f"flatten joins lists or tables, and an item gave a {type(result).__name__}."
    raise StepError(message, "Remove flatten, or return a list.", "flatten", "invalid_value")


def _rows(pairs: Pairs) -> list[dict[str, Any]]:
    """An axis keeps its name unless a result has another value under it. Then it becomes `item_NAME`."""
    pairs = [(item, _as_record(result)) for item, result in pairs]
    taken = {name for item, record in pairs for name in item if name in record and _differs(record[name], item[name])}
    rows = []
    for item, record in pairs:
        axes = {f"item_{name}" if name in taken else name: value for name, value in item.items()}
        # The axes come first, and win over a result's equal value, such as 1.0 for 1.
        rows.append({**axes, **record, **axes, "item": record.get("item", item)})
    return rows


def _as_record(result: Any) -> dict[str, Any]:
    if isinstance(result, dict):
        return result
    return {name: getattr(result, name) for name in declared_fields(result)} or {"result": result}


def _differs(first: Any, second: Any) -> bool:
    return first is not second and not (isinstance(first, str | int | float) and first == second)


def _with_axes(pairs: Pairs) -> list[Any]:
    """An axis of several types is a column of objects, so that joining the tables does not make 1.0 of 1."""
    axes = {name for item, _ in pairs for name in item}
    mixed = {name for name in axes if not is_uniform(item.get(name) for item, _ in pairs)}
    return [_with_columns(item, table, mixed) for item, table in pairs]


def _with_columns(item: dict[str, Any], table: Any, mixed: set[str]) -> Any:
    is_polars = is_instance(table, "polars", "DataFrame")
    library = sys.modules["polars" if is_polars else "pandas"]
    columns = {}
    for axis, value in item.items():
        name, values = f"item_{axis}" if axis in table.columns else axis, [value] * len(table)
        if axis not in mixed:
            columns[name] = values
        elif is_polars:
            columns[name] = library.Series(values, dtype=library.Object)
        else:
            columns[name] = library.Series(values, index=table.index, dtype=object)
    return (
        library.DataFrame(columns).hstack(table) if is_polars else table.assign(**columns)[[*columns, *table.columns]]
    )


def _joined(tables: list[Any]) -> Any:
    if all(is_instance(table, "polars", "DataFrame") for table in tables):
        return sys.modules["polars"].concat(tables, how="diagonal_relaxed")
    if not all(is_instance(table, "pandas", "DataFrame") for table in tables):
        raise StepError("flatten joins tables of one library.", "Return all as pandas or all as Polars.", "flatten")
    pandas = sys.modules["pandas"]
    is_numbered = all(
        table.index.names == [None] and pandas.api.types.is_integer_dtype(table.index) for table in tables
    )
    return pandas.concat(tables, ignore_index=is_numbered)
