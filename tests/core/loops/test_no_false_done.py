"""Odd values, lost answers and damaged stores, on which a run could end green over a wrong result."""

import json
import shutil
import smtplib
import sys
from pathlib import Path

import pandas as pd
import pytest
from pydantic import BaseModel

from flows import LOG, LOOK, NOW, PUT, SEND, Script, Spy, codes, failing, logged, notes, step
from posting import ANN, BLANK, BOB, NAMED, READ, SMS, mail
from urirepair_magic import Route, Workbench
from urirepair_magic.frontends.card.text import transcript
from urirepair_magic.frontends.terminal import main


def test_a_plan_that_changes_what_a_failed_assertion_looks_at_is_amber_for_good():
    def steps(x, to):
        check = step("big", "data://host/thing/assertion/big", {"x_from": "q.result.x"})
        return [step("q", LOOK, {"x": x}), check, step("mail", SEND, {"to": to}, depends_on=["big"])]

    def repaired(first, *plans):
        look = Spy(LOOK, failing(ValueError("x is negative"), lambda x: x < 0))
        send = Spy(SEND, failing(ValueError("to is blank"), lambda to: not to))
        routes = [look.route, send.route, Route("data://host/thing/assertion/big", lambda x: x > 5)]
        run = Workbench(routes=routes, planner=Script(*plans), allow="*").repair(flow={"steps": first}, execute=True)
        return run.status, run.to_check

    assert repaired(steps(1, "ann"), steps(9, "ann")) == ("done", ["the note on step q"])
    assert repaired(steps(1, ""), steps(9, ""), steps(9, "ann")) == ("done", ["the note on step q"])
    assert repaired(steps(-9, "ann"), steps(9, "ann")) == ("done", [])


@pytest.mark.parametrize(("first", "is_amber"), [(lambda to: {}["id"], True), (failing(KeyError("No mailbox")), False)])
def test_a_command_that_may_have_raised_after_its_work_says_so_before_and_after_a_second_try(first, is_amber):
    send = Spy(SEND, lambda to: first(to=to) if len(send.calls) == 1 else "sent")
    bench = Workbench(routes=[send.route], allow="*")
    failed = bench.run([step("mail", SEND, {"to": "ann"})], execute=True)
    assert ("do it twice" in transcript(failed)) == is_amber
    run = bench.repair(flow=failed, execute=True)
    assert (run.status, run.needs_checking, "do it twice" in transcript(run)) == ("done", is_amber, is_amber)


@pytest.mark.parametrize(("extra", "is_amber"), [(None, True), ("allow", False)])
def test_a_written_key_that_a_model_ignores_is_named_on_an_amber_card(extra, is_amber):
    class Order(BaseModel, extra=extra):
        price: float
        discount: float = 0

    def net(order: Order):
        return order.price - order.discount

    bench = Workbench(routes=[Route(LOOK, net)])
    run = bench.run([step("a", LOOK, {"order": {"price": 10, "rebate": 3}})], execute=True)
    assert (run.answer, run.needs_checking, "no field 'rebate'" in transcript(run)) == (10, is_amber, is_amber)
    assert not bench.run([step("a", LOOK, {"order": {"price": 10, "discount": 3}})], execute=True).needs_checking


@pytest.mark.parametrize("source", ["q.result", "nested.result.rows", "vars.numbers"])
def test_an_iterator_is_whole_for_every_reader_and_every_attempt(source):
    def numbers():
        yield from range(4)

    def total(rows):
        return sum(rows) if Path("ready").exists() else next(iter(rows)) / 0

    routes = [Route(LOOK, numbers), Route(f"{LOOK}2", lambda: {"rows": numbers()}), Route(f"{LOOK}3", total)]
    readers = [step(name, f"{LOOK}3", {"rows_from": source}) for name in "ab"]
    for count in (1, 2):
        Path("ready").unlink(missing_ok=True)
        bench = Workbench(routes=routes)
        bench.run([step("q", LOOK), step("nested", f"{LOOK}2"), *readers[:count]], True, {"numbers": numbers()})
        Path("ready").touch()
        results = bench.repair(execute=True).results
        assert [results[name] for name in "ab"[:count]] == [6] * count


