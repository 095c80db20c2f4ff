"""Reading a file as a frame, with a doubt for each thing that may have been misread."""

import codecs
import json
import re
import unicodedata
import warnings
from collections import Counter
from contextlib import closing
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from urirepair_magic.builtin.tables.columns import Spelling, typed
from urirepair_magic.builtin.tables.frames import distinct, from_records, no_such
from urirepair_magic.builtin.tables.write import FORMULA_START
from urirepair_magic.routes.outcome import StepError

_DELIMITED, _RECORDS = (".csv", ".tsv", ".txt"), (".jsonl", ".ndjson", ".json")
ENDINGS = (*_DELIMITED, *_RECORDS, ".xlsx", ".parquet")
_TOTAL = re.compile(r"(grand )?totals?|sum|suma|razem|łącznie|ogółem", re.IGNORECASE)
_QUOTED = re.compile(r'(?:^|(?<=[\t;,|])) *(?:"[^"]*")+', re.MULTILINE)
_SAMPLE, _MOST_DOUBTS = 100, 5

Read = tuple[pd.DataFrame, list[str]]


def read_table(
    file: Path, sheet: str, skip: int | None, encoding: str, spelling: Spelling, rows: int | None = None
) -> Read:
    """With `rows`, no more than that is read of a workbook or a delimited file."""
    ending = file.suffix.lower()
    if ending not in ENDINGS:
        hint = f"Its name must end in one of: {', '.join(ENDINGS)}."
        raise StepError(f"{file.name} is not a kind of table that can be read.", hint, field="path")
    if skip is not None and skip < 0:
        raise StepError("skip cannot be negative.", field="skip")
    try:
        if ending == ".parquet":
            return pd.read_parquet(file), []
        if ending == ".xlsx":
            table, doubts = _workbook(file, sheet, skip, spelling, rows)
        elif ending in _RECORDS:
            table, doubts = _records(file, _codec(encoding), spelling)
        else:
            table, doubts = _delimited(file, _codec(encoding), skip, spelling, rows)
    except UnicodeError:
        hint = "Save it as UTF-8, or give its encoding, such as cp1250, cp1252 or utf-16."
        raise StepError(f"{file.name} is not {encoding} text.", hint, field="encoding") from None
    except StepError:
        raise
    except Exception as error:  # A damaged archive, XML or footer fails in many ways.
        cause = " ".join(str(error).replace(str(file), file.name).split())[:300]
        raise StepError(f"{file.name} cannot be read as {ending[1:]}: {cause}", field="path") from None
    for name in spelling.text:
        if name not in table.columns:
            raise no_such("column", name, table.columns, "text")
    if len(doubts) > _MOST_DOUBTS:
        doubts = [*doubts[:_MOST_DOUBTS], "There are more like these."]
    return table, doubts


def _codec(encoding: str) -> str:
    try:
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise StepError(f"There is no encoding {encoding!r}.", "Try utf-8 or cp1250.", field="encoding") from None


def _records(file: Path, encoding: str, spelling: Spelling) -> Read:
    text = file.read_text(encoding)
    records = []
    for number, part in enumerate([text] if _is_one_document(text) else text.split("\n")):
        try:
            found = json.loads(part) if part.strip() else []
        except json.JSONDecodeError as error:
            raise StepError(f"Line {number + error.lineno} of {file.name} is not JSON: {error.msg}.") from None
        records += found if isinstance(found, list) else [found]
    if not records or not all(isinstance(record, dict) for record in records):
        raise StepError(f"{file.name} is not a table of records.", "It needs one JSON object on each line.")
    table = from_records(records)
    is_text = {str(name): {isinstance(value, str) for value in column.dropna()} for name, column in table.items()}
    texts = [name for name, answers in is_text.items() if answers == {True}]
    converted, doubts = typed(table[texts].set_axis(range(1, len(table) + 1)), spelling, stored_as_text=texts)
    for name in texts:
        table[name] = converted[name]
    mixed = [name for name, answers in is_text.items() if len(answers) > 1]
    return table, [*(f"The column {name!r} mixes text with other values." for name in mixed), *doubts]


def _is_one_document(text: str) -> bool:
    return bool(re.match(r"\s*(\[|\{\s*\n)", text))


def _delimited(file: Path, encoding: str, skip: int | None, spelling: Spelling, most_rows: int | None) -> Read:
    with file.open(encoding=encoding) as lines:
        sample = _QUOTED.sub("x", "".join(islice(lines, _SAMPLE + (skip or 0)))).split("\n")
    if "\0" in sample[0][:2]:  # UTF-16 without its mark passes for UTF-8.
        raise UnicodeError
    widths = {mark: [line.count(mark) + 1 for line in sample] for mark in "\t;,|"}
    separator = max(widths, key=lambda mark: _agreement(widths[mark][skip or 0 :]))
    rows = [line for line in sample[skip or 0 :] if line]
    if rows and separator not in rows[0] and _agreement(widths[separator][skip or 0 :])[0] * 2 < len(rows):
        separator = "\t" if file.suffix.lower() == ".tsv" else ","
    cells = pd.read_csv(
        file,
        sep=separator,
        encoding=encoding,
        names=range(max(widths[separator])),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        nrows=most_rows,
    )
    for name, column in cells.items():
        if column.str.startswith("'").any():
            cells[name] = column.str.replace(f"^'({FORMULA_START})", r"\1", regex=True)
    table, _, about_rows = _under_header(cells, skip, file.name)
    table, about_columns = typed(table, spelling, marks=".," if separator == ";" else ())
    return table, [*about_rows, *about_columns]


