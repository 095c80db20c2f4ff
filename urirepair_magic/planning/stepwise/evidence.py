"""How well a mention suits a slot, and the value that it would give.

A score near 1 is a bare possibility, and one above 3 has a clear sign, such as the field's name beside the value.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.literals import CURRENCY, as_data, as_date, as_number, file_kind
from urirepair_magic.planning.stepwise.mentions import Mention, find_mentions, is_capitalised
from urirepair_magic.planning.stepwise.slots import ROLES, Slot
from urirepair_magic.planning.words import fold, is_vague, split, stem, stems, vocabulary
from urirepair_magic.routes.route import Route

_AS_TEXT = {"quoted": 2.0, "name": 1.5, "code": 1.3, "phrase": 0.4, "tail": -0.3, "number": -0.8, "formula": 0.5}
"""What a mention of each kind is worth in a text field. Other kinds need a field of their own role."""
_PERIODS = {"week": ("days", 7), "year": ("months", 12), "hour": ("minutes", 60)}
_VOTE = 1.4
_ARTICLES = {"the", "a", "an", "my", "our"}
_LINKS = {"of", "is", "are", "was", "be", "as", "at", "=", ":", "(", "-", "being", "to", "per", "called", "named"}
_PYTHON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


@dataclass(frozen=True)
class Choice:
    """A value for a slot. `span` is where the goal says it, and `kind` is its mention's, or "reference"."""

    value: Any
    score: float
    span: range
    kind: str
    source: range = range(0)
    """Where the goal says it, if that is outside the step's own words. Then `span` is empty."""


