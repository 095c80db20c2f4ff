"""From a model's name to the server that has it."""

from collections.abc import Mapping

from urirepair_magic.llm.base import Model, Reply
from urirepair_magic.llm.hosted import HostedModel
from urirepair_magic.llm.ollama import OllamaModel

__all__ = ["Model", "Reply", "open_model"]


def open_model(name: str, base_url: str | None, environment: Mapping[str, str]) -> Model:
    """A bare name or `ollama/NAME` goes to Ollama, and any other `provider/name` through litellm.

    Nothing is imported or contacted until the model is asked.
    """
    is_ollama = "/" not in name or name.startswith(("ollama/", "ollama_chat/"))
    return (OllamaModel if is_ollama else HostedModel)(name, base_url, environment)
