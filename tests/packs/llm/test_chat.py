"""The chat route: its answers, their schema, and their recordings."""

import subprocess
import sys

import pytest

from fake_models import Answer, FakeModel
from urirepair_magic.core.llm import asker as module
from urirepair_magic.core.llm.steps import StepModel
from urirepair_magic.core.pack import Supplies
from urirepair_magic.core.records.recordings import Recordings
from urirepair_magic.core.redaction import Redactor
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.llm import Chat

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def models(model=None, base_url=None, mode="auto", environment=None):
    place, environment = Workspace(), environment or {}
    recordings = Recordings(place.recordings, mode, False, Redactor(environment))
    return Chat(Supplies(place, StepModel(recordings, model, base_url, environment), None))


@pytest.mark.parametrize("reply", ["42", "null", "two\n  lines: żółć"])
def test_an_answer_is_recorded_and_replayed_as_it_was(reply):
    with FakeModel([f"<think>hm</think> {reply}\n"]) as fake:
        first, again = (models("fake", fake.url).complete("Say it") for _ in range(2))
    assert first.value == again.value == {"response": reply, "model": "fake"}
    assert [[call.replayed for call in outcome.calls] for outcome in (first, again)] == [[False], [True]]
    assert fake.prompts == ["Say it"]


def test_another_prompt_schema_or_model_is_another_question():
    with FakeModel([{"total": 1}]) as fake:
        for payload in ({}, {"prompt": "b"}, {"schema": TOTAL}, {"model": "other"}, {"model": "fake"}):
            models("fake", fake.url).complete(**{"prompt": "a", **payload})
    assert [request["model"] for request in fake.requests] == ["fake", "fake", "fake", "other"]


@pytest.mark.slow
def test_a_hosted_models_answer_replays_with_no_key_server_or_litellm(workspace):
    key = "sk-0123456789abcdef"
    with FakeModel([f"Hello {key}"]) as fake:
        models("openai/fake", fake.openai_url, environment={"OPENAI_API_KEY": key}).complete("Greet")
    assert not any(key in path.read_text() for path in (workspace / "recordings").iterdir())
    script = """
import sys
from urirepair_magic import Workbench
flow = {"id": "a", "uri": "llm://host/chat/command/complete", "payload": {"prompt": "Greet"}}
for model in ("openai/fake", None):
    print(Workbench(model=model, recording="replay", allow="llm://*").run(flow, execute=True).results["a"]["response"])
print({"litellm", "httpx", "PIL"} & set(sys.modules))
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert said.stdout.splitlines() == ["Hello __hidden__", "Hello __hidden__", "set()"]


@pytest.mark.parametrize(("model", "mode"), [(None, "auto"), ("fake", "replay")])
def test_with_nobody_to_ask_the_step_is_stuck(model, mode):
    with FakeModel() as fake, pytest.raises(StepError, match="recording") as caught:
        models(model, fake.url, mode).complete("Hello")
    assert (caught.value.code, caught.value.stuck, fake.requests) == ("model_unavailable", True, [])


@pytest.mark.parametrize("reply", ['{"total": 1.5}', '```json\n{"total": 1.5}\n```', 'See [1]: {"total": 1.5}. Bye'])
def test_a_schema_gives_data(reply):
    with FakeModel([reply]) as fake:
        assert models("fake", fake.url).complete("Total?", schema=TOTAL).value["data"] == {"total": 1.5}
    assert fake.requests[0]["format"] == TOTAL


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('{"total": "a lot"}', "total: 'a lot' is not of type 'number'"),
        ("About 5", "holds no JSON"),
        ('{"total": NaN}', "holds no JSON"),
        ('{"lines": [{"total": 1}, ', "holds no JSON"),
        (" ", "is empty"),
        (Answer('{"total": 1}', truncated=True), "cut off"),
    ],
)
def test_an_unusable_answer_fails_shows_its_call_and_is_not_recorded(workspace, reply, cause):
    with FakeModel([reply]) as fake, pytest.raises(StepError, match=cause) as caught:
        models("fake", fake.url).complete("Total?", schema=TOTAL)
    assert (len(caught.value.calls), caught.value.stuck) == (1, False)
    assert not (workspace / "recordings").exists()


def test_an_edited_recording_is_held_to_the_schema(workspace):
    with FakeModel([{"total": 1}]) as fake:
        models("fake", fake.url).complete("Total?", schema=TOTAL)
    (recording,) = (workspace / "recordings").iterdir()
    recording.write_text(recording.read_text().replace('{\\"total', '{\\"sum'))
    with pytest.raises(StepError, match="'total' is a required"):
        models().complete("Total?", schema=TOTAL)


@pytest.mark.parametrize("schema", [{}, {"total": "number"}, {"type": "money"}, {"$ref": "https://example.invalid/s"}])
def test_a_faulty_schema_costs_no_call(schema):
    with FakeModel() as fake, pytest.raises(StepError) as caught:
        models("fake", fake.url).complete("Total?", schema=schema)
    assert (caught.value.field, fake.requests) == ("schema", [])


def test_the_base_url_serves_only_the_configured_provider(monkeypatch):
    opened, real = [], module.open_model
    with FakeModel(["ok"]) as fake:
        monkeypatch.setattr(
            module, "open_model", lambda _, url, *it, **more: opened.append(url) or real("fake", fake.url, *it)
        )
        for name in ("ollama/other", "openai/other"):
            models("fake", fake.url).complete("Hello", model=name)
    assert opened == [fake.url, None]


def test_an_answer_that_is_corrected_after_its_fence_is_one_of_several():
    with (
        FakeModel(['```json\n{"total": 1}\n```\nActually {"total": 2}']) as fake,
        pytest.raises(StepError, match="several"),
    ):
        models("fake", fake.url).complete("Total?", schema=TOTAL)
