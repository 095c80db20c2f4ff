"""A flow that code has laid out, with how it read the goal."""

from collections.abc import Iterable, Mapping
from typing import Any


class Plan(dict[str, Any]):
    """The flow, as any planner may answer it.

    Attributes:
        understood: What the flow does, in a sentence that a person can hold against their goal.
        unread: The meaningful words of the goal, as typed, that the flow does not account for.
        guesses: A sentence for each choice that the goal's words did not settle.
        needed_model: False if code made it alone, though a model was at hand.
    """

    def __init__(
        self, flow: Mapping[str, Any], understood: str = "", unread: Iterable[str] = (), guesses: Iterable[str] = ()
    ) -> None:
        super().__init__(flow)
        self.understood, self.needed_model = understood, True
        self.unread, self.guesses = tuple(dict.fromkeys(unread)), tuple(dict.fromkeys(guesses))

    @property
    def unsure(self) -> str:
        """Why a person should check it. Empty if there is no reason to."""
        words = ", ".join(f"“{words}”" for words in self.unread)
        return " ".join([f"These words were not read: {words}.", *self.guesses] if words else self.guesses)
