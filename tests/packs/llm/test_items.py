"""The chat route in a flow: with `for_each`, `retry`, a budget and another model's recordings."""

import shutil
from pathlib import Path

import pytest

from fake_models import FakeModel
from flows import FIXTURES, PUT, codes, flow, step
from urirepair_magic import Workbench
from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.frontends.card.card import card
from urirepair_magic.frontends.editor.rewriting import cell_text
from urirepair_magic.frontends.options import read_line

CHAT, FORMAT = "llm://host/chat/command/complete", "text://host/template/query/format"
PRICE = {"input_cost_per_token": 0, "output_cost_per_token": 1}
PLAN = flow(step("save", PUT, {"key": "answer", "value": 42}))


def each(items, **payload):
    return [step("ask", CHAT, {"prompt_from": "item", **payload}) | {"for_each": items}]


def bench_of(fake, **settings):
    return Workbench(**{"model": "fake", "base_url": fake.url, "allow": CHAT, **settings})


def responses(run):
    return [one["response"] for one in run.answer]


@pytest.mark.parametrize("slot", ["{item.text}", "{text}", "{{ item.text }}", "${item.text}"])
def test_braces_are_not_sent(slot):
    ask = step("ask", CHAT, {"prompt": f"Sentiment of: {slot}"}) | {"for_each": [{"text": "good"}]}
    [problem] = Workbench().run([ask]).problems
    assert (slot in problem.message, "map_rows" in problem.hint, problem.field) == (True, True, "prompt")


def test_no_built_in_route_takes_a_reference_in_braces_for_text_but_other_braces_are_text():
    def saving(value):
        return Workbench().run([step("save", PUT, {"key": "a", "value": value})], variables={"who": "Ann"})

    assert (codes(saving("Dear {vars.who}")), saving('Dear {who}: {"a": 1}').ok) == (["invalid_value"], True)


def test_a_template_that_lacks_a_value_says_so():
    run = Workbench().run([step("text", FORMAT, {"template": "{a}", "a_from": "vars.a"})], True, {"a": float("nan")})
    assert run.steps[0].degraded == "The text has null for a, which is missing."


@pytest.mark.parametrize(
    ("kind", "wrong", "right"),
    [("date", "2026-02-31", "2026-02-28"), ("date", "next Tuesday", "2026-02-28"), ("email", "unknown", "a@b.example")],
)
def test_a_format_is_part_of_the_schema_and_retry_asks_again_with_the_error(kind, wrong, right):
    schema = {"type": "object", "properties": {"a": {"type": "string", "format": kind}}}
    ask = step("ask", CHAT, {"prompt": "When?", "schema": schema})
    with FakeModel([{"a": wrong}] * 3 + [{"a": right}]) as fake:
        assert codes(bench_of(fake).run([ask], execute=True)) == ["step_failed"]
        assert bench_of(fake).run([ask | {"retry": 2}], execute=True).answer["data"] == {"a": right}
    assert f"{wrong!r} is not a {kind!r}" in fake.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(("answer", "data"), [('```json\n{"a": "real"}\n```', {"a": "real"}), ('{"a": "real"}', None)])
def test_an_example_is_not_the_answer(answer, data):
    with FakeModel([f'For example {{"a": "example"}}. My answer:\n{answer}']) as fake:
        run = bench_of(fake).run([step("ask", CHAT, {"prompt": "?", "schema": {"type": "object"}})], execute=True)
    assert (run.answer and run.answer["data"]) == data


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize(("temperature", "calls"), [(1, 5), (0, 1)])
def test_equal_items_are_draws_above_temperature_0_and_replay_in_order(temperature, calls, cache):
    steps = each(["Pick one"] * 5, temperature=temperature)
    with FakeModel(list("12345")) as fake:
        run = bench_of(fake, cache=cache).run(steps, execute=True, jobs=5)
    assert (len(set(responses(run))), len(fake.requests), len(list(Path("recordings").iterdir()))) == (calls, calls, 1)
    again = Workbench(allow=CHAT).run(steps, execute=True)
    assert (responses(again), again.usage) == (responses(run), run.usage | {"model_calls": 0})


def test_a_repair_gives_a_failed_draw_its_own_answer():
    with FakeModel(["1", "", "2", "3"]) as fake:
        bench = bench_of(fake, planner="offline")
        bench.run(each(["Pick one"] * 3, temperature=1), execute=True)
        assert responses(bench.repair(execute=True)) == ["1", "2", "3"]


@pytest.mark.parametrize("cache", [False, True])
def test_a_fresh_run_goes_on_with_new_answers(cache):
    with FakeModel(["old"] * 3 + ["new", "", "new"]) as fake:
        bench = bench_of(fake, planner="offline", cache=cache)
        bench.run(each(list("abc")), execute=True)
        assert not bench.with_options(fresh=True).run(each(list("abc")), execute=True).ok
        assert responses(bench.repair(execute=True)) == ["new"] * 3
        assert (responses(bench.run(each(list("abc")), execute=True)), len(fake.requests)) == (["new"] * 3, 7)