def _agreement(widths: list[int]) -> tuple[int, int]:
    """How many rows a separator splits into the same number of fields, and that number."""
    return max(((rows, width) for width, rows in Counter(widths).items() if width > 1), default=(0, 0))


def _workbook(file: Path, name: str, skip: int | None, spelling: Spelling, most_rows: int | None) -> Read:
    import openpyxl

    with warnings.catch_warnings(action="ignore"), closing(openpyxl.load_workbook(file, True, data_only=True)) as book:
        sheets = {tab.title: tab for tab in book.worksheets if tab.sheet_state == "visible" or tab.title == name}
        if name and name not in sheets:
            raise no_such("sheet", name, sheets, "sheet")
        doubts = []
        if not name and len(sheets) > 1:
            doubts = [f"This is the first of the sheets {', '.join(map(repr, sheets))}. Give sheet to choose."]
        sheet: Any = sheets[name or next(iter(sheets))]
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
        rows = list(islice(sheet.values, most_rows))
    columns = ([_cell(value, spelling.decimal or ".") for value in column] for column in zip_longest(*rows))
    cells = pd.DataFrame(dict(enumerate(columns)), dtype=str)
    table, names, about_rows = _under_header(cells, skip, f"The sheet {sheet.title!r}")
    body = (rows[number - 1] for number in table.index)
    native = {key for row in body for key, value in enumerate(row) if not isinstance(value, str | None)}
    texts = [label for key, label in names.items() if key not in native]
    table, about_columns = typed(table, spelling, stored_as_text=texts)
    return table, [*doubts, *about_rows, *about_columns]


def _cell(value: Any, decimal: str) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    # A fourth decimal, so that a real 1.234 cannot be taken for a grouped 1234.
    return re.sub(r"\.(\d{3})$", r".\g<1>0", repr(value)).replace(".", decimal)


def _under_header(cells: pd.DataFrame, skip: int | None, name: str) -> tuple[pd.DataFrame, dict[Any, str], list[str]]:
    """The rows below the header, indexed by their numbers in the file; each column's name; and the doubts."""
    cells = cells.set_axis(range(1, len(cells) + 1)).iloc[skip or 0 :]
    stripped = ((key, column.str.strip()) for key, column in cells.items())
    cells = pd.DataFrame({key: column.mask(column == "") for key, column in stripped})
    cells = cells.dropna(how="all").dropna(how="all", axis="columns")
    if cells.empty:
        hint = "Check path, sheet and skip."
        raise StepError(f"{name} is empty{f' below row {skip}' if skip else ''}.", hint, field="path")
    top = cells.head(_SAMPLE).notna()
    # A title fills few cells. A header fills most, though pandas leaves the first one blank.
    wide = (top.sum(axis="columns") + ~top.iloc[:, 0]) * 2 > top.sum(axis="columns").quantile(0.75)
    start = 0 if skip is not None else int(wide.to_numpy().argmax())
    row = cells.index[start]
    header, body = cells.iloc[start], cells.iloc[start + 1 :]
    doubts = [f"Row {row} is taken as the header, and what stands above is left out. skip sets that."] if start else []
    if header.dropna().str.fullmatch(r"-?[0-9.,]+").all():
        doubts.append(f"Row {row} is taken as the header, though it holds only numbers. Add a row of names above it.")
    names = {}
    for number, (key, label) in enumerate(header.items(), 1):
        if pd.notna(label):
            names[key] = unicodedata.normalize("NFC", label)
        elif (first := body[key].first_valid_index()) is not None:
            names[key] = f"column{number}"
            if number > 1:
                cause = f"Row {first!s} has a value in column {number}, which has no name in the header (row {row})."
                doubts.append(f"{cause} Look for a stray separator, or give skip.")
    names = dict(zip(names, distinct(names.values()), strict=True))
    return body[list(names)].rename(columns=names), names, doubts + _footer(body)


def _footer(body: pd.DataFrame) -> list[str]:
    if len(body) < 2:
        return []
    last = body.iloc[-1].dropna()
    if _TOTAL.fullmatch(last.iloc[0].rstrip(":")) or (len(last) == 1 and body.iloc[-2].count() > 2):
        return [f"Row {last.name} ({last.iloc[0][:40]!r}) looks like a total or a footnote, and is kept."]
    return []
