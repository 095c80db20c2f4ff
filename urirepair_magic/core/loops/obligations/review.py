"""Holding a plan to a run's obligations: what code can put back, it does. The rest is refused, or asked about."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from urirepair_magic.core.document.dump import dump
from urirepair_magic.core.document.flow import Flow, Step, reachable
from urirepair_magic.core.document.garbage import collector_paused
from urirepair_magic.core.document.keys import is_condition
from urirepair_magic.core.document.load import free_id, load
from urirepair_magic.core.document.problem import Problem, dropped_step
from urirepair_magic.core.document.references import SUFFIX, Sweep, links, renamed
from urirepair_magic.core.loops.obligations.owed import Obligations
from urirepair_magic.core.loops.obligations.pairing import Changes, Pairs
from urirepair_magic.core.loops.obligations.questions import (
    Questions,
    about_conditions,
    about_inputs,
    is_elsewhere,
    question,
)
from urirepair_magic.core.loops.rights import foreign_models
from urirepair_magic.core.loops.step_view import StepView, spelling, views_of
from urirepair_magic.core.redaction import MASK
from urirepair_magic.core.routes.space import Policy

UNCLEAR = "It is not clear which of the earlier commands this one is."


class Reviewed(NamedTuple):
    flow: Flow
    """The plan as it may run, with a problem for each thing that is refused."""
    questions: list[Problem]


@collector_paused()
def review(plan: Flow, owed: Obligations, policy: Policy, title: str) -> Reviewed:
    if plan.problems:
        return Reviewed(plan, [])
    reviewer = _Reviewer(plan, owed, policy)
    before = owed.flow
    task = before.task or ({"title": title} if title else plan.task)
    flow = load(dump(replace(before, steps=reviewer.steps(), task=task, inputs=before.inputs | plan.inputs)))
    problems = [*flow.problems, *reviewer.refusals(), *foreign_models(flow, before, policy)]
    flow = replace(flow, problems=tuple(problems), warnings=(*flow.warnings, *reviewer.warnings()))
    questions = [*reviewer.questions(), *about_conditions(flow, reviewer.earlier_ids, owed), *about_inputs(flow, owed)]
    return Reviewed(flow, questions)


def unguarded(plan: Flow, persons: Flow, policy: Policy) -> Iterator[Problem]:
    """In a later round: the commands that lack the assertion, condition or limit that the person gave their route."""
    steps = views_of(plan.steps, policy.space).values()
    asserted = {(step.uri, *sorted(step.literals.items())) for step in steps if step.is_assertion}
    left_out, guarded, limits, conditions = False, set(), {}, {}
    for old in views_of(persons.steps, policy.space).values():
        left_out |= old.is_assertion and (old.uri, *sorted(old.literals.items())) not in asserted
        if old.is_command and left_out:
            guarded.add(old.uri)
        if old.is_command and old.step.when:
            conditions[old.uri] = old.step.when
        if old.is_command and old.step.limit:
            limits[old.uri] = old.step.limit
    for new in steps:
        if new.uri in guarded:
            yield question(new.id, "The plan sends this command without the assertion that you put before it.")
        if new.uri in conditions and new.step.when != conditions[new.uri]:
            yield question(new.id, f"The plan sends this command without your condition, {conditions[new.uri]}.")
        if new.uri in limits and new.step.for_each and not 0 < (new.step.limit or 0) <= limits[new.uri]:
            yield question(new.id, f"The plan sends this command without your limit of {limits[new.uri]}.")


def dropped(pairs: Pairs, plan: dict[str, StepView], owed: Obligations) -> Iterator[Problem]:
    """The owed steps that a plan leaves out. A failed command is not replaced by one that has none of its values."""
    left_out = [old for old in pairs.left_out.values() if old.id not in owed.assertions | owed.effects]
    left_out += [old for old in pairs.left_out.values() if old.id in owed.effects - owed.finished]
    for name, old in pairs.old_of.items():
        new = plan[name]
        is_swapped = old.is_command and old.route and new.route and new.route is not old.route
        shares_a_value = old.facts & new.facts or {*old.literals.values()} & {*new.literals.values()}
        if is_swapped and not shares_a_value and (owed.has_run or old.id in owed.persons):
            left_out.append(old)
    for old in filter(owed.is_owed, left_out):
        yield dropped_step(f"The plan leaves out the step {old.id!r}, with nothing in its place.", old.uri, old.id)


def forgotten(pairs: Pairs, owed: Obligations) -> Iterator[Problem]:
    """The planner's own commands that it leaves out. Only a person can say that the goal did not need them."""
    for old in pairs.left_out.values():
        is_pending = old.is_command and old.id not in owed.finished and not owed.is_owed(old)
        if is_pending and not old.is_filler:
            message = f"The plan leaves out the command {old.id!r} ({old.uri}), which the plan before it had."
            yield Problem(code="needs_approval", message=message, hint="If the goal does not need it, approve.")


