"""The action space, which is every route that a flow may name, and the policy over it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.records.flags import Rights
from urirepair_magic.core.routes.route import Route

Conventions = Mapping[str, Mapping[str, Any]]
"""By a glob of URIs, the traits of any route that it matches, whoever offers that."""
_NONE: Mapping[str, Any] = {}


class ActionSpace:
    """Built-in routes, and those of each source. A source's route replaces a built-in one of the same URI."""

    def __init__(
        self,
        builtins: Iterable[Route],
        sources: Mapping[str, Iterable[Route]] = _NONE,
        conventions: Conventions = _NONE,
    ) -> None:
        self._conventions = conventions
        self._routes = {route.uri: route for route in builtins}
        self._sources: dict[str, str] = {}
        for source, routes in sources.items():
            for route in map(Route.up_to_date, routes):
                if route.uri in self._sources and self._routes[route.uri].handler != route.handler:
                    other = self._sources[route.uri]
                    where = f"twice by {source}" if other == source else f"by both {other} and {source}"
                    raise UsageError(f"{route.uri} is offered {where}. Rename or remove one of them.")
                self._routes[route.uri], self._sources[route.uri] = route, source
        for route in self:
            vars(route).update(self.traits_by_convention(route.uri))

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes.values())

    def traits_by_convention(self, uri: str) -> dict[str, Any]:
        """What a URI alone says, even if no route has it."""
        matching = (traits for glob, traits in self._conventions.items() if fnmatchcase(uri, glob))
        return {name: value for traits in matching for name, value in traits.items()}

    def source_of(self, route: Route) -> str | None:
        return self._sources.get(route.uri)

    def find(self, uri: str) -> Route | None:
        """The route with exactly this URI. A `{host}` target matches if only one route has that scheme and path."""
        if route := self._routes.get(uri):
            return route
        matches = self._by_path.get(_without_target(uri), [])
        return matches[0] if len(matches) == 1 and "://{host}/" in uri + matches[0].uri else None

    @cached_property
    def _by_path(self) -> dict[tuple[str, str], list[Route]]:
        routes: dict[tuple[str, str], list[Route]] = {}
        for route in self:
            routes.setdefault(_without_target(route.uri), []).append(route)
        return routes


def _without_target(uri: str) -> tuple[str, str]:
    scheme, _, rest = uri.partition("://")
    return scheme, rest.partition("/")[2]


@dataclass(frozen=True)
class Policy:
    space: ActionSpace
    rights: Rights

    def denies(self, route: Route) -> bool:
        return _matches(route, self.rights.deny) or (self.rights.only_queries and not route.is_query)

    def grants(self, route: Route) -> bool:
        return route.is_query or _matches(route, self.rights.allow) or self._grants_by_default(route)

    def visible(self) -> list[Route]:
        """The routes that planners and hints may mention."""
        return [route for route in self.space if not self.denies(route)]

    def as_allow(self, routes: Iterable[Route]) -> list[str] | None:
        """The `allow:` that gives a written flow these rights over `routes`; None where the default does."""
        if self.rights.defaults and not self.rights.allow:
            return None
        by_default = [route for route in routes if self._grants_by_default(route)]
        implied = [route.uri for route in by_default if not _matches(route, self.rights.allow)]
        return list(dict.fromkeys([*self.rights.allow, *implied]))

    def _grants_by_default(self, route: Route) -> bool:
        return self.rights.defaults and route.is_granted_by_default


def _matches(route: Route, globs: tuple[str, ...]) -> bool:
    return bool(globs) and any(route.uri == glob or fnmatchcase(route.uri, glob) for glob in globs)
