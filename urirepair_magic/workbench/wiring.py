"""The parts that one call needs, built from the settings and the environment as they are now."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from urirepair_magic import packs
from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.problem import Problem, UsageError
from urirepair_magic.core.execution.context import CacheSettings
from urirepair_magic.core.execution.sending import Sender
from urirepair_magic.core.llm.model import open_model
from urirepair_magic.core.llm.options import Options, checked_options, without_limits
from urirepair_magic.core.llm.steps import StepModel
from urirepair_magic.core.loops.resuming import NoSaver, RunSaver
from urirepair_magic.core.loops.rights import widened
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.planning.asking import PlannerClient
from urirepair_magic.core.records.flags import Flags, Rights
from urirepair_magic.core.records.recordings import Recordings, digest
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.store import RunStore
from urirepair_magic.core.redaction import MASK, Redactor
from urirepair_magic.core.routes.inner_flows import InnerFlows
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.routes.space import ActionSpace, Policy
from urirepair_magic.core.routes.variables import Variables
from urirepair_magic.core.settings import RECORDING_MODES, Settings, one_of, read_environment
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.integrations.connections import Connections, node_in, portable_name

if TYPE_CHECKING:
    from urirepair_magic.core.llm.budget import Budget

_SERVER_SETTINGS = ("OLLAMA_HOST", "_API_BASE", "_BASE_URL", "_OPENAI_ENDPOINT")


def registry_of(source: object, flow: Flow | None) -> str | None:
    """The registry file that a person's flow names, which lies beside the flow's own file."""
    if flow is None or flow.registry is None:
        return None
    return str(source.resolve().parent / flow.registry) if isinstance(source, Path) else flow.registry


def file_of(source: object, workspace: str | Path) -> str | None:
    """A flow's file, by a name that outlasts a move of the workspace."""
    if not isinstance(source, Path):
        return None
    file = source.resolve()
    return (file.relative_to(workspace) if file.is_relative_to(workspace) else file).as_posix()


def workspace_of(settings: Settings, scratch: Path | None = None) -> Workspace:
    return Workspace(settings.workspace, settings.read_roots, settings.recordings, settings.corrections, scratch)


class Apart(NamedTuple):
    """What sets a trial apart from an ordinary run."""

    workspace: Workspace
    recordings: Path
    budget: "Budget | None"
    sender: Callable[..., Sender]


