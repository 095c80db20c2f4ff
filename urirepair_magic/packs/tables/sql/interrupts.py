"""Python does not hear an interrupt until a query ends, so one thread runs the query and another cancels it."""

import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from urirepair_magic.core import windows
from urirepair_magic.core.waiting import SHORT_SECONDS, any_ends, in_thread, result_of

Result = TypeVar("Result")


def interruptibly(run: Callable[[], Result], cancel: Callable[[], Any], most_seconds: float = math.inf) -> Result:
    """After an interrupt, it waits up to `most_seconds` for `cancel` to take effect."""
    query: Future[Result] = Future()  # An executor's would be lost to an interrupt as the thread starts.

    def work() -> None:
        if query.set_running_or_notify_cancel():
            try:
                query.set_result(run())
            except BaseException as error:
                query.set_exception(error)

    try:
        threading.Thread(target=work, daemon=most_seconds < math.inf).start()
        return result_of(query)
    finally:
        query.cancel()
        deadline = time.monotonic() + most_seconds
        while not query.done() and time.monotonic() < deadline:
            cancel()  # More than once, as a query that has not begun would miss it.
            any_ends(query, seconds=SHORT_SECONDS)


@contextmanager
def cancelled_by_interrupt(cancel: Callable[[], Any]) -> Iterator[None]:
    """For a query that cannot leave this thread. The interrupt itself is raised once the block has ended.

    Even while the main thread is busy, Python writes each signal's number to the wakeup socket, which a thread watches.
    """
    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    heard, (reader, writer) = bytearray(), socket.socketpair()
    reader.settimeout(SHORT_SECONDS)
    writer.setblocking(False)

    def watch() -> None:
        while True:
            with suppress(TimeoutError):
                if not (numbers := reader.recv(64)):
                    return
                heard.extend(numbers)
            if signal.SIGINT in heard:
                cancel()

    with reader, writer:
        watcher = in_thread(watch)
        handler, earlier = signal.signal(signal.SIGINT, lambda *_: None), signal.set_wakeup_fd(writer.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier)
            signal.signal(signal.SIGINT, handler)
            writer.close()
            watcher.result()
            if earlier >= 0 and not windows.IS_HERE:  # asyncio learns of its own signals in the same way.
                os.write(earlier, heard.replace(bytes([signal.SIGINT]), b""))
            if signal.SIGINT in heard:
                signal.raise_signal(signal.SIGINT)
