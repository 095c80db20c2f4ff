"""Columns of text to numbers and dates. What could be read in two ways stays text, with a doubt that says why."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from urirepair_magic.routes.outcome import StepError

if TYPE_CHECKING:
    Column = pd.Series[Any]
else:
    Column = pd.Series

_MISSING = ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "-"]
"""Missing values, but only among numbers or dates: in a column of countries, NA is Namibia."""
_SPACES = " \u00a0\u202f"
_GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_NUMBER = {
    mark: rf"[-+−]?(?:(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    r"(?:[eE][-+]?[0-9]{1,3})?|[Ii]nf(?:inity)?)"
    for mark, group in _GROUPING.items()
}
_CODE = rf"0[0-9][0-9{_SPACES}]*|\+[0-9{_SPACES}]{{9,}}|-?[0-9]{{19,}}"
"""Postcodes, telephone numbers and long ids, which would lose digits or signs as numbers."""
_GROUPED_CODE = r"[0-9]{3} [0-9]{3} [0-9]{3}|(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})\.){3}[0-9]{1,3}"
"""A column in which every value matches holds telephone numbers or IP addresses, not thousands."""
_AMOUNT = rf"[-+−(]?[$€£]?[{_SPACES}]?[0-9][0-9.,{_SPACES}]*(?:[-)%$€£]|[{_SPACES}][^0-9{_SPACES}]{{1,3}})?"
_ISO_DATE = r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:[T ][0-9:.]+(?:Z|[-+][0-9:]+)?)?"
_OTHER_DATE = r"[0-9]{1,2}[-./ ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-./ ][0-9]{4}(?: [0-9:]+)?"
_DATE_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y")
_SAMPLE = 200


@dataclass(frozen=True)
class Spelling:
    """What the user has said of how the values are written."""

    decimal: str
    date_format: str
    text: Sequence[str]

    def __post_init__(self) -> None:
        if self.decimal not in ("", *_NUMBER):
            raise StepError(f"decimal cannot be {self.decimal!r}.", 'It is "." or ",".', field="decimal")
        try:
            pd.to_datetime(["x"], format=self.date_format or "%Y", errors="coerce")
        except (ValueError, re.error) as error:
            raise StepError(f"date_format is not valid: {error}.", field="date_format") from None


class _Doubt(Exception):
    """Why a column stays text, and what to do about it."""


def typed(
    table: pd.DataFrame, spelling: Spelling, marks: Collection[str] = (), stored_as_text: Collection[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """The table with its numbers and dates converted, and the doubts.

    `table` holds text, indexed by the file's row numbers. `marks` are the decimal marks that are usual in such a file.
    `stored_as_text` are the columns that a workbook or JSON declares to be text, which become numbers only on request.
    """
    convertible = {name: column for name, column in table.items() if name not in spelling.text}
    values = {name: column[column.notna() & ~column.isin(_MISSING)] for name, column in convertible.items()}
    values = {name: column for name, column in values.items() if not _all(column, _GROUPED_CODE)}
    allowed = spelling.decimal or _NUMBER
    fitting = {name: [mark for mark in allowed if _all(column, _NUMBER[mark])] for name, column in values.items()}
    shown = {column_marks[0] for column_marks in fitting.values() if len(column_marks) == 1}
    columns, doubts = {}, []
    for name, column in table.items():
        converted = None
        try:
            if name in values:
                converted = _convert(values[name], fitting[name], shown or marks, spelling, name in stored_as_text)
        except _Doubt as doubt:
            doubts.append(f"The column {name!r} stays text: {doubt}")
        columns[name] = _composed(column) if converted is None else _with_gaps(converted, table.index)
    return pd.DataFrame(columns).reset_index(drop=True), doubts


def _convert(
    values: Column, fitting: list[str], marks: Collection[str], spelling: Spelling, stored_as_text: bool
) -> Column | None:
    if spelling.date_format and (dates := _dates(values, spelling.date_format)) is not None:
        return dates
    if fitting and values.str.fullmatch(_CODE).any():
        return None
    if fitting and stored_as_text and not spelling.decimal:
        raise _Doubt(f"the file stores {_first(values)} as text. Give decimal to convert it, or list it under text.")
    if fitting:
        return _numbers(values, _mark(values, fitting, marks))
    if _all(values, "(?i:true|false)") and not stored_as_text:
        return values.str.lower().eq("true").astype(bool)
    if _all(values, _ISO_DATE) and (dates := _dates(values, "ISO8601")) is not None:
        return dates
    if _all(values, _OTHER_DATE) and not spelling.date_format:
        tried = (_dates(values, form) for form in _DATE_FORMATS)
        readings = [reading for reading in tried if reading is not None]
        if readings and all(reading.equals(readings[0]) for reading in readings):
            return readings[0]
    _raise_if_doubtful(values)
    return None


def _raise_if_doubtful(values: Column) -> None:
    """Raise `_Doubt` for text that is mostly numbers or dates, which would sort and compare wrongly with no error."""
    sample = values.head(_SAMPLE)
    if sample.str.fullmatch(f"{_ISO_DATE}|{_OTHER_DATE}").mean() > 0.5:
        odd = values[~values.str.fullmatch(f"{_ISO_DATE}|{_OTHER_DATE}")]
        if len(odd):
            raise _Doubt(f"{_first(odd)} is not a date.")
        raise _Doubt(f"dates like {_first(values)} have no single reading. Give date_format, such as %d/%m/%Y.")
    if sample.str.fullmatch(f"{_AMOUNT}|{_NUMBER['.']}").mean() > 0.5:
        odd = min((values[~values.str.fullmatch(pattern)] for pattern in _NUMBER.values()), key=len)
        cause = f"{_first(odd)} is not a number" if len(odd) else "its numbers have another decimal mark"
        raise _Doubt(f"{cause}. Correct the file, convert it in SQL, or list the column under text.")


def _mark(values: Column, fitting: list[str], marks: Collection[str]) -> str:
    """The column's decimal mark. Where both fit, as in 1,200 or 1.200, the rest of the file decides."""
    if len(fitting) == 1 or (marked := values[values.str.contains("[.,]")]).empty:
        return fitting[0]
    if len(marks) == 1:
        return next(iter(marks))
    if not marks and not marked.str.contains(",").any():
        return "."
    raise _Doubt(f'{_first(marked)} may have thousands or decimals. Give decimal: "." or decimal: ",".')


