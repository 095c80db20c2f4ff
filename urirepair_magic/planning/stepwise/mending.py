"""Mend the steps that failed, from the goal and the errors, and keep the others as they are."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from urirepair_magic.document.flow import Flow, Step
from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.document.references import SUFFIX
from urirepair_magic.planning.ranking import relevance
from urirepair_magic.planning.stepwise.evidence import NOWHERE, Choice
from urirepair_magic.planning.stepwise.filling import Draft, Values, fill, key_for
from urirepair_magic.planning.stepwise.offers import offers_for
from urirepair_magic.planning.stepwise.outline import Outliner
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.words import split
from urirepair_magic.routes.route import Route

Consult = Callable[[Draft, Sequence[Slot], str], None]
"""Asks the model, if there is one, about some slots of a step, with a remark."""

_LIKELY = 1.0


class Mender:
    def __init__(self, outliner: Outliner, routes: Sequence[Route], consult: Consult) -> None:
        self._outliner, self._consult = outliner, consult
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
        declared = route.input_schema["properties"]
        strays = [it.field for it in problems if it.code == "unknown_field"]
        strays += [key for key in step.payload if is_lost and not {key, key.removesuffix(SUFFIX)} & declared.keys()]
        step = step._replace(uri=route.uri, payload={key: it for key, it in step.payload.items() if key not in strays})
        slots = self._outliner.fit.slots(route)
        empty = [it for it in slots if _held(step, it) is None]
        broken = [it for it in slots if (it.is_required and it in empty) or any(_blames(p, it, step) for p in problems)]
        twin = self._twin(step, route, before)
        draft = Draft(step.id, route, twin.span if twin else range(len(self._outliner.goal.tokens)), slots)
        if texts := [it for it in broken if it.is_free_text]:
            self._consult(draft, texts, f"Error: {problems[0].message[:200]}")
        # A stray field may be an optional one under a wrong name.
        found = self._refill(step, list(dict.fromkeys([*broken, *(empty if strays else ())])), draft, twin, before)
        if len(found) < len(strays):
            raise _no_repair(f"The goal does not show where {strays[-1]} of step {step.id} belongs.")
        for slot in (it for it in broken if it not in found):
            if not (choice := self._made_up_key(step, slot)):
                other = "other " if _held(step, slot) else ""
                raise _no_repair(f"The goal gives no {other}value for {slot.name} in step {step.id}.")
            found[slot] = choice
        return step._replace(payload=_merged(step.payload, replace(draft, values=found).payload))

    def _refill(self, step: Step, slots: list[Slot], draft: Draft, twin: Draft | None, before: list[Step]) -> Values:
        """New values, from the words that no other field and no other step has used."""
        evidence = self._outliner.evidence
        spent = [it.span for other in self._afresh if other is not twin for it in other.values.values() if twin]
        for slot in set(draft.slots).difference(slots):
            said = [it for it in evidence.choices(slot) if it.is_within(draft.span) and _holds(step, slot, it)]
            spent += [it.span for it in said[:1]]
        known = [(it, self._routes[it.uri]) for it in before if it.uri in self._routes]
        earlier = [Draft(it.id, route, NOWHERE, self._outliner.fit.slots(route)) for it, route in known]
        offers = {}
        for slot in slots:
            asked = twin.values.get(slot) if twin else None
            choices = (
                [asked] if asked and asked.kind != "reference" else offers_for(slot, draft.span, earlier, evidence)
            )
            likely = [it for it in choices if it is asked or it.score >= _LIKELY or it.kind == "reference"]
            offers[slot] = [it for it in likely if it is asked or not any(map(it.overlaps, spent))]
        # Where the goal asks for the very value that failed, its second best would be a false success.
        return {slot: it for slot, it in fill(offers)[1].items() if not _holds(step, slot, it)}

    def _made_up_key(self, step: Step, slot: Slot) -> Choice | None:
        """A blank key is made from the goal's words."""
        if _held(step, slot):
            return None
        words = [token.text for token in self._outliner.goal.tokens if token.root not in slot.own_words]
        return key_for(slot, " ".join(words)) or key_for(slot, step.id)

    def _twin(self, step: Step, route: Route, before: list[Step]) -> Draft | None:
        """The step that the goal alone would give: the one that agrees with it most, or else stands in its place."""
        twins = [it for it in self._afresh if it.route is route]
        place = sum(it.uri == route.uri for it in before)

        def likeness(twin: Draft) -> tuple[int, bool]:
            return sum(_holds(step, slot, it) for slot, it in twin.values.items()), twins.index(twin) == place

        best = max(twins, key=likeness, default=None)
        return best if best and any(likeness(best)) else None

    def _route_for(self, step: Step) -> Route:
        """The route that the goal asks for, and that the step's own words point at more than at any other."""
        asked = list(dict.fromkeys(it.route for it in self._afresh if it.route.is_query or "/query/" not in step.uri))
        scores = relevance(" ".join([step.uri, step.id, *step.payload]), asked)
        if not any(scores) or scores.count(max(scores)) > 1:
            raise _no_repair(f"The goal does not show which route should replace {step.uri}.")
        return asked[scores.index(max(scores))]


def _blames(problem: Problem, slot: Slot, step: Step) -> bool:
    """Whether a problem names the slot or, with no field of its own, its message has the slot's name or value."""
    if problem.field:
        return problem.code != "unknown_field" and f"{problem.field.removesuffix(SUFFIX)}.".startswith(f"{slot.name}.")
    held, message = _held(step, slot), f" {' '.join(split(problem.message))} "
    names = [" ".join(split(it)) for it in (slot.name, held) if isinstance(it, str)]
    return problem.code == "step_failed" and held is not None and any(f" {it} " in message for it in names if it)


def _held(step: Step, slot: Slot) -> Any:
    """The slot's value or reference in the step."""
    held: Any = step.payload
    for key in slot.path:
        held = held.get(key, held.get(key + SUFFIX)) if isinstance(held, dict) else None
    return held


def _holds(step: Step, slot: Slot, choice: Choice) -> bool:
    ours, theirs = (it if isinstance(it, str) else json.dumps(it) for it in (_held(step, slot), choice.value))
    return ours == theirs


def _merged(payload: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`x` replaces `x_from`, and the other way round, in its place."""
    twins = {old: new for new in changes for old in (new + SUFFIX, new.removesuffix(SUFFIX)) if new not in payload}
    merged = {twins.get(key, key): it for key, it in payload.items()}
    for key, value in changes.items():
        is_nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if is_nested else value
    return merged


def _no_repair(message: str) -> ProblemError:
    return ProblemError(Problem(code="no_route", message=message, hint="Edit the flow, or use a larger model."))
