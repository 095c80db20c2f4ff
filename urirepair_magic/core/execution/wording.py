"""Which words of a failure are known to be no value, so that a planner may read them.

Only here and now can that be told, with the data and the traceback at hand. `planning/disclosure.py` masks the rest.
"""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from traceback import walk_tb
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.references import PathError, Reference, declared_fields, is_instance
from urirepair_magic.core.document.spelling import is_word
from urirepair_magic.core.document.wording import ENCLOSED, phrases_in, words_in
from urirepair_magic.core.execution.dependencies.bytecode import Code, is_users, read_code
from urirepair_magic.core.execution.dependencies.calls import function_of
from urirepair_magic.core.execution.failures import is_own_raise
from urirepair_magic.core.records.content import SCALARS
from urirepair_magic.core.records.values import NO_FORM, is_table, plain_form
from urirepair_magic.core.redaction import Redactor
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.reads import LIBRARIES
from urirepair_magic.core.routes.variables import Variables

_MOST_PARTS, _MOST_ROWS, _MOST_BYTES = 100_000, 5_000_000, 5_000_000
_MAKE_NAMES_OF_VALUES = re.compile(r"pivot\w*|unstack|crosstab|\w+_dummies|transpose|T|get_feature_names_out")
_PLAIN_WORD = re.compile(
    r"(?:(?<!\S)(?:[a-z']+|[A-Z]{2,4})|(?:^|(?<=Error: )|(?<=[.!?] ))[A-Z][a-z]+)(?=[.,:;!?]?(?:\s|$))"
)
"""A word by itself. A capital in the middle of a sentence starts a name."""
_MOST_NAMES, _MOST_HELPERS = 200, 50


class File(NamedTuple):
    path: str


class _Label(str):
    """A column's name, or a mapping's key."""


class PrivateText:
    """The texts inside a person's data, to search for a word. The data is read only at the first search."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self._is_cut = self._is_opaque = False

    def has_value(self, text: str) -> bool:
        """Whether the data is known to have this very text as one of its values."""
        return f"\n{text.casefold()}\n" in self._texts[0]

    def has_word(self, word: str, *, in_labels: bool = True) -> bool:
        pattern = rf"(?<![^\W_]){word}(?![^\W_])"
        return any(word in text and re.search(pattern, text) for text in self._texts[: 1 + in_labels])

    def may_have(self, word: str) -> bool:
        """Whether the data has the word, or is too large to search."""
        return self.has_word(word) or self._is_cut

    @property
    def is_all_known(self) -> bool:
        """Whether all of the data was searched. That behind a connection or a lazy frame is not."""
        return bool(self._texts) and not (self._is_cut or self._is_opaque)

    @cached_property
    def _texts(self) -> tuple[str, str]:
        """The data's values as one text and its labels as another, with a line for each."""
        values, labels, seen, parts = [""], [""], set[int](), [self._value]
        for part in parts:
            if isinstance(part, str | PurePath):
                (labels if isinstance(part, _Label) else values).append(str(part))
            elif type(part) not in SCALARS and id(part) not in seen:
                seen.add(id(part))
                try:
                    _refuse_over(len(parts), _MOST_PARTS)
                    parts += self._inside(part)
                except Exception:  # It is too large, or is a user's object, which may fail in any way.
                    self._is_cut = True
        return "\n".join([*values, ""]).casefold(), "\n".join(labels).casefold()

    def _inside(self, value: Any) -> Iterator[Any]:
        if isinstance(value, File):
            path = Path(value.path)
            _refuse_over(path.stat().st_size if path.is_file() else 0, _MOST_BYTES)
            yield path.read_text(encoding="utf-8") if path.is_file() else ""
        elif isinstance(value, bytes):
            yield value.decode(errors="replace")
        elif isinstance(value, Mapping | list | tuple | set | frozenset):
            _refuse_over(len(value), _MOST_PARTS)
            yield from [*value.values(), *map(_Label, value)] if isinstance(value, Mapping) else value
        elif is_table(value) or is_instance(value, "pyarrow", "Table"):
            names = value.columns if is_table(value) else value.column_names
            columns = dict(value.items()).values() if hasattr(type(value), "items") else (value[name] for name in names)
            yield from [*map(_Label, names), *columns, value.index if hasattr(type(value), "index") else None]
        elif hasattr(type(value), "__array__") and not isinstance(value, type):
            yield from _cells(value)
        elif not (isinstance(value, type | ModuleType | BaseException) or inspect.isroutine(value)):
            attributes = getattr(value, "__dict__", None)
            self._is_opaque |= attributes is None and plain_form(value) is NO_FORM
            yield from (attributes or {}).values()


