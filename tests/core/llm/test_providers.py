"""Each provider as it really answers, through the real litellm and from the user's side."""

import json
import socket
from pathlib import Path

import pytest

from extras import require_extra
from flows import notes, step
from provider_calls import (
    ALL,
    GOAL,
    HOSTED,
    NO_TEMPERATURE,
    PATCH,
    TOTAL,
    answer,
    bench_for,
    chat,
    model_of,
    problem,
    short_form,
    show_picture,
)
from providers import (
    KEY,
    VLLM,
    Anthropic,
    Azure,
    DeepSeek,
    Gemini,
    Gemini3,
    LMStudio,
    Ollama,
    OpenAI,
    OpenAIResponses,
    OpenRouter,
    Said,
)
from urirepair_magic import Workbench
from urirepair_magic.core.document.problem import ProblemError
from urirepair_magic.core.llm.model import open_model
from urirepair_magic.core.planning.request import PlanRequest
from urirepair_magic.core.planning.whole import WholePlanner

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pauses", "loopback_only")]

# Answers and keys


@pytest.mark.parametrize("kind", ALL)
def test_a_plain_answer(kind, capfd, recwarn):
    with kind(["Hello"]) as provider:
        run = chat(bench_for(provider))
    assert run.results["ask"] == {"response": "Hello", "model": kind.model}
    assert (run.usage["input_tokens"], run.usage["output_tokens"], provider.paths) == (11, 7, [kind.path])
    assert (capfd.readouterr(), [str(warning.message) for warning in recwarn if warning.category is UserWarning]) == (
        ("", ""),
        [],
    )


@pytest.mark.parametrize("kind", [kind for kind in ALL if kind is not DeepSeek])
def test_a_structured_answer(kind):
    with kind(['{"total": 12.5}']) as provider:
        assert answer(bench_for(provider), schema=TOTAL) == {"total": 12.5}
    [body] = provider.requests
    assert provider.schema_in(body)["required"] == ["total"]


@pytest.mark.parametrize("kind", HOSTED)
def test_a_wrong_key_names_its_variable(kind):
    with kind() as provider:
        found = problem(bench_for(provider, key="sk-wrong"), schema=TOTAL)
    assert found.hint == f"Check {kind.key_variable}, in the environment or in .env."
    assert ("{" in found.message, len(provider.paths)) == (False, 1)


@pytest.mark.parametrize("kind", HOSTED)
def test_a_missing_key_names_its_variable(kind):
    with kind() as provider:
        assert problem(bench_for(provider, key="")).hint == f"Set {kind.key_variable} in the environment or in .env."


