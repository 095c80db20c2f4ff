"""Keeping a table's values out of the errors that a model reads, as in "Could not convert string 'Ada' to INT32"."""

import re
from dataclasses import replace

from urirepair_magic.planning.request import PlanRequest

_OF_TABLES = ("table://host/", "plot://host/")
_VALUE = re.compile(r"""(?<!\w)'.*'(?!\w)|".*"|“.*”|(?<![\w.])\d[\d.,:-]*\b""", re.DOTALL)
"""From the first quote to the last, since a value may have quotes in it."""
_ABOUT_ROWS = re.compile(r"^((?!Binder|Parser|Catalog)[A-Z][\w ]* Error): .*", re.DOTALL)
"""DuckDB's errors from running a query may spell out a value anywhere, with no quotes."""
_PART = re.compile(r"""'([^']*)'|"([^"]*)"|“([^”]*)”""")


def without_values(request: PlanRequest) -> PlanRequest:
    """What is quoted or counted stays only if the model has it already, from the goal, the flow or the columns."""
    columns = [name for facts in request.variables.values() for name in facts.get("columns", ())]
    columns += [name for facts in request.tables.values() for name in facts["types"]]
    known = "\n".join([request.goal, request.previous or "", *columns])

    def mask(found: re.Match[str]) -> str:
        parts = ["".join(groups) for groups in _PART.findall(found[0])] or [found[0]]
        is_closed = not re.search("""['"]""", _PART.sub("", found[0]))
        return found[0] if is_closed and all(part in known for part in parts) else "(a value)"

    def masked(uri: str | None, text: str | None) -> str | None:
        if not (text and str(uri).startswith(_OF_TABLES)):
            return text
        return _VALUE.sub(mask, _ABOUT_ROWS.sub(r"\1: a value does not fit a cast, format or function.", text))

    problems = [
        replace(problem, message=masked(problem.uri, problem.message) or "", hint=masked(problem.uri, problem.hint))
        if problem.code == "step_failed"
        else problem
        for problem in request.problems
    ]
    history = [
        {**event, "error": masked(event.get("uri"), event["error"])} if event.get("error") else event
        for event in request.history
    ]
    return replace(request, problems=problems, history=history)
