"""A survey of all that a function or a value leads to, with a digest of it."""

import builtins
import importlib
import importlib.util
import inspect
import itertools
import os
import re
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import PurePath
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from urirepair_magic.core.execution.dependencies.bytecode import (
    ARROWS_CLIENTS,
    Code,
    is_ours,
    is_users,
    is_users_module,
    module_of,
    read_code,
    sign_in_text,
    signs_in_code,
)
from urirepair_magic.core.execution.dependencies.libraries import Use, duckdb_digest, extensions
from urirepair_magic.core.execution.dependencies.servers import sign_of_a_server
from urirepair_magic.core.records.content import SCALARS, Hasher, digest, is_partial, joined
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.values import is_handle, is_table
from urirepair_magic.core.routes.reads import LIBRARIES, USES_NETWORK
from urirepair_magic.core.routes.route import Route

_MOST_PARTS, _MOST_OF_A_LIST = 20_000, 2000
"""A text beyond these is taken to name no global, and no file outside the workspace."""
_ABSENT = object()
_HEAP_TYPE = 1 << 9
_TALLY_TYPES = (int, list, set, dict, Counter, defaultdict, deque)
_LAZY_TABLE = re.compile(r"polars\.lazyframe|dask|pyarrow\._dataset|pyspark|ibis")
"""The modules of lazy tables, which are only plans and read their files later."""
_BOOKKEEPING = re.compile(
    r"_abc_.*|__(module|doc|dict|weakref|firstlineno|static_attributes|slotnames|signature|abstractmethods|annotat\w+)__"
    r"|__pydantic_(core_schema|validator|serializer|parent_namespace|setattr_handlers|complete|fields_complete)__"
)
"""What Python and pydantic work out from the rest of a class, and that differs from one process to the next."""
_LOOKS_AT_ALL = {"getattr", "vars", "__dict__", "super"}
_NOT_THE_PERSONS = {"In", "Out", "exit", "quit", "open", "get_ipython"}


class Contents:
    def __init__(self, value: Any, texts: set[str]) -> None:
        """Walk through a value: add the texts in it to `texts`, and keep its `code`."""
        self.code: dict[int, Any] = {}
        """The functions and classes that it holds, and the classes of its objects. Each is there once, by its `id`."""
        self.tables: dict[int, Any] = {}
        """Its frames, columns and arrays, which are not walked through."""
        seen, parts = set[int](), [value]
        for part in islice(parts, _MOST_PARTS):
            if isinstance(part, str | PurePath):
                texts.add(str(part))
            elif type(part) not in SCALARS and id(part) not in seen:
                seen.add(id(part))
                parts += self._inside(part)

    def _inside(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, type | ModuleType | partial) or inspect.isroutine(value):
            self.code[id(value)] = value
            return [value.args, value.keywords] if isinstance(value, partial) else []
        if kind.__module__ != "builtins" and not is_ours(value) and module_of(kind) != "pyarrow.lib":
            self.code[id(kind)] = kind
        if isinstance(value, dict):
            return [*islice(value, _MOST_OF_A_LIST), *islice(value.values(), _MOST_OF_A_LIST)]
        if isinstance(value, list | tuple | set | frozenset):
            return [*islice(value, _MOST_OF_A_LIST)]
        if is_ours(value):
            return []
        if hasattr(kind, "shape") and not is_users(kind):
            self.tables[id(value)] = value
            return []
        try:  # Not getattr, which would wake a lazy proxy.
            return [*_public(object.__getattribute__(value, "__dict__")).values()]
        except AttributeError:
            return []


