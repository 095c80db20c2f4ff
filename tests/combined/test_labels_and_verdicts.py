"""What pandas and NumPy give is taken as it was meant."""

from pathlib import Path

import pandas as pd
import pytest

from flows import PUT, Script, notes, step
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


def test_a_probe_may_say_no_as_numpy_does():
    planner = Script(*([step("a", PUT, {"key": key, "value": 1})] for key in "ab"))
    run = Workbench(planner=planner).repair("note", execute=True, verify=lambda: pd.Series(notes()).sum() == 2)
    assert (run.status, len(run.attempts)) == ("done", 2)
