"""Reading a planner's answer: as a flow, as data or as its word that it is done, whatever a model writes around it."""

import json
import re
import textwrap
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from urirepair_magic.core.document.flow import Flow, Step
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.parse import MAX_BYTES, parse
from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.document.references import SUFFIX
from urirepair_magic.core.document.scalars import Braces, parts_of, untyped
from urirepair_magic.core.llm.exchange import without_thoughts
from urirepair_magic.core.planning.offer import earlier_flow, program_field
from urirepair_magic.core.planning.plan import Plan
from urirepair_magic.core.planning.request import PlanRequest
from urirepair_magic.core.planning.retelling import has_program, retell

_FENCE = re.compile(
    r"^(?P<indent>[ \t]*)(?P<mark>`{3,}|~{3,})[ \w-]*\n(?P<body>.*?)(?:^(?P=indent)(?P=mark)[ \t]*$|\Z)",
    re.DOTALL | re.MULTILINE,
)
_KEYS = r"(?:task|steps|allow|registry|id|uri|done|no_route|ops|operation_type)"
_OPENING = re.compile(rf"^(?:- +)?{_KEYS}:|^- +\{{|^[\[{{][\s{{]*\w+:|(?:\[\s*)?\{{\s*\"\w+\":", re.MULTILINE)
_STEP = re.compile(r"""(^[ -]*|[{,]\s*)["']?uri["']?: *["']?[\w+.-]+://""", re.MULTILINE)
_MORE_STEPS = Problem(code="syntax", message="The reply goes on with more steps.", hint="Give one flow, with them all.")
_DOTTED = re.compile(r"(?<![\w./-])([\w-]+\.\w+)(?:\.\w+)*")
_PROSE = re.compile(r"^(?![\s#\]}-]|[\w-]+:(?: |$)|$)|^[A-Z]", re.MULTILINE)


def as_flow(answer: Any) -> Flow:
    if isinstance(answer, str):
        text, rest = _cut_out(answer)
        return Flow(problems=(_MORE_STEPS,)) if _STEP.search(rest) else load(text)
    if answer is None or isinstance(answer, dict | list | tuple):
        return load(answer or "")  # type: ignore[arg-type]
    kind = "path" if isinstance(answer, Path) else type(answer).__name__
    message = f"The planner answered with a {kind}, not a flow."
    return Flow(problems=(Problem(code="shape", message=message, hint="Return YAML text or a dict."),))


def plan_in(reply: str, request: PlanRequest) -> Plan | None:
    """The flow in a reply, with what it does. None where only the reply's own text shows what is wrong with it."""
    flow = as_flow(reply)
    if not flow.steps:
        with suppress(ValueError, RecursionError):  # YAML does not read all JSON: tabs, or an escaped emoji.
            flow = as_flow(json.loads(flow_text(reply)))
    remarks = {key: untyped(flow.extra.get(key)) for key in ("understood", "no_route")}
    steps, guesses = _with_references(flow.steps, request)
    extra = {key: value for key, value in flow.extra.items() if key not in remarks}
    data = replace(flow, steps=tuple(steps), extra=extra).to_dict()
    for step in data["steps"]:
        if step["uri"] == "":
            del step["uri"]
    is_faithful = len(load(data).problems) == len(flow.problems) and Braces not in map(type, parts_of(data))
    if not (steps and is_faithful):
        return None
    # Code cannot put SQL or Python into words. Anything else it tells more truly than the model would.
    said = remarks["understood"] if has_program(steps, request.routes) else None
    understood = " ".join(said.split()) if isinstance(said, str) else ""
    if remarks["no_route"]:
        guesses.append(f"The model found no route for a part of the goal: {remarks['no_route']}")
    return Plan(data, understood or retell(steps, request.routes), guesses=guesses)


def _with_references(written: tuple[Step, ...], request: PlanRequest) -> tuple[list[Step], list[str]]:
    """The steps, with `text: read.result.text` as the `text_from` that was meant; and the guesses that this took.

    Left alone, the reference would be sent as text. What the goal or the earlier flow spells out is text, though.
    """
    routes, given = {route.uri: route for route in request.routes}, f"{request.goals} {earlier_flow(request)}"
    steps, guesses, results = [], [], set[str]()
    for step in written:
        route, payload = routes.get(step.uri), dict[str, Any]()
        for key, value in step.payload.items():
            is_text = isinstance(value, str) and route and key not in (program_field(route), route.template_field)
            is_open = is_text and not key.endswith(SUFFIX) and key + SUFFIX not in step.payload and value not in given
            found = [match[0] for match in _DOTTED.finditer(value) if match[1] in results] if is_open else []
            if found and value.strip("${} ") != found[0]:
                guesses.append(f"A flow has no templates, so {key} is only {found[0]}, and not “{value}”.")
            payload |= {key + SUFFIX: found[0]} if found else {key: value}
        steps.append(step._replace(payload=payload))
        parts = (route.output_schema or {}).get("properties", ()) if route else ()
        results.update(f"{step.id}.{part}" for part in ("result", *parts))
    return steps, guesses


def done_reason(answer: Any) -> str | None:
    """Why the planner says that it is done, or None if it does not."""
    if isinstance(answer, str):
        answer = untyped(_parsed(as_flow(answer).text))
    if isinstance(answer, dict) and answer.get("done") is True and not answer.get("uri"):
        return str(answer.get("reason") or "The planner says that it is done.")
    return None


def flow_text(reply: str) -> str:
    """The flow in a reply, without a think block, prose or fences. With no flow in it, the reply less its thoughts.

    One that goes on with more steps stays whole, so that `as_flow` refuses it.
    """
    text, rest = _cut_out(reply)
    return reply if _STEP.search(rest) else text


def _cut_out(reply: str) -> tuple[str, str]:
    """What looks like the answer, and the text after it."""
    if len(reply) > MAX_BYTES:
        return reply, ""
    text = reply.removeprefix("\ufeff").replace("\r\n", "\n")
    if isinstance(data := _parsed(text), dict) and {"steps", "uri"} & data.keys() and all(map(str.islower, data)):
        return reply, ""
    text = without_thoughts(text, may_quote_tag=True)
    fences = list(_FENCE.finditer(text))
    # A model that corrects itself, or quotes the failed flow, gives its answer last. It is not done while it acts.
    for wanted in ("steps", "uri", _KEYS):
        if found := [fence for fence in fences if re.search(rf"\b{wanted}[\"']?:", fence["body"])]:
            return textwrap.dedent(found[-1]["body"]), text[found[-1].end() :]
    if not (opening := _OPENING.search(text)):
        return text.strip(), ""
    with suppress(ValueError, RecursionError):
        _, end = json.JSONDecoder().raw_decode(text, opening.start())
        return text[opening.start() : end], text[end:]
    text = text[opening.start() :]
    prose = _PROSE.search(text, 1)
    return (text[: prose.start()], text[prose.start() :]) if prose else (text, "")


def reply_data(reply: str) -> Any:
    """The reply's YAML or JSON as plain data, or None if it is neither."""
    return untyped(_parsed(flow_text(reply)))


def _parsed(text: str) -> Any:
    try:
        return parse(text)
    except ProblemError:
        return None
