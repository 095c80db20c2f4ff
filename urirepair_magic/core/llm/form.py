"""The schema that a step wants a reply to meet, and the data in such a reply."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from urirepair_magic.core.document.scalars import parts_of
from urirepair_magic.core.routes.fields import whole_json
from urirepair_magic.core.routes.outcome import StepError

_EXAMPLE = "Write it like {type: object, properties: {total: {type: number}}, required: [total]}."
_SHAPING = ("type", "properties", "enum", "const", "anyOf", "oneOf", "allOf", "$ref")
_MOST_STARTS = 20
_FENCED = re.compile(r"```\w*\s(.*?)```", re.DOTALL)
_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?"
_WRITINGS: dict[str, tuple[str, Callable[[str], object]]] = {
    "date": (_DAY, date.fromisoformat),
    "time": (_CLOCK, time.fromisoformat),
    "date-time": (f"{_DAY}[T ]{_CLOCK}", datetime.fromisoformat),
    "email": (r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+", str),
    "uri": (r"[a-zA-Z][\w+.-]*:\S+", str),
}
"""jsonschema checks some of these only if other packages are installed, and a recording must hold on any machine."""


def _is_written(pattern: str, read: Callable[[str], object], value: Any) -> bool:
    return not isinstance(value, str) or bool(re.fullmatch(pattern, value) and read(value))


_FORMATS = FormatChecker(["uuid", "ipv4", "ipv6", "regex"])
for _name, _writing in _WRITINGS.items():
    _FORMATS.checks(_name, raises=ValueError)(partial(_is_written, *_writing))


class Form:
    """The schema that a reply must meet. A faulty one raises `StepError`, before any model is asked."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = whole_json(schema, "schema")
        try:
            Draft202012Validator.check_schema(self.schema)
        except SchemaError as error:
            raise StepError(f"schema is not JSON Schema: {error.message[:200]}.", _EXAMPLE, field="schema") from None
        # {total: number} is a valid schema, which any reply would meet.
        if not any(keyword in self.schema for keyword in _SHAPING):
            raise StepError("schema has no type, so it asks for nothing.", _EXAMPLE, field="schema")
        targets = (part.get("$ref") for part in parts_of(self.schema) if isinstance(part, dict))
        if remote := next((target for target in targets if isinstance(target, str) and target[:1] != "#"), None):
            raise StepError(f"schema refers to {remote}, which is never downloaded.", "Put it under $defs.", "schema")
        self._validator = Draft202012Validator(self.schema, registry=Registry(), format_checker=_FORMATS)

    def fault(self, field: str, value: Any) -> str | None:
        """Why one field cannot have this value."""
        errors = self._errors({field: value})
        return next((error.message[-200:] for error in errors if error.absolute_path), None)

    def _errors(self, value: Any) -> list[Any]:
        try:
            return list(self._validator.iter_errors(value))
        except (Unresolvable, RecursionError):
            raise StepError("schema has a $ref that leads nowhere.", field="schema") from None

    def data(self, reply: str) -> Any:
        """The one JSON value in the reply that meets the schema. Prose before a code fence does not count."""
        values = list(_values(reply))
        if self._takes_bare_text and not any(isinstance(value, str | list | dict) for value in values):
            values = [value for value in values if not self._errors(value)] or [reply.strip()]
        errors = [best_match(self._errors(value)) for value in values]
        valid = [value for value, error in zip(values, errors, strict=True) if error is None]
        if valid and all(value == valid[0] for value in valid):
            return valid[0]
        cause = "it holds several answers" if valid else "it holds no JSON"
        if errors and not valid:
            cause = ": ".join(filter(None, [".".join(map(str, errors[0].absolute_path)), errors[0].message[-200:]]))
        message = f"The model's reply does not meet the schema: {cause}."
        hint = "Reword the prompt, loosen the schema, or use a larger model."
        raise StepError(message, hint, field="schema", category="FAILED_PRECONDITION")

    @property
    def _takes_bare_text(self) -> bool:
        return "enum" in self.schema or self.schema.get("type") == "string"


def _values(reply: str) -> Iterator[Any]:
    """Each whole JSON value in the reply. Never a part of a broken one, which might meet the schema by chance."""
    decoder = json.JSONDecoder(parse_constant=_refuse)
    with suppress(ValueError, RecursionError):
        yield decoder.decode(reply)
        return
    for text in [*_FENCED.findall(reply), _FENCED.split(reply)[-1]]:
        with suppress(ValueError, RecursionError):
            yield decoder.decode(text)
            continue
        end = 0
        with suppress(ValueError, RecursionError):
            for _ in range(_MOST_STARTS):
                if start := re.compile(r"[{\[]").search(text, end):
                    value, end = decoder.raw_decode(text, start.start())
                    yield value


def _refuse(constant: str) -> None:
    raise ValueError(constant)
