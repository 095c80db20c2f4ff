"""All that a goal offers for a slot, each choice with its score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from urirepair_magic.core.planning.ranking import profile
from urirepair_magic.core.planning.words import split, stems, vocabulary
from urirepair_magic.core.routes.parameters import OBJECT
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.routes.schemas import JSON_TYPES
from urirepair_magic.packs.words.goal import POINTERS, Goal
from urirepair_magic.packs.words.literals import as_data, as_number
from urirepair_magic.packs.words.mentions import Mention, find_mentions
from urirepair_magic.packs.words.scoring import Reading, Wording, as_quantity, as_text, context
from urirepair_magic.packs.words.slots import Slot
from urirepair_magic.packs.words.weights import weigh

NOWHERE = range(0)
_JSON_TYPES = {kind.__name__: name for kind, name in JSON_TYPES.items() if name != "null"}
_NAMING = {"called", "named", "titled"}
_ARTICLES = {"the", "a", "an"}
_DESTINATIONS = {"to", "in", "into", "on"}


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
        columns = [column for facts in variables.values() for column in facts.get("columns", ())]
        self._columns = {tuple(split(column)): column for column in columns}
        self._wording = Wording(goal, routes)
        self._choices: dict[Slot, list[Choice]] = {}

    def choices(self, slot: Slot) -> list[Choice]:
        """The slot's choices, best first."""
        if slot not in self._choices:
            found = [*self._variables(slot), *self._options(slot), *self._switches(slot), *self._announced(slot)]
            if not any(isinstance(option, str) for option in slot.options):
                found += filter(None, (self._mentioned(slot, mention) for mention in self.mentions))
            likely = [choice for choice in found if choice.score > 0]
            self._choices[slot] = sorted(likely, key=lambda choice: -choice.score)
        return self._choices[slot]

    def only_variable(self, slot: Slot) -> str | None:
        """The variable for a slot that the goal is silent on: its namesake, or the one object that fits."""
        fitting = [name for name, kind in self._types.items() if slot.takes(kind)]
        objects = [name for name in fitting if self._types[name] == OBJECT and not slot.takes("string")]
        names = [slot.name] if slot.name in fitting else objects
        return f"vars.{names[0]}" if len(names) == 1 else None

    def _announced(self, slot: Slot) -> Iterator[Choice]:
        for span in _announced_spans(slot, self.goal):
            text, words = self.goal.quote(span), [self.goal.word(index) for index in span]
            is_pointer = words[-1] in POINTERS and set(words[:-1]) <= {"the"} and "label" not in slot.roles
            names_result = words[0] == "the" and self._wording.route_words.issuperset(stems(text)[-1:])
            if text not in self._types and not is_pointer and not names_result:
                yield Choice(text, weigh(announced_whole=True), "tail", span)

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
        value, score = reading
        return Choice(value, score + around, kind, mention.span)

    def _scalar(self, slot: Slot, mention: Mention, types: set[str] | None) -> Reading | None:
        takes_text, takes_number = (types is None or kind in types for kind in ("string", "integer"))
        # Where text is welcome too, 01234, 1.10 and $5 stay as they were typed.
        stays_text = takes_text and (mention.is_quoted or str(as_number(mention.text)) != mention.text)
        if mention.kind == "number" and takes_number and not stays_text:
            return as_quantity(mention, self.goal.word(mention.span.stop), slot, types)
        if not takes_text:
            return None
        reading = as_text(mention, self._columns.get(tuple(split(mention.text))), slot)
        if reading is None:
            return None
        value, score = reading
        return value, score + self._wording.score(slot, mention)

    def _items(self, slot: Slot, mention: Mention) -> Reading | None:
        """A series, or one value, as a list."""
        if not slot.types or "array" not in slot.types or "object" in slot.types or mention.kind == "tail":
            return None
        items = mention.items or (mention,)
        tried = (self._scalar(slot, item, slot.item_types) for item in items)
        readings = [reading for reading in tried if reading]
        if len(readings) < len(items):
            return None
        mean = sum(score for _, score in readings) / len(items)
        return [value for value, _ in readings], mean + weigh(item=len(items) - 1.4)

    def _options(self, slot: Slot) -> list[Choice]:
        """Where the goal names one of the slot's options, or one of its description's examples."""
        found = []
        options = [option for option in slot.options or slot.examples if isinstance(option, str)]
        for option in options:
            for span in self._places(option):
                score = weigh(option=True) + context(self.goal, slot, span) / 2
                found.append(Choice(option, score, "option", span))
        return found if slot.takes("string") or not slot.takes("array") else list(_runs(found))

    def _places(self, text: str) -> Iterator[range]:
        """Where the goal says this, in any case or inflection."""
        goal, wanted = self.goal, stems(text) or tuple(split(text))
        if not wanted:
            return
        edges = [
            index for index, token in enumerate(goal.tokens) if token.root or token.is_literal or token.text == text
        ]
        for position, start in enumerate(edges):
            for last in edges[position : position + len(wanted)]:
                said = goal.quote(range(start, last + 1))
                if last - start < len(split(text)) and (stems(said) or tuple(split(said))) == wanted:
                    yield range(start, last + 1)

    def _switches(self, slot: Slot) -> Iterator[Choice]:
        """The choices for a switch: on where the goal names it, and off where it names it after a negation."""
        if not slot.is_switch:
            return
        commonplace = profile(slot.route).name | vocabulary("include use show")
        for index, token in enumerate(self.goal.tokens):
            # "On" and "off" are stop words, and so are never cues.
            is_turned = token.word == "off" or (token.word == "on" and self.goal.word(index - 1) in ("turn", "switch"))
            cue = 1 if is_turned and slot.name == "on" else slot.cues.get(token.root, 0)
            if cue > 0.3 and token.root not in commonplace:
                is_on = not self.goal.switched_off_by(index)
                yield Choice(is_on, weigh(switch=1, switch_cue=cue), "switch", range(index, index))

    def _variables(self, slot: Slot) -> Iterator[Choice]:
        for index, token in enumerate(self.goal.tokens):
            name, span = token.text.strip("'\"`").removesuffix("'s"), range(index, index + 1)
            if name in self._types and (token.root or token.is_literal) and slot.can_hold({self._types[name]}):
                # A variable is likelier to be what is saved than what it is saved under.
                score = weigh(name=True) if slot.is_new_key else weigh(suits_role=True)
                yield Choice(f"vars.{name}", score + context(self.goal, slot, span), "reference", span)


