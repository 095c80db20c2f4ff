"""The table:// routes. The modules beside this one import pandas, so they load on first use."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Annotated, Any

from urirepair_magic.core.routes.marks import builtin
from urirepair_magic.core.routes.outcome import Outcome, StepError, missing_extra
from urirepair_magic.core.routes.parameters import OBJECT
from urirepair_magic.core.routes.route import UNKNOWN
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.tables.sql.parameters import schema_with_parameters

_TABLE: dict[str, Any] = {"anyOf": [{OBJECT: "table"}, {"type": "array", "items": {"type": "object"}}]}
Table = Annotated[Any, _TABLE]
"""A table of pandas, Polars, Arrow or DuckDB, or a list of records."""

_TABLE_OR_SHEETS = {"anyOf": [*_TABLE["anyOf"], {"type": "object"}]}
_DATABASE = {"anyOf": [{"type": "string"}, {OBJECT: "connection"}]}
_FRAME = {OBJECT: "DataFrame"}
_WRITTEN = {"type": "object", "properties": {"path": {"type": "string"}, "rows": {"type": "integer"}}}


def has_data(*modules: str) -> bool:
    return all(map(find_spec, ("pandas", *modules)))


def require_data(*modules: str) -> None:
    if not has_data(*modules):
        raise missing_extra("data")


def remarked(value: Any, remarks: list[str]) -> Any:
    return Outcome(value, degraded=" ".join(remarks)) if remarks else value


class Tables:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def _foresee_read(self, path: Any, **options: Any) -> Any:
        if not has_data("pyarrow") or any(value is UNKNOWN for value in (path, *options.values())):
            return UNKNOWN
        from urirepair_magic.packs.tables.samples import path_sample

        try:
            return path_sample(self._workspace, path, options)
        except (StepError, OSError, TypeError, ValueError):  # The step itself will say why, if it is still so then.
            return UNKNOWN

    def _foresee_sql(self, /, sql: Any, database: Any = None, **fields: Any) -> Any:
        if not (isinstance(sql, str) and has_data("duckdb", "pyarrow")) or database is UNKNOWN:
            return UNKNOWN
        if database is not None:
            from urirepair_magic.packs.tables.databases.route import sample_in

            return sample_in(database, sql, fields, self._workspace)
        from urirepair_magic.packs.tables.samples import query_sample

        return query_sample(sql, fields)

    @builtin(
        "table://host/file/query/read",
        name="read_table",
        reads_files=("path",),
        lazy_field="lazy",
        foresee=_foresee_read,
        keywords=["load", "open", "csv", "xlsx", "excel", "parquet", "spreadsheet", "wczytaj", "tabela", "arkusz"],
    )
    def read(
        self,
        path: str,
        sheet: str = "",
        skip: Annotated[int | None, {"type": "integer"}] = None,
        decimal: str = "",
        date_format: str = "",
        encoding: str = "utf-8",
        text: Annotated[list[str] | None, {"type": "array", "items": {"type": "string"}}] = None,
        header: Annotated[bool | None, {"type": "boolean"}] = None,
        footer: Annotated[int | None, {"type": "integer"}] = None,
        missing: Annotated[list[str] | None, {"type": "array", "items": {"type": "string"}}] = None,
        quotes: Annotated[bool | None, {"type": "boolean"}] = None,
        lazy: Annotated[bool | str | None, {"type": "boolean"}] = None,
    ) -> Annotated[Outcome, _FRAME]:
        """Read a table from a CSV, xlsx, Parquet, SQLite or JSON Lines file.

        Args:
            path: The file, such as sales.csv, or a folder or a pattern of Parquet or CSV files.
            sheet: The workbook's sheet, or the database's table.
            skip: How many rows stand above the header.
            decimal: The decimal mark, a point or a comma.
            date_format: How dates are written, such as %d/%m/%Y.
            encoding: The encoding of a text file, such as cp1250.
            text: Columns to keep as text.
            header: False if no row names the columns.
            footer: How many rows to leave out at the end.
            missing: Texts that mean no value, such as NA.
            quotes: False if quotes are plain text.
            lazy: True to leave the rows on disk for SQL, false to load them.
        """
        self._workspace.readable(path)
        require_data("pyarrow")
        from urirepair_magic.packs.tables.lakes.opening import read_path

        layout = {"sheet": sheet, "skip": skip, "header": header, "footer": footer, "quotes": quotes}
        spelling = {"decimal": decimal, "date_format": date_format, "text": text, "missing": missing}
        table, remarks = read_path(self._workspace, path, {**layout, **spelling, "encoding": encoding}, lazy)
        return Outcome(table, degraded=" ".join(remarks) or None)

    @builtin(
        "table://host/sql/query/run",
        name="sql",
        database_field="database",
        takes_handles=True,
        fields_of=schema_with_parameters,
        foresee=_foresee_sql,
        keywords=["select", "filter", "group", "join", "aggregate", "zapytanie", "filtruj", "grupuj", "tabela"],
    )
    def sql(self, /, sql: str, database: Annotated[Any, _DATABASE] = None, **tables: Table) -> Annotated[Any, _FRAME]:
        """Run one SQL SELECT. Every other field is a table for it to read, as in sales_from: load.result.

        A field that the statement names as $name is a value instead, as in LIMIT $top.

        Args:
            sql: One read-only DuckDB statement, such as SELECT region, sum(revenue) FROM sales GROUP BY region.
            database: A connection, or a SQLite or DuckDB file. The statement then runs there, in that dialect.
        """
        require_data("duckdb", "pyarrow")
        if database is not None:
            from urirepair_magic.packs.tables.databases.route import select_in

            return remarked(*select_in(database, sql, tables, self._workspace))
        from urirepair_magic.packs.tables.sql.query import select

        return remarked(*select(sql, tables))

    @builtin(
        "table://host/file/command/write",
        name="write_table",
        writes_file="path",
        is_harmless_twice=True,
        keywords=["save", "export", "csv", "xlsx", "excel", "parquet", "spreadsheet", "zapisz", "tabela", "arkusz"],
    )
    def write(self, table: Annotated[Any, _TABLE_OR_SHEETS], path: str) -> Annotated[Any, _WRITTEN]:
        """Write a table to a CSV, xlsx, Parquet or JSON Lines file, replacing it.

        Args:
            table: A data frame or a list of records. For the sheets of an xlsx file, {NAME_from: step.result, ...}.
            path: The file. Its ending picks the format.
        """
        file = self._workspace.writable(path)
        require_data("openpyxl" if file.suffix.lower() == ".xlsx" else "pyarrow")
        from urirepair_magic.packs.tables.frames import as_frame
        from urirepair_magic.packs.tables.write import as_sheets, write_table

        if isinstance(table, Mapping):
            sheets = as_sheets(table)
            write_table(sheets, file)
            rows = sum(map(len, sheets.values()))
            remarks = [f"The sheet {name!r} has no rows." for name, sheet in sheets.items() if not len(sheet)]
        else:
            frame = as_frame(table, "table")
            write_table(frame, file)
            rows = len(frame)
            remarks = [] if rows else [f"{file.name} was written with no rows."]
        return remarked({"path": self._workspace.shown(file), "rows": rows}, remarks)
