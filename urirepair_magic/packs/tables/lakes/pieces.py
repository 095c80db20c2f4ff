"""A CSV of any size, read by our own reader a piece at a time.

The reader judges a column by all its values. So each piece is read behind the file's first rows, and must agree with
the first piece on those rows, on the columns' types and on the remarks. Otherwise the file has to be read whole.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.lakes.handle import merged_schema
from urirepair_magic.packs.tables.read import Read, read_file
from urirepair_magic.packs.tables.reading.cells import Cells
from urirepair_magic.packs.tables.reading.layout import LABEL_COLUMNS, subtotal_remarks
from urirepair_magic.packs.tables.reading.text_files import open_text

_START, _PIECE = 100_000, 8_000_000
"""In characters."""
_OPTIONS = re.compile(r"\b(?:skip|header|footer|quotes|decimal|date_format|missing|(?<=under )text)\b")


class NeedsWholeFile(Exception):
    """Why the pieces may not mean what the whole file does. It quotes no value, since a planner reads errors."""


def first_piece(file: Path, options: Mapping[str, Any], rows: int) -> pd.DataFrame:
    try:
        with open_text(file, options.get("encoding", "utf-8")) as text:
            return _read_text(_whole_rows(text, _PIECE, options), file, {**options, "footer": 0}, rows)[0]
    except (NeedsWholeFile, UnicodeError, OSError, EOFError):
        return read_file(file, options, rows)[0]


def read_in_pieces(file: Path, options: Mapping[str, Any], remarks: list[str]) -> Iterator[pa.Table]:
    """The file's rows. `remarks` gains those on it. Raises `NeedsWholeFile`."""
    if file.stat().st_size < _PIECE / 20:  # Even if it is packed, it is small.
        frame, said = read_file(file, options)
        remarks += said
        yield as_arrow(frame)
        return
    try:
        with open_text(file, options.get("encoding", "utf-8")) as text:
            yield from _agreeing_pieces(text, file, options, remarks)
    except (StepError, UnicodeError, OSError, EOFError):  # Read whole, it will say what and where.
        raise NeedsWholeFile("a part of it cannot be read by itself. Check its encoding and its quotes") from None


def _agreeing_pieces(text: TextIO, file: Path, options: Mapping[str, Any], remarks: list[str]) -> Iterator[pa.Table]:
    start, without_footer = _whole_rows(text, _START, options), {**options, "footer": 0}
    shared = len(_read_text(start, file, without_footer)[0])
    pieces = chain([_whole_rows(text, _PIECE, options)], iter(lambda: _whole_rows(text, _PIECE, options), ""), [""])
    first, schema, first_remarks, sums = None, pa.schema([]), list[str](), pd.Series(dtype=float)
    subtotals: list[str] = []
    for piece, following in pairwise(pieces):
        frame, said = _read_text(start + piece, file, without_footer if following else options)
        table = as_arrow(frame)
        if first is None:
            first, first_remarks = table[:shared].to_pydict(), said
            remarks += said
        else:
            _require_agreement(table[:shared].to_pydict(), first, set(said) - set(first_remarks))
            table, frame = table[shared:], frame.iloc[shared:]
        try:
            schema = merged_schema({"": schema, "a later part": table.schema})[0]
        except StepError as error:
            raise NeedsWholeFile(f"{_column_in(error.message)} changes its type. List it under text") from None
        numbers = frame.select_dtypes("number").astype(float)
        sums = sums.add(numbers.sum(), fill_value=0)
        if not following and options.get("footer") is None and len(frame):
            _refuse_total(numbers.iloc[-1], sums)
        if following and options.get("footer") != 0:  # Without a footer, the reader has looked for no total at all.
            subtotals = subtotals or _subtotal_remarks(table)
        yield table
    remarks += subtotals


def _subtotal_remarks(piece: pa.Table) -> list[str]:
    """They name no row, since a piece does not know its place in the file."""
    columns = [Cells(column.cast(pa.string()), np.arange(len(piece))) for column in piece.columns[:LABEL_COLUMNS]]
    return [re.sub(r" in row \d+", "", remark) for remark in subtotal_remarks(columns)]


def _require_agreement(rows: Mapping[str, Any], first: Mapping[str, Any], new_remarks: set[str]) -> None:
    for remark in sorted(new_remarks):
        options = " or ".join(dict.fromkeys(_OPTIONS.findall(remark))) or "text"
        raise NeedsWholeFile(f"{_column_in(remark)} would get a remark far down. Give {options}")
    for name in {**first, **rows}:
        if rows.get(name) != first.get(name):
            raise NeedsWholeFile(f"the column {name!r} is written otherwise far down. List it under text")


def _column_in(remark: str) -> str:
    found = re.match(r"The (column '[^']*')", remark)
    return f"the {found[1]}" if found else "a row"


def _refuse_total(last_row: Any, sums: Any) -> None:
    for name, value in last_row.items():
        if abs(sums[name] - 2 * value) < abs(value) * 1e-6:
            raise NeedsWholeFile(f"its last {name!r} is the sum of the others. Give footer: 1, or footer: 0")


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    """A column with no value at all has no type, so that it fits that of any other piece or file."""
    nothing = pa.nulls(len(frame))
    return pa.table({name: nothing if column.isna().all() else pa.array(column) for name, column in frame.items()})


def _whole_rows(text: TextIO, size: int, options: Mapping[str, Any]) -> str:
    """About that many characters, up to a line's end that is outside quotes."""
    parts = [text.read(size) + text.readline()]
    quotes, length = 0 if options.get("quotes") is False else parts[0].count('"'), 0
    while quotes % 2 and (line := text.readline()):
        parts.append(line)
        quotes, length = quotes + line.count('"'), length + len(line)
        if length > _PIECE:
            raise NeedsWholeFile("a quote is never closed. Correct the file, or give quotes: false")
    return "".join(parts)


def _read_text(text: str, file: Path, options: Mapping[str, Any], rows: int | None = None) -> Read:
    with TemporaryDirectory() as folder:
        piece = Path(folder, file.stem if file.suffix.lower() == ".gz" else file.name)
        piece.write_bytes(text.encode())
        return read_file(piece, {**options, "encoding": "utf-8"}, rows)
