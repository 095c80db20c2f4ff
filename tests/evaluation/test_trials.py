"""Trials are apart, judged truly, and run only when they must be."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from fake_models import Answer, FakeModel
from flows import NOW, PUT, PYTHON, step
from urirepair_magic import Route, Workbench
from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.frontends.card.evaluation import evaluation_card
from urirepair_magic.frontends.card.evaluation_text import report_text

ECHO, SEND = "test://host/value/query/echo", "mail://host/outbox/command/send"
READ, WRITE, LIST = "file://host/text/query/read", "file://host/text/command/write", "file://host/folder/query/list"
PRICED = {"input_cost_per_token": 0, "output_cost_per_token": 0.001}


def echo(value: int) -> int:
    return value


def echoing(value):
    return json.dumps({"steps": [step("echo", ECHO, {"value": value})]})


def numbers(*values):
    return [{"goal": f"say {value}", "expect": value} for value in values]


def counting_planner():
    asked = []

    def planner(request):
        asked.append(request.goal)
        return echoing(int(request.goal.split()[-1]))

    return planner, asked


def verdicts(report):
    return [trial.verdict for trial in report.trials]


def files(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "cache" not in path.parts and path.suffix != ".lock"
    }


@pytest.fixture
def bench():
    return Workbench(routes=[Route(ECHO, echo)])


def test_a_trial_reads_the_persons_files_and_leaves_them_as_they_were(bench, workspace):
    Path("docs").mkdir()
    Path("docs/a.txt").write_text("mine")
    Path("docs/c.txt").write_text("untouched")
    own = bench.run([step("put", PUT, {"key": "mine", "value": 0})], execute=True)
    before = files(workspace)
    flow = [
        step("first", READ, {"path": "docs/a.txt"}),
        step("over", WRITE, {"path": "docs/a.txt", "text": "theirs"}, depends_on="first"),
        step("new", WRITE, {"path": str(workspace / "docs/b.txt"), "text_from": "first.text"}),
        step("put", PUT, {"key": "a", "value": 1}),
        step("log", "log://host/run/command/write", {"event": "ran"}),
        step("again", READ, {"path_from": "over.path"}),
        step("list", LIST, {"pattern": "docs"}, depends_on=["new", "over"]),
    ]

    def check(run):
        assert json.loads((run.workspace / "notes.json").read_text()) == {"a": 1}
        return (run.workspace / "docs/b.txt").read_text() == "mine" and run.results["again"] == {"text": "theirs"}

    case = {"flow": flow, "expect": ["docs/a.txt", "docs/b.txt", "docs/c.txt"], "check": check}
    report = bench.evaluate([case], {"a": {"allow": ["file://*", "note://*", "log://*"]}}, repeats=2)
    assert [(trial.verdict, trial.detail) for trial in report.trials] == [("right", "")] * 2
    assert (files(workspace), [run.id for run in bench.runs()], bench.repair().id) == (before, [own.id], own.id)


def test_a_folder_of_tables_has_both_the_persons_and_the_trials(bench):
    Path("lake").mkdir()
    Path("lake/a.csv").write_text("n\n1\n")
    flow = [
        step("write", WRITE, {"path": "lake/b.csv", "text": "n\n2\n"}),
        step("read", "table://host/file/query/read", {"path": "lake"}, depends_on="write"),
    ]
    report = bench.evaluate([{"flow": flow, "expect": [1, 2]}], {"a": {"allow": "file://*"}})
    assert (verdicts(report), len(list(Path("lake").iterdir()))) == (["right"], 1)


def test_a_trial_has_its_own_copy_of_a_variable():
    def spoil(table: pd.DataFrame) -> int:
        table["n"] += 1
        return int(table.n.sum())

    table, flow = pd.DataFrame({"n": [1]}), [step("spoil", ECHO, {"table_from": "vars.table"})]
    report = Workbench(routes=[Route(ECHO, spoil)]).evaluate([{"flow": flow, "expect": 2}], None, 2, {"table": table})
    assert (verdicts(report), table.n[0]) == (["right"] * 2, 1)


def test_each_arm_case_and_repeat_is_a_draw_of_its_own_and_replays_from_a_clone(bench, workspace, tmp_path_factory):
    draws = count()
    with FakeModel(lambda body: echoing(next(draws))) as fake:
        arms = {name: {"model": "fake", "base_url": fake.url, "model_options": PRICED} for name in "ab"}
        report = bench.evaluate(numbers(3, 3), arms, repeats=2)
    answers = [report.run(trial.case, trial.arm, trial.repeat).answer for trial in report.trials]
    assert (sorted(answers), verdicts(report).count("right")) == (list(range(8)), 1)
    clone = tmp_path_factory.mktemp("clone")
    shutil.copytree(workspace / "recordings", clone / "recordings")
    replayed = bench.with_options(workspace=clone).evaluate(numbers(3, 3), arms, repeats=2)
    assert (replayed.results.equals(report.results), report.results.cost.min() > 0) == (True, True)
    assert "8 replayed from recordings · no model calls" in report_text(replayed)


def test_only_what_is_new_runs_again(bench):
    planner, asked = counting_planner()
    bench.evaluate(numbers(1, 2), {"a": {"planner": planner}})
    report = bench.evaluate(numbers(0, 1, 2), {"a": {"planner": planner}, "b": {"planner": planner}})
    assert asked[2:] == ["say 0", "say 0", "say 1", "say 2"]
    assert ([report.run(case, "a").answer for case in range(3)], list(report.results.case)) == (
        [0, 1, 2],
        [0, 0, 1, 1, 2, 2],
    )
    bench.with_options(fresh=True).evaluate(numbers(1), {"a": {"planner": planner}})
    assert asked[6:] == ["say 1"]


def test_a_kept_verdict_does_not_outlast_what_it_rests_on(bench):
    def judged(case, routes=(), **variables):
        return verdicts(bench.with_options(routes=routes).evaluate([{"expect": 3, **case}], None, 1, variables))[0]

    total = {"goal": "total n in t.csv"}
    found = [judged(total)]
    for text in ("m\n3\n", "n\n1\n2\n", "n\n1\n5\n"):
        Path("t.csv").write_text(text)
        found.append(judged(total))
    assert [*found, judged(total | {"expect": 6})] == ["refused", "refused", "right", "wrong", "right"]
    assert [judged({"goal": "total n"}, t=pd.DataFrame({"n": [n]})) for n in (3, 4)] == ["right", "wrong"]
    assert [
        judged({"goal": "total n"} | {"check": check}, t=pd.DataFrame({"n": [3]}))
        for check in (lambda run: True, lambda run: False)
    ] == ["right", "wrong"]
    flow = {"flow": [step("get", ECHO)]}
    assert [judged(flow, Route(ECHO, handler)) for handler in (lambda: 3, lambda: 4)] == ["right", "wrong"]
    reading, found = Route(ECHO, lambda: int(Path("n.txt").read_text())), []
    for text in "34":
        Path("n.txt").write_text(text)
        found.append(judged(flow, reading))
    with closing(sqlite3.connect(":memory:")) as shop:
        for statement in ("CREATE TABLE t AS SELECT 3 AS n", "UPDATE t SET n = 4"):
            shop.execute(statement)
            found.append(judged({"goal": "total n"}, shop=shop))
    assert found == ["right", "wrong"] * 2


def test_what_needs_a_grant_is_held_back_and_named(bench):
    sent = []
    bench = bench.with_options(routes=[Route(SEND, lambda: sent.append(1) or 1)])
    plans = {"mail": [step("send", SEND)], "code": [step("sum", PYTHON, {"code": "1"})]}
    arms = {"plain": {}, "starred": {"allow": "*"}, "trusting": {"trust_code": True}}
    report = bench.with_options(planner=lambda request: plans[request.goal]).evaluate(
        [{"goal": goal, "expect": 1} for goal in plans], arms
    )
    assert (verdicts(report), sent) == (["refused", "right", "refused", "refused", "refused", "right"], [1])
    assert f"It needs --allow {SEND}" in report_text(report)
    assert "It needs --trust-code" in evaluation_card(report)
    with pytest.raises(UsageError, match="A trial cannot go on"):
        bench.approve(report.run(0, "plain"))


def test_a_repair_counts_by_its_attempt(bench):
    Path("broken.yaml").write_text("- {uri: test://host/value/query/ecko, payload: {value: 1}}")
    planner, _ = counting_planner()
    report = bench.evaluate(
        [{"flow": "broken.yaml", "expect": 1}, *numbers(2), {"goal": "say 3", "expect": 4}], {"a": {"planner": planner}}
    )
    row = report.summary.loc["a"]
    assert (list(report.results.attempts), row.first_try, row.right, row.wrong_and_green) == (
        [2, 1, 1],
        1 / 3,
        2 / 3,
        1,
    )
    assert "unknown_route: 1 trial in a, of which 1 ended right" in report_text(report)
    assert "Expected 4, and got 3." in evaluation_card(report)


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (
            lambda run: run.results["other"],
            "Not judged, and counted as wrong: 1 trial in default. The check broke with KeyError",
        ),
        (lambda run: None, "returned None"),
        (lambda run: 0.1, "returned 0.1"),
        (lambda run: (one for one in [False]), "generator"),
        (lambda run: sys.exit(1), "SystemExit"),
        (lambda run: "too small", "returned 'too small'"),
        (lambda run: pd.Series([True, False]), "Not judged"),
        (lambda run: (False, "too low"), "too low"),
    ],
)
def test_only_a_plain_yes_of_a_check_is_right(bench, check, said):
    report = bench.evaluate([{"flow": [step("now", NOW)], "check": check}])
    assert (verdicts(report), said in report_text(report)) == (["wrong"], True)


def test_an_outage_counts_in_no_share_and_is_tried_again(bench):
    with FakeModel([echoing(1), Answer("no key", status=401), echoing(5)]) as fake:
        arms = {"a": {"model": "fake", "base_url": fake.url}}
        report = bench.evaluate(numbers(1, 2), arms)
        assert (verdicts(report), report.summary.right["a"], report.status) == (["right", "error"], 1, "incomplete")
        assert "The shares leave out what was not tried" in evaluation_card(report)
        assert (verdicts(bench.evaluate(numbers(1, 2), arms)), len(fake.requests)) == (["right", "wrong"], 3)


def test_one_budget_caps_all_trials_and_a_larger_one_goes_on(bench):
    with FakeModel([echoing(1)]) as fake:
        bench = bench.with_options(model="fake", base_url=fake.url, model_options=PRICED)
        for dollars, calls, status in ((0.04, 2, "limit"), (0.04, 2, "limit"), (1, 5, "done")):
            report = bench.with_options(budget=dollars).evaluate(numbers(*range(5)))
            assert (len(fake.requests), report.status, verdicts(report).count("error")) == (calls, status, 5 - calls)
        unpriced = bench.with_options(budget=1, model_options={}).evaluate(numbers(7))
        assert (len(fake.requests), "price of fake is not known" in unpriced.trials[0].detail) == (5, True)


def test_an_arms_own_budget_counts_against_it(bench):
    with FakeModel(["steps: [{uri: no://such/route/at/all}]", echoing(1)]) as fake:
        arm = {"model": "fake", "base_url": fake.url, "model_options": PRICED, "budget": 0.001}
        assert (verdicts(bench.evaluate(numbers(1), {"a": arm})), len(fake.requests)) == (["refused"], 1)


def test_no_old_answer_fills_in_after_a_fresh_evaluation_was_cut_short(bench):
    with FakeModel([echoing(1)] * 3 + [echoing(2)]) as fake:
        bench = bench.with_options(model="fake", base_url=fake.url, model_options=PRICED)
        assert verdicts(bench.evaluate(numbers(1), repeats=3)) == ["right"] * 3
        assert bench.with_options(fresh=True, budget=0.001).evaluate(numbers(1), repeats=3).status == "limit"
        assert (verdicts(bench.evaluate(numbers(1), repeats=3)), len(fake.requests)) == (["wrong"] * 3, 6)


def test_no_trial_can_list_or_read_the_recordings(bench):
    Path("a.txt").touch()
    with FakeModel([{"steps": [step("list", LIST, {"pattern": "**/*.txt"})]}]) as fake:
        case, arm = {"goal": "list **/*.txt", "expect": ["a.txt"]}, {"model": "fake", "base_url": fake.url}
        assert verdicts(bench.evaluate([case], {"a": arm, "b": arm})) == ["right"] * 2


def test_a_secret_is_masked_in_the_goal_and_in_the_mismatch(bench, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "sk-9f8e7d6c5b4a39281706f5e4d3c2b1a0")
    case = {"goal": f"say {key}", "flow": [step("get", ECHO)], "expect": 1}
    report = Workbench(routes=[Route(ECHO, lambda: "x" * 570 + os.environ["MY_API_KEY"])]).evaluate([case])
    assert key[:6] not in evaluation_card(report) + json.dumps(report.to_dict()) + repr(
        report.run(0, "default").results
    )


def test_a_planner_that_counts_or_draws_is_still_the_same_one(bench):
    class Counting:
        def __init__(self):
            self.calls, self.value = 0, 1

        def __call__(self, request):
            self.calls += 1
            return echoing(self.value)

    planner = Counting()
    for value, calls, verdict in ((1, 1, "right"), (1, 1, "right"), (2, 2, "wrong")):
        planner.value = value
        assert (verdicts(bench.evaluate(numbers(1), {"a": {"planner": planner}})), planner.calls) == ([verdict], calls)


def test_a_kept_verdict_does_not_outlast_the_environment_or_a_checks_file(bench, monkeypatch):
    arm = {"planner": lambda request: echoing(int(os.environ["SAID"]))}
    cases = [*numbers(1), {"flow": [step("now", NOW)], "check": lambda run: not Path("2.flag").exists()}]
    for said, verdict in ("1", "right"), ("2", "wrong"):
        monkeypatch.setenv("SAID", said)
        assert verdicts(bench.evaluate(cases[:1], {"a": arm})) == [verdict]
        Path(f"{said}.flag").touch()
        assert verdicts(bench.evaluate(cases[1:])) == [verdict]


def test_jobs_leave_a_sqlite_connection_on_its_thread(bench):
    with closing(sqlite3.connect(":memory:")) as shop:
        shop.execute("CREATE TABLE t AS SELECT 3 AS n")
        assert verdicts(bench.evaluate([{"goal": "total n", "expect": 3}], None, 2, {"shop": shop}, 2)) == ["right"] * 2


def test_jobs_overlap_and_progress_counts_them(bench):
    meeting, news = threading.Barrier(3, timeout=30), []

    def planner(request):
        meeting.wait()
        return echoing(int(request.goal.split()[-1]))

    report = bench.with_options(planner=planner, progress=news.append).evaluate(numbers(*range(6)), jobs=3)
    assert (verdicts(report), [(one.done, one.total) for one in news]) == (["right"] * 6, [(n, 6) for n in range(7)])


STOPPING = """
import os, sys
from urirepair_magic import Workbench

