"""What the routes that ask a model share: their fields, the configured model, and a call's place in the run."""

import threading
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from urirepair_magic.core.llm.options import Options
from urirepair_magic.core.records.progress import Listener
from urirepair_magic.core.records.recordings import Recordings
from urirepair_magic.core.routes.fields import text_field
from urirepair_magic.core.routes.outcome import Outcome
from urirepair_magic.core.routes.parameters import OBJECT
from urirepair_magic.core.routes.route import Schema

if TYPE_CHECKING:
    from urirepair_magic.core.llm.budget import Budget
    from urirepair_magic.core.llm.form import Form

MAX_IMAGES = 20
_IMAGE = {"anyOf": [{"type": "string"}, {OBJECT: "Image"}]}
Image = Annotated[Any, _IMAGE]
Images = Annotated[Sequence[Any], {"type": "array", "items": _IMAGE}]
Wanted = Annotated[Schema | None, {"type": "object"}]
Temperature = Annotated[float | None, {"type": "number", "minimum": 0, "maximum": 2}]


def answer_schema(response: str, **more: Schema) -> Schema:
    data = {"description": "What the schema asked for, if there was one."}
    fields = {"response": text_field(response), "data": data, "model": text_field("What answered."), **more}
    return {"type": "object", "properties": fields, "required": ["response", "model"]}


Answered = Annotated[Outcome, answer_schema("The model's answer.")]


@dataclass(frozen=True)
class Invocation:
    """What the runner tells a model's step, beside its payload."""

    step: str = ""
    is_item: bool = False
    draw: int = 0
    """How many equal calls come before it in the flow."""
    retries: int | None = None
    keeps_failures: bool = False
    jobs: int | None = None
    by_reference: tuple[str, ...] = ()
    """The fields that the flow does not spell out, and which may so hold data."""
    stopped: threading.Event = field(default_factory=threading.Event)
    tell: Listener | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """An executor's worker can neither be stopped nor heard."""
        *portable, _stopped, _tell = vars(self).values()
        return Invocation, tuple(portable)


INVOCATION: ContextVar[Invocation] = ContextVar("invocation")


@dataclass(frozen=True)
class Manner:
    """All of a step's payload that its prompts share."""

    uri: str
    model: str = ""
    form: "Form | None" = None
    system: str = ""
    temperature: float | None = None

    @classmethod
    def of(cls, uri: str, payload: Mapping[str, Any]) -> "Manner":
        form = form_of(payload.get("schema"))
        return cls(uri, payload.get("model", ""), form, payload.get("system", ""), payload.get("temperature"))


@dataclass(frozen=True)
class StepModel:
    """The configured model, if there is one. A step may name another."""

    recordings: Recordings
    name: str | None = None
    base_url: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    options: Options = field(default_factory=dict)
    budget: "Budget | None" = None


def form_of(schema: Schema | None) -> "Form | None":
    if schema is None:
        return None
    from urirepair_magic.core.llm.form import Form

    return Form(schema)
