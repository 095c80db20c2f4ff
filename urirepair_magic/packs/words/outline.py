"""Choose the steps: the way of grouping the goal's clauses, and a route for each group, that explains it best."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from urirepair_magic.core.document.load import free_id
from urirepair_magic.core.planning.ranking import profile, rarities, shortlist
from urirepair_magic.core.planning.words import is_vague, split, stems, synonyms, vocabulary
from urirepair_magic.core.routes.route import Route
from urirepair_magic.packs.words.evidence import Choice, Evidence
from urirepair_magic.packs.words.filling import ProposedStep, Values, fill, offers_for
from urirepair_magic.packs.words.goal import Goal
from urirepair_magic.packs.words.literals import file_kind
from urirepair_magic.packs.words.slots import Slot, read_slots
from urirepair_magic.packs.words.weights import CLOSE, SURE, weigh

_MOST_ROUTES, _MOST_RIVALS, _MOST_CLAUSES_A_STEP = 40, 5, 12
_GENERIC = "list top largest biggest highest maximum name number count data"
Outline = tuple[ProposedStep, ...]


class Fit:
    def __init__(self, goal: Goal, routes: Sequence[Route]) -> None:
        self._goal, self.routes = goal, list(routes)
        if len(routes) > _MOST_ROUTES:
            parts = [goal.text, *map(goal.quote, goal.clauses)]
            self.routes = list(dict.fromkeys(route for part in parts for route in shortlist(part, routes, 8)))
        self._roots = [_roots(index, goal) for index in range(len(goal.tokens))]
        self._rarity = rarities((root for roots in self._roots for root in roots), routes)
        self.purposes = {root for route in self.routes for root in profile(route).purpose}
        self.slots = cache(read_slots)

    def said(self, span: Iterable[int], apart_from: Iterable[range] = ()) -> set[str]:
        """The stems of the tokens in `span`, leaving out those in `apart_from`."""
        return {root for index in set(span).difference(*apart_from) for root in self._roots[index]}

    def spoken(self, span: range, apart_from: Iterable[range] = ()) -> set[str]:
        """As `said`, without the stems that a file's name implies."""
        return self.said((index for index in span if self._goal.tokens[index].kind != "path"), apart_from)

    def match(self, route: Route, said: set[str]) -> float:
        """The route's score for the stems: the rare ones that it knows, plus the share of its name that is said."""
        words = profile(route)
        name = [root for root in words.name if not is_vague(root)]
        named = sum(root in said or bool(synonyms(root) & said) for root in name) / (len(name) or 1)
        shared = sorted(said & words.weights.keys())
        return sum(words.weights[root] * self._rarity[root] for root in shared) + named

    def rivals(self, span: range) -> list[Route]:
        said = self.said(span)
        scores = {route: self.match(route, said) for route in self.routes}
        best = sorted(scores, key=lambda route: -scores[route])[:_MOST_RIVALS]
        return [route for route in best if scores[route] > 0.3 * scores[best[0]] and _is_touched(route, said)]

    def is_named(self, route: Route) -> bool:
        """Whether the goal has a word of the route's own, beyond those that any list could be asked for with."""
        said = self.said(range(len(self._goal.tokens))) - vocabulary(_GENERIC)
        return any(root in profile(route).weights and not is_vague(root) for root in said)

    def obedience(self, route: Route, span: range) -> float | None:
        """How well the route suits the clause's verb, or None if the verb rules it out."""
        clause, words = self._goal.clause_of[span.start], profile(route)
        verb, intent = self._goal.verb_root(clause), self._goal.intent(clause)
        is_query_for_write = intent == "write" and route.is_query
        writers = (other for other in self.routes if other.runs_once and profile(other).knows(verb))
        if is_query_for_write and not is_own_verb(route, verb) and any(writers):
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
        required = [slot for slot in self.slots(route) if slot.is_required]
        takes_text = any("text" in slot.roles for slot in required)
        return route.runs_once and (takes_text or len(required) > 1 or not route.output_schema)

    def feeders(self, route: Route, slots: list[Slot], rivals: list[Route], span: range) -> Iterator[Route]:
        """The routes that could give one of these slots its value: by a result's name, or as "save the time" does."""
        if not slots:
            return
        wanted = {slot.name for slot in slots if len(split(slot.name)) > 1}
        has_path = any(self._goal.tokens[index].kind == "path" for index in span)
        for other in self.routes:
            if not (other.output_schema or route.runs_once) or self.is_sink(other):
                continue
            if not _tells_apart(route, other, self.spoken(span)):
                continue
            results = (other.output_schema or {}).get("properties", {}).keys() - other.input_schema["properties"].keys()
            ours, theirs = self._first(route, other, span), self._first(other, route, span)
            if wanted & results or (other in rivals and ours <= theirs and (theirs in span or has_path)):
                yield other

    def _first(self, route: Route, other: Route, span: range) -> int:
        return next((index for index in span if _tells_apart(route, other, self._roots[index])), span.stop)


