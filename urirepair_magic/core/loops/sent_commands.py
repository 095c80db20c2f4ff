"""Holding a flow against the commands that have been sent: which of its own are new work, and which may be repeats."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import takewhile
from typing import Any

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.references import PathError, Reference
from urirepair_magic.core.document.salvage import salvage
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.loops.given import Fields, Given, fields_of, leaves, words_of
from urirepair_magic.core.loops.step_view import StepView, views_of
from urirepair_magic.core.records.journal import LOST, Entry, Journal
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.values import to_json
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.space import ActionSpace

_MOST_ROWS = 100_000


class TwinFinder:
    """Two equal commands are both meant if the flow that sent the first had as many such steps as this one."""

    def __init__(self, flow: Flow, space: ActionSpace, flow_run_in: Callable[[int], Flow]) -> None:
        self._flow, self._space, self._flow_run_in = flow, space, flow_run_in
        self._earlier_counts: dict[int, Counter[Hashable]] = {}

    def __call__(self, step: CheckedStep, sent: Entry) -> bool:
        if sent.step == step.id:
            return True
        if sent.attempt not in self._earlier_counts:
            earlier = views_of(self._flow_run_in(sent.attempt).steps, self._space)
            self._earlier_counts[sent.attempt] = Counter(view.content for view in earlier.values())
        content = self._views[step.id].content
        return self._earlier_counts[sent.attempt][content] >= self._counts[content]

    @cached_property
    def _views(self) -> dict[str, StepView]:
        return views_of(self._flow.steps, self._space)

    @cached_property
    def _counts(self) -> Counter[Hashable]:
        return Counter(view.content for view in self._views.values())


def edited_commands(before: Flow, after: Flow, journal: Journal, space: ActionSpace) -> Iterator[Problem]:
    """A problem for each sent command that a file's edit has changed, as the ledger knows only its id."""
    now = views_of(after.steps, space)
    for name, old in views_of(before.steps, space).items():
        if journal.has_effect(name) and not (name in now and now[name].sends_as(old)):
            message = "This command has been sent, and its file has since changed or removed it."
            hint = "Put it back, and run %repair. A new run would send it again."
            yield replace(old.step.problem("shape", message, hint), kind="inner_flow")


def sent_before_edit(run: Run, flow: CheckedFlow) -> Iterator[Problem]:
    """An edit is a new run, and its plan keeps the steps that it does not change."""
    repeats = {one["id"] for one in run.flow["steps"] if [one["uri"], one.get("payload", {})] in run.flags.sent_before}
    for step in flow.steps:
        if step.id in repeats and not (step.route.is_harmless_twice or run.journal.has_effect(step.id)):
            message = "The flow that you are changing has sent this command already."
            yield Problem(code="needs_approval", step=step.id, message=message, hint="To send it again, approve.")


class NewWork:
    """Finds repeats. A new command differs from each sent one in a value that the goal or a result gave."""

    def __init__(self, run: Run, flow: CheckedFlow, flow_run_in: Callable[[int], Flow]) -> None:
        self._run, self._flow = run, flow
        self._sent = [entry for entry in run.journal.sent.values() if entry.attempt < len(run.attempts)]
        self._payloads: dict[str, Fields] = {}
        self._steps_of = cache(lambda number: {(step.id, step.uri) for step in flow_run_in(number).steps})
        self._given: dict[str, Given] = {}

    def resembled_by(self, step: CheckedStep, payload: Callable[[], Any]) -> Entry | None:
        """The command of an earlier attempt that a call may repeat. `payload` gives the call's, as a card shows it."""
        if step.route.is_harmless_twice:
            return None
        rivals = [entry for entry in self._sent if not self._were_planned_together(step, entry)]
        ours = fields_of(payload()) if rivals else {}
        return next((entry for entry in reversed(rivals) if self._may_repeat(step, ours, entry)), None)

    def _may_repeat(self, step: CheckedStep, ours: Fields, sent: Entry) -> bool:
        if sent.key not in self._payloads:
            self._payloads[sent.key] = fields_of(sent.payload)
        # By its turn, the results that it can rest on are there.
        given, theirs = self._given.setdefault(step.id, Given(self._texts)), self._payloads[sent.key]
        if sent.uri != step.route.uri:  # A route that takes the same fields may carry the same message.
            is_named = any(map(given.has, {*words_of(step.route.uri)}.difference(words_of(sent.uri))))
            if is_named or len(ours) < 2 or ours.keys() != theirs.keys():
                return False
        is_another_note = step.step.payload.keys() == {"key", "value"} and ours.get("key") != theirs.get("key")
        return not (is_another_note or given.tells_apart(ours, theirs))

    def _were_planned_together(self, step: CheckedStep, sent: Entry) -> bool:
        """Two steps of one flow are both meant. `review` answers for a plan that mends such a flow."""
        run, name = self._run, step.id
        current = run.journal.commands.get(sent.step, {}).get(sent.slot)
        has_round_ended = any(attempt.has("goal_not_met") for attempt in run.attempts[sent.attempt - 1 :])
        if current is None or (current is not sent and has_round_ended):  # Else it has only been sent again.
            return False
        if run.flags.loop == "repair" or (run.flags.loop == "patch" and run.attempts[0].authored):
            return True
        planned = {"uri": step.route.uri, "payload": untyped(step.step.payload)}
        if any(planned in attempt.promised for attempt in run.attempts if attempt.attempt == sent.attempt):
            return True
        return (name, step.step.uri) in self._steps_of(sent.attempt) or name in self._persons_steps

    @cached_property
    def _persons_steps(self) -> set[str]:
        flows = (attempt.whole_yaml for attempt in takewhile(lambda attempt: attempt.authored, self._run.attempts))
        return {step.id for text in flows for step in load(text).steps or salvage(text).steps}

    def _texts(self) -> Iterator[str]:
        run = self._run
        yield run.goal
        for attempt in run.attempts:
            if attempt.by == "author":
                yield attempt.whole_yaml
            if attempt.has("goal_not_met"):
                yield from _texts_in(attempt.steady)
        for path in run.rights.variables:
            with suppress(PathError):
                yield from _texts_in(self._flow.variables.read(Reference(f"vars.{path}")))
        for step in self._flow.steps:
            entry, route = run.journal.whole(step.id), step.route
            is_clock = route.volatile and route.is_transparent
            if entry and entry.value is not LOST and (step.is_query or route.reads_files) and not is_clock:
                # What a query only hands back, as a template does its wording, is still the planner's.
                written = {word for _, text in leaves(step.payload.written) for word in words_of(text)}
                for text in _texts_in(entry.value):
                    if route.is_transparent:
                        text = " ".join(word for word in words_of(text) if word not in written)
                    yield text


def _texts_in(value: Any) -> Iterator[str]:
    return (text for _, text in leaves(to_json(value, rows=_MOST_ROWS)))
