"""The SQL route's `database`, against SQLite, DuckDB and a real PostgreSQL."""

import _thread
import signal
import sqlite3
import threading
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from postgres import PASSWORD
from urirepair_magic import Workbench
from urirepair_magic.frontends.editor.report import report

pytestmark = pytest.mark.slow

SQL = "table://host/sql/query/run"
BY_REGION = 'SELECT region, sum("Net Amount") AS total FROM invoices GROUP BY region ORDER BY total DESC;'
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 - i FROM n) SELECT count(*) FROM n"


def only(*kinds):
    return pytest.mark.parametrize("shop", kinds, indirect=True)


def step(sql, **fields):
    return {"id": "q", "uri": SQL, "payload": {"sql": sql, "database_from": "vars.db", **fields}}


def ask(database, sql, execute=True, bench=None, **fields):
    return (bench or Workbench()).run([step(sql, **fields)], execute=execute, variables={"db": database})


def rows(run):
    assert run.ok, run.problems
    return run.results["q"].to_numpy().tolist()


def test_a_query_runs_in_the_database_and_feeds_a_chart(shop):
    chart = {"id": "c", "uri": "plot://host/chart/query/draw"}
    chart["payload"] = {"table_from": "q.result", "x": "region", "y": "total"}
    run = Workbench().run([step(BY_REGION), chart], execute=True, variables={"db": shop.database})
    assert (rows(run), run.needs_checking) == ([["east", 100], ["south", 20.25], ["north", 15.5]], False)
    assert [bar.get_height() for bar in run.results["c"].axes[0].patches] == [100, 20.25, 15.5]


@only("duckdb", "psycopg")
def test_a_decimal_keeps_the_digits_that_a_float_would_lose(shop):
    sql = "SELECT 1234.1234567890123456 AS long, 0.10 AS short"
    assert rows(ask(shop.database, sql)) == [[Decimal("1234.1234567890123456"), 0.1]]
    assert rows(ask(shop.database, "SELECT avg(quantity) FROM invoices WHERE id < 4")) == [[pytest.approx(7 / 3)]]


@only("sqlite3", "duckdb")
def test_a_label_that_is_spelt_in_two_ways_gets_a_remark(shop):
    shop.execute("UPDATE invoices SET region = 'NORTH' WHERE id = 3")
    assert "differ only in case" in ask(shop.database, BY_REGION).steps[0].degraded


@only("sqlite3", "duckdb", "psycopg")
def test_a_second_spelling_gets_a_remark_though_the_answer_does_not_show_it(shop):
    top = "SELECT region FROM invoices WHERE id IN $ids GROUP BY region ORDER BY sum(quantity) DESC LIMIT 1"
    shop.execute("UPDATE invoices SET region = CASE id WHEN 1 THEN 'Łódź' WHEN 2 THEN 'ŁÓDŹ' ELSE region END")
    assert "differ only in case" in ask(shop.database, top, ids=[1, 2, 3]).steps[0].degraded
    assert not ask(shop.database, top, ids=[1, 3, 4]).needs_checking


def test_parameters_are_bound_and_texts_stay_texts(shop):
    sql = "SELECT name, ':a; 5% $b' AS note FROM customers WHERE name = $who AND id IN $ids AND name LIKE 'O%' -- it"
    assert rows(ask(shop.database, sql, who="O'Neil", ids=[1, 2])) == [["O'Neil", ":a; 5% $b"]]
    run = ask(shop.database, sql, who="' OR 1=1 --", ids=[1, 2])
    assert (rows(run), run.needs_checking) == ([], True)


def test_whole_numbers_stay_whole_beside_a_gap(shop):
    result = ask(shop.database, "SELECT customer_id + 9007199254740992 AS n FROM invoices ORDER BY id").results["q"]
    assert result.n.tolist() == [2**53 + 1, 2**53 + 1, 2**53 + 2, pd.NA]


@pytest.mark.parametrize(
    ("sql", "word", "meant"),
    [
        ("SELECT regoin FROM invoices", "regoin", "region"),
        ('SELECT i."quantty" FROM invoices i', "quantty", "quantity"),
        ('SELECT sum("Net Amont") FROM invoices', "Net Amont", "Net Amount"),
        ("SELECT * FROM invoicse", "invoicse", "invoices"),
    ],
)
def test_a_dry_run_finds_a_wrong_name_and_code_mends_it(shop, sql, word, meant):
    [problem] = ask(shop.database, sql, execute=False).problems
    assert (word in problem.message, f"Did you mean {meant}?" in problem.hint) == (True, True)
    run = Workbench().repair(flow=[step(sql)], execute=True, variables={"db": shop.database})
    assert (run.status, run.attempts[-1].by) == ("done", "fixes")


