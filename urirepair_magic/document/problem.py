"""The one record of what is wrong, shared by the card, the repair prompt and the JSON."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One thing that is wrong with a flow, where it is, and what to do about it."""

    code: str
    message: str
    step: str | None = None
    uri: str | None = None
    field: str | None = None
    line: int | None = None
    hint: str | None = None

    @property
    def with_hint(self) -> str:
        return f"{self.message} {self.hint or ''}".strip()

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __str__(self) -> str:
        place = "".join(f"{word} {value}: " for word, value in (("line", self.line), ("step", self.step)) if value)
        return f"{place}{self.message}" + (f" {self.hint}" if self.hint else "")


class ProblemError(Exception):
    """Carries problems up to the loop, which records them in the run."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return " ".join(map(str, self.problems))


class UsageError(ValueError):
    """The caller asked for something that cannot be started, so there is no run to hold a problem."""


def near_matches(word: str, choices: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """Up to three choices that look like `word`, best first, whatever their case."""
    by_folded = {choice.casefold(): choice for choice in choices}
    return [by_folded[match] for match in get_close_matches(word[:200].casefold(), by_folded, 3, cutoff)]


def suggest(word: str, choices: Iterable[str], plural: str) -> str:
    """A hint that offers the nearest choice or, failing that, lists the first few."""
    names = list(choices)
    if matches := near_matches(word, names):
        return f"Did you mean {matches[0]}?"
    if not names:
        return f"There are no {plural}."
    return f"The {plural} are: {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"
