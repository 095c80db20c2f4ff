"""A goal as tags: the way of cutting it into columns, values and the grammar's phrases that explains it best."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from urirepair_magic.core.document.months import MONTH_NUMBERS
from urirepair_magic.core.document.spelling import fold, slips
from urirepair_magic.core.planning.words import STOP, stem
from urirepair_magic.packs.tables.planning import lexicon
from urirepair_magic.packs.tables.planning.lexicon import GENERIC, UNITS, homelands, phrases
from urirepair_magic.packs.tables.planning.table import Column, Table
from urirepair_magic.packs.tables.planning.tokens import Token, tokens_of

EXACT, INFLECTED, MISSPELT, GUESSED = 1.0, 0.8, 0.62, 0.6
_GLUE = {"of", "the", "in", "for", "s", "per", "a"}
Found = dict[Column, list[str]]
"""For each column that has the value, its spellings there."""

_MOST_COMPARED = 20_000
_LONGEST_PHRASE = 7
_FILLERS = frozenset(lexicon.FILLERS.split())
_MARKS = {",": "comma", ".": "stop", ";": "stop", "?": "stop", "!": "stop"}
_PEOPLES = ("ese", "ian", "an", "ish", "n")
"""Endings as in Japanese and European."""


class Naming(NamedTuple):
    strength: float
    is_whole: bool
    is_guess: bool


@lru_cache(maxsize=4096)
def singular(word: str) -> str:
    word = lexicon.ABBREVIATIONS.get(word, word)
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes", "uses")) and not word.endswith(("auses", "ouses")):
        return word[:-2]
    bare = word[:-1] if len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is")) else word
    return bare[:-2] + "y" if bare.endswith("ie") else lexicon.ABBREVIATIONS.get(bare, bare)


def is_plural(text: str) -> bool:
    return bool(re.search("[a-z]s$", text.lower())) and singular(text.lower()) != text.lower()


def names_table(words: Sequence[str], table: Table) -> bool:
    """By its name, or by a synonym that is in no column's."""
    said, own = [singular(word) for word in words], [singular(word) for word in table.words]
    if len(said) == 1 and said != own and _are_synonyms(said[0], " ".join(own)):
        return not any(said[0] in map(singular, column.words) for column in table.columns)
    return bool(own) and "".join(said) == "".join(own)


def hints_at_table(words: Sequence[str], table: Table) -> bool:
    """As "contracts" does at ad_contracts, "crew members" at crew, and "orders" where each row has its order_id."""
    if table.key and list(map(singular, table.key.words[:-1])) == list(map(singular, words)):
        return True
    if len(words) == 1:
        return len(table.words) > 1 and singular(words[0]) == singular(table.words[-1])
    return singular(words[-1]) == "member" and names_table(words[:-1], table)


def naming(words: Sequence[str], column: Column, table: Table, context: set[str]) -> Naming | None:
    """`context` has the goal's other words, which may complete a name, as in "first and last name"."""
    words = ("last", "name") if singular("".join(words)) in ("surname", "familyname") else words
    if singular("".join(words)) in (singular("".join(column.words)), singular(column.name.lower())):
        return Naming(EXACT, is_whole=True, is_guess=False)
    if len(words) > 2 and "".join(word[0] for word in words) == column.name.lower() != words[0]:
        return Naming(INFLECTED, is_whole=True, is_guess=False)
    if words[0] in _GLUE or words[-1] in _GLUE:
        return None
    left = [word for word in column.words if word not in _GLUE]
    likenesses = []
    for word in (word for word in words if word not in _GLUE):
        best = max(left, key=lambda own: _likeness(word, own), default="")
        if not _likeness(word, best):
            return None
        likenesses.append(_likeness(word, best))
        left.remove(best)
    of_the_table = set(map(singular, table.words))
    unsaid = [word for word in map(singular, left) if word not in of_the_table]
    if unsaid and max(likenesses) == GUESSED and not (GENERIC | UNITS).issuperset(unsaid):
        return None
    cost = sum(
        0.02 if word in context else 0.14 if word in ("name", "id") else 0.15 if word in GENERIC | UNITS else 0.2
        for word in unsaid
    )
    strength = sum(likenesses) / len(likenesses) - min(cost, 0.4) / len(likenesses) - 0.01 * bool(left)
    return Naming(strength, is_whole=not unsaid, is_guess=min(likenesses) <= MISSPELT)


