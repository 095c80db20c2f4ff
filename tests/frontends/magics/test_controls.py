"""The controls, in a real kernel, through the messages that a front end sends and gets."""

import ast
import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from jupyter_client.manager import start_new_kernel

from bills import pdf_of
from extras import require_extra
from flows import LOG

pytestmark = pytest.mark.slow

WIDGET = "application/vnd.jupyter.widget-view+json"
SETUP = """
%load_ext urirepair_magic
import gc, time, weakref
from PIL import Image
from urirepair_magic import route
from urirepair_magic.core.routes.pictures import picture
from urirepair_magic.core.routes.outcome import Outcome

sent, alive = [], weakref.WeakSet()

@route("mail://host/outbox/command/send")
def send(to: str):
    sent.append(to)

@route("test://host/clock/query/wait")
def wait(seconds: float):
    time.sleep(seconds)

@route("test://host/thing/query/make")
def make():
    alive.add(thing := type("Thing", (), {})())
    return thing

@route("test://host/chart/query/draw")
def draw():
    import matplotlib.pyplot as plt
    return plt.subplots()[0]

@route("test://host/scans/query/read")
def read():
    scan = Image.new("RGB", (40, 20))
    remarks = {"clear": {"confidence": 0.99}, "smudged": {"confidence": 0.4}, "torn": {"error": "Unreadable"}}
    return Outcome(None, pictures=[picture(scan, name, **it) for name, it in remarks.items()])
"""
MAIL = "- {uri: mail://host/outbox/command/send, payload: {to: team}}"
MAKE = "- {uri: test://host/thing/query/make}"
FAIL = "- {uri: test://host/clock/query/wait, payload: {seconds: -1}}"
TYPO = MAIL.replace("to:", "too:")


class FrontEnd:
    def __init__(self, client):
        self._client, self.widgets, self._slots = client, {}, {}

    def run(self, code, **options):
        """The cell's outputs as a notebook would save them, and as nbval would see them."""
        # With stop_on_error, a kernel may drop a cell that arrives just after one has failed.
        return self._listen(self._client.execute(code, stop_on_error=False, **options))

    def value(self, expression):
        return ast.literal_eval(self.run(expression).saved[0]["text/plain"])

    def inside(self, widget):
        yield widget
        for child in self.widgets[widget].get("children", ()):
            yield from self.inside(child.removeprefix("IPY_MODEL_"))

    def controls(self, cell, model):
        (bar,) = [output[WIDGET]["model_id"] for output in cell.saved if WIDGET in output] or [None]
        return [name for name in self.inside(bar) if self.widgets[name]["_model_name"] == model] if bar else []

    def buttons(self, cell):
        return {self.widgets[button]["description"]: button for button in self.controls(cell, "ButtonModel")}

    def page(self, cell):
        return self.widgets[self.controls(cell, "HTMLModel")[-1]]["value"]

    def click(self, button):
        return self.send(button, {"method": "custom", "content": {"event": "click"}})

    def send(self, widget, data):
        message = self._client.session.msg("comm_msg", {"comm_id": widget, "data": data})
        self._client.shell_channel.send(message)
        return self._listen(message["header"]["msg_id"])

    def _listen(self, request):
        cell = SimpleNamespace(saved=[], first=[], text="", changes=[])
        while True:
            message = self._client.get_iopub_msg(timeout=120)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            slot = content.get("transient", {}).get("display_id")
            if content.get("execution_state") == "idle":
                return cell
            if kind in ("display_data", "execute_result"):
                cell.first.append(content["data"])
                cell.saved.append(self._slots.setdefault(slot or object(), dict(content["data"])))
            elif kind == "update_display_data":
                self._slots[slot].clear()
                self._slots[slot].update(content["data"])
            elif kind in ("stream", "error"):
                cell.text += content.get("text") or f"{content['ename']}: {content['evalue']}"
            elif kind in ("comm_open", "comm_msg"):
                self.widgets.setdefault(content["comm_id"], {}).update(content["data"]["state"])
                cell.changes.append(content["data"]["state"])
            elif kind == "comm_close":
                del self.widgets[content["comm_id"]]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("kernel"))
    manager, client = start_new_kernel(
        cwd=folder, env={**os.environ, "IPYTHONDIR": folder, "LLM_MODEL": "", "NODE_URL": ""}
    )
    front = FrontEnd(client)
    front.interrupt = manager.interrupt_kernel
    assert not front.run(SETUP).text
    yield front
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def front(kernel):
    kernel.run("sent.clear()")
    return kernel


