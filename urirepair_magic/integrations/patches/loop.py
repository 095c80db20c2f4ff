"""The patch loop: the planner changes a draft with `apply_patch`, and runs it with `run_workflow`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from urirepair_magic.core.document.flow import OPTIONS, Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem, ProblemError, UsageError, dropped_step
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.execution.wording import wording_of_check
from urirepair_magic.core.loops.driver import TRIES_USED_UP, Loop, State, last_problems
from urirepair_magic.core.loops.obligations.owed import Obligations, obligations
from urirepair_magic.core.loops.obligations.pairing import Pairs
from urirepair_magic.core.loops.obligations.questions import Questions, question
from urirepair_magic.core.loops.obligations.review import dropped, forgotten, review
from urirepair_magic.core.loops.resuming import title_of
from urirepair_magic.core.loops.rights import foreign_models
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.loops.step_view import StepView, views_of
from urirepair_magic.core.planning.replies import as_flow, done_reason
from urirepair_magic.core.records.approval import Consent
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.records.values import to_json
from urirepair_magic.core.redaction import MASK
from urirepair_magic.integrations.patches.difference import difference
from urirepair_magic.integrations.patches.draft import INPUT, Draft, TooLargeError
from urirepair_magic.integrations.patches.tools import APPLY, RUN, ToolCall, is_patch, skipped_problem

_NEVER_RUN = Problem(code="limit", message="The workflow is valid, but the planner has not run it.")


@dataclass
class _Round:
    attempt: Attempt
    calls: list[dict[str, Any]] = field(default_factory=list)
    """Each as `{tool, arguments, answer}`."""
    problems: list[Problem] = field(default_factory=list)
    """Those of the last call."""
    warnings: tuple[Problem, ...] = ()
    runs: bool = False
    input: Any = None


class PatchLoop(Loop):
    """A round is one attempt, whose `patch` holds the draft as the round left it, and the round's calls."""

    default_tries = 8

    def __init__(self, session: Session, draft: Draft | None = None) -> None:
        super().__init__(session)
        self._draft = draft or self._restored()
        self._seen: set[str] = set()

    def submit(self) -> None:
        """Check a draft that was built elsewhere, as one round with no planner. Nothing is executed yet."""
        self._close(_Round(Attempt(by="client"), runs=True))
        if self.run.flags.execute and self.run.effects:
            self.session.execute = True  # For want of a grant it then waits, as needs_approval.
            self.try_again(self.run.attempts[-1])

    def go(self, start: Flow | None = None) -> None:
        super().go(start and _require_blocks(start))

    def worth_another_try(self) -> Attempt | None:
        with self._input(self._last_input()):
            attempt = super().worth_another_try()
        drafted = (earlier for earlier in reversed(self.run.attempts) if earlier.yaml and not earlier.questions)
        return attempt if attempt is next(drafted, None) else None

    def try_again(self, earlier: Attempt, consent: Consent | None = None) -> None:
        given = earlier.patch[INPUT] if earlier.patch else None
        self._draft = self._restored(earlier.patch) if earlier.patch else self._draft
        with self._input(given):
            super().try_again(earlier, consent)
        attempt = self.run.attempts[-1]
        if earlier.patch:
            # Where the new attempt took the old one's place, it takes over its patches too.
            calls = earlier.patch["calls"][:-1] if attempt.attempt == earlier.attempt else []
            self._note(_Round(attempt, calls, runs=True, input=given))
        self._seen.add(repr((self._draft.flow, given)))

    def turn(self) -> bool:
        session, run = self.session, self.run
        if self.state is State.APPROVED or not self._adopt():
            return False
        if not self.tries:
            if not run.problems:
                session.conclude([_NEVER_RUN])
            run.reason = TRIES_USED_UP
            return False
        self.tries -= 1
        proposal, attempt = session.ask(**self._request())
        if session.last_with_flow and run.problems and any(problem.code == "no_route" for problem in proposal.problems):
            return self.give_up(attempt, f"found no repair. {proposal.problems[0].message}")
        if proposal.problems:
            session.refuse(attempt, proposal.problems, proposal.exception)
            return not attempt.stuck
        current, version = _Round(attempt), self._draft.version
        for call in sorted(self._calls(proposal.answer, current), key=lambda call: call.name == RUN):
            self._call(current, call)  # One run a round, after all of its patches.
        if self._is_repeat(current) and self._draft.version == version and run.problems:
            return self.give_up(attempt, "proposed what has already been tried.")
        self._close(current)
        return True

    def _restored(self, state: dict[str, Any] | None = None) -> Draft:
        """The draft as a round left it: by default the last one that raised no question."""
        policy, variables = self.session.policy, self.session.variables.limited_to(self.run.rights.variables)
        states = (attempt.patch for attempt in reversed(self.run.attempts) if attempt.patch and not attempt.questions)
        state = state or next(states, None)
        draft = Draft.restored(policy, variables, state) if state else Draft(policy, variables)
        draft.title = self.run.goal
        return draft

    def _adopt(self) -> bool:
        """Let a flow from a person, or from another loop, become the draft. False if there can be no draft."""
        latest = self.session.last_with_flow
        if latest and latest.questions:  # What was not approved is undone.
            self._draft = self._restored()
        elif latest and not latest.patch:
            flow = _require_blocks(self.session.flow_of(latest))
            self._draft = self._restored()  # The flow may have added to the rights.
            adopted = _Round(latest)
            self._call(adopted, ToolCall(APPLY, {"ops": difference(self._draft.blocks, flow, self._draft.catalog)}))
            self._note(adopted)
        if latest and latest.attempt not in self.run.live.flows and not self.has_tried and MASK in self._draft.flow:
            self.run.reason = "The draft held a secret, which is never saved. Start again from the goal."
            return False
        return True

    def _is_repeat(self, current: _Round) -> bool:
        """Whether this call has seen the same patches, or the same run, on this draft. A faulty call is neither."""
        tries = [current.attempt.action] if any("version" in call["answer"] for call in current.calls) else []
        if current.runs and not current.problems:
            tries.append(current.input)
        keys = {repr((self._draft.flow, tried)) for tried in tries}
        repeated = not keys.isdisjoint(self._seen)
        self._seen |= keys
        return repeated

    def _calls(self, answer: Any, current: _Round) -> list[ToolCall]:
        """Any answer, as tool calls. For a planner that makes none, the draft is run once it is valid."""
        attempt = current.attempt
        try:
            if isinstance(answer, dict) and isinstance(sent := answer.get("tool_calls"), list) and sent:
                calls = [ToolCall.read(call) for call in sent]
                attempt.action = self._recorded({"tool_calls": [vars(call) for call in calls]})
                return calls
            operations = answer.get("ops", answer) if isinstance(answer, dict) else answer
            if not is_patch(operations):
                operations = [] if done_reason(answer) else self._difference(as_flow(answer), current)
        except ProblemError as error:
            attempt.action = {"refused": to_json(answer, self.run.redact, size=2000)}
            current.problems = [replace(problem, line=None) for problem in error.problems]
            attempt.observed = self.run.redact(_refusal(current.problems))
            return []
        attempt.action, current.runs = self._recorded({"ops": operations}), True
        return [ToolCall(APPLY, {"ops": list(operations)})]

    def _difference(self, plan: Flow, current: _Round) -> list[dict[str, Any]]:
        """A whole flow is reviewed first, since it may have renamed or reworded the finished steps."""
        if plan.inputs or any(step.flow for step in plan.steps):
            hint = "Write the values and the steps out."
            raise ProblemError(Problem(code="shape", message="A workflow has no inputs or inner flows.", hint=hint))
        flow, questions = review(plan, obligations(self.session), self.session.policy, title_of(self.run))
        if flow.problems:
            raise ProblemError(*flow.problems)
        current.attempt.questions, current.warnings = questions, flow.warnings
        return difference(self._draft.blocks, flow, self._draft.catalog)

    def _call(self, current: _Round, call: ToolCall) -> None:
        try:
            argument = call.argument()
            if call.name == RUN:
                current.runs, current.input = True, argument
                return
            answer, errors = self._draft.patch(argument)
            current.problems = [*map(skipped_problem, answer["skipped_items"]), *errors]
        except ProblemError as error:
            answer, current.problems = _refusal(error.problems), error.problems
        except TooLargeError as error:
            current.problems = [Problem(code="limit", message=str(error))]
            answer = _refusal(current.problems)
        current.attempt.wording = sorted({*current.attempt.wording, *self._wording(current.problems)})
        current.calls.append(self._recorded({"tool": call.name, "arguments": call.arguments, "answer": answer}))

    def _wording(self, problems: list[Problem]) -> set[str]:
        return {word for word in wording_of_check(problems) if not self.run.redact.finds(word)}

    def _close(self, current: _Round) -> None:
        """Record the round, and run the draft if that was asked for and the round's last patch was sound."""
        session, run, attempt = self.session, self.run, current.attempt
        if current.runs and not current.problems:
            current.problems = self._draft.problems
        current.runs = current.runs and not current.problems
        if current.runs:
            flow = self._reviewed(current)
            attempt.patch = self._state(current)  # Before anything is sent, for a process that is killed meanwhile.
            with self._input(current.input):
                self.try_flow(flow, attempt)
        else:
            attempt.yaml = run.redact(self._draft.flow) if self._draft.blocks else ""
            session.refuse(attempt, current.problems)
            run.status = "failed"  # A sound patch is no success until it has run.
            if attempt.yaml and run.journal.is_empty:
                run.flow = untyped(load(attempt.yaml).to_dict())
        self._note(current)

    def _reviewed(self, current: _Round) -> Flow:
        """The draft's flow, with a problem for each thing that a planner may not do."""
        session, flow, owed = self.session, load(self._draft.flow), obligations(self.session)
        faults = list(dropped_blocks([*self._rounds(), self._state(current)], self._draft))
        if owed.persons:  # It repairs a person's flow, by a repair's rules.
            flow, questions = review(flow, owed, session.policy, title_of(self.run))
            current.attempt.questions = list(dict.fromkeys([*current.attempt.questions, *questions]))
        else:
            steps = views_of(flow.steps, session.space)
            faults += foreign_models(flow, Flow(), session.policy)
            pairs = Pairs(steps.values(), owed)
            if any(attempt.executed for attempt in self.run.attempts):
                faults += dropped(pairs, steps, owed)
            asked = about_edits(pairs, steps, owed) if current.attempt.by != "client" else ()
            current.attempt.questions = list(dict.fromkeys([*current.attempt.questions, *asked]))
            sends = attrgetter("uri", "literals", "references")
            kept = {name for name, old in owed.steps.items() if name in steps and sends(steps[name]) == sends(old)}
            if not faults:  # A block with a new payload is another command, which may be new work.
                session.retire(name for name in self.run.journal.commands if name not in kept)
        return replace(flow, problems=(*flow.problems, *faults), warnings=(*flow.warnings, *current.warnings))

    def _note(self, current: _Round) -> None:
        attempt = current.attempt
        if current.runs:
            steps = {record.id: record.status for record in attempt.steps}
            answer = {"ok": attempt.ok, "status": self.run.status, "steps": steps}
            answer |= _refusal(attempt.problems) if attempt.problems else {}
            arguments = {} if current.input is None else {INPUT: current.input}
            current.calls = [*current.calls, self._recorded({"tool": RUN, "arguments": arguments, "answer": answer})]
        attempt.patch = self._state(current)
        attempt.observed = current.calls[-1]["answer"] if current.calls else attempt.observed

    def _state(self, current: _Round) -> dict[str, Any]:
        unsound = unsound_blocks(current.calls, self._draft)
        return self.run.redact(
            {**self._draft.stored(), "calls": current.calls, "unsound": unsound, INPUT: current.input}
        )

    def _request(self) -> dict[str, Any]:
        latest = self.session.last_with_flow
        drafted = self.run.redact(self._draft.flow) if self._draft.blocks else None
        answered = (attempt for attempt in reversed(self.run.attempts) if attempt.patch)  # Not another loop's results.
        return {
            "previous": latest.yaml if latest and latest.authored else drafted,  # Its faulty steps are no blocks.
            "problems": last_problems(self.session),
            "history": [call for state in self._rounds() for call in state["calls"]],
            "observation": next((attempt.observed for attempt in answered if attempt.observed), None),
        }

    @contextmanager
    def _input(self, given: Any) -> Iterator[None]:
        """`vars.input` is the one that the user passed or else, for this run alone, the planner's."""
        session, rights = self.session, self.run.rights
        variables = session.variables
        if not any(path.partition(".")[0] == INPUT for path in rights.variables):
            with_input = {**variables, INPUT: {} if given is None else given}
            session.variables = type(variables)(with_input, variables.namespace)
            session.chosen_by_planner = {INPUT: with_input[INPUT]}
            self.run.rights = replace(rights, variables=(*rights.variables, INPUT))
        try:
            yield
        finally:
            session.variables, self.run.rights = variables, replace(self.run.rights, variables=rights.variables)

    def _last_input(self) -> Any:
        return next((state[INPUT] for state in reversed(self._rounds())), None)

    def _rounds(self) -> list[dict[str, Any]]:
        return [attempt.patch for attempt in self.run.attempts if attempt.patch]

    def _recorded(self, value: dict[str, Any]) -> dict[str, Any]:
        return dict(to_json(value, self.run.redact))


