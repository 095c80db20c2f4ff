"""What comes back from SQL is what went in, on any machine, and finding nothing is remarked on."""

import datetime
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from experiments import SQL
from flows import Script, step
from urirepair_magic import Workbench
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.sql.query import select

pytestmark = pytest.mark.slow

WRITE = "table://host/file/command/write"
PLANES = pd.DataFrame(
    {"engine": ["Turbo-fan", "Turbo-jet", "Reciprocating", None], "base": ["Kraków", "USA", "USA", "Oslo"], "seats": 4}
)
NEAR = "The data has 'Turbo-fan'."


def remark(sql, table=PLANES, **parameters):
    return " ".join(select(sql, {"planes": table, **parameters})[1])


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("engine ILIKE '%turbofan%'", f"No value of engine matches '%turbofan%'. {NEAR}"),
        ("'turbo fan' = p.ENGINE", NEAR),
        ("lower(engine) LIKE '%turbo%fun%'", "'Turbo-fan'"),
        ("contains(engine, 'recipro')", "The data has 'Reciprocating'."),
        ("regexp_matches(engine, 'turbofan')", NEAR),
        ("regexp_full_match(engine, 'turbofan')", NEAR),
        ("engine SIMILAR TO 'turbofan'", NEAR),
        ("starts_with(engine, 'turbof')", NEAR),
        ("ends_with(engine, 'turbofan')", NEAR),
        ("base IN ('Krakow', 'Paris')", "The data has 'Kraków'."),
        ("base = 'United States'", "Its values are 'Kraków', 'Oslo', 'USA'."),
    ],
)
def test_an_empty_result_shows_what_the_data_has(condition, said):
    found = remark(f"SELECT * FROM planes p WHERE {condition}")
    assert found.startswith("The query found no rows. ")
    assert said in found


@pytest.mark.parametrize("table", [pl.from_pandas(PLANES), PLANES.astype("category"), PLANES.to_dict("records")])
def test_the_near_value_is_found_in_any_table_and_for_a_parameter(table):
    assert NEAR in remark("FROM planes WHERE engine ILIKE '%' || $kind || '%'", table, kind="turbofan")
    assert NEAR in remark("FROM planes WHERE engine IN $kinds", table, kinds=["turbofan"])


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("FROM planes WHERE seats > 9 AND base = 'USA'", "The query found no rows."),
        ("SELECT avg(seats) FROM planes WHERE seats > 9", "The query's result has no values."),
        ("SELECT count(*) FROM planes WHERE engine = 'turbofan'", f"No value of engine matches 'turbofan'. {NEAR}"),
        ("FROM planes WHERE base IN ('Oslo', 'usa')", "No value of base matches 'usa'. The data has 'USA'."),
        ("FROM planes WHERE engine NOT LIKE '%turbofan%'", f"No value of engine matches '%turbofan%'. {NEAR}"),
        ("FROM planes WHERE base <> 'Paris' AND seats = '4'", ""),
        ("FROM planes WHERE lower(base) = 'usa'", ""),
        ("FROM planes WHERE engine LIKE 'Turbo!-fan' ESCAPE '!' AND regexp_matches(engine, 'TURBO', 'i')", ""),
        ("FROM (SELECT lower(base) AS base FROM planes) WHERE base = 'usa'", ""),
        ("SELECT count(*) FROM planes WHERE seats > 9", ""),
    ],
)
def test_only_a_doubtful_result_gets_a_remark(sql, said):
    assert remark(sql) == said


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT count(*) FROM planes WHERE base = 'Oslo'", "base also has 'OSLO ', which 'Oslo' does not match."),
        ("SELECT base, count(*) FROM planes GROUP BY 1 ORDER BY 1", "'OSLO ' and 'Oslo' of base differ only in case"),
        ("SELECT count(*) FROM planes WHERE base IN ('Oslo', 'OSLO ')", ""),
        ("SELECT count(*) FROM planes WHERE lower(trim(base)) = 'oslo'", ""),
        ("SELECT lower(trim(base)), count(*) FROM planes GROUP BY 1", ""),
        ("FROM planes", ""),
        ("SELECT base AS b FROM planes GROUP BY b ORDER BY count(*) LIMIT 1", "'OSLO ' and 'Oslo' of b differ"),
        ("WITH p AS (FROM planes) SELECT 1 FROM p GROUP BY base HAVING count(*) = 1", "'OSLO ' and 'Oslo' of base"),
        ("SELECT count(DISTINCT base) FROM planes", "'OSLO ' and 'Oslo' of base"),
        ("SELECT count(*) FROM (SELECT DISTINCT base FROM planes)", "'OSLO ' and 'Oslo' of base"),
        ("SELECT lower(trim(base)) AS b, count(*) FROM planes GROUP BY b LIMIT 1", ""),
        ("SELECT base FROM planes WHERE len(base) > 4 GROUP BY ALL LIMIT 1", ""),
    ],
)
def test_a_label_in_two_spellings_is_remarked_on_where_it_changes_the_answer(sql, said):
    found = remark(sql, pd.DataFrame({"base": [*(f"Field {number}" for number in range(500)), "Oslo", "OSLO "]}))
    assert found.startswith(said) and bool(found) == bool(said)


