"""Running a checked flow: in order, through the journal, and never a finished command twice."""

from collections import defaultdict, deque
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any

from urirepair_magic.document.problem import Problem
from urirepair_magic.document.references import PathError, Reference, child_of, follow, follow_result
from urirepair_magic.execution.items import Tally, list_items
from urirepair_magic.execution.pool import Pool
from urirepair_magic.execution.report import Report
from urirepair_magic.execution.reuse import LIST, Reuse, in_order, short_digest
from urirepair_magic.execution.sending import Sender
from urirepair_magic.records.journal import LOST, Entry, Journal
from urirepair_magic.records.progress import Listener, Progress
from urirepair_magic.records.values import exact_json, to_json
from urirepair_magic.redaction import Redactor
from urirepair_magic.routes.arguments import arguments
from urirepair_magic.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.routes.outcome import Outcome, StepError
from urirepair_magic.routes.route import Route
from urirepair_magic.routes.variables import Variables

_MOST_ITEM_PROBLEMS = 100
_AFRESH = "To start afresh, run the flow's cell again."


@dataclass(kw_only=True)
class Runner:
    """One execution. Only handlers leave the calling thread; the journal and the report never do."""

    flow: CheckedFlow
    journal: Journal
    reuse: Reuse
    report: Report
    sender: Sender
    variables: Variables
    redact: Redactor
    progress: Listener
    jobs: int = 1
    approved: Container[str] = ()
    """The steps that may repeat a command of an earlier round."""

    def __post_init__(self) -> None:
        self._pool = Pool(self.jobs)
        self._ready: deque[CheckedStep] = deque()
        self._parked: defaultdict[str, list[CheckedStep]] = defaultdict(list)
        self._running: dict[str, tuple[CheckedStep, Tally | None]] = {}
        self._usable: dict[str, bool] = {}
        """For each step that has ended: whether later steps can go on from it."""
        self._stopped = False

    def run(self) -> None:
        try:
            for step in self.flow.steps:
                if step.runs_once:
                    self._drain()
                self._start(step)
            self._drain()
        except KeyboardInterrupt:
            self._cut_short(Problem(code="interrupted", message="The run was interrupted.", hint="%repair goes on."))
        except OSError as error:
            message = f"The journal cannot be written: {error.strerror}."
            self._cut_short(Problem(code="step_failed", message=message, hint="Make room, then run %repair."))
        finally:
            self.sender.stopped.set()
            self._pool.close()
            self.report.warnings += self.reuse.warnings

    def _drain(self) -> None:
        while self._ready or self._pool.busy:
            if self._ready:
                self._start(self._ready.popleft())
            else:
                self._pool.collect()

    def _start(self, step: CheckedStep) -> None:
        self._pool.make_room()
        name = step.step.id
        for other in step.after:
            if other not in self._usable:
                self._parked[other].append(step)
                return
        if self._stopped or not all(self._usable[it] for it in step.needs):
            self._end(step, usable=False)
        elif entry := self.reuse.finished(step):
            self._succeed(step, entry, reused=True)
        else:
            self.progress(Progress("step", name, len(self._usable), len(self.flow.steps)))
            self._running[name] = step, None
            if step.for_each:
                self._start_items(step, step.for_each)
            else:
                self._send(step, None, None, partial(self._settle, step))

    def _send(self, step: CheckedStep, index: int | None, item: Any, then: Callable[[Entry | StepError], None]) -> None:
        """Send a step or one of its items, and note the outcome before `then` hears of it."""
        read = partial(self._read, item)
        entry = self.reuse.entry(step, index, "started")
        try:
            given = arguments(step.route, step.payload, read)
            spare = step.fallback and (step.fallback[0], arguments(*step.fallback, read))
            if step.runs_once:
                entry.sent = self._unsent(step, step.route, given)
                self.journal.note(entry)
        except StepError as error:
            then(error)
            return

        def note(result: Outcome | StepError) -> None:
            if result.calls:
                self.report.spent(result.calls)
            if isinstance(result, Outcome):
                self._note_done(step, entry, result)
            elif not result.unanswered:
                self.journal.note(self.reuse.entry(step, index, "failed"))
            then(entry if isinstance(result, Outcome) else result)

        work = partial(self.sender.send, step.step, step.route, given, spare)
        if step.runs_once:
            note(work())
        else:
            self._pool.submit(work, note)

    def _unsent(self, step: CheckedStep, route: Route, given: dict[str, Any]) -> str:
        """The command's digest. Raises if an earlier round finished the very same command."""
        sent = short_digest((route.uri, in_order(to_json(given, size=200_000))))
        if (
            self.journal.finished.get(sent, self.journal.round) < self.journal.round
            and step.step.id not in self.approved
        ):
            hint = "To send it again, run %repair --approve."
            raise StepError("This very command has already finished once.", hint, code="needs_approval")
        return sent

    def _note_done(self, step: CheckedStep, entry: Entry, outcome: Outcome) -> None:
        entry.value, entry.pictures = outcome.value, list(outcome.pictures)
        entry.degraded = outcome.degraded and self.report.shortened(outcome.degraded)
        entry.since = self.reuse.regained(step) if entry.item is None else 0
        entry.state = "done"
        exact = exact_json(outcome.value)
        self.journal.note(entry, None if exact is None or self.redact.finds(exact) else exact)

    def _read(self, item: Any, reference: Reference) -> Any:
        if reference.source == "vars":
            return self.variables.read(reference)
        if reference.source == "item":
            return follow(item, reference.path, child_of)
        if reference.source not in self.report.results:
            message = f"The result of {reference.source} was lost with its process, and the command is not repeated."
            raise StepError(message, _AFRESH, code="bad_reference", stuck=True)
        return follow_result(self.report.results[reference.source], reference.path, child_of)

    def _settle(self, step: CheckedStep, result: Entry | StepError) -> None:
        if isinstance(result, Entry):
            self._succeed(step, result, reused=False)
        elif not self._degrade(step, result):
            self.report.failure(step.step, result)
            self.report.pictures(step.step.id, list(result.pictures))
            self._fail(step, [result], usable=False)

    def _succeed(self, step: CheckedStep, entry: Entry, *, reused: bool) -> None:
        record = self.report.steps[step.step.id]
        record.status, record.degraded = "reused" if reused else "done", entry.degraded
        self.report.result(record.id, entry.value, entry.pictures)
        self.reuse.passed(entry)
        self._end(step, usable=True)

    def _degrade(self, step: CheckedStep, error: StepError) -> bool:
        spare = step.step.degrade
        if spare not in self.report.results or _halts(error) or step.step.id in self.reuse.with_effects:
            return False
        entry = self.reuse.entry(step, None, "done")
        entry.once = False
        self._note_done(step, entry, Outcome(self.report.results[spare], f"Took the result of {spare}. {error}"))
        self._succeed(step, entry, reused=False)
        return True

    def _fail(self, step: CheckedStep, errors: list[StepError], *, usable: bool) -> None:
        record = self.report.steps[step.step.id]
        waits = any(it.code == "needs_approval" for it in errors)
        record.status = "unknown" if any(it.unanswered for it in errors) else "planned" if waits else "failed"
        self._stopped = self._stopped or step.step.catch != "continue" or any(map(_halts, errors))
        self._end(step, usable=usable)

    def _end(self, step: CheckedStep, *, usable: bool) -> None:
        self._usable[step.step.id] = usable
        self._running.pop(step.step.id, None)
        self._ready.extend(self._parked.pop(step.step.id, ()))

    def _start_items(self, step: CheckedStep, source: Reference) -> None:
        try:
            listed = self._fix_list(step, source)
        except StepError as error:
            self._settle(step, error)
            return
        name, tally = step.step.id, Tally(listed.value)
        self._running[name] = step, tally
        for index in range(len(tally.items)):
            old = self.journal.done(name, index)
            if old and old.order > listed.since and (old.once or old.value is not LOST):
                tally.finished[index] = old
        tally.reused = len(tally.finished)
        halted = False

        def ended(index: int, result: Entry | StepError) -> None:
            nonlocal halted
            if isinstance(result, Entry):
                tally.finished[index] = result
            else:
                tally.errors[index] = result
                halted = halted or step.step.catch != "continue" or result.stuck or _halts(result)
            self.progress(Progress("item", name, tally.ended, len(tally.items)))
            self._close_item(step, tally)

        for index, item in enumerate(tally.items):
            self._pool.make_room()
            if halted or self._stopped:
                break
            if index not in tally.finished:
                tally.open += 1
                self._send(step, index, item, partial(ended, index))
        self._close_item(step, tally)

    def _fix_list(self, step: CheckedStep, source: Reference) -> Entry:
        """The entry of the list, which stays as it was when the step first started."""
        old = self.reuse.begun(step)
        if old and old.value is not LOST:
            return old
        try:
            items = list_items(self._read(None, source), step.step.limit)
        except PathError as error:
            raise StepError(*error.explain(source), field="for_each", code="bad_reference") from None
        look = short_digest(to_json(items, rows=3))
        if old and old.listed == look:
            old.value = items
            return old
        if old and step.step.id in self.reuse.with_effects:
            message = "The list was lost with its process, and now reads differently, so finished items may repeat."
            raise StepError(message, _AFRESH, field="for_each", code="bad_reference", stuck=True)
        entry = self.reuse.entry(step, LIST, "done")
        entry.listed = look
        self._note_done(step, entry, Outcome(items))
        return entry

    def _close_item(self, step: CheckedStep, tally: Tally) -> None:
        tally.open -= 1
        if tally.open:
            return
        name, total, errors = step.step.id, len(tally.items), sorted(tally.errors.items())
        self.report.steps[name].items = tally.counts()
        if len(tally.finished) == total:
            entry = self.reuse.entry(step, None, "done")
            degraded = next((it.degraded for it in tally.finished.values() if it.degraded), None)
            self._note_done(step, entry, Outcome(tally.results(), degraded, pictures=tally.pictures()))
            self._succeed(step, entry, reused=False)
        elif not errors:
            self._end(step, usable=False)
        elif (step.runs_once and tally.finished) or not self._degrade(step, errors[0][1]):
            self.journal.note(self.reuse.entry(step, None, "failed"))
            for index, error in errors[:_MOST_ITEM_PROBLEMS] + [
                it for it in errors[_MOST_ITEM_PROBLEMS:] if _halts(it[1])
            ]:
                self.report.failure(step.step, error, tally.label(index, self.redact))
            usable = step.step.catch == "continue" and tally.ended == total and bool(tally.finished)
            self.report.result(name, tally.results(), tally.pictures())
            if usable:
                message = f"{len(errors):,} of {total:,} items failed, and later steps get the rest."
                self.report.warnings.append(step.step.problem("partial", message, "%repair runs only those again."))
            self._fail(step, [error for _, error in errors], usable=usable)

    def _cut_short(self, problem: Problem) -> None:
        self.report.problems.append(problem)
        self.report.stuck = True
        unknown = {it.step for it in self.journal.unknown()}
        for name, (step, tally) in self._running.items():
            record = self.report.steps[name]
            record.status = "unknown" if name in unknown else "skipped"
            record.items = tally.counts() if tally else None
            if name in unknown:
                self.report.failure(step.step, StepError("The command was cut off as it ran.", unanswered=True))


def _halts(error: StepError) -> bool:
    """Whether only the user can say what happens next, whatever `catch` says."""
    return error.unanswered or error.code == "needs_approval"
