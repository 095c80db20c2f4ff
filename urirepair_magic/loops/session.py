"""What every loop shares: ask the planner, try a flow under the run's rights, and keep the record."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from urirepair_magic.document.flow import Flow
from urirepair_magic.document.load import load
from urirepair_magic.document.problem import Problem, ProblemError, UsageError
from urirepair_magic.document.references import PathError, Reference
from urirepair_magic.document.scalars import untyped
from urirepair_magic.execution.failures import user_frames
from urirepair_magic.execution.gate import waiting_effects
from urirepair_magic.execution.report import INTERRUPTED, Report
from urirepair_magic.execution.reuse import Reuse
from urirepair_magic.execution.runner import run_flow
from urirepair_magic.execution.sending import Sender
from urirepair_magic.loops.keeping import Keeper
from urirepair_magic.loops.rights import widened, with_authors
from urirepair_magic.planning.asking import Adviser, Proposal
from urirepair_magic.planning.request import PlanRequest
from urirepair_magic.records.progress import Listener, Progress
from urirepair_magic.records.run import Attempt, Run, RunStatus
from urirepair_magic.records.values import describe
from urirepair_magic.redaction import MASK
from urirepair_magic.routes.check import CheckedFlow, check
from urirepair_magic.routes.policy import Policy
from urirepair_magic.routes.space import ActionSpace
from urirepair_magic.routes.variables import Variables

_EXECUTOR_JOBS = 64
"""How much to keep in an executor's queue when `jobs` is not set."""


