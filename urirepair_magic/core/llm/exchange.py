"""One request to a model and its reply, in no provider's form."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

Message = Mapping[str, Any]
_OPENED = re.compile(r"\A\s*[<\[](think|thinking|reasoning|THINK)[>\]].*?([<\[]/\1[>\]]|\Z)", re.DOTALL)
# Many chat templates end the prompt with the opening tag, so the reply has only the closing one.
_CLOSED_ON_A_NEW_LINE = re.compile(r"\A.*?^</think>", re.DOTALL | re.MULTILINE)
_CLOSED = re.compile(r"\A(?:(?!<think>).)*?</think>(?![`'\"])", re.DOTALL)


@dataclass(frozen=True)
class Question:
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None
    tools: Sequence[Mapping[str, Any]] | None
    images: Sequence[bytes]
    max_tokens: int | None
    """The caller's own limit, for an answer that it knows to be short."""
    is_schema_told: bool = False
    """Whether the messages already say all that the schema does, so that it is never pasted into them."""

    @property
    def last_user(self) -> int:
        """The index of the message that carries the images."""
        return max((index for index, message in enumerate(self.messages) if message["role"] == "user"), default=-1)

    @property
    def prompt(self) -> str:
        return transcript(self.messages)

    def with_schema_in_prompt(self) -> "Question":
        """The same question, for a server that cannot enforce its schema."""
        assert self.schema is not None
        messages, instruction = [dict(message) for message in self.messages], schema_instruction(self.schema)
        if not self.is_schema_told and instruction not in self.prompt:
            messages[self.last_user]["content"] += f"\n\n{instruction}"
        return replace(self, messages=messages, schema=None)


@dataclass(frozen=True)
class Reply:
    """A model's reply. A tool call is `{name, arguments}`, and arguments that are not JSON stay as text."""

    text: str
    tool_calls: Sequence[dict[str, Any]] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    truncated: bool = False
    has_thought: bool = False
    refusal: str | None = None
    """Why the model, or a filter, withheld all or part of the answer."""

    @property
    def transcript(self) -> str:
        calls = (json.dumps(call, ensure_ascii=False) for call in self.tool_calls)
        return "\n".join(filter(None, [self.text, *calls]))


def transcript(messages: Sequence[Message]) -> str:
    return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)


def schema_instruction(schema: Mapping[str, Any]) -> str:
    return f"Answer with JSON alone, under this schema: {json.dumps(schema, ensure_ascii=False)}"


def without_thoughts(reply: str, *, may_quote_tag: bool) -> str:
    """Where the answer itself may hold `</think>`, only one that starts a line counts as the end of the thoughts."""
    found = _OPENED.match(reply) or (_CLOSED_ON_A_NEW_LINE if may_quote_tag else _CLOSED).match(reply)
    return reply[found.end() :] if found else reply
