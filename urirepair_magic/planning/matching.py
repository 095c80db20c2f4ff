"""Knowing a step again in a later plan, however it has been renamed or reworded."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from urirepair_magic.document.flow import Step
from urirepair_magic.document.references import Reference, rewrite
from urirepair_magic.document.scalars import untyped
from urirepair_magic.planning.past import Past

_NUMBERED = re.compile(r"(step|s)?[_-]?\d+")
"""An id like this tells the step's position, not which step it is."""
_SAME_PLACE = 0.3
"""A plan with as many steps on a route as before has most likely kept their order."""


def content(step: Step) -> str:
    """What a step does, whatever it and the steps before it are called."""
    return json.dumps([step.uri, _fields(step), bool(step.for_each)], sort_keys=True)


def match(plan: Sequence[Step], before: Sequence[Step], past: Past) -> dict[str, Step]:
    """For each step of the plan that stands for an earlier one: that one, by the plan's id.

    Equal steps pair up first, and every further copy of a finished command is that command. The others pair up
    within their route, the most alike first, and a tie goes to the unfinished step.
    """
    pairs: dict[str, Step] = {}
    finished = past.finished
    equal: defaultdict[str, dict[str, Step]] = defaultdict(dict)
    for old in before:
        equal[content(old)][old.id] = old
    twins = [(step, equal[content(step)]) for step in plan]
    for step, olds in twins:
        if step.id in olds:
            pairs[step.id] = olds.pop(step.id)
    sent = {content(old): old for old in before if old.id in finished and old.id in past.effects}
    for step, olds in twins:
        if step.id not in pairs and olds:
            pairs[step.id] = olds.pop(next((it for it in olds if it not in finished), next(iter(olds))))
        elif step.id not in pairs and content(step) in sent:
            pairs[step.id] = sent[content(step)]
    left = {old.id: old for olds in equal.values() for old in olds.values()}
    unpaired, scored = [it for it in plan if it.id not in pairs], []
    for step in unpaired:
        rivals = [it for it in before if it.id in left and step.uri in past.routes_of(it)]
        peers = [it.id for it in unpaired if it.uri == step.uri]
        place = peers.index(step.id) if len(peers) == len(rivals) else None
        for at, score in enumerate(_likeness(step, rivals, past)):
            scored.append((score + _SAME_PLACE * (at == place), step, rivals[at]))
    for _, step, old in sorted(scored, key=lambda it: (-it[0], it[2].id in finished)):
        if step.id not in pairs and old.id in left:
            pairs[step.id] = left.pop(old.id)
    return pairs


def same_name(step: Step, old: Step) -> bool:
    return step.id == old.id and not _NUMBERED.fullmatch(step.id)


def _likeness(step: Step, rivals: list[Step], past: Past) -> Iterator[float]:
    """For each rival. Only the fields in which the rivals differ can tell them apart."""
    new, olds = _fields(step), [_fields(it) for it in rivals]
    keys = {key for old in olds for key in old if any(old[key] != other.get(key) for other in olds)}
    for rival, old in zip(rivals, olds, strict=True):
        scores = [_similarity(new.get(key), old.get(key), key in past.failing.get(rival.id, ())) for key in keys]
        yield sum(scores) / max(len(scores), 1) + same_name(step, rival) / 2


def _similarity(new: Any, old: Any, was_faulty: bool) -> float:
    """A repair fills in a blank, completes a value or replaces a faulty one. Looking alike says less than that."""
    if new == old:
        return 1
    if old and str(old).casefold() in str(new).casefold():
        return 0.8
    return 0.6 if was_faulty or not old else SequenceMatcher(None, str(new)[:300], str(old)[:300]).ratio() / 2


def _fields(step: Step) -> dict[str, Any]:
    def without_source(text: str) -> str:
        reference = Reference(text)
        return text if reference.source == "vars" or not reference.path else ".".join(reference.path)

    payload = untyped(rewrite(step, without_source).payload)
    return {key: it if isinstance(it, dict | list) else str(it) for key, it in payload.items()}
