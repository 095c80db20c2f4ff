"""An answer is green only where the goal is literal. Anything inferred is a named guess, or is refused."""

import pandas as pd
import pytest

from orders import ask, payload, rows

pytestmark = pytest.mark.slow

_COLUMNS = ["Order ID", "Date", "Customer", "Region", "Product", "Status", "Quantity", "Unit Price", "Revenue"]
_ROWS = [
    ("A1", "2024-01-05", "Zeta", "North", "Coffee", "Open", 2, 3.5, 7.0),
    ("A2", "2024-01-20", "Alba", "South", "Tea", "Closed", 20, 2.5, 50.0),
    ("A3", "2024-04-02", "Zeta", "North", "Coffee", "Closed", 5, 3.5, 17.5),
    ("A4", "2025-01-06", "Alba", "South", "Coffee", "Open", 1, 4.0, 4.0),
    ("A5", "2025-01-07", "Alba", "North", "Tea", "Closed", 3, 2.5, 7.5),
    ("A6", "2025-02-11", "Zeta", "South", "Tea", "Closed", 4, 2.5, 10.0),
]


def sales():
    table = pd.DataFrame(_ROWS, columns=_COLUMNS).astype({"Date": "datetime64[ns]"})
    return {"sales": table.assign(weight_kg=[1, 2, 1, 2, 1, 2], **{"Freight Cost": [0.5, 4.5, 1.0, 2.0, 3.0, 6.0]})}


LITERAL = {
    "total quantity of Coffee": [(8,)],
    "total weight": [(9,)],
    "total weight for North and South combined": [(9,)],
    "how many orders are open": [(2,)],
    "orders by region": [("North", 3), ("South", 3)],
    "how much revenue did we make in 2025": [(21.5,)],
    "which region has the most revenue": [("South", 64.0)],
    "how many orders have a weight over 1 kg": [(3,)],
    "average revenue per order": [(16.0,)],
    "customers sorted by total revenue": [("Zeta", 34.5), ("Alba", 61.5)],
}
GUESSES = {
    "region breakdown for Coffee": "not counted or summed up",
    "how many units of Coffee": "“units” was taken for Unit Price",
    "average cost": "“cost” was taken for Freight Cost",
    "revenue by region": "does not say how to combine Revenue",
    "sales by region": "does not say what to measure",
    "total sales": "does not say what to measure",
    "how many Coffee": "Quantity was not added up",
    "most popular product": "Quantity was not added up",
    "average monthly revenue": "not of their totals",
    "average annual revenue": "not of their totals",
    "average revenue per month": "not of their totals",
    "revenue in 2025": "each row's Revenue",
    "sales in the North": "The rows are listed",
    "product per region": "not summed up for each Region",
    "top customers by total revenue": "does not say how many customers",
    "highest total revenue": "does not say what to compare",
    "customers with revenue over 15": "was enough for a Customer",
    "regions that do not have any Tea orders": "was enough for a Region",
    "total revenue in January": "from every year",
    "total revenue by 2025": "not the time before it",
    "total revenue including Tea": "“including” was taken to add nothing",
    "total revenue and number of Tea orders": "narrow every figure",
    "total revenue by region and average quantity by product": "Every figure was worked out",
    "how many orders were closed in 2025": "No column says when",
    "open orders": "“open” is also a value of Status",
    "who has the highest revenue": "No column is named for “who”",
    "fastest weight": "No column is named for “fastest”",
    "revenue vs unit price by region": "each row is a point",
    "average revenue by freight cost": "Each value of Freight Cost",
    "average revenue per quantity": "Each value of Quantity",
}


@pytest.mark.parametrize("goal", LITERAL)
def test_a_literal_goal_is_green(goal):
    run = ask(goal, sales())
    assert (rows(run), run.unsure) == (LITERAL[goal], None)


@pytest.mark.parametrize("goal", GUESSES)
def test_what_is_inferred_is_named(goal):
    assert GUESSES[goal] in ask(goal, sales()).unsure


@pytest.mark.parametrize(
    "goal",
    [
        "who is our smallest customer",
        "which is the biggest region",
        "total revenue of the top 2 sales",
        "weighted average of unit price by weight",
        "total revenue plus freight cost",
    ],
)
def test_what_cannot_be_guessed_is_refused(goal):
    assert [problem.code for problem in ask(goal, sales()).problems] == ["no_route"]


