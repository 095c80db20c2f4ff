"""What a model sees. Marked values are planted everywhere, and none may reach a prompt or a recording."""

import contextlib
import itertools
import json
import os
import re
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from extras import require_extra
from fake_models import FakeModel
from flows import GET, LOG, LOOK, NOW, PUT, PYTHON, Script, step
from posting import EXPORT, LIST, READ, READ_TABLE, SQL, WRITE
from urirepair_magic import Route, Workbench

FORMAT, DRAW = "text://host/template/query/format", "plot://host/chart/query/draw"
LOOPS = ["repair", "verify", "agent", "patch"]
FIRST, NUMBER, SECRETS = "vars.people.name.0", "vars.people.pay.0", ["DATABASE_URL", "DB_PASS", "MYSQL_PWD", "API_KEY"]
MARKS = st.one_of(
    st.from_regex(r"zq[a-z]{4}[0-9]{2}", fullmatch=True),
    st.from_regex(r"Xv[a-z]{5} O'Qj[a-z]{3}", fullmatch=True),
    st.from_regex(r"jx[a-z]{4}@qk[a-z]{3}\.zw", fullmatch=True),
    st.from_regex(r'kq[a-z]{3}\): "vx[a-z]{3}', fullmatch=True),
    st.sampled_from(["leukaemia", "bankrupt", "Pregnant", "harbour seal", "walnut", "Łódź", "山田太郎"]),
)
NOTEBOOK = None


def own(how, row=None, table=None):
    """A person's function, which fails in all the ways that people's do."""
    if how == "sentence":
        raise ValueError(f"cannot price {row['name']}, who earns {row['pay']}: no tariff")
    if how == "row":
        raise ValueError(row)
    if how == "bare":
        raise RuntimeError(row["name"])
    if how == "shouted":
        raise RuntimeError(row["name"].upper()[:-1])
    if how == "global":
        raise RuntimeError(NOTEBOOK.name[0])
    if how == "file":
        raise RuntimeError(Path("private.txt").read_text())
    if how == "secret":
        raise ConnectionError(" ".join(os.environ[name] for name in SECRETS))
    if how == "answer":
        return {"ok": False, "error": f"{row['name']} is barred", "hint": row["name"]}
    if how == "held":
        return {"ok": False, "error": f"no billing code for {NOTEBOOK.name[0]}"}
    if how == "elsewhere":
        raise ValueError("no billing code for " + pl.read_csv("people.csv")["name"][0])
    if how == "choice":
        raise ValueError(f"unit must be one of {('monthly', 'yearly')}")
    if how == "records":
        return table.to_dict("records")
    if how == "counts":
        return table.name.str.lower().value_counts().to_dict()
    if how == "frame":
        raise ValueError(f"bad rows:\n{table}")
    if how == "pivot":
        return table.pivot(columns="name", values="pay")
    failures = {"key": lambda: {}[row["name"]], "number": lambda: float(row["name"]), "cast": lambda: table.astype(int)}
    return failures[how]()


HOW = [
    "held",
    "elsewhere",
    "sentence",
    "row",
    "bare",
    "shouted",
    "global",
    "file",
    "secret",
    "answer",
    "frame",
    "key",
    "number",
    "cast",
]
PIVOT = step("wide", SQL, {"sql": "PIVOT people ON name USING sum(pay)", "people_from": "vars.people"})


def sql(text, **fields):
    return step("it", SQL, {"sql": text, "people_from": "vars.people", **fields})


def fed(uri, **payload):
    return [step("it", uri, payload)]


def python(code, **fields):
    return fed(PYTHON, code=code, people_from="vars.people", **fields)


