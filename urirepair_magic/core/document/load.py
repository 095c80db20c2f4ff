"""Text or a dict to a `Flow`. Harmless drift is normalised; the rest becomes problems."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from urirepair_magic.core.document.conditions import WANTED, parse_condition
from urirepair_magic.core.document.dump import to_yaml
from urirepair_magic.core.document.flow import Flow, ForEach, Step
from urirepair_magic.core.document.keys import STEP_KEYS, is_condition, is_note, near_key
from urirepair_magic.core.document.parse import MAX_BYTES, Lined, parse, refuse_size, tidy
from urirepair_magic.core.document.problem import Kind, Problem, ProblemError, UsageError
from urirepair_magic.core.document.references import RESERVED, Sweep
from urirepair_magic.core.document.scalars import Plain, as_boolean, untyped

MAX_STEPS = 10_000
FLOW_ENDINGS = (".yaml", ".yml")
_EXAMPLE = "A step looks like: - {id: now, uri: time://host/clock/query/now, payload: {}}"


def load(source: str | Path | dict[str, Any] | list[Any]) -> Flow:
    """Read a flow. Whatever the text holds, the answer is a `Flow`, with `problems` if it is faulty."""
    if not isinstance(source, str | Path | dict | list | tuple):
        raise UsageError(f"A flow is YAML text, a dict or a Path, not a {type(source).__name__}.")
    text = ""
    try:
        if isinstance(source, Path):
            source = _read(source)
        text = tidy(source if isinstance(source, str) else to_yaml(source))
        return _Normaliser().flow(parse(text), text)
    except ProblemError as error:
        return Flow(text=text, problems=tuple(error.problems))


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            refuse_size()
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        problem = Problem(code="syntax", message=f"{path.name} is not UTF-8 text.", hint="Save it as UTF-8.")
        raise ProblemError(problem) from None
    except OSError as error:
        raise UsageError(f"Cannot read the flow {path}: {error.strerror}. Check the path.") from None


def _is_null(value: Any) -> bool:
    return value is None or (type(value) is Plain and value.value is None)


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("text")
    return str(value).strip()


def _texts(value: Any) -> tuple[str, ...]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) for text in values):
        raise ValueError("a list of texts")
    return tuple(map(str, values))


def _whole(value: Any, least: int = 1, most: int = 10**9) -> int:
    number = Plain(value).value if isinstance(value, str) else None
    if type(number) is not int or not least <= number <= most:
        raise ValueError(f"a whole number from {least} to {most:,}")
    return number


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("a mapping of fields, such as {key: north}, with a space after each colon")
    return value


def _catch(value: Any) -> str:
    if value not in ("continue", "abort"):
        raise ValueError("continue or abort")
    return str(value)


def _retry(value: Any) -> dict[str, Any]:
    readers: dict[str, Callable[[Any], Any]] = {
        "max": lambda number: _whole(number, 0, 100),
        "backoff_ms": lambda number: _whole(number, 0),
        "on": lambda names: list(_texts(names)),
    }
    written = value if isinstance(value, dict) else {"max": value}
    try:
        return {key: readers[key](given) for key, given in written.items()}
    except (KeyError, ValueError):
        raise ValueError("like {max: 2, backoff_ms: 500, on: [UNAVAILABLE]}, with max at most 100") from None


def _switch(value: Any) -> bool:
    switch = as_boolean(value) if isinstance(value, str) else None
    if switch is None:
        raise ValueError("true or false")
    return switch


def _when(value: Any) -> str:
    if _is_null(value) or not isinstance(value, str):
        raise ValueError(WANTED)
    parse_condition(text := value.strip())
    return text


def _for_each(value: Any) -> ForEach:
    return Sweep(value.strip() if isinstance(value, str) else value).written


def _task(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"title": _text(value)}


_FLOW_READERS: dict[str, Callable[[Any], Any]] = {
    "task": _task,
    "allow": _texts,
    "registry": _text,
    "inputs": _mapping,
    "steps": lambda steps: steps if isinstance(steps, list) else [steps],
}
_STEP_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(STEP_KEYS, _text),
    "payload": _mapping,
    "depends_on": _texts,
    "when": _when,
    "for_each": _for_each,
    "limit": _whole,
    "flatten": _switch,
    "timeout_ms": _whole,
    "retry": _retry,
    "catch": _catch,
}


class _Normaliser:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.warnings: dict[str, Problem] = {}

    def flow(self, data: Any, text: str) -> Flow:
        if isinstance(data, str) and not _is_null(data):
            hint = "To read a file, pass a Path." if data.endswith(FLOW_ENDINGS) else _EXAMPLE
            raise ProblemError(Problem(code="shape", line=1, message="This is plain text, not a flow.", hint=hint))
        if isinstance(data, Lined) and "uri" not in data and not _names_a_flow(data):
            keys, extra = self._keys(data, _FLOW_READERS, None)
        else:
            keys, extra = {"steps": [] if _is_null(data) else _FLOW_READERS["steps"](data)}, {}
        steps = self._steps(keys.pop("steps", []))
        if not steps and not self.problems:
            self.problems.append(Problem(code="empty_flow", message="The flow has no steps.", hint=_EXAMPLE))
        problems, warnings = tuple(self.problems), tuple(self.warnings.values())
        return Flow(steps=steps, extra=extra, text=text, problems=problems, warnings=warnings, **keys)

    def _steps(self, entries: list[Any]) -> tuple[Step, ...]:
        if len(entries) > MAX_STEPS:
            message = f"The flow has {len(entries):,} steps, and the limit is {MAX_STEPS:,}."
            raise ProblemError(Problem(code="limit", message=message, hint="Loop with for_each."))
        given = {entry["id"] for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str)}
        steps, seen = [], set(RESERVED)
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, Lined):
                self.problems.append(Problem(code="shape", message=f"Step {number} is not a mapping.", hint=_EXAMPLE))
                continue
            name = entry.get("id")
            if not isinstance(name, str) or _is_null(name) or not name.strip():
                name = free_id(f"step{number}", given)
            keys, extra = self._keys(entry, _STEP_READERS, name)
            step = Step(**{"id": name, "uri": "", "payload": {}, **keys}, extra=extra, lines=entry.lines)
            if not (step.uri or step.flow) and not any(near_key(key, ("uri",)) for key in extra):
                self.problems.append(step.problem("shape", "The step has no uri.", _EXAMPLE))
            if step.uri and step.flow:
                message = "The step has both uri and flow."
                self.problems.append(step.problem("shape", message, "Keep one.", field="flow"))
            if step.id in seen:
                cause = "is reserved" if step.id in RESERVED else "is used twice"
                problem = step.problem("shape", f"The id {step.id!r} {cause}.", "Rename it.", field="id")
                self.problems.append(problem if step.id in RESERVED else replace(problem, kind="repeated_id"))
            seen.add(step.id)
            steps.append(step)
        return tuple(steps)

    def _keys(
        self, data: Lined, readers: dict[str, Callable[[Any], Any]], step: str | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The known keys, read, and the unknown ones, kept."""
        known, extra = {}, {}
        for key, value in data.items():
            if key not in readers or _is_label(key, value, data):
                problem = _unknown_key(key, value, tuple(readers), of_step=step is not None)
            else:
                try:
                    if key == "when" or not _is_null(value):
                        known[key] = readers[key](value)
                    continue
                except ValueError as wanted:
                    message = f"{key} cannot be {untyped(value)!r:.80}."
                    problem = Problem(code="shape", message=message, hint=f"It must be {wanted}.")
                    problem = replace(problem, kind="condition") if key == "when" else problem
            extra[key] = value
            problem = replace(problem, step=step, field=key, line=data.lines.get(key))
            if problem.code == "unknown_key":
                self.warnings.setdefault(key, problem)
            else:
                self.problems.append(problem)
        return known, extra


