"""What a run did, in lines that no change of wording or style touches. nbval compares these in place of the card.

A result becomes JSON that changes when its data does, and not with a library's version or a float's last digits.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, compress, repeat
from math import isnan
from operator import is_
from types import NoneType
from typing import Any

import xxhash

from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.records.attempt import StepRecord
from urirepair_magic.core.records.content import text_digest
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.values import is_handle, is_missing, is_table, to_json
from urirepair_magic.frontends.card.answer import undated
from urirepair_magic.frontends.card.pictures import figure_in, image_in

FORMAT = 1
_MOST_LINES, _LONGEST_VALUE, _ALL_VALUES = 200, 2000, 20_000
_MOST_READ = 100_000
"""Of a longer list or column of text, the lines have only this many values, evenly spaced. `whole` stands for all."""
_MOST_SPELT_OUT, _MOST_DEPTH = 12, 12
_PLAIN = (str, int, bool, NoneType, date, datetime, Decimal)


def facts(run: Run) -> dict[str, Any]:
    wholes: list[str] = []
    lines = list(_lines(run, wholes))
    return as_facts(lines) | ({"whole": text_digest("".join(wholes))} if wholes else {})


def as_facts(lines: list[str]) -> dict[str, Any]:
    """For the metadata of a card's output."""
    if len(lines) > _MOST_LINES:
        rest = lines[_MOST_LINES:]
        lines[_MOST_LINES:] = [f"{len(rest):,} more lines: {text_digest(json.dumps(rest))}"]
    return {"format": FORMAT, "facts": lines}


