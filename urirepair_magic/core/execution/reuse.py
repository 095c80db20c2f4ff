"""Which of a run's earlier results stand: those with an equal key, and unchanged stamps.

A stamp stands for something that a step depends on beside its payload: its code, a variable or a file. A change that
the flow itself made does not count against what was read before it.
"""

import os
from collections.abc import Collection, Iterable, Mapping

from urirepair_magic.core.document.flow import reachable
from urirepair_magic.core.document.references import PathError, Reference
from urirepair_magic.core.execution.dependencies.calls import MEMO, Dependencies
from urirepair_magic.core.execution.dependencies.disk import Disk
from urirepair_magic.core.execution.inputs import Inputs
from urirepair_magic.core.execution.task import Call
from urirepair_magic.core.records.content import digest, is_partial
from urirepair_magic.core.records.journal import LOST, Entry, Journal
from urirepair_magic.core.records.values import exact_json, is_handle
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.reads import MISSING
from urirepair_magic.core.routes.space import ActionSpace
from urirepair_magic.core.workspace import Workspace

DIFFERS = "It ran again and came out differently. It may be random, or read what the flow has since written."
_IN_MEMORY = ("code:", "vars")


class Stamps:
    """The stamps of one attempt. Code and variables are stamped as it begins, and files when they are read."""

    def __init__(self, flow: CheckedFlow, journal: Journal, space: ActionSpace, workspace: Workspace) -> None:
        self._journal, self._space, self._variables, self._root = journal, space, flow.variables, workspace.root
        self.dependencies = Dependencies(flow, workspace)
        self.disk = Disk(workspace.root)
        self._in_memory: dict[str, str] = {}
        self._memos: dict[str, str] = {}
        self._watched: set[str] = set()
        self._left: dict[str, str] = {}
        """Each file's stamp as this attempt read it, or as its commands then left it."""

    def begin(self, flow: CheckedFlow) -> None:
        for route in {route for step in flow.steps if not step.runs_once for route in step.routes}:
            if route.is_user_code:
                self.now(f"code:{route.uri}")
        for reference in (name for step in flow.steps for name in step.references if name.source == "vars"):
            self.now(str(reference))
        for entry in self._journal.results.values():
            self._watched.update(name for name in entry.reads or () if not name.startswith(_IN_MEMORY))

    def end(self, flow: CheckedFlow, *, is_finished: bool) -> dict[str, str]:
        """Record what the flow has changed in memory, and return the stamps that it leaves behind."""
        before, self._in_memory = self._in_memory, {}
        self.dependencies.forget()
        for name, old in before.items():
            if self.now(name) != old:
                self._journal.note_change(name, old, self.now(name))
        if is_finished:
            return {}
        code = {f"code:{route.uri}" for step in flow.steps for route in step.routes if route.is_user_code}
        return {**self._left, **{name: self.now(name) for name in [*before, *code]}}

    def now(self, name: str) -> str:
        if not name.startswith((*_IN_MEMORY, MEMO)):
            return self.disk.now(name)
        known = self._memos if name.startswith(MEMO) else self._in_memory
        if name not in known:
            known[name] = self._take(name)
        return known[name]

    def of_step(self, step: CheckedStep) -> dict[str, str]:
        """The stamps of a step's variables and, unless it is a command that runs once, of its code."""
        stamps = {str(name): self.now(name) for name in step.inputs if name.source == "vars"}
        for route in () if step.runs_once else step.routes:
            if route.is_user_code:
                stamps[f"code:{route.uri}"] = self.now(f"code:{route.uri}")
        return stamps

    def of_files(self, stamps: Mapping[str, str]) -> dict[str, str]:
        """Note what a handler has read. Paths in the workspace become relative, so that it can be moved."""
        named = {self._relative(name): value for name, value in stamps.items()}
        self._watched.update(named)
        self._left.update(named)
        return named

    def hold(self, entry: Entry) -> bool:
        """Whether all that a result was made from is as it was, or as the flow itself has left it."""
        reads = entry.reads or {}
        if not all(self.holds(name, recorded, entry.order) for name, recorded in reads.items()):
            return False
        self._left.update((name, self.now(name)) for name in reads if not name.startswith(_IN_MEMORY))
        return True

    def holds(self, name: str, recorded: str, order: int) -> bool:
        now = self.now(name)
        if now == recorded:
            return True
        expected = recorded
        for change in self._journal.changes.get(name, ()):
            if change.order > order and change.before in (recorded, expected):
                expected = change.after
        return now == expected

    def was_overwritten(self, entry: Entry) -> bool:
        """For a result that holds: whether the flow has since written a file that it was made from."""
        files = {name: old for name, old in (entry.reads or {}).items() if not name.startswith((*_IN_MEMORY, MEMO))}
        return any(self.now(name) != old for name, old in files.items())

    def look_again(self) -> None:
        """Forget the files' stamps, as a step has run that may have written some."""
        self.disk.forget()
        self._memos.clear()

    def before_command(self) -> dict[str, str]:
        self.look_again()
        return {name: self.now(name) for name in self._watched}

    def after_command(self, before: dict[str, str]) -> None:
        """Record the files that changed while a command ran as the flow's own doing."""
        self.look_again()
        for name, old in before.items():
            if (new := self.now(name)) != old:
                self._journal.note_change(name, old, new)
                if self._left.get(name) == old:
                    self._left[name] = new

    def _take(self, name: str) -> str:
        if not name.startswith("vars"):
            route = self._space.find(name.partition(":")[2])
            if route is None:
                return MISSING
            dependencies = self.dependencies
            return dependencies.memo_stamp(route) if name.startswith(MEMO) else dependencies.of_route(route).digest
        try:
            value = self._variables.read(Reference(name))
        except PathError:
            return MISSING
        if not callable(value):
            return digest(value)
        from urirepair_magic.core.execution.dependencies.survey import survey

        return survey(value).digest

    def _relative(self, name: str) -> str:
        kind, _, place = name.partition(":")
        rest = place.removeprefix(str(self._root))
        return f"{kind}:.{rest}" if rest != place and rest[:1] in ("", os.sep, "\0") else name


