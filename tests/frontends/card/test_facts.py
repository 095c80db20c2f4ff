"""What nbval compares in place of a card."""

from dataclasses import make_dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from PIL import Image
from pydantic import create_model

from flows import LOOK, NOW, Spy, failing, step
from urirepair_magic import Workbench
from urirepair_magic.frontends.card.facts import Comparable, facts


def facts_of(result):
    return facts(Workbench(routes=[Spy(LOOK, lambda: result).route]).run([step("a", LOOK)], execute=True))


def chart(method, *data, size=(4, 3), **style):
    figure = Figure(size)
    getattr(figure.add_subplot(), method)(*data, **style)
    return figure


def numbers(changed):
    """Its middle value, which no card shows, may be changed."""
    return [*range(500), 500 + changed, *range(501, 1000)]


RESULTS = {
    "list": numbers,
    "text": lambda changed: str(numbers(changed)),
    "records": lambda changed: [{"n": number} for number in numbers(changed)],
    "array": lambda changed: np.array(numbers(changed)).reshape(10, -1) / 7,
    "pandas": lambda changed: pd.DataFrame({"n": numbers(changed)}),
    "polars": lambda changed: pl.DataFrame({"n": numbers(changed)}),
    "labels": lambda changed: pd.Series(1, index=[str(number) for number in numbers(changed)]),
    "dates": lambda changed: pd.DataFrame({"day": pd.to_datetime(numbers(changed), unit="D", utc=True)}),
    "categories": lambda changed: pd.DataFrame({"n": numbers(changed)}, dtype="category"),
    "gaps": lambda changed: pd.DataFrame({"n": [None, *numbers(changed)]}, dtype="Int64"),
    "groups": lambda changed: pd.DataFrame({"a": 1, "b": numbers(changed), "c": 2}).groupby(["a", "b"]).sum(),
    "months": lambda changed: pd.Series(pd.period_range("2020", periods=1001, freq="M")[numbers(changed)]),
    "moment": lambda changed: pd.Timestamp(2026, 1, 1 + changed),
    "duration": lambda changed: pd.Timedelta(days=changed),
    "money": lambda changed: pl.DataFrame({"price": [Decimal(number) for number in numbers(changed)]}),
    "scalar": lambda changed: np.float32(changed),
    "set": lambda changed: set(map(str, numbers(changed))),
    "bytes": lambda changed: bytes([0] * 500 + [changed]),
    "dataclass": lambda changed: make_dataclass("Fit", ["scores"])(pd.DataFrame(numbers(changed))),
    "pydantic": lambda changed: create_model("Fit", scores=(Any, ...))(scores=pd.DataFrame(numbers(changed))),
    "arrow": lambda changed: pa.table({"n": numbers(changed), "name": ["a"] * 1000}),
    "long text": lambda changed: "a" * 5_000_000 + str(changed),
    "long set": lambda changed: {"a" * 5_000_000, f"b{changed}"},
    "image": lambda changed: Image.new("RGB", (9, 9), (changed, 0, 0)),
    "bars": lambda changed: chart("bar", ["a", "b"], [1, 2 + changed]),
    "names of bars": lambda changed: chart("barh", ["a", "bc"[changed]], [1, 2]),
    "line": lambda changed: chart("plot", numbers(changed)),
    "scatter": lambda changed: chart("scatter", range(1000), numbers(changed)),
    "bubbles": lambda changed: chart("scatter", [1, 2], [1, 2], [10, 20 + changed]),
    "pie": lambda changed: chart("pie", [1, 2 + changed]),
    "histogram": lambda changed: chart("hist", [1, 2, 2 + changed, 9]),
    "heat map": lambda changed: chart("imshow", [[1, 2], [3, 4 + changed]]),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_facts_change_with_the_data_and_only_then(kind):
    assert facts_of(RESULTS[kind](0)) == facts_of(RESULTS[kind](0)) != facts_of(RESULTS[kind](1))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (0.1 + 0.2, 0.3),
        (np.arange(100) * 0.1, np.arange(100) / 10),
        (pd.DataFrame({"n": range(99)}, dtype="int32"), pd.DataFrame({"n": range(99)})),
        (chart("bar", ["a"], [1]), chart("bar", ["a"], [1], size=(9, 2), color="red")),
    ],
)
def test_rounding_and_looks_are_no_change(one, other):
    assert facts_of(one) == facts_of(other)


@pytest.mark.parametrize("kind", [list, pd.Series, pl.Series, pd.Categorical, lambda texts: dict(enumerate(texts))])
def test_one_text_among_very_many_changes_the_facts(kind):
    same, again, changed = (facts_of(kind(["a", second, *"a" * 99_999])) for second in "aab")
    assert same == again != changed


def test_each_part_of_one_record_among_very_many_counts_but_not_its_last_digits():
    def among_many(*two):
        wholes = []
        Comparable(str, True, wholes).of([0, *two, *[0] * 200_000])  # The sample has neither.
        return tuple(wholes)

    record = {"n": 1, "x": [0.3, "a"]}
    changes = [{"n": 2}, {"n": "1"}, {"x": [0.4, "a"]}, {"x": ["a", 0.3]}, {"x": [0.3, "b"]}, {"more": None}]
    others = [*({**record, **change} for change in changes), {"m": 1, "x": [0.3, "a"]}]
    same = among_many(record, 0)
    assert same == among_many({**record, "x": [0.1 + 0.2, "a"]}, 0) != among_many(0, record)
    assert same not in [among_many(other, 0) for other in others]


def test_a_table_that_stays_on_disk_has_the_same_facts_in_another_clone():
    def read_in(folder, text):
        Path(folder).mkdir()
        Path(folder, "t.csv").write_text(text)
        read = step("a", "table://host/file/query/read", {"path": "t.csv", "lazy": True})
        return facts(Workbench(workspace=folder).run([read], execute=True))

    assert read_in("mine", "n\n1\n") == read_in("clone", "n\n1\n") != read_in("changed", "n\n2\n")


def test_a_failure_is_known_by_its_cause():
    def failed(error):
        return facts(Workbench(routes=[Spy(LOOK, failing(error)).route]).run([step("a", LOOK)], execute=True))

    assert failed(ValueError("Too low")) == failed(ValueError("Too low")) != failed(ValueError("Too high"))


def test_facts_hold_no_secret_and_leave_the_clock_for_a_sanitizer(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdef")
    assert "0123456789" not in str(facts_of(pd.DataFrame({"key": ["sk-0123456789abcdef"]})))
    run = Workbench().run([step("now", NOW)], execute=True)
    assert run.results["now"]["utc"] in facts(run)["facts"][-1]
