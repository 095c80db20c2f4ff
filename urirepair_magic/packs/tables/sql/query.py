"""A query from its fields to its result, with a remark on whatever may not mean what it seems to."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import datetime
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from urirepair_magic.core.document.sql import quoted
from urirepair_magic.core.routes.reads import note_unwatched
from urirepair_magic.packs.tables.frames import MOST_ROWS, from_relation, refuse_too_many_rows
from urirepair_magic.packs.tables.sql.engine import explained, kept_open, one_query, open_sealed
from urirepair_magic.packs.tables.sql.interrupts import interruptibly
from urirepair_magic.packs.tables.sql.objects import originals_in, restored, stand_in_for_objects
from urirepair_magic.packs.tables.sql.parameters import split_fields, without_quotes
from urirepair_magic.packs.tables.sql.remarks import blank_remarks, split_groups
from urirepair_magic.packs.tables.sql.tables import Source, has_own_order, register, source_of
from urirepair_magic.packs.tables.versions import IS_OLD_DUCKDB, parameter_for_duckdb, rounding_remarks

_READS_CLOCK = re.compile(
    r"\b(now|today|ago|age|get_current_\w+|transaction_timestamp)\s*\("
    r"|\b(current_(date|time|timestamp)|(current_)?localtime(stamp)?)\b",
    re.IGNORECASE,
)
_DRAWS = re.compile(r"\b(random|uuid\w*|gen_random_uuid)\s*\(|\b(using\s+sample|tablesample)\b", re.IGNORECASE)
_ZONED = "TIMESTAMP WITH TIME ZONE"
_WHOLE_DIVISION = re.compile(r"//|%|\bmod\b", re.IGNORECASE)
_CHOOSES_ZONE = re.compile(r"\bat\s+time\s+zone\b|\btimezone\s*\(", re.IGNORECASE)
_COMPARES_ORDER = re.compile(r"[<>]|\bbetween\b", re.IGNORECASE)
_DIVISION = """
    CREATE TEMP MACRO "/"(a, b) AS
    CASE WHEN isnan(TRY_CAST(system.main."/"(a, b) AS DOUBLE)) THEN NULL ELSE system.main."/"(a, b) END
"""
"""In pandas 0/0 is a missing value. In DuckDB it would be NaN, which is greater than every number."""

Columns = list[tuple[str, Any]]
"""Those of all the tables, each with its name."""


def select(sql: str, fields: Mapping[str, Any], *, with_rows: bool = True) -> tuple[pd.DataFrame, list[str]]:
    """The result, and the remarks on it. Raises `StepError`."""
    given, parameters = split_fields(sql, fields)
    parameters = {name: parameter_for_duckdb(value) for name, value in parameters.items()}
    with ExitStack() as query:
        sources = {name: source_of(name, table, query) for name, table in given.items()}
        objects = stand_in_for_objects(sources)
        columns = [(str(name), column) for source in sources.values() for name, column in source.head.items()]
        zone, remarks = _zone_for(sql, columns)
        if _READS_CLOCK.search(bare := without_quotes(sql)) or _DRAWS.search(bare):
            note_unwatched("Its SQL reads the clock or draws at random.")
        in_memory = sum(len(source.data) for source in sources.values() if not source.is_lazy)
        files = [file for source in sources.values() for file in source.files]
        database = query.enter_context(open_sealed(zone, files) if with_rows else kept_open(zone).cursor())

        def run() -> tuple[pd.DataFrame, list[str]]:
            for name, source in sources.items():
                register(database, name, source)
            statement = one_query(database, sql)
            if not with_rows:
                return _fetch(database.sql(f"FROM ({statement}) LIMIT 0", params=parameters or None), zone, {}), []
            if "/" in bare:
                database.execute(_DIVISION)
            ordered, about_order = _in_own_order(statement, columns, parameters)
            rows = database.sql(f"FROM ({ordered}) LIMIT {max(in_memory, MOST_ROWS) + 1}", params=parameters or None)
            if any(source.is_lazy for source in sources.values()):  # Counting here takes less room than in pandas.
                rows.create("the result")
                _refuse_too_many(rows := database.sql('FROM "the result"'), in_memory)
            result = _fetch(rows, zone, originals_in(database, statement, rows, objects))
            _refuse_too_many(result, in_memory)
            mixed = [column.name for column in objects if column.mixes_text_and_numbers]
            return result, [*_remarks(result, database, statement, sources, parameters, mixed), *about_order]

        try:
            result, more = interruptibly(run, database.interrupt)
        except duckdb.Error as error:
            raise explained(error, sql, sources) from None
    own_names = {name: own for source in sources.values() for name, own in source.renamed.items()}
    return result.rename(columns=own_names) if own_names else result, [*more, *remarks]


def _in_own_order(sql: str, columns: Columns, parameters: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The statement, so that it compares an ordered category with a label by their order. And where it cannot."""
    ordered = {name: column.cat.categories for name, column in columns if has_own_order(column) and column.cat.ordered}
    labels = {name.lower(): set(own) for name, own in ordered.items() if own.inferred_type == "string"}
    if labels and _COMPARES_ORDER.search(without_quotes(sql)):
        from urirepair_magic.packs.tables.sql.syntax import with_typed_labels

        typed = with_typed_labels(sql, labels, parameters)
        sql, labels = typed or sql, labels if typed else {}
    unordered = (name for name in ordered if name.lower() not in labels and _names(sql, name))
    return sql, [f"SQL compares the values of {name!r} as they are, and not in its own order." for name in unordered]


