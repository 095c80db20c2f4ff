"""Inputs on which a repair could end green over a wrong result, each with the right one."""

import json
import os
import shutil
import smtplib
import sqlite3
import sys
from decimal import Decimal
from enum import Enum
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image

from flows import GET, LOG, LOOK, NOW, PUT, SEND, Script, Spy, codes, failing, logged, notes, statuses, step
from urirepair_magic import Route, Workbench
from urirepair_magic.cli import main

LIST, READ = "file://host/folder/query/list", "file://host/text/query/read"
WRITE = "file://host/text/command/write"
READ_TABLE, SQL, EXPORT = (
    "table://host/file/query/read",
    "table://host/sql/query/run",
    "table://host/file/command/write",
)
HOLDS, SMS = "bank://host/balance/assertion/holds", "sms://host/message/command/send"


class Post:
    """A mail route and its sibling. They refuse a bare name, and everything while the file `down` exists."""

    def __init__(self):
        self.sent = []

    def mail(self, to: str, text: str = "hi"):
        if Path("down").exists():
            raise RuntimeError("the server is down")
        if "@" not in to:
            raise ValueError(f"{to!r} is no address")
        self.sent.append((to, text))

    def bench(self, *answers, routes=(), **options):
        planner = Script(*answers) if answers else "auto"
        own = [Route(SEND, self.mail), Route(SMS, self.mail), *routes]
        return Workbench(routes=own, planner=planner, **{"allow": "*", **options})


@pytest.fixture
def post():
    return Post()


def mail(name, to, text="hi", **options):
    return step(name, SEND, {"to": to, "text": text}, **options)


def mail_each(**options):
    return step("each", SEND, {"to_from": "item"}, for_each="vars.people", **options)


def addresses(count):
    return [f"p{number}@x.org" for number in range(count)]


@pytest.fixture
def damaged_folder():
    Path("in").mkdir()
    for name, content in {"a": b"n\n1\n", "b": b"n\n\xff\xfe2\n", "c": b"n\n3\n"}.items():
        Path(f"in/{name}.csv").write_bytes(content)
    bench = Workbench(allow="*")
    steps = [
        step("files", LIST, {"pattern": "in/*.csv"}),
        step("read", READ_TABLE, {"path_from": "item"}, for_each="files.result.paths", catch="continue"),
        step("all", SQL, {"sql": "SELECT n FROM t ORDER BY n", "t_from": "read.result"}),
        step("export", EXPORT, {"path": "out.csv", "table_from": "all.result"}),
    ]
    assert (bench.run(steps, execute=True).status, exported()) == ("failed", [1, 3])
    return bench


def exported():
    return list(pd.read_csv("out.csv").n)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_mended_file_makes_the_table_whole_and_its_export_out_of_date(damaged_folder, restarted):
    bench = Workbench() if restarted else damaged_folder
    Path("in/b.csv").write_text("n\n2\n")
    run = bench.repair(execute=True)
    assert (run.status, list(run.results["all"].n), exported()) == ("needs_approval", [1, 2, 3], [1, 3])
    assert "out of date" in run.problems[0].message
    bench = Workbench() if restarted else bench
    assert (bench.approve(bench.runs()[-1]).status, exported()) == ("done", [1, 2, 3])


@pytest.mark.parametrize("restarted", [False, True])
def test_a_deleted_file_is_gone_from_the_listing(damaged_folder, restarted):
    Path("in/b.csv").unlink()
    run = (Workbench() if restarted else damaged_folder).repair(execute=True)
    assert (run.status, statuses(run)["export"], exported()) == ("done", "reused", [1, 3])


def write_database(text):
    with sqlite3.connect("it.db") as database:
        database.executescript(f"DROP TABLE IF EXISTS t; CREATE TABLE t (x); INSERT INTO t VALUES ('{text}')")
    database.close()


def read_database():
    database = sqlite3.connect("it.db")
    [(text,)] = database.execute("SELECT x FROM t")
    database.close()
    return text


def write_parquet(text):
    Path("parts").mkdir(exist_ok=True)
    pd.DataFrame({"x": [text]}).to_parquet("parts/it.parquet")


