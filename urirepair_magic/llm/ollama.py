"""A model on an Ollama server, over its own API, which can set the context window and refuse to cut a prompt."""

import base64
import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from urirepair_magic.llm.base import Abilities, Message, Model, Question, RefusalError, Reply

_LARGEST_WINDOW = 16_384
"""Ollama's default window is often 4,096 tokens, and a model's full one can take tens of gigabytes."""
_LONGEST_REPLY = 4096


class OllamaModel(Model):
    timeout = 600.0  # On a laptop's CPU, a long prompt takes minutes.

    def __init__(self, name: str, base_url: str | None, environment: Mapping[str, str]) -> None:
        self._key = environment.get("OLLAMA_API_KEY", "").strip()
        super().__init__(name, {"OLLAMA_API_KEY": self._key})
        self._tag = re.sub(r"^ollama(_chat)?/", "", name)
        self.url = _server_url(base_url or environment.get("OLLAMA_HOST") or "")

    @cached_property
    def _facts(self) -> dict[str, Any]:
        return self._post("show", {}, min(self.timeout, 30))

    @property
    def abilities(self) -> Abilities:
        try:
            facts = self._facts
        except RefusalError as refusal:
            raise self._refused(refusal) from None
        info = facts.get("model_info") or {}
        trained = info.get(f"{info.get('general.architecture')}.context_length", _LARGEST_WINDOW)
        own = re.search(r"^num_ctx\s+(\d+)", facts.get("parameters", ""), re.MULTILINE)
        return Abilities(
            context=int(own[1]) if own else min(trained, _LARGEST_WINDOW),
            tools="tools" in facts.get("capabilities", ()),
            vision="vision" in facts.get("capabilities", ["vision"]),
            parameters=info.get("general.parameter_count"),
        )

    def _send(self, question: Question) -> Reply:
        window = self.abilities.context
        messages = [_native(message) for message in question.messages]
        body: dict[str, Any] = {
            "messages": messages,
            "stream": False,
            "truncate": False,
            "options": {"temperature": 0, "num_ctx": window, "num_predict": question.max_tokens or _LONGEST_REPLY},
        }
        if question.max_tokens:
            body["think"] = False  # Thoughts count against the limit, and would leave no room for the answer.
        if question.schema:
            body["format"] = question.schema
        if question.tools:
            body["tools"] = question.tools
        if question.images:
            if not self.abilities.vision:
                raise self._error("model_unavailable", f"{self.name} cannot see images.", "Use a vision model.")
            messages[question.last_user]["images"] = [base64.b64encode(image).decode() for image in question.images]
        answer = self._post("chat", body, self.timeout)
        message = answer.get("message") or {}
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        return Reply(
            text=message.get("content") or "",
            tool_calls=[{"name": call["name"], "arguments": call.get("arguments", {})} for call in calls],
            input_tokens=answer.get("prompt_eval_count", 0),
            output_tokens=answer.get("eval_count", 0),
            truncated=answer.get("done_reason") == "length" or not answer.get("done"),
        )

    def _post(self, endpoint: str, body: dict[str, Any], timeout: float) -> dict[str, Any]:
        import httpx

        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            response = httpx.post(
                f"{self.url}/api/{endpoint}",
                content=json.dumps({"model": self._tag, **body}),
                headers=headers,
                timeout=httpx.Timeout(timeout, connect=5),
                verify=self.url.startswith("https:"),  # Loading the certificates takes longer than a short reply.
                trust_env=not re.match(r"https?://(localhost|127\.|\[::1\])", self.url),
            )
        except httpx.ReadTimeout:
            raise self._timed_out() from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            message = f"Cannot reach Ollama at {self.url} ({str(error).rstrip('.') or type(error).__name__})."
            hint = "Start it with `ollama serve`, or set OLLAMA_HOST or --base-url."
            raise self._error("model_unavailable", message, hint) from None
        try:
            answer = dict(response.json())
        except (ValueError, TypeError):
            answer = {}
        if response.status_code == 400 and "context length" in response.text:
            raise self._too_long()
        if not response.is_success or not answer or "error" in answer:
            detail = str(answer.get("error") or response.text)
            raise RefusalError(response.status_code, detail, response.headers.get("retry-after"))
        return answer

    def _fix_for(self, refusal: RefusalError) -> str | None:
        if refusal.status in (401, 403):
            return "Check OLLAMA_API_KEY."
        if refusal.status == 404 and "model" in refusal.detail:
            return f"Download it with `ollama pull {self._tag}`, or name a hosted model as provider/name."
        if refusal.status < 400 or refusal.status in (404, 405):
            return f"Is {self.url} Ollama? For an OpenAI-compatible server, name the model openai/{self._tag}."
        return None


def _server_url(address: str) -> str:
    """Read an address as Ollama reads OLLAMA_HOST: the scheme, the host and the port may each be left out."""
    address = re.sub(r"/(v1|api)$", "", address.strip().rstrip("/"))
    if "://" not in address:
        host, slash, path = address.partition("/")
        if not host or host.startswith(":"):
            host = f"127.0.0.1{host}"
        if not re.search(r":[0-9]+$", host):
            host += ":11434"
        address = f"http://{host}{slash}{path}"
    return address.replace("://0.0.0.0", "://127.0.0.1")


def _native(message: Message) -> dict[str, Any]:
    """The message in Ollama's form, where a tool call's arguments are an object and not JSON text."""
    native = {**message, "content": message.get("content") or ""}
    if calls := message.get("tool_calls"):
        functions = [call["function"] for call in calls]
        native["tool_calls"] = [
            {"function": {"name": function["name"], "arguments": json.loads(function["arguments"])}}
            for function in functions
        ]
    return native
