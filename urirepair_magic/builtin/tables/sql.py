"""One read-only statement, in a throwaway DuckDB that can reach only the tables it was given."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import duckdb
import pandas as pd

from urirepair_magic.builtin.tables.frames import as_frame, no_such
from urirepair_magic.builtin.tables.parameters import split_fields, without_quotes
from urirepair_magic.records.values import is_table
from urirepair_magic.routes.outcome import StepError
from urirepair_magic.routes.reads import watch_world

_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,  # Else a table's name is looked up among Python's variables.
    "temp_directory": "",
    "pandas_analyze_sample": 10**9,  # A column of mixed values is judged by all of them.
}
_WRONG_COLUMN = re.compile(r'[Cc]olumn (?:named )?"(.+?)"(?: in \w+ list)?(?: not found| does not exist|$)', re.M)
_WRONG_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist')
_VOLATILE = re.compile(
    r"\b(now|today|ago|age|random|uuid\w*|gen_random_uuid|get_current_\w+|transaction_timestamp)\s*\("
    r"|\b(current_(date|time|timestamp)|(current_)?localtime(stamp)?|using\s+sample|tablesample)\b",
    re.IGNORECASE,
)
_ONE_SELECT = "Write one SELECT. To save its result, use table://host/file/command/write."


def select(sql: str, fields: Mapping[str, Any], *, with_rows: bool = True) -> pd.DataFrame:
    given, parameters = split_fields(sql, fields)
    tables = {name: _scannable(table, name) for name, table in given.items()}
    if _VOLATILE.search(without_quotes(sql)):
        watch_world("Its SQL reads the clock or draws at random.")
    with duckdb.connect(config=_SEALED) as database, ThreadPoolExecutor(1) as thread:
        # The proxy setting comes from the environment, and may hold a password.
        database.execute("SET http_proxy = ''; SET enable_progress_bar = false; SET lock_configuration = true")
        for name, table in tables.items():
            try:
                database.register(name, table)
            except duckdb.Error as error:
                raise StepError(f"SQL cannot read the table {name}: {_cause(error)}", field=name) from None
        # DuckDB may not notice an interrupt until its query ends, so the query gets a thread of its own.
        query = thread.submit(lambda: _fetch(_relation(database, sql, parameters, with_rows)))
        try:
            while not query.done():  # Once Polars is imported, a wait with no timeout is deaf to interrupts.
                wait([query], timeout=0.2)
            return query.result()
        except duckdb.Error as error:
            raise _explain(error, tables) from None
        finally:
            while not query.done():  # More than once, as a query that has not begun would miss it.
                database.interrupt()
                wait([query], timeout=0.05)


def _scannable(table: Any, name: str) -> Any:
    """The table in a form that DuckDB can scan. A Polars frame needs no conversion."""
    frame = table if is_table(table) and type(table).__module__.startswith("polars") else as_frame(table, name)
    if not len(frame.columns):
        raise StepError(f"The table {name} is empty, and has no columns.", field=name, category="FAILED_PRECONDITION")
    return frame


def _relation(
    database: duckdb.DuckDBPyConnection, sql: str, parameters: dict[str, Any], with_rows: bool
) -> duckdb.DuckDBPyRelation:
    statements = database.extract_statements(sql)
    if len(statements) != 1:
        raise StepError(f"sql holds {len(statements)} statements.", _ONE_SELECT, field="sql")
    kind = statements[0].type.name
    if kind not in ("SELECT", "MULTI"):
        raise StepError(f"SQL here only reads, and this is a statement of the kind {kind}.", _ONE_SELECT, field="sql")
    # MULTI is how DuckDB parses whatever holds a PIVOT. Only a query can stand in a FROM.
    if kind == "MULTI" or not with_rows:
        sql = f"FROM ({sql.strip().rstrip(';')}\n)" + ("" if with_rows else " LIMIT 0")
    return database.sql(sql, params=parameters or None)


def _fetch(relation: duckdb.DuckDBPyRelation) -> pd.DataFrame:
    """The rows as a frame. A sum of whole numbers is cast from 128 bits to 64, or pandas would round it to a float."""
    columns = [
        f"#{number}{'::BIGINT' if str(kind) == 'HUGEINT' else ''} AS {_quoted(name)}"
        for number, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
    ]
    table: pd.DataFrame = relation.project(", ".join(columns)).df()
    return table


def _explain(error: duckdb.Error, tables: Mapping[str, Any]) -> StepError:
    cause = _cause(error)
    if isinstance(error, duckdb.PermissionException) or "extension" in cause.lower().split():
        hint = "Read a file with table://host/file/query/read, and pass its result as a field."
        return StepError("SQL here cannot reach files, the network or extensions.", hint, field="sql")
    if found := _WRONG_COLUMN.search(str(error)):
        columns = [column for table in tables.values() for column in table.columns]
        failure = no_such("column", found[1], columns, "sql")
        if found[1] not in columns:
            return failure
    if found := _WRONG_TABLE.search(cause):
        failure = no_such("table", found[1], tables, "sql")
        failure.hint = f"{failure.hint} A table is a field of the payload: NAME_from: step.result or vars.NAME."
        return failure
    shapes = (f"{name}({', '.join(map(str, list(table.columns)[:60]))})" for name, table in tables.items())
    return StepError(cause, f"The tables are: {'; '.join(shapes)}." if tables else None, field="sql")


def _cause(error: duckdb.Error) -> str:
    """DuckDB's words, without its copy of the statement or its list of overloads."""
    return " ".join(re.split(r"\n\s*(?:LINE \d|Candidate functions)", str(error))[0].split())[:500]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