@only("sqlite3", "psycopg")
def test_the_editor_underlines_a_wrong_column(shop):
    cell = f"%%flow\n- uri: {SQL}\n  payload: {{sql: SELECT regoin FROM invoices, database_from: vars.db}}"
    [problem] = report(cell, Workbench().engine, {"db": shop.database})["problems"]
    assert (cell[problem["from"] : problem["to"]], "region" in problem["message"]) == ("regoin", True)


def test_no_statement_writes(shop):
    shop.execute("CREATE TABLE marks (n INTEGER)")
    for sql in [
        "DELETE FROM invoices",
        "SELECT 1; DELETE FROM invoices",
        "SELECT 1) AS a; COMMIT; DELETE FROM invoices; SELECT * FROM (SELECT 1",
        "SELECT E'\\''; COMMIT; DELETE FROM invoices; --'",
        "SELECT $$'$$) a; COMMIT; DELETE FROM invoices; SELECT * FROM (SELECT $$'$$",
        "SELECT 1 /* /* */ ' */) a; COMMIT; DELETE FROM invoices; SELECT * FROM (SELECT 1 /* ' */",
        "WITH gone AS (DELETE FROM invoices RETURNING id) SELECT * FROM gone",
        "WITH one AS (SELECT 1) INSERT INTO marks SELECT * FROM one",
        "SELECT * INTO copied FROM invoices",
        "COPY invoices TO 'out.csv'",
        "ATTACH 'out.db' AS other",
        "VACUUM INTO 'out.db'",
        "PRAGMA user_version = 7",
    ]:
        assert not ask(shop.database, sql).ok, sql
    assert (shop.execute("SELECT count(*) FROM invoices"), shop.execute("SELECT * FROM marks")) == ([(4,)], [])
    assert not list(Path().glob("out.*"))


@only("psycopg", "psycopg2", "pg8000")
def test_postgres_calls_no_function_that_has_effects_or_reads_files(shop):
    shop.execute("CREATE SEQUENCE tickets")
    shop.execute("""CREATE FUNCTION "wipe it"() RETURNS void AS 'DELETE FROM invoices' LANGUAGE sql""")
    for call in [
        "pg_read_file('PG_VERSION')",
        "PG_CATALOG.\"pg_read_file\" /* */ ('PG_VERSION')",
        "pg_read_file--\n('PG_VERSION')",
        "name.pg_read_file FROM unnest(ARRAY['PG_VERSION']) AS name",
        "U&\"pg_read_fil\\0065\"('PG_VERSION')",
        "query_to_xml('SELECT pg_read' || '_file(''PG_VERSION'')', true, true, '')",
        "* FROM pg_ls_dir('.')",
        "set_config('search_path', '', false)",
        "pg_advisory_lock(1)",
        "nextval('tickets')",
        '"wipe it"()',
    ]:
        [problem] = ask(shop.database, f"SELECT {call}").problems
        assert "only reads tables" in problem.message or "escapes" in problem.message, call
    assert rows(ask(shop.database, "SELECT 'nextval(' AS nextval, random() < 2")) == [["nextval(", True]]


@only("psycopg2")
def test_a_view_that_writes_meets_the_read_only_transaction_even_with_autocommit(shop):
    shop.execute("CREATE SEQUENCE tickets; CREATE VIEW next_ticket AS SELECT nextval('tickets')")
    run = ask(shop.database.execution_options(isolation_level="AUTOCOMMIT"), "SELECT * FROM next_ticket")
    assert "read-only transaction" in run.problems[0].message
    assert shop.execute("SELECT * FROM next_ticket") == [(1,)]


@only("duckdb", "duckdb file")
def test_duckdb_reaches_no_file_setting_or_python_variable(shop):
    Path("secret.csv").write_text("word\nhidden\n")
    for sql in [
        "FROM 'secret.csv'",
        "FROM secret.csv",
        "WITH csv AS (SELECT 1) FROM secret.csv",
        'FROM (WITH "secret.csv" AS (SELECT 1) SELECT 1), "secret.csv"',
        "FROM read_csv('secret.csv')",
        "FROM query('FROM secret.csv')",
        "FROM (SUMMARIZE 'secret.csv')",
        "FROM glob('*')",
        "SELECT current_setting('home_directory')",
        "SELECT setseed(0.5)",
    ]:
        assert not ask(shop.database, sql).ok, sql
    sql = "WITH n AS (FROM range(3)) SELECT unnest([count(*)]) AS n, INTERVAL 2 DAY AS wait FROM n, main.invoices"
    assert rows(ask(shop.database, sql)) == [[12, pd.Timedelta(days=2)]]


