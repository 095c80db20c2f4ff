"""What every loop shares: ask the planner, try a flow under the run's rights, and keep the record."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from typing import Any

from urirepair_magic.core.document.dump import dump
from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import LASTING_WARNINGS, Problem, ProblemError, UsageError
from urirepair_magic.core.document.references import PathError, Reference, links
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.execution.approval import cut_off_commands
from urirepair_magic.core.execution.context import INTERRUPTED, CacheSettings, Context, Twins
from urirepair_magic.core.execution.failures import user_frames
from urirepair_magic.core.execution.reuse import Stamps
from urirepair_magic.core.execution.runner import Runner
from urirepair_magic.core.execution.sending import Sender
from urirepair_magic.core.execution.wording import names_of_variables, wording_of_check
from urirepair_magic.core.loops.resuming import RunSaver, shown_inputs, values_read
from urirepair_magic.core.loops.rights import widened, with_authors
from urirepair_magic.core.planning.asking import PlannerClient
from urirepair_magic.core.planning.plan import Proposal, Surroundings
from urirepair_magic.core.planning.request import PlanRequest
from urirepair_magic.core.records.approval import Consent, Scope
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.records.progress import Progress
from urirepair_magic.core.records.run import Run, RunStatus
from urirepair_magic.core.records.values import describe
from urirepair_magic.core.redaction import MASK
from urirepair_magic.core.routes.check import CheckedFlow, check
from urirepair_magic.core.routes.inner_flows import InnerFlows
from urirepair_magic.core.routes.space import ActionSpace, Policy
from urirepair_magic.core.routes.variables import Variables
from urirepair_magic.core.settings import Settings
from urirepair_magic.core.workspace import Workspace

_EXECUTOR_JOBS = 64
"""How much to keep in an executor's queue when `jobs` is not set."""
_WAITS = ("needs_approval", "outcome_unknown")
_FOR_THE_AUTHOR = ("condition", "inner_flow", "shadowed_input")
_WRITTEN_OUT = Problem(
    code="inlined",
    message="The repair has the inner flows written out. Their files are unchanged, and this run no longer reads them.",
)
_EARLIER = "Of the plan before this one: "
_UNSURE = Problem(code="needs_approval", message="The planner is unsure of this plan, so its commands wait for you.")


