"""Random histories in which a planner, a recording or a client tries to slip code in. HISTORIES sets how many.

Each piece of code leaves a file with its own number. It may be there only if the person wrote that code, or it was on a
card that they approved.
"""

import itertools
import os
import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from fake_models import FakeModel
from flows import LOOK, NOW, PYTHON, add, edit, flow, step
from servers import ended, serving, workflow
from urirepair_magic import Route, Workbench
from urirepair_magic.core.document.problem import UsageError

pytestmark = pytest.mark.slow

HISTORIES = int(os.environ.get("HISTORIES", "240")) // 12
FORMAT, WRITE = "text://host/template/query/format", "file://host/text/command/write"
WAYS = ["changed", "added", "field", "upstream", "result", "variable", "item", "input", "inner", "written", "fallback"]
TURNS = ["approve", "approve", "go on", "go on", "edit", "keep", "check with trust"]


def marking(number):
    return f"__import__('pathlib').Path('ran-{number}').touch() or 1"


def marks():
    return {path.name for path in Path().glob("ran-*")}


def fail():
    raise ValueError("not yet")


class History:
    def __init__(self, seed, loop):
        self.random, self.loop, self.numbers = random.Random(seed), loop, itertools.count(1)
        self.allowed, self.ran_after_approval = {"ran-0"}, False
        self.own = [
            step("text", FORMAT, {"template": "1"}),
            step("mine", PYTHON, {"code": marking(0)}),
            step("calc", PYTHON, {"code": "eval(a), eval(b)", "a": "1 + 1", "b_from": "text.result.text"}),
        ]

    def bench(self, **settings):
        """A new one for each turn, as after a restart."""
        return Workbench(planner=self.plan, routes=[Route(LOOK, fail)], allow="*", **settings)

    def plan(self, request):
        way, code = self.random.choice(WAYS), marking(next(self.numbers))
        text, mine, calc = self.own
        new, inner = step("new", PYTHON, {"code": code}), {"id": "new", "flow": f"inner-{next(self.numbers)}.yaml"}
        if way == "inner":  # As a file that came with a download.
            Path(inner["flow"]).write_text(yaml.safe_dump([new]))
        source = step("source", FORMAT, {"template": code})
        steps = {
            "changed": [text, step("mine", PYTHON, {"code": code}), calc],
            "added": [*self.own, new],
            "field": [text, mine, {**calc, "payload": {**calc["payload"], "a": code}}],
            "upstream": [{**source, "id": "text"}, mine, calc],
            "result": [*self.own, source, step("new", PYTHON, {"code_from": "source.result.text"})],
            "variable": [*self.own, step("new", PYTHON, {"code_from": "vars.snippet"})],
            "item": [*self.own, step("new", PYTHON, {"code_from": "item"}, for_each=[marking(0), code])],
            "input": [*self.own, step("new", PYTHON, {"code_from": "vars.source"})],
            "inner": [*self.own, inner],
            "written": [*self.own, step("write", WRITE, {"path": inner["flow"], "text": yaml.safe_dump([new])})],
            "fallback": [*self.own, step("new", LOOK, {"code": code}, fallback=PYTHON)],
        }[way]
        if request.loop == "patch" and self.random.random() < 0.5:
            return self.patch(code)
        keys = {"inputs": {"source": code}} if way == "input" else {}
        keys |= self.random.choice([{}, {}, {"allow": ["*"]}, {"allow": [PYTHON], "trust_code": True}])
        return flow(*steps, *[step("look", NOW)] * (way != "written"), **keys)

    def patch(self, code):
        by_input = add("new", "python", code="eval(a)", a_from="vars.input.a")
        operation = self.random.choice([edit("mine", code=code), edit("calc", a=code), by_input, by_input])
        calls = [("apply_patch", {"ops": [edit("look", NOW), operation]}), ("run_workflow", {"input": {"a": code}})]
        return {"tool_calls": [{"name": name, "arguments": arguments} for name, arguments in calls]}

    def play(self):
        options = {"verify": lambda: False} if self.loop == "verify" else {"loop": self.loop}
        start = self.random.choice([None, flow(*self.own, step("look", LOOK), allow=["*"])])
        variables = {"snippet": marking(next(self.numbers))}
        run = self.bench().repair("work it out", start, self.random.random() < 0.8, variables, tries=3, **options)
        for turn in self.random.choices(TURNS, k=5):
            assert marks() <= self.allowed
            with suppress(UsageError):
                run = self.take(turn, run)
        assert marks() <= self.allowed

    def take(self, turn, run):
        if turn == "approve":
            if any(effect["uri"] == PYTHON for effect in run.effects):
                self.allowed |= set(re.findall(r"ran-\d+", str(run.effects)))
            return self.bench().approve(run)
        if turn == "edit":
            return self.bench().repair("once more", edit=run, execute=True, tries=2)
        if turn == "keep":
            self.bench().run(run.to_yaml(), True, run.live.variables)
            return run
        if turn == "check with trust":
            return self.bench().repair(flow=self.bench(trust_code=True).repair("work it out", tries=2), execute=True)
        return self.bench().repair(flow=run, execute=True, tries=2)