def test_a_duckdb_connection_keeps_its_registered_frames_views_and_macros():
    Path("a.csv").write_text("n\n1\n2\n")
    connection = duckdb.connect()
    connection.register("frame", pd.DataFrame({"n": [2]}))
    connection.execute("CREATE VIEW a AS FROM 'a.csv'; CREATE MACRO twice(n) AS 2 * n")
    assert rows(ask(connection, "SELECT twice(n) FROM a JOIN frame USING (n)")) == [[4]]


def test_sqlite_calls_a_persons_function_only_if_it_is_deterministic():
    connection, calls = sqlite3.connect(":memory:"), []
    connection.row_factory = lambda cursor, row: {"row": row}
    connection.create_function("notify", 1, calls.append)
    connection.create_function("twice", 1, lambda n: 2 * n, deterministic=True)
    connection.execute("CREATE VIEW loud AS SELECT notify(1)")
    for sql in ("SELECT notify(1)", "SELECT * FROM loud", "SELECT load_extension('x')"):
        assert "only reads tables" in ask(connection, sql).problems[0].message
    assert (rows(ask(connection, "SELECT twice(4)")), calls) == ([[8]], [])


@only("sqlite3", "duckdb", "sqlite engine", "psycopg")
def test_the_persons_open_transaction_is_left_as_it_was(shop):
    pooled = shop.database.raw_connection() if hasattr(shop.database, "url") else None
    own = pooled.driver_connection if pooled else shop.database
    own.execute("BEGIN")
    own.execute("DELETE FROM invoices WHERE id = 4")
    run = ask(shop.database, "SELECT count(*) FROM invoices")
    assert (rows(run), run.needs_checking) == ([[3 if shop.kind == "sqlite3" else 4]], shop.kind == "duckdb")
    assert not ask(shop.database, "SELECT CAST(region AS INTEGER) + abs(-9223372036854775807 - 1) FROM invoices").ok
    own.execute("DELETE FROM invoices WHERE id = 3")
    assert own.execute("SELECT count(*) FROM invoices").fetchall() == [(2,)]
    own.rollback()
    assert shop.execute("SELECT count(*) FROM invoices") == [(4,)]


@only("sqlite3", "duckdb", "psycopg", "psycopg2", "pg8000")
def test_an_interrupt_cancels_the_query(shop):
    timer = threading.Timer(0.5, _thread.interrupt_main)
    run = ask(shop.database, ENDLESS, bench=Workbench(progress=lambda news: timer.start()))
    assert run.status == "interrupted"
    if hasattr(shop.database, "url"):
        others = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()"
        assert shop.execute(f"{others} AND backend_type = 'client backend'") == [(0,)]
    assert rows(ask(shop.database, "SELECT count(*) FROM invoices")) == [[4]]


def test_sqlite_keeps_the_persons_progress_handler():
    connection, calls = sqlite3.connect(":memory:"), []
    connection.set_progress_handler(lambda: calls.append(1) or len(calls) > 100, 1000)
    assert "interrupted" in ask(connection, ENDLESS).problems[0].message
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        connection.execute(f"{ENDLESS.removesuffix('n')} (SELECT * FROM n LIMIT 10000)")


@only("sqlite3")
def test_an_interrupt_beside_a_half_read_cursor_leaves_the_transaction_usable(shop):
    shop.database.execute("DELETE FROM invoices WHERE id = 4")
    half_read, spare = shop.database.execute("SELECT * FROM invoices"), shop.database.cursor()
    timer, handler = threading.Timer(0.3, _thread.interrupt_main), signal.getsignal(signal.SIGINT)
    assert ask(shop.database, ENDLESS, bench=Workbench(progress=lambda news: timer.start())).status == "interrupted"
    spare.execute("DELETE FROM invoices WHERE id = 3")
    assert shop.execute("SELECT count(*) FROM invoices") == [(2,)]
    assert (signal.getsignal(signal.SIGINT), signal.set_wakeup_fd(-1)) == (handler, -1)
    with pytest.raises(sqlite3.ProgrammingError, match="closed cursor"):
        half_read.fetchall()


