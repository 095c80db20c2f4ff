"""A matplotlib figure as a PNG. The drawing that is kept with a run also serves for the card that follows at once."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from urirepair_magic.core.document.references import is_instance

_drawings: ContextVar[dict[Any, bytes]] = ContextVar("drawings")


def figure_bytes(figure: Any, side: int, *, most_dpi: float = math.inf, **options: Any) -> bytes:
    """A PNG of `side` pixels on its longer side, unless that would take more than `most_dpi`."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=min(most_dpi, side / max(figure.get_size_inches())), **options)
    return file.getvalue()


def figure_png(figure: Any, *, anew: bool = False) -> bytes:
    """The PNG for a saved run and for a card, cropped to its content."""
    if is_instance(figure, "urirepair_magic.core.records.saved_figure", "SavedFigure") and not anew:
        return bytes(figure.png)
    drawings = _drawings.get({})
    if anew or figure not in drawings:
        drawings[figure] = figure_bytes(figure, 2400, most_dpi=100, bbox_inches="tight")
    return drawings[figure]


@contextmanager
def sharing_drawings() -> Iterator[None]:
    """Have `figure_png` reuse its drawings while a run is made and shown. Later, a person may change a figure."""
    token = _drawings.set({})
    try:
        yield
    finally:
        _drawings.reset(token)
