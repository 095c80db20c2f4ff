"""Workbooks, databases and packed files, and the limits of their size."""

import datetime
import gzip
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import xlwt
from openpyxl.styles import Font

from table_files import columns, pack, parts_of, read, read_file, replace_in_sheet, unremarked, workbook
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables import read as reader
from urirepair_magic.packs.tables.reading import limits

DAY = datetime.datetime(2026, 1, 15)
MERGED = {"region": ["North", "North"], "units": [3, 4], "price": [1.5, 2], "day": [DAY, DAY]}


def ods(rows, styles=""):
    spaces = ("office", "table", "text", "style", "datastyle")
    names = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in spaces)
    sheet = f'<table:table table:name="Data">{"".join(rows)}</table:table>'
    pack("t.ods", {"content.xml": f"<office:document-content {names}>{styles}{sheet}</office:document-content>"})


def ods_row(*cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'


def ods_cell(value, kind="float", more=""):
    if kind == "string":
        return f'<table:table-cell office:value-type="string" {more}><text:p>{value}</text:p></table:table-cell>'
    attribute = "value" if kind == "float" else f"{kind}-value"
    return f'<table:table-cell office:value-type="{kind}" office:{attribute}="{value}" {more}/>'


def refusal(name, **options):
    with pytest.raises(StepError) as caught:
        read_file(name, **options)
    assert caught.value.code == "limit"
    return caught.value.message


@pytest.mark.parametrize("name", ["t.xlsx", "t.xlsm"])
def test_a_merged_label_is_on_each_of_its_rows(name):
    book = workbook(name, Data=[list(MERGED), ["North", 3, 1.5, DAY], [None, 4, 2, DAY]])
    book["Data"].merge_cells("A2:A3")
    book.save(name)
    assert unremarked(read_file(name)) == MERGED


def test_a_merged_amount_is_not_counted_twice():
    book = workbook("t.xlsx", Data=[["item", "fee"], ["tea", 5], ["jam", None]])
    book["Data"].merge_cells("B2:B3")
    book.save("t.xlsx")
    outcome = read_file("t.xlsx")
    assert columns(outcome)["fee"] == [5, None]
    assert "5 is merged over rows 2 to 3" in outcome.degraded


def test_an_xls_has_its_types_merges_and_errors():
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    sheet = book.add_sheet("Data")
    for column, name in enumerate(MERGED):
        sheet.write(0, column, name)
    sheet.write_merge(1, 2, 0, 0, "North")
    for row, (units, price) in enumerate([(3, 1.5), (4, 2)], 1):
        sheet.write(row, 1, units)
        sheet.write(row, 2, price)
        sheet.write(row, 3, DAY, as_date)
    book.save("t.xls")
    assert unremarked(read_file("t.xls")) == MERGED
    sheet.row(3).set_cell_error(1, "#DIV/0!")
    book.save("t.xls")
    assert "'#DIV/0!' in row 4 is not a number" in read_file("t.xls").degraded


def test_an_ods_has_its_types_and_merges_and_its_blank_edges_cost_nothing():
    day, blanks = ods_cell("2026-01-15", "date"), '<table:table-cell table:number-columns-repeated="16000"/>'
    rows = [
        ods_row(*(ods_cell(name, "string") for name in MERGED), blanks),
        ods_row(ods_cell("North", "string", 'table:number-rows-spanned="2"'), ods_cell(3), ods_cell(1.5), day),
        ods_row("<table:covered-table-cell/>", ods_cell(4), ods_cell(2), day),
        ods_row(blanks, repeats=1_048_573),
    ]
    ods(rows)
    assert unremarked(read_file("t.ods")) == MERGED
    ods([ods_row(ods_cell("at", "string")), *(ods_row(ods_cell(span, "time")) for span in ("PT09H30M", "PT25H0M1S"))])
    assert unremarked(read_file("t.ods")) == {"at": [pd.Timedelta("9.5h"), pd.Timedelta("25h 1s")]}


@pytest.mark.parametrize("form", ["[mm]:ss", "[h]:mm:ss", "[HH]:MM", "[ss]", "[m]:ss.0"])
@pytest.mark.parametrize("name", ["t.xls", "t.xlsx"])
def test_a_length_of_time_is_a_duration(name, form):
    seconds = [90.5, 100_000, -60]
    old, new = xlwt.Workbook(), workbook("t.xlsx", Data=[["lap"]])
    sheet = old.add_sheet("Data")
    sheet.write(0, 0, "lap")
    for row, length in enumerate(seconds, 1):
        sheet.write(row, 0, length / 86400, xlwt.easyxf(num_format_str=form))
        new["Data"].cell(row + 1, 1, length / 86400).number_format = form
    old.save("t.xls")
    new.save("t.xlsx")
    assert unremarked(read_file(name)) == {"lap": [pd.Timedelta(seconds=length) for length in seconds]}


def test_a_word_among_durations_keeps_them_text():
    workbook("t.xlsx", Data=[["lap", "n"], [datetime.timedelta(hours=25), 1], [None, 5], ["DNF", 2]])
    outcome = read_file("t.xlsx")
    assert columns(outcome)["lap"] == ["25:00:00", None, "DNF"]
    assert "'DNF' in row 4 is not a duration" in outcome.degraded
    assert unremarked(read_file("t.xlsx", missing=["DNF"]))["lap"] == [pd.Timedelta("25h"), None, None]


def test_an_ods_style_tells_a_duration_from_a_time_of_day():
    styles = '<datastyle:time-style style:name="N1" datastyle:truncate-on-overflow="false"/>'
    styles += '<style:style style:name="lap" style:data-style-name="N1"/>'
    rows = [
        '<table:table-column table:default-cell-style-name="lap"/>',
        ods_row(*(ods_cell(name, "string") for name in "abc")),
        ods_row(*(ods_cell("PT00H01M30S", "time", more) for more in ("", 'table:style-name="lap"', ""))),
    ]
    ods(rows, styles)
    assert unremarked(read_file("t.ods")) == {"a": [pd.Timedelta("90s")], "b": [pd.Timedelta("90s")], "c": ["00:01:30"]}


@pytest.mark.parametrize(
    ("rest", "is_saved"),
    [
        ("/>", False),
        ('office:value-type="float"/>', False),
        ("><text:p/></table:table-cell>", True),
        ('office:value-type="string" office:string-value=""/>', True),
    ],
)
def test_an_ods_formula_with_no_value_is_pointed_out(rest, is_saved):
    formula = f'<table:table-cell table:formula="of:=[.A2]" {rest}'
    ods([ods_row(ods_cell("a", "string"), ods_cell("b", "string")), ods_row(ods_cell(2), formula)])
    outcome = read_file("t.ods")
    assert columns(outcome) == {"a": [2], "b": [None]}
    assert outcome.degraded is None if is_saved else "A formula in row 2 has no saved value" in outcome.degraded


def test_an_error_in_a_sheet_is_not_taken_for_an_empty_cell():
    workbook("t.xlsx", Data=[["a", "b"], [1, 1], [2, "#N/A"], ["#DIV/0!", 3]])
    outcome = read_file("t.xlsx")
    assert columns(outcome) == {"a": ["1", "2", "#DIV/0!"], "b": [1, None, 3]}
    assert "'#DIV/0!' in row 4" in outcome.degraded


def test_a_sheet_keeps_whole_numbers_early_dates_and_times():
    early = datetime.datetime(1850, 3, 4, 5, 6)
    workbook("t.xlsx", Data=[[], [None, "n", "at", "time"], [None, 77, early, datetime.time(9)], [None, -2, DAY, None]])
    replace_in_sheet("t.xlsx", "<v>77</v>", "<v>9007199254740993</v>")
    outcome = read_file("t.xlsx")
    assert unremarked(outcome) == {"n": [9007199254740993, -2], "at": [early, DAY], "time": ["09:00:00", None]}
    assert outcome.value["n"].dtype == "int64"


def test_a_sheets_own_numbers_do_not_say_what_a_typed_point_means():
    workbook("t.xlsx", Data=[["n", "x"], [3, 0.5], ["1.200", 1.234]])
    assert "'1.200' in row 3 may have thousands or decimals" in read_file("t.xlsx").degraded
    assert unremarked(read_file("t.xlsx", decimal=",")) == {"n": [3, 1200], "x": [0.5, 1.234]}


@pytest.mark.parametrize(
    ("saved", "value", "remark"),
    [
        ("", None, "The formula in B2 has no saved value"),
        ("<v></v>", None, "The formula in B2 has no saved value"),
        ("<v>0</v>", 0, "The formula in B2 may never have been worked out"),
    ],
)
def test_a_formula_that_no_spreadsheet_has_worked_out_is_pointed_out(saved, value, remark):
    def with_result(result):
        workbook("t.xlsx", Data=[["a", "b"], [2, 77]])
        replace_in_sheet("t.xlsx", "<v>77</v>", f"<f>A2*2</f>{result}")
        return read_file("t.xlsx")

    outcome = with_result(saved)
    assert columns(outcome)["b"] == [value]
    assert remark in outcome.degraded
    assert unremarked(with_result("<v>4</v>"))["b"] == [4]


def test_an_archive_whose_headers_disagree_is_read():
    workbook("t.xlsx", Data=[["a"], [1]])
    content = bytearray(Path("t.xlsx").read_bytes())
    content[content.index(b"xl/worksheets/sheet1.xml") - 20] ^= 1  # The time in the part's own header.
    assert unremarked(read(bytes(content), "t.xlsx")) == {"a": [1]}


def test_a_hidden_sheet_is_read_only_by_name():
    book = workbook("t.xlsx", Old=[["a"], [1]], New=[["a"], [2]])
    book["Old"].sheet_state, book.active = "hidden", 1
    book.save("t.xlsx")
    assert (unremarked(read_file("t.xlsx")), unremarked(read_file("t.xlsx", sheet="Old"))) == ({"a": [2]}, {"a": [1]})


def test_formatted_blanks_are_no_part_of_a_sheet_but_a_value_in_a_far_corner_is_refused():
    book = workbook("t.xlsx", Data=[["a"], [1]])
    book["Data"]["XFD1048576"].font = Font(bold=True)
    book.save("t.xlsx")
    assert unremarked(read_file("t.xlsx")) == {"a": [1]}
    book["Data"]["XFD1048576"] = "x"
    book.save("t.xlsx")
    assert "spans 1,048,576 rows and 16,384 columns" in refusal("t.xlsx")


def test_a_small_workbook_that_repeats_a_long_text_is_refused():
    workbook("t.xlsx", Data=[["a"]])
    rows = '<row><c t="s"><v>0</v></c></row>' * 40_000
    replace_in_sheet("t.xlsx", "</sheetData>", f"{rows}</sheetData>")
    parts, links = parts_of("t.xlsx"), "xl/_rels/workbook.xml.rels"
    link = '<Relationship Id="s" Type="relationships/sharedStrings" Target="sharedStrings.xml"/>'
    parts[links] = parts[links].replace("</Relationships>", f"{link}</Relationships>")
    pack("t.xlsx", parts | {"xl/sharedStrings.xml": f"<sst><si><t>{'x' * 30_000}</t></si></sst>"})
    assert "bytes of text" in refusal("t.xlsx")
    ods([ods_row(ods_cell("x" * 30_000, "string"), repeats=40_000)])
    assert "bytes of text" in refusal("t.ods")
    ods([ods_row(ods_cell(1, more='table:number-columns-repeated="1000"'), repeats=1_000_000)])
    assert "spans 1,000,000 rows" in refusal("t.ods")


@pytest.mark.slow
def test_a_wide_csv_is_read_up_to_the_limit():
    def wide(width):
        return "\n".join(",".join(f"{start}{number}" for number in range(width)) for start in ("c", "", "-"))

    assert read(wide(9000)).value.iloc[:, [0, -1]].to_dict("list") == {"c0": [0, 0], "c8999": [8999, -8999]}
    Path("t.csv").write_text(wide(limits.COLUMNS + 1))
    assert "over 20,000 columns" in refusal("t.csv")


def test_the_limits_count_what_is_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 100_000)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 100_000)
    packed = gzip.compress(b"1\n" * 60_000)
    Path("t.csv.gz").write_bytes(packed)
    Path("t.jsonl.gz").write_bytes(packed)
    Path("joined.csv.gz").write_bytes(packed + gzip.compress(b"1\n"))  # Its end states only the last part's size.
    workbook("t.xlsx", Data=[["x" * 30_000]] * 2 + [[number] for number in range(3000)])
    for name in ("t.csv.gz", "t.jsonl.gz", "joined.csv.gz", "t.xlsx"):
        assert "over 100,000 bytes when unpacked" in refusal(name)


