"""A run: all the work on one goal or flow."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from urirepair_magic.core.document.dump import dump
from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem, UsageError
from urirepair_magic.core.records import usage
from urirepair_magic.core.records.approval import Approval
from urirepair_magic.core.records.attempt import Attempt, StepRecord
from urirepair_magic.core.records.content import text_digest
from urirepair_magic.core.records.flags import Flags, Rights
from urirepair_magic.core.records.journal import Journal
from urirepair_magic.core.records.values import to_json
from urirepair_magic.core.redaction import MASK, Redactor

if TYPE_CHECKING:
    from urirepair_magic.core.records.results import SavedResults

JSON_FORMAT = 1
"""The version of `Run.to_dict`. A saved run has a format of its own."""
RunStatus = Literal["planned", "done", "failed", "needs_approval", "interrupted"]


@dataclass
class Live:
    """What a run needs and no file can hold. All its copies in one process share it."""

    newest: "Run | None" = None
    flows: dict[int, Flow] = field(default_factory=dict)
    """Each attempt's flow by its number, with the secrets that the record hides."""
    variables: dict[str, Any] = field(default_factory=dict)
    probe: Any = None
    out: str | None = None
    """The notebook's name for the run."""
    answer_name: str | None = None
    """The name that `NAME = %ask …` was to bind. It gets the answer when the run is done."""
    follow_ups: dict[str, str] = field(default_factory=dict)
    """For each cell with a follow-up that has led to it, the execution in which that was asked."""
    origin: Any = None
    """The `%%flow` cell that it began in."""
    flags: list[Mapping[str, Any]] = field(default_factory=list)
    """The flags of each magic call on this run, as they were typed."""
    is_trial: bool = False
    """Whether it is one of an evaluation's, which can be read but cannot go on."""


def _new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"