def with_earlier_options(step: Step, old: StepView | None, owed: Obligations) -> Step:
    """Keep the earlier catch, degrade, fallback and limit. A planner cannot add any of them."""
    if old is None:
        return step._replace(catch=None, degrade=None, fallback=None, limit=None if owed.steps else step.limit)
    before = old.step
    limit = step.limit if "limit" in before.extra else before.limit
    conditions = {
        key: value for key, value in before.extra.items() if is_condition(key, value) and key not in old.declared
    }
    # The planner never saw what a mask hides, and may have respelt a value, as 1.10 to 1.1.
    blamed = {(problem.field or "").partition(".")[0] for problem in owed.failing.get(old.id, ())}
    kept = {
        key: value
        for key, value in before.payload.items()
        if key in step.payload
        and (MASK in str(step.payload[key]) or (key not in blamed and spelling(value) == spelling(step.payload[key])))
    }
    return step._replace(
        catch=before.catch,
        degrade=before.degrade,
        fallback=before.fallback,
        when=step.when or before.when,
        limit=limit if step.for_each else None,
        payload={**step.payload, **kept},
        extra={**step.extra, **conditions},
    )


class _Reviewer:
    def __init__(self, plan: Flow, owed: Obligations, policy: Policy) -> None:
        self._owed, self._plan = owed, views_of(plan.steps, policy.space)
        self._pairs = Pairs(self._plan.values(), owed)
        self._questions = Questions(owed, self._plan, self._pairs.old_of)
        self._sent = owed.finished & owed.effects
        finished = {owed.steps[name].content: name for name in self._sent}
        self._copies = {name: finished[new.content] for name, new in self._pairs.new.items() if new.content in finished}
        self._added = {name: new for name, new in self._pairs.new.items() if name not in self._copies}
        sent = {name: old for name, old in self._pairs.old_of.items() if old.id in self._sent}
        self._moved = {name for name, old in sent.items() if is_elsewhere(self._plan[name], old)}
        self._names = self._choose_names()
        self._asked: list[Problem] = []
        self.earlier_ids = {self._names[name]: old.id for name, old in self._pairs.old_of.items()}

    def steps(self) -> tuple[Step, ...]:
        owed, free, fixed = self._owed, [], {name: self._owed.steps[name].step for name in self._sent}
        for name, new in self._plan.items():
            old = None if name in self._moved else self._pairs.old_of.get(name)
            step = renamed(new.step, self._names)._replace(id=self._names[name])
            if name in self._copies or (old and old.id in self._sent):
                continue
            step = with_earlier_options(step, old, owed)
            if old and old.id in owed.assertions:
                fixed[old.id] = self._assertion(step, new, old)
            else:
                free.append(self._with_earlier_waits(step, old))
        fixed |= {name: owed.steps[name].step for name in owed.assertions - fixed.keys()}
        present = {step.id for step in free} | fixed.keys()
        spare = {
            name: old for name, old in self._pairs.left_out.items() if name not in present and not owed.is_held(old)
        }
        fixed |= {name: spare[name].step for name in _sources_of([*fixed.values(), *free], spare)}
        return self._placed(self._in_persons_order(free), fixed)

    def refusals(self) -> Iterator[Problem]:
        owed = self._owed
        spent = {uri for name in owed.effects for uri in (owed.steps[name].uri, owed.steps[name].step.fallback)}
        for name, new in self._added.items():
            if new.uri in spent:
                message = "A command of this route has already finished, and the plan adds more."
                yield self._refusal(name, message, "Send only the commands that were still to do.")
        for name, old in self._pairs.old_of.items():
            new = self._plan[name]
            is_begun = old.id in owed.effects - owed.finished
            if is_begun and not (new.uri == old.uri and self._questions.has_same_list(new.step, old.step)):
                message = "Some of this step's items have finished, so its route and its for_each cannot change."
                yield self._refusal(name, message, f"Keep for_each: {Sweep(old.step.for_each or old.id)}")
        yield from dropped(self._pairs, self._plan, owed)

    def questions(self) -> Iterator[Problem]:
        yield from self._asked
        owed = self._owed
        yield from forgotten(self._pairs, owed)
        for name, old in self._pairs.old_of.items():
            if name in self._pairs.unclear and old.is_command and (owed.effects or old.id in owed.persons):
                yield question(self._names[name], UNCLEAR)
            for message in self._questions.about(self._plan[name], old):
                yield question(self._names[name], message)
        for name, new in self._added.items():
            yield from (question(self._names[name], message) for message in self._questions.about_addition(new))

    def warnings(self) -> Iterator[Problem]:
        yield from self._changed_sound_queries()
        steps = self._owed.steps
        asserted = _sources_of([steps[name].step for name in self._owed.assertions], steps)
        failing = (name for name in self._owed.assertions if name in self._owed.failing)
        refuted = [name for name in failing if any(one.kind == "verdict" for one in self._owed.failing[name])]
        found_wrong = _sources_of([steps[name].step for name in refuted], steps)
        for name, old in self._pairs.old_of.items():
            new = self._plan[name]
            if old.id in self._sent and name not in self._moved and (new.literals, new.uri) != (old.literals, old.uri):
                message = "The plan rewords this finished command. That is discarded, and it is not sent again."
                yield Problem(code="reworded", step=old.id, message=message)
            elif old.id in found_wrong and not old.is_command and new.content != old.content:
                message = "Your assertion failed, and a plan then changed this step, which it looks at."
                yield Problem(code="changed_subject", step=self._names[name], message=message)
            elif old.id in self._owed.persons and old.route and new.uri != old.uri and not old.is_command:
                yield Problem(code="replaced", step=self._names[name], message=f"It takes the place of {old.uri}.")
            elif old.id in asserted and new.literals != old.literals:
                message = "The plan has changed what your assertion looks at."
                yield Problem(code="replaced", step=self._names[name], message=message)

    def _changed_sound_queries(self) -> Iterator[Problem]:
        """The person's queries that a plan changes or drops, though no failure is in them, before them or after."""
        owed = self._owed
        if not owed.failing:
            return
        failing = [owed.steps[name].step for name in owed.failing]
        suspects = _sources_of(failing, owed.steps) | owed.failing.keys()
        new_of = {old.id: self._plan[name] for name, old in self._pairs.old_of.items()}
        read = _sources_of([old.step for old in owed.steps.values()], owed.steps)
        for name, old in owed.steps.items():
            if name not in owed.persons or name in suspects or old.is_command or old.is_assertion:
                continue
            new = new_of.get(name)
            is_changed = new.literals != old.literals if new else name not in read
            if is_changed and _sources_of([old.step], owed.steps).isdisjoint(owed.failing):
                message = f"The plan {'changes' if new else 'leaves out'} your step {name!r}, which had no fault."
                yield Problem(code="changed_subject", step=self._names[new.id] if new else name, message=message)

    def _refusal(self, name: str, message: str, hint: str) -> Problem:
        return Problem(code="denied", message=message, hint=hint, step=self._names[name], uri=self._plan[name].uri)

    def _choose_names(self) -> dict[str, str]:
        """An id for each of the plan's steps. Those that the ledger or a restored step knows get their old ones."""
        owed = self._owed
        kept = owed.effects | owed.assertions
        pinned = kept | _sources_of([owed.steps[name].step for name in kept], owed.steps)
        pinned |= {step.step.degrade for step in owed.steps.values() if step.step.degrade}
        conditions = [Step("", "", {}, when=old.step.when) for old in owed.steps.values() if old.step.when]
        pinned |= _sources_of(conditions, owed.steps)
        paired = {name: old.id for name, old in self._pairs.old_of.items() if name not in self._moved}
        names = {name: old_id for name, old_id in paired.items() if old_id in pinned} | self._copies
        taken = {*pinned, *self._plan}
        for name in self._plan:
            if name not in names:
                names[name] = free_id(name, taken) if name in pinned else name
                taken.add(names[name])
        return names

    def _assertion(self, step: Step, new: StepView, old: StepView) -> Step:
        """A person's assertion stays as it was, but for what is wrong with the step itself."""
        problems = self._owed.failing.get(old.id, ())
        if old.route and self._owed.has_run and not any(problem.word for problem in problems):
            return old.step
        changes = Changes(old, new, self._owed)
        own = {key: value for key, value in old.payload.items() if not changes.is_blamed(key.removesuffix(SUFFIX))}
        mended = {key: value for key, value in step.payload.items() if changes.is_blamed(key.removesuffix(SUFFIX))}
        payload: dict[str, Any] = {**mended, **own}
        kept = set(map(spelling, payload.values()))
        lost = [path for path, value in old.literals.items() if path not in new.declared and value not in kept]
        if lost and new.declared:
            self._asked.append(question(old.id, f"The plan changes this assertion's {lost[0]}."))
        uri = old.uri if old.route else step.uri
        when = step.when if changes.is_blamed("when") else old.step.when
        return old.step._replace(uri=uri, payload=payload, when=when, extra=step.extra)

    def _with_earlier_waits(self, step: Step, old: StepView | None) -> Step:
        """A person's command still waits for the steps that they made it wait for."""
        if old is None or old.id not in self._owed.persons or not old.is_command or not self._owed.has_run:
            return step
        now = {other.id: self._names[name] for name, other in self._pairs.old_of.items()} if old.step.depends_on else {}
        waits = [now[name] for name in old.step.depends_on if name in now]
        return step._replace(depends_on=tuple(dict.fromkeys([*step.depends_on, *waits])))

    def _in_persons_order(self, steps: list[Step]) -> list[Step]:
        """A person's pending commands keep their order. If another order is the whole repair, it is asked about."""
        owed, pairs = self._owed, self._pairs.old_of.items()
        rank = {name: index for index, name in enumerate(owed.steps)}
        ranks = {self._names[name]: rank[old.id] for name, old in pairs if old.id in owed.persons and owed.is_held(old)}
        commands = [step for step in steps if step.id in ranks]
        in_order = sorted(commands, key=lambda step: ranks[step.id])
        if commands == in_order:
            return steps
        changes_more = self._pairs.new or any(self._plan[name].content != old.content for name, old in pairs)
        if owed.has_run and not changes_more:
            self._asked.append(question(commands[0].id, "The plan sends your commands in another order."))
            return steps
        remaining = iter(in_order)
        return [next(remaining) if step.id in ranks else step for step in steps]

    def _placed(self, free: list[Step], fixed: dict[str, Step]) -> tuple[Step, ...]:
        """The plan's steps in its own order, and before each, those put back that used to come before it."""
        rank = {name: index for index, name in enumerate(self._owed.steps)}
        ranks = {self._names[name]: rank[old.id] for name, old in self._pairs.old_of.items() if name not in self._moved}
        commands = {self._names[name] for name, new in self._plan.items() if new.is_command}
        following = len(rank)
        for step in reversed(free):  # A new command is guarded as the step after it is.
            following = ranks.get(step.id, following)
            if step.id in commands:
                ranks[step.id] = following
        waiting = sorted(fixed, key=rank.__getitem__, reverse=True)
        steps = []
        for step in free:
            while waiting and rank[waiting[-1]] < ranks.get(step.id, -1):
                steps.append(fixed[waiting.pop()])
            steps.append(step)
        return (*steps, *(fixed[name] for name in reversed(waiting)))


def _sources_of(steps: list[Step], among: Mapping[str, StepView]) -> set[str]:
    """The ids of the steps in `among` that these steps need, directly or through each other."""

    def needed_by(*some: Step) -> set[str]:
        return among.keys() & (link.source for step in some for link in links(step))

    return reachable(needed_by(*steps), lambda name: needed_by(among[name].step))
