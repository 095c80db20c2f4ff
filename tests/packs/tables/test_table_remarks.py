"""What a file could be misread as. It is read right, or the step has a remark with an option that decides it."""

import duckdb
import pandas as pd
import pytest

from table_files import columns, read, read_file, unremarked, workbook
from urirepair_magic import Workbench
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.routes import Tables

BANK = "2026-01-15,Bakery,-4.50\n2026-01-16,Rent,-900.00\n"
SALES = "item,amount,note\ntea,10,hot\njam,20,sweet\n"
MANY = 300_000
"""Enough short rows for several blocks."""


@pytest.mark.parametrize("text", [BANK, "ann,a@b.example\nbob,c@d.example\n", "north,tea\nnorth,jam\n", "1,2\n3,4\n"])
def test_a_first_row_of_data_is_not_lost_in_silence(text):
    assert "Give header: false" in read(text).degraded
    assert len(unremarked(read(text, header=False))["column1"]) == 2
    assert read(text, header=True).degraded is None


def test_a_first_row_of_words_is_remarked_on_unless_it_stands_out():
    rows = "\nBob,Bergen\nCy,Paris\n"
    assert "Give header: false" in read(f"Ada,Oslo{rows}").degraded
    assert [read(header + rows).degraded for header in ("Name,Town", "pilot,base", "PILOT,BASE")] == [None] * 3


def test_a_lone_row_of_data_is_not_taken_for_an_empty_table():
    assert "Give header: false" in read("3,german\n").degraded
    assert read("country,2026\n").degraded is None


def test_columns_that_spaces_separate_are_pointed_out():
    assert "Spaces seem to separate" in read("item   price\ntea    1.5\njam    12\n", "t.txt").degraded
    assert read("full name\nAnn Lee\nBo Li\n").degraded is None


def test_without_a_header_the_first_row_is_converted_too():
    assert unremarked(read(BANK, header=False))["column3"] == [-4.5, -900]


@pytest.mark.parametrize("text", ["country,2025,2026\nPeru,1.5,2\nChad,3,4.5\n", ",0,1,2,x\na,5,6,7,8\nb,1,2,3,4\n"])
def test_years_and_positions_can_be_names(text):
    assert read(text).degraded is None


def test_stray_quotes_do_not_join_the_rows_of_a_tsv():
    text = 'item\tsize\n"Big pot\t1\ncup\t2\npipe 12"\t3\nlid\t4\n'
    expected = {"item": ['"Big pot', "cup", 'pipe 12"', "lid"], "size": [1, 2, 3, 4]}
    outcome = read(text, "t.tsv")
    assert columns(outcome) == expected
    assert "The quote in line 2" in outcome.degraded
    assert unremarked(read(text, "t.tsv", quotes=False)) == expected
    assert unremarked(read(text, "t.tsv", quotes=True))["size"] == [3, 4]


def test_stray_quotes_in_a_csv_are_pointed_out():
    assert "line 2 runs over lines that look like rows" in read('a,n\n"pot,1\ncup,2\npipe 12",3\nlid,4\n').degraded
    unclosed = read('a,n\n"pot,1\ncup,2\n')
    assert columns(unclosed) == {"a": ['"pot', "cup"], "n": [1, 2]}
    assert "A quote in line 2 opens a value" in unclosed.degraded
    assert unremarked(read('a,n\npipe 12",1\n"two\nlines, and more",2\n'))["a"] == ['pipe 12"', "two\nlines, and more"]


@pytest.mark.parametrize(
    "ending",
    [
        "Total,35,\nExported by the bank,,\n",
        "Grand total:,35,\n\nSource: the till\n* before tax\n",
        "Total sales,35,all\n",
        "Gesamt,35,\n",
        "All,35,\n",
        "Printed on Monday\n",
    ],
)
def test_a_footer_that_is_no_sum_is_pointed_out_with_the_option_that_drops_it(ending):
    count = len(ending.replace("\n\n", "\n").splitlines())
    remark = read(SALES + ending).degraded
    assert remark.startswith("Row 4")
    assert f"Give footer: {count} " in remark
    assert unremarked(read(SALES + ending, footer=count))["amount"] == [10, 20]
    assert len(unremarked(read(SALES + ending, footer=0))["amount"]) == 2 + count


def test_a_total_in_any_language_is_known_by_its_sum():
    assert "its 'n' is the sum of the others" in read("k,n\na,1.1\nb,2.2\nc,7\nd,4\nYhteensä,14.3\n").degraded
    assert read("id,n\n1,10\n2,20\n3,30\n").degraded is None


def test_a_subtotal_is_pointed_out_once_the_footer_is_gone():
    text = "k,n\ntea,1\njam,2\nNorth Total,3\ntea,4\nSouth Total,4\nGrand Total,7\n"
    assert "'North Total' in row 4 looks like a total among the rows" in read(text, footer=1).degraded
    assert read(text, footer=0).degraded is None


