"""A trial writes to a scratch folder, but a person's code and connected programs work in the real one.

They may miss a file that this trial has written, or read one that they left in another trial. Either would give a false
verdict, so each call is watched, and such a trial is an error. Audit events tell what a call opens and lists. For what
they do not show, such as `Path.exists` or DuckDB, the texts that the call holds or is given tell what it may read.
"""

import copy
import os
import re
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

from urirepair_magic.core.execution.calling import Job
from urirepair_magic.core.execution.dependencies.calls import function_of
from urirepair_magic.core.execution.dependencies.disk import DATABASES
from urirepair_magic.core.execution.dependencies.survey import Contents, Survey, survey
from urirepair_magic.core.execution.sending import Request, Sender
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.reads import FILE_NAME, MISSING, Reads, file_facts
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.workspace import LOG, NOTES, Workspace, folded

_RUN_PROGRAMS = {"subprocess", "system", "popen"}
_CANNOT_SEE = (
    "{} works in the real folder, and cannot see this trial's own {}. "
    "Pass a step's result in place of the file, verify with a flow, or have a check look in run.workspace."
)
_LEFT_BEHIND = (
    "{} may read {}, which your code has changed in another trial. Delete or restore that file, "
    "and let a file:// or table:// step do the writing. A cache can go in a hidden folder."
)


@dataclass
class RealFolder:
    """What the trials of an evaluation share."""

    left: dict[Path, str]
    """The files that a person's code has changed in a trial, each with its size and times as it was left."""
    _surveys: dict[int, tuple[Any, Survey]] = field(default_factory=dict)

    def survey(self, function: Any) -> Survey:
        if id(function) not in self._surveys:
            self._surveys[id(function)] = function, survey(function)
        return self._surveys[id(function)][1]


def facts_of(path: Path) -> str:
    with suppress(OSError, ValueError):
        return file_facts(path)
    return MISSING


class Watch:
    """Watches the calls of one trial."""

    def __init__(self, workspace: Workspace, folder: RealFolder) -> None:
        self.fault: str | None = None
        """Why the trial can have no verdict."""
        self.inputs: dict[str, str] = {}
        """The stamps of what the calls have read."""
        self.function_of = cache(function_of)
        """It gives one function for all the items of a Python step, which is then surveyed once."""
        self._workspace, self._folder = workspace, folder
        self._own: dict[Path, str] = {}
        """The part of `left` that this trial has made."""

    def probe(self, function: Callable[[], Any]) -> Callable[[], Any]:
        """The `verify` function, watched."""

        @wraps(function)
        def watched() -> Any:
            with self.call("The verify function", function) as reads:
                answer = _audited(function, reads)
            if self.fault:
                raise StepError(self.fault)  # It ends the trial before a model is asked to repair what is not broken.
            return answer

        return watched

    @contextmanager
    def call(self, caller: str, function: Any, arguments: Any = None, route: Route | None = None) -> Iterator[Reads]:
        """The block makes one call, and puts what that touches into the `Reads`."""
        code, reads = self._folder.survey(function), Reads(audited=True)
        Contents(arguments, texts := set(code.texts))
        named = {path: facts_of(path) for path in map(Path, filter(FILE_NAME.fullmatch, texts))}
        foreign = dict(self._folder.left.copy().items() - self._own.items())
        try:
            yield reads
        finally:
            self.inputs |= {name: known for name, known in reads.inputs.items() if name.startswith(("file:", "list:"))}
            changed = set(filter(facts_of, _paths(reads.written | reads.appended)))
            changed |= {path.resolve() for path, facts in named.items() if facts != facts_of(path)}
            texts = texts if _reads_unseen(code, route) else set()
            may_read = partial(_may_read, reads, texts, changed, self._workspace.root)
            is_built_in = route and route.is_transparent
            twins = self._twins() if (reads.stamps or texts or changed) and not is_built_in else set()
            missed = may_read(twins) | (changed & twins)
            met = {path for path in may_read(foreign.keys()) if path.exists() or not foreign[path]}
            for paths, message in (missed, _CANNOT_SEE), (met, _LEFT_BEHIND):
                if paths and not self.fault:
                    self.fault = message.format(caller, self._workspace.shown(min(paths)))
            self._note_left(changed, mixed=foreign.keys() & _paths(reads.appended))

    def _twins(self) -> set[Path]:
        """The real paths of the files that the trial has in its own version. It starts with no notes and no log."""
        root, scratch = self._workspace.root, self._workspace.output
        written = (Path(folder, name) for folder, _, names in os.walk(scratch) for name in names)
        twins = filter(self._counts, (root / path.relative_to(scratch) for path in written))
        return {*twins, *filter(Path.exists, [root / NOTES, root / LOG])}

    def _note_left(self, changed: Set[Path], mixed: Set[Path]) -> None:
        """The `mixed` files still hold another trial's work."""
        for path in filter(self._counts, changed):
            if not path.exists() and self._folder.left.pop(path, MISSING) != MISSING:
                continue  # It has been cleared away.
            self._folder.left[path] = facts = facts_of(path)
            if path not in mixed:
                self._own[path] = facts

    def _counts(self, path: Path) -> bool:
        root = self._workspace.root
        return path.is_relative_to(root) and not any(part[0] == "." for part in path.relative_to(root).parts)


