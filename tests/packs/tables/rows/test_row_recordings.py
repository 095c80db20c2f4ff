"""The recorded answers of a table's rows, and their replay."""

import shutil
from pathlib import Path

import pytest

from extras import require_extra
from fake_models import FakeModel
from labelling import (
    MAP,
    bench_of,
    labelled,
    labelling,
    measured,
    replayed,
    reviews,
    text_in,
)
from urirepair_magic import Workbench

pytestmark = pytest.mark.slow


def test_a_step_is_one_sorted_file_and_an_added_row_is_one_call_and_one_line():
    with FakeModel(measured) as fake:
        labelled(fake, reviews("c", "a"))
        [file] = Path("recordings").iterdir()
        before = file.read_text().splitlines()
        labelled(fake, reviews("c", "a", "b"))
        after = file.read_text().splitlines()
        assert (len(fake.requests), len(after), [line for line in after if line in before]) == (3, 4, before)
        labelled(fake, reviews("c", "a", "b"), fresh=True)
    assert (len(fake.requests), file.read_text().splitlines()) == (6, after)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_recording_has_the_rows_text_only_if_values_are_shared_and_replays_either_way(is_shared):
    with FakeModel(["No idea", {"length": 1}]) as fake:
        asked = labelled(fake, reviews("Ann owes 40"), share_values=is_shared)
    [file] = Path("recordings").iterdir()
    assert ("Ann owes" in file.read_text(), "Of: {text}" in file.read_text()) == (is_shared, True)
    first, again = (
        [call.prompt for call in run.attempts[0].calls] for run in (asked, replayed(reviews("Ann owes 40")))
    )
    assert again == first and len(set(first)) == 2


@pytest.mark.parametrize(("payload", "options"), [({"temperature": 1}, None), ({}, {"temperature": 1})])
@pytest.mark.parametrize("cache", [False, True])
def test_equal_prompts_are_draws_above_temperature_0_and_replay_in_order(payload, options, cache):
    table, steps = reviews(*"aaaaa"), labelling(schema=None, **payload)
    with FakeModel(list("12345")) as fake:
        drawn = list(labelled(fake, table, steps, model_options=options, cache=cache).answer.response)
    assert (sorted(drawn), fake.requests[0]["options"]["temperature"]) == (list("12345"), 1)
    assert list(replayed(table, steps).answer.response) == drawn


def test_a_colleague_replays_the_model_that_the_author_saw_last(tmp_path_factory):
    with FakeModel(lambda body: body["model"]) as fake:
        for last in ("zebra", "aardvark", "zebra"):
            labelled(fake, reviews(), labelling(schema=None), model=last)
            clone = shutil.copytree("recordings", tmp_path_factory.mktemp("clone") / "recordings")
            run = Workbench(allow=MAP, workspace=clone.parent).run(labelling(schema=None), True, {"t": reviews()})
            assert set(run.answer.response) == {last}
    assert len(fake.requests) == 6


def test_no_old_answer_fills_in_for_a_row_that_failed_in_a_fresh_run():
    with FakeModel([{"length": 1}]) as fake:
        labelled(fake, reviews())
        fake.replies = lambda body: "No." if text_in(body) == "good" else {"length": 2}
        failed = labelled(fake, reviews(), fresh=True)
        fake.replies = [{"length": 3}]
        assert list(bench_of(fake).repair(flow=failed, execute=True).answer.length) == [3, 2, 2]


def test_a_line_that_a_kill_has_cut_is_asked_again_and_a_damaged_file_is_left_alone():
    with FakeModel(measured) as fake:
        labelled(fake, reviews())
        [file] = Path("recordings").iterdir()
        whole = file.read_bytes()
        file.write_bytes(whole[:-20])
        assert (labelled(fake, reviews()).ok, file.read_bytes(), len(fake.requests)) == (True, whole, 4)
        file.write_bytes(whole.replace(b"\n", b"\r\n"))
        assert replayed(reviews()).ok
        file.write_bytes(whole + b"<<<<<<< HEAD\n")
        assert file.name in labelled(fake, reviews()).problems[0].message
    assert (file.read_bytes().endswith(b"HEAD\n"), len(fake.requests)) == (True, 4)


def test_the_cache_does_not_outlive_a_new_answer():
    with FakeModel([{"length": 1}]) as fake:
        assert [labelled(fake, reviews(), cache=True).steps[0].status for _ in range(2)] == ["done", "reused"]
        fake.replies = [{"length": 2}]
        labelled(fake, reviews(), fresh=True)
        assert set(labelled(fake, reviews(), cache=True).answer.length) == {2}


def test_it_runs_on_dask():
    require_extra("test", "distributed")
    from distributed import Client

    with FakeModel(measured) as fake, Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        run = labelled(fake, reviews(), executor=client.get_executor())
    assert (list(run.answer.length), run.usage["model_calls"], replayed(reviews()).ok) == ([4, 8, 5], 3, True)
