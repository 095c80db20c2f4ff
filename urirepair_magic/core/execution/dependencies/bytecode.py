"""Reading a function's code: whose it is, which names and texts it uses, and the signs that it reads the world."""

import dis
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FunctionType, ModuleType
from typing import Any

from urirepair_magic.core.routes.reads import LIBRARIES, USES_NETWORK

_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_VARIABLES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FAST")
_OPERANDS = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_FAST")
_CLOCK, _SYSTEM = "It reads the clock.", "It reads the system."
_NEW_ID = "It makes a new id or secret each time."
_SHARED_GENERATOR = "It draws from Python's shared random generator. Use random.Random(seed)."
DRAWS = (_NEW_ID, _SHARED_GENERATOR)
"""Within one run, the first draw is as good as another, so these count only against the cache."""
UNSEEN = "may reach a server unseen. If it reaches none, give its route volatile=False."
"""How each sentence of `servers.py` ends."""
ARROWS_CLIENTS = re.compile(r"pyarrow\._?(flight|\w*fs)(\..*)?")
_CLOCK_METHODS = {"now", "today", "utcnow"}
_IN_CODE = {
    _CLOCK: re.compile(r"time\.(time|time_ns|localtime|gmtime|ctime|asctime|strftime)"),
    _SYSTEM: re.compile(r"(subprocess|psutil)(\..*)?|(os|posix|nt)\.(system|popen|getloadavg)|shutil\.disk_usage"),
    USES_NETWORK: ARROWS_CLIENTS,
    "It runs code or reads globals by name.": re.compile(
        r"builtins\.(eval|exec|globals|__import__|get_ipython)|importlib\.import_module|runpy\..*|sys\.modules.*"
    ),
    "It asks for input.": re.compile(r"builtins\.input"),
    _NEW_ID: re.compile(r"uuid\.uuid[1467]|secrets\..*|(os|posix|nt)\.urandom"),
}
_DRAWS = re.compile(r"random\.(?!Random|SystemRandom|seed).*")
_IN_TEXT = {
    _CLOCK: re.compile(
        r"(now|today)\Z|.*\b(SELECT|WHERE)\b.*\b(now\(|today\(|current_(date|time))", re.IGNORECASE | re.DOTALL
    ),
    _SYSTEM: re.compile(r"/(proc|sys)/"),
    "It opens a database that is in no file.": re.compile(r":memory:\w|md:|file:.*mode=memory"),
    USES_NETWORK: re.compile(r"(https?|s3|gs|az|abfss?|hf|hdfs|postgres(ql)?|mysql)(\+\w+)?://"),
}


def is_users(value: Any) -> bool:
    """Whether a function, class or module comes from a notebook or a file of the user's, and not from a library."""
    if isinstance(value, FunctionType):
        return not value.__code__.co_filename.startswith((*LIBRARIES, "<frozen", "<string>")) or _is_typed_in(value)
    if isinstance(value, ModuleType):
        place = vars(value).get("__file__") or next(iter(vars(value).get("__path__") or ()), None)
        is_library = not place or str(place).startswith(LIBRARIES) or str(place).endswith((".so", ".pyd"))
        return value.__name__ == "__main__" or not is_library
    if isinstance(value, type):
        module = inspect.getmodule(value)
        return module is None or is_users(module)
    return False


def is_users_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and is_users(value)


def is_ours(value: Any) -> bool:
    return not isinstance(value, type) and str(type(value).__module__).startswith("urirepair_magic.")


def module_of(value: Any) -> str:
    """The name of the module that a value is, or that defines it or its class."""
    if isinstance(value, ModuleType):
        return value.__name__
    is_code = isinstance(value, type) or inspect.isroutine(value)
    return str((getattr(value, "__module__", None) if is_code else None) or type(value).__module__)


def _is_typed_in(function: FunctionType) -> bool:
    """Whether it was made by `exec` or `python -c` outside any library."""
    return function.__code__.co_filename == "<string>" and "__file__" not in function.__globals__


@dataclass
class Code:
    """What the bytecode of a function shows, with that of the functions inside it."""

    text: str = ""
    """The bytecode and its constants as text, without line numbers."""
    names: list[str] = field(default_factory=list)
    globals: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    """A relative one has its dots."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The full name of each thing that it imports, by the name that it gives it."""
    texts: list[str] = field(default_factory=list)
    chains: set[str] = field(default_factory=set)
    """Each variable with the attributes that follow it, as in `time.time`."""
    added_to: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)

    @property
    def tallies(self) -> set[str]:
        """The names that it adds to and never reads, as in `calls.append(x)` or `count += 1`."""
        return self.added_to - self.read


