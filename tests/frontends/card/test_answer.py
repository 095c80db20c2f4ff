"""What comes first on a card, in HTML and in text: the answer, or what to do."""

import re

import numpy as np
import pandas as pd
import pytest

from cards import Page, giving
from extras import require_extra
from fake_models import FakeModel
from urirepair_magic import Route, Workbench
from urirepair_magic.core.routes.outcome import Outcome
from urirepair_magic.frontends.card.card import card
from urirepair_magic.frontends.card.facts import facts
from urirepair_magic.frontends.card.text import transcript

PYTHON, SQL = "python://host/code/query/run", "table://host/sql/query/run"
SALES = pd.DataFrame({"region": ["north", "south"] * 10, "clerk": "Zelda", "revenue": range(20)})
TOTALS = "SELECT region, sum(revenue) AS total FROM rows GROUP BY region ORDER BY region"


def totals(sql=TOTALS):
    return [
        {"id": "rows", "uri": SQL, "payload": {"sales_from": "vars.sales", "sql": "FROM sales"}},
        {"id": "totals", "uri": SQL, "payload": {"rows_from": "rows.result", "sql": sql}},
    ]


def python(code):
    return [{"id": "work", "uri": PYTHON, "payload": {"code": code}}]


def planned(*plans, execute=True, flow=None, **options):
    answers = iter(plans)
    bench = Workbench(planner=lambda _: next(answers))
    return bench.repair("Sum it up", flow=flow, execute=execute, variables={"sales": SALES}, **options)


def both(run):
    return Page(card(run)).in_view(), transcript(run)


def test_the_answer_comes_before_its_sql_and_the_rest_is_folded():
    run = planned(totals("SELECT nothing_like_it FROM rows"), totals())
    for shown in both(run):
        assert re.search(rf"north\s*90\s*south\s*100.*{re.escape(TOTALS)}", shown, re.DOTALL)
        assert not re.search("Zelda|payload|nothing_like_it", shown)
    assert re.search("nothing_like_it.*Zelda", Page(card(run)).text("details"), re.DOTALL)


@pytest.mark.parametrize("total", [12345678901.25, 21433226000001.0])
def test_a_large_sum_keeps_its_last_digits(total):
    for shown in both(giving(pd.DataFrame({"total": [total, 1]}))):
        assert str(total) in shown


def test_a_models_reply_is_the_answer():
    with FakeModel(["Paris"]) as model:
        bench = Workbench(model="fake", base_url=model.url, allow=["llm://*"])
        run = bench.run([{"uri": "llm://host/chat/command/complete", "payload": {"prompt": "Capital?"}}], execute=True)
    assert "Paris" in Page(card(run)).text("fc-answer")


def test_a_question_about_a_file_leads_with_its_answer(bench):
    SALES.to_csv("sales.csv", index=False)
    for shown in both(bench.ask("total revenue by region in sales.csv")):
        assert re.search(r"south\s*100.*SELECT", shown, re.DOTALL)
        assert not re.search("Zelda|payload", shown)


def test_a_persons_flow_keeps_its_steps_in_view_and_folds_their_raw_rows(bench):
    shown = Page(card(bench.run(totals(), execute=True, variables={"sales": SALES}))).in_view()
    assert re.search("north90south100.*totals ← needs rows", shown)
    assert "Zelda" not in shown


def test_a_result_that_the_answer_does_not_use_stays_in_view():
    aside = {"id": "aside", "uri": SQL, "payload": {"sql": "SELECT 6 * 7 AS n"}}
    assert "42" in Page(card(planned([aside, *totals()]))).in_view()


def test_a_remark_on_a_folded_step_stands_above_the_answer():
    route = Route("test://host/it/query/get", lambda: Outcome(123, degraded="Half the rows were unreadable."))
    run = Workbench(routes=[route]).run([{"id": "get", "uri": route.uri}], execute=True)
    for shown in both(run):
        assert re.search("Half the rows were unreadable.*123", shown, re.DOTALL)


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        (np.float64(2) / 3, r"0\.666667"),
        (1234567.891, r"1234567\.891"),
        (False, "false"),
        (pd.DataFrame({"cars": [79]}), r"cars\s*79"),
        ({"slope": 1 / 3, "p": 1.23456789e-45}, r"slope: 0\.333333\s*p: 1\.23457e-45"),
        (SALES.groupby("region").revenue.sum(), r"region\s*revenue\s*north\s*90\s*south\s*100"),
        (SALES.describe(), r"count\s*20\.0\s*mean\s*9\.5"),
        (SALES.groupby(["region", "clerk"]).agg({"revenue": ["max"]}), r"clerk\s*revenue max\s*north\s*Zelda\s*18"),
        ({"ends": SALES.revenue.quantile([0.5])}, r"ends:\s*revenue\s*0\.5\s*9\.5"),
        (pd.Series(range(5000)), "5,000 rows, the first 15 shown"),
        ("A long story. " * 300 + "The end.", "The end"),
    ],
    ids=lambda it: type(it).__name__,
)
def test_a_value_reads_well(value, pattern):
    run = giving(value)
    assert re.search(pattern, Page(card(run)).text("fc-answer"))
    assert re.search(pattern, transcript(run))


