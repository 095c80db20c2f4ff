"""A command that has done its work and then slips is sent again only when a person asks."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
import yaml

from flows import LOOK, NOW, SEND, Script, statuses, step
from posting import SMS, action
from urirepair_magic import Route, Workbench

SLIPS = {
    "a key that is also a field": lambda: {}["to"],
    "an attribute": lambda: "ok".status,
    "a reply that is no number": lambda: int("ok"),
    "a reply that is no JSON": lambda: json.loads("ok"),
    "a library that reads the reply": lambda: yaml.safe_load("a: b: c"),
    "a receipt": lambda: Path("receipts/1.txt").write_text("ok"),
}


def slipping(slip, *plans):
    """The charges, and a bench whose commands slip until the file `mended` exists."""
    charges = []

    def charge(to: str, text: str = "Hi"):
        charges.append(to)
        return Path("mended").exists() or slip()

    planner = Script(*plans) if plans else "auto"
    return charges, Workbench(routes=[Route(SEND, charge), Route(SMS, charge)], allow="*", planner=planner)


@pytest.mark.parametrize("slip", SLIPS.values(), ids=SLIPS)
@pytest.mark.parametrize("option", [{"retry": {"max": 2, "on": "Exception"}}, {"fallback": SMS}, {"degrade": "now"}])
def test_no_option_of_its_step_sends_it_again_or_hides_it(slip, option):
    charges, bench = slipping(slip)
    run = bench.run([step("now", NOW), step("pay", SEND, {"to": "ann"}, **option)], execute=True)
    assert (run.status, charges, [warning.code for warning in run.warnings]) == ("failed", ["ann"], ["may_repeat"])


@pytest.mark.parametrize("loop", ["repair", "agent", "patch"])
def test_no_loop_sends_it_again_and_a_person_needs_no_approval_to(loop):
    plans = [[step("pay", SEND, {"to": to})] for to in ("ann", "Ann", "ann@x.org")]
    charges, bench = slipping(SLIPS["a key that is also a field"], *plans)
    run = bench.repair("charge ann", execute=True, loop=loop)
    assert (run.status, charges) == ("failed", ["ann"])
    assert len(bench.repair(execute=True).attempts) > len(run.attempts)
    assert len(charges) == 2


def test_a_planner_mends_its_payload_once_a_person_asks():
    charges, bench = slipping(lambda: {"ann@x.org": True}[charges[-1]], [{"id": "pay", **action("ann@x.org")}])
    assert bench.repair(flow=[{"id": "pay", **action("ann")}], execute=True).status == "failed"
    run = bench.repair(execute=True)
    assert (run.status, run.needs_checking, charges) == ("done", True, ["ann", "ann@x.org"])


def refuse():
    raise ValueError("The card has expired")


@pytest.mark.parametrize("refusal", [refuse, lambda: sqlite3.connect(":memory:").execute("DELETE FROM nothing")])
def test_a_refusal_is_no_slip(refusal):
    charges, bench = slipping(refusal)
    run = bench.run([step("pay", SEND, {"to": "ann"}, retry={"max": 1, "on": "Exception"})], execute=True)
    assert (charges, run.warnings) == (["ann", "ann"], [])


def test_after_a_kill_before_any_card_it_waits(workspace, tmp_path_factory, monkeypatch):
    killed = tmp_path_factory.mktemp("killed") / "workspace"
    routes = [Route(SEND, SLIPS["an attribute"]), Route(LOOK, lambda: shutil.copytree(workspace, killed))]
    Workbench(routes=routes, allow="*").run([step("pay", SEND, catch="continue"), step("copy", LOOK)], execute=True)
    monkeypatch.chdir(killed)
    run = Workbench(routes=[routes[0], Route(LOOK, lambda: 1)]).repair(execute=True)
    assert (run.status, statuses(run)["pay"]) == ("needs_approval", "unknown")
