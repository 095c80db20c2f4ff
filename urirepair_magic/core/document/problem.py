"""The one record of what is wrong, shared by the card, the repair prompt and the JSON."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal[
    "repeated_key",
    "misspelt_key",
    "ignored_option",
    "repeated_id",
    "condition",
    "whole_result",
    "verdict",
    "inner_flow",
    "shadowed_input",
    "refusal",
    "bad_request",
    "budget",
]
"""The cases within a code that code has to tell apart, so that it never reads a message's English."""
UNKNOWN_HINT = "It may have taken effect, so look. Approving sends it again, and --assume-done goes on without it."
LASTING_WARNINGS = ("changed_subject", "may_repeat")
"""The codes of the warnings that later attempts keep."""
_AMBER = (*LASTING_WARNINGS, "ignored_key", "literal")
_PUBLIC = ("code", "message", "step", "uri", "field", "line", "hint")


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
    kind: Kind | None = dataclasses.field(default=None, compare=False, repr=False)
    word: str | None = dataclasses.field(default=None, compare=False, repr=False)
    """A name that was not found, such as a column's."""
    candidates: tuple[str, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """The real names near `word`."""

    @property
    def with_hint(self) -> str:
        return f"{self.message} {self.hint or ''}".strip()

    @property
    def needs_checking(self) -> bool:
        """Whether it is a warning that the result may not be what was meant."""
        return self.code in _AMBER or self.kind == "ignored_option"

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PUBLIC}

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


def dropped_step(message: str, uri: str | None, step: str | None = None) -> Problem:
    return Problem(code="dropped_step", message=message, hint="Mend the step, and keep it.", step=step, uri=uri)