def test_a_statistical_test_names_its_numbers():
    require_extra("test", "scipy")
    from scipy import stats

    for shown in both(giving(stats.ttest_ind([1, 2, 3], [4, 5, 6]))):
        assert re.search(r"statistic: -3\.674235\s*pvalue: 0\.0213116\s*df: 4", shown)


def test_a_regression_shows_its_summary_and_not_when_it_was_fitted():
    require_extra("test", "statsmodels")
    from statsmodels.formula.api import ols

    fit = ols("revenue ~ region", SALES).fit()
    for value in (fit, fit.summary(), fit.summary().as_text()):
        run = giving(value)
        for shown in both(run):
            assert re.search(r"region\[T.south\] +1\.0000", shown)
        assert not re.search(r"Date:|Time:|<class", str(both(run)))
        assert not re.search("Date:|Time:", str(facts(run)))


def test_a_failed_question_leads_with_its_problem():
    run = planned(totals("SELECT nothing_like_it FROM rows"), tries=1)
    assert "nothing_like_it" in Page(card(run)).text("fc-head", "fc-problem")


def test_a_waiting_card_leads_with_the_line_that_approves_it(bench):
    run = bench.run("- {uri: file://host/text/command/write, payload: {path: a.txt, text: hi}}", execute=True)
    for shown in both(run):
        assert shown.index(f"--approve {run.plan_name}") < shown.index("a.txt")


@pytest.mark.parametrize("execute", [True, False], ids=["waiting", "dry run"])
@pytest.mark.parametrize("count", [3, 4000])
def test_a_planners_code_is_shown_whole(execute, count):
    lines = [f"x{number} = '<b>&amp;' * {number}  # $y$" for number in range(count)] + [f"'{'wide ' * 900}'"]
    run = planned(python("\n".join(lines)), execute=execute)
    html, text = both(run)
    assert "\n".join(lines) in html
    assert "\n    ".join(lines) in text
    assert all("runs with your rights" in shown for shown in (html, text))


def test_code_that_waits_ends_the_card():
    assert Page(card(planned(python("6 * 7")))).text().endswith("6 * 7\n")


def test_a_text_that_a_plan_gives_to_its_code_is_not_folded():
    text = {"id": "text", "uri": "text://host/template/query/format", "payload": {"template": "print(123)"}}
    work = {"id": "work", "uri": PYTHON, "payload": {"code": "eval(line)", "line_from": "text.result"}}
    assert all("print(123)" in shown for shown in both(planned([text, work])))


@pytest.mark.parametrize("unseen", "\u200f\u200b\u00a0\u3164\ufe0f\U000e0041", ids=ascii)
def test_an_invisible_character_in_code_is_marked(unseen):
    for shown in both(planned(python(f"'a{unseen}é'"))):
        assert (f"'a⟨U+{ord(unseen):04X}⟩é'" in shown, "invisible characters" in shown) == (True, True)


@pytest.mark.parametrize("unseen", "\r\u202e\x1b", ids=ascii)
def test_code_that_is_refused_for_a_control_character_shows_it(unseen):
    for shown in both(planned(python(f"# harmless{unseen}print(1)"), tries=1)):
        assert (f"harmless⟨U+{ord(unseen):04X}⟩print" in shown, unseen in shown) == (True, False)


def test_a_change_to_a_persons_code_is_a_diff_with_the_whole_in_a_fold():
    start = "".join(f"x{number} = {number}\n" for number in range(9))
    run = planned(python(f"{start}x8 / x1"), flow=python(f"{start}x8 / x0"))
    page = Page(card(run))
    assert page.text("fc-effects", "fc-removed") + page.text("fc-effects", "fc-added") == "- x8 / x0\n+ x8 / x1\n"
    assert page.text("fc-effects", "details", "fc-source") == f"{start}x8 / x1\n"
    assert "-x8 / x0\n    +x8 / x1" in transcript(run)
