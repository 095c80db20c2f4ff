"""All of a model's answer is run, and nothing that it has taken back."""

import json

import pytest

from fake_models import FakeModel
from orders import ask, rows

DRAFT, FINAL = "SELECT sum(units) FROM orders", "SELECT sum(units) / 10 FROM orders"
AS_JSON = [json.dumps({"sql": query}) for query in (DRAFT, FINAL)]


def asked(*replies):
    with FakeModel(replies) as fake:
        return ask("a tenth of the units", model="fake", base_url=fake.url, trust_code=True), len(fake.requests)


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ("{}\nWait, {{that}} is wrong:\n{}".format(*AS_JSON), 2),
        (f"```sql\n{DRAFT}\n```\nOr rather:\n```sql\n{FINAL}\n```", 2),
        ("```python\norders.units.sum()\n```\nNo:\n```python\norders.units.sum() / 10\n```", 2),
        ("[THINK]Perhaps {}[/THINK]{}".format(*AS_JSON), 1),
        (f"{AS_JSON[1]}\nOnce more: {AS_JSON[1]}", 1),
    ],
)
def test_a_draft_is_not_taken_for_the_answer(reply, calls):
    run, made = asked(reply, AS_JSON[1])
    assert (rows(run), made) == ([(3.9,)], calls)


@pytest.mark.parametrize(
    ("python", "height"),
    [("rows.assign(n=rows.n / 10)", 3.9), ("rows.assign(n=rows.n / 3).plot.bar(x='label', y='n')", 13)],
)
def test_a_chart_beside_python_is_drawn_from_its_result_unless_that_draws(python, height):
    sql = "SELECT 'all' AS label, sum(units) AS n FROM orders"
    run, _ = asked({"sql": sql, "python": python, "chart": {"kind": "bar", "x": "label", "y": "n"}})
    assert [bar.get_height() for bar in run.answer.axes[0].patches] == [height]
