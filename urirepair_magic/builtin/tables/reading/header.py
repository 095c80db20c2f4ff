"""Finding the header, and the table under it."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from urirepair_magic.builtin.tables.frames import distinct
from urirepair_magic.builtin.tables.reading.cells import Cells, Grid, Positions
from urirepair_magic.builtin.tables.reading.dates import DATE_LIKE
from urirepair_magic.builtin.tables.reading.merges import fill_merged
from urirepair_magic.builtin.tables.reading.numbers import MISSING, NUMBER_LIKE
from urirepair_magic.routes.outcome import StepError

_TOP_ROWS = 100
_YEAR = "(?:1[89]|2[01])[0-9]{2}"
_SHAPES = (DATE_LIKE, NUMBER_LIKE, "(?i:true|false)", r"\S+@\S+\.\S+|https?://\S+")
"""What values look like, and names seldom do."""


@dataclass(frozen=True)
class Layout:
    """What the user has said of where the table lies. None leaves it to the reader."""

    skip: int | None = None
    header: bool | None = None
    footer: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("skip", self.skip), ("footer", self.footer)):
            if count is not None and count < 0:
                raise StepError(f"{name} cannot be negative.", field=name)


def named_columns(grid: Grid, layout: Layout) -> tuple[dict[str, Cells], list[str]]:
    """The cells below the header, by name, and the doubts. The grid is emptied, so that no cell is held twice."""
    filled = _filled_rows(grid, layout.skip or 0)
    if not len(filled):
        message = f"{grid.name} is empty{f' below row {layout.skip}' if layout.skip else ''}."
        raise StepError(message, "Check path, sheet and skip.", field="path")
    columns = {key: grid.columns.pop(key).at(filled) for key in list(grid.columns)}
    columns = {key: cells for key, cells in columns.items() if not cells.is_empty}
    start = 0 if layout.skip is not None else _title_rows(list(columns.values()))
    row = int(next(iter(columns.values())).rows[start])
    has_header = layout.header is not False
    role = "the header" if has_header else "the first row"
    doubts = [f"Row {row} is taken as {role}, and what stands above is left out. skip sets that."] if start else []

    labels = {key: cells.values[start].as_py() if has_header else None for key, cells in columns.items()}
    body = np.arange(start + has_header, len(filled))
    if layout.footer and layout.footer > len(body):
        raise StepError(f"footer is {layout.footer}, but there are only {len(body)} rows.", field="footer")
    body = body[: len(body) - (layout.footer or 0)]
    columns = {key: cells.at(body) for key, cells in columns.items()}
    if layout.header is None:
        doubts += _header_doubts([(label, columns[key]) for key, label in labels.items() if label], row)

    names = {}
    for number, (key, label) in enumerate(labels.items(), 1):
        if label:
            names[key] = unicodedata.normalize("NFC", label)
        elif not columns[key].is_empty:
            names[key] = f"column{number}"
            if number > 1 and has_header:
                doubts.append(_unnamed(columns[key], number, row))
    named = {key: columns[key] for key in names}
    doubts += fill_merged(named, grid.merges)
    return dict(zip(distinct(names.values()), named.values(), strict=True)), doubts


def _filled_rows(grid: Grid, skip: int) -> Positions:
    """The positions of the rows that are not skipped and hold something."""
    columns = list(grid.columns.values())
    if not columns:
        return np.empty(0, np.int64)
    is_filled = columns[0].rows > skip
    if all(cells.values.null_count for cells in columns):
        is_blank = is_filled.copy()
        for cells in columns:
            is_blank &= cells.values.is_null().to_numpy()
        is_filled &= ~is_blank
    return np.flatnonzero(is_filled)


def _title_rows(columns: list[Cells]) -> int:
    """A title fills few cells. A header fills most, though pandas leaves the first one blank."""
    is_filled = np.array([cells.values[:_TOP_ROWS].is_valid().to_numpy() for cells in columns])
    counts = is_filled.sum(axis=0)
    return int(np.argmax((counts + ~is_filled[0]) * 2 > np.quantile(counts, 0.75)))


def _unnamed(cells: Cells, number: int, header_row: int) -> str:
    row = cells.rows[np.argmax(cells.values.is_valid().to_numpy())]
    cause = f"Row {row} has a value in column {number}, which has no name in the header (row {header_row})."
    return f"{cause} Look for a stray separator, or give skip."


def _header_doubts(columns: list[tuple[str, Cells]], row: int) -> list[str]:
    if all(re.fullmatch(r"-?[0-9.,]+", label) for label, _ in columns):
        cause = "holds only numbers"
    elif _looks_like_data(columns):
        cause = "looks like the rows below it"
    else:
        return []
    return [f"Row {row} is taken as the header, though it {cause}. Give header: false to keep it, or header: true."]


def _looks_like_data(columns: list[tuple[str, Cells]]) -> bool:
    """Whether some label is like the values under it, and none stands out from them as a name does."""
    alike = []
    for label, cells in columns:
        shape = next((shape for shape in _SHAPES if cells.mostly_match(shape)), None)
        if shape is None:
            alike += [label] if label in cells.sample else []
        elif re.fullmatch(_YEAR, label) and not cells.mostly_match(_YEAR):
            return False
        elif re.fullmatch(shape, label):
            alike.append(label)
        elif label not in MISSING:
            return False
    is_numbering = len(alike) > 2 and any(alike == [str(n + first) for n in range(len(alike))] for first in (0, 1))
    return bool(alike) and not is_numbering