def card_of(cell):
    (html,) = "".join(output.get("text/html", "") for output in cell.saved).split("</style>")[1:]
    return html


def test_run_executes_a_dry_run_once_however_often_it_is_clicked(front):
    cell = front.run(f"%%flow --allow mail://* --out run\n{MAIL}")
    assert list(front.buttons(cell)) == ["Run"]
    button = front.buttons(cell)["Run"]
    front.click(button)
    front.click(button)
    assert front.value("sent, run.status") == (["team"], "done")
    assert "✓ Done" in card_of(cell)
    assert not front.buttons(cell)


def test_each_state_offers_its_own_buttons(front):
    cell = front.run(f"%%flow --execute\n{TYPO}")
    assert list(front.buttons(cell)) == ["Repair"]
    front.click(front.buttons(cell)["Repair"])
    assert list(front.buttons(cell)) == ["Approve", "Compare attempts"]
    assert front.value("sent") == []
    front.click(front.buttons(cell)["Approve"])
    assert list(front.buttons(cell)) == ["Apply to cell", "Insert as cell", "Compare attempts"]
    assert front.value("sent") == ["team"]
    inserted = front.click(front.buttons(cell)["Insert as cell"]).saved[-1]["text/plain"]
    assert inserted.startswith("%%flow --execute\n")
    assert "to: team" in inserted


def test_a_command_that_was_cut_off_can_be_assumed_done(front):
    front.run('@route("mail://host/outbox/command/drop")\ndef drop():\n    sent.append("x")\n    raise TimeoutError')
    cell = front.run(f"%%flow --execute --allow mail://*\n- {{uri: mail://host/outbox/command/drop}}\n{MAIL}")
    assert list(front.buttons(cell)) == ["Approve", "Assume done"]
    front.click(front.buttons(cell)["Assume done"])
    assert ("✓ Done" in card_of(cell), front.value("sent")) == (True, ["x", "team"])


def test_a_planners_code_can_be_inserted_only_once_it_is_approved(front):
    plan = [{"uri": "python://host/code/query/run", "payload": {"code": "6 * 7"}}]
    front.run(f"%config FlowMagics.planner = lambda request: {plan}")
    cell = front.run("%repair multiply them")
    front.run("%config FlowMagics.planner = 'auto'")
    for label in ("Run", "Approve"):
        assert list(front.buttons(cell)) == [label]
        front.click(front.buttons(cell)[label])
    assert "6 * 7" in front.click(front.buttons(cell)["Insert as cell"]).saved[-1]["text/plain"]


def test_approval_ends_the_cell_and_needs_no_widget(front):
    assert "needs approval" in front.run(f"%%flow --execute\n{MAIL}").text
    assert "✓ Done" in card_of(front.run("%repair --approve"))
    assert front.value("sent") == ["team"]


def test_an_old_card_runs_nothing(front):
    old = front.run(f"%%flow --execute --allow mail://*\n{TYPO}")
    front.run(f"%%flow --execute --allow mail://*\n{MAIL}")
    button = front.buttons(old)["Repair"]
    assert (front.widgets[button]["disabled"], "A newer run has taken" in front.page(old)) == (True, True)
    front.click(button)
    assert front.value("sent") == ["team"]


def test_run_does_what_execute_does_and_repairs_nothing(front):
    front.run("key = ''")
    flow = "- {uri: note://host/store/query/get, payload: {key_from: vars.key}}"
    front.run("%config FlowMagics.planner = lambda request: sent.append('asked')")
    executed = front.run(f"%%flow --execute --no-raise\n{flow}")
    cell = front.run(f"%%flow --out run\n{flow}")
    front.click(front.buttons(cell)["Run"])
    front.run("%config FlowMagics.planner = 'auto'")
    assert front.value("run.status, len(run.attempts), sent") == ("failed", 1, [])
    assert card_of(cell).split('class="fc-head"')[1].split("fc-foot")[0] in card_of(executed)


