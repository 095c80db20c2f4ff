"""What a card puts first, in its HTML and in its text alike: the answer, and the SQL or Python behind it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.records.attempt import StepRecord
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.values import NotKept, to_json
from urirepair_magic.packs import traits_of

ROWS = 15
_SIZE, _DEPTH, _MOST_PARTS, _COLUMNS = 30_000, 3, 100, 50
_WHEN_FITTED = re.compile(r"\b(Date: +(\w{3}, \d\d \w{3} \d{4}|[\d-]{10} \d\d:\d\d)|Time: +\d\d:\d\d:\d\d)")


class Source(NamedTuple):
    step: str
    language: str
    text: str


def answer_step(run: Run) -> StepRecord | None:
    """The last step, if it gives an answer. A command gives only a receipt, and a scan's text goes with its picture."""
    last = run.flow["steps"][-1] if run.status == "done" and run.flow["steps"] else None
    if last is None or last.get("kind") == "assertion":
        return None
    step = next((step for step in run.steps if step.id == last["id"]), None)
    if step is None or step.preview is None or step.pictures:
        return None
    return step if _is_query(step.uri) or traits_of(step.uri).asks_model else None


def answer_json(run: Run, step: StepRecord) -> Any:
    """The answer as redacted JSON. Unlike a step's preview, it keeps the labels of rows and the names of statistics."""
    try:
        value = _readable(run.results[step.id], _DEPTH)
    except Exception:  # A user's object may fail in any way when it is looked at.
        value = step.preview
    return _rounded(to_json(value, run.redact, size=_SIZE, rows=ROWS))


def with_saved_notes(run: Run, *, names_files: bool = False) -> Run:
    """A saved run with a note on each result that was not kept and, for where they cannot be shown, on its files."""
    if not (saved := run.saved_results):
        return run
    notes = [
        Problem(code="not_kept", step=step, message=f"Not all was kept, so the card has only a preview. {why}")
        for step, why in saved.not_kept().items()
    ]
    for step, files in saved.files().items() if names_files else ():
        notes += [Problem(code="kept", step=step, message=f"It is whole in {file}") for file in files]
    return replace(run, warnings=[*run.warnings, *notes])


def sources(run: Run) -> Iterator[Source]:
    """The SQL and Python of a planner's flow, less the code that is listed for approval.

    Of a person's flow that a planner has mended, only the Python, which must be in view wherever it can be kept.
    """
    if run.authored or not run.attempts or not (run.ok or run.attempts[-1].yaml):
        return
    listed = {effect["step"] for effect in run.effects if code_of(effect) is not None}
    for step in run.flow["steps"]:
        payload = step.get("payload")
        if not isinstance(payload, dict) or step.get("id") in listed:
            continue
        routes = [traits_of(uri) for uri in (step.get("uri"), step.get("fallback")) if isinstance(uri, str)]
        fields = {route.code_field: "Python" for route in routes if route.code_field}
        if not fields and _began_with_goal(run):
            fields = {route.sql_field: "SQL" for route in routes}
        for field, language in fields.items():
            if isinstance(payload.get(field), str):
                yield Source(str(step.get("id")), language, payload[field])


def code_of(effect: dict[str, Any]) -> str | None:
    """The Python that waits for approval, if this effect is any."""
    field = traits_of(effect["uri"]).code_field
    return str(effect["payload"][field]) if field and field in effect["payload"] else None


def code_waits(run: Run) -> bool:
    return any(code_of(effect) is not None for effect in run.effects)


def is_about_code(problem: Problem, effect: dict[str, Any]) -> bool:
    """Whether the problem is the one which says that this effect's code waits."""
    field = traits_of(effect["uri"]).code_field
    return bool(field) and (problem.code, problem.step, problem.field) == ("needs_approval", effect["step"], field)


def is_brief(run: Run) -> bool:
    """Whether the steps and attempts add little to what comes before them, and so are folded."""
    only_looks = all(_is_query(str(step.get("uri"))) for step in run.flow["steps"]) and not run.has_sent
    if not only_looks or run.pictures or run.flags.loop != "repair":
        return False
    if code_waits(run):  # An approval covers what the code is given, so that must be in view, or a table.
        givers = {name for step in run.steps if traits_of(step.uri).code_field for name in step.needs}
        givers -= {source.step for source in sources(run)} | {effect["step"] for effect in run.effects}
        are_files = all(traits_of(step.uri).reads_files for step in run.steps if step.id in givers)
        return are_files and not run.flow.get("inputs")
    if run.status == "done":
        needed = {name for step in run.steps for name in step.needs}
        ends = [step for step in run.steps if step.id not in needed]
        if ends != [answer_step(run)] or any(step.cache or step.items or step.left_out for step in run.steps):
            return False
        return _began_with_goal(run) or len(run.steps) == len(run.attempts) == 1
    return _began_with_goal(run) and (run.status == "failed" or any(sources(run)))


def undated(text: str) -> str:
    """A statsmodels summary says when it was made, which would make each run differ from the last."""
    return _WHEN_FITTED.sub(lambda found: " " * len(found[0]), text) if " Variable:" in text else text


def _is_query(uri: str) -> bool:
    return "/query/" in uri


def _began_with_goal(run: Run) -> bool:
    return bool(run.attempts) and not run.attempts[0].authored


def _readable(value: Any, depth: int) -> Any:
    if isinstance(value, NotKept):
        return {"not kept": value.why, "preview": value.preview}
    if is_instance(value, "pandas", "Series"):
        table = value.to_frame("value" if value.name is None else value.name)
        return _labelled(table) if value.index.name or not is_instance(value.index, "pandas", "RangeIndex") else table
    if is_instance(value, "pandas", "DataFrame"):
        only_counts_rows = value.index.dtype.kind in "iu" and value.index.name is None
        return value if only_counts_rows else _labelled(value)
    if type(value).__module__.startswith("statsmodels."):
        return undated(str(value.summary() if hasattr(value, "summary") else value))
    if isinstance(value, tuple) and hasattr(value, "_asdict"):  # Such as the result of one of SciPy's tests.
        value = value._asdict()
    if type(value) is dict and depth and len(value) <= _MOST_PARTS:
        return {key: _readable(part, depth - 1) for key, part in value.items()}
    if type(value) in (list, tuple) and depth and len(value) <= _MOST_PARTS:
        return [_readable(part, depth - 1) for part in value]
    return undated(value) if type(value) is str else value


def _labelled(frame: Any) -> dict[str, Any]:
    """What `to_json` makes of a table, with the index as its first columns."""
    head = frame.iloc[:ROWS, :_COLUMNS]
    levels = [head.index.get_level_values(level) for level in range(head.index.nlevels)]
    labels = [level if level.dtype.kind in "iufM" else level.map(str) for level in levels]
    names = [*(level.name or "" for level in levels), *head.columns]
    columns = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in names]
    rows = zip(*labels, *(column for _, column in head.items()), strict=True)
    return {"type": "DataFrame", "rows": len(frame), "columns": columns, "head": list(rows)}


def _rounded(data: Any) -> Any:
    """Six decimals, as pandas shows, or six digits of a small number such as a p-value."""
    if type(data) is float:
        return round(data, 6) if abs(data) >= 1 else float(f"{data:.6g}")
    if isinstance(data, dict):
        return {key: _rounded(part) for key, part in data.items()}
    return [_rounded(part) for part in data] if isinstance(data, list) else data
