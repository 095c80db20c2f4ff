"""The text that Apply to cell and Insert as cell write, here through `%flow --insert`."""

import json
from pathlib import Path

import numpy as np
import pytest

from flows import GET, LOG, LOOK, PUT, SEND, Script, Spy, flow, logged, notes, step
from urirepair_magic import Workbench
from urirepair_magic.core.document.load import load

CELL = f"""\
%%flow --execute --no-raise --out run --var "who=the team"  # weekly
# What it is for
task: Greet
steps:
  # First
  - id: tell  # once
    uri: {LOG}
    payload: {{event: "#general"}}

  # Then
  - id: read  # may be missing
    uri: {GET}
    payload: {{key: absent}}
# The end"""
TELL = step("tell", LOG, {"event": "#general"})
KEEP, READ = step("keep", PUT, {"key": "absent", "value": "01"}), step("read", GET, {"key": "absent"})


@pytest.fixture
def inserted(bare_shell):
    bare_shell.run_line_magic("load_ext", "urirepair_magic")

    def after(*cells, **variables):
        bare_shell.user_ns.update(variables)
        for cell in (*cells, "%flow --insert"):
            bare_shell.run_cell(cell).raise_error()
        return bare_shell.rl_next_input.rstrip("\n")

    return after


def test_a_fix_changes_its_word_and_nothing_else(inserted):
    right = CELL.replace("absent", "kept")
    keep = f"%%flow --execute\n- {{uri: {PUT}, payload: {{key: kept, value: 1}}}}"
    assert inserted(keep, right.replace("event", "evnet"), "%repair --execute") == right


def test_a_planners_flow_keeps_the_comments_and_the_steps_that_did_not_change(inserted, bare_shell):
    plan = flow(TELL, KEEP, READ)
    text = inserted("%config FlowMagics.planner = planner", CELL, "%repair --execute", planner=Script(plan))
    assert [line for line in CELL.split("\n") if line not in text.split("\n")] == []
    assert [one.id for one in load(text.partition("\n")[2]).steps] == ["tell", "keep", "read"]
    bare_shell.run_cell(text).raise_error()
    assert (bare_shell.user_ns["run"].status, notes(), len(logged())) == ("done", {"absent": "01"}, 2)


def test_remarks_that_a_planner_drops_become_comments(inserted):
    query = "table://host/sql/query/run"
    cell = (
        f"%%flow --execute --repair\n- id: a\n  description: Why\n  uri: {query}\n  payload:\n    sql: SELECT x -- ISO"
    )
    plan = flow(step("a", query, {"sql": "SELECT 1"}))
    text = inserted("%config FlowMagics.planner = planner", cell, planner=Script(plan))
    assert text.split("\n")[1:4] == ["# description: Why", "# -- ISO", "- id: a"]


def test_what_a_plan_allows_itself_or_was_approved_once_is_no_grant_in_the_cell(inserted, bare_shell):
    spy = Spy(SEND)
    plan = flow(TELL, KEEP, READ, step("send", SEND), allow=[SEND])
    setup = "%config FlowMagics.planner = planner\n%config FlowMagics.routes = routes"
    text = inserted(
        setup, CELL, "%repair --execute --no-raise", "%repair --approve", planner=Script(plan), routes=[spy.route]
    )
    bare_shell.run_cell(text).raise_error()
    assert (bare_shell.user_ns["run"].status, len(spy.calls)) == ("needs_approval", 1)


def test_flags_that_were_given_to_the_repair_come_along(inserted):
    cell = f"%%flow --no-raise  # mine\n- {{uri: {SEND}, payload: {{to_from: vars.who}}}}"
    repair = "%repair --execute --allow mail://* --var 'who=Ada Lovelace'"
    text = inserted("%config FlowMagics.routes = routes", cell, repair, routes=[Spy(SEND).route])
    assert text.startswith('%%flow --no-raise --execute --var "who=Ada Lovelace" --allow mail://*  # mine\n')