def test_approve_shows_the_value_and_asks_again_when_it_has_changed(front):
    front.run("who = 'five'")
    cell = front.run("%%flow --execute\n" + MAIL.replace("to: team", "to_from: vars.who"))
    assert "five" in card_of(cell)
    front.run("who = 'five thousand'")
    front.click(front.buttons(cell)["Approve"])
    assert ("five thousand" in card_of(cell), front.value("sent")) == (True, [])
    front.click(front.buttons(cell)["Approve"])
    assert front.value("sent") == ["five thousand"]


def test_a_card_says_so_once_its_run_has_finished_elsewhere(front):
    cell = front.run(f"%%flow --execute --no-raise --out run\n{MAIL}")
    front.run(
        "from urirepair_magic import Workbench\nother = Workbench(routes=[send])\n_ = other.approve(other.runs()[-1])"
    )
    front.click(front.buttons(cell)["Approve"])
    assert (front.value("sent"), front.buttons(cell).keys() & {"Approve"}) == (["team"], set())
    assert ("finished elsewhere" in card_of(cell), "✓ Done" in card_of(cell)) == (True, True)


def test_approve_sends_its_own_plan_after_another_notebook_has_approved_a_newer_one(front):
    cell = front.run(f"%%flow --execute\n{MAIL}")
    front.run("from urirepair_magic import Workbench\nother = Workbench(routes=[send])")
    front.run(f"_ = other.approve(other.run({MAIL.replace('team', 'ann')!r}, execute=True))")
    front.click(front.buttons(cell)["Approve"])
    assert ("✓ Done" in card_of(cell), front.value("sent")) == (True, ["ann", "team"])


def test_after_an_approval_the_card_offers_the_grant_that_lets_the_applied_cell_run(front):
    cell = front.run(f"%%flow --execute\n{TYPO}\n- {{uri: {LOG}, payload: {{event: sent}}}}")
    for label in ("Repair", "Approve"):
        front.click(front.buttons(cell)[label])
    applied = front.click(front.buttons(cell)["Apply to cell"]).saved[0]["text/plain"]
    rerun = front.run(applied)
    (flags,) = {re.search('fc-flags">(.*?)<', card_of(one))[1] for one in (cell, rerun)}
    assert (flags, "needs approval" in rerun.text) == ("--allow mail://host/outbox/command/send", True)
    granted = card_of(front.run(applied.replace("%%flow", f"%%flow {flags}")))
    assert ("✓ Done" in granted, "--allow" in granted, front.value("sent")) == (True, False, ["team", "team"])


def test_dead_buttons_never_advise_sending_again(front):
    front.run("seconds = -1")
    cell = front.run(
        f"%%flow --execute --allow mail://*\n{MAIL}\n{FAIL.replace('seconds: -1', 'seconds_from: vars.seconds')}"
    )
    front.run(f"%%flow --execute\n{MAKE}")
    advice = re.search(r"%repair --run [\w-]+", front.page(cell))[0]
    assert "✓ Done" in card_of(front.run(f"seconds = 0\n{advice}"))
    assert front.value("sent") == ["team"]


def test_an_interrupt_stops_what_a_click_on_another_thread_has_started(front):
    """As ipykernel 7.1 to 7.3 deliver it, while the kernel is idle."""
    front.run("@route('mail://host/outbox/command/slow')\ndef slow(to: int):\n    sent.append(to); time.sleep(0.3)")
    each = f"- {{uri: mail://host/outbox/command/slow, for_each: {[*range(40)]}, payload: {{to_from: item}}}}"
    cell = front.run(f"%%flow --allow mail://* --out run\n{each}")
    button = f"get_ipython().kernel.comm_manager.comms[{front.buttons(cell)['Run']!r}]._msg_callback.__self__"
    front.run(f"import threading\nthreading.Timer(0.2, {button}.click).start()")
    time.sleep(2)
    front.interrupt()
    count, status = front.value("len(sent), run.status")
    assert (0 < count < 40, status) == (True, "interrupted")


def test_a_refused_goal_has_no_repair_button(front):
    assert not front.buttons(front.run("%repair --execute --no-raise juggle the flamingos"))