FAILING = {
    **{f"own {how}": fed(LOOK, how=how, row_from="vars.row", table_from="vars.people") for how in HOW},
    "each row": [step("it", LOOK, {"how": "bare", "row_from": "item"}, for_each="vars.people")],
    "each row of a file": [
        step("read", READ_TABLE, {"path": "people.csv"}),
        step("it", GET, {"key_from": "item.name"}, for_each="read"),
    ],
    "each of Polars": [step("it", LOOK, {"how": "row", "row_from": "item"}, for_each="vars.polars")],
    "when": [step("it", NOW, for_each="vars.people", when="item.name > 3")],
    "when text": [step("it", NOW, when=f"{FIRST} > {NUMBER}")],
    "a key": fed(FORMAT, template="{a}", a_from="vars.pay.nobody"),
    "a label": fed(FORMAT, template="{a}", a_from="vars.by_name.nobody"),
    "get": fed(GET, key_from=FIRST),
    "put": fed(PUT, key="", value_from="vars.row"),
    "log": fed(LOG, event="", detail_from="vars.row"),
    "read": fed(READ, path_from=FIRST),
    "write": fed(WRITE, path_from="vars.code", text_from=FIRST),
    "list": fed(LIST, pattern_from=FIRST),
    "format": fed(FORMAT, template_from="vars.template"),
    "top": fed("sys://host/process/query/top", limit_from="vars.debt"),
    "which": fed("sys://host/binary/query/which", name_from="vars.code"),
    "table": fed(READ_TABLE, path_from=FIRST),
    "sheet": fed(READ_TABLE, path="people.xlsx", sheet_from=FIRST),
    "dates": fed(READ_TABLE, path="people.csv", date_format_from=FIRST, text=["none"]),
    "ragged": [*fed(READ_TABLE, path="ragged.csv"), step("z", GET, {"key": "z"})],
    "records": fed(READ_TABLE, path="broken.jsonl"),
    "cast": [sql("SELECT name::INT FROM people")],
    "error": [sql("SELECT error(name) FROM people")],
    "parameter": [sql("SELECT strptime($who, '%Y') FROM people", who_from=FIRST)],
    "pivot": [PIVOT, step("it", SQL, {"sql": "SELECT none FROM wide", "wide_from": "wide"})],
    "pivot drawn": [PIVOT, step("it", DRAW, {"table_from": "wide", "x": "none", "y": "none"})],
    "pivot read": [PIVOT, *fed(FORMAT, template="{a}", a_from="wide.none")],
    "own pivot": [
        step("wide", LOOK, {"how": "pivot", "table_from": "vars.people"}),
        step("it", SQL, {"sql": "SELECT none FROM wide", "wide_from": "wide"}),
    ],
    "code": python("raise ValueError(f'cannot price {people.name[0].upper()}, who earns {people.pay[0]}')"),
    "code's library": python("people.set_index('name').pay.rename(people.name[0]).loc[[people.pay[0]]]"),
    "code's file": python("from pathlib import Path\nint(Path('private.txt').read_text())"),
    "code's pivot": [
        *python("people.set_index('pay').T.rename_axis(columns=None)"),
        step("z", SQL, {"sql": "SELECT none FROM wide", "wide_from": "it"}),
    ],
    "code's result": [*python("people.name[0]"), step("z", GET, {"key": "z"})],
    "export": fed(EXPORT, table_from="vars.mixed", path="out.parquet"),
    "draw": fed(DRAW, table_from="vars.people", x="pay", y="name", kind="line"),
    "pie": fed(DRAW, table_from="vars.debts", x="name", y="pay", kind="pie"),
    "chart": fed("plot://host/file/command/write", figure_from="vars.people", path="a.png"),
    "rows": fed("llm://host/table/command/map", table_from="vars.people", prompt="Look at {salary}"),
    "chat": fed("llm://host/chat/command/complete", prompt="Look", image_from=FIRST),
    "describe": fed("llm://host/vision/command/describe", image_from=FIRST),
    "ocr": fed("llm://host/vision/command/ocr", image_from=FIRST),
    "slack": fed("slack://host/message/command/send", channel_from=FIRST, text=""),
    "shown": [
        sql("FROM people"),
        *[step("t", FORMAT, {"template": "{a}", "a_from": "it"}), step("z", GET, {"key": "z"})],
    ],
    "records returned": [*fed(LOOK, how="records", table_from="vars.people"), step("z", GET, {"key": "z"})],
    "through a note": [
        *fed(PUT, key="k", value_from="vars.people"),
        step("y", GET, {"key": "k"}),
        step("z", GET, {"key": "z"}),
    ],
    "as text": [step("t", READ, {"path": "people.csv"}), step("z", GET, {"key": "z"})],
}
TAKE_NOTHING = {NOW, "note://host/store/query/list", "sys://host/os/query/info", "trigger://host/webhook/query/input"}


