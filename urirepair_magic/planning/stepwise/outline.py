"""Choose the steps: the way of grouping the goal's clauses, and a route for each group, that explains it best."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from urirepair_magic.planning.ranking import profile, rarities, shortlist
from urirepair_magic.planning.stepwise.evidence import Choice, Evidence
from urirepair_magic.planning.stepwise.filling import Draft, fill, label_for, offers_for, overlap
from urirepair_magic.planning.stepwise.goal import Goal, Token
from urirepair_magic.planning.stepwise.literals import file_kind
from urirepair_magic.planning.stepwise.slots import Slot, read_slots
from urirepair_magic.planning.words import is_vague, split, stems, synonyms
from urirepair_magic.routes.route import Route

_WORD = 2.5
"""What one telling word of a route's name is worth, beside the scores of values."""
_STEP = 3.0
_FIRST_QUERY = 2.5
_IGNORED_ORDER = 0.3
_BY_SEPARATION = (-1.5, 0.0, 1.0)
_MOST_CLAUSES = 12
_DISCOUNT = {"phrase": 0.5, "reference": 0.5}
_MOST_ROUTES = 40
_RIVALS = 5
_HARD = ("quoted", "path", "tag", "email", "url")
"""Literals that nobody types without meaning them to be used."""


@dataclass(frozen=True)
class Outline:
    score: float = 0.0
    drafts: tuple[Draft, ...] = ()


