"""What a mention is worth as the value of a slot.

Three things add up: its kind (a date suits a date field), the words around it ("a radius of 4", "from Oslo", "70 kg")
and, if it is unquoted, whether it is a whole name, phrase or sentence and not the routes' own words.
"""

import re
from collections.abc import Sequence
from typing import Any

from urirepair_magic.core.document.spelling import fold
from urirepair_magic.core.planning.ranking import profile
from urirepair_magic.core.planning.words import is_vague, split, stem, stems, vocabulary
from urirepair_magic.core.routes.route import Route
from urirepair_magic.packs.words.goal import Goal
from urirepair_magic.packs.words.literals import ANY_IMAGE, CURRENCY, as_date, as_number, file_kind
from urirepair_magic.packs.words.mentions import INSIDE_NAMES, Mention
from urirepair_magic.packs.words.slots import ROLES, Slot
from urirepair_magic.packs.words.weights import weigh

Reading = tuple[Any, float]

_PERIODS = {"week": ("days", 7), "year": ("months", 12), "hour": ("minutes", 60)}
_ARTICLES = {"the", "a", "an", "my", "our"}
_DIRECTIONS = {"to", "from", "do"}
_LINKS_BEFORE = {*_ARTICLES, "of", "is", "are", "was", "be", "as", "at", "to", "called", "named", "=", ":", "(", "-"}
_LINKS_AFTER = {"-", "of", "per", "as", "the"}
"""Words that may stand between a field's name and its value."""


def as_quantity(mention: Mention, unit: str, slot: Slot, types: set[str] | None) -> Reading | None:
    """The mention as a number for the slot, and its score. `unit` is the word after the number."""
    number = as_number(mention.text)
    if number is None:
        return None
    number *= _periods_in(unit.removesuffix("s"), slot)
    if types and "number" not in types:
        if number != int(number):
            return None
        number = int(number)
    elif types and "percent" in mention.traits and share_scale(slot) != 100:
        number = round(number / 100, 12)
    bounds = map(slot.schema.get, ("minimum", "maximum"))
    low, high = (bound if isinstance(bound, int | float) else number for bound in bounds)
    if not low <= number <= high or (slot.options and number not in slot.options):
        return None
    if slot.suits(mention.traits):
        return number, weigh(suits_role=True)
    return number, weigh(number=True, clashes_with_role=0.45 * slot.is_strict, spelt_out=mention.text.isalpha())


def as_text(mention: Mention, column: str | None, slot: Slot) -> Reading | None:
    """The mention as text for the slot, and its score. `column` is the variable's column that it names, if any."""
    kind, text = mention.kind, column or mention.text
    suits = slot.suits(mention.traits | {"column" if column else "", "quoted" if mention.is_quoted else ""})
    if kind == "files" and not suits:
        return _for_each_file(text, slot)
    if kind == "currency":
        code = CURRENCY.fullmatch(text)
        return (code.lastgroup, weigh(suits_role=True)) if code and suits else None
    if kind == "tail" and not slot.roles & {"text", "source code"}:
        return None
    text = as_date(text, slot.about) if kind == "date" else text
    ending = file_kind(text) if kind == "path" and suits else None
    is_known = bool(ending) and _knows_ending(text, slot)
    is_bare_number = kind == "number" and not mention.is_quoted
    worth = weigh(suits_role=True) if suits else _worth(mention, slot)
    return text, worth + weigh(
        known_file_kind=is_known,
        wrong_file_kind=bool(ending) and _is_wrong_kind(text, slot),
        number_as_id=is_bare_number and "id" in slot.roles,
        spelt_out=3 * (is_bare_number and text.isalpha()),
        relative_date=kind == "date" and not any(map(str.isdigit, text)),
        sibling_option=fold(text) in slot.foreign or _is_route_name(text, slot),
    )


def _for_each_file(pattern: str, slot: Slot) -> Reading | None:
    """Many files for a field that reads one. The step is then repeated."""
    if not slot.is_required or not {"path", "origin"} <= slot.roles:
        return None
    is_image = file_kind(pattern) == "image" or pattern.endswith(ANY_IMAGE)
    is_wrong = is_image != ("image" in slot.name) and not pattern.endswith("/*")
    is_wrong = _is_wrong_kind(pattern, slot) if file_kind(pattern) == "pdf" else is_wrong
    return pattern, weigh(suits_role=True, known_file_kind=_knows_ending(pattern, slot), wrong_file_kind=is_wrong)


