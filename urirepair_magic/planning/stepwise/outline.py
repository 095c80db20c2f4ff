"""Choose the steps: the way of grouping the goal's clauses, and a route for each group, that explains it best."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from urirepair_magic.document.load import free_id
from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.evidence import Choice, Evidence
from urirepair_magic.planning.stepwise.filling import Draft, Values, fill
from urirepair_magic.planning.stepwise.fit import Fit
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.offers import offers_for
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.stepwise.weights import SURE, weigh
from urirepair_magic.planning.words import is_vague, split
from urirepair_magic.routes.route import Route

Drafts = tuple[Draft, ...]

_MOST_CLAUSES_A_STEP = 12


class Outliner:
    def __init__(
        self, goal: Goal, variables: Mapping[str, Mapping[str, Any]], routes: Sequence[Route], gist: str = ""
    ) -> None:
        self.goal, self.fit = goal, Fit(goal, routes, gist)
        self.evidence = Evidence(goal, variables, self.fit.routes)

    def best(self) -> Drafts:
        """If nothing is convincing, a query gets a second look: it harms nothing, and `doubts` still has its say."""
        return self._search(is_second_look=False) or self._search(is_second_look=True)

    def refill(self, draft: Draft, drafts: Drafts) -> None:
        """Pick a step's values again, after a vote."""
        taken = [it.span for other in drafts if other is not draft for it in other.values.values()]
        offers = self._offers(draft, drafts[: drafts.index(draft)])
        draft.take(fill({slot: [it for it in offers[slot] if not any(map(it.overlaps, taken))] for slot in offers})[1])

    def spread(self, drafts: Drafts) -> Drafts:
        """A value that stands in a series, as in "for Oslo and Bergen", gives a step for each of the others too."""
        spread: list[Draft] = []
        used = {at for draft in drafts for it in draft.values.values() for at in it.span}
        shared: set[range] = set()
        for draft in drafts:
            spread.append(draft)
            for slot, choice in draft.values.items():
                others = self._others_in_series(slot, choice)
                if choice.source in shared or (choice.span and not any(used.intersection(it.span) for it in others)):
                    for other in others:
                        name = _new_id(draft.route, [*drafts, *spread])
                        spread.append(replace(draft, id=name, values={**draft.values, slot: other}))
                        used.update(other.span)
                        shared.add(choice.span or choice.source)
        return tuple(spread)

    def _others_in_series(self, slot: Slot, choice: Choice) -> list[Choice]:
        """The rest of the series that the choice stands in, if all of it suits the slot."""
        place = choice.span or choice.source
        series = [[item.span for item in it.items] for it in self.evidence.mentions if choice.kind != "series"]
        # Between names, a comma alone may only qualify the first: "Porto, Portugal".
        joins = {"and", "i", "oraz"} | ({","} if choice.kind in ("path", "tag") else set())
        closed = [it for it in series if place in it and self.goal.word(it[-1].start - 1) in joins]
        by_span = {it.span: it for it in reversed(self.evidence.choices(slot))}
        others = [it for it in max(closed, key=len, default=[]) if it != place]
        return [by_span[it] for it in others] if by_span.keys() >= set(others) else []

    def _search(self, *, is_second_look: bool) -> Drafts:
        """Dynamic programming over the clauses. Each one is left out, or ends a group that makes a step."""
        goal, clauses = self.goal, self.goal.clauses
        separations = [goal.separation(it) for it in clauses]
        best: list[tuple[float, Drafts]] = [(0.0, ())]
        for stop, last in enumerate(clauses, 1):
            options = [(best[-1][0] + weigh(ignored_order=goal.verb(last) is not None), best[-1][1])]
            for start in range(max(0, stop - _MOST_CLAUSES_A_STEP), stop):
                total, earlier = best[start]
                total += weigh(joined_clause=stop - start - 1, joined_sequel=separations[start + 1 : stop].count(2))
                if earlier:
                    total += weigh(cut_at_bare_and=separations[start] == 0, cut_at_sequel=separations[start] == 2)
                for score, drafts in self._readings(range(clauses[start].start, last.stop), earlier):
                    score += weigh(second_look=is_second_look and not earlier and drafts[-1].route.is_query)
                    options.append((total + score, earlier + drafts))
            best.append(max(options, key=lambda it: it[0]))
        return best[-1][1]

    def _readings(self, span: range, earlier: Drafts) -> Iterator[tuple[float, Drafts]]:
        """The steps that these words could ask for: one route, or a route and another that feeds it."""
        rivals = list(dict.fromkeys([*self.fit.rivals(span), *(it.route for it in earlier[-1:])]))
        for route in rivals:
            if (obedience := self.fit.obedience(route, span)) is None:
                continue
            score, (draft,) = self._reading([route], span, earlier)
            if not self._is_echo(draft, earlier):
                yield score + obedience, (draft,)
            weak = [
                *draft.missing,
                *(slot for slot, it in draft.values.items() if slot.is_required and it.score < SURE),
            ]
            for feeder in self.fit.feeders(route, weak, rivals, span):
                score, (first, second) = self._reading([feeder, route], span, earlier)
                feeds = any(str(it.value).startswith(f"{first.id}.result") for it in second.values.values())
                is_echo = self._is_echo(first, earlier) or self._is_echo(second, earlier, is_fed=True)
                if feeds and not first.missing and not is_echo:
                    yield score + obedience, (first, second)

    def _reading(self, routes: list[Route], span: range, earlier: Drafts) -> tuple[float, Drafts]:
        drafts: Drafts = ()
        offers: dict[Slot, list[Choice]] = {}
        for route in routes:
            draft = Draft(_new_id(route, earlier + drafts), route, span, self.fit.slots(route))
            offers |= self._offers(draft, earlier + drafts)
            drafts += (draft,)
        score, values = fill(offers)
        for draft in drafts:
            draft.take(values)
        is_whole = len(values) > 1 and all(it.span for it in values.values()) and not drafts[0].missing
        goes_on = routes == [it.route for it in earlier[-1:]] and not self.goal.separation(self.goal.clause_of[span[0]])
        score += weigh(
            guess=sum(_guessed(it) for slot, it in values.items() if slot.is_required),
            uses_literal=sum(self.goal.tokens[it.span.start].is_deliberate for it in values.values() if it.span),
            ellipsis=is_whole and goes_on,
        )
        return score + self._words(routes, span, earlier, values), drafts

    def _offers(self, draft: Draft, earlier: Drafts) -> dict[Slot, list[Choice]]:
        return {it: offers_for(it, draft.span, earlier, self.evidence) for it in draft.slots}

    def _words(self, routes: list[Route], span: range, earlier: Drafts, values: Values) -> float:
        """What the routes explain of the words, less the cost of steps, and of words that ask for other routes."""
        said = self.fit.said(span, [it.span for it in values.values() if it.kind in ("tail", "phrase")])
        score = 0.0
        for route in reversed(routes):
            sign = "words_again" if any(it.route is route for it in earlier) else "words"
            score += weigh(**{sign: self.fit.match(route, said)})
            score += weigh(step=True, step_with_fields=bool(route.input_schema["required"]))
            said = {it for it in said if profile(route).weights.get(it, 0) < 0.7}
        left = self.fit.spoken(span, [it.span for it in values.values()]) & self.fit.purposes
        left = left.difference(*(profile(it).weights for it in [*routes, *(it.route for it in earlier)]))
        return score + weigh(unexplained_word=sum(not is_vague(it) for it in left))

    def _is_echo(self, draft: Draft, earlier: Drafts, *, is_fed: bool = False) -> bool:
        """Whether it only speaks of an earlier step again, as "the converted sum" or "can you work these out?" do."""
        twins = [it for it in earlier if it.route is draft.route]
        if not twins:
            return False
        verb = self.goal.verb_root(self.goal.clause_of[draft.span.start])
        is_ordered = not is_vague(verb) and profile(draft.route).knows(verb)
        values = draft.values.values()
        has_news = any(it.kind == "switch" or (it.span and it.score > 1.6) for it in values)
        is_new = (has_news and not is_fed) or (is_ordered and any(it.kind == "reference" for it in values))
        return not is_new or bool(draft.missing) or any(draft.payload.items() <= it.payload.items() for it in twins)


def _guessed(choice: Choice) -> float:
    """A guess may fill a field, but it is only half a reason to make a step. A repeated value is none."""
    if choice.source:
        return 2 * max(choice.score, 0)
    return choice.score if choice.kind in ("phrase", "reference") else 0


def _new_id(route: Route, earlier: Sequence[Draft]) -> str:
    parts = [it for it in route.uri.split("/")[3:] if it not in ("query", "command", "call")]
    name = "_".join(split(route.name or "".join(parts[-1:]))) or "step"
    return free_id(name, {it.id for it in earlier})