@dataclass(kw_only=True)
class Session:
    """One call's work on a run. A loop decides what to try next, and the session does the rest."""

    run: Run
    space: ActionSpace
    keeper: Keeper
    adviser: Adviser
    variables: Variables
    environment: Mapping[str, str]
    progress: Listener
    execute: bool
    executor: Executor | None = None
    local: Collection[str] = ()
    fresh: bool = False
    notices: list[Problem] = field(default_factory=list)

    @property
    def policy(self) -> Policy:
        return Policy(self.space, self.run.rights)

    @property
    def last(self) -> Attempt | None:
        return self.run.attempts[-1] if self.run.attempts else None

    @property
    def latest(self) -> Attempt | None:
        """The last attempt that has a flow."""
        return next((it for it in reversed(self.run.attempts) if it.yaml), None)

    @property
    def standing(self) -> Attempt | None:
        """The last flow that passed the check or, failing that, a person's. A refused plan never stands."""
        passed = next((it for it in reversed(self.run.attempts) if it.steps), None)
        return passed or next(reversed([*takewhile(lambda it: it.authored, self.run.attempts)]), None)

    @property
    def halted(self) -> bool:
        """Whether no plan can take the run further."""
        return bool(self.last and (self.last.stuck or self.run.status in ("needs_approval", "interrupted")))

    @property
    def readable(self) -> Variables:
        """A person's flow reads any variable, and a plan only those that it was given."""
        return self.variables if self.run.authored else self.variables.limited_to(self.run.rights.variables)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Save the run when the loop ends, or is interrupted."""
        with closing(self.keeper):
            try:
                yield
            except KeyboardInterrupt:
                self.refuse(Attempt(attempt=0, by=self.adviser.name, yaml="", stuck=True), [INTERRUPTED])
            self.run.warnings = [*dict.fromkeys(map(self._redacted, [*self.notices, *self.run.warnings]))]
            self.run.reason = self.run.redact(self.run.reason)
            self.keeper.save()

    def flow_of(self, attempt: Attempt) -> Flow:
        """An attempt's flow, with the secrets that its record hides."""
        if flow := self.run.live.flows.get(attempt.attempt):
            return flow
        if MASK in attempt.yaml:
            raise UsageError("This flow held a secret, which is never saved. Run it again from its cell or file.")
        return load(attempt.yaml)

    def ask(self, *, observed: Any = None, **request: Any) -> tuple[Proposal, Attempt]:
        """The planner's proposal, and an attempt for it that is not yet part of the run.

        `request` holds fields of `PlanRequest`, and `observed` what they show of results, less the volatile ones.
        """
        self.progress(Progress("plan", self.adviser.name))
        asked = PlanRequest(
            goal=self.run.goal,
            loop=self.run.flags.loop,
            routes=self.policy.visible(),
            variables=dict(self._described()),
            **request,
        )
        turn = 1 + sum(not it.authored and bool(it.yaml or it.action) for it in self.run.attempts)
        proposal = self.adviser.ask(asked, turn, observed)
        if proposal.replayed and not self.adviser.model:  # The author's model stands in for the configured one.
            self.run.rights = widened(self.run.rights, models=[proposal.by])
        if proposal.notice:
            self.notices.append(proposal.notice)
        hide = self.run.redact
        calls = [replace(it, prompt=hide(it.prompt), reply=hide(it.reply)) for it in proposal.calls]
        stuck = any(it.code in ("model_unavailable", "limit", "no_route") for it in proposal.problems)
        return proposal, Attempt(
            attempt=0, by=proposal.by, yaml="", calls=calls, replayed=proposal.replayed, stuck=stuck
        )

    def refuse(self, attempt: Attempt, problems: Iterable[Problem], exception: BaseException | None = None) -> None:
        """Record an attempt that runs nothing."""
        self._add(attempt)
        self.conclude(problems, exception)

    def conclude(self, problems: Iterable[Problem], exception: BaseException | None = None) -> None:
        """Set the last attempt's problems, and the run's status from them."""
        attempt = self.run.attempts[-1]
        attempt.problems = [self._redacted(it) for it in problems]
        attempt.ok = not attempt.problems
        self.run.status = _status(attempt, self.execute)
        self.run.exception = exception
        self.run.frames = self.run.redact(user_frames(exception)) if exception else None

    def attempt(self, flow: Flow, attempt: Attempt, *, keep: Collection[str] = (), approved: bool = False) -> None:
        """Check a flow and, if it may, run it. The finished steps in `keep` stand whatever has changed."""
        attempt.yaml = self.run.redact(flow.text)
        listed = {it["step"] for it in self.run.effects} if approved else set()
        self._add(attempt)
        self.run.live.flows[attempt.attempt] = flow
        self.run.warnings = list(flow.warnings)
        if self.run.authored:
            self.run.goal = self.run.goal or self.run.redact(flow.goal)
            self.run.rights = with_authors(self.run.rights, flow)
        elif MASK in flow.text and (masked := next((it for it in flow.steps if MASK in str(it.payload)), None)):
            hint = "Its value is that of a key or password in the environment. Pass it with --var."
            self.conclude([masked.problem("invalid_value", "The plan would send a masked secret's mask.", hint)])
            return
        try:
            checked = check(flow, self.policy, self.readable)
        except ProblemError as error:
            if flow.steps and not self.run.journal.entries:
                self.run.flow = self.run.redact(untyped(flow.to_dict()))
            self.conclude(error.problems)
            attempt.stuck = self.run.authored and attempt.has("denied", "limit")
            return
        before, self.run.flow = self.run.flow, self.run.redact(checked.to_dict())
        self.run.warnings += checked.warnings
        self.run.grants = self.policy.as_allow(route for it in checked.steps for route in it.routes)
        effects, waits = waiting_effects(checked, self.policy, self.run.journal)
        if self.execute and (approved or not effects):
            self._execute(checked, keep, listed, _rewritten(before, self.run.flow) if self.run.journal.finished else ())
            return
        attempt.steps = list(Report(checked, "planned", self.run.redact).steps.values())
        for record in attempt.steps:
            entry = self.run.journal.done(record.id)
            if any(it.step == record.id and it.code == "outcome_unknown" for it in waits):
                record.status = "unknown"
            elif entry and entry.once and all(it["step"] != record.id for it in effects):
                record.status = "reused"
        self.run.effects = self.run.redact(effects)
        self.run.warnings += [] if self.execute else waits
        self.conclude(waits if self.execute else [])

    def again(self, *, keep: Collection[str] = (), approved: bool = False) -> None:
        """Try the standing flow unchanged. If it only waited, the new attempt takes its place."""
        last = self.standing
        assert last is not None
        flow, attempt = self.flow_of(last), Attempt(attempt=0, by=last.by, yaml="", action=last.action)
        if last is self.last and last.steps and not any(it.status in _TRIED for it in last.steps):
            self.run.attempts.pop()
            attempt.calls, attempt.replayed = list(last.calls), last.replayed
        self.attempt(flow, attempt, keep=keep, approved=approved)

    def deserves_another_try(self, attempt: Attempt) -> bool:
        """Whether its flow never got its chance, or what stood in its way may be gone."""
        held = attempt.ok or attempt.stuck or attempt.has("needs_approval", "outcome_unknown", "interrupted", "timeout")
        return held or self.fresh or self.redefined(attempt)

    def redefined(self, attempt: Attempt) -> bool:
        """Whether the user has mended something that the attempt's flow uses."""
        try:
            checked = check(self.flow_of(attempt), self.policy, self.readable)
        except ProblemError:
            return False
        reuse = Reuse(checked, self.run.journal, self.variables, fresh=False)
        return not attempt.steps or any(map(reuse.redefined, checked.steps))

    def next_round(self, *, forget: bool = False) -> None:
        """Begin new work, in which a command identical to a finished one needs approval."""
        if self.run.journal.entries:
            self.keeper.checkpoint()
            self.run.journal.next_round(forget=forget)

    def sender(self) -> Sender:
        return Sender(self.environment, self.executor, self.local)

    def _execute(
        self, checked: CheckedFlow, keep: Collection[str], approved: Collection[str], rewritten: Collection[str]
    ) -> None:
        run, attempt = self.run, self.run.attempts[-1]
        report = Report(checked, "skipped", run.redact)
        attempt.steps = list(report.steps.values())
        self.conclude([INTERRUPTED])  # What stays on disk if the process is killed.
        self.keeper.checkpoint()
        jobs = _EXECUTOR_JOBS if self.executor and run.flags.jobs == 1 else run.flags.jobs
        given = (checked, report, run.journal, self.sender(), self.readable, self.progress)
        run_flow(*given, jobs=jobs, fresh=self.fresh, keep=keep, approved=approved, rewritten=rewritten)
        self.fresh = False  # What has just run is fresh.
        run.results, run.warnings = report.results, run.warnings + report.warnings
        attempt.calls, attempt.stuck = attempt.calls + report.calls, report.stuck
        self.conclude(report.problems, report.exception)
        held = {it.step for it in report.problems if it.code in ("needs_approval", "outcome_unknown")}
        if held:
            run.effects = run.redact(waiting_effects(checked, self.policy, run.journal, also=held)[0])

    def _add(self, attempt: Attempt) -> None:
        attempt.attempt = len(self.run.attempts) + 1
        self.run.attempts.append(attempt)
        self.run.effects, self.run.reason = [], None

    def _described(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for path in self.run.rights.variables:
            try:
                yield path, self.run.redact(describe(self.variables.read(Reference(f"vars.{path}"))))
            except PathError:
                continue

    def _redacted(self, problem: Problem) -> Problem:
        return Problem(**self.run.redact(problem.to_dict()))


_TRIED = ("done", "failed", "unknown")


def _rewritten(before: dict[str, Any], now: dict[str, Any]) -> set[str]:
    """The steps that send something which the flow before did not."""
    known = {repr((it.get("uri"), it.get("payload"))) for it in before["steps"]}
    return {it["id"] for it in now["steps"] if repr((it["uri"], it["payload"])) not in known}


def _status(attempt: Attempt, execute: bool) -> RunStatus:
    if attempt.ok:
        return "done" if execute else "planned"
    if attempt.has("interrupted"):
        return "interrupted"
    return "needs_approval" if attempt.has("needs_approval", "outcome_unknown") else "failed"
