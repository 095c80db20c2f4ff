"""When an earlier result stands, and when it is stale."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from flows import LOG, LOOK, NOW, SEND, Script, Spy, failing, statuses, step
from urirepair_magic import Route, Workbench

SLOW = "data://host/slow/query/load"
READ, WRITE = "file://host/text/query/read", "file://host/text/command/write"


def shipping(handler):
    return Workbench(routes=[Route(SEND, handler)], allow="*")


@pytest.mark.parametrize("renamed", [False, True])
def test_new_type_hints_or_a_renamed_field_do_not_resend_a_finished_command(renamed):
    sent = []

    def hinted(code: str, kg: str):
        sent.append(code)

    def with_kilos(code: str, kilos):
        sent.append(code)

    steps = [step("a", SEND, {"code": "AB", "kg": 2}), step("b", SEND, {"code": 12, "kg": 3})]
    run = shipping(lambda code, kg: sent.append(code.upper())).run(steps, True)
    bench = shipping(with_kilos if renamed else hinted)
    run = bench.repair(flow=run, execute=True)
    assert (bench.approve(run) if renamed else run).ok  # That kg means kilos is a guess.
    assert sent == ["AB", "12"]


def test_a_result_that_a_failed_handler_changed_in_place_is_made_again():
    def double(table, column):
        table["price"] *= 2
        return table[column].sum()

    routes = [Route(SLOW, lambda: pd.DataFrame({"price": [5]})), Route(LOOK, double)]
    steps = [step("a", SLOW), step("b", LOOK, {"table_from": "a", "column": "prce"})]
    assert Workbench(routes=routes).repair(flow=steps, execute=True).results["b"] == 10


def test_a_changed_file_is_read_again_unless_the_flow_itself_wrote_it():
    look = Spy(LOOK, failing(ValueError()))
    read, use = step("a", READ, {"path": "f.txt"}), step("c", LOOK, {"text_from": "a.result.text"})
    write = step("b", WRITE, {"path": "f.txt", "text": "changed"})
    for steps, expected in (([read, use], "changed"), ([read, write, use], "old")):
        Path("f.txt").write_text("old")
        look.answer = failing(ValueError())
        Workbench(routes=[look.route], allow="*").run(steps, True)
        Path("f.txt").write_text("changed")
        look.answer = dict
        assert Workbench(routes=[look.route]).repair(execute=True).results["c"] == {"text": expected}


TOOLS = f"""
from urirepair_magic import route
RATE, calls = 1, 0

@route({SLOW!r})
def net():
    global calls
    calls += 1
    return 100 * RATE

@route({LOOK!r})
def look():
    return 1 / 0
