"""What the read route does with a path: it loads one file or many as a frame, or gives a handle for them."""

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa

from urirepair_magic.core.records.content import digest
from urirepair_magic.core.routes.disk import explained, may_read
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.reads import watch_file
from urirepair_magic.core.routes.traits import IF_LARGE
from urirepair_magic.core.workspace import Workspace, move
from urirepair_magic.packs.tables.frames import as_frame, is_scannable, refuse_too_many_rows
from urirepair_magic.packs.tables.lakes.handle import LazyTable, merged_schema, open_parquet
from urirepair_magic.packs.tables.lakes.listing import (
    DELIMITED,
    PARQUET,
    File,
    is_lake,
    lake_files,
    partition_columns,
    with_partitions,
)
from urirepair_magic.packs.tables.lakes.pieces import NeedsWholeFile, as_arrow, first_piece, read_in_pieces
from urirepair_magic.packs.tables.read import DATABASES, ENDINGS, read_file

_LARGE_PARQUET_BYTES, _LARGE_PARQUET_ROWS, _LARGE_CSV_BYTES = 50_000_000, 2_000_000, 100_000_000
_MOST_CSV_BYTES = 2_000_000_000
_MOST_REMARKS, _MOST_SAMPLED_FILES = 3, 50
_KEPT_SECONDS = 7 * 24 * 3600

Read = tuple[pd.DataFrame | LazyTable, list[str]]


def read_path(workspace: Workspace, path: str, options: Mapping[str, Any], lazy: bool | str | None) -> Read:
    """The table, and the remarks on it. `lazy` is True, False, `IF_LARGE`, or None to load it within a limit."""
    with explained(f"read {path!r}", "path"):
        is_many = is_lake(workspace, path)
        files, remarks = lake_files(workspace, path) if is_many else ([_one_file(workspace, path)], [])
        name = Path(files[0].real).name.lower()
        if name.endswith(PARQUET) and (is_many or lazy):
            table, more = _from_parquet(path, files, options, lazy, is_many=is_many)
        elif name.endswith(DELIMITED) and (is_many or lazy):
            table, more = _from_delimited(workspace, path, files, options, lazy, is_many=is_many)
        elif lazy is True or is_many:
            raise StepError(f"{files[0].name} is not a Parquet or CSV file.", "Read it alone, without lazy.", "path")
        else:
            table, more = read_file(Path(files[0].real), options)
    return table, [*remarks, *more]


def start_of_path(workspace: Workspace, path: str, rows: int, options: Mapping[str, Any]) -> tuple[pd.DataFrame, bool]:
    """Up to that many of the first rows, and whether the table has no more."""
    with explained(f"read {path!r}", "path"):
        is_many = is_lake(workspace, path)
        files = lake_files(workspace, path)[0] if is_many else [_one_file(workspace, path)]
        if files[0].real.lower().endswith(PARQUET):
            table = open_parquet(path, tuple(files), is_partitioned=is_many)[0]
            return table.head(rows), len(table) <= rows
        # The reader counts a title, the header and blank lines among its rows.
        most = 2 * rows + (options.get("skip") or 0) + 100
        frames: list[pd.DataFrame] = []
        for file in files[:_MOST_SAMPLED_FILES]:
            frames.append(start_of_file(file, options, most))
            if file.size > _LARGE_CSV_BYTES or sum(map(len, frames)) > rows:
                return (_stacked(files, frames)[0] if is_many else frames[0]).head(rows), False
        return _stacked(files, frames)[0] if is_many else frames[0], len(frames) == len(files)


def start_of_file(file: File, options: Mapping[str, Any], rows: int) -> pd.DataFrame:
    """The reader refuses a CSV beyond its limit, however little of it is wanted."""
    if file.size > _LARGE_CSV_BYTES and file.real.lower().endswith(DELIMITED):
        return first_piece(Path(file.real), options, rows)
    return read_file(Path(file.real), options, rows)[0]


def _one_file(workspace: Workspace, path: str) -> File:
    file = workspace.readable(path)
    watch_file(workspace.as_named(path))
    if file.suffix.lower() in DATABASES:
        watch_file(f"{file}-wal")  # A database's latest rows may be only there.
    if file.is_file():
        return File.at(file.name, file)
    inside = any(map(file.parent.is_relative_to, [workspace.root, *workspace.read_roots]))
    tables = (other for other in (file.parent.glob("[!.]*") if inside else ()) if other.name.lower().endswith(ENDINGS))
    names = sorted(other.name for other in tables if may_read(workspace, other))
    hint = f"The tables in that folder are: {', '.join(names[:20])}." if names else "Check the path."
    raise StepError(f"There is no file {path!r}.", hint, "path", category="NOT_FOUND").among(Path(path).name, names)


