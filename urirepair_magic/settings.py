"""The workbench's keywords, validated."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from urirepair_magic.document.problem import UsageError
from urirepair_magic.document.spelling import suggest
from urirepair_magic.planning.asking import PLANNERS
from urirepair_magic.planning.request import Planner
from urirepair_magic.records.progress import Listener
from urirepair_magic.records.recordings import MODES
from urirepair_magic.routes.route import Route, marked_routes


@dataclass(kw_only=True)
class Settings:
    routes: Iterable[Any]
    builtins: bool
    workspace: str | Path
    read_roots: Iterable[str | Path]
    model: str | None
    base_url: str | None
    planner: str | Planner
    allow: Iterable[str]
    deny: Iterable[str]
    recording: str | None
    recordings: str | Path | None
    executor: Executor | None
    progress: Listener | None
    fresh: bool

    def __post_init__(self) -> None:
        self.routes = [route for it in _many(self.routes) for route in _routes(it)]
        self.workspace = Path(self.workspace).expanduser().resolve()
        self.read_roots, self.allow, self.deny = _many(self.read_roots), _many(self.allow), _many(self.deny)
        if not callable(self.planner):
            one_of("planner", self.planner, PLANNERS)
        if self.recording is not None:
            one_of("recording mode", self.recording, MODES)
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise UsageError("executor must be a concurrent.futures.Executor. With Dask, pass client.get_executor().")


def one_of(what: str, value: Any, choices: Iterable[str]) -> str:
    if value not in choices:
        raise UsageError(f"There is no {what} {value!r}. {suggest(str(value), choices, 'choices')}")
    return str(value)


def _many(value: Any) -> tuple[Any, ...]:
    """One glob, path or route stands for a list of one, and not for its letters."""
    return (value,) if isinstance(value, str | os.PathLike | Route) or callable(value) else tuple(value or ())


def _routes(value: Any) -> tuple[Route, ...]:
    if routes := marked_routes(value):
        return routes
    name = getattr(value, "__name__", None) or repr(value)
    raise UsageError(f"{name} is not a route. Mark it with @route(URI), or wrap it in Route(URI, handler).")