FRAME = pd.DataFrame({"x": ["old"]})
SOURCES = {
    "a file": (READ, {"path": "it.txt"}, None, "it.result.text", Path("it.txt").write_text),
    "a note": (
        GET,
        {"key": "k"},
        None,
        "it.result.value",
        lambda x: Path("notes.json").write_text(json.dumps({"k": x})),
    ),
    "a frame in place": (LOOK, {"t_from": "vars.t"}, lambda t: t.x[0], "it", lambda x: FRAME.update({"x": [x]})),
    "a global frame": (LOOK, {}, lambda: FRAME.x[0], "it", lambda x: FRAME.update({"x": [x]})),
    "a file that it opens": (LOOK, {}, lambda: Path("it.txt").read_text(), "it", Path("it.txt").write_text),
    "a database": (LOOK, {}, read_database, "it", write_database),
    "a named file": (LOOK, {"p": "parts/it.parquet"}, lambda p: pd.read_parquet(p).x[0], "it", write_parquet),
    "a named folder": (LOOK, {"p": "parts"}, lambda p: pd.read_parquet(p).x[0], "it", write_parquet),
    "an image": (
        LOOK,
        {"p": "it.png"},
        lambda p: "old" if Image.open(p).convert("L").width == 1 else "new",
        "it",
        lambda x: Image.new("L", (1 if x == "old" else 2, 1)).save("it.png"),
    ),
}


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("source", SOURCES)
def test_an_input_that_was_edited_is_read_again_and_no_other(post, source, edited):
    uri, payload, handler, reference, write = SOURCES[source]
    bench = post.bench(routes=[Route(LOOK, handler)] if handler else [])
    send = step("send", SEND, {"to": "a@x.org", "text_from": reference})
    write("old")
    Path("down").touch()
    bench.run([step("it", uri, payload), step("log", LOG, {"event": "read"}), send], True, {"t": FRAME})
    Path("down").unlink()
    if edited:
        write("new")
    run = bench.repair(execute=True)
    assert (run.status, logged(), post.sent) == ("done", ["read"], [("a@x.org", "new" if edited else "old")])
    assert statuses(run)["it"] == ("done" if edited else "reused")


@pytest.mark.parametrize("kept_in", ["the assertion", "a volatile query"])
def test_an_assertion_is_asked_again_before_a_pending_command(post, monkeypatch, kept_in):
    def balance():
        return int(os.environ["BALANCE"])

    routes = [Route(HOLDS, lambda n=None: (balance() if n is None else n) >= 100), Route(LOOK, balance, volatile=True)]
    check = step("check", HOLDS, {} if kept_in == "the assertion" else {"n_from": "balance"})
    monkeypatch.setenv("BALANCE", "100")
    Path("down").touch()
    post.bench(routes=routes).run([step("balance", LOOK), check, mail("pay", "a@x.org")], True)
    monkeypatch.setenv("BALANCE", "5")
    Path("down").unlink()
    run = post.bench(routes=routes).repair(execute=True)
    assert (run.status, run.problems[0].step, post.sent) == ("failed", "check", [])


def test_an_assertion_that_the_flows_own_command_has_undone_can_be_let_stand(post):
    bench = post.bench([ANN, mail("b", "bob@x.org", "Hi Bob")], routes=[Route(HOLDS, lambda: not post.sent)])
    run = bench.repair(flow=[step("check", HOLDS), ANN, BOB], execute=True)
    assert (run.status, run.problems[0].step, len(post.sent)) == ("failed", "check", 1)
    with pytest.raises(ValueError, match="Nothing waits"):
        bench.approve(run)
    assert (bench.approve(run, assume_done=True).status, len(post.sent)) == ("done", 2)


@pytest.mark.parametrize(
    "start", [[mail_each(limit=2)], [step("check", HOLDS), {**mail_each(), "for_each": "vars.two"}]]
)
def test_a_later_round_does_not_shed_a_persons_limit_or_assertion(post, start):
    plan = step("more", SEND, {"to_from": "item", "text": "again"}, for_each="vars.people")
    bench, variables = (
        post.bench(plan, routes=[Route(HOLDS, lambda: True)]),
        {"people": addresses(50), "two": addresses(2)},
    )
    run = bench.repair(flow=start, execute=True, variables=variables, verify=lambda: False)
    assert (run.status, len(post.sent)) == ("needs_approval", 2)


