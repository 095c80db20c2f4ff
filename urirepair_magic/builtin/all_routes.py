"""The routes that every workbench starts with."""

from collections.abc import Callable, Mapping
from typing import Any

from urirepair_magic.builtin.clock import Clock
from urirepair_magic.builtin.files import Files
from urirepair_magic.builtin.log import Log
from urirepair_magic.builtin.models import Models
from urirepair_magic.builtin.notes import Notes
from urirepair_magic.builtin.plots import ChartFiles, Plots
from urirepair_magic.builtin.slack import Slack
from urirepair_magic.builtin.system import System
from urirepair_magic.builtin.tables import Tables
from urirepair_magic.builtin.tables.parameters import schema_with_parameters
from urirepair_magic.builtin.text import Text
from urirepair_magic.builtin.trigger import Trigger
from urirepair_magic.llm.options import Options
from urirepair_magic.records.recordings import Recordings
from urirepair_magic.routes.marks import routes_of
from urirepair_magic.routes.route import Route
from urirepair_magic.workspace import Workspace

OF_THIS_MACHINE = ("note://", "sys://", "time://")
"""These never go to an executor's workers."""


def builtin_routes(
    workspace: Workspace,
    recordings: Recordings,
    model: str | None,
    base_url: str | None,
    environment: Mapping[str, str],
    options: Options,
) -> list[Route]:
    tables, plots = Tables(workspace), Plots()
    connectors = [
        Clock(),
        Notes(workspace),
        Log(workspace),
        Files(workspace),
        Text(),
        System(),
        Models(workspace, recordings, model, base_url, environment, options),
        tables,
        plots,
        ChartFiles(workspace),
        Trigger(),
        Slack(),
    ]
    routes = [route for connector in connectors for route in routes_of(connector)]
    foresights: dict[Any, Callable[..., Any]] = {
        tables.read: tables.foresee_read,
        tables.sql: tables.foresee_sql,
        plots.draw: plots.foresee_draw,
    }
    for route in routes:
        route.origin, route.foresee = "builtin", foresights.get(route.handler)
        if route.handler == tables.sql:
            route.fields_of = schema_with_parameters
    return routes