@pytest.mark.parametrize(
    ("name", "text"), [("t.csv.gz", "a,b\n1,é\n"), ("t.TSV.GZ", "a\tb\n1\té"), ("t.jsonl.gz", '{"a": 1, "b": "é"}')]
)
def test_a_packed_file_is_read_unless_it_is_cut_short(name, text):
    packed = gzip.compress(text.encode(), mtime=0)
    assert unremarked(read(packed, name)) == {"a": [1], "b": ["é"]}
    with pytest.raises(StepError, match="ended before"):
        read(packed[:-6], name)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a limit on a process's memory.")
@pytest.mark.slow
def test_a_csv_that_does_not_fit_in_memory_says_what_to_do():
    rows = gzip.compress((b"1," + b"x" * 60 + b"\n") * 160_000)
    Path("small.csv.gz").write_bytes(rows)
    Path("large.csv.gz").write_bytes(rows * 190)
    code = """
import pathlib, resource, psutil
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.tables.routes import Tables
tables = Tables(Workspace(pathlib.Path.cwd()))
tables.read("small.csv.gz")
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 300_000_000] * 2)
try:
    tables.read("large.csv.gz")
except StepError as error:
    print(error.code, error.message, error.hint)
"""
    said = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60)
    assert said.startswith("limit large.csv.gz does not fit in memory. Split it")


