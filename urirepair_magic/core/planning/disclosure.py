"""What a model sees. Every request to one, and to a planner that is a function, is built by `disclosed`.

A word of an error is sent only if it is known to be no value: it is in the goal, the flow or a route, it is a name, or
it is the wording of our code or of the code that failed (`execution/wording.py`). Any other becomes a placeholder.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.wording import phrases_in, words_in
from urirepair_magic.core.planning.request import PlanRequest, Result
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.values import WITHHELD
from urirepair_magic.core.redaction import MASK

_COMMON = words_in(
    """a an and are as at be been but by can cannot could did do does for from has have if in into is it its may must no
    not of on only or should than that the there this to too was were which will with without argument arguments
    attribute callable column columns convert division empty error expected failed field fields file found given got
    index input instead invalid item items key length limit line match maximum minimum missing name object operand
    range required row rows shape step supported table timed out type types unknown unsupported valid value values zero
    bool bytes dataframe date datetime decimal dict float int integer list nan ndarray none nonetype null number series
    set str string text tuple bigint boolean double hugeint interval timestamp varchar count star
    s t doesn isn don int32 int64 float32 float64 codec decode byte position sheets notes tables choices"""
)
"""The words of which any library's errors are made."""
_MAKE_NO_FAILURES = {"planning", "fixes", "frontends"}
_ITEM = re.compile(r"(?<=\bItem )([\d,]+) \(.*?\)(?=: )", re.DOTALL)
_PART = re.compile(
    r"""(?<!\w)'.*?'(?!\w)|(?<!\w)"[^"]*"|“[^”]*”|\b(?:[Ii]tem|[Ll]ine|Row) [\d,]*\d|\w(?:[\w.,@:/+-]*\w)?"""
)
ERROR = "$error"
"""The key of a failure in an outline, where a result may have an `error` of its own."""
_TEXTS = ("message", "reason", "error", "hint")
_ERRORS = ("error", "validation_errors", "skipped_items")


def disclosed(request: PlanRequest, run: Run, *, share_values: bool) -> PlanRequest:
    mask = _Mask(request, run, share_values)
    return replace(
        request,
        problems=[mask.problem(problem) for problem in request.problems],
        history=[mask.event(event) for event in request.history],
        observation=mask.event(request.observation),
        tables={place: mask.table(facts) for place, facts in request.tables.items()},
    )


class _Mask:
    def __init__(self, request: PlanRequest, run: Run, share_values: bool) -> None:
        self._request, self._run, self._share_values = request, run, share_values

    def problem(self, problem: Problem) -> Problem:
        field = problem.field and (
            problem.field if self._text(problem.field) == problem.field else problem.field.partition(".")[0]
        )
        hint = problem.hint and self._text(problem.hint)
        return replace(problem, message=self._text(problem.message), hint=hint, field=field, word=None, candidates=())

    def table(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        redact = self._run.redact
        values = {kind: redact.strictly(facts[kind]) for kind in ("matches", "samples") if kind in facts}
        return {**facts, "types": redact(facts["types"]), **values}

    def event(self, value: Any) -> Any:
        """An entry of the history, or an observation. What is in it beside errors and results is the planner's own."""
        if isinstance(value, Result):
            return self._run.redact.strictly(value.whole if self._share_values else self._outline(value.outline))
        if not isinstance(value, dict):
            return value
        parts = {key: self.event(part) if key not in ("payload", "arguments") else part for key, part in value.items()}
        return parts | {
            key: self._texts(value[key]) for key in _ERRORS if not isinstance(value.get(key), Result | None)
        }

    def _outline(self, value: Any) -> Any:
        if isinstance(value, dict) and value.keys() == {"type", "rows", "columns"}:
            columns = [name if words_in(name) <= self._words else WITHHELD for name in value["columns"]]
            return {**value, "columns": columns}
        if isinstance(value, dict) and value.keys() == {ERROR}:
            return {"error": self._text(value[ERROR])}
        if isinstance(value, dict):
            return {key: self._outline(part) for key, part in value.items()}
        return list(map(self._outline, value)) if isinstance(value, list) else value

    def _texts(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._texts(part) if key in _TEXTS else part for key, part in value.items()}
        if isinstance(value, list):
            return list(map(self._texts, value))
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        text = self._run.redact.strictly(text)
        if self._share_values:
            return text
        text = _ITEM.sub(r"\1", text)
        if words_in(text) <= self._words:
            return text
        phrases = phrases_in(text, _our_phrases())
        ours = [found.span() for phrase in phrases for found in re.finditer(re.escape(phrase), text)]

        def shown(part: re.Match[str]) -> str:
            is_ours = any(start <= part.start() and part.end() <= end for start, end in ours)
            is_place = re.fullmatch(r"([Ii]tem|[Ll]ine|Row) [\d,]+", part[0])
            return part[0] if is_ours or is_place or words_in(part[0]) <= self._words else WITHHELD

        return re.sub(rf"({re.escape(WITHHELD)}[ ,]+)+(?={re.escape(WITHHELD)})", "", _PART.sub(shown, text))

    @cached_property
    def _words(self) -> set[str]:
        request, attempts = self._request, self._run.attempts
        flows = [request.goals, *(attempt.whole_yaml for attempt in attempts)]
        flows += [str(attempt.action) for attempt in attempts]
        used = [route for route in request.routes if any(route.uri in flow for flow in flows)]
        schemas = [[route.description, route.input_schema, route.output_schema] for route in used]
        routes = json.dumps(schemas, default=str, ensure_ascii=False)
        names = [MASK, *(route.uri for route in request.routes), *request.variables]
        names += [name for facts in request.variables.values() for name in (facts["type"], *facts.get("columns", ()))]
        names += [name for facts in request.tables.values() for name in facts["types"]]
        names += request.tables
        proven = {word for attempt in attempts for word in attempt.wording}
        return (_COMMON | proven | words_in(" ".join([*flows, routes, *names]))) - {"true", "false"}


@cache
def _our_phrases() -> list[str]:
    """The phrases in our own code. They are read from its files, as the module that failed may not be loaded."""
    root = Path(__file__).parents[2]
    files = [file for file in root.rglob("*.py") if _MAKE_NO_FAILURES.isdisjoint(file.relative_to(root).parts)]
    codes = (SourceFileLoader(file.stem, str(file)).get_code(file.stem) for file in files)
    return [text for text in dict.fromkeys(_constants(codes)) if " " in text]


def _constants(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, CodeType | tuple):
            yield from _constants(value.co_consts if isinstance(value, CodeType) else value)
        elif isinstance(value, str):
            yield value
