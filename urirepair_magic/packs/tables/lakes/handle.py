"""Parquet files as one table, of which nothing but the footers has been read."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, ClassVar

import pandas as pd
import pyarrow as pa

from urirepair_magic.core.document.sql import literal
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.packs.tables.frames import as_frame, from_arrow
from urirepair_magic.packs.tables.lakes.listing import (
    NO_PARTITION,
    WILDCARD,
    File,
    partition_columns,
    partitions_in,
    with_partitions,
)

_SQL_TYPES = {"int64": "BIGINT", "double": "DOUBLE", "date32[day]": "DATE", "bool": "BOOLEAN", "string": "VARCHAR"}
_UNCLEAR_PARTITIONS = {"", "null", NO_PARTITION.lower()}
"""Each version of DuckDB takes others of these for a missing value."""


@dataclass(frozen=True, repr=False)
class LazyTable:
    """What a read step gives in place of a large frame. It has a frame's `columns`, `shape` and `head`."""

    is_handle: ClassVar[bool] = True

    path: str
    files: tuple[File, ...]
    partitions: dict[str, pa.Array]
    """The columns that folders' names give, with a value for each file."""
    schema: pa.Schema
    rows: int
    scan: str | None
    """The SQL by which DuckDB reads the files. None where only Arrow reads them right."""

    @property
    def columns(self) -> list[str]:
        return list(as_frame(self.schema.empty_table(), "path").columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.columns)

    def __len__(self) -> int:
        return self.rows

    def __repr__(self) -> str:
        return f"<LazyTable of {self.path!r}: {self.rows:,} rows in {len(self.files):,} files>"

    def head(self, rows: int = 5) -> pd.DataFrame:
        return from_arrow(self.to_arrow(rows))

    def to_pandas(self) -> pd.DataFrame:
        return self.head(self.rows)

    def to_dicts(self) -> list[dict[Any, Any]]:
        return as_frame(self, self.path).to_dict("records")

    def to_arrow(self, rows: int) -> pa.Table:
        """The first rows. A dataset's `head` would read far ahead of the few that a card shows."""
        parts, left = [self.schema.empty_table()], rows
        for place, file in enumerate(self.files):
            if left <= 0:
                break
            _require_unchanged(file)
            with _opened(file) as opened:
                part = opened.read() if left >= opened.metadata.num_rows else _start(opened, left)
            parts.append(with_partitions(self.partitions, place, part))
            left -= len(part)
        with _reading(self.path):
            return pa.concat_tables(parts, promote_options="permissive")

    def to_dataset(self) -> Any:
        from pyarrow import dataset, fs

        def values_of(place: int) -> Any:
            values = ((dataset.field(name), column[place]) for name, column in self.partitions.items())
            tests = (field == value if value.is_valid else field.is_null() for field, value in values)
            return reduce(operator.and_, tests, dataset.scalar(True))

        streaming = dataset.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)
        kind = dataset.ParquetFileFormat(default_fragment_scan_options=streaming)
        paths, values = [file.real for file in self.files], list(map(values_of, range(len(self.files))))
        return dataset.FileSystemDataset.from_paths(paths, self.schema, kind, fs.LocalFileSystem(), values)

    def require_unchanged(self) -> None:
        """It stands for the files as they were when it was made, as a frame would."""
        for file in self.files:
            _require_unchanged(file)


def _start(file: Any, rows: int) -> pa.Table:
    batches = file.iter_batches(rows)
    table = pa.table(next(batches))
    while len(table) < rows:  # A batch may end with its row group.
        table = pa.concat_tables([table, pa.table(next(batches))])
    return table[:rows]


def _require_unchanged(file: File) -> None:
    with suppress(OSError):
        if File.at(file.name, file.real) == file:
            return
    hint = "Run the flow again. If the flow itself replaces it, read it with lazy: false."
    raise StepError(f"{file.name} has changed since it was read.", hint, category="FAILED_PRECONDITION")


