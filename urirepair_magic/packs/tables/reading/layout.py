"""Where the table lies in a grid: its header, its merged cells, and the totals and notes that end it."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.frames import distinct
from urirepair_magic.packs.tables.reading.cells import Cells, Grid, Merge
from urirepair_magic.packs.tables.reading.dates import DATE_LIKE
from urirepair_magic.packs.tables.reading.numbers import MISSING, NUMBER_LIKE
from urirepair_magic.packs.tables.totals import TOTAL_OF, TOTALS, is_total

_TOP_ROWS = 100
_YEAR = "(?:1[89]|2[01])[0-9]{2}"
_SHAPES = (DATE_LIKE, NUMBER_LIKE, "(?i:true|false)", r"\S+@\S+\.\S+|https?://\S+")
"""What values look like, and names seldom do."""
_USUAL_NAMES = re.compile(
    r"name|title|text|label|type|categor|status|descri|comment|note|question|answer|review|word|code|item|product"
    r"|city|country|region|state|address|customer|user|file|path|image|source|target|sender|recipient|key|value"
    r"|group|class|team|parent|author|owner|role|company|brand|model|gender|species|language|english|term|tag|message"
    r"|prompt|input|sentiment|\b(id|from|first|home)\b",
    re.IGNORECASE,
)
_LAST_ROWS = 30
_NOTE = re.compile(r"[*†©#]|(?:sources?|notes?|źródło|uwag[ai]) ?:|(?:exported|generated|printed) ", re.IGNORECASE)
_TOTAL = f"(?i:(?:{'|'.join(sorted(TOTALS))}) ?:?)"
_SUBTOTAL = f"^(?:{_TOTAL}|(?i:sub-?total .*|.* (?:sub)?total))$"
LABEL_COLUMNS = 3
"""Subtotals are looked for among this many first columns."""

Row = list[str | None]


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
    """The cells below the header, by name, and the remarks. The grid is emptied, so that no cell is held twice."""
    columns = _filled({key: grid.columns.pop(key) for key in list(grid.columns)}, layout.skip or 0)
    if not columns:
        message = f"{grid.name} is empty{f' below row {layout.skip}' if layout.skip else ''}."
        raise StepError(message, "Check path, sheet and skip.", field="path")
    start = 0 if layout.skip is not None else _title_rows(list(columns.values()))
    rows = next(iter(columns.values())).rows
    row = int(rows[start])
    has_header = layout.header is not False
    role = "the header" if has_header else "the first row"
    remarks = [f"Row {row} is taken as {role}, and what stands above is left out. skip sets that."] if start else []

    labels = {key: cells.values[start].as_py() if has_header else None for key, cells in columns.items()}
    body = slice(start + has_header, len(rows) - (layout.footer or 0))
    if body.stop < body.start:
        raise StepError(f"footer is {layout.footer}, but the table has {len(rows) - body.start} rows.", field="footer")
    columns = {key: cells.at(body) for key, cells in columns.items()}
    if layout.header is None:
        remarks += _header_remarks([(label, columns[key]) for key, label in labels.items() if label], row)

    names = {}
    for number, (key, label) in enumerate(labels.items(), 1):
        if label:
            names[key] = unicodedata.normalize("NFC", label)
        elif not columns[key].is_empty:
            names[key] = f"column{number}"
            if number > 1 and has_header:
                first = columns[key].rows[pc.index(columns[key].values.is_valid(), True).as_py()]
                cause = f"Row {first} has a value in column {number}, which has no name in the header (row {row})."
                remarks.append(f"{cause} Look for a stray separator, or give skip.")
    named = {key: columns[key] for key in names}
    remarks += _fill_merged(named, grid.merges)
    return dict(zip(distinct(names.values()), named.values(), strict=True)), remarks


def _filled(columns: dict[int, Cells], skip: int) -> dict[int, Cells]:
    """The columns without the skipped rows, and without the rows and columns that hold nothing."""
    below = {key: cells.at(slice(np.searchsorted(cells.rows, skip + 1), None)) for key, cells in columns.items()}
    filled = {key: cells for key, cells in below.items() if not cells.is_empty}
    if not filled or not all(cells.values.null_count for cells in filled.values()):
        return filled
    has_value = reduce(np.logical_or, (cells.values.is_valid().to_numpy() for cells in filled.values()))
    return filled if has_value.all() else {key: cells.at(has_value) for key, cells in filled.items()}


def _title_rows(columns: list[Cells]) -> int:
    """A title fills few cells. A header fills most, though pandas leaves the first one blank."""
    is_filled = np.array([cells.values[:_TOP_ROWS].is_valid().to_numpy() for cells in columns])
    counts = is_filled.sum(axis=0)
    return int(np.argmax((counts + ~is_filled[0]) * 2 > np.quantile(counts, 0.75)))


def _header_remarks(columns: list[tuple[str, Cells]], row: int) -> list[str]:
    if all(re.fullmatch(r"-?[0-9.,]+", label) for label, _ in columns):
        cause = "holds only numbers"
    elif not len(columns[0][1].rows) and any(_is_value(label) for label, _ in columns):
        cause = "has values, and no rows below it"
    elif _looks_like_data(columns):
        cause = "looks like the rows below it"
    else:
        return []
    return [f"Row {row} is taken as the header, though it {cause}. Give header: false to keep it, or header: true."]


def has_names_like_data(frame: Any) -> bool:
    """The same test of a header, for a frame that has been read from a file."""
    rows = frame.head(_TOP_ROWS)
    texts = {str(name): pa.array(column.dropna().astype(str).tolist(), pa.string()) for name, column in rows.items()}
    columns = [(name, Cells(pa.chunked_array([own]), np.arange(len(own)))) for name, own in texts.items()]
    return _looks_like_data(columns)


def _is_value(label: str) -> bool:
    return any(re.fullmatch(shape, label) for shape in _SHAPES) and not re.fullmatch(_YEAR, label)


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
    return (bool(alike) and not is_numbering) or all(_is_written_alike(label, cells) for label, cells in columns)


def _is_written_alike(label: str, cells: Cells) -> bool:
    """In a table of nothing but words, a name shows only by being a usual one, or by how it is written."""
    own, *others = ((text.islower(), text.isupper(), text.isalpha(), "_" in text) for text in (label, *cells.sample))
    return len(label) > 1 and len(others) > 1 and own in others and not _USUAL_NAMES.search(label)


def _fill_merged(columns: dict[int, Cells], merges: list[Merge]) -> list[str]:
    """Put each merged label on all its rows, and return the remarks.

    A number is a label only in the first column. Elsewhere it may be an amount, which must not be summed twice.
    """
    remarks = []
    for place, (key, cells) in enumerate(columns.items()):
        spans = [rows for column, rows in merges if column == key]
        if not spans:
            continue
        texts, sources, amounts = cells.values.to_pylist(), np.arange(len(cells.rows)), []
        for rows in spans:
            start, end = np.searchsorted(cells.rows, [rows.start, rows.stop])
            if end - start < 2 or cells.rows[start] != rows[0] or not texts[start]:
                continue
            is_typed = cells.is_typed is not None and cells.is_typed[start]
            if place and is_typed and re.fullmatch(NUMBER_LIKE, texts[start]):
                amounts.append(f"{texts[start]} is merged over rows {rows[0]} to {rows[-1]}")
            else:
                sources[start:end] = start
        columns[key] = replace(cells, values=cells.values.take(sources))
        if amounts:
            remarks.append(f"The number {amounts[0]}, and stands only in the first, so that a sum counts it once.")
    return remarks


def footer_rows(columns: list[Cells]) -> tuple[int, list[str]]:
    """How many rows at the end look like totals and notes, and the remark for when they are kept."""
    rows = [list(row) for row in zip(*(cells.values[-_LAST_ROWS:].to_pylist() for cells in columns), strict=True)]
    count = len(rows) - _footer_start(rows)
    if not count:
        return 0, []
    first = f"Row {columns[0].rows[-count]} ({_texts(rows[-count])[0][:40]!r}) looks like a total or a footnote"
    kept = "and is kept" if count == 1 else "and is kept with what follows it"
    return count, [f"{first}, {kept}. Give footer: {count} to leave that out, or footer: 0."]


def subtotal_remarks(columns: list[Cells]) -> list[str]:
    """A remark on a total that stands among the rows, where no option can leave it out."""
    for cells in columns[:LABEL_COLUMNS] if len(columns) > 1 else ():
        if cells.sample_matches(f"{NUMBER_LIKE}|{DATE_LIKE}"):  # Any word among these gets a remark of its own.
            continue
        labels = cells.values.unique().drop_null()
        totals = labels.filter(pc.match_substring_regex(labels, _SUBTOTAL)).to_pylist()
        if 0 < len(totals) < len(labels):
            fix = "Filter it out in SQL, or give footer: 0 if it is a row like any other."
            return [f"{cells.first(cells.among(totals))} looks like a total among the rows, and is kept. {fix}"]
    return []


def _footer_start(rows: list[Row]) -> int:
    start = len(rows)
    for position in range(len(rows) - 1, 0, -1):
        row, above = rows[position], rows[:position]
        if _is_total_row(row, above):
            start = position
        elif len(_texts(row)) == 1 and len(row) > 1:
            stands_out = len(_texts(above[-1])) > 2 and all(len(_texts(other)) > 1 for other in above)
            start = position if stands_out or _NOTE.match(_texts(row)[0]) else start
        elif start < len(rows) or len(_texts(row)) * 2 > len(row):
            break
    return start


def _is_total_row(row: Row, above: list[Row]) -> bool:
    for key, text in enumerate(row):
        if not text:
            continue
        others = _texts([other[key] for other in above])
        is_first, is_new = not any(row[:key]), text not in others
        if re.fullmatch(_TOTAL, text) and (is_first or is_new):
            return True
        is_of_total = re.fullmatch(TOTAL_OF, text) and not any(re.fullmatch(TOTAL_OF, other) for other in others)
        if is_first and is_new and (is_total(text) or is_of_total):
            return True
    return False


def _texts(row: Row) -> list[str]:
    return [text for text in row if text]