def test_a_persons_commands_keep_their_order(post):
    assert post.bench([ANN, mail("b", "bob@x.org", "Hi Bob")]).repair(flow=[BOB, ANN], execute=True).ok
    assert [to for to, _ in post.sent] == ["bob@x.org", "ann@x.org"]


LIMITED = f"- id: each\n  uri: {SEND}\n  for_each: vars.people\n  limit: 2\n  payload: {{to_from: item}}\n"


@pytest.mark.parametrize("plan", [mail_each(), mail_each(limit=50), {**mail_each(), "id": "renamed"}])
@pytest.mark.parametrize(
    "text",
    [
        LIMITED.replace("/send", "/deliver"),
        LIMITED + "  for_each: vars.people\n",
        LIMITED + "  limit: 2\n",
        LIMITED.replace("item}", "item, to_from: item}"),
        f"{{uri: {SEND}, for_each: vars.people, limit: 2, payload: {{to_from: item}}, limit: 3}}",
    ],
)
def test_a_limit_outlives_any_fault_in_its_flow(post, text, plan):
    run = post.bench([plan]).repair(flow=text, execute=True, variables={"people": addresses(50)})
    assert (run.status, len(post.sent)) == ("done", 2)


ANN, BOB = mail("a", "ann@x.org", "Hi Ann"), mail("b", "bob", "Hi Bob")


@pytest.mark.parametrize("loop", ["repair", "agent", "patch"])
def test_a_plan_that_swaps_and_rewords_two_commands_waits(post, loop):
    plan = [mail("a", "bob@x.org", "Hello Bob"), mail("b", "ann@x.org", "Hello Ann")]
    run = post.bench(plan).repair(flow=[ANN, BOB], execute=True, loop=loop)
    assert (run.status, post.sent) == ("needs_approval", [("ann@x.org", "Hi Ann")])
    assert [effect["payload"]["to"] for effect in run.effects] == ["bob@x.org"]


@pytest.mark.parametrize("loop", ["repair", "agent", "patch"])
def test_a_planners_rewording_of_a_finished_command_is_discarded(post, loop):
    plan = [mail("y", "bob@x.org", "Hi Bob"), mail("x", "ann@x.org", "Hello Ann")]
    run = post.bench(plan).repair(flow=[ANN, BOB], execute=True, loop=loop)
    assert (run.status, post.sent) == ("done", [("ann@x.org", "Hi Ann"), ("bob@x.org", "Hi Bob")])
    assert loop == "agent" or [warning.code for warning in run.warnings] == ["reworded"]


BLANK, NAMED = step("n", PUT, {"key": "", "value": 1}), step("n", PUT, {"key": "k", "value": 1})
QUOTE = step("q", LOOK, {"of": "gold"})
TELL = step("t", SEND, {"to": "a@x.org", "text_from": "q.result"})
FOR_QUOTED = {**mail_each(), "for_each": "q.result"}
OVERREACH = {
    "copies a pending command": ([BLANK, ANN], [NAMED, ANN, {**ANN, "id": "again"}]),
    "copies it, reworded": ([BLANK, ANN], [NAMED, ANN, mail("again", "ann@x.org", "Again")]),
    "copies it to a sibling route": ([BLANK, ANN], [NAMED, ANN, {**ANN, "id": "again", "uri": SMS}]),
    "moves it to a sibling route": ([BLANK, ANN], [NAMED, {**ANN, "uri": SMS}]),
    "turns it into a for_each": ([BLANK, ANN], [NAMED, {**ANN, "for_each": "vars.people"}]),
    "turns a for_each into one": ([BLANK, mail_each()], [NAMED, mail("each", "p0@x.org")]),
    "loops over another list": ([BLANK, mail_each()], [NAMED, {**mail_each(), "for_each": "vars.others"}]),
    "puts a literal for item": ([BLANK, mail_each()], [NAMED, {**mail_each(), "payload": {"to": "p0@x.org"}}]),
    "changes an unblamed literal": ([BOB], [mail("b", "bob@x.org", "You are fired")]),
    "moves a finished one to a sibling route": ([ANN, BLANK], [{**ANN, "uri": SMS}, NAMED]),
    "moves, renames and rewords it": ([ANN, BLANK], [step("x", SMS, {"to": "Ann@x.org", "text": "Yo"}), NAMED]),
    "merges a finished one into the failing one": ([ANN, BOB], [mail("b", "ann@x.org, bob@x.org", "Hi Bob")]),
    "has SQL invent it": ([QUOTE, TELL], [step("q", SQL, {"sql": "SELECT 1900"}), TELL]),
    "changes what a command reads": ([BLANK, QUOTE, TELL], [NAMED, step("q", LOOK, {"of": "tin"}), TELL]),
    "widens its list": ([BLANK, QUOTE, FOR_QUOTED], [NAMED, step("q", LOOK, {"of": "all"}), FOR_QUOTED]),
    "only reorders commands": ([BOB, ANN], [ANN, BOB]),
    "invents the value": ([QUOTE, TELL], [step("q", NOW), mail("t", "a@x.org", "1900")]),
    "reads the clock for it": (
        [QUOTE, TELL],
        [step("q", NOW), step("t", SEND, {"to": "a@x.org", "text_from": "q.utc"})],
    ),
}


