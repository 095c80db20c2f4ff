"""Making a function's argument of a payload's value. pydantic does it, and these rules say when it must not."""

import datetime
import re
from collections import abc
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from typing import Any

from urirepair_magic.records.values import is_table

Builder = Callable[[Any], Any]


def build_value(adapter: Any, class_name: str | None, value: Any) -> Any:
    is_of_the_notebook = type(value).__qualname__ == class_name and type(value).__module__ == "__main__"
    if is_of_the_notebook and not isinstance(value, Enum):
        return value  # Its class's cell may have been run again since.
    built = adapter.validate_python(value)
    if isinstance(built, datetime.datetime) and isinstance(value, str) and re.fullmatch(r"\d{1,8}", value):
        raise ValueError(f"{value} would be read as seconds since 1970. Write a date as 2026-01-31")
    if isinstance(built, abc.Iterator) and not isinstance(value, abc.Iterator):
        built = list(built)  # For an Iterable, pydantic gives what can be read only once.
    if isinstance(value, abc.MutableSequence | abc.MutableMapping | abc.MutableSet):
        with suppress(ValueError):  # One that needed no change stays the same object, which the function may fill.
            if built == value and adapter.validate_python(value, strict=True) == value:
                return value
    return built


def build_numbers(adapter: Any, value: Any) -> Any:
    """Text in the place of a number is converted or refused. Hints are often loose about the rest, such as None."""
    import pydantic

    if type(value) not in (list, dict):
        return value
    try:
        built = adapter.validate_python(value)
    except pydantic.ValidationError as error:
        if any(isinstance(item, str) for item in [*value, *(detail["input"] for detail in error.errors())]):
            raise
        return value
    with suppress(ValueError):  # An array among the items has no plain answer.
        return value if built == value else built
    return value


def build_unless_object(for_plain: Builder | None, for_record: Builder | None, value: Any) -> Any:
    """For a hint that also takes an object by reference. A list may be meant as that object, as with ArrayLike."""
    if for_record and type(value) is dict:
        return for_record(value)
    if for_plain and type(value) in (list, dict):
        with suppress(ValueError):
            return for_plain(value)
    return for_plain(value) if for_plain and type(value) in (str, int, float, bool) else value


def build_each(builder: Builder | None, values: Any) -> Any:
    """For `*args`. A table would be taken apart into the names of its columns."""
    if is_table(values) or isinstance(values, abc.Mapping):
        raise ValueError(f"it takes a list, and this is one {type(values).__name__}. Put its reference in brackets")
    return builder(values) if builder else values


def only_check(builder: Builder, value: Any) -> Any:
    """For a function that builds its own arguments, since a validator must not be applied to its own result."""
    builder(value)
    return value
