"""What people type on a magic's line, in a real IPython shell."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flows import LOG, LOOK, NOW, PUT, Script, logged, notes, step
from urirepair_magic import Route
from urirepair_magic.frontends.options import read_line, with_flags

BROKEN = f"- {{id: a, uri: '{LOG}', payload: {{event: e}}}}\n- {{id: b, uri: '{PUT}', payload: {{kye: k, value: v}}}}\n"


@pytest.fixture
def shell(bare_shell):
    bare_shell.run_line_magic("load_ext", "urirepair_magic")
    return bare_shell


@pytest.fixture
def planner(shell):
    shell.user_ns["planner"] = Script(step("a", NOW))
    shell.run_cell("%config FlowMagics.planner = planner").raise_error()
    return shell.user_ns["planner"]


@pytest.mark.parametrize(
    "goal",
    [
        "note that {'a': 1} costs $x and {x}",
        "what time is it?",
        "save what's new",
        'a lone " mark',
        "tell #sales",
        "cool to -5 then -rf  twice",
        "mention --execute in a note",
        '"a" and "b"',
        r"read C:\new\t.txt",
    ],
)
def test_the_goal_reaches_the_planner_as_typed(shell, planner, goal):
    shell.user_ns["x"] = 5
    for cell in (f"%repair {goal}", f"if x:\n    run = %repair {goal}", f"%%repair\n{goal}\n"):
        shell.run_cell(cell).raise_error()
    assert [request.goal for request in planner.requests] == [goal] * 3
    assert shell.user_ns["run"].status == "planned"


@pytest.mark.parametrize(
    ("line", "text", "flags"),
    [
        ("save a note --execute", "save a note", {"execute": True}),
        ("note room # 12 --execute  # why", "note room # 12", {"execute": True}),
        ("count the # of orders", "count the # of orders", {}),
        ("save a note  # why", "save a note", {}),
        ("save a note --execute # why", "save a note", {"execute": True}),
        ('"sort by part # descending" # why', "sort by part # descending", {}),
        ("--execute # of orders by region", "# of orders by region", {"execute": True}),
        ("--approve # 2 mails", "", {"approve": True}),
        ("--approve 1a2b3c4d # why", "1a2b3c4d", {"approve": True}),
        ("--execute  # again", "", {"execute": True}),
        ('"keep --execute # this" --jobs=2', "keep --execute # this", {"jobs": "2"}),
        ("--var a='x y' --allow a://* go --allow \"b c\"", "go", {"var": ["a=x y"], "allow": ["a://*", "b c"]}),
        ('--var a={"b c": [1, "} "]} --var d=[1, 2] go {x}', "go {x}", {"var": ['a={"b c": [1, "} "]}', "d=[1, 2]"]}),
        ('--connect "mcp:python -m server"', "", {"connect": ["mcp:python -m server"]}),
    ],
)
def test_flags_lead_or_trail(line, text, flags):
    options = read_line(line, "repair")
    assert (options.text, options.typed) == (text, flags)


@pytest.mark.parametrize("value", ["a=1", "a=x y", 'a=say "x y"', """a={"name": "Mr O'Brien"}""", "#"])
def test_a_flag_that_is_written_into_a_cell_reads_back_the_same(value):
    flags = read_line(with_flags("", {"var": [value]}), "run")
    assert (flags.var, flags.text) == ((value,), "")


def test_a_path_is_read_as_meant():
    assert read_line('"my flows/a b.yaml" --execute', "run").text == "my flows/a b.yaml"
    assert read_line(r"C:\new\t.yaml", "run").text == r"C:\new\t.yaml"


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        ("%%flow", "on the lines below"),
        ("%%flow --execute\n\n", "on the lines below"),
        ("%%flow --exeucte\n- uri: a://b/c", "Did you mean --execute?"),
        ("%repair save it --exeucte", "Did you mean --execute?"),
        ("%repair --jobs many x", "whole number"),
        ("%repair --planner ofline x", "Did you mean offline?"),
        ("%repair --execute count the rows where order # is missing", "put the goal in quotes"),
        ("%repair sort by part #", "put the goal in quotes"),
        ("%repair --llm x", "no model is set"),
        ("%repair --approve x", "takes no goal"),
        ("%repair --var input={'name': 'Ada Lovelace'} x", "is not JSON"),
        ("%repair --var nope x", "no variable"),
        ("%repair", "Nothing to repair"),
        ("%flow missing.yaml", "Check the path"),
    ],
)
def test_a_mistake_is_one_line_that_says_what_to_do(shell, capsys, cell, advice):
    assert not shell.run_cell(cell).success
    [line] = capsys.readouterr().err.splitlines()
    assert advice in line


def test_a_block_scalar_is_unchanged_and_a_comment_may_lead(shell):
    body = f"- uri: {PUT}\n  payload:\n    key: k\n    value: |\n      >>> 1\n      ... what?\n"
    shell.run_cell(f"# keep it\n%%flow --execute\n{body}").raise_error()
    assert notes() == {"k": ">>> 1\n... what?\n"}


def test_a_failed_cell_binds_its_run_and_a_bare_repair_goes_on(shell, capsys):
    assert not shell.run_cell(f"%%flow --execute --out run\n{BROKEN}").success
    assert shell.user_ns["run"].status == "failed"
    assert capsys.readouterr().out.splitlines()[-1].startswith("FlowError: failed after 1 attempt")
    shell.run_cell("%repair --save mended.yaml").raise_error()
    assert (shell.user_ns["run"].status, notes(), logged()) == ("done", {"k": "v"}, ["e"])
    assert capsys.readouterr().out.count("ok after 2 attempts") == 1
    assert "key: k" in Path("mended.yaml").read_text()


def test_a_saved_run_is_reopened_without_running_or_raising(shell, capsys):
    shell.run_cell(f"%%flow --execute --out first\n{BROKEN}")
    shell.run_cell(f"%%flow --execute\nuri: {NOW}")
    capsys.readouterr()
    shell.run_cell(f"%flow --run {shell.user_ns['first'].id} --out again").raise_error()
    assert shell.user_ns["again"].to_dict() == shell.user_ns["first"].to_dict()
    assert "Did you mean key?" in capsys.readouterr().out


def test_once_the_cell_is_fixed_there_is_nothing_to_repair(shell, capsys):
    shell.run_cell(f"%%flow --execute\n{BROKEN}")
    shell.run_cell(f"%%flow --execute\n{BROKEN.replace('kye', 'key')}").raise_error()
    shell.run_cell("%repair --execute").raise_error()
    assert "Nothing to repair" in capsys.readouterr().out
    assert logged() == ["e"]


TOOLS = f"""
from urirepair_magic import route

