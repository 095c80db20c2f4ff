"""A database behind a SQLAlchemy engine. Each query takes a connection of its own from the engine's pool."""

import re
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import sqlalchemy
from sqlalchemy.engine.reflection import ObjectKind

from urirepair_magic.core.redaction import MASK
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.databases.base import (
    Database,
    QueryError,
    Rows,
    TableInfo,
    code_of,
    limited,
    not_a_query,
    refused_function,
    unreachable,
    with_marks,
)
from urirepair_magic.packs.tables.databases.sqlite import Sqlite
from urirepair_magic.packs.tables.sql.interrupts import interruptibly

Result = TypeVar("Result")

_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "awsathena": "athena"}
"""Where sqlglot's name differs from SQLAlchemy's."""
_HAVE_READ_ONLY_TRANSACTIONS = ("postgres", "redshift", "mysql", "oracle")
_SESSIONS = {
    "postgres": ("SELECT pg_backend_pid()", "SELECT pg_cancel_backend({})"),
    "mysql": ("SELECT connection_id()", "KILL QUERY {}"),
}
"""How to ask for a session's number, and how to cancel its query from another, for drivers that cannot."""
_SYSTEM_SCHEMAS = ("information_schema", "performance_schema", "mysql", "sys")
_UNSAFE_IN_POSTGRES = """SELECT lower(proname) FROM pg_proc
    WHERE provolatile = 'v' AND strpos(:code, lower(proname)) > 0
    AND proname NOT IN ('random', 'random_normal', 'clock_timestamp', 'timeofday', 'gen_random_uuid', 'system',
    'bernoulli', 'pg_relation_size', 'pg_total_relation_size', 'pg_table_size', 'pg_database_size')"""
_REST_SECONDS = 30
_last_unreachable: WeakKeyDictionary[Any, float] = WeakKeyDictionary()
"""The editor checks as a person types, and must not wait for a server that is down each time."""


def through_engine(engine: Any) -> Database:
    if engine.dialect.name == "duckdb":
        hint = "Pass a connection from duckdb.connect, or the file's path."
        raise StepError("DuckDB is not queried through SQLAlchemy.", hint, "database", "invalid_value")
    return {"sqlite": _PooledSqlite, "postgresql": Postgres}.get(engine.dialect.name, Server)(engine)


class _PooledSqlite(Sqlite):
    @contextmanager
    def _connection(self) -> Iterator[Any]:
        pool = self.source.pool
        if isinstance(pool, sqlalchemy.StaticPool):
            yield pool.connection.dbapi_connection  # Handing its one connection back would roll back the person's work.
        else:
            with closing(self.source.raw_connection()) as pooled:
                yield pooled.driver_connection


class Server(Database):
    """Any server or warehouse. Not all have read-only transactions, so the query may hold only what sqlglot knows."""

    sample_rows = 100
    has_cheap_checks = False  # Any query may wake a warehouse, and be billed.

    def __init__(self, engine: Any) -> None:
        super().__init__(engine)
        self.dialect = _DIALECTS.get(engine.dialect.name, engine.dialect.name)

    def _fetch(self, query: str, parameters: Mapping[str, Any], most: int) -> Rows:
        def fetch(connection: Any) -> Rows:
            result = self._run(connection, query, parameters, most)
            return Rows(list(result.keys()), result.fetchmany(most) if most else [])

        return self._read_only(fetch)

    def _run(self, connection: Any, query: str, parameters: Mapping[str, Any], most: int) -> Any:
        _check_by_parser(with_marks(query, lambda name: "0"), self.dialect)
        return connection.execution_options(stream_results=True).execute(_statement(query, parameters))

    def _list_tables(self) -> list[TableInfo]:
        def listed(connection: Any) -> list[TableInfo]:
            inspector = sqlalchemy.inspect(connection)
            others = {*inspector.get_schema_names()} - {inspector.default_schema_name, *_SYSTEM_SCHEMAS}
            return [table for schema in (None, *sorted(others)) for table in _tables_in(inspector, schema)]

        with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):  # On unknown types.
            return self._read_only(listed)

    def _read_only(self, work: Callable[[Any], Result]) -> Result:
        """In a transaction that is rolled back. An interrupt cancels its query."""
        cancel: list[Callable[[], Any]] = []

        def run() -> Result:
            try:
                connection = self.source.connect()
            except sqlalchemy.exc.SQLAlchemyError as error:
                _last_unreachable[self.source] = time.monotonic()
                raise unreachable(self._said(error).partition("\n")[0]) from None
            try:
                with connection:
                    if self.dialect in _HAVE_READ_ONLY_TRANSACTIONS:
                        connection.execution_options(isolation_level="READ COMMITTED")  # It may be AUTOCOMMIT.
                        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                    cancel.append(self._canceller(connection))
                    try:
                        return work(connection)
                    finally:
                        cancel.clear()  # Back in the pool, the connection may be running the person's own query.
            except sqlalchemy.exc.SQLAlchemyError as error:
                is_lost = getattr(error, "connection_invalidated", False)
                raise unreachable(self._said(error)) if is_lost else QueryError(self._said(error)) from None

        return interruptibly(run, lambda: [stop() for stop in list(cancel)], most_seconds=5)

    def _canceller(self, connection: Any) -> Callable[[], Any]:
        if own := getattr(connection.connection.driver_connection, "cancel", None):
            return own  # type: ignore[no-any-return]
        ask, order = _SESSIONS.get(self.dialect, (None, ""))
        session = ask and connection.exec_driver_sql(ask).scalar()

        def cancel() -> None:
            if session:
                with suppress(sqlalchemy.exc.SQLAlchemyError), self.source.connect() as other:
                    other.exec_driver_sql(order.format(int(session)))

        return cancel

    def _said(self, error: Exception) -> str:
        """The driver's words, without SQLAlchemy's copy of the statement, and without the password."""
        cause = getattr(error, "orig", None) or error
        fields = cause.args[0] if cause.args and isinstance(cause.args[0], dict) else {}  # As pg8000 gives them.
        text, url = str(fields.get("M") or cause), self.source.url
        for password in filter(None, [url.password, url.query.get("password")]):
            text = re.sub(rf"(?<!\w){re.escape(str(password))}(?!\w)", MASK, text)
        return text


