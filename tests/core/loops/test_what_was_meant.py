"""A run sends what the person or the planner meant in the end, and all of it."""

import json
from pathlib import Path

import pytest

from fake_models import FakeModel
from flows import LOOK, SEND, flow, step
from posting import ANN, DONE, FORMAT, WRITE, action, mail
from urirepair_magic import Route

PRICE = Route(LOOK, lambda product="tea": {"price": {"tea": 3, "jam": 5}[product]})
TEA, CY = step("tea", LOOK), mail("c", "cy@x.org")


def with_model(post, fake, routes=(PRICE,)):
    return post.bench(routes=routes).with_options(model="fake", base_url=fake.url, planner="whole")


@pytest.mark.parametrize(
    "text", ["At ${tea.result.price}", "At {tea.price}", "Dear {item.name}", ["At {{tea.result}}"]]
)
def test_a_reference_in_braces_is_not_sent_by_a_persons_route(post, text):
    bench = post.bench(routes=[PRICE, Route("my://host/any/command/send", lambda text: post.sent.append(text))])
    send = step("a", "my://host/any/command/send", {"text": text}, for_each=[{"name": "Ann"}])
    run = bench.run([TEA, send], execute=True)
    assert (post.sent, "has no templates" in run.problems[0].message) == ([], True)


def test_a_value_whose_slot_has_doubled_braces_is_pointed_out(post):
    runs = [post.bench().run(step("a", FORMAT, {"template": text, "p": 3}), True) for text in ("{{p}}", "{{p}} is {p}")]
    assert [run.needs_checking for run in runs] == [True, False]


@pytest.mark.parametrize(
    "reply",
    [
        f"{json.dumps(TEA)}\n{json.dumps(ANN)}",
        f"{json.dumps(flow(TEA))}, {json.dumps(ANN)}]}}",
        f"{json.dumps(flow(CY))}\nActually:\n{json.dumps(flow(ANN))}",
        f"```json\n{json.dumps(flow(CY))}\n```\nOops:\n{json.dumps(flow(ANN))}",
        f"steps:\n- id: tea\n  uri: {LOOK}\nAnd then:\n- id: a\n  uri: {SEND}",
    ],
)
def test_a_reply_that_goes_on_with_more_steps_is_asked_for_again(post, reply):
    with FakeModel([reply, flow(TEA, ANN)]) as fake:
        run = with_model(post, fake).repair("greet Ann", execute=True)
    assert (run.ok, post.sent, "more steps" in fake.prompts[1]) == (True, [("ann@x.org", "Hi Ann")], True)


def test_an_agent_that_announces_its_end_still_acts_first(post):
    both = f"```json\n{json.dumps(action('ann@x.org'))}\n```\nThen:\n```json\n{json.dumps(DONE)}\n```"
    with FakeModel([{"uri": LOOK}, both, DONE]) as fake:
        run = with_model(post, fake).repair("greet ann@x.org", execute=True, loop="agent")
    assert (run.ok, post.sent) == (True, [("ann@x.org", "Hi")])


def test_an_agents_recording_rests_on_the_part_of_a_result_that_it_was_not_shown(post):
    people = [{"email": f"n{number}@x.org", "owed": number} for number in range(300)]
    with FakeModel([{"uri": LOOK}, DONE]) as fake:
        for owed, calls in ((1, 2), (1, 2), (999, 3)):
            people[200]["owed"] = owed
            with_model(post, fake, routes=[Route(LOOK, lambda: people)]).repair("look", execute=True, loop="agent")
            assert len(fake.requests) == calls


def test_a_recording_does_not_outlive_what_its_route_said_of_itself(post):
    with FakeModel([flow(TEA)]) as fake:
        for unit, calls in (("cents", 1), ("cents", 1), ("euros", 2)):
            price = Route(LOOK, lambda: 3, description=f"The price, in {unit}.")
            assert with_model(post, fake, routes=[price]).repair("the price", execute=True).ok
            assert len(fake.requests) == calls


@pytest.mark.parametrize(
    ("goal", "is_kept"),
    [
        ("append the price to a.txt", True),
        ("add the price to a.txt", True),
        ("save the price next to a.txt", True),
        ("write the price to a.txt, without losing what is there", True),
        ("add the prices up, and write that to a.txt", False),
    ],
)
def test_a_file_that_is_to_be_added_to_is_not_replaced_unasked(post, goal, is_kept):
    Path("a.txt").write_text("old")
    run = post.bench([step("w", WRITE, {"path": "a.txt", "text": "3"})]).repair(goal, execute=True)
    assert (run.status, Path("a.txt").read_text()) == (("needs_approval", "old") if is_kept else ("done", "3"))


@pytest.mark.parametrize(
    ("other", "is_amber"), [([step("b", LOOK, {"product": "jam"})], False), ([step("b", LOOK)], True), ([], True)]
)
def test_a_plan_that_changes_a_sound_query_is_amber(post, other, is_amber):
    own = [step("a", LOOK, {"product": "chai"}), step("b", LOOK, {"product": "jam"})]
    run = post.bench([step("a", LOOK, {"product": "tea"}), *other], routes=[PRICE]).repair(flow=own, execute=True)
    assert (run.status, run.needs_checking) == ("done", is_amber)
