"""The card and its controls in a real JupyterLab."""

import re
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from fake_models import FakeModel

pytestmark = pytest.mark.slow

SETUP = """\
%load_ext urirepair_magic
import time
from pathlib import Path
from urirepair_magic import route

@route("mail://host/outbox/command/send")
def send(to: str) -> str:
    with open("outbox.txt", "a") as file:
        file.write(to + "\\n")
    while Path(f"hold-{to}").exists():
        time.sleep(0.05)
    print("Mail is on its way")
    return "sent"
"""
SLOW_BUTTON = """
import ipywidgets
button = ipywidgets.Button(description="Slow")
button.on_click(lambda _: send("team"))
button"""
FAILING = """\
%%flow --execute
task: Costs $x$ <img src=x onerror="document.title='broken'"> \\(y\\)
steps:
  - id: tell
    uri: mail://host/outbox/command/send
    payload: {too: team}
"""
MAIL = "- {id: tell, uri: mail://host/outbox/command/send, payload: {to: %s}}"
WAITING = f"%%flow --execute\n{MAIL % 'team'}"
DRY = f"%%flow\n{MAIL % 'team'}"
TABLES = """\
%%flow --execute --repair --no-raise
task: Birds by island
steps:
  - id: birds
    uri: table://host/sql/query/run
    payload: {sql: "SELECT 'Torgersen island' AS island, 52 AS birds, DATE '2026-01-01' AS counted"}
  - {id: chart, uri: plot://host/chart/query/draw, payload: {table_from: birds.result, x: island, y: birds}}
  - {id: keep, uri: note://host/store/command/put, payload: {kye: The count went well, value: 1}, depends_on: birds}
"""
COLUMNS = ", ".join(f"'Biscoe_island_{number}' AS measurement_{number}" for number in range(12))
WIDE = f"""\
%%flow --execute
- {{id: wide, uri: table://host/sql/query/run, payload: {{sql: "SELECT {COLUMNS}"}}}}
- {{id: nested, uri: python://host/code/query/run, payload: {{rows_from: wide.result, code: "{{'rows': rows}}"}}}}
- {{id: keep, uri: note://host/store/command/put, payload: {{key: All is well, value: 1}}}}
"""
ASKING = """\
%load_ext urirepair_magic
import os
import pandas as pd
sales = pd.DataFrame({"ads": [1, 2, 3, 4], "revenue": [3, 5, 7, 19]})
%config FlowMagics.model = "fake" if os.path.exists("online") else ""
%config FlowMagics.base_url = """
MEDIAN = "- {id: mid, uri: table://host/sql/query/run, payload: {sales_from: vars.sales, sql: %s}}"
FIT = """\
- id: fit
  uri: python://host/code/query/run
  payload:
    sales_from: vars.sales
    code: |
      import numpy as np
      rows = %s
      {"slope": np.polyfit(rows.ads, rows.revenue, 1)[0]}
"""

both_ways = pytest.mark.parametrize("fixture", ["lab", "plain_lab"], ids=["extension", "no extension"])


@pytest.fixture(scope="module")
def plain_tab(jupyterlab):
    with jupyterlab.tab() as tab:
        tab.drop_extension()
        yield tab


@pytest.fixture
def plain_lab(plain_tab):
    with plain_tab.story():
        yield plain_tab


def sent(lab):
    outbox = lab.root / "outbox.txt"
    return outbox.read_text().split() if outbox.exists() else []


def shown(cell, text):
    return cell.get_by_text(text).filter(visible=True)


def note_before(locator, where="::before"):
    return locator.evaluate(f"element => getComputedStyle(element, '{where}').content")


