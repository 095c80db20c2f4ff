"""Keeping a run on disk as a loop works on it, and going on from it or editing it, in this process or another."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from numbers import Number
from typing import Any

from urirepair_magic.core.document.dump import to_yaml
from urirepair_magic.core.document.flow import INSIDE
from urirepair_magic.core.document.problem import Problem, UsageError
from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.records.approval import Consent
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.store import RunStore, unwritable
from urirepair_magic.core.records.values import exact_json, to_json
from urirepair_magic.core.redaction import MASK, Redactor, looks_secret
from urirepair_magic.core.routes.check import CheckedFlow
from urirepair_magic.core.routes.variables import Variables

_LONGEST_VALUE_READ = 1000
_TEXT_FIELD = re.compile(r'"([^"]*)": "([^"]*)"')


class RunSaver:
    """Saves a run as it goes. With `claimed`, the caller already keeps other threads and kernels out of it."""

    def __init__(self, run: Run, store: RunStore, *, claimed: bool) -> None:
        self._run, self._store, self._claimed = run, store, claimed
        self._held = ExitStack()
        self._is_open = False

    def checkpoint(self, *, before_commands: bool = False) -> None:
        """Save the run before anything is sent. What cannot be journalled is not run."""
        try:
            if not self._is_open:
                if not self._claimed:
                    self._held.enter_context(self._store.claim(self._run.id))
                self._held.enter_context(self._run.journal.writing_to(self._store.journal_path(self._run.id)))
                self._mark_latest(self._run.id)
                self._is_open = True
            if before_commands:
                self._run.journal.note_attempt()
            self._store.save(self._run)
        except OSError as error:
            raise unwritable(error) from None

    def save(self) -> None:
        """A person's dry run that passed leaves nothing behind, but it is the latest all the same."""
        run = self._run
        try:
            try:
                self._save_results()
            finally:
                if run.revision or not (run.ok and run.authored):
                    self._store.save(run)
            if not self._is_open:
                self._mark_latest(run.id if run.revision else "")
        except OSError as error:
            message = f"The run could not be saved: {error.strerror}."
            run.warnings.append(Problem(code="unsaved", message=message, hint="It can go on in this process only."))

    def _save_results(self) -> None:
        """They come first, so that a run is never seen to be done without them. Nothing that they do may fail it."""
        try:
            if self._is_open:
                self._store.save_results(self._run)
        except Exception as error:
            message = f"Its results could not be saved: {getattr(error, 'strerror', None) or type(error).__name__}."
            hint = "This process still has them."
            self._run.warnings.append(Problem(code="unsaved", message=message, hint=hint))

    def _mark_latest(self, run_id: str) -> None:
        """A bare `repair --approve` must never land on a plan that a client of the server slipped in."""
        if not self._run.flags.workflow:
            self._store.mark_latest(run_id)

    def close(self) -> None:
        self._held.close()


class NoSaver(RunSaver):
    """For a trial. Its evaluation keeps it, and nothing goes on with it."""

    def checkpoint(self, *, before_commands: bool = False) -> None:
        pass

    def save(self) -> None:
        pass


def current(run: Run, store: RunStore) -> Run:
    """The run as it is now, since another call, kernel or terminal may have gone on with it."""
    if run.live.is_trial:
        raise UsageError("A trial cannot go on, as its workspace is gone. Start anew from its goal or its flow.")
    newest = run.live.newest or run
    saved = store.load(run.id) if store.has(run.id) else newest
    return saved if saved.revision > newest.revision else newest


def require_approvable(run: Run, seen: Run, consent: Consent) -> None:
    assume_done = consent is Consent.ASSUME_DONE
    if run.revision != seen.revision:
        raise UsageError("This run has moved on since that plan was shown. Run %repair to see what waits now.")
    if not (run.waits or run.status == "planned" or (assume_done and run.can_assume_done)):
        raise UsageError(f"Nothing waits for approval: the run is {run.status}. Run %repair to go on with it.")
    if assume_done and not run.can_assume_done:
        raise UsageError("No command was cut off or is out of date, so none can be assumed done. Use --approve.")


def continuation(old: Run, goal: str | None, flags: dict[str, Any]) -> Run:
    """A copy to go on with, so that a `Run` never changes once it has been returned."""
    attempts = [replace(attempt) for attempt in old.attempts]
    run = replace(old, attempts=attempts, warnings=list(old.warnings))
    run.earlier_names = tuple(dict.fromkeys([*old.earlier_names, old.name]))
    run.goal, run.flags = goal or old.goal, replace(old.flags, **flags)
    return run


