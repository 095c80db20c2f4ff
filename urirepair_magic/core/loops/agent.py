"""The agent loop: observe, choose one action, hold it to the run's obligations and act, until the planner is done."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from urirepair_magic.core.document.dump import dump
from urirepair_magic.core.document.flow import Flow, Step
from urirepair_magic.core.document.load import free_id, load
from urirepair_magic.core.document.parse import parse
from urirepair_magic.core.document.problem import Problem, UsageError
from urirepair_magic.core.document.references import links, renamed
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.loops.driver import Loop, history, last_problems, result_of
from urirepair_magic.core.loops.given import Given
from urirepair_magic.core.loops.obligations.owed import Obligations, obligations
from urirepair_magic.core.loops.obligations.pairing import Pairs
from urirepair_magic.core.loops.obligations.questions import Questions, question
from urirepair_magic.core.loops.obligations.review import UNCLEAR, with_earlier_options
from urirepair_magic.core.loops.obligations.unsent import redirections, unsent_commands
from urirepair_magic.core.loops.rights import foreign_models
from urirepair_magic.core.loops.step_view import StepView, views_of
from urirepair_magic.core.planning.replies import as_flow, done_reason
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.records.recordings import digest
from urirepair_magic.core.records.values import WITHHELD, brief, to_json
from urirepair_magic.core.routes.pictures import picture_bytes
from urirepair_magic.core.routes.space import ActionSpace

_REPEATS = 2
"""How often an action may give the same outcome, with no command in between, before it counts as a circle."""
_BUDGET_SPENT = Problem(
    code="limit",
    message="The step budget is spent, and the planner is not done.",
    hint="Run %repair for more, or raise --tries.",
)
_ONLY_ACTIONS = Problem(
    code="shape", message="An action has no when, flow or inputs.", hint="Look at the result, and then choose the next."
)


class Action(NamedTuple):
    step: Step
    to_ask: list[str]
    stands_for: str | None = None
    """The person's step that a whole flow has shown it to be."""


def next_action(
    plan: Flow, succeeded: list[Step], failed: list[Step], owed: Obligations, space: ActionSpace
) -> Action | None:
    """The first step of a whole flow that is still to do, linked to the actions that did the steps before it."""
    new, done = views_of(plan.steps, space), views_of(succeeded, space)
    pairs = Pairs(new.values(), owed, {**owed.steps, **done}.values())
    mended = {StepView(step, done, space).content for step in failed}
    # A flow that answers a failure, or repeats a finished command, is the whole plan again and not its next part.
    kept = (old.id in owed.effects and new[name].content == old.content for name, old in pairs.old_of.items())
    is_restated = bool(failed or owed.persons) or any(kept)
    names: dict[str, str] = {}
    goal = Given(lambda: [owed.goal])
    for name, step in new.items():
        old = pairs.old_of.get(name)
        action = renamed(step.step, names)
        if old is None:
            return Action(action, list(Questions(owed, {}, {}).about_addition(step)) if owed.persons else [])
        to_ask = [UNCLEAR] * (name in pairs.unclear and old.is_command)
        if old.id not in done:
            return Action(action, to_ask, old.id)
        if step.content != old.content and old.id in owed.effects:
            if not owed.persons and goal.tells_apart(step.fields, old.fields):
                return Action(action, [])
            if to_ask or step.uri != old.uri or not is_restated:
                is_next_part = len(new) == 1 and not is_restated
                return Action(action, [] if is_next_part else [f"This may be the finished command {old.id!r} again."])
        elif step.content != old.content and step.content not in mended:
            return Action(action, [])
        names[name] = old.id
    return None


def review_action(
    action: Action, free_id: str, succeeded: list[Step], owed: Obligations, space: ActionSpace
) -> tuple[Step, list[Problem]]:
    """The action as a step, with its questions. One that does a person's step takes that step's id and options."""
    done = views_of(succeeded, space)
    new = StepView(action.step._replace(extra={}), done, space)
    pending = [old for name, old in owed.steps.items() if name in owed.persons and name not in done]
    pairs = Pairs([new], owed, pending)
    old = owed.steps[action.stands_for] if action.stands_for in owed.persons else pairs.old_of.get(new.id)
    to_ask = list(action.to_ask)
    if old:
        questions = Questions(owed, done, {name: step for name, step in done.items() if name in owed.persons})
        asked = list(questions.about(new, old))
        if asked and not (old.is_command or action.stands_for):  # It only looks around, and replaces nothing.
            old = None
        else:
            to_ask += [*asked, *[UNCLEAR] * (not action.stands_for and new.id in pairs.unclear and old.is_command)]
    to_ask += _repeats(new, old, owed)
    step = with_earlier_options(new.step, old, replace(owed, steps={}))
    step = step._replace(id=old.id if old else free_id, catch=None, degrade=None, fallback=None)
    return step, [question(step.id, message) for message in dict.fromkeys(to_ask)]


