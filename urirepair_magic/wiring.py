"""The parts that one call needs, built from the settings and the environment as they are now."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from urirepair_magic.builtin.all_routes import OF_THIS_MACHINE, builtin_routes
from urirepair_magic.document.flow import Flow
from urirepair_magic.document.problem import Problem, UsageError
from urirepair_magic.environment import read_environment
from urirepair_magic.llm.model import open_model
from urirepair_magic.loops.keeping import Keeper
from urirepair_magic.loops.rights import widened
from urirepair_magic.loops.session import Session
from urirepair_magic.planning.asking import Adviser
from urirepair_magic.records.recordings import MODES, Recordings
from urirepair_magic.records.run import Flags, Rights, Run
from urirepair_magic.records.store import RunStore
from urirepair_magic.redaction import Redactor
from urirepair_magic.routes.policy import Policy
from urirepair_magic.routes.route import Route
from urirepair_magic.routes.space import ActionSpace
from urirepair_magic.routes.variables import Variables
from urirepair_magic.settings import Settings, one_of
from urirepair_magic.sources.connections import Connections
from urirepair_magic.sources.python_file import PythonFile
from urirepair_magic.workspace import Workspace


def registry_of(source: object, flow: Flow | None) -> str | None:
    """The registry file that a person's flow names, which lies beside the flow's own file."""
    if flow is None or flow.registry is None:
        return None
    return str(source.resolve().parent / flow.registry) if isinstance(source, Path) else flow.registry


class Wiring:
    def __init__(self, settings: Settings, connections: Connections, flags: Flags) -> None:
        self._settings, self._connections, self._flags = settings, connections, flags
        self.workspace = Workspace(settings.workspace, settings.read_roots, settings.recordings)
        self.environment = read_environment(self.workspace.root)
        connections.refresh(self.environment)
        self.model = settings.model or self.environment.get("LLM_MODEL", "").strip() or None
        self._notices: list[Problem] = []

    def connect(self, source: str | Path) -> None:
        """A source that clashes with another is not kept."""
        before = set(self._connections.open)
        self._connections.connect(source, self.workspace.root)
        try:
            ActionSpace((), {name: it.routes() for name, it in self._connections.open.items()})
        except UsageError:
            for name in self._connections.open.keys() - before:
                self._connections.drop(name)
            raise

    def space(self) -> ActionSpace:
        settings = self._settings
        given = (self.workspace, self._recordings, self.model, settings.base_url, self.environment)
        return ActionSpace(builtin_routes(*given) if settings.builtins else (), self._sources)

    def policy(self) -> Policy:
        """The user's own rights, before a flow adds any."""
        return Policy(self.space(), self._with_users(Rights()))

    def search(self, words: str) -> list[Route]:
        routes = self.policy().visible()
        if not words.strip():
            return routes
        from urirepair_magic.planning.ranking import shortlist

        return [it for it in routes if words.strip().lower() in it.uri.lower()] or shortlist(words, routes, 10)

    def session(self, run: Run, variables: Variables, execute: bool, *, claimed: bool = False) -> Session:
        """What the user allows or passes now is added to the run's rights. Nothing else ever is."""
        settings, space = self._settings, self.space()
        run.redact, run.goal = self.redact, self.redact(run.goal)
        run.flags = replace(
            run.flags,
            sources=tuple(self.redact(list(self._connections.open))),
            base_url=self.redact(run.flags.base_url),
        )
        run.rights = widened(self._with_users(run.rights), variables=variables)
        model = open_model(self.model, settings.base_url, self.environment) if self.model else None
        return Session(
            run=run,
            space=space,
            keeper=Keeper(run, RunStore(self.workspace), claimed=claimed),
            adviser=Adviser(settings.planner, model, self._recordings),
            variables=variables,
            environment=self.environment,
            progress=settings.progress or (lambda _: None),
            execute=execute,
            executor=settings.executor,
            local=self._local(space) if settings.executor else (),
            fresh=settings.fresh,
            notices=self._notices,
        )

    @cached_property
    def redact(self) -> Redactor:
        hidden = [name for routes in self._sources.values() for it in routes for name in it.hidden.values()]
        return Redactor(self.environment, hidden)

    @cached_property
    def _recordings(self) -> Recordings:
        mode = self._settings.recording or self.environment.get("URIREPAIR_RECORDING", "").strip() or "auto"
        return Recordings(
            self.workspace.recordings, one_of("recording mode", mode, MODES), self._settings.fresh, self.redact
        )

    @cached_property
    def _sources(self) -> dict[str, list[Route]]:
        node = self.environment.get("NODE_URL", "").strip().rstrip("/")
        for name in self._flags.sources:
            if name not in self._connections.open and name != node:
                self.connect(name)
        if node and node not in self._connections.open:
            try:
                self.connect(node)
            except UsageError as error:  # A flow that does not need the node should not fail for it.
                self._notices.append(Problem(code="no_node", message=f"NODE_URL is set, but unusable. {error}"))
        own = Connections()
        if self._flags.registry:
            if Path(self._flags.registry).suffix.lower() != ".json":
                raise UsageError(f"A flow's registry is a urirun JSON file, and {self._flags.registry} is not.")
            own.connect(self._flags.registry, self.workspace.root)
        sources = {name: it.routes() for name, it in {**own.open, **self._connections.open}.items()}
        return {**sources, "your own functions": list(self._settings.routes)}

    def _with_users(self, rights: Rights) -> Rights:
        models = [self.model] if self.model else []
        return widened(rights, allow=self._settings.allow, deny=self._settings.deny, models=models)

    def _local(self, space: ActionSpace) -> set[str]:
        held = (it for it in self._connections.open.values() if not isinstance(it, PythonFile))
        own = {it.uri for it in space if space.is_builtin(it) and it.uri.startswith(OF_THIS_MACHINE)}
        return own | {route.uri for it in held for route in it.routes()}
