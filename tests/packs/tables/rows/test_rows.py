"""A model over a table's rows: what is sent, what comes back, and what fails."""

import threading
import time
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from PIL import Image

from extras import require_extra
from fake_models import Answer, FakeModel
from flows import codes, step
from labelling import SQL, bench_of, labelled, labelling, many, measured, replayed, reviews, text_in
from urirepair_magic import Workbench

pytestmark = pytest.mark.slow

# What is sent, and what comes back


@pytest.mark.parametrize("model", ["fake", "openai/fake"])
def test_rows_keep_their_order_and_index_and_only_the_named_columns_leave(model):
    table = reviews()
    with FakeModel(measured) as fake:
        run = labelled(fake, table, model=model, base_url=fake.openai_url)
    pd.testing.assert_frame_equal(run.answer, table.assign(length=[4, 8, 5]))
    assert (run.needs_checking, list(table), "salary" in str(fake.requests)) == (False, ["text", "secret"], False)


def test_an_index_with_repeats_and_a_name_is_kept_and_can_fill_a_slot():
    table = pd.DataFrame({"n": [1, 2, 3]}, index=pd.Index(["b", "aa", "b"], name="text"))
    with FakeModel(measured) as fake:
        pd.testing.assert_frame_equal(labelled(fake, table).answer, table.assign(length=[1, 2, 1]))
    assert len(fake.requests) == 2


def test_polars_stays_polars_and_records_become_a_frame():
    with FakeModel(measured) as fake:
        assert labelled(fake, pl.DataFrame({"text": ["ab", None]})).answer["length"].to_list() == [2, None]
        assert list(labelled(fake, [{"text": "abc"}]).answer.length) == [3]
        assert list(labelled(fake, reviews().head(0)).answer) == ["text", "secret", "length"]


def test_the_new_columns_have_real_types_also_where_a_row_has_none():
    kinds = {"yes": "boolean", "n": "integer", "x": "number", "word": "string", "tags": "array"}
    properties = {name: {"type": kind} for name, kind in kinds.items()} | {"day": {"type": "string", "format": "date"}}
    reply = {"yes": False, "n": 0, "x": 1, "word": "007", "tags": ["a"], "day": "2026-02-28"}
    with FakeModel([reply]) as fake:
        whole, holed = (
            labelled(fake, table, labelling(schema={"properties": properties})).answer
            for table in (reviews("a"), reviews("a", None))
        )
    assert [whole[name].dtype.kind for name in ("yes", "n", "x", "day")] == ["b", "i", "f", "M"]
    assert [str(holed[name].dtype) for name in ("yes", "n")] == ["boolean", "Int64"]
    assert dict(holed.iloc[0][list(reply)]) == reply | {"day": pd.Timestamp("2026-02-28")}
    assert holed.iloc[1][list(reply)].isna().all()


@pytest.mark.parametrize(
    ("schema", "reply", "value"),
    [
        (None, "7", "7"),
        ({"type": "integer"}, "7", 7),
        ({"enum": ["a"]}, "a", "a"),
        ({"enum": ["1"]}, "1", "1"),
        ({"enum": [1]}, "1", 1),
    ],
)
def test_an_answer_with_no_properties_is_the_column_response(schema, reply, value):
    with FakeModel([reply]) as fake:
        assert list(labelled(fake, reviews("a"), labelling(schema=schema)).answer.response) == [value]


@pytest.mark.parametrize(("kind", "value"), [("boolean", True), ("string", "x"), ("integer", 1)])
def test_an_empty_answer_is_a_missing_value_where_nothing_is_required(kind, value):
    steps = labelling(schema={"properties": {"said": {"type": kind}}, "required": []})
    with FakeModel(lambda body: {"said": value} if text_in(body) == "b" else {}) as fake:
        said = labelled(fake, reviews("a", "b"), steps).answer["said"]
    assert (said.isna().tolist(), said.iloc[1]) == ([True, False], value)


def test_a_row_that_lacks_a_value_is_not_sent_and_is_counted():
    with FakeModel(measured) as fake:
        run = labelled(fake, reviews("ab", None, float("nan"), " "))
    assert (len(fake.requests), run.status, run.needs_checking) == (1, "done", True)
    assert run.steps[0].degraded == "3 of 4 rows lack a value for text, and were not sent."