def _repeats(new: StepView, old: StepView | None, owed: Obligations) -> list[str]:
    """The question to ask if an action takes up a value that only one of the person's finished commands has."""
    persons = [step for name, step in owed.steps.items() if name in owed.persons and step.is_command]
    if not new.is_command or len(persons) < 2:
        return []
    for fact in new.facts - (old.facts if old else frozenset()):
        holders = [step for step in persons if fact in step.facts]
        if len(holders) == 1 and holders[0].id in owed.effects and holders[0].content != new.content:
            return [f"This may be the finished command {holders[0].id!r} again."]
    return []


class AgentLoop(Loop):
    """The agent loop. Each attempt's flow has the actions that have succeeded, and the new one as its last step."""

    default_tries = 8

    def go(self, start: Flow | None = None) -> None:
        owed, start = obligations(self.session), start and self.session.inner_flows.expand(start)
        steps = views_of(start.steps, self.session.space) if start else owed.steps
        for step in (step for name, step in steps.items() if start or name in owed.persons):
            if step.is_assertion or step.step.when:
                guard = "is an assertion" if step.is_assertion else "has a condition"
                raise UsageError(f"The step {step.id!r} {guard}, which an agent could pass by. Use the repair loop.")
        super().go(start)

    def claims_done(self) -> bool:
        return bool((self.run.attempts[-1].action or {}).get("done"))

    def tried(self) -> None:
        attempt = self.run.attempts[-1]
        if self.claims_done():
            self.tries = 0
        elif attempt.action or self.has_tried or attempt.attempt > 1:
            self._observe(attempt)
        super().tried()
        if self.claims_done() and attempt.action:
            self.run.reason = attempt.action["reason"]

    def turn(self) -> bool:
        session = self.session
        if not self.tries:
            if not self.claims_done():
                session.conclude([*self.run.problems, _BUDGET_SPENT], self.run.exception)
            return False
        self.tries -= 1
        proposal, attempt = session.ask(**self._request())
        if proposal.problems:
            session.refuse(attempt, proposal.problems, proposal.exception)
            return not attempt.stuck
        if reason := done_reason(proposal.answer):
            return self._finish(attempt, reason)
        plan = as_flow(proposal.answer)
        if not plan.problems and (plan.inputs or any(step.flow or step.when for step in plan.steps)):
            plan = replace(plan, problems=(_ONLY_ACTIONS,))
        if plan.problems:
            attempt.action = {"unreadable": self.run.redact(plan.text[:2000])}
            session.refuse(attempt, [replace(problem, line=None) for problem in plan.problems])
            return True
        shape = parse(plan.text)
        if isinstance(shape, dict) and "uri" in shape:
            return self._act(Action(plan.steps[0], []), attempt)
        failures = ("step_failed", "invalid_value", "timeout")
        failed = [step for earlier, step in self._actions() if earlier.has(*failures) or not earlier.steps]
        action = next_action(plan, self._succeeded(), failed, obligations(session), session.space)
        if action is None:
            return self._finish(attempt, "Every step of the planner's flow is done.")
        views = list(views_of(plan.steps, session.space).values())
        later = views[1 + [view.id for view in views].index(action.step.id) :]
        commands = (view for view in later if view.is_command and not view.is_filler)
        attempt.promised = [self.run.redact({"uri": view.uri, "payload": untyped(view.payload)}) for view in commands]
        return self._act(action, attempt)

    def _act(self, action: Action, attempt: Attempt) -> bool:
        session, succeeded = self.session, self._succeeded()
        attempt.action = self.run.redact({"uri": action.step.uri, "payload": untyped(action.step.payload)})
        if self._goes_in_circles(action.step):
            uri = action.step.uri
            message = f"The planner is going round in circles: it has tried this {uri} twice, to the same end."
            session.refuse(attempt, [Problem(code="limit", message=message, hint="Reword the goal.", uri=uri)])
            return False
        owed = obligations(session)
        action = action._replace(to_ask=[*action.to_ask, *redirections(session, self._view(action.step))])
        name = self._free_id(action.step, {*owed.persons})
        step, attempt.questions = review_action(action, name, succeeded, owed, session.space)
        flow = self._flow([*succeeded, step])
        flow = replace(flow, problems=(*flow.problems, *foreign_models(flow, Flow(), session.policy)))
        self.try_flow(flow, attempt, trusts_seen_results=self.has_tried)
        return True

    def _finish(self, attempt: Attempt, reason: str) -> bool:
        attempt.action = {"done": True, "reason": self.run.redact(reason)}
        for debt in unsent_commands(self.session):
            if debt.successor:
                later = brief(untyped(debt.successor.payload))
                message = f"The command {debt} has not been sent. Afterwards, {later} was."
                hint = "If that took its place, approve. Nothing more is sent."
                attempt.questions.append(Problem(code="needs_approval", message=message, hint=hint))
        if succeeded := self._succeeded():
            self.try_flow(self._flow(succeeded), attempt, trusts_seen_results=self.has_tried)
        else:
            message = "The planner says that it is done, but no action has succeeded."
            self.session.refuse(attempt, [Problem(code="empty_flow", message=message)])
        self.run.reason = reason
        return False

    def _actions(self) -> list[tuple[Attempt, Step]]:
        acted = (attempt for attempt in self.run.attempts if attempt.yaml and "uri" in (attempt.action or ()))
        return [(attempt, self.session.flow_of(attempt).steps[-1]) for attempt in acted]

    def _succeeded(self) -> list[Step]:
        """The steps of the last flow whose last try went well, and those that a finished command rests on."""
        accepted = self.session.last_accepted
        if accepted is None or not accepted.steps:
            return []
        journal, steps = self.run.journal, self.session.flow_of(accepted).steps
        outcomes: dict[str, bool] = {}
        for attempt in self.run.attempts:
            present = {record.id for record in attempt.steps} or outcomes.keys()
            outcomes = {name: went_well for name, went_well in outcomes.items() if name in present}
            tried = (record for record in attempt.steps if record.status not in ("planned", "skipped"))
            outcomes |= {record.id: record.status in ("done", "reused") for record in tried}
        kept = {step.id for step in steps if outcomes.get(step.id) or journal.is_sent(step.id)}
        for step in reversed(steps):
            if step.id in kept:
                kept.update(link.source for link in links(step))
        return [step for step in steps if step.id in kept]

    def _goes_in_circles(self, step: Step) -> bool:
        content, outcomes = self._view(step).content, []
        for attempt, earlier in reversed(self._actions()):
            if attempt.ok and self.run.journal.is_sent(earlier.id):
                break
            if self._view(earlier).content == content and not attempt.questions:
                outcomes.append(attempt.steady)
        return len(outcomes) >= _REPEATS and all(outcome == outcomes[0] for outcome in outcomes[:_REPEATS])

    def _view(self, step: Step) -> StepView:
        return StepView(step, {}, self.session.space)

    def _free_id(self, step: Step, reserved: set[str]) -> str:
        """An id for the action. A `for_each` that is tried again keeps its id, and with it its finished items."""
        journal, done = self.run.journal, {other.id for other in self._succeeded()}
        begun = {name for name in journal.commands if journal.has_effect(name)}
        for _attempt, earlier in reversed(self._actions()):
            if earlier.id in begun - done and (earlier.uri, earlier.for_each) == (step.uri, step.for_each):
                return str(earlier.id)
        return free_id(f"step{len(done) + 1}" if step.id == "step1" else step.id, done | begun | reserved)

    def _flow(self, steps: list[Step]) -> Flow:
        task = {"title": self.run.goal} if self.run.goal else {}
        return load(dump(Flow(task=task, inputs=obligations(self.session).flow.inputs, steps=tuple(steps))))

    def _observe(self, attempt: Attempt) -> None:
        if attempt.problems:
            attempt.observed = {"error": " ".join(problem.with_hint for problem in attempt.problems)}
            attempt.steady = [problem.code for problem in attempt.problems]
        elif attempt.executed:
            record = attempt.steps[-1]
            attempt.observed, attempt.steady = record.preview, None if record.volatile else record.preview
            result = self.run.results.get(record.id)
            is_plain = isinstance(result, list | dict | str) and not record.volatile
            if is_plain and (whole := to_json(result, self.run.redact, rows=10)) != record.preview:
                attempt.steady = digest(whole)  # A recording must not outlast a change in the part that was cut.

    def _request(self) -> dict[str, Any]:
        latest = self.session.last_with_flow
        record = latest.steps[-1] if latest and latest.steps else None
        has_result = latest and record and latest.observed is not None and not latest.problems
        is_withheld = record and result_of(record).outline == WITHHELD and not self.session.planner.share_values
        return {
            "previous": latest and latest.whole_yaml,
            "problems": last_problems(self.session, "limit"),
            "history": history(self.session, with_results=True),
            "observation": result_of(record) if record and has_result else latest and self._failure(latest),
            "observed": [attempt.steady for attempt in self.run.attempts if attempt.yaml] or None,
            "images": list(self._images(record.id, record.pictures)) if record and not is_withheld else [],
        }

    def _failure(self, attempt: Attempt) -> Any:
        """What another loop's probe has observed is not passed on."""
        return None if attempt.has("goal_not_met") else attempt.observed

    def _images(self, name: str, pictures: list[dict[str, Any]]) -> Iterator[bytes]:
        if image := picture_bytes(self.run.results.get(name)):
            yield image
        else:
            sources = (picture["image"] for picture in pictures[:4] if picture.get("image"))
            yield from (base64.b64decode(source.partition(",")[2]) for source in sources)