def _lines(run: Run, wholes: list[str]) -> Iterator[str]:
    steps = run.attempts[-1].steps if run.attempts else []
    room = max(60, min(_LONGEST_VALUE, _ALL_VALUES // (len(steps) + 1)))

    def shown(value: Any, *, is_volatile: bool = False) -> str:
        """A digest stands for what is cut. A sanitizer cannot reach into one, so a volatile value has none."""
        text = json.dumps(Comparable(run.redact, not is_volatile, wholes).of(value), ensure_ascii=False)
        return text if len(text) <= room else f"{text[:room]}… {'' if is_volatile else text_digest(text)}"

    yield f"status: {run.status}{', unsure' * bool(run.unsure or run.doubtful_fields)}"
    yield f"attempts: {', '.join(attempt.by for attempt in run.attempts)}"
    for problem in run.problems:
        place = ".".join(filter(None, [problem.step, problem.field]))
        cause = shown(problem.message) if run.exception and problem.code == "step_failed" else ""
        yield f"problem: {problem.code} {place} {cause}".strip()
    written = {step["id"]: step for step in run.flow["steps"]}
    for step in steps:
        yield f"step: {shown(written.get(step.id, step.id))}"
        result = f" → {shown(run.results[step.id], is_volatile=step.volatile)}" if step.id in run.results else ""
        yield f"{step.id}: {_outcome(step)}{result}"
    for effect in run.effects:
        yield f"{effect['step']}: waits to send {shown([effect.get('values'), effect.get('sends')])}"


def _outcome(step: StepRecord) -> str:
    """The step's status, worded so that a warm cache gives the same facts as a cold one."""
    items: Counter[str] = Counter()
    for status, count in (step.items or {}).items():
        items["done" if step.cache and status == "reused" else status] += count
    counts = [f"{count} {status}" for status, count in sorted(items.items()) if count]
    return ", ".join(["done" if step.from_cache else step.status, *counts, *["degraded"] * bool(step.degraded)])


@dataclass
class Comparable:
    redact: Callable[[str], str]
    digests: bool
    wholes: list[str]
    """It gains digests of all the values, wherever the result has only a sample or a preview of them."""

    def of(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, float):
            return None if isnan(value) else float(f"{value:.10g}") + 0.0  # Adding zero drops the sign of -0.0.
        if value is None or depth > _MOST_DEPTH:
            return None
        if isinstance(value, str | int):
            if type(value) is str and len(value) > _MOST_READ:
                self._read_whole([value], depth)
            return to_json(undated(value) if type(value) is str else value, self.redact)
        try:
            return None if is_missing(value) else self._compound(value, depth + 1)
        except Exception:  # A user's object may fail in any way when it is looked at.
            return f"<{type(value).__name__}>"

    def _compound(self, value: Any, depth: int) -> Any:
        if isinstance(value, Mapping):
            return {self.redact(str(key)): self.of(part, depth) for key, part in self._sample([*value.items()], depth)}
        if isinstance(value, list | tuple):
            items = [self.of(item, depth) for item in self._sample(value, depth)]
            return items + [len(value)] * (len(value) > _MOST_READ)
        if isinstance(value, bytes | bytearray):
            return f"{len(value):,} bytes {xxhash.xxh3_64_hexdigest(value) * self.digests}"
        if is_handle(value):  # Its fields have its files' full paths and times, which differ in each clone.
            return self.of(to_json(value, self.redact), depth)
        if is_dataclass(value) and not isinstance(value, type):
            return {field.name: self.of(getattr(value, field.name), depth) for field in fields(value) if field.repr}
        if is_table(value):
            columns = value.get_columns() if hasattr(type(value), "get_columns") else [one for _, one in value.items()]
            return [[self.redact(str(column.name)), self._column(column, depth)] for column in columns]
        if (figure := figure_in(value)) is not None:
            return self.of(_chart_data(figure), depth)
        if image_in(value) is not None:
            return [value.mode, *value.size, xxhash.xxh3_64_hexdigest(value.tobytes()) * self.digests]
        if isinstance(value, Sized) and (hasattr(type(value), "to_numpy") or getattr(value, "ndim", 0) > 0):
            return self._column(value, depth)
        with suppress(Exception):  # NumPy may be missing, or have no such type. The preview must not go with it.
            self._read_whole(_parts(value), depth)
        return self.of(to_json(value, self.redact), depth)

    def _column(self, column: Any, depth: int) -> Any:
        """A series or an array. A pandas series brings its labels, unless they only count the rows."""
        labels = getattr(column, "index", None)
        has_labels = hasattr(labels, "to_numpy") and type(labels).__name__ != "RangeIndex"
        values = self._values(column, depth)
        return {"labels": self._values(labels, depth), "values": values} if has_labels else values

    def _values(self, column: Any, depth: int) -> Any:
        if getattr(column, "ndim", 1) > 1 and not hasattr(column, "to_numpy"):
            return [list(column.shape), self._values(column.ravel(), depth)]
        if len(column) <= _MOST_SPELT_OUT:
            return self.of(_listed(column), depth)
        start = self.of(_listed(_rows(column)[:3]), depth)
        return [*start, f"… {len(column):,} in all {self._digest(column, depth) if self.digests else ''}".strip()]

    def _digest(self, column: Any, depth: int) -> str:
        import numpy

        is_text = str(column.dtype).lower().startswith(("str", "object", "category"))
        array = numpy.asarray(self._sample(_rows(column), depth) if is_text else column)
        if array.dtype.kind == "f":
            # Rounds to 33 binary digits, which are ten decimal ones. Every NaN becomes the same one.
            plain = numpy.where(numpy.isnan(array), numpy.nan, array.astype("f8") + 0.0)
            data = (plain.view("i8") + (1 << 18)) >> 19
        elif array.dtype.kind in "iubmM":
            unit = f"{array.dtype.kind}8[us]" if array.dtype.kind in "mM" else "i8"
            data = numpy.ascontiguousarray(array.astype(unit, copy=False)).view("i8")
        else:
            items = self._sample(array, depth).tolist()
            data = json.dumps([item if type(item) is str else self.of(item, depth) for item in items]).encode()
        return xxhash.xxh3_64_hexdigest(data)

    def _sample(self, values: Any, depth: int) -> Any:
        if len(values) <= _MOST_READ:
            return values
        for start in range(0, len(values), _MOST_READ) if self.digests else ():
            self._read_whole(_listed(values[start : start + _MOST_READ]), depth)
        return values[:: -(-len(values) // _MOST_READ)]

    def _read_whole(self, items: list[Any], depth: int) -> None:
        """Add to `wholes`. The items of each type are taken together, since one at a time a million take too long."""
        kinds = list(map(type, items)) if self.digests and depth <= _MOST_DEPTH else []
        for kind in dict.fromkeys(kinds):
            is_of_kind = bytes(map(is_, kinds, repeat(kind)))
            alike = list(compress(items, is_of_kind))
            if kind is dict:
                self._read_whole(list(chain.from_iterable(map(dict.values, alike))), depth + 1)
            if kind in (dict, list, tuple):
                self._read_whole(list(chain.from_iterable(alike)), depth + 1)
                alike = list(map(len, alike))
            elif kind is float:
                alike = [f"{number + 0.0:.10g}" for number in alike]
            elif kind not in _PLAIN:
                alike = [self.of(item, depth) for item in alike]
            text = self.redact(json.dumps(alike, default=str))
            self.wholes.append(xxhash.xxh3_64_hexdigest(is_of_kind + text.encode()))


def _parts(value: Any) -> list[Any]:
    """The data of a set, a pydantic model or an Arrow table, of which `to_json` may give only the start."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if hasattr(type(value), "model_fields"):
        return [dict(value)]
    if is_instance(value, "pyarrow", "Table") or is_instance(value, "pyarrow", "RecordBatch"):
        return [column.to_numpy(zero_copy_only=False) for column in value.columns]
    return []


def _rows(column: Any) -> Any:
    """The column in a form that can be sliced by position."""
    flat = column.to_flat_index() if hasattr(type(column), "to_flat_index") else column
    return getattr(flat, "array", flat)


def _listed(values: Any) -> list[Any]:
    """NumPy's own `tolist` would turn a fine-grained date into a number."""
    if type(values).__name__ == "ndarray" and values.dtype.kind == "M":
        values = values.astype("M8[us]")
    return list(values.tolist() if hasattr(values, "tolist") else values)


def _chart_data(figure: Any) -> dict[str, Any]:
    """What a matplotlib figure plots: its values and its labels, without sizes, colours or fonts."""
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    named = [text.get_text() for legend in legends for text in legend.get_texts()]
    panels = [dict(_panel(axes)) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    return {"panels": panels, "legend": named, "title": figure.get_suptitle()}


def _panel(axes: Any) -> Iterator[tuple[str, Any]]:
    from matplotlib.category import StrCategoryFormatter
    from matplotlib.container import BarContainer
    from matplotlib.patches import Wedge
    from matplotlib.ticker import FixedLocator

    groups = [group for group in axes.containers if isinstance(group, BarContainer)]
    in_groups = {bar for group in groups for bar in group}
    others = [patch for patch in axes.patches if patch not in in_groups]
    parts: dict[str, Any] = {
        "bars": [_bars(group) for group in groups],
        "lines": [list(line.get_xydata().T) for line in axes.lines],
        "slices": [(patch.theta2 - patch.theta1) / 360 for patch in others if isinstance(patch, Wedge)],
        "shapes": [_outline(patch) for patch in others if not isinstance(patch, Wedge)],
        "marks": [_marks(collection) for collection in axes.collections],
        "images": [_filled(image.get_array()) for image in axes.images],
        "texts": [text.get_text() for text in axes.texts],
        "title": "".join(axes.get_title(side) for side in ("left", "center", "right")),
    }
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        formatter = axis.get_major_formatter()
        # Where ticks fall along a scale is matplotlib's choice, and no part of the data.
        is_named = isinstance(axis.get_major_locator(), FixedLocator) or isinstance(formatter, StrCategoryFormatter)
        labels = formatter.format_ticks(axis.get_majorticklocs()) if is_named else []
        parts[name] = [" ".join(text.split()) for text in (axis.get_label_text(), *labels) if text]
    return ((name, part) for name, part in parts.items() if len(part))


def _bars(group: Any) -> dict[str, Any]:
    along = 1 if group.orientation == "horizontal" else 0
    return {"values": group.datavalues, "at": [bar.get_center()[along] for bar in group]}


def _outline(patch: Any) -> Any:
    return patch.get_patch_transform().transform(patch.get_path().vertices)


def _marks(collection: Any) -> list[Any]:
    """A scatter's paths are only the shapes of its markers. Their sizes are data if each has its own."""
    from matplotlib.collections import PathCollection, QuadMesh

    shades = [] if collection.get_array() is None else [_filled(collection.get_array())]
    if isinstance(collection, QuadMesh):
        return [_filled(collection.get_coordinates()), *shades]
    if isinstance(collection, PathCollection):
        sizes = collection.get_sizes()
        shapes = [sizes] if len(sizes) > 1 else []
    else:
        shapes = [path.vertices for path in collection.get_paths()]
    return [_filled(collection.get_offsets()), *shapes, *shades]


def _filled(values: Any) -> Any:
    import numpy

    return numpy.ma.filled(numpy.ma.asarray(values, float), numpy.nan)
