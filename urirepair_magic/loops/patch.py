"""The patch loop: the planner changes a draft with `apply_patch`, and runs it with `run_workflow`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from urirepair_magic.document.flow import OPTIONS, Flow
from urirepair_magic.document.load import load
from urirepair_magic.document.problem import Problem, ProblemError, UsageError
from urirepair_magic.document.scalars import untyped
from urirepair_magic.drafts.difference import difference
from urirepair_magic.drafts.draft import INPUT, Draft, TooLargeError
from urirepair_magic.drafts.omissions import omissions, unsound_blocks
from urirepair_magic.drafts.tools import APPLY, RUN, ToolCall, is_patch, skipped_problem
from urirepair_magic.loops.past import past
from urirepair_magic.loops.session import Session
from urirepair_magic.planning.guard import foreign_models, guard
from urirepair_magic.planning.proposals import as_flow, done_reason
from urirepair_magic.records.run import Attempt
from urirepair_magic.records.values import to_json
from urirepair_magic.redaction import MASK

TRIES = 8
_NOT_FOR_THE_PLANNER = ("interrupted", "model_unavailable")
_NEVER_RUN = Problem(code="limit", message="The workflow is valid, but the planner has not run it.")


def patch(session: Session, start: Flow | None = None, *, approved: bool = False) -> None:
    _PatchLoop(session).go(start, approved=approved)


def submit(session: Session, draft: Draft) -> None:
    """Check a draft that was built elsewhere, as one round with no planner. Nothing is executed yet."""
    _PatchLoop(session, draft).close(_Round(Attempt(attempt=0, by="client", yaml=""), runs=True))
    if session.run.flags.execute and session.run.effects:
        session.execute = True  # The gate holds it, as needs_approval.
        _PatchLoop(session, draft).go(None, approved=False)


@dataclass
class _Round:
    attempt: Attempt
    calls: list[dict[str, Any]] = field(default_factory=list)
    """Each as `{tool, arguments, answer}`."""
    problems: list[Problem] = field(default_factory=list)
    """Those of the last call."""
    runs: bool = False
    input: Any = None


class _PatchLoop:
    """A round is one attempt, whose `patch` holds the draft as the round left it, and the round's calls."""

    def __init__(self, session: Session, draft: Draft | None = None) -> None:
        self._session, self._run = session, session.run
        self._draft = draft or self._restored()
        self._draft.title = self._run.goal
        self._tried: set[str] = set()

    def go(self, start: Flow | None, *, approved: bool) -> None:
        session, run = self._session, self._run
        latest = self._session.latest
        if start:
            _require_blocks(start)
            session.attempt(start, Attempt(attempt=0, by="author", yaml=""))
            tried = True
        elif tried := bool(latest and self._is_pending(latest)):
            self._again(approved=approved)
        if tried and (run.ok or session.halted or approved):
            return
        self._adopt()
        if latest and MASK in self._draft.flow:
            run.reason = "The draft held a secret, which is never saved. Start again from the goal."
            return
        for _ in range(run.flags.tries or TRIES):
            if not self._turn():
                return
        if not run.problems:
            session.conclude([_NEVER_RUN])
        run.reason = "The planner's tries are used up. Run %repair for more, or raise --tries."

    def _restored(self) -> Draft:
        session, rounds = self._session, self._rounds()
        variables = session.variables.limited_to(self._run.rights.variables)
        return Draft.restored(session.policy, variables, rounds[-1]) if rounds else Draft(session.policy, variables)

    def _adopt(self) -> None:
        """A flow from a person, or from another loop, becomes the draft."""
        latest = self._session.latest
        if latest and not latest.patch:
            flow = _require_blocks(self._session.flow_of(latest))
            self._draft = self._restored()  # The flow may have added to the rights.
            self._draft.title = self._run.goal
            adopted = _Round(latest)
            self._call(adopted, ToolCall(APPLY, {"ops": difference(self._draft.blocks, flow, self._draft.catalog)}))
            self._note(adopted)

    def _is_pending(self, latest: Attempt) -> bool:
        """Whether the last run never got its chance, or what stood in its way may be gone."""
        if not latest.steps:
            return False
        with self._input(self._last_input()):
            return self._session.deserves_another_try(latest)

    def _again(self, *, approved: bool) -> None:
        latest, given = self._session.latest, self._last_input()
        with self._input(given):
            self._session.again(approved=approved)
        attempt = self._run.attempts[-1]
        if latest and latest.patch:
            # Where the new attempt took the old one's place, it takes over its patches too.
            calls = latest.patch["calls"][:-1] if attempt.attempt == latest.attempt else []
            self._note(_Round(attempt, calls, runs=True, input=given))
        self._tried.add(repr((self._draft.flow, given)))

    def _turn(self) -> bool:
        """Whether the loop goes on."""
        session, run = self._session, self._run
        proposal, attempt = session.ask(**self._request())
        if self._session.latest and run.problems and any(it.code == "no_route" for it in proposal.problems):
            return self._stop(attempt, f"found no repair. {proposal.problems[0].message}")
        if proposal.problems:
            session.refuse(attempt, proposal.problems, proposal.exception)
            return not attempt.stuck
        this, version = _Round(attempt), self._draft.version
        try:
            calls = self._calls(proposal.answer, this)
        except ProblemError as error:
            attempt.action = {"refused": to_json(proposal.answer, run.redact, size=2000)}
            this.problems = [replace(it, line=None) for it in error.problems]
            attempt.observed, calls = run.redact(_refusal(this.problems)), []
        for call in sorted(calls, key=lambda it: it.name == RUN):  # One run a round, after all of its patches.
            self._call(this, call)
        if self._is_repeat(this) and self._draft.version == version and run.problems:
            return self._stop(attempt, "proposed what has already been tried.")
        self.close(this)
        return not (run.ok or (attempt.problems and session.halted))

    def _is_repeat(self, this: _Round) -> bool:
        """Whether this call has seen the same patches, or the same run, on this draft. A faulty call is neither."""
        tries = [this.attempt.action] if any("version" in it["answer"] for it in this.calls) else []
        tries += [this.input] if this.runs and not this.problems else []
        keys = {repr((self._draft.flow, it)) for it in tries}
        repeated = not keys.isdisjoint(self._tried)
        self._tried |= keys
        return repeated

    def _stop(self, attempt: Attempt, why: str) -> bool:
        self._run.attempts[-1].calls += attempt.calls
        self._run.reason = f"The planner ({attempt.by}) {why}"
        return False

    def _calls(self, answer: Any, this: _Round) -> list[ToolCall]:
        """Any answer, as tool calls. For a planner that makes none, the draft is run once it is valid."""
        if isinstance(answer, dict) and isinstance(sent := answer.get("tool_calls"), list) and sent:
            calls = [ToolCall.read(it) for it in sent]
            this.attempt.action = self._recorded({"tool_calls": [vars(it) for it in calls]})
            return calls
        operations = answer.get("ops", answer) if isinstance(answer, dict) else answer
        if not is_patch(operations):
            operations = [] if done_reason(answer) else self._difference(as_flow(answer))
        this.attempt.action, this.runs = self._recorded({"ops": operations}), True
        return [ToolCall(APPLY, {"ops": list(operations)})]

    def _difference(self, plan: Flow) -> list[dict[str, Any]]:
        """A whole flow passes the guard first, since it may have renamed or reworded the finished steps."""
        flow = guard(plan, past(self._session), self._session.policy, self._run.goal)
        if flow.problems:
            raise ProblemError(*flow.problems)
        return difference(self._draft.blocks, flow, self._draft.catalog)

    def _call(self, this: _Round, call: ToolCall) -> None:
        try:
            argument = call.argument()
            if call.name == RUN:
                this.runs, this.input = True, argument
                return
            answer, errors = self._draft.patch(argument)
            this.problems = [*map(skipped_problem, answer["skipped_items"]), *errors]
        except ProblemError as error:
            answer, this.problems = _refusal(error.problems), error.problems
        except TooLargeError as error:
            this.problems = [Problem(code="limit", message=str(error))]
            answer = _refusal(this.problems)
        this.calls.append(self._recorded({"tool": call.name, "arguments": call.arguments, "answer": answer}))

    def close(self, this: _Round) -> None:
        """Record the round, and run the draft if that was asked for and the round's last patch was sound."""
        session, run, attempt = self._session, self._run, this.attempt
        if this.runs and not this.problems:
            this.problems = self._draft.problems
        this.runs = this.runs and not this.problems
        if this.runs:
            flow = self._guarded(this)
            attempt.patch = self._state(this)  # Before anything is sent, for a process that is killed meanwhile.
            session.next_round()
            with self._input(this.input):
                session.attempt(flow, attempt)
        else:
            attempt.yaml = run.redact(self._draft.flow) if self._draft.blocks else ""
            session.refuse(attempt, this.problems)
            run.status = "failed"  # A sound patch is no success until it has run.
            if attempt.yaml and not run.journal.entries:
                run.flow = untyped(load(attempt.yaml).to_dict())
        self._note(this)

    def _guarded(self, this: _Round) -> Flow:
        """The draft's flow, with a problem for each thing that a planner may not do."""
        policy, before, flow = self._session.policy, past(self._session), load(self._draft.flow)
        faults = list(omissions([*self._rounds(), self._state(this)], self._draft))
        if any(it.by == "author" for it in self._run.attempts):  # It repairs a person's flow, by a repair's rules.
            flow = guard(flow, replace(before, authored=True), policy, self._run.goal)
        else:
            faults += foreign_models(flow, Flow(), policy)
            if any(it.executed for it in self._run.attempts):
                faults += [it for it in guard(flow, before, policy, "").problems if it.code == "dropped_step"]
        return replace(flow, problems=(*flow.problems, *faults))

    def _note(self, this: _Round) -> None:
        attempt = this.attempt
        if this.runs:
            steps = {it.id: it.status for it in attempt.steps}
            answer = {"ok": attempt.ok, "status": self._run.status, "steps": steps}
            answer |= _refusal(attempt.problems) if attempt.problems else {}
            arguments = {} if this.input is None else {INPUT: this.input}
            this.calls = [*this.calls, self._recorded({"tool": RUN, "arguments": arguments, "answer": answer})]
        attempt.patch = self._state(this)
        attempt.observed = this.calls[-1]["answer"] if this.calls else attempt.observed

    def _state(self, this: _Round) -> dict[str, Any]:
        unsound = unsound_blocks(this.calls, self._draft)
        return self._run.redact({**self._draft.stored(), "calls": this.calls, "unsound": unsound, INPUT: this.input})

    def _request(self) -> dict[str, Any]:
        last, latest = self._session.last, self._session.latest
        drafted = self._run.redact(self._draft.flow) if self._draft.blocks else None
        return {
            "previous": latest.yaml if latest and latest.authored else drafted,  # Its faulty steps are no blocks.
            "problems": [it for it in last.problems if it.code not in _NOT_FOR_THE_PLANNER] if last else [],
            "history": [call for it in self._rounds() for call in it["calls"]],
            "observation": next((it.observed for it in reversed(self._run.attempts) if it.observed), None),
        }

    @contextmanager
    def _input(self, given: Any) -> Iterator[None]:
        """`vars.input` is the one that the user passed or else, for this run alone, the planner's."""
        session, rights = self._session, self._run.rights
        variables = session.variables
        if not any(it.partition(".")[0] == INPUT for it in rights.variables):
            session.variables = type(variables)(
                {**variables, INPUT: {} if given is None else given}, variables.namespace
            )
            self._run.rights = replace(rights, variables=(*rights.variables, INPUT))
        try:
            yield
        finally:
            session.variables, self._run.rights = variables, replace(self._run.rights, variables=rights.variables)

    def _last_input(self) -> Any:
        return next((it[INPUT] for it in reversed(self._rounds())), None)

    def _rounds(self) -> list[dict[str, Any]]:
        return [it.patch for it in self._run.attempts if it.patch]

    def _recorded(self, value: dict[str, Any]) -> dict[str, Any]:
        return dict(to_json(value, self._run.redact))


def _refusal(problems: list[Problem]) -> dict[str, Any]:
    return {"ok": False, "error": " ".join(str(replace(it, line=None)) for it in problems[:20])}


def _require_blocks(flow: Flow) -> Flow:
    for step in flow.steps:
        if option := next((it for it in OPTIONS if it != "depends_on" and getattr(step, it)), None):
            raise UsageError(f"The step {step.id!r} has {option}, which a patch cannot hold. Use the repair loop.")
    return flow
