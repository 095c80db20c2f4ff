"""Whatever serves as a table, as a pandas frame: all of it, or its first rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.document.spelling import near_matches
from urirepair_magic.core.document.sql import quoted
from urirepair_magic.core.records.values import column_names, is_handle, is_lazy_table, is_table, is_uniform
from urirepair_magic.core.routes.outcome import StepError

MOST_ROWS, MOST_CELLS = 5_000_000, 100_000_000
"""Of what was not in memory before: a lazy table that is loaded, and a query's result."""

_MOST_LISTED = 60
_FLOAT_DIGITS = 15
_NOT_FOR_DUCKDB = ("extension<pandas", "halffloat", "decimal256")


def as_frame(table: Any, field: str) -> pd.DataFrame:
    """A frame whose columns are named by text. An index that means something becomes its first columns."""
    if is_lazy_table(table) or is_handle(table):
        table = _loaded(table, field)
    elif isinstance(table, list | tuple) and all(isinstance(record, Mapping) for record in table):
        table = _with_axes(from_records(table), table)
    elif isinstance(table, list | tuple) and all(map(is_any_table, table)):  # What a for_each of reads gives.
        table = pd.concat([as_frame(part, field) for part in table], ignore_index=True)
    elif isinstance(table, pd.Series):
        table = table.to_frame()
    elif is_instance(table, "polars", "DataFrame") and not any(kind.is_object() for kind in table.dtypes):
        table = from_arrow(table.to_arrow())
    elif is_arrow(table):
        table = from_arrow(pa.table(table))
    elif is_table(table) and hasattr(type(table), "to_pandas"):
        table = table.to_pandas(integer_object_nulls=True)
    if not isinstance(table, pd.DataFrame):
        message = f"{field} must be a table, but it is a {type(table).__name__}."
        raise StepError(message, "Pass a data frame or a list of records.", field=field, code="invalid_value")
    if any(table.index.names) or not (table.index.empty or pd.api.types.is_integer_dtype(table.index)):
        table = _with_index_as_columns(table)
    names = ("_".join(map(str, label)).strip("_") if isinstance(label, tuple) else str(label) for label in table)
    frame: pd.DataFrame = table.set_axis(distinct(names), axis="columns")
    for name, kind in frame.dtypes.items():
        # What to_period and cut make, and neither DuckDB nor a file can hold. As labels, they keep their order.
        if isinstance(getattr(getattr(kind, "categories", None), "dtype", kind), pd.PeriodDtype | pd.IntervalDtype):
            labels = frame[name].astype("category").cat.rename_categories(str).cat.as_ordered()
            frame[name] = labels.astype("str").where(labels.notna()) if isinstance(kind, pd.PeriodDtype) else labels
    return frame


