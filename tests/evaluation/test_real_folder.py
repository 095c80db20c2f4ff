"""A person's code works in the real folder. Where that would give a false verdict, the trial is an error."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest

from flows import NOW, PUT, PYTHON, step
from urirepair_magic import Route, Workbench

QUERY, COMMAND = "test://host/file/query/look", "test://host/file/command/use"
WRITE = step("write", "file://host/text/command/write", {"path": "out/sums_1.csv", "text": "n\n2\n"})
UNSEEN = "cannot see this trial's own"
LEFT = "which your code has changed in another trial"


def trials(cases, routes=(), repeats=1, **arm):
    bench = Workbench(routes=routes, allow="*", trust_code=True)
    return bench.evaluate(cases, {"a": arm}, repeats).trials


def verdicts(*given, **named):
    return [trial.verdict for trial in trials(*given, **named)]


@pytest.mark.parametrize("has_old", [False, True])
@pytest.mark.parametrize("uri", [QUERY, COMMAND])
@pytest.mark.parametrize(
    "look",
    [
        lambda name: Path("out/sums_1.csv").read_text(),
        lambda name: Path(f"out/{name}_{len([name])}.csv").exists(),
        lambda name: list(Path().rglob("*.csv")),
        lambda name: duckdb.sql("FROM 'out/*.csv'").fetchall(),
        lambda name: subprocess.call([sys.executable, "-Sc", "", "out/sums_1.csv"]),
    ],
    ids=["open", "exists", "list", "DuckDB", "a program"],
)
def test_a_route_that_misses_the_trials_file_is_an_error(look, uri, has_old):
    if has_old:
        Path("out").mkdir()
        Path("out/sums_1.csv").write_text("n\n1\n")
    flow = [WRITE, step("look", uri, {"name": "sums"}, depends_on="write")]
    [trial] = trials([{"flow": flow, "check": bool}], [Route(uri, look)])
    assert (trial.verdict, trial.attempts) == ("error", 1)
    assert f"{uri} works in the real folder, and {UNSEEN} out/sums_1.csv" in trial.detail


def test_code_and_a_check_that_miss_the_trials_file_are_errors():
    code = step("code", PYTHON, {"code": "open('out/sums_1.csv').read()"}, depends_on="write")
    cases = [
        {"flow": [WRITE, code], "check": bool},
        {"flow": [WRITE], "check": lambda run: Path("out/sums_1.csv").exists()},
        {"flow": [WRITE], "check": lambda run: (run.workspace / "out/sums_1.csv").exists()},
    ]
    assert [(one.verdict, UNSEEN in one.detail) for one in trials(cases)] == [("error", True)] * 2 + [("right", False)]


@pytest.mark.parametrize(("has_old", "first"), [(False, PUT), (True, PUT), (True, NOW)])
def test_a_verify_function_that_reads_the_real_notes_is_an_error(has_old, first):
    def has_report():
        return Path("notes.json").exists() and "report" in json.loads(Path("notes.json").read_text())

    if has_old:
        Path("notes.json").write_text('{"report": 0}')
    flow = [step("first", first, {"key": "report", "value": 1} if first == PUT else {})]
    [trial] = trials([{"flow": flow, "check": bool}], verify=has_report)
    assert (trial.verdict, trial.attempts, f"{UNSEEN} notes.json" in trial.detail) == ("error", 1, True)


def test_code_that_leaves_the_trials_files_alone_is_judged():
    def send(attachment, /):
        return attachment

    Path("rates.txt").write_text("2")
    flow = [
        WRITE,
        step("put", PUT, {"key": "a", "value": 1}),
        step("send", COMMAND, {"attachment_from": "write.path"}),
        step("look", QUERY, depends_on="send"),
    ]
    routes = [Route(COMMAND, send), Route(QUERY, lambda: Path("rates.txt").exists() and 2)]
    assert verdicts([{"flow": flow, "expect": 2}], routes, 2, verify=lambda: True) == ["right"] * 2


@pytest.mark.parametrize(
    "save", [lambda: Path("saved.csv").write_text("n\n1\n"), lambda: pl.DataFrame({"n": [1]}).write_csv("saved.csv")]
)
def test_a_file_that_another_trial_has_left_earns_no_verdict_now_or_later(save):
    flows = [
        [step("save", COMMAND)],
        [step("save", COMMAND)],
        [step("idle", NOW)],
        [step("read", "file://host/text/query/read", {"path": "saved.csv"})],
    ]
    cases = [{"flow": flow, "check": lambda run: Path("saved.csv").exists()} for flow in flows]
    found = trials(cases, routes := [Route(COMMAND, save)])
    assert [(one.verdict, LEFT in one.detail) for one in found] == [("right", False)] * 2 + [("error", True)] * 2
    assert verdicts(cases[2:], routes) == ["error"] * 2
    Path("saved.csv").unlink()
    assert verdicts(cases[2:], routes) == ["wrong", "refused"]


def add_a_line():
    with Path("lines.txt").open("a") as file:
        file.write("one\n")
    return len(Path("lines.txt").read_text().split())


def add_a_row():
    with closing(sqlite3.connect("shop.db")) as shop, shop:
        shop.execute("CREATE TABLE IF NOT EXISTS t (n)")
        return shop.execute("INSERT INTO t VALUES (1)").lastrowid


def use_a_file_up():
    return int(Path("inbox.txt").is_file() and not os.remove("inbox.txt"))  # noqa: PTH107


@pytest.mark.parametrize("change", [add_a_line, add_a_row, use_a_file_up])
def test_a_command_that_goes_on_from_the_trial_before_is_an_error(change):
    Path("inbox.txt").touch()
    found = verdicts([{"flow": [step("change", COMMAND)], "expect": 1}], [Route(COMMAND, change)], 3)
    assert found == ["right", "error", "error"]


def test_an_async_command_is_watched_among_several_jobs():
    async def look():
        return Path("out/sums_1.csv").read_text()

    Path("out").mkdir()
    Path("out/sums_1.csv").write_text("old")
    cases = [{"flow": [*first, step("look", COMMAND)], "expect": "old"} for first in ([WRITE], [])]
    report = Workbench(routes=[Route(COMMAND, look)], allow="*").evaluate(cases, repeats=2, jobs=4)
    assert [trial.verdict for trial in report.trials] == ["error", "error", "right", "right"]


def test_a_log_and_a_hidden_cache_change_no_verdict():
    def work():
        with Path("calls.txt").open("a") as log:
            log.write("called\n")
        Path(".cache").touch()
        return len(Path(".cache").read_text())

    assert verdicts([{"flow": [step("work", COMMAND)], "expect": 0}], [Route(COMMAND, work)], 2) == ["right"] * 2


def test_a_kept_verdict_does_not_outlast_a_file_of_a_command_or_of_verify():
    def read():
        return Path("n.txt").read_text() == "1"

    found = []
    for text in "12":
        Path("n.txt").write_text(text)
        found += verdicts([{"flow": [step("read", COMMAND)], "expect": True}], [Route(COMMAND, read)])
        found += verdicts([{"flow": [step("now", NOW)], "check": bool}], verify=read, tries=1)
    assert found == ["right", "right", "wrong", "refused"]


@pytest.mark.parametrize(
    "work",
    [
        lambda: pl.read_csv("data/sums_1.csv").write_csv("clean.csv"),
        lambda: duckdb.sql("SELECT n AS out FROM 'data/sums_1.csv'").fetchall(),
        lambda: duckdb.sql("FROM 'data/*.csv'").fetchall(),
    ],
    ids=["it only writes it", "another folder's", "another folder's pattern"],
)
def test_a_file_that_only_resembles_what_a_function_reads_is_no_error(work):
    Path("data").mkdir()
    Path("data/sums_1.csv").write_text("n\n1\n")
    flow = [WRITE, step("work", QUERY, depends_on="write")]
    assert verdicts([{"flow": flow, "check": bool}], [Route(QUERY, work)], 2) == ["right"] * 2
