"""A run's flow as a new `%%flow` cell.

`set_next_input` rides on the reply to a cell, so a button cannot use it. JupyterLab and Notebook 7 let a trusted
output link to their commands instead. Other front ends get the text to copy.
"""

import json
import secrets
from string import Template

from urirepair_magic.records.run import Run
from urirepair_magic.views.markup import fold, tag

_SCRIPT = Template("""
const pause = () => new Promise((resume) => setTimeout(resume, 50));
const command = (name, args) => {
  const link = element.appendChild(document.createElement("span"));
  Object.assign(link.dataset, {commandlinkerCommand: name, commandlinkerArgs: JSON.stringify(args)});
  link.click();
};
pause().then(async () => {
  const cell = element.closest(".jp-Cell.jp-mod-active");
  // A reloaded page runs its outputs again, and must not insert again.
  if (!cell || sessionStorage.getItem($click)) return;
  sessionStorage.setItem($click, "done");
  const notebook = cell.closest(".jp-Notebook");
  command("notebook:insert-cell-below", {});
  // The new cell gets its editor a moment later.
  for (let tries = 0; tries < 200; tries++) {
    const editor = notebook.querySelector(".jp-Cell.jp-mod-active .cm-content");
    if (editor && !editor.textContent) return command("notebook:replace-selection", {text: $text});
    await pause();
  }
});
""")


def cell_text(run: Run) -> str:
    return "%%flow --execute\n" + run.to_yaml()


def insertion(run: Run) -> list[dict[str, str]]:
    """The outputs that insert the cell."""
    text = cell_text(run)
    script = _SCRIPT.substitute(click=json.dumps(f"urirepair-{secrets.token_hex(8)}"), text=json.dumps(text))
    copy = fold("If no cell appeared below, copy it from here, or run %flow --insert", tag("pre", text))
    html = str(tag("div", copy, style="font-size: 12.5px; opacity: .75", **{"class": "mathjax_ignore"}))
    return [{"application/javascript": script, "text/plain": ""}, {"text/html": html, "text/plain": text}]
