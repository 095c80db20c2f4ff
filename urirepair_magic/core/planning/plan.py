"""A plan, the proposal that brings it to a loop, and what a pack's planner is given and does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.planning.request import Planner, PlanRequest
from urirepair_magic.core.records.recordings import ModelCall
from urirepair_magic.core.routes.space import Policy
from urirepair_magic.core.routes.variables import Variables
from urirepair_magic.core.workspace import Workspace

if TYPE_CHECKING:
    from urirepair_magic.core.llm.base import Model

NAMED = "named"
"""Among the `facts_behind` a flow, that of something in the data which the goal names."""
RESERVED_NAMES = ("author", "fixes", "client")
"""Whoever is recorded under these names has rights that no planner may borrow."""


class Plan(dict[str, Any]):
    """The flow, as any planner may answer it.

    Attributes:
        understood: What the flow does, in a sentence that a person can hold against their goal.
        unread: The meaningful words of the goal, as typed, that the flow does not account for.
        guesses: A sentence for each choice that the goal's words left open.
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


def reading_of(answer: Any) -> dict[str, Any]:
    said = {"understood": answer.understood, "unsure": answer.unsure} if isinstance(answer, Plan) else {}
    return {name: text for name, text in said.items() if text}


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A planner's answer, or the problems that kept it from giving one."""

    by: str
    answer: Any = None
    problems: list[Problem] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    replayed: bool = False
    notice: Problem | None = None
    exception: BaseException | None = None
    understood: str | None = None
    unsure: str | None = None
    own_guess: str | None = None
    """The part of `unsure` that a model gave, and that code cannot work out again."""


@dataclass(frozen=True)
class Surroundings:
    """What code may look at as it plans. It stays out of the request, which a planner may send anywhere."""

    goal: str
    variables: Variables
    policy: Policy
    workspace: Workspace


class SetupError(ProblemError):
    """A refusal that the person can lift without rewording the goal, so that no recording may keep it."""


class CodePlanner:
    """A pack's planner overrides what it knows better, and leaves the rest to the one `below` it."""

    def __init__(self, below: "CodePlanner | None" = None) -> None:
        self.below = below

    def plan(self, request: PlanRequest) -> dict[str, Any]:
        """Lay out the steps. Raises `ProblemError`."""
        if self.below is None:
            raise ProblemError(Problem(code="no_route", message="No pack can plan this goal without a capable model."))
        return self.below.plan(request)

    def ask(self, request: PlanRequest, model: "Model") -> dict[str, Any] | str | None:
        """A plan for which the model wrote only what code could not. None if no pack knows such a way to this goal."""
        return self.below.ask(request, model) if self.below else None

    def for_model(self, request: PlanRequest, *, share_values: bool) -> PlanRequest:
        """The request, with what a model should know of the data that the goal is about."""
        return self.below.for_model(request, share_values=share_values) if self.below else request

    def facts_behind(self, flow: str | None) -> dict[str, str]:
        """What a model's flow rests on in the data, such as a column's kind. With no flow, all that a refusal may."""
        return self.below.facts_behind(flow) if self.below else {}

    def guesses_on(self, flow: str, goals: Sequence[str]) -> list[str]:
        """What the data gives reason to check in a model's flow. Both methods get only its steps' texts."""
        return self.below.guesses_on(flow, goals) if self.below else []

    def supervise(self, request: PlanRequest, planner: Planner) -> Any:
        """Ask any of our planners, a model's too. A pack may prepare the request, and refuse the answer."""
        return self.below.supervise(request, planner) if self.below else planner(request)

    def only_asks(self, goal: str) -> bool:
        """Whether the goal may give no order at all, so that no file may be replaced for it unasked."""
        return self.below is None or self.below.only_asks(goal)
