"""A plan reads and replaces only the files that the person has named. For any other, it waits."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from urirepair_magic.core.document.flow import INSIDE, Flow, Step
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.references import PathError, Reference
from urirepair_magic.core.loops.given import leaves
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.disk import may_read
from urirepair_magic.core.routes.payload import Link
from urirepair_magic.core.workspace import Workspace

_HINT = "Approve it, or name the file in the goal."
_LONGEST_PATH = 1000
_PATTERN = re.compile(r"""[^\s"'`,;]*\*[^\s"'`,;]*?(?=[.?!]?(?:[\s"'`,;}\]]|$))""")
_PICTURE = "image|picture|photo|scan"
_KINDS = {"txt": "text", "xlsx": "excel|workbook", "png": _PICTURE, "jpg": _PICTURE, "jpeg": _PICTURE, "pdf": "scan"}
_AS_TARGET = r"\b(to|into|as|over|overwrite|replace|update|rewrite)\s+(\S+\s+){0,2}?\W?"
_AS_SOURCE = r"\b(from|of)\s+\W?"
_CLAUSE_END = re.compile(r"[,;]|\b(?:and|then)\b", re.IGNORECASE)
_KEEPS = re.compile(r"\b(append|prepend|add|insert|attach|compare|next\s+to|(end|top|bottom)\s+of)\s", re.IGNORECASE)
"""In the clause that names a file, these say that its content is to stay."""
_SPARES = re.compile(r"\b(without|not|never|don't)\s+(los|overwrit|replac|delet|eras)", re.IGNORECASE)
_WRITES = re.compile(r"\b(write|save|store|put|export|create|make|generate|record)", re.IGNORECASE)


class NamedFiles:
    """Finds the files that a plan may not touch unasked. `accepted` are the run's earlier unquestioned flows."""

    def __init__(
        self,
        run: Run,
        flow: CheckedFlow,
        accepted: Iterable[Flow],
        workspace: Workspace,
        only_asks: Callable[[str], bool],
    ) -> None:
        self._only_asks = only_asks
        self._flow, self._workspace, self._goal = flow, workspace, run.goal
        self._steps = {step.id: step for step in flow.steps}
        self._passed = {path.partition(".")[0] for path in run.rights.variables}
        earlier = [step for old in accepted for step in old.steps]
        self._accepted = set(map(_identity, earlier))
        self._written = {str(step.payload.get("path")) for step in earlier if "/command/" in step.uri}
        """The files that the person's flow or this run writes."""
        self._read: set[str] = set()
        edit = run.flags.edit or {"goals": [], "flow": ""}
        persons = [attempt.whole_yaml for attempt in run.attempts if attempt.by == "author"]
        passed = (flow.variables.get(name) for name in self._passed)
        paths = [str(value) for value in passed if isinstance(value, str | Path) and len(str(value)) < _LONGEST_PATH]
        self._said = "\n".join([run.goal, *persons, *edit["goals"], edit["flow"], *paths]).replace("\\", "/")

    def questions(self) -> Iterator[Problem]:
        for step in self._flow.steps:
            messages = [*self._about_reads(step), *self._about_write(step)]
            sources = [self._steps[name] for name in step.needs]
            if not all(_identity(one.step) in self._accepted for one in (step, *sources)):
                yield from (Problem(code="needs_approval", step=step.id, message=text, hint=_HINT) for text in messages)

    def _about_reads(self, step: CheckedStep) -> Iterator[str]:
        payload, is_ours = step.payload.fields, step.route.is_transparent
        for field in step.outside_fields if is_ours else payload:  # Any field of another route may be a path.
            for path in self._paths(payload.get(field), step):
                if isinstance(path, CheckedStep):
                    if is_ours and not _is_persons_choice(path):
                        yield f"The plan reads whichever file {path.id} names."
                    continue
                self._read.add(path)
                is_in_reach = (
                    may_read(self._workspace, Path(path))
                    if is_ours and len(path) < _LONGEST_PATH
                    else re.search("[./*]", path)
                )
                if is_in_reach and path not in self._written and self._exists(path) and not self._may_read(path):
                    yield f"The plan reads {path}, which you did not name."

    def _about_write(self, step: CheckedStep) -> Iterator[str]:
        for path in self._paths(step.payload.fields.get(step.route.writes_file or ""), step):
            if isinstance(path, CheckedStep):
                yield "The plan works out which file to write, so it may replace one that you did not name."
            elif path not in self._written and self._exists(path) and not self._may_replace(path):
                yield f"The plan replaces {path}, which you did not ask for."
            self._written.add(str(path))

    def _paths(self, value: Any, step: CheckedStep) -> Iterator[str | CheckedStep]:
        """The paths and patterns that the plan puts in a field, and the other steps whose results it puts there."""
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
            yield self._pattern_of(self._steps[value.source])
        elif value.path and value.path[0] in self._flow.flow.inputs and value.path[0] not in self._passed:
            try:
                yield from (text for _, text in leaves(self._flow.variables.read(value)))
            except PathError:
                return

    def _pattern_of(self, source: CheckedStep) -> str | CheckedStep:
        """What is known of the path that a built-in step gives: it lists files, writes one, or fills a template."""
        route, payload = source.route, source.payload.fields
        if route.lists_files:
            pattern = payload.get(route.lists_files, "*")
            is_folder = isinstance(pattern, str) and "*" not in pattern and not self._exists(pattern)
            return f"{pattern.rstrip('/')}/*" if is_folder else pattern if isinstance(pattern, str) else "*"
        text = payload.get(route.writes_file or route.template_field or "")
        return re.sub(r"\{[^{}]*\}", "*", text) if isinstance(text, str) else source

    def _exists(self, path: str) -> bool:
        """Whether it is a file, or a pattern that any file fits."""
        try:
            whole = self._workspace.root / Path(path[:_LONGEST_PATH]).expanduser()
            if "*" not in path or "\n" in path:
                return whole.is_file()
            return any(file.is_file() for file in Path(whole.anchor).glob(str(whole.relative_to(whole.anchor))))
        except (OSError, ValueError, RuntimeError):
            return False

    def _may_read(self, path: str) -> bool:
        """Whether the person named the file, its stem, a folder above it, or a pattern such as "the CSV files"."""
        file, said = PurePosixPath(path.replace("\\", "/")), self._said
        has_namesake = len(file.parts) > 1 and self._exists(file.name)  # Then its bare name means that one.
        names = [str(file), *(() if has_namesake else (file.name, file.stem))]
        # A lone star is SQL's, and one after a scheme is a grant's.
        patterns = [pattern.lower() for pattern in _PATTERN.findall(said) if pattern != "*" and "://" not in pattern]
        ending = file.suffix[1:].lower()
        kind = f"({'|'.join(filter(None, [re.escape(ending), _KINDS.get(ending)]))})"
        return (
            any(_is_named(name, said) for name in names if name.strip("*"))
            or any(
                _is_folder_named(folder, said) for folder in (*map(str, file.parents[:-1]), file.parent.name) if folder
            )
            or any(fnmatchcase(name.lower(), pattern) for pattern in patterns for name in (str(file), file.name))
            or bool(ending and re.search(rf"\b({kind}(s|\s+files)|(each|every)\s+{kind})\b", said, re.IGNORECASE))
        )

    def _may_replace(self, path: str) -> bool:
        """Whether this very goal names the file as where to write."""
        file, goal = PurePosixPath(path.replace("\\", "/")), self._goal.replace("\\", "/")
        is_in_folder = len(file.parts) > 1 and _is_folder_named(str(file.parent), goal)
        name = file.name if is_in_folder else str(file)
        if self._only_asks(goal) or not (_is_named(name, goal) or _is_named(str(file), goal)):
            return False
        clauses = (clause for clause in _CLAUSE_END.split(goal) if file.name.lower() in clause.lower())
        if _SPARES.search(goal) or any(map(_KEEPS.search, clauses)):
            return False
        if _is_named(name, goal, after=_AS_TARGET) or "in place" in goal:
            return True
        return bool(_WRITES.search(goal)) and path not in self._read and not _is_named(name, goal, after=_AS_SOURCE)


def _identity(step: Step) -> tuple[str, str]:
    return step.uri, repr([step.payload, step.for_each])


def _is_persons_choice(source: CheckedStep) -> bool:
    """Whether its result is a picture, or a path that the person's own function or inner flow has chosen."""
    return source.route.is_user_code or "x-python" in (source.route.output_schema or {}) or INSIDE in source.id


def _is_named(name: str, text: str, *, after: str = "", before: str = "") -> bool:
    """Whether a name stands in the text by itself, and not as a part of a longer path."""
    pattern = rf"{after}(?<![\w./-])(\./)?{re.escape(name)}/?(?![\w/*-]|\.\w){before}"
    return re.search(pattern, text, re.IGNORECASE | re.ASCII) is not None


def _is_folder_named(folder: str, text: str) -> bool:
    """Whether the text names it as a folder. "Show the data" need not mean data/."""
    return (
        _is_named(folder, text, after=r"(\b(in|into|from|under|inside|folder|directory|pattern:)\s+(the\s+|my\s+)?\W?)")
        or _is_named(folder, text, before=r"\W?\s+(folder|directory)")
        or _is_named(f"{folder}/", text)
        or ("/" in folder and _is_named(folder, text))
    )