def _refusal(problems: list[Problem]) -> dict[str, Any]:
    return {"ok": False, "error": " ".join(str(replace(problem, line=None)) for problem in problems[:20])}


def _require_blocks(flow: Flow) -> Flow:
    if flow.inputs or any(step.origin for step in flow.steps):
        raise UsageError("A patch cannot hold this flow's inputs or inner flows. Use the repair loop.")
    for step in flow.steps:
        if option := next((key for key in OPTIONS if key != "depends_on" and getattr(step, key)), None):
            raise UsageError(f"The step {step.id!r} has {option}, which a patch cannot hold. Use the repair loop.")
    return flow


def unsound_blocks(calls: list[dict[str, Any]], draft: Draft) -> dict[str, bool]:
    """The blocks that these calls failed to add, or left as invalid commands: for each, whether it was to be a log."""
    unsound = {}
    for call in calls:
        for skip in call["answer"].get("skipped_items", ()):
            if skip["operation_type"] == "add" and skip["block_id"] not in draft.blocks:
                unsound[skip["block_id"]] = bool(re.search(r"\blog", f"{skip['block_id']} {skip['reason']}"))
    for error in calls[-1]["answer"].get("validation_errors", ()) if calls else ():
        route = draft.catalog.find(error["block_type"])
        if route and not route.is_query:
            unsound[error["block_id"]] = route.only_logs
    return unsound


def dropped_blocks(rounds: list[dict[str, Any]], draft: Draft) -> Iterator[Problem]:
    """Each round's `unsound` blocks need as many that are mended or new. A log line stands in for nothing else."""
    routes = {block.id: draft.catalog.find(block.type) for block in draft.blocks.values()}
    logs = {name for name, route in routes.items() if route and route.only_logs}
    for state in rounds:
        unsound = state["unsound"]
        sound = {block["id"] for block in state["blocks"]} - unsound.keys()
        stand_ins = draft.blocks.keys() - sound - (set() if any(unsound.values()) else logs)
        if len(stand_ins) < len(unsound):
            name = next(name for name in unsound if name not in stand_ins)
            yield dropped_step(f"The workflow leaves out the block {name!r}, with nothing in its place.", None, name)
            return


def about_edits(pairs: Pairs, steps: dict[str, StepView], owed: Obligations) -> Iterator[Problem]:
    """What patches have done to the planner's own pending commands that only a person can allow."""
    yield from forgotten(pairs, owed)
    questions = Questions(owed, steps, pairs.old_of)
    for name, old in pairs.old_of.items():
        if old.is_command and old.id not in owed.finished:
            yield from (question(name, message) for message in questions.about(steps[name], old))