def _is_wrong_kind(path: str, slot: Slot) -> bool:
    kind, is_known = file_kind(path), _knows_ending(path, slot)
    if kind == "pdf":  # A route may send or move one without saying so, but not read it.
        return not is_known and slot.name in slot.route.reads_files
    return not is_known if kind == "image" else "image" in slot.name


def _knows_ending(path: str, slot: Slot) -> bool:
    kind = file_kind(path)
    return bool(kind) and not profile(slot.route).weights.keys().isdisjoint(stems(f"{kind} {path[-4:]}"))


def is_unit_of(word: str, slot: Slot) -> bool:
    """Whether a number's unit suits the slot: the slot names it, converts it, or names no unit of its kind."""
    named = set(stems(f"{slot.name} {slot.about}"))
    if stem(word) in named or _periods_in(word.removesuffix("s"), slot) > 1:
        return True
    short = word if len(word) < 3 else word.removesuffix("s")
    if short and any(unit.startswith(short) for unit in re.findall(r"\b(?:in|per) (\w+)", slot.about.lower())):
        return True  # "4 m", for a field "in meters"
    kinds = [vocabulary(ROLES[role].after) for role in slot.roles]
    return any(stem(word) in units and not named & units for units in kinds)


def is_other_unit(word: str, slot: Slot) -> bool:
    """Whether the slot counts in another unit of the same kind: hours, for a field of days."""
    is_unit = any(stem(word) in vocabulary(ROLES[role].after) for role in slot.roles & {"period", "length", "mass"})
    return is_unit and not is_unit_of(word, slot)


def _worth(mention: Mention, slot: Slot) -> float:
    """The score of a mention that does not suit the slot's role. Dates, paths and the like mostly belong elsewhere."""
    if mention.is_quoted:
        return weigh(quoted=1 if mention.kind == "quoted" else 0.6, clashes_with_role=0.6 * slot.is_strict)
    sign = {"tail": "free_text", "formula": "phrase"}.get(mention.kind, mention.kind)
    is_words = sign in ("name", "code", "phrase", "free_text")
    return weigh(**{sign: is_words}, clashes_with_role=slot.is_strict)


def _is_route_name(text: str, slot: Slot) -> bool:
    roots = set(stems(text))
    return len(roots) > 1 and roots == profile(slot.route).name


def share_scale(slot: Slot) -> int | None:
    """1 if the slot takes 8% as 0.08, 100 if it takes 8, and None if it does not say."""
    text = f"{slot.name} {slot.about}".lower()
    if slot.schema.get("maximum") == 1 or re.search(r"decimal|fraction|\b0\.\d", text):
        return 1
    return 100 if re.search("percent|%", text) else None


def _periods_in(unit: str, slot: Slot) -> int:
    """How many of the slot's own periods, such as days, make one of the goal's, such as a week."""
    if unit not in _PERIODS:
        return 1
    smaller, factor = _PERIODS[unit]
    wanted = set(split(f"{slot.name} {slot.about}"))
    return factor if smaller in wanted and not {unit, f"{unit}s"} & wanted else 1


def context(goal: Goal, slot: Slot, span: range, *, is_number: bool = False) -> float:
    clause = goal.clause_of[span.start]
    before = _cue(goal, slot, range(span.start - 1, clause.start - 1, -1))
    after = 0.9 * _cue(goal, slot, range(span.stop, goal.clause_of[max(span.stop - 1, 0)].stop))
    lead = _lead(goal, slot, span)
    is_led = any(lead in ROLES[role].before.split() for role in slot.roles)
    if slot.name == "key" and slot.is_kept_text:  # "the note budget"
        is_led = is_led or goal.root(span.start - 1) in stems(slot.route.uri.partition(":")[0])
    unit = stem(goal.word(span.stop + (goal.word(span.stop) == "-"))) if is_number else ""
    return weigh(
        near_cue=max(before, after),
        cue_in_clause=is_number and max(slot.cues.get(goal.root(index), 0) for index in clause),
        lead=is_led,
        unit=any(unit in vocabulary(ROLES[role].after) for role in slot.roles),
        overwrites_source={"path", "target"} <= slot.roles and not is_led and lead in ROLES["origin"].before.split(),
    )


def is_misdirected(goal: Goal, slot: Slot, span: range) -> bool:
    """Whether the goal says "from" of what a field takes as its "to", or the other way round."""
    opposite = {"origin", "target"} - slot.roles
    if len(opposite) != 1 or "path" in slot.roles:
        return False
    return _lead(goal, slot, span) in ROLES[opposite.pop()].before.split()


