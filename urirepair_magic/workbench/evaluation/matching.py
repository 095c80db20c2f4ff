"""Whether an answer is the expected one and, if not, what differs. Both are read as tables.

The order of columns is free, and so is a name that the answer does not have. It may have two more. Whole numbers
must be equal, and others match to a millionth. A number or a date may be text, and 1 January stands for its year.
"""

import datetime
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate, islice, pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.records.values import is_missing, is_table, to_json

SPARE_COLUMNS = 2
_MOST_SHOWN, _MOST_SURPLUS = 3, 1000
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,300})(\.\d+)?(e[-+]\d\d)?")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d\S*)?)?")

Row = tuple[Any, ...]
Cell = tuple[str, Any]
"""Its kind and its value, so that any cells can be sorted."""


class Table(NamedTuple):
    rows: list[Row]
    length: int
    """`rows` may be only the first."""
    names: Sequence[Any] = ()

    @property
    def columns(self) -> list[Row]:
        return list(zip(*self.rows, strict=True))


def difference(answer: Any, expected: Any, *, ordered: bool = False, spare: int = SPARE_COLUMNS) -> str | None:
    """A sentence or two on what differs, or None if nothing does."""
    if isinstance(answer, Mapping) and isinstance(expected, Mapping) and expected and expected.keys() <= answer.keys():
        found = {name: difference(answer[name], part, ordered=ordered, spare=spare) for name, part in expected.items()}
        return next((f"In {name}: {said}" for name, said in found.items() if said), None)
    if _have_same_labels(answer, expected):
        answer, expected = (one.rename_axis("label") for one in (answer, expected))
    want = as_table(expected)
    got = as_table(answer, want.length + _MOST_SURPLUS)
    if isinstance(expected, Mapping) and want.length == 1 and not _has_names(got, want):
        is_record = got.length == 1 and len(got.rows[0]) == len(expected)
        want = want if is_record else _turned(want)
    if _holds(got, want, ordered, spare):
        return None
    if got.length == 1 < want.length and _holds(_turned(got), want, ordered, 1):
        return None
    if want.length == 1 < got.length and _holds(got, _turned(want), ordered, 0):
        return None
    if ordered and _holds(got, want, False, spare):
        return f"The rows are right, but in another order. Expected {_listed(want.rows)}; got {_listed(got.rows)}."
    return _described(got, want, spare)


def as_table(value: Any, most: int = 10**9) -> Table:
    """A table of any library, a column, records, rows, one record, or one value."""
    if is_instance(value, "pandas", "DataFrame") or is_instance(value, "pandas", "Series"):
        head = value.head(most) if value.ndim == 2 else value.head(most).to_frame()
        is_labelled = any(head.index.names) or head.index.dtype.kind not in "iu"
        head = head.reset_index(allow_duplicates=True) if is_labelled else head
        return Table(list(head.itertuples(index=False, name=None)), len(value), list(head.columns))
    if is_table(value):
        head = value.head(most)
        rows = head.rows() if hasattr(type(head), "rows") else head.itertuples(index=False)
        return Table(list(rows), value.shape[0], list(value.columns))
    for method in ("to_pylist", "to_list", "tolist", "collect"):
        if hasattr(type(value), method):
            return as_table(getattr(value, method)(), most)
    if isinstance(value, Mapping) and all(isinstance(part, list) for part in value.values()):
        with suppress(ValueError):  # Lists of several lengths are no columns.
            return as_table(list(zip(*value.values(), strict=True)), most)._replace(names=list(value))
    items: list[Any] = list(value) if isinstance(value, list | tuple | set | frozenset | range) else [value]
    if all(isinstance(item, Mapping) and item for item in items):
        names = list(dict.fromkeys(name for item in items for name in item))
        return Table([tuple(map(item.get, names)) for item in items[:most]], len(items), names)
    are_rows = all(isinstance(item, list | tuple) and item for item in items) and len(set(map(len, items))) == 1
    return Table([tuple(item) if are_rows else (item,) for item in items[:most]], len(items))


def _have_same_labels(*values: Any) -> bool:
    """Whole numbers in an index with no name are mostly rows' positions. They label two columns that share them."""
    if not all(is_instance(value, "pandas", "Series") and value.index.nlevels == 1 for value in values):
        return False
    first, second = (set(value.index) for value in values)
    return first == second != set(range(len(first)))


def _turned(record: Table) -> Table:
    """One row as a column, with its names as labels. `{north: 6, south: 2}` may mean either."""
    rows = list(zip(*filter(None, [record.names, record.rows[0]]), strict=True))
    return Table(rows, len(rows))


def _has_names(got: Table, want: Table) -> bool:
    return bool(want.names) and all(got.names.count(name) == want.names.count(name) == 1 for name in want.names)


def _cell(value: Any) -> Cell:
    if value is None or is_missing(value):
        return "missing", 0
    if isinstance(value, Mapping | list | tuple):
        return "text", json.dumps(to_json(value), sort_keys=True)
    if isinstance(value, datetime.timedelta):
        return "duration", value.total_seconds()
    if isinstance(value, Integral) or is_instance(value, "numpy", "bool_"):
        return "number", int(value)
    text = str(value)
    if isinstance(value, Real | Decimal) or _NUMBER.fullmatch(text):
        return "number", int(text) if text.lstrip("-").isdecimal() else float(value)
    with suppress(ValueError):
        if _DATE.fullmatch(text):
            moment = datetime.datetime.fromisoformat(text + "-01" * (len(text) == len("2024-03")))
            moment = moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())
            return ("number", moment.year) if moment == datetime.datetime(moment.year, 1, 1) else ("date", moment)
    return "text", text


