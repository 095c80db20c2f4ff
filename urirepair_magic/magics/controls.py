"""The buttons under a card. No cell ever waits for one: a click goes on from the run, and redraws the card."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets
from IPython.core.display_functions import display
from IPython.core.error import UsageError as MagicUsageError
from IPython.core.getipython import get_ipython

from urirepair_magic.document.problem import UsageError
from urirepair_magic.magics.actions import Action, Actions, actions_for
from urirepair_magic.magics.insertion import insertion
from urirepair_magic.magics.pagers import picture_pager, pictures_of, transcript_browser
from urirepair_magic.magics.progress import close, ticking, widget_bundle
from urirepair_magic.records.run import Run

Redraw = Callable[[Run, str], None]


_LIVE_BARS = 20
_bars: dict[str, "Bar"] = {}
"""By cell, oldest first. Widgets live until they are closed, and each bar keeps a run's results alive."""
_busy = threading.Lock()
"""Some kernels deliver each click on a thread of its own."""


def show_controls(run: Run, actions: Actions | None, redraw: Redraw, tip: str | None = None) -> None:
    request = get_ipython().get_parent()  # type: ignore[union-attr]
    code = request.get("content", {}).get("code", "")
    cell = request.get("metadata", {}).get("cellId") or code
    if cell in _bars:
        _bars.pop(cell).close()
    typed_here = code.lstrip().startswith("%%flow")
    if not (tip or (actions and actions_for(run)) or _can_insert(run, typed_here) or _panels_for(run)):
        return
    if len(_bars) >= _LIVE_BARS:
        _bars.pop(next(iter(_bars))).close()
    _bars[cell] = Bar(run, actions, redraw, typed_here)
    if tip:
        _bars[cell].add_tip(tip)
    display(widget_bundle(_bars[cell].box), raw=True)


def _can_insert(run: Run, typed_here: bool) -> bool:
    """There is no point in a copy of the cell that the user has just typed."""
    return (
        run.ok
        and bool(run.flow["steps"])
        and not (typed_here and all(attempt.by == "author" for attempt in run.attempts))
    )


def _panels_for(run: Run) -> dict[str, Callable[[Run], Any]]:
    return {
        **({"Compare attempts": transcript_browser} if len(run.attempts) > 1 else {}),
        **({"Browse pictures": picture_pager} if pictures_of(run) else {}),
    }


class Bar:
    """A row of buttons; under it, whatever they have opened or printed."""

    def __init__(self, run: Run, actions: Actions | None, redraw: Redraw, typed_here: bool) -> None:
        self._actions, self._redraw, self._typed_here = actions, redraw, typed_here
        self._row = widgets.HBox(layout={"flex_flow": "row wrap"})
        self._output: Any = None
        self._panel: Any = None
        self._panel_label: str | None = None
        self.box = widgets.VBox([self._row], layout={"max_width": "980px"})
        self._offer(run)

    def add_tip(self, text: str) -> None:
        self._row.children += (widgets.Label(text),)

    def close(self) -> None:
        for button in (child for child in self._row.children if isinstance(child, widgets.Button)):
            button._click_handlers.callbacks.clear()  # They close a cycle that would keep the results alive.
        close(self.box)

    def _offer(self, run: Run) -> None:
        """New buttons for each state of the run, so that the second half of a double click finds none."""
        self._run, old = run, self._row.children
        buttons: list[Any] = []
        for action in actions_for(run) if self._actions else ():
            style = "" if buttons else "primary"
            buttons.append(
                self._button(action.label, partial(self._act, action), f"Or {action.twin}", action.icon, style)
            )
        if _can_insert(run, self._typed_here):
            buttons.append(self._button("Insert as cell", self._insert, "Or run %flow --insert", "plus"))
        for label in _panels_for(run):
            buttons.append(self._button(label, lambda label=label: self._toggle(label), "Show or hide", "columns"))
        self._row.children = buttons
        self._set_panel(None)
        for button in old:
            close(button)

    def _button(self, label: str, work: Callable[..., None], hint: str, icon: str, style: str = "") -> Any:
        layout = {"width": "auto", "padding": "0 14px"}
        button = widgets.Button(description=label, tooltip=hint, icon=icon, button_style=style, layout=layout)
        button.on_click(lambda clicked: self._click(clicked, work))
        return button

    def _click(self, button: Any, work: Callable[[], None]) -> None:
        if not _busy.acquire(blocking=False):
            return
        try:
            if button in self._row.children:
                if self._output is None:
                    self._output = widgets.Output()
                    self.box.children += (self._output,)
                with self._output:  # It shows what steps print, and the traceback of anything that goes wrong.
                    try:
                        work()
                    except (UsageError, MagicUsageError) as error:
                        print(error)
        finally:
            _busy.release()

    def _act(self, action: Action) -> None:
        buttons, meter = self._row.children, widgets.HTML()
        self._output.clear_output()
        self._row.children += (meter,)
        for button in buttons:
            button.disabled = True
        try:
            with ticking(lambda html: setattr(meter, "value", html)) as progress:
                run = getattr(self._actions, action.method)(self._run, progress=progress)
        finally:
            self._row.children = buttons
            close(meter)
            for button in buttons:
                button.disabled = False
        self._offer(run)
        self._redraw(run, f"Continued with the {action.label} button. With no button, {action.twin}")

    def _insert(self) -> None:
        for bundle in insertion(self._run):
            display(bundle, raw=True)

    def _toggle(self, label: str) -> None:
        self._set_panel(None if label == self._panel_label else label)

    def _set_panel(self, label: str | None) -> None:
        old, self._panel_label = self._panel, label
        self._panel = _panels_for(self._run)[label](self._run) if label else None
        self.box.children = [part for part in (self._row, self._output, self._panel) if part is not None]
        if old is not None:
            close(old)
