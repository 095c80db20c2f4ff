"""All that a goal offers for a slot, each choice with its score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.cues import context
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.literals import as_data, as_number
from urirepair_magic.planning.stepwise.mentions import Mention, find_mentions
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.stepwise.values import Reading, as_quantity, as_text
from urirepair_magic.planning.stepwise.weights import weigh
from urirepair_magic.planning.stepwise.wording import Wording
from urirepair_magic.planning.words import is_vague, split, stems, vocabulary
from urirepair_magic.routes.route import Route
from urirepair_magic.routes.signature import OBJECT

NOWHERE = range(0)
_JSON_TYPES = dict(str="string", int="integer", float="number", bool="boolean", list="array", dict="object")  # noqa: C408


@dataclass(frozen=True)
class Choice:
    """A value for a slot. Its kind is its mention's, or "option", "switch" or "reference".

    `span` is where the step's own words say it. A value from elsewhere in the goal has a `source` instead.
    """

    value: Any
    score: float
    kind: str
    span: range = NOWHERE
    source: range = NOWHERE

    def overlaps(self, span: range) -> bool:
        return max(self.span.start, span.start) < min(self.span.stop, span.stop)

    def is_within(self, span: range) -> bool:
        return self.span.start in span and self.span.stop <= span.stop


class Evidence:
    def __init__(self, goal: Goal, variables: Mapping[str, Mapping[str, Any]], routes: Sequence[Route]) -> None:
        self.goal, self.mentions = goal, find_mentions(goal)
        self._types = {name: _JSON_TYPES.get(facts.get("type", ""), OBJECT) for name, facts in variables.items()}
        self._columns = {tuple(split(it)): it for facts in variables.values() for it in facts.get("columns", ())}
        self._wording = Wording(goal, routes)
        self._choices: dict[Slot, list[Choice]] = {}

    def choices(self, slot: Slot) -> list[Choice]:
        """Best first."""
        if slot not in self._choices:
            found = [*self._variables(slot), *self._options(slot), *self._switches(slot)]
            if not any(isinstance(it, str) for it in slot.options):
                found += filter(None, (self._mentioned(slot, it) for it in self.mentions))
            self._choices[slot] = sorted((it for it in found if it.score > 0), key=lambda it: -it.score)
        return self._choices[slot]

    def vote(self, slot: Slot, text: str, within: set[int]) -> None:
        """Count a model's answer for a slot, but only if the goal says it there. What it invents is dropped."""
        span = next((it for it in self._places(text) if within.issuperset(it)), None)
        if span is None:
            return
        choices = self.choices(slot)
        known = next((it for it in choices if it.span == span), None)
        choice = known or Choice(self.goal.quote(span).strip("'\""), 0, "phrase", span)
        edges = [self.goal.root(span[0]), self.goal.root(span[-1])]
        is_padded = choice.kind != "name" and any(it in slot.own_words or is_vague(it) for it in edges)
        if not is_padded and (known or not slot.is_strict):
            choices.append(replace(choice, score=choice.score + weigh(vote=True)))
            choices.sort(key=lambda it: -it.score)

    def only_variable(self, slot: Slot) -> str | None:
        """The variable for a slot that the goal is silent on: its namesake, or the one object that fits."""
        fitting = [name for name, kind in self._types.items() if slot.takes(kind)]
        objects = [name for name in fitting if self._types[name] == OBJECT and not slot.takes("string")]
        name = slot.name if slot.name in fitting else objects[0] if len(objects) == 1 else None
        return name and f"vars.{name}"

    def _mentioned(self, slot: Slot, mention: Mention) -> Choice | None:
        kind = mention.kind
        if kind in ("list", "mapping") and slot.takes("array" if kind == "list" else "object"):
            data = as_data(mention.text)
            reading = None if data is None else (data, weigh(suits_role=True))
        elif kind == "series" or not (reading := self._scalar(slot, mention, slot.types)):
            kind, reading = "series", self._items(slot, mention)
        if reading is None:
            return None
        around = context(self.goal, slot, mention.span, is_number=mention.kind == "number")
        return Choice(reading[0], reading[1] + around, kind, mention.span)

    def _scalar(self, slot: Slot, mention: Mention, types: set[str] | None) -> Reading | None:
        takes_text, takes_number = (types is None or it in types for it in ("string", "integer"))
        # Where text is welcome too, 01234, 1.10 and $5 stay as they were typed.
        stays_text = takes_text and (mention.is_quoted or str(as_number(mention.text)) != mention.text)
        if mention.kind == "number" and takes_number and not stays_text:
            return as_quantity(mention, self.goal.word(mention.span.stop), slot, types)
        if not takes_text:
            return None
        reading = as_text(mention, self._columns.get(tuple(split(mention.text))), slot)
        return reading and (reading[0], reading[1] + self._wording.score(slot, mention))

    def _items(self, slot: Slot, mention: Mention) -> Reading | None:
        """A series, or one value, as a list."""
        if not slot.types or "array" not in slot.types or "object" in slot.types or mention.kind == "tail":
            return None
        items = mention.items or (mention,)
        readings = [it for item in items if (it := self._scalar(slot, item, slot.item_types))]
        if len(readings) < len(items):
            return None
        return [it[0] for it in readings], sum(it[1] for it in readings) / len(items) + weigh(item=len(items) - 1.4)

    def _options(self, slot: Slot) -> list[Choice]:
        """Where the goal names one of the slot's options, or one of its description's examples."""
        found = []
        for option in (it for it in slot.options or slot.examples if isinstance(it, str)):
            for span in self._places(option):
                is_exact = self.goal.quote(span).strip("'\"") == option
                score = weigh(option=1, option_word=len(span), option_as_typed=is_exact)
                found.append(Choice(option, score + context(self.goal, slot, span) / 2, "option", span))
        return found if slot.takes("string") or not slot.takes("array") else list(_runs(found))

    def _places(self, text: str) -> Iterator[range]:
        """Where the goal says this, in any case or inflection."""
        goal, wanted = self.goal, stems(text) or tuple(split(text))
        edges = [at for at, it in enumerate(goal.tokens) if it.root or it.is_literal or it.text == text]
        for index, start in enumerate(edges if wanted else ()):
            for last in edges[index : index + len(wanted)]:
                said = goal.quote(range(start, last + 1))
                if last - start < len(split(text)) and (stems(said) or tuple(split(said))) == wanted:
                    yield range(start, last + 1)

    def _switches(self, slot: Slot) -> Iterator[Choice]:
        """A switch is on where the goal names it, and off where it names it after a negation."""
        commonplace = profile(slot.route).name | vocabulary("include use show")
        for at, token in enumerate(self.goal.tokens if slot.is_switch else ()):
            if (cue := slot.cues.get(token.root, 0)) > 0.3 and token.root not in commonplace:
                yield Choice(not self.goal.is_negated(at, 4), weigh(switch=1, switch_cue=cue), "switch", range(at, at))

    def _variables(self, slot: Slot) -> Iterator[Choice]:
        for at, token in enumerate(self.goal.tokens):
            name, span = token.text.strip("'\"`").removesuffix("'s"), range(at, at + 1)
            if name in self._types and (token.root or token.is_literal) and slot.can_hold({self._types[name]}):
                yield Choice(f"vars.{name}", weigh(suits_role=True) + context(self.goal, slot, span), "reference", span)


def _runs(options: list[Choice]) -> Iterator[Choice]:
    """Options that stand close together, as lists."""
    options = sorted(options, key=lambda it: it.span.start)
    for start in range(len(options)):
        for run in (options[start : start + size] for size in range(1, min(8, len(options) - start) + 1)):
            span = range(run[0].span.start, run[-1].span.stop)
            if len(span) <= 5 * len(run):
                values = list(dict.fromkeys(it.value for it in run))
                yield Choice(values, run[0].score + weigh(item=len(run) - 1), "series", span)