def test_a_column_of_text_and_numbers_gets_a_remark_where_it_is_sorted():
    table = pd.DataFrame({"seats": [9, 10, "5"], "age": [1, 2, 3]})
    for sql in ("max(seats) FROM planes", "* FROM planes ORDER BY seats", "age, seats AS n FROM planes ORDER BY 2"):
        assert "sorted as text" in remark(f"SELECT {sql}", table)
    assert remark("SELECT seats, max(age) FROM planes GROUP BY seats", table) == ""
    assert remark("FROM planes ORDER BY TRY_CAST(seats AS DOUBLE)", table) == ""


def test_an_empty_export_is_remarked_on_and_no_planner_sees_the_near_value():
    query = {"planes_from": "vars.planes", "sql": "FROM planes WHERE engine ILIKE '%turbofan%'"}
    steps = [step("a", SQL, query), step("b", WRITE, {"table_from": "a.result", "path": "out.csv"})]
    run = Workbench(allow=WRITE).run(steps, True, {"planes": PLANES})
    found, written = (record.degraded for record in run.attempts[-1].steps)
    assert NEAR in found
    assert written == "out.csv was written with no rows."

    drawn = step("b", "plot://host/chart/query/draw", {"table_from": "a.result", "x": "base", "y": "seats"})
    for loop, answer in [("repair", {"steps": [steps[0], drawn]}), ("agent", {"uri": SQL, "payload": query})]:
        planner = Script(answer)
        run = Workbench(planner=planner).repair("draw", execute=True, loop=loop, variables={"planes": PLANES})
        assert NEAR in run.attempts[0].steps[0].degraded
        assert len(planner.requests) > 1
        assert "Turbo-fan" not in repr(planner.requests)


@pytest.mark.parametrize("ending", ["; -- all; done", ";\n/* a; b */\n", " -- no semicolon", ";;\n-- a\n-- b"])
@pytest.mark.parametrize("sql", ["SELECT 'żółć;' AS a", "PIVOT (SELECT 'a' AS k, 'żółć;' AS v) ON k USING min(v)"])
def test_a_comment_may_follow_the_statement(sql, ending):
    run = Workbench().run(step("a", SQL, {"sql": f"-- why; not\n{sql}{ending}"}), True)
    assert run.results["a"].to_dict("list") == {"a": ["żółć;"]}


def test_the_dry_run_sees_past_a_last_comment():
    query = step("a", SQL, {"planes_from": "vars.planes", "sql": "SELECT seets FROM planes; -- all"})
    assert Workbench().run(query, False, {"planes": PLANES}).problems[0].word == "seets"


def new_year(zone):
    return pd.DataFrame({"at": pd.to_datetime(["2026-01-01 00:30"]).tz_localize(zone)})


@pytest.mark.parametrize(
    "table",
    [
        new_year("Europe/Warsaw"),
        new_year("dateutil/Asia/Tokyo"),
        new_year(datetime.timezone(datetime.timedelta(hours=5))),
        new_year("Europe/Warsaw").convert_dtypes(dtype_backend="pyarrow"),
        new_year("Europe/Warsaw").assign(logged=new_year("UTC")["at"]),
        new_year("Europe/Warsaw").to_dict("records"),
        pl.from_pandas(new_year("Europe/Warsaw")),
    ],
)
def test_months_and_days_are_those_of_the_columns_zone(table):
    result, remarks = select("""SELECT date_trunc('month', "at") AS month, minute("at") FROM t""", {"t": table})
    assert (str(result["month"][0])[:19], result.iloc[0, 1], remarks) == ("2026-01-01 00:00:00", 30, [])