@pytest.mark.parametrize("label", ["north", "17", "2026-01-31"])
def test_a_subtotal_is_pointed_out_in_a_file_of_any_length(label):
    rows = f"{label},1\n" * 6000
    assert "'Subtotal' in row 6002" in read(f"k,n\n{rows}Subtotal,6000\n{rows}").degraded


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Mar 8, 2025", "2025-03-08"),
        ("Jan 1 2000", "2000-01-01"),
        ("Saturday, March 8th, 2025", "2025-03-08"),
        ("19-Sep-03", "2003-09-19"),
        ("8 Sept. 1999", "1999-09-08"),
        ("08MAR2025", "2025-03-08"),
        ("1/15/26", "2026-01-15"),
        ("15/1/99", "1999-01-15"),
        ("1/25/2026 3:00 PM", "2026-01-25 15:00"),
        ("1/25/2026 12:05:09 am", "2026-01-25 00:05:09"),
        ("14.05.2026 09:00", "2026-05-14 09:00"),
        ("2026/5/4", "2026-05-04"),
        ("2026.05.04", "2026-05-04"),
        ("2026-05-04T10:00:00+02:00", "2026-05-04 08:00Z"),
    ],
)
def test_dates_are_read_as_people_write_them(written, meant):
    text = f'at,n\n"{written}",1\n,2\n'
    assert unremarked(read(text))["at"] == [pd.Timestamp(meant), None]
    assert unremarked(read(text, text=["at"]))["at"] == [written, None]


@pytest.mark.parametrize(
    ("written", "form", "meant"),
    [
        ("1/5/2026 3:00 PM", "%m/%d/%Y %I:%M %p", "2026-01-05 15:00"),
        ("1/5/26", "%d/%m/%y", "2026-05-01"),
        ("26-01-15", "%y-%m-%d", "2026-01-15"),
        ("19-Sep-55", "%d-%b-%y", "2055-09-19"),
        ("1/31/35", "%m/%d/%y", "2035-01-31"),
    ],
)
def test_a_date_with_two_readings_waits_for_its_format(written, form, meant):
    outcome = read(f"at\n{written}\n")
    assert columns(outcome) == {"at": [written]}
    assert "date_format" in outcome.degraded
    assert unremarked(read(f"at\n{written}\n", date_format=form)) == {"at": [pd.Timestamp(meant)]}


def test_a_spreadsheets_day_counts_are_pointed_out():
    text = "order date,salary\n46035,46035\n46040,46040\n"
    assert read(text).degraded.count("may be a spreadsheet's dates") == 1
    assert unremarked(read(text, decimal="."))["order date"] == [46035, 46040]


@pytest.mark.parametrize(
    ("name", "values"),
    [("a", ["12E3", "1204"]), ("a", ["3.10", "3.1"]), ("a", ["3.10", "3.9"]), ("version", ["1.20", "1.21"])],
)
def test_codes_and_versions_stay_text(name, values):
    text = "\n".join([name, *values])
    outcome = read(text)
    assert columns(outcome) == {name: values}
    assert f"{values[0]!r} in row 2" in outcome.degraded
    assert unremarked(read(text, text=[name])) == {name: values}
    assert unremarked(read(text, decimal=".")) == {name: list(map(float, values))}


def test_numbers_that_resemble_them_are_numbers():
    found = unremarked(read("a,b,price\n3.10,1e-05,3.10\n3.90,1.2E3,3.1\n"))
    assert found == {"a": [3.1, 3.9], "b": [1e-5, 1200], "price": [3.1, 3.1]}


def test_na_among_labels_is_kept_until_an_option_says_what_it_means():
    text = "country,n\nPL,1\nNA,-999\n"
    outcome = read(text)
    assert columns(outcome)["country"] == ["PL", "NA"]
    assert """'NA' in row 3, which is kept as text. Give missing: ["NA"]""" in outcome.degraded
    assert unremarked(read(text, missing=["NA", "-999"])) == {"country": ["PL", None], "n": [1, None]}
    assert unremarked(read(text, missing=[]))["country"] == ["PL", "NA"]


@pytest.mark.parametrize("twin", ["NORTH SEA", "North  Sea", "North\u00a0Sea", "\uff2eorth Sea"])
def test_labels_that_would_be_grouped_apart_are_pointed_out(twin):
    text = f"region,n\nNorth Sea,1\nSouth,2\n{twin},5\n"
    assert f"'North Sea' in row 2 and {twin!r} in row 4" in read(text).degraded
    assert unremarked(read(text, text=["region"]))["region"][2] == twin


@pytest.mark.parametrize(
    ("usual", "odd", "remark"),
    [
        ("15", "007", None),
        ("15", "12345678901234567890", None),
        ("15", "0x1F", "is not a number"),
        ("15", "12E3", "may be a code"),
        ("1.5", "1e999", "is too large"),
        ("2026-01-15", "2026-02-30", "no single reading"),
        ("1/15/2026", "soon", "is not a date"),
    ],
)
def test_one_odd_value_far_down_keeps_the_column_text(usual, odd, remark):
    outcome = read("a,b\n" + f"{usual},some text\n" * MANY + f"{odd},x\n" + f"{usual},x\n" * 50)
    assert outcome.value["a"][[0, MANY]].tolist() == [usual, odd]
    assert remark in outcome.degraded if remark else outcome.degraded is None


