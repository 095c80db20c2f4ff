"""A recording keeps what a model said, and nothing that code has made of the data."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from fake_models import FakeModel
from orders import ask, rows

SMALL = {"parameters": 1.7e9}
TENTH = {"sql": "SELECT sum(revenue) / 10 FROM sales", "understood": "A tenth."}
SALES = pd.DataFrame({"region": ["north", "south", "east"], "product": ["tea", "jam", "ham"], "revenue": [6, 7, 17]})
WITH_TOTAL = pd.concat([SALES, pd.DataFrame({"region": ["Total"], "revenue": [30]})], ignore_index=True)


def asked(goal, sales, fake=None):
    return ask(goal, {"sales": sales}, **({"model": "fake", "base_url": fake.url} if fake else {}))


def recorded():
    return "".join(file.read_text() for file in Path("recordings").iterdir())


def outcome(run):
    return run.status, run.unsure, run.status == "done" and rows(run)


@pytest.mark.parametrize(
    ("goal", "later"),
    [
        ("top 1 product by revenue", SALES.assign(product=["tea", "tea", "ham"], revenue=[9, 9, 17])),
        ("highest revenue", SALES.astype({"revenue": str})),
        ("total revenue", WITH_TOTAL),
        ("total revenue where region is not north", SALES.assign(region=["north", None, "east"])),
    ],
)
def test_a_plan_of_the_grammar_is_made_anew_for_the_data_as_it_is(goal, later):
    with FakeModel([{"no_route": "No."}]) as fake:
        assert (asked(goal, SALES, fake).needs_checking, fake.requests) == (False, [])
        expected = outcome(ask(goal, {"sales": later}, planner="offline"))
        assert expected[0] == "failed" or expected[1]
        assert outcome(asked(goal, later)) == expected
        asked(goal, later, fake)
    assert len(fake.requests) == 1  # Code is no longer sure, so the model has its turn.


def test_a_row_of_totals_makes_a_replayed_plan_unsure_for_as_long_as_it_is_there():
    with FakeModel([TENTH]) as fake:
        runs = [asked("a tenth of the revenue", sales, fake) for sales in (WITH_TOTAL, SALES, WITH_TOTAL)]
    assert ([run.needs_checking for run in runs], len(fake.requests)) == ([True, False, True], 1)


def test_a_column_that_has_become_text_has_the_model_asked_again_or_else_is_pointed_out():
    highest, texts = {"sql": "SELECT max(revenue) FROM sales", "understood": "So."}, SALES.astype({"revenue": str})
    goal = "the peak of our revenue, roughly speaking"
    with FakeModel([highest]) as fake:
        asked(goal, SALES, fake)
        assert "has changed since this plan was recorded, in sales.revenue" in asked(goal, texts).unsure
        assert not asked(goal, SALES.astype({"revenue": float})).unsure
        asked(goal, texts, fake)
    assert len(fake.requests) == 2


def test_a_refusal_does_not_outlive_the_lack_of_a_column():
    margin = {"sql": "SELECT sum(revenue - cost) FROM sales", "understood": "The profit."}
    with FakeModel([{"no_route": "There is no cost."}, margin]) as fake:
        statuses = []
        for sales in (SALES, SALES, SALES.assign(cost=1)):
            sales.to_csv("sales.csv", index=False)
            statuses.append(
                ask("the profit behind the revenue in sales.csv", {}, model="fake", base_url=fake.url).status
            )
    assert (statuses, len(fake.requests)) == (["failed", "failed", "done"], 2)


@pytest.mark.parametrize(("goal", "size"), [("total revenue by region", SMALL), ("a tenth of the revenue", {})])
def test_the_values_that_a_guess_quotes_are_not_recorded(goal, size):
    sales = pd.DataFrame({"region": ["Oslo", "OSLO", "Zelda"], "revenue": [611, 722, 1333]})
    with FakeModel([TENTH], **size) as fake:
        assert "Zelda" in asked(goal, sales, fake).unsure
    assert "Zelda" not in recorded() and "OSLO" not in recorded()


def test_a_change_that_the_plan_does_not_rest_on_is_none():
    with FakeModel([TENTH]) as fake:
        asked("a tenth of the revenue", SALES.assign(id=1, sql=1.5), fake)
    assert asked("a tenth of the revenue", SALES.assign(id="a", product=1, sql=1.5, more=1)).unsure is None


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE sales ADD profit REAL",
        "CREATE TABLE profits (amount REAL)",
        "DROP TABLE sales; CREATE TABLE sales (revenue TEXT)",
    ],
)
def test_a_database_that_gains_what_the_goal_names_or_changes_a_type_has_the_model_asked_again(change):
    with closing(sqlite3.connect(":memory:")) as db, FakeModel([TENTH]) as fake:
        SALES.to_sql("sales", db, index=False)
        for script in ("", "CREATE TABLE weather (rain REAL)", change):
            db.executescript(script)
            ask("a tenth of the profit of sales", {"db": db}, model="fake", base_url=fake.url)
            assert len(fake.requests) == 1 + (script == change)


def test_a_row_of_totals_in_a_database_is_pointed_out_until_a_follow_up_leaves_it_out():
    without = TENTH | {"sql": f"{TENTH['sql']} WHERE region <> 'Total'"}
    with closing(sqlite3.connect(":memory:")) as db, FakeModel([TENTH, without]) as fake:
        WITH_TOTAL.to_sql("sales", db, index=False)
        first = ask("a tenth of the revenue", {"db": db}, model="fake", base_url=fake.url)
        second = ask("but not that last row", {"db": db}, edit=first, model="fake", base_url=fake.url)
    assert ("“Total”" in first.unsure, second.unsure, rows(second)) == (True, None, [(3,)])


@pytest.mark.parametrize(
    "answer",
    [
        {"sql": "SELECT max(COLUMNS(*)) FROM sales"},
        {"sql": "SELECT * FROM sales ORDER BY 1 DESC LIMIT 1"},
        {"python": "sales.sum(axis=1).iloc[0]"},
    ],
)
def test_a_plan_rests_on_the_columns_that_it_takes_without_naming_them(answer):
    goal, sales = "the peak, roughly speaking", pd.DataFrame({"first": [9, 10]})
    with FakeModel([answer]) as fake:
        asked(goal, sales, fake)
    assert asked(goal, sales.assign(second=1)).unsure is None
    assert "has changed since this plan was recorded, in sales.first" in asked(goal, sales.astype(str)).unsure


def test_a_plan_rests_on_the_text_of_a_database_being_dates():
    goal = "the final day, roughly speaking"
    with closing(sqlite3.connect(":memory:")) as db, FakeModel([{"sql": "SELECT max(day) FROM sales"}]) as fake:
        pd.DataFrame({"day": ["2024-01-25", "2024-02-05"]}).to_sql("sales", db, index=False)
        assert ask(goal, {"db": db}, model="fake", base_url=fake.url).unsure is None
        db.execute("UPDATE sales SET day = strftime('%d/%m/%Y', day)")
        assert "in the values of sales.day" in ask(goal, {"db": db}).unsure


def test_a_refusal_does_not_outlive_the_lack_of_a_value():
    later = SALES.assign(product=["coffee", "jam", "ham"])
    with FakeModel([{"no_route": "There is no coffee."}, TENTH]) as fake:
        statuses = [asked("a tenth of the revenue from coffee", sales, fake).status for sales in (SALES, SALES, later)]
    assert (statuses, len(fake.requests)) == (["failed", "failed", "done"], 2)