@dataclass(kw_only=True, repr=False, eq=False)
class Run:
    """The outcome of checking, running or repairing a flow.

    `results` maps each finished step's id to the handler's own object, and `exception` is what a handler raised.
    A run that was read from the disk has what was kept of them.
    """

    id: str = field(default_factory=_new_id)
    goal: str = ""
    status: RunStatus = "interrupted"
    reason: str | None = None
    flow: dict[str, Any] = field(default_factory=lambda: {"task": {}, "steps": []})
    inputs: dict[str, Any] = field(default_factory=dict)
    """The values of the flow's inputs and of the other scalar variables that it reads, as redacted JSON."""
    attempts: list[Attempt] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)
    exception: BaseException | None = None
    frames: str | None = None
    """The traceback of `exception`, from the handler down."""
    approval: Approval = field(default_factory=Approval)
    grants: list[str] | None = None
    """The `allow:` that the flow needs in order to run again with the rights that the user gave."""
    rights: Rights = field(default_factory=Rights)
    flags: Flags = field(default_factory=Flags)
    started: float = field(default_factory=time.time)
    revision: int = 0
    earlier_names: tuple[str, ...] = ()
    """The names that the run had before it went on, which older cards still show."""
    journal: Journal = field(default_factory=Journal)
    live: Live = field(default_factory=Live)
    redact: Redactor = field(default_factory=Redactor)
    workspace: Path | None = None
    """The folder that it has written its files and notes to, in this process."""

    @property
    def ok(self) -> bool:
        return self.status in ("planned", "done")

    @property
    def problems(self) -> list[Problem]:
        return self.attempts[-1].problems if self.attempts else []

    @property
    def effects(self) -> list[dict[str, Any]]:
        """The commands that wait for approval, each as `{step, uri, payload}`, with the `values` of its references."""
        return self.approval.effects

    @property
    def has_sent(self) -> bool:
        """Whether any command has gone out, or may have."""
        return bool(self.journal.sent or self.journal.cut_off())

    @property
    def authored(self) -> bool:
        """Whether its flow is still a person's: no planner has had a hand in it."""
        return bool(self.attempts) and all(attempt.authored or not attempt.yaml for attempt in self.attempts)

    @property
    def reading(self) -> Attempt | None:
        """The attempt that says how the goal was read. It outlasts fixes, but not another planner's flow."""
        plans = [attempt for attempt in reversed(self.attempts) if attempt.yaml and not attempt.authored]
        for plan in plans:
            if plan.by != plans[0].by:
                break
            if plan.understood or plan.unsure:
                return plan
        return None

    @property
    def unsure(self) -> str | None:
        return self.reading.unsure if self.reading else None

    @property
    def steps(self) -> list[StepRecord]:
        """The steps of the last attempt that had any."""
        return next((attempt.steps for attempt in reversed(self.attempts) if attempt.steps), [])

    @property
    def answer(self) -> Any:
        """The last step's result. None unless the run is done."""
        steps = self.flow["steps"]
        return self.results.get(steps[-1]["id"]) if steps and self.status == "done" else None

    @property
    def saved_results(self) -> "SavedResults | None":
        """Its results, if some of them are to be read from its folder."""
        return None if isinstance(self.results, dict) else cast("SavedResults", self.results)

    @property
    def pictures(self) -> list[dict[str, Any]]:
        return [picture for step in self.steps for picture in step.pictures]

    @property
    def doubtful_fields(self) -> int:
        return sum(step.doubts for step in self.steps)

    @property
    def to_check(self) -> list[str]:
        """What a person should look at in the steps that have finished."""
        fields = self.doubtful_fields
        points = [f"{fields:,} doubtful field{'s' * (fields > 1)}"] if fields else []
        points += [f"{' and '.join(names)}, which are the same scan" for step in self.steps for names in step.copies]
        noted = dict.fromkeys(warning.step for warning in self.warnings if warning.needs_checking)
        points += [f"the note on step {name}" for name in noted]
        return points + [f"the remark on step {step.id}" for step in self.steps if step.degraded]

    @property
    def needs_checking(self) -> bool:
        """Whether a plain "Done" would claim too much."""
        return bool(self.unsure or self.to_check)

    @property
    def waits(self) -> bool:
        """Whether there is something to approve."""
        return self.status == "needs_approval" or (self.status == "interrupted" and bool(self.journal.cut_off()))

    @property
    def is_unfinished(self) -> bool:
        """Whether it is to be executed and has come to no ending: it has not started, goes on, or was cut short."""
        return self.status == "interrupted" or (self.status == "planned" and self.flags.execute)

    @property
    def can_assume_done(self) -> bool:
        asked = self.approval.asked
        return bool(asked.repeats or asked.waivers or (self.waits and self.journal.cut_off()))

    @property
    def takes_approval(self) -> bool:
        """Whether `--approve` or `--assume-done` has something to act on."""
        return self.waits or self.can_assume_done

    @property
    def plan_name(self) -> str:
        """A short name for the plan and the values that the card shows. It is the same whenever they are."""
        flow = next((attempt.whole_yaml for attempt in reversed(self.attempts) if attempt.yaml), "")
        shown = [*self.approval.asked.repeats.values(), *self.approval.asked.sends.values()]
        digests = [digest.partition(" ")[0] for values in shown for digest in values.values()]
        return text_digest(json.dumps([flow, self.effects, digests], sort_keys=True))[:8]

    @property
    def name(self) -> str:
        """A short name that cards show in place of the id, as it is the same for the same history. `--run` takes it."""
        started = [entry.key for entry in self.journal.cut_off()]
        flows = [attempt.whole_yaml for attempt in self.attempts]
        return text_digest(json.dumps([self.goal, self.inputs, flows, sorted([*self.journal.sent, *started])]))[:8]

    @property
    def seconds(self) -> float:
        return sum(attempt.seconds for attempt in self.attempts)

    @property
    def usage(self) -> dict[str, int]:
        """The calls that were made, and the tokens of all the answers, with those that were replayed."""
        return usage.usage([attempt.calls for attempt in self.attempts])

    @property
    def cost(self) -> float | None:
        """That of all the answers, in US dollars. None unless the price of every one is known."""
        return usage.cost([attempt.calls for attempt in self.attempts])

    @property
    def spent(self) -> dict[str, Any]:
        """As `usage`, with a `cost`, for only the calls that this run made."""
        return usage.spent([attempt.calls for attempt in self.attempts])

    @property
    def paid(self) -> float:
        """What counts against a budget: the known prices of the calls that it made."""
        return sum(call.cost or 0 for attempt in self.attempts for call in attempt.calls if not call.replayed)

    def to_dict(self) -> dict[str, Any]:
        saved = self.saved_results
        results, not_kept = (saved.unopened(), saved.not_kept()) if saved else (self.results, {})
        return {
            "format": JSON_FORMAT,
            "id": self.id,
            "ok": self.ok,
            "status": self.status,
            "goal": self.goal,
            "reason": self.reason,
            "flow": self.flow,
            "results": {step: to_json(value, self.redact) for step, value in results.items()},
            **({"not_kept": not_kept} if not_kept else {}),
            "problems": [problem.to_dict() for problem in self.problems],
            "warnings": [warning.to_dict() for warning in self.warnings],
            "attempts": [attempt.to_dict() for attempt in self.attempts],
            "usage": self.usage,
        }

    def to_yaml(self) -> str:
        """The flow, ready to keep: it carries the grants that the user gave, and needs no planner."""
        if not self.ok:
            raise UsageError(f"Only a flow that passed the check can be kept, and this run is {self.status}.")
        if self.approval.asked.code:  # In a cell or a file it would count as the person's own.
            raise UsageError("This flow has code that you have not approved. Read it and approve it, then keep it.")
        flow = load(self.flow)
        if MASK in flow.text:
            raise UsageError("This flow spells out a secret, so it is not kept. Use a hidden parameter or a variable.")
        return dump(replace(flow, allow=None if self.grants is None else tuple(self.grants)))

    def __repr__(self) -> str:
        count = len(self.attempts)
        return f"<Run {self.status} after {count} attempt{'' if count == 1 else 's'}: {self.goal!r}>"
