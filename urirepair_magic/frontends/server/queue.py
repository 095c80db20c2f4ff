"""The queue of accepted runs, which is on the disk, and the workers that execute them.

Nobody is there to pass a run's input again or to answer a question, so a worker approves nothing and repairs nothing.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from urirepair_magic.core.document.problem import UNKNOWN_HINT, Problem, UsageError
from urirepair_magic.core.loops.resuming import continuation
from urirepair_magic.core.records.progress import Progress
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.store import RunClaimedError, RunStore
from urirepair_magic.core.redaction import MASK
from urirepair_magic.core.workspace import Workspace, sync_folder
from urirepair_magic.integrations.connections import Connections
from urirepair_magic.integrations.patches.deliveries import LostSecretError
from urirepair_magic.integrations.patches.loop import PatchLoop
from urirepair_magic.workbench.engine import Engine, Request

AT_ONCE = 4
SLOW_SECONDS = 5.0
"""After this long a run no longer counts among those, since a handler that hangs cannot be stopped."""
MOST_AT_ONCE = 64
GRACE_SECONDS = 2
"""At a stop, how long the runs have to end, and then how long their last steps have."""
RETRY_SECONDS = 2.0
MOST_SAVES = 20
"""Each start saves a run, so this bounds its starts. A query that kills its process must not end every server."""
_POLL_SECONDS = 0.5

_log = logging.getLogger(__name__)


class RunQueue:
    """A run stays in it while it goes on, so that a killed server leaves it for the next."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.state / "queue"

    def __contains__(self, run_id: str) -> bool:
        return (self._folder / run_id).exists()

    def add(self, run_id: str) -> None:
        if run_id not in self:  # It keeps its place.
            (self._workspace.state_folder("queue") / run_id).touch()
        sync_folder(self._folder)

    def remove(self, run_id: str) -> None:
        (self._folder / run_id).unlink(missing_ok=True)

    def oldest_first(self) -> list[str]:
        added = {}
        for path in self._folder.glob("[!.]*"):
            with suppress(FileNotFoundError):  # It has just ended.
                added[path.name] = path.stat().st_mtime_ns
        return sorted(added, key=added.__getitem__)


class _Worker(NamedTuple):
    started: float
    ended: threading.Event


class _Setback(NamedTuple):
    cause: str
    retry_at: float