@dataclass
class Survey:
    digest: str = ""
    code: list[str] = field(default_factory=list)
    """The text of each function, to tell an edit from a change of data."""
    texts: set[str] = field(default_factory=set)
    """The texts that it holds. Any of them may name a file or a global."""
    tables: dict[int, Any] = field(default_factory=dict)
    fields: set[str] = field(default_factory=set)
    """The attributes that its classes declare."""
    read: set[str] = field(default_factory=set)
    """The variables and attributes that its code reads."""
    use: Use = field(default_factory=Use)
    namespaces: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The globals of its functions, where SQL or a formula finds its variables."""
    tallies: dict[str, Any] = field(default_factory=dict)
    """What the code only adds to, such as a list of its calls. No result depends on it, so the digest leaves it out."""
    memos: list[Any] = field(default_factory=list)
    """The helpers that are under `functools.cache`, or a decorator of cachetools."""
    signs: list[str] = field(default_factory=list)
    """Sentences on what it depends on that has no digest."""

    @property
    def words(self) -> set[str]:
        return {word for text in self.texts for word in re.findall(r"\w+", text[:100_000])}

    @property
    def state(self) -> dict[str, str]:
        """Digests of what its libraries keep for the whole process."""
        return self.use.state(self.words | self.fields)


def survey(value: Any, found: Survey | None = None) -> Survey:
    """Survey a value, adding to `found`. Moving a function, or running its cell again, leaves its digest as it is."""
    found = found or Survey()
    digests, named = [digest(value, partial(_Surveyor, found))], set[tuple[int, str]]()
    while found.use.evaluates_texts and (values := _newly_named(found, named)):
        Contents(values, found.texts)
        digests.append(digest(values, partial(_Surveyor, found)))
    found.digest = joined(digests)
    if found.use.unknown or found.use.has_reader:
        sign = sign_of_a_server(found.use, found.texts, found.tables.values(), found.words | found.fields)
        found.signs += filter(None, [sign])
    return found


def reaches(start: Any, value: Any = _ABSENT, text: str | None = None) -> bool:
    """Whether some code or data leads to this very object, or has this text in a name, a constant or a path."""
    finds: list[Any] = []
    digest(start, partial(_Search, value, text, finds))
    return bool(finds)


def _newly_named(found: Survey, named: set[tuple[int, str]]) -> list[Any]:
    """The person's globals that a word of the texts names, and that are not yet in `named`.

    SQL that comes from a file may name any table.
    """
    values, words = [], found.words - _NOT_THE_PERSONS
    reads_its_sql = found.use.names & {"sql", "execute"} and found.use.names & {"read", "read_text"}
    for number, namespace in list(found.namespaces.items()):
        tables = (name for name, value in list(namespace.items()) if is_table(value)) if reads_its_sql else ()
        for name in sorted(words & namespace.keys() | {*tables}):
            if (number, name) not in named and not name.startswith("_") and not is_ours(namespace[name]):
                named.add((number, name))
                values.append((name, namespace[name]))
    return values


class _Surveyor(Hasher):
    def __init__(self, found: Survey, *, shares_parts: bool) -> None:
        super().__init__(shares_parts=shares_parts)
        self._found = found
        self._seen: dict[Any, int] = {}

    def hasher_for_parts(self) -> Callable[..., Hasher]:
        return partial(_Surveyor, self._found)

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, MethodType):
            return self._method(value)
        if is_users(value):
            if isinstance(value, ModuleType):
                return self._seen_before(value) or [value.__name__, self._held(_public(vars(value)))]
            describe = self._function if isinstance(value, FunctionType) else self._class
            return self._seen_before(value) or describe(value)
        if isinstance(value, Run):
            return [value.results, value.status, value.inputs]
        if isinstance(value, Route):
            return [value.uri, value.handler]
        if is_handle(value):  # It knows the version of each of its files.
            return digest(value)
        if isinstance(value, itertools.count) or is_ours(value) or _LAZY_TABLE.match(str(type(value).__module__)):
            return self.unreadable(value)
        return self._of_a_library(value)

    def _of_a_library(self, value: Any) -> Any:
        found, module = self._found, module_of(value)
        # pandas keeps its texts in Arrow's arrays, which read nothing. A decorator's wrapper names the person's module.
        if module != "pyarrow.lib" and module in sys.modules and not is_users(sys.modules[module]):
            found.use.note(module)
        if module == "builtins" and isinstance(value, type) and _is_from_an_extension(value):
            found.use.note(value.__name__)
        if ARROWS_CLIENTS.fullmatch(module):
            found.signs.append(USES_NETWORK)
        if isinstance(value, type) or inspect.isroutine(value):
            found.use.names.add(str(getattr(value, "__name__", "")))
        if isinstance(value, type):
            return super().stand_in(value)
        if value is os.environ:
            found.use.names.add("environ")
            return "environ"
        if type(value).__name__ == "NsResolver":  # With it, pydantic's validate_call holds the whole notebook.
            return "annotations"
        if type(value).__name__ == "DuckDBPyConnection":
            held = duckdb_digest(value)
            return self.unreadable(value) if is_partial(held) else held
        if isinstance(value, MappingProxyType):
            return [dict(value)]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname:  # A decorator's wrapper.
            return self._seen_before(value) or [value.__code__.co_qualname, list(_enclosed(value).values())]
        if callable(value) and isinstance(wrapped := inspect.getattr_static(value, "__wrapped__", None), FunctionType):
            found.memos += [value] * (hasattr(value, "cache_clear") and is_users(wrapped))
            return [wrapped]
        return super().stand_in(value)

    def _seen_before(self, value: Any) -> int | None:
        """The number that stands for a value from its second mention on."""
        number = self._seen.get(value)
        self._seen.setdefault(value, len(self._seen) + 1)
        return number

    def _held(self, value: Any) -> Any:
        """Note the texts and the tables in what some code holds."""
        self._found.tables |= Contents(value, self._found.texts).tables
        return value

    def _function(self, function: FunctionType) -> list[Any]:
        code, found = read_code(function.__code__), self._found
        outer = self._outer_values(function)
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        texts = [text for text in code.texts if text != function.__doc__]
        texts += [value for value in (*outer.values(), *defaults) if isinstance(value, str)]
        texts += [os.environ[text] for text in texts if text.isidentifier() and text in os.environ and text != "HOME"]
        found.code.append(code.text)
        found.read |= code.read
        found.use.names |= {*code.names} - {*code.globals} | _LOOKS_AT_ALL.union(("repr", "str")) & code.read
        found.namespaces[id(function.__globals__)] = function.__globals__
        found.texts.update(texts)
        found.signs += [*signs_in_code(code, outer), *filter(None, map(sign_in_text, texts))]
        used = []
        for name, value in self._without_tallies(outer, code).items():
            if callable(value) and module_of(value) == "pyarrow.lib":
                found.use.note("pyarrow")
            # A module that is handed on, or searched by name, may be read anywhere.
            is_whole = not is_users_module(value) or _LOOKS_AT_ALL & code.read or name.split()[-1] in code.chains
            used.append(value if is_whole else self._members(value, function))
        held = self._held([defaults, used, _public(vars(function))])
        return [code.text, held, function.__kwdefaults__, extensions({*code.names})]

    def _outer_values(self, function: FunctionType) -> dict[str, Any]:
        """By name, the globals and enclosed values that it uses, and the person's modules that it imports."""
        values = {name: function.__globals__.get(name) for name in read_code(function.__code__).globals}
        for name in _imports_of(function):
            if is_users_module(module := self._module(name)):
                values[f"import {name}"] = module
            elif "." not in name:
                self._found.use.note(name)
        return values | _enclosed(function)

    def _module(self, name: str) -> Any:
        """The module of this name. A person's is imported now, or the function's own import would change its digest."""
        parent = name.rpartition(".")[0]
        if name not in sys.modules and (not parent or is_users_module(sys.modules.get(parent))):
            with suppress(Exception):  # The step will fail with it.
                spec = importlib.util.find_spec(name)
                place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
                if place and place not in ("built-in", "frozen") and not place.startswith(LIBRARIES):
                    importlib.import_module(name)
        return sys.modules.get(name)

    def _method(self, method: MethodType) -> Any:
        owner, function = method.__self__, method.__func__
        if not (isinstance(function, FunctionType) and is_users(function)):
            return function, owner
        if earlier := self._seen_before((id(owner), function)):
            return earlier
        return function, self._held([self._members(owner, function), _items(owner)])

    def _members(self, owner: Any, function: FunctionType, parents: tuple[Any, ...] = ()) -> Any:
        """The attributes that a function names, itself or through other methods. All of them, if it hands `self` on."""
        members: dict[str, Any] = {}
        methods = [function]
        for method in methods:
            for name in read_code(method.__code__).names:
                member = inspect.getattr_static(owner, name, _ABSENT)
                if name in members or member is _ABSENT or name.startswith("__"):
                    continue
                members[name] = getattr(owner, name, None) if inspect.ismemberdescriptor(member) else member
                if is_users_module(member) and member not in parents:
                    members[name] = self._members(member, function, (*parents, member))
                inner = member.fget if isinstance(member, property) else member
                if isinstance(inner, FunctionType):
                    methods.append(inner)
        code = read_code(function.__code__)
        is_plain = all(not hasattr(type(member), "__get__") or is_users(member) for member in members.values())
        is_open = not is_plain or hasattr(type(owner), "__getattr__") or any(map(_hands_on_self, methods))
        if isinstance(owner, ModuleType) or not is_open:
            return self._without_tallies(members, code)
        if isinstance(owner, type) or not hasattr(owner, "__dict__"):
            return [owner]
        return [type(owner), self._without_tallies(members | vars(owner), code)]

    def _class(self, kind: type) -> list[Any]:
        """A whole class, with what a library keeps on it, such as the fields of a model and their rules."""
        members = {
            name: member
            for name, member in vars(kind).items()
            if not (_BOOKKEEPING.fullmatch(name) or inspect.ismemberdescriptor(member))
        }
        hints: dict[str, Any] = {}
        with suppress(NameError):  # From Python 3.14 on they are worked out now, and may name what is not yet there.
            hints = inspect.get_annotations(kind)
        self._found.fields.update(hints)
        return [kind.__qualname__, kind.__bases__, self._held(members), re.sub(r" at 0x\w+", "", repr(hints))]

    def _without_tallies(self, values: dict[str, Any], code: Code) -> dict[str, Any]:
        tallies = {name: values[name] for name in code.tallies if type(values.get(name)) in _TALLY_TYPES}
        self._found.tallies |= tallies
        return {name: value for name, value in values.items() if name not in tallies}


