"""The rules that find a goal's conditions: on numbers and dates, and then on texts and flags."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

from sqlglot import exp

from urirepair_magic.core.planning.words import listed
from urirepair_magic.packs.tables.planning.conditions import (
    against,
    among,
    comparable,
    comparison,
    filter_tag,
    is_year,
    negated,
    read_months,
)
from urirepair_magic.packs.tables.planning.lexicon import OWNING
from urirepair_magic.packs.tables.planning.query import ROWS, Filter, Term, call, identifier, literal
from urirepair_magic.packs.tables.planning.reading import Match, Reading, UnreadableError
from urirepair_magic.packs.tables.planning.table import Column
from urirepair_magic.packs.tables.planning.tagging import Tag

_COPULAS = {"is", "was", "are", "were", "either", "of", "as"}
_SUBJECT = "(column | term | count (table | rows)?)"
_ENDS = {
    "from": {"source", "origin", "from", "departure", "sender"},
    "to": {"dest", "destination", "to", "arrival", "target", "recipient"},
}
_MARKS_OF_A_GAP = ("NA", "NaN", "null", "missing", "unknown", "blank", "empty")


def read_filters(reading: Reading) -> None:
    """Leave a tag of the kind `filter` for each."""
    groups = _named_groups(reading)
    # Texts to search for come first, before another rule can take their words.
    reading.rewrite("column? not? like+ (text | value | unknown) column? | column? not? (text | unknown) column", _like)
    reading.rewrite("text", _quoted_value)
    reading.rewrite("(missing | and) value", _without_value)
    reading.rewrite("number orMore | number (column | table | rows) orMore", _or_more)
    read_months(reading)
    reading.rewrite("between (number | date) and (number | date) | between? (number number | date date)", _range)
    reading.rewrite("(column | term)? compare (aggregate | term)", _against_average)
    reading.rewrite("compare column number", lambda _, match: [match["column"], match["compare"], match["number"]])
    reading.rewrite("(compare number | range) (column | table | rows)", _amount_first)
    reading.rewrite(f"{_SUBJECT} which? not? (compare (number | date) | range)", _subject_first)
    reading.rewrite("period? not? (compare (number | date) | range)", _no_subject)
    reading.rewrite("column not? number ((comma? (or | and) | comma) number)*", _equals_number)
    reading.rewrite(
        "period? not? (number | date | month) ((comma? (or | and) | comma) (number | date | month))*", _when
    )
    reading.rewrite("number column", _number_first)
    reading.rewrite("column compare column", _against_column)
    reading.rewrite("filter (and | or) table? compare number", _same_subject)
    reading.rewrite("(column which? not? compare? | not column?)? named? value column?", _equals_value)
    reading.rewrite("not? missing column | column not? missing", _missing)
    reading.rewrite("not? column", _switch)
    _restore_groups(reading, groups)
    reading.rewrite("column filter", _when_it_happened)


def _or_more(_: Reading, match: Match) -> list[Tag]:
    sign = Tag("compare", (match["orMore"].value, ""), match["orMore"].text, match["number"].lead)
    return [sign, *match.tags[:-1]]


def _range(_: Reading, match: Match) -> Tag | None:
    low, high = match.all("number", "date")
    digits = re.match(r"[$€£]?([\d.]+)\s?[a-zA-Z]", high.text)
    if digits and low.kind == "number" and low.value <= float(digits[1]):
        raise UnreadableError(f"It is not clear where “{match.text}” starts. Write both ends in full.")
    is_range = low.kind == high.kind and (match.has("and") or (high.lead == ("to",) and low.value <= high.value))
    return Tag("range", sorted([low.value, high.value])) if is_range else None


def _bounded(term: Term, match: Match) -> Tag:
    if match.has("range"):
        term, (low, high) = comparable(term, *match["range"].value)
        expression = exp.Between(this=term.expression, low=literal(low), high=literal(high))
        return filter_tag(Filter(term, expression, f"{term} is from {low} to {high}", term.is_aggregate), match)
    return filter_tag(comparison(term, match["compare"].value[0], match.all("number", "date")[0].value), match)


def _amounts(match: Match) -> list[Any]:
    return list(match["range"].value) if match.has("range") else [tag.value for tag in match.all("number", "date")]


def _against_average(reading: Reading, match: Match) -> list[Tag] | None:
    (sign, scale), other = match["compare"].value, match.tags[-1]
    first = match.tags[0]
    if other.kind == "term":
        column, function = other.value.column, other.value.function
    elif scale:
        column, is_reversed = reading.on_scale(scale, match["compare"].text)
        function, sign = other.value, {">": "<", "<": ">"}[sign] if is_reversed else sign
    elif first.kind == "column":
        column, function = reading.column(first), other.value
    else:
        return None
    is_subject = first.kind == "column" and first.value is column
    is_other_quantity = first.kind == "term" or (first.kind == "column" and first.value.is_quantity and not is_subject)
    if function not in ("avg", "median") or column.kind != "number" or is_other_quantity:
        return None
    average = Term(column, function)
    overall = exp.select(average.expression).from_(exp.Table(this=identifier(reading.table.name))).subquery()
    condition = against(Term(column), sign, overall, f"{average} of all rows")
    return [*[first] * (first.kind == "column" and not is_subject), Tag("filter", condition, match.text)]


def _amount_first(reading: Reading, match: Match) -> Tag | None:
    """As in "more than 4 cylinders" and "at least two orders"."""
    noun = match.tags[-1]
    if noun.lead not in ((), ("of",), ("in",)) or (noun.lead and noun.kind != "column"):
        return None
    if noun.kind != "column":
        return _bounded(ROWS, match)
    column = reading.column(noun)
    if column.is_quantity:
        return _bounded(Term(column), match)
    return None if noun.lead or column.is_time else _bounded(Term(column, "count"), match)


def _subject_first(reading: Reading, match: Match) -> Tag | None:
    subject, amount = match.tags[0], _amounts(match)[0]
    term = Term(reading.column(subject)) if subject.kind == "column" else subject.value
    term = ROWS if subject.kind == "count" else term
    is_moment = isinstance(amount, date) or is_year(amount)
    scale = match["compare"].value[1] if match.has("compare") else ""
    is_listed = match.before.kind in ("nothing", "comma", "and", "by") and match.has("range") and is_moment
    if term.kind == "text" or (is_moment and (scale == "time" or is_listed or term.is_aggregate) and not term.is_time):
        return None
    may_be_years = match.has("range") and all(map(is_year, _amounts(match))) and not term.is_time
    if may_be_years and any(column.is_time for column in reading.table.columns):
        is_of_subject = bool(OWNING.intersection(subject.lead))
        reading.guesses.append(f"The range was taken for {f'values of {term}' if is_of_subject else 'years'}.")
        if not is_of_subject:
            return None
    if scale not in ("", "time") and term.column is not reading.on_scale(scale, match["compare"].text)[0]:
        return None
    return _bounded(term, match)


def _no_subject(reading: Reading, match: Match) -> Tag | None:
    amount = _amounts(match)[0]
    sign, scale = match["compare"].value if match.has("compare") else ("", "")
    if _has_another_period(match, "day" if isinstance(amount, date) else "year"):
        return None
    are_years = all(map(is_year, _amounts(match))) and scale in ("", "time") and (scale or not sign or "=" in sign)
    if isinstance(amount, date) or are_years:
        return _bounded(Term(_time_column(reading, match, amount)), match)
    if not scale:
        return None
    column, is_reversed = reading.on_scale(scale, match["compare"].text)
    return None if is_reversed or column.is_time else _bounded(Term(column), match)


def _has_another_period(match: Match, unit: str) -> bool:
    """In "the year 2013" the period is part of the condition, and in "which month of 2013" it is not."""
    return match.has("period") and (match["period"].value != unit or match.before.kind == "which")


def _time_column(reading: Reading, match: Match, moment: Any) -> Column:
    columns = reading.table.columns
    years = [column for column in columns if column.is_year and is_year(moment)]
    return reading.one_of([*years, *(column for column in columns if column.kind == "date")], match.text)


def _equals_number(reading: Reading, match: Match) -> Tag | None:
    tag, numbers = match["column"], match.all("number")
    is_next = _COPULAS.issuperset(numbers[0].lead) or (tag.value.is_time and numbers[0].lead == ("in",))
    if not is_next or match.counts("extreme", "bins"):
        return None
    if match.after.kind in ("column", "table", "rows") and not match.after.lead:
        return None
    column, values = reading.column(tag), [number.value for number in numbers]
    if column.kind == "text":
        is_known = all(column in reading.values.find(number.text) for number in numbers)
        return filter_tag(among(Term(column), [number.text for number in numbers]), match) if is_known else None
    if column.is_quantity and numbers[0].lead == ("of",) and is_year(values[0]):
        return None
    return filter_tag(among(*comparable(Term(column), *values)), match)


def _when(reading: Reading, match: Match) -> Tag | None:
    moments = match.all("number", "date", "month")
    values = [tag.value for tag in moments]
    if len({tag.kind for tag in moments}) > 1 or match.before.kind in ("top", "first", "bins", "compare", "between"):
        return None
    if _has_another_period(match, {"number": "year", "date": "day", "month": "month"}[moments[0].kind]):
        return None
    if match.has("month"):
        return filter_tag(among(_month_term(reading, match), values), match)
    is_amount = match.counts("bins", "extreme") or (match.after.kind == "column" and not moments[0].lead)
    if match.has("number") and (is_amount or not all(map(is_year, values))):
        return None
    return filter_tag(among(*comparable(Term(_time_column(reading, match, values[0])), *values)), match)


def _when_it_happened(_: Reading, match: Match) -> list[Tag] | None:
    """In "invoices due in March", the due date is not asked for."""
    column, condition = match.tags
    is_subject = column.value.is_time and column.value is condition.value.term.column
    return [condition] if is_subject and match.before.kind in ("table", "rows", "term", "filter") else None


def _month_term(reading: Reading, match: Match) -> Term:
    columns = reading.table.columns
    dates = [column for column in columns if column.kind == "date"]
    months = [column for column in columns if column.words == ("month",) and column.kind == "number"]
    if not dates and months and months[0].sample.between(1, 12).all():
        return Term(months[0])
    return Term(reading.one_of(dates, match.text), "month_number")


def _number_first(reading: Reading, match: Match) -> Tag | None:
    """As in "with 8 cylinders". In "top 3 prices", the number is a limit."""
    number, tag = match.tags
    is_limit = match.before.kind in ("top", "first", "extreme", "bins") or number.lead[-1:] == ("the",)
    if tag.lead or is_limit or not tag.value.is_quantity:
        return None
    return Tag("filter", among(Term(reading.column(tag)), [number.value]))


def _against_column(reading: Reading, match: Match) -> Tag | None:
    first, second = (Term(reading.column(tag)) for tag in match.all("column"))
    sign, scale = match["compare"].value
    are_alike = first != second and first.kind == second.kind and (first.kind != "text" or sign == "<>")
    if not are_alike or scale not in ("", "time"):
        return None
    return Tag("filter", against(first, sign, second.expression, str(second)))


def _same_subject(_: Reading, match: Match) -> list[Tag] | None:
    """As in "a price above 10 and below 20"."""
    term, (sign, scale) = match["filter"].value.term, match["compare"].value
    if term.kind != "number" or scale:
        return None
    return [*match.tags[:2], Tag("filter", comparison(term, sign, match["number"].value), match.text)]


def _named_groups(reading: Reading) -> list[tuple[Tag, Tag]]:
    """Each column after "by", with the tag before it."""
    groups, is_listed = [], False
    for before, tag, after in zip(reading.tags, reading.tags[1:], reading.tags[2:], strict=False):
        is_listed = before.kind == "by" or (is_listed and "and" in (before.kind, tag.kind))
        is_one_value = after.kind in ("value", "text", "number") and not after.lead  # As in "by maker Ford".
        if is_listed and tag.kind in ("column", "period") and not is_one_value:
            groups.append((before, tag))
    return groups


def _restore_groups(reading: Reading, groups: list[tuple[Tag, Tag]]) -> None:
    """Put back each group that a condition has taken, as in "by year from 2010 to 2012"."""
    for before, group in groups:
        at = next((at + 1 for at, tag in enumerate(reading.tags[:-1]) if tag is before), None)
        if at is None or reading.tags[at].kind != "filter":
            continue
        if before.kind == "and":
            if group.kind == "column" and (group.value.is_continuous or "is" in reading.words):
                continue  # As in "by region and price above 10".
            reading.guesses.append(f"“{group.text}” was taken both for a group and for a condition.")
        reading.tags.insert(at, group)


def _like(reading: Reading, match: Match) -> list[Tag] | None:
    wanted, modes = match.all("text", "value", "unknown")[0], [tag.value for tag in match.all("like")]
    place = match.tags[-1] if match.tags[-1].kind == "column" and "in" in match.tags[-1].lead else None
    is_announced = any(tag.text.lower() in ("substring", "word", "string", "phrase") for tag in match.all("like"))
    is_announced |= bool(modes) and match.tags[0].kind == "column" and match.after.kind in ("nothing", "stop")
    is_text = wanted.kind != "unknown" or wanted.text.istitle() or is_announced or (modes and len(wanted.text) == 1)
    is_inside = modes or (place and {"the", "its", "their"}.intersection(place.lead))
    if not (is_text and is_inside):
        return None
    first = match.tags[0] if match.tags[0].kind == "column" else None
    is_subject = first and (not place or first.value in (place.value, *place.rivals) or not first.is_whole)
    named = first if first and is_subject and not (place and place.is_whole and first.is_whole) else place
    text, mode = wanted.text.strip("\"'“”‘’"), next((mode for mode in modes if mode != "contains"), "contains")
    texts = [tag for tag in reading.all("column") if tag.value.kind == "text"]
    if named is None and len(texts) == 1:
        named = texts[0]
        reading.guesses.append(f"{wanted.text} was looked for in {named.value.name}.")
    if named is None or named.value.kind != "text":
        raise UnreadableError(f"It is not clear which column should hold {wanted.text}.")
    term = Term(named.value if named.rivals and _only_holder(reading, named, text) else reading.column(named))
    expression = call(mode, call("lower", term.expression), literal(text.lower()))
    condition = Filter(term, expression, f"{term} {mode.replace('_', ' ')} “{text}”, in any case")
    is_asked_for = match.before.kind in ("nothing", "which", "distinct") and not OWNING.intersection(match.tags[0].lead)
    kept_before = [first] if first and (is_asked_for or not is_subject) else []
    kept_after = [match.tags[-1]] if match.tags[-1].kind == "column" and not place else []
    return [*kept_before, filter_tag(condition, match), *kept_after]


def _only_holder(reading: Reading, named: Tag, text: str) -> bool:
    return {column for column, _ in reading.values.containing(text)} & {named.value, *named.rivals} == {named.value}


def _quoted_value(reading: Reading, match: Match) -> Tag:
    """In a file of which only the start was read, a value may lie further down."""
    text, column = match["text"].value, match.before
    found = reading.values.find(text)
    if not (found or reading.table.is_whole) and column.kind == "column":
        found = {reading.column(column): [text]}
    if not found:
        raise UnreadableError(f"No column of {reading.table.source} has the value {match.text}.", is_final=True)
    return Tag("value", {column: [text] if text in values else values for column, values in found.items()})


def _without_value(_: Reading, match: Match) -> list[Tag] | None:
    """As in "without Lamp" and "everything but Lamp"."""
    word, value = match.tags
    is_left_out = word.text.lower() in ("without", "no") or (word.text.lower() == "but" and not value.lead)
    return [replace(word, kind="not"), value] if is_left_out else None


def _equals_value(reading: Reading, match: Match) -> list[Tag] | None:
    value, sign = match["value"], match["compare"].value
    if sign and sign[0] not in ("=", "<>"):
        return None
    at = match.tags.index(value)
    before, after = ([tag for tag in tags if tag.kind == "column"] for tags in (match.tags[:at], match.tags[at:]))
    beside = [*before, *(tag for tag in after if not tag.lead)]
    naming = [tag for tag in beside if value.value.keys() & {tag.value, *tag.rivals}]
    if match.tags[0].kind == "not" and before and before[0] not in naming:
        return None  # In "not paid in the north", the north is not what is denied.
    named = {column for tag in naming for column in (tag.value, *tag.rivals)}
    column = _holder(reading, match, [column for column in value.value if column in named or not named])
    values = value.value.get(column) or next(iter(value.value.values()))
    condition = among(Term(column), values)
    if not reading.table.is_whole:  # Further down, it may be written in another case.
        lowered = dict.fromkeys(value.lower() for value in values)
        condition = condition._replace(expression=call("lower", Term(column).expression).isin(*map(literal, lowered)))
    condition = filter_tag(condition, match).value
    condition = negated(condition) if sign and sign[0] == "<>" else condition
    first = match.tags[0] if not before or before[0] in naming else value
    found = replace(first, kind="filter", value=condition, text=value.text, rivals=())
    return [*(tag for tag in before if tag not in naming), found, *(tag for tag in after if tag not in naming)]


def _holder(reading: Reading, match: Match, holders: list[Column]) -> Column:
    """The column that a value is meant to be in. "From" and "to" choose between a source and a destination."""
    ends = {end: [one for one in reading.table.columns if words & set(one.words)] for end, words in _ENDS.items()}
    lead = {word for tag in match.tags for word in tag.lead}
    is_arriving = bool(lead & {"to", "into"}) or match.before.text.lower().startswith(("arriv", "land"))
    are_ends = all(len(columns) == 1 for columns in ends.values()) and {*holders} <= {*ends["from"], *ends["to"]}
    if are_ends and (is_arriving or "from" in lead):
        return ends["to" if is_arriving else "from"][0]
    if len(holders) == 1:
        return holders[0]
    asked_for = {tag.value for tag in reading.tags if tag.kind == "column"}
    others = [column for column in holders if column not in asked_for] or holders
    if len(others) > 1 and reading.table.label not in others:
        names = listed([column.name for column in others], "or")
        raise UnreadableError(f"{match['value'].text} could be a value of {names}.", is_final=True)
    column = next((column for column in others if column is reading.table.label), others[0])
    reading.guesses.append(f"{match['value'].text} was looked for in {column.name}, though other columns have it too.")
    return column


def _missing(reading: Reading, match: Match) -> Tag | None:
    if match.tags[-1].kind == "missing" and match.after.kind == "table":
        return None  # As in "cities with no station".
    term = Term(reading.column(match["column"]))
    column = match["column"].value
    marks = [value for mark in _MARKS_OF_A_GAP for value in reading.values.find(mark).get(column, ())]
    is_no = match["missing"].text.lower() in ("no", "without")
    if column.yes is not None and (is_no or not column.cells.hasnans):
        return filter_tag(negated(among(term, [column.yes])), match)
    if is_no:
        if term.kind == "number":
            raise UnreadableError(f"“{match.text}” could mean zero or missing.", is_final=True)
        if not (marks or column.cells.hasnans):
            raise UnreadableError(f"It is not clear what “{match.text}” means, as no {column.name} is missing.")
    is_null = term.expression.is_(exp.Null())
    expression = exp.or_(is_null, among(term, marks).expression) if marks else is_null
    if marks:
        reading.guesses.append(f"In {column.name}, {listed(marks)} was taken to mean missing.")
    return filter_tag(Filter(term, expression, f"{term} is missing"), match)


def _switch(reading: Reading, match: Match) -> Tag | None:
    """As in "the passengers who survived", "abandoned dogs" and "how many smokers"."""
    tag = match["column"]
    column: Column = tag.value
    is_after_rows = match.before.kind in ("table", "rows", "which")
    is_before_rows = match.after.kind == "table" and not match.after.lead
    is_counted = match.before.kind == "count" and match.before.value != "count"
    is_noun = tag.text.lower() == f"{column.name.lower()}s" and match.before.kind not in ("by", "distinct")
    is_owned = "with" in tag.lead and match.after.kind not in ("axis", "color", "facet")
    if column.yes is None or tag.rivals or not (is_after_rows or is_before_rows or is_counted or is_noun or is_owned):
        return None
    return filter_tag(among(Term(column), [column.yes]), match)
