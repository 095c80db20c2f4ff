import base64
import io
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from cards import Page, giving
from urirepair_magic import Problem, Run, Workbench
from urirepair_magic.core.records.approval import Approval
from urirepair_magic.core.records.attempt import Attempt, StepRecord
from urirepair_magic.core.records.recordings import ModelCall
from urirepair_magic.core.routes.pictures import picture
from urirepair_magic.frontends.card.card import around_figure, card
from urirepair_magic.frontends.card.text import diff, transcript

PUT = "note://host/store/command/put"
TYPO = f"task: Keep it\nsteps:\n  - id: save\n    uri: {PUT}\n    payload: {{kye: a, value: b}}\n"
BOX = {"points": [[0.1, 0.2], [0.5, 0.2], [0.5, 0.3], [0.1, 0.3]], "text": "Total", "confidence": 0.62}


def everywhere(text, count=1, pictures=()):
    """A run with `text` in every place that a card shows, `count` times over."""
    problem = Problem(code=text, message=text, hint=text, step=text, field=text, line=1)
    table = {"type": text, "rows": 9, "columns": [text] * count, "head": [[text] * count] * count}
    box = {**BOX, "text": text}
    read = {"image": text, "name": text, "text": text, "error": text, "confidence": 0.5, "boxes": [box] * count}
    preview = {f"{text}{n}": {text: {text: table}, "list": [text]} for n in range(3)}
    step = StepRecord(text, text, "done", [text] * count, text, preview, pictures=[*pictures, read] * count)
    attempts = [
        Attempt(
            attempt=n + 1,
            by=text,
            yaml=f"{text}{n}\n" * count,
            problems=[problem] * count,
            steps=[step] * count,
            observed=text,
            action={text: text},
            calls=[ModelCall(model=text, prompt=text, reply=text)] * count,
        )
        for n in range(count + 1)
    ]
    effects = [{"step": text, "uri": text, "payload": {text: text}, "for_each": text}] * count
    return Run(
        goal=text,
        reason=text + ".",
        frames=text,
        attempts=attempts,
        warnings=[problem] * count,
        approval=Approval(effects=effects),
    )


def test_a_problem_is_marked_on_its_line_with_its_hint(bench):
    page = Page(card(bench.run(TYPO)))
    assert page.text("fc-title") == "✗ Failed — Keep it"
    assert page.text("fc-wrong") == "> 5      payload: {kye: a, value: b}\n"
    assert page.text("fc-u") == "kye"
    assert "Did you mean key?" in page.text("fc-code", "fc-problem")


def test_a_repair_shows_its_diff_and_folds_the_earlier_attempt(bench):
    page = Page(card(bench.repair(flow=TYPO, execute=True)))
    assert ["open" in element for element in page.all("details") if element["class"] == "fc-attempt"] == [False]
    assert ("Attempt 1" in page.text("summary"), "Attempt 2" in page.text("summary")) == (True, False)
    assert "Attempt 2 mended by code" in page.text()
    assert (page.text("fc-removed", "fc-del"), page.text("fc-added", "fc-ins")) == ("kye", "key")


def test_a_folded_turn_of_the_agent_loop_names_its_action():
    turns = iter([{"uri": PUT, "payload": {"key": "a", "value": 1}}, {"done": True, "reason": "Kept."}])
    run = Workbench(planner=lambda _: next(turns)).repair("Keep it", execute=True, loop="agent")
    assert Page(card(run)).text("fc-gist") == f"— {PUT}"


def test_a_new_layout_is_no_change():
    after = f"task:\n  title: Keep it\nsteps:\n- id: save\n  uri: {PUT}\n  payload: {{key: a, value: b}}\n"
    changed = [line for line in diff(TYPO, after) if line[0] in "+-"]
    assert changed == ["-  payload: {kye: a, value: b}", "+  payload: {key: a, value: b}"]


