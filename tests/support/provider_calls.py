"""Asking the stand-ins of `providers` as a user would."""

import json
from pathlib import Path

import PIL.Image

from flows import PUT, flow, step
from providers import (
    KEY,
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
)
from urirepair_magic import Workbench
from urirepair_magic.core.llm.model import open_model

CHAT = "llm://host/chat/command/complete"
GOAL = "keep the answer"
PLAN = json.dumps(flow(step("save", PUT, {"key": "answer", "value": 42})))
PATCH = json.dumps([{"operation_type": "add", "block_id": "save", "type": PUT, "params": {"key": "a", "value": 1}}])
TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
HOSTED = [OpenAI, Azure, Anthropic, Gemini, OpenRouter, DeepSeek]
ALL = [*HOSTED, LMStudio, LMStudioAsOpenAI, VLLM, Ollama]
OUT_OF_QUOTA = "You exceeded your current quota, please check your plan and billing details."
NO_TEMPERATURE = "Unsupported value: 'temperature' does not support 0 with this model. Only the default (1) is."


def bench_for(provider, key=KEY, **settings):
    if provider.key_variable:
        Path(".env").write_text(f"{provider.key_variable}={key}\n")
    return Workbench(**{"model": provider.model, "base_url": provider.base_url, "allow": "*", **settings})


def chat(bench, retry=None, **payload):
    ask = {"id": "ask", "uri": CHAT, "payload": {"prompt": "Greet me", **payload}}
    return bench.run([ask | ({"retry": retry} if retry else {})], execute=True)


def answer(bench, **payload):
    run = chat(bench, **payload)
    assert run.ok, run.problems
    return run.results["ask"]["data" if "schema" in payload else "response"]


def problem(bench, **payload):
    [found] = chat(bench, **payload).problems
    assert not Path("recordings").exists()
    return found


def model_of(provider):
    return open_model(provider.model, provider.base_url, {provider.key_variable: KEY})


def show_picture(model):
    PIL.Image.effect_noise((600, 600), 90).save("cat.png")
    return model.ask([{"role": "user", "content": "What is this?"}], images=[Path("cat.png").read_bytes()]).text


def short_form(model):
    schema = {"type": "object", "properties": {"function": {"type": "string"}}, "required": ["function"]}
    return json.loads(model.ask([{"role": "user", "content": "Help"}], schema=schema, max_tokens=80).text)["function"]
