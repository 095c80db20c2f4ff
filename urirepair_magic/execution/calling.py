"""Calling one handler: on this thread, under a timeout, or on an executor."""

import contextvars
import inspect
import os
import threading
import uuid
from collections.abc import Awaitable, Callable
from concurrent import futures
from dataclasses import dataclass
from functools import cache
from typing import Any

from urirepair_magic.routes.outcome import StepError

FOREVER = min(threading.TIMEOUT_MAX, 1e8)
"""Once Polars is imported, its signal handler makes a wait with no timeout deaf to interrupts."""


def call(
    handler: Callable[..., Any], arguments: dict[str, Any], timeout_ms: int | None, executor: futures.Executor | None
) -> Any:
    job = _Job(handler, arguments)
    if not (timeout_ms or executor):
        return job()
    future = executor.submit(job) if executor else in_thread(job)
    try:
        if futures.wait([future], timeout_ms / 1000 if timeout_ms else FOREVER).done:
            return future.result()
    finally:
        future.cancel()
    message, hint = f"No answer came within {timeout_ms:,} ms.", "Raise timeout_ms, or ask for less."
    raise StepError(message, hint, code="timeout", category="DEADLINE_EXCEEDED", unanswered=True)


def in_thread(work: Callable[[], Any]) -> futures.Future[Any]:
    """Start `work` on a daemon thread, so that an abandoned handler cannot keep the process alive."""
    future: futures.Future[Any] = futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # The context tells the kernel which cell the thread's prints belong to.
    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


@dataclass
class _Job:
    handler: Callable[..., Any]
    arguments: dict[str, Any]

    def __call__(self) -> Any:
        try:
            value = self.handler(**self.arguments)
            return _wait_for(value) if inspect.isawaitable(value) else value
        except SystemExit as stop:
            raise RuntimeError(f"the handler called sys.exit({stop.code!r})").with_traceback(
                stop.__traceback__
            ) from None

    def __dask_tokenize__(self) -> str:
        """Dask would otherwise hash the arguments, and merge equal calls into one."""
        return uuid.uuid4().hex


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    import asyncio

    async def settle() -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except (SystemExit, KeyboardInterrupt) as stop:  # Either would end the shared loop.
            return None, stop

    future = asyncio.run_coroutine_threadsafe(settle(), _event_loop(os.getpid()))
    try:
        value, stop = future.result(FOREVER)
    finally:
        future.cancel()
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