def test_steps_that_share_a_sqlite_connection_leave_it_writable():
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $top) SELECT count(*) FROM n"
    each = step(sql, top_from="item") | {"for_each": list(range(20_000, 20_012))}
    assert Workbench().run([each], execute=True, variables={"db": connection}, jobs=4).ok
    connection.execute("CREATE TABLE marks (n)")


def test_no_result_is_stale_in_the_cache_or_in_a_repair(shop):
    bench, count = Workbench(cache=True), "SELECT count(*) FROM invoices"
    flow = [step(count), {"id": "note", "uri": "note://host/store/query/get", "payload": {"key": "later"}}]
    failed = bench.run(flow, execute=True, variables={"db": shop.database})
    assert failed.results["q"].iloc[0, 0] == 4
    shop.execute("DELETE FROM invoices WHERE id = 4")
    Path("notes.json").write_text('{"later": 1}')
    assert rows(bench.repair(flow=failed, execute=True)) == rows(ask(shop.database, count, bench=bench)) == [[3]]


@only("sqlite3", "duckdb")
def test_too_many_rows_are_refused(shop):
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1001) SELECT a.i FROM n a, n b"
    [problem] = ask(shop.database, numbers).problems
    assert (problem.code, "1,000,000 rows" in problem.message) == ("limit", True)


@only("psycopg2")
def test_a_password_is_never_saved_or_shown(shop):
    from sqlalchemy import create_engine

    url = shop.database.url
    wrong = ask(create_engine(url.set(password=f"not-{PASSWORD}")), BY_REGION)
    assert ("authentication failed" in wrong.problems[0].message, wrong.attempts[-1].stuck) == (True, True)
    typed = step(BY_REGION) | {"payload": {"sql": BY_REGION, "database": url.render_as_string(hide_password=False)}}
    prompts = []
    refused = Workbench(planner=prompts.append).repair(flow=[typed], execute=True, tries=1)
    assert ("takes no URL" in refused.attempts[0].problems[0].message, len(prompts)) == (True, 1)
    shown = [ask(shop.database, BY_REGION).to_dict(), wrong.to_dict(), refused.to_dict(), prompts]
    saved = [path.read_bytes() for path in Path(".urirepair/runs").rglob("*") if path.is_file()]
    assert PASSWORD not in str([shown, saved])


@only("psycopg2")
def test_any_other_server_gets_only_a_query_that_the_parser_knows(shop, monkeypatch):
    monkeypatch.setattr(shop.database.dialect, "name", "redshift")
    assert rows(ask(shop.database, "SELECT count(*) FROM invoices WHERE id IN $ids", ids=[1, 2])) == [[2]]
    for sql in [
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT * INTO copied FROM invoices",
        "WITH gone AS (DELETE FROM invoices RETURNING id) SELECT * FROM gone",
        "SELECT * FROM invoices FOR UPDATE",
    ]:
        assert "only reads" in ask(shop.database, sql).problems[0].message, sql


def test_a_file_in_wal_mode_is_left_with_no_others_beside_it():
    with sqlite3.connect("shop.db") as connection:
        connection.executescript("PRAGMA journal_mode = wal; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    assert rows(ask("shop.db", "SELECT n FROM t")) == [[1]]  # The row is only in the log.
    connection.close()
    read = {"uri": "table://host/file/query/read", "payload": {"path": "shop.db"}}
    assert (rows(ask("shop.db", "SELECT n FROM t")), Workbench().run([read], execute=True).ok) == ([[1]], True)
    assert [path.name for path in Path().glob("shop*")] == ["shop.db"]


@pytest.mark.parametrize(
    ("database", "fields", "said"),
    [
        ("../shop.db", {}, "outside the workspace"),
        ("none.db", {}, "There is no file"),
        ("text.db", {}, "not a database"),
        (pd.DataFrame({"a": [1]}), {}, "cannot be a DataFrame"),
        (sqlite3.connect(":memory:"), {"other": [{"a": 1}]}, "cannot see other"),
    ],
)
def test_what_is_no_database_is_refused_with_the_cause(database, fields, said):
    Path("text.db").write_text("plain words, and enough of them for a header " * 9)
    assert said in ask(database, "SELECT * FROM t", **fields).problems[0].message


@only("sqlite file")
def test_a_plan_waits_before_it_opens_a_file_that_the_goal_does_not_name(shop):
    plan = [{"uri": SQL, "payload": {"sql": BY_REGION, "database": "shop.db"}}]
    bench = Workbench(planner=lambda request: plan)
    assert [bench.repair(goal, execute=True).status for goal in ("sum up", "sum up shop.db")] == [
        "needs_approval",
        "done",
    ]
