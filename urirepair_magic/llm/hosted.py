"""Any provider's model, through litellm, which takes seconds to import and so is imported on first use."""

import base64
import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from urirepair_magic.llm.base import Abilities, Model, Question, RefusalError, Reply

_SETTINGS = {"API_KEY": "api_key", "API_BASE": "api_base", "BASE_URL": "api_base", "API_VERSION": "api_version"}
_UNKNOWN_WINDOW = 16_384
_NO_DOWNLOADS = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Otherwise the import copies a .env file into the process's environment.
}


class HostedModel(Model):
    timeout = 180.0

    def __init__(self, name: str, base_url: str | None, environment: Mapping[str, str]) -> None:
        self._provider = name.partition("/")[0].upper()
        # litellm looks only in os.environ, so the provider's settings from a .env file must be handed over.
        prefixes = dict.fromkeys([self._provider, self._provider.replace("_", ""), f"{self._provider}AI"])
        variables: dict[str, str] = {}
        self._settings: dict[str, str] = {}
        for prefix in prefixes:
            for suffix, keyword in _SETTINGS.items():
                variable = f"{prefix}_{suffix}"
                if value := environment.get(variable, "").strip():
                    variables[variable] = self._settings[keyword] = value
        super().__init__(name, variables)
        if base_url:
            self._settings["api_base"] = base_url
        if self._provider == "OPENAI" and "api_base" in self._settings:
            self._settings.setdefault("api_key", "none")  # The client insists on one, and local servers ignore it.

    @cached_property
    def abilities(self) -> Abilities:
        known = _litellm().model_cost
        facts = known.get(self.name) or known.get(self.name.partition("/")[2]) or {}
        return Abilities(
            context=facts.get("max_input_tokens") or _UNKNOWN_WINDOW,
            tools=bool(facts.get("supports_function_calling", not facts)),
            vision=bool(facts.get("supports_vision", not facts)),
            parameters=_size_in(self.name),
        )

    def _send(self, question: Question) -> Reply:
        litellm = _litellm()
        messages = [dict(message) for message in question.messages]
        if question.images:
            carrier = messages[question.last_user]
            carrier["content"] = [{"type": "text", "text": carrier["content"]}, *map(_image_part, question.images)]
        schema = question.schema and {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": question.schema},
        }
        try:
            response = litellm.completion(
                model=self.name,
                messages=messages,
                response_format=schema or None,
                tools=question.tools or None,
                max_tokens=question.max_tokens,
                temperature=0,
                drop_params=True,  # Reasoning models refuse a temperature.
                timeout=self.timeout,
                max_retries=0,
                **self._settings,
            )
            choice = response.choices[0]
        except litellm.ContextWindowExceededError:
            raise self._too_long() from None
        except litellm.Timeout:
            raise self._timed_out() from None
        except Exception as error:  # Each provider's client fails in its own way.
            raise self._explained(error) from None
        calls = [call.function for call in choice.message.tool_calls or ()]
        usage = getattr(response, "usage", None)
        return Reply(
            text=choice.message.content or "",
            tool_calls=[{"name": call.name, "arguments": call.arguments} for call in calls],
            input_tokens=getattr(usage, "prompt_tokens", 0),
            output_tokens=getattr(usage, "completion_tokens", 0),
            truncated=choice.finish_reason == "length",
            cost=response._hidden_params.get("response_cost") or None,  # It gives 0 for some models with no price.
        )

    def _explained(self, error: Exception) -> Exception:
        detail = re.sub(r"litellm\.\w+: |\w+Error: |\w+Exception - ", "", str(error).partition("\nTraceback")[0])
        if "LLM Provider NOT provided" in detail:
            hint = f"Check its spelling. For a model on Ollama, write ollama/{self.name}."
            return self._error("model_unavailable", f"There is no provider {self._provider.lower()!r}.", hint)
        if "api_key" not in self._settings and re.search(r"api[_ ]key|credentials", detail, re.IGNORECASE):
            hint = f"Set {self._provider}_API_KEY in the environment or in .env."
            return self._error("model_unavailable", f"There is no key for {self.name}.", hint)
        if re.search(r"Connection (error|refused)|name resolution|Name or service", detail):
            message = f"Cannot reach {self._settings.get('api_base') or f'the provider of {self.name}'}."
            return self._error("model_unavailable", message, "Check the network and --base-url.")
        response = getattr(error, "response", None)
        headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", {})
        return RefusalError(getattr(error, "status_code", 500), detail, headers.get("retry-after"))

    def _fix_for(self, refusal: RefusalError) -> str | None:
        if refusal.status in (401, 403):
            return f"Check {self._provider}_API_KEY, in the environment or in .env."
        return "Check the model's name and --base-url." if refusal.status == 404 else None


def _litellm() -> Any:
    for name, value in _NO_DOWNLOADS.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def _size_in(name: str) -> int | None:
    """The number of parameters, where the name gives it, as Qwen3-0.6B and SmolLM2-360M do."""
    found = re.search(r"(?<![\d.x])(\d+(?:\.\d+)?(?=b)|\d{3}(?=m))([bm])(?![a-z])", name.lower())
    return int(float(found[1]) * (1e9 if found[2] == "b" else 1e6)) if found else None


def _image_part(image: bytes) -> dict[str, Any]:
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{base64.b64encode(image).decode()}"}}
