"""What a planner cannot do: widen its rights, repeat a finished command, or hide a failure."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from urirepair_magic.document.dump import dump
from urirepair_magic.document.flow import Flow, Step
from urirepair_magic.document.load import free_id, load
from urirepair_magic.document.problem import Problem
from urirepair_magic.document.references import SUFFIX, links, renamed
from urirepair_magic.planning.matching import content, match, same_name
from urirepair_magic.planning.past import Past
from urirepair_magic.redaction import MASK
from urirepair_magic.routes.policy import Policy


def guard(plan: Flow, past: Past, policy: Policy, goal: str) -> Flow:
    """The plan as it may be checked and run. What cannot be put right is added to its problems."""
    if plan.problems:
        return plan
    judged = _Guard(plan, past, policy)
    task = past.flow.task or ({"title": goal} if goal else plan.task)
    extra = {key: it for key, it in plan.extra.items() if key in past.flow.extra}
    text = dump(Flow(steps=judged.steps(), task=task, allow=past.flow.allow, registry=past.flow.registry, extra=extra))
    flow = load(text)
    return replace(flow, problems=(*flow.problems, *judged.problems(flow)))


def foreign_models(flow: Flow, before: Flow, policy: Policy) -> Iterator[Problem]:
    """A plan may name only the configured model or the author's, so that it cannot send data elsewhere."""
    authors = {str(step.payload.get(f"model{SUFFIX}")) for step in before.steps if f"model{SUFFIX}" in step.payload}
    for step in flow.steps:
        route = policy.space.find(step.uri)
        if route and route.uri.startswith("llm://"):
            named, linked = step.payload.get("model"), step.payload.get(f"model{SUFFIX}")
            if (named and named not in policy.rights.models) or (linked and str(linked) not in authors):
                hint = "Leave model out" + "".join(f", or name {it}" for it in policy.rights.models) + "."
                yield step.problem("denied", "A plan may not choose this model.", hint, field="model")


