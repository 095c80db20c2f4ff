"""The remarks on a query's result that any database gets: that it is blank, or that one label has become two groups."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype, is_number

from urirepair_magic.core.document.sql import quoted
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.frames import two_spellings
from urirepair_magic.packs.tables.sql.parameters import parameter_names, without_quotes

Select = Callable[[str, Mapping[str, Any]], pd.DataFrame]
"""Runs a query with its parameters, where the first one ran. Raises `StepError`."""

_MOST_TEXTS = 5
_GROUPS = re.compile(r"\b(group\s+by|distinct)\b", re.IGNORECASE)
_HIDES_GROUPS = re.compile(r"\b(limit|top|fetch|having|qualify)\b|\(\s*(select|from|distinct)\b", re.IGNORECASE)


def blank_remarks(result: pd.DataFrame) -> list[str]:
    if result.empty:
        return ["The query found no rows."]
    return ["The query's result has no values."] if len(result) == 1 and result.isna().all(axis=None) else []


def split_groups(
    result: pd.DataFrame, sql: str, parameters: Mapping[str, Any], dialect: str, select: Select
) -> list[str]:
    """A remark where one label has become two groups, as North and NORTH do.

    If the result may not show every group, as with a LIMIT or a count of them, the database is asked for their labels.
    """
    if not _GROUPS.search(code := without_quotes(sql)):
        return []
    for name, column in result.items():
        if infer_dtype(column) in ("string", "categorical") and (labels := two_spellings(column)):
            return [_kept_apart(labels, str(name))]
    if not _HIDES_GROUPS.search(code):
        return []
    from urirepair_magic.packs.tables.sql.syntax import label_queries

    for name, first, twins in label_queries(sql, dialect):
        given = {key: parameters[key] for key in parameter_names(first)}
        with suppress(StepError):  # An inner query may mean nothing by itself.
            is_text = infer_dtype(select(first, given).iloc[:, 0]) in ("string", "categorical")
            if is_text and (labels := two_spellings(pd.Series(select(twins, given).to_numpy().ravel()))):
                return [_kept_apart(labels, name)]
    return []


def absent_texts(
    result: pd.DataFrame, sql: str, parameters: Mapping[str, Any], dialect: str, select: Select
) -> list[str]:
    """Where a count or a share has come to 0, a remark on each text that the query looks for and no row has."""
    if "'" not in sql or len(result) != 1 or not any(is_number(value) and value == 0 for value in result.iloc[0]):
        return []
    from urirepair_magic.packs.tables.sql.syntax import text_queries

    remarks = []
    for column, text, query in islice(text_queries(sql, dialect), _MOST_TEXTS):
        with suppress(StepError):  # An inner query may mean nothing by itself.
            if select(query, {key: parameters[key] for key in parameter_names(query)}).empty:
                remarks.append(f"No value of {column} matches {text[:60]!r}.")
    return list(dict.fromkeys(remarks))


def _kept_apart(labels: list[str], name: str) -> str:
    fact = f"{labels[0]!r} and {labels[1]!r} of {name} differ only in case or spaces, and were kept apart."
    return f"{fact} To join them, group by lower(trim({quoted(name)}))."
