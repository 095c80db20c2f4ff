"""Many questions of one step: several at a time, fewer while the server is busy, and each with its own ending."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from urirepair_magic.core.llm.asker import Asker, explained
from urirepair_magic.core.llm.providers import provider_of
from urirepair_magic.core.records.progress import RowProgress
from urirepair_magic.core.records.recordings import Answer, ModelCall
from urirepair_magic.core.records.step_recordings import Query
from urirepair_magic.core.retry_after import LONGEST_WAIT
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.reads import watch_output
from urirepair_magic.core.waiting import in_thread

_AT_ONCE, _AT_ONCE_FOR_OLLAMA = 8, 4
_RETRIES = 2
_PAUSES = (0.25, 0.5, 1, 2, 4, 8, 16, 30)
"""Seconds before each further try of a row that met a rate limit, unless the server names a time."""
_TRIES_IN_AN_OUTAGE, _FAILURES_IN_A_ROW = 4, 5
_SHOWN = 3
"""The run keeps the prompts and replies of so many answered rows, and as many failed ones."""


@dataclass
class _Row:
    query: Query
    calls: list[ModelCall] = field(default_factory=list)
    tries: int = 0
    pause: float = 0
    started: float = 0


class Batch:
    """`run` fills in `endings`. A query that has none was never asked, and `halt` says why."""

    def __init__(self, asker: Asker, images_of: Callable[[Query], list[bytes]]) -> None:
        self._asker, self._images_of, self._invocation = asker, images_of, asker.invocation
        self.endings: dict[Query, str | StepError] = {}
        self.files: set[Path] = set()
        """The recordings that were replayed."""
        self.halt: StepError | None = None
        self._calls: dict[Query, list[ModelCall]] = {}
        is_ollama = provider_of(asker.name or "") == "ollama"
        self._most = self._invocation.jobs or (_AT_ONCE_FOR_OLLAMA if is_ollama else _AT_ONCE)
        self._at_once, self._last_slowed = float(self._most), 0.0
        self._waiting: deque[_Row] = deque()
        self._ended: SimpleQueue[tuple[_Row, Answer | BaseException]] = SimpleQueue()
        self._outages: list[_Row] = []
        """The rows that have failed for want of a server since the last reply."""
        self._failed, self._dollars = 0, 0.0
        self._has_worked = False
        """Whether the model has ever replied to this step. Until then, a bad request is not one row's fault."""

    def run(self, queries: Iterable[Query]) -> None:
        with explained():
            for query in queries:
                self._calls[query] = []
                self._replay(query)
        try:
            if self._waiting:
                with explained():
                    self._asker.require_model()
                self._ask_all()
        except StepError as error:
            self.halt = error
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["calls"] = self.calls()
            raise
        if self._asker.recording.own_file:
            watch_output(self._asker.recording.own_file)

    def calls(self) -> list[ModelCall]:
        """Those of the first few rows, and the sums of the others."""
        failed = [query for query in self._calls if isinstance(self.endings.get(query), StepError)]
        answered = [query for query in self._calls if isinstance(self.endings.get(query), str)]
        shown = dict.fromkeys([*answered[:_SHOWN], *failed[:_SHOWN]])
        others: dict[tuple[str, bool], list[ModelCall]] = {}
        for call in (call for query, calls in self._calls.items() if query not in shown for call in calls):
            others.setdefault((call.model, call.replayed), []).append(call)
        calls = [*(call for query in shown for call in self._calls[query]), *map(_sum, others.values())]
        return [replace(call, rows_of=self._invocation.step) for call in calls]

    def _replay(self, query: Query) -> None:
        if (found := self._asker.recorded(query, query.prompt)) is None:
            self._waiting.append(_Row(query, self._calls[query]))
            return
        if found.answer.file and found.answer.file not in self.files:
            self.files.add(found.answer.file)
            watch_output(found.answer.file)
        self._calls[query] = found.answer.calls
        self.endings[query] = StepError(found.error) if found.error else found.answer.value

    def _ask_all(self) -> None:
        self._asker.model.pauses = ()  # All the waiting is done here, where the other rows can learn from it.
        under_way, began, replayed = 0, time.monotonic(), len(self.endings)
        self._has_worked = bool(replayed)
        while under_way or (self._waiting and not self.halt):
            while self._waiting and not self.halt and under_way < int(self._at_once):
                under_way += 1
                in_thread(partial(self._work, self._waiting.popleft()))
            if self._invocation.stopped.is_set():
                raise StepError("The step was stopped.", stuck=True)
            try:
                self._note(*self._ended.get(timeout=0.2))
            except Empty:
                continue
            under_way -= 1
            self._tell(time.monotonic() - began, len(self.endings) - replayed)
        if self._outages and not (self.halt or self._has_worked):
            self._give_up()
        with explained():
            for query, ending in self.endings.items():
                if isinstance(ending, StepError):  # So that the table replays as its author saw it.
                    self._asker.recording.add(
                        query, self._asker.sent(query.prompt), "", self._calls[query], str(ending)
                    )
            self._asker.recording.tidy()

    def _work(self, row: _Row) -> None:
        """The answer is recorded here, so that it is kept even if nobody waits for it any more."""
        asker, query, retries = self._asker, row.query, self._invocation.retries
        try:
            if self._invocation.stopped.wait(row.pause):
                return
            row.started = time.monotonic()
            answer = asker.ask(
                query.prompt, self._images_of(query), row.calls, _RETRIES if retries is None else retries
            )
            with explained():
                asker.recording.add(query, asker.sent(query.prompt), answer.value, row.calls)
            self._ended.put((row, answer))
        except BaseException as error:
            self._ended.put((row, error))

    def _note(self, row: _Row, ending: Answer | BaseException) -> None:
        if isinstance(ending, Answer):
            self._at_once = min(self._most, self._at_once + 1 / self._at_once)
            self._end(row, ending.value)
        elif not isinstance(ending, StepError):
            raise ending
        elif not ending.stuck or ending.kind == "refusal" or (ending.kind == "bad_request" and self._has_worked):
            self._end(row, ending)
        elif ending.code == "limit" or (ending.retry_after or 0) > LONGEST_WAIT:
            self.halt = ending
        elif not self._try_again(row, ending):
            self.endings[row.query] = ending
            self._failed += 1
            self._outages.append(row)
            if len(self._outages) >= _FAILURES_IN_A_ROW and self._waiting:
                self._give_up()

    def _end(self, row: _Row, ending: str | StepError) -> None:
        self.endings[row.query] = ending
        self._failed += isinstance(ending, StepError)
        self._dollars += sum(call.cost or 0 for call in row.calls)
        self._outages, self._has_worked = [], True

    def _try_again(self, row: _Row, error: StepError) -> bool:
        is_busy = error.category == "RESOURCE_EXHAUSTED"
        if is_busy and row.started > self._last_slowed:  # The calls that were under way all hear the same news.
            self._at_once, self._last_slowed = max(1, self._at_once / 2), time.monotonic()
        if error.retry_after is None or row.tries >= (len(_PAUSES) if is_busy else _TRIES_IN_AN_OUTAGE - 1):
            return False
        row.pause, row.tries = error.retry_after or _PAUSES[row.tries], row.tries + 1
        self._waiting.appendleft(row)
        return True

    def _give_up(self) -> None:
        """The fault is the server's, and not that of these rows."""
        for row in self._outages:
            ending = self.endings.pop(row.query)
            assert isinstance(ending, StepError)
            self.halt = self.halt or ending
        self._outages = []

    def _tell(self, seconds: float, asked: int) -> None:
        if self._invocation.tell and asked:
            news = RowProgress("item", self._invocation.step, len(self.endings), len(self._calls))
            news.failed, news.dollars = self._failed, self._dollars or None
            news.seconds_left = seconds / asked * (news.total - news.done)
            self._invocation.tell(news)


def _sum(calls: Sequence[ModelCall]) -> ModelCall:
    costs = [call.cost for call in calls]
    return replace(
        calls[0],
        prompt="",
        reply="",
        count=len(calls),
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        cost=None if None in costs else sum(filter(None, costs)),
    )
