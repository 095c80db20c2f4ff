"""The server's runs: checked, saved and queued before they are accepted, and told in the protocol's words."""

import hashlib
from datetime import UTC, datetime
from itertools import count, filterfalse
from typing import Any

from urirepair_magic.core.records.flags import Flags
from urirepair_magic.core.records.run import Run
from urirepair_magic.frontends.server.protocol import Accepted, RefusalError, RunState
from urirepair_magic.frontends.server.queue import RunQueue, Workers
from urirepair_magic.integrations.patches.deliveries import Delivery, DeliveryStore
from urirepair_magic.integrations.patches.draft import INPUT
from urirepair_magic.integrations.patches.loop import PatchLoop
from urirepair_magic.integrations.patches.store import Workflow, WorkflowStore
from urirepair_magic.workbench.engine import Engine, Request

_DRY = "This is a dry run: the workflow was checked, and nothing was executed. To run it, serve with --execute."


def workflows(engine: Engine) -> WorkflowStore:
    return WorkflowStore(engine.workspace, engine.wiring().policy())


class Runs:
    """All that it knows is on the disk, so a restarted server and a second one give the same answers."""

    def __init__(self, engine: Engine, *, execute: bool) -> None:
        self._engine, self._execute = engine, execute
        self._queue = RunQueue(engine.workspace)
        self.workers = Workers(engine, self._queue)

    def start(self, workflow_id: str, given: Any, key: str | None) -> Accepted:
        """Writes the delivery, then the run, then its place in the queue. A redelivery adds what a kill left out."""
        given = {} if given is None else given
        with workflows(self._engine).changing(workflow_id) as workflow:  # Its lock keeps redeliveries apart.
            run_id = self._run_id(workflow, key) if key else None
            if run_id and (key in workflow.runs or self._engine.store.has(run_id)):
                run = self._repeated(run_id, given)
            else:
                run = self._checked(workflow, given, run_id)
            if run.is_unfinished and not run.flags.repairs:  # One that a person has taken over is left to them.
                self._queue.add(run.id)
        self.workers.wake()
        is_dry = not run.flags.execute
        return Accepted(runId=run.id, dryRun=is_dry, message=_dry_message(run) if is_dry else None)

    def state(self, run_id: str) -> RunState:
        run = self._saved(run_id)
        is_dry, started = not run.flags.execute, _time(run.started)
        state = RunState(id=run.id, state="completed", attempts=len(run.attempts), dryRun=is_dry, startedAt=started)
        if run.status == "interrupted" and self._engine.store.is_claimed(run.id):
            state.state = "running"
            return state
        if run.is_unfinished and run.id in self._queue:
            state.state = "pending"
            if cause := self.workers.setback(run.id) if self._execute else "It waits for a server with --execute.":
                state.message = cause
            return state
        if run.is_unfinished and self._saved(run_id).revision != run.revision:  # It has ended since it was read.
            return self.state(run_id)
        state.endedAt = _time(self._engine.store.saved_at(run.id))
        state.output = {"outputs": run.to_dict()["results"]}
        state.problems = [problem.to_dict() for problem in run.problems]
        state.remarks = [{"step": step.id, "message": step.degraded} for step in run.steps if step.degraded]
        unsure = (warning for warning in run.warnings if warning.code == "unsure" or warning.needs_checking)
        state.remarks += [{"step": warning.step, "message": warning.message} for warning in unsure]
        if run.is_unfinished:
            state.state, state.error = "canceled", f"The run was stopped. To go on: urirepair repair --run {run.id}"
        elif not run.ok:
            state.state, state.error = "failed", _explained(run)
        elif is_dry:
            state.message = _dry_message(run)
        return state

    def _run_id(self, workflow: Workflow, key: str) -> str:
        """The id follows from the key, so there is no moment at which a kill could leave one without the other.

        A run that was refused for want of a grant is passed over, until a person approves it.
        """
        first = f"key-{hashlib.sha256(f'{workflow.id} {key}'.encode()).hexdigest()[:18]}"
        ids = (f"{first}-{number}" if number else first for number in count())
        return workflow.runs.get(key) or next(filterfalse(self._is_refused, ids))

    def _is_refused(self, run_id: str) -> bool:
        run = self._engine.store.load(run_id) if self._engine.store.has(run_id) else None
        return run is not None and run.status == "needs_approval" and not run.journal.commands

    def _repeated(self, run_id: str, given: Any) -> Run:
        run, delivery = self._saved(run_id), DeliveryStore(self._engine.workspace).load(run_id)
        if delivery and not delivery.has_input(given):
            message = "This idempotency key has started a run with another input. Nothing was run. Send a new key."
            raise RefusalError(409, "key_reused", message, runId=run_id)
        return run

    def _checked(self, workflow: Workflow, given: Any, run_id: str | None) -> Run:
        run = _submit(self._engine, workflow, given, execute=self._execute, run_id=run_id)
        if not self._engine.store.has(run.id):
            raise RefusalError(503, "unavailable", f"Nothing was run. {run.warnings[-1].message}")
        if not run.ok:
            status, code = (403, "needs_approval") if run.status == "needs_approval" else (422, "invalid_workflow")
            message, errors = f"Nothing was run. {_explained(run)}", workflow.draft.errors(run.problems)
            raise RefusalError(status, code, message, runId=run.id, validation_errors=errors)
        return run

    def _saved(self, run_id: str) -> Run:
        """A client sees the server's runs, and none of a notebook's."""
        run = self._engine.store.load(run_id) if self._engine.store.has(run_id) else None
        if run is None or not run.flags.workflow:
            raise RefusalError(404, "not_found", f"There is no run {run_id!r:.80}.")
        return run


def _dry_message(run: Run) -> str:
    uris = dict.fromkeys(effect["uri"] for effect in run.effects)
    return _DRY + "".join(f" It also needs --allow '{uri}'." for uri in uris)


def _explained(run: Run) -> str:
    text = " ".join(
        f"{problem.step}: {problem.with_hint}" if problem.step else problem.with_hint for problem in run.problems[:20]
    )
    if run.can_assume_done:
        text += " Answer with %repair --approve, or with %repair --assume-done."
    return text.replace("%repair", f"urirepair repair --run {run.id}").replace("%routes", "GET /api/connectors")


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _submit(engine: Engine, workflow: Workflow, given: Any, *, execute: bool, run_id: str | None = None) -> Run:
    """Check and save a run of a stored workflow. Like a plan, it has no rights of its own.

    It takes `run_id` only if it passes or could be approved, so that an invalid run leaves the id free.
    """
    draft = workflow.draft
    run = Run(goal=draft.title, flags=Flags(execute=execute, loop="patch", workflow=workflow.id))
    with engine.session(run, Request(variables={INPUT: given})) as session:
        PatchLoop(session, draft).submit()
        if run_id and (run.ok or run.status == "needs_approval"):
            run.id = run_id
        # Before the session saves the run, so that no saved run lacks it.
        DeliveryStore(engine.workspace).save(run.id, Delivery.of(draft.version, draft.flow, given, run.redact))
    return run
