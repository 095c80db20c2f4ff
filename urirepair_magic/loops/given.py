"""Telling a value that the person or a result gave from one that a planner made up or reworded."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

from urirepair_magic.document.spelling import slips

_ADDRESS = re.compile(r"\S*[@#/\d]\S*")


class Given:
    """The values that some texts give. `texts` is called only if a value is asked about."""

    def __init__(self, texts: Callable[[], Iterable[str]]) -> None:
        self._texts = texts
        self._answers: dict[str, bool] = {}

    def has(self, value: str) -> bool:
        """Whether the texts have these words, in this order."""
        if value not in self._answers:
            words = words_of(value)
            self._answers[value] = bool(words) and f" {' '.join(words)} " in self._text
        return self._answers[value]

    def tells_apart(self, one: Mapping[str, str], other: Mapping[str, str]) -> bool:
        """Whether the texts give a value of `one` that sets it apart from `other`. Both are as `leaves` has them."""
        return any(self._sets_apart(one[field], other[field]) for field in one.keys() & other.keys())

    def _sets_apart(self, value: str, other: str) -> bool:
        """Each needs a word of its own, as "Hi!" has not beside "Hi". Wording that nobody gave may only be reworded."""
        ours, theirs = set(words_of(value)), set(words_of(other))
        if ours <= theirs or theirs <= ours:
            return False
        return self._gives(value, ours - theirs) and (
            self._gives(other, theirs - ours) or bool(_ADDRESS.fullmatch(other))
        )

    def _gives(self, value: str, own_words: set[str]) -> bool:
        """Beside ann@example.org, "Bob" gives bob@example.org."""
        return self.has(value) or (len(value.split()) == 1 and all(map(self.has, own_words)))

    @cached_property
    def _text(self) -> str:
        return " | ".join(f" {' '.join(_words(text))} " for text in self._texts())


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.casefold()))


words_of = lru_cache(maxsize=50_000)(_words)


def is_respelling(old: str, new: str) -> bool:
    """Whether one value only completes, trims or corrects the other, as bob@example.org does bob."""
    before, after = words_of(old), words_of(new)
    if not (before and after):
        return False
    is_slip = [*filter(str.isdigit, old)] == [*filter(str.isdigit, new)] and slips("".join(before), "".join(after)) < 2
    return {*before} <= {*after} or {*after} <= {*before} or is_slip


def leaves(data: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each scalar of some JSON data as text, with its dotted path."""
    if isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(part, f"{path}.{key}" if path else str(key))
    elif data is not None:
        yield path, str(data)