class _Search(_Surveyor):
    def __init__(self, value: Any, text: str | None, finds: list[Any], *, shares_parts: bool) -> None:
        super().__init__(Survey(), shares_parts=shares_parts)
        self._value, self._text, self._finds = value, text, finds

    def persistent_id(self, value: Any) -> Any:
        # A function's names and constants come by as one text.
        has_text = self._text and isinstance(value, str | PurePath) and self._text.lower() in str(value).lower()
        if value is self._value or has_text:
            self._finds.append(value)
        return "" if self._finds else None

    def _module(self, name: str) -> Any:
        return sys.modules.get(name)  # A check runs none of the person's code.


def _is_from_an_extension(kind: type) -> bool:
    """Whether a class that claims to be built in is not. One written in Rust does so, unless it is given a module."""
    return bool(kind.__flags__ & _HEAP_TYPE) and not hasattr(builtins, kind.__name__)


def _imports_of(function: FunctionType) -> Iterator[str]:
    """The modules that it imports as it runs, each after its packages."""
    for name in read_code(function.__code__).imports:
        with suppress(ImportError):
            parts = importlib.util.resolve_name(name, function.__globals__.get("__package__")).split(".")
            yield from (".".join(parts[: count + 1]) for count in range(len(parts)))


def _hands_on_self(method: FunctionType) -> bool:
    code = read_code(method.__code__)
    return not code.chains.isdisjoint(method.__code__.co_varnames[:1]) or bool(_LOOKS_AT_ALL & code.read)


def _enclosed(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            values[name] = cell.cell_contents
    return values


def _public(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in namespace.items() if not name.startswith("__")}


def _items(owner: Any) -> Any:
    """What an object holds as a list, a dict or a set, which none of its attributes shows."""
    return next((kind(owner) for kind in (list, tuple, dict, set) if isinstance(owner, kind)), None)
