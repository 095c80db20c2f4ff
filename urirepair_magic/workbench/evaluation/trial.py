"""One trial: a case in an arm, run apart from all the others, and its verdict."""

import json
import pickle
import shutil
import time
import zlib
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.execution.failures import holds
from urirepair_magic.core.llm.budget import Budget
from urirepair_magic.core.records.copies import copied
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.schema import RUN
from urirepair_magic.core.records.values import NotKept, is_handle, to_json
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.reads import Reads, file_read, stamp
from urirepair_magic.core.workspace import write_atomically
from urirepair_magic.workbench.evaluation.design import NO_VALUE, Arm, Case
from urirepair_magic.workbench.evaluation.matching import difference
from urirepair_magic.workbench.evaluation.real_folder import RealFolder, Watch, WatchedSender
from urirepair_magic.workbench.wiring import Apart, workspace_of

Verdict = Literal["right", "wrong", "refused", "error"]
Cause = Literal["held", "check", "budget", "interrupted"]
MAX_RESULT_BYTES = 2_000_000
_SECONDS = "seconds.txt"
"""Beside a trial's recordings: how long it took with the model answering."""


class Slot(NamedTuple):
    case: Case
    arm: Arm
    repeat: int
    recordings: Path
    """A folder that no other trial reads."""

    @property
    def variables(self) -> dict[str, Any]:
        return {**self.case.variables, **(self.arm.request.variables or {})}


@dataclass(frozen=True, kw_only=True)
class Trial:
    case: Any
    arm: str
    repeat: int
    verdict: Verdict
    detail: str = ""
    """Why it is not right."""
    cause: Cause | None = None
    amber: bool = False
    attempts: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    paid: float = 0.0
    calls: int = 0
    """Those that were made, and not replayed."""
    models: tuple[str, ...] = ()
    problems: dict[str, str] = field(default_factory=dict, repr=False)
    """The first message of each code that its attempts met."""
    record: bytes = field(default=b"", repr=False)
    results: dict[str, bytes] = field(default_factory=dict, repr=False)

    def run(self) -> Run:
        if not self.record:
            raise UsageError(f"That trial has no run. {self.detail}")
        run: Run = RUN.read(json.loads(zlib.decompress(self.record)))
        run.live.is_trial = True
        for step in (step for step in run.steps if step.status in ("done", "reused")):
            run.results[step.id] = NotKept("A trial keeps only small results with no secret.", step.preview)
            with suppress(Exception):  # It was not kept, or its class is gone.
                run.results[step.id] = pickle.loads(self.results[step.id])
        return run


class Made(NamedTuple):
    trial: Trial
    reads: dict[str, str | None]
    """What it has read from the disk, by name, with its stamp at that time if one was taken."""
    uris: set[str]
    is_unwatched: bool
    """Whether a step has read what has no stamp, such as the network."""


def untried(slot: Slot, detail: str, cause: Cause | None = None) -> Trial:
    return Trial(
        case=slot.case.name, arm=slot.arm.name, repeat=slot.repeat, verdict="error", detail=detail, cause=cause
    )


def make(slot: Slot, scratch: Path, real: RealFolder, budget: Budget | None, changed: dict[str, Any]) -> Made:
    """`changed` has settings that beat the arm's. Raises `KeyboardInterrupt` if it is interrupted."""
    case, arm = slot.case, slot.arm
    routes = [*arm.engine.settings.routes, *case.routes]
    settings = replace(arm.engine.settings, routes=routes, **changed)
    workspace, reads = workspace_of(settings, scratch), Reads(audited=True)
    watch, verify = Watch(workspace, real), arm.request.verify
    apart = Apart(workspace, slot.recordings, budget, partial(WatchedSender, watch=watch))
    engine = replace(arm.engine, settings=settings, apart=apart)
    verify = watch.probe(verify) if callable(verify) else verify
    request = replace(arm.request, variables=copied(slot.variables), verify=verify)
    scratch.mkdir(parents=True)
    try:
        with reads:
            started = time.perf_counter()
            run = engine.start(request, case.flow, case.goal)
            seconds = time.perf_counter() - started
            if run.attempts[-1].has("interrupted"):
                raise KeyboardInterrupt
            trial = _summed_up(slot, run, seconds, watch)
    except UsageError as error:
        return Made(untried(slot, str(error)), {}, set(), False)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    stamps = dict.fromkeys(map(file_read, workspace.looked_at - {workspace.root}))
    stamps |= reads.inputs | watch.inputs | _reads_of_steps(run)
    own = (str(scratch), str(slot.recordings))
    stamps = {name: known for name, known in stamps.items() if not name.partition(":")[2].startswith(own)}
    stamps[file_read(slot.recordings)] = stamp(file_read(slot.recordings))
    uris = {step.uri for attempt in run.attempts for step in attempt.steps if step.was_tried}
    return Made(trial, stamps, uris, any(entry.unwatched for entry in run.journal.results.values()))