"""


@pytest.mark.parametrize(("rate", "status"), [(1, "reused"), (2, "done")])
def test_a_constant_counts_as_part_of_a_function_and_a_counter_does_not(rate, status):
    Path("tools.py").write_text(TOOLS)
    first = Workbench()
    first.connect("tools.py")
    first.run([step("a", SLOW), step("b", LOOK)], True)
    Path("tools.py").write_text(TOOLS.replace("1, 0", f"{rate}, 0").replace("1 / 0", "1"))
    run = Workbench().repair(execute=True)
    assert (statuses(run)["a"], run.results["a"]) == (status, 100 * rate)


def test_a_query_runs_again_after_a_changed_repeatable_command():
    state = {}
    routes = [
        Route(SEND, lambda level: state.update(level=level), repeatable=True),
        Route(SLOW, lambda: state["level"]),
    ]
    routes.append(Route(LOOK, lambda n: 1 / n))

    def steps(level):
        return [step("a", SEND, {"level": level}), step("b", SLOW), step("c", LOOK, {"n_from": "b"})]

    assert Workbench(routes=routes, allow="*", planner=Script(steps(2))).repair(flow=steps(0), execute=True).ok


def when_ready(x=None):
    return x if Path("ready").exists() else 1 / 0


def repaired(handler, change, *between, **options):
    """A query, then a step that fails once. The run that follows `change`."""
    bench = Workbench(routes=[Route(SLOW, handler, **options), Route(LOOK, when_ready)], allow="*")
    assert not bench.run([step("a", SLOW), *between, step("z", LOOK, {"x_from": "a"})], True).ok
    change()
    Path("ready").touch()
    return bench.repair(execute=True)


DEFINITIONS = [
    "def helper(): return {n}\ndef query(): return helper()",
    "class Tax:\n    _RATE = {n}\ndef query(): return Tax._RATE",
    "from pydantic import BaseModel\nclass Options(BaseModel):\n    n: int = {n}\ndef query(): return Options().n",
    "from functools import cache\n@cache\ndef helper(): return {n}\ndef query(): return helper()",
    "import pandas as pd\nn = {n}\ndef query(): return len(pd.DataFrame(dict(x=[1, 2])).query('x <= @n'))",
    "options = dict(nested=[{n}])\ndef query(): return options['nested'][0]",
]


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("source", DEFINITIONS)
def test_a_function_includes_its_helpers_classes_and_globals(bare_shell, source, number):
    bare_shell.run_cell(source.format(n=1)).raise_error()
    query = bare_shell.user_ns["query"]
    run = repaired(query, lambda: bare_shell.run_cell("\n\n" + source.format(n=number)).raise_error())
    assert (run.results["z"], statuses(run)["a"]) == (number, "reused" if number == 1 else "done")


def test_a_file_that_a_thread_of_the_query_reads_is_watched():
    def query():
        with ThreadPoolExecutor() as threads:
            return threads.submit(Path("f.txt").read_text).result()

    Path("f.txt").write_text("old")
    assert repaired(query, lambda: Path("f.txt").write_text("new")).results["z"] == "new"


def test_a_query_with_an_open_connection_runs_again():
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    run = repaired(lambda: database.execute("SELECT n FROM t"), lambda: database.execute("UPDATE t SET n = 2"))
    assert list(run.results["z"]) == [(2,)]
    database.close()


@pytest.mark.parametrize(("is_logged", "value", "warnings"), [(False, "new", []), (True, "old", ["stale"])])
def test_a_volatile_query_runs_again_unless_a_finished_command_rests_on_it(is_logged, value, warnings):
    rates, log = ["new", "old"], [step("log", LOG, {"event_from": "a"})] * is_logged
    run = repaired(lambda: rates.pop(), lambda: None, *log, volatile=True)
    assert (run.status, run.results["z"], [warning.code for warning in run.warnings]) == ("done", value, warnings)


def test_the_clock_is_read_once_a_run():
    between = [step("now", NOW), step("log", LOG, {"event_from": "now.result.utc"})]
    run = repaired(lambda: 1, lambda: None, *between)
    assert (run.status, statuses(run)["now"], run.warnings) == ("done", "reused", [])


def test_twin_steps_each_keep_their_own_result():
    run = repaired(lambda: os.urandom(8).hex(), lambda: None, step("b", SLOW))
    assert (statuses(run), run.results["a"] != run.results["b"]) == ({"a": "reused", "b": "reused", "z": "done"}, True)


@pytest.mark.parametrize("source", ["vars.table", "same.result"])
def test_a_table_that_stays_changed_in_place_is_not_changed_twice(source):
    def to_cents(table):
        table["n"] *= 100
        return table

    routes = [Route(SLOW, lambda table: table), Route(f"{SLOW}2", to_cents), Route(LOOK, when_ready)]
    steps = [step("same", SLOW, {"table_from": "vars.table"}), step("cents", f"{SLOW}2", {"table_from": source})]
    bench = Workbench(routes=routes)
    bench.run([*steps, step("z", LOOK, {"x_from": "cents.n.0"})], True, {"table": pd.DataFrame({"n": [1]})})
    Path("ready").touch()
    assert bench.repair(execute=True).results["z"] == 100


def test_a_lost_result_that_comes_out_differently_is_remarked_on():
    routes = [Route(SLOW, lambda: os.urandom(8)), Route(LOOK, when_ready)]
    Workbench(routes=routes).run([step("a", SLOW), step("z", LOOK)], True)
    Path("ready").touch()
    assert Workbench(routes=routes).repair(execute=True).to_check == ["the remark on step a"]


@pytest.mark.parametrize("is_lost", [True, False], ids=["lost", "volatile"])
def test_a_query_that_runs_again_on_what_the_flow_has_written_is_amber_for_good(is_lost):
    routes = [Route(SLOW, lambda: Path("f.txt").read_bytes(), volatile=not is_lost), Route(LOOK, when_ready)]
    steps = [step("a", SLOW), step("b", WRITE, {"path": "f.txt", "text": "new"}), step("z", LOOK, {"x_from": "a"})]
    Path("f.txt").write_text("old")
    first = Workbench(routes=routes, allow="*")
    first.run(steps, True)
    (Workbench(routes=routes) if is_lost else first).repair(execute=True)
    Path("ready").touch()
    run = Workbench(routes=routes).repair(execute=True)
    assert (run.status, run.results["z"], run.to_check) == ("done", b"new", ["the remark on step a"])


@pytest.mark.parametrize("is_made_anew", [False, True])
@pytest.mark.parametrize("ending", [ValueError, KeyboardInterrupt, None])
def test_a_function_that_runs_again_on_what_it_changed_in_place_is_amber(ending, is_made_anew):
    def in_place(table):
        table["n"] *= 100
        if ending:
            raise ending

    def run_with(handler, **call):
        return Workbench(routes=[Route(SLOW, handler), Route(LOOK, when_ready)]).repair(execute=True, **call)

    table, steps = pd.DataFrame({"n": [1]}), [step("cents", SLOW, {"table_from": "vars.table"}), step("z", LOOK)]
    failed = Workbench(routes=[Route(SLOW, in_place), Route(LOOK, when_ready)]).run(steps, True, {"table": table})
    Path("ready").touch()
    table = pd.DataFrame({"n": [1]}) if is_made_anew else table
    run = run_with(lambda table: table.n[0] * 100, flow=failed, variables={"table": table})
    assert (run.results["cents"], run.needs_checking) == ((100, False) if is_made_anew else (10_000, True))


def test_a_digest_is_the_same_in_every_process():
    code = """
import numpy, pandas
from urirepair_magic.core.records.content import digest
print(digest({"tags": {"a", "b", "c", "d"}, "t": pandas.DataFrame({"s": ["x", None], "n": numpy.arange(2)})}))
"""
    seeds = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    assert len({subprocess.check_output([sys.executable, "-c", code], env=environment) for environment in seeds}) == 1


def test_looking_at_a_column_is_no_change_to_its_table():
    table = pd.DataFrame({"n": pd.array([1, None]), "day": pd.to_datetime(["2026-01-01", None])}).copy()
    run = Workbench(routes=[Route(LOOK, lambda t: repr(t))]).run(
        step("a", LOOK, {"t_from": "vars.t"}), True, {"t": table}
    )
    assert (run.status, run.warnings) == ("done", [])
