"""Which routes a part of the goal could be asking for, judged by its words and its verb."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from urirepair_magic.planning.ranking import profile, rarities, shortlist
from urirepair_magic.planning.stepwise.goal import Goal, Token
from urirepair_magic.planning.stepwise.literals import file_kind
from urirepair_magic.planning.stepwise.slots import Slot, read_slots
from urirepair_magic.planning.stepwise.weights import weigh
from urirepair_magic.planning.words import is_vague, split, stems, synonyms
from urirepair_magic.routes.route import Route

_MOST_ROUTES = 40
_MOST_RIVALS = 5


class Fit:
    """`gist` is a model's rewording of the goal. Its words count as if the goal began with them."""

    def __init__(self, goal: Goal, routes: Sequence[Route], gist: str = "") -> None:
        self._goal, self.routes = goal, list(routes)
        if len(routes) > _MOST_ROUTES:
            parts = [f"{goal.text} {gist}", *map(goal.quote, goal.clauses)]
            self.routes = list(dict.fromkeys(it for part in parts for it in shortlist(part, routes, 8)))
        self._roots = [() if goal.is_forbidden(goal.clause_of[at]) else _roots(it) for at, it in enumerate(goal.tokens)]
        self._roots[:1] = [it + stems(gist) for it in self._roots[:1]]
        self._rarity = rarities((root for it in self._roots for root in it), routes)
        self.purposes = {root for it in self.routes for root in profile(it).purpose}
        self.slots = cache(read_slots)

    def said(self, span: Iterable[int], apart_from: Iterable[range] = ()) -> set[str]:
        return {root for at in set(span).difference(*apart_from) for root in self._roots[at]}

    def spoken(self, span: range, apart_from: Iterable[range] = ()) -> set[str]:
        """What the words say, without what a file's name implies."""
        return self.said((at for at in span if self._goal.tokens[at].kind != "path"), apart_from)

    def match(self, route: Route, said: set[str]) -> float:
        """The telling words that the route knows, and the share of its name that is said."""
        words = profile(route)
        name = [it for it in words.name if not is_vague(it)]
        named = sum(it in said or bool(synonyms(it) & said) for it in name) / (len(name) or 1)
        return sum(words.weights[it] * self._rarity[it] for it in sorted(said & words.weights.keys())) + named

    def rivals(self, span: range) -> list[Route]:
        said = self.said(span)
        scores = {it: self.match(it, said) for it in self.routes}
        best = sorted(scores, key=lambda it: -scores[it])[:_MOST_RIVALS]
        return [it for it in best if scores[it] > 0.3 * scores[best[0]] and _is_touched(it, said)]

    def obedience(self, route: Route, span: range) -> float | None:
        """How well the route suits the verb. None rules it out."""
        clause, words = self._goal.clause_of[span.start], profile(route)
        verb, intent = self._goal.verb_root(clause), self._goal.intent(clause)
        is_query_for_write = intent == "write" and route.is_query
        if (
            is_query_for_write
            and not is_own_verb(route, verb)
            and any(it.runs_once and profile(it).knows(verb) for it in self.routes)
        ):
            return None
        if words.knows(verb):
            return weigh(knows_verb=True)
        if intent == "remove":  # Nothing stands in for a removal.
            return None
        is_unheard_of = not intent and not is_vague(verb)
        if verb and (self.is_sink(route) or is_unheard_of) and not any(map(words.knows, self.spoken(span))):
            return None
        return weigh(against_verb=is_query_for_write or (intent == "read" and self.is_sink(route)))

    def is_sink(self, route: Route) -> bool:
        """Whether it is a command that is run for its effect, and not for its result."""
        required = [it for it in self.slots(route) if it.is_required]
        takes_text = any("text" in it.roles for it in required)
        return route.runs_once and (takes_text or len(required) > 1 or not route.output_schema)

    def feeders(self, route: Route, slots: list[Slot], rivals: list[Route], span: range) -> Iterator[Route]:
        """The routes that could give one of these slots its value: by a result's name, or as "save the time" does."""
        wanted = {it.name for it in slots if len(split(it.name)) > 1}
        has_path = any(self._goal.tokens[at].kind == "path" for at in span)
        for other in self.routes if slots else ():
            if not (other.output_schema or route.runs_once) or self.is_sink(other):
                continue
            if not _tells_apart(route, other, self.spoken(span)):
                continue
            results = (other.output_schema or {}).get("properties", {}).keys() - other.input_schema["properties"].keys()
            ours, theirs = self._first(route, other, span), self._first(other, route, span)
            if wanted & results or (other in rivals and ours <= theirs and (theirs in span or has_path)):
                yield other

    def _first(self, route: Route, other: Route, span: range) -> int:
        return next((at for at in span if _tells_apart(route, other, self._roots[at])), span.stop)


def is_own_verb(route: Route, verb: str) -> bool:
    return verb in stems(f"{route.uri.rpartition('/')[2]} {route.description.partition(' ')[0]}")


def _roots(token: Token) -> tuple[str, ...]:
    """What a token says about the route: a word says itself, and photo.png says "image" and "file"."""
    if token.kind == "path":
        return stems(f"file {file_kind(token.text) or ''}")
    if token.kind in ("tag", "email", "url"):
        return stems("channel" if token.kind == "tag" else token.kind)
    if token.word in ("all", "wszystkie"):
        return stems("list")
    is_function_name = re.fullmatch(r"\W?[a-zA-Z]+([_.][a-zA-Z]+)+\W?", token.text)
    return stems(token.text) if is_function_name else (token.root,) if token.root else ()


def _is_touched(route: Route, said: set[str]) -> bool:
    """A command needs more than a word from the notes on its fields."""
    words, least = profile(route), 0.3 if route.runs_once else 0
    return any(words.weights.get(it, 0) > least and (it in words.name or not is_vague(it)) for it in said)


def _tells_apart(route: Route, other: Route, said: Iterable[str]) -> bool:
    """Whether a word names this route rather than the other one."""
    ours, theirs = profile(route), profile(other).weights
    return any(ours.knows(it) and ours.weights[it] > theirs.get(it, 0) and not is_vague(it) for it in said)