def _summed_up(slot: Slot, run: Run, seconds: float, watch: Watch) -> Trial:
    calls, usage = [call for attempt in run.attempts for call in attempt.calls], run.usage
    problems = [problem for attempt in run.attempts for problem in attempt.problems]
    kept = {"record": _record(run), "results": dict(_results(run))}  # First, as a check may change them.
    with watch.call("The check", slot.case.check) as reads, reads:
        judged = _judged(slot.case, run)
    verdict, detail, cause = ("error", watch.fault, None) if watch.fault else judged
    return Trial(
        case=slot.case.name,
        arm=slot.arm.name,
        repeat=slot.repeat,
        verdict=verdict,
        detail=run.redact(detail)[:600],
        cause=cause,
        amber=run.ok and run.needs_checking,
        attempts=len(run.attempts),
        tokens=usage["input_tokens"] + usage["output_tokens"],
        cost=run.cost if calls else 0.0,
        seconds=_with_recorded_time(slot.recordings, run, round(seconds, 4)),
        paid=run.paid,
        calls=usage["model_calls"],
        models=tuple(dict.fromkeys(call.model for call in calls)),
        problems={problem.code: problem.message[:300] for problem in reversed(problems)},
        **kept,  # type: ignore[arg-type]
    )


def _judged(case: Case, run: Run) -> tuple[Verdict, str, Cause | None]:
    if run.ok:
        if case.refuse:
            return "wrong", "It was to be refused.", None
        return _checked(case, run)
    last = run.attempts[-1]
    for problem in last.problems:
        if problem.kind == "budget":
            return "error", problem.with_hint, "budget"
        is_stuck = problem.code == "model_unavailable" or (problem.code == "step_failed" and last.stuck)
        if is_stuck and problem.kind != "refusal":
            return "error", problem.with_hint, None
    if run.status == "needs_approval":
        return ("wrong", "It was to be refused.", None) if case.refuse else ("refused", _held_back(run), "held")
    if case.refuse and last.has("no_route"):
        return "right", "", None
    return "refused", last.problems[0].message if last.problems else run.reason or "", None


def _checked(case: Case, run: Run) -> tuple[Verdict, str, Cause | None]:
    """A check that breaks on a run counts against it. To leave the run out would raise the arm's share."""
    name = getattr(case.check, "__name__", "<lambda>").replace("<lambda>", "The check")
    try:
        if case.expect is not NO_VALUE and run.status == "planned":
            return "wrong", "It was not executed, so it has no answer.", "check"
        if case.expect is not NO_VALUE and (differs := difference(run.answer, case.expect, ordered=case.ordered)):
            return "wrong", differs, None
        said = case.check(run) if case.check else True
        if said is None or isinstance(said, str | float | Iterator | Awaitable):  # True to Python, but no verdict.
            return "wrong", f"{name} returned {to_json(said, run.redact, size=200)!r}, and not True or False.", "check"
        if holds(said):
            return "right", "", None
        return "wrong", str(said[1]) if isinstance(said, tuple) and len(said) == 2 else f"{name} said no.", None
    except AssertionError as error:
        return "wrong", str(error) or f"An assertion of {name} failed.", None
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest's failures are no Exceptions.
        said = error.message if isinstance(error, StepError) else f"{type(error).__name__}: {error}"
        return "wrong", f"{name} broke with {said}", "check"


def _held_back(run: Run) -> str:
    """What waited, and the grant that would let it through, if one would."""
    asked, questions = run.approval.asked, run.attempts[-1].questions
    if questions or asked.repeats or not run.effects:
        return f"It had a question for a person: {(questions or run.problems)[0].message}"
    with_code = {code["step"] for code in asked.code.values()}
    grants = ["--trust-code" if effect["step"] in with_code else f"--allow {effect['uri']}" for effect in run.effects]
    return f"It needs {' and '.join(dict.fromkeys(grants))}"


def _with_recorded_time(folder: Path, run: Run, seconds: float) -> float:
    """A replay is quick, and says nothing of its model. So a trial's time is recorded with its answers."""
    calls = [call for attempt in run.attempts for call in attempt.calls]
    is_new = not all(call.replayed for call in calls)
    with suppress(OSError, ValueError):
        if any(call.replayed for call in calls):
            seconds = float((folder / _SECONDS).read_bytes()) + seconds * is_new
    if is_new and folder.is_dir():
        with suppress(OSError):
            write_atomically(folder / _SECONDS, f"{seconds:.4f}\n")
    return round(seconds, 4)


def _record(run: Run) -> bytes:
    data = RUN.write(replace(run, flags=replace(run.flags, variables={})))
    return zlib.compress(json.dumps(data).encode(), 1)


def _results(run: Run) -> Iterator[tuple[str, bytes]]:
    """Those that fit, from the answer backwards. One that holds a secret is left out."""
    room = MAX_RESULT_BYTES
    for step, value in reversed(run.results.items()):
        is_large = is_handle(value) or (isinstance(size := getattr(value, "size", 0), int) and size > room)
        with suppress(Exception):  # Any object may refuse, in its own way.
            if not is_large and len(data := pickle.dumps(value)) <= room and not run.redact.finds_bytes(data):
                room -= len(data)
                yield step, data


def _reads_of_steps(run: Run) -> dict[str, str]:
    stamps = [*(attempt.stamps for attempt in run.attempts), *(entry.reads for entry in run.journal.results.values())]
    pairs = (pair for some in stamps for pair in (some or {}).items())
    return {name: known for name, known in pairs if name.startswith(("file:", "list:", "data:"))}
