"""The answers of a model's step, in one file however many there are: a heading, and then a line of JSON for each.

A line is appended as its answer comes, so a kill loses none. Of two lines for one query, the later counts.
People commit these files, and their data fills a prompt. So a line has only its digest, unless values are shared.
"""

import json
import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from urirepair_magic.core.records.recordings import (
    FORMAT,
    Answer,
    ModelCall,
    Recordings,
    damaged,
    digest,
    require_known,
)
from urirepair_magic.core.workspace import append_line, write_atomically

_ENDING = ".jsonl"
_to_line = json.JSONEncoder(ensure_ascii=False).encode


class Query(NamedTuple):
    """What sets one answer of a step apart from its others."""

    prompt: str
    images: tuple[str, ...] = ()
    """Their digests."""
    draw: tuple[int, int] = (0, 0)
    """How many equal calls come before it in the flow, and how many equal rows in its table."""

    def undrawn(self) -> "Query":
        return Query(self.prompt, self.images)


class Recorded(NamedTuple):
    answer: Answer
    error: str | None
    """Why its author got no answer."""
    place: str
    """The query's name in its file."""
    stamp: str


class StepRecording:
    """`request` is what the heading tells of the step. With `has_draws`, equal prompts have an answer each."""

    def __init__(
        self, recordings: Recordings, stem: str, request: dict[str, Any], model: str | None, *, has_draws: bool
    ) -> None:
        self._recordings, self._model, self.stem = replace(recordings, planner=""), model, stem
        self._heading = {"format": FORMAT, "model": model, "request": recordings.redact(request), "draws": has_draws}
        self.own_file = self._recordings.file(self.stem, model, _ENDING) if model and recordings.mode != "off" else None
        self._renewed = recordings.renewed() if recordings.fresh else None
        self._lock, self._is_noted = threading.Lock(), False

    @cached_property
    def _sheets(self) -> list["_Sheet"]:
        return [_Sheet.read(file) for file in self._recordings.files(self.stem, self._model, _ENDING)]

    @property
    def has_draws(self) -> bool:
        """Where nobody can be asked, the options that the author had decide."""
        return bool((self._sheets[0].heading if self._sheets else self._heading)["draws"])

    def find(self, query: Query, sent: str) -> Recorded | None:
        """`sent` is the prompt as the model gets it, which a line leaves out. Raises `ProblemError`."""
        query = self._key(query)
        if self._renewed is not None and self._name(query) not in self._renewed:
            return None
        for sheet in self._sheets:
            if line := sheet.lines.get(query if sheet.heading["draws"] else query.undrawn()):
                if self._model and not self._is_noted:
                    self._is_noted = True
                    self._recordings.note_seen(self.stem, sheet.file)
                return sheet.recorded(line, sent)
        return None

    def add(self, query: Query, sent: str, text: str, calls: list[ModelCall], error: str = "") -> Recorded | None:
        """Any thread may call it. A failure never takes the place of an answer."""
        if self.own_file is None:
            return None
        prompt, query = self._masked(query.prompt), self._key(query)
        data: dict[str, Any] = {"prompt": prompt} if self._recordings.has_values else {"asked": query.prompt}
        data |= {"images": query.images, "draw": query.draw if any(query.draw) else None}
        data |= {"answer": text, "error": error, "calls": [_facts_of(call, sent, text) for call in calls]}
        line = _to_line(self._recordings.redact({name: part for name, part in data.items() if part}))
        try:
            with self._lock, self._recordings.lock():
                sheet = self._own_sheet(self.own_file)
                if error and "answer" in json.loads(sheet.lines.get(query, "{}")):
                    return None
                sheet.append(query, line)
                if not self._is_noted:
                    self._is_noted = True
                    self._recordings.note_written(self.stem, sheet.file)
                if self._renewed is not None:
                    self._renewed.add(self._name(query))
                    self._recordings.note_renewed(self._name(query))
        except OSError as failure:
            self._recordings.warn_unrecorded(failure)
            return None
        return sheet.recorded(line, sent)

    def tidy(self) -> None:
        """Sort the lines, and drop those that were replaced, so that a diff shows only the answers that differ."""
        if self.own_file and self.own_file.exists():
            with self._lock, self._recordings.lock():
                sheet = _Sheet.read(self.own_file)
                lines = [_to_line(sheet.heading), *(sheet.lines[query] for query in sorted(sheet.lines))]
                write_atomically(sheet.file, "".join(f"{line}\n" for line in lines))

    def _own_sheet(self, file: Path) -> "_Sheet":
        if not (self._sheets and self._sheets[0].file == file):
            if not file.exists():
                write_atomically(file, f"{_to_line(self._heading)}\n")
            self._sheets.insert(0, _Sheet.read(file))
        return self._sheets[0]

    def _masked(self, prompt: str) -> str:
        return self._recordings.redact(prompt).encode(errors="replace").decode()

    def _key(self, query: Query) -> Query:
        """The query as a sheet knows it, with a digest for its prompt."""
        return Query(digest(self._masked(query.prompt)), query.images, query.draw if self.has_draws else (0, 0))

    def _name(self, query: Query) -> str:
        return digest([self.stem, self._model, query])


