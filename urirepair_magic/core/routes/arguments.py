"""From a checked payload to a handler's arguments: references filled in, and held to the same schema."""

import datetime
import sys
from collections.abc import Callable, Mapping, Sized
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from urirepair_magic.core.document.references import PathError, Reference
from urirepair_magic.core.records.values import is_table, table_rows
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.parameters import MODULE, OBJECT
from urirepair_magic.core.routes.payload import Link, Payload, has_finer_rules, mismatch, violations
from urirepair_magic.core.routes.reads import LIBRARIES
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.routes.schemas import is_plain, is_scalar, json_type, types_of

_MOMENTS = ("date", "date-time")


def arguments(route: Route, payload: Payload, read: Callable[[Reference], Any]) -> dict[str, Any]:
    """The payload with its references filled in. Raises `StepError` if one leads nowhere, or does not fit."""
    values: dict[Link, Any] = {}
    for link in payload.links:
        try:
            found = follow_link(link, read)
        except PathError as error:
            raise leads_nowhere(error, str(link.references), link.field) from None
        values[link] = conform(found, link)
    filled: dict[str, Any] = fill(payload.fields, values)
    if values and (route.has_given_schema or has_finer_rules(route)):
        judged = {link: _as_judged(value, link, route) for link, value in values.items()}
        has_parts = route.has_given_schema and any(isinstance(value, list | dict) for value in judged.values())
        for field, message in violations(route, fill(payload.fields, judged), whole=has_parts):
            raise StepError(message, field=field, code="invalid_value")
    return filled


def _as_judged(value: Any, link: Link, route: Route) -> Any:
    """What the validator gets: a tuple, a set, an array or a column as a list.

    Walking one is slow, so the link stands for it where a hint has no rule, or names a model that pydantic builds.
    """
    has_no_rule = all(map(is_plain, link.options)) or "'$ref'" in str(link.options)
    if has_no_rule and not route.has_given_schema:
        return link
    if "array" not in (types_of(link.options) or ()) or isinstance(value, list):
        return value
    convert = getattr(value, "tolist", None) or getattr(value, "to_list", None)
    return convert() if convert else list(value) if isinstance(value, tuple | set | frozenset | range) else value


def follow_link(link: Link, read: Callable[[Reference], Any]) -> Any:
    return list(map(read, link.references)) if isinstance(link.references, list) else read(link.references)


def leads_nowhere(error: PathError, reference: str, field: str) -> StepError:
    failure = StepError(*error.explain(reference), field=field, code="bad_reference")
    return failure.among(error.segment, [*error.names, "result"])


def fill(value: Any, values: Mapping[Link, Any]) -> Any:
    """A checked payload, with these values in the places of its links."""
    kind = type(value)
    if kind is dict:
        return {key: fill(part, values) for key, part in value.items()}
    if kind is list:
        return [fill(part, values) for part in value]
    return values[value] if kind is Link else value


def conform(value: Any, link: Link, *, convert: bool = True) -> Any:
    """The value as its field wants it: the same object, wherever that fits. Without `convert`, tables stay as is."""
    types = types_of(link.options)
    if types is None or json_type(value) in types:
        return value
    if OBJECT in types and not _is_wrong_class(value, link):
        wants_frame = any(option.get(OBJECT) == "DataFrame" for option in link.options)
        return _frame(value, link) if convert and wants_frame and isinstance(value, list) else value
    if types <= {OBJECT, "null"} and OBJECT in types:
        names = " or ".join(option[OBJECT] for option in link.options if OBJECT in option)
        message = f"{link.field} must be a {names}, but it is a {type(value).__name__}."
        raise StepError(message, "Pass the object itself, not its name or path.", link.field, "invalid_value")
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        return conform(value.item(), link)
    if link.is_built and (is_exact_number(link) if isinstance(value, Decimal) else _is_moment(value, link)):
        return value  # A float would lose digits, and a text the zone.
    if isinstance(value, int | float | Decimal | PurePath | datetime.date) and type(value) is not bool:
        if "number" in types and isinstance(value, int | float | Decimal):
            return float(value)
        if "integer" in types and isinstance(value, float | Decimal) and float(value).is_integer():
            return int(value)
        if "string" in types:
            return value.isoformat() if isinstance(value, datetime.date) else str(value)
    elif isinstance(value, str):
        if "string" in types:
            return value
    elif json_type(value) is None and not is_scalar(types):
        return table_rows(value) if convert and is_table(value) and "array" in types else value
    elif json_type(value) is None and any("enum" in option or "format" in option for option in link.options):
        return value
    if link.is_built and json_type(value) is None and not isinstance(value, Sized):
        return value  # It may be what the hint names, which pydantic knows best.
    hint = None
    if type(value).__name__ == "Series":
        column = value.name or "COLUMN"
        hint = f"For a column's name, write {link.field}: {column}. For its first value, add .0 to the reference."
    raise StepError(mismatch(link.field, value, types), hint, link.field, "invalid_value")


def is_exact_number(link: Link) -> bool:
    """Whether the field is a `Decimal`, which takes a number as text too."""
    return link.is_built and {"number", "string"} <= (types_of(link.options) or set())


def _is_moment(value: Any, link: Link) -> bool:
    return isinstance(value, datetime.date) and any(option.get("format") in _MOMENTS for option in link.options)


def _is_wrong_class(value: Any, link: Link) -> bool:
    """Whether plain data stands where a hint names a class. Other objects pass, since they may act like one."""
    modules = {option.get(MODULE) for option in link.options if OBJECT in option}
    if None in modules:
        return False
    if isinstance(value, str | bytes | PurePath):
        return True
    is_users_class = not any(module in sys.stdlib_module_names or _is_installed(module) for module in modules)
    return isinstance(value, int | float) and (is_users_class or "pandas" in modules)


def _is_installed(module: Any) -> bool:
    return str(getattr(sys.modules.get(module), "__file__", "")).startswith(LIBRARIES)


def _frame(records: list[Any], link: Link) -> Any:
    """A list of records serves as a table, in the library that the handler's hint names."""
    library = next((option[MODULE] for option in link.options if MODULE in option), "pandas")
    if library not in sys.modules or not all(isinstance(record, Mapping) for record in records):
        return records
    return sys.modules[library].DataFrame(records)


def build(route: Route, payload: dict[str, Any]) -> dict[str, Any]:
    """The payload with the dates, enums and models that the handler's type hints ask for."""
    built = dict(payload)
    for name, value in payload.items():
        if builder := route.builder(name):
            try:
                built[name] = builder(value)
            except Exception as error:  # A validator is the user's code.
                raise _invalid(name, error) from None
    return built


def with_defaults(route: Route, payload: dict[str, Any]) -> dict[str, Any]:
    return {name: make() for name, make in route.defaults.items() if name not in payload} | payload


def _invalid(name: str, error: Any) -> StepError:
    if type(error).__name__ != "ValidationError" or not hasattr(error, "errors"):
        return StepError(f"{name} is not valid: {error}.", field=name, code="invalid_value")
    first = error.errors()[0]
    place = ".".join(map(str, [name, *first["loc"]]))
    return StepError(f"{place} is not valid: {first['msg']}.", field=name, code="invalid_value")
