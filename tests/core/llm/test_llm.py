import os
import pickle
import signal
import socket
import subprocess
import sys
import threading

import pytest

from fake_models import Answer, FakeModel
from urirepair_magic.core.document.problem import ProblemError
from urirepair_magic.core.llm.model import open_model

pytestmark = pytest.mark.usefixtures("pauses")

KEY = "sk-test-0123456789abcdef"
HELLO = [{"role": "user", "content": "hello"}]
PNG = b"\x89PNG\r\n\x1a\n"
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object", "properties": {}}}}


@pytest.fixture(params=["ollama", pytest.param("litellm", marks=pytest.mark.slow)])
def connect(request):
    def opened(url):
        if request.param == "ollama":
            return open_model("fake", url, {"OLLAMA_API_KEY": KEY})
        return open_model("openai/fake", f"{url}/v1", {"OPENAI_API_KEY": KEY})

    return opened


def problem_of(model, **options):
    with pytest.raises(ProblemError) as caught:
        model.ask(HELLO, **options)
    return caught.value.problems[0]


def test_a_reply_is_returned_and_kept_with_its_usage(connect, capsys):
    with FakeModel(["hi"]) as fake:
        model = connect(fake.url)
        assert model.ask(HELLO).text == "hi"
    [call] = model.calls
    assert (call.prompt, call.reply, call.output_tokens) == ("[user]\nhello", "hi", 2)
    assert call.input_tokens > 0
    assert fake.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert capsys.readouterr() == ("", "")


def test_tool_calls_come_back_decoded(connect):
    with FakeModel([Answer(tool_calls=[("add", {"a": 1})])]) as fake:
        assert connect(fake.url).ask(HELLO, tools=[TOOL]).tool_calls == [{"name": "add", "arguments": {"a": 1}}]
    assert fake.requests[0]["tools"] == [TOOL]


def test_broken_arguments_stay_as_written(connect):
    with FakeModel([Answer(tool_calls=[("add", '{"a": ')])]) as fake:
        assert connect(fake.url).ask(HELLO, tools=[TOOL]).tool_calls[0]["arguments"] == '{"a": '


def test_a_reply_that_was_cut_off_is_refused_but_counted(connect):
    with FakeModel([Answer("steps: []", truncated=True)]) as fake:
        model = connect(fake.url)
        assert problem_of(model).code == "truncated_reply"
    assert len(model.calls) == 1


def test_a_refused_key_is_tried_once_and_never_shown(connect):
    with FakeModel([Answer(f"Incorrect API key provided: {KEY}", status=401)]) as fake:
        problem = problem_of(connect(fake.url))
    assert (problem.code, len(fake.requests)) == ("model_unavailable", 1)
    assert "_API_KEY" in problem.hint
    assert KEY not in str(problem)


def test_a_rate_limit_is_waited_out(connect, pauses):
    with FakeModel([Answer("slow down", status=429, headers={"Retry-After": 7}), "hi"]) as fake:
        assert connect(fake.url).ask(HELLO).text == "hi"
    assert pauses == [7]


def test_a_long_rate_limit_is_reported_at_once(connect):
    with FakeModel([Answer("slow down", status=429, headers={"Retry-After": 3600})]) as fake:
        assert problem_of(connect(fake.url)).hint == "Try again in 3600 s."
    assert len(fake.requests) == 1


def test_a_failing_server_is_asked_three_times(connect):
    with FakeModel([Answer("out of memory", status=500)]) as fake:
        assert "out of memory" in problem_of(connect(fake.url)).message
    assert len(fake.requests) == 3


def test_a_hang_times_out_once(connect):
    with FakeModel([Answer(hang=True)]) as fake:
        model = connect(fake.url)
        model.timeout = 1
        assert "did not answer within 1 s" in problem_of(model).message
    assert len(fake.requests) == 1


def test_an_interrupt_ends_the_wait(connect):
    def interrupt(_):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        return Answer(hang=True)

    with FakeModel(interrupt) as fake, pytest.raises(KeyboardInterrupt):
        connect(fake.url).ask(HELLO)


def test_a_server_that_is_down_is_named(connect):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        problem = problem_of(connect(url))
    assert problem.code == "model_unavailable"
    assert problem.message.startswith("Cannot reach")
    assert url in problem.message


def test_a_prompt_that_is_too_long_is_a_limit(connect):
    with FakeModel([Answer("This model's maximum context length is 8192 tokens.", status=400)]) as fake:
        assert problem_of(connect(fake.url)).code == "limit"