def is_own_verb(route: Route, verb: str) -> bool:
    return verb in stems(f"{route.uri.rpartition('/')[2]} {route.description.partition(' ')[0]}")


def _roots(index: int, goal: Goal) -> tuple[str, ...]:
    """What a token says about the route: a word says itself, and photo.png says "image" and "file"."""
    token = goal.tokens[index]
    if goal.is_forbidden(goal.clause_of[index]):
        return ()
    if token.kind == "path":
        kind = file_kind(token.text) or ""
        return stems(f"file {kind.replace('pdf', 'image')}")  # The word "pdf" would point to saving a chart.
    if token.kind in ("tag", "email", "url"):
        return stems("channel" if token.kind == "tag" else token.kind)
    has_plural = any(later.root and later.word.endswith("s") for later in goal.tokens[index + 1 : index + 4])
    if (token.word == "all" and has_plural) or token.word == "wszystkie":
        return stems("list")
    if re.fullmatch(r"\W?[a-zA-Z]+([_.][a-zA-Z]+)+\W?", token.text):  # A function's name.
        return stems(token.text)
    return (token.root,) if token.root else ()


def _is_touched(route: Route, said: set[str]) -> bool:
    """Whether a word that is said points at the route. For a command, one from its fields' notes is not enough."""
    words, least = profile(route), 0.3 if route.runs_once else 0
    known = (root for root in said if words.weights.get(root, 0) > least)
    return any(root in words.name or not is_vague(root) for root in known)


def _tells_apart(route: Route, other: Route, said: Iterable[str]) -> bool:
    """Whether a word names this route rather than the other one."""
    ours, theirs = profile(route), profile(other).weights
    return any(ours.knows(root) and ours.weights[root] > theirs.get(root, 0) and not is_vague(root) for root in said)