def variables_of(run: Run, given: Mapping[str, Any] | None) -> Variables:
    """The variables given now, over those that the run was given before."""
    known = {**run.flags.variables, **run.live.variables}
    variables = Variables({**known, **(given or {})}, given.namespace if isinstance(given, Variables) else None)
    variables.borrowed = given.borrowed if isinstance(given, Variables) else set()
    variables.passed_before = run.flags.passed
    return variables


def remember_variables(run: Run, variables: Variables) -> None:
    """Keep the passed variables with the run. A notebook's own are not kept, so that a repair reads them anew."""
    own = {name: value for name, value in variables.items() if name not in variables.borrowed}
    texts = {name: text for name, value in own.items() if (text := exact_json(value))}
    plain = {
        name: own[name] for name, text in texts.items() if not (run.redact.finds(text) or looks_secret(name, text))
    }
    run.live.variables = own
    run.flags = replace(run.flags, variables=plain, passed=tuple(dict.fromkeys([*run.flags.passed, *variables])))


def shown_inputs(flow: CheckedFlow, redact: Redactor) -> dict[str, Any]:
    """What tells two runs of a flow apart: its inputs, and the numbers and short texts among its other variables."""
    variables = flow.variables
    declared = {name: variables[name] for name in flow.flow.inputs if name in variables}
    references = {name for step in flow.steps for name in step.references if name.source == "vars"}
    read = {".".join(name.path): variables.read(name) for name in sorted(references)}
    scalars = {name: value for name, value in read.items() if isinstance(value, Number | str | date)}
    shown = {name: value for name, value in (declared | scalars).items() if INSIDE not in name}
    return {
        name: MASK if isinstance(value, str) and looks_secret(name, value) else to_json(value, redact, size=200, rows=0)
        for name, value in shown.items()
    }


def values_read(flow: CheckedFlow, redact: Redactor) -> dict[str, str]:
    """The JSON of each short variable that the flow reads whole. One that may hold a secret is left out."""
    paths = {name.path for step in flow.steps for name in step.references if name.source == "vars"}
    found: dict[str, str] = {}
    for name in sorted(path[0] for path in paths if len(path) == 1):
        value: Any = flow.variables.get(name, flow.variables.namespace.get(name))
        text = exact_json(value.item() if is_instance(value, "numpy", "number") else value)
        if text and len(text) <= _LONGEST_VALUE_READ and not redact.finds(text):
            fields = [(name, text.strip('"')), *_TEXT_FIELD.findall(text)]
            if not any(looks_secret(*field) for field in fields):
                found[name] = text
    return found


def has_flow(run: Run) -> bool:
    return bool(run.flow["steps"])


def as_edit(run: Run, earlier: Run) -> Run:
    """Make a run an edit of `earlier`, with its variables, model, sources, denials and code, but not its grants."""
    if not has_flow(earlier):
        raise UsageError("That run has no flow to edit. Give the whole goal instead.")
    goals = [*(earlier.flags.edit["goals"] if earlier.flags.edit else ()), earlier.goal]
    own = {name: getattr(run.flags, name) for name in ("execute", "repairs", "loop", "jobs", "tries", "share_values")}
    guess = earlier.reading.own_guess if earlier.reading else None
    edit = {"goals": goals, "flow": to_yaml(earlier.flow)}
    commands = (step for step in earlier.flow["steps"] if earlier.journal.has_effect(step["id"]))
    sent = [*earlier.flags.sent_before, *([step["uri"], step.get("payload", {})] for step in commands)]
    run.flags = replace(
        earlier.flags, **own, edit=edit, earlier_guess=guess, sent_before=sent, verify=None, workflow=None
    )
    run.rights = replace(earlier.rights, allow=())
    run.approval = run.approval.with_code(earlier.approval.code)
    run.live.variables = dict(earlier.live.variables)
    run.live.flags = list(earlier.live.flags)
    return run


def title_of(run: Run) -> str:
    """All the goals that led to the flow, as "now only for Japan" alone would say little of it."""
    return "; ".join([*(run.flags.edit["goals"] if run.flags.edit else ()), run.goal])
