"""Each provider's errors, and its replies that are not whole."""

import json
from pathlib import Path

import pytest

from provider_calls import (
    GOAL,
    OUT_OF_QUOTA,
    PLAN,
    TOTAL,
    answer,
    bench_for,
    model_of,
    problem,
    short_form,
)
from providers import (
    VLLM,
    Anthropic,
    Azure,
    DeepSeek,
    Gemini,
    LMStudio,
    LMStudioAsOpenAI,
    Ollama,
    OpenAI,
    OpenRouter,
    Raw,
    Said,
)
from urirepair_magic.core.document.problem import ProblemError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pauses", "loopback_only")]

# Replies that are not whole


@pytest.mark.parametrize(
    ("kind", "reply", "words"),
    [
        (OpenAI, Said(PLAN, "content_filter"), "content filter"),
        (OpenAI, Said(None, more={"refusal": "I cannot help with that."}), "I cannot help with that."),
        (Azure, Said(PLAN, "content_filter"), "content filter"),
        (Azure, Azure.error(400, "The response was filtered due to the prompt.", "content_filter"), "was filtered"),
        (OpenRouter, Said(PLAN, "refusal"), "refusal"),
        (Anthropic, Said(PLAN, "refusal"), "refusal"),
        (Gemini, Said(PLAN, "RECITATION"), "RECITATION"),
        (Gemini, Raw(200, {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {}}), "SAFETY"),
    ],
)
def test_a_refusal_is_said_once_and_neither_run_nor_recorded(kind, reply, words):
    with kind([reply]) as provider:
        [found] = bench_for(provider).repair(GOAL, execute=True).problems
        assert (len(provider.requests), Path("notes.json").exists()) == (1, False)
        assert problem(bench_for(provider), retry=2).message == found.message
    assert found.message.startswith(f"{kind.model} refused to answer: ")
    assert (words in found.message, len(provider.requests)) == (True, 2)


@pytest.mark.parametrize(
    ("kind", "finish", "words"),
    [
        (OpenAI, "length", "cut off"),
        (Gemini, "MAX_TOKENS", "cut off"),
        (Anthropic, "max_tokens", "cut off"),
        (Anthropic, "refusal", "refused"),
        (Ollama, "length", "cut off"),
        (OpenRouter, "error", "answered HTTP 5"),
        (DeepSeek, "insufficient_system_resource", "broke off"),
    ],
)
def test_data_that_ended_early_is_no_answer_although_it_parses(kind, finish, words):
    with kind([Said('{"a": 1}', finish)]) as provider:
        assert words in problem(bench_for(provider), schema={"type": "object"}).message


@pytest.mark.parametrize("kind", [LMStudio, Ollama])
@pytest.mark.parametrize("between", ["\n</think>\n\n", "</think>"])
def test_a_draft_before_a_lone_closing_tag_is_not_the_answer(kind, between):
    with kind([f'Perhaps {{"total": 1}}. No.{between}{{"total": 2}}']) as provider:
        assert answer(bench_for(provider), schema=TOTAL) == {"total": 2}


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("What closes <think>?", "It is </think> that does."),
        ("Which tag?", "Write `</think>` there."),
        ("Quote it", '{"text": "a </think> b"}'),
    ],
)
def test_an_answer_about_the_tag_is_kept_whole(prompt, reply):
    with Ollama([reply]) as provider:
        assert answer(bench_for(provider), prompt=prompt) == reply


@pytest.mark.parametrize(
    ("kind", "short"),
    [
        (LMStudio, Said("<think>The user wants", "length")),
        (LMStudio, Said("Okay, the user wants", "length")),
        (OpenRouter, Said('{"func', "length", {"reasoning": "The user wants"})),
        (Gemini, Said(None, "MAX_TOKENS")),
        (Azure, Azure.error(400, "Unsupported parameter: 'max_tokens' is not supported with this model.")),
        (Ollama, Said("", "length", {"thinking": "The user wants"})),
    ],
)
def test_a_thinking_model_gets_room_for_a_short_form(kind, short):
    def reply(body):
        return short if ": 80" in json.dumps(body) else '{"function": "get_advice"}'

    with kind(reply) as provider:
        model = model_of(provider)
        assert [short_form(model) for _ in range(2)] == ["get_advice", "get_advice"]
    assert len(provider.requests) == 3


def test_a_form_that_rambles_gets_no_more_room():
    with Ollama([Said('{"function": "a_a_a', "length")]) as provider, pytest.raises(ProblemError, match="cut off"):
        short_form(model_of(provider))
    assert len(provider.requests) == 1


# Errors


def gemini_limit(quota):
    details = [("QuotaFailure", {"violations": [{"quotaId": quota}]}), ("RetryInfo", {"retryDelay": "38s"})]
    return Gemini.error(429, OUT_OF_QUOTA, "RESOURCE_EXHAUSTED", details)


