"""What counts as the expected answer, and how a mismatch reads."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from urirepair_magic.workbench.evaluation.matching import difference

TOTALS = pd.DataFrame({"region": ["north", "south"], "total": [6.0, 2.5]})


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (pd.DataFrame({"n": [79]}), 79),
        (pd.DataFrame({"origin": ["Japan"], "n": [79]}), "79"),
        ({"value": 1}, 1),
        ({"keys": ["b", "a"]}, ["a", "b"]),
        ({"a": 1, "b": [2], "c": 3}, {"a": 1, "b": [2]}),
        (0.1 + 0.2 - 0.3, 0),
        (pd.Series([6, 24], index=[7, 3]), pd.Series([24, 6])),
        (0.1 + 0.2, Decimal("0.3")),
        (np.True_, True),
        (pd.Timestamp("1970-01-01"), 1970),
        (datetime.date(2024, 3, 1), "2024-03"),
        (pd.DataFrame({"a": [np.nan], "b": [pd.NaT]}), [[None, None]]),
        (TOTALS.iloc[:0], []),
        ({"north": 6, "south": 2.5}, TOTALS),
        (pd.DataFrame({"least": [18], "most": [34]}), [34, 18]),
        (pd.Series({"least": 18, "most": 34}), {"least": 18, "most": 34}),
        (pd.DataFrame({"n": [79]}), {"count": 79}),
        (pd.Timestamp("2024-03-01 11:00", tz="Europe/Warsaw"), "2024-03-01T10:00Z"),
        (pd.Timedelta(hours=1), datetime.timedelta(minutes=60)),
        (1e-05, "1e-05"),
        (range(3), [2, 1, 0]),
        (10**400, 10**400),
        (TOTALS, [[2.5, "south"], [6, "north"]]),
        (TOTALS, {"north": 6, "south": 2.5}),
        (TOTALS, {"where": ["south", "north"], "sum": [2.5, 6]}),
        (TOTALS, [{"r": "north", "t": 6}, {"t": 2.5, "r": "south"}]),
        (TOTALS, TOTALS.set_index("region").total),
        (TOTALS.assign(a=1, b=2), pa.Table.from_pandas(TOTALS)),
        (TOTALS.iloc[::-1], np.array([6, 2.5])),
        (pd.DataFrame(np.zeros((3, 30))), pd.DataFrame(np.zeros((3, 29)))),
    ],
)
def test_the_same(answer, expected):
    assert difference(answer, expected) is None


@pytest.mark.parametrize(
    ("answer", "expected", "said"),
    [
        (pd.DataFrame({"n": [73]}), 79, "Expected 79, and got 73."),
        (3e-10, 1e-30, "Expected 1e-30, and got 3e-10."),
        (1.00001, 1, "Expected 1, and got 1.00001."),
        (12_345_679.0, 12_345_678, "Expected 12345678, and got 12345679."),
        (TOTALS.iloc[:1], {"south": 6}, 'Expected ("south", 6), and got ("north", 6).'),
        (pd.DataFrame({"b": [1], "a": [2]}), {"a": 1, "b": 2}, "Expected (1, 2), and got (2, 1)."),
        (5, [[]], "Expected [], and got 5."),
        ("007", 7, 'Expected 7, and got "007".'),
        ("North", "north", 'Expected "north", and got "North".'),
        (None, 0, "Expected 0, and got null."),
        (TOTALS.iloc[:0], 0, "Expected 0, and got no rows."),
        (list(range(5000)), 3, "Expected 3, and got 0, 1, 2 and 4,997 more."),
        ({"a": 2, "b": 1}, {"a": 1, "b": 2}, "In a: Expected 1, and got 2."),
        (["a", "a", "b"], ["a", "b", "b"], 'Missing: "b". Not expected: "a".'),
        (TOTALS.iloc[:1], TOTALS, 'Expected 2 rows, and got 1. Missing: ("south", 2.5).'),
        (TOTALS[["total"]], TOTALS, "Expected 2 columns, and got 1: 6, 2.5."),
        (
            TOTALS.assign(a=1, b=2, c=3),
            TOTALS,
            'Expected 2 columns, and got 5: ("north", 6, 1, 2, 3), ("south", 2.5, 1, 2, 3).',
        ),
        (
            TOTALS,
            [[6, "south"], [2.5, "north"]],
            'Missing: (6, "south"), (2.5, "north"). Not expected: (6, "north"), (2.5, "south").',
        ),
    ],
)
def test_what_differs(answer, expected, said):
    assert difference(answer, expected) == said


def test_order_counts_when_asked_for():
    assert difference(TOTALS, ["north", "south"], ordered=True) is None
    assert difference(TOTALS, ["south", "north"], ordered=True).startswith("The rows are right, but in another order.")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (pd.Series({2023: 24, 2024: 6}), pd.Series({2023: 6, 2024: 24})),
        ({"slope": 2, "icpt": 6}, {"slope": 6, "intercept": 2}),
    ],
)
def test_values_do_not_change_places_under_a_label_that_both_have(answer, expected):
    assert difference(answer, expected) is not None