class _Guard:
    def __init__(self, plan: Flow, past: Past, policy: Policy) -> None:
        self._past, self._policy = past, policy
        self._before = {step.id: self._resolved(step) for step in past.flow.steps}
        self._frozen = self._with_sources(past.effects) & set(past.finished)
        self._assertions = {it.id for it in self._before.values() if past.authored and self._asserts(it)}
        self._plan = [self._resolved(step) for step in plan.steps]
        self._pairs = match(self._plan, list(self._before.values()), past)
        for step in self._plan:
            old = self._pairs.get(step.id)
            if old and old.id in self._frozen and old.id not in past.effects and not _is_same_query(step, old):
                del self._pairs[step.id]
        self._fixed = self._frozen | self._assertions
        self._names = self._choose_names()
        self._stand_ins, self._left_out = self._find_stand_ins()

    def steps(self) -> tuple[Step, ...]:
        steps: dict[str, Step] = {}
        for step in self._plan:
            old, name = self._pairs.get(step.id), self._names[step.id]
            if old and old.id in self._fixed:
                steps.setdefault(name, old)
            else:
                steps[name] = self._with_authors_options(renamed(step, self._names)._replace(id=name), old)
        wanted = {it.source for step in steps.values() for it in links(step)} & set(self._past.finished)
        missing = self._with_sources([*wanted, *self._fixed]) - steps.keys()
        missing = {it for it in missing if it in self._fixed or it in self._past.finished}
        return self._placed([it for it in steps.values() if it.id not in self._assertions], missing | self._assertions)

    def problems(self, flow: Flow) -> Iterator[Problem]:
        yield from self._repeats(flow)
        yield from foreign_models(flow, self._past.flow, self._policy)
        for old in self._left_out:
            yield _dropped(f"The plan leaves out the step {old.id!r}, with nothing in its place.", old.uri, old.id)
        unfinished = {step.uri for step in flow.steps if step.id not in self._frozen}
        for uri in self._past.owed:
            if uri not in unfinished and all(it.uri != uri for it in self._left_out):
                yield _dropped(f"The command {uri} failed, and the plan no longer sends it.", uri, None)

    def _repeats(self, flow: Flow) -> Iterator[Problem]:
        past, olds = self._past, {self._names[name]: old for name, old in self._pairs.items()}
        spent = {uri for old in self._before.values() if old.id in past.effects for uri in past.routes_of(old)}
        for step in (it for it in flow.steps if it.id not in self._fixed and it.uri in spent):
            old = olds.get(step.id)
            if old is None or (step.for_each and not old.for_each):
                message = "A command of this route has already finished, and the plan adds more."
                yield step.problem("denied", message, "Send only the commands that were still to do.")
            elif step.id in past.effects and step.for_each != old.for_each:
                message = "Some of this step's items have finished, so its for_each cannot change."
                yield step.problem("denied", message, f"Keep for_each: {old.for_each}")

    def _find_stand_ins(self) -> tuple[dict[str, Step], list[Step]]:
        """The new steps that take the place of one that must not go, and those that have none."""
        past, matched = self._past, {old.id for old in self._pairs.values()} | self._fixed
        new = [it for it in self._plan if it.id not in self._pairs]
        stand_ins, left_out = {}, []
        for old in (it for it in self._before.values() if it.id not in matched):
            if old.id in past.failing or (past.authored and self._runs_once(old) and old.id not in past.finished):
                if stand_in := next((it for it in new if self._can_stand_in(it, old)), None):
                    new.remove(stand_in)
                    stand_ins[stand_in.id] = old
                else:
                    left_out.append(old)
        return stand_ins, left_out

    def _can_stand_in(self, step: Step, old: Step) -> bool:
        """Only a step of the same kind can, and for a command that a person chose, one that carries its values."""
        if old.uri in self._past.owed or old.id not in self._past.failing:
            return False
        if step.uri.startswith("log://") and not re.search(r"\blog", old.uri):
            return False
        route = self._policy.space.find(old.uri)
        if route is None:
            said = {"query", "command"} & set(old.uri.split("/"))
            return said != {"command"} or "query" not in step.uri.split("/")
        if self._policy.space.find(step.uri) is None:
            return True  # The check says so.
        if route.runs_once and self._past.authored and not self._policy.denies(route):
            return self._runs_once(step) and any(it in step.payload.values() for it in old.payload.values())
        return self._runs_once(step) == route.runs_once

    def _choose_names(self) -> dict[str, str]:
        """The journal knows steps by id, so those that it or a kept step names get their old ids back."""
        reserved = {*self._past.finished, *self._past.effects, *self._fixed}
        pinned = reserved | self._with_sources(self._fixed) | {it.degrade for it in self._before.values()}
        names = {name: old.id for name, old in self._pairs.items() if old.id in pinned}
        taken = reserved | set(names.values())
        for step in self._plan:
            if step.id not in names:
                own = step.id not in taken
                names[step.id] = step.id if own else free_id(step.id, taken | {it.id for it in self._plan})
                taken.add(names[step.id])
        return names

    def _with_authors_options(self, step: Step, old: Step | None) -> Step:
        """Whatever makes a failure look like success stays as it was, and a planner cannot add it."""
        kept = old or Step("", "", {})
        step = step._replace(catch=kept.catch, degrade=kept.degrade, fallback=kept.fallback)
        masked = {key: it for key, it in kept.payload.items() if MASK in str(step.payload.get(key))}
        step = step._replace(payload={**step.payload, **masked})  # The planner never saw what the mask hides.
        return step._replace(limit=kept.limit if step.for_each else None) if self._before else step

    def _placed(self, steps: list[Step], restored: set[str]) -> tuple[Step, ...]:
        """A finished step goes back after those that ran before it, and an assertion before those that it guards."""
        rank = {name: index for index, name in enumerate(self._before)}
        ranks = {self._names[name]: rank[old.id] for name, old in {**self._pairs, **self._stand_ins}.items()}
        new_commands = {it.id: len(rank) for it in steps if self._runs_once(it)}
        ranks = new_commands | ranks | {it: rank[it] for it in restored}
        for name in sorted(restored, key=rank.__getitem__):
            if name in self._assertions:
                at = next((n for n, it in enumerate(steps) if ranks.get(it.id, -1) > rank[name]), len(steps))
            else:
                earlier = (
                    n for n, it in enumerate(steps, 1) if it.id in self._past.finished and rank[it.id] < rank[name]
                )
                at = max(earlier, default=0)
            steps.insert(at, self._before[name])
        return tuple(steps)

    def _with_sources(self, names: Collection[str]) -> set[str]:
        found, todo = set(), list(names)
        while todo:
            if (name := todo.pop()) in self._before and name not in found:
                found.add(name)
                todo += [it.source for it in links(self._before[name])]
        return found

    def _resolved(self, step: Step) -> Step:
        route = self._policy.space.find(step.uri)
        return step._replace(uri=route.uri) if route else step

    def _runs_once(self, step: Step) -> bool:
        route = self._policy.space.find(step.uri)
        return bool(route and route.runs_once)

    def _asserts(self, step: Step) -> bool:
        route = self._policy.space.find(step.uri)
        return bool(route and (route.is_assertion or step.kind == "assertion"))


def _is_same_query(step: Step, old: Step) -> bool:
    return content(step) == content(old) or same_name(step, old)


def _dropped(message: str, uri: str, step: str | None) -> Problem:
    return Problem(code="dropped_step", message=message, hint="Mend the step, and keep it.", step=step, uri=uri)