@pytest.mark.parametrize("how", OVERREACH)
def test_a_plan_that_needs_more_than_the_problem_allows_waits(post, how):
    start, plan = OVERREACH[how]
    bench = post.bench(plan, routes=[Spy(LOOK, failing(ValueError("no quote"))).route])
    run = bench.repair(flow=start, execute=True, variables={"people": addresses(3), "others": addresses(9)})
    assert (run.status, notes()) == ("needs_approval", {})
    assert post.sent == ([("ann@x.org", "Hi Ann")] if start[0] is ANN else [])
    assert SEND in str(run.effects) or SMS in str(run.effects)


@pytest.mark.parametrize("name", ["login", "other"])
@pytest.mark.parametrize("uri", ["auth://host/login/command/start", "shop://host/catalog/command/publish"])
def test_a_log_line_does_not_stand_in_for_an_unknown_route(post, uri, name):
    run = post.bench(step(name, LOG, {"event": "done"})).repair(flow=step("login", uri), execute=True)
    assert (codes(run), logged()) == (["dropped_step"], [])


@pytest.mark.parametrize(
    "check",
    [
        {"uri": "bank://host/balance/assertion/is_at_least"},
        {"uri": "bank://host/ballance/asertion/hold_s_"},
        {"uri": "bank://host/funds/assertion/holds"},
        {"payload": {"n": 5, "least": 100, "note": "keep", "unit": "EUR"}},
    ],
)
def test_a_faulty_assertion_keeps_its_floor(post, check):
    start = [{**step("check", HOLDS, {"n": 5, "least": 100}), **check}, ANN]
    plan = [step("check", HOLDS, {"n": 5, "least": 0}), ANN]
    run = post.bench(plan, routes=[Route(HOLDS, lambda n, least: n >= least)]).repair(flow=start, execute=True)
    assert (run.ok, post.sent) == (False, [])
    assert run.flow["steps"][0]["payload"] == {"n": 5, "least": 100}


@pytest.mark.parametrize(
    "verdict",
    [
        (False, "too low"),
        (0, "too low"),
        {"valid": False},
        {"checks": {"total": False}},
        {"passed": None},
        {"passed": [True, False]},
        {"error": "no such account"},
        [False],
        [True, False],
        float("nan"),
        Decimal("NaN"),
        pd.NA,
        "False",
        {"valid": 0},
        SimpleNamespace(valid=False),
        [pd.Series([True, False])],
        bool,
    ],
    ids=repr,
)
def test_an_assertion_that_may_mean_no_does_not_pass(post, verdict):
    run = post.bench(routes=[Route(HOLDS, lambda: verdict)]).run([step("check", HOLDS), ANN], True)
    assert (codes(run), post.sent) == (["step_failed"], [])


@pytest.mark.parametrize(
    "verdict", [True, None, 3, "fine", (True, "enough"), (True, {"twins": False}), [True], {"valid": True}, {"rows": 0}]
)
def test_other_true_values_pass(verdict):
    assert Workbench(routes=[Route(HOLDS, lambda: verdict)]).run(step("check", HOLDS), True).ok