def test_a_slow_planner_turns_the_other_buttons_off_and_says_why(front):
    older = front.run("%repair --execute what time is it")
    front.run("slow = lambda request: time.sleep(1)\n%config FlowMagics.planner = slow")
    cell = front.run(f"%%flow --execute\n{FAIL}")
    changes = front.click(front.buttons(cell)["Repair"]).changes
    front.run("%config FlowMagics.planner = 'auto'")
    for words in ("Asking planner for a plan", "Waiting for a flow that is running"):
        assert any(words in change.get("value", "") for change in changes)
    assert not front.widgets[front.buttons(older)["Insert as cell"]]["disabled"]


def test_with_no_extension_apply_gives_the_text_to_paste(front):
    cell = front.run(f"%%flow --execute --repair --allow mail://*  # mine\n{TYPO}")
    (shown,) = front.click(front.buttons(cell)["Apply to cell"]).saved
    assert shown["text/plain"] == f"%%flow --execute --repair --allow mail://*  # mine\n{MAIL}"


def test_an_error_in_a_button_shows_under_the_card(front):
    front.run("""
from unittest.mock import Mock
from urirepair_magic import Workbench
from urirepair_magic.frontends.magics.display import show
""")
    cell = front.run(f"show(Workbench().run({TYPO!r}), Mock(**{{'press.side_effect': OSError('No room')}}))")
    click = front.click(front.buttons(cell)["Repair"])
    assert click.text == "OSError: No room"
    assert any(change.get("msg_id") for change in click.changes), "an Output widget must be catching it"
    assert not front.widgets[front.buttons(cell)["Repair"]]["disabled"]


def test_progress_shows_in_a_slow_cell_and_leaves_the_outputs_of_a_quick_one(front):
    flow = "%%flow --execute\n- {id: nap, uri: test://host/clock/query/wait, payload: {seconds_from: vars.seconds}}"
    front.run("seconds = 0")
    quick = front.run(flow)
    front.run("seconds = 1.5")
    slow = front.run(flow)
    assert any("Running nap" in change.get("value", "") for change in slow.changes)
    assert slow.first == slow.saved == quick.saved


@pytest.mark.parametrize("store_history", [True, False], ids=["notebook", "nbval"])
def test_a_run_shows_one_card_in_its_own_cell_and_one_in_a_later_cell(front, store_history):
    for code in ("%repair --out run --planner offline what time is it", "run"):
        assert "Checked, not run" in card_of(front.run(code, store_history=store_history))


def test_a_figure_that_is_the_answer_shows_once_between_the_outcome_and_the_steps(front):
    cell = front.run("%%flow --execute\n- {uri: test://host/chart/query/draw}")
    top, figure, rest = (output for output in cell.saved if output.keys() & {"text/html", "image/png"})
    assert ("✓ Done" in top["text/html"], "image/png" in figure, "fc-steps" in rest["text/html"]) == (True,) * 3
    assert "<img" not in card_of(cell)


def test_a_figure_is_drawn_once_for_its_run_and_its_card_and_anew_when_it_is_shown_again(front):
    front.run("""
from unittest.mock import Mock
chart = draw()
chart.savefig = Mock(wraps=chart.savefig)
give = route("test://host/chart/query/give")(lambda: chart)
""")
    step = "- {uri: test://host/chart/query/give}"
    first = front.run(f"%%flow --execute --out run\n{step}")
    assert front.value("chart.savefig.call_count") == 1
    changed = front.run("chart.suptitle('Changed')\nrun")
    assert len({output["image/png"] for output in first.saved + changed.saved if "image/png" in output}) == 2
    front.click(front.buttons(front.run(f"%%flow\n{step}"))["Run"])
    assert front.value("chart.savefig.call_count") == 3


def test_a_kernel_says_once_that_no_model_is_set(front):
    front.run("%repair what time is it")
    assert "No model is set" not in str(front.run("%repair --out run what time is it").saved)
    assert front.value("[warning.code for warning in run.warnings]") == ["offline"]
    assert "No model is set" in card_of(front.run("%repair --no-raise juggle the flamingos"))


