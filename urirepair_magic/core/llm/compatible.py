"""A short way to an OpenAI-compatible server, for the many small calls of a table.

litellm takes seconds to import, and then more time for each call than a quick server does. So a plain request goes
straight to the server. If it objects to one, litellm takes over, as it knows what each model wants.
"""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.llm.base import ServerError, json_object
from urirepair_magic.core.llm.exchange import Question, Reply
from urirepair_magic.core.llm.hosted import CUT_OFF, HostedModel, require_whole
from urirepair_magic.core.waiting import blocking

if TYPE_CHECKING:
    import httpx

_PLAIN_OPTIONS = {"temperature", "max_tokens", "max_completion_tokens", "top_p", "seed", "stop"}


class CompatibleModel(HostedModel):
    _has_objected = False

    def _send(self, question: Question) -> Reply:
        is_plain = self.is_self_hosted and "api_base" in self._settings and self._options.keys() <= _PLAIN_OPTIONS
        if is_plain and not (self._has_objected or question.images or question.tools):
            if reply := self._send_directly(question):
                return reply
            self._has_objected = True
        return super()._send(question)

    @cached_property
    def _client(self) -> "httpx.Client":
        import httpx

        url, key = self._settings["api_base"], self._settings.get("api_key", "none")
        return httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
            timeout=httpx.Timeout(self.timeout, connect=5),
            # httpx looks through all its idle connections for each request, which costs more than a new local one.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            verify=url.startswith("https:"),
        )

    def _send_directly(self, question: Question) -> Reply | None:
        import httpx

        request = self._request(question)
        body = {
            name: request[name] for name in (*self._options, "messages", "response_format") if request[name] is not None
        }
        try:
            content = json.dumps({**body, "model": self.name.partition("/")[2]})
            response = blocking(self._client.post, "chat/completions", content=content)
        except httpx.ReadTimeout:
            raise self._timed_out() from None
        except httpx.TransportError:
            raise self._unreachable() from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError):
            return None
        if response.status_code == 429 or response.is_server_error:
            raise ServerError(response.status_code, response.text, response.headers)
        match answer := json_object(response.text):
            case {"choices": [{"message": dict(message)} as choice, *_]} if response.is_success:
                return _reply(message, str(choice.get("finish_reason")), answer.get("usage") or {})
        return None


def _reply(message: dict[str, Any], ending: str, usage: dict[str, Any]) -> Reply:
    require_whole(ending)
    content = message.get("content") or ""
    parts = [content] if isinstance(content, str) else [part.get("text", "") for part in content]
    return Reply(
        "".join(parts),
        input_tokens=_count(usage.get("prompt_tokens")),
        output_tokens=_count(usage.get("completion_tokens")),
        truncated=ending in CUT_OFF,
        refusal=message.get("refusal")
        or ("its content filter stopped the reply" if ending == "content_filter" else None),
    )


def _count(tokens: object) -> int:
    return int(str(tokens)) if str(tokens).isdecimal() else 0