def test_an_endless_generator_still_serves_a_limit():
    routes = [Route(LOOK, lambda: iter(int, 1)), Route(f"{LOOK}2", lambda n: n + 1)]
    steps = [step("q", LOOK), step("a", f"{LOOK}2", {"n_from": "item"}, for_each="q.result", limit=2)]
    assert Workbench(routes=routes).run(steps, True).results["a"] == [1, 1]


def test_the_body_of_a_command_that_yields_runs():
    sent = []

    def send():
        sent.append("sync")
        yield 1

    async def send_later():
        sent.append("async")
        yield 2

    bench = Workbench(routes=[Route(SEND, send), Route(SMS, send_later)], allow="*")
    assert (bench.run([step("a", SEND), step("b", SMS)], True).results, sent) == (
        {"a": [1], "b": [2]},
        ["sync", "async"],
    )


class Model:
    pass


def predict(model: Model | None = None, table: pd.DataFrame = None):
    return "predicted"


@pytest.mark.parametrize("field", ["model", "table"])
@pytest.mark.parametrize("source", ["vars.name", "now.result.utc", "vars.number"])
def test_text_is_no_instance_of_a_class(field, source):
    bench, variables = Workbench(routes=[Route(LOOK, predict)]), {"name": "sales.csv", "number": 5, "model": Model()}
    run = bench.run([step("now", NOW), step("a", LOOK, {f"{field}_from": source})], True, variables)
    assert (codes(run), run.problems[0].field) == (["invalid_value"], field)
    assert bench.run(step("a", LOOK, {"model_from": "vars.model"}), True, variables).ok


@pytest.mark.parametrize("source", ["load.result", "vars.table"])
def test_a_query_that_changes_its_input_is_named_and_does_not_change_it_twice(source):
    def double(table):
        table["price"] *= 2

    def total(table):
        return int(table.price.sum()) if Path("ready").exists() else 1 / 0

    routes = [Route(LOOK, lambda: pd.DataFrame({"price": [5]})), Route(f"{LOOK}2", double), Route(f"{LOOK}3", total)]
    readers = [step(name, uri, {"table_from": source}) for name, uri in [("double", f"{LOOK}2"), ("sum", f"{LOOK}3")]]
    bench = Workbench(routes=routes)
    run = bench.run([step("load", LOOK), *readers], True, {"table": pd.DataFrame({"price": [5]})})
    assert [(warning.code, warning.step) for warning in run.warnings] == [("changed_input", "double")]
    Path("ready").touch()
    run = bench.repair(execute=True)
    assert (run.results["sum"], run.needs_checking) == (10, False)


@pytest.mark.parametrize(
    "error",
    [
        smtplib.SMTPServerDisconnected("Connection unexpectedly closed"),
        type("ConnectionClosedError", (Exception,), {})(),
        type("OperationalError", (Exception,), {})("server closed the connection unexpectedly"),
        type("HTTPError", (Exception,), {"status": 504})(),
        EOFError(),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_command_whose_connection_was_lost_is_not_retried(error):
    send = Spy(SEND, failing(error))
    run = Workbench(routes=[send.route], allow="*").repair(flow=step("a", SEND, retry=2), execute=True)
    assert (codes(run), len(send.calls)) == (["outcome_unknown"], 1)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: bytes(len(data)), lambda data: data.split(b"\n")[0]])
