"""What the next plan has to answer to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from urirepair_magic.document.flow import Flow, Step


@dataclass(frozen=True, kw_only=True)
class Past:
    flow: Flow = field(default_factory=Flow)
    authored: bool = False
    """Whether a person wrote the flow that it grew from."""
    failing: Mapping[str, Collection[str]] = field(default_factory=dict)
    """The steps with a problem, and the fields that it names."""
    finished: Collection[str] = ()
    effects: Collection[str] = ()
    """The steps of which a command, or at least one item, has finished."""
    owed: Sequence[str] = ()
    """The routes of the commands that failed and have not succeeded since."""
    is_over: bool = False
    """Whether the last flow ran to its end without meeting the goal, so that the next one is new work."""

    def routes_of(self, step: Step) -> tuple[str, ...]:
        """A finished command may have gone out by its fallback."""
        return (step.uri, step.fallback) if step.fallback and step.id in self.effects else (step.uri,)
