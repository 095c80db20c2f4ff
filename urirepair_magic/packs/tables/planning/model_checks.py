"""A small model's SQL: the slip that code can mend, and the signs that it answers another question."""

from __future__ import annotations  # Older versions of sqlglot lack exp.Expr.

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from sqlglot import exp

from urirepair_magic.core.planning.words import listed
from urirepair_magic.packs.tables.planning.reading import Reading
from urirepair_magic.packs.tables.planning.schemas import Schema
from urirepair_magic.packs.tables.planning.tagging import key_of
from urirepair_magic.packs.tables.sql.syntax import parsed
from urirepair_magic.packs.tables.versions import function_name

_NEEDS: dict[str, tuple[type[exp.Expr], ...]] = {
    "not": (exp.Not, exp.NEQ, exp.Except, exp.LT, exp.GT, exp.LTE, exp.GTE, exp.Null),
    "sort": (exp.Order,),
    "direction": (exp.Order,),
    "extreme": (exp.Limit, exp.Min, exp.Max, exp.Order),
    "compare": (exp.Predicate,),
}
"""For each kind of word in a goal, the SQL of which its answer must have some."""
_AGGREGATES = {"avg": {"avg"}, "sum": {"sum", "count"}, "median": {"median"}, "stddev": {"stddev"}}


def misfit(sql: str, reading: Reading, schemas: Sequence[Schema]) -> str | None:
    """What to tell the model, with none of the data. SQL that cannot be parsed is left for the database to explain."""
    query = parsed(sql, schemas[0].dialect)
    return next(chain(_literals(query, reading, schemas), _operations(query, reading)), None) if query else None


def with_right_tables(sql: str, schemas: Sequence[Schema]) -> str:
    """In a join, a column that is put in the wrong table goes to the only one that has it."""
    query = parsed(sql, schemas[0].dialect)
    columns = {table.name.lower(): {name.lower() for name in table.facts["types"]} for table in schemas}
    tables = {(one.alias_or_name, one.name.lower()) for one in query.find_all(exp.Table)} if query else set()
    if not query or len(dict(tables)) < len(tables) or any(name not in columns for _, name in tables):
        return sql
    for column in query.find_all(exp.Column):
        holders = [alias for alias, name in tables if column.name.lower() in columns[name]]
        if len(holders) == 1 and holders[0].isidentifier() and column.table in dict(tables).keys() - holders:
            sql = re.sub(rf'\b{re.escape(column.table)}(?=\."?{re.escape(column.name)}(?!\w))', holders[0], sql)
    return sql


def _literals(query: exp.Expr, reading: Reading, schemas: Sequence[Schema]) -> Iterator[str]:
    """It has the goal's numbers and values, spelt as in the table and in their own columns, and invents no text."""
    literals = list(query.find_all(exp.Literal))
    written = " ".join(literal.name for literal in literals)
    numbers = {float(literal.name) for literal in literals if literal.is_number}
    for number in (abs(float(tag.value)) for tag in reading.first_tags if tag.kind == "number"):
        if number not in {0, 1, *numbers} and f"{number:.15g}" not in written:
            yield f"It leaves out the number {number:.15g}."
    holders: dict[str, list[str]] = {}
    for table in schemas:
        for column, values in table.facts.get("matches", {}).items():
            for value in values:
                holders.setdefault(value, []).append(column)
    spellings, said = {key_of(value): value for value in holders}, key_of(" ".join(reading.words))
    for literal in literals:
        text, comparison = literal.name, literal.parent
        if not (literal.is_string and isinstance(comparison, exp.EQ | exp.NEQ | exp.In)):
            continue
        if text in holders:
            column = comparison.this.name if isinstance(comparison.this, exp.Column) else ""
            if column and column.lower() not in map(str.lower, holders[text]):
                yield f"'{text}' is a value of {listed(dict.fromkeys(holders[text]), 'or')}, and not of {column}."
        elif key_of(text) in spellings:
            yield f"The table spells it '{spellings[key_of(text)]}'."
        elif key_of(text) not in said and not text[:1].isdigit():
            yield f"The question does not say '{text}'."


def _operations(query: exp.Expr, reading: Reading) -> Iterator[str]:
    """It does what the goal's own words call for."""
    for tag in reading.first_tags:
        is_done = tag.kind not in _NEEDS or bool(query.find(*_NEEDS[tag.kind]))
        if tag.kind == "aggregate":
            is_done = any(function_name(node) in _AGGREGATES[tag.value] for node in query.walk())
        if not is_done:
            yield f"It leaves out “{tag.text}”."
