"""From columns to terms (aggregates, counts and periods), and their order (sorting, the top few and superlatives)."""

from dataclasses import replace
from itertools import pairwise

from urirepair_magic.packs.tables.planning.lexicon import ADDITIVE, COUNTING, OWNING, RATES, SCALES
from urirepair_magic.packs.tables.planning.query import AGGREGATES, ROWS, Term
from urirepair_magic.packs.tables.planning.reading import Match, Reading, UnreadableError
from urirepair_magic.packs.tables.planning.table import Column
from urirepair_magic.packs.tables.planning.tagging import Tag, singular

_DAYS_FOR = {"year": 5 * 365, "month": 120, "day": 0}
"""Over time, a table that spans this many days is bucketed so."""
_THEN = {"then", "the"}


def read_aggregates(reading: Reading) -> None:
    reading.rewrite("((aggregate | extreme) comma? and?)+ (aggregate | extreme) table? column", _several_aggregates)
    reading.rewrite("aggregate table? column", _aggregate)


def read_terms(reading: Reading) -> None:
    """Once the filters are out of the way."""
    read_aggregates(reading)
    reading.rewrite("column aggregate", _aggregate)
    reading.rewrite(
        "aggregate? count distinct? (table | rows) | count distinct? column | aggregate (table | rows)", _count
    )
    reading.rewrite("aggregate? count aggregate?", _count)
    reading.rewrite("term aggregate", _in_total)
    reading.rewrite("period column | column by? period", _period_of_column)
    reading.rewrite("period", _period)
    reading.rewrite("column", lambda _, match: Tag("term", Term(reading.column(match["column"]))))
    if reading.all("time") and not any(tag.value.is_time for tag in reading.all("term")):
        times = [column for column in reading.table.columns if column.is_time]
        reading.tags += [Tag("by", "by"), Tag("term", Term(reading.one_of(times, reading.all("time")[0].text)))]
    _read_order(reading)


def is_additive(term: Term) -> bool:
    """Whether its name says that it adds up, as revenue does, and unit cost does not."""
    words = term.column.words if term.column else ()
    own = set(map(singular, words))
    return bool(own & ADDITIVE) and not (own & RATES or "unit" in words[:-1])


def is_measured(column: Column) -> bool:
    """Whether it is surely an amount, and not a number that names something, as a flight's does."""
    scales = {word for groups in SCALES.values() for group in groups for word in group.split()}
    return is_additive(Term(column)) or bool(scales.intersection(column.words)) or bool((column.sample % 1).any())


def summarised(reading: Reading, term: Term) -> Term:
    """A quantity of each group, where the goal has no aggregate to make one of many."""
    if term.is_aggregate or term.column is None:
        return term
    # "The most revenue", and "total due" of a column total_due, can only be totals.
    if (is_additive(term) and asks_how_much(reading)) or ("total" in reading.words and "total" in term.column.words):
        return Term(term.column, "sum")
    function = "sum" if is_additive(term) or reading.all("stack") or asks_how_much(reading) else "avg"
    reading.guesses.append(f"The goal does not say how to combine {term.name}, so it is the {AGGREGATES[function]}.")
    return Term(term.column, function)


def asks_how_much(reading: Reading) -> bool:
    """As "the most rain" does, and "the highest rain" does not."""
    return any(tag.kind == "extreme" and tag.text.lower() in COUNTING for tag in reading.first_tags)


def bucketed(reading: Reading, term: Term) -> Term:
    """Dates as the years, months or days that suit their span. Any other term stays."""
    if term.kind != "date" or term.function or term.column is None or term.column.sample.empty:
        return term
    import pandas

    dates = pandas.to_datetime(term.column.sample, format="ISO8601")
    days = (dates.max() - dates.min()).days
    for one in reading.query.filters:
        if one.term.column is term.column and one.expression.key == "eq":
            days = min(days, {"year": 365, "month": 31}.get(one.term.function, days))
    unit = next(unit for unit, least in _DAYS_FOR.items() if days >= least)
    if unit != "day" and not reading.all("time"):
        reading.guesses.append(f"The dates were grouped by {unit}. Say “per day” for each of them.")
    return Term(term.column, unit)


def _in_total(_: Reading, match: Match) -> Tag | None:
    term = match["term"]
    return term if match["aggregate"].value == "sum" and term.value.function in ("count", "sum") else None


def _several_aggregates(reading: Reading, match: Match) -> list[Tag] | None:
    if not match.has("comma", "and"):
        return None
    column = reading.column(match["column"])
    return [Tag("term", applied(tag, column), tag.text) for tag in match.all("aggregate", "extreme")]


