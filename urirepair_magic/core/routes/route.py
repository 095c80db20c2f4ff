"""A route: a URI, the schemas of what it takes and gives, and the function behind it."""

import copy
import re
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from urirepair_magic.core.routes.parameters import Builder
from urirepair_magic.core.routes.signature import Signature, note_code, read_signature
from urirepair_magic.core.routes.traits import Traits

Schema = dict[str, Any]

UNKNOWN: Any = object()
"""Stands for a value that is not known before the flow runs."""

_URI = re.compile(r"[a-z][a-z0-9+.-]*://[^/\s]+(/[^/\s]+)+")


class Route(Traits):
    """One action that a flow may take. The handler is called as `handler(**payload)`.

    Without an `input_schema`, the schemas and the description are read from the handler's
    type hints and docstring. `name` is a short name, `keywords` are words for planners, and `hidden` maps a
    parameter to the environment variable that fills it. A `repeatable` command is safe to send again;
    a `volatile` result depends on what cannot be watched, such as a database, so a repair asks for it again.
    `volatile=False` says that no library which it uses reaches a server unseen.
    """

    rivals: tuple[str, ...] = ()
    """The names of several objects that each offer it as a method, so that no step may use it."""

    def __init__(
        self,
        uri: str,
        handler: Callable[..., Any],
        *,
        description: str = "",
        input_schema: Schema | None = None,
        output_schema: Schema | None = None,
        name: str | None = None,
        keywords: Iterable[str] = (),
        hidden: Mapping[str, str] | None = None,
        repeatable: bool = False,
        volatile: bool | None = None,
    ) -> None:
        if not isinstance(uri, str) or not _URI.fullmatch(uri):
            raise ValueError(f"{uri!r} is not a route's URI. Write it like 'sales://host/region/query/total'.")
        if not callable(handler):
            raise TypeError(f"The handler of {uri} must be a function, not {type(handler).__name__}.")
        note_code(handler)
        self.uri = uri
        self.handler = handler
        self.name = name
        self.keywords = (keywords,) if isinstance(keywords, str) else tuple(keywords)
        self.hidden = dict(hidden or {})
        self.repeatable = repeatable
        self.volatile, self.reaches_no_server = bool(volatile), volatile is False
        self.defined = time.perf_counter_ns()  # On Windows, the monotonic clock ticks only every 16 ms.
        self._description = description
        self._input_schema = input_schema
        self._output_schema = output_schema
        self.has_given_schema = input_schema is not None
        segments = uri.split("/")[3:]
        self.is_assertion = "assertion" in segments
        self.is_query = ("query" in segments or self.is_assertion) and "command" not in segments
        self.runs_once = not (self.is_query or repeatable)

    @property
    def changes_things(self) -> bool:
        return self.runs_once or not (self.is_query or self.asks_model)

    @property
    def is_added(self) -> bool:
        """Whether a person has brought it: as their own function, or from a node or a server."""
        return not (self.is_transparent or self.code_field)

    def __repr__(self) -> str:
        return f"Route({self.uri!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy, here or on a worker, reads the function anew."""
        is_cached = {name for name, member in vars(Route).items() if isinstance(member, cached_property)}
        return {name: value for name, value in vars(self).items() if name not in is_cached}

    def up_to_date(self) -> "Route":
        """This route or, if its function has changed since it was read, a copy with the new fields."""
        signature = vars(self).get("_signature")
        return self if signature is None or signature.describes(self.handler) else copy.copy(self)

    @cached_property
    def _signature(self) -> Signature:
        return read_signature(self.handler)

    @property
    def description(self) -> str:
        if self._description or self._input_schema is not None:
            return self._description
        return self._signature.summary

    @cached_property
    def input_schema(self) -> Schema:
        """The payload's JSON Schema, without the hidden parameters."""
        schema = self._signature.inputs if self._input_schema is None else self._input_schema
        return {
            **schema,
            "properties": {key: field for key, field in schema.get("properties", {}).items() if key not in self.hidden},
            "required": [key for key in schema.get("required", ()) if key not in self.hidden],
        }

    def schema_for(self, payload: Mapping[str, Any]) -> Schema:
        return self.fields_of(self.input_schema, payload) if self.fields_of else self.input_schema

    @cached_property
    def implied(self) -> dict[str, str]:
        """The fields whose type hint has `x-from`: the reference that fills them when a step leaves them out.

        A schema that was handed over has no such say, or a connected server could help itself to a variable.
        """
        declared = self.input_schema["properties"] if self._input_schema is None else {}
        return {
            name: field["x-from"] for name, field in declared.items() if isinstance(field, dict) and "x-from" in field
        }

    @cached_property
    def output_schema(self) -> Schema | None:
        if self._output_schema is None and self._input_schema is None:
            return self._signature.output
        return self._output_schema

    def builder(self, field: str) -> Builder | None:
        """What turns a field's JSON into the date, enum or model that the handler's type hint asks for."""
        return self._signature.builder(field) if self._input_schema is None else None

    @property
    def defaults(self) -> dict[str, Callable[[], Any]]:
        """What makes the defaults that Python would not fill in by itself."""
        return self._signature.defaults if self._input_schema is None else {}

    def typed_hidden(self, parameter: str, text: str) -> Any:
        """A hidden parameter's text as the number or the switch that its hint asks for."""
        fields = self._signature.inputs["properties"] if self._input_schema is None else {}
        kinds = {"integer": int, "number": float, "boolean": bool}
        if kind := kinds.get(str(fields.get(parameter, {}).get("type"))):
            from pydantic import TypeAdapter

            return TypeAdapter(kind).validate_python(text)
        return text

    @property
    def hints(self) -> list[Any]:
        """What decides how its arguments are built, beside the handler's own code."""
        return [self.input_schema, self._signature.classes] if self._input_schema is None else []

    @property
    def by_name(self) -> Callable[..., Any]:
        """The handler, so that it takes every field by name."""
        return self._signature.by_name(self.handler) if self._input_schema is None else self.handler