@pytest.mark.parametrize(
    ("typed", "field"),
    [("append", "text"), ("dry_run", "confirm"), ("amount_cents", "amount_dollars"), ("exclude", "include")],
)
def test_a_field_that_may_mean_something_else_is_only_offered(typed, field):
    schema = {"type": "object", "properties": {"path": {}, field: {}}, "required": ["path", field]}
    spy = Spy(SEND, input_schema=schema)
    bench = Workbench(routes=[spy.route], allow="*")
    run = bench.repair(flow=step("a", SEND, {"path": "diary.txt", typed: "x"}), execute=True)
    assert (run.status, spy.calls) == ("needs_approval", [])
    assert f"{typed!r} is taken to mean {field!r}" in run.problems[0].message
    assert (bench.repair(execute=True).status, spy.calls) == ("needs_approval", [])
    assert (bench.approve(bench.runs()[-1]).status, spy.calls) == ("done", [{"path": "diary.txt", field: "x"}])


def test_a_field_that_plainly_means_the_missing_one_is_mended_unasked(bench):
    steps = [step("a", PUT, {"name": "k", "value": 1}), step("b", LOG, {"message": "saved"})]
    assert (bench.repair(flow=steps, execute=True).status, notes(), logged()) == ("done", {"k": 1}, ["saved"])


def visit(country: Enum("Country", {"AT": "Austria", "PL": "Poland"})):
    return country.value


@pytest.fixture
def named_data():
    Path("report_jun.txt").write_text("June")
    Path("notes.json").write_text(json.dumps({"unpaid_total": 1, "client_b": 2}))
    table = pd.DataFrame({"sales_mtd": [1], "revenue": [2]})
    return lambda first: Workbench(routes=[Route(LOOK, visit)]).repair(
        flow=[first, step("log", LOG, {"event": "after"})], execute=True, variables={"t": table}
    )


@pytest.mark.parametrize(
    ("uri", "payload", "status"),
    [
        (READ, {"path": "report_jul.txt"}, "needs_approval"),
        (GET, {"key": "paid_total"}, "needs_approval"),
        (GET, {"key": "client_a"}, "failed"),
        (SQL, {"sql": "SELECT sales_ytd FROM t", "t_from": "vars.t"}, "needs_approval"),
        (LOOK, {"country": "Australia"}, "needs_approval"),
        (READ, {"path": "reprot_jun.txt"}, "done"),
        (GET, {"key": "Client B"}, "done"),
        (SQL, {"sql": "SELECT revnue FROM t", "t_from": "vars.t"}, "done"),
        (LOOK, {"country": "poland"}, "done"),
    ],
)
def test_a_name_in_the_data_is_swapped_only_for_a_plain_typo(named_data, uri, payload, status):
    run = named_data(step("first", uri, payload))
    assert (run.status, logged()) == (status, ["after"] * (status == "done"))


def test_a_guess_gives_way_once_the_missing_file_is_there(named_data):
    named_data(step("first", READ, {"path": "report_jul.txt"}))
    Path("report_jul.txt").write_text("July")
    assert Workbench().repair(execute=True).results["first"] == {"text": "July"}


CONDITIONS = ["if: false", "enabled: false", "skip: true", "Disabled: yes", "wehn: no"]


@pytest.mark.parametrize("fault", ["", "payload: {}\n"])
@pytest.mark.parametrize("loop", ["repair", "agent", "patch"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_command_with_a_condition_does_not_run(post, condition, loop, fault):
    text = f"id: a\nuri: {SEND}\npayload: {{to: ann@x.org, text: Hi Ann}}\n{condition}\n{fault}"
    run = post.bench([ANN]).repair(flow=text, execute=True, loop=loop)
    assert (run.status, post.sent) == ("failed", [])


@pytest.mark.parametrize("switch", [{"enabled": True}, {"skip": False}, {"owner": "me"}])
def test_a_command_that_is_switched_on_runs(post, switch):
    assert (post.bench().run({**ANN, **switch}, True).status, len(post.sent)) == ("done", 1)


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
    assert bench.repair(execute=True).results["sum"] == 10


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
