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
setTimeout(() => {
  // A reloaded page runs its outputs again, and must not insert again.
  if (!element.closest(".jp-Cell.jp-mod-active") || sessionStorage.getItem($click)) return;
  sessionStorage.setItem($click, "done");
  const link = element.appendChild(document.createElement("span"));
  link.dataset.commandlinkerCommand = "apputils:run-all-enabled";
  link.dataset.commandlinkerArgs = JSON.stringify({
    commands: ["notebook:insert-cell-below", "notebook:replace-selection"],
    args: [{}, {text: $text}],
  });
  link.click();
});
""")


def cell_text(run: Run) -> str:
    return "%%flow --execute\n" + run.to_yaml()


def insertion(run: Run) -> list[dict[str, str]]:
    """The outputs that insert the cell."""
    text = cell_text(run)
    script = _SCRIPT.substitute(click=json.dumps(f"urirepair-{secrets.token_hex(8)}"), text=json.dumps(text))
    copy = fold("If no cell appeared below, copy it from here, or run %flow --insert", tag("pre", text))
    html = str(tag("div", copy, **{"class": "mathjax_ignore"}))
    return [{"application/javascript": script, "text/plain": ""}, {"text/html": html, "text/plain": text}]
