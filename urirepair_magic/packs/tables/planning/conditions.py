"""Conditions as SQL and in words: single ones, months with their years, and how and, or and not join them."""

from __future__ import annotations  # Older versions of sqlglot lack exp.Expr.

from dataclasses import replace
from datetime import date
from itertools import pairwise, permutations
from typing import Any

from sqlglot import exp

from urirepair_magic.core.document.months import MONTHS
from urirepair_magic.core.planning.words import listed
from urirepair_magic.packs.tables.planning.query import Filter, Term, call, literal
from urirepair_magic.packs.tables.planning.reading import Match, Reading, UnreadableError
from urirepair_magic.packs.tables.planning.tagging import Tag, singular

_SIGNS: dict[str, tuple[type[exp.Binary], str]] = {
    ">": (exp.GT, "above"),
    "<": (exp.LT, "below"),
    ">=": (exp.GTE, "at least"),
    "<=": (exp.LTE, "at most"),
    "=": (exp.EQ, "exactly"),
    "<>": (exp.NEQ, "other than"),
}
_UNITS = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_MORE_YEARS = "(comma? (and | or)? number)*"


def comparison(term: Term, sign: str, value: Any) -> Filter:
    term, [value] = comparable(term, value)
    return against(term, sign, literal(value), str(value))


def against(term: Term, sign: str, other: exp.Expr, name: str) -> Filter:
    kind, words = _SIGNS[sign]
    words = {">": "after", "<": "before"}.get(sign, words) if term.is_time else words
    return Filter(term, kind(this=term.expression, expression=other), f"{term} is {words} {name}", term.is_aggregate)


def among(term: Term, values: list[Any]) -> Filter:
    literals = list(map(literal, values))
    expression = term.expression.eq(literals[0]) if len(values) == 1 else term.expression.isin(*literals)
    said = [MONTHS[value - 1].title() for value in values] if term.function == "month_number" else values
    return Filter(term, expression, f"{term} is {listed(said, 'or')}")


def negated(condition: Filter) -> Filter:
    expression = condition.expression
    opposite = exp.NEQ(**expression.args) if isinstance(expression, exp.EQ) else exp.not_(expression)
    words = condition.words
    words = words.replace(" is ", " is not ", 1) if " is " in words else f"it is not so that {words}"
    return condition._replace(expression=opposite, words=words)


def filter_tag(condition: Filter, match: Match) -> Tag:
    return Tag("filter", negated(condition) if match.has("not") else condition, match.text)


def comparable(term: Term, *values: Any) -> tuple[Term, list[Any]]:
    """A date is compared by its day or its year, and 5 million with a column of millions as 5."""
    value = values[0]
    if term.kind == "date" and (isinstance(value, date) or is_year(value)):
        period = Term(term.column, "day" if isinstance(value, date) else "year")
        return term if term.is_aggregate else period, list(values)
    if term.kind != "number" or isinstance(value, date):
        raise UnreadableError(f"{term} holds {term.kind}s, and cannot be compared with {value}.")
    units = [_UNITS.get(singular(word), 0) for word in term.column.words] if term.column else []
    unit = max(units, default=0)
    is_in_full = 0 < unit <= max(map(abs, values)) and term.function != "count"
    return term, [value / unit if is_in_full else value for value in values]


def is_year(value: Any) -> bool:
    return type(value) is int and 1800 <= value <= 2100


def read_months(reading: Reading) -> None:
    """Make a filter of each month that has a year. A month of any year is left for a later rule."""
    reading.rewrite("between month number? and month", _between)
    if any(column.kind == "date" for column in reading.table.columns):
        reading.rewrite(f"(month comma? (and | or)?)+ month number {_MORE_YEARS}", _share_the_year)
        reading.rewrite(f"month number {_MORE_YEARS}", _month_of_year)


def _between(_: Reading, match: Match) -> list[Tag]:
    first, *year = match.tags[1:-2]
    return [replace(first, lead=("from",)), *year, replace(match.tags[-1], lead=("to",))]


def _has_one_year(match: Match) -> bool:
    """In "March of 2023 and 2024", the month and the years are two conditions."""
    first, *later = match.all("number")
    if not is_year(first.value):
        return False
    if not later or not is_year(later[0].value):
        return True
    return later[0].lead == ("to",) and not first.lead  # "From March 2023 to 2024" is not about two Marches.


def _share_the_year(_: Reading, match: Match) -> list[Tag] | None:
    if not _has_one_year(match):
        return None
    months, year = match.all("month"), match["number"]
    for month, later in pairwise(months):
        if month.value > later.value:  # "December and January 2024" may start in 2023.
            raise UnreadableError(f"It is not clear which year “{month.text}” is in. Give each month its year.")
    tags = []
    for tag in match.tags:
        tags += [tag, year] if tag.kind == "month" and tag is not months[-1] else [tag]
    return tags


def _month_of_year(reading: Reading, match: Match) -> list[Tag] | None:
    if not _has_one_year(match) or match.before.kind in ("compare", "between"):
        return None
    month, year, *rest = match.tags
    text = f"{month.text} {year.text}"
    dates = [column for column in reading.table.columns if column.kind == "date"]
    term = Term(reading.one_of(dates, text), "month")
    condition = among(term, [date(year.value, month.value, 1)])._replace(words=f"{term} is {text}")
    return [Tag("filter", condition, text, month.lead), *rest]


