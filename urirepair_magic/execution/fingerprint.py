"""Noticing that a handler or a variable has changed. Data is compared by identity, and never hashed."""

import dis
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

_LARGEST_PLAIN = 1500


class Fingerprint(NamedTuple):
    function: Any
    code: str
    """A digest of its code, its helpers' and their plain constants, which holds across processes."""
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
    texts = [
        *(_text(it.__code__) for it in functions),
        *(ascii(it) for it in data if is_plain(it)),
    ]
    code = hashlib.sha256("".join(texts).encode(errors="replace"))
    return Fingerprint(function, code.hexdigest()[:16], data)


def same_values(before: Sequence[Any], now: Sequence[Any]) -> bool:
    return len(before) == len(now) and all(
        old is new or (is_plain(old) and type(old) is type(new) and old == new)
        for old, new in zip(before, now, strict=True)
    )


def is_plain(value: Any) -> bool:
    """Whether it is a scalar that is small enough to compare by value."""
    return (value is None or type(value) in (str, int, float, bool)) and sys.getsizeof(value) < _LARGEST_PLAIN


def file_stamp(path: str) -> str:
    try:
        status = Path(path).stat()
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_size}"


def _used_by(function: FunctionType) -> Iterator[Any]:
    """What it assigns itself, like a counter, is left out, or every call would change it."""
    read, assigned = _names(function.__code__)
    yield from (function.__globals__[name] for name in read if name in function.__globals__ and name not in assigned)
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            yield from () if name in assigned else [cell.cell_contents]


@lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[list[str], set[str]]:
    """The globals that it reads, and the globals and enclosed names that it assigns."""
    operations = list(dis.get_instructions(code))
    read = [it.argval for it in operations if it.opname == "LOAD_GLOBAL"]
    assigned = {it.argval for it in operations if it.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    for inner in (_names(it) for it in code.co_consts if isinstance(it, CodeType)):
        read, assigned = read + inner[0], assigned | inner[1]
    return list(dict.fromkeys(read)), assigned


@lru_cache(maxsize=1024)
def _text(code: CodeType) -> str:
    """The code without its line numbers, so that moving a function does not change it."""
    constants = [
        _text(it) if isinstance(it, CodeType) else sorted(map(repr, it)) if isinstance(it, frozenset) else it
        for it in code.co_consts
    ]
    return repr((code.co_code, code.co_names, constants))