def _from_parquet(
    path: str, files: list[File], options: Mapping[str, Any], lazy: bool | str | None, *, is_many: bool
) -> Read:
    for option in filter(options.get, ("footer", "missing")):
        raise StepError(f"{option} does not apply to a .parquet file.", "Leave it out, and use SQL.", option)
    if not (is_many or files[0].size):
        return read_file(Path(files[0].real), options)
    table, remarks = open_parquet(path, tuple(files), is_partitioned=is_many)
    is_large = len(table) > _LARGE_PARQUET_ROWS or sum(file.size for file in files) > _LARGE_PARQUET_BYTES
    if lazy is True or (lazy == IF_LARGE and is_large and is_scannable(table.schema)):
        return table, remarks
    if not is_many:
        return read_file(Path(files[0].real), options)
    if lazy is not False:
        refuse_too_many_rows(*table.shape, repr(path), "path", "Give it only to SQL steps, or give lazy: false.")
    return table.to_pandas(), remarks


def _from_delimited(
    workspace: Workspace,
    path: str,
    files: list[File],
    options: Mapping[str, Any],
    lazy: bool | str | None,
    *,
    is_many: bool,
) -> Read:
    size = sum(file.size * (5 if file.real.lower().endswith(".gz") else 1) for file in files)
    hint = "Give it only to SQL steps, or convert it to Parquet."
    if lazy is True or (lazy == IF_LARGE and size > _LARGE_CSV_BYTES):
        try:
            return _converted(workspace, path, files, options, is_many=is_many)
        except NeedsWholeFile as cause:
            hint = f"It cannot be read in pieces, as {cause}."
        except OSError as error:
            hint = f"It cannot be converted to Parquet: {error.strerror or error}."
    too_large = StepError(f"{path!r} is too large to load.", hint, "path", "limit")
    if is_many and size > _MOST_CSV_BYTES and lazy is not False:
        raise too_large
    try:
        frames, said = zip(*(read_file(Path(file.real), options) for file in files), strict=True)
        if not is_many:
            return frames[0], said[0]
        table, remarks = _stacked(files, frames)
    except MemoryError:
        raise too_large from None
    except StepError as error:
        is_of_size = error.code == "limit" or isinstance(error.__context__, MemoryError)
        error.hint = hint if is_of_size and lazy else error.hint
        raise
    return table, [*remarks, *_by_file(dict(zip(files, said, strict=True)))]


def _stacked(files: Sequence[File], frames: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, list[str]]:
    """The frames of the first of these files, as one."""
    partitions = partition_columns(files)
    parts = (with_partitions(partitions, place, as_arrow(frame)) for place, frame in enumerate(frames))
    tables = {file.name: part for file, part in zip(files, parts, strict=False)}
    remarks = merged_schema({name: table.schema for name, table in tables.items()})[1]
    try:
        return as_frame(pa.concat_tables(tables.values(), promote_options="permissive"), "path"), remarks
    except pa.ArrowInvalid:
        message = "A column has fractions in one file, and whole numbers that are too long for a float in another."
        raise StepError(message, "List it under text.", "path") from None


def _by_file(remarks: Mapping[File, list[str]]) -> list[str]:
    said = [f"{file.name}: {' '.join(own)}" for file, own in remarks.items() if own]
    return said[:_MOST_REMARKS] + [f"{len(said):,} files have remarks."] * (len(said) > _MOST_REMARKS)


def _converted(
    workspace: Workspace, path: str, files: list[File], options: Mapping[str, Any], *, is_many: bool
) -> Read:
    """A Parquet copy in the workspace's state, which serves until the files, the options or our code change."""
    store, source = workspace.state_folder("converted"), digest([path, dict(options)])
    folder = store / f"{source}-{digest([files, File.at('', __file__)])}"
    if not (folder / "remarks.json").exists():  # Of a copy that is deleted, Windows leaves the parts that are open.
        for old in store.iterdir():
            if old.name.startswith(source) or time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
        with TemporaryDirectory(dir=store) as scratch:
            _convert(files, options, Path(scratch, "whole"), is_many=is_many)
            with suppress(OSError):  # Another step or kernel was the quicker.
                move(Path(scratch, "whole"), folder)
    watch_file(folder)
    parts = (File.at(f"{path} ({part.stem})", part) for part in sorted(folder.glob("*.parquet")))
    table = open_parquet(path, tuple(parts), is_partitioned=False)[0]
    return table, json.loads((folder / "remarks.json").read_bytes())


def _convert(files: list[File], options: Mapping[str, Any], folder: Path, *, is_many: bool) -> None:
    from pyarrow import parquet

    folder.mkdir()
    partitions = partition_columns(files) if is_many else {}
    said: dict[File, list[str]] = {file: [] for file in files}
    schemas: dict[str, pa.Schema] = {}
    count = 0
    for place, file in enumerate(files):
        for piece in read_in_pieces(Path(file.real), options, said[file]):
            table, count = with_partitions(partitions, place, piece), count + 1
            parquet.write_table(table, folder / f"{count:08}.parquet")
            schemas[file.name] = merged_schema({"": schemas.get(file.name, table.schema), file.name: table.schema})[0]
    remarks = [*merged_schema(schemas)[1], *_by_file(said)] if is_many else said[files[0]]
    (folder / "remarks.json").write_text(json.dumps(remarks), encoding="utf-8")