def test_rows_keep_their_numbers_across_blocks():
    start = "a,b\n\n" + "1,some text\n" * MANY
    assert f"'x' in row {MANY + 4}" in read(start + "2\nx,y\n3,z\n").degraded
    with pytest.raises(StepError, match=f"Expected 2 fields in line {MANY + 3}"):
        read(start + "1,2,3\n")


def test_a_last_line_with_no_end_counts_for_the_width():
    assert "Row 3 has a value in column 3" in read("a,b\nx,1\ny,z,2").degraded


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            ["$960.00", "-$1,200.50", "$-3", "($4.25)", "$ (5)", "$6.00-", "n/a"],
            [960, -1200.5, -3, -4.25, -5, -6, None],
        ),
        (["-1.000,00 €", "5,50\u00a0€", "7€", "(2,00 €)"], [-1000, 5.5, 7, -2]),
        (["$1,200", "$950"], [1200, 950]),
        (["£3.10", "£3.9"], [3.1, 3.9]),
        (["R$ 1.234,56"], [1234.56]),
        (["CHF 1'200.50"], [1200.5]),
        (["1 200 zł", "15 zł"], [1200, 15]),
        (["12.50 USD"], [12.5]),
    ],
)
def test_amounts_of_one_currency_are_numbers(written, meant):
    assert unremarked(read("\n".join(["paid", *(f'"{text}"' for text in written)]), header=True)) == {"paid": meant}
    workbook("t.xlsx", Data=[["paid"], *([text] for text in written)])
    assert unremarked(read_file("t.xlsx")) == {"paid": meant}


@pytest.mark.parametrize("odd", ["€5", "A$5", "5", "$5k", "$5-$9", "$", "$1.2.3", "$5%", "-$-5", "(-$5)", "5$5"])
def test_one_other_value_among_amounts_keeps_them_text(odd):
    outcome = read("paid,n\n" + "$1.50,x\n" * 500 + f"{odd},x\n" + "$2.50,x\n" * 300)
    assert outcome.value["paid"][[0, 500]].tolist() == ["$1.50", odd]
    assert "in row 502" in outcome.degraded


@pytest.mark.parametrize("values", [["SKU 123", "SKU 124"], ["$AAPL", "$MSFT"], ["USD", "EUR"], ["$", "$$"]])
def test_what_is_not_money_stays_text(values):
    assert unremarked(read("\n".join(["a", *values]))) == {"a": values}


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (["2026-01-01T00:30+01:00", "2026-02-01T00:30+01:00"], {}),
        (["2026-01-01 00:30:00+0100", "2026-02-01 00:30:00+01"], {}),
        (["2026-01-31T23:30:00-05:00", "2025-12-31T23:30:00-05:00"], {}),
        (["2026-01-01T00:30Z", "2026-02-01T00:30+00:00"], {}),
        (["Jan 01 00:30 +0100 2026", "Feb 01 00:30 +0100 2026"], {"date_format": "%b %d %H:%M %z %Y"}),
    ],
)
def test_one_offset_is_the_columns_zone(times, options):
    outcome = read(f"sold,n\n{times[0]},5\n{times[1]},70\n,900\n", **options)
    assert [time and time.isoformat() for time in unremarked(outcome)["sold"]] == [
        *(pd.to_datetime(time, format=options.get("date_format")).isoformat() for time in times),
        None,
    ]
    for january in ("month(sold) = 1", "sold >= DATE '2026-01-01' AND sold < DATE '2026-02-01'"):
        assert Tables(None).sql(f"SELECT sum(n) AS n FROM t WHERE {january}", t=outcome.value)["n"].tolist() == [5]


@pytest.mark.parametrize("offset", ["+01:00", "+05:30", "-03:30"])
def test_a_goal_counts_months_in_the_files_zone(offset):
    read(f"sold,amount\n2026-01-01T00:10{offset},5\n2026-01-31T23:50{offset},70\n2026-02-01T00:10{offset},900\n")
    run = Workbench().repair("total amount in January 2026 in t.csv", execute=True)
    if run.ok:
        assert list(run.results.values())[-1].to_numpy().tolist() == [[75]]
    else:  # DuckDB 1.3 has no zone that keeps this offset.
        assert duckdb.__version__.startswith("1.3.")
        assert offset == "-03:30"
        assert f"does not know the time zone {offset}" in run.problems[0].message


def test_several_offsets_become_utc_with_a_remark():
    outcome = read("at,n\n" + "2026-01-01T00:30+01:00,1\n" * 500 + "2026-07-01T00:30+02:00,1\n")
    assert outcome.value["at"][0].isoformat() == "2025-12-31T23:30:00+00:00"
    assert "has times in UTC+01:00 and in UTC+02:00, so its days and months are those of UTC" in outcome.degraded