def _numbers(values: Column, mark: str) -> Column:
    for pattern, plain in ((f"{_GROUPING[mark]}|^[+]", ""), (",", "."), ("−", "-")):
        if values.str.contains(pattern).any():
            values = values.str.replace(pattern, plain, regex=True)
    kind: Any = "int64" if _all(values, "-?[0-9]{1,18}") else "float64"
    return values.astype(pd.api.types.pandas_dtype(f"{kind}[pyarrow]")).astype(kind)


def _dates(values: Column, form: str) -> Column | None:
    with suppress(ValueError):
        zoned = "%z" in form or (form == "ISO8601" and _all(values, r".*[T ].*(?:Z|[-+][0-9:]+)"))
        return pd.to_datetime(values, format=form, utc=zoned)
    return None


def _with_gaps(values: Column, rows: "pd.Index[Any]") -> Column:
    nullable: Any = {"int64": "Int64", "bool": "boolean"}.get(str(values.dtype), values.dtype)
    return values if len(values) == len(rows) else values.astype(nullable).reindex(rows)


def _composed(column: Column) -> Column:
    """The column in NFC. An accent stored as a separate character, as macOS does, would make one label two groups."""
    if not column.str.contains("[\u0300-\u036f\u1100-\u11ff\u3099\u309a]").any():
        return column
    return column.map(lambda text: unicodedata.normalize("NFC", text), na_action="ignore")


def _all(values: Column, pattern: str) -> bool:
    return bool(values.head(_SAMPLE).str.fullmatch(pattern).all() and values.str.fullmatch(pattern).all())


def _first(values: Column) -> str:
    return f"{values.iloc[0][:40]!r} in row {values.index[0]}"