class Reuse:
    """Hands out earlier results in running order. Each serves one call, so that two equal calls keep their own.

    `pending` are the commands that may yet be sent. `trusts_seen_results` is for when a person or an agent has just
    seen the results: what cannot be watched is then taken to be as they saw it.
    """

    def __init__(
        self,
        flow: CheckedFlow,
        journal: Journal,
        inputs: Inputs,
        stamps: Stamps,
        pending: Collection[str],
        trusts_seen_results: bool,
    ) -> None:
        self._inputs, self._stamps, self._trusts_seen_results = inputs, stamps, trusts_seen_results
        self._steps = {step.id: step for step in flow.steps}
        self._earlier: dict[str, dict[tuple[str, int | None], Entry]] = {}
        for place, entry in journal.results.items():
            if entry.key and entry.state == "done":
                self._earlier.setdefault(entry.key, {})[place] = entry
        self.behind_effects = self._with_sources(name for name in journal.commands if journal.has_effect(name))
        """The commands that have had an effect, and the steps that they rest on."""
        self._behind_guards = self._with_sources(_guards(flow, pending) if self._earlier else ())
        self._last_change = self._last_change_elsewhere(flow, journal)
        self.has_regained = False
        """Whether a result was lost with its process and made again, so that it may differ by chance."""
        self.has_reused_assertion = False

    @property
    def has_entries(self) -> bool:
        return bool(self._earlier)

    def clear(self) -> None:
        self._earlier.clear()

    def take(self, call: Call) -> Entry | None:
        """The call's earlier result, if it stands."""
        entry = self._claim(call)
        if entry is None or not self._stamps.hold(entry):
            return None
        if is_handle(entry.value) and not call.step.may_give_handle:  # A step that needs a frame has been added.
            return None
        is_pure = call.step.route.is_transparent and not entry.reads
        if entry.order < self._last_change and not is_pure:
            return None
        must_run = self._must_run(call.step, entry)
        if self._is_intact(entry) and not must_run:
            self.has_reused_assertion |= call.step.is_assertion
            return entry
        call.origin = entry.origin
        self.has_regained |= entry.value is LOST
        is_misled = self._stamps.was_overwritten(entry) or DIFFERS in (entry.degraded or "")
        if (is_misled or (entry.value is LOST and not must_run)) and not call.step.is_assertion:
            call.earlier = entry
        return None

    def passed_change(self, order: int) -> None:
        """A step that changes things outdates the older results of the steps after it."""
        self._last_change = max(self._last_change, order)

    def _claim(self, call: Call) -> Entry | None:
        name, entries = call.step.id, self._earlier.get(call.key, {})
        if (name, call.index) in entries:
            return entries.pop((name, call.index))
        for place in entries:
            owner = self._steps.get(place[0])
            if owner is None or owner is call.step or owner.route is not call.step.route:
                return entries.pop(place)
        return None

    def _is_intact(self, entry: Entry) -> bool:
        # The crops by which doubtful fields are reviewed go with the process, too.
        if entry.value is LOST or (entry.doubts and not entry.pictures):
            return False
        now = self._inputs.result_digest(entry.value, exact_json(entry.value))
        entry.digest = entry.digest or now
        return entry.digest == now

    def _must_run(self, step: CheckedStep, entry: Entry) -> bool:
        """Whether something that no stamp shows may have changed its answer."""
        name, route = step.id, step.route
        has_no_key = any(map(is_partial, [entry.key, *map(self._stamps.now, entry.reads or ())]))
        is_volatile = reads_the_world(step, entry)
        if name in self._behind_guards:
            return step.is_assertion or has_no_key or is_volatile or route.volatile
        if self._trusts_seen_results:
            return False
        # Keep a volatile result, such as a new id, if a finished command has used it.
        return has_no_key or (is_volatile and name not in self.behind_effects)

    def _with_sources(self, names: Iterable[str]) -> set[str]:
        return reachable(self._steps.keys() & names, lambda name: self._steps.keys() & self._steps[name].after)

    def _last_change_elsewhere(self, flow: CheckedFlow, journal: Journal) -> int:
        """The order of the last command that the flow no longer has, and that therefore precedes it all."""
        changing = {step.route.uri for step in flow.steps if step.changes_things and not step.runs_once}
        repeatable = [entry for entry in journal.results.values() if entry.uri in changing] if changing else []
        gone = (entry for entry in [*journal.sent.values(), *repeatable] if entry.step not in self._steps)
        return max((entry.order for entry in gone), default=0)


def reads_the_world(step: CheckedStep, entry: Entry) -> bool:
    """Whether a result rests on what cannot be watched. The built-in clock is left out, as it is read once a run."""
    route = step.route
    return not route.is_transparent and bool(route.volatile or entry.unwatched or (route.is_remote and step.is_query))


def _guards(flow: CheckedFlow, pending: Collection[str]) -> list[str]:
    """The assertions that come before a pending command, and the steps that the conditions up to it read."""
    last = max((index for index, step in enumerate(flow.steps) if step.id in pending), default=-1)
    steps = flow.steps[: last + 1]
    assertions = [step.id for step in steps[:-1] if step.is_assertion]
    return [*assertions, *(reference.source for step in steps for reference in step.conditions)]