@lru_cache(maxsize=8)  # The dry run and the step ask in turn, and a thousand footers take a while.
def open_parquet(path: str, files: tuple[File, ...], *, is_partitioned: bool) -> tuple[LazyTable, list[str]]:
    """The table, and the remarks on it."""
    schemas, rows = {}, 0
    for file in files:
        with _opened(file) as opened:
            schemas[file.name] = opened.schema_arrow
            rows += opened.metadata.num_rows
    schema, remarks = merged_schema(schemas)
    found = partition_columns(files) if is_partitioned else {}
    partitions = {name: column for name, column in found.items() if name not in schema.names}  # Polars stores them too.
    scan = _scan(files, list(schemas.values()), partitions)
    for name, column in partitions.items():
        schema = schema.append(pa.field(name, column.type))
    return LazyTable(path, files, partitions, schema, rows, scan), remarks


def merged_schema(schemas: Mapping[str, pa.Schema]) -> tuple[pa.Schema, list[str]]:
    """The columns of all these files, matched by name, and a remark if some files lack one."""
    (_, merged), *others = schemas.items()
    for name, schema in others:
        if schema == merged:
            continue
        for field in (field for field in schema if field.name in merged.names):
            earlier = merged.field(field.name)
            try:
                pa.unify_schemas([pa.schema([earlier]), pa.schema([field])], promote_options="permissive")
            except (pa.ArrowInvalid, pa.ArrowTypeError):
                kinds = f"{field.type} in {name}, and {earlier.type} in the files before it"
                hint = "Read them apart, or correct the file. For CSV, give decimal, date_format or text."
                raise StepError(f"The column {field.name!r} is {kinds}.", hint, "path") from None
        merged = pa.unify_schemas([merged, schema], promote_options="permissive")
    for name, schema in schemas.items() if others else ():
        if absent := [column for column in merged.names if column not in schema.names and "__index_" not in column]:
            cause = f"The files have different columns: {name} lacks {', '.join(map(repr, absent[:5]))}."
            return merged, [f"{cause} Those values are missing in its rows."]
    return merged, []


def _scan(files: Sequence[File], schemas: list[pa.Schema], partitions: Mapping[str, pa.Array]) -> str | None:
    """DuckDB's own reader is the quicker, so it gets the files that it is known to read as Arrow does."""
    variants = [schemas[0], *(schema for schema in schemas if schema != schemas[0])]
    kinds: dict[str, set[pa.DataType]] = {}
    for field in (field for schema in variants for field in schema):
        kinds.setdefault(field.name, set()).add(field.type)
    for own in kinds.values():
        has_durations = any("duration" in str(kind) for kind in own)  # Parquet stores them as whole numbers.
        if has_durations or (len(own) > 1 and not own <= {pa.int32(), pa.int64(), pa.float64()}):
            return None
    for file in files:
        found = partitions_in(file.real) if partitions else {}
        is_clear = found.keys() == partitions.keys() and _UNCLEAR_PARTITIONS.isdisjoint(map(str.lower, found.values()))
        if WILDCARD.search(file.real) or not is_clear or (partitions and found != partitions_in(file.name)):
            return None
    # Unless it is told of NaN, DuckDB believes a file's least and greatest values, which leave NaN out.
    options = ["can_have_nan = true", f"union_by_name = {len(variants) > 1}", f"hive_partitioning = {bool(partitions)}"]
    if types := [f"{literal(name)}: {_SQL_TYPES[str(column.type)]}" for name, column in partitions.items()]:
        options.append(f"hive_types = {{{', '.join(types)}}}")
    return f"read_parquet([{', '.join(literal(file.real) for file in files)}], {', '.join(options)})"


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    from pyarrow import parquet  # With its file systems, it is slow to import for a question about a CSV.

    with _reading(file.name), parquet.ParquetFile(file.real, buffer_size=1 << 16) as opened:
        yield opened


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        hint = "Give it only to SQL, which needs no more of it than the query does."
        raise StepError(f"{name} does not fit in memory.", hint, "path", "limit") from None
    except (OSError, pa.ArrowException) as error:
        cause = " ".join(str(error).rpartition("': ")[2].split())[:300]
        raise StepError(f"{name} cannot be read as parquet: {cause}", field="path") from None
