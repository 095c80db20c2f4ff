"""Starting a run, going on with it and approving it. The Python API, a flag and a button all end up here."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from urirepair_magic import packs
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.llm.options import without_limits
from urirepair_magic.core.loops.driver import Loop
from urirepair_magic.core.loops.edited_file import edited_flow
from urirepair_magic.core.loops.resuming import (
    as_edit,
    continuation,
    current,
    remember_variables,
    require_approvable,
    variables_of,
)
from urirepair_magic.core.loops.rights import widened
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.pack import Review
from urirepair_magic.core.records.approval import Consent
from urirepair_magic.core.records.flags import Flags
from urirepair_magic.core.records.recordings import RENEWED
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.store import RunStore
from urirepair_magic.core.settings import Settings, one_of
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.integrations.connections import Connections
from urirepair_magic.workbench.finding import Runs
from urirepair_magic.workbench.wiring import Apart, Wiring, file_of, registry_of

FlowSource = str | Path | dict[str, Any] | list[Any]

_LOOPS = ("repair", "agent", "patch")
_MOST_JOBS = 1024
_REMEMBERED = [setting.name for setting in fields(Settings) if setting.metadata["remembered"]]


@dataclass(frozen=True, kw_only=True)
class Request:
    """What one call asks for, beside the settings. What is None stays as the run had it."""

    execute: bool = False
    repairs: bool = False
    only_queries: bool = False
    """Whether a new run is asked, and so has no command on offer. A run that goes on stays as it began."""
    variables: Mapping[str, Any] | None = None
    jobs: int | None = None
    tries: int | None = None
    loop: str | None = None
    verify: Callable[[], Any] | FlowSource | None = None

    def __post_init__(self) -> None:
        if self.verify is not None and self.loop not in (None, "repair"):
            raise UsageError(f"verify works with the repair loop, not the {self.loop} loop. Drop one of them.")
        if self.loop is not None:
            one_of("loop", self.loop, _LOOPS)
        for name, count in (("jobs", self.jobs), ("tries", self.tries)):
            if count is not None and (type(count) is not int or not 1 <= count <= _MOST_JOBS):
                raise UsageError(f"{name} must be a whole number from 1 to {_MOST_JOBS}, not {count!r}.")

    @property
    def kept(self) -> dict[str, Any]:
        """The part that a run keeps among its flags."""
        return {
            name: value for name in ("execute", "repairs", "jobs", "tries", "loop") if (value := getattr(self, name))
        }


@dataclass(frozen=True)
class Engine:
    """Its copies share the open connections and the latest run."""

    settings: Settings
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """The settings that a flag or `with_options` gave. They beat what a run remembers, and defaults do not."""
    notebook: str | None = None
    connections: Connections = field(default_factory=Connections)
    finders: dict[Any, Runs] = field(default_factory=dict)
    apart: Apart | None = None

    def with_defaults(self, **settings: Any) -> Self:
        return replace(self, settings=replace(self.settings, **settings))

    def with_choices(self, **settings: Any) -> Self:
        return replace(self.with_defaults(**settings), chosen={**self.chosen, **settings})

    def start(
        self, request: Request, source: FlowSource | None = None, goal: str | None = None, edit: Run | None = None
    ) -> Run:
        """A new run of a flow, of a goal, or of a goal that is a change to the flow of `edit`."""
        if goal is not None and not goal.strip() and source is None:
            raise UsageError("The goal is empty. Say what to do, as in: save the current time as the note started.")
        flow = None if source is None and request.repairs else load(source)  # type: ignore[arg-type]
        file, registry = file_of(source, self.settings.workspace), registry_of(source, flow)
        run = Run(goal=goal or "", flags=Flags(**request.kept, file=file, registry=registry))
        run = as_edit(run, edit) if edit else run
        run.rights = replace(run.rights, only_queries=request.only_queries)
        with self.session(run, request) as session:
            (_loop(session) if request.repairs else Loop(session)).go(flow)
        return run

    def ask(self, request: Request, question: str, edit: Run | None = None) -> Run:
        """A new run of a goal that is executed and repaired at once, as it can change nothing."""
        if not question.strip():
            raise UsageError("There is nothing to answer. Ask about a table, as in: top 5 genres by revenue.")
        return self.start(replace(request, execute=True, repairs=True, only_queries=True), None, question, edit)

    def go_on(self, request: Request, seen: Run, goal: str | None = None) -> Run:
        """From the run's newest state. A finished one runs again only if its fields have been reviewed since."""
        with self.store.claim(seen.id):
            old = current(seen, self.store)
            if old.status == "done" and not (request.execute and self.was_reviewed(old)):
                return old
            run = continuation(old, None, {}) if old.status == "done" else continuation(old, goal, request.kept)
            with self.session(run, request, claimed=True) as session:
                if old.status != "done":
                    (_loop(session) if request.repairs else Loop(session)).go(edited_flow(session))
                elif earlier := session.last_accepted:  # A command that was sent with other values waits, as ever.
                    Loop(session).try_again(earlier)
        return run

    def approve(self, seen: Run, consent: Consent, variables: Mapping[str, Any] | None) -> Run:
        with self.store.claim(seen.id):
            old, request = current(seen, self.store), Request(execute=True, variables=variables)
            if old.status == "done":
                return old
            require_approvable(old, seen, consent)
            run = continuation(old, None, request.kept)
            with self.session(run, request, claimed=True) as session:
                _loop(session).approve(consent)
        return run

    @contextmanager
    def session(self, run: Run, request: Request, *, claimed: bool = False) -> Iterator[Session]:
        """What the user allows or passes now is added to the run's rights. Nothing else ever is."""
        run.flags = replace(run.flags, **self._to_remember(), notebook=self.notebook or run.flags.notebook)
        if self.settings.budget is not None:
            run.flags = replace(run.flags, last_budget=self.settings.budget)
        if self.settings.fresh:
            run.flags = replace(run.flags, fresh=True)
            (self.store.folder_of(run.id) / RENEWED).unlink(missing_ok=True)
        wiring = self.wiring(run.flags)
        redact = run.redact = wiring.redact
        run.workspace, run.live.is_trial = wiring.workspace.output, self.apart is not None
        if run.flags.workflow:
            from urirepair_magic.integrations.patches.deliveries import restore_delivery

            restore_delivery(run, request.variables, wiring.workspace)
        variables = variables_of(run, request.variables)
        redact.learn(run.goal)
        run.goal = redact(run.goal)
        sources = tuple(redact(wiring.source_names()))
        run.flags = replace(run.flags, sources=sources, base_url=redact(run.flags.base_url))
        run.flags = replace(run.flags, settings=redact(self._shaping(run.flags, wiring)))
        run.rights = widened(wiring.with_users_rights(run.rights), variables=variables)
        session = wiring.session(run, variables, execute=request.execute, claimed=claimed)
        if request.verify is not None or run.flags.verify:
            from urirepair_magic.core.loops.verify import find_probe

            session.probe = find_probe(session, request.verify, self.connections.function)
        remember_variables(run, variables)
        with session.opened():
            yield session
        if not self.apart:
            self.finder.remember(run)

    def wiring(self, flags: Flags | None = None) -> Wiring:
        """The parts for one call. A run's flags bring back the planner, model and sources that it had."""
        flags = flags or Flags()
        kept = {name: getattr(flags, name) for name in _REMEMBERED if name not in self._to_remember()}
        kept = {name: value for name, value in kept.items() if value is not None and value is not False}
        if self.settings.budget is None and flags.last_budget is not None:
            kept.setdefault("budget", flags.last_budget)
        return Wiring(replace(self.settings, **kept) if kept else self.settings, self.connections, flags, self.apart)

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.settings.workspace, corrections=self.settings.corrections)

    @property
    def store(self) -> RunStore:
        return RunStore(self.workspace)

    @property
    def finder(self) -> Runs:
        if self.settings.workspace not in self.finders:
            self.finders[self.settings.workspace] = Runs(self.store)
        return self.finders[self.settings.workspace]

    @property
    def review(self) -> Review | None:
        return packs.review(self.workspace)

    def was_reviewed(self, run: Run) -> bool:
        """Whether a person has confirmed or corrected fields since the run read them."""
        review = self.review
        return review is not None and any(review.has_changed(one) for one in run.pictures if "fields" in one)

    def _shaping(self, flags: Flags, wiring: Wiring) -> dict[str, Any]:
        """The settings that decide a run's results. A URL with a password is left out, and so is an option's text."""
        url, options = flags.base_url or self.settings.base_url, without_limits(wiring.model_options)
        settings = {
            "model": wiring.model,
            "base_url": None if "@" in str(url) else url,
            "model_options": {
                name: value if isinstance(value, int | float) else "…" for name, value in options.items()
            },
            "cache": self.settings.cache,
        }
        return {name: value for name, value in settings.items() if value}

    def _to_remember(self) -> dict[str, Any]:
        """A function or a password is not remembered."""
        chosen = {name: value for name, value in self.chosen.items() if name in _REMEMBERED}
        if callable(self.settings.planner):
            chosen["planner"] = None
        if "@" in str(chosen.get("base_url")):
            chosen["base_url"] = None
        return chosen


def _loop(session: Session) -> Loop:
    if session.run.rights.only_queries:
        from urirepair_magic.workbench.ask import AskLoop

        return AskLoop(session)
    if session.probe or session.run.flags.loop == "repair":
        from urirepair_magic.core.loops.repair import RepairLoop

        return RepairLoop(session)
    if session.run.flags.loop == "agent":
        from urirepair_magic.core.loops.agent import AgentLoop

        return AgentLoop(session)
    from urirepair_magic.integrations.patches.loop import PatchLoop

    return PatchLoop(session)
