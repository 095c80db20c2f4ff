"""Fixes for a failed run, where the route itself says which word it would have understood."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from urirepair_magic.document.problem import Problem
from urirepair_magic.document.references import SUFFIX
from urirepair_magic.fixes.candidate import Patient
from urirepair_magic.fixes.places import Edit
from urirepair_magic.fixes.typos import meant

_OFFER = re.compile(r"Did you mean (.+?)\?(?: |$)")
_QUOTED = re.compile(r"(?<!\w)(['\"`])(.+?)\1(?!\w)")


def follow_hints(patient: Patient, problems: Sequence[Problem]) -> Iterator[Edit]:
    places = {step.id: place for step, place in patient.steps}
    for problem in problems:
        if not problem.field or not (step := places.get(problem.step or "")):
            continue
        offers = [found[1]] if (found := _OFFER.match(problem.hint or "")) else []
        if problem.code == "bad_reference":
            holder = step["for_each"] if problem.field == "for_each" else step.at(f"payload.{problem.field}{SUFFIX}")
            offers.append("result")
        else:
            holder = step.at(f"payload.{problem.field}")
        for _, word in _QUOTED.findall(problem.message[:2000]):
            # A hint offers the nearest word, however far. Only a typo has one clear answer: north is not south.
            if holder and (offer := meant(word, offers)):
                change = partial(_replace, word, offer)
                texts = [it for it in holder.items() if it.is_scalar]
                yield from (it.change(change) for it in texts if change(it.node.value) != it.node.value)


def _replace(word: str, offer: str, text: str) -> str:
    """Replace the word where it is a name: in a template's slots if it has any, and not in SQL's string literals."""
    bare = offer.strip("'\"`")
    if text == word:
        return bare
    if f"{{{word}}}" in text:
        return text.replace(f"{{{word}}}", f"{{{bare}}}")
    name = re.escape(word)

    def replace(found: re.Match[str]) -> str:
        return offer if found["bare"] else f'"{bare}"' if found["quoted"] else found[0]

    changed = re.sub(rf"'[^']*'|(?P<quoted>\"{name}\")|(?P<bare>(?<!\w){name}(?!\w))", replace, text)
    return changed if changed != text else text.replace(f"'{word}'", f"'{bare}'")