def misspelt(word: str) -> str | None:
    """The word for a chart, an aggregate or a direction that this is one slip away from."""
    kinds = ("chart", "aggregate", "direction")
    single = (words[0] for words, (kind, _) in phrases().items() if len(words) == 1 and kind in kinds)
    return next((own for own in single if len(own) > 6 and own[0] == word[0] and slips(word, own) == 1), None)


@lru_cache(maxsize=20_000)
def _likeness(word: str, own: str) -> float:
    word, own = singular(word), singular(own)
    if word == own:
        return EXACT
    if not (word.isalpha() and own.isalpha()):
        return 0
    if (word == "time" and own in lexicon.TIME_UNITS) or (
        word[:3] == own[:3] and len(own) > 3 and _are_forms(word, own)
    ):
        return INFLECTED
    if len(own) > 4 and word[0] == own[0] and slips(word, own) == 1:
        return MISSPELT if len(own) > 5 else GUESSED
    return GUESSED if _is_short_for(own, word) or _are_synonyms(word, own) else 0


def _is_short_for(short: str, word: str) -> bool:
    """By its start, as lang is, or by some of its consonants, as wt is."""
    if word.startswith(short):
        return len(short) > 2 and len(word) > len(short) + 3
    is_bare = len(short) > 1 and not set("aeiouy").intersection(short[1:])
    return is_bare and len(word) > 4 and re.fullmatch(".*".join(short), word) is not None


def _are_forms(word: str, own: str) -> bool:
    """The stemmer alone would take county for count, and product for production."""
    endings = ("ed", "ing", "al", "ure", "able")
    is_inflected = stem(word) == stem(own) and (word.endswith(endings) or own.endswith(endings))
    return is_inflected or own == word + "ship"


@lru_cache(maxsize=20_000)
def _are_synonyms(word: str, other: str) -> bool:
    return any({word, other} <= set(map(singular, group.split())) for group in lexicon.SYNONYMS.split("|"))


def key_of(text: str) -> str:
    """A sign stays where it tells values apart, as in A+ and A-."""
    return re.sub(r"[^\w+#<>-]+|_|-+(?=\w)", "", fold(text))


class Values:
    def __init__(self, table: Table, phrases: Collection[str]) -> None:
        """A column of very many values is searched only for `phrases`, in their usual capitals."""
        self._by_key: dict[str, Found] = {}
        for column in table.columns:
            for value in _distinct(column, phrases) if column.kind == "text" else ():
                if isinstance(value, str) and len(value) < 200:
                    self._by_key.setdefault(key_of(value), {}).setdefault(column, []).append(value)

    def find(self, phrase: str) -> Found:
        key = key_of(phrase)
        return self._by_key.get(key, {}) if key else {}

    def starting_with(self, start: str) -> list[Found]:
        return [found for key, found in self._by_key.items() if key.startswith(key_of(start))]

    def containing(self, word: str) -> Iterator[tuple[Column, str]]:
        """The values that have this word among theirs."""
        wanted = key_of(word)
        for found in (found for key, found in self._by_key.items() if wanted in key):
            for column, values in found.items():
                yield from ((column, value) for value in values if wanted in map(key_of, value.split()))


def _distinct(column: Column, phrases: Collection[str]) -> list[object]:
    values = column.cells
    if len(values) <= _MOST_COMPARED or not column.is_mostly_unique:
        values = values.drop_duplicates()
    if len(values) > _MOST_COMPARED:
        spellings = {spell(phrase) for phrase in phrases for spell in (str, str.lower, str.upper, str.title)}
        values = values[values.isin(spellings)].drop_duplicates()
    return list(values.tolist())


@dataclass(frozen=True)
class Tag:
    """`text` is as typed, and `lead` has the fillers before it, such as "with the"."""

    kind: str
    value: Any = None
    text: str = ""
    lead: tuple[str, ...] = ()
    rivals: tuple[Column, ...] = ()
    """Other columns that the words fit as well. For a table, the column that has its name."""
    is_whole: bool = True
    guess: str = ""


