"""When to answer `no_route` rather than guess. Leaving out a part of the goal would be a false success."""

from collections.abc import Sequence
from typing import NoReturn

from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.filling import Draft
from urirepair_magic.planning.stepwise.outline import Outliner
from urirepair_magic.planning.words import is_vague, synonyms

_CONDITIONS = {"if", "unless", "otherwise", "jesli", "jezeli"}
_REWORD = "%routes lists what can be done. Use a route's own words, or a larger model."


def refuse_if_unsure(drafts: Sequence[Draft], outliner: Outliner) -> None:
    goal = outliner.evidence.goal
    if not drafts or not any(_is_asked_for(it, outliner) for it in drafts):
        _refuse("No route fits this goal.", _REWORD)
    for draft in drafts:
        if draft.missing:
            names = " or ".join(it.name for it in draft.missing)
            _refuse(f"{draft.route.uri} may fit, but the goal gives no {names} for it.", "Add it, in quotes if it is text.")
    used = {at for draft in drafts for it in draft.values.values() for at in it.span}
    known = {root for it in drafts for root, weight in profile(it.route).weights.items() if weight > 0.25}
    for clause in goal.clauses:
        verb = goal.verb(clause)
        if verb is None or goal.is_forbidden(clause) or used.intersection(clause):
            continue
        asked = {it for it in outliner.said(clause) if not is_vague(it)}
        is_chatter = is_vague(goal.tokens[verb].root) and (not asked or goal.word(clause.stop - 1) == "?" or any(goal.word(at) in ("them", "it", "its", "their") for at in clause))
        if not is_chatter and not asked & known:
            _refuse(f"No route fits this part of the goal: {goal.quote(goal.trimmed(clause))!r}.", _REWORD)
    for at, token in enumerate(goal.tokens):
        if token.kind in ("path", "tag", "email", "url") and at not in used and not goal.is_forbidden(goal.clause_of[at]):
            _refuse(f"No route has a place for {token.text}.", _REWORD)
    if any(it.route.runs_once for it in drafts) and any(it.word in _CONDITIONS for at, it in enumerate(goal.tokens) if at not in used):
        _refuse("The goal has a condition, and this planner would run its commands regardless.", "Ask for one part at a time.")


def _is_asked_for(draft: Draft, outliner: Outliner) -> bool:
    """Whether the goal speaks of what the route does, and not just of things that would fit its fields."""
    said = outliner.said(range(len(outliner.evidence.goal.tokens)))
    said |= {other for it in said for other in synonyms(it)}
    words = profile(draft.route)
    return any(it in said and not is_vague(it) for it in words.purpose)


def _refuse(message: str, hint: str) -> NoReturn:
    raise ProblemError(Problem(code="no_route", message=message, hint=hint))
