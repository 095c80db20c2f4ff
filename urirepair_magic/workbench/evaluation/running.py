"""Going through an evaluation's trials: several at once, within a budget, and from where it was cut short."""

import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import Timeout

from urirepair_magic.core.document.problem import ProblemError, UsageError
from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.execution.calling import Pool
from urirepair_magic.core.llm.budget import Budget
from urirepair_magic.core.records.progress import RowProgress
from urirepair_magic.core.records.store import unwritable
from urirepair_magic.core.routes.variables import Variables
from urirepair_magic.core.workspace import SCRATCH
from urirepair_magic.workbench.engine import Engine, Request
from urirepair_magic.workbench.evaluation.design import Design, read_design
from urirepair_magic.workbench.evaluation.kept import Kept, slots_of
from urirepair_magic.workbench.evaluation.report import Evaluation
from urirepair_magic.workbench.evaluation.trial import Made, Trial, make, untried

_MOST_PROBLEMS = 20


def evaluate(source: str | Path | Mapping[str, Any], engine: Engine, request: Request) -> Evaluation:
    """The `jobs` of `request` are the evaluation's, and the rest is for each trial. An interrupt returns the report."""
    try:
        design = checked_design(source, engine, request)
    except ProblemError as error:
        lines = [f"\n  {problem}" for problem in error.problems[:_MOST_PROBLEMS]]
        more = f"\n  … and {len(error.problems) - len(lines):,} more" * (len(error.problems) > len(lines))
        raise UsageError(f"Nothing was evaluated.{''.join(lines)}{more}") from None
    kept = Kept(design, engine)
    with _claimed(engine, kept.name) as folder:
        return _Trials(design, engine, kept, folder).go(request.jobs or 1)


def checked_design(source: str | Path | Mapping[str, Any], engine: Engine, request: Request) -> Design:
    """Raises `ProblemError`."""
    given = request.variables
    base = replace(request, execute=True, repairs=True, variables=None, jobs=None)
    return read_design(source, engine, given if isinstance(given, Variables) else Variables(given), base)


@contextmanager
def _claimed(engine: Engine, name: str) -> Iterator[Path]:
    """The evaluation's folder, for its trials' scratch folders and for what it has spent."""
    with ExitStack() as held:
        try:
            held.enter_context(engine.workspace.lock(name, timeout=0))
            folder = engine.workspace.state_folder("evaluations") / name
        except Timeout:
            raise UsageError("This evaluation is going on elsewhere. Wait for it, or stop it.") from None
        except OSError as error:
            raise unwritable(error) from None
        yield folder


class _Trials:
    def __init__(self, design: Design, engine: Engine, kept: Kept, folder: Path) -> None:
        self._design, self._settings, self._kept, self._folder = design, engine.settings, kept, folder
        self._slots = list(slots_of(design))
        self._trials: dict[int, Trial] = {}
        self._made: list[Trial] = []
        self._stopped, self._started = threading.Event(), time.monotonic()
        self._failed, self._paid, self._redact = 0, 0.0, engine.wiring().redact
        self._renewing = folder / "fresh"
        """While this file is there, no old answer fills in for a trial that `fresh` has not reached."""

    def go(self, jobs: int) -> Evaluation:
        """The folder stays for as long as the evaluation is unfinished."""
        has_ended = False
        try:
            with suppress(KeyboardInterrupt):
                self._take_kept()
                self._make_missing(jobs)
                is_half_renewed = self._failed and self._renewing.exists() and any(one.calls for one in self._made)
                has_ended = not (is_half_renewed or any(trial.cause == "budget" for trial in self._made))
        finally:
            self._stopped.set()
            self._kept.close()
            shutil.rmtree(self._folder if has_ended else self._folder / SCRATCH, ignore_errors=True)
        trials = [
            self._trials.get(number) or untried(slot, "The evaluation was interrupted.", "interrupted")
            for number, slot in enumerate(self._slots)
        ]
        self._redact.learn(" ".join(case.title for case in self._design.cases))
        titles = {case.name: self._redact(case.title) for case in self._design.cases}
        return Evaluation(titles, [arm.name for arm in self._design.arms], trials, self._made)

    def _take_kept(self) -> None:
        self._kept.drop(slot for slot in self._slots if slot.arm.engine.settings.fresh)
        shutil.rmtree(self._folder if self._settings.fresh else self._folder / SCRATCH, ignore_errors=True)
        is_unfinished = self._folder.exists()
        for number, slot in enumerate(self._slots):
            if trial := self._kept.find(slot, is_unfinished=is_unfinished):
                self._trials[number] = trial
        self._folder.mkdir(exist_ok=True)
        if self._settings.fresh:
            self._renewing.touch()

    def _make_missing(self, jobs: int) -> None:
        budget = None
        if self._settings.budget is not None:
            paid = sum(one.paid for one in self._trials.values())
            budget = Budget(self._settings.budget, paid, self._folder / "spent")
            budget.is_shared = True
        missing = [(number, slot) for number, slot in enumerate(self._slots) if number not in self._trials]
        scratch = self._folder / SCRATCH / str(time.time_ns())  # An interrupted trial's thread may still write.
        settings: dict[str, Any] = {"progress": self._stop_if_told}
        settings |= {"fresh": True} if self._renewing.exists() else {}
        self._tell()
        with closing(Pool(jobs)) as pool:
            for number, slot in missing:
                pool.make_room()
                work = partial(make, slot, scratch / str(number), self._kept.real_folder, budget, settings)
                if any(is_instance(value, "sqlite3", "Connection") for value in slot.variables.values()):
                    self._note(number, work())  # It works only on the thread that opened it.
                else:
                    pool.submit(work, partial(self._note, number))
            while pool.busy:
                pool.collect()

    def _note(self, number: int, made: Made) -> None:
        trial = self._trials[number] = made.trial
        self._made.append(trial)
        self._failed += trial.verdict == "error"
        self._paid += trial.paid
        if trial.verdict != "error":
            self._kept.keep(self._slots[number], made)
        self._tell()

    def _tell(self) -> None:
        done, total = len(self._trials), len(self._slots)
        news = RowProgress("item", "the evaluation", done, total)
        news.unit, news.failed, news.dollars = "trials", self._failed, self._paid
        news.seconds_left = (time.monotonic() - self._started) / (len(self._made) or 1) * (total - done)
        self._settings.tell(news)

    def _stop_if_told(self, _news: Any) -> None:
        """An interrupt reaches only the main thread. The others hear of it before their next plan or step."""
        if self._stopped.is_set():
            raise KeyboardInterrupt
