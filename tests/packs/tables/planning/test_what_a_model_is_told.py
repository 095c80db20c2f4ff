"""Which table a model means, what else it is told, and what is kept from it."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from fake_models import FakeModel
from orders import ask, rows
from urirepair_magic import Workbench

SALES = pd.DataFrame({"region": ["north", "south"], "revenue": [6, 24]})
TENTH = "SELECT sum(revenue) / 10.0 FROM sales"


def asked(goal, tables, *queries, edit=None, **fields):
    with FakeModel([{"sql": query, "understood": "As asked.", **fields} for query in queries]) as fake:
        run = ask(goal, tables, model="fake", base_url=fake.url, edit=edit)
    return run, fake.prompts[0]


@pytest.fixture
def databases():
    with closing(sqlite3.connect(":memory:")) as prod, closing(sqlite3.connect(":memory:")) as test:
        SALES.to_sql("sales", prod, index=False)
        SALES.head(1).to_sql("sales", test, index=False)
        yield {"prod": prod, "test": test}


def test_of_two_databases_with_one_table_the_goal_chooses_or_else_it_is_a_guess(databases):
    named, prompt = asked("a tenth of the revenue in the test database", databases, TENTH)
    assert (rows(named), named.unsure, "sales is from the database test" in prompt) == ([(0.6,)], None, True)
    assert "and not from the database test" in asked("a tenth of the revenue", databases, TENTH)[0].unsure


def test_a_follow_up_can_choose_the_other_database_and_naming_both_chooses_none(databases):
    first, _ = asked("a tenth of the revenue in prod", databases, TENTH)
    second, _ = asked("now for the test database", databases, TENTH, edit=first)
    assert (rows(first), rows(second), second.unsure) == ([(3.0,)], [(0.6,)], None)
    assert asked("a tenth of the revenue in test, not in prod", databases, TENTH)[0].unsure


def test_a_second_database_makes_a_guess_of_a_replayed_plan(databases):
    alone, _ = asked("a tenth of the revenue", {"prod": databases["prod"]}, TENTH)
    beside = Workbench().ask("a tenth of the revenue", databases)
    assert (alone.unsure, beside.attempts[0].replayed, "database test" in beside.unsure) == (None, True, True)


@pytest.mark.parametrize(
    ("condition", "remark"),
    [
        ("region = 'The North'", "No value of region matches 'The North'."),
        ("region IN ('south', 'up') AND revenue < 0", "No value of region matches 'up'."),
        ("region = 'north' AND revenue > 100", None),
    ],
)
def test_a_count_of_0_in_a_database_names_the_text_that_no_row_has(databases, condition, remark):
    query = f"SELECT count(*) FROM sales WHERE {condition}"
    run, _ = asked("how many sales are up there, roughly", {"db": databases["prod"]}, query)
    assert (rows(run), run.steps[0].degraded) == ([(0,)], remark)


@pytest.mark.parametrize(("test", "is_amber"), [("day <= $last", True), ("date(day) <= date($last)", False)])
def test_a_date_that_sqlite_would_compare_as_text_is_pointed_out(databases, test, is_amber):
    pd.DataFrame({"day": pd.to_datetime(["2024-01-02"])}).to_sql("days", databases["prod"], index=False)
    tables = {"db": databases["prod"], "last": date(2024, 1, 2)}
    run, _ = asked("twice the days until then", tables, f"SELECT 2 * count(*) FROM days WHERE {test}")
    assert (rows(run), run.needs_checking) == ([(0 if is_amber else 2,)], is_amber)


def test_a_frame_can_be_chosen_beside_a_databases_table_of_its_name(databases):
    tables = {"db": databases["prod"], "sales": SALES.head(1)}
    run, prompt = asked("a tenth of the revenue in the DataFrame sales", tables, f"{TENTH}_")
    assert (rows(run), "sales_ is from the DataFrame sales" in prompt) == ([(0.6,)], True)


@pytest.mark.parametrize(("query", "tenth", "is_unsure"), [(f"{TENTH}_", 0.6, False), (TENTH, 3, True)])
def test_a_frame_does_not_answer_in_silence_for_the_file_of_its_name(query, tenth, is_unsure):
    SALES.head(1).to_csv("sales.csv", index=False)
    run, prompt = asked("a tenth of the revenue in sales.csv", {"sales": SALES}, query)
    assert (rows(run), bool(run.unsure), "sales_ is from the file sales.csv" in prompt) == ([(tenth,)], is_unsure, True)


def test_a_column_is_not_taken_for_a_databases_table():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE region (id INTEGER)")
        run, _ = asked("a tenth of each region's revenue", {"db": db, "sales": SALES}, f"{TENTH} GROUP BY region")
    assert sorted(rows(run)) == [(0.6,), (2.4,)]


def test_a_passed_number_is_named_and_bound_but_not_shown():
    tables = {"sales": SALES, "floor": 17}
    run, prompt = asked("a tenth of the revenue above the floor", tables, f"{TENTH} WHERE revenue > $floor")
    assert (rows(run), "$floor" in prompt, "17" in prompt) == ([(2.4,)], True, False)


def test_the_goals_own_column_is_told_however_wide_the_table():
    wide = pd.DataFrame([range(230)], columns=[f"gene{number}" for number in range(230)])
    assert "gene220 BIGINT" in asked("the ratio of gene220 to gene1", {"genes": wide}, "SELECT 1")[1]


def test_the_tables_that_are_not_described_are_named(databases):
    for number in range(70):
        databases["prod"].execute(f"CREATE TABLE t{number}x (id INTEGER)")
    _, prompt = asked("a tenth of the revenue", {"db": databases["prod"]}, TENTH)
    assert all(f"t{number}x" in prompt for number in range(70))


def test_a_guess_outlasts_a_repair_and_a_follow_up():
    wrong = {"sql": "SELECT avg(takings) FROM sales", "understood": "So.", "guess": "Typical is the mean."}
    with FakeModel([wrong, {"sql": "SELECT avg(revenue) FROM sales", "understood": "So."}]) as fake:
        mended = ask("typical revenue", {"sales": SALES}, model="fake", base_url=fake.url)
    changed, _ = asked("without the north", {"sales": SALES}, "SELECT 24", edit=mended)
    assert mended.unsure == changed.unsure == "Of the plan before this one: Typical is the mean."


def test_a_word_of_the_goal_brings_a_label_and_no_free_text():
    notes = pd.DataFrame({"note": ["Zelda is ill, and usually comes on Mondays", "usually late"], "cost": [1, 2]})
    _, prompt = asked("how much does it usually cost", {"notes": notes}, "SELECT 1")
    assert ("Zelda" in prompt, "'usually late'" in prompt) == (False, True)


@pytest.mark.parametrize("planner", ["auto", "whole"])
def test_no_part_of_a_secret_in_a_table_is_sent(monkeypatch, planner):
    monkeypatch.setenv("MY_API_KEY", key := "sk-abcdef1234567890XYZ")
    logs = pd.DataFrame({"message": [f"timeout with {key}", f"{'x' * 65} {key}"], key: [1, 2]})
    with FakeModel([{"no_route": "No."}]) as fake:
        settings = {"model": "fake", "base_url": fake.url, "planner": planner, "share_values": True}
        ask("what share of messages mention timeout", {"logs": logs}, **settings)
    assert "timeout with" in fake.prompts[0] and "sk-abc" not in "".join(fake.prompts)


def test_a_follow_up_does_not_inherit_the_sharing_of_values():
    with FakeModel([{"sql": TENTH, "understood": "So."}]) as fake:
        bench = Workbench(model="fake", base_url=fake.url)
        first = bench.with_options(share_values=True).ask("a tenth of the revenue", {"sales": SALES})
        bench.ask("divide that by pi", edit=first)
    assert ["south" in prompt for prompt in fake.prompts] == [True, False]


@pytest.mark.parametrize("column", ["patient", "[patient] AS patients"])
def test_the_labels_of_an_enum_are_values(column):
    with duckdb.connect() as db:
        db.register("given", pd.DataFrame({"patient": pd.Categorical(["O'Zelda (jr), 2", "Zorro"]), "revenue": 5}))
        db.execute(f"CREATE TABLE sales AS SELECT {column}, revenue FROM given")
        run, prompt = asked("a tenth of the revenue of sales", {"db": db}, TENTH)
    told = prompt + "".join(file.read_text() for file in Path("recordings").iterdir())
    assert (rows(run), "ENUM" in told, "Zelda" in told, "Zorro" in told) == ([(1,)], True, False, False)


@pytest.mark.parametrize("connect", [duckdb.connect, sqlite3.connect])
def test_a_temporary_table_hides_its_namesake(connect):
    with closing(connect(":memory:")) as db:
        db.execute("CREATE TABLE sales AS SELECT 1 AS older")
        db.execute("CREATE TEMP TABLE sales AS SELECT 20 AS revenue")
        run, prompt = asked("a tenth of the revenue", {"db": db}, TENTH)
    assert (rows(run), run.unsure, prompt.count("CREATE TABLE"), "older" in prompt) == ([(2,)], None, 1, False)


def test_a_long_key_is_not_cut_at_a_hyphen(monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", key := "-".join(["made4up"] * 20))
    with FakeModel([{"sql": TENTH, "understood": "So."}]) as fake:
        sales = SALES.assign(setting=key)
        ask("a tenth of the revenue", {"sales": sales}, model="fake", base_url=fake.url, share_values=True)
    assert "made4up" not in fake.prompts[0]
