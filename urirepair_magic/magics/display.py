"""A run in a notebook: its card, then its figures, then its controls.

They are separate outputs. A widget dies with its kernel, so it never holds what the reader needs; and nbval skips a
PNG output, whose bytes change with matplotlib's version, while it compares every byte of HTML.
"""

import sys
from dataclasses import replace
from typing import Any

from IPython.core.display_functions import display

from urirepair_magic.document.problem import Problem
from urirepair_magic.magics.actions import Actions
from urirepair_magic.magics.progress import NOTHING, has_widgets, live_progress
from urirepair_magic.records.run import Run
from urirepair_magic.views.card import card, figures
from urirepair_magic.views.pictures import figure_png
from urirepair_magic.views.text import transcript

__all__ = ["live_progress", "show"]


def show(run: Run, actions: Actions | None, tip: str | None = None) -> None:
    """A `tip` depends on how long things took. So it goes with the controls, which nbval does not compare."""
    if not has_widgets():
        _slot(_bundle(replace(run, warnings=[*run.warnings, Problem(code="slow", message=tip)]) if tip else run))
        return
    from urirepair_magic.magics.controls import show_controls

    pictures = {step: png for step, figure in figures(run).items() if (png := _png(figure))}
    card_slot = _slot(_bundle(run, figures_below=pictures.keys()))
    figure_slots = [_slot({"image/png": png, "text/plain": f"<Figure of {step}>"}) for step, png in pictures.items()]

    def redraw(continued: Run, footnote: str) -> None:
        # A cell that has ended cannot gain outputs, so now the figures go inside the card.
        card_slot.update(_bundle(continued, footnote=footnote), raw=True)
        for slot in figure_slots:
            slot.update(NOTHING, raw=True)

    show_controls(run, actions, redraw, tip)


def _bundle(run: Run, **options: Any) -> dict[str, str]:
    return {"text/html": card(run, **options), "text/plain": transcript(run)}


def _slot(bundle: dict[str, Any]) -> Any:
    return display(bundle, raw=True, display_id=True)


def _png(figure: Any) -> bytes | None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and "inline" in pyplot.get_backend():
        pyplot.close(figure)  # Or the notebook shows it a second time when the cell ends.
    try:
        return figure_png(figure)
    except Exception:  # The card tries too, and says why it cannot be drawn.
        return None
