"""A frame to a file. Text stays text, whatever a spreadsheet would like to make of it."""

import datetime
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from numbers import Number
from pathlib import Path
from typing import Any

import pandas as pd

from urirepair_magic.core.routes.disk import explained
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import replacing
from urirepair_magic.packs.tables.frames import as_frame

FORMULA_START = "'*[-+=@\t\r]"
"""In a CSV, such text gets an apostrophe before it, which the reader takes off again."""
_FORMULA = re.compile(FORMULA_START)
_CHARACTER_CODE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
"""A spreadsheet reads _x0041_ as A, unless its first underscore is itself written as a code."""
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH, _CELL_DIGITS = 1_048_575, 16_384, 32_767, 15
_FIRST_YEAR = 1900
_OTHER_FORMAT = "Write .parquet or .csv instead."
_LONGEST_NAME = 31
_NOT_IN_A_NAME = re.compile(r"[\\/?*:\[\]\x00-\x1f]")
_EXAMPLE = "Name each sheet's table, as in table: {Sales_from: sales.result, Costs_from: costs.result}."


def write_table(table: pd.DataFrame | dict[str, pd.DataFrame], file: Path) -> None:
    """A mapping has a workbook's sheets."""
    writer = _WRITERS.get(file.suffix.lower())
    if isinstance(table, dict) and writer is not _workbook:
        hint = "End its name in .xlsx, or write each table in a step of its own."
        raise StepError(f"Only a workbook has sheets, and {file.name} is not one.", hint, field="path")
    if writer is None:
        hint = f"Its name must end in one of: {', '.join(_WRITERS)}."
        raise StepError(f"{file.name} is not a kind of table that can be written.", hint, field="path")
    try:
        with explained(f"write {file.name}", "path"), replacing(file) as scratch:
            writer(table, scratch)
    except (ValueError, TypeError, NotImplementedError, OverflowError) as error:
        cause = "; ".join(map(str, error.args))[:300]
        raise StepError(f"The table does not fit a {file.suffix} file: {cause}.", field="table") from None