def test_the_transcript_browser_steps_through_attempts(front):
    front.run("keys = iter(['', ' ', 'third'])\nfrom urirepair_magic.frontends.magics.display import show")
    plan = "lambda _: [{'uri': 'note://host/store/query/get', 'payload': {'key': next(keys)}}]"
    front.run(f"from urirepair_magic import Workbench\nrun = Workbench(planner={plan}).repair('Read', execute=True)")
    cell = front.run("show(run, None)")
    front.click(front.buttons(cell)["Compare attempts"])
    assert [f">Attempt {n}<" in front.page(cell) for n in (1, 2, 3)] == [False, True, True]
    front.click(front.buttons(cell)["Previous"])
    assert [f">Attempt {n}<" in front.page(cell) for n in (1, 2, 3)] == [True, True, False]
    front.click(front.buttons(cell)["Compare attempts"])
    assert list(front.buttons(cell)) == ["Compare attempts"]


def test_the_picture_pager_filters_to_failed_or_doubtful_items(front):
    cell = front.run("%%flow --execute\n- {uri: test://host/scans/query/read}")
    front.click(front.buttons(cell)["Browse pictures"])
    assert 'alt="clear"' in front.page(cell)
    front.click(front.buttons(cell)["Next"])
    assert 'alt="smudged"' in front.page(cell)
    (choice,) = front.controls(cell, "ToggleButtonsModel")
    assert front.widgets[choice]["_options_labels"] == ["All (3)", "Failed (1)", "Low confidence (1)"]
    for index, name in [(1, "torn"), (2, "smudged")]:
        front.send(choice, {"method": "update", "state": {"index": index}, "buffer_paths": []})
        assert f'alt="{name}"' in front.page(cell)


@pytest.mark.slow
def test_the_review_panel_steps_through_doubts_and_passes_its_corrections_on(front):
    require_extra("ocr", "pypdfium2")
    bill = pdf_of("04/03/2026\nSubtotal\t$40.00\nTax\t$3.20\nTotal\t$48.20")
    front.run(f"bill = {bill!r}")
    schema = "{properties: {date: {type: string}, total: {type: number}}}"
    step = f"- {{id: read, uri: llm://host/vision/command/ocr, payload: {{image_from: vars.bill, schema: {schema}}}}}"
    cell = front.run(f"%%flow --execute --allow llm://* --out run\n{step}")
    assert "2 doubtful fields" in card_of(cell)
    front.click(front.buttons(cell)["Review fields"])
    (entry,), save = front.controls(cell, "TextModel"), front.buttons(cell)["Save and next"]

    def answer(text):
        front.run("time.sleep(0.7)")  # Until then, a click counts as the second half of a double one.
        front.send(entry, {"method": "update", "state": {"value": text}})
        front.click(save)
        return front.page(cell)

    assert "not clearly one date" in answer("04/03/2026")
    assert "1 more to check" in answer("3 April 2026")
    assert front.widgets[entry]["value"] == "48.2"
    assert "Saved total" in answer("43,20")
    for _ in range(2):  # Closed, and opened again.
        front.click(front.buttons(cell)["Review fields"])
    (entry,), save = front.controls(cell, "TextModel"), front.buttons(cell)["Save and next"]
    assert front.widgets[entry]["value"] == "2026-04-03"
    front.click(save)
    assert front.widgets[entry]["value"] == "43.2"
    front.click(front.buttons(cell)["Use corrections"])
    assert front.value("run.results['read']['data']") == {"date": "2026-04-03", "total": 43.2}
    assert "✓ Done" in card_of(cell)


@pytest.mark.slow
@pytest.mark.parametrize("code", [f"%%flow --execute\n{MAKE}\n{FAIL}", "%flow --execute make.yaml"])
def test_running_a_cell_50_times_grows_nothing(front, code):
    def sizes_after(runs):
        cells = [front.run(code) for _ in range(runs)]
        assert front.buttons(cells[-1])
        return len(str(cells[-1].saved)), len(front.widgets), front.value("gc.collect() * 0 + len(alive)")

    front.run(f"open('make.yaml', 'w').write({MAKE!r})")
    assert sizes_after(5) == sizes_after(50)


@pytest.mark.slow
def test_a_terminal_gets_the_text_and_loads_no_widgets(workspace):
    code = "%load_ext urirepair_magic\n%flow flow.yaml\nimport sys; print('ipywidgets' in sys.modules)"
    (workspace / "flow.yaml").write_text("- {uri: time://host/clock/query/now}")
    command = [sys.executable, "-m", "IPython", "--ipython-dir", str(workspace), "-c", code]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "ok after 1 attempt" in output
    assert output.endswith("False\n")
