"""A model's answers as typed columns, beside the table's own."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import count
from typing import Any

import pandas as pd

from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.route import Schema
from urirepair_magic.core.routes.schemas import branches, types_of

_DTYPES = {
    frozenset({"boolean"}): ("bool", "boolean"),
    frozenset({"integer"}): ("int64", "Int64"),
    frozenset({"integer", "number"}): ("float64", "float64"),
}
"""For a column that is whole, and for one that lacks a value."""


def all_required(schema: Schema | None) -> Schema | None:
    """Unless the schema says which properties are required, each is. An empty reply would else pass."""
    if isinstance(schema, dict) and "$ref" in schema and "properties" in (target := branches(schema, schema)[0]):
        schema = {name: part for name, part in schema.items() if name != "$ref"} | target
    if isinstance(schema, dict) and isinstance(properties := schema.get("properties"), dict):
        return {"type": "object", **schema, "required": schema.get("required", list(properties))}
    return schema


def taken_names(table: Any, frame: pd.DataFrame) -> list[str]:
    """To assign to the top level of a frame's columns would write over all that is under it."""
    tops = table.columns.get_level_values(0) if isinstance(table, pd.DataFrame) else ()
    return [*frame.columns, *map(str, tops)]


def unused(name: str, taken: Collection[str]) -> str:
    """SQL does not tell the case of a letter."""
    lowered = {other.lower() for other in taken}
    names = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(one for one in names if one not in lowered)


def answer_columns(schema: Schema | None, answers: Sequence[Any], taken: Collection[str]) -> dict[str, pd.Series]:
    """A row with no answer has None. Raises `StepError` rather than write over a column."""
    if not (schema and schema.get("properties")):
        return {unused("response", taken): _typed(answers, schema or {"type": "string"}, schema or {})}
    columns = {}
    for name, wanted in schema["properties"].items():
        if name in taken:
            hint = f"Call the property something else, such as model_{name}."
            raise StepError(f"The table already has a column {name!r}.", hint, "schema", "invalid_value")
        columns[name] = _typed([(answer or {}).get(name) for answer in answers], wanted, schema)
    return columns


def texts(values: Sequence[str | None]) -> pd.Series:
    """In the type that this version of pandas has for text, even if all are missing."""
    return pd.Series(values, dtype=pd.Series(["text"]).dtype)


def with_columns(table: Any, frame: pd.DataFrame, columns: dict[str, pd.Series]) -> Any:
    """A pandas frame keeps its index, and one of Polars its library. `frame` stands for any other table."""
    if is_instance(table, "polars", "DataFrame"):
        return table.hstack([_for_polars(column.rename(name)) for name, column in columns.items()])
    result = (table if isinstance(table, pd.DataFrame) else frame).copy()
    for name, column in columns.items():
        result[name] = column.set_axis(result.index)
    return result


def _for_polars(column: pd.Series) -> Any:
    import polars

    try:
        return polars.from_pandas(column)
    except (ValueError, TypeError, OverflowError):  # Its values are of several types.
        return polars.Series(str(column.name), list(column), dtype=polars.Object)


def _typed(values: Sequence[Any], wanted: Any, root: Schema) -> pd.Series:
    options = [option for option in branches(wanted, root) if option.get("type") != "null"]
    types, formats = frozenset(types_of(options) or ()) - {"null"}, {option.get("format") for option in options}
    try:
        if types in _DTYPES:
            return pd.Series(values, dtype=_DTYPES[types][any(value is None for value in values)])
        if types == {"string"} and formats in ({"date"}, {"date-time"}):
            return _times([value and datetime.fromisoformat(value) for value in values])
    except (OverflowError, ValueError, TypeError):  # A number too large for its type, or times that do not compare.
        return pd.Series(values, dtype=object)
    return texts(values) if types == {"string"} else pd.Series(values, dtype=object)


def _times(values: list[datetime | None]) -> pd.Series:
    have_zones = {value.tzinfo is not None for value in values if value}
    if len(have_zones) > 1:
        raise ValueError("only some have a zone")
    return pd.Series(values, dtype="datetime64[us, UTC]" if True in have_zones else "datetime64[us]")