def _names_a_flow(data: dict[str, Any]) -> bool:
    return "steps" not in data and str(data.get("flow")).lower().endswith(FLOW_ENDINGS)


def _is_label(key: str, value: Any, data: dict[str, Any]) -> bool:
    """Whether a known key is used for a note of the author's own, as in `flow: billing` or `inputs: [a, b]`."""
    if key == "flow":
        return "uri" in data and not _names_a_flow(data)
    return key == "inputs" and not (isinstance(value, dict) or _is_null(value))


def _unknown_key(key: str, value: Any, known: tuple[str, ...], *, of_step: bool) -> Problem:
    if is_condition(key, value, of_step=of_step):
        message = f"Flows have no {key!r}, so it would not keep anything from running."
        hint = "Remove the key, or give the step a condition, as in when: vars.publish or when: false."
        return Problem(code="shape", kind="condition", message=message, hint=hint)
    if meant := near_key(key, known):
        message = f"{key!r} is not a known key."
        return Problem(code="shape", kind="misspelt_key", message=message, hint=f"Did you mean {meant}?")
    advice = "Defaults go under inputs, as in inputs: {region: north}." if not of_step and "input" in key else None
    kind: Kind | None = "ignored_option" if of_step and not is_note(key) else None
    return Problem(code="unknown_key", kind=kind, message=f"The key {key!r} has no effect.", hint=advice)


def free_id(wanted: str, taken: set[str]) -> str:
    """`wanted`, numbered if need be to make an id that is neither taken nor reserved."""
    name, number = wanted, 1
    while name in taken or name in RESERVED:
        number += 1
        name = f"{wanted}_{number}"
    return name
