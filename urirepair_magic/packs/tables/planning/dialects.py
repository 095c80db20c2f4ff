"""The grammar's SQL, which is DuckDB's, in the dialect of a person's database.

sqlglot rewrites the statement's shape. Its own rewriting of functions differs from version to version and may change
their meaning, so a function is translated only if it is listed here. A goal that needs any other is refused.
"""

from __future__ import annotations  # Older versions of sqlglot lack exp.Expr.

import re
from typing import ClassVar

import sqlglot
from sqlglot import exp

from urirepair_magic.packs.tables.planning.query import identifier
from urirepair_magic.packs.tables.planning.reading import UnreadableError
from urirepair_magic.packs.tables.planning.table import Table
from urirepair_magic.packs.tables.sql.syntax import known

_ANYWHERE = {name: f"{name}({{0}})" for name in ("count", "sum", "min", "max", "lower")} | {
    "avg": "avg(1.0 * {0})",  # Some databases round the mean of whole numbers.
    "rank": "rank()",
}
_WEEKDAY = (
    "trim(substr('Sunday   Monday   Tuesday  WednesdayThursday Friday   Saturday ', 9 * strftime('%w', {0}) + 1, 9))"
)
_FUNCTIONS = {
    "postgres": {
        **{name: f"{name}({{0}})" for name in ("avg", "stddev", "bool_or", "bool_and")},
        **{name: f"CAST(extract({name} FROM {{0}}) AS INT)" for name in ("year", "month", "hour")},
        **{
            f"date_trunc {name}": f"date_trunc('{name}', CAST({{1}} AS TIMESTAMP))"
            for name in ("quarter", "month", "week", "day")
        },
        "dayname": "to_char({0}, 'FMDay')",
        "median": "percentile_cont(0.5) WITHIN GROUP (ORDER BY {0})",
        "lower": "lower(CAST({0} AS TEXT))",  # It may be an enum.
        "substring": "substr({0}, {1}, {2})",
        "strpos": "strpos({0}, {1})",
        "contains": "(strpos({0}, {1}) > 0)",
        "starts_with": "starts_with({0}, {1})",
        "ends_with": "(right({0}, length({1})) = {1})",
    },
    "sqlite": {
        "avg": "avg({0})",
        "bool_or": "max({0})",
        "bool_and": "min({0})",
        "year": "CAST(strftime('%Y', {0}) AS INT)",
        "month": "CAST(strftime('%m', {0}) AS INT)",
        "hour": "CAST(strftime('%H', {0}) AS INT)",
        "date_trunc quarter": "datetime({1}, 'start of month', -((strftime('%m', {1}) - 1) % 3) || ' months')",
        "date_trunc month": "datetime({1}, 'start of month')",
        "date_trunc week": "datetime({1}, 'start of day', 'weekday 0', '-6 days')",
        "date_trunc day": "datetime({1}, 'start of day')",
        "dayname": _WEEKDAY,
        "substring": "substr({0}, {1}, {2})",
        "strpos": "instr({0}, {1})",
        "contains": "(instr({0}, {1}) > 0)",
        "starts_with": "(instr({0}, {1}) = 1)",
        "ends_with": "(substr({0}, -length({1})) = {1})",
    },
}


class _PlainCalls(sqlglot.Dialect):
    """Reads each function as a plain call, whether sqlglot knows it or not."""

    NULL_ORDERING = "nulls_are_last"

    class Parser(sqlglot.parser.Parser):
        FUNCTIONS: ClassVar = {}
        FUNCTION_PARSERS: ClassVar = {"CAST": lambda parser: parser._parse_cast(True)}


def parted(sql: str) -> tuple[str, str | None]:
    """The query inside `WITH counted AS (…)` and the rest, or all of it and None."""
    found = re.fullmatch(r"WITH counted AS \((.*)\) (SELECT .* FULL JOIN counted .*)", sql, re.DOTALL)
    return (found[1], found[2]) if found else (sql, None)


def translated(sql: str, table: Table, name: exp.Table, dialect: str) -> str:
    """`name` is the table's in the database. Raises `UnreadableError`."""
    tree = sqlglot.parse_one(sql, dialect=_PlainCalls)
    for source in list(tree.find_all(exp.Table)):
        source.replace(name.copy())
    if dialect == "duckdb":
        return tree.sql(_PlainCalls, normalize_functions=False)
    for call in tree.find_all(exp.Anonymous):
        call.set("this", call.name.lower())
    if tree.is_star and tree.args.get("qualify"):  # Elsewhere that takes a column of ranks, which the * would show.
        tree.set("expressions", [exp.Column(this=identifier(column.name)) for column in table.columns])
    _keep_accented_capitals(tree, table)
    if dialect == "sqlite":
        _with_times_as_text(tree, table)
    for word in tree.find_all(exp.Identifier):
        word.args["quoted"] |= dialect in _FUNCTIONS and not word.name.islower()
    dialect, functions = known(dialect), _ANYWHERE | _FUNCTIONS.get(dialect, {})
    for call in reversed(list(tree.find_all(exp.Anonymous))):  # The inner ones first.
        key = f"{call.name} {call.expressions[0].name}" if call.name == "date_trunc" else call.name
        if key not in functions:
            raise UnreadableError(f"It cannot write {key} for this database.")
        call.replace(exp.Var(this=functions[key].format(*(part.sql(dialect) for part in call.expressions))))
    try:
        return tree.sql(dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.UnsupportedError:
        raise UnreadableError("It cannot write that for this database.") from None


def _keep_accented_capitals(tree: exp.Expr, table: Table) -> None:
    """In many databases, lower() leaves a Ł as it is. So such a value is also looked for as the table spells it."""
    for lower in [call for call in tree.find_all(exp.Anonymous) if call.name == "lower"]:
        test, column = lower.parent, lower.find(exp.Column)
        texts = {text.name for text in test.find_all(exp.Literal) if not text.name.isascii()} if test else set()
        if not texts:
            continue
        if not (isinstance(test, exp.In) and column):
            raise UnreadableError("This database may not ignore the case of accented letters in a part of a text.")
        for value in table.frame[column.name].dropna().unique():
            if str(value).lower() in texts:
                test.append("expressions", exp.Anonymous(this="lower", expressions=[exp.Literal.string(value)]))


def _with_times_as_text(tree: exp.Expr, table: Table) -> None:
    """SQLite has no type for times, so both sides of a comparison are written as its datetime() writes them."""
    for cast in list(tree.find_all(exp.Cast)):
        if not cast.is_type("timestamp") and not table.is_whole:
            raise UnreadableError(f"{cast.this.name} holds text, and SQLite would take any that is no number for 0.")
        cast.replace(cast.this if cast.is_type("timestamp") else cast)
    dates = {column.name for column in table.columns if column.kind == "date"}
    for column in [column for column in tree.find_all(exp.Column) if column.name in dates]:
        test = column.find_ancestor(exp.Predicate)
        for text in test.find_all(exp.Literal) if test else ():
            text.set("this", re.sub(r"^\d{4}-\d\d-\d\d$", r"\g<0> 00:00:00", text.name))
        if not isinstance(column.parent, exp.Select):
            column.replace(exp.Var(this=f"datetime({column.sql('sqlite')})"))