def _aggregate(reading: Reading, match: Match) -> list[Tag] | Tag | None:
    column, aggregate = reading.column(match["column"]), match["aggregate"]
    is_trailing = match.tags[0].kind == "column"
    if is_trailing and (aggregate.lead not in ((), ("on",), ("in",)) or not column.is_quantity):
        return None
    if is_trailing and any(one.term.column is column for one in reading.query.filters):
        return None  # The condition may be on the aggregate.
    if aggregate.value == "sum" and (column.is_id or column.is_year):
        reading.guesses.append(f"{column.name} does not hold amounts, so “{match.text}” was taken for a count.")
        return _count(reading, match)
    return Tag("term", applied(aggregate, column))


def applied(tag: Tag, column: Column) -> Term:
    function = tag.value if tag.kind == "aggregate" else "max" if tag.value[0] else "min"
    if tag.kind == "aggregate" and column.kind in ("date", "other") and not column.is_duration:
        raise UnreadableError(f"{column.name} does not hold numbers, so it has no {AGGREGATES[function]}.")
    if tag.kind == "aggregate" and column.kind == "text":
        texts = column.cells.reset_index(drop=True).dropna().astype(str)
        for row, text in texts[~texts.str.fullmatch(r" *-?\d+(\.\d+)? *")].head(1).items():
            fault = f"row {row + 1} holds “{text[:40]}”, which is not a number"
            raise UnreadableError(f"{column.name} has no {AGGREGATES[function]}: {fault}.")
    return Term(column, function)


def _count(reading: Reading, match: Match) -> list[Tag] | Tag | None:
    if any(tag.value != "sum" for tag in match.all("aggregate")):
        return None
    if not match.has("count") and {"value", "values"}.intersection(match.tags[-1].lead):
        return None  # "The total value of the orders" is not their number.
    if not match.has("column"):
        is_distinct = match.has("distinct") and reading.table.label and not reading.table.label.is_unique
        return Tag("term", Term(reading.table.label, "count") if is_distinct else ROWS)
    column = reading.column(match["column"])
    if match.has("distinct"):
        return Tag("term", Term(column, "count"))
    is_its_own_group = any(one.kind == "by" and other.value is column for one, other in pairwise(reading.tags))
    if is_its_own_group or (column.is_id and column.is_unique):
        return Tag("term", ROWS)
    if match["column"].lead or (match["count"].value == "count" and column.is_quantity):
        return [Tag("term", ROWS, match["count"].text), match["column"]]
    if column is reading.table.label and column.is_mostly_unique:
        if not column.is_unique:
            reading.guesses.append(f"Rows were counted, though some share a {column.name}.")
        return Tag("term", ROWS)
    return Tag("term", Term(column, "count"))


def _period_of_column(reading: Reading, match: Match) -> list[Tag] | None:
    column = match["column"]
    dates = [one for one in (column.value, *column.rivals) if one.kind == "date"]
    if not dates:
        return None
    term = Term(reading.one_of(dates, column.text), match["period"].value)
    return [*match.all("by"), Tag("term", term, match.text, match.tags[0].lead)]


def _period(reading: Reading, match: Match) -> list[Tag]:
    period = match["period"]
    columns = reading.table.columns
    ready_made = [column for column in columns if column.is_year and period.value == "year"]
    ready_made += [column for column in columns if column.words == ("month",) and period.value == "month_number"]
    dates = [column for column in columns if column.kind == "date"]
    term = Term(reading.one_of(ready_made or dates, period.text), "" if ready_made else period.value)
    is_group = period.text.lower().endswith(("ly", "al"))
    return [*[Tag("by", "by")] * is_group, replace(period, kind="term", value=term)]


def _read_order(reading: Reading) -> None:
    """Set the query's order and limit. A superlative that ranks nothing becomes an aggregate."""
    reading.rewrite("(sort by | extreme) (aggregate | unknown)", _by_the_figure)
    reading.rewrite("extreme (term | table)? (extreme term? | first)", _from_to)
    reading.rewrite("extreme table by term", _ranked_by)
    reading.rewrite(
        "direction? sort direction? | direction", lambda _, match: replace(match["direction"], kind="sorting")
    )
    reading.rewrite("sorting by term sorting? ((and | comma)* by? term sorting?)+", _sort_by_several)
    reading.rewrite("sorting ((table | rows | file | term | comma | and)* by)? term (comma? sorting)?", _sort_by)
    reading.rewrite("sorting", _sort_listed)
    reading.rewrite("(top | first) number? | number (top | first)?", _limit)
    reading.rewrite("limit? extreme limit? (term | table | rows)?", _superlative)
    reading.rewrite("limit (table | rows | term)? (by? term)?", _top)


