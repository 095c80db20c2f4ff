"""What code mends without a model, character for character, and what it leaves alone."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flows import ROOT
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.spelling import candidates
from urirepair_magic.core.fixes import fix
from urirepair_magic.core.records.flags import Rights
from urirepair_magic.core.routes.check import check
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.routes.space import ActionSpace, Policy
from urirepair_magic.core.routes.variables import Variables

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def described(uri, required, optional=None, gives=None, **options):
    inputs = {"type": "object", "properties": {**required, **(optional or {})}, "required": list(required)}
    outputs = gives and {"type": "object", "properties": gives}
    return Route(uri, print, input_schema=inputs, output_schema=outputs, **options)


SPACE = ActionSpace(
    [
        described("time://host/clock/query/now", {}, gives={"utc": TEXT}),
        described("note://host/store/command/put", {"key": TEXT, "value": TEXT}),
        described("note://host/store/query/get", {"key": TEXT}, gives={"value": TEXT}),
        described("disk://lab1/data/command/wipe", {}),
        described("shop://host/item/command/sell", {}),
        described("chat://host/message/command/send", {"channel": TEXT}, hidden={"token": "CHAT_TOKEN"}),
        described(
            "sales://host/region/query/total",
            {"table": {"x-python": "DataFrame"}, "region": TEXT},
            {
                "limit": WHOLE,
                "net": {"type": "boolean"},
                "years": {"type": "array", "items": WHOLE},
                "tags": {"type": "array", "items": TEXT},
                "unit": {"enum": ["euro", "dollar", "IDR"]},
                "max_price": WHOLE,
                "sql": TEXT,
                "style": {"type": "object", "properties": {"colour": TEXT}, "required": ["colour"]},
            },
            gives={"total": {"type": "number"}, "currency": TEXT},
        ),
    ]
)
VARIABLES = Variables({"sales": {"rows": []}})

RIGHT = """\
# Zażółć: the northern total
task: Store the total
steps:
  - id: clock
    uri: time://host/clock/query/now

  - id: total   # the slow one
    uri: sales://host/region/query/total
    payload:
      table_from: vars.sales
      region: north  # not south
      limit: 5
      net: true
      years: [2025]
      tags: [new]
      unit: euro
      sql: 'title: do it'
      style: {colour: red}
  - id: save
    uri: note://host/store/command/put
    payload: {key: '*north', value_from: clock.result.utc}
    depends_on: [total]
  - id: tell
    uri: chat://host/message/command/send
    payload:
      channel: '#sales'
