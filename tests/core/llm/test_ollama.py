"""A real Ollama server with SmolLM2-360M. Run these through .ci/ollama."""

import json

import pytest

from urirepair_magic import Route, Workbench
from urirepair_magic.core.document.problem import ProblemError
from urirepair_magic.core.llm.model import open_model
from urirepair_magic.core.planning.request import PlanRequest
from urirepair_magic.core.planning.whole import WholePlanner

pytestmark = pytest.mark.slow

CHAT = "llm://host/chat/command/complete"
GOAL = "save a note called report with the value ok"


@pytest.mark.parametrize(("name", "path"), [("smol360", ""), ("openai/smol360", "/v1")], ids=["own API", "litellm"])
def test_the_model_fills_in_a_schema(ollama, name, path):
    schema = {"type": "object", "properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]}
    step = {"id": "ask", "uri": CHAT, "payload": {"prompt": "Which city is the capital of France?", "schema": schema}}
    run = Workbench(model=name, base_url=ollama + path, allow="*").run([step], execute=True)
    assert run.results["ask"]["data"] == {"city": "Paris"}
    assert run.usage["output_tokens"] > 0


@pytest.mark.parametrize(("name", "path"), [("smol360", ""), ("openai/smol360", "/v1")], ids=["own API", "litellm"])
def test_the_server_says_that_the_model_is_small_so_code_plans(ollama, workspace, name, path):
    run = Workbench(model=name, base_url=ollama + path).repair(GOAL, execute=True)
    assert (run.ok, run.attempts[0].by, run.usage["model_calls"]) == (True, "offline", 0)
    assert json.loads((workspace / "notes.json").read_text()) == {"report": "ok"}


@pytest.mark.parametrize(
    ("name", "prompt", "code", "words"),
    [
        ("smol360", "a b " * 9000, "limit", "context window"),
        ("smol360", "Tell a long story.", "truncated_reply", "cut off"),
        ("absent", "Hello", "model_unavailable", "ollama pull absent"),
    ],
    ids=["too long", "cut off", "not pulled"],
)
def test_the_servers_refusals_become_problems(ollama, name, prompt, code, words):
    with pytest.raises(ProblemError, match=words) as caught:
        open_model(name, ollama, {}).ask([{"role": "user", "content": prompt}], max_tokens=3)
    assert caught.value.problems[0].code == code


@pytest.mark.parametrize("pattern", [r"^\d{3}$", "[0-9]{3}"], ids=["crashes its runner", "does not compile"])
@pytest.mark.parametrize(("name", "path"), [("smol360", ""), ("openai/smol360", "/v1")])
def test_a_schema_that_ollama_cannot_take_goes_in_the_prompt(ollama, name, path, pattern):
    model = open_model(name, ollama + path, {}, {"stop": ["\n"]})
    schema = {"type": "object", "properties": {"code": {"type": "string", "pattern": pattern}}}
    model.ask([{"role": "user", "content": "Give a code of three digits."}], schema=schema)
    [call] = model.calls
    assert call.prompt.endswith(json.dumps(schema))


def test_a_raised_limit_cures_a_prompt_that_did_not_fit_and_a_cut_reply(ollama):
    def ask(**options):
        step = {"id": "ask", "uri": CHAT, "payload": {"prompt": "a b " * 150 + "Say hi."}}
        options["stop"] = ["\n", ".", "!", " b"]
        bench = Workbench(model="smol360", base_url=ollama, model_options=options, allow="*")
        return [problem.code for problem in bench.run([step], execute=True).problems]

    assert ask(num_ctx=256) == ["limit"]
    assert ask(num_ctx=1024, max_tokens=1) == ["truncated_reply"]
    assert ask(num_ctx=1024, max_tokens=200) == []


def test_the_server_keeps_even_this_model_to_the_routes_and_keys_that_exist(ollama):
    def weather(city: str) -> str:
        """Get the weather in a city."""

    routes = [Route("sky://host/weather/query/get", weather)]
    planner = WholePlanner(open_model("smol360", ollama, {}, {"max_tokens": 200}))
    plan = planner(PlanRequest(goal="Get the weather in Lima", routes=routes))
    assert {step["uri"] for step in plan["steps"]} == {"sky://host/weather/query/get"}
    assert {key for step in plan["steps"] for key in step["payload"]} <= {"city", "city_from"}
    assert "small model" in plan.unsure