class Tagger:
    def __init__(self, goal: str, table: Table) -> None:
        goal = table.reworded(goal)
        self._goal, self._table, self._tokens = goal, table, tokens_of(goal)
        self.words = [token.word for token in self._tokens]
        self.fillers: list[str] = []
        self._by_name = {column.name.lower(): column for column in table.columns}
        self._context = set(map(singular, self.words))
        texts = [self._text(start, stop) for start in range(len(self._tokens)) for stop in self._stops(start)]
        self.values = Values(table, [*texts, *(token.value for token in self._tokens if token.kind == "quoted")])

    def tags(self) -> list[Tag]:
        """By dynamic programming, from the end. A longer phrase beats its parts."""
        best: dict[int, tuple[float, list[Tag]]] = {len(self._tokens): (0, [])}
        for start in reversed(range(len(self._tokens))):
            options = [
                (strength * (stop - start) + 0.1 * (stop - start - 1) + best[stop][0], [tag, *best[stop][1]])
                for stop in self._stops(start)
                for strength, tag in self._meanings(start, stop)
            ]
            best[start] = max(options, key=lambda option: option[0])
        self.fillers = [tag.value for tag in best[0][1] if tag.kind == "filler"]
        tags: list[Tag] = []
        lead: tuple[str, ...] = ()
        for tag in best[0][1]:
            if tag.kind != "filler":
                tags.append(replace(tag, lead=lead))
            lead = (*lead, tag.value) if tag.kind == "filler" else ()
        return tags

    def _stops(self, start: int) -> range:
        return range(start + 1, min(start + _LONGEST_PHRASE, len(self._tokens)) + 1)

    def _text(self, start: int, stop: int) -> str:
        return self._goal[self._tokens[start].start : self._tokens[stop - 1].end]

    def _meanings(self, start: int, stop: int) -> Iterator[tuple[float, Tag]]:
        tokens, text = self._tokens[start:stop], self._text(start, stop)
        words = tuple(token.word for token in tokens)
        is_grammar = words in phrases() or _FILLERS.issuperset(words)
        if len(tokens) == 1:
            yield self._alone(tokens[0], text)
        elif " " not in text and (column := self._by_name.get(text.lower())):
            yield 1.5, Tag("column", column, text)  # No other phrase may take a part of temp_max.
        if words in phrases() and not self._is_a_noun(start, words):
            kind, meaning = phrases()[words]
            strength = 0.7 if kind == "period" else 0.52 if " ".join(words) in lexicon.OFTEN_COLUMNS else 0.9
            yield strength, Tag(kind, meaning, text)
            is_sorting = self.words[start - 1 : stop + 1] == ["in", "order", "of"]
            if is_sorting or (kind in ("aggregate", "extreme") and self._is_said_of_next(stop)):
                return
        if words[:2] == ("number", "of") and names_table(words[2:], self._table):
            is_column = any(column.words[:2] == words[:2] for column in self._table.columns)
            if not is_column:  # The number of flights is not the flight number.
                return
        if words in (("first",), ("last",)) and names_table(self.words[stop : stop + 1], self._table):
            return
        if all(token.kind in ("word", "number") for token in tokens) and any(token.kind == "word" for token in tokens):
            yield from self._names(words, text, is_grammar=is_grammar)
        if tokens[0].kind in ("word", "number") and words[-1] not in _MARKS and words[-1] not in ("and", "or"):
            is_capitalised = start > 0 and text != text.lower() and self._tokens[start - 1].word not in ".?!"
            is_number = len(tokens) == 1 and tokens[0].kind == "number"
            if (is_capitalised or not (is_grammar or len(text) < 2)) and not is_number:
                yield from self._values(text, 1.0 if is_capitalised else 0.95)
            elif start and len(tokens) == 1 and words[0] in _FILLERS - STOP and (found := self.values.find(text)):
                yield 0.6, Tag("value", found, text)  # As in "open tickets".

    def _is_a_noun(self, start: int, words: tuple[str, ...]) -> bool:
        """Nothing is sorted in "per order", and nothing is counted in "the phone numbers of owners"."""
        if words == ("order",) and start and phrases().get((self.words[start - 1],), [""])[0] in ("by", "extreme"):
            return True
        if not start or words[1:] != ("of",) or singular(words[0]) != "number" or self.words[start - 1] == "total":
            return False
        name = [self.words[start - 1], "number"]
        return any(list(map(singular, column.words[-2:])) == name for column in self._table.columns)

    def _is_said_of_next(self, at: int) -> bool:
        """Whether a word such as total, which may name a column too, leads on to another aggregate or quantity."""
        word, later = [*self.words[at : at + 2], "", ""][:2]
        if word in ("and", ","):
            return phrases().get((later,), ("",))[0] in ("aggregate", "extreme")
        quantities = [column for column in self._table.columns if column.is_quantity]
        return bool(word) and any(singular(word) in map(singular, column.words[:1]) for column in quantities)

    def _alone(self, token: Token, text: str) -> tuple[float, Tag]:
        if token.kind == "quoted":
            column = next((column for column in self._table.columns if column.name == token.value), None)
            return 1, Tag("column", column, text) if column else Tag("text", token.value, text)
        if token.kind in ("path", "date", "number"):
            return 0.9, Tag(token.kind, token.value, text)
        if token.word in _MARKS:
            return 0.5, Tag(_MARKS[token.word], None, text)
        if token.word in MONTH_NUMBERS and (token.word != "may" or text == "May"):
            return 0.9, Tag("month", MONTH_NUMBERS[token.word], text)
        is_letter = text in ("A", "I") and token is not self._tokens[0] and self.words[-2:].count(token.word)
        if token.word in _FILLERS and not is_letter:
            return 0.5, Tag("filler", token.word)
        if meant := misspelt(token.word):
            return 0.1, Tag(*phrases()[(meant,)], text, guess=f"“{text}” was taken for “{meant}”.")
        return 0, Tag("unknown", token.word, text)

    def _names(self, words: tuple[str, ...], text: str, *, is_grammar: bool) -> Iterator[tuple[float, Tag]]:
        table = self._table
        found = {column: naming(words, column, table, self._context) for column in table.columns}
        fits = {column: fit for column, fit in found.items() if fit}
        typed = [column for column in fits if column.name.lower() == text.lower()]
        if names_table(words, table):
            if len(typed) == 1 and typed[0].is_quantity:
                yield 1.03, Tag("column", typed[0], text)
            yield 1.02, Tag("table", None, text, rivals=tuple(one for one in fits if fits[one].strength == EXACT))
            return
        if hints_at_table(words, table):
            yield 0.88, Tag("table", None, text, is_whole=False)
        if len(typed) == 1:
            yield 1.01, Tag("column", typed[0], text)
            return
        if not fits:
            if table.label and words in (("name",), ("names",)):
                is_sure = {"title", *map(singular, table.words)}.issuperset(map(singular, table.label.words))
                if is_sure or not any(column.is_id for column in table.columns):
                    guess = "" if is_sure else f"“{text}” was taken for {table.label.name}."
                    yield 0.6, Tag("column", table.label, text, is_whole=False, guess=guess)
            return
        best = max(fits, key=lambda column: fits[column].strength)
        fit = fits[best]
        rivals = tuple(other for other in fits if other is not best and fits[other].strength > fit.strength - 0.005)
        guess = f"“{text}” was taken for {best.name}." if fit.is_guess else ""
        tag = Tag("column", best, text, rivals=rivals, is_whole=fit.is_whole, guess=guess)
        if not (is_grammar and fit.is_guess) and not (_FILLERS.issuperset(words) and not fit.is_whole):
            yield fit.strength + 0.01, tag

    def _values(self, text: str, strength: float) -> Iterator[tuple[float, Tag]]:
        word = singular(text.lower())
        if found := self.values.find(text):
            yield strength, Tag("value", found, text)
        elif len(text) > 3 and (found := self.values.find(word)):
            column = next(iter(found))  # Beside a column sale_date, "sales" may be all rows, and not those of one type.
            may_be_rows = any(word in other.words for other in self._table.columns if other not in found)
            guess = f"“{text}” was taken for a value of {column.name}." if may_be_rows else ""
            yield strength, Tag("value", found, text, guess=guess)
        elif found := self._sex(word):
            yield 0.8, Tag("value", found, text)
        elif text.istitle() and text.isalpha() and (found := self._homeland(text)):
            name = next(iter(found.values()))[0]
            yield 0.4, Tag("value", found, text, guess=f"“{text}” was taken for {name}.")

    def _sex(self, word: str) -> Found:
        every = (self.values.find(name) for name in lexicon.SEXES.get(word, ()))
        return {one: values for found in every for one, values in found.items() if {"sex", "gender"} & set(one.words)}

    def _homeland(self, word: str) -> Found:
        peoples = [people for people, names in homelands().items() if word in names]
        for name in [*homelands().get(word, ()), *peoples]:
            if found := self.values.find(name):
                return found
        for ending in _PEOPLES:
            start = word.removesuffix(ending)
            if start != word and len(start) > 3 and len(starting := self.values.starting_with(start)) == 1:
                name = next(iter(starting[0].values()))[0]
                return starting[0] if len(name) <= len(word) else {}
        return {}