def test_a_value_is_text_and_never_a_template_and_json_stays_as_it_is():
    table = pd.DataFrame({"a b": ["{n}"], "n": [3.0], "day": pd.to_datetime(["2026-01-02"])})
    with FakeModel(["ok"]) as fake:
        labelled(fake, table, labelling('{a b} { n } {day} {"k": {"j": 1}} {{other}}', None, system="Be brief."))
    said = [(one["role"], one["content"]) for one in fake.requests[0]["messages"]]
    assert said == [("system", "Be brief."), ("user", '{n} 3 2026-01-02 {"k": {"j": 1}} {other}')]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (labelling("Of: {txet}"), "Did you mean text?"),
        *(
            (labelling(f"Of: {slot}"), "Write {text}.")
            for slot in ("{item.text}", "{{ input.text }}", "{{text}}", "{row['text']}")
        ),
        *(
            (labelling(f"{{secret}}: {slot}"), "would be sent as it stands")
            for slot in ("{text[:200]}", "{text.lower()}", "{len(text)}", "{Text?}")
        ),
        (labelling("Of: text"), "names no column"),
        (labelling(system="Read {text}"), "Move it into prompt"),
        (labelling(image="photo"), "no column 'photo'"),
        (labelling(schema={"properties": {"secret": {"type": "string"}}}), "already has a column 'secret'"),
        ([*labelling(), step("sum", SQL, {"t_from": "label.result", "sql": "SELECT sum(lenght) FROM t"})], "length"),
    ],
)
def test_the_dry_run_finds_it(steps, words):
    run = Workbench().run(steps, variables={"t": reviews()})
    assert (run.status, words in str(run.problems[0])) == ("failed", True)


def test_pictures_are_shown_row_by_row_and_known_by_their_content():
    require_extra("ocr", "pypdfium2")
    for name, colour in (("a.png", "red"), ("b.png", "blue"), ("c.png", "red")):
        Image.new("RGB", (20, 20), colour).save(name)
    table = pd.DataFrame({"photo": ["a.png", "b.png", "c.png", "gone.png", None]})
    steps = labelling("What colour?", None, {"catch": "continue"}, image="photo")
    with FakeModel(lambda body: body["messages"][0]["images"][0][-40:]) as fake:
        run = labelled(fake, table, steps)
    first, second, third = run.results["label"].response[:3]
    assert (first == third != second, len(fake.requests), len(run.pictures)) == (True, 2, 3)
    assert list(run.results["label"].error.notna()) == [False, False, False, True, False]


def test_no_column_is_written_over_or_taken_for_the_index():
    grouped = pd.DataFrame([["a", 5]], columns=pd.MultiIndex.from_tuples([("text", ""), ("length", "max")]))
    indexed = pd.DataFrame({"text": ["abc"]}, pd.MultiIndex.from_tuples([("index", 1)], names=["text", "k"]))
    with FakeModel(measured) as fake:
        assert "already has a column 'length'" in labelled(fake, grouped).problems[0].message
        assert list(labelled(fake, indexed).answer.length) == [3]


def test_a_schema_that_refers_to_itself_and_one_of_mixed_types_make_columns():
    node = {"type": "object", "properties": {"id": {"type": ["string", "integer"]}, "next": {"$ref": "#/$defs/node"}}}
    schema = {"$defs": {"node": node | {"required": ["id"]}}, "$ref": "#/$defs/node"}
    with FakeModel(lambda body: {"id": {"a": 1, "b": "two"}[text_in(body)]}) as fake:
        assert list(labelled(fake, pl.DataFrame({"text": ["a", "b"]}), labelling(schema=schema)).answer["id"]) == [
            1,
            "two",
        ]


