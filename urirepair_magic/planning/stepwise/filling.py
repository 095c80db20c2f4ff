"""A step in the making, and the best set of values for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from urirepair_magic.document.references import SUFFIX
from urirepair_magic.planning.stepwise.evidence import Choice
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.stepwise.weights import SURE, weigh
from urirepair_magic.planning.words import STOP, split
from urirepair_magic.routes.route import Route

Values = dict[Slot, Choice]

_BEAM = 6


@dataclass(eq=False)
class Draft:
    """A step, and the part of the goal that asks for it."""

    id: str
    route: Route
    span: range
    slots: Sequence[Slot] = ()
    values: Values = field(default_factory=dict)

    @property
    def missing(self) -> list[Slot]:
        return [it for it in self.slots if it.is_required and it not in self.values]

    @property
    def payload(self) -> dict[str, Any]:
        payload: dict[str, Any] = {}
        for slot, choice in self.values.items():
            holder = payload
            for key in slot.path[:-1]:
                holder = holder.setdefault(key, {})
            holder[slot.path[-1] + SUFFIX * (choice.kind == "reference")] = choice.value
        return payload

    def take(self, values: Values) -> None:
        """Keep its own values. What the goal says to save, but does not name, is named after its first words."""
        text = next((it.value for it in values.values() if it.kind == "tail" and it.score > SURE), "")
        found = {it: values.get(it) or key_for(it, text) for it in self.slots}
        self.values = {slot: it for slot, it in found.items() if it}


def key_for(slot: Slot, text: str) -> Choice | None:
    name = "_".join([it for it in split(text) if it not in STOP][:3])
    return Choice(name, 0, "phrase") if name and slot.is_new_key else None


def toll(slot: Slot, choice: Choice) -> float:
    """What a value must score to be worth an optional field."""
    return 0 if slot.is_required else {"number": 1.7, "phrase": 2.4, "reference": 4.0}.get(choice.kind, 2.1)


def fill(offers: Mapping[Slot, Sequence[Choice]]) -> tuple[float, Values]:
    """The best set of values in which no word is used twice, by beam search, and its score."""
    place = {slot: at for at, slot in enumerate(offers)}
    beam: list[tuple[float, Values]] = [(0.0, {})]
    for slot in sorted(offers, key=lambda it: -max((choice.score for choice in offers[it]), default=0)):
        absence = weigh(missing_key=slot.is_new_key, missing=slot.is_required and not slot.is_new_key)
        worthy = [it for it in offers[slot] if slot.is_required or it.score > toll(slot, it)]
        grown = []
        for total, values in beam:
            grown.append((total + absence, values))
            for choice in (it for it in worthy if _is_free(slot, it, values)):
                crossed = sum(
                    (place[other] < place[slot]) != (it.span.start < choice.span.start)
                    for other, it in values.items()
                    if it.span and choice.span and other.route is slot.route and other.types == slot.types
                )
                gain = choice.score - toll(slot, choice) + weigh(out_of_order=crossed)
                grown.append((total + gain, {**values, slot: choice}))
        beam = sorted(grown, key=lambda it: -it[0])[:_BEAM]
    total, values = beam[0]
    return total, {slot: values[slot] for slot in offers if slot in values}


def _is_free(slot: Slot, choice: Choice, values: Values) -> bool:
    for other, it in values.items():
        is_same = other.route is slot.route and it.value == choice.value and it.kind != "switch"
        if it.overlaps(choice.span) or (is_same and not (it.span and choice.span)):
            return False
    return True