class _Sheet(NamedTuple):
    file: Path
    heading: dict[str, Any]
    lines: dict[Query, str]

    @classmethod
    def read(cls, file: Path) -> "_Sheet":
        try:
            first, *lines = _whole_lines(file.read_bytes())
            heading = json.loads(first)
            require_known(heading["format"])
            heading |= {"model": str(heading["model"]), "draws": bool(heading["draws"])}
            return cls(file, heading, {_query_in(json.loads(line)): line for line in lines})
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise damaged(file, error) from None

    def append(self, query: Query, line: str) -> None:
        with self.file.open("rb+") as file:
            file.seek(-1, 2)
            if file.read(1) != b"\n":
                file.seek(0)
                file.truncate(len(_untorn(file.read())))
        append_line(self.file, line)
        self.lines[query] = line

    def recorded(self, line: str, sent: str) -> Recorded:
        data, model = json.loads(line), self.heading["model"]
        usual = {"model": model, "reply": data.get("answer", ""), "replayed": True}
        try:
            calls = [
                ModelCall(**usual | {"prompt": sent + call.pop("then", "")} | call) for call in data.get("calls", ())
            ]
        except (TypeError, AttributeError) as error:
            raise damaged(self.file, error) from None
        answer = Answer(model, data.get("answer"), calls, replayed=True, file=self.file)
        return Recorded(answer, data.get("error"), digest(_query_in(data)), digest(line))


def _facts_of(call: ModelCall, sent: str, answer: str) -> dict[str, Any]:
    """A call, less the prompt and the answer of its line. `then` is what a further try has added to the prompt."""
    facts = call.stored()
    del facts["prompt"]
    if call.reply == answer:
        del facts["reply"]
    added = call.prompt[len(sent) :] if call.prompt.startswith(sent) else ""
    return facts | {"then": added} if added else facts


def _untorn(content: bytes) -> bytes:
    """Without a last line that a kill has cut short."""
    start = content.rfind(b"\n") + 1
    try:
        json.loads(content[start:])
    except ValueError:
        return content[:start]
    return content


def _whole_lines(content: bytes) -> Iterator[str]:
    return filter(None, (line.strip() for line in _untorn(content).decode("utf-8-sig").split("\n")))


def _query_in(data: dict[str, Any]) -> Query:
    call, row = data.get("draw", (0, 0))
    asked = data.get("asked") or digest(data.get("prompt", ""))
    return Query(str(asked), tuple(data.get("images", ())), (int(call), int(row)))


@lru_cache(maxsize=4)
def answer_stamps(file: Path, _version: str) -> dict[str, str]:
    """The stamp of each answer in a file, by its place. Raises `ProblemError`."""
    return {digest(query): digest(line) for query, line in _Sheet.read(file).lines.items()}
