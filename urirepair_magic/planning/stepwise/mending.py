"""Mend the steps that failed, from the goal and the errors, and keep the others as they are."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from urirepair_magic.document.flow import Flow, Step
from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.document.references import SUFFIX
from urirepair_magic.planning.ranking import relevance
from urirepair_magic.planning.stepwise.evidence import Choice
from urirepair_magic.planning.stepwise.filling import Draft, fill, label_for, offers_for, overlap
from urirepair_magic.planning.stepwise.outline import Outliner
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.words import split
from urirepair_magic.routes.route import Route

Consult = Callable[[Draft, Sequence[Slot], str], None]
"""Asks the model, if there is one, about some slots of a step, with a remark."""

_SURE = 1.0


class Mender:
    def __init__(self, outliner: Outliner, routes: Sequence[Route], consult: Consult) -> None:
        self._outliner, self._evidence, self._consult = outliner, outliner.evidence, consult
        self._routes = {it.uri: it for it in routes}
        self._afresh = outliner.spread(outliner.best())

    def mend(self, flow: Flow, problems: Sequence[Problem]) -> Flow:
        steps: list[Step] = []
        for step in flow.steps:
            own = [it for it in problems if it.step == step.id]
            steps.append(self._mended(step, own, steps) if own else step)
        if tuple(steps) == flow.steps:
            raise _no_repair("Neither the goal nor the error shows what to change.")
        return replace(flow, steps=tuple(steps))

    def _mended(self, step: Step, problems: list[Problem], before: list[Step]) -> Step:
        is_lost = any(it.code in ("unknown_route", "denied") and not it.field for it in problems)
        route = self._route_for(step) if is_lost else self._routes.get(step.uri)
        if route is None:
            return step
        slots = self._outliner.slots(route)
        declared = route.input_schema["properties"]
        strays = {it.field for it in problems if it.code == "unknown_field"}
        strays |= {key for key in step.payload if is_lost and not {key, key.removesuffix(SUFFIX)} & declared.keys()}
        payload = {key: it for key, it in step.payload.items() if key not in strays}
        broken = [
            it
            for it in slots
            if any(_blames(problem, it, step) for problem in problems)
            or (it.is_required and _held(payload, it) is None)
        ]
        draft = Draft(step.id, route, self._span(step, route, before))
        earlier = [Draft(it.id, self._routes[it.uri], range(0)) for it in before if it.uri in self._routes]
        # A stray field may be an optional one under a wrong name, so the goal is asked about those too.
        spare = [it for it in slots if strays and it not in broken and _held(payload, it) is None]
        if texts := [it for it in broken if it.takes("string") and not it.options]:
            self._consult(draft, texts, f"Error: {problems[0].message[:200]}")
        draft.values = self._refill([*broken, *spare], draft, earlier, payload)
        if strays and not draft.values:
            raise _no_repair(f"The goal does not show where {sorted(map(str, strays))[0]} of step {step.id} belongs.")
        for slot in broken:
            if slot not in draft.values and (label := label_for(slot, step.id)) and not _held(payload, slot):
                draft.values[slot] = label
            if slot not in draft.values:
                raise _no_repair(
                    f"The goal gives no {'other ' * bool(_held(payload, slot))}value for {slot.name} in step {step.id}."
                )
        return step._replace(uri=route.uri, payload=_merged(payload, draft.payload))

    def _refill(
        self, slots: list[Slot], draft: Draft, earlier: list[Draft], payload: dict[str, Any]
    ) -> dict[Slot, Choice]:
        """New values, from the words that the step's other values have not used."""
        kept = [(it, _held(payload, it)) for it in self._outliner.slots(draft.route) if it not in slots]
        spent = [
            found
            for slot, value in kept
            if (
                found := next(
                    (
                        it
                        for it in self._evidence.choices(slot)
                        if _same(it.value, value) and it.span.start in draft.span
                    ),
                    None,
                )
            )
        ]
        offers = {
            slot: [
                it
                for it in offers_for(slot, draft.span, earlier, self._evidence)
                if not _same(it.value, _held(payload, slot))
                and not any(overlap(it, other) for other in spent)
                and (it.score >= _SURE or it.kind == "reference")
            ]
            for slot in slots
        }
        return fill(offers)[1]

    def _span(self, step: Step, route: Route, before: list[Step]) -> range:
        """The part of the goal that asks for this step, or else all of it."""
        twins = [it for it in self._afresh if it.route is route]
        place = sum(it.uri == route.uri for it in before)
        return twins[place].span if place < len(twins) else range(len(self._evidence.goal.tokens))

    def _route_for(self, step: Step) -> Route:
        """The route that the goal asks for, and that the step's own words point at more than at any other."""
        asked = list(dict.fromkeys(it.route for it in self._afresh))
        if "/query/" in step.uri:
            asked = [it for it in asked if it.is_query]
        scores = relevance(" ".join([step.uri, step.id, *step.payload]), asked)
        if not any(scores) or scores.count(max(scores)) > 1:
            raise _no_repair(f"The goal does not show which route should replace {step.uri}.")
        return asked[scores.index(max(scores))]


def _blames(problem: Problem, slot: Slot, step: Step) -> bool:
    """Whether a problem names the slot or, with no field of its own, its message quotes the slot's name or value."""
    if problem.field:
        return problem.code != "unknown_field" and f"{problem.field.removesuffix(SUFFIX)}.".startswith(f"{slot.name}.")
    if problem.code != "step_failed":
        return False
    value = _held(step.payload, slot)
    is_quoted = isinstance(value, str) and value and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", problem.message)
    return bool(is_quoted) or (
        value is not None and f" {' '.join(split(slot.name))} " in f" {' '.join(split(problem.message))} "
    )


def _held(payload: Any, slot: Slot) -> Any:
    """The slot's value or reference in a payload."""
    for key in slot.path:
        payload = payload.get(key, payload.get(key + SUFFIX)) if isinstance(payload, dict) else None
    return payload


def _merged(payload: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`x` replaces `x_from`, and the other way round, in its place."""
    twins = {old: new for new in changes for old in (new + SUFFIX, new.removesuffix(SUFFIX)) if new not in payload}
    merged = {twins.get(key, key): it for key, it in payload.items()}
    for key, value in changes.items():
        is_nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if is_nested else value
    return merged


def _same(value: Any, held: Any) -> bool:
    return (value if isinstance(value, str) else json.dumps(value)) == (
        held if isinstance(held, str) else json.dumps(held)
    )


def _no_repair(message: str) -> ProblemError:
    return ProblemError(Problem(code="no_route", message=message, hint="Edit the flow, or use a larger model."))