@route("data://host/slow/query/load")
def load() -> int:
    print("loading")
    return 2

def helper(n):
    return n / 0

@route({LOOK!r})
def look(n: int) -> float:
    return helper(n)
"""
USES_TOOLS = f"""%%flow --execute --out run
- {{id: a, uri: data://host/slow/query/load}}
- {{id: b, uri: {LOOK}, payload: {{n_from: a.result}}}}
"""


@pytest.mark.parametrize("fix", [TOOLS.replace("/ 0", "/ 2"), "def helper(n):\n    return n / 2"])
def test_a_fixed_function_needs_no_planner_and_the_slow_step_is_reused(shell, planner, capsys, fix):
    for cell in (TOOLS, USES_TOOLS, fix, "%repair --execute"):
        shell.run_cell(cell)
    assert (shell.user_ns["run"].results, planner.requests) == ({"a": 2, "b": 1}, [])
    assert capsys.readouterr().out.count("loading") == 1


def test_a_deleted_function_is_no_longer_a_route(shell, capsys):
    for cell in (TOOLS, "look", "del look", "%routes data:// --json"):
        capsys.readouterr()
        shell.run_cell(cell, store_history=True).raise_error()
    assert [entry["uri"] for entry in json.loads(capsys.readouterr().out)] == ["data://host/slow/query/load"]


def test_a_plan_reads_only_the_variables_that_it_was_given(shell, planner):
    shell.user_ns.update(api_key="secret", config={"name": "n", "token": "t"})
    authors = f"%%flow --execute\n- {{id: a, uri: '{PUT}', payload: {{key: '', value_from: vars.config.name}}}}"
    for reference in ("vars.api_key", "vars.config", "vars.config.token", "vars.api_ky"):
        planner.answers = [step("a", PUT, {"key": "k", "value_from": reference})]
        shell.run_cell(authors)
        assert not shell.run_cell("%repair").success
    assert notes() == {}
    planner.answers = [step("a", PUT, {"key": "k", "value_from": "vars.api_key"})]
    shell.run_cell("%repair --var api_key --no-raise\n%repair --approve").raise_error()  # No problem blames value.
    assert notes() == {"k": "secret"}


def test_a_flag_beats_config_which_beats_the_environment(shell, monkeypatch):
    def model(flags=""):
        shell.run_cell(f"%%flow --out run {flags}\nuri: {NOW}").raise_error()
        return shell.user_ns["run"].rights.models

    Path(".env").write_bytes(b"\xef\xbb\xbfexport LLM_MODEL='dotenv' # mine\r\n")
    assert model() == ("dotenv",)
    monkeypatch.setenv("LLM_MODEL", "environment")
    assert model() == ("environment",)
    shell.run_cell("%config FlowMagics.model = 'config'")
    assert (model(), model("--model flag")) == (("config",), ("flag",))


def test_config_takes_an_executor(shell):
    with ThreadPoolExecutor(thread_name_prefix="far") as executor:
        shell.user_ns.update(executor=executor, where=Route(LOOK, lambda: threading.current_thread().name))
        shell.run_cell("%config FlowMagics.executor = executor")
        shell.run_cell(f"%%flow --execute --out run\n{{id: a, uri: {LOOK}}}")
    assert shell.user_ns["run"].results == {"a": "far_0"}


def test_help_lists_the_flags(shell, capsys):
    shell.run_cell("%repair?")
    assert "--approve" in capsys.readouterr().out


def test_loading_prints_nothing_and_imports_nothing_heavy():
    code = "import sys, IPython; IPython.InteractiveShell.instance().run_line_magic('load_ext', 'urirepair_magic')\n"
    code += "print(sys.modules.keys() & {'litellm', 'jsonschema', 'ipywidgets', 'pydantic', 'httpx', 'pandas'})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")


@pytest.mark.parametrize(("name", "is_kept"), [("sales.csv", True), ("tools.py", True), ("earlier.yaml", False)])
def test_only_a_flow_is_saved_over(shell, name, is_kept):
    Path(name).write_text("uri: old")
    shell.run_cell(f"%repair --out run --save {name} save the note a with the value 1").raise_error()
    is_told = any("left as it is" in warning.message for warning in shell.user_ns["run"].warnings)
    assert (Path(name).read_text() == "uri: old", is_told) == (is_kept, is_kept)