@pytest.mark.parametrize(
    ("kind", "key", "url"),
    [(Gemini, "GOOGLE_API_KEY", "GEMINI_API_BASE"), (Azure, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT")],
)
def test_a_providers_own_variables_are_read_from_dotenv(kind, key, url):
    with kind() as provider:
        bench = Workbench(model=kind.model, allow="*")
        Path(".env").write_text(f"{key}=sk-wrong\n{url}={provider.base_url}\n")
        assert key in problem(bench).hint
        Path(".env").write_text(f"{key}={KEY}\n{url}={provider.base_url}\n")
        assert answer(bench) == "Hello"


@pytest.mark.parametrize(
    ("name", "variable", "meant"),
    [
        ("gpt-4o", "OPENAI_API_KEY", "openai/gpt-4o"),
        ("gpt-4o", "AZURE_OPENAI_API_KEY", "azure/gpt-4o"),
        ("o3-mini", "UNRELATED", "openai/o3-mini"),
        ("claude-sonnet-4-5", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
        ("gemini-2.5-flash", "GOOGLE_API_KEY", "gemini/gemini-2.5-flash"),
        ("google/gemini-2.5-flash", "GEMINI_API_KEY", "gemini/gemini-2.5-flash"),
        ("google/gemini-2.5-flash", "OPENROUTER_API_KEY", "openrouter/google/gemini-2.5-flash"),
        ("gpt-oss", "OPENAI_API_KEY", "`ollama pull gpt-oss`"),
    ],
)
def test_a_name_with_no_provider_goes_nowhere_but_ollama_and_the_right_one_is_offered(name, variable, meant):
    with Ollama() as ollama, OpenAI() as hosted:
        urls = "".join(
            f"{provider}_API_BASE={hosted.base_url}\n" for provider in ("OPENAI", "AZURE", "ANTHROPIC", "GEMINI")
        )
        Path(".env").write_text(f"{variable}={KEY}\nOLLAMA_HOST={ollama.url}\n{urls}")
        [found] = Workbench(model=name).repair(GOAL).problems
    assert (found.code, f" {meant}" in found.hint) == ("model_unavailable", True)
    assert (hosted.paths, ollama.paths) == ([], [] if "/" in name else ["/api/show"])


def test_the_right_name_is_offered_although_ollama_is_down(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{deaf.getsockname()[1]}")
        [found] = Workbench(model="gpt-4o").repair(GOAL).problems
    assert found.hint == "A name with no provider goes to Ollama. For the hosted model, write openai/gpt-4o."


# What a server does not take


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        (Azure, Azure.error(400, NO_TEMPERATURE, "unsupported_value", "temperature")),
        (Anthropic, Anthropic.error(400, "`temperature` is deprecated for this model.")),
        (OpenRouter, OpenRouter.error(400, "Provider returned error", raw=json.dumps({"error": NO_TEMPERATURE}))),
    ],
)
def test_a_refused_temperature_is_left_out_from_then_on(kind, error):
    with kind(lambda body: error if "temperature" in body else "Hello") as provider:
        model = model_of(provider)
        assert [model.ask([{"role": "user", "content": "Hi"}]).text for _ in range(2)] == ["Hello", "Hello"]
    assert [body.get("temperature") for body in provider.requests] == [0, None, None]


def test_a_temperature_that_the_user_set_is_never_left_out():
    with Azure([Azure.error(400, NO_TEMPERATURE)]) as provider:
        assert NO_TEMPERATURE in problem(bench_for(provider, model_options={"temperature": 0})).message
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("kind", "schema", "data"),
    [
        (OpenAI, {"type": "array", "items": {"type": "string"}}, ["a"]),
        (Azure, {"type": "string"}, "a"),
        (Anthropic, {"type": "array", "items": {"type": "object"}}, [{"a": 1}]),
        (DeepSeek, TOTAL, {"total": 1}),
        (Ollama, {"type": "object", "properties": {"code": {"type": "string", "pattern": r"^\d+$"}}}, {"code": "7"}),
    ],
)
def test_a_refused_schema_goes_in_the_prompt_only(kind, schema, data, pauses):
    with kind([f"```json\n{json.dumps(data)}\n```"]) as provider:
        assert answer(bench_for(provider), schema=schema) == data
    if "output_format" in provider.requests[0]:
        pytest.skip("this litellm does not send the schema as a tool, so it is not refused")
    assert ([bool(provider.schema_in(body)) for body in provider.requests], pauses) == ([True, False], [])
    assert json.dumps(provider.requests[1]).count("under this schema") == 1


@pytest.mark.parametrize("kind", [Gemini, Anthropic, Ollama])
@pytest.mark.parametrize(
    ("schema", "emptied", "data"),
    [
        ({"type": "object"}, {}, {"a": 1}),
        ({"type": "object", "properties": {"tags": {"type": "object"}}}, {"tags": {}}, {"tags": {"a": 1}}),
        ({"type": "object"}, {}, {}),
    ],
    ids=["root", "nested", "really empty"],
)
def test_a_free_object_that_comes_back_empty_is_asked_for_once_more(kind, schema, emptied, data):
    with kind(lambda body: json.dumps(emptied if provider.schema_in(body) else data)) as provider:
        run = chat(bench_for(provider), schema=schema)
    assert (run.results["ask"]["data"], run.usage["model_calls"]) == (data, 2)


def test_a_schema_that_went_as_a_tool_and_failed_goes_in_the_prompt():
    with OpenAI([OpenAI.error(400, "Failed to call a function.", "tool_use_failed"), '{"total": 1}']) as provider:
        assert answer(bench_for(provider), schema=TOTAL) == {"total": 1}
    assert provider.schema_in(provider.requests[1]) is None


def test_a_reply_is_held_to_a_schema_that_the_server_refused():
    with DeepSeek(['{"total": "a lot"}']) as provider:
        assert "does not meet the schema" in problem(bench_for(provider), schema=TOTAL).message


def test_a_short_form_is_filled_in_without_a_schema():
    with DeepSeek(['```json\n{"function": "get_advice"}\n```']) as provider:
        assert short_form(model_of(provider)) == "get_advice"
    assert "under this schema" in provider.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("kind", "name", "reply", "requests"),
    [
        (DeepSeek, DeepSeek.model, "A cat", 0),
        (OpenAI, "openai/gpt-3.5-turbo", "A cat", 0),
        (DeepSeek, "deepseek/a-newer-one", "A cat", 1),  # litellm sends the text alone.
        (OpenRouter, OpenRouter.model, OpenRouter.error(404, "No endpoints found that support image input"), 1),
    ],
)
def test_an_image_for_a_model_that_cannot_see_is_a_problem(kind, name, reply, requests):
    with kind([reply]) as provider, pytest.raises(ProblemError) as caught:
        show_picture(open_model(name, provider.base_url, {provider.key_variable: KEY}))
    assert caught.value.problems[0].message == f"{name} cannot see images."
    assert len(provider.requests) == requests