@dataclass(frozen=True, kw_only=True)
class WatchedSender(Sender):
    watch: Watch

    def send(self, request: Request) -> Outcome | StepError:
        route, arguments = request.route, request.arguments
        code = str(arguments.get(route.code_field or "", ""))
        function = self.watch.function_of(route, code) if route.is_user_code else None
        with self.watch.call(route.uri, function, None if route.is_transparent else arguments, route) as reads:
            if route.is_user_code and route.runs_once:  # Outside a trial, only a query is audited.
                request.route = copy.copy(route)
                vars(request.route).update(vars(route), handler=partial(_audited, route.handler, reads))
            result = super().send(request)
            if request.reads and request.route is route:
                vars(reads).update(vars(request.reads))
        return StepError(self.watch.fault, stuck=True) if self.watch.fault else result


def _audited(function: Callable[..., Any], reads: Reads, /, *positional: Any, **named: Any) -> Any:
    return Job(partial(function, *positional), named, reads)()[0]


def _reads_unseen(code: Survey, route: Route | None) -> bool:
    """Whether a call may look at the real folder with no audit event. A check that uses `run.workspace` does not."""
    if route is None and "workspace" in code.read:
        return False
    return bool(code.use.scope or (code.use.libraries | code.use.names) & _RUN_PROGRAMS or (route and route.is_remote))


def _may_read(reads: Reads, texts: Set[str], changed: Set[Path], root: Path, files: Set[Path]) -> set[Path]:
    """Those of the files that a call has opened or listed, or that its texts name. One that it replaced is none."""
    names = list(reads.stamps)  # A call that has run out of time may still add to them.
    found = set(files & _paths(name for name in names if name.startswith("file:")))
    for name in (name for name in names if name.startswith("list:")):
        folder, _, pattern = name.removeprefix("list:").partition("\0")
        real = Path(folder).resolve()
        below = (path for path in files if real in path.parents and path.name not in (NOTES, LOG))
        found |= {path for path in below if fnmatch(folded(path.relative_to(real).parts[0]), pattern)}
    found |= {path for path in files if texts and _is_named(path.relative_to(root), texts, bool(changed))}
    replaced = _paths(reads.written) | {path for path in changed if not DATABASES.fullmatch(path.name)}
    return found - (replaced - _paths(reads.opened_first))


def _is_named(path: Path, texts: Set[str], has_written: bool) -> bool:
    """Whether the texts name a file, a pattern that it fits or its folder. A call that writes names one to write into.

    A path may be put together, as in `Path("out") / f"{name}_{number}.csv"`, so its words count, beside its ending.
    """
    names = {name for text in texts for name in re.split(r"""['"\n]""", text[:10_000])}
    words = {word for text in texts for word in _words(text)}
    if any(fnmatch(path.as_posix(), name.removeprefix("./")) for name in names if "." in name):
        return True
    is_spelt = path.name in names or (path.suffix in names and words >= _words(path.stem))
    is_in_folder = (
        not has_written and bool(path.parent.name) and path.parent.name in {Path(name).name for name in texts}
    )
    return is_in_folder or (is_spelt and words >= _words(str(path.parent)))


def _paths(names: Iterable[str]) -> set[Path]:
    return {Path(os.path.realpath(name.removeprefix("file:"))) for name in names}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text[:10_000].lower()))