def test_a_table_of_a_database_is_chosen_like_a_sheet():
    with closing(sqlite3.connect("shop.sqlite")) as database:
        database.executescript("""
            CREATE TABLE "the ""orders"\"" (id INTEGER, day TEXT, note TEXT);
            INSERT INTO "the ""orders"\"" VALUES (9007199254740993, '2026-01-15', 'tea'), (NULL, NULL, NULL);
            CREATE TABLE returns (id INTEGER);
        """)
    outcome = read_file("shop.sqlite")
    assert columns(outcome) == {"id": [9007199254740993, None], "day": [DAY, None], "note": ["tea", None]}
    assert "first of the tables" in outcome.degraded
    assert unremarked(read_file("shop.sqlite", sheet="returns")) == {"id": []}
    with pytest.raises(StepError, match="no table 'return'"):
        read_file("shop.sqlite", sheet="return")


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.ods", "t.db", "t.csv.gz", "t.json", "t.parquet"])
def test_an_empty_file_is_called_empty(name):
    with pytest.raises(StepError, match=f"{name} is empty"):
        read("", name)


@pytest.mark.parametrize(
    ("text", "remark"),
    [('{"data": [{"a": 1}, {"a": 2}]}', "is read as one row"), ('[{"a": 1, "a": 2}]', "has the key 'a' twice")],
)
def test_json_that_is_no_plain_list_of_records_is_pointed_out(text, remark):
    assert remark in read(text, "t.json").degraded


def test_an_option_that_cannot_apply_is_refused():
    with pytest.raises(StepError, match=r"footer does not apply to a \.json file"):
        read('[{"a": 1}]', "t.json", footer=1)
    pd.DataFrame({"a": ["NA"]}).to_parquet("t.parquet")
    with pytest.raises(StepError, match=r"missing does not apply to a \.parquet file"):
        read_file("t.parquet", missing=["NA"])


def test_a_sample_does_not_read_the_rest_of_the_file():
    Path("t.csv").write_bytes(b"a\n" + b"1\n" * 1_000_000 + b"\xff\n")
    workbook("t.xlsx", Data=[["a"], *[[1]] * 20])
    replace_in_sheet("t.xlsx", "</sheetData>", "<row><c><v>1</broken></sheetData>")
    for name in ("t.csv", "t.xlsx"):
        table, _ = reader.read_file(Path(name), {}, rows=10)
        assert table.to_dict("list") == {"a": [1] * 9}
        with pytest.raises(StepError):
            read_file(name)
