"""Goals about a database's tables, with no model and with one."""

import pandas as pd
import pytest

from fake_models import FakeModel
from urirepair_magic import Workbench

pytestmark = pytest.mark.slow

GOALS = {
    "how many invoices": [[4]],
    "total Net Amount by region": [["east", 100], ["north", 15.5], ["south", 20.25]],
    "average quantity of invoices in the north region": [[2.5]],
    "which region has the highest total Net Amount": [["east", 100]],
    "how many customers are from Poland": [[2]],
    "total quantity of invoices issued in 2025": [[7]],
    "how many invoices were issued on 2025-01-20": [[1]],
    "total quantity by year": [[2025, 7], [2026, 2]],
    "number of invoices by weekday": [["Monday", 1], ["Wednesday", 1], ["Sunday", 2]],
    "total quantity per quarter in 2025": [[pd.Timestamp(2025, 1, 1), 7]],
    "the customer with the highest id": [[3, "Cy", "Poland"]],
    "names of customers whose name starts with 'o'": [["O'Neil"]],
    "number of invoices per month in 2025": [
        [pd.Timestamp(2025, month, 1), count] for month, count in ((1, 2), (2, 0), (3, 1))
    ],
}


def answer(shop, goal, **settings):
    is_file = isinstance(shop.database, str)
    goal, variables = (f"{goal} in {shop.database}", {}) if is_file else (goal, {"db": shop.database})
    return Workbench(**settings).repair(goal, variables=variables, execute=True)


def last_rows(run):
    assert run.ok, run.problems
    return [result for result in run.results.values() if isinstance(result, pd.DataFrame)][-1].to_numpy().tolist()


@pytest.mark.parametrize("shop", ["sqlite3", "sqlite file", "duckdb", "duckdb file", "psycopg"], indirect=True)
def test_a_goal_is_answered_in_the_database(shop):
    runs = {goal: answer(shop, goal) for goal in GOALS}
    assert {goal: last_rows(run) for goal, run in runs.items()} == GOALS
    assert not runs["how many invoices"].needs_checking
    assert "the table invoices of" in runs["how many invoices"].reading.understood
    chart = answer(shop, "bar chart of total quantity by region")
    assert [bar.get_height() for bar in chart.results["plot"].axes[0].patches] == [2, 5, 2]
    edit = Workbench().repair("only for north", edit=chart, execute=True)
    assert last_rows(edit) == [["north", 5]]


@pytest.mark.parametrize("shop", ["sqlite file", "psycopg"], indirect=True)
def test_what_needs_a_join_or_names_no_table_is_refused(shop):
    assert "cannot join" in answer(shop, "total quantity by country").problems[0].message
    assert answer(shop, "how many rows").status == "failed"


@pytest.mark.parametrize("shop", ["sqlite3", "psycopg"], indirect=True)
def test_a_value_is_found_far_down_a_table_in_any_case(shop):
    shop.execute(
        "INSERT INTO customers WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 12000) "
        "SELECT i, 'Name ' || i, CASE WHEN i < 11999 THEN 'Peru' WHEN i = 11999 THEN 'Österreich' ELSE 'Sri Lanka' END "
        "FROM n"
    )
    for country in ("sri lanka", "Österreich"):
        assert last_rows(answer(shop, f"how many customers are from {country}")) == [[1]]


@pytest.mark.parametrize("shop", ["sqlite3", "duckdb", "psycopg"], indirect=True)
def test_a_second_spelling_far_down_a_table_is_never_green(shop):
    shop.execute(
        "INSERT INTO invoices (id, region, issued, quantity) "
        "WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 10100) "
        f"SELECT i, CASE WHEN i < 10090 THEN 'east' ELSE 'NORTH' END, {'' if shop.kind == 'sqlite3' else 'DATE'} "
        "'2025-05-01', 1 FROM n"
    )
    for goal in ("which region has the highest total quantity in 2025", "number of different regions"):
        assert "differ only in case" in answer(shop, goal).steps[0].degraded


@pytest.mark.parametrize("shop", ["sqlite3", "duckdb", "psycopg"], indirect=True)
def test_a_model_knows_every_table_and_key_and_no_value(shop):
    sql = "SELECT count(*) AS n FROM invoices JOIN customers ON customers.id = customer_id WHERE country = 'Poland'"
    flow = {"steps": [{"uri": "table://host/sql/query/run", "payload": {"sql": sql, "database_from": "vars.db"}}]}
    with FakeModel([flow]) as fake:
        run = answer(shop, "count the invoices of clients in poland", model="fake", base_url=fake.url, planner="whole")
    prompt = str(fake.requests[0]["messages"])
    assert last_rows(run) == [[2]]
    assert [text in prompt for text in ('"customer_id": "customers.id"', "primary_key", "Poland")] == [True] * 3
    assert [text in prompt for text in ("Ireland", "Neil", "north")] == [False] * 3


@pytest.mark.parametrize("shop", ["sqlite file", "duckdb", "psycopg"], indirect=True)
def test_a_model_writes_only_the_join_and_its_python_gets_the_rows(shop):
    sql = "SELECT quantity FROM invoices JOIN customers ON customers.id = customer_id WHERE country = 'Poland'"
    with FakeModel([{"sql": sql, "python": "len(rows)", "understood": "The count."}]) as fake:
        run = answer(shop, "test the quantities of clients in poland", model="fake", base_url=fake.url, trust_code=True)
    assert run.answer == 2
    assert "-- invoices.customer_id = customers.id\n" in fake.prompts[0] + "\n"
    assert [text in fake.prompts[0] for text in ("'Poland'", "Ireland", "Neil", "north")] == [True, False, False, False]


@pytest.mark.parametrize("shop", ["sqlite3"], indirect=True)
def test_a_connection_that_is_closed_or_not_passed_is_the_reason_given(shop, bare_shell, capsys):
    bare_shell.run_line_magic("load_ext", "urirepair_magic")
    bare_shell.user_ns["store"] = shop.database
    run = bare_shell.run_line_magic("repair", "--no-raise how many invoices in store")
    assert run.problems[0].hint == "Add --var store."
    shop.database.close()
    assert "closed database" in answer(shop, "how many invoices").problems[0].message
