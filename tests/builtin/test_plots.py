"""Charts show the table's own values and words."""

import datetime
import io

import pandas as pd
import polars as pl
import pytest

from urirepair_magic.builtin.plots import Plots
from urirepair_magic.routes.outcome import StepError

RECORDS = [{"region": "south", "revenue": 5, "cost": 1}, {"region": "north", "revenue": 7, "cost": None}]
draw = Plots().draw


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame])
def test_bars_follow_the_rows(make):
    figure = draw(make(RECORDS), "region", "revenue")
    (axes,) = figure.axes
    assert [it.get_height() for it in axes.patches] == [5, 7]
    assert [it.get_text() for it in axes.get_xticklabels()] == ["south", "north"]


def test_a_line_runs_in_order_of_time_and_several_columns_get_a_legend():
    days = [{"day": datetime.date(2026, 1, day), "a": day, "_b": -day} for day in (3, 1, 2)]
    (axes,) = draw(days, "day", ["a", "_b"], "line").axes
    assert [list(it.get_ydata()) for it in axes.lines] == [[1, 2, 3], [-1, -2, -3]]
    assert [it.get_text() for it in axes.get_legend().texts] == ["a", "_b"]


def test_scatter_and_histogram():
    (axes,) = draw(RECORDS, "revenue", "revenue", "scatter").axes
    assert axes.lines[0].get_xydata().tolist() == [[5, 5], [7, 7]]
    (axes,) = draw([{"v": it} for it in (1, 1, 2, None, float("inf"))], "v", kind="hist").axes
    assert sum(it.get_height() for it in axes.patches) == 3


@pytest.mark.parametrize("kind", ["bar", "line"])
def test_dollar_signs_and_missing_labels_are_drawn_as_text(kind):
    figure = draw([{"$k_$": r"$\oops{$", "v": 1}, {"$k_$": None, "v": 2}], "$k_$", "v", kind, title="$1 ^ $2")
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_title() == r"\$1 ^ \$2"


@pytest.mark.parametrize(
    ("table", "x", "y", "field", "words"),
    [
        (RECORDS, "regoin", "revenue", "x", "Did you mean region? The columns are: region, revenue, cost."),
        (RECORDS, "revenue", "region", "y", "The columns of numbers are: revenue, cost."),
        (RECORDS, "region", "", "y", "needs y"),
        ([], "a", "b", "table", "no rows"),
        (RECORDS * 101, "region", "revenue", "x", "the limit is 200"),
    ],
)
def test_a_chart_that_cannot_be_drawn_says_why(table, x, y, field, words):
    with pytest.raises(StepError) as caught:
        draw(table, x, y)
    assert caught.value.field == field
    assert words in f"{caught.value.message} {caught.value.hint}"
