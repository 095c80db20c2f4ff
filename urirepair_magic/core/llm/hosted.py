"""Any provider's model, through litellm, which takes seconds to import and so is imported on first use."""

import base64
import os
import re
import sys
import warnings
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import uuid4

from urirepair_magic.core.llm.base import IN_OPTIONS, Abilities, Cause, Model, ServerError, json_object
from urirepair_magic.core.llm.exchange import Question, Reply
from urirepair_magic.core.llm.options import Options
from urirepair_magic.core.llm.providers import hosted_name, provider_of, variables_set
from urirepair_magic.core.llm.sizes import size_in, size_on_server
from urirepair_magic.core.waiting import blocking

_UNKNOWN_WINDOW = 16_384
_SELF_HOSTED = ("hosted_vllm", "lm_studio", "llamafile")
_NO_DOWNLOADS = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Otherwise the import copies a .env file into the process's environment.
}
CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
_BROKE_OFF = re.compile(r"error|abort|insufficient|malformed|unexpected|too_many", re.IGNORECASE)
"""Providers' reasons for ending a reply early, which litellm reports as a plain `stop`."""


class _Traffic:
    """Hears litellm's log of one call, since litellm may drop a part of the request or of the response."""

    def __init__(self) -> None:
        self.request: Any = None
        self.response: dict[str, Any] = {}
        self._earlier = sys.exc_info()[1]

    def __call__(self, event: Mapping[str, Any]) -> None:
        if event.get("log_event_type") == "pre_api_call":
            self.request = event.get("additional_args", {}).get("complete_input_dict")
        self.hear(event.get("original_response"))

    def hear(self, response: Any) -> None:
        self.response = json_object(response) or self.response

    @property
    def ending(self) -> str | None:
        """Why the reply ended, in Anthropic's or Gemini's own word."""
        candidate = (self.response.get("candidates") or [{}])[0]
        blocked = (self.response.get("promptFeedback") or {}).get("blockReason")
        ending: str | None = self.response.get("stop_reason") or blocked or candidate.get("finishReason")
        return ending

    def said(self, kind: str, field: str) -> str | None:
        """Of a reply from OpenAI's Responses API, the text or the refusal. None for any other reply.

        litellm loses the refusal, and joins the model's commentary on its work to the answer.
        """
        if self.response.get("object") != "response":
            return None
        messages = [item for item in self.response.get("output") or () if item.get("type") == "message"]
        parts = (part for item in messages if item.get("phase") != "commentary" for part in item.get("content") or ())
        return "".join(part.get(field) or "" for part in parts if part.get("type") == kind)

    def dropped(self, image: bytes) -> bool:
        """Whether litellm left this image out, as it does in silence for a provider that takes only text."""
        return bool(self.request) and base64.b64encode(image[:6]).decode() not in str(self.request)

    def error_response(self, error: BaseException) -> Any:
        """The server's own HTTP error, if there was one. litellm's copies of it may have no body, or be made up."""
        link: BaseException | None = error
        while link is not None and link is not self._earlier:
            if type(link).__name__ == "HTTPStatusError":  # By name, as its clients use more than one httpx.
                return getattr(link, "response", None)
            link = link.__context__
        return None


