"""A digest of a person's function: its code, its helpers' and the content of the globals that they use."""

import inspect
import itertools
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.util import resolve_name
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

from urirepair_magic.execution.bytecode import read_code, variables_named
from urirepair_magic.records.content import Hasher, digest
from urirepair_magic.routes.reads import LIBRARIES

_ABSENT = object()


def code_digest(value: Any) -> str:
    """Moving a function, or running its cell again, does not change it. A library's code is known by its name."""
    return digest(value, CodeHasher)


def reaches(start: Any, value: Any = _ABSENT, text: str | None = None) -> bool:
    """Whether some code or data leads to this very object, or has this text in a name, a constant or a path."""
    finds: list[Any] = []
    digest(start, partial(_Search, value, text, finds))
    return bool(finds)


class CodeHasher(Hasher):
    def __init__(self, *, shares_parts: bool) -> None:
        super().__init__(shares_parts=shares_parts)
        self._seen: dict[Any, int] = {}

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, MethodType):
            return self._method(value)
        if isinstance(value, FunctionType | type) and is_users(value):
            if earlier := self.seen_before(value):
                return earlier
            return self.function(value) if isinstance(value, FunctionType) else _class(value)
        if callable(value) and (wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return [wrapped] if isinstance(wrapped, FunctionType) and not is_users(value) else super().stand_in(value)
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, itertools.count) or is_ours(value):
            return type(value).__name__
        return super().stand_in(value)

    def seen_before(self, value: Any) -> int | None:
        """The number that stands for a value from its second mention on."""
        number = self._seen.get(value)
        self._seen.setdefault(value, len(self._seen) + 1)
        return number

    def function(self, function: FunctionType) -> list[Any]:
        used = [
            self.members(value, function) if is_users_module(value) else value
            for value in self.outer_values(function).values()
        ]
        attributes = {name: value for name, value in vars(function).items() if not name.startswith("__")}
        return [read_code(function.__code__).text, function.__defaults__, function.__kwdefaults__, used, attributes]

    def outer_values(self, function: FunctionType) -> dict[str, Any]:
        """By name, the globals and enclosed values that it uses, and the modules that it imports."""
        values = {name: function.__globals__.get(name) for name in read_code(function.__code__).globals}
        for text in [value for value in values.values() if isinstance(value, str)]:
            values |= {name: function.__globals__.get(name) for name in variables_named(text)}
        for name in imports_of(function):
            if is_users_module(module := sys.modules.get(name)):
                values[f"import {name}"] = module
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                values[name] = cell.cell_contents
        return values

    def members(self, owner: Any, function: FunctionType, parents: tuple[Any, ...] = ()) -> Any:
        """The attributes of an object or a module that a function names, itself or through other methods."""
        members: dict[str, Any] = {}
        names = list(read_code(function.__code__).names)
        for name in names:
            member = inspect.getattr_static(owner, name, _ABSENT)
            if name in members or member is _ABSENT or name.startswith("__"):
                continue
            members[name] = getattr(owner, name, None) if inspect.ismemberdescriptor(member) else member
            if is_users_module(member) and member not in parents:
                members[name] = self.members(member, function, (*parents, member))
            method = member.fget if isinstance(member, property) else member
            if isinstance(method, FunctionType):
                names += read_code(method.__code__).names
        return members

    def _method(self, method: MethodType) -> Any:
        owner, function = method.__self__, method.__func__
        if not (isinstance(function, FunctionType) and is_users(function)):
            return function, owner
        return self.seen_before((id(owner), function)) or (function, self.members(owner, function), _items(owner))


class _Search(CodeHasher):
    def __init__(self, value: Any, text: str | None, finds: list[Any], *, shares_parts: bool) -> None:
        super().__init__(shares_parts=shares_parts)
        self._value, self._text, self._finds = value, text, finds

    def persistent_id(self, value: Any) -> Any:
        # A function's names and constants come by as one text.
        has_text = self._text and isinstance(value, str | PurePath) and self._text.lower() in str(value).lower()
        if value is self._value or has_text:
            self._finds.append(value)
        return "" if self._finds else None


def imports_of(function: FunctionType) -> Iterator[str]:
    """The modules that it imports as it runs, each after its packages."""
    for name in read_code(function.__code__).imports:
        with suppress(ImportError):
            parts = resolve_name(name, function.__globals__.get("__package__")).split(".")
            yield from (".".join(parts[: count + 1]) for count in range(len(parts)))


def _items(owner: Any) -> Any:
    """What an object holds as a list, a dict or a set, which none of its attributes shows."""
    return next((kind(owner) for kind in (list, tuple, dict, set) if isinstance(owner, kind)), None)


def _class(kind: type) -> list[Any]:
    members = [
        (name, member)
        for name, member in vars(kind).items()
        if isinstance(member, FunctionType)
        or not (name.startswith(("__", "_abc")) or inspect.ismemberdescriptor(member))
    ]
    with suppress(ValueError, TypeError):  # A model or a named tuple keeps its defaults elsewhere.
        members += [(name, parameter.default) for name, parameter in inspect.signature(kind).parameters.items()]
    return [kind.__qualname__, kind.__bases__, members, repr(vars(kind).get("__annotations__"))]


def is_users_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and is_users(value)


def is_users(value: Any) -> bool:
    """Whether a function, class or module comes from a notebook or a file of the user's, and not from a library."""
    if isinstance(value, FunctionType):
        return not value.__code__.co_filename.startswith((*LIBRARIES, "<frozen", "<string>")) or _is_typed_in(value)
    if isinstance(value, ModuleType):
        place = vars(value).get("__file__") or next(iter(vars(value).get("__path__") or ()), None)
        return value.__name__ == "__main__" or not str(place or LIBRARIES[0]).startswith(LIBRARIES)
    if isinstance(value, type):
        module = inspect.getmodule(value)
        return module is None or is_users(module)
    return False


def _is_typed_in(function: FunctionType) -> bool:
    """Whether it was made by `exec` or `python -c` outside any library."""
    return function.__code__.co_filename == "<string>" and "__file__" not in function.__globals__


def is_ours(value: Any) -> bool:
    return not isinstance(value, type) and str(type(value).__module__).startswith("urirepair_magic.")
