"""`%ask`, in a real IPython shell."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from IPython.core.completer import provisionalcompleter

from fake_models import FakeModel
from flows import NOW, PUT, Script, flow, notes, step
from urirepair_magic.frontends.magics import notebook
from urirepair_magic.frontends.magics.front_end import RunningCell

pytestmark = pytest.mark.slow

SQL, PYTHON = "table://host/sql/query/run", "python://host/code/query/run"
SPREAD = step("spread", PYTHON, {"sales_from": "vars.sales", "code": "int(sales.revenue.max() - sales.revenue.min())"})


class Cells:
    def __init__(self, shell):
        self.shell, self.names = shell, shell.user_ns

    def run(self, *cells):
        for cell in cells:
            result = self.shell.run_cell(cell, store_history=True)
            result.raise_error()
        return result.result

    def error(self, cell):
        result = self.shell.run_cell(cell)
        assert not result.success
        return str(result.error_in_exec)

    def plan_with(self, *answers):
        self.names["planner"] = Script(*answers)
        self.run("%config FlowMagics.planner = planner")
        return self.names["planner"]


@pytest.fixture
def cells(bare_shell):
    bare_shell.run_line_magic("load_ext", "urirepair_magic")
    columns = {"genre": ["jazz", "rock", "folk", "jazz"], "year": [2023, 2024, 2024, 2024], "revenue": [1, 20, 4, 8]}
    bare_shell.user_ns["sales"] = pd.DataFrame(columns)
    return Cells(bare_shell)


def test_the_answer_is_a_table_a_value_or_a_figure(cells):
    cells.run("top = %ask top 2 genres by total revenue", "n = %ask --out run how many rows are there?")
    assert cells.names["top"].to_numpy().tolist() == [["rock", 20], ["jazz", 9]]
    assert (type(cells.names["n"]), cells.names["n"], cells.names["run"].answer.shape) == (int, 4, (1, 1))
    assert type(cells.run("%ask bar chart of total revenue by genre")).__name__ == "Figure"
    assert cells.run("%%ask\ntotal revenue") == cells.names["_"] == 33


@pytest.mark.parametrize(
    "question",
    [
        "how many?",
        "really??",
        "what's the # of orders over $x, as a % of {x}?",
        'who sang "Let It Be" (live',
        "is 'a' or \"b\" in #sales; why!",
        "who has ''' in a name",
    ],
)
def test_a_question_reaches_the_planner_as_typed(cells, question):
    planner = cells.plan_with(step("now", NOW))
    cells.run("x, found = 5, {}", f"%ask {question}", f"%%ask\n{question}\n", f"a = %ask {question}  # a comment")
    cells.run(f"if x:\n    found['it'] = %ask {question}\nafter = 1")
    assert [request.goal for request in planner.requests] == [question] * 4
    assert ("utc" in cells.names["found"]["it"], cells.names["after"]) == (True, 1)


def test_it_sees_each_kind_of_table_once_and_nothing_else(cells):
    planner = cells.plan_with(step("now", NOW))
    with closing(sqlite3.connect(":memory:")) as shop, duckdb.connect() as lake:
        sales = cells.names["sales"]
        cells.names.update(shop=shop, lake=lake, lazy=lake.sql("SELECT 1 AS a"), arrow=pa.table({"b": ["secret"]}))
        cells.names.update(_private=sales.copy(), alias=sales, floor=5, rows=[{"a": 1}])
        cells.run("sales.head()", "%ask a", "%ask --var arrow b", "%ask --var floor c", "%ask d in alias")
    seen = [sorted(request.variables) for request in planner.requests]
    assert seen[:2] == [["arrow", "lake", "lazy", "sales", "shop"], ["arrow"]]
    assert seen[2:] == [sorted([*seen[0], "floor"]), ["alias", "arrow", "lake", "lazy", "shop"]]
    assert "secret" not in str(planner.requests)


def test_tables_that_cannot_be_read_do_not_stop_a_question_about_another(cells):
    cells.names.update(
        closed=sqlite3.connect(":memory:"), empty=pd.DataFrame(), twice=pd.DataFrame([[1, 2]], None, [0, 0])
    )
    cells.names["closed"].close()
    cells.run("wide = sales.pivot_table(index='genre', columns='year', values=['revenue'])")
    assert cells.run("%ask total revenue in sales") == 33
    assert "closed database" in cells.error("%ask --var closed total revenue")


def test_an_earlier_answer_counts_only_where_it_is_pointed_to(cells):
    for _ in range(2):
        cells.run("top = %ask top 2 genres by total revenue", "genres = %ask rows where year is 2023")
        assert len(cells.names["top"]) == 2
    assert cells.run("%ask total revenue") == 33
    assert cells.run("%ask number of different genres") == 3
    assert cells.run("%ask sum of total_revenue in top") == cells.run("%ask --var top sum of total_revenue") == 29
    cells.run("sales = %ask rows of sales where year is 2024")
    assert cells.run("%ask total revenue") == 32


def test_a_follow_up_is_of_the_last_question_and_can_be_run_again(cells):
    assert "Nothing has been asked" in cells.error("%ask --edit only for 2024")
    cells.run("%ask total revenue", "%repair --execute what time is it")
    assert [cells.run("%ask --edit only for 2024") for _ in range(2)] == [32, 32]
    cells.error("%ask --edit frobnicate the wibble")
    assert cells.run("%ask --edit only for jazz") == 8
    cells.error("%ask frobnicate the wibble")
    assert "last question was refused" in cells.error("%ask --edit only for rock")


def test_an_earlier_follow_ups_words_are_a_new_follow_up_unless_their_cell_is_run_again(cells, monkeypatch):
    def run_in(cell, *lines):
        running = RunningCell(cell, "\n".join(lines), uuid4().hex, False)
        monkeypatch.setattr(notebook, "running_cell", lambda: running)
        return cells.run(*lines)

    lines = ["%ask total revenue", *(f"%ask --edit only for {value}" for value in ("jazz", 2024, "rock", "jazz"))]
    _, jazz, _, _, jazz_of_2024 = (run_in(f"cell{number}", line) for number, line in enumerate(lines))
    assert (jazz, jazz_of_2024, run_in("cell4", lines[4]), run_in("cell1", lines[1])) == (9, 8, 8, 9)
    assert run_in("cell1", lines[2]) == 32  # The cell no longer says jazz.
    assert [run_in("cell1", lines[1], lines[2]) for _ in range(2)] == [8, 8]


@pytest.mark.parametrize(
    "lines",
    [
        ["%ask total revenue by genre, and save it to x.csv"],
        ["top = %ask top 3 genres by total revenue", "%ask save it to x.csv"],
        ["top = %ask top 3 genres by total revenue", "%ask --edit save it to x.csv"],
    ],
)
def test_a_question_that_saves_is_refused_with_the_line_that_does_it(cells, lines):
    cells.run("%config FlowMagics.allow = ['*']", *lines[:-1])
    assert "asking changes nothing" in cells.error(f"{lines[-1]} --out run")
    cells.error("%repair")
    assert not Path("x.csv").exists()
    cells.run(cells.names["run"].problems[0].hint.removeprefix("To have it done, run "))
    assert sorted(pd.read_csv("x.csv").iloc[:, 1]) == [4, 9, 20]


def test_a_failed_question_binds_nothing(cells):
    assert "failed" in cells.error("top = %ask --out run frobnicate the wibble")
    assert ("top" in cells.names, cells.names["run"].status) == (False, "failed")
    assert "no variable 'nope'" in cells.error("%ask --var nope total revenue")
    assert "--allow is a flag of repair" in cells.error("%ask total revenue --allow *")
    assert "nothing to answer" in cells.error("%ask")


@pytest.mark.parametrize("approval", ["%ask --approve", "%repair --approve", "%ask --approve {name}"])
def test_the_name_gets_its_answer_once_the_code_is_approved(cells, approval):
    cells.plan_with(SPREAD)
    assert "needs approval" in cells.error("spread = %ask --out run what is the spread?")
    assert "spread" not in cells.names
    cells.run(approval.format(name=cells.names["run"].plan_name))
    assert cells.names["spread"] == cells.names["run"].answer == cells.run("%ask --approve") == 19


def test_trusted_code_answers_at_once(cells):
    cells.plan_with(SPREAD)
    assert cells.run("%ask --trust-code what is the spread?") == 19


def test_ask_approves_no_command(cells):
    cells.plan_with(step("write", "file://host/text/command/write", {"path": "a.txt", "content": "a"}))
    cells.run("%repair --execute --no-raise --out run write a to a.txt")
    assert cells.names["run"].waits
    assert "was not asked" in cells.error("%ask --approve")
    assert not Path("a.txt").exists()


def test_no_grant_lifts_it_as_the_run_goes_on(cells):
    failing = step("sql", SQL, {"sales_from": "vars.sales", "sql": "SELECT error('no') FROM sales"})
    planner = cells.plan_with(failing, step("put", PUT, {"key": "a", "value": 1}))
    cells.error("%ask --tries 1 --out run anything")
    for line in ("%repair --allow *", "%repair --loop agent", "%ask --edit again"):
        assert "asking changes nothing" in cells.error(line)
    assert notes() == {}
    assert all(route.is_query for request in planner.requests for route in request.routes)


def test_a_saved_run_gives_its_whole_answer_or_says_that_it_is_gone(cells):
    cells.run("first = %ask --out run total revenue by genre", "name = run.id", "del run")
    cells.run("%reload_ext urirepair_magic", f"again = %ask --run {cells.names['name']}")
    assert cells.names["again"] is not cells.names["first"]
    pd.testing.assert_frame_equal(cells.names["again"], cells.names["first"])
    shutil.rmtree(Path(".urirepair/runs", cells.names["name"]))
    cells.run("%reload_ext urirepair_magic")
    assert "its answer is gone" in cells.error(f"%ask --run {cells.names['name']}")


@pytest.mark.parametrize(
    ("change", "is_replayed"),
    [
        ("big = sales[sales.revenue > 5]", True),
        ("sales['cost'] = 1", True),
        ("del scratch; del sales['year']", True),
        ("sales['swing'] = 1", False),
        ("swings = sales.head(1)", False),
        ("del sales['revenue']", False),
        ("other = sales; del sales", False),
    ],
)
def test_a_recording_holds_among_other_tables_unless_they_bear_on_it(cells, change, is_replayed):
    query = step("sql", SQL, {"sales_from": "vars.sales", "sql": "SELECT max(revenue) - min(revenue) FROM sales"})
    with FakeModel([json.dumps(flow(query))]) as fake:
        cells.run("scratch = sales[['year']]")
        assert cells.run(f"%ask --planner whole --model fake --base-url {fake.url} what is the swing?") == 19
    answer = cells.run(change, "%ask --no-raise --out run what is the swing?")
    assert cells.names["run"].attempts[0].replayed == is_replayed
    assert not is_replayed or answer == 19


def test_it_has_help_and_completion(cells, capsys):
    cells.run("%ask?")
    shown = capsys.readouterr().out
    assert ("--trust-code" in shown, "--model" in shown, "--execute" in shown) == (True, True, False)
    with provisionalcompleter():
        assert [one.text for one in cells.shell.Completer.completions("top = %ask --e", 14)] == ["--edit"]
