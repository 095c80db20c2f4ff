"""DuckDB, on a person's own connection or on a file.

Their connection can reach files and cannot be sealed, so the query may name only its tables and harmless functions.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from urirepair_magic.packs.tables.databases.base import (
    Database,
    QueryError,
    Rows,
    TableInfo,
    limited,
    not_a_query,
    refused_function,
    unreachable,
)
from urirepair_magic.packs.tables.sql.engine import SEALED
from urirepair_magic.packs.tables.sql.interrupts import interruptibly

_LABELS = re.compile(r"\bENUM\((?:'[^']*'|[, ])*\)")
"""An enum's type spells out its values, and types are told to a model."""
_MAKE_ROWS = {"range", "generate_series", "unnest", "json_each"}
"""The table functions that read nothing."""
_ONLY_VARY = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "now", "error", "unnest", "unlist"}
_READ_SETTINGS = {"current_setting", "getenv", "getvariable", "json_serialize_plan"}
_COLUMNS = """SELECT database_name, schema_name, table_name, column_name, data_type,
    in_search_path(database_name, schema_name) FROM duckdb_columns() WHERE NOT internal
    ORDER BY database_name, schema_name, table_name, column_index"""
_KEYS = """SELECT database_name, schema_name, table_name, constraint_column_names, referenced_table,
    referenced_column_names FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"""
_MACROS = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'macro' AND NOT internal"


class Duck(Database):
    dialect = "duckdb"

    def _fetch(self, query: str, parameters: Mapping[str, Any], most: int) -> Rows:
        query = limited(query, most)
        with self._read_only() as connection:
            _check(connection, query)
            table = interruptibly(
                lambda: connection.sql(query, params=parameters or None).to_arrow_table(), connection.interrupt
            )
        return Rows(table.column_names, list(zip(*map(_values, table.columns), strict=True)))

    def _list_tables(self) -> list[TableInfo]:
        with self._read_only() as connection:
            [(current,)] = connection.execute("SELECT current_database()").fetchall()
            columns, keys = connection.execute(_COLUMNS).fetchall(), connection.execute(_KEYS).fetchall()
        tables: dict[tuple[str, str, str], TableInfo] = {}
        for catalog, schema, name, column, kind, is_in_path in columns:
            place = None if is_in_path else schema if catalog == current else f"{catalog}.{schema}"
            tables.setdefault((catalog, schema, name), TableInfo(name, place)).types[column] = _LABELS.sub("ENUM", kind)
        for catalog, schema, name, own, other, others in keys:
            table = tables[catalog, schema, name]
            if other:
                table.references |= {column: f"{other}.{to}" for column, to in zip(own, others, strict=True)}
            else:
                table.primary_key = own
        in_order = sorted(tables, key=lambda place: place[0] == "temp")  # A temporary table hides its namesake.
        return list({tables[place].full_name: tables[place] for place in in_order}.values())

    @contextmanager
    def _read_only(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            connection, is_ours = self._connect()
        except duckdb.Error as error:
            raise unreachable(str(error).partition("\n")[0]) from None
        try:
            connection.execute("BEGIN TRANSACTION READ ONLY")
            try:
                yield connection
            finally:
                connection.execute("ROLLBACK")
        except duckdb.Error as error:
            raise QueryError(str(error)) from None
        finally:
            if is_ours:
                connection.close()

    def _connect(self) -> tuple[duckdb.DuckDBPyConnection, bool]:
        """The connection to use, and whether it is ours to close. Only their own sees their temporary tables."""
        if isinstance(self.source, Path):
            try:
                settings = SEALED | {"enable_external_access": False}
                return duckdb.connect(self.source, read_only=True, config=settings), True
            except duckdb.ConnectionException:  # This process has it open already, and then no setting may differ.
                return duckdb.connect(self.source), True
        first, second = (self.source.execute("SELECT txid_current()").fetchall() for _ in range(2))
        if first != second:
            return self.source, False
        self.remarks = ["Your connection has an open transaction, and the query does not see what that has changed."]
        [(schema,)] = self.source.execute("SELECT current_database() || '.' || current_schema()").fetchall()
        return self.source.cursor().execute("SET schema = ?", [schema]), True


def _check(connection: duckdb.DuckDBPyConnection, query: str) -> None:
    """By DuckDB's own reading of the text. A name that is no table's would be taken for a file or a Python variable."""
    [(text,)] = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    tree = json.loads(text)
    if tree["error"]:
        raise QueryError(tree["error_message"]) if tree["error_type"] == "parser" else not_a_query()
    nodes = list(_nodes(tree))
    places = {tuple(map(str.lower, row[:3])) for row in connection.execute(_COLUMNS).fetchall()}
    known = {(above, name) for catalog, schema, name in places for above in (catalog, schema, f"{catalog}.{schema}")}
    known |= {("", name) for *_, name in places if "." not in name}
    own = (entry["key"] for node in nodes for entry in node.get("cte_map", {}).get("map", ()))
    known |= {("", name.lower()) for name in own if "." not in name}  # Outside its WITH, a.csv would be the file.
    for node in nodes:
        above = ".".join(filter(None, [node.get("catalog_name"), node.get("schema_name")])).lower()
        if (name := node.get("table_name")) and (above, name.lower()) not in known and above != "information_schema":
            raise QueryError(f"Table with name {name} does not exist")
        if node.get("type") == "TABLE_FUNCTION" and node["function"].get("function_name") not in _MAKE_ROWS:
            raise refused_function(node["function"].get("function_name"))
    called = {node["function_name"].lower() for node in nodes if node.get("class") == "FUNCTION"}
    if others := called - _harmless_functions():
        for name in others - {name.lower() for (name,) in connection.execute(_MACROS).fetchall()}:
            raise refused_function(name)


@cache
def _harmless_functions() -> set[str]:
    """Those of a new DuckDB, which leaves out a person's Python functions and those of extensions."""
    with duckdb.connect() as connection:
        functions = connection.execute(
            "SELECT function_name FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro')"
            " GROUP BY ALL HAVING NOT bool_or(coalesce(has_side_effects, false))"
        ).fetchall()
    return ({name for (name,) in functions} | _MAKE_ROWS | _ONLY_VARY) - _READ_SETTINGS


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for part in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(part)


def _values(column: Any) -> list[Any]:
    """An interval with no months is a plain duration."""
    values: list[Any] = column.to_pylist()
    if str(column.type) == "month_day_nano_interval" and not any(value and value.months for value in values):
        return [value and pd.Timedelta(days=value.days, microseconds=value.nanoseconds // 1000) for value in values]
    return values
