"""A run in a notebook: its card, then its figures, then its controls.

They are separate outputs. An export keeps a figure only as an output of its own. A widget dies with its kernel, so it
never holds what the reader needs.
"""

import sys
from dataclasses import replace
from string import Template
from typing import Any
from weakref import WeakSet

from IPython.core.getipython import get_ipython
from IPython.display import display

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.records.content import text_digest
from urirepair_magic.core.records.figures import figure_png
from urirepair_magic.core.records.run import Run
from urirepair_magic.frontends.card.answer import answer_step
from urirepair_magic.frontends.card.card import around_figure, card, figures
from urirepair_magic.frontends.card.facts import facts
from urirepair_magic.frontends.card.text import transcript
from urirepair_magic.frontends.magics import controls
from urirepair_magic.frontends.magics.controls import Actions, Redrawn
from urirepair_magic.frontends.magics.front_end import NOTHING, in_kernel, running_cell, widget_bundle

_COPY = Template("""\
<div class="copy-$mark" style="display:none"><style>
$stale .copy-$mark { display: block !important }
$stale > :has(> .jp-RenderedHTML .flow-card, > .jp-RenderedImage):has(~ * .copy-$mark) { display: none }
</style>$card</div>""")
_STALE = Template(".jp-OutputArea:not(:has(.jp-RenderedHTML .card-$mark))")

_told_of_no_model: WeakSet[Any] = WeakSet()
"""The shells in which a card has said that no model is set."""


def show(run: Run, actions: Actions | None, tip: str | None = None, *, raises: bool = False) -> None:
    """A `tip` depends on how long things took, so it goes with the controls. With `raises`, an error will follow."""
    shown = _without_old_news(run)
    if not in_kernel():
        noted = replace(shown, warnings=[*shown.warnings, Problem(code="slow", message=tip)]) if tip else shown
        display({"text/html": card(noted), "text/plain": transcript(noted)}, raw=True)
        return
    cell = running_cell()
    output, after = _outputs(shown)
    card_slot = _slot(output["data"], output["metadata"])
    later_slots = [_slot(data) for data in after]
    if not cell.is_watched:
        _slot(NOTHING)
        return
    from urirepair_magic.frontends.magics.bar import Bar

    number = controls.make_room(cell.key, cell.execution)
    # With a random id, every run of a notebook would show in its diff.
    widget_id = text_digest(f"{cell.key} {number} {output['data']['text/html']}")

    def redraw(continued: Run, footnote: str) -> Redrawn:
        mark = text_digest(f"{widget_id} {transcript(continued)}")
        # A cell that has ended cannot gain outputs, so now the figures go inside the card.
        shown = _without_old_news(continued)
        new = _output(shown, card(shown, footnote=footnote, classes=f"card-{mark}" + " fc-continued" * raises))
        new["metadata"]["urirepair_mark"] = mark
        card_slot.update(new["data"], metadata=new["metadata"], raw=True)
        for slot in later_slots:
            slot.update(NOTHING, raw=True)
        order = {"controls": widget_id, "card": new, "figures": len(after), "raised": raises}
        copy = _COPY.substitute(mark=mark, stale=_STALE.substitute(mark=mark), card=new["data"]["text/html"])
        return Redrawn(mark, order, copy)

    bar = Bar(run, actions, redraw, cell, number, widget_id, tip)
    controls.add(bar)
    display(widget_bundle(bar.box), raw=True)


def _without_old_news(run: Run) -> Run:
    """That no model is set is said once in a kernel, and again only where it may be why a run has failed."""
    others = [warning for warning in run.warnings if warning.code != "offline"]
    if len(others) == len(run.warnings):
        return run
    is_old = get_ipython() in _told_of_no_model and run.status != "failed"
    _told_of_no_model.add(get_ipython())
    return replace(run, warnings=others) if is_old else run


def _outputs(run: Run) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The card, and the data of the outputs after it. A figure that is the answer parts the card in two."""
    pictures = {step: png for step, figure in figures(run).items() if (png := _png(figure))}
    after = [{"image/png": png, "text/plain": f"<Figure of {step}>"} for step, png in pictures.items()]
    if (answer := answer_step(run)) is None or answer.id not in pictures:
        return _output(run, card(run, figures_below=pictures)), after
    top, rest = around_figure(run, pictures)
    return _output(run, top), [after[0], {"text/html": rest, **NOTHING}, *after[1:]]


def _output(run: Run, html: str) -> dict[str, Any]:
    data = {"text/html": html, "text/plain": transcript(run)}
    return {"output_type": "display_data", "data": data, "metadata": {"urirepair_magic": facts(run)}}


def _slot(data: dict[str, Any], metadata: dict[str, Any] | None = None) -> Any:
    return display(data, metadata=metadata, raw=True, display_id=True)


def _png(figure: Any) -> bytes | None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and "inline" in pyplot.get_backend():
        pyplot.close(figure)  # Or the notebook shows it a second time when the cell ends.
    try:
        return figure_png(figure)
    except Exception:  # The card tries too, and says why it cannot be drawn.
        return None
