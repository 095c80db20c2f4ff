"""Telling a slip of the hand from another word: `regoin` is `region`, but `jul` is not `jun`, nor `q1` `q2`."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, NamedTuple

MOST_HINTS = 30
"""Near matches are slow to find, and nobody reads a thousand of them."""

_MOST_SLIPS = 2
_FAR = _MOST_SLIPS + 1
_LONGEST_NAME = 300
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_SIGNS = re.compile(r"[+#<>=!%]|^-")
_PREFIXES = ("un", "non", "in", "im", "de", "dis", "re", "pre", "sub")
_FLOW_WORDS = frozenset(["host", "query", "command", "assertion", "result", "vars", "item", "from"])
"""Where one of these belongs, no other word could have been meant."""
_RARE = 2e-6
"""A word's share of English text, below which it is likelier a slip than a word of its own, as `writ` and `gte` are."""


class Match(NamedTuple):
    """The name that a misspelt one stands for. One that is not `sure` is a guess, and needs a person's approval."""

    name: str
    sure: bool


def near_matches(word: str, choices: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """Up to three choices that look like `word`, best first. They are for hints: no fix acts on them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    return [by_folded[match] for match in get_close_matches(word[:200].casefold(), by_folded, 3, cutoff)]


def suggest(word: str, choices: Iterable[str], plural: str) -> str:
    """A hint that offers the nearest choice or, failing that, lists the first few."""
    names = list(choices)
    if matches := near_matches(word, names):
        return f"Did you mean {matches[0]}?"
    if not names:
        return f"There are no {plural}."
    return f"The {plural} are: {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"


def nearest(typed: str, choices: Iterable[str]) -> str | None:
    """The one choice that is fewest slips away from `typed`. None if all are far, or if two are equally near."""
    if len(typed) > _LONGEST_NAME or not words(typed):
        return None
    ranked = sorted((slips(typed, choice), choice) for choice in set(choices))[:2]
    if not ranked or ranked[0][0] > _MOST_SLIPS:
        return None
    is_tied = len(ranked) == 2 and ranked[0][0] == ranked[1][0]
    return None if is_tied else ranked[0][1]


def match_in_grammar(typed: str, choices: Iterable[str]) -> Match | None:
    """The URI, field or step id that was meant. A slip is sure, unless it turned one real word into another."""
    names = set(choices)
    name = nearest(typed, names)
    if name is None:  # In a word of a letter or two, a slip leaves too little to be sure by.
        close = [other for other in names if _marks(other) == _marks(typed) and _within(typed, other, 1)]
        return Match(close[0], sure=False) if len(close) == 1 else None
    pairs = _differing_words(typed, name)
    is_qualified = name.isidentifier() and len(words(name)) > 1
    is_guess = any(_is_another_word(*pair) or (is_qualified and _are_abbreviations(*pair)) for pair in pairs)
    return Match(name, not is_guess)


def match_in_data(typed: str, choices: Iterable[str]) -> Match | None:
    """The column, file, note or choice meant. Sure only for case, accents, separators or a plain typo."""
    rivals = candidates(typed, choices)
    name = nearest(typed, rivals) or (rivals[0] if len(rivals) == 1 else None)
    if name is None:
        return None
    if slips(typed, name) != 1:
        return Match(name, slips(typed, name) == 0)
    [(wrong, right)] = _differing_words(typed, name)
    # Short names are often codes, and a name with a letter more or less at its start is often an opposite.
    is_typo = len(right) > 3 and is_word(right) and not is_word(wrong) and not _is_affixed(wrong, right)
    # In a short word, one other letter easily makes a word of another language, as cena is beside cent.
    return Match(name, is_typo and (len(right) > 5 or set(wrong) <= set(right)))


def candidates(typed: str, names: Iterable[str]) -> tuple[str, ...]:
    """The names that a fix may offer in place of `typed`: a slip or a prefix away."""
    if len(typed) > _LONGEST_NAME or not words(typed):
        return ()
    return tuple(name for name in dict.fromkeys(names) if name != typed and _is_near(typed, name))[:20]


def fold(text: str) -> str:
    """Lower case without accents, which people often leave out."""
    return _without_accents(text.casefold())


def _without_accents(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.replace("ł", "l"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    """The words and numbers of a name, without case or accents."""
    return tuple(word.casefold() for word in _WORD.findall(_without_accents(name)))


def slips(typed: str, choice: str) -> int:
    """How many slips of the hand lie between them. Case and separators are free, and numbers and signs must agree."""
    ours, theirs = words(typed), words(choice)
    joined, target = "".join(ours), "".join(theirs)
    if abs(len(joined) - len(target)) > _MOST_SLIPS or _marks(typed) != _marks(choice):
        return _FAR
    if joined == target:
        return 0
    if set(ours) < set(theirs) or set(theirs) < set(ours):
        return _FAR
    if len(ours) != len(theirs):
        return 1 if _within(joined, target, 1) else _FAR
    return sum(_word_slips(*pair) for pair in _differing_words(typed, choice))


def _is_near(typed: str, name: str) -> bool:
    if slips(typed, name) <= _MOST_SLIPS:
        return True
    pairs = _differing_words(typed, name)
    if len(pairs) != 1 or _marks(typed) != _marks(name):
        return False
    shorter, longer = sorted(pairs[0], key=len)
    return any(prefix + shorter == longer for prefix in _PREFIXES)


def _differing_words(typed: str, choice: str) -> list[tuple[str, str]]:
    ours, theirs = words(typed), words(choice)
    if len(ours) != len(theirs):
        ours, theirs = ("".join(ours),), ("".join(theirs),)
    return [(our, their) for our, their in zip(ours, theirs, strict=True) if our != their]


def _marks(name: str) -> list[str]:
    """The numbers and signs of a name, which tell q1 from q2, C from C++, and <5 from >5."""
    return [word for word in words(name) if word.isdigit()] + _SIGNS.findall(name)


def _word_slips(typed: str, word: str) -> int:
    if _within(typed, word, 1):
        return 1 if len(word) >= 3 or set(typed) == set(word) else _FAR
    # Opposites tend to differ at the start: encrypt and decrypt, maximum and minimum.
    return 2 if len(word) >= 7 and typed[:2] == word[:2] and _within(typed, word, 2) else _FAR


def _within(one: str, other: str, most: int) -> bool:
    """Whether so many letters, added, dropped, changed or swapped, turn one into the other."""
    if one == other or not most or abs(len(one) - len(other)) > most:
        return one == other
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    swapped = one[1::-1] + one[2:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:]), (swapped, other)]
    return any(_within(*rest, most - 1) for rest in rests)


def _is_another_word(typed: str, word: str) -> bool:
    """Whether someone may have typed it on purpose."""
    if word in _FLOW_WORDS or typed == word + "s" or word == typed + "s" or _undoubled(typed) == word:
        return False
    if not (is_word(typed) and is_word(word)):
        return False
    is_cut_or_swapped = word.startswith(typed) or sorted(typed) == sorted(word)
    return not (is_cut_or_swapped and _dictionary().word_usage_frequency(typed) < _RARE)


def _are_abbreviations(typed: str, word: str) -> bool:
    """No dictionary knows them, and in sales_ytd and sales_mtd they make all the difference."""
    return len(typed) == len(word) <= 3 and set(typed) != set(word) and not is_word(word)


def _is_affixed(typed: str, word: str) -> bool:
    """Whether it is the word with a letter in front, as in eprice or xvalue, and not just with a doubled one."""
    return typed[1:] == word and typed[0] != word[0]


def _undoubled(word: str) -> str:
    return word[:-1] if word[-1:] == word[-2:-1] else word


def is_word(text: str) -> bool:
    return text in _dictionary()


@cache
def _dictionary() -> Any:
    from spellchecker import SpellChecker

    return SpellChecker()
