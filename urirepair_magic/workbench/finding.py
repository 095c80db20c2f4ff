"""Finding the run that a person means: by its id, by a name on its card, or as the latest."""

import re
import warnings
from collections.abc import Iterator
from weakref import WeakValueDictionary

from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.loops.resuming import current, has_flow
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.store import RunStore

CARD_NAME = re.compile(r"[0-9a-f]{8}")


class Runs:
    """One workspace's runs. This process's own come first, as they hold what no file can."""

    def __init__(self, store: RunStore) -> None:
        self._store = store
        self.own_latest: Run | None = None
        self._with_flow: Run | None = None
        self._asked: list[Run] = []
        """The last run that was asked anew, and then its follow-ups."""
        self._own: WeakValueDictionary[str, Run] = WeakValueDictionary()

    def remember(self, run: Run) -> None:
        self._own.pop(run.id, None)
        self.own_latest = self._own[run.id] = run.live.newest = run
        if has_flow(run):
            self._with_flow = run
        if run.rights.only_queries:
            self._asked = [*(old for old in self._asked if run.flags.edit and old.id != run.id), run]

    def latest(self) -> Run:
        if run := current(self.own_latest, self._store) if self.own_latest else self._store.latest():
            return run
        raise UsageError("Nothing to repair: this workspace has no unfinished run. Give a goal, or run a flow first.")

    def find(self, text: str | None) -> Run:
        """By its id or a name that it has had. With neither, the latest."""
        if not text:
            return self.latest()
        if own := self._own.get(text):
            return current(own, self._store)
        named = (run for run in self._newest_first() if text in (run.name, *run.earlier_names))
        return (next(named, None) if CARD_NAME.fullmatch(text) else None) or self._store.load(text)

    def to_edit(self, text: str | None) -> Run:
        """With no id or name, the latest that has a flow, so that a refused edit can be reworded."""
        if run := self.find(text) if text else self._with_flow or next(filter(has_flow, self._newest_first()), None):
            return run
        raise UsageError("There is no flow to edit in this workspace. Give a whole goal first, without --edit.")

    def to_follow_up(self, goal: str, notebook: str | None, cell: str | None, execution: str) -> Run:
        """The last run that was asked. A refused follow-up is passed over, and so is this one, if it is run again.

        It is if its cell has been run before, whatever that said then, or if its words were the last.
        """
        saved = (
            run for run in self._store.newest_first() if run.rights.only_queries and run.flags.notebook == notebook
        )
        for run in reversed(self._asked) if self._asked else saved:
            is_cell_run_again = cell in run.live.follow_ups and run.live.follow_ups[cell] != execution
            is_again = is_cell_run_again or (run.flags.edit and run.goal == goal)
            if has_flow(run) and not is_again:
                return run
            if not run.flags.edit:
                raise UsageError("The last question was refused, so it has no follow-up. Ask anew, without --edit.")
        raise UsageError("Nothing has been asked yet, so there is nothing to follow up on. Ask without --edit.")

    def showing(self, plan_name: str) -> Run:
        """The newest waiting run whose card has this name."""
        for run in self._newest_first():
            if run.takes_approval and run.plan_name == plan_name:
                return run
            if plan_name in run.approval.spent_plans:  # An older run of the same plan is not what was meant.
                break
        raise UsageError(f"No plan named {plan_name} waits: it has run, or has changed. %repair shows what waits now.")

    def waiting(self) -> list[Run]:
        """The newest run of each plan that waits. The server's are left out, as only their ids approve them."""
        plans: dict[str, Run | None] = {}
        for run in self._store.newest_first():
            if run.takes_approval and not run.flags.workflow:
                plans.setdefault(run.plan_name, run)
            for name in run.approval.spent_plans:
                plans.setdefault(name, None)
        return [run for run in plans.values() if run]

    def of_notebook(self, notebook: str | None) -> Run:
        """The latest that is this notebook's, or else the workspace's."""
        own = (run for run in self._store.newest_first() if run.flags.notebook == notebook)
        return (next(own, None) if notebook else None) or self.latest()

    def saved(self) -> list[Run]:
        """Oldest first. A damaged one is left out, with a warning."""
        runs = []
        for run_id in self._store.ids():
            try:
                runs.append(self._store.load(run_id))
            except UsageError as error:
                warnings.warn(str(error), stacklevel=3)
        return sorted(runs, key=lambda run: run.started)

    def prune(self, keep: int) -> list[str]:
        runs = self.saved()
        return [run.id for run in runs[: max(len(runs) - keep, 0)] if self._store.delete_if_over(run.id)]

    def _newest_first(self) -> Iterator[Run]:
        if self.own_latest:
            yield current(self.own_latest, self._store)
        for run in self._store.newest_first():
            own = self._own.get(run.id)
            yield own if own and own.revision >= run.revision else run
