"""Running a checked flow: which step starts when, and what its failure means for the others."""

from collections import defaultdict, deque
from collections.abc import Collection, Container
from functools import partial

from urirepair_magic.document.problem import Problem
from urirepair_magic.execution.dispatch import Dispatcher, Result, halts
from urirepair_magic.execution.for_each import ForEach
from urirepair_magic.execution.pool import Pool
from urirepair_magic.execution.report import INTERRUPTED, Report
from urirepair_magic.execution.reuse import Reuse
from urirepair_magic.execution.sending import Sender
from urirepair_magic.records.journal import Entry, Journal
from urirepair_magic.records.progress import Listener, Progress
from urirepair_magic.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.routes.outcome import Outcome, StepError
from urirepair_magic.routes.variables import Variables


def run_flow(
    flow: CheckedFlow,
    report: Report,
    journal: Journal,
    sender: Sender,
    variables: Variables,
    progress: Listener,
    *,
    jobs: int = 1,
    fresh: bool = False,
    keep: Collection[str] = (),
    approved: Container[str] = (),
    rewritten: Container[str] = (),
) -> None:
    """Fill in `report`. What the journal holds is reused, and the finished steps in `keep` whatever has changed."""
    reuse, pool = Reuse(flow, journal, variables, fresh=fresh, keep=keep), Pool(jobs)
    dispatcher = Dispatcher(
        journal=journal,
        reuse=reuse,
        report=report,
        sender=sender,
        variables=variables,
        pool=pool,
        approved=approved,
        rewritten=rewritten,
    )
    runner = _Runner(flow, dispatcher, progress)
    try:
        runner.run()
    except KeyboardInterrupt:
        runner.cut_short(INTERRUPTED)
    except OSError as error:
        message = f"The journal cannot be written: {error.strerror}."
        runner.cut_short(Problem(code="step_failed", message=message, hint="Make room, then run %repair."))
    finally:
        sender.stopped.set()
        pool.close()
    report.warnings += reuse.warnings


class _Runner:
    def __init__(self, flow: CheckedFlow, dispatcher: Dispatcher, progress: Listener) -> None:
        self._flow, self._dispatcher, self._progress = flow, dispatcher, progress
        self._report, self._reuse, self._pool = dispatcher.report, dispatcher.reuse, dispatcher.pool
        self._ready: deque[CheckedStep] = deque()
        self._parked: defaultdict[str, list[CheckedStep]] = defaultdict(list)
        self._running: dict[str, tuple[CheckedStep, ForEach | None]] = {}
        self._usable: dict[str, bool] = {}
        """For each step that has ended: whether later steps can go on from it."""
        self._stopped = False

    def run(self) -> None:
        for step in self._flow.steps:
            if step.runs_once:
                self._drain()
            self._start(step)
        self._drain()

    def cut_short(self, problem: Problem) -> None:
        self._report.problems.append(problem)
        self._report.stuck = True
        unknown = {it.step for it in self._dispatcher.journal.unknown()}
        for name, (step, each) in self._running.items():
            record = self._report.steps[name]
            record.items = each.counts() if each else None
            if name in unknown:
                record.status = "unknown"
                self._report.failure(step.step, StepError("The command was cut off as it ran.", unanswered=True))

    def _drain(self) -> None:
        while self._ready or self._pool.busy:
            if self._ready:
                self._start(self._ready.popleft())
            else:
                self._pool.collect()

    def _start(self, step: CheckedStep) -> None:
        self._pool.make_room()
        for other in step.after:
            if other not in self._usable:
                self._parked[other].append(step)
                return
        if self._stopped or not all(map(self._usable.get, step.needs)):
            self._end(step, usable=False)
        elif entry := self._reuse.finished(step):
            self._succeed(step, entry, reused=True)
        else:
            self._progress(Progress("step", step.step.id, len(self._usable), len(self._flow.steps)))
            self._send(step)

    def _send(self, step: CheckedStep) -> None:
        try:
            each = ForEach(step, step.for_each, self._dispatcher, self._progress) if step.for_each else None
        except StepError as error:
            self._settle(step, error)
            return
        self._running[step.step.id] = step, each
        if each:
            each.start(lambda: self._stopped, partial(self._settle_items, step, each))
        else:
            self._dispatcher.send(step, None, None, partial(self._settle, step))

    def _settle(self, step: CheckedStep, result: Result) -> None:
        if isinstance(result, Entry):
            self._succeed(step, result, reused=False)
        elif not self._degrade(step, result):
            self._report.failure(step.step, result)
            self._report.pictures(step.step.id, result.pictures)
            self._fail(step, [result], usable=False)

    def _settle_items(self, step: CheckedStep, each: ForEach) -> None:
        name, total, errors = step.step.id, len(each.items), list(each.errors.values())
        self._report.steps[name].items = each.counts()
        if len(each.finished) == total:
            self._finish(step, self._reuse.entry(step, None, "done"), each.outcome())
        elif not errors:
            self._end(step, usable=False)
        elif (step.runs_once and each.finished) or not self._degrade(step, max(errors, key=halts)):
            self._dispatcher.note_failed(step, None)
            each.report_failures()
            rest = each.outcome()
            self._report.result(name, rest.value, rest.pictures)
            if usable := step.step.catch == "continue" and each.ended == total and bool(each.finished):
                message = f"{len(errors):,} of {total:,} items failed, and later steps get the rest."
                self._report.warnings.append(step.step.problem("partial", message, "%repair runs only those again."))
            self._fail(step, errors, usable=usable)

    def _degrade(self, step: CheckedStep, error: StepError) -> bool:
        spare = step.step.degrade
        if spare not in self._report.results or halts(error) or step.step.id in self._reuse.with_effects:
            return False
        entry = self._reuse.entry(step, None, "done")
        entry.once = False
        self._finish(step, entry, Outcome(self._report.results[spare], f"Took the result of {spare}. {error}"))
        return True

    def _finish(self, step: CheckedStep, entry: Entry, outcome: Outcome) -> None:
        self._dispatcher.note_done(step, entry, outcome)
        self._succeed(step, entry, reused=False)

    def _succeed(self, step: CheckedStep, entry: Entry, *, reused: bool) -> None:
        record = self._report.steps[step.step.id]
        record.status, record.degraded = "reused" if reused else "done", entry.degraded
        self._report.result(record.id, entry.value, entry.pictures)
        self._reuse.passed(step, entry)
        self._end(step, usable=True)

    def _fail(self, step: CheckedStep, errors: list[StepError], *, usable: bool) -> None:
        record = self._report.steps[step.step.id]
        for name in filter(self._report.has_changed, step.needs):
            self._dispatcher.journal.spoil(self._report.results[name])
        waits = any(it.code == "needs_approval" for it in errors)
        record.status = "unknown" if any(it.unanswered for it in errors) else "planned" if waits else "failed"
        self._stopped = self._stopped or step.step.catch != "continue" or any(map(halts, errors))
        self._end(step, usable=usable)

    def _end(self, step: CheckedStep, *, usable: bool) -> None:
        self._usable[step.step.id] = usable
        self._running.pop(step.step.id, None)
        self._ready.extend(self._parked.pop(step.step.id, ()))