class Workers:
    def __init__(self, engine: Engine, queue: RunQueue) -> None:
        self._engine, self._queue = engine.with_choices(progress=self._halt_if_told), queue
        self._working: dict[str, _Worker] = {}
        self._setbacks: dict[str, _Setback] = {}
        self._woken = threading.Event()
        self._is_stopping = self._is_halting = False
        self._dispatcher = threading.Thread(target=self._dispatch, name="urirepair-queue", daemon=True)

    @property
    def are_busy(self) -> bool:
        return not all(worker.ended.is_set() for worker in list(self._working.values()))

    def start(self) -> None:
        self._dispatcher.start()

    def wake(self) -> None:
        """Look at the queue now, and not at the next poll."""
        self._woken.set()

    def setback(self, run_id: str) -> str | None:
        """Why a queued run could not go on when it was last tried."""
        setback = self._setbacks.get(run_id)
        return setback.cause if setback else None

    def stop(self) -> None:
        """Start no more runs, and soon no more steps. Whatever does not end in time stays in the queue."""
        self._is_stopping = True
        self.wake()
        if self._dispatcher.is_alive():
            self._dispatcher.join(GRACE_SECONDS)
        self._wait_for_runs()
        self._is_halting = True
        self._wait_for_runs()

    def _wait_for_runs(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        for worker in list(self._working.values()):
            worker.ended.wait(max(deadline - time.monotonic(), 0))

    def _halt_if_told(self, _: Progress) -> None:
        """Hears of each step before it is sent, which is where a run can stop with no command cut off."""
        if self._is_halting:
            raise KeyboardInterrupt

    def _dispatch(self) -> None:
        while not self._is_stopping:
            self._woken.clear()
            try:
                self._start_runs()
            except (OSError, RuntimeError) as error:  # The process may be out of files, or of threads.
                _log.warning("The queue's runs cannot be started, and are tried again: %s", error)
                time.sleep(RETRY_SECONDS)
            self._woken.wait(_POLL_SECONDS)  # Another server may queue a run, or die and leave one.

    def _start_runs(self) -> None:
        self._working = {run_id: worker for run_id, worker in self._working.items() if not worker.ended.is_set()}
        for run_id in self._queue.oldest_first() if self._has_room() else ():
            if not self._has_room():
                return
            if self._is_due(run_id):
                worker = _Worker(time.monotonic(), threading.Event())
                threading.Thread(target=self._work, args=(run_id, worker), name=run_id, daemon=True).start()
                self._working[run_id] = worker

    def _has_room(self) -> bool:
        ages = [time.monotonic() - worker.started for worker in self._working.values()]
        return len(ages) < MOST_AT_ONCE and sum(age < SLOW_SECONDS for age in ages) < AT_ONCE

    def _is_due(self, run_id: str) -> bool:
        if run_id in self._working:
            return False
        setback = self._setbacks.get(run_id)
        return not (setback and time.monotonic() < setback.retry_at) and not self._engine.store.is_claimed(run_id)

    def _work(self, run_id: str, worker: _Worker) -> None:
        store = self._engine.store
        try:
            if store.has(run_id):
                run = _take_up(self._engine, run_id)
                if store.load(run_id).is_unfinished:  # The disk decides, as the ending may not have been saved.
                    unsaved = (warning.message for warning in run.warnings if warning.code == "unsaved")
                    self._set_back(run_id, next(unsaved, "It was interrupted."))
                    return
            self._queue.remove(run_id)
            self._setbacks.pop(run_id, None)
        except RunClaimedError:
            pass  # Another server was quicker.
        except Exception as error:  # One run's trouble neither drops it nor holds up the others.
            self._set_back(run_id, str(error))
        finally:
            worker.ended.set()
            self.wake()

    def _set_back(self, run_id: str, cause: str) -> None:
        if cause != self.setback(run_id):
            _log.warning("Run %s stays in the queue. %s", run_id, cause)
        self._setbacks[run_id] = _Setback(cause, time.monotonic() + RETRY_SECONDS)


def _take_up(engine: Engine, run_id: str) -> Run:
    """Execute a submitted run from where it stands."""
    with engine.store.claim(run_id):
        run = engine.store.load(run_id)
        if not run.is_unfinished:
            return run
        if problem := _reason_to_ask(run):
            return _fail_untried(run, problem, engine.store)
        resumed = continuation(run, None, {})
        try:
            with (
                _connected_for(resumed, engine) as connected,
                connected.session(resumed, Request(execute=True), claimed=True) as session,
            ):
                PatchLoop(session).try_again(session.last_accepted or resumed.attempts[-1])
        except LostSecretError as error:
            return _fail_untried(run, Problem(code="invalid_value", message=str(error)), engine.store)
    return resumed


@contextmanager
def _connected_for(run: Run, engine: Engine) -> Iterator[Engine]:
    """A run may need sources that this server was not given. They are opened for it alone, and for no client."""
    wiring = engine.wiring()
    if set(run.flags.sources) <= set(wiring.redact(wiring.source_names())):
        run.flags = replace(run.flags, sources=())  # They are open, under names that are not masked.
        yield engine
    elif masked := next((name for name in run.flags.sources if MASK in name), None):
        raise UsageError(f"This run needs the source {masked}, whose secret is never saved. Serve with --connect.")
    else:
        with closing(Connections()) as own:
            yield replace(engine, connections=own)


def _reason_to_ask(run: Run) -> Problem | None:
    """Why a run that was cut short must not go on with nobody watching, if it must not."""
    hint = "Run %repair to go on."
    for slots in run.journal.commands.values():
        for entry in slots.values():
            if entry.key and entry.state == "failed":  # It may have done half of its work.
                message = "The command failed, and the server stopped before it had saved why."
                return Problem(code="step_failed", step=entry.step, message=message, hint=hint)
    if run.revision > MOST_SAVES:
        message = "This run was cut short again and again, and one of its steps may be what ends the server."
        return Problem(code="limit", message=message, hint=hint)
    return None


def _fail_untried(run: Run, problem: Problem, store: RunStore) -> Run:
    """End a run that cannot be tried, such that a person's repair starts by trying it."""
    message = "The command was sent, and no answer came."
    unknown = [
        Problem(code="outcome_unknown", step=entry.step, message=message, hint=UNKNOWN_HINT)
        for entry in run.journal.cut_off()
    ]
    attempt = run.attempts[-1]
    attempt.ok, attempt.stuck, attempt.problems = False, True, [problem, *unknown]
    run.status = "needs_approval" if unknown else "failed"
    store.save(run)
    return run
