"""A database as a planner sees it: all its tables and keys, and some rows of those that a goal may be about."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sqlglot import exp

from urirepair_magic.core.planning.words import stems
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.databases.base import Database, TableInfo
from urirepair_magic.packs.tables.planning.data_checks import Source
from urirepair_magic.packs.tables.planning.query import identifier
from urirepair_magic.packs.tables.planning.schemas import Schema
from urirepair_magic.packs.tables.planning.table import HERE, Table, with_values
from urirepair_magic.packs.tables.planning.tagging import Tagger
from urirepair_magic.packs.tables.sql.syntax import known

_MOST_SAMPLED, _MOST_DESCRIBED = 6, 60
_ROWS_SEARCHED = 1_000_000
_LONGEST_VALUE = 4
"""In words."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DatabaseTable(Table):
    database: Database
    field: Mapping[str, str]
    """What a step's payload has for the database."""
    in_sql: exp.Table


@dataclass(frozen=True)
class NamedDatabase:
    """`name` is a variable's, or a file's path."""

    name: str
    database: Database
    is_file: bool
    goal: str

    @property
    def field(self) -> dict[str, str]:
        return {"database": self.name} if self.is_file else {"database_from": f"vars.{self.name}"}

    def likely_tables(self) -> Iterator[DatabaseTable]:
        """Raises `StepError` if the database cannot be used. A table that this user may not read is left out."""
        for info in self._by_fit()[:_MOST_SAMPLED]:
            try:
                yield self._sampled(info)
            except StepError as error:
                if error.stuck:
                    raise

    def facts(self) -> dict[str, dict[str, Any]]:
        """For a model: the database, and each of its tables. None of it is a value."""
        ranked = self._by_fit()
        about = {"dialect": self.database.dialect, "give_the_sql_step": self.field, "types": {}}
        rest = [info.full_name for info in ranked[_MOST_DESCRIBED:]]
        facts = {self.name if self.is_file else f"vars.{self.name}": about | ({"more_tables": rest} if rest else {})}
        for info in ranked[:_MOST_DESCRIBED]:
            keys = {"primary_key": info.primary_key, "foreign_keys": info.references}
            facts[self._source(info)] = {"types": info.types} | {name: key for name, key in keys.items() if key}
        return facts

    def schemas(self, facts: Mapping[str, Mapping[str, Any]]) -> Iterator[Schema]:
        """Those of its tables that `facts` describes."""
        dialect = self.database.dialect
        for info in self.database.tables:
            if (place := self._source(info)) in facts:
                yield Schema(
                    name=info.full_name,
                    place=place,
                    home=self.name,
                    facts=facts[place],
                    database=self.field,
                    dialect=dialect,
                )

    def sources(self, sampled: Sequence[Table]) -> Iterator[Source]:
        [mark], rows = self.field.values(), {table.source: table for table in sampled}
        for info in self.database.tables:
            yield Source(info.name, self.name, "database", mark, info.types, rows.get(self._source(info)))

    @property
    def _mention(self) -> str:
        own = (
            rf"(?:the\s+)?(?:database\s+)?[\"“']?(?<![\w./]){re.escape(self.name)}(?![\w/]|\.\w)[\"”']?(?:\s+database)?"
        )
        return own if self.is_file else rf"\b(?:in|from|of)\s+(?:{own}|(?:the|my|our)\s+database\b)"

    def _source(self, info: TableInfo) -> str:
        return f"the table {info.full_name} of {self.name}"

    def _fit(self, info: TableInfo) -> int:
        words = set(stems(self.goal[:2000]))
        return 3 * len(words.intersection(stems(info.name))) + len(words.intersection(stems(" ".join(info.types))))

    def _by_fit(self) -> list[TableInfo]:
        return sorted(self.database.tables, key=self._fit, reverse=True)

    def _sampled(self, info: TableInfo) -> DatabaseTable:
        parts = map(self._identifier, reversed([*(info.schema or "").split(".", 1), info.name]))
        in_sql = exp.Table(
            **{key: part for key, part in zip(("this", "db", "catalog"), parts, strict=False) if part.name}
        )
        most = self.database.sample_rows
        frame = self._select(exp.select("*").from_(in_sql.copy()).limit(most + 1))
        for name in (name for name, kind in info.types.items() if kind == "CHAR" and frame[name].notna().any()):
            frame[name] = frame[name].str.rstrip()  # Its padding counts in no comparison.
        table = DatabaseTable(
            self._source(info),
            frame,
            is_whole=len(frame) <= most,
            part=info.name,
            rewording={self._mention: HERE if self.is_file else f"in {HERE}"},
            database=self.database,
            field=self.field,
            in_sql=in_sql,
        )
        return table if table.is_whole else replace(table, frame=with_values(frame, self._values_in_goal(table)))

    def _values_in_goal(self, table: DatabaseTable) -> dict[str, list[str]]:
        """If the goal has words that the first rows do not explain, the values further down that they spell."""
        tags = Tagger(self.goal[:2000], table).tags()
        strange = {word for tag in tags if tag.kind in ("unknown", "text") for word in _words(tag.text)}
        words = _words(self.goal[:2000])
        runs = (words[start : start + size + 1] for start in range(len(words)) for size in range(_LONGEST_VALUE))
        phrases = {" ".join(run) for run in runs if strange.intersection(run)}
        # A database may not know the capitals of accented letters.
        spellings = sorted({spell(phrase) for phrase in phrases for spell in (str, str.lower, str.title, str.upper)})
        found = {}
        for column in (column for column in table.columns if column.kind == "text" and spellings):
            name = exp.Column(this=self._identifier(column.name))
            start = exp.select(name.copy()).from_(table.in_sql.copy()).limit(_ROWS_SEARCHED).subquery("first_rows")
            lowered = exp.Lower(this=exp.cast(name.copy(), "TEXT"))
            is_named = lowered.isin(*(exp.Lower(this=exp.Literal.string(text)) for text in spellings))
            found[column.name] = (
                self._select(exp.select(name).distinct().from_(start).where(is_named)).iloc[:, 0].tolist()
            )
        return found

    def _identifier(self, name: str) -> exp.Identifier:
        """PostgreSQL reads a bare name in small letters."""
        return exp.Identifier(this=name, quoted=identifier(name).quoted or not name.islower())

    def _select(self, query: exp.Select) -> pd.DataFrame:
        return self.database.select(query.sql(known(self.database.dialect)))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+(?:[-'’.@&]\w+)*", text)