def planner(request):
    print(request.goal, flush=True)
    return [{"uri": "time://host/clock/query/now"}]

def stop(news):
    if news.done == 2 and sys.argv[1:]:
        os.kill(os.getpid(), int(sys.argv[1]))

print(Workbench(planner=planner, progress=stop).evaluate([{"goal": goal, "check": bool} for goal in "0123"]).status)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "ending"), [(signal.SIGINT, ["interrupted"]), (signal.SIGKILL, [])])
def test_it_goes_on_after_an_interrupt_or_a_kill(stop, ending):
    Path("stopping.py").write_text(STOPPING)

    def printed(*arguments):
        return subprocess.run(
            [sys.executable, "stopping.py", *arguments], capture_output=True, text=True
        ).stdout.split()

    assert (printed(str(int(stop))), printed()) == (["0", "1", *ending], ["2", "3", "done"])


def test_an_interrupt_inside_a_trial_stops_the_others_too(bench):
    def planner(request):
        if request.goal == "say 1":
            raise KeyboardInterrupt
        return echoing(0)

    report = bench.with_options(planner=planner).evaluate(numbers(0, 1, 2))
    assert (report.status, verdicts(report)) == ("interrupted", ["right", "error", "error"])


@pytest.mark.parametrize(("reply", "verdict"), [("No idea", "refused"), (Answer("Bad key", status=401), "error")])
def test_rows_that_a_model_cannot_label_count_against_it_and_an_outage_does_not(reply, verdict):
    payload = {"table": [{"text": "tea"}], "prompt": "{text}", "schema": {"properties": {"happy": {"type": "boolean"}}}}
    case = {"flow": {"steps": [step("label", "llm://host/table/command/map", payload)]}, "expect": True}
    with FakeModel([reply]) as fake:
        report = Workbench(model="fake", base_url=fake.url, allow="llm://*").evaluate([case])
    assert report.results.verdict.tolist() == [verdict]
