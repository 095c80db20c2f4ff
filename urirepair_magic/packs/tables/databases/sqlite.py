"""SQLite, on a person's own connection or on a file."""

import datetime
import gc
import os
import re
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from urirepair_magic.core.document.sql import SQL_COMMENT, SQL_TEXT
from urirepair_magic.core.waiting import holding
from urirepair_magic.packs.tables.databases.base import (
    Database,
    QueryError,
    Rows,
    TableInfo,
    limited,
    refused_function,
    unreachable,
    with_marks,
)
from urirepair_magic.packs.tables.sql.interrupts import cancelled_by_interrupt

_DETERMINISTIC, _DIRECT_ONLY = 0x800, 0x80000
"""Flags of a function. SQLite gives the second to those of its own that have effects."""
_TABLES = r"SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
_READS_DATES = re.compile(r"\b(date|datetime|julianday|strftime|unixepoch)\s*\(", re.IGNORECASE)
_AS_TEXT = "SQLite compares dates as text, so a day and its midnight differ. Put both sides in date() or datetime()."
_locks: defaultdict[int, Any] = defaultdict(threading.Lock)
"""By a connection's id. Two steps that set and restored `query_only` at once would leave it on."""


def connect(file: Path) -> sqlite3.Connection:
    """In WAL mode, only a connection that may write removes the two files that it makes. It never does write."""
    is_idle = not Path(f"{file}-wal").exists()
    may_write = os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
    mode = "mode=ro" if not is_idle else "mode=rw" if may_write else "immutable=1"
    connection = sqlite3.connect(f"{file.absolute().as_uri()}?{mode}", uri=True)
    connection.execute("PRAGMA query_only = true")
    return connection


class Sqlite(Database):
    dialect = "sqlite"

    def _fetch(self, query: str, parameters: Mapping[str, Any], most: int) -> Rows:
        has_date = any(isinstance(value, datetime.date) for value in parameters.values())
        if has_date and not _READS_DATES.search(query) and _AS_TEXT not in self.remarks:
            self.remarks.append(_AS_TEXT)
        query, values = _bound(limited(query, most), parameters)
        with self._cursor() as cursor:
            _check(cursor, query, values)
            rows = cursor.execute(query, values).fetchall()
            return Rows([column[0] for column in cursor.description], rows)

    def _list_tables(self) -> list[TableInfo]:
        with self._cursor() as cursor:
            names = cursor.execute(f"{_TABLES} UNION ALL {_TABLES.replace('_master', '_temp_master')}").fetchall()
            return [table for (name,) in dict.fromkeys(names) if (table := _table(cursor, name))]

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if isinstance(self.source, Path):
            with closing(connect(self.source)) as connection:
                yield connection
        else:
            yield self.source

    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        """It begins and ends no transaction, so it sees the person's own, and leaves that as it was."""
        try:
            with self._connection() as connection, holding(_locks[id(connection)]):
                if connection.text_factory is bytes:
                    raise unreachable("its text_factory is bytes. Set it to str.")
                cursor = connection.cursor()
                cursor.row_factory = None
                [(was_read_only,)] = cursor.execute("PRAGMA query_only")
                try:
                    cursor.execute("PRAGMA query_only = true")
                    with cancelled_by_interrupt(connection.interrupt), closing(cursor):
                        yield cursor
                except KeyboardInterrupt:
                    _close_interrupted_cursors(connection)
                    raise
                finally:
                    connection.execute(f"PRAGMA query_only = {was_read_only}")
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "")
            if "same thread" in str(error):
                raise unreachable("it is another thread's. Open it with check_same_thread=False.") from None
            if "closed" in str(error) or code in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_BUSY", "SQLITE_CANTOPEN"):
                raise unreachable(f"{str(error).rstrip('.')}.") from None
            raise QueryError(str(error)) from None


def _close_interrupted_cursors(connection: sqlite3.Connection) -> None:
    """An interrupt also ends a person's half-read cursor. Until that is closed, it would end each later statement."""
    try:
        connection.execute("SELECT 1").fetchall()
    except sqlite3.OperationalError:
        for cursor in (one for one in gc.get_referrers(connection) if isinstance(one, sqlite3.Cursor)):
            try:
                cursor.fetchone()
            except sqlite3.Error:
                cursor.close()


def _check(cursor: sqlite3.Cursor, query: str, values: Mapping[str, Any]) -> None:
    """Compile the query, and look at the functions that it would call, those inside views too."""
    # SQLite takes a "name" that is no column's for a text, so that a typo would pass. It never does so with `name`.
    strict = re.sub(
        rf'{SQL_TEXT}|{SQL_COMMENT}|"((?:[^"`]|"")*)"',
        lambda found: found[0] if found[1] is None else "`" + found[1].replace('""', '"') + "`",
        query,
    )
    program = cursor.execute(f"EXPLAIN {strict}", values).fetchall()
    called = {row[5].partition("(")[0] for row in program if re.match("Function|PureFunc|AggStep", row[1]) and row[5]}
    for name, is_builtin, _, _, _, flags in cursor.execute("PRAGMA function_list").fetchall():
        is_own = is_builtin or name in ("match", "bm25", "highlight", "snippet", "rank")  # Those of full-text search.
        if name in called and (flags & _DIRECT_ONLY or not (is_own or flags & _DETERMINISTIC)):
            raise refused_function(name)


def _bound(query: str, parameters: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """SQLite has no lists and no dates, so a list becomes one parameter an item, and a date its text."""
    values: dict[str, Any] = {}

    def mark(name: str) -> str:
        given = parameters[name]
        items = {f"{name}_{at}_": item for at, item in enumerate(given)} if isinstance(given, list) else {name: given}
        values.update({key: _storable(item) for key, item in items.items()})
        return "(" + ", ".join(f":{key}" for key in items) + ")"

    return with_marks(query, mark), values


def _storable(value: Any) -> Any:
    return str(value) if isinstance(value, datetime.date) else float(value) if isinstance(value, Decimal) else value


def _table(cursor: sqlite3.Cursor, name: str) -> TableInfo | None:
    """None for a view that no longer compiles."""
    try:
        columns = cursor.execute("SELECT name, type, pk FROM pragma_table_info(?)", [name]).fetchall()
    except sqlite3.OperationalError:
        return None
    links = cursor.execute('SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', [name]).fetchall()
    return TableInfo(
        name,
        types={column: kind or "ANY" for column, kind, _ in columns},
        primary_key=[column for column, _, is_key in columns if is_key],
        references={column: f"{table}.{to}" if to else table for column, table, to in links},
    )