def test_a_model_survives_pickling(connect):
    with FakeModel(["hi"]) as fake:
        assert pickle.loads(pickle.dumps(connect(fake.url))).ask(HELLO).text == "hi"


def test_ollama_gets_the_schema_the_images_and_a_window_that_is_never_cut():
    with FakeModel([{"a": 1}], context=8192) as fake:
        open_model("ollama/fake:1b", fake.url, {}).ask(HELLO, schema={"type": "object"}, images=[PNG])
    [body] = fake.requests
    assert (body["model"], body["format"], body["truncate"]) == ("fake:1b", {"type": "object"}, False)
    assert body["options"]["num_ctx"] == 8192
    assert body["messages"][0]["images"] == ["iVBORw0KGgo="]


@pytest.mark.slow
def test_litellm_gets_the_schema_and_the_images_with_no_key():
    with FakeModel([{"a": 1}]) as fake:
        open_model("openai/fake", fake.openai_url, {}).ask(HELLO, schema={"type": "object"}, images=[PNG])
    [body] = fake.requests
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert body["messages"][0]["content"][1]["image_url"]["url"] == "data:image/png;base64,iVBORw0KGgo="


def test_a_blind_model_is_not_sent_images():
    with FakeModel(capabilities=()) as fake:
        assert "cannot see images" in problem_of(open_model("fake", fake.url, {}), images=[PNG]).message
    assert fake.requests == []


def test_an_unknown_provider_suggests_ollama(capsys):
    with FakeModel() as fake:
        assert "ollama/someone/model" in problem_of(open_model("someone/model", fake.url, {})).hint
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8000", "http://127.0.0.1:8000"),
        ("localhost:8000/", "http://localhost:8000"),
        ("[::1]", "http://[::1]:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::]:8000", "http://[::1]:8000"),
        ('"localhost"', "http://localhost:11434"),
        ("ollama.com", "https://ollama.com"),
        ("http://0.0.0.0:8000/ollama", "http://127.0.0.1:8000/ollama"),
        ("https://localhost/v1", "https://localhost"),
    ],
)
def test_ollama_host_is_read_in_each_of_its_spellings(host, url):
    assert open_model("any", None, {"OLLAMA_HOST": host}).url == url


def test_opening_a_model_imports_no_client():
    code = """if True:
        import sys
        from urirepair_magic.core.llm.model import open_model
        open_model("a", None, {}), open_model("openai/a", None, {})
        print({"httpx", "litellm"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_key_is_named_before_anything_is_sent(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    with FakeModel() as fake:
        assert "Set ANTHROPIC_API_KEY" in problem_of(open_model("anthropic/fake", fake.url, {})).hint


@pytest.mark.parametrize(
    ("name", "size"), [("Qwen3-0.6B", 6e8), ("SmolLM2-360M-Instruct", 36e7), ("mixtral-8x7b", None), ("gpt-4.1", None)]
)
def test_a_hosted_models_size_is_read_from_its_name(name, size):
    assert open_model(f"openai/{name}", None, {}).abilities.parameters == size


@pytest.mark.parametrize(
    ("path", "listed", "size"),
    [
        ("/v1/models", {"data": [{"id": "weights.gguf", "meta": {"n_params": 361_821_120}}]}, 361_821_120),
        ("/v1/models", {"data": [{"id": "big", "root": "Qwen3-32B"}, {"id": "mine", "root": "Qwen3-4B"}]}, 4e9),
        ("/api/tags", {"models": [{"name": "mine:latest", "details": {"parameter_size": "361.5M"}}]}, 361.5e6),
        (
            "/api/v1/models",
            {"models": [{"key": "a", "params_string": "1B"}, {"key": "mine", "params_string": "3B"}]},
            3e9,
        ),
        ("/v1/models", {"data": [{"id": "a", "root": "Qwen3-4B"}, {"id": "b", "root": "Qwen3-4B"}]}, None),
        ("/v1/models", {"data": "mine"}, None),
    ],
    ids=["llama.cpp", "vLLM", "Ollama", "LM Studio", "other models", "no list"],
)
def test_where_the_name_gives_no_size_the_server_is_asked(path, listed, size):
    with FakeModel() as fake:
        fake.lists[path] = listed
        assert open_model("openai/mine", fake.openai_url, {}).abilities.parameters == size