class Outliner:
    def __init__(
        self, goal: Goal, variables: Mapping[str, Mapping[str, Any]], routes: Sequence[Route], gist: str = ""
    ) -> None:
        """`gist` is a model's rewording of the goal. Its words count towards the choice of route."""
        self._goal, self._routes = goal, list(routes)
        if len(routes) > _MOST_ROUTES:
            parts = [f"{goal.text} {gist}", *map(goal.quote, goal.clauses)]
            self._routes = list(dict.fromkeys(it for part in parts for it in shortlist(part, routes, 8)))
        self.evidence = Evidence(goal, variables, self._routes)
        self._roots = [
            [] if self._goal.is_forbidden(self._goal.clause_of[at]) else _roots(it)
            for at, it in enumerate(self._goal.tokens)
        ]
        for roots in self._roots[:1]:
            roots += stems(gist)
        self._purposes = {root for it in self._routes for root in profile(it).purpose}
        self._rarity = rarities((root for it in self._roots for root in it), routes)
        self._slots: dict[Route, list[Slot]] = {}

    def slots(self, route: Route) -> list[Slot]:
        if route not in self._slots:
            self._slots[route] = read_slots(route)
        return self._slots[route]

    def best(self) -> tuple[Draft, ...]:
        """If nothing is convincing, a query gets a second look: it harms nothing, and `doubts` still has its say."""
        return self._search(0) or self._search(_FIRST_QUERY)

    def _search(self, head_start: float) -> tuple[Draft, ...]:
        """Dynamic programming over the clauses. Each one is left out, or ends a group that makes a step."""
        clauses = self._goal.clauses
        best = [Outline()]
        for stop, last in enumerate(clauses, 1):
            options = [replace(best[-1], score=best[-1].score - _IGNORED_ORDER * (self._goal.verb(last) is not None))]
            for start in range(max(0, stop - _MOST_CLAUSES), stop):
                before = best[start]
                span = range(clauses[start].start, last.stop)
                shape = _BY_SEPARATION[self._goal.separation(clauses[start])] if before.drafts else 0
                shape -= sum(0.05 + 0.5 * (self._goal.separation(it) == 2) for it in clauses[start + 1 : stop])
                for score, drafts in self._readings(span, before.drafts):
                    score += head_start * (not before.drafts and drafts[-1].route.is_query)
                    options.append(Outline(before.score + score + shape, before.drafts + drafts))
            best.append(max(options, key=lambda it: it.score))
        return best[-1].drafts

    def refill(self, draft: Draft, drafts: Sequence[Draft]) -> None:
        """Pick a step's values again, after a vote."""
        earlier = drafts[: drafts.index(draft)]
        taken = [it for other in drafts if other is not draft for it in other.values.values()]
        offers = {it: offers_for(it, draft.span, earlier, self.evidence) for it in self.slots(draft.route)}
        free = {
            slot: [it for it in choices if not any(overlap(it, other) for other in taken)]
            for slot, choices in offers.items()
        }
        self._settle(draft, fill(free)[1])

    def _settle(self, draft: Draft, values: dict[Slot, Choice]) -> None:
        text = next((it.value for it in values.values() if it.kind == "tail" and it.score > 2.5), "")
        found = {it: values.get(it) or (it.is_required and label_for(it, text)) for it in self.slots(draft.route)}
        draft.values = {slot: it for slot, it in found.items() if it}
        draft.missing = [it for it in found if it.is_required and it not in draft.values]

    def spread(self, drafts: tuple[Draft, ...]) -> tuple[Draft, ...]:
        """A value that stands in a series, as in "for Oslo and Bergen", gives a step for each of the others too."""
        spread: list[Draft] = []
        used = {at for draft in drafts for it in draft.values.values() for at in it.span}
        shared: set[range] = set()
        for draft in drafts:
            spread.append(draft)
            for slot, choice in draft.values.items():
                place = choice.span or choice.source
                others = self._others_in_series(place) if choice.kind != "series" else []
                twins = [
                    it
                    for span in others
                    if (it := next((it for it in self.evidence.choices(slot) if it.span == span), None))
                ]
                is_free = place in shared if choice.source else not any(used.intersection(it) for it in others)
                if twins and len(twins) == len(others) and is_free:
                    shared.add(place)
                    for twin in twins:
                        values = {**draft.values, slot: twin}
                        spread.append(replace(draft, id=_new_id(draft.route, [*drafts, *spread]), values=values))
                        used.update(twin.span)
        return tuple(spread)

    def _others_in_series(self, span: range) -> list[range]:
        series = [[item.span for item in it.items] for it in self.evidence.mentions if it.items]
        closed = [it for it in series if span in it and self._goal.word(it[-1].start - 1) in ("and", "i", "oraz")]
        return [it for it in max(closed, key=len, default=[]) if it != span]

    def _readings(self, span: range, earlier: tuple[Draft, ...]) -> Iterator[tuple[float, tuple[Draft, ...]]]:
        """The steps that these words could ask for: one route, or a route and another that feeds it."""
        said = self.said(span)
        ranked = sorted(((self._match(it, said), it) for it in self._routes), key=lambda it: -it[0])
        rivals = [
            route for score, route in ranked[:_RIVALS] if score > 0.3 * ranked[0][0] and self.is_named(route, said)
        ]
        if earlier and earlier[-1].route not in rivals:
            rivals.append(earlier[-1].route)
        for route in rivals:
            if (obedience := self._obedience(route, span)) is None:
                continue
            score, drafts = self._reading([route], span, earlier)
            if not self._is_echo(drafts[0], earlier):
                yield score + obedience, drafts
            values = drafts[0].values
            weak = [it for it in self.slots(route) if it.is_required and (it not in values or values[it].score < 2.5)]
            for feeder in self._feeders(route, weak, rivals, span) if weak else ():
                score, (first, second) = self._reading([feeder, route], span, earlier)
                feeds = any(
                    it.kind == "reference" and it.value.startswith(f"{first.id}.") for it in second.values.values()
                )
                if (
                    feeds
                    and not first.missing
                    and not self._is_echo(first, earlier)
                    and not self._is_echo(second, earlier, is_fed=True)
                ):
                    yield score + obedience, (first, second)

    def _feeders(self, route: Route, weak: list[Slot], rivals: list[Route], span: range) -> list[Route]:
        wanted = {it.name for it in weak if len(split(it.name)) > 1}
        spoken = self._spoken(span)
        feeders = []
        for other in self._routes:
            results = (other.output_schema or {}).get("properties", {}).keys() - other.input_schema["properties"].keys()
            is_source = (other.output_schema or route.runs_once) and not self._is_sink(other)
            if other is route or not is_source or not _tells_apart(route, other, spoken):
                continue
            if wanted & results or (
                other in rivals
                and self._first(route, other, span) <= self._first(other, route, span)
                and (_tells_apart(other, route, self.said(span)) or self._has_paths(span))
            ):
                feeders.append(other)
        return feeders

    def _reading(self, routes: list[Route], span: range, earlier: tuple[Draft, ...]) -> tuple[float, tuple[Draft, ...]]:
        drafts: list[Draft] = []
        offers: dict[Slot, list[Choice]] = {}
        for route in routes:
            offers |= {it: offers_for(it, span, [*earlier, *drafts], self.evidence) for it in self.slots(route)}
            drafts.append(Draft(_new_id(route, [*earlier, *drafts]), route, span))
        score, values = fill(offers)
        # A guess may fill a field, but it is no reason to make a step.
        score -= sum(
            _DISCOUNT.get(it.kind, 0) * it.score
            if it.span or it.kind == "reference"
            else max(it.score, 0) * bool(it.source)
            for slot, it in values.items()
            if slot.is_required
        )
        for draft in drafts:
            self._settle(draft, values)
        said = self.said(span, [it.span for it in values.values() if it.kind in ("tail", "phrase")])
        score += sum(1.0 for it in values.values() if it.span and self._goal.tokens[it.span.start].kind in _HARD)
        for route in reversed(routes):
            score += _WORD * self._match(route, said) * (0.6 if any(it.route is route for it in earlier) else 1)
            score -= _STEP if route.input_schema["required"] else _STEP - 1
            said = {it for it in said if profile(route).weights.get(it, 0) < 0.7}
        said &= self.said(span, [it.span for it in values.values()]) & self._spoken(span) & self._purposes
        known = {root for it in [*routes, *(it.route for it in earlier)] for root in profile(it).weights}
        score -= 0.7 * sum(not is_vague(it) for it in said - known)
        is_whole = all(it.span for it in values.values()) and len(values) > 1 and not drafts[0].missing
        score += 2.0 * (
            is_whole
            and routes == [it.route for it in earlier[-1:]]
            and not self._goal.separation(self._goal.clause_of[span.start])
        )
        return score, tuple(drafts)

    def _is_echo(self, draft: Draft, earlier: Sequence[Draft], *, is_fed: bool = False) -> bool:
        """Whether it only speaks of an earlier step again, as "…the converted amount" or "can you work these out?" do."""
        twins = [it for it in earlier if it.route is draft.route]
        if not twins:
            return False
        verb = self._goal.verb(self._goal.clause_of[draft.span.start])
        root = "" if verb is None else self._goal.tokens[verb].root
        is_ordered = not is_vague(root) and profile(draft.route).weights.get(root, 0) > 0.45
        is_new = any(
            is_ordered
            if it.kind == "reference" or (is_fed and it.span)
            else it.kind == "switch" or (it.span and it.score > 1.6)
            for it in draft.values.values()
        )
        return not is_new or bool(draft.missing) or any(draft.payload.items() <= it.payload.items() for it in twins)

    def _first(self, route: Route, other: Route, span: range) -> int:
        return next((at for at in span if _tells_apart(route, other, set(self._roots[at]))), span.stop)

    def _has_paths(self, span: range) -> bool:
        return any(self._goal.tokens[at].kind == "path" for at in span)

    def said(self, span: range, apart_from: Sequence[range] = ()) -> set[str]:
        return {root for at in span if not any(at in it for it in apart_from) for root in self._roots[at]}

    def _match(self, route: Route, said: set[str]) -> float:
        words = profile(route)
        name = [it for it in words.name if not is_vague(it)]
        named = sum(it in said or bool(synonyms(it) & said) for it in name) / (len(name) or 1)
        return sum(words.weights.get(it, 0) * self._rarity[it] for it in sorted(said)) + named

    def is_named(self, route: Route, said: set[str]) -> bool:
        return any(
            profile(route).weights.get(it, 0) > (0.3 if route.runs_once else 0)
            and (not is_vague(it) or it in profile(route).name)
            for it in said
        )

    def _obedience(self, route: Route, span: range) -> float | None:
        """How well the route suits the verb. None rules it out: a command must be named, and so must a removal."""
        clause, words = self._goal.clause_of[span.start], profile(route)
        verb, intent = self._goal.verb(clause), self._goal.intent(clause)
        root = "" if verb is None else self._goal.tokens[verb].root
        if words.weights.get(root, 0) > 0.45 and (root in words.purpose or not route.is_query or intent != "write"):
            return 0.5
        is_named = any(words.weights.get(it, 0) > 0.45 for it in self._spoken(span))
        is_commanded = intent == "write" and any(it.runs_once and root in profile(it).purpose for it in self._routes)
        if (
            intent == "remove"
            or (is_commanded and route.is_query)
            or (verb is not None and not is_named and (self._is_sink(route) or not (intent or is_vague(root))))
        ):
            return None
        return -2.0 if (intent == "read" and self._is_sink(route)) or (intent == "write" and route.is_query) else 0.0

    def _is_sink(self, route: Route) -> bool:
        """Whether it is a command that is run for its effect, and not for its result."""
        takes_text = any("text" in it.roles and it.is_required for it in self.slots(route))
        return route.runs_once and (takes_text or not route.output_schema or len(route.input_schema["required"]) > 1)

    def _spoken(self, span: range) -> set[str]:
        """What the words say, without what a file's name implies."""
        return {root for at in span if self._goal.tokens[at].kind != "path" for root in self._roots[at]}


