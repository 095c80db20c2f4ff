"""Telling a typo from another word: `regoin` is `region`, but `min_price` is not `max_price`, nor `q1` `q2`."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_MOST_SLIPS = 2
_FAR = _MOST_SLIPS + 1
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_VERBS = """
    add ask ban bind book buy call cancel charge check clean clear clone close copy count create cut delete deny do
    download draw drop edit empty encode end erase export fetch fill find fit fix flush fold get give grant halt hide
    hold import insert join keep kick kill leave lend let like link list load lock log look mail make mark merge move
    mute open pack parse patch pause pay pick pin ping play plot poll pop post print prune pull purge push put quit
    read redo reload remove rename rent reply resend reset resize restart restore revert revoke run save scan seal
    search seed seek sell send set shift ship show sign skip sort start stash stop store swap sync tag take tell
    test trim undo unload unset update upload upsert use view wait wake watch wipe write
"""
VERBS = frozenset(_VERBS.split())
"""A verb that is spelt right is meant, however much it looks like another."""


def meant(typed: str, choices: Iterable[str], *, shortest: int = 3) -> str | None:
    """The one choice that `typed` is a slip for. In a word of under `shortest` letters, no letter may be wrong."""
    if len(typed) > 300 or not words(typed):
        return None
    ranked = sorted((slips(typed, it, shortest), it) for it in set(choices))[:2]
    if not ranked or ranked[0][0] > _MOST_SLIPS or (len(ranked) == 2 and ranked[0][0] == ranked[1][0]):
        return None
    return ranked[0][1]


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    """Its words and numbers, without case or accents."""
    bare = "".join(it for it in unicodedata.normalize("NFKD", name.replace("ł", "l")) if not unicodedata.combining(it))
    return tuple(it.casefold() for it in _WORD.findall(bare))


def slips(typed: str, choice: str, shortest: int = 3) -> int:
    """How many slips of the hand lie between them. Case and punctuation are free, and numbers must agree."""
    ours, theirs = words(typed), words(choice)
    joined, target = "".join(ours), "".join(theirs)
    if abs(len(joined) - len(target)) > _MOST_SLIPS or _numbers(ours) != _numbers(theirs) or _is_signed(typed, choice):
        return _FAR
    if joined == target:
        return 0
    if len(ours) != len(theirs):
        whole_word_differs = set(ours) < set(theirs) or set(theirs) < set(ours)
        return 1 if not whole_word_differs and _within(joined, target, 1) else _FAR
    return sum(_word_slips(one, other, shortest) for one, other in zip(ours, theirs, strict=True) if one != other)


def _numbers(parts: tuple[str, ...]) -> list[str]:
    return [it for it in parts if it.isdigit()]


def _is_signed(one: str, other: str) -> bool:
    """Whether punctuation carries the difference, as in C and C++, or <5 and >5."""
    return re.findall(r"[+#<>=!%]|^-", one) != re.findall(r"[+#<>=!%]|^-", other)


def _word_slips(typed: str, word: str, shortest: int) -> int:
    if typed in VERBS and word in VERBS:
        return _FAR
    if _within(typed, word, 1):
        return 1 if len(word) >= shortest or set(typed) == set(word) else _FAR
    # Opposites tend to differ at the start: encrypt and decrypt, maximum and minimum.
    return 2 if len(word) >= 7 and typed[:2] == word[:2] and _within(typed, word, 2) else _FAR


def _within(one: str, other: str, most: int) -> bool:
    """Whether so many letters, added, dropped, changed or swapped, turn one into the other."""
    if one == other or not most or abs(len(one) - len(other)) > most:
        return one == other
    same = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    one, other = one[same:], other[same:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:]), (one[1::-1] + one[2:], other)]
    return any(_within(a, b, most - 1) for a, b in rests)