def _runs(options: list[Choice]) -> Iterator[Choice]:
    """Options that stand close together, as lists."""
    options = sorted(options, key=lambda option: option.span.start)
    for start in range(len(options)):
        for size in range(1, min(8, len(options) - start) + 1):
            run = options[start : start + size]
            span = range(run[0].span.start, run[-1].span.stop)
            if len(span) <= 5 * len(run):
                values = list(dict.fromkeys(option.value for option in run))
                yield Choice(values, run[0].score + weigh(item=len(run) - 1), "series", span)


def _announced_spans(slot: Slot, goal: Goal) -> Iterator[range]:
    """What follows "named" for a name, or "with the value" for a field called value, as far as it can reach."""
    if not slot.is_kept_text:
        return
    for index in range(len(goal.tokens)):
        is_named = "label" in slot.roles and goal.word(index) in _NAMING
        if is_named or (goal.root(index) in stems(slot.name) and _follows_with(index, goal)):
            start = index + 1 + (goal.word(index + 1) in (":", "="))
            stop = next(later for later in range(start, len(goal.tokens) + 2) if _ends_at(later, start, slot, goal))
            span = goal.trimmed(range(start, stop))
            # A lone literal keeps its kind, and "of" leads to a result.
            is_literal = len(span) == 1 and goal.tokens[start].is_literal
            if span and not is_literal and goal.word(start) not in ("of", "from"):
                yield span


def _follows_with(index: int, goal: Goal) -> bool:
    before = index - 2 if goal.word(index - 1) in _ARTICLES else index - 1
    return goal.word(before) in ("with", "and")


def _ends_at(index: int, start: int, slot: Slot, goal: Goal) -> bool:
    """Whether a quotation, another field, a destination or the next request starts here."""
    if index >= len(goal.tokens) or goal.tokens[index].kind == "quoted":
        return True
    if index == start:
        return False
    word, clause = goal.word(index), goal.clause_of[index]
    following = index + 1 + (goal.word(index + 1) in _ARTICLES)
    if word == "please" and goal.trimmed(clause).stop == index + 1:
        return True
    if word in _NAMING or (word in ("with", "and") and goal.word(following) in slot.foreign):
        return True
    if word in _DESTINATIONS | {"as", "under"} and following < len(goal.tokens):
        is_subject = goal.root(following) in slot.own_words
        if is_subject or goal.tokens[following].is_deliberate:
            return True
    if "label" in slot.roles:
        return index == clause.start or word in ("with", "that", "saying", "containing", "to", ":", "=")
    repeats_subject = goal.root(index) in slot.own_words
    return index == clause.start and (bool(goal.separation(clause)) or repeats_subject)