def test_orders_of_several_lines_are_not_counted_as_rows():
    lines = pd.DataFrame({"order_id": [number // 2 for number in range(4000)], "price": 1.5})
    assert rows(ask("how many orders", {"lines": lines})) == [(2000,)]
    assert "some have the same order_id" in ask("how many orders", {"orders": lines}).unsure


def test_a_total_of_text_is_the_sum_or_names_the_cell_at_fault():
    run = ask("total amount", {"df": pd.DataFrame({"amount": ["10", "2.5", None]})})
    assert (rows(run), run.unsure) == ([(12.5,)], None)
    refused = ask("total amount", {"df": pd.DataFrame({"amount": ["10", None, "12 EUR", "3"]})})
    assert "row 3 holds “12 EUR”" in refused.problems[0].message


@pytest.mark.parametrize(("amount", "count"), [("between 5 million and 10 million", 2), ("of 6.5 million", 1)])
def test_every_amount_is_put_in_the_columns_unit(amount, count):
    table = pd.DataFrame({"population_millions": [1.5, 6.5, 8.2, 80.1]})
    assert rows(ask(f"how many countries have a population {amount}", {"countries": table})) == [(count,)]


def test_durations_add_up():
    jobs = pd.DataFrame({"duration": pd.to_timedelta(["400 days", "90 minutes", None])})
    assert rows(ask("total duration", {"jobs": jobs})) == [(jobs.duration.sum(),)]
    assert rows(ask("average duration", {"jobs": jobs})) == [(jobs.duration.mean(),)]


@pytest.mark.parametrize("others", [0, 25_000])
def test_two_spellings_of_a_label_are_a_guess(others):
    regions = ["North", "South", *(f"Area {number}" for number in range(others)), "NORTH"]
    table = pd.DataFrame({"region": regions, "amount": [6, 10, *[0] * others, 7]})
    run = ask("which region has the highest total amount", {"df": pd.concat([table] * 2)})
    assert "“North” and “NORTH” were kept apart" in run.unsure


@pytest.mark.parametrize("label", ["Everything", None])
@pytest.mark.parametrize("goal", ["total amount", "rows with an amount above 4"])
def test_a_last_row_that_sums_up_the_others_is_never_green(goal, label):
    table = pd.DataFrame({"region": ["North", "South", "East", label], "amount": [0.1, 4.2, 5.3, 9.6]})
    assert "looks like a total" in ask(goal, {"df": table}).unsure
    assert ask(goal, {"df": table.head(3)}).unsure is None
    assert ask(goal, {"df": table.assign(region=["North", "South"] * 2)}).unsure is None


@pytest.mark.parametrize("first", ["total revenue per month", "monthly total revenue", "total revenue by region"])
def test_an_edit_changes_the_period(first):
    run = ask("by year instead", sales(), edit=ask(first, sales()))
    assert (rows(run), run.unsure) == ([(2024, 74.5), (2025, 21.5)], None)


def labels_drawn(run):
    return [label.get_text() for label in run.results["plot"].axes[0].get_xticklabels()]


def test_weekdays_are_drawn_in_the_calendars_order():
    days = ["Monday", "Tuesday", "Friday", "Saturday"]
    assert labels_drawn(ask("bar chart of total revenue by weekday", sales())) == days


@pytest.mark.parametrize("goal", ["bar chart of total rain by month", "bar chart of rain by month"])
def test_names_of_months_are_drawn_in_the_calendars_order(goal):
    table = pd.DataFrame({"month": ["Apr", "Dec", "Feb", "Jan"], "rain": [1.5, 2.5, 3.5, 4.5]})
    assert labels_drawn(ask(goal, {"df": table})) == ["Jan", "Feb", "Apr", "Dec"]


def test_a_month_with_no_rows_counts_zero():
    run = ask("line chart of the number of orders per month in 2024", sales())
    assert [(month.month, count) for month, count in rows(run)] == [(1, 2), (2, 0), (3, 0), (4, 1)]
    assert run.unsure is None


def test_each_group_has_its_zeros():
    counts = rows(ask("number of orders per month and region in 2025", sales()))
    assert [(month.month, *rest) for month, *rest in counts] == [
        (1, "North", 1),
        (1, "South", 1),
        (2, "North", 0),
        (2, "South", 1),
    ]


def test_a_period_that_was_left_out_is_no_zero():
    run = ask("number of orders per month in January or April 2024", sales())
    assert [count for _, count in rows(run)] == [2, 1]


def test_a_long_file_gets_its_zeros():
    pd.DataFrame({"date": ["2024-01-01"] * 12_000 + ["2026-01-01"], "cost": 2}).to_csv("long.csv", index=False)
    assert rows(ask("number of rows per year in long.csv", {})) == [(2024, 12_000), (2025, 0), (2026, 1)]


def test_ties_come_in_one_order():
    games = {"games": pd.DataFrame({"team": list("hgfedcba") * 2})}
    run = ask("most common team", games)
    assert rows(run) == [(team, 2) for team in "abcdefgh"]
    assert payload(run, "sql")["sql"].endswith("ORDER BY team")
    assert rows(ask("top 2 teams by count", games)) == [("a", 2), ("b", 2)]


@pytest.mark.parametrize("name", ["s", "a"])
def test_a_table_with_a_short_name_leaves_a_note_alone(name):
    run = ask("save a note named plan with the value done", {name: sales()["sales"]})
    assert [step["payload"] for step in run.flow["steps"]] == [{"key": "plan", "value": "done"}]


@pytest.mark.parametrize("name", ["s", "a"])
@pytest.mark.parametrize("goal", ["save a note named plan with the value done", "quickly save Ada's note plan as done"])
def test_a_short_name_that_was_not_passed_is_not_asked_for(bare_shell, name, goal):
    bare_shell.user_ns[name] = sales()["sales"]
    bare_shell.run_line_magic("load_ext", "urirepair_magic")
    run = bare_shell.run_line_magic("repair", f"--no-raise {goal}")
    assert [step["uri"] for step in run.flow["steps"]] == ["note://host/store/command/put"]


def test_total_may_be_left_out_of_a_name_that_has_no_rival():
    table = pd.DataFrame({"Cause": ["fire", "storm", "fire"], "TotalCost": [1.5, 2.5, 6.0]})
    run = ask("causes with an average cost above 3", {"df": table})
    assert ([row[0] for row in rows(run)], run.unsure) == (["fire"], None)
    assert not ask("average cost", {"df": table.assign(UnitCost=[1.0, 2.5, 2.0])}).ok


@pytest.mark.parametrize(
    ("goal", "order"),
    [
        ("list the rows of the latest date", "A6"),
        ("records from the earliest date", "A1"),
        ("rows for the highest revenue", "A2"),
    ],
)
def test_the_rows_of_an_extreme_are_rows_and_not_that_value(goal, order):
    assert [row[0] for row in rows(ask(goal, sales()))] == [order]