def join_filters(reading: Reading) -> None:
    """Move the filters from the tags to the query."""
    reading.rewrite("filter filter", lambda _, match: _pair(reading, match) if "to" in match.tags[1].lead else None)
    reading.rewrite("filter (comma? (and | or | versus stop?) | comma)? table? which? filter", _pair)
    reading.rewrite(
        "not table? filter", lambda _, match: [*match.all("table"), filter_tag(match["filter"].value, match)]
    )
    reading.query.filters += [tag.value for tag in reading.all("filter")]
    refuse_clashes(reading.query.filters)
    reading.rewrite(
        "(and | comma | both | between)* which? filter | both table filter", lambda _, match: match.all("table")
    )


def _pair(reading: Reading, match: Match) -> Tag | None:
    first, second = (tag.value for tag in match.all("filter"))
    are_values = first.term == second.term and all(_values(one) for one in (first, second))
    if _excludes(first.expression) and _values(second) and len(match.tags) > 2:
        if first.term == second.term:  # "Not from Japan or Europe" leaves out both.
            return _joined(first, negated(second))
        if not match.tags[-1].lead and not match.has("table", "which"):
            reading.guesses.append(f"“{match.tags[-1].text}” was left out too.")
            return _joined(first, negated(second))
    if are_values and match.tags[-1].lead[-1:] == ("to",) and not match.has("and", "or", "versus"):
        return _from_to(first, second, match)
    is_apart = first.term == second.term and are_apart(first.expression, second.expression)
    if match.has("and") and ((are_values and reading.all("both")) or is_apart):
        return _joined(_in_some_row(first), _in_some_row(second))  # No row can meet both, but a group can.
    if are_values:
        is_listing = not reading.all("count", "aggregate", "term", "chart", "versus", "by") and _lists_groups(reading)
        if match.has("and") and is_listing:
            reading.guesses.append(f"“{match.text}” was taken to mean either of them.")
        expression = first.expression.this.isin(*_values(first), *_values(second))
        return Tag("filter", Filter(first.term, expression, f"{first.words} or {second.words.partition(' is ')[2]}"))
    if not match.has("or"):
        return None
    has_others = len(reading.all("filter")) > 2 and first.term != second.term
    if has_others or first.is_on_groups != second.is_on_groups:
        raise UnreadableError("It is not clear which conditions the “or” joins.")
    expression = exp.or_(first.expression, second.expression)
    return Tag("filter", first._replace(expression=expression, words=f"{first.words} or {second.words}"))


def _excludes(expression: exp.Expr) -> bool:
    last = expression.expression if isinstance(expression, exp.And) else expression
    return isinstance(last, exp.NEQ | exp.Not) and not last.find(exp.Is)


def refuse_clashes(conditions: list[Filter]) -> None:
    """As in "Japan in 1952 and China in 2007", which is about two sets of rows, and "from March 2024 to May"."""
    for first, second in permutations(conditions, 2):
        both = f"{first.words}, and {second.words}"
        are_values = _values(first) and _values(second) and set(_values(first)).isdisjoint(_values(second))
        if first.term == second.term and (are_values or negated(first).expression == second.expression):
            raise UnreadableError(f"No row has both: {both}. Ask for each by itself.")
        are_periods = all(one.term.is_time and one.expression.key in ("eq", "in", "between") for one in (first, second))
        is_fixed = first.term.function in ("day", "month") and _values(first)
        if are_periods and first.term.column is second.term.column and (is_fixed or first.term == second.term):
            advice = "Give each month its year, and join periods with “or”."
            raise UnreadableError(f"It is not clear how these go together: {both}. {advice}")


def _from_to(first: Filter, second: Filter, match: Match) -> Tag:
    """As in "from March to June"."""
    (low, *others), high = _values(first), _values(second)[0]
    if others or len(_values(second)) > 1 or first.term.kind == "text" or low.to_py() > high.to_py():
        raise UnreadableError(f"It is not clear what lies in the range “{match.text}”.")
    words = f"{first.words.replace(' is ', ' is from ', 1)} to {second.words.partition(' is ')[2]}"
    return Tag("filter", Filter(first.term, exp.Between(this=first.expression.this, low=low, high=high), words))


def _joined(first: Filter, second: Filter) -> Tag:
    expression = exp.and_(first.expression, second.expression)
    return Tag("filter", first._replace(expression=expression, words=f"{first.words} and {second.words}"))


def _in_some_row(condition: Filter) -> Filter:
    """The condition on groups that one of their rows meets this one."""
    expression = call("bool_or", condition.expression)
    return Filter(condition.term, expression, f"in some row {condition.words}", is_on_groups=True)


def _values(condition: Filter) -> list[exp.Expr]:
    expression = condition.expression
    if isinstance(expression, exp.EQ):
        return [expression.expression]
    return expression.expressions if isinstance(expression, exp.In) else []


def are_apart(first: exp.Expr, second: exp.Expr) -> bool:
    floors = [one.expression for one in (first, second) if isinstance(one, exp.GT | exp.GTE)]
    ceilings = [one.expression for one in (first, second) if isinstance(one, exp.LT | exp.LTE)]
    if not (floors and ceilings and floors[0].is_number and ceilings[0].is_number):
        return False
    return bool(floors[0].to_py() > ceilings[0].to_py())


def _lists_groups(reading: Reading) -> bool:
    columns = [tag.value for tag in reading.all("column")]
    return len(columns) == 1 and not columns[0].is_unique and columns[0] is not reading.table.label
