"""One attempt of a run, and what became of each of its steps."""

from dataclasses import dataclass, field
from typing import Any, Literal

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.records.recordings import ModelCall

StepStatus = Literal["planned", "done", "reused", "failed", "skipped", "unknown"]


@dataclass
class StepRecord:
    """What became of one step in one attempt. All of it is redacted JSON."""

    id: str
    uri: str
    status: StepStatus
    needs: list[str] = field(default_factory=list)
    degraded: str | None = None
    preview: Any = None
    outline: Any = None
    """In a loop that observes: the preview, less what a planner may see only if values are shared."""
    volatile: bool = False
    items: dict[str, int] | None = None
    """For `for_each`: how many items there are of each status, and how many an interrupt has `left`."""
    pictures: list[dict[str, Any]] = field(default_factory=list)
    left_out: str | None = None
    """Why a `when` has skipped it. A step that is skipped for any other reason leaves the run unfinished."""
    seconds: float | None = field(default=None, compare=False)
    cache: str | None = None
    """With the cache on, a sentence that says the result came from there, or why the step ran."""
    doubts: int = 0
    """How many fields of its result a person should check."""
    estimate: dict[str, Any] | None = None
    """For a model's step that has not run: its `model`, `calls`, `recorded` answers, first `prompt` and `dollars`."""

    @property
    def copies(self) -> list[list[str]]:
        """The names of the scans that have the same content, and so would count twice."""
        names: dict[str, list[str]] = {}
        for picture in self.pictures:
            if picture.get("fields") and picture["name"] not in names.setdefault(picture["key"], []):
                names[picture["key"]].append(picture["name"])
        return [same for same in names.values() if len(same) > 1]

    @property
    def is_open(self) -> bool:
        """Whether its turn is still to come, or its end is unknown."""
        return self.status in ("planned", "skipped", "unknown") and not self.left_out

    @property
    def was_cut_short(self) -> bool:
        """Whether an interrupt came while it had items to do."""
        return self.items is not None and "left" in self.items

    @property
    def from_cache(self) -> bool:
        return self.status == "reused" and self.cache is not None

    @property
    def was_tried(self) -> bool:
        """Whether this attempt, and no earlier one, brought its result or its failure."""
        return self.status in ("done", "failed", "unknown") or self.from_cache

    @property
    def went_well(self) -> bool:
        return self.status in ("done", "reused") or bool(self.left_out)


@dataclass(kw_only=True)
class Attempt:
    """One proposal and what came of it."""

    attempt: int = 0
    by: str
    yaml: str = ""
    ok: bool = False
    problems: list[Problem] = field(default_factory=list)
    steps: list[StepRecord] = field(default_factory=list)
    observed: Any = None
    outline: Any = None
    """What a planner is shown of what a probe observed."""
    steady: Any = None
    """What was observed, less the volatile results. Recordings are keyed on it."""
    calls: list[ModelCall] = field(default_factory=list)
    replayed: bool = False
    """Whether the proposal came from a recording."""
    action: dict[str, Any] | None = None
    """In the agent and patch loops, what the planner chose."""
    patch: dict[str, Any] | None = None
    """In the patch loop, the draft as this round left it, and the round's tool calls."""
    stuck: bool = False
    """Whether it failed in a way that no other plan can mend."""
    questions: list[Problem] = field(default_factory=list)
    """What a fix has guessed, or a plan has changed beyond its rights. Nothing runs until a person approves."""
    stamps: dict[str, str] | None = None
    """Stamps of the code, variables and files, as an unfinished execution left them."""
    inlined: str | None = None
    """If the flow has inner flows: the same flow with their steps written out, as they were then."""
    seconds: float = field(default=0.0, compare=False)
    """How long its steps took to run."""
    understood: str | None = None
    """How one of our own planners read the goal, in a sentence."""
    unsure: str | None = None
    """The words that it did not read, and what it guessed."""
    own_guess: str | None = None
    """What a model has said that it guessed, in this plan or one that it changes."""
    wording: list[str] = field(default_factory=list)
    """The words of its problems that are known to be no values."""
    promised: list[dict[str, Any]] = field(default_factory=list)
    """In the agent loop, the commands that a whole flow had after the step that became this action."""

    @property
    def whole_yaml(self) -> str:
        return self.inlined or self.yaml

    @property
    def executed(self) -> bool:
        return any(step.status not in ("planned", "skipped") or step.was_cut_short for step in self.steps)

    @property
    def authored(self) -> bool:
        return self.by in ("author", "fixes")

    def has(self, *codes: str) -> bool:
        return any(problem.code in codes for problem in self.problems)

    def to_dict(self) -> dict[str, Any]:
        return {
            "attempt": self.attempt,
            "ok": self.ok,
            "by": self.by,
            "yaml": self.yaml,
            "problems": [problem.to_dict() for problem in self.problems],
            "observed": self.observed,
            "steps": [
                {"id": step.id, "uri": step.uri, "status": step.status, "degraded": step.degraded}
                for step in self.steps
            ],
        }