class Postgres(Server):
    """It says itself which of its functions may have effects: those that it calls volatile."""

    def __init__(self, engine: Any) -> None:
        super().__init__(engine)
        self.has_cheap_checks = time.monotonic() - _last_unreachable.get(engine, float("-inf")) > _REST_SECONDS

    def _run(self, connection: Any, query: str, parameters: Mapping[str, Any], most: int) -> Any:
        code = code_of(query).lower()
        if 'u&"' in code:
            raise StepError("A name that is spelt with escapes cannot be checked.", "Write it out.", field="sql")
        for name in connection.execute(sqlalchemy.text(_UNSAFE_IN_POSTGRES), {"code": code}).scalars():
            # It is called as f(x) or as x.f, and a comment that is still in the code may stand anywhere in those.
            word = rf"(?<![\w$]){re.escape(name)}(?![\w$])"
            if re.search(word if re.search("--|/[*]", code) else rf'{word}"?\s*\(|\.\s*"?{word}', code):
                raise refused_function(name)
        return connection.execute(_statement(limited(query, most), parameters))


def _statement(query: str, parameters: Mapping[str, Any]) -> Any:
    """SQLAlchemy takes any `:word` for a parameter, even inside a text."""
    escaped = re.sub(r"(?<![:\w\\]):(?=\w+\b(?!:))", r"\\:", query)
    values: Iterator[Any] = (
        sqlalchemy.bindparam(name, value, expanding=isinstance(value, list)) for name, value in parameters.items()
    )
    return sqlalchemy.text(with_marks(escaped, lambda name: f" :{name} ")).bindparams(*values)


def _check_by_parser(query: str, dialect: str) -> None:
    import sqlglot
    from sqlglot import exp

    try:
        tree = sqlglot.parse_one(query, dialect=dialect if sqlglot.Dialect.get(dialect) else None)
    except sqlglot.errors.SqlglotError as error:
        cause = str(error).partition("\n")[0]
        raise StepError(f"The query cannot be read, so it is not known to only read: {cause}", field="sql") from None
    writes = exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Create, exp.Command, exp.Into, exp.Lock, exp.PropertyEQ
    if not isinstance(tree, exp.Query) or tree.find(*writes, exp.NextValueFor) or re.search(r"/\*[!M]|--\S", query):
        raise not_a_query()
    for function in tree.find_all(exp.Func):
        is_unknown = isinstance(function, exp.Anonymous | exp.AnonymousAggFunc)
        if is_unknown or isinstance(function.parent, exp.Table):
            raise refused_function(function.name if is_unknown else function.sql_name())


def _tables_in(inspector: Any, schema: str | None) -> Iterator[TableInfo]:
    keys, links = inspector.get_multi_pk_constraint(schema), inspector.get_multi_foreign_keys(schema)
    for place, columns in inspector.get_multi_columns(schema, kind=ObjectKind.ANY).items():
        yield TableInfo(
            place[1],
            schema,
            types={column["name"]: type(column["type"]).__name__.upper() for column in columns},
            primary_key=keys.get(place, {}).get("constrained_columns", []),
            references={
                column: ".".join(filter(None, [link["referred_schema"], link["referred_table"], to]))
                for link in links.get(place, ())
                for column, to in zip(link["constrained_columns"], link["referred_columns"], strict=True)
            },
        )
