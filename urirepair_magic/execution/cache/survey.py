"""All that a function or an argument leads to: its digest, the files that it names, and any sign of the outside world.

It is stricter than `code_digest`, which has only to last for one run.
"""

import importlib
import importlib.util
import itertools
import os
import re
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

from urirepair_magic.execution.bytecode import Code, read_code
from urirepair_magic.execution.cache.signs import sign_in_code, sign_in_text
from urirepair_magic.execution.code import CodeHasher, imports_of, is_ours, is_users, is_users_module
from urirepair_magic.records.content import Hasher, digest
from urirepair_magic.records.run import Run
from urirepair_magic.routes.reads import LIBRARIES
from urirepair_magic.routes.route import Route

_MOST_TEXTS = 300
"""Of the texts inside data, only the first are taken for possible names of files."""
_TALLY_TYPES = (int, list, set, dict, Counter, defaultdict, deque)
_LAZY_TABLE = re.compile(r"polars\.lazyframe|dask|pyarrow\._dataset|pyspark|ibis")
"""Their objects are plans, and read their files later."""
_OF_THE_PROCESS = re.compile(r"JPY_.*|PYTEST_.*|KMP_.*|_RJEM_.*|_|SHLVL|(OLD)?PWD")


@dataclass
class Survey:
    digest: str = ""
    code: list[str] = field(default_factory=list)
    """The text of each function, to tell an edit from a change of data."""
    texts: set[str] = field(default_factory=set)
    """Any of these may name a file."""
    literals: set[str] = field(default_factory=set)
    """Those of the texts that stand in the code."""
    paths: set[str] = field(default_factory=set)
    """Any of these may name a folder too."""
    names: set[str] = field(default_factory=set)
    """Those that the code reads."""
    namespaces: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The globals of its functions, where a query's text finds its variables."""
    tallies: dict[str, Any] = field(default_factory=dict)
    """What the code only adds to, such as a list of its calls. No result depends on it, so the digest leaves it out."""
    world: str | None = None
    """A sentence on what it depends on that has no digest."""
    remembers_calls: bool = False
    """Whether it has a `functools` cache that is not empty."""


def survey(value: Any) -> Survey:
    found = Survey()
    found.digest = digest(value, partial(_Surveyor, found))
    if isinstance(value, str):
        found.texts, found.world = {value}, sign_in_text(value)
    return found


class _Surveyor(CodeHasher):
    def __init__(self, found: Survey, *, shares_parts: bool) -> None:
        super().__init__(shares_parts=shares_parts)
        self._found, self._texts_left = found, _MOST_TEXTS

    def hasher_for_parts(self) -> Callable[..., Hasher]:
        return partial(_Surveyor, self._found)

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not str:
            return super().persistent_id(value)
        if self._texts_left:
            self._texts_left -= 1
            self._found.texts.add(value)
        return None

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, PurePath):
            self._found.paths.add(str(value))
        if isinstance(value, Run):
            return [value.results, value.status, value.inputs]
        if isinstance(value, Route):
            return [value.uri, value.handler]
        if isinstance(value, itertools.count) or is_ours(value) or _LAZY_TABLE.match(str(type(value).__module__)):
            return self.unreadable(value)
        if value is os.environ:
            return [_environment()]
        if is_users_module(value):
            return self.seen_before(value) or [value.__name__, _public(vars(value))]
        if isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname and not is_users(value):
            return self.seen_before(value) or [value.__code__.co_qualname, list(_enclosed(value))]
        if type(value).__name__ == "_lru_cache_wrapper" and is_users(value.__wrapped__):
            self._found.remembers_calls |= bool(value.cache_info().currsize)
        return super().stand_in(value)

    def function(self, function: FunctionType) -> list[Any]:
        code, found = read_code(function.__code__), self._found
        for name in imports_of(function):
            _import_if_users(name)
        outer = super().outer_values(function)
        texts = [text for text in code.texts if text != function.__doc__]
        given = [value for value in (*outer.values(), *(function.__defaults__ or ())) if isinstance(value, str)]
        given += [os.environ[text] for text in texts if text.isidentifier() and text in os.environ and text != "HOME"]
        found.code.append(code.text)
        found.names |= code.read
        found.namespaces[id(function.__globals__)] = function.__globals__
        found.texts.update(texts)
        found.literals.update([*texts, code.text])
        found.paths.update(given, texts if {"Path", "join"} & code.read else ())
        signs = [sign_in_code(code, outer), *map(sign_in_text, [*texts, *given])]
        found.world = found.world or next(filter(None, signs), None)
        # A module that is handed on, or searched by name, may be read anywhere.
        is_searched = bool({"getattr", "vars", "__dict__"} & code.read)
        modules = {name: value for name, value in outer.items() if is_users_module(value)}
        whole = [module for name, module in modules.items() if is_searched or name.split()[-1] in code.chains]
        return [super().function(function), whole, _environment() if {"environ", "getenv"} & code.read else None]

    def outer_values(self, function: FunctionType) -> dict[str, Any]:
        return self._without_tallies(super().outer_values(function), read_code(function.__code__))

    def members(self, owner: Any, function: FunctionType, parents: tuple[Any, ...] = ()) -> Any:
        """An object counts whole, since a method may hand `self` to anything."""
        if isinstance(owner, ModuleType):
            named = super().members(owner, function, parents)
            return self._without_tallies(named, read_code(function.__code__))
        if isinstance(owner, type) or not hasattr(owner, "__dict__"):
            return [owner]
        state = {**super().members(owner, function), **vars(owner)}
        return [type(owner), self._without_tallies(state, read_code(function.__code__))]

    def _without_tallies(self, values: dict[str, Any], code: Code) -> dict[str, Any]:
        tallies = {name: values[name] for name in code.tallies if type(values.get(name)) in _TALLY_TYPES}
        self._found.tallies |= tallies
        return {name: value for name, value in values.items() if name not in tallies}


def _public(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in namespace.items() if not name.startswith("__")}


def _environment() -> str:
    return digest(sorted(pair for pair in os.environ.items() if not _OF_THE_PROCESS.fullmatch(pair[0])))


def _enclosed(function: FunctionType) -> Iterator[Any]:
    """What a library's wrapper was made from."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            yield cell.cell_contents


def _import_if_users(name: str) -> None:
    """The function is about to, and its digest must be the same before and after."""
    parent = name.rpartition(".")[0]
    if name in sys.modules or (parent and not is_users_module(sys.modules.get(parent))):
        return
    with suppress(Exception):  # The step will fail with it.
        spec = importlib.util.find_spec(name)
        place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
        if place and place not in ("built-in", "frozen") and not place.startswith(LIBRARIES):
            importlib.import_module(name)
