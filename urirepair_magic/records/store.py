"""Saved runs: a snapshot and a journal each, under `.urirepair/runs`."""

import dataclasses
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import Timeout

from urirepair_magic.document.problem import Problem, UsageError
from urirepair_magic.records.calls import ModelCall
from urirepair_magic.records.journal import LOST, Journal
from urirepair_magic.records.run import FORMAT, Attempt, Flags, Rights, Run, StepRecord
from urirepair_magic.workspace import Workspace, write_atomically

_LIVE = ("results", "exception", "journal", "live", "redact")
_STEP_FIELDS = [it.name for it in dataclasses.fields(StepRecord)]


class RunStore:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.state / "runs"
        self._latest = self._folder / "latest"

    def save(self, run: Run) -> None:
        run.revision += 1
        data = {"format": FORMAT, **{key: value for key, value in vars(run).items() if key not in _LIVE}}
        self._workspace.state_folder("runs")
        write_atomically(self._snapshot(run.id), json.dumps(data, default=_fields, ensure_ascii=False))

    def mark_latest(self, run_id: str) -> None:
        """Name the run that a bare `repair` continues. An empty id says that there is none."""
        if self._folder.is_dir():
            write_atomically(self._latest, run_id)

    def latest(self) -> Run | None:
        run_id = self._latest.read_text(encoding="utf-8", errors="replace") if self._latest.exists() else ""
        return self.load(run_id) if self.has(run_id) else None

    def has(self, run_id: str) -> bool:
        return bool(re.fullmatch(r"[\w-]{1,80}", run_id)) and self._snapshot(run_id).exists()

    def saved_at(self, run_id: str) -> float:
        return self._snapshot(run_id).stat().st_mtime

    def ids(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("[!.]*.json"))

    def load(self, run_id: str) -> Run:
        if not self.has(run_id):
            raise UsageError(f"There is no saved run {run_id!r} in this workspace. `urirepair runs` lists them.")
        path = self._snapshot(run_id)
        try:
            data = json.loads(path.read_bytes())
            if (version := data.pop("format")) != FORMAT:
                raise UsageError(f"Run {run_id} has format {version}, from a newer release. Upgrade to open it.")
            path = path.with_suffix(".jsonl")
            if not path.exists() and any(step["status"] == "done" for it in data["attempts"] for step in it["steps"]):
                raise ValueError("it is missing")
            journal = Journal.read(path)
            path = path.with_suffix(".json")
            return _run(data, journal)
        except UsageError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise UsageError(f"{path} is damaged ({error}), and is left as it is. Restore or delete it.") from None

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        """Keep every other thread and kernel out of a run."""
        lock = self._workspace.lock(run_id, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(f"Run {run_id} is still going on elsewhere. Wait for it, or stop it.") from None
        try:
            yield
        finally:
            lock.release()

    def journal_path(self, run_id: str) -> Path:
        return self._workspace.state_folder("runs") / f"{run_id}.jsonl"

    def _snapshot(self, run_id: str) -> Path:
        return self._folder / f"{run_id}.json"


def _fields(record: Any) -> dict[str, Any]:
    if type(record) is StepRecord:
        return {key: value for key in _STEP_FIELDS if (value := getattr(record, key)) is not None}
    return vars(record)  # type: ignore[no-any-return]


def _tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}


def _attempt(data: dict[str, Any]) -> Attempt:
    parts = {"problems": Problem, "steps": StepRecord, "calls": ModelCall}
    return Attempt(**{**data, **{key: [kind(**it) for it in data[key]] for key, kind in parts.items()}})


def _run(data: dict[str, Any], journal: Journal) -> Run:
    data["attempts"] = [_attempt(it) for it in data["attempts"]]
    data["warnings"] = [Problem(**it) for it in data["warnings"]]
    data["rights"], data["flags"] = Rights(**_tuples(data["rights"])), Flags(**_tuples(data["flags"]))
    run = Run(**data, journal=journal)
    if run.status == "interrupted" and run.attempts:  # A killed run's journal is newer than its snapshot.
        unknown = {it.step for it in journal.unknown()}
        for record in (it for it in run.attempts[-1].steps if it.status == "skipped"):
            record.status = "unknown" if record.id in unknown else "done" if journal.done(record.id) else "skipped"
    previews = {step.id: step.preview for attempt in run.attempts for step in attempt.steps if step.preview is not None}
    for step in run.flow["steps"]:
        if entry := journal.done(step["id"]):
            run.results[entry.step] = previews.get(entry.step) if entry.value is LOST else entry.value
    return run