"""


def mended(text, problems=(), deny=(), variables=VARIABLES):
    fixed = fix(load(text), problems, Policy(SPACE, Rights(deny=deny)), variables)
    return fixed and fixed.text


def guessed(text, problems=()):
    fixed = fix(load(text), problems, Policy(SPACE, Rights()), VARIABLES, may_guess=True)
    return fixed.text if fixed and fixed.guesses else None


def broken(*changes):
    text = RIGHT
    for right, wrong in changes:
        assert right in text
        text = text.replace(right, wrong, 1)
    return text


ONE_ANSWER = [
    ("store/command/put", "stroe/command/put"),
    ("store/command/put", "store/comand/putt"),
    ("store/command/put", "store/put"),
    ("note://host", "Notes:/host"),
    ("note://host", "note://localhost"),
    ("note://host/", "note://"),
    ("clock/query/now", "clock/command/now/"),
    ("steps:", "step:"),
    ("payload: {", "paylod: {"),
    ("payload: {", "arguments: {"),
    ("uri: time", "rui: time"),
    ("id: clock", "di: clock"),
    ("depends_on", "dependsOn"),
    ("region:", "regoin:"),
    ("limit:", "limt:"),
    ("colour:", "color:"),
    ("value_from", "value_form"),
    ("value_from", "text_from"),
    ("value_from", "source"),
    ("limit: 5", 'limit: "5"'),
    ("limit: 5", "limit: [5]"),
    ("limit: 5", "limit:\n        - 5"),
    ("net: true", "net: 'Yes'"),
    ("years: [2025]", "years: 2025"),
    ("unit: euro", "unit: Euro"),
    ("unit: euro", "unit: eruo"),
    ("region:", "argument:"),
    ("years: [2025]", "years: '[2025]'"),
    ("tags: [new]", "tags: new"),
    ("      net: true\n", "      net: true\n      max_price:\n"),
    ("{colour: red}", "'{colour: red}'"),
    ("table_from: vars.sales", "table: sales"),
    ("table_from: vars.sales", "table: vars.sales"),
    ("table_from: vars.sales", "table: {{ sales }}"),
    ("table_from: vars.sales", "table: ${vars.sales}"),
    ("vars.sales", "sales"),
    ("vars.sales", "var.slaes"),
    ("value_from: clock.result.utc", "value: {{clock.result.utc}}"),
    ("value_from: clock.result.utc", "value: ${clock.result.utc}"),
    ("value_from: clock.result.utc", "value: null, value_from: clock.result.utc"),
    ("clock.result.utc", "clcok.reslt.uct"),
    ("clock.result.utc", "steps.clock.output.utc"),
    ("clock.result.utc", "step1.result.utc"),
    ("clock.result.utc", "clock.result"),
    ("[total]", "[totl]"),
    ("[total]", "[total.result]"),
    ("[total]", "[total, save]"),
    ("query/now\n", "query/now\n    depends_on: save\n"),
    ("      style: {colour: red}\n", "      style: {colour: red}\n    depends_on:\n      - save\n"),
    ("    uri: time", "\turi: time"),
    ("    uri: time", "\xa0\xa0\xa0\xa0uri: time"),
    ("    uri: time", "     uri: time"),
    ("    uri: time", "  uri: time"),
    ("  - id: save", "   - id: save"),
    ("  - id: save", "    id: save"),
    ("  - id: save", "  -id: save"),
    ("      region", "    region"),
    ("      limit", "     limit"),
    ("      limit", "    limit"),
    ("      table_from", "        table_from"),
    ("      channel", "    channel"),
    ("uri: time", "uri:time"),
    ("uri: time", "uri time"),
    ("region: north", "region:north"),
    ("region: north", "region = north"),
    ("channel: ", "channel:"),
    ("channel: ", "channel "),
    ("payload: {", "payload:{"),
    ("payload: {", "payload {"),
    ("  - id: clock", "    id: clock"),
    ("value_from: ", "value_from:"),
    ("'title: do it'", "title: do it"),
    ("'title: do it'", "'title: do it"),
    ("'*north'", "*north"),
    ("'*north',", "'*north'"),
    ("'#sales'", "#sales"),
    ("result.utc}", "result.utc"),
]


@pytest.mark.parametrize(("right", "wrong"), ONE_ANSWER)
def test_a_fault_with_one_answer_is_undone_and_nothing_else_moves(right, wrong):
    assert mended(broken((right, wrong))) == RIGHT


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("store/command/put", "store/query/put"),
        ("store/command/put", "store/qeury/put"),
        ("store/command/put", "store/command/delete"),
        ("note://host", "note://laptop"),
        ("time://host/clock/query/now", "disk://lab2/data/command/wipe"),
        ("time://host/clock/query/now", "shop://host/item/command/tell"),
        ("limit: 5", "min_price: 5"),
        ("limit: 5", "limit: 5.5"),
        ("limit: 5", "limit: '1,000'"),
        ("limit: 5", "limit: [5, 6]"),
        ("tags: [new]", "tags: new, old"),
        ("unit: euro", "unit: INR"),
        ("region: north", "region:"),
        ("region: north", "area: [1, 2]"),
        ("region: north", "area: north\n      zone: east"),
        ("      region: north  # not south\n", ""),
        ("limit: 5", "limit: 5\n      limit: 6"),
        ("style: {colour: red}", "style:\n        colour: red\n      bold: true"),
        ("channel:", "token:"),
        ("uri: time", "uri] time"),
        ("years: [2025]", "years:[][2025]"),
        ("limit: 5", "limit: &5"),
        ("limit: 5", "limit: &twice x\n      max_price: &twice 1"),
        ("'title: do it'", "'title: do it':"),
        ("channel: '#sales'", "tell everyone"),
        ("clock.result.utc", "clock.result.year"),
        ("clock.result.utc", "clock2.result.utc"),
        ("clock.result.utc", "total.result"),
        ("value_from: clock.result.utc", "value: At ${clock.result.utc}"),
        ("[total]", "[cleanup]"),
        ("depends_on: [total]", "timeout: 30"),
    ],
)
def test_a_fault_with_no_clear_answer_is_left_to_the_planner(right, wrong):
    assert load(broken((right, wrong))).text != RIGHT
    assert mended(broken((right, wrong))) is None


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("store/command/put", "store/command/cut"),
        ("region:", "area:"),
        ("region:", "legion:"),
        ("unit: euro", "unit: Euros"),
        ("vars.sales", "vars.scales"),
        ("clock.result.utc", "block.result.utc"),
    ],
)
def test_one_real_word_for_another_is_only_a_guess(right, wrong):
    assert mended(broken((right, wrong))) is None
    assert guessed(broken((right, wrong))) == RIGHT


def test_a_payload_glued_to_its_key_is_a_problem_not_an_idle_key():
    (problem,) = load("uri: time://host/clock/query/now\npayload:{zone: UTC}").problems
    assert problem.hint == "Did you mean payload?"


def test_an_item_that_is_indented_too_far_is_not_joined_to_the_one_above():
    right = broken(("tags: [new]", "tags:\n        - new\n        - old"))
    assert mended(right.replace("- old", " - old")) == right


def test_a_field_with_a_wrong_value_is_not_tucked_into_the_mapping_above_it():
    right = broken(("      limit: 5\n", ""), ("style: {colour: red}", "style:\n        colour: red\n      limit: 5"))
    assert mended(right.replace("limit: 5", "limit:\n      - 5")) == right


def test_a_right_flow_is_left_alone():
    check(load(RIGHT), Policy(SPACE, Rights()), VARIABLES)
    assert mended(RIGHT) is None


def test_many_faults_cost_one_attempt():
    faults = [("    uri: time", "\turi: time"), ("'*north'", "*north"), ("payload: {", "paylod: {")]
    faults += [("sales://", "sale://"), ("region:", "regoin:"), ("limit: 5", "limt: '5'"), (".utc", ".utx")]
    assert mended(broken(*faults)) == RIGHT


def test_what_can_be_mended_is_even_if_more_is_wrong():
    hopeless = ("limit: 5", "limit: many")
    assert mended(broken(hopeless, ("region:", "regoin:"))) == broken(hopeless)


def test_a_flow_indented_with_tabs_is_mended():
    text = "steps:\n\t- id: a\n\t\turi: note://host/store/query/get\n\t\tpayload:\n\t\t\tkey: k\n"
    assert mended(text) == text.replace("\t", "  ")


@pytest.mark.parametrize(
    ("typed", "value"),
    [("hello, world", "hello, world"), ("'it's'", "it's"), ('"C:\\dir"', "C:\\dir"), ("@anna", "@anna")],
)
def test_a_value_that_needs_quotes_is_kept_as_typed(typed, value):
    text = mended(f"uri: note://host/store/command/put\npayload: {{value: {typed}, key: k}}")
    assert load(text).steps[0].payload == {"value": value, "key": "k"}


def test_a_flow_given_as_data_is_mended():
    flow = [{"id": "a", "uri": "note://host/store/query/get", "payload": {"name": "k"}}] * 2
    assert [(record.id, record.payload) for record in load(mended(flow)).steps] == [
        ("a", {"key": "k"}),
        ("a_2", {"key": "k"}),
    ]


def test_no_fix_reaches_a_denied_route_or_a_withheld_variable():
    assert mended(broken(("command/put", "command/putt")), deny=("note://*",)) is None
    assert mended(broken(("vars.sales", "vars.slaes")), variables=VARIABLES.limited_to([])) is None


def failure(word, offer, field="sql", code="step_failed"):
    return [Problem(code=code, step="total", field=field, message="", word=word, candidates=candidates(word, [offer]))]


@pytest.mark.parametrize(
    ("wrong", "word", "offer", "right"),
    [
        ("select revnue, revnue2, 'revnue'", "revnue", "revenue", "select revenue, revnue2, 'revnue'"),
        ("|\n        select a,\n          revnue\n", "revnue", "revenue", "|\n        select a,\n          revenue\n"),
        ("select unit_price", "unit_price", "Unit Price", 'select "Unit Price"'),
        ('select "unit pirce"', "unit pirce", "Unit Price", 'select "Unit Price"'),
        ("the totl {totl}", "totl", "total", "the totl {total}"),
    ],
)
def test_a_routes_own_hint_is_followed(wrong, word, offer, right):
    assert mended(broken(("'title: do it'", wrong)), failure(word, offer)) == broken(("'title: do it'", right))


@pytest.mark.parametrize(("word", "offer"), [("north", "south"), ("q1.csv", "q2.csv"), ("plan_a.txt", "plan_b.txt")])
def test_a_hint_that_names_another_thing_is_not_followed(word, offer):
    assert mended(broken(("region: north", f"region: {word}")), failure(word, offer, "region")) is None


def test_a_path_that_fails_only_at_run_time_is_mended():
    text = "- {id: a, uri: 'disk://lab1/data/command/wipe'}\n- id: total\n  uri: note://host/store/query/get\n"
    text += "  payload: {key_from: a.result.nmae}\n"
    assert mended(text, failure("nmae", "name", "key", "bad_reference")) == text.replace("nmae", "name")


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(0, len(RIGHT)), st.integers(0, 3), st.text("\n\t :-{}[],'\"#&*|a1", max_size=2))))
def test_no_damage_makes_the_fixes_raise_or_return_broken_yaml(cuts):
    text = RIGHT
    for at, dropped, added in cuts[:3]:
        text = text[:at] + added + text[at + dropped :]
    if better := mended(text):
        assert "syntax" not in [problem.code for problem in load(better).problems]


@pytest.mark.slow
def test_the_benchmark_meets_its_targets_on_the_desk_cases():
    folder = ROOT / "benchmarks"
    command = [sys.executable, folder / "repair.py", folder / "desk.jsonl"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = {cells[1].strip(): cells[2:] for line in report.splitlines() if len(cells := line.split("|")) > 2}
    flows, right, wrong = (int(row.split()[0]) for row in rows["all that lost nothing"][:3])
    assert right >= 0.95 * flows > 200
    assert wrong == 0
    assert [int(row.split()[0]) for row in rows["lost"][1:3]] == [0, 0]