def test_columns_in_two_zones_get_a_remark():
    table = new_year("Europe/Warsaw").assign(left_at=new_year("Asia/Tokyo")["at"])
    result, remarks = select('SELECT year("at"), year(left_at) FROM t', {"t": table})
    assert result.iloc[0].tolist() == [2025, 2025]
    assert "several zones (Asia/Tokyo, Europe/Warsaw)" in remarks[0]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="Windows cannot change a process's zone")
@pytest.mark.parametrize("zone", ["Etc/GMT-14", "Etc/GMT+12"])  # At any hour, one has another date than UTC.
def test_today_is_the_machines_own(monkeypatch, zone):
    with monkeypatch.context() as machine:
        machine.setenv("TZ", zone)
        time.tzset()
        before, (result, _), after = datetime.date.today(), select("SELECT today()::TEXT", {}), datetime.date.today()
    time.tzset()
    assert result.iloc[0, 0] in (str(before), str(after))


def test_the_machines_zone_and_calendar_change_nothing():
    code = (
        "from urirepair_magic.packs.tables.sql.query import select\n"
        "print(select(\"SELECT year(TIMESTAMPTZ '2026-01-01 00:30:00+00')\", {})[0].iloc[0, 0])"
    )
    machine = os.environ | {"TZ": "America/Chicago", "LC_ALL": "th_TH.UTF-8"}
    assert subprocess.check_output([sys.executable, "-c", code], env=machine, text=True).strip() == "2026"


class Model:
    def __repr__(self):
        return "Model()"


WORSE, BETTER = Model(), Model()
FITS = [{"model": WORSE, "auc": 0.7}, {"model": BETTER, "auc": 0.9}]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM fits ORDER BY auc DESC",
        "WITH best AS (SELECT f.MODEL AS m, auc FROM fits f) SELECT m AS winner FROM best ORDER BY auc DESC",
        "SELECT arg_max(model, auc) FROM fits",
        "SELECT mode(model) FROM fits WHERE auc > 0.8",
        'SELECT model AS "model (fitted)" FROM fits ORDER BY auc DESC',
        "SELECT first(model ORDER BY auc DESC) FROM fits",
        "SELECT (SELECT model FROM fits ORDER BY auc DESC LIMIT 1) AS best",
        "SELECT CASE WHEN auc > 0.8 THEN model END AS good FROM fits ORDER BY auc DESC",
        "SELECT model, max(auc) FROM fits GROUP BY model ORDER BY 2 DESC",
        'FROM (PIVOT fits ON auc > 0.8 USING count(*)) ORDER BY "true" DESC',
    ],
)
def test_objects_stay_the_objects(sql):
    assert select(sql, {"fits": FITS})[0].iloc[0, 0] is BETTER


def test_objects_in_any_table_and_inside_lists_and_the_table_is_left_alone():
    frame = pd.DataFrame(FITS)
    for table in (frame, pl.DataFrame(FITS, schema={"model": pl.Object, "auc": pl.Float64})):
        assert select("FROM fits ORDER BY auc DESC", {"fits": table})[0]["model"].tolist() == [BETTER, WORSE]
    assert frame["model"].tolist() == [WORSE, BETTER]
    folds = [{"models": [WORSE], "auc": 0.7}, {"models": [BETTER], "auc": 0.9}]
    assert select("FROM folds ORDER BY auc DESC", {"folds": folds})[0]["models"].tolist() == [[BETTER], [WORSE]]


def test_an_objects_text_can_be_searched_and_asked_for():
    files = [{"path": Path("a.csv")}, {"path": Path("a.csv")}, {"path": Path("b.txt")}]
    sql = "SELECT path, path::TEXT AS text, count(*) AS n FROM files WHERE path LIKE '%.csv' GROUP BY path"
    assert select(sql, {"files": files})[0].to_numpy().tolist() == [[Path("a.csv"), "a.csv", 2]]


def test_objects_that_would_end_as_text_in_a_list_are_refused():
    with pytest.raises(StepError, match="'model' holds Python objects"):
        select("SELECT list(model) FROM fits", {"fits": FITS})


def test_ordinary_records_keep_typed_columns():
    records = [{"price": 1, "tags": {"n": 1}}, {"price": 0.5, "tags": {"n": 1.0}}]
    result = select("FROM t", {"t": records})[0]
    assert (result["price"].dtype, result["tags"].tolist()) == ("float64", [{"n": 1}, {"n": 1}])
