"""Pick the values of one step, or of a step and the one that feeds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from urirepair_magic.document.references import SUFFIX
from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.evidence import Choice, Evidence
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.words import STOP, is_vague, split, stems, synonyms
from urirepair_magic.routes.route import Route
from urirepair_magic.routes.schemas import branches, types_of
from urirepair_magic.routes.signature import OBJECT

_POINTERS = {"it", "them", "that", "result", "results", "output", "answer", "their", "its", "go", "je", "wynik"}
_SPECIFIC = {
    "label",
    "place",
    "date",
    "channel",
    "currency",
    "path",
    "folder",
    "url",
    "language",
    "unit",
    "time",
    "share",
    "period",
    "id",
}
"""Roles that a result seldom fills, unless its name says so."""
_MISSING = -2.5
_OPTIONAL = {"number": 1.7, "reference": 4.0, "phrase": 2.4}
"""What a value must score to be worth an optional field. For other kinds it is 2.1."""
_NOWHERE = range(0)
_BEAM = 6


@dataclass(eq=False)
class Draft:
    """A step in the making, and the part of the goal that asks for it."""

    id: str
    route: Route
    span: range
    values: dict[Slot, Choice] = field(default_factory=dict)
    missing: list[Slot] = field(default_factory=list)

    @property
    def payload(self) -> dict[str, Any]:
        payload: dict[str, Any] = {}
        for slot, choice in self.values.items():
            holder = payload
            for key in slot.path[:-1]:
                holder = holder.setdefault(key, {})
            holder[slot.path[-1] + SUFFIX * (choice.kind == "reference")] = choice.value
        return payload


def fill(offers: dict[Slot, list[Choice]]) -> tuple[float, dict[Slot, Choice]]:
    """The best set of values in which no word is used twice, by beam search. Fields tend to be named in order."""
    beam: list[tuple[float, dict[Slot, Choice]]] = [(0.0, {})]
    for slot in sorted(offers, key=lambda it: -max((choice.score for choice in offers[it]), default=0)):
        grown = []
        order = list(offers)
        for total, values in beam:
            grown.append((total + (-0.5 if _can_be_named(slot) else _MISSING) * slot.is_required, values))
            for choice in offers[slot]:
                gain = choice.score - (0 if slot.is_required else _OPTIONAL.get(choice.kind, 2.1))
                if not any(
                    _collide(choice, it) and other.route is slot.route or overlap(choice, it)
                    for other, it in values.items()
                ) and (slot.is_required or gain > 0):
                    crossed = sum(
                        (order.index(other) < order.index(slot)) != (it.span.start < choice.span.start)
                        for other, it in values.items()
                        if it.span and choice.span and other.route is slot.route and other.types == slot.types
                    )
                    grown.append((total + gain - 0.15 * crossed, {**values, slot: choice}))
        beam = sorted(grown, key=lambda it: -it[0])[:_BEAM]
    total, values = beam[0]
    return total, {slot: values[slot] for slot in offers if slot in values}


def overlap(one: Choice, other: Choice) -> bool:
    return max(one.span.start, other.span.start) < min(one.span.stop, other.span.stop)


def _collide(one: Choice, other: Choice) -> bool:
    """Whether a value from outside the step's own words would be used twice."""
    return one.value == other.value and one.kind != "switch" and not (one.span and other.span)


def offers_for(slot: Slot, span: range, earlier: Sequence[Draft], evidence: Evidence) -> list[Choice]:
    """The likeliest values: from the step's own words, from earlier results, and from the rest of the goal."""
    own, elsewhere = [], []
    for choice in evidence.choices(slot):
        if choice.span.start in span and choice.span.stop <= span.stop:
            own.append(choice)
        elif (
            choice.kind not in ("tail", "phrase")
            and choice.score > (2.4 if choice.kind == "number" else 1.4)
            and not overlap(choice, replace(choice, span=span))
        ):
            elsewhere.append(choice)
    produced = {root for draft in earlier[-3:] for path, _ in _results(draft.route) for root in stems(path)}
    produced |= {it for root in produced for it in synonyms(root)}
    own = [
        it
        for it in own
        if it.kind not in ("phrase", "tail")
        or "label" in slot.roles
        and it.score > 2.0
        and len(it.span) == 1
        or not produced.intersection(stems(str(it.value)))
    ]
    offers = [*own[:5], *sorted(_references(slot, span, earlier, evidence), key=lambda it: -it.score)[:3]]
    for repeated in _repeated(slot, span, earlier, evidence):
        offers = [
            *(replace(it, score=it.score - 0.8 * (it.kind == "phrase" != repeated.kind)) for it in offers),
            repeated,
        ]
    if slot.is_required:
        used = [(other, it) for draft in earlier for other, it in draft.values.items()]
        for choice in elsewhere[:4]:
            distance = min(abs(choice.span.start - span.start), abs(choice.span.start - span.stop))
            users = [other for other, it in used if overlap(choice, it)]
            is_spent = bool(users)
            if not users or any(_are_alike(slot, it) for it in users):
                score = (
                    min(choice.score, 4) / 3
                    - 1.6
                    - 0.8 * (choice.span.start > span.start)
                    - 0.3 * is_spent
                    - distance / 100
                )
                offers.append(replace(choice, score=score, span=_NOWHERE, source=choice.span))
        if slot.types == {"boolean"} and slot.route.is_query:
            offers.append(Choice(False, -1.5, _NOWHERE, "switch"))
        if variable := evidence.unnamed_variable(slot):
            offers.append(Choice(variable, 0.5, _NOWHERE, "reference"))
    return offers


