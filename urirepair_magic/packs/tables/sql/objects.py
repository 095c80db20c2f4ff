"""Python's own values on their way through SQL, which has one type a column and no objects.

SQL works on stand-ins. Where it hands one on unchanged, the result gets the original back.
"""

import datetime
from collections import Counter
from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from urirepair_magic.core.document.sql import quoted
from urirepair_magic.core.records.content import SCALARS
from urirepair_magic.core.records.values import is_missing
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.sql.tables import Source
from urirepair_magic.packs.tables.versions import for_duckdb

_NATIVE = (str, bytes, int, float, Decimal, UUID, datetime.date, datetime.time, datetime.timedelta, np.generic)
_UNIFORM = ("string", "integer", "floating", "boolean", "empty")


class ObjectColumn:
    """A column that SQL would change: models, lists, mappings, values of several types, or None among others."""

    def __init__(self, table: str, frame: pd.DataFrame, name: str) -> None:
        self.table, self.name = table, name
        self._values = frame[name].tolist()
        self._is_of_sweep = "item" in frame.columns
        self.object_texts: dict[Hashable, str] = {}
        self._uses: Counter[str] = Counter()
        self._is_uniform = infer_dtype(frame[name]) in _UNIFORM
        self._plain = self._values if self._is_uniform else [self._stand_in(value) for value in self._values]

    @property
    def mixes_text_and_numbers(self) -> bool:
        kinds = set(map(type, self._plain))
        return str in kinds and not kinds.isdisjoint((int, float, Decimal))

    def stand_ins(self) -> "np.ndarray[Any, Any]":
        values = self._plain
        if {bool, int} <= set(map(type, values)):  # DuckDB takes them for numbers, and then fails on True.
            values = [None if value is None else str(value) for value in values]
        return np.fromiter(_with_text_fields(values), dtype=object, count=len(values))

    def originals(self, texts: list[str | None]) -> dict[str | None, Any]:
        """Each value, by SQL's text for it. Raises `StepError` if two different ones have the same."""
        spellings: dict[str | None, str] = {}
        for text, value in () if self._is_uniform else zip(texts, self._plain, strict=True):
            earlier = spellings.setdefault(text, repr(value))
            if text is None or earlier == repr(value):
                continue
            if isinstance(value, list | dict) and not self._is_of_sweep:
                return {}  # Nested data from a file, where 1 and 1.0 mean the same.
            message = f"The column {self.name!r} has values that SQL cannot tell apart, such as 1 and 1.0."
            hint = "Leave it out of the result, or cast it with ::TEXT if the difference does not matter."
            raise StepError(message, hint, field="sql", code="invalid_value")
        return dict(zip(texts, self._values, strict=True))

    def _stand_in(self, value: Any) -> Any:
        if type(value) in SCALARS and value == value:
            return value
        if type(value) is list and SCALARS.issuperset(map(type, value)):
            return value
        if is_missing(value):
            return None
        if isinstance(value, np.number | np.bool_):
            return value.item()
        if isinstance(value, dict):
            return {key: self._stand_in(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [self._stand_in(part) for part in value]
        return value if isinstance(value, (*_NATIVE, np.ndarray)) else self._text(value)

    def _text(self, value: Any) -> str:
        """An object's own text, numbered where another has the same, as two fits of one model do."""
        try:
            key: Any = (type(value), value)
            hash(key)
        except TypeError:
            key = id(value)
        if key not in self.object_texts:
            text = str(value)
            self._uses[text] += 1
            self.object_texts[key] = text if self._uses[text] == 1 else f"{text} #{self._uses[text]}"
        return self.object_texts[key]


def _with_text_fields(values: list[Any]) -> list[Any]:
    """A field that holds text in one mapping is text in all. DuckDB 1.3 does not convert a float there by itself."""
    mappings = (value for value in values if isinstance(value, dict))
    worded = {key for mapping in mappings for key, part in mapping.items() if isinstance(part, str)}

    def converted(mapping: dict[Any, Any]) -> dict[Any, Any]:
        return {key: str(part) if key in worded and type(part) is float else part for key, part in mapping.items()}

    return [converted(value) if isinstance(value, dict) else value for value in values] if worded else values


def stand_in_for_objects(sources: Mapping[str, Source]) -> list[ObjectColumn]:
    """Put stand-ins in the place of each column that SQL would change, and return those columns."""
    frames = {table: source.head for table, source in sources.items() if source.data is source.head}
    columns = [(table, frame, name) for table, frame in frames.items() for name in frame.columns]
    objects = [ObjectColumn(table, frame, name) for table, frame, name in columns if _would_change(frame[name])]
    for column in objects:
        source = sources[column.table]
        source.head[column.name] = column.stand_ins()
        source.data = source.head = for_duckdb(source.head)  # pandas may have given them a type of its own.
    return objects


def _would_change(column: Any) -> bool:
    if column.dtype != object:
        return False
    held = infer_dtype(column)
    if held in _UNIFORM:
        return bool(column.hasnans)
    return held.startswith("mixed") and not all(isinstance(value, np.ndarray) for value in column.dropna())


def originals_in(
    database: Any, sql: str, relation: Any, objects: list[ObjectColumn]
) -> dict[int, dict[str | None, Any]]:
    """By the place of each column that hands on stand-ins, the values that they stand for."""
    if not objects:
        return {}
    from urirepair_magic.packs.tables.sql.syntax import origins

    found: dict[int, dict[str | None, Any]] = {}
    for place, names in enumerate(origins(sql, relation.columns)):
        for column in (column for column in objects if column.name.lower() in names):
            source = database.sql(f"SELECT {quoted(column.name)} FROM {quoted(column.table)}")
            is_collected = relation.types[place].id in ("list", "struct") and relation.types[place] != source.types[0]
            if is_collected and column.object_texts:
                message = f"The column {column.name!r} holds Python objects, which SQL cannot put in a list or struct."
                raise StepError(message, "Select it as a column of its own.", field="sql")
            texts = [text for (text,) in source.project("#1::VARCHAR").fetchall()]
            found[place] = column.originals(texts) | found.get(place, {})
    return {place: originals for place, originals in found.items() if originals}


def restored(column: Any, texts: Any, originals: dict[str | None, Any]) -> Any:
    """A column of the result, with the original of each value that has one."""
    pairs = zip(texts.astype(object).where(texts.notna(), None), column, strict=True)
    values = (originals.get(text, value) for text, value in pairs)
    return pd.Series(np.fromiter(values, dtype=object, count=len(column)), dtype=object)
