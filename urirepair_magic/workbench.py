"""The workbench: it wires routes, planner, policy and stores together, and hands a run to a loop."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from urirepair_magic.document.load import load
from urirepair_magic.document.problem import UsageError
from urirepair_magic.document.spelling import suggest
from urirepair_magic.drafts.draft import Draft
from urirepair_magic.loops.choice import LOOPS, enter_loop
from urirepair_magic.loops.resuming import continuation, current, remember_variables, variables_of
from urirepair_magic.loops.session import Session
from urirepair_magic.loops.verify import find_probe
from urirepair_magic.planning.request import Planner
from urirepair_magic.records.progress import Listener
from urirepair_magic.records.run import Attempt, Flags, Run
from urirepair_magic.records.store import RunStore
from urirepair_magic.routes.route import Route
from urirepair_magic.routes.variables import Variables
from urirepair_magic.settings import Settings, one_of
from urirepair_magic.sources.connections import Connections
from urirepair_magic.wiring import Wiring, registry_of
from urirepair_magic.workspace import Workspace

FlowSource = str | Path | dict[str, Any] | list[Any]
_MOST_JOBS = 1024
_REMEMBERED = ("planner", "model", "base_url")


class Workbench:
    """Checks, runs and repairs flows in one workspace. A failed flow is a returned `Run`, never an exception.

    Args:
        routes: `Route`s and functions marked with `@route`.
        builtins: Whether to offer the built-in routes.
        workspace: The folder that flows work in.
        read_roots: Other folders that flows may read.
        model: An Ollama model, or litellm's `provider/name`. By default, `LLM_MODEL`.
        base_url: Where the model is served.
        planner: "auto", "whole", "stepwise", "offline", "demo", or a callable that takes a `PlanRequest`.
        allow: Globs of the commands that may run.
        deny: Globs of the routes that may not, whatever is allowed.
        recording: "auto", "replay" or "off". By default, `URIREPAIR_RECORDING` or else "auto".
        recordings: The folder of the recorded model answers.
        executor: Where queries and repeatable commands run.
        progress: Hears of each step, item and call of the planner.
        fresh: Replay no recording, and reuse no query.
    """

    def __init__(
        self,
        *,
        routes: Iterable[Route | Callable[..., Any]] = (),
        builtins: bool = True,
        workspace: str | Path = ".",
        read_roots: Iterable[str | Path] = (),
        model: str | None = None,
        base_url: str | None = None,
        planner: str | Planner = "auto",
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        recording: str | None = None,
        recordings: str | Path | None = None,
        executor: Executor | None = None,
        progress: Listener | None = None,
        fresh: bool = False,
    ) -> None:
        self._settings = Settings(**{name: it for name, it in locals().items() if name != "self"})
        self._chosen: dict[str, Any] = {}
        self._connections = Connections()
        self._latest: dict[Any, Run] = {}

    def with_options(self, **options: Any) -> Self:
        """A workbench with these keywords changed. It shares this one's connections and latest run."""
        for name in options.keys() - vars(self._settings).keys():
            raise TypeError(f"There is no option {name!r}. {suggest(name, vars(self._settings), 'options')}")
        other = copy.copy(self)
        other._settings, other._chosen = replace(self._settings, **options), options
        return other

    def run(
        self, flow: FlowSource, execute: bool = False, variables: Mapping[str, Any] | None = None, jobs: int = 1
    ) -> Run:
        """Check a flow and, with `execute`, run it. Nothing in the flow is changed."""
        start = load(flow)
        run = Run(flags=Flags(execute=bool(execute), jobs=_count("jobs", jobs), registry=registry_of(flow, start)))
        session = self._wiring(run).session(run, variables_of(run, variables), execute)
        with self._working(session):
            session.attempt(start, Attempt(attempt=0, by="author", yaml=""))
        return run

    def repair(
        self,
        goal: str | None = None,
        flow: FlowSource | Run | None = None,
        execute: bool = False,
        variables: Mapping[str, Any] | None = None,
        jobs: int | None = None,
        tries: int | None = None,
        loop: str | None = None,
        verify: Callable[[], Any] | FlowSource | None = None,
    ) -> Run:
        """Plan a goal or start from a flow, run it, and repair it until it works.

        Given a `Run`, or neither goal nor flow, it goes on with that run or the latest, and returns a new `Run` with
        the same id. A finished run is returned as it is. What is not given is as that run had it or, for a new
        run, one job and the repair loop.
        """
        if goal is not None and not isinstance(goal, str):
            raise UsageError(f"The goal must be text, not a {type(goal).__name__}. Pass a flow or a run as flow=.")
        if goal is not None and not goal.strip() and flow is None:
            raise UsageError("The goal is empty. Say what to do, as in: save the current time as the note started.")
        if verify is not None and loop not in (None, "repair"):
            raise UsageError(f"verify works with the repair loop, not the {loop} loop. Drop one of them.")
        changes: dict[str, Any] = {} if loop is None else {"loop": one_of("loop", loop, LOOPS)}
        changes |= {} if jobs is None else {"jobs": _count("jobs", jobs)}
        changes |= {} if tries is None else {"tries": _count("tries", tries)}
        changes |= {"execute": True} if execute else {}
        if isinstance(flow, Run) or (flow is None and goal is None):
            return self._continue(flow or self._latest_run(), goal, changes, execute, variables, verify)
        start = None if flow is None else load(flow)
        run = Run(goal=goal or "", flags=Flags(**changes, registry=registry_of(flow, start)))
        session = self._wiring(run).session(run, variables_of(run, variables), execute)
        probe = find_probe(session, verify, self._connections.function)
        with self._working(session):
            enter_loop(session, start, probe)
        return run

    def approve(self, run: Run, variables: Mapping[str, Any] | None = None) -> Run:
        """Execute exactly the plan that waits, once. It also sends again a command whose outcome is unknown."""
        return self._continue(run, None, {"execute": True}, True, variables, None, approved=True)

    def connect(self, source: str | Path) -> None:
        """Add the routes of a `.py` file, a urirun node's URL, a urirun registry file, or `mcp:COMMAND or URL`."""
        self._wiring().connect(source)

    def routes(self, words: str = "") -> list[Route]:
        """The routes that are not denied or, given words, those that fit them, best first."""
        return self._wiring().search(words)

    def runs(self) -> list[Run]:
        """The workspace's saved runs, oldest first. A damaged one is left out, with a warning."""
        runs = []
        for run_id in self._store.ids():
            try:
                runs.append(self._store.load(run_id))
            except UsageError as error:
                warnings.warn(str(error), stacklevel=2)
        return sorted(runs, key=lambda it: it.started)

    def draft(self) -> Draft:
        """An empty flow, at version 1, to be built by patches."""
        return Draft(self._wiring().policy(), Variables())

    def close(self) -> None:
        """Close the connections."""
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _store(self) -> RunStore:
        return RunStore(Workspace(self._settings.workspace))

    def _wiring(self, run: Run | None = None) -> Wiring:
        settings = self._settings
        if run:  # A run goes on with the planner and the model that were chosen for it.
            chosen: dict[str, Any] = {name: it for name, it in self._chosen.items() if name in _REMEMBERED}
            chosen |= {"planner": None} if callable(settings.planner) else {}
            chosen |= {"base_url": None} if "@" in str(chosen.get("base_url")) else {}  # It holds a password.
            run.flags = replace(run.flags, **chosen)
            kept = {name: it for name in _REMEMBERED if (it := getattr(run.flags, name)) and name not in chosen}
            settings = replace(settings, **kept) if kept else settings
        return Wiring(settings, self._connections, run.flags if run else Flags())

    def _latest_run(self) -> Run:
        live = self._latest.get(self._settings.workspace)
        if run := current(live, self._store) if live else self._store.latest():
            return run
        raise UsageError("Nothing to repair: this workspace has no unfinished run. Give a goal, or run a flow first.")

    def _continue(
        self,
        seen: Run,
        goal: str | None,
        changes: dict[str, Any],
        execute: bool,
        variables: Mapping[str, Any] | None,
        verify: Any,
        *,
        approved: bool = False,
    ) -> Run:
        with self._store.claim(seen.id):
            old = current(seen, self._store)
            if old.status == "done":
                return old
            run = continuation(old, seen, approved=approved)
            run.goal, run.flags = goal or run.goal, replace(run.flags, **changes)
            session = self._wiring(run).session(run, variables_of(run, variables), execute, claimed=True)
            probe = find_probe(session, verify, self._connections.function)
            with self._working(session):
                enter_loop(session, None, probe, approved=approved)
        return run

    @contextmanager
    def _working(self, session: Session) -> Iterator[None]:
        remember_variables(session.run, session.variables)
        with session.opened():
            yield
        self._latest[self._settings.workspace] = session.run.live.newest = session.run


def _count(name: str, value: Any) -> int:
    if type(value) is not int or not 1 <= value <= _MOST_JOBS:
        raise UsageError(f"{name} must be a whole number from 1 to {_MOST_JOBS}, not {value!r}.")
    return value
