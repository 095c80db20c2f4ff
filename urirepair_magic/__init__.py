"""Turn a goal into a checked flow of URI steps, run it under policy, and repair it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from urirepair_magic.document.problem import Problem
    from urirepair_magic.drafts.draft import VersionMismatch
    from urirepair_magic.planning.request import PlanRequest
    from urirepair_magic.records.run import Run
    from urirepair_magic.routes.marks import route
    from urirepair_magic.routes.route import Route
    from urirepair_magic.workbench import Workbench

__all__ = ["PlanRequest", "Problem", "Route", "Run", "VersionMismatch", "Workbench", "route"]

# Imported on first use, so that %load_ext costs next to nothing.
_HOMES = {
    "PlanRequest": "planning.request",
    "Problem": "document.problem",
    "Route": "routes.route",
    "Run": "records.run",
    "VersionMismatch": "drafts.draft",
    "Workbench": "workbench",
    "route": "routes.marks",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "load_ipython_extension"]


def load_ipython_extension(shell: Any) -> None:
    from urirepair_magic.magics.flow_magics import register

    register(shell)
