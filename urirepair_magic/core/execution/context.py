"""One execution of a flow: the context that a loop gives it, and the report that it leaves, where all is redacted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from urirepair_magic.core.document.flow import Step
from urirepair_magic.core.document.problem import UNKNOWN_HINT, Problem
from urirepair_magic.core.execution.sending import Sender
from urirepair_magic.core.execution.wording import Wording
from urirepair_magic.core.records.approval import Code, Scope
from urirepair_magic.core.records.attempt import StepRecord, StepStatus
from urirepair_magic.core.records.journal import LOST, Entry, Journal
from urirepair_magic.core.records.recordings import ModelCall
from urirepair_magic.core.records.values import to_json
from urirepair_magic.core.redaction import Redactor
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.pictures import urgency
from urirepair_magic.core.routes.space import Policy
from urirepair_magic.core.settings import Settings
from urirepair_magic.core.workspace import Workspace

INTERRUPTED = Problem(code="interrupted", message="The run was interrupted.")
_MOST_PICTURES = 200
_LONGEST_MESSAGE = 2000

Twins = Callable[[CheckedStep, Entry], bool]
"""Whether the flow that sent a finished command had this step as well, so that two equal commands were meant."""
Resembles = Callable[[CheckedStep, Callable[[], Any]], Entry | None]
"""The finished command that a planner's call, with this payload, may repeat in other words."""


@dataclass(frozen=True)
class CacheSettings:
    workspace: Workspace
    most_bytes: int
    model: tuple[str | None, ...]
    """All that decides who answers an `llm://` step."""
    asks_anew: bool = False
    """Whether the run was once told to be fresh, so that a model's earlier answers are not wanted."""


@dataclass(kw_only=True)
class Context:
    """All that one execution of a flow is given."""

    policy: Policy
    workspace: Workspace
    sender: Sender
    redact: Redactor
    settings: Settings
    journal: Journal = field(default_factory=Journal)
    attempt: int = 0
    jobs: int = 1
    chosen_jobs: int | None = None
    approved: Scope = field(default_factory=Scope)
    approved_code: Code = field(default_factory=dict)
    chosen_by_planner: Mapping[str, Any] = field(default_factory=dict)
    assume_done: bool = False
    fresh: bool = False
    cache: CacheSettings | None = None
    trusts_seen_results: bool = False
    """Whether a person or an agent has just seen the results, so that what cannot be watched is not read again."""
    are_twins: Twins = lambda step, entry: True
    resembles: Resembles = lambda step, payload: None
    heeds_remarks: bool = False
    """Whether a command waits once a result has a remark, as it does in a flow that no person wrote."""


class Report:
    def __init__(self, flow: CheckedFlow, status: StepStatus, redact: Redactor) -> None:
        self.steps: dict[str, StepRecord] = {}
        for step in flow.steps:
            volatile = step.route.volatile or any(self.steps[name].volatile for name in step.needs)
            self.steps[step.id] = StepRecord(step.id, step.route.uri, status, step.needs, volatile=volatile)
        self.results: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.calls: list[ModelCall] = []
        self.exception: BaseException | None = None
        self.stuck = False
        self.redact = redact
        self.wording = Wording(flow, self.results, redact)
        self._preview_size = 4000 if len(flow.steps) <= 100 else 300

    def result(self, name: str, value: Any, pictures: Sequence[dict[str, Any]], doubts: int = 0) -> None:
        record = self.steps[name]
        record.doubts = doubts
        if doubts:
            message = "1 field is doubtful." if doubts == 1 else f"{doubts:,} fields are doubtful."
            self.warnings.append(Problem(code="unsure", message=message, step=name))
        if value is not LOST:
            self.results[name] = value
            record.preview = to_json(value, self.redact, size=self._preview_size, rows=10)
        self.pictures(name, pictures)

    def leave_out(self, name: str, reason: str) -> None:
        self.steps[name].status, self.steps[name].left_out = "skipped", self.shortened(reason)

    def pictures(self, name: str, pictures: Sequence[dict[str, Any]]) -> None:
        if len(pictures) > _MOST_PICTURES:
            pictures = sorted(pictures, key=urgency)
        if pictures:
            self.steps[name].pictures = self.redact(list(pictures[:_MOST_PICTURES]))

    def failure(self, step: Step, error: StepError, item: str | None = None) -> None:
        code, message, hint = error.code, self.shortened(error.message), error.hint
        if error.unanswered:
            code, hint = "outcome_unknown", UNKNOWN_HINT
        message = f"{item}: {message}" if item else message
        problem = step.problem(code, message, hint and self.shortened(hint), field=error.field, within=error.line)
        self.problems.append(replace(problem, kind=error.kind, word=error.word, candidates=error.candidates))
        self.wording.add_failure(step.id, error)
        self.exception = self.exception or error.__cause__
        self.stuck = self.stuck or error.stuck

    def spent(self, calls: Sequence[ModelCall]) -> None:
        self.calls += [call.masked(self.redact) for call in calls]

    def shortened(self, text: str) -> str:
        return str(to_json(text, self.redact, size=_LONGEST_MESSAGE))