def test_cached_items_stay_so_as_the_file_grows():
    with FakeModel(["ok"]) as fake:
        runs = [bench_of(fake, cache=True).run(each(list(items)), execute=True) for items in ("abc", "abcd")]
    assert runs[1].steps[0].items == {"done": 1, "reused": 3}


def test_each_model_option_and_sharing_has_its_own_plan_and_a_colleague_gets_the_last():
    def planned(**settings):
        run = Workbench(**settings).repair("keep the answer")
        return run.ok and run.flow["steps"][0]["payload"]["value"]

    arms = [{"model": "b"}, {"model": "b", "model_options": {"seed": 1}}, {"model": "b", "planner": "whole"}]
    arms += [{"model": "a", "model_options": {"seed": 1}}, {"model": "a"}, {"model": "a", "share_values": True}]
    with FakeModel([flow(step("save", PUT, {"key": "a", "value": at + 1})) for at in range(6)]) as fake:
        assert [planned(base_url=fake.url, **arm) for arm in arms * 2] == [1, 2, 3, 4, 5, 6] * 2
        assert (planned(), planned(share_values=True), planned(planner="whole")) == (5, 6, 3)
        planned(base_url=fake.url, **arms[1])
    assert (planned(), Workbench(planner="offline").repair("keep the answer").attempts[0].replayed) == (2, False)


def test_recordings_of_format_2_replay():
    shutil.copytree(FIXTURES / "recordings-2", "recordings")
    bench = Workbench(recording="replay", allow=CHAT)
    assert responses(bench.run(each(["Pick one"] * 2, temperature=1), execute=True)) == ["heads", "tails"]
    run = bench.repair("keep the answer")
    assert (run.flow["steps"], run.attempts[0].by, run.cost) == (PLAN["steps"], "second", 33)


def test_a_budget_is_for_the_planner_and_the_steps_together():
    with FakeModel([flow(*each(list("abc"))), "ok"]) as fake:
        bench = bench_of(fake, model_options=PRICE, recording="off")
        plan = bench.repair("ask about a, b and c").cost
        fake.replies = [flow(*each(list("abc"))), "ok"]
        run = bench.with_options(budget=plan + 1).repair("ask about a, b and c", execute=True)
        assert (codes(run), run.steps[0].items["done"], run.cost) == (["limit"], 1, plan + 2)
        asked = len(fake.requests)
        assert (codes(bench.with_options(budget=0).repair("keep the answer")), len(fake.requests)) == (["limit"], asked)


@pytest.mark.parametrize("model", ["fake", "openai/fake"])
def test_a_budget_refuses_a_model_of_unknown_price(model):
    with FakeModel(["ok"]) as fake:
        [problem] = bench_of(fake, model=model, budget=5).run(each(["a"]), execute=True).problems
    assert (problem.code, "input_cost_per_token" in problem.hint, fake.requests) == ("limit", True, [])


def test_a_budget_is_a_number_of_dollars():
    assert read_line("--budget $0.50", "run").settings == {"budget": 0.5}
    for wrong in (-1, "much", float("nan"), True):
        with pytest.raises(UsageError, match="US dollars"):
            Workbench(budget=wrong)


def test_a_dry_run_counts_the_items():
    shown = card(Workbench(model="openai/gpt-4o").run(each(["first", "second", "first"])))
    assert ("It would make 2 calls to openai/gpt-4o, for about $0.00" in shown, "[user]\nfirst" in shown) == (
        True,
        True,
    )


def test_an_inserted_cell_keeps_the_budget(bare_shell):
    bare_shell.run_line_magic("load_ext", "urirepair_magic")
    bare_shell.run_line_magic("repair", "--budget 0 --out run save the note a with the value 1")
    assert "--budget 0" in cell_text(bare_shell.user_ns["run"], execute=True)


@pytest.mark.parametrize(
    "steps",
    [
        [step("ask", CHAT, {"prompt_from": "vars.letter"})],
        [step("ask", CHAT, {"prompt": "Is it true?", "system_from": "vars.letter"})],
        each("vars.letters"),
        [step("ask", CHAT, {"prompt": "Who?", "schema": {"type": "string", "examples_from": "vars.letters"}})],
    ],
    ids=["prompt", "system", "item", "a part of the schema"],
)
def test_data_that_fills_a_prompt_is_in_no_recording(steps):
    variables = {"letter": "Zelda owes 40", "letters": ["Zelda owes 40"]}
    with FakeModel(["Yes"]) as fake:
        asked = bench_of(fake).run(steps, True, variables)
    [file] = Path("recordings").iterdir()
    assert "Zelda" in fake.prompts[0] and "zelda" not in f"{file.name} {file.read_text()}".lower()
    assert Workbench(allow=CHAT, recording="replay").run(steps, True, variables).answer == asked.answer
    assert Workbench().run(steps, False, variables).steps[0].estimate["recorded"] == 1