def _from_to(reading: Reading, match: Match) -> list[Tag] | None:
    """As in "from the oldest to the youngest" and "highest price first"."""
    first, *later = match.all("extreme", "first")
    if later[0].kind == "extreme" and "to" not in later[0].lead:
        return None
    is_down, scale = first.value
    if match.has("term", "table"):
        term = match["term"].value or ROWS
    elif scale in SCALES and not reading.all("by"):
        column, is_reversed = reading.on_scale(scale, first.text)
        term, is_down = Term(column), is_down != is_reversed
        scale = ""
    else:
        return [Tag("direction", is_down, match.text, guess=scale)]
    return [Tag("direction", is_down, match.text, guess=scale), Tag("by", "by"), Tag("term", term, match.text)]


def _ranked_by(_: Reading, match: Match) -> list[Tag] | None:
    """As in "the largest park by area"."""
    extreme, table, by, term = match.tags
    if by.text != "by" or term.value.kind != "number" or extreme.text.lower() in COUNTING:
        return None
    return [table, replace(extreme, lead=("with",)), term]


def _by_the_figure(reading: Reading, match: Match) -> list[Tag] | None:
    """As in "sorted by that total" and "the largest total first"."""
    figures = [tag for tag in reading.all("term") if tag.value.is_aggregate]
    is_figure = match.has("aggregate") or match["unknown"].value == "number"
    return [*match.tags[:-1], replace(figures[0], text=match.text)] if is_figure and len(figures) == 1 else None


def _is_descending(reading: Reading, term: Term, markers: list[Tag]) -> bool:
    marker = next((marker for marker in markers if marker.value is not None), None)
    if marker is None:
        return markers[0].text.lower().startswith("rank")
    return bool(marker.value) != (marker.guess == "age" and term.is_time)


def _sort_by_several(reading: Reading, match: Match) -> list[Tag] | None:
    """As in "sorted by city, then by price descending"."""
    later = match.all("term")[1:]
    is_listed = match.has("and", "comma") or any("then" in tag.lead for tag in match.tags)
    if not is_listed or match.after.kind not in ("nothing", "stop") or any(set(tag.lead) - _THEN for tag in later):
        return None
    for tag, after in pairwise([*match.tags, match.after]):
        if tag.kind == "term":
            markers = [after, match.tags[0]] if after.kind == "sorting" else match.tags[:1]
            reading.query.order.append((tag.value, _is_descending(reading, tag.value, markers)))
    return []


def _sort_by(reading: Reading, match: Match) -> list[Tag] | None:
    term = match.all("term")[-1]
    if not match.has("by") and "of" not in term.lead and "on" not in term.lead:
        return None
    ends_in_a_term = reading.tags[-1].kind == "term" and match.after is reading.tags[-2]
    if "then" in match.after.lead or (match.after.kind in ("and", "comma") and ends_in_a_term):
        raise UnreadableError("To sort by several columns, end the goal with “sorted by A, then B”.")
    reading.query.order.append((term.value, _is_descending(reading, term.value, match.all("sorting"))))
    return [tag for tag in match.tags if tag is not term and tag.kind in ("table", "rows", "term")]


def _sort_listed(reading: Reading, match: Match) -> list[Tag] | None:
    """With no "by", it is about the column just named, the only one, or the measure."""
    terms = [tag.value for tag in reading.all("term")]
    if reading.query.order and match["sorting"].value is not None:
        if match.before.kind == "term" and match.before.value != reading.query.order[-1][0]:
            return None
        reading.query.order[-1] = (reading.query.order[-1][0], match["sorting"].value)
        return []
    is_by_letters = "alpha" in match.text.lower() or "lexi" in match.text.lower()
    fitting = [term for term in terms if (term.kind == "text" if is_by_letters else term.is_measure)] or terms
    if len(fitting) > 1 and match.before.value not in fitting:
        return None
    term = match.before.value if len(fitting) > 1 else next(iter(fitting), None)
    term = term or (reading.table.label and is_by_letters and Term(reading.table.label))
    if not term:
        return None
    reading.query.order.append((term, _is_descending(reading, term, match.tags)))
    return []