class Evidence:
    def __init__(self, goal: Goal, variables: Mapping[str, Mapping[str, Any]], routes: Sequence[Route]) -> None:
        self.route_words = {root for it in routes for root, weight in profile(it).weights.items() if weight == 1}
        self.goal, self._variables = goal, variables
        self.mentions = find_mentions(goal)
        self._has_names = any(it.kind == "name" for it in self.mentions)
        self._columns = {tuple(split(it)): it for facts in variables.values() for it in facts.get("columns", ())}
        self._choices: dict[Slot, list[Choice]] = {}

    def choices(self, slot: Slot) -> list[Choice]:
        """All that the goal offers for the slot, best first."""
        if slot not in self._choices:
            found = [*self._named_variables(slot), *self._listed(slot), *self._switches(slot)]
            if not any(isinstance(it, str) for it in slot.options):
                found += [it for mention in self.mentions for it in self._readings(slot, mention)]
            self._choices[slot] = sorted((it for it in found if it.score > 0), key=lambda it: -it.score)
        return self._choices[slot]

    def vote(self, slot: Slot, text: str, within: range) -> None:
        """Count a model's answer for a slot, but only if the goal says it there. What it invents is dropped."""
        span = next(
            (it for it, _ in self._places(stems(text), text) if it.start in within and it.stop <= within.stop), None
        )
        if span is None:
            return
        choices = self.choices(slot)
        known = next((it for it in choices if it.span == span), None)
        roots = [self.goal.tokens[at].root for at in span]
        is_padded = any(it in profile(slot.route).name or is_vague(it) for it in (roots[0], roots[-1]))
        if (is_padded and not (known and known.kind == "name")) or (
            not known and any(ROLES[it].is_strict for it in slot.roles)
        ):
            return
        choice = known or Choice(self.goal.quote(span).strip("'\""), 0, span, "phrase")
        choices[:] = sorted([replace(choice, score=choice.score + _VOTE), *choices], key=lambda it: -it.score)

    def _readings(self, slot: Slot, mention: Mention) -> Iterator[Choice]:
        if mention.kind == "mapping" and slot.takes("object") and (data := as_data(mention.text)):
            yield Choice(data, 2.5 + self._context(slot, mention.span), mention.span, mention.kind)
        elif mention.kind == "list" and slot.takes("array"):
            yield Choice(as_data(mention.text), 3 + self._context(slot, mention.span), mention.span, mention.kind)
        elif mention.kind != "series" and (scalar := self._scalar(slot, mention, slot.types)):
            yield Choice(
                scalar[0], scalar[1] + self._context(slot, mention.span, mention.kind), mention.span, mention.kind
            )
        elif slot.types and "array" in slot.types and "object" not in slot.types and mention.kind != "tail":
            items = [self._scalar(slot, it, slot.item_types) for it in mention.items or [mention]]
            if fitting := [it for it in items if it] if all(items) else []:
                score = sum(it[1] for it in fitting) / len(fitting) + min(len(fitting), 12) * 0.7 - 1
                score += self._context(slot, mention.span, mention.kind)
                yield Choice([it[0] for it in fitting], score, mention.span, "series")

    def _scalar(self, slot: Slot, mention: Mention, types: set[str] | None) -> tuple[Any, float] | None:
        """The mention as one value of these types, and its worth before its surroundings count."""
        column = self._columns.get(tuple(split(mention.text))) if mention.kind != "tail" else None
        traits = mention.traits | ({"column"} if column else set()) | ({"quoted"} if mention.is_quoted else set())
        roles = [ROLES[it] for it in slot.roles]
        suits = any(traits & set(it.traits.split()) for it in roles)
        clashes = not suits and any(it.is_strict for it in roles)
        number = as_number(mention.text) if mention.kind == "number" else None
        if mention.is_quoted and (types is None or "string" in types):
            number = None
        if number is not None and (types is None or "integer" in types):
            if types is not None and "percent" in traits and _wants_fraction(slot, types):
                number = round(number / 100, 12)
            elif types is not None and "number" not in types:
                number = int(number) if number == int(number) else None
            number = number and number * _periods_in(self.goal.word(mention.span.stop), slot)
            if number is None or not _is_within(number, slot):
                return None
            return number, 3.0 if suits else 1.6 - 0.7 * (
                traits != {"number"}
            ) - 0.9 * clashes - 1.1 * mention.text.isalpha()
        if types is not None and "string" not in types:
            return None
        if "pattern" in slot.schema and not re.search(slot.schema["pattern"], mention.text):
            return None
        if mention.kind == "currency":
            code = CURRENCY.fullmatch(mention.text)
            return (code.lastgroup, 3.0 + 0.3 * len(mention.span)) if code and suits else None
        if mention.kind == "tail" and not slot.roles & {"text", "source code"}:
            return None
        worth = (
            3.0
            if suits
            else max(_AS_TEXT.get(mention.kind, -0.5), 1.2 * mention.is_quoted)
            - (1.2 if mention.is_quoted else 2.0) * clashes
        )
        if mention.kind == "path" and suits and (kind := file_kind(mention.text)):
            is_known = (
                not profile(slot.route).weights.keys().isdisjoint(stems(f"{kind} {mention.text.rpartition('.')[2]}"))
            )
            worth += 0.7 if is_known else -3.5 * (kind == "image")
        if mention.kind == "number" and not mention.is_quoted:
            worth += 2 * ("id" in slot.roles) - 3 * mention.text.isalpha()
        if mention.kind == "date" and not any(map(str.isdigit, mention.text)):
            worth -= 1
        if fold(mention.text) in slot.foreign or (
            len(named := set(stems(mention.text))) > 1 and named == profile(slot.route).name
        ):
            worth -= 2
        if mention.kind in ("name", "phrase", "tail"):
            worth += self._wording(slot, mention)
        text = column or (as_date(mention.text, slot.about) if mention.kind == "date" else mention.text)
        return text, worth + 1.2 * any(fold(it) == fold(text) for it in slot.examples)

    def _wording(self, slot: Slot, mention: Mention) -> float:
        """Unquoted words are likely a value if they are a whole name or phrase, and not the route's own words."""
        goal, span = self.goal, mention.span
        own = profile(slot.route).purpose | {it for it, weight in slot.cues.items() if weight > 0.5}
        roots = [goal.tokens[at].root for at in span]
        if mention.kind == "name":
            edges = [at for at in (span.start - 1, span.stop) if is_capitalised(goal, at)]
            cuts = sum(0.9 if goal.tokens[at].root in own or not goal.tokens[at].root else 2.5 for at in edges)
            cuts += sum(
                goal.word(at) in ("of", ",")
                and is_capitalised(goal, 2 * at - inner)
                and (goal.word(at) == "of" or at < inner)
                for at, inner in ((span.start - 1, span.start), (span.stop, span[-1]))
            )
            cuts += 0.5 * (goal.tokens[span.stop % len(goal.tokens)].text.isdecimal() and len(span) > 1)
            inside = max(slot.cues.get(it, 0) for it in roots) if len(span) > 1 else 0
            is_place = bool(slot.roles & {"place", "origin", "target"})
            pair = (0.2 if is_place else -1.5) if "," in mention.text else 0
            return (
                1.8 * inside
                + pair
                - cuts
                - 1.5 * all(it in own or it in self.route_words for it in roots)
                - 1.5 * (set(roots) <= profile(slot.route).name)
            )
        if mention.kind == "tail":
            literals = sum(goal.tokens[at].kind in ("path", "tag") for at in span)
            orders = sum(goal.verb(it) is not None for it in goal.clauses if span.start < it.start < span.stop)
            opening = next(filter(None, roots), "")
            is_announced = goal.word(span.start - 1) in ROLES["text"].before.split()
            doubt = -1 if is_announced else 1.2 * (opening in own or not roots[0]) + literals
            doubt += 1.0 * (not is_announced and opening in self.route_words)
            following = next((it for it in goal.clauses if it.start > span.stop - 1), None)
            doubt += 1.0 * bool(is_announced and following and not goal.separation(following))
            doubt += 1.5 * (slot.route.is_query and goal.word(span.start - 1) != ":")
            return 0.8 + 0.03 * len(span) - doubt - 2 * orders
        neighbours = [goal.tokens[at] for at in (span.start - 1, span.stop) if 0 <= at < len(goal.tokens)]
        known = profile(slot.route).weights
        cuts = sum(
            bool(it.root) and it.root not in known and it.text.islower() and not is_vague(it.root) for it in neighbours
        )
        examples = stems(" ".join(slot.examples))
        borrowed = sum((it in own or is_vague(it)) and it not in examples for it in roots)
        borrowed += 0.5 * sum(it in self.route_words and it not in own for it in roots) * ("label" not in slot.roles)
        is_mixed = any(is_capitalised(goal, at) for at in span)
        is_verb = mention.text.endswith(("ed", "ly", "ing")) and "text" not in slot.roles and "label" not in slot.roles
        is_proper = bool(slot.roles & {"place", "maker"}) and self._has_names
        is_unnamed = "id" in slot.roles or ("label" in slot.roles and slot.route.runs_once)
        borrowed += set(roots) <= profile(slot.route).name
        return (
            -0.35 * is_unnamed
            - 0.7 * is_verb
            - 0.8 * is_proper
            - 0.4 * cuts
            - 1.0 * borrowed
            - 0.6 * is_mixed
            - 0.1 * (len(span) - 1)
            - 0.5 * (" of " in mention.text)
        )

    def _context(self, slot: Slot, span: range, kind: str = "") -> float:
        """What the words on either side say."""
        goal = self.goal
        clause = goal.clause_of[span.start]
        before = self._cue(slot, range(span.start - 1, clause.start - 1, -1), 0.55)
        after = self._cue(slot, range(span.stop, goal.clause_of[max(span.stop - 1, 0)].stop), 0.5, forward=True)
        score = 2.4 * max(before, after) + 0.6 * min(before, after)
        if kind == "number":
            score += 0.4 * max(slot.cues.get(goal.tokens[at].root, 0) for at in clause)
        at = span.start - 1
        while goal.word(at) in _ARTICLES or (
            at >= 0 and slot.cues.get(goal.tokens[at].root, 0) and goal.tokens[at - 1].word in ("to", "from", "do")
        ):
            at -= 1
        lead = goal.word(at)
        if lead == "and" and "between" in map(goal.word, range(max(at - 5, 0), at)):
            lead = "to"
        if lead == "of" and "path" in slot.roles:
            lead = "from"
        if "unit" in slot.roles and "target" not in slot.roles and at >= 0 and goal.tokens[at].kind == "number":
            score += 2
        unit = stem(goal.word(span.stop + (goal.word(span.stop) == "-"))) if kind == "number" else ""
        leads = [name for name in slot.roles if lead in ROLES[name].before.split()]
        score += 1.5 * bool(leads) + 1.2 * any(unit in vocabulary(ROLES[it].after) for it in slot.roles)
        for ours, theirs in (("origin", "target"), ("target", "origin"), ("text", "label"), ("label", "text")):
            is_opposed = ours in slot.roles and not leads and lead in ROLES[theirs].before.split()
            score -= is_opposed * (3.5 if ours == "target" and "path" in slot.roles else 1)
        return score

    def _cue(self, slot: Slot, places: range, fading: float, forward: bool = False) -> float:
        """The strength of the slot's words nearby. It fades with each other word, and stops at another value."""
        strength, total = 0.9 if forward else 1.0, 0.0
        for at in places[:7]:
            token = self.goal.tokens[at]
            if token.is_literal or token.word in ("that", "about", "when"):
                break
            if weight := slot.cues.get(token.root or (token.text if len(token.text) == 1 else ""), 0):
                total += strength * weight
                strength *= 0.6
            elif token.root or (forward and token.word not in ("-", "of", "per", "as", "the")):
                strength *= fading
            elif token.word not in _LINKS | _ARTICLES:
                strength *= 0.6
        return min(total, 1.3)

    def _listed(self, slot: Slot) -> Iterator[Choice]:
        """Where the goal names one of the slot's options, or one of its description's examples."""
        found = []
        for option in slot.options or slot.examples:
            wanted = stems(option) or split(option) if isinstance(option, str) else []
            for span, is_exact in self._places(wanted, str(option)):
                is_own = all(it in profile(slot.route).name or it in stems(slot.name) for it in wanted)
                score = 2.8 + 0.4 * len(span) + 0.3 * is_exact - 1.0 * is_own + self._context(slot, span) / 2
                found.append(Choice(option, score, span, "option"))
        if slot.takes("string") or not slot.takes("array"):
            yield from found
            return
        found.sort(key=lambda it: it.span.start)
        for start in range(len(found)):
            for stop in range(start + 1, min(start + 8, len(found)) + 1):
                run = found[start:stop]
                span = range(run[0].span.start, run[-1].span.stop)
                if len(span) <= 5 * len(run):
                    yield Choice(
                        list(dict.fromkeys(it.value for it in run)), run[0].score + 0.7 * (len(run) - 1), span, "series"
                    )

    def _places(self, wanted: list[str], text: str) -> Iterator[tuple[range, bool]]:
        for start in range(len(self.goal.tokens) if wanted else 0):
            for stop in range(start + 1, min(start + len(split(text)), len(self.goal.tokens)) + 1):
                said = self.goal.quote(range(start, stop))
                edges = (self.goal.tokens[start], self.goal.tokens[stop - 1])
                if (
                    all(it.root or it.is_literal or it.text == text for it in edges)
                    and (stems(said) or split(said)) == wanted
                ):
                    yield range(start, stop), said.strip("'\"") == text

    def _switches(self, slot: Slot) -> Iterator[Choice]:
        """A switch is on where the goal names it, and off where it names it after a negation."""
        if not slot.types or slot.types - {"null"} != {"boolean"}:
            return
        subject = profile(slot.route).name
        for at, token in enumerate(self.goal.tokens):
            weight = slot.cues.get(token.root, 0) * (
                0.3 if token.root in subject | vocabulary("include use show") else 1
            )
            if weight > 0.3:
                yield Choice(not self.goal.is_negated(at, 4), 1.2 + 2.2 * weight, range(at, at), "switch")

    def _named_variables(self, slot: Slot) -> Iterator[Choice]:
        for name, facts in self._variables.items():
            if not accepts_variable(slot, facts):
                continue
            for at, token in enumerate(self.goal.tokens):
                if token.text.strip("'\"`").removesuffix("'s") == name and (token.root or token.is_literal):
                    span = range(at, at + 1)
                    yield Choice(f"vars.{name}", 3 + self._context(slot, span), span, "reference")

    def unnamed_variable(self, slot: Slot) -> str | None:
        """The one variable that can fill the slot, if it is an object or has the slot's own name."""
        fitting = [name for name, facts in self._variables.items() if accepts_variable(slot, facts)]
        objects = [it for it in fitting if self._variables[it].get("type") not in _PYTHON_TYPES and slot.types]
        name = slot.name if slot.name in fitting else objects[0] if len(objects) == 1 else None
        return name and f"vars.{name}"


