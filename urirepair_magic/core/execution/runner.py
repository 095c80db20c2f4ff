"""Running a checked flow: reuse what is finished, ask about what may be a repeat, and send the rest."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.execution.approval import Gate
from urirepair_magic.core.execution.calling import Pool
from urirepair_magic.core.execution.conditions import Skipping
from urirepair_magic.core.execution.context import INTERRUPTED, Context, Report
from urirepair_magic.core.execution.dispatch import Dispatcher
from urirepair_magic.core.execution.inputs import Inputs
from urirepair_magic.core.execution.ledger import Ledger
from urirepair_magic.core.execution.prints import MaskedPrints
from urirepair_magic.core.execution.reuse import Reuse, Stamps
from urirepair_magic.core.execution.schedule import Schedule, whole_step
from urirepair_magic.core.execution.task import Call, Task
from urirepair_magic.core.records.journal import Entry
from urirepair_magic.core.records.progress import FlowProgress
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.outcome import StepError


class Runner:
    """Fills in `report`, and in `gate` whatever waits for a person."""

    def __init__(self, flow: CheckedFlow, context: Context) -> None:
        self._flow, self._context, self._journal = flow, context, context.journal
        self.report = Report(flow, "skipped", context.redact)
        self._stamps = Stamps(flow, self._journal, context.policy.space, context.workspace)
        self._inputs = Inputs(flow, self.report, self._journal, self._stamps.dependencies)
        self._skipping = Skipping(self._inputs, self.report)
        self._skipping.foresee(flow, self._journal)
        parts = self._journal, self._inputs, self._stamps
        self._ledger = Ledger(*parts, context.attempt, context.are_twins, context.resembles)
        self.gate = Gate(flow, context, self._inputs, self._stamps, self.report)
        self.code_gate = None
        if any(step.code_field for step in flow.steps):
            from urirepair_magic.core.execution.code_gate import CodeGate

            self.code_gate = CodeGate(flow, context, self._inputs, self.report, self.gate)
        pending = {step.id for step in flow.steps if step.changes_things and self._may_be_sent(step)}
        self._reuse = Reuse(flow, *parts, pending, context.trusts_seen_results)
        if context.fresh:
            self._reuse.clear()
        self._pool = Pool(context.jobs)
        self._cache = None
        if context.cache:
            from urirepair_magic.core.execution.cache.steps import StepCache

            self._cache = StepCache(flow, context, self.report, self._stamps, context.cache)
        self._dispatcher = Dispatcher(
            context, self._ledger, self._inputs, self._stamps, self.report, self._pool, self._cache
        )
        self._schedule = Schedule(flow, context, self._inputs, self.report, self._dispatcher)
        self._waiting: list[CheckedStep] = []
        """Once a command waits, nothing more is sent. Finished ones are still looked at, to ask about all at once."""
        self._has_sent = False
        self._given_objects: list[Task] = []
        """The person's queries that were given something which can be changed in place."""
        self._has_changed_inputs = False
        self._draws = Counter[str]()

    def run(self) -> dict[str, str]:
        """Run the flow, and return the stamps that it leaves behind if it does not finish."""
        cut_off_before = self._journal.cut_off()
        try:
            try:
                with MaskedPrints(self._context.redact):
                    self._run_steps()
            except KeyboardInterrupt as interrupt:
                self.report.spent(getattr(interrupt, "calls", ()))
                self._schedule.cut_short(INTERRUPTED)
                for task in self._schedule.running.values():
                    self._dispatcher.look_for_changed_inputs(task)
                    if task.step.changes_things:
                        self._close_command(task)
                if self._cache:
                    self._cache.write()
            self._assume_the_rest_done(cut_off_before)
            if self._has_changed_inputs:
                self._dispatcher.note_changed_inputs(self._given_objects)
            self._ask()
            return self._stamps.end(self._flow, is_finished=not self.report.problems)
        except OSError as error:
            message = f"The journal cannot be written: {error.strerror}."
            self._schedule.cut_short(Problem(code="step_failed", message=message, hint="Make room, then run %repair."))
            self._ask()
            return {}
        finally:
            self._context.sender.stopped.set()
            self._pool.close()
            if self._cache:
                self._cache.close()

    def list_waiting(self, *, all_commands: bool) -> None:
        """Run nothing, and list the commands that need approval or, for a plan that does, all that it would send."""
        gate = self.gate
        for name, record in self.report.steps.items():
            if not record.left_out:
                record.status = "reused" if self._journal.is_sent(name) else "planned"
        if self.code_gate:
            self.code_gate.ask_about_written()
        gate.ask_about_cut_off(explained=False)
        gate.ask_to_send(step for step in gate.pending() if all_commands or not gate.may_send(step))

    def payloads(self, step: CheckedStep, after: Iterable[CheckedStep] = ()) -> list[dict[str, Any]]:
        """Those of a step's calls, once the queries in `after` have run. Raises `StepError` if they are not known."""
        for query in after:
            if query.id not in self._schedule.ended:
                self._start(query)
        return [call.arguments for call in self._calls_of(step).calls]

    def _may_be_sent(self, step: CheckedStep) -> bool:
        name, context = step.id, self._context
        is_resent = name in context.approved.repeats and not context.assume_done
        return is_resent or name in context.approved.sends or self._journal.whole(name) is None

    def _run_steps(self) -> None:
        if self._context.fresh:
            self._journal.forget_results()
        self._stamps.begin(self._flow)
        try:
            for step in self._flow.steps:
                if step.runs_once:
                    self._drain()
                self._start(step)
            self._drain()
        finally:
            self._dispatcher.note_slips()

    def _drain(self) -> None:
        while self._schedule.ready or self._pool.busy:
            if self._schedule.ready:
                self._start(self._schedule.ready.popleft())
            else:
                self._pool.collect()

    def _start(self, step: CheckedStep) -> None:
        self._pool.make_room()
        if self._schedule.park_if_early(step):
            return
        is_needless = self._waiting and step.id not in self._reuse.behind_effects
        left_out = self.report.steps[step.id].left_out
        if not left_out and (is_needless or not self._schedule.can_run(step)):
            self._schedule.skip(step)
            return
        try:
            if reason := left_out or self._skipping.reason(step):
                self._schedule.leave_out(step, reason)
                return
            task = self._task(step)
            # Code is asked about first, as even working out its key may import a module that it names.
            is_barred = step.code_field and not (self.code_gate and self.code_gate.lets_run(step, task.calls))
            may_go_on = not is_barred and self._take_finished(task)
        except StepError as error:
            self._schedule.fail(step, error)
            return
        if may_go_on:
            self._hand_out(task)
        else:
            self._waiting.append(step)
            self.report.steps[step.id].items = task.counts() if step.for_each else None
            self._schedule.skip(step)

    def _task(self, step: CheckedStep) -> Task:
        task = self._calls_of(step)
        for call in task.calls if step.route.asks_model else ():
            with suppress(StepError):  # Sending it will say why.
                call.draw = self._draws[call.key]
                self._draws[call.key] += 1
        return task

    def _calls_of(self, step: CheckedStep) -> Task:
        if step.for_each is None:
            return Task(step, [Call(step, self._inputs)])
        items = self._inputs.items(step.for_each, step.step.limit)
        takes = self._skipping.takes
        calls = [Call(step, self._inputs, index, item) for index, item in enumerate(items) if takes(step, index, item)]
        return Task(step, calls, left_out=len(items) - len(calls))

    def _take_finished(self, task: Task) -> bool:
        """Give the calls that need not be sent their entries. False if the others have to wait for a person."""
        step, is_clear = task.step, True
        if step.runs_once:
            is_clear = self._clear_repeats(task)
        elif self._reuse.has_entries:
            for call in task.calls:
                self._take_earlier(call)
        elif step.is_query and not self._cache:
            return True
        self._dispatcher.take_cached(task)
        task.reused = task.ended = len(task.entries)
        if not is_clear or step.is_query or task.reused == len(task.calls):
            return is_clear
        # The first command asks for all of them, so that a flow does not stop halfway for want of a grant.
        others = [] if self._has_sent else self.gate.pending()
        self._has_sent = not self._waiting and all(map(self.gate.may_send, [step, *others]))
        return self._has_sent

    def _take_earlier(self, call: Call) -> None:
        try:
            entry = self._reuse.take(call)
        except StepError:  # Sending it will say why.
            return
        if entry and (entry.step, entry.slot) != (call.step.id, call.slot):
            entry = replace(entry, step=call.step.id, slot=call.slot)
            self._dispatcher.save(entry)
        call.entry = entry

    def _clear_repeats(self, task: Task) -> bool:
        step, assume_done = task.step, self._context.assume_done
        repeats = self._ledger.review(task, distrusts_new_items=self._reuse.has_reused_assertion)
        any_version = assume_done and self._reuse.has_regained
        if not all(self.gate.covers(step, repeat, any_version=any_version) for repeat in repeats):
            self.gate.ask_about(step, repeats)
            if any(repeat.reason == "cut_off" for repeat in repeats):
                self.report.steps[step.id].status = "unknown"
            return False
        assumed = [repeat for repeat in repeats if assume_done or repeat.call is None]
        for repeat in assumed:
            self._ledger.assume_done(repeat)
        if assumed:
            self.report.warnings.append(step.step.problem("assumed", "It was taken as done, and not sent again."))
        return True

    def _assume_the_rest_done(self, cut_off_before: list[Entry]) -> None:
        """The answer about a cut-off command counts even if the flow has failed before it came to that one."""
        still_cut_off = self._journal.cut_off() if self._context.assume_done else []
        for entry in (entry for entry in still_cut_off if entry in cut_off_before):
            if entry.step not in self.gate.asked.repeats:
                self._journal.note(replace(entry, state="done"))

    def _hand_out(self, task: Task) -> None:
        step = task.step
        self._schedule.running[step.id] = task
        has_work = task.reused < len(task.calls)
        if has_work or self._cache:  # A warm cache must leave a cell the outputs that a cold one does, for nbval.
            self._tell(FlowProgress("step", step.id, len(self._schedule.ended), len(self._flow.steps)))
        if has_work:
            if step.runs_once and step.for_each:
                self._ledger.begin(task)
            if step.changes_things:
                task.files_before = self._stamps.before_command()
        for call in task.calls:
            self._pool.make_room()
            if task.is_halted or self._schedule.is_stopped:
                break
            if call.entry is None:
                task.under_way += 1
                self._dispatcher.send(task, call, self._call_ended)
        self._close(task)

    def _call_ended(self, task: Task, call: Call) -> None:
        task.ended += 1
        if call.error and (task.step.step.catch != "continue" or call.error.stuck or call.error.unanswered):
            task.is_halted = True
        if task.step.for_each:
            self._tell(FlowProgress("item", task.step.id, task.ended, len(task.calls)))
        self._close(task)

    def _tell(self, news: FlowProgress) -> None:
        news.steps, news.running = self.report.steps, self._schedule.running
        self._context.settings.tell(news)

    def _close(self, task: Task) -> None:
        task.under_way -= 1
        if task.under_way:
            return
        step = task.step
        if step.changes_things:
            self._close_command(task)
        if not step.runs_once and step.route.is_user_code and (task.received or task.reused):
            self._given_objects.append(task)
        if not step.route.is_transparent and task.reused < len(task.calls):
            self._stamps.look_again()
        if task.received and self._dispatcher.look_for_changed_inputs(task):
            self._reuse.passed_change(self._journal.order)
            self._has_changed_inputs = True
        if self._cache:
            self._cache.write()
        self._schedule.finish(task)

    def _close_command(self, task: Task) -> None:
        step = task.step
        if task.files_before is None:
            self._reuse.passed_change(max((entry.order for entry in task.entries), default=0))
            return
        self._stamps.after_command(task.files_before)
        self._reuse.passed_change(self._journal.order)
        if step.runs_once or task.errors:
            self.gate.use_up(step)
        if step.runs_once and step.for_each:
            self._journal.note(replace(whole_step(step), state="failed"))

    def _ask(self) -> None:
        """List all that waits for a person, so that one answer covers it."""
        self.gate.ask_about_cut_off(explained=True)
        self.report.stuck |= bool(self._schedule.held_before)
        if not (self._waiting or self.gate.asked.repeats):
            # Only by itself, so that an answer about a command never waives an assertion too.
            self.gate.ask_to_waive(self._schedule.held_before)
            return
        commands = {step.id: step for step in [*self._waiting, *self.gate.pending()]}
        self.gate.ask_to_send(step for step in commands.values() if not self.gate.may_send(step))
        for record in self.report.steps.values() if self._waiting else ():
            if record.status == "skipped" and not record.left_out:
                record.status = "planned"
