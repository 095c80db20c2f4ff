"""What sqlglot's tree of a statement tells: the columns that it hands on, groups or sorts, and the texts that it seeks.

The remarks quote a table's values, so they are for the card. No error may carry them, since a planner reads errors.
"""

from __future__ import annotations  # Older versions of sqlglot lack exp.Expr.

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, product
from typing import Any

import duckdb
import pandas as pd
import sqlglot
from pandas.api.types import is_scalar
from sqlglot import exp

from urirepair_magic.core.document.sql import SQL_COMMENT, quoted
from urirepair_magic.packs.tables.versions import IS_OLD_DUCKDB, function_name

_PICKERS = (exp.Min, exp.Max, exp.ArgMin, exp.ArgMax, exp.First, exp.Last, exp.AnyValue)
_WINDOW_PICKERS = (exp.FirstValue, exp.LastValue, exp.NthValue, exp.Lag, exp.Lead)
_WRAPPERS = (exp.Alias, exp.Paren, exp.Window, exp.Filter, exp.Order, exp.IgnoreNulls, exp.Nullif)
_COLLECTORS = (exp.ArrayAgg, exp.List, exp.Array, exp.Struct, exp.PropertyEQ, exp.Distinct)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike, exp.SimilarTo, exp.RegexpLike)
_ORDERS = (exp.Ordered, exp.Min, exp.Max, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_CHOOSE_ROWS = ("from", "from_", "joins", "laterals", "where")
_TEXT_TESTS = ("contains", "starts_with", "ends_with", "regexp_full_match")
_OPERAND = re.compile(rf"""'((?:[^']|'')*)'|"[^"]*"|{SQL_COMMENT}|\$(\w+)""")
"""A text or a `$name`. Quoted names and comments match too, so that nothing in them does."""
_MOST_CHECKED, _MOST_COMPARED, _MOST_LISTED, _LONGEST = 20, 50_000, 8, 60
_FOLD = r"regexp_replace(lower(strip_accents({})), '[^\pL\pN{}]', '', 'g')"
"""Leaves out case, accents and separators, but for those in the second gap."""
_HAS_ACCENTS = {"sqlite": " OR min(spelt) GLOB '*[^ -~]*'", "postgres": " OR min(spelt) ~ '[^ -~]'"}
"""Where lower() may know only ASCII, any other label may have a twin."""


def known(dialect: str) -> str:
    """The dialect or, if sqlglot lacks it, its own plain SQL."""
    return dialect if sqlglot.Dialect.get(dialect) else ""


def parsed(sql: str, dialect: str = "duckdb") -> exp.Expr | None:
    """None for the corners of a dialect that sqlglot does not know."""
    try:
        return sqlglot.parse_one(sql, dialect=known(dialect))
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


def origins(sql: str, outputs: list[str]) -> list[set[str]]:
    """For each column of the result, the names that its values had in the tables, in small letters."""
    tree = parsed(sql)
    if tree is None:
        return [{name.lower()} for name in outputs]
    aliases = defaultdict(list)
    for alias in tree.find_all(exp.Alias):
        aliases[alias.alias.lower()].append(alias.this)

    def sources(node: exp.Expr, followed: frozenset[str]) -> set[str]:
        found = set()
        for name in _carried(node):
            if name in followed or name not in aliases:
                found.add(name)
            else:
                found.update(*(sources(meaning, followed | {name}) for meaning in aliases[name]))
        return found

    def of_output(name: str) -> set[str]:
        # DuckDB names a column that has no alias by its expression, such as max(depth).
        nodes = [exp.column(name), parsed(name) if name.endswith(")") else None]
        return {source for node in nodes if node for source in sources(node, frozenset())}

    return [of_output(name) for name in outputs]


def _carried(node: exp.Expr) -> Iterator[str]:
    """The columns whose values the expression may give as they are, alone or in a list or a struct."""
    parts: list[exp.Expr | None] = []
    if isinstance(node, exp.Column):
        yield node.name.lower()
    elif isinstance(node, _PICKERS + _WINDOW_PICKERS + _WRAPPERS):
        parts = [node.this]
    elif isinstance(node, (exp.Coalesce, *_COLLECTORS)) or function_name(node) == "mode":
        parts = list(node.iter_expressions())
    elif isinstance(node, exp.Case):
        parts = [*node.args["ifs"], node.args.get("default")]
    elif isinstance(node, exp.If):
        parts = [node.args.get("true"), node.args.get("false")]
    elif isinstance(node, exp.Subquery) and isinstance(node.this, exp.Select):
        parts = list(node.this.selects)
    for part in filter(None, parts):
        yield from _carried(part)


def with_typed_labels(sql: str, labels: Mapping[str, set[str]], parameters: Mapping[str, Any]) -> str | None:
    """The statement, with the label in `level >= 'mid'` cast to the column's type. None if it cannot be parsed.

    DuckDB would cast the column to text instead. Only the labels are rewritten: each text is numbered to find it again.
    """
    operands: list[tuple[str, str]] = []

    def numbered(found: re.Match[str]) -> str:
        text = found[1].replace("''", "'") if found[1] is not None else parameters.get((found[2] or "").lower())
        if not isinstance(text, str):
            return found[0]
        operands.append((text, found[0]))
        return f"'{len(operands) - 1}'"

    def as_written(text: str, subjects: Mapping[str, str]) -> str:
        def operand(found: re.Match[str]) -> str:
            written = operands[int(found[1])][1] if found[1] else found[0]
            return f"cast_to_type({written}, {subjects[found[1]]})" if found[1] in subjects else written

        return _OPERAND.sub(operand, text)

    plain = _OPERAND.sub(numbered, sql)
    if re.search(r"\$\w*\$|\b[eE]'", plain) or (tree := parsed(plain)) is None:  # Texts in other quotes.
        return None
    subjects = {}
    for comparison in tree.find_all(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between):
        sides = [side.unnest() for side in comparison.iter_expressions()]
        for subject, label in product(sides, [side.name for side in sides if side.is_string]):
            names = {column.name.lower() for column in subject.find_all(exp.Column)}
            is_label = any(operands[int(label)][0] in own for own in labels.values())
            if names and (is_label or (isinstance(subject, exp.Column) and names <= labels.keys())):
                subjects[label] = as_written(subject.sql("duckdb"), {})
    return as_written(plain, subjects)


def label_queries(sql: str, dialect: str) -> Iterator[tuple[str, str, str]]:
    """For each key that rows are grouped by: its name, a query for one label, and one for those that may have twins."""
    for select, rows, written in _selects(sql, dialect):
        for name, key in _keys(select).items():
            first = rows.select(key).where(key.is_(exp.Null()).not_()).limit(1)
            labels = rows.select(key.as_("label")).distinct().subquery("labels")
            texts = exp.select(exp.cast("label", "TEXT").as_("spelt")).from_(labels).subquery("texts")
            twins = exp.select("min(spelt)", "max(spelt)").from_(texts).group_by("lower(trim(spelt))")
            twins = twins.having(f"count(*) > 1{_HAS_ACCENTS.get(dialect, '')}", dialect=known(dialect))
            yield name, written(first), written(twins.order_by("count(*) DESC", "min(spelt)").limit(_MOST_COMPARED))


def text_queries(sql: str, dialect: str) -> Iterator[tuple[str, str, str]]:
    """For each text that a column is held against: the column, the text, and a query for one row that has it."""
    for select, rows, written in _selects(sql, dialect):
        for test in select.find_all(exp.EQ, exp.In, exp.Like, exp.ILike):
            texts = [part for part in test.iter_expressions() if part.is_string]
            if test.parent_select is select and (column := test.this.find(exp.Column)):
                for text in texts:
                    one = test.this.eq(text) if isinstance(test, exp.In) else test
                    yield column.name, text.name, written(rows.select("1").where(one, append=False).limit(1))


def _selects(sql: str, dialect: str) -> Iterator[tuple[exp.Select, exp.Select, Callable[[exp.Select], str]]]:
    """Each SELECT of a statement, a query for its rows that has no columns yet, and what makes SQL of such a query."""
    tree = parsed(sql.replace("$", "__dollar__"), dialect) or exp.Null()  # sqlglot would respell a $name.

    def written(query: exp.Select) -> str:
        for common in (part for part in tree.iter_expressions() if isinstance(part, exp.With)):
            query.set(str(common.arg_key), common.copy())
        return query.sql(known(dialect)).replace("__dollar__", "$")

    for select in tree.find_all(exp.Select):
        rows = exp.Select(**{part: value for part, value in select.copy().args.items() if part in _CHOOSE_ROWS})
        yield select, rows, written


def _keys(select: exp.Select) -> dict[str, exp.Expr]:
    """What it tells rows apart by, in a GROUP BY, a DISTINCT or a count(DISTINCT), each under its name."""
    group, aliases = select.args.get("group"), {one.alias.lower() for one in select.selects if one.alias}
    keys = list(select.selects) if group or select.args.get("distinct") else []
    keys += [key for key in group.expressions if key.name.lower() not in aliases] if group else []
    keys += [key for one in select.find_all(exp.Distinct) if one.parent_select is select for key in one.expressions]
    plain = (key for key in keys if key.find(exp.Column) and not key.find(exp.AggFunc, exp.Window, exp.Star))
    return {key.output_name or key.sql(): key.unalias().copy() for key in plain}


def order_remarks(sql: str, mixed: list[str]) -> list[str]:
    """`mixed` are the columns that hold both text and numbers, which SQL takes for text."""
    names = set()
    for order in tree.find_all(*_ORDERS) if mixed and (tree := parsed(sql)) else ():
        sides: list[exp.Expr] = list(order.iter_expressions())
        if isinstance(order, exp.Ordered) and order.this.is_int and order.parent_select:  # As in ORDER BY 2.
            sides = order.parent_select.selects[order.this.to_py() - 1 :][:1]
        names |= {side.unalias().name.lower() for side in sides if isinstance(side.unalias(), exp.Column)}
    remark = "{0} mixes text with numbers, so it is sorted as text, with 10 before 9. Write TRY_CAST({1} AS DOUBLE)."
    return [remark.format(name, quoted(name)) for name in mixed if name.lower() in names]


def division_remarks(sql: str) -> list[str]:
    divisions = tree.find_all(exp.IntDiv, exp.Mod) if IS_OLD_DUCKDB and (tree := parsed(sql)) else ()
    divisors = (division.expression.unnest() for division in divisions)
    if all(isinstance(divisor, exp.Nullif) or (divisor.is_number and divisor.to_py()) for divisor in divisors):
        return []
    fact = f"DuckDB {duckdb.__version__} gives a missing value, and no error, where // or % divides by zero."
    return [f"{fact} Write the divisor as nullif(DIVISOR, 0) to accept that."]


def missed_texts(
    result: pd.DataFrame, database: Any, sql: str, tables: Mapping[str, Any], parameters: Mapping[str, Any]
) -> list[str]:
    # A count or a sum over no rows is still one row.
    first_row = result.head(1).to_numpy(object).flat
    is_blank = len(result) < 2 and all(is_scalar(value) and (pd.isna(value) or value == 0) for value in first_row)
    remarks, searches = [], list(_searches(sql, parameters))
    for column, text, condition in searches[:_MOST_CHECKED]:
        # It may mean nothing outside its statement.
        with suppress(duckdb.ProgrammingError, duckdb.DataError, duckdb.OutOfMemoryException):
            values = _values(database, tables, column)
            if values and not database.sql(f"FROM ({values}) WHERE {condition} LIMIT 1").fetchall():
                remarks += _miss(database, values, column, text, is_blank)
            elif values and (others := _spellings(database, values, text, condition) - {one[1] for one in searches}):
                remarks.append(
                    f"{column} also has {_shown(sorted(others)[:3])}, which {_shown([text])} does not match."
                )
    return list(dict.fromkeys(remarks))


def _searches(sql: str, parameters: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each text that a column is compared with: the column, the text, and the comparison as a test of `value`."""
    tree = parsed(sql)
    if tree is None:
        return
    # Under such a name, the values are no longer those of the table.
    computed = {alias.alias.lower() for alias in tree.find_all(exp.Alias) if not isinstance(alias.this, exp.Column)}
    for comparison in filter(_is_comparison, tree.transform(_bound, parameters).walk()):
        subject, *others = comparison.iter_expressions()
        if not subject.find(exp.Column) and isinstance(comparison, exp.EQ | exp.NEQ):
            subject, others = others[0], [subject]
        names = {column.name for column in subject.find_all(exp.Column)}
        if len(names) != 1 or (name := names.pop()).lower() in computed or subject.find(exp.Select):
            continue
        is_equality = isinstance(comparison, exp.EQ | exp.NEQ | exp.In)
        for text, written in chain.from_iterable(map(_texts, others if is_equality else others[:1])):
            test = subject.eq(written) if is_equality else comparison
            tested = test.transform(lambda node: exp.column("value") if isinstance(node, exp.Column) else node)
            tested.args.pop("negate", None)  # NOT LIKE looks for the same text.
            yield name, text, tested.sql("duckdb")


def _is_comparison(node: exp.Expr) -> bool:
    is_test = isinstance(node, _COMPARISONS) or function_name(node) in _TEXT_TESTS
    return is_test and not isinstance(node.parent, exp.Escape)


def _texts(operand: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """The texts that an operand stands for, each with its expression."""
    for node in operand.expressions if isinstance(operand, exp.Array) else [operand]:
        texts = [literal.name for literal in node.find_all(exp.Literal, bfs=False) if literal.is_string]
        if texts and not node.find(exp.Column, exp.Select):
            yield "".join(texts), node.copy()


def _bound(node: exp.Expr, parameters: Mapping[str, Any]) -> exp.Expr:
    """A `$name` that holds a text or a list, as that value."""
    given = parameters.get(node.name.lower()) if isinstance(node, exp.Placeholder) else None
    if isinstance(given, list):
        return exp.convert([text for text in given[:_MOST_CHECKED] if isinstance(text, str)])
    return exp.Literal.string(given) if isinstance(given, str) else node


def _values(database: Any, tables: Mapping[str, Any], column: str) -> str:
    """A query for what the columns of text with that name hold. Empty if there is none."""
    queries = []
    for table, frame in tables.items():
        if column.lower() in map(str.lower, frame.columns):
            name, source = quoted(column), quoted(table)
            if database.sql(f"SELECT {name} FROM {source}").types[0].id in ("varchar", "enum"):
                queries.append(f"SELECT {name}::VARCHAR AS value FROM {source} WHERE {name} IS NOT NULL")
    return " UNION ALL ".join(queries)


def _miss(database: Any, values: str, column: str, text: str, is_blank: bool) -> list[str]:
    """Where the query found other rows, a text that is not there is worth a word only if it looks like a slip."""
    missed = f"No value of {column} matches {_shown([text])}."
    if near := _near(database, values, text):
        return [f"{missed} The data has {_shown(near)}."]
    if not is_blank:
        return []
    found = database.sql(f"SELECT DISTINCT value FROM ({values}) ORDER BY 1 LIMIT {_MOST_LISTED + 1}").fetchall()
    is_few = 0 < len(found) <= _MOST_LISTED
    return [f"{missed} Its values are {_shown([value for (value,) in found])}." if is_few else missed]


def _spellings(database: Any, values: str, text: str, condition: str) -> set[str]:
    """The values that fail the condition, though they differ from its text only in case or in spaces around them."""
    query = (
        f"FROM (SELECT DISTINCT value FROM ({values})) WHERE lower(trim(value)) = lower($text) AND NOT ({condition})"
    )
    return {value for (value,) in database.execute(query, {"text": text}).fetchall()}


def _near(database: Any, values: str, text: str) -> list[str]:
    """The values that hold the text once both are folded, or else those that are, or have, a word much like it."""
    if not re.search(r"[^\W_]", text):
        return []
    query = f"""
        WITH scored AS (
            SELECT value, {_FOLD.format("value", "")} AS folded, {_FOLD.format("$text", "")} AS wanted,
                folded LIKE '%' || {_FOLD.format("$text", "%")} || '%'
                    AND (len(wanted) > 2 OR folded = wanted) AS holds,
                CASE WHEN count(*) OVER () <= {_MOST_COMPARED} THEN list_max([
                    jaro_winkler_similarity(word, wanted)
                    FOR word IN list_append(regexp_extract_all(lower(value), '\\pL{{4,}}'), folded)
                ]) END AS likeness
            FROM (SELECT DISTINCT value FROM ({values}))
        )
        SELECT value FROM scored WHERE holds OR likeness > 0.9
        QUALIFY holds = max(holds) OVER () ORDER BY folded = wanted DESC, likeness DESC, value LIMIT 3
    """
    return [value for (value,) in database.execute(query, {"text": text}).fetchall()]


def _shown(texts: list[str]) -> str:
    return ", ".join(repr(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…") for text in texts)
