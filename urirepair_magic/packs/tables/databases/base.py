"""What every database shares: the check of a query's text, its parameters, the limit on its rows, and its errors."""

import datetime
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from urirepair_magic.core.document.sql import SQL_COMMENT, SQL_TEXT
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.frames import distinct, no_such

MAX_ROWS = 1_000_000
_EXACT_AS_FLOAT = 10**13
"""Below this, a float keeps every cent."""
_ROUNDS = re.compile(r"/|\b(avg|stddev\w*|var\w*|sqrt|exp|ln|log\d*|pow|power)\s*\(", re.IGNORECASE)
"""What gives a decimal whose last digits are rounded already."""
_TIME = re.compile(r"\d{4}-(0[1-9]|1[0-2])-([0-2][1-9]|[1-3]0|31) ([01]\d|2[0-3])(:[0-5]\d){2}")
_ONLY_READS = "Write one SELECT. To change the database, use a route of your own."
_NO_CODE = rf"{SQL_TEXT}|{SQL_COMMENT}"
_UNCLEAR_QUOTING = re.compile(r"[\\`#\[]|\$\w*\$|/\*[!M]|/\*(?s:(?!\*/).)*/\*|--\S|\r(?!\n)")
"""Databases differ on where a text or a comment ends once one of these is near."""
_QUERY = re.compile(r"[\s(]*(select|with|values|from|table)\b", re.IGNORECASE)
_WRONG_NAME = {
    "column": r"""(?i)(?:no such column:|column(?: named)?|Unknown column) ("[^"]+"|'[^']+'|\S+|(?<=: ).+)"""
    r"(?:$| does not exist| not found| in ')",
    "table": r"""(?:no such table:|relation|Table(?: with name)?) ("[^"]+"|'[^']+'|\S+)(?:$| does(?: not|n't) exist)""",
}


@dataclass
class TableInfo:
    """A table or a view. `schema` is None for one that a bare name finds."""

    name: str
    schema: str | None = None
    types: dict[str, str] = field(default_factory=dict)
    """By column."""
    primary_key: list[str] = field(default_factory=list)
    references: dict[str, str] = field(default_factory=dict)
    """For each column of a foreign key, the `table.column` that it leads to."""

    @property
    def full_name(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class Rows(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Database(ABC):
    dialect: str
    """As sqlglot names it."""
    sample_rows = 10_000
    """How many of a table's rows a planner looks at."""
    has_cheap_checks = True
    """Whether a dry run may ask it about a query."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self.remarks: list[str] = []

    @cached_property
    def tables(self) -> list[TableInfo]:
        """Raises `StepError`."""
        try:
            return self._list_tables()
        except QueryError as error:
            raise unreachable(str(error)) from None

    def select(self, sql: str, parameters: Mapping[str, Any] | None = None, *, with_rows: bool = True) -> pd.DataFrame:
        """Raises `StepError`."""
        try:
            names, rows = self._fetch(_one_query(sql), parameters or {}, MAX_ROWS + 1 if with_rows else 0)
        except QueryError as error:
            raise self._explained(str(error), has_seen_rows=with_rows) from None
        if len(rows) > MAX_ROWS:
            message = f"The query gives more than the limit of {MAX_ROWS:,} rows."
            raise StepError(message, "Let the database filter or sum them up, or add LIMIT.", "sql", "limit")
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        typed = (_column(values, is_rounded=bool(_ROUNDS.search(code_of(sql)))) for values in columns)
        return pd.DataFrame(dict(zip(distinct(names), typed, strict=True)))

    @abstractmethod
    def _fetch(self, query: str, parameters: Mapping[str, Any], most: int) -> Rows:
        """Raises `QueryError` with the database's own words, or `StepError`."""

    @abstractmethod
    def _list_tables(self) -> list[TableInfo]: ...

    def _explained(self, said: str, *, has_seen_rows: bool) -> StepError:
        cause = " ".join(re.split(r"\n\s*(?:LINE \d|Candidate|DETAIL)", said)[0].split())[:500]
        for noun, pattern in _WRONG_NAME.items():
            if found := re.search(pattern, cause):
                name = found[1].rpartition(".")[2].strip("\"'")
                columns = [column for table in self.tables for column in table.types]
                names = columns if noun == "column" else [table.full_name for table in self.tables]
                if name not in names:
                    return no_such(noun, name, names, "sql")
                # PostgreSQL reads a bare name in small letters, and a column may be another table's.
                return StepError(
                    cause, "Check its table, and write it in double quotes.", "sql", quotes_its_values=True
                )
        return StepError(cause, field="sql", quotes_its_values=not has_seen_rows)


class QueryError(Exception):
    """The database has refused a query, or failed in it."""


def code_of(sql: str) -> str:
    """The statement without its texts and comments or, where it is not certain which those are, all of it."""
    if _UNCLEAR_QUOTING.search(sql):
        return sql
    return re.sub(rf'("[^"]*")|{_NO_CODE}', lambda found: found[1] or " ", sql)


def limited(query: str, most: int) -> str:
    """Only a query can stand in brackets, so this refuses a write inside a WITH too."""
    return f"SELECT * FROM (\n{query}\n) AS answer LIMIT {most}"


def with_marks(query: str, mark: Callable[[str], str]) -> str:
    """The query with each `$name` as its driver wants it."""
    parameter = rf'"[^"]*"|{_NO_CODE}|(?<![\w$])\$([^\W\d]\w*)(?![\w$])'
    return re.sub(parameter, lambda found: mark(found[1].lower()) if found[1] else found[0], query)


def refused_function(name: str) -> StepError:
    message = f"SQL here only reads tables, and the function {name} is not known to do no more than that."
    return StepError(message, "Leave it out, or call it in a route of your own.", field="sql")


def not_a_query() -> StepError:
    return StepError("SQL here only reads, and this is no query.", _ONLY_READS, field="sql")


def unreachable(cause: str) -> StepError:
    hint = "Check the connection, then run %repair."
    return StepError(f"Cannot use the database: {cause}", hint, category="UNAVAILABLE", stuck=True)


def _one_query(sql: str) -> str:
    query = re.sub(r";[\s;]*(--[^\n']*\s*)*\Z", "", sql)
    if ";" in code_of(query):
        hint = f"{_ONLY_READS} If the semicolon is part of a text, pass that text as a $parameter."
        raise StepError("sql holds several statements.", hint, field="sql")
    if not _QUERY.match(re.sub(SQL_COMMENT, " ", query)):
        raise not_a_query()
    return query


def _fits_a_float(value: Decimal, is_rounded: bool) -> bool:
    if not value.is_finite():
        return True
    return abs(value) < _EXACT_AS_FLOAT and (is_rounded or Decimal(repr(float(value))) == value)


def _column(values: Sequence[Any], *, is_rounded: bool = False) -> "pd.Series[Any]":
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds == {Decimal} and all(value.as_tuple().exponent == 0 and abs(value) < 2**63 for value in present):
        return _column([None if value is None else int(value) for value in values])
    if kinds == {Decimal} and all(_fits_a_float(value, is_rounded) for value in present):
        return pd.Series(values, dtype=float)
    if kinds == {int} and len(present) < len(values) and max(map(abs, present)) < 2**63:
        return pd.Series(values, dtype="Int64")  # As floats, long ids would be rounded.
    # SQLite has no type for times, and its datetime() writes them so.
    if kinds == {datetime.date} or (kinds == {str} and all(map(_TIME.fullmatch, present))):
        with suppress(ValueError):
            return pd.Series(values, dtype="datetime64[us]")
    return pd.Series(values, dtype=None if present else object)
