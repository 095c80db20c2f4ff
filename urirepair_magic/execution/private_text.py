"""The texts inside a value or a file, to hold a word of an error against."""

import inspect
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any, NamedTuple

from urirepair_magic.document.references import is_instance
from urirepair_magic.records.content import SCALARS
from urirepair_magic.records.values import is_table

_MOST_PARTS, _MOST_CELLS, _MOST_BYTES = 200_000, 2_000_000, 5_000_000


class File(NamedTuple):
    path: str


class PrivateText:
    """Nothing is read until it is asked. What is too large to search may have any word."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def has_value(self, text: str) -> bool:
        """Whether it is known to have this very text as one of its values."""
        return f"\n{text.casefold()}\n" in (self._text or "")

    def may_have(self, word: str) -> bool:
        text = self._text
        return text is None or (word in text and re.search(rf"(?<![^\W_]){word}(?![^\W_])", text) is not None)

    @cached_property
    def _text(self) -> str | None:
        texts, seen, parts = [], set[int](), [self._value]
        try:
            for part in parts:
                if isinstance(part, str | PurePath):
                    texts.append(str(part))
                elif type(part) not in SCALARS and id(part) not in seen:
                    seen.add(id(part))
                    parts += _inside(part)
                if len(parts) > _MOST_PARTS:
                    return None
        except Exception:  # It is too large, or is a user's object, which may fail in any way.
            return None
        return "\n".join(["", *texts, ""]).casefold()


def _inside(value: Any) -> Iterator[Any]:
    if isinstance(value, File):
        path = Path(value.path)
        _refuse_over(path.stat().st_size if path.is_file() else 0, _MOST_BYTES)
        yield path.read_text(encoding="utf-8") if path.is_file() else ""
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        _refuse_over(len(value), _MOST_PARTS)
        yield from value.values() if isinstance(value, Mapping) else value
        yield from (key for key in value if not str(key).islower()) if isinstance(value, Mapping) else ()
    elif is_table(value) or is_instance(value, "pyarrow", "Table"):
        _refuse_over(value.shape[0], _MOST_CELLS)
        columns = (
            [column for _, column in value.items()]
            if hasattr(value, "items")
            else [value[name] for name in getattr(value, "column_names", value.columns)]
        )
        yield from [*columns, getattr(value, "index", None)]
    elif hasattr(type(value), "__array__") and not isinstance(value, type):
        yield from _cells(value)
    elif not (isinstance(value, type | ModuleType | BaseException) or inspect.isroutine(value)):
        yield from getattr(value, "__dict__", {}).values()


def _cells(column: Any) -> Iterator[Any]:
    """Those of a column or an array that may be text. A number is never taken for wording."""
    if is_instance(column, "pandas", "Series"):
        yield column.index
    kind = getattr(column, "dtype", None)
    is_number = getattr(kind, "kind", "O") in "biufcmM" or getattr(kind, "is_numeric", bool)()
    if not is_number and getattr(column, "shape", None) != ():
        import numpy as np

        _refuse_over(len(column), _MOST_CELLS)
        yield "\n".join(set(map(str, np.asarray(column, dtype=object).ravel())))


def _refuse_over(size: int, most: int) -> None:
    if size > most:
        raise OverflowError
