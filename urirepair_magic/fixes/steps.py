"""Fixes to a step's own keys and to its URI."""

from collections.abc import Iterator

from urirepair_magic.document.load import FLOW_KEYS, STEP_KEYS, free_id, near_key
from urirepair_magic.document.references import links
from urirepair_magic.fixes.candidate import Patient
from urirepair_magic.fixes.places import Edit, Place
from urirepair_magic.fixes.typos import VERBS, meant, slips, words
from urirepair_magic.routes.policy import Policy
from urirepair_magic.routes.route import Route

_KINDS = ("query", "command", "assertion")
_THIS_MACHINE = ("host", "localhost", "local")
_OTHER_NAMES = {
    **dict.fromkeys(("url", "route", "action", "tool"), "uri"),
    **dict.fromkeys(("params", "parameters", "args", "arguments", "input", "inputs", "with"), "payload"),
    "retries": "retry",
}
"""Not `timeout`, whose unit nobody knows."""


def mend_keys(patient: Patient) -> Iterator[Edit]:
    if patient.flow.extra:
        yield from _keys(patient.root, FLOW_KEYS)
    named = {it.source for step in patient.flow.steps for it in links(step)}
    ids, seen = set(patient.by_id), set()
    for step, place in patient.steps:
        yield from _keys(place, STEP_KEYS) if step.extra else ()
        if step.id in seen and step.id not in named and (twin := place["id"]):
            ids.add(name := free_id(step.id, ids))
            yield twin.set(name)
        seen.add(step.id)
        if "catch" in step.extra and (catch := place["catch"]) and (word := meant(catch.source, ("continue", "abort"))):
            yield catch.set(word)


def _keys(place: Place, known: tuple[str, ...]) -> Iterator[Edit]:
    for key, value in place.entries():
        name = None if key in known else _OTHER_NAMES.get(key) or meant(key, known)
        if name is None or name not in known or place[name]:
            continue
        # The loader only warns of some near misses, and those may be the author's own keys.
        fits = {"uri": "://" in value.source, "payload": value.is_mapping, "id": True, "steps": True}
        if near_key(key, known) or fits.get(name):
            yield value.rename(name)


def mend_uris(patient: Patient) -> Iterator[Edit]:
    found: dict[str, Route | None] = {}
    for step, place, problems in patient.faulty("unknown_route"):
        for problem in problems:
            typed = (step.fallback if problem.field else step.uri) or ""
            if typed not in found:
                found[typed] = _route(typed, patient.policy)
            if (route := found[typed]) and (value := place[problem.field or "uri"]):
                yield value.set(route.uri)


def _route(typed: str, policy: Policy) -> Route | None:
    """Denied routes compete too, so that a slip for one of them does not land on its neighbour."""
    spellings: dict[str, list[Route]] = {}
    for route in policy.space:
        for spelling in _spellings(route):
            spellings.setdefault(spelling, []).append(route)
    nearest = meant(typed, (it.uri for it in policy.space)) or meant(typed, spellings)
    if nearest is None or len(routes := spellings[nearest]) > 1 or policy.denies(route := routes[0]):
        return None
    reads_only = any(slips(it, kind) < 2 for it in typed.split("/")[2:] for kind in ("query", "assertion"))
    verb, verbs = words(typed)[-1], VERBS | {words(it.uri)[-1] for it in policy.space}
    if (reads_only and not route.is_query and "command" not in words(typed)) or (
        verb in verbs and not words(route.uri)[-1].endswith(verb) and not verb.endswith(words(route.uri)[-1])
    ):
        return None
    return route


def _spellings(route: Route) -> set[str]:
    """The URI as people also write it: with no kind, a query as a command, and with another name for this machine."""
    scheme, _, target, *path = route.uri.split("/")
    paths = [path, [it for it in path if it not in _KINDS], ["command" if it == "query" else it for it in path]]
    targets = [*_THIS_MACHINE, ""] if target in _THIS_MACHINE else [target]
    return {f"{scheme}//{where}/{'/'.join(it)}" for where in targets for it in paths}
