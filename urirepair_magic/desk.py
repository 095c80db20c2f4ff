"""The workbench as the doors see it. What it adds is no part of the public API."""

from pathlib import Path
from typing import Any

from urirepair_magic.document.flow import Flow
from urirepair_magic.drafts.draft import INPUT
from urirepair_magic.drafts.store import Workflow, WorkflowStore
from urirepair_magic.loops.patch import submit
from urirepair_magic.records.run import Flags, Run
from urirepair_magic.records.store import RunStore
from urirepair_magic.routes.policy import Policy
from urirepair_magic.routes.variables import Variables
from urirepair_magic.settings import Settings
from urirepair_magic.wiring import Wiring, registry_of
from urirepair_magic.workbench import Workbench
from urirepair_magic.workspace import Workspace


class Desk(Workbench):
    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def wiring(self) -> Wiring:
        return self._wiring()

    @property
    def store(self) -> RunStore:
        return self._store

    @property
    def workflows(self) -> WorkflowStore:
        return WorkflowStore(Workspace(self._settings.workspace), self.wiring.policy())

    def policy_for(self, file: Path, flow: Flow) -> Policy:
        """The policy over an action space that has the flow's own registry."""
        return self._wiring(Run(flags=Flags(registry=registry_of(file, flow)))).policy()

    def saved(self, run_id: str | None) -> Run:
        """The run with this id, or the latest."""
        if run_id is None:
            return self._latest_run()
        live = self._latest.get(self._settings.workspace)
        return self._latest_run() if live and live.id == run_id else self._store.load(run_id)

    def submit(self, workflow: Workflow, given: Any, *, execute: bool) -> Run:
        """Check and save a run of a stored workflow. Like a plan, it has no rights of its own."""
        run = Run(goal=workflow.draft.title, flags=Flags(execute=execute, loop="patch", workflow=workflow.id))
        session = self._wiring(run).session(run, Variables({INPUT: given}), False)
        with self._working(session):
            submit(session, workflow.draft)
        return run
