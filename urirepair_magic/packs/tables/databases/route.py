"""The SQL route, where its payload has a `database`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.route import UNKNOWN
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.tables.databases import opened
from urirepair_magic.packs.tables.sql.parameters import parameter_names, split_fields
from urirepair_magic.packs.tables.sql.remarks import absent_texts, blank_remarks, split_groups


def select_in(source: Any, sql: str, fields: Mapping[str, Any], workspace: Workspace) -> tuple[pd.DataFrame, list[str]]:
    """The result, and the remarks on it. Raises `StepError`."""
    database, parameters = opened(source, workspace), _parameters(sql, fields)
    result = database.select(sql, parameters)
    given = result, sql, parameters, database.dialect, database.select
    return result, [*blank_remarks(result), *absent_texts(*given), *split_groups(*given), *database.remarks]


def sample_in(source: Any, sql: str, fields: Mapping[str, Any], workspace: Workspace) -> Any:
    """An empty frame with the query's columns, or `UNKNOWN`. Raises `StepError` for what running it would too."""
    wanted = parameter_names(sql)
    is_guessed = any(value is UNKNOWN for value in fields.values())
    known = {name: None if value is UNKNOWN and name.lower() in wanted else value for name, value in fields.items()}
    try:
        database = opened(source, workspace)
        if not database.has_cheap_checks:
            return UNKNOWN
        return database.select(sql, _parameters(sql, known), with_rows=False)
    except StepError as error:
        # A server may be up by then, a file may be there, and a parameter's real value may have another type.
        if error.stuck or error.category == "NOT_FOUND" or (is_guessed and not error.word):
            return UNKNOWN
        raise
    except OSError:
        return UNKNOWN


def _parameters(sql: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    tables, parameters = split_fields(sql, fields)
    for name in tables:
        message = f"The query runs in the database, which cannot see {name}."
        raise StepError(message, "Join the two in a second SQL step, which has no database.", name, "invalid_value")
    return parameters
