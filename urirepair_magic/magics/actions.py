"""The ways to go on from a run with a button."""

from typing import NamedTuple, Protocol

from urirepair_magic.records.progress import Listener
from urirepair_magic.records.run import Run


class Actions(Protocol):
    """What the buttons do. Each displays nothing, and raises `UsageError` if the run is no longer the latest."""

    def execute(self, run: Run, *, progress: Listener) -> Run: ...

    def approve(self, run: Run, *, progress: Listener) -> Run: ...

    def assume_done(self, run: Run, *, progress: Listener) -> Run: ...

    def repair(self, run: Run, *, progress: Listener) -> Run: ...


class Action(NamedTuple):
    label: str
    method: str
    twin: str
    """How to do the same with no widget."""
    icon: str


RUN = Action("Run", "execute", "add --execute", "play")
APPROVE = Action("Approve", "approve", "run %repair --approve", "check")
ASSUME_DONE = Action("Assume done", "assume_done", "run %repair --assume-done", "forward")
REPAIR = Action("Repair", "repair", "run %repair", "wrench")


def actions_for(run: Run) -> list[Action]:
    if run.waits:
        return [APPROVE, ASSUME_DONE] if run.has_doubts else [APPROVE]
    return {"planned": [RUN], "done": []}.get(run.status, [REPAIR, ASSUME_DONE] if run.has_doubts else [REPAIR])
