"""The buttons under a card. No cell ever waits for one: a click goes on from the run, and redraws the card.

Two buttons write a cell. `set_next_input` rides on the reply to a cell, so they cannot use it, and the extension makes
the edit. A JupyterLab without it lets a trusted output link to its commands, which will do for a new cell. Other front
ends get text to copy.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable
from functools import partial
from string import Template
from typing import Any

import ipywidgets as widgets
from IPython.core.error import UsageError as MagicUsageError
from IPython.display import display

from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.records.figures import sharing_drawings
from urirepair_magic.core.records.run import Run
from urirepair_magic.frontends.card.live import remark, slow_steps
from urirepair_magic.frontends.card.markup import fold, tag
from urirepair_magic.frontends.editor.rewriting import cell_text
from urirepair_magic.frontends.magics import controls, extension
from urirepair_magic.frontends.magics.controls import (
    USE_CORRECTIONS,
    Action,
    Actions,
    Redrawn,
    Superseded,
    WentOnElsewhere,
    actions_for,
)
from urirepair_magic.frontends.magics.front_end import NOTHING, RunningCell, close, later, on_main_thread
from urirepair_magic.frontends.magics.panels import ReviewPanel, panels_for
from urirepair_magic.frontends.magics.progress import ticking

_UNSEEN_SECONDS = 1
"""How long a button that a click has brought up stays dead, so that a second click cannot land on it."""
_DOUBLE_CLICK_SECONDS = 1
_PAUSED = "Waiting for a flow that is running. To stop it, interrupt the kernel."
_SUPERSEDED = "A newer run has taken this one's place."
_EDITED = "The cell has been edited."
_REVIEW = "Review fields"
_APPLIED = "The cell has the repair. Undo, in that cell, takes it back."
_ORIGIN_EDITED = "The flow's cell has been edited or deleted since, so the repair may not fit it."

_PASTE = "This front end lets no button edit a cell. Paste this over the flow's cell:"
_busy = threading.Lock()
"""Some kernels deliver each click on a thread of its own."""
_SCRIPT_SECONDS = 3
_SCRIPT = Template("""
const pause = (time) => new Promise((resume) => setTimeout(resume, time));
const command = (name, args) => {
  const link = element.appendChild(document.createElement("span"));
  Object.assign(link.dataset, {commandlinkerCommand: name, commandlinkerArgs: JSON.stringify(args)});
  link.click();
};
// The second half of a double click would take the selection away from the new cell.
pause(500).then(async () => {
  const cell = element.closest(".jp-Cell.jp-mod-active");
  // A reloaded page or a second tab runs its outputs again, and must not insert again.
  if (!cell || localStorage.getItem($click)) return;
  localStorage.setItem($click, "done");
  const notebook = cell.closest(".jp-Notebook");
  command("notebook:insert-cell-below", {});
  // The new cell gets its editor a moment later.
  for (let tries = 0; tries < 200; tries++) {
    const editor = notebook.querySelector(".jp-Cell.jp-mod-active .cm-content");
    if (editor && !editor.textContent) return command("notebook:replace-selection", {text: $text});
    await pause(50);
  }
});
""")


class Bar:
    """A row of buttons, with the reason if one is dead; under it, whatever they have opened or printed."""

    def __init__(
        self,
        run: Run,
        actions: Actions | None,
        redraw: Callable[[Run, str], Redrawn],
        cell: RunningCell,
        number: int,
        widget_id: str,
        tip: str | None,
    ) -> None:
        self.cell, self.number = cell, number
        self._actions, self._redraw, self._tip = actions, redraw, tip
        self._is_superseded = self._is_paused = self._is_working = False
        self._timer: threading.Timer | None = None
        self._sources: dict[str | None, str] = {}
        self._redrawn: Redrawn | None = None
        self._applied: str | None = None
        self._inserted_at = float("-inf")
        self._open_panel: str | None = None
        self._buttons: dict[Any, str] = {}
        """Each button with its kind: action, apply, review, or other."""
        self._parts: dict[str, Any] = dict.fromkeys(["card", "times", "buttons", "reason", "meter", "output", "panel"])
        self.box = widgets.VBox(model_id=widget_id, layout={"max_width": "980px"}, _dom_classes=["fc-bar"])
        self._offer(run)

    @property
    def has_buttons(self) -> bool:
        return bool(self._buttons)

    def supersede(self) -> None:
        self._is_superseded = True
        self._refresh()

    def pause(self, is_paused: bool) -> None:
        self._is_paused = is_paused
        self._refresh()

    def note_page(self, sources: dict[str, str], marks: dict[str, str]) -> None:
        if self.cell.id not in sources:  # They are of another notebook that shares the kernel.
            return
        ids = filter(None, [self.cell.id, self._origin and self._origin.id])
        self._sources = {cell: sources.get(cell, "") for cell in ids}
        self._refresh()
        # A page that was loaded from the file has the card as it was saved, and would save that again.
        if (redrawn := self._redrawn) and marks.get(self.box.model_id, redrawn.mark) != redrawn.mark:
            extension.order(self.cell.id, redraw=redrawn.order)

    def close(self) -> None:
        self._buttons = {}
        del self._run
        close(self.box)

    def _offer(self, run: Run) -> None:
        """New buttons for each state of the run, so that a click that was meant for the old ones finds none."""
        self._buttons = {}
        for action in actions_for(run) if self._actions else ():
            self._add_action(action, run)
        if self._actions and self._actions.review and any("fields" in picture for picture in run.pictures):
            kind = "review" if run.doubtful_fields else "other"
            self._add(kind, _REVIEW, partial(self._toggle, _REVIEW), "Confirm or correct what was read", "search")
        if _can_apply(run):
            self._add("apply", "Apply to cell", self._apply, "Put the repair into the cell that was wrong", "edit")
        if _can_insert(run, self.cell):
            self._add("other", "Insert as cell", self._insert, "Or run %flow --insert", "plus")
        for label in panels_for(run):
            self._add("other", label, partial(self._toggle, label), "Show or hide", "columns")
        self._run: Any = run if self._buttons else None
        self._origin, self._open_panel = run.live.origin, None
        self._write("times", " ".join(filter(None, [slow_steps(run), self._tip])))
        self._refresh()
        self._put("panel", None)
        row = {"layout": {"flex_flow": "row wrap"}, "_dom_classes": ["fc-buttons"]}
        self._put("buttons", widgets.HBox(list(self._buttons), **row) if self._buttons else None)

    def _add_action(self, action: Action, run: Run) -> None:
        hint = f"{action.does}. Or {action.twin}" + f" {run.plan_name}" * ("%repair --" in action.twin)
        self._add("action", action.label, partial(self._act, action), hint, action.icon)

    def _add(self, kind: str, label: str, work: Callable[[], None], hint: str, icon: str) -> None:
        button = widgets.Button(
            description=label,
            tooltip=hint,
            icon=icon,
            button_style="primary" if kind != "other" and not self._buttons else "",
            layout={"width": "auto", "padding": "0 14px"},
            _dom_classes=[f"fc-{kind}"],
        )
        button.on_click(lambda clicked: on_main_thread(partial(self._click, clicked, work)))
        self._buttons[button] = kind

    def _refresh(self) -> None:
        reasons = {button: self._why_dead(kind) for button, kind in self._buttons.items()}
        for button, reason in reasons.items():
            is_unseen = self._timer is not None and self._buttons.get(button) == "action"
            button.disabled = bool(reason or self._is_working or is_unseen)
        if self.box.comm:
            self._write("reason", " ".join(dict.fromkeys(filter(None, reasons.values()))))

    def _why_dead(self, kind: str) -> str | None:
        if self._is_paused:
            return _PAUSED
        if kind == "action" and self._is_superseded:
            looking = f"To see how this run stands now, use %flow --run {self._run.id}"  # It may have been approved.
            return f"{_SUPERSEDED} {looking if self._run.waits else self._way_on()}"
        if kind == "action" and self._sources.get(self.cell.id, self.cell.source) != self.cell.source:
            return f"{_EDITED} {self._way_on()}"
        if kind == "apply" and (now := self._sources.get(self._origin.id, self._origin.source)) != self._origin.source:
            return _APPLIED if now == self._applied else _ORIGIN_EDITED
        return None

    def _way_on(self) -> str:
        """Running a cell again starts a new run, which would send this one's commands a second time."""
        run = self._run
        if not (run.has_sent or run.takes_approval):
            return "To go on from this cell, run it again."
        return f"To go on with this run, use %repair {f'--approve {run.plan_name}' if run.waits else f'--run {run.id}'}"

    def _write(self, part: str, text: str) -> None:
        if text and self._parts[part]:
            self._parts[part].value = remark(text)
        else:
            self._put(part, widgets.HTML(remark(text)) if text else None)

    def _put(self, part: str, widget: Any) -> None:
        old, self._parts[part] = self._parts[part], widget
        if old is not widget:
            self.box.children = [shown for shown in self._parts.values() if shown is not None]
        if old is not None:
            close(old)

    def _click(self, button: Any, work: Callable[[], None]) -> None:
        if not _busy.acquire(blocking=False):
            return
        try:
            if button in self._buttons and not self._why_dead(self._buttons[button]):
                if self._parts["output"] is None:
                    self._put("output", widgets.Output())
                with self._parts["output"]:  # It shows what steps print, and the traceback of anything that goes wrong.
                    try:
                        work()
                    except Superseded:
                        self.supersede()
                    except (UsageError, MagicUsageError) as error:
                        print(error)
        finally:
            _busy.release()

    @sharing_drawings()
    def _act(self, action: Action) -> None:
        assert self._actions
        self._parts["output"].clear_output()
        self._put("meter", meter := widgets.HTML())
        self._is_working = True
        self._refresh()
        try:
            try:
                with ticking(partial(setattr, meter, "value"), controls.paused(but=self)) as progress:
                    run = self._actions.press(action, self._run, progress)
                controls.supersede(but=self)
                footnote = f"Continued with the {action.label} button. With no button, {action.twin}"
            except WentOnElsewhere as news:
                run = news.run
                footnote = f"This run has {'finished' if run.ok else 'gone on'} elsewhere, so the button sent nothing."
            self._redrawn = self._redraw(run, footnote)
            extension.order(self.cell.id, redraw=self._redrawn.order)
            self._put("card", widgets.HTML(self._redrawn.copy, layout={"margin": "0"}))
            self._tip = None
            self._hold_back()
            self._offer(run)
        finally:
            self._is_working = False
            self._put("meter", None)
            self._refresh()

    def _hold_back(self) -> None:
        def release() -> None:
            if self._timer is timer:
                self._timer = None
                self._refresh()

        self._timer = timer = later(_UNSEEN_SECONDS, release)

    def _apply(self) -> None:
        text, origin = cell_text(self._run, execute=False), self._origin
        self._parts["output"].clear_output()
        if origin.id and extension.is_installed():
            extension.order(origin.id, replace={"old": origin.source, "new": text})
        else:
            html = remark(_PASTE, tag("pre", text))
            display({"text/html": html, "text/plain": text}, raw=True)
        self._applied = text

    def _insert(self) -> None:
        if time.monotonic() - self._inserted_at < _DOUBLE_CLICK_SECONDS:
            return
        text, output = cell_text(self._run, execute=True), self._parts["output"]
        self._inserted_at = time.monotonic()
        output.clear_output()
        if self.cell.id and extension.is_installed():
            extension.order(self.cell.id, insert=text)
            return
        script = _SCRIPT.substitute(click=json.dumps(f"urirepair-{secrets.token_hex(8)}"), text=json.dumps(text))
        display({"application/javascript": script, **NOTHING}, raw=True)
        copy = fold("If no cell appeared below, copy it from here, or run %flow --insert", tag("pre", text))
        display({"text/html": remark(copy), "text/plain": text}, raw=True)
        later(_SCRIPT_SECONDS, lambda: _drop_scripts(output))

    def _toggle(self, label: str) -> None:
        self._open_panel = None if label == self._open_panel else label
        panels = {**panels_for(self._run), _REVIEW: self._review}
        self._put("panel", panels[label](self._run) if self._open_panel else None)

    def _review(self, run: Run) -> Any:
        assert self._actions and self._actions.review
        return ReviewPanel(run, self._actions.review, self._offer_corrections).box

    def _offer_corrections(self) -> None:
        """An unfinished run takes them in as it goes on. A finished one needs a button for that."""
        is_offered = any(button.description == USE_CORRECTIONS.label for button in self._buttons)
        if self._run.status == "done" and not is_offered:
            self._add_action(USE_CORRECTIONS, self._run)
            *_, button = self._buttons
            button.button_style = "primary"
            self._parts["buttons"].children += (button,)
            self._refresh()


def _can_keep(run: Run) -> bool:
    """In a cell, code that has not been approved would pass for the person's own."""
    return run.ok and not run.approval.asked.code


def _can_apply(run: Run) -> bool:
    is_repaired = any(attempt.yaml and attempt.by != "author" for attempt in run.attempts)
    return _can_keep(run) and bool(run.live.origin) and is_repaired


def _can_insert(run: Run, cell: RunningCell) -> bool:
    """There is no point in a copy of the cell that the user has just typed."""
    is_typed_here = bool(run.live.origin) and run.live.origin.source == cell.source and not _can_apply(run)
    return _can_keep(run) and bool(run.flow["steps"]) and not is_typed_here


def _drop_scripts(output: Any) -> None:
    """Another browser knows nothing of what this one has inserted."""
    output.outputs = [shown for shown in output.outputs if "application/javascript" not in shown.get("data", {})]