def _refuse_too_many(result: Any, given: int) -> None:
    """A result with no more rows than the query was `given` in memory is never too large."""
    if len(result) > given:
        hint = "Filter or group the rows, or add a LIMIT."
        refuse_too_many_rows(len(result), len(result.columns), "The query's result", "sql", hint)


def _fetch(relation: duckdb.DuckDBPyRelation, zone: str, originals: dict[int, dict[str | None, Any]]) -> pd.DataFrame:
    """The rows as a frame, with times in their zone and originals in the place of stand-ins."""
    zoned = [place for place, kind in enumerate(relation.types) if str(kind) == _ZONED]
    # pandas does not know DuckDB's name for an offset.
    columns = [
        f"timezone('UTC', #{place + 1}) AS {quoted(name)}" if place in zoned else f"#{place + 1} AS {quoted(name)}"
        for place, name in enumerate(relation.columns)
    ]
    texts = [f"#{place + 1}::VARCHAR AS {quoted(f'text {place}')}" for place in originals]
    fetched = from_relation(relation.project(", ".join(columns + texts)))
    table = fetched.iloc[:, : len(columns)]
    for place in zoned:
        table.isetitem(place, table.iloc[:, place].dt.tz_localize("UTC").dt.tz_convert(zone).array)
    for text_place, (place, values) in enumerate(originals.items(), len(columns)):
        table.isetitem(place, restored(table.iloc[:, place], fetched.iloc[:, text_place], values))
    return table


def _remarks(
    result: pd.DataFrame, database: Any, sql: str, sources: Mapping[str, Source], parameters: Any, mixed: list[str]
) -> list[str]:
    def select_there(query: str, given: Mapping[str, Any]) -> pd.DataFrame:
        try:
            return from_relation(database.sql(query, params=given or None))
        except duckdb.Error as error:
            raise explained(error, query, sources) from None

    tables, remarks = {name: source.head for name, source in sources.items()}, blank_remarks(result)
    # Only a text, a division or a column of mixed values is worth loading the parser for.
    if "'" in sql or parameters or mixed or (IS_OLD_DUCKDB and _WHOLE_DIVISION.search(sql)):
        from urirepair_magic.packs.tables.sql.syntax import division_remarks, missed_texts, order_remarks

        remarks += missed_texts(result, database, sql, tables, parameters)
        remarks += division_remarks(sql) + order_remarks(sql, mixed)
    about_groups = split_groups(result, sql, parameters, "duckdb", select_there)
    return [*remarks, *about_groups, *rounding_remarks(tables.values())]


def _zone_for(sql: str, columns: Columns) -> tuple[str, list[str]]:
    """A name such as Europe/Warsaw or an offset such as +05:30, and the remarks on it."""
    zoned = [(name, zone) for name, column in columns for zone in _zones(column)]
    named = [(name, zone) for name, zone in zoned if _names(sql, name)]
    zones = sorted({zone for _, zone in named or zoned})
    if len(zones) == 1:
        durations = [name for name, column in columns if column.dtype.kind == "m"]
        return zones[0], _clock_change_remarks(sql, zones[0], [name for name, _ in named], durations)
    if not zones and _READS_CLOCK.search(without_quotes(sql)):  # Today is the person's own, as it is in pandas.
        return datetime.now().astimezone().isoformat()[-6:], []
    if not named or _CHOOSES_ZONE.search(sql):
        return "UTC", []
    remark = (
        f"The times are in several zones ({', '.join(zones[:5])}), so days and months are those of UTC. "
        f"For another zone, write {named[0][0]} AT TIME ZONE 'Europe/Warsaw', or the like."
    )
    return "UTC", [remark]


def _zones(column: Any) -> list[str]:
    zones = [getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)]
    if column.dtype == object and infer_dtype(column) == "datetime":
        zones = list({id(time.tzinfo): time.tzinfo for time in column.dropna()}.values())
    return [pa.timestamp("us", zone).tz for zone in zones if zone is not None]


def _clock_change_remarks(sql: str, zone: str, times: list[str], durations: list[str]) -> list[str]:
    """To pandas a day has 24 hours. To SQL it is a day of the calendar, which may have 23 or 25."""
    time, either = (rf'(?<!\w)"?(?:{"|".join(map(re.escape, names))})"?(?!\w)' for names in (times, times + durations))
    arithmetic = rf"{time}\s*[-+]\s*(\w+\.)?{either}|{either}\s*\+\s*(\w+\.)?{time}"
    if not times or "/" not in zone or zone.startswith("Etc/") or not re.search(arithmetic, sql, re.IGNORECASE):
        return []
    fact = f"SQL counts the days of {zone} by the calendar, so it is an hour off where the clocks change."
    return [f"{fact} For the time that has passed, write {quoted(times[0])} AT TIME ZONE 'UTC' for each time."]


def _names(sql: str, column: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(column)}(?!\w)", sql, re.IGNORECASE))
