"""The note store and the log: whatever goes wrong, no note is lost."""

import dataclasses
import datetime
import json
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from urirepair_magic.core.document.load import load
from urirepair_magic.core.records.flags import Rights
from urirepair_magic.core.routes.check import check
from urirepair_magic.core.routes.marks import routes_of
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.space import ActionSpace, Policy
from urirepair_magic.core.routes.variables import Variables
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.basics.stores import Log, Notes

PRELUDE = """
import sys
from urirepair_magic.packs.basics.stores import Log
from urirepair_magic.packs.basics.stores import Notes
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import Workspace
notes, log = Notes(Workspace()), Log(Workspace())
"""


@pytest.fixture
def notes(workspace):
    return Notes(Workspace(workspace))


@pytest.fixture
def store(workspace):
    return workspace / "notes.json"


def logged(workspace):
    return [json.loads(line) for line in (workspace / "run-log.jsonl").read_text(encoding="utf-8").splitlines()]


def test_notes_are_a_plain_readable_object(notes, store):
    assert notes.keys() == {"keys": []}
    assert notes.put("raport", "źle") == {"stored": "raport"}
    notes.put("count", 2)
    notes.put("raport", "świetnie")
    assert store.read_text(encoding="utf-8") == '{\n  "raport": "świetnie",\n  "count": 2\n}\n'
    assert notes.get("count") == {"value": 2}
    assert notes.keys() == {"keys": ["raport", "count"]}


@pytest.mark.parametrize(
    ("typed", "value"),
    [("1.10", "1.10"), ("01234", "01234"), ("NO", "NO"), ("12:30", "12:30"), ("5", 5), ("1.5", 1.5), ("true", True)],
)
def test_typing_a_value_loses_nothing(notes, typed, value):
    flow = load(f"uri: note://host/store/command/put\npayload: {{key: '', value: {typed}}}")
    checked = check(flow, Policy(ActionSpace(routes_of(notes)), Rights()), Variables())
    assert json.dumps(checked.steps[0].payload.written) == json.dumps({"key": "", "value": value})


@pytest.mark.parametrize("key", ["", "  "])
def test_an_empty_key_fails_and_names_the_field(notes, store, key):
    with pytest.raises(StepError, match="'key' is empty") as caught:
        notes.put(key, "ok")
    assert caught.value.field == "key"
    assert not store.exists()


def test_a_missing_note_offers_the_nearest(notes):
    notes.put("budget", 1)
    with pytest.raises(StepError, match="no note 'budgte'") as caught:
        notes.get("budgte")
    assert caught.value.hint == "Did you mean budget?"


def test_any_result_is_stored_whole(notes):
    import numpy as np
    import pandas as pd
    import polars as pl

    point = dataclasses.make_dataclass("Point", ["x"])
    sales = pd.DataFrame({"region": ["n", "s", "n"], "total": [1.0, None, 2.0]})
    for value, stored in [
        (sales[1:], [{"region": "s", "total": None}, {"region": "n", "total": 2.0}]),
        (sales.groupby("region").sum(), [{"region": "n", "total": 3.0}, {"region": "s", "total": 0.0}]),
        (sales["region"], ["n", "s", "n"]),
        (pl.DataFrame({"n": range(500)}), [{"n": n} for n in range(500)]),
        (np.arange(2000), list(range(2000))),
        ([np.int64(3), np.bool_(True), pd.NaT, float("nan")], [3, True, None, None]),
        ((datetime.date(2026, 1, 2), Decimal("1.10"), {2, 1}, point(1)), ["2026-01-02", "1.10", [1, 2], {"x": 1}]),
        ("\ud800", "\ud800"),
    ]:
        notes.put("it", value)
        assert notes.get("it") == {"value": stored}


def test_what_json_cannot_hold_is_refused_not_cut(notes):
    import numpy as np

    ring = []
    ring.append(ring)
    notes.put("it", "old")
    for value in (b"bytes", object(), ring, float("inf"), {1: "a", "1": "b"}, "x" * 5_000_001, np.zeros(10**8)):
        with pytest.raises(StepError, match="value cannot be kept as JSON"):
            notes.put("it", value)
    assert notes.get("it") == {"value": "old"}