@pytest.mark.parametrize("restarted", [False, True])
def test_a_journal_that_has_lost_its_lines_is_reported_as_damaged(post, damage, restarted):
    bench = post.bench([ANN, mail("b", "bob@x.org", "Hi Bob")])
    journal = Path(".urirepair/runs", bench.run([ANN, BOB], True).id + ".jsonl")
    journal.write_bytes(damage(journal.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        (post.bench() if restarted else bench).repair(execute=True)
    assert len(post.sent) == 1


TOOLS = f"""
from pathlib import Path
from urirepair_magic import route

@route({LOOK!r})
def look(text: str) -> str:
    return text + Path("late.txt").read_text()
"""


@pytest.mark.parametrize("flags", [[], ["--connect", "tools.py"]])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_run_goes_on_in_a_workspace_that_has_moved(workspace, monkeypatch, capsys, move, flags):
    steps = [
        step("a", READ, {"path": "a.txt"}),
        step("b", LOG, {"event": "e"}),
        step("c", LOOK, {"text_from": "a.text"}),
    ]
    Path("old").mkdir()
    monkeypatch.chdir("old")
    for name, text in {"tools.py": TOOLS, "a.txt": "first", "flow.yaml": json.dumps(steps)}.items():
        Path(name).write_text(text)
    assert main(["run", "flow.yaml", "--execute", "--connect", "tools.py"]) == 1
    monkeypatch.chdir(move(workspace / "old", workspace / "new"))
    Path("a.txt").write_text("moved")
    Path("late.txt").write_text("!")
    capsys.readouterr()
    assert main(["repair", "--json", *flags]) == 0
    assert (json.loads(capsys.readouterr().out)["results"]["c"], logged()) == ("moved!", ["e"])


def test_a_workspace_that_cannot_be_written_gives_a_clear_error(post):
    post.bench().run([ANN, BOB], True)
    shutil.rmtree(".urirepair/locks")
    Path(".urirepair/locks").touch()  # Unlike permissions, this stops root too.
    with pytest.raises(ValueError, match="cannot be written"):
        post.bench().repair(execute=True)


def test_a_reworded_plan_ten_times_as_long_takes_about_ten_times_the_work():
    def calls_made(count):
        start = [step(f"s{n}", LOG, {"event": f"event {n}", "detail": f"old {n}"}) for n in range(count)]
        plan = [step(f"t{n}", LOG, {"event": f"event {n}", "detail": f"new {n}"}) for n in reversed(range(count))]
        bench = Workbench(planner=Script([*plan, NAMED]))
        run, events = bench.run([*start, BLANK], True), []
        sys.setprofile(lambda *_: events.append(None))
        try:
            assert bench.repair(flow=run, execute=True).ok
        finally:
            sys.setprofile(None)
        return len(events)

    calls_made(2)  # Imports.
    assert calls_made(250) < 12 * calls_made(25)


@pytest.mark.parametrize(
    ("keys", "is_amber"),
    [({"repeat": 3}, True), ({"save_as": "a.csv"}, True), ({"description": "Log it"}, False), ({"x-team": 7}, False)],
)
def test_an_unknown_key_of_a_step_is_amber_unless_it_only_describes_it(keys, is_amber):
    run = Workbench().run([step("log", LOG, {"event": "a"}, **keys)], execute=True)
    assert (run.status, run.warnings[0].code, run.needs_checking) == ("done", "unknown_key", is_amber)


def test_a_reference_that_is_sent_as_text_is_amber():
    run = Workbench().run([step("now", NOW), step("log", LOG, {"event": "now.result.utc"})], execute=True)
    assert (run.status, run.to_check) == ("done", ["the note on step log"])


@pytest.mark.parametrize("name", ["share_values", "trust_code", "cache"])
def test_the_text_false_switches_nothing_on(name):
    with pytest.raises(ValueError, match=f"{name} takes True or False"):
        Workbench(**{name: "false"})


def test_a_probe_may_say_no_as_numpy_does():
    planner = Script(*([step("a", PUT, {"key": key, "value": 1})] for key in "ab"))
    run = Workbench(planner=planner).repair("note", execute=True, verify=lambda: pd.Series(notes()).sum() == 2)
    assert (run.status, len(run.attempts)) == ("done", 2)