class HostedModel(Model):
    timeout = 180.0

    def __init__(self, name: str, base_url: str | None, environment: Mapping[str, str], options: Options) -> None:
        self._provider = provider_of(name)
        variables = variables_set(self._provider, environment)
        self._settings = {keyword: environment[variable].strip() for keyword, variable in variables.items()}
        super().__init__(name, {"API_KEY": self._settings.get("api_key", "")}, options)
        self._key_variable = variables.get("api_key", f"{self._provider.upper()}_API_KEY")
        self._has_key = "api_key" in variables
        self._meant = hosted_name(name, environment)
        if base_url:
            self._settings["api_base"] = base_url
        is_compatible = self._provider == "openai" and "api_base" in self._settings
        self.is_self_hosted = is_compatible or self._provider in _SELF_HOSTED
        if is_compatible:
            self._settings.setdefault("api_key", "none")  # The client insists on one, and local servers ignore it.
        self._options.pop("keep_alive", None)
        if re.search(r"gemini-([3-9]|\d\d)", name) and not self._has_users_temperature:
            del self._options["temperature"]  # Google advises against any but its own, and litellm warns of one.
        if "num_predict" in self._options:
            self._options.setdefault("max_tokens", self._options.pop("num_predict"))

    def _claimed_abilities(self) -> Abilities:
        # litellm's supports_vision and its kin say no for any model that it does not know, as a local one is.
        known = _litellm().model_cost
        facts = known.get(self.name) or known.get(self.name.partition("/")[2]) or {}
        return Abilities(
            context=facts.get("max_input_tokens") or _UNKNOWN_WINDOW,
            tools=bool(facts.get("supports_function_calling", not facts)),
            vision=bool(facts.get("supports_vision", not facts)),
            parameters=size_in(self.name) or (None if facts else self._size_on_server),
        )

    @cached_property
    def _size_on_server(self) -> int | None:
        url, key = self._settings.get("api_base"), self._settings.get("api_key", "none")
        return size_on_server(self.name.partition("/")[2], url, key) if url and self.is_self_hosted else None

    def _send(self, question: Question) -> Reply:
        litellm, traffic = _litellm(), _Traffic()
        try:
            request = self._request(question) | {"logger_fn": traffic, "litellm_call_id": str(uuid4())}
            # On its way to OpenAI's Responses API litellm loses `logger_fn`, so its own log is read as well.
            log, request = litellm.utils.function_setup("completion", litellm.utils.Rules(), datetime.now(), **request)
            response = blocking(litellm.completion, **request, litellm_logging_obj=log)
            traffic.hear(log.model_call_details.get("original_response"))
            restore_choice(response, traffic.ending)
            choice = response.choices[0]
        except Exception as error:  # Each provider's client fails in its own way.
            raise self._failure(error, traffic) from None
        if any(map(traffic.dropped, question.images)):
            raise self._blind()
        return _reply(response, choice, traffic)

    def _request(self, question: Question) -> dict[str, Any]:
        messages = [dict(message) for message in question.messages]
        if question.images:
            carrier = messages[question.last_user]
            carrier["content"] = [{"type": "text", "text": carrier["content"]}, *map(_image_part, question.images)]
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": question.schema}}
        return {
            "max_tokens": self._short_limit(question),
            "drop_params": True,  # Those that litellm knows a model to refuse, as some do a temperature.
            "max_retries": 0,
            **self._options,
            **self._settings,
            "model": self.name,
            "messages": messages,
            "response_format": schema if question.schema else None,
            "tools": question.tools or None,
            "timeout": self.timeout,
        }

    def _failure(self, error: Exception, traffic: _Traffic) -> Exception:
        litellm = _litellm()
        said = re.sub(r"litellm\.\w+: |\w+Error: |\w+Exception - ", "", str(error).partition("\nTraceback")[0])
        status, response = getattr(error, "status_code", 500), traffic.error_response(error)
        if isinstance(error, litellm.Timeout) and response is None:
            return self._timed_out()
        if "LLM Provider NOT provided" in said:
            hint = f"Write {self._meant}." if self._meant else "Check its spelling."
            hint += f" For a model on Ollama, write ollama/{self.name}."
            return self._error("model_unavailable", f"There is no provider {self._provider!r}.", hint)
        if not self._has_key and (status == 401 or re.search(r"api[_ ]key|credentials", said, re.IGNORECASE)):
            hint = f"Set {self._key_variable} in the environment or in .env."
            return self._error("model_unavailable", f"There is no key for {self.name}.", hint)
        if response is None and re.search(r"Connection (error|refused)|name resolution|Name or service", said):
            return self._unreachable()
        causes: dict[type, Cause] = {
            litellm.ContextWindowExceededError: "window",
            litellm.ContentPolicyViolationError: "filter",
        }
        cause = causes.get(type(error))
        if response is not None:
            # Gemini's answer to a wrong key is a 400, which litellm knows for what it is.
            return ServerError(401 if status == 401 else response.status_code, response.text, response.headers, cause)
        if isinstance(sent_as_success := traffic.response.get("error"), str):  # As LM Studio does.
            return ServerError(200, sent_as_success, cause=cause)
        return ServerError(status, said, cause=cause)

    def _unreachable(self) -> Exception:
        message = f"Cannot reach {self._settings.get('api_base') or f'the provider of {self.name}'}."
        return self._error("model_unavailable", message, "Check the network and --base-url.", retry_after=0)

    def _fix_for(self, error: ServerError) -> str | None:
        if error.cause == "window":
            return f"Shorten the input, or give the model a larger window and name it as num_ctx {IN_OPTIONS}."
        if error.cause == "quota" and "max_tokens" in error.detail:
            return f"Add credit, or bound the reply with max_tokens {IN_OPTIONS}."
        if error.cause is None and error.status in (401, 403):
            return f"Check {self._key_variable}, in the environment or in .env."
        if error.status in (404, 405) or "Unexpected endpoint" in error.detail:
            return self._other_url() or "Check the model's name and --base-url."
        return None

    def _other_url(self) -> str | None:
        """litellm adds the version to the paths of Anthropic and Azure, and to no others."""
        url = self._settings.get("api_base", "").rstrip("/")
        stem = url.removesuffix("/chat/completions")
        if self._provider == "anthropic":
            stem = stem.removesuffix("/v1")
        elif url and self._provider != "azure" and not re.search(r"/v\d", stem):
            stem += "/v1beta" if self._provider == "gemini" else "/v1"
        return None if stem == url else f"The base URL is likely to be {stem}. Check it, and the model's name."