@pytest.mark.parametrize(
    ("kind", "error", "seconds"),
    [
        (Gemini, gemini_limit("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"), 38),
        (OpenAI, OpenAI.error(429, "Rate limit reached. Please try again in 250ms.", "rate_limit_exceeded"), 0.25),
        (Azure, Azure.error(429, "Rate limit exceeded. Please retry after 20 seconds.", "429"), 20),
        (Anthropic, Anthropic.error(429, "Rate limited.", "rate_limit_error", {"retry-after": 12}), 12),
        (Anthropic, Anthropic.error(529, "Overloaded", "overloaded_error"), 0.5),
        (OpenRouter, Raw(200, {"error": {"message": "Upstream error", "code": 502}}), 0.5),
        (Ollama, Raw(503, {"error": "server busy"}, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), 0),
    ],
)
def test_a_busy_server_is_waited_for_as_long_as_it_asks(kind, error, seconds, pauses):
    with kind([error, "Hello"]) as provider:
        assert answer(bench_for(provider)) == "Hello"
    assert pauses == [seconds]


@pytest.mark.parametrize("retry", [1, {"max": 1, "on": ["RESOURCE_EXHAUSTED"]}])
def test_a_steps_retry_outlasts_a_rate_limit(retry, pauses, retry_waits):
    busy = OpenAI.error(429, "Rate limit reached.", headers={"Retry-After": 41})
    with OpenAI([busy, busy, busy, "Hello"]) as provider:
        assert answer(bench_for(provider), retry=retry) == "Hello"
    assert (pauses, retry_waits) == ([41, 41], [41])


@pytest.mark.parametrize(
    ("kind", "error", "words"),
    [
        (OpenAI, OpenAI.error(429, OUT_OF_QUOTA, "insufficient_quota", kind="insufficient_quota"), OUT_OF_QUOTA),
        (Gemini, gemini_limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "quota is used up"),
        (Anthropic, Anthropic.error(400, "Your credit balance is too low to access the Anthropic API."), "used up"),
        (DeepSeek, DeepSeek.error(402, "Insufficient Balance"), "used up"),
        (OpenAI, OpenAI.error(429, "Rate limit reached. Please try again in 6m30s."), "Try again in 390 s."),
    ],
)
def test_what_no_short_wait_cures_is_asked_once(kind, error, words):
    with kind([error]) as provider:
        assert words in problem(bench_for(provider), retry=3).with_hint
    assert len(provider.requests) == 1


OVERFLOW = "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it"


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        (OpenAI, OpenAI.error(400, "This model's maximum context length is 128000 tokens.", "context_length_exceeded")),
        (Anthropic, Anthropic.error(400, "prompt is too long: 210000 tokens > 200000 maximum")),
        (Gemini, Gemini.error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8).")),
        (OpenRouter, OpenRouter.error(400, "This endpoint's maximum context length is 8192 tokens.")),
        (LMStudio, LMStudio.error(400, "The number of tokens to keep is greater than the context length.")),
        (Ollama, Ollama.error(400, "the input length exceeds the context length")),
        (Ollama, Ollama.error(400, json.dumps({"error": {"code": 400, "message": OVERFLOW}}))),
    ],
)
def test_a_prompt_that_does_not_fit_is_a_limit_and_is_asked_again_later(kind, error):
    with kind([error, PLAN]) as provider:
        [found] = bench_for(provider).repair(GOAL).problems
        assert (found.code, "num_ctx" in found.hint, Path("recordings").exists()) == ("limit", True, False)
        assert found.message == f"The prompt does not fit the context window of {kind.model}."
        assert bench_for(provider).repair(GOAL).ok


def test_ollamas_cloud_models_want_a_sign_in_and_no_key():
    page = "https://ollama.com/connect?name=laptop"
    with Ollama([Ollama.error(401, "unauthorized", signin_url=page)]) as provider:
        assert problem(bench_for(provider)).hint == f"Sign in with `ollama signin`, or at {page}"


@pytest.mark.parametrize("kind", [LMStudio, LMStudioAsOpenAI])
@pytest.mark.parametrize("status", [200, 400])
def test_an_error_that_is_plain_text_is_quoted(kind, status):
    with kind([kind.error(status, "No models loaded. Please load a model.")]) as provider:
        found = problem(bench_for(provider))
    assert found.message == f"{kind.model} answered HTTP {status}: No models loaded. Please load a model."


@pytest.mark.parametrize(
    ("kind", "given"),
    [(LMStudio, ""), (LMStudioAsOpenAI, "/"), (VLLM, ""), (OpenAI, OpenAI.path), (Gemini, ""), (Anthropic, "/v1")],
)
def test_a_base_url_that_is_slightly_off_is_put_right_in_the_hint(kind, given):
    with kind() as provider:
        assert f"likely to be {provider.base_url}. " in problem(bench_for(provider, base_url=provider.url + given)).hint
    assert len(provider.paths) == 1


def test_an_earlier_http_error_is_not_taken_for_this_calls():
    with VLLM([Raw(200, "<html>Sign in</html>")]) as provider:
        [found] = bench_for(provider).repair(GOAL, loop="patch").problems
    assert "<html>Sign in</html>" in found.message
