"""Schemas from a function's type hints and docstring."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, MethodType, NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin
from weakref import WeakKeyDictionary

from urirepair_magic.document.problem import UsageError

OBJECT = "x-python"
"""The schema keyword of a value that JSON cannot hold, such as a DataFrame. It passes by reference."""
MODULE = "x-module"
"""The package of that value's class, where the hint names a class that no text or path can be."""

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_known: WeakKeyDictionary[Callable[..., Any], "Signature"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Signature:
    summary: str
    inputs: dict[str, Any]
    output: dict[str, Any] | None
    builders: dict[str, Callable[[Any], Any]]
    """For each field that the function wants as more than JSON (a date, an enum, a model), what builds it."""


def read_signature(handler: Callable[..., Any]) -> Signature:
    function = handler.__func__ if isinstance(handler, MethodType) else handler
    if not isinstance(function, FunctionType):
        return _read(handler)
    if function not in _known:
        _known[function] = _read(handler)
    return _known[function]


def _read(handler: Callable[..., Any]) -> Signature:
    import docstring_parser

    doc = docstring_parser.parse(inspect.getdoc(handler) or "")
    notes = {
        parameter.arg_name: " ".join(parameter.description.split()) for parameter in doc.params if parameter.description
    }
    try:
        signature = inspect.signature(handler)
    except ValueError:
        raise UsageError(f"The parameters of {handler!r} cannot be read. Give its route an input_schema.") from None
    scope = getattr(inspect.unwrap(handler), "__globals__", {})
    inputs: dict[str, Any] = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
    builders = {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            continue
        schema, build = _describe(_evaluate(parameter.annotation, scope), "validation")
        if definitions := schema.pop("$defs", None):
            inputs.setdefault("$defs", {}).update(definitions)
        if parameter.kind is parameter.VAR_KEYWORD:
            inputs["additionalProperties"] = schema or True
            continue
        if name in notes:
            schema["description"] = notes[name]
        if parameter.default is parameter.empty:
            inputs["required"].append(name)
        elif type(parameter.default) in _PLAIN:
            schema["default"] = parameter.default
        inputs["properties"][name] = schema
        if build:
            builders[name] = build
    output, _ = _describe(_evaluate(signature.return_annotation, scope), "serialization")
    return Signature(" ".join((doc.short_description or "").split()), inputs, output or None, builders)


def _evaluate(hint: Any, scope: dict[str, Any]) -> Any:
    """Resolve a hint written as text. One that names something unimported stays text, and means any object."""
    if not isinstance(hint, str):
        return NoneType if hint is None else hint
    try:
        return _evaluate(eval(hint, scope), scope)  # As typing.get_type_hints does, but one hint at a time.
    except (NameError, AttributeError, SyntaxError, TypeError):
        return hint


def _describe(hint: Any, mode: Any) -> tuple[dict[str, Any], Callable[[Any], Any] | None]:
    """A hint's schema and builder. `Annotated[T, {...}]` gives the schema outright."""
    if hint in (inspect.Parameter.empty, Any, object):
        return {}, None
    if isinstance(hint, type) and hint in _PLAIN:
        return {"type": _PLAIN[hint]}, None
    if get_origin(hint) is Annotated and isinstance(hint.__metadata__[0], dict):
        return dict(hint.__metadata__[0]), None
    by_reference = {OBJECT: getattr(hint, "__name__", str(hint))}
    if isinstance(hint, str):
        return by_reference, None
    import pydantic

    try:
        adapter = pydantic.TypeAdapter(hint)
        schema = _untitled(adapter.json_schema(mode=mode))
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation):
        if get_origin(hint) in (Union, UnionType):
            return {"anyOf": [_describe(option, mode)[0] for option in get_args(hint)]}, None
        if _is_concrete_class(get_origin(hint) or hint):
            by_reference[MODULE] = hint.__module__.partition(".")[0]
        return by_reference, None
    return schema, adapter.validate_python if _is_rich(hint, schema) else None


def _is_concrete_class(hint: Any) -> bool:
    if not isinstance(hint, type) or getattr(hint, "_is_protocol", False):
        return False
    return not any(issubclass(plain, hint) or issubclass(hint, plain) for plain in (str, bytes, Path))


def _is_rich(hint: Any, schema: dict[str, Any]) -> bool:
    """Whether JSON's own types fall short. Plain lists and dicts are handed over as they are, uncopied."""
    text = json.dumps(schema, default=str)
    marks = ('"format"', '"properties"', '"enum"', '"prefixItems"', '"uniqueItems"', '"pattern"')
    return any(mark in text for mark in marks) or "tuple" in str(hint).lower()


def _untitled(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_untitled(part) for part in schema]
    if isinstance(schema, dict):
        return {key: _untitled(part) for key, part in schema.items() if key != "title" or not isinstance(part, str)}
    return schema
