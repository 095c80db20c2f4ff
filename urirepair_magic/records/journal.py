"""The journal: what has been sent and what has finished, so that nothing finished is done twice."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO, Literal

LOST: Any = type("Lost", (), {"__repr__": lambda _: "LOST"})()
"""Stands for a value that did not outlive its process."""

State = Literal["started", "done", "failed"]
_STORED = (
    "step",
    "item",
    "uri",
    "state",
    "once",
    "written",
    "sent",
    "listed",
    "code",
    "inputs",
    "files",
    "round",
    "order",
    "since",
    "degraded",
)
_stored_values = attrgetter(*_STORED)


@dataclass(slots=True, kw_only=True)
class Entry:
    """The latest news of a step, or of one item of a `for_each`."""

    step: str
    item: int | None = None
    """The item's index, or -1 for the list itself."""
    uri: str
    state: State
    once: bool = False
    """Whether it is a command that must not be repeated."""
    written: str = ""
    """A digest of the step as written."""
    sent: str = ""
    """A digest of a command's payload, with its references filled in."""
    listed: str = ""
    """A digest of a `for_each`'s list, to know it again if JSON cannot hold it."""
    code: str = ""
    """A digest of the handler's code, to notice a change across processes."""
    inputs: str | None = ""
    """A digest of the plain variables that it read, or None if it read any other."""
    files: dict[str, str] | None = None
    """The files that it read, each with its time and size."""
    round: int = 0
    order: int = 0
    since: int = 0
    """The `order` of its last real change. Running again only to regain a lost value is none."""
    degraded: str | None = None
    value: Any = LOST
    function: Any = None
    variables: list[Any] | None = None
    pictures: list[dict[str, Any]] = field(default_factory=list)


def _line(entry: Entry) -> str:
    return json.dumps(dict(zip(_STORED, _stored_values(entry), strict=True)))


class Journal:
    """Entries by step and item, each also appended to a file, so that a killed run can go on."""

    def __init__(self) -> None:
        self.entries: dict[tuple[str, int | None], Entry] = {}
        self.round = 0
        self.finished: dict[str, int] = {}
        """For each finished command, by its `sent` digest: its round."""
        self._order = 0
        self._file: BinaryIO | None = None

    @classmethod
    def read(cls, path: Path) -> "Journal":
        """Raises `ValueError` for a damaged line. An unfinished last line is a write that a kill cut short."""
        journal = cls()
        for line in path.read_bytes().split(b"\n")[:-1] if path.exists() else ():
            data = json.loads(line)
            if "new_round" in data:
                journal.next_round(forget=data["forget"])
            else:
                journal._remember(Entry(**data))
        return journal

    @contextmanager
    def writing_to(self, path: Path) -> Iterator[None]:
        with path.open("ab+", buffering=0) as file:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)
            self._file = file
            try:
                if not file.seek(0, os.SEEK_END):  # Someone has cleaned the folder under a live run.
                    for entry in sorted(self.entries.values(), key=attrgetter("order")):
                        self._write(_line(entry))
                yield
            finally:
                self._file = None

    def note(self, entry: Entry, exact: str | None = None) -> None:
        """Record an entry. `exact` is its value as JSON; without it the value is lost with the process."""
        entry.round, entry.order = self.round, self._order + 1
        entry.since = entry.since or entry.order
        line = _line(entry)
        if entry.state != "started":  # In memory first: a full disk must not make a finished command look undone.
            self._remember(entry)
        self._write(line if exact is None else f'{line[:-1]}, "value": {exact}}}', sync=entry.state == "started")
        self._remember(entry)

    def next_round(self, *, forget: bool = False) -> None:
        """Begin new work. With `forget`, step ids start afresh; finished commands are still known by payload."""
        self.round += 1
        if forget:
            self.entries = {}
        self._write(json.dumps({"new_round": self.round, "forget": forget}))

    def done(self, step: str, item: int | None = None) -> Entry | None:
        entry = self.entries.get((step, item))
        return entry if entry and entry.state == "done" else None

    def spoil(self, value: Any) -> None:
        """A failed handler has changed this result in place, so whatever made it has to run again."""
        for entry in self.entries.values():
            if entry.value is value and not entry.once:
                entry.value = LOST

    def unknown(self) -> list[Entry]:
        """The commands that were sent and never answered."""
        return [it for it in self.entries.values() if it.state == "started"]

    def steps_with_effects(self) -> set[str]:
        """The steps of which a command, or at least one item, has finished."""
        return {it.step for it in self.entries.values() if it.once and it.state == "done" and it.item != -1}

    def finished_steps(self) -> set[str]:
        return {it.step for it in self.entries.values() if it.state == "done" and it.item is None}

    def _remember(self, entry: Entry) -> None:
        self.entries[entry.step, entry.item] = entry
        self._order, self.round = entry.order, max(self.round, entry.round)
        if entry.state == "done" and entry.sent:
            self.finished[entry.sent] = entry.round

    def _write(self, line: str, *, sync: bool = False) -> None:
        if self._file:
            data = line.encode() + b"\n"
            while data:
                data = data[self._file.write(data) :]
            if sync:
                os.fsync(self._file.fileno())