def _roots(token: Token) -> list[str]:
    """What a token says about the route: a word says itself, and photo.png says "image" and "file"."""
    if token.kind == "path":
        return stems(f"file {file_kind(token.text) or ''}")
    if token.kind in ("tag", "email", "url"):
        return stems({"tag": "channel"}.get(token.kind, token.kind))
    if re.fullmatch(r"\W?[a-zA-Z]+([_.][a-zA-Z]+)+\W?", token.text):  # A function's name.
        return stems(token.text)
    return [token.root] if token.root else stems("list") if token.word in ("all", "wszystkie") else []


def _tells_apart(route: Route, other: Route, said: set[str]) -> bool:
    """Whether a word names this route rather than the other one, or is its verb."""
    ours, theirs = profile(route).weights, profile(other).weights
    return any(ours.get(it, 0) > max(0.45, theirs.get(it, 0)) and not is_vague(it) for it in said)


def _new_id(route: Route, earlier: Sequence[Draft]) -> str:
    parts = [it for it in route.uri.split("/")[3:] if it not in ("query", "command", "call")]
    name = "_".join(split(route.name or (parts[-1] if parts else ""))) or "step"
    taken = {"vars", "item", *(it.id for it in earlier)}
    return next(it for it in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 2))) if it not in taken)
