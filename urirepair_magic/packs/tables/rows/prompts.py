"""A prompt with `{column}` slots, filled from each row. Braces around anything but a name stay, as those of JSON do."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime, time
from typing import Any

import pandas as pd

from urirepair_magic.core.document.spelling import near_matches
from urirepair_magic.core.records.values import is_missing
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.frames import no_such

_BRACES = re.compile(r"\{\{(?P<doubled>[^{}\n]*)\}\}|\{(?P<single>[^{}\n]+)\}")
_NAME = re.compile(r"\w[\w .-]*")
_OTHER_WAYS = re.compile(r"(?:(?:item|row|input)(?:\.|\[['\"]))?(.+?)(?:['\"]\])?(?:[:!|].*)?")
"""How a column is written in a `for_each`, an f-string or a Jinja template."""


class Template:
    """Raises `StepError` for a slot that is not a column. Doubled braces stand for single ones."""

    def __init__(self, text: str, columns: Collection[str]) -> None:
        self._texts, self.slots = [""], list[str]()
        end = 0
        for found in _BRACES.finditer(text):
            self._texts[-1] += text[end : found.start()]
            inner, end = found["single"] or found["doubled"], found.end()
            if found["single"] and (name := next((one for one in (inner, inner.strip()) if one in columns), None)):
                self.slots.append(name)
                self._texts.append("")
                continue
            meant = _OTHER_WAYS.fullmatch(inner.strip())
            if meant and meant[1].strip() in columns:
                message = f"{found[0]} is not how a column is written here."
                raise StepError(message, f"Write {{{meant[1].strip()}}}.", "prompt", "invalid_value")
            if found["single"] and _NAME.fullmatch(inner.strip()):
                raise no_such("column", inner.strip(), columns, "prompt")
            if found["single"] and (name := _column_in(inner, columns)):
                hint = f"Write {{{name}}}, and work out any other value as a column first. As text, double the braces."
                raise StepError(f"{found[0]} would be sent as it stands.", hint, "prompt", "invalid_value")
            self._texts[-1] += f"{{{inner}}}"
        self._texts[-1] += text[end:]

    def filled(self, frame: pd.DataFrame) -> Iterator[str | None]:
        """None for a row that lacks a value, or has only blanks."""
        if not self.slots:
            yield from [self._texts[0]] * len(frame)
        for values in zip(*(map(_text, frame[name].array) for name in self.slots), strict=True):
            texts = [value for value in values if value is not None]
            if len(texts) < len(values) or not "".join(texts).strip():
                yield None
            else:
                yield "".join(part + text for part, text in zip(self._texts, [*texts, ""], strict=True))


def _column_in(inner: str, columns: Collection[str]) -> str | None:
    """The column that braces such as `{text[:200]}` or `{Price ($)}` were meant for. JSON starts with a quote."""
    names = [name for name in columns if re.search(rf"(?<!\w){re.escape(name.strip())}(?!\w)", inner) and name.strip()]
    return None if inner.lstrip()[:1] in "\"'" else next(iter(near_matches(inner, columns, 0.8) or names), None)


def _text(value: Any) -> str | None:
    """A whole number reads the same once a missing value has made floats of its column."""
    if isinstance(value, str):
        return value
    if value is None or is_missing(value):
        return None
    if isinstance(value, datetime) and value.timetz() == time():
        return value.date().isoformat()
    if pd.api.types.is_float(value):
        return str(value).removesuffix(".0")
    return str(value.tolist() if getattr(value, "ndim", 0) else value)  # An array's own text leaves out its middle.