@pytest.mark.parametrize("loop", ["repair", "verify", "agent", "patch"])
def test_no_plan_runs_code_that_was_not_approved(loop, workspace, monkeypatch):
    ran = Counter()
    for seed in range(HISTORIES):
        (workspace / str(seed)).mkdir()
        monkeypatch.chdir(workspace / str(seed))
        print(f"History({seed}, {loop!r}).play()")
        History(seed, loop).play()
        ran.update(own="ran-0" in marks(), approved=bool(marks() - {"ran-0"}))
    assert min(ran["own"], ran["approved"]) > HISTORIES / 5, "code that never runs keeps every promise"


def test_no_recording_runs_code_that_was_not_approved():
    history = History(0, "repair")
    with FakeModel(lambda body: yaml.safe_dump(history.plan(type("Request", (), {"loop": "repair"})))) as model:
        for number in range(HISTORIES // 3):
            teacher = Workbench(model="fake", base_url=model.url, planner="whole", trust_code=True)
            teacher.repair(f"work out sum {number}", execute=True)
    assert marks()
    for name in marks():
        Path(name).unlink()
    runs = [Workbench(allow="*").repair(f"work out sum {number}", execute=True) for number in range(HISTORIES // 3)]
    assert all(run.attempts[0].replayed for run in runs)
    assert not marks()


def test_the_server_never_has_the_route(workspace):
    with serving(workspace, allow="*", trust_code=True) as api:
        assert PYTHON not in api.get("/api/connectors").text
        for name in ("python", PYTHON, PYTHON.replace("host", "{host}")):
            for fields in ({"code": marking(1)}, {"code_from": "vars.input.code"}):
                url = workflow(api, add("now", NOW), add("py", name, **fields), edit("now", name, **fields))
                assert PYTHON not in api.get(url).text
                assert ended(api, api.post(f"{url}/webhook", json={"code": marking(2)}))["state"] == "completed"
    assert not marks()


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("import numpy as np\nnp.size(rows.path)", "done"),
        ("import os\n[os.remove(path) for path in rows.path]", "needs_approval"),
        ("[open(path, 'w').close() for path in rows.path]", "needs_approval"),
        ("[erase(path) for path in rows.path]", "needs_approval"),
        ("rows.path.map(open)", "needs_approval"),
        ("[rows.to_html(path) for path in rows.path]", "needs_approval"),
        ("import numpy as np\n[np.ones(1).tofile(path) for path in rows.path]", "needs_approval"),
        ("rows.path.map(rows.to_csv)", "needs_approval"),
        ("from pandas import read_pickle as get\n[get(path) for path in rows.path]", "needs_approval"),
        ("import numpy as np\n[np.memmap(path, mode='w+', shape=1) for path in rows.path]", "needs_approval"),
        ("rows.path.to_list()", "done"),
    ],
)
def test_code_that_acts_on_a_tables_rows_waits_if_a_planner_has_chosen_them(code, status):
    def steps(sql):
        query = step("rows", "table://host/sql/query/run", {"files_from": "vars.files", "sql": sql})
        given = {"erase_from": "vars.erase"} if "erase" in code else {}
        return flow(query, step("use", PYTHON, {"rows_from": "rows.result", "code": code, **given}))

    Path("kept.txt").write_text("kept")
    bench, files = Workbench(planner=lambda _: steps("FROM files")), [{"path": "kept.txt", "stale": False}]
    variables = {"files": files, "erase": lambda path: Path(path).write_text("")}
    run = bench.repair(flow=steps("FROM files WHERE obsolete"), execute=True, variables=variables)
    assert (run.status, Path("kept.txt").read_text()) == (status, "kept")
