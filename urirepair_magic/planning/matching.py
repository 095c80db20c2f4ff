"""Knowing a step again in a later plan, however it has been renamed or reworded."""

import json
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from difflib import SequenceMatcher
from typing import Any

from urirepair_magic.document.flow import Step
from urirepair_magic.document.references import Reference, rewrite
from urirepair_magic.document.scalars import untyped

_NUMBERED = re.compile(r"(step|s)?[_-]?\d+")
"""An id like this tells the step's position, not which step it is."""


def content(step: Step) -> str:
    """What a step does, whatever it and the steps before it are called."""
    return json.dumps([step.uri, _fields(step), bool(step.for_each)], sort_keys=True)


def match(
    plan: Sequence[Step], before: Sequence[Step], finished: Container[str], effects: Container[str]
) -> dict[str, Step]:
    """For each step of the plan that stands for an earlier one: that one, by the plan's id.

    Equal steps pair up first, and every further copy of a finished command is that command. The others pair up
    within their route, the most alike first, and a tie goes to the unfinished step.
    """
    pairs: dict[str, Step] = {}
    equal: defaultdict[str, dict[str, Step]] = defaultdict(dict)
    for old in before:
        equal[content(old)][old.id] = old
    twins = [(step, equal[content(step)]) for step in plan]
    for step, olds in twins:
        if step.id in olds:
            pairs[step.id] = olds.pop(step.id)
    sent = {content(old): old for old in before if old.id in finished and old.id in effects}
    for step, olds in twins:
        if step.id not in pairs and olds:
            pairs[step.id] = olds.pop(next((it for it in olds if it not in finished), next(iter(olds))))
        elif step.id not in pairs and content(step) in sent:
            pairs[step.id] = sent[content(step)]
    left = {old.id: old for olds in equal.values() for old in olds.values()}
    candidates = [(step, old) for step in plan if step.id not in pairs for old in left.values() if old.uri == step.uri]
    for step, old in sorted(candidates, key=lambda it: (-_likeness(*it), it[1].id in finished)):
        if step.id not in pairs and old.id in left:
            pairs[step.id] = left.pop(old.id)
    return pairs


def same_name(step: Step, old: Step) -> bool:
    return step.id == old.id and not _NUMBERED.fullmatch(step.id)


def _likeness(step: Step, old: Step) -> float:
    new_fields, old_fields = _fields(step), _fields(old)
    scores = [_similarity(new_fields.get(key), old_fields.get(key)) for key in new_fields.keys() | old_fields.keys()]
    return sum(scores) / max(len(scores), 1) + same_name(step, old) / 2


def _similarity(new: Any, old: Any) -> float:
    if new == old:
        return 1
    if not old:  # A blank is what a repair fills in.
        return 0.5
    return SequenceMatcher(None, str(new)[:300], str(old)[:300]).ratio() * 0.8


def _fields(step: Step) -> dict[str, Any]:
    def without_source(text: str) -> str:
        reference = Reference(text)
        return text if reference.source == "vars" or not reference.path else ".".join(reference.path)

    payload = untyped(rewrite(step, without_source).payload)
    return {key: it if isinstance(it, dict | list) else str(it) for key, it in payload.items()}