@pytest.fixture
def repeated(bare_shell):
    """The cell that a new kernel inserts for the first saved run, after these cells."""
    bare_shell.run_line_magic("load_ext", "urirepair_magic")

    def after(*cells, **variables):
        bare_shell.user_ns.update(variables)
        for cell in (*cells, "%reload_ext urirepair_magic"):
            bare_shell.run_cell(cell).raise_error()
        bare_shell.run_line_magic("flow", f"--insert --run {Workbench().runs()[0].id}")
        return bare_shell.rl_next_input

    return after


def test_a_saved_run_is_inserted_with_the_flags_that_it_had(repeated):
    Path("tools.py").write_text("")
    flags = "--var seed=7 --connect ./tools.py --deny mail://* --jobs 2 --cache --budget 0"
    body = (
        f"inputs: {{seed: 0, key: a}}\nsteps: [{{uri: {PUT}, payload: {{key_from: vars.key, value_from: vars.seed}}}}]"
    )
    line = repeated(f"%%flow --execute --var unread=1 {flags}\n{body}").partition("\n")[0]
    assert line == f"%%flow --execute {flags}"


@pytest.mark.parametrize(
    "value", [np.int64(7), 0.1, "7", "1.10", "true", "", "two  words", 'a "b"', "a\nb", "# é", [1, "it's"], {"a": None}]
)
def test_it_has_the_values_that_the_notebook_had_then(repeated, bare_shell, value):
    text = repeated(f"%%flow --execute\n- {{uri: {PUT}, payload: {{key: a, value_from: vars.seed}}}}", seed=value)
    bare_shell.user_ns["seed"] = "changed"
    Path("notes.json").unlink()
    bare_shell.run_cell(text).raise_error()
    assert (notes(), "also needs" in text) == ({"a": value}, False)


def test_what_its_line_cannot_give_is_named_and_no_secret_is(repeated):
    payload = {f"{name}_from": f"vars.{name}" for name in ("rows", "api_key", "login")}
    cell = f"%%flow --execute --var rows\n{json.dumps(flow(step('a', LOOK, payload), inputs={'rows': [1]}))}"
    variables = {"rows": list(range(1000)), "api_key": "hunter2-hunter2", "login": {"password": "hunter2-hunter2"}}
    text = repeated("%config FlowMagics.routes = routes", cell, routes=[Spy(LOOK, lambda **_: 1).route], **variables)
    line = "%%flow --execute --var rows  # To repeat the run, it also needs the same rows, api_key, login\n"
    assert text.startswith(line)
    assert not [file for file in Path(".urirepair/runs").iterdir() if "hunter2" in file.read_text()]


def test_it_has_the_model_that_the_environment_named_then(repeated, monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "first")
    monkeypatch.setenv("LLM_OPTIONS", '{"temperature": 1, "num_ctx": 4096}')
    cell = "%%flow --execute\n- {uri: llm://host/chat/command/complete, when: vars.wanted, payload: {prompt: Hi}}"
    text = repeated("%config FlowMagics.cache = True", cell, "%env LLM_MODEL=second", wanted=False)
    flags, comment = text.partition("\n")[0].split("  # ")
    assert flags == "%%flow --execute --var wanted=false --cache --model first"
    assert comment.endswith('needs model_options = {"temperature": 1}')


def test_the_cell_of_a_run_with_several_rounds_says_that_it_is_only_the_last(inserted, bare_shell):
    planner = Script(*([step(key, PUT, {"key": key, "value": 1})] for key in "ab"))
    cells = "%config FlowMagics.planner = planner", "%repair --execute --out run --verify both note"
    inserted(*cells, planner=planner, both=lambda: len(notes()) == 2)
    bare_shell.run_cell(f"%flow --insert --run {bare_shell.user_ns['run'].id}").raise_error()
    assert "it also needs the flows of its earlier rounds" in bare_shell.rl_next_input
