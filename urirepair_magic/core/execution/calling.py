"""Calling one handler: on this thread, under a timeout or on an executor, and several at once in a pool."""

import contextvars
import inspect
import math
import os
import threading
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from urirepair_magic.core.llm.steps import INVOCATION, Invocation
from urirepair_magic.core.records.content import SCALARS
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.reads import Reads
from urirepair_magic.core.waiting import SHORT_SECONDS, any_ends, in_thread, result_of

MAX_ITEMS = 1_000_000
Work = Callable[[], Any]
Handle = Callable[[Any], None]


@dataclass
class Job:
    """A handler with its arguments. `reads` gains what it touches."""

    handler: Callable[..., Any]
    arguments: dict[str, Any]
    reads: Reads = field(default_factory=Reads)
    stays_lazy: bool = False
    """Whether an iterator that it returns is left unread. Else it becomes a list, so that a generator's body runs."""
    invocation: Invocation | None = None
    prints: AbstractContextManager[None] = field(default_factory=nullcontext)

    def __call__(self) -> tuple[Any, Reads]:
        token = INVOCATION.set(self.invocation) if self.invocation else None
        try:
            with self.reads, self.prints:
                return self._value(), self.reads
        except SystemExit as stop:
            error = RuntimeError(f"the handler called sys.exit({stop.code!r})")
            raise error.with_traceback(stop.__traceback__) from None
        finally:
            if token:
                INVOCATION.reset(token)

    def _value(self) -> Any:
        value = self.handler(**self.arguments)
        if type(value) is dict and not holds_iterator(value):
            return value
        if inspect.isasyncgen(value):
            value = _collected(value)
        if inspect.isawaitable(value):
            value = _wait_for(value)
        if self.stays_lazy or not holds_iterator(value):
            return value
        if isinstance(value, dict):
            return {key: listed(part) if _gives_rows(part) else part for key, part in value.items()}
        return listed(value)

    def __dask_tokenize__(self) -> str:
        """Dask would otherwise hash the arguments, and merge equal calls into one."""
        return uuid.uuid4().hex


def call(job: Job, timeout_ms: int | None = None, executor: futures.Executor | None = None) -> Any:
    if not (timeout_ms or executor):
        return job()[0]
    future = executor.submit(job) if executor else in_thread(job)
    try:
        if any_ends(future, seconds=timeout_ms / 1000 if timeout_ms else math.inf):
            value, job.reads = future.result()  # A worker in another process has filled in a copy.
            return value
    finally:
        future.cancel()
    message, hint = f"No answer came within {timeout_ms:,} ms.", "Raise timeout_ms, or ask for less."
    raise StepError(message, hint, code="timeout", category="DEADLINE_EXCEEDED", unanswered=True)


def is_spent_by_reading(value: Any) -> bool:
    """Whether a value is a plain iterator, which its first reader uses up. An open file or a cursor is not."""
    return isinstance(value, Iterator) and not (hasattr(value, "write") or hasattr(value, "execute"))


def holds_iterator(result: Any) -> bool:
    """Whether a result, or one of its fields, would be spent by its first reader."""
    if type(result) is dict:
        return any(type(part) not in SCALARS and _gives_rows(part) for part in result.values())
    return _gives_rows(result)


def _gives_rows(value: Any) -> bool:
    """A cursor that a route returns after a SELECT is as good as its rows."""
    return is_spent_by_reading(value) or (isinstance(value, Iterator) and bool(getattr(value, "description", None)))


def listed(iterator: Iterator[Any]) -> list[Any]:
    items = list(islice(iterator, MAX_ITEMS + 1))
    refuse_too_many(len(items))
    return items


def refuse_too_many(count: int, field: str | None = None) -> None:
    if count > MAX_ITEMS:
        message = f"{field or 'An iterator that becomes a list'} takes at most {MAX_ITEMS:,} items."
        raise StepError(message, "Set limit, or pass them all to one step.", field=field, code="limit")


async def _collected(generator: AsyncIterator[Any]) -> list[Any]:
    items = []
    async for item in generator:
        items.append(item)
        refuse_too_many(len(items))
    return items


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    import asyncio

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except (SystemExit, KeyboardInterrupt) as stop:  # Either would end the shared loop.
            return None, stop

    value, stop = result_of(asyncio.run_coroutine_threadsafe(outcome(), _event_loop(os.getpid())))
    if stop:
        raise stop
    return value


@cache
def _event_loop(_process: int) -> Any:
    """A loop beside the kernel's, which is busy. It is kept, since async clients are bound to one loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class Pool:
    """At most `size` pieces of work at a time, on daemon threads. A pool of one works on the calling thread."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._todo: SimpleQueue[tuple[Work, Handle] | None] = SimpleQueue()
        self._ended: SimpleQueue[tuple[Handle, Any]] = SimpleQueue()
        self._threads = 0
        self.busy = 0

    def make_room(self) -> None:
        while self.busy >= self._size:
            self.collect()

    def submit(self, work: Work, handle: Handle) -> None:
        if self._size == 1:
            handle(work())
            return
        self.busy += 1
        self._todo.put((work, handle))
        if self._threads < min(self.busy, self._size):
            self._threads += 1
            threading.Thread(target=contextvars.copy_context().run, args=(self._serve,), daemon=True).start()

    def collect(self) -> None:
        """Wait for one piece of work to end, and handle its result."""
        ended = None
        while ended is None:
            with suppress(Empty):
                ended = self._ended.get(timeout=SHORT_SECONDS)
        handle, result = ended
        self.busy -= 1
        handle(result)

    def close(self) -> None:
        for _ in range(self._threads):
            self._todo.put(None)

    def _serve(self) -> None:
        while task := self._todo.get():
            try:
                self._ended.put((task[1], task[0]()))
            except BaseException as error:
                self._ended.put((_raise, error))


def _raise(error: BaseException) -> None:
    raise error
