"""What is written reads back, for any table. The seed is fixed in conftest.py."""

import csv
import datetime
import io
import unicodedata

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.tables import read as reader
from urirepair_magic.packs.tables.routes import Tables

ENDINGS = ["csv", "tsv", "xlsx", "parquet", "jsonl", "ndjson", "json"]
AWKWARD = [*"\"',;|\t\n\r =+-@#<&\\", "\r\n", "NA", "007", "1,5", "12E3", "3.10", "1/2/26", "_x0041_", "e\u0301", "😀"]
LETTERS = st.characters(exclude_categories=["C", "M"]).filter(lambda letter: unicodedata.is_normalized("NFC", letter))
TEXTS = st.lists(st.sampled_from(AWKWARD) | LETTERS, max_size=6).map("".join)
MOMENTS = st.datetimes(datetime.datetime(1800, 1, 1), datetime.datetime(2200, 1, 1))
MILLISECONDS = MOMENTS.map(lambda moment: moment.replace(microsecond=moment.microsecond // 1000 * 1000))
VALUES = {
    "Int64": st.integers(1 - 10**15, 10**15 - 1),
    "float64": st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "datetime64[us]": MILLISECONDS | st.dates(datetime.date(1000, 1, 1)).map(pd.Timestamp),
    "datetime64[us, UTC]": MOMENTS.map(lambda moment: moment.replace(tzinfo=datetime.UTC)),
    "str": TEXTS,
}
OTHER_KINDS = {("xlsx", "f"): "i", **{(ending, "b"): "O" for ending in ENDINGS if "json" in ending}}
"""A sheet has one kind of number, so 2.0 comes back as 2. JSON's true and false beside a null stay Python's own."""


@st.composite
def frames(draw):
    """No row is empty, as the first column is always filled."""
    height = draw(st.integers(1, 6))
    columns = {"row": pd.Series(range(height))}
    for number, kind in enumerate(draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=5))):
        name = unicodedata.normalize("NFC", f"{draw(TEXTS)}#{number}".strip())
        values = draw(st.lists(st.none() | VALUES[kind], min_size=height, max_size=height))
        columns[name] = pd.Series(values, dtype=kind)
    return pd.DataFrame(columns)


def values_of(table, as_read=lambda text: text):
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return [[as_read(value) if isinstance(value, str) else value for value in row] for row in rows]


def by_the_manual(text, ending):
    if ending == "parquet":
        return text
    text = unicodedata.normalize("NFC", text)
    return text if "json" in ending else text.strip() or None


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=40)
@given(table=frames())
def test_a_table_reads_back_from_every_format(workspace, ending, table):
    tables = Tables(Workspace(workspace))
    tables.write(table, f"t.{ending}")
    texts = [name for name, column in table.items() if column.dtype in ("str", object)]
    found = tables.read(f"t.{ending}", text=texts, quotes=True).value
    assert list(found.columns) == list(table.columns)
    assert values_of(found) == values_of(table, lambda text: by_the_manual(text, ending))
    for name, column in table.dropna(axis="columns", how="all").items():
        assert found[name].dtype.kind in column.dtype.kind + OTHER_KINDS.get((ending, column.dtype.kind), "")


@given(
    rows=st.lists(st.lists(TEXTS.map(lambda text: f"x{text}x"), min_size=2, max_size=2), min_size=1, max_size=30),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    shift=st.integers(0, 300),
)
def test_a_csv_reads_the_same_wherever_it_is_cut_into_blocks(workspace, rows, line_end, shift):
    """With a limit on the rows, a block is about 64 KB, and so the first one ends among the drawn rows."""
    filler = [*[["x", "y"]] * 100, ["x" * (65_536 - 100 * (7 + len(line_end)) - shift), "y"]]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator=line_end).writerows([["a", "b"], *filler, *rows])
    (workspace / "t.csv").write_bytes(text.getvalue().encode())
    found, _ = reader.read_file(workspace / "t.csv", {"quotes": True}, rows=1000)
    assert values_of(found) == filler + [[by_the_manual(text, "csv") for text in row] for row in rows]