def _lead(goal: Goal, slot: Slot, span: range) -> str:
    """The word that introduces the mention, past an article and the field's own name: "to the file x" has "to"."""
    index = span.start - 1
    while goal.word(index) in _ARTICLES or (goal.root(index) in slot.cues and goal.word(index - 1) in _DIRECTIONS):
        index -= 1
    if goal.word(index) == "and" and "between" in map(goal.word, range(index - 5, index)):
        return "to"
    return "from" if goal.word(index) == "of" and "path" in slot.roles else goal.word(index)


def _cue(goal: Goal, slot: Slot, places: range) -> float:
    """The strength of the slot's words nearby. It fades with each other word, and stops at another value."""
    strength, total = 1.0, 0.0
    for index in places[:7]:
        token = goal.tokens[index]
        if token.is_literal or token.word in ("that", "about", "when"):
            break
        weight = slot.cues.get(token.root or (token.text if len(token.text) == 1 else ""), 0)
        total += strength * weight
        if token.word not in (_LINKS_AFTER if places.step > 0 else _LINKS_BEFORE):
            strength *= 0.55
    return min(total, 1.3)


class Wording:
    def __init__(self, goal: Goal, routes: Sequence[Route]) -> None:
        self._goal = goal
        profiles = map(profile, routes)
        self.route_words = {root for words in profiles for root, weight in words.weights.items() if weight == 1}

    def score(self, slot: Slot, mention: Mention) -> float:
        judge = {"name": self._name, "phrase": self._phrase, "tail": self._tail}.get(mention.kind)
        return judge(slot, mention.span, [self._goal.root(index) for index in mention.span]) if judge else 0

    def _name(self, slot: Slot, span: range, roots: list[str]) -> float:
        goal = self._goal
        neighbours = [goal.root(index) for index in (span.start - 1, span.stop) if goal.is_capitalised(index)]
        cuts = sum(bool(root) and root not in slot.own_words for root in neighbours)
        continues_before = goal.word(span.start - 1) in (*INSIDE_NAMES, ",") and goal.is_capitalised(span.start - 2)
        continues_after = goal.word(span.stop) in INSIDE_NAMES and goal.is_capitalised(span.stop + 1)
        is_numbered = len(span) > 1 and goal.quote(range(span.stop, span.stop + 1)).isdecimal()
        return weigh(
            cuts_name=cuts,
            trims_name=len(neighbours) - cuts + continues_before + continues_after + is_numbered / 2,
            holds_field_name=len(span) > 1 and max(slot.cues.get(root, 0) for root in roots),
            name_is_route_word=(set(roots) <= slot.own_words | self.route_words) + _is_subject(slot, roots),
        )

    def _phrase(self, slot: Slot, span: range, roots: list[str]) -> float:
        goal, known, examples = self._goal, profile(slot.route).weights, stems(" ".join(slot.examples))
        beside = (span.start - 1, span.stop)
        neighbours = [goal.root(index) for index in beside if goal.quote(range(index, index + 1)).islower()]
        own = sum((root in slot.own_words or is_vague(root)) and root not in examples for root in roots)
        is_label = "label" in slot.roles
        return weigh(
            cuts_phrase=sum(bool(root) and root not in known and not is_vague(root) for root in neighbours),
            route_word=own + _is_subject(slot, roots),
            other_route_word=not is_label and len(self.route_words.intersection(roots) - slot.own_words),
            looks_like_verb=goal.word(span[-1]).endswith(("ed", "ly", "ing")) and not slot.roles & {"text", "label"},
            should_be_pointed_at="id" in slot.roles or (is_label and slot.route.runs_once),
        )

    def _tail(self, slot: Slot, span: range, roots: list[str]) -> float:
        goal, opening = self._goal, next(filter(None, roots), "")
        lead = goal.word(span.start - 1)
        score = weigh(
            free_word=len(span),
            swallows_order=sum(goal.verb(clause) is not None for clause in goal.clauses if clause.start in span[1:]),
            free_text_in_query=slot.route.is_query and lead != ":",
        )
        if lead in ROLES["text"].before.split():
            return score + weigh(announced=True)
        return score + weigh(opens_badly=(opening in slot.own_words or not roots[0]) + (opening in self.route_words))


def _is_subject(slot: Slot, roots: list[str]) -> bool:
    return profile(slot.route).name.issuperset(roots)
