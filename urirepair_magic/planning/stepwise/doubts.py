"""When to answer `no_route` rather than guess. Leaving out a part of the goal would be a false success."""

import re
from collections.abc import Iterator

from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.evidence import Choice
from urirepair_magic.planning.stepwise.filling import Draft
from urirepair_magic.planning.stepwise.fit import is_own_verb
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.outline import Drafts, Outliner
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.words import is_vague, split, stem, stems, synonyms

_CONDITIONS = {"if", "unless", "otherwise", "jesli", "jezeli"}
_EXCLUSIONS = {"except", "excluding", "oprocz"}
_EARLIER, _LATER = {"before", "until"}, {"after", "since"}
_OPPOSITES = dict.fromkeys(_EARLIER, _LATER) | dict.fromkeys(_LATER, _EARLIER)
_INPUTS = re.compile(r" (?:given|using|based on|for|with) ")
"""In a description, what follows these words is what the route needs, not what it does."""
_REWORD = "%routes lists what can be done. Use a route's own words, or a larger model."


def refuse_if_unsure(drafts: Drafts, outliner: Outliner) -> None:
    for message, hint in _doubts(drafts, outliner):
        raise ProblemError(Problem(code="no_route", message=message, hint=hint))


def fits_at_all(drafts: Drafts, outliner: Outliner) -> bool:
    return any(_is_asked_for(it, outliner) for it in drafts)


def _doubts(drafts: Drafts, outliner: Outliner) -> Iterator[tuple[str, str]]:
    goal = outliner.goal
    if not fits_at_all(drafts, outliner):
        yield "No route fits this goal.", _REWORD
    for draft in (it for it in drafts if it.missing):
        names = " or ".join(it.name for it in draft.missing)
        yield f"{draft.route.uri} may fit, but the goal gives no {names} for it.", "Add it, in quotes if it is text."
    for draft in drafts:
        for slot in (it for it, choice in draft.values.items() if it.is_required and _is_no_value(it, choice, goal)):
            yield f"{draft.route.uri} may fit, but the goal does not say which {slot.name}.", "Name it, in quotes."
    used = {at for draft in drafts for it in draft.values.values() for at in it.span}
    for request in goal.requests():
        is_left_over = not used.intersection(request) and not _is_met(request, drafts, outliner)
        if is_left_over or _has_no_effect(goal.clause_of[request.start], drafts, outliner):
            yield f"No route fits this part of the goal: {goal.quote(goal.trimmed(request))!r}.", _REWORD
    has_commands = any(it.route.runs_once for it in drafts)
    for at, token in enumerate(goal.tokens):
        if at in used or goal.is_forbidden(goal.clause_of[at]):
            continue
        if has_commands and token.word in _CONDITIONS:
            yield "The goal has a condition, and its commands would run regardless.", "Ask for one part at a time."
        is_amount = token.kind == "number" and not token.text.isalpha() and not goal.opens_sentence(at)
        if (token.is_deliberate and token.kind != "quoted") or (has_commands and (token.is_deliberate or is_amount)):
            yield f"No route has a place for {token.text}.", _REWORD


def _is_no_value(slot: Slot, choice: Choice, goal: Goal) -> bool:
    """Whether a guess only repeats the route's own words, or names what the goal leaves out."""
    if choice.span and _OPPOSITES.get(goal.word(choice.span.start - 1), set()) & set(split(slot.route.uri)):
        return True
    if choice.kind not in ("phrase", "name") or not choice.span:
        return False
    is_excluded = not _EXCLUSIONS.isdisjoint(map(goal.word, (choice.span.start - 1, choice.span.start)))
    return is_excluded or (choice.score < 1 and all(goal.root(at) in slot.own_words for at in choice.span))


def _has_no_effect(clause: range, drafts: Drafts, outliner: Outliner) -> bool:
    """Whether an order to write has become queries alone, or an order to copy has nothing to copy from."""
    verb, has_commands = outliner.goal.verb_root(clause), any(it.route.runs_once for it in drafts)
    if outliner.goal.intent(clause) != "write" or any(is_own_verb(it.route, verb) for it in drafts):
        return False
    if verb == stem("copy"):
        return all(it.kind != "reference" for draft in drafts for it in draft.values.values())
    return not has_commands and any(it.runs_once and is_own_verb(it, verb) for it in outliner.fit.routes)


def _is_met(request: range, drafts: Drafts, outliner: Outliner) -> bool:
    """Whether an order that gave no value is a step of its own, or only says more about a query."""
    goal = outliner.goal
    asked = {it for it in outliner.fit.said(request) if not is_vague(it)}
    known = [profile(it.route).weights.get(root, 0) for it in drafts for root in asked]
    if is_vague(goal.verb_root(goal.clause_of[request.start])):
        is_aside = any(goal.word(at) in ("?", "them", "it", "its", "their") for at in request)
        return not asked or is_aside or any(known)
    is_step = any(it.span.start == request.start for it in drafts)
    return is_step or (max(known, default=0) > 0.25 and not any(it.route.runs_once for it in drafts))


def _is_asked_for(draft: Draft, outliner: Outliner) -> bool:
    """Whether the goal speaks of what the route does or, for a query, of little that the route does not explain."""
    route, everything = draft.route, range(len(outliner.goal.tokens))
    said = outliner.fit.said(everything)
    said = said.union(*map(synonyms, said))
    subject = [*stems(f"{_INPUTS.split(route.description)[0]} {route.name or ''}"), *map(stem, route.keywords)]
    if any(it in said and not is_vague(it) for it in (*profile(route).name, *subject)):
        return True
    clear = [it.span for it in draft.values.values() if it.score >= 1.5]
    asked = {it for it in outliner.fit.said(everything, clear) if not is_vague(it)}
    unexplained = asked - profile(route).weights.keys()
    return not route.runs_once and not draft.missing and 3 * len(unexplained) < len(asked) + len(clear) - 1