class Outliner:
    def __init__(self, goal: Goal, variables: Mapping[str, Mapping[str, Any]], routes: Sequence[Route]) -> None:
        self.goal, self.routes, self.fit = goal, routes, Fit(goal, routes)
        self.evidence = Evidence(goal, variables, self.fit.routes)

    def best(self) -> Outline:
        """The steps that explain the goal best. Each clause is left out, or ends a group that makes a step."""
        clauses = self.goal.clauses
        separations = [self.goal.separation(clause) for clause in clauses]
        best: list[tuple[float, Outline]] = [(0.0, ())]
        for stop, last in enumerate(clauses, 1):
            options = [best[-1]]
            for start in range(max(0, stop - _MOST_CLAUSES_A_STEP), stop):
                total, earlier = best[start]
                if earlier:
                    total += weigh(cut_at_bare_and=separations[start] == 0, cut_at_sequel=separations[start] == 2)
                readings = list(self._readings(range(clauses[start].start, last.stop), earlier))
                for score, steps in readings:
                    steps[-1].rival = self._rival(score, steps, readings)
                    options.append((total + score, earlier + steps))
            best.append(max(options, key=lambda option: option[0]))
        return self._spread(best[-1][1])

    def _spread(self, steps: Outline) -> Outline:
        """The steps, each repeated for the other values of a series that it uses, as in "for Oslo and Bergen"."""
        spread: list[ProposedStep] = []
        used = {index for step in steps for choice in step.values.values() for index in choice.span}
        shared: set[range] = set()
        for step in steps:
            spread.append(step)
            for slot, choice in step.values.items():
                others = self._others_in_series(slot, choice)
                are_free = not any(used.intersection(other.span) for other in others)
                if choice.source in shared or (choice.span and are_free):
                    for other in others:
                        name = _new_id(step.route, [*steps, *spread])
                        spread.append(replace(step, id=name, values={**step.values, slot: other}))
                        used.update(other.span)
                        shared.add(choice.span or choice.source)
        return tuple(spread)

    def _others_in_series(self, slot: Slot, choice: Choice) -> list[Choice]:
        """The rest of the series that the choice stands in, if all of it suits the slot."""
        place = choice.span or choice.source
        mentions = self.evidence.mentions if choice.kind != "series" else []
        series = [[item.span for item in mention.items] for mention in mentions]
        # Between names, a comma alone may only qualify the first: "Porto, Portugal".
        joins = {"and", "i", "oraz"} | ({","} if choice.kind in ("path", "tag") else set())
        closed = [spans for spans in series if place in spans and self.goal.word(spans[-1].start - 1) in joins]
        by_span = {other.span: other for other in reversed(self.evidence.choices(slot))}
        others = [span for span in max(closed, key=len, default=[]) if span != place]
        return [by_span[span] for span in others] if by_span.keys() >= set(others) else []

    def _readings(self, span: range, earlier: Outline) -> Iterator[tuple[float, Outline]]:
        """The steps that these words could ask for: one route, or a route and another that feeds it."""
        rivals = list(dict.fromkeys([*self.fit.rivals(span), *(step.route for step in earlier[-1:])]))
        for route in rivals:
            if (obedience := self.fit.obedience(route, span)) is None:
                continue
            score, (step,) = self._reading([route], span, earlier)
            if not self._is_echo(step, earlier):
                yield score + obedience, (step,)
            unsure = [slot for slot, choice in step.values.items() if slot.is_required and choice.score < SURE]
            weak = [*step.missing, *unsure]
            for feeder in self.fit.feeders(route, weak, rivals, span):
                score, (first, second) = self._reading([feeder, route], span, earlier)
                feeds = any(str(choice.value).startswith(f"{first.id}.result") for choice in second.values.values())
                is_echo = self._is_echo(first, earlier) or self._is_echo(second, earlier, is_fed=True)
                if feeds and not first.missing and not is_echo:
                    yield score + obedience, (first, second)

    def _reading(self, routes: list[Route], span: range, earlier: Outline) -> tuple[float, Outline]:
        steps: Outline = ()
        offers: dict[Slot, list[Choice]] = {}
        for route in routes:
            step = ProposedStep(_new_id(route, earlier + steps), route, span, self.fit.slots(route))
            offers |= {slot: offers_for(slot, span, earlier + steps, self.evidence) for slot in step.slots}
            steps += (step,)
        score, values = fill(offers)
        for step in steps:
            step.take(values)
        is_whole = len(values) > 1 and all(choice.span for choice in values.values()) and not steps[0].missing
        is_same_route = routes == [previous.route for previous in earlier[-1:]]
        goes_on = is_same_route and not self.goal.separation(self.goal.clause_of[span[0]])
        score += weigh(
            guess=sum(_guessed(choice) for slot, choice in values.items() if slot.is_required),
            ellipsis=is_whole and goes_on,
        )
        return score + self._words(routes, span, earlier, values), steps

    def _rival(self, score: float, steps: Outline, readings: list[tuple[float, Outline]]) -> Route | None:
        """The route of another complete reading of the same words, if neither its score nor the verb rules it out."""
        verb = self.goal.verb_root(self.goal.clause_of[steps[-1].span.start])
        own_weight = profile(steps[-1].route).weights.get(verb, 0)
        for other_score, (*_, other) in readings:
            is_close = other_score > score - CLOSE and profile(other.route).weights.get(verb, 0) >= own_weight
            if is_close and not other.missing and all(other.route is not step.route for step in steps):
                return other.route
        return None

    def _words(self, routes: list[Route], span: range, earlier: Outline, values: Values) -> float:
        """What the routes explain of the words, less the cost of steps, and of words that ask for other routes."""
        texts = [choice.span for choice in values.values() if choice.kind in ("tail", "phrase", "files")]
        said = self.fit.said(span, texts)
        score = 0.0
        for route in reversed(routes):
            sign = "words_again" if any(step.route is route for step in earlier) else "words"
            score += weigh(**{sign: self.fit.match(route, said)})
            score += weigh(step=True, step_with_fields=bool(route.input_schema["required"]))
            said = {root for root in said if profile(route).weights.get(root, 0) < 0.7}
        left = self.fit.spoken(span, [choice.span for choice in values.values()]) & self.fit.purposes
        all_routes = [*routes, *(step.route for step in earlier)]
        left = left.difference(*(profile(route).weights for route in all_routes))
        return score + weigh(unexplained_word=sum(not is_vague(root) for root in left))

    def _is_echo(self, step: ProposedStep, earlier: Outline, *, is_fed: bool = False) -> bool:
        """Whether it only speaks of an earlier step again, as "the converted sum" or "can you work these out?" do."""
        twins = [other for other in earlier if other.route is step.route]
        if not twins:
            return False
        verb = self.goal.verb_root(self.goal.clause_of[step.span.start])
        is_ordered = not is_vague(verb) and profile(step.route).knows(verb)
        values = step.values.values()
        has_news = any(choice.kind == "switch" or (choice.span and choice.score > 1.6) for choice in values)
        is_new = (has_news and not is_fed) or (is_ordered and any(choice.kind == "reference" for choice in values))
        if not is_new or step.missing:
            return True
        return any(step.payload.items() <= twin.payload.items() for twin in twins)


def _guessed(choice: Choice) -> float:
    """How much of a choice's score is guesswork, which is a weak reason to make a step.

    A value from elsewhere in the goal counts double, so that it is no reason at all.
    """
    if choice.source:
        return 2 * max(choice.score, 0)
    return choice.score if choice.kind in ("phrase", "reference") else 0


def _new_id(route: Route, earlier: Sequence[ProposedStep]) -> str:
    parts = [part for part in route.uri.split("/")[3:] if part not in ("query", "command", "call")]
    name = "_".join(split(route.name or "".join(parts[-1:]))) or "step"
    return free_id(name, {step.id for step in earlier})