@dataclass(kw_only=True)
class Session:
    """One call's work on a run. A loop decides what to try next, and the session does the rest."""

    run: Run
    space: ActionSpace
    files: Workspace
    inner_flows: InnerFlows
    saver: RunSaver
    planner: PlannerClient
    variables: Variables
    new_sender: Callable[[], Sender]
    settings: Settings
    execute: bool
    fresh: bool = False
    """Whether to reuse no result. It starts as the setting, and is False once something has run."""
    cache: CacheSettings | None = None
    notices: list[Problem] = field(default_factory=list)
    probe: Callable[[], bool] | None = None
    """Says whether the goal is met, and if it is not, concludes the attempt."""
    chosen_by_planner: dict[str, Any] = field(default_factory=dict)
    """Those of the variables whose values a planner has set."""
    has_slipped: bool = False
    """Whether a command raised, perhaps after its work. Only a person's next call may send it again."""

    @property
    def policy(self) -> Policy:
        return Policy(self.space, self.run.rights)

    @property
    def last_attempt(self) -> Attempt | None:
        return self.run.attempts[-1] if self.run.attempts else None

    @property
    def last_with_flow(self) -> Attempt | None:
        return next((attempt for attempt in reversed(self.run.attempts) if attempt.yaml), None)

    @property
    def last_accepted(self) -> Attempt | None:
        """The last flow that passed the check or, failing that, a person's. Never a refused or unapproved plan."""
        attempts = [attempt for attempt in self.run.attempts if not attempt.questions]
        passed = [attempt for attempt in attempts if attempt.steps]
        accepted = passed or list(takewhile(lambda attempt: attempt.authored, attempts))
        return accepted[-1] if accepted else None

    @property
    def halted(self) -> bool:
        """Whether no plan can, or may, take the run further in this call."""
        last = self.last_attempt
        return last is not None and (last.stuck or self.has_slipped or last.has(*_WAITS, "interrupted"))

    @property
    def readable(self) -> Variables:
        """A person's flow reads any variable, and a plan only those that it was given."""
        return self.variables if self.run.authored else self.variables.limited_to(self.run.rights.variables)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Save the run when the loop ends, or is interrupted."""
        with closing(self.saver):
            try:
                yield
            except KeyboardInterrupt:
                self.refuse(Attempt(by=self.planner.name, stuck=True), [INTERRUPTED])
            self.run.warnings = [*dict.fromkeys(map(self._masked, [*self.notices, *self.run.warnings]))]
            self.run.reason = self.run.redact(self.run.reason)
            self.saver.save()

    def flow_of(self, attempt: Attempt) -> Flow:
        """An attempt's flow, with its inner flows as they were then, and with the secrets that its record hides."""
        if flow := self.run.live.flows.get(attempt.attempt):
            return flow
        if MASK in attempt.whole_yaml:
            raise UsageError(
                "This flow held a secret, which is never saved. Only the kernel that began the run can go on with it. "
                "A new run would send its finished commands again."
            )
        return replace(load(attempt.whole_yaml), text=attempt.yaml)

    def reread(self, attempt: Attempt) -> Flow:
        """An attempt's flow, with its inner flows as their files are now."""
        flow = self.flow_of(attempt)
        return self.inner_flows.expand(load(flow.text)) if attempt.inlined else flow

    def ask(self, *, observed: Any = None, **request: Any) -> tuple[Proposal, Attempt]:
        """The planner's proposal, and an attempt for it that is not yet part of the run.

        `request` holds fields of `PlanRequest`, and `observed` what they show of results, less the volatile ones.
        """
        run = self.run
        self.settings.tell(Progress("plan", self.planner.name))
        routes, variables = self.policy.visible(), dict(self._described_variables())
        request |= {"goal": run.goal, "loop": run.flags.loop, "edit": run.flags.edit}
        asked = PlanRequest(routes=routes, variables=variables, **request)
        turn = 1 + sum(not attempt.authored and bool(attempt.yaml or attempt.action) for attempt in run.attempts)
        proposal = self.planner.ask(asked, turn, observed, self._surroundings(asked.goals))
        # The author's model stands in for the configured one.
        if proposal.replayed and not self.planner.model and proposal.by != "offline":
            run.rights = widened(run.rights, models=[proposal.by])
        if proposal.notice:
            self.notices.append(proposal.notice)
        calls = [call.masked(run.redact) for call in proposal.calls]
        stuck = any(problem.code in ("model_unavailable", "limit", "no_route") for problem in proposal.problems)
        attempt = Attempt(by=proposal.by, calls=calls, replayed=proposal.replayed, stuck=stuck)
        attempt.understood = run.redact(proposal.understood)
        earlier = None if proposal.own_guess else self._standing_guess(proposal)
        attempt.own_guess = run.redact(proposal.own_guess) or earlier
        attempt.unsure = " ".join(filter(None, [earlier and _EARLIER + earlier, run.redact(proposal.unsure)])) or None
        return proposal, attempt

    def _standing_guess(self, proposal: Proposal) -> str | None:
        """A model that mends or changes its plan need not repeat what it had guessed. Code always does."""
        earlier = self.run.reading.own_guess if self.run.reading else self.run.flags.earlier_guess
        return earlier if proposal.understood and proposal.by not in ("offline", "demo") else None

    def refuse(self, attempt: Attempt, problems: Iterable[Problem], exception: BaseException | None = None) -> None:
        """Record an attempt that runs nothing."""
        self._add(attempt)
        self.conclude(problems, exception)
        self.note_wording(wording_of_check(attempt.problems))

    def note_wording(self, words: Iterable[str]) -> None:
        """Let a planner read these words in the last attempt's problems."""
        attempt = self.run.attempts[-1]
        attempt.wording = sorted({*attempt.wording, *(word for word in words if not self.run.redact.finds(word))})

    def conclude(self, problems: Iterable[Problem], exception: BaseException | None = None) -> None:
        """Set the last attempt's problems, and the run's status from them. Only `declare_done` calls a run done."""
        attempt = self.run.attempts[-1]
        attempt.problems = [self._masked(problem) for problem in problems]
        attempt.ok = not attempt.problems
        self.run.status = _status(attempt, self.execute)
        self.run.exception = exception
        self.run.frames = self.run.redact(user_frames(exception)) if exception else None

    def attempt(
        self, flow: Flow, attempt: Attempt, *, consent: Consent | None = None, trusts_seen_results: bool = False
    ) -> None:
        """Check a flow and, if it may, run it. For `trusts_seen_results`, see `Reuse`."""
        run = self.run
        # An approval outlives sure fixes only, so that a flow with two typos asks once.
        if not (consent or (attempt.by == "fixes" and not attempt.questions)):
            run.approval = run.approval.withdrawn()
        flow = self.inner_flows.expand(flow)
        checked = self._check(flow, attempt)
        if checked is None:
            return
        context = self.context(
            attempt=attempt.attempt,
            journal=run.journal,
            cache=self.cache,
            approved=run.approval.given,
            assume_done=consent is Consent.ASSUME_DONE,
            trusts_seen_results=bool(consent) or trusts_seen_results,
            are_twins=self._twins_in(flow),
        )
        if not (run.authored or run.flags.workflow):  # A client of the server answers for its own workflow.
            context = self._cautious(context, checked, attempt)
        runner = Runner(checked, context)
        gate = runner.gate
        if consent and all(map(gate.is_as_shown, gate.pending())):
            attempt.questions = []
        is_unapproved = any(step.id not in gate.unsent for step in gate.pending())
        if run.unsure and self.execute and is_unapproved and _UNSURE not in attempt.questions:
            attempt.questions = [*attempt.questions, _UNSURE]
        # Once something has run, so do the queries before a command that waits, and its card shows their values.
        may_start = not run.journal.is_empty or all(map(gate.may_send, gate.pending()))
        if self.execute and may_start and not (attempt.questions or (runner.code_gate and runner.code_gate.waits)):
            self._execute(checked, runner)
        else:
            self._hold(runner, flow)
        if run.status in ("planned", "needs_approval") and any(step.route.estimate for step in checked.steps):
            self._estimate(checked, runner)
        run.approval = run.approval.after_attempt(gate.unsent).asking(gate.asked, run.redact(gate.effects))

    def again(self, earlier: Attempt, consent: Consent | None = None) -> None:
        """Try an attempt's flow unchanged. If it only waited, the new attempt takes its place."""
        run, flow = self.run, self.reread(earlier)
        if consent:
            run.approval = run.approval.agreed(run.plan_name, consent, cut_off_commands(run.journal))
        if earlier.inlined and self._inlined(flow) != earlier.inlined:
            consent, flow = None, self.held_to_sent(flow)
        if not consent:
            run.approval = run.approval.withdrawn()
        attempt = Attempt(by=earlier.by, action=earlier.action, promised=earlier.promised, questions=earlier.questions)
        attempt.understood, attempt.unsure, attempt.own_guess = earlier.understood, earlier.unsure, earlier.own_guess
        has_tried = any(record.was_tried for record in earlier.steps)
        if earlier is self.last_attempt and earlier.steps and not has_tried:
            run.attempts.pop()
            attempt.calls, attempt.replayed = list(earlier.calls), earlier.replayed
        self.attempt(flow, attempt, consent=consent)

    def held_to_sent(self, edited: Flow) -> Flow:
        """A flow whose file has been edited, with a problem for each sent command that the edit has changed."""
        from urirepair_magic.core.loops.sent_commands import edited_commands

        ran = next((attempt for attempt in reversed(self.run.attempts) if attempt.steps), None)
        if edited.problems or not ran:
            return edited
        return replace(edited, problems=tuple(edited_commands(self.flow_of(ran), edited, self.run.journal, self.space)))

    def inputs_have_changed(self, attempt: Attempt) -> bool:
        """Whether the user has since mended, or may have, a function, variable or file that the attempt's flow uses."""
        if attempt.inlined and self._inlined(self.reread(attempt)) != attempt.inlined:
            return True
        try:
            checked = check(self.reread(attempt), self.policy, self.readable)
            if self.run.journal.is_empty:
                _foresee(checked)
        except ProblemError:
            return bool(attempt.steps)
        if attempt.stamps is None:
            return True
        stamps = Stamps(checked, self.run.journal, self.space, self.files)
        return any(stamps.now(name) != left for name, left in attempt.stamps.items())

    def retire(self, steps: Iterable[str], *, forget_results: bool = False) -> None:
        """Let these commands' ids stand for new work, in which a command identical to a finished one waits."""
        names = list(steps)
        if names or forget_results:
            self.saver.checkpoint()
            self.run.journal.retire(names)
        if forget_results:
            self.run.journal.forget_results()

    def context(self, **options: Any) -> Context:
        jobs = self.run.flags.jobs
        return Context(
            policy=self.policy,
            workspace=self.files,
            sender=self.new_sender(),
            redact=self.run.redact,
            settings=self.settings,
            jobs=_EXECUTOR_JOBS if self.settings.executor and jobs in (None, 1) else jobs or 1,
            chosen_jobs=jobs,
            fresh=self.fresh,
            approved_code=self.run.approval.code,
            chosen_by_planner=self.chosen_by_planner,
            **options,
        )

    def adopt_code(self, flow: Flow, typed: str | None = None) -> None:
        """Let the code in a person's flow run. Of a fix, that is only the code which they had `typed`."""
        uris = {uri for step in flow.steps for uri in (step.uri, step.fallback) if uri}
        if any(route.code_field for route in map(self.space.find, uris) if route):
            from urirepair_magic.core.execution.code_gate import persons_code

            self.run.approval = self.run.approval.with_code(persons_code(flow, self.space, self.run.redact, typed))

    def _check(self, flow: Flow, attempt: Attempt) -> CheckedFlow | None:
        run = self.run
        run.redact.learn(flow.text)
        attempt.yaml, attempt.inlined = run.redact(flow.text), self._inlined(flow)
        self._add(attempt)
        run.live.flows[attempt.attempt] = flow
        run.warnings = [*(old for old in run.warnings if old.code in LASTING_WARNINGS), *flow.warnings]
        if run.unsure:
            run.warnings.insert(0, Problem(code="unsure", message=run.unsure))
        if not attempt.inlined and any(earlier.inlined for earlier in run.attempts):
            run.warnings.append(_WRITTEN_OUT)
        if run.authored:
            run.goal = run.goal or run.redact(flow.goal)
            run.rights = with_authors(run.rights, flow)
            if not attempt.questions:
                self.adopt_code(flow, None if attempt.by == "author" else run.attempts[0].whole_yaml)
        elif MASK in flow.text and (masked := next((step for step in flow.steps if MASK in str(step.payload)), None)):
            hint = "Its value is that of a key or password in the environment. Pass it with --var."
            self.conclude([masked.problem("invalid_value", "The plan would send a masked secret's mask.", hint)])
            return None
        checked, wording = None, set[str]()
        try:
            checked = check(flow, self.policy, self.readable)
            # Once something has run, files and variables may no longer be what a finished step was given.
            if run.journal.is_empty:
                run.warnings += _foresee(checked, wording)
        except ProblemError as error:
            if flow.steps and run.journal.is_empty:
                run.flow = run.redact(untyped(flow.to_dict()))
            self.conclude(error.problems)
            if checked is None:
                references = (link for step in flow.steps for link in links(step))
                wording = wording_of_check(attempt.problems) | names_of_variables(references, self.readable)
            self.note_wording(wording)
            is_for_the_author = any(problem.kind in _FOR_THE_AUTHOR for problem in error.problems)
            attempt.stuck = run.authored and (is_for_the_author or attempt.has("denied", "limit"))
            return None
        run.flow, run.inputs = run.redact(checked.to_dict()), shown_inputs(checked, run.redact)
        run.flags = replace(run.flags, values_read=values_read(checked, run.redact))
        run.warnings += checked.warnings
        run.grants = self.policy.as_allow(route for step in checked.steps for route in step.routes)
        return checked

    def _cautious(self, context: Context, flow: CheckedFlow, attempt: Attempt) -> Context:
        """Add the questions and checks on what a planner's flow may not do unasked, in any loop."""
        from urirepair_magic.core.loops.named_files import NamedFiles
        from urirepair_magic.core.loops.sent_commands import NewWork, sent_before_edit

        run = self.run
        earlier = (old for old in run.attempts[:-1] if old.by == "author" or (old.steps and not old.questions))

        def only_asks(goal: str) -> bool:
            return self.planner.code_planner(self._surroundings(goal)).only_asks(goal)

        about_files = NamedFiles(run, flow, map(self.flow_of, earlier), self.files, only_asks).questions()
        questions = [*about_files, *sent_before_edit(run, flow)]
        attempt.questions = list(dict.fromkeys([*attempt.questions, *map(self._masked, questions)]))
        resembles = NewWork(run, flow, self._flow_run_in).resembled_by
        return replace(context, resembles=resembles, heeds_remarks=not run.attempts[0].authored)

    def _twins_in(self, flow: Flow) -> Twins:
        """Few flows have two equal commands, so what tells them apart is loaded on first use."""

        @cache
        def finder() -> Twins:
            from urirepair_magic.core.loops.sent_commands import TwinFinder

            return TwinFinder(flow, self.space, self._flow_run_in)

        return lambda step, sent: finder()(step, sent)

    def _surroundings(self, goal: str) -> Surroundings:
        return Surroundings(goal, self.variables, self.policy, self.files)

    def _inlined(self, flow: Flow) -> str | None:
        return self.run.redact(dump(flow)) if any(step.origin or step.flow for step in flow.steps) else None

    def _hold(self, runner: Runner, flow: Flow) -> None:
        """Run nothing, and list what waits. In a dry run only a question is a problem."""
        attempt, report = self.run.attempts[-1], runner.report
        runner.list_waiting(all_commands=bool(attempt.questions or self.run.unsure))
        attempt.steps = list(report.steps.values())
        steps = {step.id: step for step in flow.steps}
        attempt.questions = [self._masked(question) for question in attempt.questions]
        questions = [
            steps[asked.step].problem(asked.code, asked.message, asked.hint) if asked.step in steps else asked
            for asked in attempt.questions
        ]
        if self.execute or questions:
            self.conclude([*questions, *report.problems])
        else:
            self.run.warnings += report.problems
            self.conclude([])

    def _estimate(self, checked: CheckedFlow, runner: Runner) -> None:
        from urirepair_magic.core.execution.estimates import add_estimates

        def new_runner() -> Runner:
            quiet = replace(self.settings, progress=None)
            return Runner(checked, replace(self.context(), settings=quiet, jobs=1, sender=Sender({})))

        add_estimates(checked, runner, new_runner, self.files)

    def _execute(self, checked: CheckedFlow, runner: Runner) -> None:
        run, attempt, report = self.run, self.run.attempts[-1], runner.report
        attempt.steps = list(report.steps.values())
        self.conclude([INTERRUPTED])  # What stays on disk if the process is killed.
        self.saver.checkpoint(before_commands=any(step.runs_once for step in checked.steps))
        started = time.perf_counter()
        attempt.stamps = runner.run()
        attempt.seconds = round(time.perf_counter() - started, 6)
        self.fresh = False  # What has just run is fresh.
        run.results, run.warnings = report.results, run.warnings + report.warnings
        attempt.calls, attempt.stuck = attempt.calls + report.calls, report.stuck
        self.has_slipped |= any(warning.code == "may_repeat" for warning in report.warnings)
        self.conclude(report.problems, report.exception)
        if run.flags.loop == "agent":
            from urirepair_magic.core.loops.outlines import add_outlines

            add_outlines(checked, report, run.journal)
        if report.problems or run.flags.loop == "agent":
            report.wording.add_names()
            self.note_wording(report.wording.words)

    def _flow_run_in(self, number: int) -> Flow:
        """The flow of this attempt or, if it only waited and was replaced, of the next that passed the check."""
        later = (attempt for attempt in self.run.attempts if attempt.steps and attempt.attempt >= number)
        return self.flow_of(next(later))

    def _add(self, attempt: Attempt) -> None:
        run = self.run
        attempt.attempt = len(run.attempts) + 1
        run.attempts.append(attempt)
        run.approval, run.reason = run.approval.asking(Scope(), []), None

    def _described_variables(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for path in self.run.rights.variables:
            with suppress(PathError):
                yield path, self.run.redact(describe(self.variables.read(Reference(f"vars.{path}"))))

    def _masked(self, problem: Problem) -> Problem:
        fields = self.run.redact(vars(problem))
        return Problem(**{**fields, "candidates": tuple(fields["candidates"])})


def _foresee(flow: CheckedFlow, wording: set[str] | None = None) -> list[Problem]:
    """As `foresee`, which is loaded only for a flow that has a use for it."""
    if not any(step.route.foresee for step in flow.steps):
        return []
    from urirepair_magic.core.execution.foresight import foresee

    return foresee(flow, wording)


def _status(attempt: Attempt, execute: bool) -> RunStatus:
    """The run's status after an attempt. One that ran well counts as interrupted until `declare_done` says more."""
    if attempt.ok:
        return "interrupted" if execute else "planned"
    if attempt.has("interrupted"):
        return "interrupted"
    return "needs_approval" if attempt.has(*_WAITS) else "failed"
