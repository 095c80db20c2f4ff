"""What a planner is asked, and what it may answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.routes.route import Route


@dataclass(frozen=True, kw_only=True)
class PlanRequest:
    """All that a planner may know. Unless values are shared, an error has none, and a table has only its shape.

    Attributes:
        goal: The goal as typed or, for a written flow, its task.
        loop: "repair", "agent" or "patch".
        routes: The routes that are not denied.
        previous: The last flow, as YAML.
        problems: What was wrong with it.
        observation: What the goal's probe saw, the last action's result, or the last patch's answer.
        history: What has happened so far, oldest first. In the repair and agent loops, each step that ran, as
            `{id, uri, payload, status}`, with `result` or `error` where the loop observes. In the patch loop,
            each tool call, as `{tool, arguments, answer}`.
        variables: The variables that a plan may read as `vars.NAME`: for each, `{type}`, and a table's `columns`.
        tables: For our own planners, by `vars.NAME` or a file's path: the columns' `types`, the values that the goal
            `matches` and, if the user shares them, `samples`.
        edit: If the goal is a change to an earlier flow: that `flow`, as YAML, and the `goals` that led to it.
        images: The pictures in the last observation, as PNG or JPEG bytes.
    """

    goal: str
    loop: str = "repair"
    routes: Sequence[Route] = ()
    previous: str | None = None
    problems: Sequence[Problem] = ()
    observation: Any = None
    history: Sequence[Mapping[str, Any]] = ()
    variables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    edit: Mapping[str, Any] | None = None
    images: Sequence[bytes] = field(default=(), repr=False)

    @property
    def each_goal(self) -> list[str]:
        """The goal, after those of the flow that it edits."""
        return [*(self.edit["goals"] if self.edit else ()), self.goal]

    @property
    def goals(self) -> str:
        return "; ".join(self.each_goal)

    @property
    def has_failed_step(self) -> bool:
        """Whether a problem is about a step of the previous flow, which is then to be mended and not planned anew."""
        failed = {problem.step for problem in self.problems}
        return any(step.id in failed for step in load(self.previous or "").steps)


Planner = Callable[[PlanRequest], Any]
"""Answers with a flow, as YAML text or a dict, or raises `ProblemError`.

In the agent loop it may also answer `{uri, payload}` or `{done: true, reason}`; in the patch loop, a list of
operations or `{tool_calls: [{name, arguments}]}`.
"""


class Result(NamedTuple):
    """What a loop has observed, as a card shows it, and with no table's values."""

    whole: Any
    outline: Any
