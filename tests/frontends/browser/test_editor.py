"""The extension, installed from the wheel, in a real JupyterLab and a real Notebook."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SETUP = """\
%load_ext urirepair_magic
import pandas as pd, time, urirepair_magic
sales = pd.DataFrame({"region": ["north", "south", "north"], "revenue": [6.0, 7.0, 4.0]})
print(urirepair_magic.__file__)"""
TYPED = """\
# Totals 📈
%%flow --execute --out run --var top=2  # for the report
steps:
  - id: totals  # by region
    uri: table://host/sql/query/rnu
    payload:
      sales_from: vars.sales
      top_from: vars.top
      sql: SELECT region, sum(revnue) AS total FROM sales GROUP BY region ORDER BY total DESC LIMIT $top"""
RIGHT = TYPED.replace("rnu", "run").replace("revnue", "revenue")
WITH_PYTHON = """\
%%flow
- uri: python://host/code/query/run
  payload:
    code: |
      import math
      for n in range(2):
          print(np.sqrt(n))
      (lambda: math.pi)()"""
CHECK = "assert list(run.results['totals'].total) == [10, 7]\nprint('All', 'is well')"


def underlined(lab, index):
    return lab.cell(index).locator(".cm-lintRange")


def colour(lab, index, text):
    word = lab.cell(index).locator(".cm-line").get_by_text(text, exact=True).first
    return word.evaluate("element => getComputedStyle(element).color")


@pytest.mark.parametrize("app", ["jupyterlab", "notebook"])
def test_type_fix_run_repair_apply_and_run_all(app, lab, installed):
    lab = lab.new_tab(app) if app == "notebook" else lab
    lab.start_with(SETUP, "", "%repair --execute", CHECK)
    expect(lab.cell(0)).to_contain_text(str(installed))
    lab.edit(1)
    lab.page.keyboard.insert_text(TYPED.removesuffix("$top"))
    lab.page.keyboard.type("$top")
    expect(underlined(lab, 1)).to_have_text(["table://host/sql/query/rnu", "revnue"])

    underlined(lab, 1).first.hover()
    lab.page.get_by_role("button", name="Change to table://host/sql/query/run").click()
    expect(underlined(lab, 1)).to_have_text(["revnue"])
    assert not (lab.root / ".urirepair").exists()

    lab.run(1)
    expect(lab.cell(1).locator(".jp-InputPrompt")).to_have_text("[2]:")  # No check has counted as an execution.
    expect(lab.outcome(1)).to_have_text("✗ Failed")
    lab.run(2)
    lab.button(2, "Apply to cell").click()
    expect(lab.cell(2)).to_contain_text("The cell has the repair")
    assert lab.source(1) == RIGHT
    expect(underlined(lab, 1)).to_have_count(0)

    lab.page.keyboard.press("Control+z")
    expect(lab.button(2, "Apply to cell")).to_be_enabled()
    assert lab.source(1) == TYPED.replace("rnu", "run")
    lab.button(2, "Apply to cell").press("Enter")
    expect(lab.cell(2)).to_contain_text("The cell has the repair")

    if app == "jupyterlab":
        lab.kernel_menu("Restart Kernel and Run All Cells", "Restart")
    else:
        lab.page.get_by_role("menuitem", name="Run", exact=True).click()
        lab.page.locator(".lm-Menu-itemLabel").get_by_text("Run All Cells", exact=True).click()
    expect(lab.cell(3)).to_contain_text("All is well")
    expect(lab.outcome(1)).to_have_text("✓ Done")
    expect(lab.cell(2)).to_contain_text("Nothing to repair")


def test_colours_hovers_and_a_fix_from_the_keyboard(lab):
    lab.start_with(SETUP, TYPED, "import os  # SELECT", WITH_PYTHON)
    expect(underlined(lab, 1)).to_have_count(2)
    keyword = colour(lab, 2, "import")
    assert colour(lab, 1, "SELECT") == colour(lab, 1, "GROUP") == keyword != colour(lab, 1, "payload")
    assert colour(lab, 3, "import") == colour(lab, 3, "for") == colour(lab, 3, "lambda") == keyword
    expect(underlined(lab, 3)).to_have_text(["print", "(np.sqrt(n))"])  # One line, in two colours.
    assert colour(lab, 1, "# by region") == colour(lab, 2, "# SELECT")

    lab.edit(1)
    lab.page.keyboard.press("Control+.")
    expect(underlined(lab, 1)).to_have_text(["table://host/sql/query/rnu"])
    lab.page.keyboard.press("Control+Shift+m")
    expect(lab.cell(1).locator(".cm-panel-lint")).to_contain_text("There is no route")
    lab.page.keyboard.press("Control+Shift+m")
    expect(lab.cell(1).locator(".cm-panel-lint")).to_have_count(0)
    lab.page.keyboard.press("Control+.")
    expect(underlined(lab, 1)).to_have_count(0)
    assert lab.source(1) == RIGHT

    lab.wait_for_extension(RIGHT.replace("\n", r"\\n").partition("uri:")[2])  # This check has nothing to show.
    lab.page.keyboard.press("Control+Home")
    lab.cell(1).locator(".cm-line", has_text="uri:").hover(position={"x": 150, "y": 8})
    expect(lab.page.locator(".flow-hover")).to_contain_text(
        re.compile("Run one SQL SELECT.*sql: string.*needs no grant")
    )


def test_enter_indents_and_apply_is_dead_once_its_cell_is_gone(lab):
    lab.start_with("%load_ext urirepair_magic", "", "%repair --execute")
    lab.edit(1)
    lab.page.keyboard.type("%%flow\nsteps:\n- uri: note://host/store/command/put\npayload:\nkye: a\nvalue: b")
    assert lab.source(1).split("\n")[3:] == ["    payload:", "      kye: a", "      value: b"]
    lab.wait_for_extension()
    lab.run(1)
    lab.run(2)
    lab.button(2, "Apply to cell").evaluate("button => { button.click(); button.click() }")
    expect(lab.cell(2)).to_contain_text("The cell has the repair")
    expect(lab.page.get_by_text("was not applied")).to_have_count(0)
    lab.page.keyboard.press("Control+z")
    expect(lab.button(2, "Apply to cell")).to_be_enabled()
    lab.edit(1)
    for key in ("Escape", "d", "d"):
        lab.page.keyboard.press(key, delay=100)
    expect(lab.button(1, "Apply to cell")).to_be_disabled()
    expect(lab.cell(1)).to_contain_text("edited or deleted")


def test_the_check_is_quiet_before_the_magics_load_and_while_the_kernel_is_busy_or_gone(lab):
    lab.load()
    sent, complaints = [], []
    lab.page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(str(frame))))
    lab.page.on("pageerror", lambda error: complaints.append(error))

    def checks_after_typing():
        sent.clear()
        lab.edit(1)
        lab.page.keyboard.type(" ")
        lab.page.wait_for_timeout(1200)
        return sum("comm_msg" in frame for frame in sent)

    lab.start_with("import os, time", TYPED, SETUP, "while not os.path.exists('go'): time.sleep(0.05)")
    assert checks_after_typing() == 0
    lab.run(2)
    expect(underlined(lab, 1)).to_have_count(2)
    lab.edit(1)
    lab.page.keyboard.insert_text(" -- later")
    lab.wait_for_extension("-- later")

    lab.start(3)
    assert checks_after_typing() == 0
    (lab.root / "go").touch()
    expect(underlined(lab, 1)).to_have_count(2)

    lab.kernel_menu("Shut Down Kernel")
    expect(underlined(lab, 1)).to_have_count(0)
    assert (checks_after_typing(), complaints) == (0, [])