def _with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A level that a column repeats is left out. Beside another column of its name, it is NAME_index."""
    names = list(table.index.names)
    twins = [name for name in names if name in list(table.columns)]
    copies = [name for name in twins if table.index.get_level_values(name).equals(pd.Index(table[[name]].iloc[:, 0]))]
    if len(copies) == len(names):
        return table.reset_index(drop=True)
    table = table.droplevel([*copies])
    table = table.rename_axis([f"{name}_index" if name in twins else name for name in table.index.names])
    return table.reset_index(allow_duplicates=True)


def is_arrow(table: Any) -> bool:
    return isinstance(table, pa.Table | pa.RecordBatch) or is_instance(table, "pyarrow._dataset", "Dataset")


def is_any_table(value: Any) -> bool:
    """Whether it is a table of any library, in memory or lazy. A list of records is not counted."""
    return is_table(value) or is_arrow(value) or is_lazy_table(value)


def start_of(table: Any, rows: int, field: str = "table") -> pd.DataFrame:
    """The first rows of any table. No more is read of a lazy one."""
    with reading(field):
        if is_instance(table, "duckdb", "DuckDBPyRelation"):
            table = from_relation(table.limit(rows))
        elif is_instance(table, "polars", "LazyFrame"):
            table = (table.head(rows) if rows else table.clear()).collect()
        elif isinstance(table, pa.Table | pa.RecordBatch):
            table = table.slice(0, rows)
        elif hasattr(type(table), "head"):
            table = table.head(rows)
        return as_frame(table, field).head(rows)


@contextmanager
def reading(field: str) -> Iterator[None]:
    """A lazy table's files, connection or expressions may fail, each in its library's own way."""
    try:
        yield
    except StepError:
        raise
    except Exception as error:
        cause = " ".join(str(error).partition("\n\n")[0].split())[:300]
        raise StepError(f"The table {field} cannot be read: {cause}", field=field) from None


def _loaded(table: Any, field: str) -> pd.DataFrame:
    width, hint = len(column_names(table) or ()), "Filter or group it with SQL first."
    if is_handle(table):
        refuse_too_many_rows(len(table), width, field, field, hint)
    frame = start_of(table, most_rows(width) + 1, field)
    refuse_too_many_rows(len(frame), width, field, field, hint)
    return frame


def most_rows(width: int) -> int:
    return min(MOST_ROWS, MOST_CELLS // max(width, 1))


def refuse_too_many_rows(rows: int, width: int, subject: str, field: str, hint: str) -> None:
    if rows > most_rows(width):
        limit = f"{MOST_ROWS:,} rows or {MOST_CELLS:,} cells"
        raise StepError(f"{subject} is too large to load: the limit is {limit}.", hint, field, "limit")


def from_arrow(table: pa.Table) -> pd.DataFrame:
    # Left to itself, pandas turns whole numbers with a gap into floats, and rounds the long ones.
    gapped = {column.type for column in table.columns if column.null_count and pa.types.is_integer(column.type)}
    masked = {kind: pd.api.types.pandas_dtype(str(kind).title().replace("Uint", "UInt")) for kind in gapped}
    frame: pd.DataFrame = table.to_pandas(types_mapper=masked.get)
    for field in table.schema:
        if pa.types.is_dictionary(field.type) and field.name in frame and not table.schema.pandas_metadata:
            labels = frame[field.name].cat
            is_enum = any(b"_PL_ENUM" in key for key in field.metadata or ())  # An old Polars says so only there.
            # Unless they are ordered, Arrow has the labels as they first came, which is no order to sort by.
            in_order = labels.categories if field.type.ordered or is_enum else labels.categories.sort_values()
            frame[field.name] = labels.reorder_categories(in_order, ordered=field.type.ordered or is_enum)
    return frame


def is_scannable(schema: pa.Schema) -> bool:
    """Whether DuckDB finds in such Arrow data the columns that its pandas frame would have."""
    has_plain_types = not any(name in str(kind) for kind in schema.types for name in _NOT_FOR_DUCKDB)
    has_clear_names = len({"", *map(str.lower, schema.names)}) > len(schema.names)
    recorded = schema.pandas_metadata or {}
    # An index that means something needs a name, and a column that stores it.
    unnamed = (own.type for own in schema if own.name.startswith("__index_level_"))
    ranges = (index for index in recorded.get("index_columns", ()) if isinstance(index, dict))
    has_index = all(map(pa.types.is_integer, unnamed)) and not any(index["name"] for index in ranges)
    return has_plain_types and has_clear_names and has_index and len(recorded.get("column_indexes", ())) < 2


def from_relation(relation: Any) -> pd.DataFrame:
    """DuckDB would round long numbers to floats, so those are fetched as text."""
    long = {
        place: kind.id
        for place, kind in enumerate(relation.types)
        if "hugeint" in kind.id or (kind.id == "decimal" and dict(kind.children)["precision"] > _FLOAT_DIGITS)
    }
    casts = (
        f"#{place + 1}{'::VARCHAR' * (place in long)} AS {quoted(name)}" for place, name in enumerate(relation.columns)
    )
    frame: pd.DataFrame = (relation.project(", ".join(casts)) if long else relation).df()
    for place, kind in long.items():
        frame.isetitem(place, _numbers(frame.iloc[:, place].astype("string"), is_whole=kind != "decimal"))
    return frame


def _numbers(texts: Any, *, is_whole: bool) -> Any:
    """As int64 or float64 where that loses no digit, and else as Python's own numbers."""
    if is_whole:
        with suppress(pa.ArrowInvalid):
            return from_arrow(pa.table([pa.array(texts).cast(pa.int64())], ["n"]))["n"]
    elif not texts.str.replace(".", "").str.strip("-0").str.len().gt(_FLOAT_DIGITS).any():
        return pa.array(texts).cast(pa.float64()).to_pandas()
    exact = int if is_whole else Decimal
    return pd.Series([None if pd.isna(text) else exact(text) for text in texts], dtype=object)


def from_records(records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(list(records), dtype=object)
    # Left to itself, pandas turns whole numbers into floats where one is missing, and rounds the long ones.
    gapped = [name for name, column in table.items() if column.hasnans]
    whole = [name for name in gapped if pd.api.types.infer_dtype(table[name]) == "integer"]
    fitting = [name for name in whole if table[name].dropna().abs().max() < 2**63]
    return table.astype(dict.fromkeys(fitting, "Int64")).infer_objects()


def _with_axes(table: pd.DataFrame, records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The rows of a `for_each` keep their items' values as written, where pandas would make 1.0 of 1."""
    if "item" not in table.columns:
        return table
    item = records[0].get("item")
    axes = [column for axis in item for column in (axis, f"item_{axis}")] if isinstance(item, Mapping) else ["item"]
    for name in table.columns.intersection(axes):
        values = [record.get(name) for record in records]
        if not is_uniform(values):
            table[name] = pd.Series(values, dtype=object)
    return table


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number after each repeat."""
    taken: dict[str, None] = {}
    for wanted in names:
        name, number = wanted, 1
        while name in taken:
            number += 1
            name = f"{wanted}_{number}"
        taken[name] = None
    return list(taken)


def no_such(noun: str, name: str, names: Iterable[str], field: str) -> StepError:
    """The failure that a repair needs: the wrong name, the nearest real one, and all of them."""
    real = list(dict.fromkeys(names))
    # A name that differs in its digits is other data (q1 and q2), not a typo.
    near = near_matches(name, [other for other in real if other != name and _digits(other) == _digits(name)], 0.75)
    guess = f"Did you mean {near[0]}? " if len(near) == 1 else ""
    listed = ", ".join(real[:_MOST_LISTED]) + (", …" if len(real) > _MOST_LISTED else ".")
    hint = f"{guess}The {noun}s are: {listed}" if real else f"There are no {noun}s."
    return StepError(f"There is no {noun} {name!r}.", hint, field=field).among(name, real)


def _digits(name: str) -> str:
    return "".join(filter(str.isdigit, name))


def two_spellings(column: Any) -> list[str]:
    """Labels that differ only in case or in spaces around them, as North and NORTH do."""
    labels = column.drop_duplicates().dropna().astype(str)
    keys = labels.str.strip().str.lower()
    return list(labels[keys.isin(keys[keys.duplicated()].head(1))])