def _are_close(one: Cell, other: Cell) -> bool:
    if not one[0] == other[0] == "number" or (_is_whole(one[1]) and _is_whole(other[1])):
        return one == other
    return math.isclose(one[1], other[1], rel_tol=1e-6, abs_tol=0 if one[1] and other[1] else 1e-9)


def _is_whole(number: float) -> bool:
    """A very large float has no fraction only because it has lost it."""
    return isinstance(number, int) or (number.is_integer() and abs(number) < 1e15)


def _holds(got: Table, want: Table, ordered: bool, spare: int) -> bool:
    """Whether some choice of its columns makes the answer's rows the expected ones."""
    if got.length != want.length or not want.length:
        return got.length == want.length
    own, wanted = ([list(map(_cell, column)) for column in table.columns] for table in (got, want))
    if not 0 <= len(own) - len(wanted) <= spare:
        return False
    gather: Any = list if ordered else Counter
    ranks = [_ranks(column, column) or [] for column in wanted]
    choices = [{at: found for at, other in enumerate(own) if (found := _ranks(other, column))} for column in wanted]
    for place, name in enumerate(want.names):
        if got.names.count(name) == want.names.count(name) == 1:
            choices[place] = {at: found for at, found in choices[place].items() if got.names[at] == name}

    named = {at for at, name in enumerate(got.names) if name in want.names}

    def completes(chosen: dict[int, list[int]]) -> bool:
        if gather(zip(*chosen.values(), strict=True)) != gather(zip(*ranks[: len(chosen)], strict=True)):
            return False
        if len(chosen) == len(wanted):
            return True
        # Of equal columns only one is tried, or a table of many empty ones would take for ever.
        free = {(tuple(own[at]), at if at in named else None): at for at in choices[len(chosen)] if at not in chosen}
        return any(completes({**chosen, at: choices[len(chosen)][at]}) for at in free.values())

    return all(choices) and completes({})


def _ranks(column: list[Cell], wanted: list[Cell]) -> list[int] | None:
    """Each cell's rank among the wanted ones, where close cells share one. None unless the two have the same cells."""
    own, order = sorted(column), sorted(wanted)
    if not all(map(_are_close, own, order)):
        return None
    rank = dict(zip(own, accumulate((not _are_close(*pair) for pair in pairwise(order)), initial=0), strict=True))
    return [rank[cell] for cell in column]


def _described(got: Table, want: Table, spare: int) -> str:
    if not (got.length and want.length):
        return f"Expected {_listed(want.rows)}, and got {_listed(got.rows, got.length)}."
    own, wanted = got.columns, want.columns
    if not 0 <= len(own) - len(wanted) <= spare:
        count = f"{len(wanted)} column{'s' * (len(wanted) != 1)}"
        return f"Expected {count}, and got {len(own)}: {_listed(got.rows, got.length)}."
    named = [own[got.names.index(name)] for name in want.names] if _has_names(got, want) else None
    rows = list(zip(*(named or _likest(own, wanted)), strict=True))
    if want.length == 1:
        return f"Expected {_listed(want.rows)}, and got {_listed(rows if named else got.rows, got.length)}."
    said = [f"Expected {want.length:,} rows, and got {got.length:,}."] if got.length != want.length else []
    if missing := _without(want.rows, rows):
        said.append(f"Missing: {_listed(missing)}.")
    if surplus := _without(rows, want.rows):
        said.append(f"Not expected: {_listed(surplus, len(surplus) + got.length - len(rows))}.")
    return " ".join(said) or "Its numbers differ in their last digits."


def _likest(columns: list[Row], wanted: list[Row]) -> list[Row]:
    """For each wanted column, the answer's that shares most of its values, or else their kind."""
    left, chosen = [(column, Counter(map(_rounded, column))) for column in columns], []
    for cells in (Counter(map(_rounded, column)) for column in wanted):
        kinds = {kind for kind, _ in cells}
        likeness = [((found & cells).total(), {kind for kind, _ in found} == kinds) for _, found in left]
        chosen.append(left.pop(likeness.index(max(likeness)))[0])
    return chosen


def _rounded(value: Any) -> Cell:
    kind, plain = _cell(value)
    return kind, f"{plain:.7g}" if kind == "number" and not _is_whole(plain) else plain


def _without(rows: Iterable[Row], others: Iterable[Row]) -> list[Row]:
    spent, left = Counter(tuple(map(_rounded, row)) for row in others), []
    for row in rows:
        spent[key := tuple(map(_rounded, row))] -= 1
        if spent[key] < 0:
            left.append(row)
    return left


def _listed(rows: Sequence[Row], count: int = 0) -> str:
    def shown(value: Any) -> str:
        data = to_json(value, size=5000)  # The caller cuts it shorter, once it has masked any secret.
        if type(data) is float:
            return f"{data:.0f}" if _is_whole(data) else f"{data:.9g}"
        return json.dumps(data, ensure_ascii=False)

    texts = [", ".join(map(shown, islice(row, 8))) for row in rows[:_MOST_SHOWN]]
    more = (count or len(rows)) - len(texts)
    listed = ", ".join(text if len(rows[0]) == 1 else f"({text})" for text in texts)
    return f"{listed} and {more:,} more" if more else listed or "no rows"
