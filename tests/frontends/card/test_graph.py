import random
from xml.etree import ElementTree

import pytest

from flows import LOOK, Spy, failing, step
from urirepair_magic import Workbench
from urirepair_magic.core.records.attempt import StepRecord
from urirepair_magic.frontends.card.card import card
from urirepair_magic.frontends.card.graph import graph
from urirepair_magic.frontends.card.live import meter, slow_steps


def drawing_in(html):
    return ElementTree.fromstring(html[html.index("<svg") : html.index("</svg>") + len("</svg>")])


def boxes(html):
    return {box.find("text").text: box.find("rect").attrib for box in drawing_in(html).iter("g")}


def records(needs, failed=()):
    return [
        StepRecord(id=name, uri=LOOK, needs=list(needed), status="failed" if name in failed else "done")
        for name, needed in needs.items()
    ]


@pytest.mark.parametrize(
    "needs", [{"a": ""}, {"a": "", "b": ""}, {"a": "", "b": "a", "c": "b"}, {"a": "", "b": "a", "c": "ab"}]
)
def test_a_straight_line_has_no_graph(needs):
    assert graph(records(needs)) is None


def test_each_step_has_its_status_and_stands_to_the_right_of_what_it_needs():
    spy = Spy(LOOK, failing(ValueError("No"), lambda bad=False: bad))
    steps = [
        step("a", LOOK),
        step("b", LOOK, depends_on="a"),
        step("c", LOOK, {"bad": True}, depends_on="a"),
        step("d", LOOK, depends_on=["b", "c"]),
    ]
    drawn = boxes(card(Workbench(routes=[spy.route]).run(steps, execute=True)))
    left = {label: int(box["x"]) for label, box in drawn.items()}
    assert left["✓ a"] < left["✓ b"] == left["✗ c"] < left["– d"]


SHAPES = {
    "fan": lambda number, _: [0],
    "ladder": lambda number, _: [max(0, number - 2), max(0, number - 3)],
    "tree": lambda number, _: [(number - 1) // 2],
    "tangle": lambda number, chance: [chance.randrange(number) for _ in range(3)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_200_steps_fit_a_card_with_all_counted_and_the_failed_one_named(shape):
    chance = random.Random(1)
    needs = {f"s{n}": sorted({f"s{other}" for other in SHAPES[shape](n, chance)}) if n else [] for n in range(200)}
    html = graph(records(needs, failed=["s120"]))
    labels = [text.text for text in drawing_in(html).iter("text")]
    assert "✗ s120" in labels
    assert sum(1 + int(label.partition("+")[2] or 0) for label in labels) == 200
    assert (int(drawing_in(html).get("width")) <= 950, int(drawing_in(html).get("height")) <= 300) == (True, True)


def test_the_meter_marks_the_running_step():
    seen = []
    bench = Workbench(routes=[Spy(LOOK).route], progress=lambda event: seen.append(meter(event, 0)))
    bench.run([step("a", LOOK), step("b", LOOK, depends_on="a"), step("c", LOOK, depends_on="a")], execute=True)
    (during,) = [html for html in seen if "Running b" in html]
    assert list(boxes(during)) == ["✓ a", "▶ b", "○ c"]


def test_only_slow_steps_are_timed_and_never_in_the_card():
    run = Workbench(routes=[Spy(LOOK).route]).run([step(name, LOOK) for name in "abc"], execute=True)
    quick = card(run)
    for record, seconds in zip(run.attempts[0].steps, (1.26, 0.9, 125), strict=True):
        record.seconds = seconds
    assert slow_steps(run) == "Slow steps: c took 2 min 5 s, a took 1.3 s."
    assert card(run) == quick
