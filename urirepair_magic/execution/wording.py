"""Which words of a failure are known to be no value, so that a planner may read them.

Only here and now can that be told, with the data and the traceback at hand. `planning/disclosure.py` masks the rest.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any

from urirepair_magic.document.problem import Problem
from urirepair_magic.document.references import PathError, Reference
from urirepair_magic.document.spelling import is_word
from urirepair_magic.document.wording import ENCLOSED, phrases_in, words_in
from urirepair_magic.execution.dependencies.bytecode import read_code
from urirepair_magic.execution.private_text import File, PrivateText
from urirepair_magic.records.values import is_table
from urirepair_magic.redaction import Redactor
from urirepair_magic.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.routes.outcome import StepError
from urirepair_magic.routes.reads import LIBRARIES
from urirepair_magic.routes.variables import Variables

_MAKE_COLUMNS_OF_VALUES = {"pivot", "pivot_table", "unstack", "crosstab", "get_dummies", "to_dummies", "transpose", "T"}
_PLAIN_WORD = re.compile(
    r"(?<![^\s])(?:[a-z]+|[A-Z]{2,4})(?=[.,:;!?]?(?:\s|$))|(?:^|(?<=[.:!?] ))[A-Z][a-z]+(?=[.,:;!?]?(?:\s|$))"
)
"""A word by itself. A capital in the middle of a sentence starts a name."""
_MOST_NAMES = 200


class Wording:
    """For one attempt. `results` may still grow."""

    def __init__(self, flow: CheckedFlow, results: Mapping[str, Any], redact: Redactor) -> None:
        self._flow, self._results, self._redact = flow, results, redact
        self.words: set[str] = set()
        self._texts: dict[int, PrivateText] = {}

    def add_failure(self, name: str, error: StepError) -> None:
        step = next(step for step in self._flow.steps if step.step.id == name)
        text, is_ours = error.with_hint[:5000], step.route.origin == "builtin"
        if error.quotes_its_values:
            self.words |= words_in(re.sub(r"""'.*'|".*\"""", "", error.message))
        elif is_ours and error.category == "NOT_FOUND" and not step.references:  # Its hint has names of notes or files.
            self.words |= words_in(text)
        elif not (is_ours and step.route.reads_files):
            frames = list(_frames(error.__cause__))
            held = [*(value for frame in frames for value in _held_in(frame)), self._redact.short_secrets]
            data = [
                *self._given_to(step),
                *map(self._private, held),
                *(PrivateText(File(path)) for path in error.files),
            ]
            codes = [frame.f_code for frame in frames] + ([] if is_ours else _code_of(step))
            self.words |= {type(error.__cause__).__name__.casefold()}
            for phrase in phrases_in(text, (constant for code in codes for constant in read_code(code).texts)):
                if not any(private.has_value(phrase) for private in data):
                    self.words |= words_in(phrase)
            # The wording of a C library or a server is in no code that we can read.
            plain = words_in(" ".join(_PLAIN_WORD.findall(ENCLOSED.sub("()", text)))) - self.words
            self.words |= {
                word for word in plain if is_word(word) and not any(private.may_have(word) for private in data)
            }

    def add_names(self) -> None:
        """The columns and fields of the results, but for those that were values once, as a pivot's were."""
        for step in self._flow.steps:
            self.words |= names_of_variables(step.references, self._flow.variables)
            result = self._results.get(step.step.id)
            if step.route.origin == "builtin":  # A query's columns are named by its SQL, or by those of its tables.
                names = _names(result) if step.route.reads_files else []
            else:
                names = [name for name in _names(result) if self._is_a_name(name, result, step)]
            self.words |= words_in(" ".join(names))

    def _is_a_name(self, name: str, result: Any, step: CheckedStep) -> bool:
        codes = [read_code(code) for code in _code_of(step)]
        if any(name in code.texts or name in code.names for code in codes):
            return True
        is_reshaped = any(_MAKE_COLUMNS_OF_VALUES.intersection(code.names) for code in codes)
        if is_reshaped or getattr(getattr(result, "columns", None), "name", None):
            return False
        return (_is_field(name) or not isinstance(result, Mapping)) and not any(
            data.has_value(name) for data in self._given_to(step)
        )

    def _given_to(self, step: CheckedStep) -> list[PrivateText]:
        values = [self._results.get(reference.source) for reference in step.references]
        return [*map(self._private, [*values, *_variables(step.references, self._flow.variables)])]

    def _private(self, value: Any) -> PrivateText:
        """Many items may fail on one table."""
        return self._texts.setdefault(id(value), PrivateText(value))


def wording_of_check(problems: Iterable[Problem]) -> set[str]:
    """The check sees only the flow and the routes, but for the variables whose keys or labels some hints list."""
    words: set[str] = set()
    for problem in problems:
        if problem.kind != "shadowed_input" and problem.code != "no_route":
            is_about_data = problem.code == "invalid_value" or "vars" in problem.message
            words |= words_in(problem.message if is_about_data else problem.with_hint)
    return words


def names_of_variables(references: Iterable[Reference], variables: Variables) -> set[str]:
    return {word for value in _variables(references, variables) for word in plain_names(value)}


def plain_names(value: Any) -> set[str]:
    """The words in the columns or the fields of something that the person has handed over."""
    return words_in(" ".join(name for name in _names(value) if _is_field(name) or not isinstance(value, Mapping)))


def _variables(references: Iterable[Reference], variables: Variables) -> Iterator[Any]:
    for reference in references:
        if reference.source == "vars" and reference.path:
            with suppress(PathError):
                yield variables.root(reference)


def _names(value: Any) -> list[str]:
    if isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value[:_MOST_NAMES]):
        return [str(key) for key in value[0] if all(key in row for row in value[:_MOST_NAMES])]
    keys = value.columns if is_table(value) else value if isinstance(value, Mapping) else ()
    return [str(key) for key, _ in zip(keys, range(_MOST_NAMES), strict=False)]


def _is_field(key: str) -> bool:
    """A mapping's keys may be people or places. Those that are written as a programmer names things are not."""
    return re.fullmatch(r"[a-z]+(_[a-z]+)*", key) is not None and all(map(is_word, key.split("_")))


def _code_of(step: CheckedStep) -> list[CodeType]:
    return [code for route in step.routes if (code := getattr(route.handler, "__code__", None))]


def _frames(error: BaseException | None) -> Iterator[FrameType]:
    """Of an exception, and of those that led to it."""
    for _ in range(5):
        if error:
            yield from (frame for frame, _ in walk_tb(error.__traceback__))
            error = error.__cause__ or error.__context__


def _held_in(frame: FrameType) -> list[Any]:
    """What a function of the person's could have put into its message."""
    code = frame.f_code
    if code.co_filename.startswith(LIBRARIES):
        return []
    own_texts = read_code(code).texts
    local = (value for name, value in frame.f_locals.items() if name not in code.co_freevars)
    values = [*local, *(frame.f_globals.get(name) for name in read_code(code).globals)]
    return [value for value in values if not (isinstance(value, str) and value in own_texts)]
