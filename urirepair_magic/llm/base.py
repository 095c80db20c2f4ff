"""What every model offers, whoever serves it."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.records.calls import ModelCall
from urirepair_magic.redaction import Redactor

Message = Mapping[str, Any]

_PAUSES = (0.5, 2.0)
"""Seconds before each retry, unless the server names a time."""
_LONGEST_PAUSE = 30.0
_TRANSIENT = {408, 429, 500, 502, 503, 504, 529}
"""The HTTP statuses that are worth a retry."""


@dataclass(frozen=True)
class Question:
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None
    tools: Sequence[Mapping[str, Any]] | None
    images: Sequence[bytes]
    max_tokens: int | None

    @property
    def last_user(self) -> int:
        """The index of the message that carries the images."""
        return max((index for index, message in enumerate(self.messages) if message["role"] == "user"), default=-1)


@dataclass(frozen=True)
class Reply:
    """Each tool call is `{name, arguments}`. Arguments that are not JSON stay the text that the model wrote."""

    text: str
    tool_calls: Sequence[dict[str, Any]] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    truncated: bool = False
    cost: float | None = None


@dataclass(frozen=True)
class Abilities:
    """`context` is in tokens. `parameters` is None where the server does not tell."""

    context: int
    tools: bool
    vision: bool
    parameters: int | None


class RefusalError(Exception):
    """A server's HTTP error."""

    def __init__(self, status: int, detail: str, retry_after: str | None = None) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail
        self.retry_after = float(retry_after) if retry_after and retry_after.replace(".", "", 1).isdecimal() else None


class Model(ABC):
    """A model by name. `calls` grows with each reply, and `timeout` is in seconds a request."""

    timeout: float

    def __init__(self, name: str, environment: Mapping[str, str]) -> None:
        self.name = name
        self.calls: list[ModelCall] = []
        self._redact = Redactor(environment)

    @property
    @abstractmethod
    def abilities(self) -> Abilities:
        """May ask the server, and so raise `ProblemError`."""

    @abstractmethod
    def _send(self, question: Question) -> Reply:
        """One request. Raises `RefusalError` or `ProblemError`."""

    @abstractmethod
    def _fix_for(self, refusal: RefusalError) -> str | None:
        """What the user can do about a refusal, where that depends on the server."""

    def ask(
        self,
        messages: Sequence[Message],
        *,
        schema: Mapping[str, Any] | None = None,
        tools: Sequence[Mapping[str, Any]] | None = None,
        images: Sequence[bytes] = (),
        max_tokens: int | None = None,
    ) -> Reply:
        """Send OpenAI-style messages and tools. The images, PNG or JPEG, go with the last user message.

        Not every server enforces `schema`, so check the reply. Raises `ProblemError` with the code
        model_unavailable, truncated_reply or limit.
        """
        question = Question(self._redact([dict(message) for message in messages]), schema, tools, images, max_tokens)
        reply = self._send_with_retries(question)
        tool_calls = [{**call, "arguments": _decoded(call["arguments"])} for call in reply.tool_calls]
        reply = replace(reply, tool_calls=tool_calls)
        prompt = "\n\n".join(
            f"[{sent['role']}]\n{_shown(sent.get('content'), sent.get('tool_calls'))}" for sent in question.messages
        )
        self.calls.append(
            ModelCall(
                model=self.name,
                prompt=prompt,
                reply=self._redact(_shown(reply.text, reply.tool_calls)),
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cost=reply.cost,
            )
        )
        if reply.truncated:
            message = f"The reply of {self.name} was cut off at its token limit."
            raise self._error("truncated_reply", message, "Ask for less at a time, or use a larger model.")
        return reply

    def _send_with_retries(self, question: Question) -> Reply:
        pauses = list(_PAUSES)
        while True:
            try:
                return self._send(question)
            except RefusalError as refusal:
                if refusal.status not in _TRANSIENT or not pauses or (refusal.retry_after or 0) > _LONGEST_PAUSE:
                    raise self._refused(refusal) from None
                pause = pauses.pop(0)
                time.sleep(pause if refusal.retry_after is None else refusal.retry_after)

    def _refused(self, refusal: RefusalError) -> ProblemError:
        hint = self._fix_for(refusal)
        if hint is None and refusal.status in _TRANSIENT:
            hint = f"Try again in {refusal.retry_after:.0f} s." if refusal.retry_after else "Try again later."
        detail = " ".join(self._redact(refusal.detail).split())[:300].rstrip(".")
        return self._error("model_unavailable", f"{self.name} answered HTTP {refusal.status}: {detail}.", hint)

    def _timed_out(self) -> ProblemError:
        message = f"{self.name} did not answer within {self.timeout:g} s."
        return self._error("model_unavailable", message, "Check that the server is not overloaded, and try again.")

    def _too_long(self) -> ProblemError:
        message = f"The prompt does not fit the context window of {self.name}."
        return self._error("limit", message, "Shorten the input, or use a model with a larger window.")

    def _error(self, code: str, message: str, hint: str | None) -> ProblemError:
        return ProblemError(Problem(code=code, message=self._redact(message), hint=self._redact(hint)))


def _decoded(arguments: Any) -> Any:
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _shown(text: str | None, tool_calls: Sequence[Mapping[str, Any]] | None) -> str:
    return "\n".join(filter(None, [text, *(json.dumps(call, ensure_ascii=False) for call in tool_calls or ())]))