def test_a_secret_in_a_row_is_not_sent_and_the_card_says_so(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-0123456789")
    with FakeModel(measured) as fake:
        run = labelled(fake, reviews("a", "sk-0123456789"))
    assert ("sk-0123" in str(fake.requests), run.steps[0].degraded.startswith("In 1 of the rows")) == (False, True)


# Failures


def test_rows_that_the_server_will_not_take_do_not_hold_up_the_others():
    with FakeModel(lambda body: Answer("bad", status=400) if 3 < len(text_in(body)) < 12 else measured(body)) as fake:
        run = labelled(fake, many(15), labelling(keys={"catch": "continue"}), jobs=1)
    assert (run.results["label"].length.count(), run.results["label"].error.count()) == (7, 8)


def test_a_reply_that_breaks_the_schema_is_asked_for_again_with_its_error():
    with FakeModel([{"length": "four"}, "Four.", {"length": 4}]) as fake:
        run = labelled(fake, reviews("good"))
    assert (list(run.answer.length), run.usage["model_calls"]) == ([4], 3)
    assert "length: 'four' is not of type 'integer'" in fake.requests[1]["messages"][-1]["content"]
    assert replayed(reviews("good")).usage == run.usage | {"model_calls": 0}


@pytest.mark.parametrize(("keys", "calls"), [({}, 3), ({"retry": 0}, 1), ({"retry": 4}, 5)])
def test_a_row_that_still_fails_is_listed_and_repaired_alone_with_no_planner(keys, calls):
    with FakeModel(lambda body: "No." if text_in(body) == "so-so" else measured(body)) as fake:
        bench = bench_of(fake)
        run = bench.run(labelling(keys=keys), True, {"t": reviews()})
        assert (run.status, len(fake.requests)) == ("failed", 2 + calls)
        assert run.problems[0].message.startswith(
            "1 of 3 rows failed: 3 (the first row is 1). Row 3: The model's reply"
        )
        fake.replies = measured
        mended = bench.repair(execute=True)
    assert (list(mended.answer.length), len(fake.requests)) == ([4, 8, 5], 3 + calls)
    assert mended.usage["input_tokens"] == mended.spent["input_tokens"]


def test_with_catch_continue_a_failed_row_stays_with_its_error_and_replays_so():
    count = step("count", SQL, {"t_from": "label.result", "sql": "SELECT count(length), count(error) FROM t"})
    steps = [*labelling(keys={"catch": "continue"}), count]
    with FakeModel(lambda body: Answer("{", truncated=True) if text_in(body) == "good" else measured(body)) as fake:
        run = labelled(fake, reviews(), steps)
    assert (run.status, list(run.results["count"].iloc[0])) == ("failed", [2, 1])
    assert "cut off" in run.results["label"].error["r0"]
    pd.testing.assert_frame_equal(replayed(reviews(), steps).results["label"], run.results["label"])


def test_a_wrong_key_stops_the_step_after_a_few_calls():
    with FakeModel([Answer("no", status=401)]) as fake:
        run = labelled(fake, many(200), labelling(keys={"catch": "continue"}))
    assert (codes(run), run.results, len(fake.requests) < 12) == (["model_unavailable"], {}, True)


def test_several_calls_go_at_once_and_fewer_after_a_429():
    lock, state = threading.Lock(), {"now": 0, "most": 0, "refused": 0}

    def serve(body):
        with lock:
            state["most"] = max(state["most"], state["now"] + 1)
            if state["now"] >= 3:
                state["refused"] += 1
                return Answer("Slow down", status=429, headers={"retry-after-ms": 5})
            state["now"] += 1
        time.sleep(0.02)
        with lock:
            state["now"] -= 1
        return measured(body)

    with FakeModel(serve) as fake:
        run = labelled(fake, many(90), jobs=16)
    assert list(run.answer.length) == list(range(1, 91))
    assert (state["most"], 0 < state["refused"] < 60) == (4, True)


@pytest.mark.parametrize("recording", ["auto", "off"])
def test_an_interrupt_costs_only_the_rows_that_are_missing(recording):
    def interrupt(news):
        if news.kind == "item" and news.done == 4:
            raise KeyboardInterrupt

    with FakeModel(measured) as fake:
        cut = labelled(fake, many(10), jobs=1, progress=interrupt, recording=recording)
        assert (cut.status, cut.usage["model_calls"]) == ("interrupted", 4)
        run = bench_of(fake, recording=recording).repair(flow=cut, execute=True)
    assert (list(run.answer.length), len(fake.requests), run.usage["model_calls"]) == (list(range(1, 11)), 10, 10)
    assert len(list(Path().rglob("of-text-*"))) == (recording == "auto")
