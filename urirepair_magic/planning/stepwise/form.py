"""A small model cannot lay out a flow, but it can fill in a short form. Its answers count as votes."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from urirepair_magic.llm.model import Model
from urirepair_magic.planning.stepwise.slots import Slot

_INSTRUCTION = "Extract the fields from the request. Copy the values exactly. Answer in JSON."


def ask_form(model: Model, request: str, slots: Sequence[Slot], remark: str = "") -> dict[Slot, Any] | None:
    """The model's value for each slot, or None if it does not answer with the form."""
    fields = "\n".join(f"{it.name}: {it.about[:120]}".removesuffix(": ") for it in slots)
    prompt = f"Fields:\n{fields}\n\nRequest: {request}" + (f"\n{remark}" if remark else "")
    schema = {"type": "object", "properties": {it.name: _answer_schema(it) for it in slots}, "required": [it.name for it in slots]}
    reply = model.ask(
        [{"role": "system", "content": _INSTRUCTION}, {"role": "user", "content": prompt}],
        schema={**schema, "additionalProperties": False},
        max_tokens=40 + 60 * len(slots),
    )
    with suppress(ValueError, KeyError, TypeError):
        answers = json.loads(reply.text)
        return {it: answers[it.name] for it in slots}
    return None


def _answer_schema(slot: Slot) -> dict[str, Any]:
    if slot.options and not slot.takes("array"):
        return {"enum": slot.options}
    kind = next((it for it in ("string", "number", "integer", "boolean", "array") if slot.takes(it)), "string")
    if kind == "array":
        return {"type": "array", "items": {"type": "string", "maxLength": 40}, "maxItems": 6}
    return {"type": "string", "maxLength": 100} if kind == "string" else {"type": kind}
