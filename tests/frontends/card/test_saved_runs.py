"""What a card shows of a run from another process, and of one that was cut short."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from cards import Page
from flows import LOOK, Spy, failing, step
from urirepair_magic import Workbench
from urirepair_magic.core.records.figures import figure_png
from urirepair_magic.frontends.card.answer import with_saved_notes
from urirepair_magic.frontends.card.card import card, figures
from urirepair_magic.frontends.card.comparison import run_table
from urirepair_magic.frontends.card.text import transcript
from urirepair_magic.frontends.terminal import main

SALES = pd.DataFrame({"shop": list("abcdefghijklmnopqrst"), "units": range(20)})
SQL = step("sql", "table://host/sql/query/run", {"t_from": "vars.sales", "sql": "SELECT * FROM t ORDER BY shop"})
PLOT = step("plot", "plot://host/chart/query/draw", {"table_from": "sql", "x": "shop", "y": "units"})


def test_a_saved_run_has_its_chart_and_its_table(bench):
    run = bench.run([SQL, PLOT], True, {"sales": SALES})
    [saved] = Workbench().runs()
    assert saved.results["sql"].equals(run.results["sql"])
    assert figure_png(figures(saved)["plot"]) == next(Path(".urirepair").rglob("plot-*.png")).read_bytes()
    assert [image["alt"] for image in Page(card(saved)).all("img")] == ["The answer"]
    assert saved.to_dict() == run.to_dict()


def test_its_table_reads_as_it_did_and_a_preview_is_called_one(bench):
    table = SALES.set_index("shop")
    run = bench.with_options(routes=[Spy(LOOK, lambda: table).route]).run(step("a", LOOK), True)
    assert card(with_saved_notes(Workbench().runs()[0])) == card(run)
    shutil.rmtree(Path(".urirepair/runs", run.id))
    gone = with_saved_notes(Workbench().runs()[0])
    for shown in (Page(card(gone)).in_view(), transcript(gone)):
        assert ("not kept: It was never saved, or has been deleted" in shown, "only a preview" in shown) == (True, True)


def test_a_listing_opens_no_table(bench):
    best = step("best", SQL["uri"], {"t_from": "vars.sales", "sql": "SELECT max(units) AS units FROM t"})
    bench.run(best, True, {"sales": SALES})
    [saved] = Workbench().runs()
    table = next(Path(".urirepair").rglob("*.arrow"))
    table.rename("aside")
    assert (list(run_table([saved])["best.units"]), saved.to_dict()["results"]["best"]["head"]) == ([19], [[19]])
    Path("aside").rename(table)
    assert saved.answer.units[0] == 19


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_interrupted_first_step_counts_its_items(jobs):
    look = Spy(LOOK, failing(KeyboardInterrupt(), lambda n: n >= 9))
    each = step("fit", LOOK, {"n_from": "item"}, for_each=list(range(15)))
    run = Workbench(routes=[look.route]).run(each, True, jobs=jobs)
    done = 9 if jobs == 1 else len(run.journal.results)
    for shown in (Page(card(run)).in_view(), transcript(run), transcript(Workbench().runs()[0])):
        assert f"{done} done, {15 - done} left" in shown


def test_the_terminal_names_the_file_of_a_whole_table(bench, capsys):
    assert main(["runs", bench.run(SQL, True, {"sales": SALES}).id]) == 0
    file = capsys.readouterr().out.partition("It is whole in ")[2].strip()
    assert pd.read_feather(file).to_dict("list") == SALES.to_dict("list")
