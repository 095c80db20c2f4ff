"""A plan reads and replaces only the files that the person has named. For any other, it waits."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from urirepair_magic.builtin.disk import may_read
from urirepair_magic.document.flow import INSIDE, Flow
from urirepair_magic.document.problem import Problem
from urirepair_magic.document.references import PathError, Reference
from urirepair_magic.loops.given import leaves
from urirepair_magic.records.run import Run
from urirepair_magic.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.routes.payload import Link
from urirepair_magic.workspace import Workspace

_HINT = "Approve it, or name the file in the goal."
_LONGEST_PATH = 1000


class NamedFiles:
    """`accepted` are the run's earlier flows that a person wrote, or that passed and raised no question."""

    def __init__(self, run: Run, flow: CheckedFlow, accepted: Iterable[Flow], workspace: Workspace) -> None:
        self._flow, self._workspace, self._goal = flow, workspace, run.goal
        self._steps = {step.step.id: step for step in flow.steps}
        self._passed = {path.partition(".")[0] for path in run.rights.variables}
        self._accepted = {(step.uri, repr(step.payload), repr(step.for_each)) for old in accepted for step in old.steps}
        self._persons = [attempt.whole_yaml for attempt in run.attempts if attempt.by == "author"]
        edit = run.flags.edit or {"goals": [], "flow": ""}
        self._for_reading = "\n".join([run.goal, *self._persons, *edit["goals"], edit["flow"]])
        self._own: set[str] = set()
        """The files that its own steps write."""

    def questions(self) -> Iterator[Problem]:
        for step in self._flow.steps:
            written = step.step
            is_new = (written.uri, repr(written.payload), repr(written.for_each)) not in self._accepted
            for message in self._about(step):
                if is_new:
                    yield Problem(code="needs_approval", step=written.id, message=message, hint=_HINT)

    def _about(self, step: CheckedStep) -> Iterator[str]:
        route, payload = step.route, step.payload.settled
        if route.writes_file:
            for path in self._paths(payload.get(route.writes_file), step):
                if not isinstance(path, str):
                    yield "The plan works out which file to write, so it may replace one that you did not name."
                elif path not in self._own and self._is_file(path) and not self._may_replace(path):
                    yield f"The plan replaces {path}, which you did not ask for."
                self._own.add(str(path))
        is_ours = route.origin == "builtin"
        for field in route.reads_files if is_ours else payload:  # Any field of another route may be a path.
            for path in self._paths(payload.get(field), step):
                if isinstance(path, str):
                    is_in_reach = self._is_file(path) and (not is_ours or may_read(self._workspace, Path(path)))
                    if is_in_reach and path not in self._own and not self._may_read(path):
                        yield f"The plan reads {path}, which you did not name."
                elif pattern := self._pattern_of(path):
                    if not self._may_read(pattern):
                        yield f"The plan reads the files in {pattern}, which you did not name."
                elif is_ours and not self._gives_objects(path):
                    yield f"The plan reads whichever file {path.step.id} names."

    def _paths(self, value: Any, step: CheckedStep) -> Iterator[str | CheckedStep]:
        """The texts that the plan puts in a field, and the steps whose results it puts there."""
        if isinstance(value, dict | list):
            for part in value.values() if isinstance(value, dict) else value:
                yield from self._paths(part, step)
        elif isinstance(value, Link):
            yield from self._paths(value.references, step)
        elif not isinstance(value, Reference):
            yield from [value] if isinstance(value, str) else ()
        elif value.source == "item" and step.for_each:
            yield from self._paths(list(step.for_each.lists.values()), step)
        elif value.source in self._steps:
            yield self._steps[value.source]
        elif value.path and value.path[0] in self._flow.flow.inputs and value.path[0] not in self._passed:
            try:
                yield from (text for _, text in leaves(self._flow.variables.read(value)))
            except PathError:
                return

    def _pattern_of(self, source: CheckedStep) -> str | None:
        """That of the listing which a path comes from."""
        if not source.route.lists_files:
            return None
        pattern = source.payload.settled.get(source.route.lists_files, "*")
        return pattern if isinstance(pattern, str) else "*"

    def _gives_objects(self, source: CheckedStep) -> bool:
        """Whether its result is a picture, or a path that the person's own function or inner flow has chosen."""
        return (
            source.route.origin == "own" or "x-python" in (source.route.output_schema or {}) or INSIDE in source.step.id
        )

    def _is_file(self, path: str) -> bool:
        try:
            return len(path) < _LONGEST_PATH and (self._workspace.root / Path(path).expanduser()).is_file()
        except (OSError, ValueError, RuntimeError):
            return False

    def _may_read(self, path: str) -> bool:
        """By its name, with or without its ending, by a folder above it, or by a pattern, as "the CSV files" is."""
        file, text = PurePosixPath(path.replace("\\", "/")), self._for_reading
        names = [str(file), file.name, file.stem, *map(str, file.parents[:-1]), file.parent.name]
        patterns = re.findall(r"""[^\s"'`,;]*\*[^\s"'`,;]*?(?=[.?!]?(?:[\s"'`,;}\]]|$))""", text)
        patterns = [
            pattern for pattern in patterns if pattern != "*" and "://" not in pattern
        ]  # Not SQL's, or a grant.
        kind = file.suffix[1:] and re.search(rf"\b{re.escape(file.suffix[1:])}(s|\s+files)\b", text, re.IGNORECASE)
        return (
            any(_is_named(name, text) for name in names if name.strip("*"))
            or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns for name in names[:2])
            or bool(kind)
        )

    def _may_replace(self, path: str) -> bool:
        """An earlier goal's file is no longer named, and a question names a file only to read it."""
        from urirepair_magic.planning.stepwise.goal import Goal

        name = PurePosixPath(path.replace("\\", "/")).as_posix()
        is_ordered = _is_named(name, self._goal) and not Goal(self._goal[:2000]).gives_no_order()
        return is_ordered or any(_is_named(name, flow) for flow in self._persons)


def _is_named(name: str, text: str) -> bool:
    """Whether it stands in the text by itself, and not as a part of a longer path."""
    pattern = rf"(?<![\w./-])(\./)?{re.escape(name)}/?(?![\w/*-]|\.\w)"
    return re.search(pattern, text.replace("\\", "/"), re.IGNORECASE) is not None