def test_an_agent_goes_on_without_the_pictures_that_its_model_cannot_see():
    blind = OpenRouter.error(404, "No endpoints found that support image input")
    with OpenRouter([blind, '{"done": true}']) as provider:
        assert WholePlanner(model_of(provider))(PlanRequest(goal=GOAL, loop="agent", images=[b"\x89PNG"])) == {
            "done": True
        }
    assert ["image_url" in json.dumps(body) for body in provider.requests] == [True, False]


@pytest.mark.parametrize("kind", [OpenAI, Azure, Anthropic, Gemini, OpenRouter, LMStudio, VLLM])
def test_a_model_that_can_see_gets_the_image(kind):
    with kind(["A cat"]) as provider:
        assert show_picture(model_of(provider)) == "A cat"
    assert "iVBORw0KGgo" in json.dumps(provider.requests)


@pytest.mark.parametrize(
    ("kind", "with_tools"),
    [
        (VLLM, None),
        (
            Gemini,
            Gemini.error(400, "tools[0].function_declarations[0].parameters: should be non-empty for OBJECT type"),
        ),
        (OpenRouter, OpenRouter.error(404, "No endpoints found that support tool use.")),
        (Ollama, Ollama.error(400, "registry.ollama.ai/library/writer:latest does not support tools")),
        (LMStudio, f'<tool_call>\n{{"name": "apply_patch", "arguments": {{"ops": {PATCH}}}}}\n</tool_call>'),
    ],
)
def test_a_server_with_no_tool_parser_is_asked_without_tools(kind, with_tools):
    with kind(lambda body: with_tools if "tools" in body else PATCH) as provider:
        assert bench_for(provider).repair(GOAL, execute=True, loop="patch").ok
    assert (["tools" in body for body in provider.requests], notes()) == ([True, False], {"a": 1})
    assert "Answer with a JSON list of operations" in json.dumps(provider.requests[1])


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        (Ollama, Ollama.error(500, """error parsing tool call: raw='{"ops": [', err=unexpected end of JSON input""")),
        (Gemini, Said(None, "MALFORMED_FUNCTION_CALL")),
    ],
)
def test_a_malformed_tool_call_goes_back_to_the_model(kind, reply, pauses):
    with kind([reply, PATCH]) as provider:
        run = bench_for(provider).repair(GOAL, execute=True, loop="patch")
    assert (run.ok, run.attempts[0].problems[0].code, pauses) == (True, "syntax", [])
    assert "a tool call that cannot be read" in json.dumps(provider.requests[1])
    assert Workbench(recording="replay", allow="*").repair(GOAL, execute=True, loop="patch").ok


# What each provider's own documents add


def test_a_request_that_no_wait_would_let_through_is_sent_once():
    message = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 45000."
    with OpenAI([OpenAI.error(429, message, "rate_limit_exceeded")]) as provider:
        found = problem(bench_for(provider))
    assert (found.code, "Limit 30000" in found.message, len(provider.requests)) == ("limit", True, 1)


def test_a_wait_in_milliseconds_goes_before_one_in_seconds(pauses):
    busy = OpenAI.error(429, "Rate limit reached.", headers={"retry-after-ms": "1250", "retry-after": "2"})
    with OpenAI([busy, "Hello"]) as provider:
        assert (answer(bench_for(provider)), pauses) == ("Hello", [1.25])


def test_gemini_3_keeps_its_own_temperature_and_nothing_warns(capfd, caplog):
    with Gemini3(["Hello"]) as provider:
        assert answer(bench_for(provider)) == "Hello"
    assert provider.requests[0].get("generationConfig", {}).get("temperature", 1) == 1
    assert (capfd.readouterr(), "temperature" in caplog.text) == (("", ""), False)


def test_the_responses_api_gives_its_answer_without_its_commentary():
    with OpenAIResponses([Said("Paris", more={"commentary": "Let me think."})]) as provider:
        assert answer(bench_for(provider)) == "Paris"


def test_the_responses_api_refuses_in_its_own_words():
    with OpenAIResponses([Said(None, more={"refusal": "I cannot help with that."})]) as provider:
        assert "refused to answer: I cannot help with that." in problem(bench_for(provider)).message


@pytest.mark.parametrize("kind", ALL)
def test_a_table_is_labelled(kind):
    require_extra("data", "pandas")
    payload = {"table": [{"bill": "a"}, {"bill": "b"}], "prompt": "Total of {bill}?", "schema": TOTAL}
    with kind(['{"total": 5}']) as provider:
        run = bench_for(provider).run([step("rows", "llm://host/table/command/map", payload)], execute=True)
    assert (list(run.answer.total), run.usage["input_tokens"]) == ([5, 5], 22)
