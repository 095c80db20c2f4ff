"""All that a model is told of a table: its columns, their types, and the values that the goal's own words match."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from textwrap import shorten
from typing import Any

from urirepair_magic.core.planning.words import stems
from urirepair_magic.packs.tables.planning.table import Column, Table
from urirepair_magic.packs.tables.planning.tagging import Tagger

_MOST_COLUMNS, _MOST_VALUES, _LONGEST_VALUE, _LONGEST_GOAL = 200, 12, 80, 2000
_SHORTEST_WORD = 4
_WORDS_OF_A_LABEL = 4
"""A longer value is free text, and one word of the goal is no reason to show the rest of it."""
_TYPES = {"text": "VARCHAR", "date": "TIMESTAMP", "switch": "BOOLEAN", "other": "ANY"}


def facts_of(table: Table, goal: str, *, share_values: bool) -> dict[str, Any]:
    """As `PlanRequest.tables` has them."""
    named = set(stems(goal[:_LONGEST_GOAL]))
    kept = set(sorted(table.columns, key=lambda column: not named.issuperset(stems(column.name)))[:_MOST_COLUMNS])
    columns = [column for column in table.columns if column in kept]
    matched: dict[str, list[str]] = {}
    for column, value in dict.fromkeys(_matches(table, goal[:_LONGEST_GOAL])):
        matched.setdefault(column.name, []).append(value)
    facts: dict[str, Any] = {"types": {column.name: sql_type(column) for column in columns}}
    if matched:
        facts["matches"] = {name: values[:_MOST_VALUES] for name, values in matched.items()}
    if share_values:
        facts["samples"] = {column.name: _samples(column) for column in columns}
    return facts


def sql_type(column: Column) -> str:
    if column.stored_kind == "number":
        return "BIGINT" if column.sample.dtype.kind in "iu" else "DOUBLE"
    return _TYPES[column.stored_kind]


def _matches(table: Table, goal: str) -> Iterator[tuple[Column, str]]:
    tagger = Tagger(goal, table)
    for tag in tagger.tags():
        found = tag.value if tag.kind == "value" else tagger.values.find(tag.value) if tag.kind == "text" else {}
        yield from ((column, value) for column, values in found.items() for value in values)
        if not found and tag.kind in ("text", "unknown") and len(tag.value) >= _SHORTEST_WORD:
            holders = tagger.values.containing(tag.value)
            yield from islice((pair for pair in holders if len(pair[1].split()) <= _WORDS_OF_A_LABEL), 3)


def _samples(column: Column) -> list[str]:
    """Every value of a column that has few, and otherwise enough to show how they are written."""
    distinct = column.sample.astype(str).drop_duplicates()
    shown = distinct if len(distinct) <= _MOST_VALUES else distinct.head(3)
    # It is cut between words, as a part of a secret could not be masked.
    cut = partial(shorten, width=_LONGEST_VALUE, placeholder="…", break_on_hyphens=False)
    return [value if len(value) <= _LONGEST_VALUE else cut(value) for value in shown]
