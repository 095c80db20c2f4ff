"""A few rows that stand for a table before it is read or made, so that its columns can be checked."""

import json
import re
import threading
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
from cachetools import LRUCache, cached

from urirepair_magic.core.records.content import digest
from urirepair_magic.core.records.values import is_lazy_table
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.reads import file_read, stamp
from urirepair_magic.core.routes.route import UNKNOWN
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.tables.frames import as_frame, is_any_table, no_such, start_of
from urirepair_magic.packs.tables.lakes.handle import open_parquet
from urirepair_magic.packs.tables.lakes.listing import PARQUET, File, is_lake, lake_files, partitions_in
from urirepair_magic.packs.tables.lakes.opening import start_of_file, start_of_path
from urirepair_magic.packs.tables.read import RECORDS
from urirepair_magic.packs.tables.reading.text_files import ending_of
from urirepair_magic.packs.tables.sql.parameters import parameter_names, without_quotes

_ROWS, _MOST_RECORDS, _MOST_FILES = 300, 10_000, 30
_LARGEST = {
    ".xlsx": 5_000_000,
    ".xlsm": 5_000_000,
    ".xls": 1_000_000,
    ".ods": 100_000,
    **{ending: 100_000 if ending.endswith(".gz") else 1_000_000 for ending in RECORDS},
}
"""Even the start of such a file costs a pass over much of it."""
_SHAPED_BY_ROWS = re.compile(r"\b(pivot\w*|unnest|unlist)\b", re.IGNORECASE)
_UNNAMED = re.compile(r"column\d+")
"""A file's column with no name, which may have its first value far down."""


def first_rows(
    table: Any, rows: int, workspace: Workspace, options: Mapping[str, Any] | None = None
) -> tuple[pd.DataFrame, bool]:
    """Up to that many rows of any table, or of a file, a folder or a pattern, and whether it has no more.

    `options` are the read route's fields. Raises `StepError`, or `PathRefusedError`.
    """
    if not isinstance(table, str | PurePath):
        frame = start_of(table, rows + 1)
        return frame.head(rows), len(frame) <= rows
    frame, is_whole = start_of_path(workspace, str(table), rows, options or {})
    return as_frame(frame, "path"), is_whole


def path_sample(workspace: Workspace, path: str, options: Mapping[str, Any]) -> Any:
    options = {name: value for name, value in options.items() if name not in ("text", "lazy")}
    if is_lake(workspace, path):
        files = lake_files(workspace, path)[0]
        if files[0].real.lower().endswith(PARQUET):
            return open_parquet(path, tuple(files), is_partitioned=True)[0].head(0)
        if len(files) > _MOST_FILES:  # Any of them may have a column of its own.
            return UNKNOWN
        headers = (_start_of(Path(file.real), file.facts, json.dumps(options)).head(0) for file in files)
        names = [*(name for header in headers for name in header), *partitions_in(files[0].name)]
        return pd.DataFrame(columns=list(dict.fromkeys(names)))
    file = workspace.readable(path)
    is_too_large = file.stat().st_size > _LARGEST.get(ending_of(file), float("inf"))
    is_in_use = Path(f"{file}-wal").exists()  # Such a database changes with no change to its file.
    if is_too_large or is_in_use or not file.is_file():
        return UNKNOWN
    return _start_of(file, stamp(file_read(file)), json.dumps(options))


@lru_cache(maxsize=64)
def _start_of(file: Path, _version: str, options_as_json: str) -> Any:
    if file.suffix.lower() == ".parquet":
        return open_parquet(file.name, (File.at(file.name, file),), is_partitioned=False)[0].head(0)
    options = json.loads(options_as_json)
    return start_of_file(File.at(file.name, file), options, _ROWS + (options.get("skip") or 0))


def query_sample(sql: str, fields: Mapping[str, Any]) -> Any:
    """An empty frame with the statement's columns, or `UNKNOWN`. Raises `StepError` for a wrong column or table."""
    parameters = parameter_names(sql)
    tables = {name: value for name, value in fields.items() if name.lower() not in parameters}
    known = {name: None if value is UNKNOWN else value for name, value in fields.items()}
    known |= {name: _types(table) or sample_of(table) for name, table in tables.items()}
    if any(value is UNKNOWN for value in known.values()) or _SHAPED_BY_ROWS.search(without_quotes(sql)):
        return UNKNOWN
    return _bound(sql, known, {name: table for name, table in tables.items() if isinstance(known[name], list)})


def _types(table: Any) -> list[tuple[Any, str]]:
    """A plain frame's columns with their types, which say all that a sample would, and far sooner. Else empty."""
    is_plain = isinstance(table, pd.DataFrame) and not any(table.index.names) and table.index.dtype.kind == "i"
    kinds = [(name, str(kind)) for name, kind in table.dtypes.items()] if is_plain else []
    return [] if any(kind == "object" for _, kind in kinds) else kinds


@cached(LRUCache(256), key=lambda sql, fields, _: (sql, digest(fields)), lock=threading.Lock())
def _bound(sql: str, fields: dict[str, Any], plain_frames: dict[str, Any]) -> Any:
    from urirepair_magic.packs.tables.sql.query import select

    try:
        starts = {name: frame.head(_ROWS) for name, frame in plain_frames.items()}
        return select(sql, fields | starts, with_rows=False)[0]
    except StepError as error:
        # Any other error may come of the sample, whose types are those of its few rows.
        if (error.field != "sql" and error.code == "invalid_value") or (
            error.word and not _UNNAMED.fullmatch(error.word)
        ):
            raise
        return UNKNOWN


def require_columns(table: Any, wanted: Iterable[tuple[str, Any]]) -> None:
    """`wanted` has each field with the column that it names. Raises `StepError`."""
    present = table.columns if isinstance(table, pd.DataFrame) and table.columns.nlevels == 1 else ()
    absent = [(field, name) for field, name in wanted if name and isinstance(name, str) and name not in present]
    sample = sample_of(table) if absent else UNKNOWN
    for field, name in absent if sample is not UNKNOWN else ():
        if name not in sample.columns and not _UNNAMED.fullmatch(name):
            raise no_such("column", name, sample.columns, field)


def sample_of(table: Any) -> Any:
    """A record may have fields that the others lack, so a list is taken whole or not at all."""
    is_records = isinstance(table, list) and 0 < len(table) <= _MOST_RECORDS
    if not (is_records or is_any_table(table) or isinstance(table, pd.Series)):
        return table if isinstance(table, str | int | float) else UNKNOWN
    try:
        frame = start_of(table, 0 if is_lazy_table(table) else _ROWS)  # Even one row of a lazy table may take long.
    except (StepError, TypeError, ValueError):
        return UNKNOWN
    mixed = (column for _, column in frame.items() if column.dtype == object)
    # The keys of a column of mappings can be named like columns, and depend on all its rows.
    has_mappings = any(isinstance(value, Mapping) for column in mixed for value in column)
    return UNKNOWN if has_mappings or not len(frame.columns) else frame
