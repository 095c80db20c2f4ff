"""Values as the words of a chart: short, distinct, and never read as a formula."""

from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import pandas as pd

_LONGEST = 32


def as_labels(column: Any) -> Any:
    """Each value as text. A whole number has no .0, and a day has no time."""
    held = pd.api.types.infer_dtype(column)
    present = column.dropna()
    texts = present.astype(str)
    if held in ("floating", "mixed-integer-float"):
        texts = texts.str.removesuffix(".0")
    elif held in ("datetime64", "datetime") and texts.str.fullmatch(r".{10}( 00:00:00([-+].*)?)?").all():
        texts = texts.str[:10]
    return texts.replace("", "(empty)").reindex(column.index, fill_value="(missing)")


def shortened(labels: Sequence[str]) -> list[str]:
    """The labels cut to a readable length, where those that differ still do."""
    by_start = defaultdict(set)
    for label in labels:
        if len(label) > _LONGEST:
            by_start[label[: _LONGEST - 1]].add(label)
    short = {}
    for start, alike in by_start.items():
        if len(alike) == 1:
            short[alike.pop()] = f"{start}…"
            continue
        shared = len(commonprefix(list(alike)))
        cut = {label: f"{label[:12]}…{_clipped(label[shared - 8 :], _LONGEST - 13)}" for label in alike}
        short |= cut
    owners = defaultdict(set)
    for label in labels:
        owners[short.get(label, label)].add(label)
    return [
        literal(short[label] if len(owners[short.get(label, "")]) == 1 and label in short else label)
        for label in labels
    ]


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def literal(text: str) -> str:
    """The text with its dollar signs escaped, since matplotlib reads a formula between two of them."""
    return text.replace("$", r"\$")