def accepts_variable(slot: Slot, facts: Mapping[str, Any]) -> bool:
    kind = _PYTHON_TYPES.get(str(facts.get("type")))
    if kind:
        return slot.takes(kind) or (kind in ("integer", "number") and "text" in slot.roles)
    return slot.takes("x-python")


def _wants_fraction(slot: Slot, types: set[str]) -> bool:
    """Whether 8% goes in as 0.08."""
    text = f"{slot.name} {slot.about}".lower()
    if "number" not in types:
        return False
    is_fraction = slot.schema.get("maximum") == 1 or re.search(r"decimal|fraction|\b0\.\d", text)
    return bool(is_fraction) or not re.search("percent|%", text)


def _periods_in(unit: str, slot: Slot) -> int:
    """How many of the slot's own periods, such as days, make one of the goal's, such as a week."""
    unit, wanted = unit.removesuffix("s"), set(split(f"{slot.name} {slot.about}"))
    smaller, factor = _PERIODS.get(unit, ("", 1))
    return factor if smaller in wanted and not {unit, f"{unit}s"} & wanted else 1


def _is_within(number: float, slot: Slot) -> bool:
    schema = slot.schema
    return schema.get("minimum", number) <= number <= schema.get("maximum", number) and number in (
        slot.options or [number]
    )
