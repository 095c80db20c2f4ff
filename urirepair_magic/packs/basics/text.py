"""`text://`: filling a template, since flows themselves have no templating."""

import json
import re
from typing import Annotated, Any

from urirepair_magic.core.document.spelling import near_matches
from urirepair_magic.core.records.values import is_missing
from urirepair_magic.core.routes.fields import MAX_CHARACTERS, AnyValue, result, text_field, whole_json
from urirepair_magic.core.routes.marks import builtin
from urirepair_magic.core.routes.outcome import Outcome, StepError

Filled = Annotated[dict[str, str] | Outcome, result(text=text_field("The template with its slots filled."))]

_SLOT = r"\{(?P<name>[^\W\d][\w-]*)(?P<more>[.\[!:][^{}\s]+)?\}"
_NUMBER_FORMAT = re.compile(r":(,|,?\.\d[f%])")


class Text:
    @builtin(
        "text://host/template/query/format",
        name="format_text",
        template_field="template",
        keywords=("format", "template", "fill", "compose", "join", "sformatuj", "szablon", "wypełnij", "połącz"),
    )
    def format(self, /, template: str, **values: AnyValue) -> Filled:
        """Fill the {name} slots of a template from the other fields.

        Args:
            template: Text with slots, such as "Total: {total}".
        """
        # Doubled braces are escapes, as in Python. JSON, which has }} but never {{, stays as it is.
        slots = re.compile(r"\{\{|\}\}|" + _SLOT if "{{" in template else _SLOT)
        room = MAX_CHARACTERS

        def fill(slot: re.Match[str]) -> str:
            nonlocal room
            text = _slot_text(slot, values) if slot["name"] else slot[0][0]
            if (room := room - len(text)) < 0:
                message = f"The values take more than {MAX_CHARACTERS:,} characters."
                raise StepError(message, "Pass smaller ones.", field="template", code="limit")
            return text

        filled = {"text": slots.sub(fill, template)}
        names = dict.fromkeys(slot["name"] for slot in slots.finditer(template) if slot["name"])
        if escaped := [name for name in values if name not in names and f"{{{{{name}}}}}" in template]:
            return Outcome(filled, f"{escaped[0]} was not filled in, as doubled braces are text. Use single ones.")
        missing = [name for name in names if values[name] is None or is_missing(values[name])]
        return Outcome(filled, f"The text has null for {', '.join(missing)}, which is missing.") if missing else filled


def _slot_text(slot: re.Match[str], values: dict[str, Any]) -> str:
    name = slot["name"]
    if slot["more"] and not _NUMBER_FORMAT.fullmatch(slot["more"]):
        hint = f"Write {{{name}}}, and pick the part in {name}_from. Double the braces to keep them as text."
        raise StepError(f"{slot[0]} is not a plain slot.", hint, field="template")
    if name not in values:
        near = near_matches(name, values)
        hint = f"Did you mean {near[0]}?" if near else f"Add the field {name} or {name}_from."
        raise StepError(f"The slot {name!r} has no value.", hint, field="template").among(name, values)
    value = whole_json(values[name], name)
    if slot["more"]:
        if type(value) not in (int, float):
            message = f"{slot[0]} formats a number, and {name} is not one."
            raise StepError(message, f"Write {{{name}}}.", field="template")
        return format(value, slot["more"][1:])
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
