"""A pandas index of labels is data."""

from pathlib import Path

import pandas as pd
import pytest

from flows import step
from posting import EXPORT
from urirepair_magic import Workbench

SALES = pd.DataFrame({"region": ["north", "south", "north"], "revenue": [6, 7, 4]})


@pytest.mark.parametrize(
    ("table", "lines"),
    [
        (SALES.groupby("region").region.count(), ["region_index,region", "north,2"]),
        (SALES.set_index("region", drop=False), ["region,revenue", "north,6"]),
        (SALES.groupby("region").agg({"region": ["count"]}), ["region,region_count", "north,2"]),
    ],
)
def test_an_index_is_left_out_only_if_a_column_repeats_it(table, lines):
    Workbench(allow="*").run(step("a", EXPORT, {"table_from": "vars.t", "path": "a.csv"}), True, {"t": table})
    assert Path("a.csv").read_text().splitlines()[:2] == lines