def _delimited(table: pd.DataFrame, file: Path) -> None:
    table = table.copy(deep=False)
    for name, column in table.items():
        if isinstance(column.dtype, pd.StringDtype):
            table[name] = column.str.replace(f"^({FORMULA_START})", r"'\1", regex=True)
        elif column.dtype.kind in "OU":
            table[name] = pd.Series([_inert(value) for value in column], index=table.index, dtype=object)
    separator = "\t" if file.suffix.lower() == ".tsv" else ","
    header = [_inert(name) for name in table.columns]
    # Only with CRLF does the csv module quote a lone CR, which would otherwise start a new row.
    table.to_csv(file, sep=separator, index=False, header=header, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    """The value, with an apostrophe if it would start a formula. Any object is written as its `str`, so it may."""
    is_text = not isinstance(value, Number | datetime.timedelta)
    return f"'{value}" if is_text and _FORMULA.match(str(value)) else value


def _workbook(tables: pd.DataFrame | dict[str, pd.DataFrame], file: Path) -> None:
    import openpyxl

    book, sheets = openpyxl.Workbook(), tables if isinstance(tables, dict) else {"Sheet": tables}
    book.remove(book.worksheets[0])
    for name, table in sheets.items():
        _fill(book.create_sheet(name), table, f"Sheet {name!r}: " if len(sheets) > 1 else "")
    book.save(file)


def _fill(sheet: Any, table: pd.DataFrame, where: str) -> None:
    if len(table) > _SHEET_ROWS or len(table.columns) > _SHEET_COLUMNS:
        message = f"A sheet holds at most {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns."
        raise StepError(where + message, _OTHER_FORMAT, field="path")
    for row, values in enumerate([list(table.columns), *_rows(table)], 1):
        for column, value in enumerate(map(_cell, values), 1):
            if isinstance(value, str) and ((found := _NOT_IN_XML.search(value)) or len(value) > _CELL_LENGTH):
                cause = f"the character U+{ord(found[0]):04X}" if found else f"over {_CELL_LENGTH:,} characters"
                message = f"Row {row} of {table.columns[column - 1]!r} has {cause}, which a sheet cannot hold."
                raise StepError(where + message, _OTHER_FORMAT, field="path")
            _store(sheet.cell(row, column), value)


def _store(cell: Any, value: Any) -> None:
    if isinstance(value, str):
        cell.value = _CHARACTER_CODE.sub("_x005F_", value).replace("\r", "_x000D_")  # XML would make it a line feed.
        cell.data_type = "s"  # Else openpyxl stores =1+1 as a formula, and #N/A as an error.
    elif isinstance(value, float) and float(f"{value:.16g}") != value:  # openpyxl would drop the 17th digit.
        cell.value = repr(value)
        cell.data_type = "n"
    else:
        cell.value = value


def _cell(value: Any) -> Any:
    """The value for a workbook's cell. What a sheet would round or refuse becomes text."""
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays.
        value = value.tolist()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    if isinstance(value, Decimal):
        return value if value.is_finite() and Decimal(f"{float(value):.{_CELL_DIGITS}g}") == value else str(value)
    if isinstance(value, int | float):
        fits = abs(value) < 10**_CELL_DIGITS if isinstance(value, int) else math.isfinite(value)
        return value if fits else str(value)
    if isinstance(value, datetime.date | datetime.time):
        is_early = isinstance(value, datetime.date) and value.year < _FIRST_YEAR
        return value.isoformat() if is_early or getattr(value, "tzinfo", None) else value
    return None if value is None else str(value)


def _json(table: pd.DataFrame, file: Path) -> None:
    """Write JSON or JSON Lines. `DataFrame.to_json` is not used, as it rounds floats to 15 digits at best."""
    records = (dict(zip(table.columns, row, strict=True)) for row in _rows(table))
    lines = (json.dumps(record, ensure_ascii=False, allow_nan=False, default=_plain) for record in records)
    with file.open("w", encoding="utf-8", newline="\n") as out:
        if file.suffix.lower() == ".json":
            out.writelines(["[", ",\n".join(lines), "]\n"])
        else:
            out.writelines(f"{line}\n" for line in lines)


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _rows(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Python's own values, with None for a missing one."""
    return table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)


def as_sheets(tables: Mapping[Any, Any]) -> dict[str, pd.DataFrame]:
    """Raises `StepError` for a name that Excel would refuse, or that openpyxl would change unasked."""
    if not tables:
        raise StepError("A workbook needs at least one sheet.", _EXAMPLE, "table", "invalid_value")
    sheets: dict[str, pd.DataFrame] = {}
    for key, table in tables.items():
        name = str(key)
        if fault := _name_fault(name, list(sheets)):
            raise StepError(f"The sheet name {name[:60]!r} {fault}.", "Choose another name.", "table", "invalid_value")
        try:
            sheets[name] = as_frame(table, f"table.{name}")
        except StepError as error:
            raise StepError(error.message, _EXAMPLE, error.field, error.code) from None
    return sheets


def _name_fault(name: str, taken: list[str]) -> str | None:
    if not name.strip():
        return "is empty"
    if len(name.encode("utf-16-le", "surrogatepass")) > 2 * _LONGEST_NAME:  # Excel counts an emoji as two.
        return f"is longer than {_LONGEST_NAME} characters"
    if found := _NOT_IN_A_NAME.search(name):
        return f"has {found[0]!r}, and a name may have none of \\ / ? * : [ ] and no control character"
    if found := _NOT_IN_XML.search(name):
        return f"has the character U+{ord(found[0]):04X}, which a workbook cannot hold"
    if name != name.strip("'"):
        return "starts or ends with an apostrophe"
    if name.lower() == "history":
        return "is one that Excel keeps for itself"
    twin = next((other for other in taken if other.lower() == name.lower()), None)
    return None if twin is None else f"is the same as {twin!r} to a spreadsheet, which ignores case"


_WRITERS: dict[str, Callable[[Any, Path], None]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _workbook,
    ".parquet": lambda table, file: table.to_parquet(file, index=False),
    ".jsonl": _json,
    ".ndjson": _json,
    ".json": _json,
}
