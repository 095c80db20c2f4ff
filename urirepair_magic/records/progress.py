"""News of a run that is going on. One callback hears it all."""

from collections.abc import Callable
from typing import Literal, NamedTuple


class Progress(NamedTuple):
    kind: Literal["plan", "step", "item"]
    """A planner is being asked, a step starts, or an item of a `for_each` has ended."""
    label: str
    """The planner's name, or the step's id."""
    done: int = 0
    total: int = 0


Listener = Callable[[Progress], None]
