"""What the user said on starting a run: its rights, and its flags."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Rights:
    """What the user allowed. No planner adds to it."""

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    defaults: bool = True
    """Whether the built-in note and log routes are granted."""
    variables: tuple[str, ...] = ()
    """The variables, or dotted paths into them, that a plan may read."""
    models: tuple[str, ...] = ()
    only_queries: bool = False
    """Whether the run is a question, to which no command is on offer."""


@dataclass(frozen=True, kw_only=True)
class Flags:
    """How a run was started, so that it can go on in the same way."""

    execute: bool = False
    repairs: bool = False
    """Whether the user has asked for repairs, and not only for the flow to be run."""
    loop: str = "repair"
    jobs: int | None = None
    tries: int | None = None
    planner: str | None = None
    model: str | None = None
    base_url: str | None = None
    sources: tuple[str, ...] = ()
    registry: str | None = None
    verify: dict[str, str] | None = None
    """The probe: `{flow: YAML}` or `{function: name}`."""
    variables: dict[str, Any] = field(default_factory=dict)
    """The given variables that JSON can hold exactly."""
    passed: tuple[str, ...] = ()
    """The names of all the given variables."""
    values_read: dict[str, str] = field(default_factory=dict)
    """The short variables that its flow read whole, the notebook's own too, as JSON. They serve only to repeat it."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that shaped its results, whether a flag, `%config` or the environment gave them. Also only to repeat it."""
    file: str | None = None
    """The flow's file, from which its inner flows are found."""
    cache: bool = False
    share_values: bool = False
    budget: float | None = None
    last_budget: float | None = None
    """That of the settings. It holds where a run goes on under settings that have none."""
    fresh: bool = False
    """Whether it has been told to replay nothing. That lasts, so that no old answer fills in for a failed one."""
    edit: dict[str, Any] | None = None
    """If the goal is a change to an earlier run: its `flow`, as YAML, and the `goals` that led to it."""
    earlier_guess: str | None = None
    """The `own_guess` of that run's plan."""
    sent_before: list[list[Any]] = field(default_factory=list)
    """The URI and the payload of each command that the runs before such a change have sent."""
    notebook: str | None = None
    """The notebook that last worked on it, if its server said which."""
    workflow: str | None = None
    """The stored workflow that a client of the server ran."""