def label_for(slot: Slot, text: str) -> Choice | None:
    """A name for what a command saves, where the goal gives none: the first words of `text`."""
    name = "_".join([it for it in split(text) if it not in STOP][:3])
    return Choice(name, 0, _NOWHERE, "phrase") if name and _can_be_named(slot) else None


def _can_be_named(slot: Slot) -> bool:
    return slot.name == "key" and slot.route.runs_once


def _are_alike(slot: Slot, other: Slot) -> bool:
    shared = (slot.roles & other.roles) - {"text", "origin", "target", "email", "label", "count"}
    return bool(shared) or (
        "text" not in slot.roles
        and any(other.cues.get(it, 0) > 0.25 for it, weight in slot.cues.items() if weight > 0.6 and not is_vague(it))
    )


def _repeated(slot: Slot, span: range, earlier: Sequence[Draft], evidence: Evidence) -> Iterator[Choice]:
    """An earlier step's value for the same field: "…, and then the same for 2020"."""
    if (
        slot.route.runs_once
        and slot.roles & {"label", "target"}
        and not any(evidence.goal.word(at) == "same" for at in span)
    ):
        return  # A command would overwrite what it has just saved.
    for draft in reversed(earlier):
        for other, choice in draft.values.items():
            if (
                other.path == slot.path
                and other.types == slot.types
                and choice.value in (slot.options or [choice.value])
            ):
                is_same = any(evidence.goal.word(at) in ("same", "these", "those") for at in span)
                is_elliptic = (
                    draft is earlier[-1]
                    and draft.route is slot.route
                    and not evidence.goal.separation(evidence.goal.clause_of[span.start])
                )
                score = 1.2 + is_same if slot.is_required else _OPTIONAL.get(choice.kind, 2.1) + 0.01
                if slot.is_required or is_same or is_elliptic:
                    yield replace(choice, score=score, span=_NOWHERE, source=choice.span or choice.source)
                return


def _references(slot: Slot, span: range, earlier: Sequence[Draft], evidence: Evidence) -> Iterator[Choice]:
    """Earlier results that could fill the slot. They are likelier if the goal points at them, or the names agree."""
    tokens = [evidence.goal.tokens[at] for at in span]
    said = {it.root for it in tokens if it.root and not is_vague(it.root)}
    is_pointed_at = any(it.word in _POINTERS for it in tokens)
    wanted = set(stems(slot.name))
    is_first = slot.name == next(iter(slot.route.input_schema["properties"]))
    age = 0.0
    for draft in reversed(earlier[-4:]):
        # What a command gives back for a text that it took is a receipt, and "it" still means the text.
        is_receipt = draft.route.runs_once and any("text" in it.roles and it.name != "prompt" for it in draft.values)
        subject = {it for it in profile(draft.route).name if not is_vague(it)} - profile(slot.route).name
        for rank, (path, types) in enumerate(_results(draft.route)):
            if not _can_hold(slot, types) or (draft.route is slot.route and not is_pointed_at):
                continue
            if any(it.name == path for it in draft.values) and path == slot.name:
                continue  # It only echoes a value that the goal gave.
            named = set(stems(path))
            is_twin = bool(path) and split(path) == split(slot.path[-1]) and len(named) > 1
            score = 3.0 * is_twin + 1.0 * bool(named & wanted) + 1.2 * is_pointed_at * (age == 0)
            score += 1.6 * len(named & said) / (len(named) or 1) + 0.8 * bool(subject & said)
            score += 0.8 * ("text" in slot.roles) + 0.3 * is_first + 1.5 * (OBJECT in (types or ()))
            score -= 0.3 * age + 0.02 * rank + 2.0 * is_receipt + 1.0 * (draft.route.output_schema is None)
            score -= 3.0 * (bool(slot.roles & _SPECIFIC) and not named & wanted)
            if score > 0.5:
                yield Choice(f"{draft.id}.result{'.' * bool(path)}{path}", score, _NOWHERE, "reference")
        age += not is_receipt


def _results(route: Route) -> Iterator[tuple[str, set[str] | None]]:
    """The path and the types of each part of a route's result."""
    root = route.output_schema or {}
    parts = branches(root, root)[0].get("properties", {})
    for name, schema in parts.items():
        yield name, types_of(branches(schema, root))
    yield "", types_of(branches(root, root))


def _can_hold(slot: Slot, types: set[str] | None) -> bool:
    if slot.options or slot.types == {"boolean"}:
        return False
    if slot.types is None or types is None:
        return True
    return bool((types - {"null"}) & slot.types) or ("string" in slot.types and "integer" in types)