def _cells(column: Any) -> Iterator[Any]:
    """The cells of a column or an array that may be text. A number is never taken for wording."""
    if is_instance(column, "pandas", "Series"):
        yield column.index
    kind = getattr(column, "dtype", None)
    is_number = getattr(kind, "kind", "O") in "biufcmM" or getattr(kind, "is_numeric", bool)()
    if not is_number and getattr(column, "shape", None) != ():
        import numpy as np

        _refuse_over(len(column), _MOST_ROWS)
        distinct = column.unique() if len(column) > _MOST_PARTS and hasattr(column, "unique") else column
        _refuse_over(len(distinct), _MOST_PARTS)
        yield "\n".join(set(map(str, np.asarray(distinct, dtype=object).ravel())))


def _refuse_over(size: int, most: int) -> None:
    if size > most:
        raise OverflowError


class Wording:
    """Collects the `words` of one attempt's failures that a planner may read. A fault in here only masks more."""

    def __init__(self, flow: CheckedFlow, results: Mapping[str, Any], redact: Redactor) -> None:
        self._flow, self._results, self._redact = flow, results, redact
        self.words: set[str] = set()
        self._texts: dict[int, PrivateText] = {}

    def add_failure(self, name: str, error: StepError) -> None:
        step = next(step for step in self._flow.steps if step.id == name)
        text, is_ours = error.with_hint[:5000], step.route.is_transparent
        if error.quotes_its_values:
            self.words |= words_in(re.sub(r"""'[^']*'|"[^"]*\"""", "", error.message))
        elif is_ours and error.word and not step.references:  # Its hint has the names of files, sheets or notes.
            self.words |= words_in(text)
        elif not step.outside_fields:
            with suppress(Exception):
                self.words |= self._wording_of(text, step, error)

    def add_names(self) -> None:
        """The columns and fields of the results, but for those that were values once, as a pivot's were."""
        for step in self._flow.steps:
            result = self._results.get(step.id)
            with suppress(Exception):
                self.words |= names_of_variables(step.references, self._flow.variables)
                if not step.route.is_transparent:
                    self.words |= names_in(result, _function(step), self._given_to(step))
                elif step.route.reads_files:  # A query's columns are named by its SQL, or by those of its tables.
                    self.words |= words_in(" ".join(_names(result)))

    def _wording_of(self, text: str, step: CheckedStep, error: StepError) -> set[str]:
        frames = list(_frames(error.__cause__))
        own, held = _code_and_data(_function(step))
        theirs = [frame for frame in frames if frame.f_code.co_filename.startswith(LIBRARIES)]
        own += [read_code(frame.f_code) for frame in frames if frame not in theirs]
        held += [value for frame in frames if frame not in theirs for value in _held_in(frame)]
        data = [*self._given_to(step), *map(self._private, held), self._private(self._redact.short_secrets)]
        data += [PrivateText(File(path)) for path in error.files]
        constants = [constant for code in own for constant in code.texts]
        # A constant that stands by itself may be a value that the code tests for.
        phrases = [
            phrase
            for phrase in phrases_in(text, constants)
            if phrase != phrase.strip() or not any(private.has_value(phrase) for private in data)
        ]
        phrases += phrases_in(text, (constant for frame in theirs for constant in read_code(frame.f_code).texts))
        words = words_in(" ".join([type(error.__cause__).__name__, *phrases]))
        for table in filter(is_table, held):
            words |= names_in(table, _function(step), self._given_to(step))
        # A choice or a parameter that the code or the library spells out.
        spelt = words_in(" ".join(constants)).union(*map(_words_of_source, _sources(theirs)))
        rest = words_in(text) - words - self.words
        words |= {
            word for word in rest & spelt if not word.isdigit() and not any(private.has_word(word) for private in data)
        }
        is_composed = step.route.is_user_code and (not frames or is_own_raise(error.__cause__))
        if is_composed and phrases:  # All that is not among its constants has been put into it.
            return words
        # The wording of a C library or a server is in no code that we can read.
        plain = words_in(" ".join(_PLAIN_WORD.findall(ENCLOSED.sub("()", text)))) - words - self.words
        is_seen = not is_composed or all(private.is_all_known for private in data)
        return words | {
            word for word in plain if is_seen and is_word(word) and not any(private.may_have(word) for private in data)
        }

    def _given_to(self, step: CheckedStep) -> list[PrivateText]:
        values = [self._results.get(reference.source) for reference in step.references]
        return [*map(self._private, [*values, *_variables(step.references, self._flow.variables)])]

    def _private(self, value: Any) -> PrivateText:
        """The value's texts, read only once, since many items may fail on one table."""
        return self._texts.setdefault(id(value), PrivateText(value))


def _function(step: CheckedStep) -> Any:
    """Raises `KeyError` for code that comes by reference. That is data, so no word of its failure is wording."""
    return function_of(step.route, step.payload.written[step.route.code_field] if step.route.code_field else "")


