"""The tables as a model is shown them: which ones bear on a goal, how they join, and their CREATE TABLE lines."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from urirepair_magic.core.document.sql import literal, quoted
from urirepair_magic.core.planning.words import listed, stems
from urirepair_magic.packs.tables.planning.query import identifier

_DIALECTS = {"duckdb": "DuckDB", "sqlite": "SQLite", "postgres": "PostgreSQL", "mysql": "MySQL", "tsql": "SQL Server"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Schema:
    name: str
    """What SQL and Python call the table."""
    place: str
    home: str
    """The name of its variable, its file or its database."""
    facts: Mapping[str, Any]
    """As `PlanRequest.tables` has them, and so all that a model may see."""
    read: Mapping[str, Any] | None = None
    """For a file, the payload of the step that reads it."""
    database: Mapping[str, str] | None = None
    """For a database's table, what the SQL step's payload has for that."""
    dialect: str = "duckdb"
    is_frame: bool = False
    """Whether Python would get a pandas frame with just these columns."""

    def namesakes(self, schemas: Sequence["Schema"]) -> list["Schema"]:
        """The tables that have its name in other places. Underscores set such names apart."""
        name = self.name.lower().rstrip("_")
        return [other for other in schemas if other is not self and other.name.lower().rstrip("_") == name]

    @property
    def origin(self) -> str:
        return f"the {'database' if self.database else 'file' if self.read else 'DataFrame'} {self.home}"

    @property
    def joins(self) -> dict[str, str]:
        """For each column that leads to another table, that table's name."""
        return {name: key.rpartition(".")[0] or key for name, key in self.facts.get("foreign_keys", {}).items()}


def bearing_on(goal: str, schemas: Sequence[Schema], most_columns: int) -> list[Schema]:
    """The tables that explain the goal's words, those that join them, and then others while there is room."""
    words = set(stems(goal))

    def explains(table: Schema, wanted: set[str]) -> float:
        own, columns = set(stems(table.name)), set(stems(" ".join(table.facts["types"])))
        return 3 * len(wanted & own) / max(len(own), 1) + len(wanted & columns) + 2 * bool(table.facts.get("matches"))

    ranked = sorted(schemas, key=lambda table: explains(table, words), reverse=True)
    chosen: list[Schema] = []
    left = set(words)
    for table in ranked:
        own = set(stems(table.name))
        said = left.intersection([*own, *stems(" ".join(table.facts["types"]))])
        if not chosen or said or own <= words or table.facts.get("matches"):
            chosen.append(table)
            left -= said
    chosen += {other for table in chosen for other in table.namesakes(schemas)}.difference(chosen)
    chosen += _between(chosen, schemas)
    for table in ranked:
        if table not in chosen and sum(len(one.facts["types"]) for one in (table, *chosen)) <= most_columns:
            chosen.append(table)
    return [table for table in schemas if table in chosen]  # In a steady order, for a server's cache of prompts.


def _between(chosen: Sequence[Schema], schemas: Sequence[Schema]) -> list[Schema]:
    """The other tables on the shortest ways from one chosen table to another."""

    def way(start: Schema, end: Schema) -> Sequence[Schema]:
        ways, seen = [[start]], {start}
        for steps in ways:
            if (last := steps[-1]) is end:
                return steps
            beside = [one for one in schemas if one.name in last.joins.values() or last.name in one.joins.values()]
            ways += [[*steps, one] for one in sorted(beside, key=chosen.__contains__, reverse=True) if one not in seen]
            seen.update(beside)
        return ()

    return list(dict.fromkeys(one for pair in combinations(chosen, 2) for one in way(*pair) if one not in chosen))


def described(schemas: Sequence[Schema]) -> str:
    homes = [(table.dialect, table.database) for table in schemas]
    lines = []
    for dialect, database in (home for place, home in enumerate(homes) if home not in homes[:place]):
        tables = [table for table in schemas if table.database == database]
        where = f"{_DIALECTS.get(dialect, dialect)}{' database' * bool(database)}"
        lines.append(f"-- {where}" + ". One query cannot join these to the others" * (len(tables) < len(schemas)))
        lines += map(_create_table, tables)
        lines += (f"-- {remark}" for table in tables for remark in _remarks(table, tables))
        lines += (f"-- {table.name} is from {table.origin}" for table in tables if table.namesakes(schemas))
    return "\n".join(lines)


def _create_table(table: Schema) -> str:
    columns = ", ".join(f"{_name(name, table)} {kind}" for name, kind in table.facts["types"].items())
    return f"CREATE TABLE {_name(table.name, table, parts=True)} ({columns});"


def _remarks(table: Schema, shown: Sequence[Schema]) -> Iterator[str]:
    for column, key in table.facts.get("foreign_keys", {}).items():
        if any(one.name == table.joins[column] for one in shown):
            yield f"{table.name}.{_name(column, table)} = {_name(key, table, parts=True)}"
    samples, matches = (table.facts.get(kind, {}) for kind in ("samples", "matches"))
    columns: dict[str, list[str]] = {}  # Told of a value once for each column, a small model filters by them all.
    for column in samples | matches:
        values = dict.fromkeys([*matches.get(column, ()), *samples.get(column, ())])
        listing = ", ".join(literal(" ".join(str(value).splitlines())) for value in values)
        columns.setdefault(listing, []).append(f"{table.name}.{_name(column, table)}")
    for listing, names in columns.items():
        yield f"{names[0]} has {listing}" if len(names) == 1 else f"{listing} can be {listed(names, 'or')}"


def _name(name: str, table: Schema, *, parts: bool = False) -> str:
    """Quoted only where it must be. PostgreSQL reads a bare name in small letters."""
    if parts:
        return ".".join(_name(part, table) for part in name.split("."))
    if not identifier(name).quoted and (name.islower() or table.dialect != "postgres"):
        return name
    return f"`{name.replace('`', '``')}`" if table.dialect == "mysql" else quoted(" ".join(name.splitlines()))
