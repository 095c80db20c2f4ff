"""The file format of a saved run, and the earlier formats, which are brought up to date as they are read.

These keys are the format: a record's attributes may be renamed, and they may not. Format 1 recorded no content, so its
queries run again and its commands stand.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.records.approval import Approval, Scope
from urirepair_magic.core.records.attempt import Attempt, StepRecord
from urirepair_magic.core.records.content import digest
from urirepair_magic.core.records.flags import Flags, Rights
from urirepair_magic.core.records.journal import LOST, Entry, Journal
from urirepair_magic.core.records.recordings import ModelCall
from urirepair_magic.core.records.run import Run

FORMAT = 3
_LIST = -1
"""The `item` of the line that held a `for_each`'s list."""


class Shape(NamedTuple):
    """How a value becomes JSON, and comes back."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


_JSON = Shape(lambda value: value, lambda data: data)
_TUPLE = Shape(list, tuple)


def _list_of(shape: Shape) -> Shape:
    return Shape(lambda values: list(map(shape.write, values)), lambda data: list(map(shape.read, data)))


def _record(kind: type, plain: str, **shaped: Shape) -> Shape:
    """`plain` lists the keys that hold JSON as it is. A key whose attribute has another name is `key=attribute`.

    None is left out. A key that a file lacks gets the attribute's default, and an unlisted one makes it damaged.
    """
    names = {key: attribute or key for key, _, attribute in (text.partition("=") for text in [*plain.split(), *shaped])}
    values_of = attrgetter(*names.values())

    def write(record: Any) -> dict[str, Any]:
        data = {key: value for key, value in zip(names, values_of(record), strict=True) if value is not None}
        for key, shape in shaped.items():
            data[key] = shape.write(data[key])
        return data

    def read(data: dict[str, Any]) -> Any:
        return kind(**{names[key]: shaped.get(key, _JSON).read(value) for key, value in data.items()})

    return Shape(write, read)


_PROBLEMS = _list_of(_record(Problem, "code message step uri field line hint kind word", candidates=_TUPLE))
_STEP = _record(
    StepRecord,
    "id uri status needs degraded preview outline volatile items pictures left_out seconds cache doubts estimate",
)
_ATTEMPT = _record(
    Attempt,
    "attempt by yaml ok observed steady replayed action patch stuck stamps inlined seconds understood unsure "
    "own_guess promised outline wording",
    problems=_PROBLEMS,
    questions=_PROBLEMS,
    steps=_list_of(_STEP),
    calls=_list_of(_record(ModelCall, "model prompt reply input_tokens output_tokens cost replayed count rows_of")),
)
_SCOPE = _record(Scope, "sends repeats code", waivers=_TUPLE)
_FLAGS = _record(
    Flags,
    "execute repairs loop jobs tries planner model base_url registry verify variables file cache share_values edit "
    "notebook workflow budget last_budget fresh values_read settings earlier_guess sent_before",
    sources=_TUPLE,
    passed=_TUPLE,
)
RUN = _record(
    Run,
    "id goal status reason flow inputs frames grants started revision",
    attempts=_list_of(_ATTEMPT),
    warnings=_PROBLEMS,
    earlier_names=_TUPLE,
    approval=_record(Approval, "effects code", asked=_SCOPE, given=_SCOPE, spent_plans=_TUPLE),
    rights=_record(Rights, "defaults only_queries", allow=_TUPLE, deny=_TUPLE, variables=_TUPLE, models=_TUPLE),
    flags=_FLAGS,
)


def is_old_line(record: dict[str, Any]) -> bool:
    return "once" in record or "new_round" in record


class OldLines:
    """Reads the lines of format 1 into a journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lists: dict[str, list[Any]] = {}

    def replay(self, record: dict[str, Any]) -> None:
        journal = self._journal
        if "new_round" in record:
            if record["forget"]:
                journal.commands, journal.results, journal.lists = {}, {}, {}
            return
        step, index = record["step"], record["item"]
        if index == _LIST:
            self._lists[step] = record.get("value", [])
            journal.lists[step] = [digest(item) for item in self._lists[step]]
            return
        entry = Entry(step=step, slot=index, uri=record["uri"], state=record["state"], is_command=record["once"])
        entry.key, entry.order, entry.degraded = record["sent"], record["order"], record["degraded"]
        entry.value, entry.is_written = record.get("value", LOST), "value" in record
        if index is not None:
            items = self._lists.get(step)
            entry.item = [digest(items[index])] if items else None
            entry.label = f"Item {index + 1}" + (f" ({items[index]!s:.80})" if items else "")
        journal.remember(entry)


def upgrade(snapshot: dict[str, Any], version: int) -> None:
    for step in (_from_format_1, _from_format_2)[version - 1 :]:
        step(snapshot)


def _from_format_1(snapshot: dict[str, Any]) -> None:
    """A card of format 1 showed no values, so its approval is for the steps alone."""
    statuses = {step["status"] for attempt in snapshot["attempts"] for step in attempt["steps"]}
    snapshot["journal_order"] = int("done" in statuses or "unknown" in statuses)
    snapshot["asked"] = {f"send {effect['step']}": {} for effect in snapshot["effects"]}


def _from_format_2(snapshot: dict[str, Any]) -> None:
    def scope(keyed: dict[str, Any]) -> dict[str, Any]:
        def of_kind(prefix: str) -> dict[str, Any]:
            return {key.removeprefix(prefix): shown for key, shown in keyed.items() if key.startswith(prefix)}

        return {"sends": of_kind("send "), "repeats": of_kind("doubt "), "waivers": list(of_kind("held "))}

    snapshot["approval"] = {
        "asked": scope(snapshot.pop("asked")),
        "effects": snapshot.pop("effects"),
        "given": scope(snapshot.pop("approved", {})),
        "spent_plans": snapshot.pop("approved_plans", []),
    }
