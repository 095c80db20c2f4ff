"""When an earlier result stands, and when it is stale."""

from pathlib import Path

import pandas as pd
import pytest

from flows import LOOK, SEND, Script, Spy, failing, statuses, step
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
    steps = [step("a", SLOW), step("b", LOOK, {"table_from": "a", "column": "prise"})]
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