def right_edge(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"]


def test_complete_repair_approve_insert_and_reopen(lab):
    lab.start_with(SETUP, FAILING, "# Tell them\n%%flow\n- uri: mail://ho")
    lab.edit(2)
    lab.page.keyboard.press("Tab")
    lab.page.locator(".jp-Completer-item", has_text="mail://host/outbox/command/send").click()
    expect(lab.cell(2)).to_contain_text("- uri: mail://host/outbox/command/send")
    lab.page.keyboard.insert_text("\n  payload:\n    t")
    lab.page.keyboard.press("Tab")
    expect(lab.page.locator(".jp-Completer-item.jp-mod-active")).to_contain_text("to:")
    lab.page.keyboard.press("Enter")
    expect(lab.cell(2).locator(".cm-line").last).to_have_text("to:")

    lab.run(1)
    cell, cells = lab.cell(1), lab.page.locator(".jp-Notebook .jp-Cell")
    card = cell.locator(".flow-card").first
    expect(card.locator(".fc-wrong")).to_contain_text("{too: team}")
    expect(cell).to_contain_text("FlowError")

    lab.wait_for_extension()
    lab.button(1, "Repair").click()
    expect(card).to_contain_text("1 command waits for your approval")
    assert sent(lab) == []

    (lab.root / "hold-team").touch()
    lab.button(1, "Approve").dblclick()
    expect(cell).to_contain_text("Running tell")
    (lab.root / "hold-team").unlink()
    expect(lab.outcome(1)).to_have_text("✓ Done")
    expect(cell).to_contain_text("Mail is on its way")
    expect(cell).not_to_contain_text("FlowError")
    expect(card.locator(".fc-flags")).to_have_text("--allow mail://host/outbox/command/send")

    lab.button(1, "Compare attempts").click()
    expect(cell.locator(".fc-column")).to_contain_text(["Attempt 1", "Attempt 2"])

    lab.button(1, "Insert as cell").click()
    expect(lab.cell(2)).to_contain_text("payload: {to: team}")
    assert sent(lab) == ["team"]

    lab.run(2)
    expect(lab.outcome(2)).to_have_text("! Needs approval")  # An approval is for one run.

    saved = lab.save()
    assert (len(saved.cells), [output for output in saved.cells[1].outputs if output.output_type == "error"]) == (4, [])
    lab.stop_kernels()
    lab.open("story.ipynb")
    expect(cell.get_by_text("model not found")).to_be_attached()  # The dead buttons, which the card's style hides.
    expect(shown(lab.page, re.compile("model not found|Loading widget"))).to_have_count(0)
    expect(lab.outcome(1)).to_have_text("✓ Done")
    expect(card.locator(".fc-steps")).to_contain_text("sent")
    expect(card.locator(".fc-goal")).to_have_text(FAILING.split("\n")[1].removeprefix("task: "))
    expect(cells).to_have_count(4)
    assert sent(lab) == ["team"]


def test_ask_approve_follow_up_insert_and_run_all_with_no_model(lab):
    replies = [MEDIAN % "SELECT median(revenue) AS usual FROM sales", FIT % "sales", FIT % "sales[sales.ads < 4]"]
    questions = ["what does a typical sale bring in", "regress revenue on ads", "--edit leave out the outlier"]
    lab.page.set_viewport_size({"width": 1366, "height": 768})
    with FakeModel(replies) as model:
        (lab.root / "online").touch()
        lab.start_with(ASKING + repr(model.url), *(f"%ask {question}" for question in questions))
        lab.run(1)
        expect(lab.cell(1).locator(".fc-answer")).to_have_text("usual6.0")
        expect(lab.cell(1).locator(".fc-answer")).to_be_in_viewport(ratio=1)
        lab.page.set_viewport_size({"width": 1366, "height": 2400})  # JupyterLab draws only the cells in view.
        for index, place, code, slope in [(2, "source", "rows = sales\n", 5), (3, "added", "sales.ads < 4", 2)]:
            lab.run(index)
            waiting = lab.cell(index).locator(".fc-effects")
            expect(waiting).to_contain_text("runs with your rights")
            expect(waiting.locator(f".fc-{place}").first).to_contain_text(code)
            expect(lab.button(index, "Insert as cell")).to_have_count(0)
            lab.button(index, "Approve").click()
            expect(lab.cell(index).locator(".fc-answer").first).to_have_text(f"slope: {slope}.0")
    (lab.root / "online").unlink()

    lab.wait_for_extension()
    lab.button(3, "Insert as cell").click()
    expect(lab.cell(4)).to_contain_text("%%flow --execute")
    for index in (3, 2):  # The inserted cell takes the place of those that would ask for approval again.
        lab.edit(index)
        lab.page.keyboard.press("Escape")
        expect(lab.page.locator(".jp-Notebook")).to_have_class(re.compile("jp-mod-commandMode"))
        lab.page.keyboard.type("dd")
        expect(lab.page.locator(".jp-Notebook .jp-Cell")).to_have_count(index + 1)
    lab.kernel_menu("Restart Kernel and Run All Cells", "Restart")
    expect(lab.cell(1)).to_contain_text("replayed from a recording")
    expect(lab.cell(2).locator(".fc-answer")).to_have_text("slope: 2.0")
    expect(lab.cell(2).locator(".jp-InputPrompt")).to_contain_text("3")

    lab.save()
    nbval = [sys.executable, "-m", "pytest", "--nbval", "story.ipynb"]
    assert "= 3 passed" in subprocess.run(nbval, cwd=lab.root, capture_output=True, text=True).stdout


@both_ways
def test_after_a_reload_the_card_follows_a_click_and_the_error_goes(fixture, request):
    lab = request.getfixturevalue(fixture)
    lab.start_with(SETUP, FAILING)
    lab.run(1)
    lab.save()
    lab.button(1, "Repair").click()
    expect(lab.outcome(1)).to_have_text("! Needs approval")

    lab.open("story.ipynb")  # The file still has the failed card, and Approve must not stand under that.
    expect(lab.button(1, "Approve")).to_be_enabled()
    expect(lab.outcome(1)).to_have_text("! Needs approval")
    if fixture == "lab":
        lab.wait_for_extension()
    lab.button(1, "Approve").click()
    expect(lab.outcome(1)).to_have_text("✓ Done")
    expect(shown(lab.cell(1), "FlowError")).to_have_count(0)
    assert sent(lab) == ["team"]
    if fixture == "lab":
        expect(lab.cell(1).locator(".jp-RenderedHTML .fc-outcome")).to_have_text("✓ Done")  # Not the controls' copy.
        outputs = lab.save().cells[1].outputs
        assert ("✓ Done" in str(outputs), "FlowError" in str(outputs)) == (True, False)


def test_approve_reload_save_and_reopen(lab):
    lab.start_with(SETUP, WAITING)
    lab.run(1)
    assert "Needs approval" in str(lab.save().cells[1].outputs)
    lab.button(1, "Approve").click()
    expect(lab.outcome(1)).to_have_text("✓ Done")

    lab.reload()
    expect(lab.cell(1).locator(".jp-RenderedHTML .fc-outcome")).to_have_text("✓ Done")
    assert not re.search("Needs approval|FlowError", str(lab.save().cells[1].outputs))
    lab.stop_kernels()
    lab.open("story.ipynb")
    expect(lab.outcome(1)).to_have_text("✓ Done")
    assert sent(lab) == ["team"]


def test_an_edit_while_a_widget_keeps_the_kernel_busy_still_greys_the_button_out(lab):
    lab.start_with(SETUP + SLOW_BUTTON, DRY)
    lab.run(1)
    lab.wait_for_extension('"sources"')
    (lab.root / "hold-team").touch()
    lab.button(0, "Slow").click()
    lab.wait_for(lambda: sent(lab))
    lab.edit(1)
    lab.page.keyboard.type(" ")
    lab.page.wait_for_timeout(600)  # For the extension to find the kernel busy.
    (lab.root / "hold-team").unlink()
    expect(lab.button(1, "Run")).to_be_disabled()


def test_a_second_click_never_lands_on_approve_and_a_rerun_leaves_no_diff(lab):
    lab.start_with(SETUP, DRY)
    lab.run(1)
    expect(lab.button(1, "Run")).to_be_enabled()
    first = lab.save().cells[1].outputs
    lab.run(1)
    expect(lab.button(1, "Run")).to_be_enabled()
    assert lab.save().cells[1].outputs == first

    # Wherever Approve comes up, it is clicked in the first quarter of a second that it is there.
    lab.page.evaluate("""() => {
        const timer = setInterval(() => {
            const button = [...document.querySelectorAll("button")].find((one) => one.textContent.includes("Approve"));
            if (!button) return;
            window.firstSeen ??= performance.now();
            if (performance.now() - window.firstSeen > 250) return clearInterval(timer);
            button.click();
        }, 10);
    }""")
    lab.button(1, "Run").click(click_count=2)
    expect(lab.button(1, "Approve")).to_be_enabled()
    expect(lab.outcome(1)).to_have_text("! Needs approval")
    assert (lab.page.evaluate("window.firstSeen > 0"), sent(lab)) == (True, [])


def test_a_dead_button_says_why(lab):
    lab.start_with(SETUP, DRY, "%repair log the start\n%repair log the end", WAITING)
    lab.run(1)
    expect(lab.button(1, "Run")).to_be_enabled()
    lab.edit(1)
    lab.page.keyboard.type(" ")
    expect(lab.button(1, "Run")).to_be_disabled()
    expect(shown(lab.cell(1), "The cell has been edited")).to_have_count(1)
    lab.page.keyboard.press("Backspace")
    expect(lab.button(1, "Run")).to_be_enabled()

    lab.run(2)
    expect(shown(lab.cell(1), "A newer run has taken")).to_have_count(1)
    expect(lab.button(1, "Run")).to_be_disabled()
    expect(lab.button(2, "Run").first).to_be_disabled()
    lab.button(2, "Run").nth(1).click()
    expect(lab.outcome(2)).to_have_text(["○ Checked, not run", "✓ Done"])

    lab.run(3)
    expect(lab.button(3, "Approve")).to_be_enabled()
    lab.kernel_menu("Restart Kernel…", "Restart")
    expect(lab.button(3, "Approve")).to_have_count(0)
    assert "gone with their kernel" in note_before(lab.cell(3).locator(".fc-bar"))

    lab.wait_until_idle()
    lab.run(0)
    lab.run(3)
    expect(lab.button(3, "Approve")).to_be_enabled()
    lab.kernel_menu("Shut Down Kernel")
    expect(lab.button(3, "Approve")).to_have_count(0)
    assert ("gone with their kernel" in note_before(lab.cell(3).locator(".fc-bar")), sent(lab)) == (True, [])


def test_an_interrupt_names_the_item_and_each_way_on_works_from_the_keyboard(lab):
    names = [f"n{number}" for number in range(1, 13)]
    step = "- {id: tell, uri: mail://host/outbox/command/send, for_each: vars.names, payload: {to_from: item}}"
    lab.start_with(f"{SETUP}names = {names}", "%repair log the start", f"%%flow --execute --allow mail://*\n{step}")
    lab.run(1)
    for name in ("n4", "n9"):
        (lab.root / f"hold-{name}").touch()
    lab.start(2)
    lab.wait_for(lambda: "n4" in sent(lab))
    expect(lab.cell(1)).to_contain_text("Waiting for a flow that is running")
    expect(lab.button(1, "Insert as cell")).to_be_disabled()
    lab.kernel_menu("Interrupt Kernel")
    card = lab.cell(2).locator(".flow-card").first
    expect(card).to_contain_text(re.compile("3 done.*1 unknown.*8 left"))
    expect(card.locator(".fc-effects")).to_contain_text("n4")
    expect(lab.button(1, "Insert as cell")).to_be_enabled()

    lab.button(2, "Assume done").press("Enter")
    lab.wait_for(lambda: "n9" in sent(lab))
    expect(lab.cell(1)).to_contain_text("Waiting for a flow that is running")
    lab.kernel_menu("Interrupt Kernel")  # What a click has started stops in the same way.
    expect(card.locator(".fc-effects")).to_contain_text("n9")

    (lab.root / "hold-n9").unlink()
    expect(lab.button(2, "Approve")).to_be_enabled()
    lab.edit(2)
    lab.page.keyboard.press("Escape")
    for _ in range(20):
        if "Approve" in lab.page.evaluate(
            "document.activeElement.matches('button') ? document.activeElement.textContent : ''"
        ):
            break
        lab.page.keyboard.press("Tab")
    lab.page.keyboard.press("Space")
    expect(lab.outcome(2)).to_have_text("✓ Done")
    expect(lab.cell(2).locator(".fc-bar")).to_be_focused()
    assert sent(lab) == [*names[:9], *names[8:]]


def test_the_first_progress_moves_and_the_keyboard_reaches_every_fold_and_button(lab):
    lab.start_with(SETUP, FAILING.replace("--execute", "--execute --repair --allow mail://*"), FAILING)
    (lab.root / "hold-team").touch()
    lab.start(1)
    progress = shown(lab.cell(1), "Running tell ·")
    expect(progress).not_to_have_text(progress.text_content())
    (lab.root / "hold-team").unlink()

    expect(lab.button(1, "Apply to cell")).to_be_enabled()
    reached = []
    for _ in range(15):
        lab.page.keyboard.press("Tab")
        focused = lab.cell(1).locator("summary:focus, .fc-bar button:focus")
        reached += focused.all_text_contents()
        if focused.count() and re.search("Attempt 1|Compare", reached[-1]):
            lab.page.keyboard.press("Enter")
        if "Compare" in "".join(reached):
            break
    assert re.search("Attempt 1.*Flow.*Apply to cell.*Insert as cell.*Compare attempts", " ".join(reached))
    expect(lab.cell(1).locator("details.fc-attempt")).to_have_attribute("open", "")
    expect(lab.cell(1).locator(".fc-column")).to_have_count(2)

    lab.run(2)
    lab.wait_for_extension()
    lab.button(2, "Repair").press("Enter")
    for label in ("Approve", "Apply to cell"):  # The focus stays with the buttons, and never moves onto a new one.
        expect(lab.button(2, label)).to_be_enabled()
        expect(lab.cell(2).locator(".fc-bar")).to_be_focused()
        lab.page.keyboard.press("Tab")
        expect(lab.button(2, label)).to_be_focused()
        lab.page.keyboard.press("Enter")
    expect(lab.cell(2)).to_contain_text("The cell has the repair")


@both_ways
def test_a_double_click_inserts_one_cell_with_its_flags_and_comments(fixture, request):
    lab = request.getfixturevalue(fixture)
    (lab.root / "tools.py").write_text(SETUP.partition("\n")[2])
    typed = """\
# For the team
%%flow --execute --repair --out run --var who="the team" --connect tools.py --allow mail://*
- uri: mail://host/outbox/command/send  # only once
  payload: {too_from: vars.who}"""
    lab.start_with("%load_ext urirepair_magic", typed, "print(run.status, len(run.attempts), 'attempt')")
    lab.run(1)
    if fixture == "lab":
        lab.wait_for_extension()
    lab.button(1, "Insert as cell").dblclick(delay=60)
    expect(lab.cell(2)).to_contain_text("to_from")
    assert lab.source(2) == typed.replace("too_", "to_")

    lab.save()
    lab.open("story.ipynb")  # Its outputs are drawn again, which must not insert again.
    expect(lab.button(1, "Insert as cell")).to_be_enabled()
    lab.run(2)
    lab.run(3)
    expect(lab.cell(3)).to_contain_text("done 1 attempt")
    assert lab.page.locator(".jp-Notebook .jp-Cell").count() == 4


def test_the_card_reads_in_a_narrow_window_and_in_a_sanitized_export(lab):
    lab.start_with(SETUP, TABLES, WIDE)
    lab.run(1)
    lab.run(2)
    card, wide = (lab.cell(index).locator(".flow-card").first for index in (1, 2))
    expect(card.locator(".fc-graph svg")).to_be_visible()
    expect(wide.locator(".fc-data")).to_have_count(2)
    assert max(map(right_edge, wide.locator(".fc-data").all())) < right_edge(wide)
    assert wide.locator(".fc-step").first.bounding_box()["height"] < 65

    for width in (900, 400):
        if width == 400:
            lab.command("application:toggle-left-area")  # The file browser alone would fill this window.
        lab.page.set_viewport_size({"width": width, "height": 3000})
        expect(card).to_be_visible()
        lab.page.wait_for_timeout(500)
        assert right_edge(card) <= width
        for text in ("Torgersen island", "The count went well"):
            box = shown(card.locator(".fc-steps"), text).last.bounding_box()
            assert (box["width"] > 55, box["height"] < 65) == (True, True), (width, text, box)
    lab.command("application:toggle-left-area")

    lab.save()
    address = f"{lab.server.url}nbconvert/html/{lab.root.name}/story.ipynb"
    given = {"token": lab.server.token, "sanitize_html": "true"}
    export = lab.page.context.new_page()
    export.set_viewport_size({"width": 1280, "height": 800})
    export.route("**/*", lambda route: route.abort())
    export.set_content(httpx.get(address, params=given, trust_env=False, timeout=60).text)
    text = export.locator(".flow-card").first.inner_text()
    assert re.search("✓ Done.*Changes from attempt 1.*Torgersen island\\s+52\\s+2026-01-01", text, re.DOTALL)
    assert not re.search(r"</?\w+[ >]|\.fc-", " ".join(export.locator(".jp-RenderedHTML").all_inner_texts()))
    expect(export.locator(".jp-RenderedImage img")).to_be_visible()
    parts = export.locator(".fc-status, .fc-step, .fc-key, .fc-text, .fc-data td:first-child").filter(visible=True)
    assert "All is well" in parts.all_inner_texts()
    assert max(map(right_edge, parts.all())) < 1280
