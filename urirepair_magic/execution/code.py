"""A digest of a person's function: its code, its helpers' and the content of the globals that they use."""

import dis
import inspect
import itertools
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from urirepair_magic.records.content import Hasher, digest
from urirepair_magic.routes.reads import LIBRARIES

_ABSENT = object()
_NAMED_IN_A_QUERY = re.compile(r"(?<![\w.])@(\w+)")
"""pandas reads the variable `floor` for the text `price > @floor`."""


def code_digest(value: Any) -> str:
    """Moving a function, or running its cell again, does not change it. A library's code is known by its name."""
    return digest(value, CodeHasher)


class CodeHasher(Hasher):
    def __init__(self, *, shares_parts: bool) -> None:
        super().__init__(shares_parts=shares_parts)
        self._seen: set[Any] = set()

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, MethodType):
            return self._method(value)
        if isinstance(value, FunctionType | type) and _is_users(value) and value not in self._seen:
            self._seen.add(value)
            return _function(value) if isinstance(value, FunctionType) else _class(value)
        if callable(value) and (wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return [wrapped] if isinstance(wrapped, FunctionType) and not _is_users(value) else super().stand_in(value)
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, itertools.count) or _is_ours(value):
            return type(value).__name__
        return super().stand_in(value)

    def _method(self, method: MethodType) -> Any:
        """Of its object's attributes, only those count that the method names, itself or through other methods."""
        owner, function = method.__self__, method.__func__
        if not (isinstance(function, FunctionType) and _is_users(function)):
            return function, owner
        if (id(owner), function) in self._seen:
            return function.__qualname__
        self._seen.add((id(owner), function))
        return function, _members(owner, function)


def _function(function: FunctionType) -> list[Any]:
    code = _read_code(function.__code__)
    used = [
        _members(value, function) if isinstance(value, ModuleType) and _is_users(value) else value
        for value in _outer_values(function, code)
    ]
    return [code.text, function.__defaults__, function.__kwdefaults__, used]


def _class(kind: type) -> list[Any]:
    members = [
        (name, member)
        for name, member in vars(kind).items()
        if isinstance(member, FunctionType)
        or not (name.startswith(("__", "_abc")) or inspect.ismemberdescriptor(member))
    ]
    with suppress(ValueError, TypeError):  # A model or a named tuple keeps its defaults elsewhere.
        members += [(name, parameter.default) for name, parameter in inspect.signature(kind).parameters.items()]
    return [kind.__qualname__, kind.__bases__, members]


def _outer_values(function: FunctionType, code: "_Code") -> Iterator[Any]:
    """The globals and enclosed values that it reads, and the modules that it imports."""
    yield from map(function.__globals__.get, code.globals)
    yield from (module for module in map(sys.modules.get, code.imports) if module and _is_users(module))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            yield cell.cell_contents


def _members(owner: Any, function: FunctionType) -> dict[str, Any]:
    """The attributes of an object or a module that a function names."""
    members: dict[str, Any] = {}
    names = list(_read_code(function.__code__).names)
    for name in names:
        member = inspect.getattr_static(owner, name, _ABSENT)
        if name in members or member is _ABSENT or name.startswith("__"):
            continue
        members[name] = getattr(owner, name, None) if inspect.ismemberdescriptor(member) else member
        method = member.fget if isinstance(member, property) else member
        if isinstance(method, FunctionType):
            names += _read_code(method.__code__).names
    return members


class _Code(NamedTuple):
    text: str
    """Without line numbers."""
    names: tuple[str, ...]
    globals: tuple[str, ...]
    imports: tuple[str, ...]


@lru_cache(maxsize=1024)
def _read_code(code: CodeType) -> _Code:
    operations = list(dis.get_instructions(code))
    read = [operation.argval for operation in operations if operation.opname == "LOAD_GLOBAL"]
    imports = [operation.argval for operation in operations if operation.opname == "IMPORT_NAME"]
    names, constants = list(code.co_names), []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = _read_code(constant)
            names, read, imports = [*names, *inner.names], [*read, *inner.globals], [*imports, *inner.imports]
            constants.append(inner.text)
        else:
            constants.append(repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant))
        if isinstance(constant, str):
            read += _NAMED_IN_A_QUERY.findall(constant)
    text = repr((code.co_code, code.co_names, code.co_varnames, constants))
    return _Code(text, tuple(names), tuple(dict.fromkeys(read)), tuple(imports))


def _is_users(value: Any) -> bool:
    """Whether a function, class or module comes from a notebook or a file of the user's, and not from a library."""
    if isinstance(value, FunctionType):
        return not value.__code__.co_filename.startswith((*LIBRARIES, "<frozen", "<string>")) or _is_typed_in(value)
    if isinstance(value, ModuleType):
        return not str(vars(value).get("__file__") or LIBRARIES[0]).startswith(LIBRARIES)
    if isinstance(value, type):
        module = inspect.getmodule(value)
        return module is None or module.__name__ == "__main__" or _is_users(module)
    return False


def _is_typed_in(function: FunctionType) -> bool:
    """Whether it was made by `exec` or `python -c` outside any library."""
    return function.__code__.co_filename == "<string>" and "__file__" not in function.__globals__


def _is_ours(value: Any) -> bool:
    return not isinstance(value, type) and str(type(value).__module__).startswith("urirepair_magic.")