class Wiring:
    def __init__(self, settings: Settings, connections: Connections, flags: Flags, apart: Apart | None = None) -> None:
        self._settings, self._connections, self._flags, self._apart = settings, connections, flags, apart
        self.workspace = apart.workspace if apart else workspace_of(settings)
        self.environment = read_environment(self.workspace.root)
        connections.refresh(self.environment)
        self.model = settings.model or self.environment.get("LLM_MODEL", "").strip() or None
        self._notices: list[Problem] = []
        self._node = node_in(self.environment)
        self._may_connect = True

    def as_connected(self) -> "Wiring":
        """Use only the sources that are open. Typing in a cell must start no process and call no server."""
        self._may_connect = False
        return self

    def has_connected(self, sources: Iterable[str]) -> bool:
        """Whether these are open, and the node that the environment names."""
        wanted = filter(None, [*sources, self._node])
        return all(self._connections.is_open(source, self.workspace.root) for source in wanted)

    def connect(self, source: str | Path) -> None:
        """A source that clashes with another is not kept."""
        before = set(self._connections.open)
        self._connections.connect(source, self.workspace.root)
        try:
            ActionSpace((), self._connections.routes())
        except UsageError:
            for name in self._connections.open.keys() - before:
                self._connections.drop(name)
            raise

    def source_names(self) -> list[str]:
        return [portable_name(name, self.workspace.root) for name in self._connections.open]

    def space(self, recordings: Recordings | None = None, budget: "Budget | None" = None) -> ActionSpace:
        settings, recordings = self._settings, recordings or self._recordings
        model = StepModel(recordings, self.model, settings.base_url, self.environment, self.model_options, budget)
        builtins = packs.builtin_routes(self.workspace, model) if settings.builtins else ()
        return ActionSpace(builtins, self._sources, packs.CONVENTIONS)

    def policy(self) -> Policy:
        """The user's own rights, before a flow adds any."""
        return Policy(self.space(), self.with_users_rights(Rights()))

    def with_users_rights(self, rights: Rights) -> Rights:
        models = [self.model] if self.model else []
        return widened(rights, allow=self._settings.allow, deny=self._settings.deny, models=models)

    def inner_flows(self, space: ActionSpace) -> InnerFlows:
        return InnerFlows(self.workspace, space, self.workspace.root / self._flags.file if self._flags.file else None)

    def search(self, words: str) -> list[Route]:
        routes, wanted = self.policy().visible(), words.strip().lower()
        if not wanted:
            return routes
        from urirepair_magic.core.planning.ranking import shortlist

        return [route for route in routes if wanted in route.uri.lower()] or shortlist(words, routes, 10)

    def session(self, run: Run, variables: Variables, *, execute: bool, claimed: bool) -> Session:
        settings, store = self._settings, RunStore(self.workspace)
        folder = self.workspace.output / ".run" if self._apart else store.folder_of(run.id)
        recordings, budget = replace(self._recordings, run_folder=folder), self._apart and self._apart.budget
        if settings.budget is not None:
            from urirepair_magic.core.llm.budget import Budget

            budget = Budget(settings.budget, run.paid, folder / "spent", budget)
        space = self.space(recordings, budget)
        model = open_model(self.model, settings.base_url, self.environment, self.model_options) if self.model else None
        if model:
            model.budget = budget
        sender = self._apart.sender if self._apart else Sender
        if run.rights.only_queries:
            from urirepair_magic.workbench.notebook_tables import AskedRecordings

            recordings = AskedRecordings(**vars(recordings))
        return Session(
            run=run,
            space=space,
            files=self.workspace,
            inner_flows=self.inner_flows(space),
            saver=(NoSaver if self._apart else RunSaver)(run, store, claimed=claimed),
            planner=PlannerClient(settings.planner, model, recordings, run, packs.code_planner, settings.share_values),
            variables=variables,
            new_sender=partial(sender, self.environment, settings.executor, budget is not None),
            settings=settings,
            execute=execute,
            fresh=settings.fresh,
            cache=self._cache() if settings.cache else None,
            notices=self._notices,
        )

    def _cache(self) -> CacheSettings:
        return CacheSettings(self.workspace, int(self._settings.cache_mb * 1e6), self.model_facts, self._flags.fresh)

    @property
    def model_facts(self) -> tuple[str | None, ...]:
        """All that decides who answers for a model, and how."""
        servers = [value for name, value in sorted(self.environment.items()) if name.endswith(_SERVER_SETTINGS)]
        model = (self.model, self._settings.base_url, self._recordings.mode, str(self.workspace.corrections), *servers)
        return (*model, *filter(None, [self._recordings.variant]))

    @cached_property
    def model_options(self) -> Options:
        if self._settings.model_options is not None:
            return self._settings.model_options
        return checked_options(self.environment.get("LLM_OPTIONS", "").strip() or {}, "LLM_OPTIONS")

    @cached_property
    def redact(self) -> Redactor:
        hidden = [name for routes in self._sources.values() for route in routes for name in route.hidden.values()]
        redact = Redactor(self.environment, hidden)
        for name in self._connections.open:
            redact.learn_source(name)
        return redact

    @cached_property
    def _recordings(self) -> Recordings:
        mode = self._settings.recording or self.environment.get("URIREPAIR_RECORDING", "").strip() or "auto"
        one_of("recording mode", mode, RECORDING_MODES)
        options = without_limits(self.model_options)
        variant = digest(options)[:8] if options else ""
        planner = str(self._settings.planner) if self._settings.planner in ("whole", "stepwise") else ""
        lock = partial(self.workspace.lock, "recordings")
        folder = self._apart.recordings if self._apart else self.workspace.recordings
        return Recordings(
            folder, mode, self._flags.fresh, self.redact, variant, planner, self._settings.share_values, lock=lock
        )

    @cached_property
    def _sources(self) -> dict[str, list[Route]]:
        node, root = self._node, self.workspace.root
        for name in self._flags.sources:
            if MASK in name:
                _require_among(name, [*self._connections.open, node or ""])
            elif name != node:
                self.connect(self._connections.find_again(name, root))
        if node and self._may_connect and node not in self._connections.open:
            try:
                self.connect(node)
                self._connections.of_environment = node
            except UsageError as error:  # A flow that does not need the node should not fail for it.
                self._notices.append(Problem(code="no_node", message=f"NODE_URL is set, but unusable. {error}"))
        own = Connections()
        if registry := self._flags.registry:
            if Path(registry).suffix.lower() != ".json":
                raise UsageError(f"A flow's registry is a urirun JSON file, and {registry} is not.")
            own.connect(own.find_again(registry, root), root)
        return {**own.routes(), **self._connections.routes(), "your own functions": list(self._settings.routes)}


def _require_among(masked: str, sources: Iterable[str]) -> None:
    """A saved run cannot connect a source whose secret it has masked, so that one must be open already."""
    if not any(re.fullmatch(re.escape(masked).replace(MASK, ".+"), source) for source in sources):
        raise UsageError(f"This run needs the source {masked}, whose secret is never saved. Add it with --connect.")
