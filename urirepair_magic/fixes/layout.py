"""Fixes to the YAML itself. Retypings near the fault are tried, and one is taken only if no other does as well."""

import re
from collections.abc import Iterator

from urirepair_magic.document.dump import dump
from urirepair_magic.fixes.candidate import Patient
from urirepair_magic.fixes.places import Place
from urirepair_magic.fixes.retyping import is_name, retypings, suspects

_MOST_TRIES = 1500
_MOST_READ = 3_000_000
"""Characters in all the tries together, so that a long flow is given up on quickly."""


def mend_layout(patient: Patient) -> Patient | None:
    """Searches breadth first, so that the answer with the fewest changes wins."""
    tries = min(_MOST_TRIES, _MOST_READ // (len(patient.text) + 1))
    level, seen = [patient], {patient.text}
    while level:
        whole, deeper = [], []
        for current in level:
            for text in _candidates(current):
                if text in seen:
                    continue
                if len(seen) > tries:
                    return None
                seen.add(text)
                candidate = current.with_text(text)
                if candidate.parses:
                    whole += [candidate] if _is_better(candidate, patient) else []
                elif not patient.parses and _fault_line(candidate) > _fault_line(current):
                    deeper.append(candidate)
        if whole:
            least = min(map(_cost, whole))
            best = [it for it in whole if _cost(it) == least]
            return best[0] if len({dump(it.flow) for it in best}) == 1 else None
        level = deeper
    return None


def _candidates(patient: Patient) -> Iterator[str]:
    lines = patient.text.split("\n")
    if not patient.parses:
        yield from retypings(patient, lines, _fault_line(patient) - 1) if _fault_line(patient) else ()
        return
    # One line at a time, as two good fixes in different places would seem to be rivals.
    for at in suspects(patient, lines)[: _MOST_READ // (20 * len(patient.text) + 1)]:
        found = set(retypings(patient, lines, at)) - {patient.text}
        if any(_is_better(patient.with_text(it), patient) for it in found):
            yield from sorted(found)
            return


def _fault_line(patient: Patient) -> int:
    """0 where no retyping can help. Of a key that is given twice, only a step's first may be a lost dash."""
    problem = patient.flow.problems[0]
    is_twin = "given twice" in problem.message and not re.search("'(id|uri)'", problem.message)
    return (problem.line or 0) if problem.code == "syntax" and not is_twin else 0


def _is_better(candidate: Patient, patient: Patient) -> bool:
    if not candidate.parses or _buries(candidate, patient):
        return False
    if patient.parses:
        return len(_idle_keys(candidate)) <= len(_idle_keys(patient)) and _cost(candidate) < _cost(patient)
    # A misspelt key is for a later round. Any other fault of shape means that the retyping made nonsense.
    return all(re.search("not a known key|used twice", it.message) for it in candidate.flow.problems)


def _buries(candidate: Patient, patient: Patient) -> bool:
    """Whether it becomes valid by moving a step or a field to where it has no effect, or into another value."""
    new_lines = {it.strip() for it in set(candidate.text.split("\n")) - set(patient.text.split("\n"))}
    idle = set(_idle_keys(candidate)) - set(_idle_keys(patient))
    return any(is_name(candidate, key) for key in idle) or not new_lines.isdisjoint(_run_on_lines(candidate.root))


def _cost(patient: Patient) -> int:
    """A fault of shape counts most, as it hides the problems below it."""
    return len(patient.problems) + 5 * len(patient.flow.problems) + len(_idle_keys(patient))


def _idle_keys(patient: Patient) -> list[str]:
    """The keys that have no effect, so that what they hold would be lost without a word."""
    flow = patient.flow
    keys = {(None, key) for key in flow.extra} | {(step.id, key) for step in flow.steps for key in step.extra}
    return [key for _, key in keys - {(it.step, it.field) for it in flow.problems} if key]


def _run_on_lines(place: Place) -> Iterator[str]:
    """The lines that go on with an unquoted value, which is how YAML takes a line that is indented too far."""
    if not place.is_scalar:
        for child in [it for _, it in place.entries()] if place.is_mapping else place.items():
            yield from _run_on_lines(child)
    elif not place.node.style:
        yield from map(str.strip, place.source.split("\n")[1:])