def _limit(reading: Reading, match: Match) -> Tag | None:
    count = match["number"].value if match.has("number") else 1
    is_ranked = match.has("top", "first") or match.counts("extreme")
    is_ranked |= match.before.kind == "extreme" and not match.tags[0].lead
    is_ranked |= match.counts("table", "rows", "term") and bool(reading.all("extreme") or reading.query.order)
    is_ranked &= match.before.value != "each" and not (match.has("number") and match["number"].lead[-1:] == ("in",))
    if not is_ranked or type(count) is not int or count < 1 or match.tags[0].kind == match.tags[-1].kind == "first":
        return None
    is_summarised = reading.all("extreme") or any(tag.value.is_aggregate for tag in reading.all("term"))
    if match.has("first") and is_summarised and not reading.query.order:
        raise UnreadableError(f"It cannot work on only the “{match.text}” rows.")
    return Tag("limit", (count, match["top"].value))


def _superlative(reading: Reading, match: Match) -> list[Tag] | None:
    extreme, noun = match["extreme"], match.tags[-1]
    is_down, scale = extreme.value
    is_count = extreme.text.lower() in COUNTING
    term = noun.value if noun.kind == "term" else None
    kept = [noun] if noun.kind in ("term", "table", "rows") else []
    if scale == "often":
        term = ROWS
    elif scale and not (term and term.kind != "text" and (term.is_time or scale != "time") and not noun.lead):
        column, is_reversed = reading.on_scale(scale, extreme.text)
        term, is_down = Term(column), is_down != is_reversed
    elif noun.kind in ("table", "rows"):
        if is_count:
            term, kept = ROWS, []
        else:
            term = Term(reading.on_scale("size", extreme.text)[0])
            if sum(column.is_quantity for column in reading.table.columns) > 1:
                reading.guesses.append(f"“{extreme.text}” was taken to be about {term}.")
    elif term is None:
        if match.before.kind != "term":
            return None
        term = match.before.value
        if term.column and not (term.is_aggregate or term.column.is_quantity):
            if not is_count:
                return None
            term = ROWS  # As in "which maker has the most", of the rows that a condition has left.
    else:
        is_down = is_down != (scale == "age" and term.is_time)
        if not term.is_aggregate and term.kind == "text" and is_count:
            term = Term(term.column, "count")
        if not _ranks_rows(reading, match, term):
            return [Tag("term", Term(term.column, "max" if is_down else "min"), match.text, extreme.lead)]
        kept = []
    if term.kind == "text":
        raise UnreadableError(f"{term} holds text. Say by what it is “{extreme.text}”, such as a total or a count.")
    if reading.query.order:
        raise UnreadableError(f"It cannot tell how “{match.text}” goes with the other ordering.")
    limits = reading.all("limit")
    reading.query.order = [(term, is_down)]
    reading.query.limit = limits[0].value[0] if limits and limits[0].value[0] > 1 else None
    reading.query.keeps_ties = not reading.query.limit
    return [*kept, Tag("ranked", term, match.text)]


def _ranks_rows(reading: Reading, match: Match, term: Term) -> bool:
    """The car with the highest price is a row, and the highest price is a number."""
    if term.is_aggregate or term.function or reading.all("limit", "which"):
        return True
    is_owned = bool(OWNING.intersection(match.tags[0].lead)) or match.before.kind == "unknown"
    is_after_noun = match.before.kind in ("term", "table", "rows") and not match.before.text.endswith("ly")
    return (is_owned and match.before.kind != "nothing") or is_after_noun


def _top(reading: Reading, match: Match) -> list[Tag] | None:
    """As in "the top 5 cars by horsepower"."""
    count, is_down = match["limit"].value
    query, rest = reading.query, match.tags[1:]
    directions = {tag.value for tag in reading.first_tags if tag.kind == "direction"}
    is_turned = is_down is not None and (not is_down) in directions
    has_two_orders = query.order and match.has("by") and rest[-1].value != query.order[0][0]
    if is_turned or has_two_orders or len(reading.all("limit")) > 1:
        raise UnreadableError(f"It cannot tell how “{match.text}” goes with the other ordering.")
    if query.order or is_down is None:
        query.limit = None if query.keeps_ties else count
        query.order = [
            (term, is_down if is_down is not None and not reading.all("ranked") else was) for term, was in query.order
        ]
        return rest if query.order or not match.has("by") else None
    measure = rest[-1] if rest and rest[-1].kind == "term" else None
    if measure is None or measure.value.kind == "text":
        measures = [tag.value for tag in reading.all("term") if tag.value.is_aggregate]
        if len(measures) != 1 or match.has("by"):
            return None
        query.order, query.limit = [(measures[0], is_down)], count
        return rest
    query.order, query.limit = [(measure.value, is_down)], count
    return [*(tag for tag in rest[:-1] if tag.kind != "by"), Tag("ranked", measure.value, match.text)]