def plant(names, pay):
    """Returns the variables. Only this writes the marks, so no function above has one in its code."""
    global NOTEBOOK
    people = NOTEBOOK = pd.DataFrame({"name": names, "pay": [pay, pay + 1]})
    people.to_csv("people.csv", index=False)
    people.to_excel("people.xlsx", index=False)
    Path("private.txt").write_text(names[1])
    Path(f"{names[0]}x").touch()
    Path("ragged.csv").write_text(f"a,b\n1,2\n1,2,{names[0]},{pay}\n")
    Path("broken.jsonl").write_text(f'{{"a": 1}}\n{names[0]} {pay}\n')
    Path("notes.json").write_text(json.dumps({}))
    return {
        "people": people,
        "polars": pl.from_pandas(people),
        "debts": people.assign(pay=-people.pay),
        "mixed": pd.DataFrame({"a": [pay, names[0]]}),
        "row": {"name": names[0], "pay": pay},
        "pay": {name.title(): pay for name in names},
        "by_name": people.set_index("name").pay,
        "template": f"{{{names[0].split()[0]}.x}} {{none}}",
        "code": f"../{names[0]}\0.py",
        "debt": -pay,
    }


def seen_by_a_model(steps, loop, names, pay, **settings):
    """All that is sent or recorded when a flow fails, and the model only repeats it."""
    secrets = dict(zip(SECRETS, [f"postgres://me:{pay}pw@db/x", "dragon", f"pw{pay}xx", f"sk-{pay}abc"], strict=True))
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        FakeModel([{"steps": steps}], capabilities=["vision"]) as fake,
        patch.dict(os.environ, secrets, SLACK_WEBHOOK_URL=f"{fake.url}/hook"),
    ):
        variables = plant(names, pay)
        bench = Workbench(routes=[Route(LOOK, own)], allow="*", model="fake", base_url=fake.url, **settings)
        options = {"verify": lambda: (False, variables["people"])} if loop == "verify" else {"loop": loop}
        is_flow_ours = loop == "patch" or (loop == "agent" and "when" not in str(steps))
        goal = "Use people.csv, people.xlsx, ragged.csv and broken.jsonl"
        if "when" in str(steps) or "for_each" in str(steps):
            options = options if loop == "verify" or ("when" not in str(steps) and loop == "agent") else {}
        run = bench.repair(goal, None if is_flow_ours and options else steps, True, variables, tries=3, **options)
        if not fake.prompts or run.attempts[-1].stuck:
            bench.repair(flow=run, execute=True)
        assert not run.ok
        recorded = [file.read_text() for file in Path("recordings").glob("*.yaml")]
        return fake.prompts, recorded


def leaks(texts, names, pay):
    parts = {part for name in names for part in re.findall(r"[^\W_]{4,}", name.casefold())}
    text = "\n".join(texts).casefold()
    return [
        part for part in [*parts, *(part[:-1] for part in parts if len(part) > 5), str(pay), "dragon"] if part in text
    ]


def test_every_route_that_takes_a_value_is_made_to_fail():
    used = {one["uri"] for steps in FAILING.values() for one in steps}
    assert {route.uri for route in Workbench().routes()} - TAKE_NOTHING - used == set()


@pytest.mark.slow
@pytest.mark.parametrize("name", FAILING)
def test_no_mark_reaches_a_prompt_or_a_recording(name):
    turns = itertools.cycle([LOOPS[::2], LOOPS[1::2]])

    @settings(max_examples=int(os.environ.get("MARKS", "2")), phases=[Phase.generate])
    @given(st.lists(MARKS, min_size=2, max_size=2, unique_by=str.casefold), st.integers(7_100_000, 7_900_000))
    def play(names, pay):
        for loop in next(turns):
            prompts, recorded = seen_by_a_model(FAILING[name], loop, names, pay)
            note(f"{loop}: {prompts[-1][-1500:]}")
            assert recorded and leaks([*prompts, *recorded], names, pay) == []

    play()


@pytest.mark.parametrize("loop", LOOPS)
def test_shared_values_do_reach_it_and_secrets_still_do_not(loop):
    names, pay = ["walnut", "bankrupt"], 7_123_456
    prompts, _ = seen_by_a_model(FAILING["own sentence"], loop, names, pay, share_values=True)
    assert f"cannot price walnut, who earns {pay}" in prompts[-1]
    prompts, _ = seen_by_a_model(FAILING["own secret"], loop, names, pay, share_values=True)
    assert [part for part in (f"{pay}pw", "dragon", f"pw{pay}", "sk-") if part in "".join(prompts)] == []


def told(steps, **options):
    variables, planner = plant(["walnut", "Xvab Qj"], 7_123_456), Script(steps)
    Workbench(routes=[Route(LOOK, own)], planner=planner).repair("x", steps, True, variables, **options)
    return planner.requests[0]


