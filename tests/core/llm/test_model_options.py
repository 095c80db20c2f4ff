"""The `model_options` setting, as each kind of server gets it."""

import json
from pathlib import Path

import pytest

from flows import codes
from provider_calls import (
    GOAL,
    PATCH,
    PLAN,
    answer,
    bench_for,
    problem,
)
from providers import (
    KEY,
    LMStudio,
    Ollama,
    OpenRouter,
    Said,
)
from urirepair_magic import Workbench
from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.llm.model import open_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pauses", "loopback_only")]


def test_openrouters_402_is_cured_by_a_bound_on_the_reply():
    said = "This request requires more credits, or fewer max_tokens. You requested up to 65536 tokens, but can only "
    too_dear = OpenRouter.error(402, f"{said}afford 14993.")
    with OpenRouter(lambda body: "Hello" if body.get("max_tokens", 65536) <= 14993 else too_dear) as provider:
        assert "max_tokens in model_options" in problem(bench_for(provider)).hint
        assert answer(bench_for(provider, model_options={"max_tokens": 2000})) == "Hello"


OPTIONS = {"max_tokens": 9000, "num_ctx": 65536, "temperature": 0.5, "seed": 7, "keep_alive": "1h", "timeout": 900}


def test_options_reach_ollama():
    with Ollama() as provider:
        answer(bench_for(provider, model_options={**OPTIONS, "think": "low"}))
    [body] = provider.requests
    assert body["options"] == {"num_predict": 9000, "num_ctx": 65536, "temperature": 0.5, "seed": 7}
    assert (body["think"], body["keep_alive"]) == ("low", "1h")


def test_options_reach_litellm_from_dotenv():
    with LMStudio([PLAN]) as provider:
        Path(".env").write_text(f"LLM_OPTIONS={json.dumps(OPTIONS)}\n")
        assert bench_for(provider).repair(GOAL).ok
    [body] = provider.requests
    assert body.keys() == {"model", "messages", "response_format", "max_tokens", "temperature", "seed"}
    assert (body["max_tokens"], body["temperature"], body["seed"]) == (9000, 0.5, 7)
    model = open_model(provider.model, None, {}, OPTIONS)
    assert (model.abilities.context, model.timeout) == (65536, 900)


def test_options_are_set_by_config(bare_shell):
    with Ollama([PLAN]) as provider:
        bare_shell.run_line_magic("load_ext", "urirepair_magic")
        bare_shell.run_line_magic("config", 'FlowMagics.model_options = {"num_ctx": 40000}')
        bare_shell.run_line_magic("repair", f"--model writer --base-url {provider.url} {GOAL}")
    assert provider.requests[0]["options"]["num_ctx"] == 40000


def test_another_providers_model_gets_only_the_limits(monkeypatch):
    with Ollama() as ollama, LMStudio() as other:
        monkeypatch.setenv("LM_STUDIO_API_BASE", other.base_url)
        answer(bench_for(ollama, model_options={"num_predict": 500, "mirostat": 1}), model=other.model)
    assert (other.requests[0]["max_tokens"], "mirostat" in other.requests[0]) == (500, False)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"api_key": KEY}, "takes no keys"),
        ({"extra_headers": {"X-Team": KEY}}, "takes no keys"),
        ({"extra_body": {"session_token": KEY}}, "takes no keys"),
        ({"stream": True}, "cannot set 'stream'"),
        ({"max_tokens": "many"}, "whole number"),
        ({"timeout": 0}, "seconds"),
        (f"max_tokens={KEY}", "JSON object"),
    ],
)
def test_faulty_options_are_refused_without_their_values(options, words, monkeypatch):
    with pytest.raises(UsageError, match=f"model_options.*{words}") as caught:
        Workbench(model_options=options)
    assert KEY not in str(caught.value)
    monkeypatch.setenv("LLM_OPTIONS", json.dumps(options))
    with pytest.raises(UsageError, match=f"LLM_OPTIONS.*{words}"):
        Workbench().repair(GOAL)


@pytest.mark.parametrize("cache", [False, True])
def test_options_that_shape_an_answer_ask_again_and_limits_do_not(cache):
    with Ollama(["plain", "warm"]) as provider:
        chosen = [None, {"max_tokens": 9000}, {"seed": 1, "stop": ["private words"]}, None]
        answers = [answer(bench_for(provider, model_options=options, cache=cache)) for options in chosen]
    assert (answers, len(provider.requests)) == (["plain", "plain", "warm", "plain"], 2)
    assert not any(b"private words" in file.read_bytes() for file in Path().rglob("*") if file.is_file())


@pytest.mark.parametrize("model", [None, Ollama.model])
def test_a_colleague_with_no_options_replays_what_was_recorded_with_them(model):
    with Ollama(["warm"]) as provider:
        answer(bench_for(provider, model_options={"temperature": 1}))
    assert answer(Workbench(model=model, recording="replay", allow="*")) == "warm"


@pytest.mark.parametrize("loop", ["repair", "agent", "patch"])
def test_a_cut_reply_is_asked_again_once_the_limit_is_raised(loop):
    whole = PATCH if loop == "patch" else PLAN
    with Ollama(lambda body: whole if body["options"]["num_predict"] > 5000 else Said("[", "length")) as provider:
        assert codes(bench_for(provider).repair(GOAL, loop=loop, tries=2))[0] == "truncated_reply"
        run = bench_for(provider, model_options={"max_tokens": 8000}).repair(GOAL, loop=loop)
    assert (run.ok, run.attempts[0].problems, run.attempts[0].replayed) == (True, [], False)


@pytest.mark.parametrize("loop", ["repair", "agent", "patch"])
def test_a_run_that_got_past_a_cut_reply_replays_whole(loop):
    with Ollama([Said("[", "length"), PATCH if loop == "patch" else PLAN]) as provider:
        first = bench_for(provider).repair(GOAL, loop=loop)
        asked = len(provider.requests)
        again = bench_for(provider).repair(GOAL, loop=loop)
    assert (again.ok, len(again.attempts), len(provider.requests)) == (True, len(first.attempts), asked)


def test_a_limit_that_an_earlier_release_recorded_is_asked_again():
    with Ollama([Said("[", "length"), PLAN]) as provider:
        bench_for(provider).repair(GOAL, tries=1)
        [file] = Path("recordings").iterdir()
        file.write_text(file.read_text().replace("truncated_reply", "limit"))
        assert bench_for(provider).repair(GOAL).ok