def test_steps_say_their_status_in_words_and_what_they_need(bench):
    flow = f"""
    - {{id: one, uri: "{PUT}", payload: {{key: a, value: b}}}}
    - {{id: two, uri: "{PUT}", payload: {{key: "", value_from: one.result}}}}
    - {{id: three, uri: "{PUT}", payload: {{key: c, value: d}}}}
    """
    page = Page(card(bench.run(flow, execute=True)))
    assert re.findall(r"[a-z]+", page.text("fc-status")) == ["done", "failed", "skipped"]
    assert "two ← needs one" in page.text("fc-step")
    assert page.text("fc-result") == "stored: a"


def test_effects_that_await_approval_are_listed_with_their_payload(bench):
    run = bench.run("- {id: out, uri: file://host/text/command/write, payload: {path: a.txt, text: hi}}", execute=True)
    page = Page(card(run))
    assert "out file://host/text/command/writepath: a.txttext: hi" in page.text("fc-effects")
    assert "%repair --approve" in page.text("fc-command")
    assert "It replaces a.txt" in page.text("fc-effects")
    assert not page.text("fc-problem")


def test_dates_gaps_and_items_read_as_a_person_writes_them():
    days = pd.to_datetime(["2026-01-01 00:00", "2026-01-02 09:30"])
    table = pd.DataFrame({"day": days.normalize(), "at": days, "label": ["a", None], "item": [{"depth": 2}] * 2})
    cells = re.findall(r"<td[^>]*>([^<]+)</td>", card(giving(table)).partition('class="fc-data"')[2])
    assert cells[4:8] == ["2026-01-02", "2026-01-02 09:30", "—", "depth: 2"]


def test_only_a_repair_that_used_the_offline_planner_says_so(bench):
    for run in (bench.repair(flow=TYPO, execute=True), bench.repair(flow=TYPO.replace("kye", "key"))):
        assert (run.ok, "offline" in card(run)) == (True, False)
    assert "offline planner was used" in card(bench.repair("what time is it"))


@pytest.mark.parametrize(
    ("replayed", "facts"), [(False, "1 model call · 1,200 tokens in, 30 out"), (True, "replayed from a recording")]
)
def test_a_model_call_shows_its_exact_prompt_and_reply(replayed, facts):
    prompt, reply = "\n  Goal:\tx\n\n", "```yaml\n{}"
    call = ModelCall(model="m", prompt=prompt, reply=reply, input_tokens=1200, output_tokens=30, replayed=replayed)
    page = Page(card(Run(attempts=[Attempt(attempt=1, by="m", yaml="", calls=[call], replayed=replayed)])))
    assert facts in page.text("fc-foot")
    assert page.text("details", "fc-block") == prompt + reply


def test_the_same_run_gives_the_same_card_also_once_reopened(bench, workspace):
    first, second = (bench.repair(flow=TYPO, execute=True) for _ in range(2))
    assert card(first) == card(second) == card(Workbench().runs()[0])
    assert str(workspace) not in card(first)


def test_a_long_table_is_cut_short_and_stays_whole_in_the_results():
    run = giving(pd.DataFrame({"n": range(100_000), "share": 0.1 + 0.2}))
    page = Page(card(run))
    assert page.text("fc-data", "fc-small") == "100,000 rows, the first 15 shown"
    assert page.text("fc-data").startswith("nshare00.310.3")
    assert len(run.results["get"]) == 100_000


def decoded(attributes):
    return Image.open(io.BytesIO(base64.b64decode(attributes["src"].partition(",")[2])))


def test_a_20_megapixel_image_gets_a_small_preview():
    run = giving(Image.effect_noise((500, 400), 90).resize((5000, 4000), Image.Resampling.NEAREST))
    html = card(run)
    (image,) = map(decoded, Page(html).all("img"))
    assert len(html.encode()) < 200_000
    assert image.width / image.height == pytest.approx(1.25, abs=0.01)
    assert run.results["get"].size == (5000, 4000)


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA", "CMYK", "I", "I;16", "F"])
def test_an_image_of_any_mode_is_drawn(mode):
    assert Page(card(giving({"image": Image.new(mode, (1800, 30))}))).all("img")


def test_a_figure_is_drawn_inside_unless_the_caller_shows_it():
    run = giving(Figure().subplots())
    assert len(Page(card(run)).all("img")) == 1
    assert not Page("".join(around_figure(run, ["get"]))).all("img")