@pytest.mark.parametrize(
    ("steps", "text"),
    [
        (FAILING["own sentence"], "ValueError: cannot price (a value), who earns (a value): no tariff"),
        (FAILING["own number"], "ValueError: could not convert string to float: (a value)"),
        (FAILING["each row"], "Item 1: RuntimeError: (a value)"),
        (fed(LOOK, how="choice"), "unit must be one of ('monthly', 'yearly')"),
        (fed(READ_TABLE, path="people.xlsx", sheet="staff"), "The sheets are: Sheet1."),
        (FAILING["get"], "There is no note (a value)."),
        ([sql("SELECT salary FROM people")], "The columns are: name, pay."),
        ([sql("SELECT sum(name) FROM people")], "No function matches the given name and argument types 'sum(VARCHAR)'"),
        (fed(FORMAT, template="{a}", a_from="vars.row.salary"), "The fields are: name, pay."),
        ([step("read", READ_TABLE, {"path": "people.csv"}), *fed(DRAW, table_from="read", x="age")], "name, pay."),
        (fed(READ_TABLE, path="staff.csv"), "people.csv"),
    ],
)
def test_wording_names_and_columns_are_sent(steps, text):
    assert text in told(steps).problems[0].with_hint


@pytest.mark.parametrize("share_values", [False, True])
@pytest.mark.parametrize("probe", ["function", "flow", "agent"])
def test_of_a_table_a_loop_shows_the_shape_and_columns(probe, share_values):
    people, look = plant(["walnut", "Xvab Qj"], 7_123_456)["people"], step("a", READ_TABLE, {"path": "people.csv"})
    verify = (
        (lambda: (False, {"a": people, "b": people.name}))
        if probe == "function"
        else [look, step("b", GET, {"key": "b"})]
    )
    planner, options = Script(look), {"loop": "agent"} if probe == "agent" else {"verify": verify}
    Workbench(planner=planner, share_values=share_values).repair("read people.csv", execute=True, **options)
    seen = planner.requests[1].observation
    table = seen if probe == "agent" else seen["a"]
    assert (table["rows"], table["columns"], "walnut" in str(planner.requests)) == (2, ["name", "pay"], share_values)


def test_keys_that_were_values_are_not_listed():
    steps = [
        step("n", LOOK, {"how": "counts", "table_from": "vars.people"}),
        *fed(FORMAT, template="{a}", a_from="n.x"),
    ]
    assert "walnut" not in told(steps).problems[0].with_hint


@pytest.mark.slow
def test_a_librarys_own_choices_are_sent_and_its_frames_may_be_odd():
    require_extra("test", "statsmodels")

    def fit(formula):
        import statsmodels.formula.api as smf
        from sklearn.ensemble import RandomForestClassifier

        if formula:
            smf.ols(formula, NOTEBOOK)
        RandomForestClassifier(max_features="auto").fit([[0]], [0])

    plant(["walnut", "bankrupt"], 7_123_456)
    planner = Script(step("a", NOW))
    for formula in ("", "pay ~ age"):
        Workbench(routes=[Route(LOOK, fit)], planner=planner).repair(
            "x", step("a", LOOK, {"formula": formula}), True, tries=1
        )
    assert all(word in planner.requests[0].problems[0].message for word in ("max_features", "'sqrt'", "'auto'"))
    assert "name 'age' is not defined" in planner.requests[1].problems[0].message


def test_what_is_known_of_an_error_outlasts_its_process():
    variables = plant(["walnut", "bankrupt"], 7_123_456)
    Workbench(routes=[Route(LOOK, own)]).run(FAILING["own sentence"], True, variables)
    planner = Script(FAILING["own sentence"])
    Workbench(routes=[Route(LOOK, own)], planner=planner).repair(execute=True, variables=variables)
    assert planner.requests[0].problems[0].message.endswith("cannot price (a value), who earns (a value): no tariff")


@pytest.mark.parametrize(("asked", "told"), [("other", []), ("favourite", ["favourite_tea"])])
def test_a_planner_is_told_only_of_a_note_like_the_one_that_it_asked_for(asked, told):
    notes = {"zelda@example.org": 1, "favourite_tea": 2}
    Path("notes.json").write_text(json.dumps(notes))
    planner = Script([step("get", GET, {"key": asked})])
    run = Workbench(planner=planner).repair("get it", execute=True)
    [problem] = planner.requests[1].problems
    assert [key for key in notes if key in str(problem)] == told
    assert "favourite_tea" in run.attempts[0].problems[0].hint
