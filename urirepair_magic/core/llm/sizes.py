"""How many parameters a model has, by its name or by the list of models that its server gives."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from urirepair_magic.core.document.scalars import parts_of
from urirepair_magic.core.llm.base import json_object
from urirepair_magic.core.waiting import blocking

_LISTS = ("/v1/models", "/api/tags", "/api/v1/models")
"""That of llama.cpp and vLLM, Ollama's and LM Studio's. OpenAI's protocol itself tells no size."""
_NAMES = ("id", "name", "key")
_SIZES = ("parameter_size", "params_string", "root")
_SECONDS = 3


def size_in(text: str) -> int | None:
    """The size that a name such as Qwen3-0.6B or SmolLM2-360M gives."""
    found = re.search(r"(?<![\d.x])(\d+(?:\.\d+)?(?=b)|\d{3}(?:\.\d+)?(?=m))([bm])(?![a-z])", text.lower())
    return int(float(found[1]) * (1e9 if found[2] == "b" else 1e6)) if found else None


def size_on_server(model: str, base_url: str, key: str) -> int | None:
    import httpx

    root = re.sub(r"/v1/?$", "", base_url)
    with (
        suppress(httpx.HTTPError, httpx.InvalidURL, ValueError),  # The call that follows will say what is wrong.
        httpx.Client(headers={"Authorization": f"Bearer {key}"}, timeout=_SECONDS) as client,
    ):
        for path in _LISTS:
            listing = json_object(blocking(client.get, root + path).text)
            if size := next(filter(None, _sizes(model, listing.get("data") or listing.get("models"))), None):
                return size
    return None


def _sizes(model: str, listed: Any) -> Iterator[int | None]:
    entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    named = [entry for entry in entries if any(entry.get(key) in (model, f"{model}:latest") for key in _NAMES)]
    # llama.cpp answers to any name with the one model that it has.
    for facts in parts_of(named or (entries if len(entries) == 1 else [])):
        if isinstance(facts, dict):
            yield count if type(count := facts.get("n_params")) is int else None
            yield from (size_in(str(facts.get(key))) for key in _SIZES)
