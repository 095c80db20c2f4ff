"""The built-in routes and planners, in packs. Each imports only the core, and may be deleted or left unread."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from urirepair_magic.core.llm.steps import StepModel
from urirepair_magic.core.pack import Pack, Review, Supplies
from urirepair_magic.core.planning.plan import CodePlanner, Surroundings
from urirepair_magic.core.records.recordings import Recordings
from urirepair_magic.core.redaction import Redactor
from urirepair_magic.core.routes.marks import marked_routes
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.routes.space import ActionSpace
from urirepair_magic.core.routes.traits import Traits
from urirepair_magic.core.workspace import Workspace

_NAMES = ("basics", "llm", "scans", "words", "tables", "slack", "python")
"""Routes are listed in this order, and a later pack's planner sees a goal first."""

_PACKS: list[Pack] = [import_module(f".{name}", __name__).PACK for name in _NAMES if find_spec(f".{name}", __name__)]
CONVENTIONS = {glob: traits for pack in _PACKS for glob, traits in pack.conventions.items()}


def builtin_routes(workspace: Workspace, model: StepModel) -> list[Route]:
    supplies = Supplies(workspace, model, next((pack.open_pages for pack in _PACKS if pack.open_pages), None))
    owners = (owner for pack in _PACKS for owner in pack.routes(supplies))
    methods = (getattr(owner, name) for owner in owners for name in _marked_methods(cast(type, type(owner))))
    return [route for method in methods for route in marked_routes(method)]


@cache
def _marked_methods(kind: type) -> list[str]:
    """Every run and every trial builds the routes anew, and most of that time would go into this search."""
    return [name for name, member in vars(kind).items() if marked_routes(member)]


@cache
def traits_of(uri: str) -> Traits:
    """Those of the built-in route with this URI, or else by convention, for a view that has only a run's record."""
    unused = StepModel(Recordings(Path(), "off", False, Redactor()))
    space = ActionSpace(builtin_routes(Workspace(), unused), conventions=CONVENTIONS)
    traits = space.find(uri) or Traits()
    vars(traits).update(space.traits_by_convention(uri))
    return traits


def code_planner(around: Surroundings) -> CodePlanner:
    planner = CodePlanner()
    for pack in _PACKS:
        planner = pack.planner(planner, around) if pack.planner else planner
    return planner


def review(workspace: Workspace) -> Review | None:
    return next((pack.review(workspace) for pack in _PACKS if pack.review), None)
