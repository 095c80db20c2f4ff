"""When to answer `no_route` rather than guess. Leaving out a part of the goal would be a false success."""

import re
from collections.abc import Sequence
from typing import NoReturn

from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.filling import Draft
from urirepair_magic.planning.stepwise.outline import Outliner
from urirepair_magic.planning.words import is_vague, stem, stems, synonyms

_CONDITIONS = {"if", "unless", "otherwise", "jesli", "jezeli"}
_INPUTS = re.compile(r" (?:given|using|based on|for|with) ")
"""In a description, what follows these words is what the route needs, not what it does."""
_REWORD = "%routes lists what can be done. Use a route's own words, or a larger model."


def fits_at_all(drafts: Sequence[Draft], outliner: Outliner) -> bool:
    return any(_is_asked_for(it, outliner) for it in drafts)


def refuse_if_unsure(drafts: Sequence[Draft], outliner: Outliner) -> None:
    goal = outliner.evidence.goal
    if not fits_at_all(drafts, outliner):
        _refuse("No route fits this goal.", _REWORD)
    for draft in drafts:
        if draft.missing:
            names = " or ".join(it.name for it in draft.missing)
            _refuse(
                f"{draft.route.uri} may fit, but the goal gives no {names} for it.", "Add it, in quotes if it is text."
            )
    used = {at for draft in drafts for it in draft.values.values() for at in it.span}
    has_commands = any(it.route.runs_once for it in drafts)
    known = {root for it in drafts for root in profile(it.route).weights}
    purposes = {root for it in drafts for root, weight in profile(it.route).weights.items() if weight > 0.25}
    for clause in goal.clauses:
        verb = goal.verb(clause)
        if verb is None or goal.is_forbidden(clause):
            continue
        request = range(
            clause.start,
            next(
                (it.start for it in goal.clauses if it.start > clause.start and goal.separation(it)), len(goal.tokens)
            ),
        )
        asked = {it for it in outliner.said(request) if not is_vague(it)}
        if is_vague(goal.tokens[verb].root):  # "Can you help me plan a trip?", "…and tell me about them"
            is_met = (
                not asked
                or asked & known
                or any(goal.word(at) in ("?", "them", "it", "its", "their") for at in request)
            )
        else:
            is_met = any(it.span.start == clause.start for it in drafts) or (asked & purposes and not has_commands)
        if not is_met and not used.intersection(request):
            _refuse(f"No route fits this part of the goal: {goal.quote(goal.trimmed(request))!r}.", _REWORD)
    for at, token in enumerate(goal.tokens):
        if (
            (token.kind in ("path", "tag", "email", "url") or (has_commands and token.kind == "quoted"))
            and at not in used
            and not goal.is_forbidden(goal.clause_of[at])
        ):
            _refuse(f"No route has a place for {token.text}.", _REWORD)
    if has_commands and any(it.word in _CONDITIONS for at, it in enumerate(goal.tokens) if at not in used):
        _refuse(
            "The goal has a condition, and this planner would run its commands regardless.",
            "Ask for one part at a time.",
        )


def _is_asked_for(draft: Draft, outliner: Outliner) -> bool:
    """Whether the goal speaks of what the route does or, for a query, of little that the route does not explain."""
    everything = range(len(outliner.evidence.goal.tokens))
    said = outliner.said(everything)
    said |= {other for it in said for other in synonyms(it)}
    route = draft.route
    subject = stems(" ".join([_INPUTS.split(route.description)[0], route.name or ""]))
    is_named = any(
        it in said and not is_vague(it) for it in (*profile(route).name, *subject, *map(stem, route.keywords))
    )
    if is_named or route.runs_once:
        return is_named
    sure = [it for it in draft.values.values() if it.score >= 1.5]
    asked = {it for it in outliner.said(everything, [it.span for it in sure]) if not is_vague(it)}
    unexplained = asked - profile(route).weights.keys()
    return len(unexplained) * 3 < len(asked) + len(sure) - 1 and not draft.missing


def _refuse(message: str, hint: str) -> NoReturn:
    raise ProblemError(Problem(code="no_route", message=message, hint=hint))
