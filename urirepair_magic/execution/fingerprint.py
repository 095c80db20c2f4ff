"""Noticing that a handler or a variable has changed. Data is compared by identity, and never hashed."""

import hashlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple


class Fingerprint(NamedTuple):
    function: Any
    code: str
    """A digest of its code and that of the helpers beside it, which holds across processes."""
    data: list[Any]
    """The globals, defaults and enclosed values that they use."""


def fingerprint(handler: Callable[..., Any]) -> Fingerprint:
    function = getattr(handler, "__func__", handler)
    first = inspect.unwrap(getattr(function, "func", function))  # `func` is a partial's function.
    if not isinstance(first, FunctionType):
        return Fingerprint(function, type(first).__qualname__, [function])
    functions, data = [first], [] if function is first else [function]
    for current in functions:
        for value in _used_by(current):
            if not (isinstance(value, FunctionType) and value.__globals__ is first.__globals__):
                data.append(value)
            elif value not in functions:
                functions.append(value)
    code = hashlib.sha256("".join(_text(it.__code__) for it in functions).encode(errors="replace"))
    return Fingerprint(function, code.hexdigest()[:16], data)


def same_values(before: Sequence[Any], now: Sequence[Any]) -> bool:
    return len(before) == len(now) and all(
        old is new or (is_plain(old) and type(old) is type(new) and old == new)
        for old, new in zip(before, now, strict=True)
    )


def is_plain(value: Any) -> bool:
    return value is None or type(value) in (str, int, float, bool)


def _used_by(function: FunctionType) -> Iterator[Any]:
    yield from (function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__)
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # Not assigned yet.
            yield cell.cell_contents


def _names(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for it in code.co_consts if isinstance(it, CodeType) for name in _names(it))]


@lru_cache(maxsize=1024)
def _text(code: CodeType) -> str:
    """The code without its line numbers, so that moving a function does not change it."""
    constants = [
        _text(it) if isinstance(it, CodeType) else sorted(map(repr, it)) if isinstance(it, frozenset) else it
        for it in code.co_consts
    ]
    return repr((code.co_code, code.co_names, constants))
