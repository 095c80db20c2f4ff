"""The server's runs: checked and saved at once, executed in the background, and told in the protocol's words."""

from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from urirepair_magic.drafts.store import Workflow
from urirepair_magic.records.run import Run
from urirepair_magic.server.protocol import RefusalError
from urirepair_magic.server.shapes import Accepted, RunState
from urirepair_magic.workbench import Workbench

WORKERS = 4
_DRY = "This is a dry run: the workflow was checked, and nothing was executed. To run it, serve with --execute."


class Runs:
    def __init__(self, bench: Workbench, *, execute: bool) -> None:
        self._bench, self._execute = bench, execute
        self._pool = ThreadPoolExecutor(WORKERS, "urirepair-run")
        self._unfinished: dict[str, Future[Run]] = {}
        """The runs that wait or go on, and those that could not be started."""

    def start(self, workflow_id: str, given: Any, key: str | None = None) -> Accepted:
        with self._bench.wiring().workflows().changing(workflow_id) as workflow:
            if key in workflow.runs:
                return _accepted(self._saved(workflow.runs[key]))
            run = self._checked(workflow, {} if given is None else given)
            if key:
                workflow.runs[key] = run.id
            # It is known before the lock is released, and starts only once its key is on disk.
            future: Future[Run] = Future()
            if self._execute:
                self._unfinished[run.id] = future
        if self._execute:
            self._pool.submit(self._finish, run, future)
        return _accepted(run)

    def state(self, run_id: str) -> RunState:
        future = self._unfinished.get(run_id)  # Before the run is read, or one that ends in between would look cut off.
        error = future.exception() if future and future.done() else None
        run = self._saved(run_id)
        state = RunState(
            id=run.id, state="completed", attempts=len(run.attempts), dryRun=_is_dry(run), startedAt=_time(run.started)
        )
        if future and not error:
            state.state = "running" if future.running() else "pending"
            return state
        state.endedAt = _time(self._bench.store.saved_at(run.id))
        state.output, state.problems = (
            {"outputs": run.to_dict()["results"]},
            [problem.to_dict() for problem in run.problems],
        )
        if error:
            state.state, state.error = "failed", run.redact(str(error))
        elif run.status == "interrupted" or (run.status == "planned" and not state.dryRun):
            state.state, state.error = "canceled", f"The server stopped. To go on: urirepair repair --run {run.id}"
        elif not run.ok:
            state.state, state.error = "failed", _explained(run)
        elif state.dryRun:
            state.message = _dry_message(run)
        return state

    def close(self) -> None:
        """What has been accepted is finished."""
        self._pool.shutdown()

    def _checked(self, workflow: Workflow, given: Any) -> Run:
        run = self._bench.submit(workflow, given, execute=self._execute)
        if not run.revision:
            raise RefusalError(503, "unavailable", f"Nothing was run. {run.warnings[-1].message}")
        if not run.ok:
            status, code = (403, "needs_approval") if run.status == "needs_approval" else (422, "invalid_workflow")
            errors = workflow.draft.errors(run.problems)
            raise RefusalError(
                status, code, f"Nothing was run. {_explained(run)}", runId=run.id, validation_errors=errors
            )
        return run

    def _finish(self, run: Run, future: Future[Run]) -> None:
        future.set_running_or_notify_cancel()
        try:
            # The run waits for no grant, so this only has it executed as it was checked, with no repair.
            self._bench.approve(run)
            del self._unfinished[run.id]
        except Exception as error:
            future.set_exception(error)

    def _saved(self, run_id: str) -> Run:
        """A client sees the server's runs, and none of a notebook's."""
        run = self._bench.store.load(run_id) if self._bench.store.has(run_id) else None
        if run is None or not run.flags.workflow:
            raise RefusalError(404, "not_found", f"There is no run {run_id!r:.80}.")
        return run


def _is_dry(run: Run) -> bool:
    return not run.flags.execute


def _accepted(run: Run) -> Accepted:
    return Accepted(runId=run.id, dryRun=_is_dry(run), message=_dry_message(run) if _is_dry(run) else None)


def _dry_message(run: Run) -> str:
    uris = dict.fromkeys(effect["uri"] for effect in run.effects)
    return _DRY + "".join(f" It also needs --allow '{uri}'." for uri in uris)


def _explained(run: Run) -> str:
    text = " ".join(
        f"{problem.step}: {problem.with_hint}" if problem.step else problem.with_hint for problem in run.problems[:20]
    )
    return text.replace("%repair", f"urirepair repair --run {run.id}").replace("%routes", "GET /api/connectors")


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