def test_a_figure_that_cannot_be_drawn_says_so():
    figure = Figure()
    figure.suptitle(r"$\nonsense{$")
    assert "It cannot be drawn" in Page(card(giving(figure))).text("fc-answer")


def test_a_picture_stands_beside_its_text_with_boxes_and_confidence():
    read = picture(Image.new("RGB", (200, 100)), "scan.png", "Total", confidence=0.62, boxes=[BOX])
    step = StepRecord("read", "llm://host/vision/command/ocr", "done", pictures=[read])
    page = Page(card(Run(attempts=[Attempt(attempt=1, by="author", yaml="", steps=[step])])))
    assert decoded(page.all("img")[0]).size == (200, 100)
    assert page.all("polygon") == [{"class": "fc-low", "points": "10.0,20.0 50.0,20.0 50.0,30.0 10.0,30.0"}]
    assert page.text("fc-reading", "fc-data") == "TextConfidenceTotallow, 62%"


def test_of_many_pictures_the_failed_and_the_doubtful_are_shown():
    blank = Image.new("RGB", (20, 10))
    pictures = [picture(blank, "clear")] * 5 + [
        picture(blank, "smudged", boxes=[BOX]),
        picture(blank, "torn", error="No"),
    ]
    step = StepRecord("read", "llm://host/vision/command/ocr", "failed", pictures=pictures)
    page = Page(card(Run(attempts=[Attempt(attempt=1, by="author", yaml="", steps=[step])])))
    assert [element["alt"] for element in page.all("img")] == ["torn", "smudged"]
    assert "and 5 more pictures" in page.text()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<script>alert(1)</script>", None),
        ('"><img src=x onerror=alert(1)>', None),
        ("$x$ &amp;", None),
        ("\x1b[31mred\x07", r"\x1b[31mred\x07"),
        ("\u202etxt.exe", r"\u202etxt.exe"),
        ("half \ud83d", r"half \ud83d"),
    ],
)
def test_text_stays_text(text, shown):
    page, plain = Page(card(everywhere(text))), Page(card(everywhere("some plain words")))
    assert {tag for tag, _ in page.elements} == {tag for tag, _ in plain.elements}
    for place in ("fc-goal", "fc-result", "fc-problem", "fc-reading", "fc-effects", "fc-block", "fc-foot", "fc-added"):
        assert (shown or text) in page.text(place)
    assert {"mathjax_ignore", "tex2jax_ignore"} <= set(page.all("div")[1]["class"].split())


@pytest.mark.slow
@given(st.text(max_size=40))
def test_any_text_gives_well_formed_html(text):
    assert not Page(card(everywhere(text))).all("img")


@pytest.mark.slow
@pytest.mark.parametrize(("text", "count"), [("\u202e&" * 2000, 14), ("界" * 300_000, 1), ("x", 60)])
def test_a_card_and_its_twin_stay_under_200_kb(text, count):
    noise = picture(Image.effect_noise((900, 900), 90))
    run = everywhere(text, count, [noise])
    assert len(card(run).encode()) + len(transcript(run).encode()) < 200_000


@pytest.mark.slow
def test_of_10_000_steps_the_one_that_failed_is_shown(bench):
    steps = [
        {"id": f"s{n}", "uri": "text://host/template/query/format", "payload": {"template": "a"}} for n in range(10_000)
    ]
    steps[7000] = {"id": "culprit", "uri": PUT, "payload": {"key": "", "value": 1}}
    html = card(bench.run(steps, execute=True))
    page = Page(html)
    assert len(html.encode()) < 200_000
    assert "culprit" in page.text("fc-step")
    assert "key: ''" in page.text("fc-wrong")
    assert "6,980 more steps: 6,980 done" in page.text("fc-steps")


def test_a_list_of_tables_is_shown_as_tables():
    html = card(giving([pd.DataFrame({"birds": [count]}) for count in range(170, 175)]))
    assert (html.count("><strong>birds</strong>"), ">172</td>" in html, "2 more tables" in html) == (3, True, True)