def wording_of_check(problems: Iterable[Problem]) -> set[str]:
    """The words of the check's problems that a planner may read. Hints that list a variable's keys are left out."""
    words: set[str] = set()
    for problem in problems:
        if problem.kind != "shadowed_input" and problem.code != "no_route":
            is_about_data = problem.code == "invalid_value" or "vars" in problem.message
            words |= words_in(problem.message if is_about_data else problem.with_hint)
    return words


def names_of_variables(references: Iterable[Reference], variables: Variables) -> set[str]:
    values = (value for value in _variables(references, variables) if _has_names(value))
    return words_in(" ".join(name for value in values for name in _names(value)))


def names_in(result: Any, function: Any, given: Iterable[PrivateText] = ()) -> set[str]:
    """The words in the columns or fields of what a function has made that were no values before."""
    codes, held = _code_and_data(function)
    words = words_in(" ".join(_names(result)))
    spelt = words & words_in(" ".join(text for code in codes for text in (*code.texts, *code.names)))
    is_reshaped = any(_MAKE_NAMES_OF_VALUES.fullmatch(name) for code in codes for name in code.names)
    if (
        words == spelt
        or is_reshaped
        or not _has_names(result)
        or getattr(getattr(result, "columns", None), "name", None)
    ):
        return spelt
    data = [*given, *map(PrivateText, held)]
    return spelt | {word for word in words if not any(private.has_word(word, in_labels=False) for private in data)}


def _variables(references: Iterable[Reference], variables: Variables) -> Iterator[Any]:
    for reference in references:
        if reference.source == "vars" and reference.path:
            with suppress(PathError):
                yield variables.root(reference)


def _names(value: Any) -> list[str]:
    if isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value[:_MOST_NAMES]):
        return [str(key) for key in value[0] if all(key in row for row in value[:_MOST_NAMES])]
    keys = value.columns if is_table(value) else value if isinstance(value, Mapping) else declared_fields(value)
    return [str(key) for key, _ in zip(keys, range(_MOST_NAMES), strict=False)]


def _has_names(value: Any) -> bool:
    """Whether its keys are field names, and not people or places: written as code, or with values of two types."""
    if not isinstance(value, Mapping):
        return True
    keys = _names(value)
    is_mixed = len({type(part) for part, _ in zip(value.values(), keys, strict=False)}) > 1
    is_code = any(re.search(r"[a-z](_[a-z]|[A-Z])", key) for key in keys)
    return all(re.fullmatch(r"[a-z]\w*", key) for key in keys) and (is_mixed or is_code)


def _code_and_data(handler: Any) -> tuple[list[Code], list[Any]]:
    """The code of a person's function and of its helpers, and the data that they hold."""
    functions, held = [getattr(handler, "__func__", handler)], [getattr(handler, "__self__", None)]
    functions += filter(None, [getattr(handler, "__wrapped__", None)])
    codes: list[Code] = []
    for function in functions:
        if isinstance(function, FunctionType) and is_users(function) and len(codes) < _MOST_HELPERS:
            codes.append(code := read_code(function.__code__))
            values = [function.__globals__.get(name) for name in code.globals]
            with suppress(ValueError):  # A cell that has no value yet. A text in one is a message more often than data.
                values += [
                    cell.cell_contents for cell in function.__closure__ or () if type(cell.cell_contents) is not str
                ]
            functions += [value for value in values if isinstance(value, FunctionType) and value not in functions]
            held += values
    return codes, held if codes else []


def _frames(error: BaseException | None) -> Iterator[FrameType]:
    """The frames of an exception's traceback, and those of the exceptions that led to it."""
    for _ in range(5):
        yield from (frame for frame, _ in walk_tb(error.__traceback__ if error else None))
        error = error and (error.__cause__ or error.__context__)


def _held_in(frame: FrameType) -> list[Any]:
    """What a function of the person's could have put into its message."""
    code, local = frame.f_code, frame.f_locals
    names = (name for name in (*code.co_varnames, *code.co_cellvars) if name in local)
    values = [*(local[name] for name in names), *(frame.f_globals.get(name) for name in read_code(code).globals)]
    return [value for value in values if not (isinstance(value, str) and value in read_code(code).texts)]


def _sources(frames: list[FrameType]) -> set[str]:
    """The files of a library's frames, and of the objects at work in them, such as an estimator."""
    objects = (frame.f_locals.get(name) for frame in frames for name in frame.f_code.co_varnames[:1])
    modules = (sys.modules.get(type(value).__module__) for value in objects)
    files = {
        *(frame.f_code.co_filename for frame in frames),
        *(str(getattr(module, "__file__", "")) for module in modules),
    }
    return {file for file in files if file.startswith(LIBRARIES) and file.endswith(".py")}


@lru_cache(maxsize=64)
def _words_of_source(file: str) -> set[str]:
    """The words of a source file, without its docstrings, whose examples have people's names."""
    return words_in(re.sub(r'(?s)""".*?"""', "", Path(file).read_text(encoding="utf-8")))
