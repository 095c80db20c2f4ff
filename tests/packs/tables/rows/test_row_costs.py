"""What a table's rows cost: the estimate, the budget, the progress and the saved run."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fake_models import FakeModel
from flows import codes, step
from labelling import (
    LENGTH,
    MAP,
    PRICE,
    READ,
    SQL,
    bench_of,
    labelled,
    labelling,
    many,
    measured,
    replayed,
    reviews,
    text_in,
)
from providers import VLLM, Raw
from urirepair_magic import Workbench
from urirepair_magic.frontends.card.card import card
from urirepair_magic.frontends.card.comparison import run_table
from urirepair_magic.frontends.card.live import meter
from urirepair_magic.frontends.card.text import transcript

pytestmark = pytest.mark.slow


def test_a_dry_run_and_an_approval_show_the_calls_the_first_prompt_and_a_price():
    many(1000).to_csv("reviews.csv")
    steps = [
        step("read", READ, {"path": "reviews.csv"}),
        step("long", SQL, {"t_from": "read.result", "sql": "SELECT * FROM t WHERE length(text) > 990"}),
        step("label", MAP, {"table_from": "long.result", "prompt": "Of: {text}", "schema": LENGTH}),
    ]
    with FakeModel(measured) as fake:
        bench = bench_of(fake, allow=(), model="openai/gpt-4o-mini", base_url=fake.openai_url)
        dry, waiting = bench.run(steps), bench.run(steps, execute=True)
        estimate = dry.steps[-1].estimate
        assert (estimate, estimate["calls"], fake.requests) == (waiting.steps[-1].estimate, 10, [])
        for shown in (card(dry), transcript(dry), card(waiting)):
            assert re.search(
                r"It would make 10 calls to openai/gpt-4o-mini, for about \$0\.000\d.*Of: xxx", shown, re.DOTALL
            )
        run = bench.approve(waiting)
    assert (estimate["prompt"], 0.5 < estimate["dollars"] / run.cost < 2) == (run.attempts[-1].calls[0].prompt, True)
    assert "10 answers would be replayed." in card(bench.run(steps))


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(2)])
def test_a_budget_stops_the_step_and_a_larger_one_goes_on(executor):
    with FakeModel(measured) as fake:
        settings = {"model_options": PRICE, "executor": executor}
        run = labelled(fake, many(40), jobs=4, budget=0.5, **settings)
        dearest = max(call.cost / call.count for call in run.attempts[0].calls)
        assert (codes(run), 0.5 <= run.cost < 0.5 + 4 * dearest * 1.1) == (["limit"], True)
        asked, bench = len(fake.requests), bench_of(fake, **settings)
        assert (codes(bench.repair(flow=run, execute=True)), len(fake.requests)) == (["limit"], asked)
        done = bench.with_options(budget=100).repair(flow=run, execute=True)
    assert (done.ok, len(fake.requests), done.cost) == (True, 40, pytest.approx(done.spent["cost"]))


def test_a_budget_holds_with_a_server_that_counts_nothing_and_has_its_own_word_for_the_end():
    reply = Raw(200, {"choices": [{"message": {"content": "ok"}, "finish_reason": "eos"}]})
    with VLLM([reply]) as server:
        settings = {"model": server.model, "base_url": server.base_url, "model_options": PRICE, "budget": 0.02}
        run = Workbench(allow=MAP, **settings).run(labelling(schema=None), True, {"t": many(30)}, 1)
    assert (codes(run), len(server.requests)) == (["limit"], run.usage["model_calls"])


def test_a_default_budget_does_not_raise_a_chosen_one_and_a_price_is_for_one_model():
    with FakeModel(measured) as fake:
        bench = bench_of(fake, model_options=PRICE, budget=100)
        run = bench.with_options(budget=0.1).run(labelling(), True, {"t": many(30)}, 1)
        assert codes(bench.repair(flow=run, execute=True)) == ["limit"]
        assert "price of other" in bench.run(labelling(model="other"), True, {"t": many(1)}).problems[0].message


def test_answers_of_several_recordings_are_not_mixed_in_silence():
    with FakeModel(measured) as fake:
        labelled(fake, reviews("a", "b"), model_options={"seed": 1})
        labelled(fake, reviews("a"), model_options={"seed": 2})
    assert "several models or options" in replayed(reviews("a", "b")).steps[0].degraded


def test_a_replay_has_the_recorded_figures_and_needs_no_budget_or_price():
    with FakeModel(measured) as fake:
        first = labelled(fake, many(20), model_options=PRICE)
    again = Workbench(allow=MAP, budget=0).run(labelling(), True, {"t": many(20)})
    assert (again.usage, again.cost) == (first.usage | {"model_calls": 0}, pytest.approx(first.cost))
    assert again.spent == {"model_calls": 0, "input_tokens": 0, "output_tokens": 0, "cost": 0}
    assert "20 model answers replayed from a recording · as recorded: " in card(again)
    listed = run_table(Workbench().runs())[["model", "attempts", "tokens", "cost"]]
    tokens = first.usage["input_tokens"] + first.usage["output_tokens"]
    assert listed.to_numpy().tolist() == [["fake", 1, tokens, pytest.approx(first.cost)]] * 2


def test_progress_has_the_rows_the_failures_the_time_left_and_the_money():
    heard = []
    with FakeModel(lambda body: "No." if text_in(body) == "good" else measured(body)) as fake:
        labelled(fake, reviews(), jobs=1, progress=heard.append, model_options=PRICE)
    assert re.search(r"label \(2 of 3 rows done, 1 failed, [\d.]+ s left, about \$0\.\d+ spent\)", meter(heard[-2], 1))


def test_the_card_and_the_saved_run_have_the_text_of_only_a_few_rows():
    with FakeModel(measured) as fake:
        run = labelled(fake, many(300))
    shown = card(run)
    assert (shown.count("Raw reply"), "297 more model calls" in shown, len(shown) < 30_000) == (3, True, True)
    assert max(file.stat().st_size for file in Path(".urirepair/runs").iterdir()) < 20_000
