"""Live progress. A quick cell shows none, and a slow one leaves no trace of it, so nbval sees the same either way."""

import contextvars
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core.display_functions import display
from IPython.core.getipython import get_ipython

from urirepair_magic.records.progress import Listener, Progress
from urirepair_magic.views.markup import Room, tag

NOTHING = {"text/plain": ""}
_TICK_SECONDS = 0.3


def has_widgets() -> bool:
    return getattr(get_ipython(), "kernel", None) is not None


def widget_bundle(widget: Any) -> dict[str, Any]:
    """A widget that leaves nothing to see where widgets do not run."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return {**NOTHING, "application/vnd.jupyter.widget-view+json": view}


@contextmanager
def live_progress() -> Iterator[Listener]:
    """Progress in the running cell, in an output that starts empty and ends empty."""
    if not has_widgets():
        yield lambda event: None
        return
    slot: Any = None
    meter: Any = None

    def draw(html: str) -> None:
        nonlocal meter
        if meter is None:
            from ipywidgets import HTML

            meter = HTML(html)
            slot.update(widget_bundle(meter), raw=True)
        meter.value = html

    try:
        with ticking(draw) as tell:

            def listen(event: Progress) -> None:
                nonlocal slot
                slot = slot or display(NOTHING, raw=True, display_id=True)
                tell(event)

            yield listen
    finally:
        if meter is not None:
            slot.update(NOTHING, raw=True)
            close(meter)


@contextmanager
def ticking(draw: Callable[[str], None]) -> Iterator[Listener]:
    """Draw the latest event a few times a second. A thread does it, since a step blocks the cell's own."""
    latest: list[Progress] = []
    ended, started = threading.Event(), time.monotonic()

    def listen(event: Progress) -> None:
        latest[:] = [event]

    def tick() -> None:
        while not ended.wait(_TICK_SECONDS):
            if latest:
                draw(_meter(latest[0], time.monotonic() - started))

    # The context tells the kernel which cell the thread's output belongs to.
    thread = threading.Thread(target=contextvars.copy_context().run, args=[tick], daemon=True)
    thread.start()
    try:
        yield listen
    finally:
        ended.set()
        thread.join()


def _meter(event: Progress, seconds: float) -> str:
    label = Room().clip(event.label)
    words = {
        "plan": f"Asking {label} for a plan",
        "step": f"Running {label}" + (f" ({event.done:,} of {event.total:,} steps done)" if event.total > 1 else ""),
        "item": f"Running {label} ({event.done:,} of {event.total:,} items done)",
    }
    bar = tag("progress", value=event.done, max=event.total) if event.done else tag("progress")
    return str(tag("span", bar, f"\u2002{words[event.kind]} · {seconds:.0f} s", **{"class": "mathjax_ignore"}))


def close(widget: Any) -> None:
    """Free a widget and its parts, which the kernel would otherwise keep for ever."""
    for part in (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)):
        if part is not None:
            close(part)
    widget.close()