def _litellm() -> Any:
    for name, value in _NO_DOWNLOADS.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True
    # pydantic remarks on litellm's own types at the first call of Gemini, and a notebook would show it in red.
    warnings.filterwarnings("ignore", "Items? .* using the `ReadOnly` qualifier", UserWarning, "pydantic")
    return litellm


def _reply(response: Any, choice: Any, traffic: _Traffic) -> Reply:
    message, usage = choice.message, getattr(response, "usage", None)
    extras = {**(getattr(choice, "provider_specific_fields", None) or {}), **(message.provider_specific_fields or {})}
    # Where litellm gets a schema out of Anthropic as a tool call, it calls any ending a plain `stop`.
    ending = traffic.ending or extras.get("native_finish_reason") or choice.finish_reason
    require_whole(ending)
    refusal = getattr(message, "refusal", None) or extras.get("refusal") or traffic.said("refusal", "refusal")
    if not refusal and (choice.finish_reason == "content_filter" or ending == "refusal"):
        refusal = f"its content filter stopped the reply ({ending})"
    calls = [call.function for call in message.tool_calls or ()]
    text = traffic.said("output_text", "text")
    thought_tokens = getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", 0)
    return Reply(
        text=(message.content or "") if text is None else text,
        tool_calls=[{"name": call.name, "arguments": call.arguments} for call in calls],
        input_tokens=getattr(usage, "prompt_tokens", 0),
        output_tokens=getattr(usage, "completion_tokens", 0),
        cost=response._hidden_params.get("response_cost") or None,  # It gives 0 for some models with no price.
        truncated=choice.finish_reason == "length" or ending in CUT_OFF,
        has_thought=bool(thought_tokens or getattr(message, "reasoning_content", None)),
        refusal=refusal or None,
    )


def require_whole(ending: str) -> None:
    if _BROKE_OFF.search(ending):
        raise ServerError(503, f"The reply broke off ({ending}).")


def _image_part(image: bytes) -> dict[str, Any]:
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return {"type": "image_url", "image_url": {"url": f"data:image/{kind};base64,{base64.b64encode(image).decode()}"}}


def restore_choice(response: Any, ending: str | None) -> None:
    """litellm 1.83 drops a reply of Gemini's that has no content, although the reason for that matters."""
    from litellm.types.utils import Choices

    if ending and not response.choices:
        response.choices.append(Choices(finish_reason=ending))
