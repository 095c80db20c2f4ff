"""The keys of a flow and of a step, and what else people write for them."""

import re
from functools import lru_cache
from typing import Any

from urirepair_magic.core.document.flow import OPTIONS
from urirepair_magic.core.document.scalars import as_boolean
from urirepair_magic.core.document.spelling import near_matches, slips, words

FLOW_KEYS = ("task", "allow", "registry", "inputs", "steps")
STEP_KEYS = ("id", "uri", "payload", *OPTIONS)
ALIASES = {
    **dict.fromkeys(("url", "route", "action", "tool"), "uri"),
    **dict.fromkeys(("params", "parameters", "args", "arguments", "input", "inputs", "with"), "payload"),
    "retries": "retry",
}
_ALWAYS_MISTAKES = {"url": "uri", "params": "payload", "args": "payload", "retries": "retry", "timeout": "timeout_ms"}
"""Keys that are always problems, with the key that was meant. The other aliases may be an author's own keys."""
_NO_NEAR_MISSES = ("flow", "inputs", "when")
"""The keys that are never suggested. Too many of an author's own are a letter away: `slow`, `input`, `then`."""

_NOTES = re.compile(
    r"description|name|title|label|summary|purpose|reason|notes?|comments?|docs?|tags|owner|author|version|meta(data)?"
    r"|operation|flow|inputs|(x-|_).*"
)
_CONDITIONS = ("when", "if", "unless", "condition", "conditions", "onlyif", "runif", "skipif", "onlywhen", "runwhen")
_SWITCHES = {
    **dict.fromkeys(("enabled", "enable", "active", "run", "execute"), True),
    **dict.fromkeys(("skip", "skipped", "disabled", "disable", "ignore", "paused", "dryrun"), False),
}
"""Keys that read as a switch, each with the value under which the step is meant to run."""


@lru_cache(maxsize=256)
def near_key(key: str, known: tuple[str, ...]) -> str | None:
    """The known key that `key` is a near miss of."""
    glued = re.split(r":|\s+[{\[]", key)[0]  # YAML reads payload:{a: 1} as the key "payload:{a".
    readings = (_ALWAYS_MISTAKES.get(key), glued, *near_matches(key, known, 0.75))
    return next((reading for reading in readings if reading in known and reading not in _NO_NEAR_MISSES), None)


def is_note(key: str) -> bool:
    """Whether an unknown key of a step only describes it. Any other, such as `repeat`, may be meant to change it."""
    return _NOTES.fullmatch(key.lower()) is not None


def is_condition(key: str, value: Any, *, of_step: bool = True) -> bool:
    """Whether an unknown key may be meant to keep something from running. To ignore it would do the opposite."""
    name = _condition_name(key)
    if name in _SWITCHES:
        switch = {"1": True, "0": False}.get(str(value), as_boolean(str(value)))
        # Such a word may also label something else, as in `run: nightly`.
        is_label = switch is None and (name in ("run", "execute", "ignore") or not of_step)
        return not is_label and switch is not _SWITCHES[name]
    return of_step and name is not None


@lru_cache(maxsize=256)
def _condition_name(key: str) -> str | None:
    typed = "".join(words(key[:40]))
    for name in (*_CONDITIONS, *_SWITCHES):
        is_long_or_shuffled = len(name) > 6 or sorted(typed) == sorted(name)
        if typed == name or (is_long_or_shuffled and slips(typed, name) == 1):
            return name
    return None