@pytest.mark.parametrize("damage", [b'{"a": 1', b"", b"[1]", b'{"a": "\xff"}', b'{"a": 1, "a": 2}', b"[" * 9999])
def test_a_damaged_store_is_reported_and_left_alone(notes, store, damage):
    store.write_bytes(damage)
    for action in (lambda: notes.put("b", 2), lambda: notes.get("a"), notes.keys):
        with pytest.raises(StepError, match=r"notes\.json is damaged") as caught:
            action()
        assert caught.value.stuck
    assert store.read_bytes() == damage


def test_damage_between_two_puts_is_noticed(notes, store):
    notes.put("a", 1)
    store.write_bytes(store.read_bytes().replace(b"1", b"?"))
    with pytest.raises(StepError, match="damaged"):
        notes.put("b", 2)


KEYS = st.sampled_from(["a", "ab", 'a": ', ',\n  "a', "ż"])
VALUES = st.recursive(KEYS | st.integers(), lambda it: st.lists(it) | st.dictionaries(KEYS, it), max_leaves=4)


@given(st.lists(st.tuples(KEYS, VALUES), min_size=1, max_size=6))
def test_any_series_of_puts_leaves_what_a_dict_would_hold(notes, store, puts):
    store.unlink(missing_ok=True)
    for key, value in puts:
        notes.put(key, value)
    assert store.read_text(encoding="utf-8") == json.dumps(dict(puts), ensure_ascii=False, indent=2) + "\n"


def test_a_store_saved_by_notepad_is_read(notes, store):
    store.write_bytes('{\r\n"a": "ż"\r\n}'.encode("utf-8-sig"))
    assert notes.get("a") == {"value": "ż"}


def test_a_store_that_is_a_link_is_not_followed(workspace, notes, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "private.json"
    outside.write_text('{"a": 1}')
    for name in ("notes.json", "run-log.jsonl"):
        (workspace / name).symlink_to(outside)
    for action in (lambda: notes.get("a"), lambda: notes.put("b", 2), lambda: Log(notes.workspace).write("x")):
        with pytest.raises(StepError, match="symbolic link"):
            action()
    assert outside.read_text() == '{"a": 1}'


def test_a_write_that_finds_no_room_keeps_the_old_bytes(workspace, notes):
    pytest.importorskip("resource")
    notes.put("a", "kept")
    Log(notes.workspace).write("kept")
    before = {path.name: path.read_bytes() for path in workspace.iterdir() if path.is_file()}
    script = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for write in (notes.put, log.write):
    try:
        write("b", "x" * 5000)
    except StepError as error:
        print(error.category, error.stuck)
"""
    said = subprocess.run([sys.executable, "-B", "-c", PRELUDE + script], capture_output=True, text=True, check=True)
    assert said.stdout.splitlines() == ["RESOURCE_EXHAUSTED True"] * 2
    assert {path.name: path.read_bytes() for path in workspace.iterdir() if path.is_file()} == before


def test_kernels_that_write_at_once_lose_nothing(workspace, notes):
    script = """
print(flush=True)
sys.stdin.read()
for n in range(30):
    notes.put(f"{sys.argv[1]}{n}", n)
    log.write(f"{sys.argv[1]}{n}")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    kernels = [subprocess.Popen([sys.executable, "-c", PRELUDE + script, name], **pipes) for name in "abc"]
    for kernel in kernels:
        kernel.stdout.readline()
    for kernel in kernels:
        kernel.stdin.close()
    assert [kernel.wait() for kernel in kernels] == [0, 0, 0]
    wanted = sorted(f"{name}{n}" for name in "abc" for n in range(30))
    assert sorted(notes.keys()["keys"]) == sorted(line["event"] for line in logged(workspace)) == wanted


def test_the_log_has_one_line_an_event(workspace):
    log = Log(Workspace(workspace))
    assert log.write("started") == {"logged": "started"}
    log.write("two\nlines\u2028three", {"rows": 0})
    first, second = logged(workspace)
    assert datetime.datetime.fromisoformat(first.pop("utc")).tzinfo == datetime.UTC
    assert first == {"event": "started"}
    assert (second["event"], second["detail"]) == ("two\nlines\u2028three", {"rows": 0})
