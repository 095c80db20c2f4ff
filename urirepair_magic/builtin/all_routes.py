"""The routes that every workbench starts with."""

from collections.abc import Mapping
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
    tables, plots, files, charts = Tables(workspace), Plots(), Files(workspace), ChartFiles(workspace)
    models = Models(workspace, recordings, model, base_url, environment, options)
    connectors = [
        Clock(),
        Notes(workspace),
        Log(workspace),
        files,
        Text(),
        System(),
        models,
        tables,
        plots,
        charts,
        Trigger(),
        Slack(),
    ]
    replaces_a_file = {"writes_file": "path", "is_harmless_twice": True}
    traits: dict[Any, dict[str, Any]] = {
        files.read: {"reads_files": ("path",)},
        files.write: replaces_a_file,
        files.find: {"lists_files": "pattern"},
        models.complete: {"reads_files": ("image", "images")},
        models.ocr: {"reads_files": ("image",)},
        models.describe: {"reads_files": ("image",)},
        tables.read: {"reads_files": ("path",), "foresee": tables.foresee_read},
        tables.sql: {"fields_of": schema_with_parameters, "foresee": tables.foresee_sql},
        tables.write: replaces_a_file,
        plots.draw: {"foresee": plots.foresee_draw},
        charts.write: replaces_a_file,
    }
    routes = [route for connector in connectors for route in routes_of(connector)]
    for route in routes:
        vars(route).update(traits.get(route.handler, {}), origin="builtin")
    return routes