@lru_cache(maxsize=1024)
def read_code(code: CodeType) -> Code:
    found = Code(names=list(code.co_names))
    operations = [operation for operation in dis.get_instructions(code) if operation.opname != "EXTENDED_ARG"]
    for index, operation in enumerate(operations):
        after = operations[index + 1 : index + 6]
        if operation.opname in _GLOBALS:
            found.globals.append(operation.argval)
        if operation.opname == "IMPORT_NAME":
            found.imports.append("." * operations[index - 2].argval + operation.argval)
            module = found.imports[-1]
        if operation.opname in ("IMPORT_NAME", "IMPORT_FROM"):
            store = next(
                later for later in operations[index:] if later.opname.startswith("STORE") or later is operations[-1]
            )
            name = store.argval[0] if isinstance(store.argval, tuple) else str(store.argval)
            is_member = operation.opname == "IMPORT_FROM" and after[0] is store
            found.aliases[name] = (
                f"{module}.{operation.argval}" if is_member else name if module.startswith(f"{name}.") else module
            )
        if operation.opname.startswith((*_VARIABLES, *_ATTRIBUTES, "STORE_FAST_LOAD_FAST")):
            if operation.opname.startswith("LOAD") and not isinstance(operation.argval, str):  # Two loads in one.
                found.chains.add(operation.argval[0])
                found.read.add(operation.argval[0])
            name = operation.argval if isinstance(operation.argval, str) else operation.argval[-1]
            (found.added_to if _only_adds(after) else found.read).add(name)
            if operation.opname not in _ATTRIBUTES:
                attributes = takewhile(lambda later: later.opname in _ATTRIBUTES, after)
                found.chains.add(".".join([name, *(later.argval for later in attributes)]))
    constants = [_take_constant(constant, found) for constant in code.co_consts]
    found.globals = list(dict.fromkeys(found.globals))
    signature = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    found.text = repr((code.co_code, code.co_exceptiontable, code.co_names, signature, constants))
    return found


def _take_constant(constant: object, found: Code) -> str:
    """Note what it holds, and return its text."""
    if isinstance(constant, CodeType):
        inner = read_code(constant)
        for name in ("names", "globals", "imports", "texts"):
            getattr(found, name).extend(getattr(inner, name))
        for name in ("chains", "added_to", "read", "aliases"):
            getattr(found, name).update(getattr(inner, name))
        return inner.text
    parts = constant if isinstance(constant, tuple | frozenset) else [constant]
    found.texts += [text for text in parts if isinstance(text, str)]
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _only_adds(after: list[dis.Instruction]) -> bool:
    """Whether what follows a name is `.append(…)`, `+= 1` or `[key] += 1`."""
    if len(after) < 3:
        return False
    if after[0].opname in _ATTRIBUTES:
        return after[0].argval in ("append", "extend", "add")
    is_item = all((later.opname, later.arg) == ("COPY", 2) for later in after[1:3])
    return after[0].opname.startswith(_OPERANDS) and (is_item or after[1].argrepr == "+=")


def signs_in_code(code: Code, outer: dict[str, Any]) -> Iterator[str]:
    """A sentence for each thing without a digest that the code reads. `outer` has the values of its outer names."""
    if _CLOCK_METHODS & (set(code.names) - set(code.globals)):
        yield _CLOCK
    names = [name for chain in code.chains for name in _full_names(chain, code, outer)]
    yield from (sign for sign, pattern in _IN_CODE.items() if any(map(pattern.fullmatch, names)))
    if "seed" not in code.read and any(map(_DRAWS.fullmatch, names)):
        yield _SHARED_GENERATOR


def sign_in_text(text: str) -> str | None:
    return next((sign for sign, pattern in _IN_TEXT.items() if pattern.match(text[:2000])), None)


def _full_names(chain: str, code: Code, outer: dict[str, Any]) -> Iterator[str]:
    """What `a.b` may stand for, whatever name it was imported under."""
    root, dot, rest = chain.partition(".")
    value = outer.get(root)
    if isinstance(value, ModuleType):
        yield value.__name__ + dot + rest
    elif type(value).__name__ in ("function", "builtin_function_or_method", "method", "type"):
        owner = type(getattr(value, "__self__", None))
        module = getattr(value, "__module__", None) or owner.__module__
        yield f"{'builtins' if root == 'get_ipython' else module}.{getattr(value, '__name__', '')}"
    elif root in code.aliases:
        yield code.aliases[root] + dot + rest
    elif root in outer and value is None:
        yield f"builtins.{root}"
