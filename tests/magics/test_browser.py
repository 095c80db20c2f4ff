"""The card and its controls in a real JupyterLab."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from lab import running_lab

SETUP = """\
%load_ext urirepair_magic
import time
from pathlib import Path
from urirepair_magic import route

@route("mail://host/outbox/command/send")
def send(to: str) -> str:
    while Path("hold").exists():
        time.sleep(0.05)
    with open("outbox.txt", "a") as file:
        file.write(to + "\\n")
    print("Mail is on its way")
    return "sent"
"""
FAILING = """\
%%flow --execute
task: Costs $x$ <img src=x onerror="document.title='broken'"> \\(y\\)
steps:
  - id: tell
    uri: mail://host/outbox/command/send
    payload: {too: team}
"""


@pytest.fixture
def lab(workspace, chromium):
    with running_lab(workspace, chromium) as lab:
        yield lab


def test_complete_repair_approve_insert_and_reopen(lab):
    outbox, hold = lab.root / "outbox.txt", lab.root / "hold"
    lab.write("story.ipynb", SETUP, FAILING, "%%flow\n- uri: mail://ho")
    lab.open("story.ipynb")
    lab.run(0)
    lab.cell(2).locator(".cm-content").click()
    lab.page.keyboard.press("Control+End")
    lab.page.keyboard.press("Tab")
    lab.page.locator(".jp-Completer-item", has_text="mail://host/outbox/command/send").click()
    expect(lab.cell(2)).to_contain_text("- uri: mail://host/outbox/command/send")

    lab.run(1)
    cell, cells = lab.cell(1), lab.page.locator(".jp-Notebook .jp-Cell")
    card = cell.locator(".flow-card").first
    expect(card.locator(".fc-wrong")).to_contain_text("{too: team}")
    expect(cell).to_contain_text("FlowError")

    cell.get_by_role("button", name="Repair").click()
    expect(card).to_contain_text("1 command waits for your approval")
    assert not outbox.exists()

    hold.touch()
    cell.get_by_role("button", name="Approve").dblclick()
    expect(cell).to_contain_text("Running tell")
    hold.unlink()
    expect(card.locator(".fc-outcome")).to_have_text("✓ Done")
    expect(cell).to_contain_text("Mail is on its way")

    cell.get_by_role("button", name="Compare attempts").click()
    expect(cell.locator(".fc-column")).to_contain_text(["Attempt 1", "Attempt 2"])

    cell.get_by_role("button", name="Insert as cell").click()
    expect(lab.cell(2)).to_contain_text("payload: {to: team}")
    assert outbox.read_text() == "team\n"

    lab.run(2)
    expect(lab.cell(2).locator(".fc-outcome")).to_have_text("! Needs approval")  # An approval is for one run.

    lab.save()
    assert len(nbformat.read(lab.root / "story.ipynb", 4).cells) == 4
    lab.stop_kernels()
    lab.open("story.ipynb")
    expect(cell.get_by_text("model not found")).to_be_attached()  # The dead buttons, which the card's style hides.
    expect(lab.page.get_by_text(re.compile("model not found|Loading widget")).filter(visible=True)).to_have_count(0)
    expect(card.locator(".fc-outcome")).to_have_text("✓ Done")
    expect(card.locator(".fc-steps")).to_contain_text("sent")
    expect(card.locator(".fc-goal")).to_have_text(FAILING.split("\n")[1].removeprefix("task: "))
    expect(cells).to_have_count(4)
    assert outbox.read_text() == "team\n"
