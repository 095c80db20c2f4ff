"""One call's way out and back, with the journal written before and after. Only handlers leave the calling thread."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from urirepair_magic.core.execution.calling import Pool, holds_iterator
from urirepair_magic.core.execution.context import Context, Report
from urirepair_magic.core.execution.dependencies.calls import unwatched
from urirepair_magic.core.execution.failures import has_slipped
from urirepair_magic.core.execution.inputs import Inputs
from urirepair_magic.core.execution.ledger import Ledger
from urirepair_magic.core.execution.reuse import DIFFERS, Stamps
from urirepair_magic.core.execution.sending import Request
from urirepair_magic.core.execution.task import Call, Received, Task
from urirepair_magic.core.llm.steps import Invocation
from urirepair_magic.core.records.content import SCALARS, digest
from urirepair_magic.core.records.journal import Entry
from urirepair_magic.core.records.values import exact_json
from urirepair_magic.core.routes.arguments import arguments
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.reads import named_files

if TYPE_CHECKING:
    from urirepair_magic.core.execution.cache.steps import StepCache

_CHANGED_BY = "changed by:"
"""With a step's id, the name under which the journal has what that step changed in place."""


@dataclass
class Dispatcher:
    """For one attempt: sends the calls that neither reuse nor the cache answers, and records how each ended."""

    context: Context
    ledger: Ledger
    inputs: Inputs
    stamps: Stamps
    report: Report
    pool: Pool
    cache: "StepCache | None"
    _slipped: list[Entry] = field(default_factory=list)

    def __post_init__(self) -> None:
        changes = self.context.journal.changes
        by_step = {name.removeprefix(_CHANGED_BY): changes[name] for name in changes if name.startswith(_CHANGED_BY)}
        self._left_in_place = {change.after: name for name in by_step for change in by_step[name]}
        """The digest of each value that an earlier attempt changed in place, with the step that did it."""

    def send(self, task: Task, call: Call, then: Callable[[Task, Call], None]) -> None:
        """Send a call, and set its `entry` or its `error` before `then` hears of it."""
        step = call.step
        try:
            request = self._request(call)
            entry = self.ledger.started(call) if step.runs_once else self._query_entry(call)
        except StepError as error:
            call.error = error
            then(task, call)
            return
        if step.route.is_user_code:
            self._note_received(task, call)
        self._remark_on_inputs(call)

        def finish(result: Outcome | StepError) -> None:
            self._note(call, entry, request, result)
            if self.cache:
                self.cache.note(call, result if isinstance(result, Outcome) else None, request.reads)
            then(task, call)

        if step.runs_once:
            self.context.journal.note(entry)
            finish(self.context.sender.send(request))
        else:
            self.pool.submit(partial(self.context.sender.send, request), finish)

    def take_cached(self, task: Task) -> None:
        """A cached result enters the journal as if its call had been sent, so that a repair can reuse it."""
        for call, outcome, stamps, content in self.cache.look_up(task) if self.cache else ():
            entry = self._query_entry(call)
            if content:
                entry.digest = content
                self.inputs.know(outcome.value, content)
            self._remark_on_inputs(call)
            self._note(call, entry, Request(call.step.step, call.step.route, {}, stamps=stamps), outcome)

    def note_done(self, entry: Entry, outcome: Outcome) -> None:
        entry.state, entry.value, entry.pictures = "done", outcome.value, list(outcome.pictures)
        entry.degraded = outcome.degraded and self.report.shortened(outcome.degraded)
        entry.doubts = outcome.doubts or None
        self.save(entry)

    def save(self, entry: Entry) -> None:
        exact = exact_json(entry.value)
        if entry.key and not entry.is_command:
            entry.digest = entry.digest or self.inputs.result_digest(entry.value, exact, is_new=True)
        self.context.journal.note(entry, None if exact is None or self.report.redact.finds(exact) else exact)

    def _request(self, call: Call) -> Request:
        step, (given, _, _, needs) = call.step, call.resolve()
        request = Request(step.step, step.route, given, stays_lazy=self.inputs.stays_lazy(step))
        if any(route.asks_model for route in step.routes):
            request.invocation = self._invocation(call)
        if step.fallback:
            read = partial(self.inputs.read, item=call.item, index=call.index)
            request.fallback = step.fallback[0], arguments(*step.fallback, read)
        if not step.route.is_transparent and not step.changes_things:
            names = [*named_files(given.values()), *(needs.reads_now() if needs else ())]
            request.stamps = {name: self.stamps.now(name) for name in names}
        return request

    def _invocation(self, call: Call) -> Invocation:
        step, context = call.step.step, self.context
        retry = step.retry or {}
        return Invocation(
            step=step.id,
            is_item=call.index is not None,
            draw=call.draw,
            retries=0 if "on" in retry else retry.get("max"),  # With `on`, the step's own retry decides.
            keeps_failures=step.catch == "continue",
            jobs=context.chosen_jobs,
            by_reference=call.step.linked_fields,
            stopped=context.sender.stopped,
            tell=context.settings.progress,
        )

    def _query_entry(self, call: Call) -> Entry:
        step = call.step
        reads = self.stamps.of_step(step)
        return Entry(step=step.id, slot=call.slot, uri=step.route.uri, key=call.key, reads=reads, origin=call.origin)

    def _note_received(self, task: Task, call: Call) -> None:
        for reference in call.step.inputs:
            value = self.inputs.find(reference, call.item, call.index)
            if type(value) not in SCALARS:
                task.received[id(value)] = Received(value, reference, self.inputs.content(value))

    def _note(self, call: Call, entry: Entry, request: Request, result: Outcome | StepError) -> None:
        if result.calls:
            self.report.spent(result.calls)
        if (reads := request.reads) and not entry.is_command:
            if reads.written or reads.appended:
                reads.stamps = self.stamps.disk.without_outputs(reads.stamps, reads)
                request.stamps = self.stamps.disk.without_outputs(request.stamps, reads)
            needs = call.resolve().needs
            if needs and needs.has_reader:
                from urirepair_magic.core.execution.dependencies.servers import sign_in_files

                reads.unwatched = reads.unwatched or sign_in_files(request.stamps)
            if needs and call.step.is_query and (reads.unwatched or needs.signs):
                entry.unwatched = unwatched(call.step.route, [reads.unwatched, *needs.signs], with_draws=False)
        if entry.is_command:
            entry = replace(entry, order=0, origin=0)
        elif request.stamps:
            stamps = {name: stamp for name, stamp in request.stamps.items() if not self.report.redact.finds(name)}
            entry.reads = {**(entry.reads or {}), **self.stamps.of_files(stamps)}
        if isinstance(result, StepError):
            call.error = result
            if any(has_slipped(route, result) for route in call.step.routes):
                self._slipped.append(entry)
                message = f"It raised {type(result.__cause__).__name__}, perhaps after its work was done."
                hint = "Look whether it was: a second try would do it twice."
                self.report.warnings.append(call.step.step.problem("may_repeat", message, hint))
            elif not result.unanswered:
                self.context.journal.note(replace(entry, state="failed"))
            return
        if entry.item and type(call.item) not in SCALARS:
            entry.item = list(dict.fromkeys([*entry.item, digest(call.item)]))
        if request.stays_lazy and holds_iterator(result.value):
            entry.digest = "spent"  # It equals no digest, so the query runs again for the next attempt's reader.
        if call.earlier and self._differs(call.earlier, entry, result):
            call.remark = DIFFERS
        if call.remark:
            result = replace(result, degraded=" ".join(filter(None, [call.remark, result.degraded])))
        self.note_done(entry, result)
        call.entry = entry

    def _remark_on_inputs(self, call: Call) -> None:
        """Find an input that has already been changed in place, by this step or by one whose turn is yet to come."""
        for reference in call.step.inputs if self._left_in_place else ():
            value = self.inputs.find(reference, call.item, call.index)
            name = self._left_in_place.get(self.inputs.content(value))
            if name and not (name in self.report.steps and self.report.steps[name].went_well):
                call.remark = f"It was given {reference} as {name} left it in an earlier attempt, changed in place."

    def _differs(self, earlier: Entry, entry: Entry, result: Outcome) -> bool:
        """Whether a result that was made again is not the first one."""
        entry.digest = entry.digest or self.inputs.result_digest(result.value, exact_json(result.value), is_new=True)
        return earlier.digest not in (None, entry.digest) or DIFFERS in (earlier.degraded or "")

    def note_slips(self) -> None:
        """Let the commands that slipped be sent again. If a kill comes before their card, they count as cut off."""
        for entry in self._slipped:
            self.context.journal.note(replace(entry, state="failed"))

    def look_for_changed_inputs(self, task: Task) -> bool:
        """Whether a person's function has changed in place what it was given. If so, that is recorded."""
        changed = [given for given in task.received.values() if self.inputs.has_changed(given.value, given.digest)]
        for given in changed:
            self.context.journal.note_change(_CHANGED_BY + task.step.id, given.digest, self.inputs.content(given.value))
        if changed:
            message = f"Its function changed {changed[0].reference} in place, so later steps see the changed value."
            self.report.warnings.append(task.step.step.problem("changed_input", message, "Let it work on a copy."))
        return bool(changed)

    def note_changed_inputs(self, tasks: Iterable[Task]) -> None:
        """Key these results by their inputs as the flow has left them, after a step changed one in place.

        An input that is made anew then needs the step again, and one that stays changed is not changed twice.
        """
        for call in (call for task in tasks for call in task.calls):
            with suppress(StepError):
                key, entry = call.resolve(anew=True).key, call.entry
                if entry and (key != entry.key or any(entry.value is given for given in call.arguments.values())):
                    self.save(replace(entry, key=key, digest=None))
