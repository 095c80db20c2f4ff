"""Reading a file as a frame, with a remark for each thing that may have been misread."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from urirepair_magic.core.routes.outcome import StepError, missing_extra
from urirepair_magic.packs.tables.columns import Spelling, typed
from urirepair_magic.packs.tables.frames import as_frame, no_such
from urirepair_magic.packs.tables.reading.cells import Cells, Grid
from urirepair_magic.packs.tables.reading.database import read_database
from urirepair_magic.packs.tables.reading.delimited import read_delimited
from urirepair_magic.packs.tables.reading.layout import Layout, footer_rows, named_columns, subtotal_remarks
from urirepair_magic.packs.tables.reading.ods import read_ods
from urirepair_magic.packs.tables.reading.records import read_records
from urirepair_magic.packs.tables.reading.text_files import ending_of
from urirepair_magic.packs.tables.reading.workbooks import read_xls
from urirepair_magic.packs.tables.reading.xlsx import read_xlsx
from urirepair_magic.packs.tables.totals import total_row

_DELIMITED = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
RECORDS = (".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz")
_WORKBOOKS = {".xlsx": read_xlsx, ".xlsm": read_xlsx, ".xls": read_xls, ".ods": read_ods}
DATABASES = (".sqlite", ".sqlite3", ".db")
ENDINGS = (*_DELIMITED, *RECORDS, *_WORKBOOKS, *DATABASES, ".parquet")
_MOST_REMARKS = 5

Read = tuple[pd.DataFrame, list[str]]


def read_file(file: Path, options: Mapping[str, Any], rows: int | None = None) -> Read:
    """`options` are the read route's fields. With `rows`, no more is read of a workbook, a database or a CSV."""
    get, ending = options.get, ending_of(file)
    spelling = Spelling(get("decimal", ""), get("date_format", ""), get("text") or [], get("missing"))
    layout = Layout(get("skip"), get("header"), get("footer"))
    sheet, encoding = get("sheet", ""), get("encoding", "utf-8")
    if ending not in ENDINGS:
        hint = f"Its name must end in one of: {', '.join(ENDINGS)}."
        raise StepError(f"{file.name} is not a kind of table that can be read.", hint, field="path")
    if file.is_file() and not file.stat().st_size:
        raise StepError(f"{file.name} is empty.", "Check path.", field="path")
    if layout.footer and ending not in (*_DELIMITED, *_WORKBOOKS):
        raise StepError(f"footer does not apply to a {ending} file.", "Leave it out, and use SQL.", field="footer")
    if spelling.missing and ending == ".parquet":
        raise StepError("missing does not apply to a .parquet file.", "Leave it out, and use SQL.", field="missing")
    try:
        if ending == ".parquet":
            return _without_total(pd.read_parquet(file), [], layout)
        if ending in RECORDS:
            table, remarks = _without_total(*_from_values(*read_records(file, encoding), spelling), layout)
        elif ending in DATABASES:
            table, remarks = _without_total(*_from_values(*read_database(file, sheet, rows), spelling), layout)
        elif ending in _WORKBOOKS:
            read_sheet = partial(_WORKBOOKS[ending], file, sheet, spelling.decimal, rows)
            table, remarks = _from_grid(read_sheet, layout, spelling)
        else:
            read_text = partial(read_delimited, file, encoding, layout.skip or 0, get("quotes"), rows)
            table, remarks = _from_grid(read_text, layout, spelling)
    except UnicodeError:
        hint = "Save it as UTF-8, or give its encoding, such as cp1250, cp1252 or utf-16."
        raise StepError(f"{file.name} is not {encoding} text.", hint, field="encoding") from None
    except MemoryError:
        hint = "Split it and read the parts with for_each, convert it to Parquet, or use a machine with more memory."
        raise StepError(f"{file.name} does not fit in memory.", hint, field="path", code="limit") from None
    except StepError:
        raise
    except ImportError:
        raise missing_extra("data") from None
    except Exception as error:  # A damaged archive, XML or footer fails in many ways.
        cause = " ".join(str(error).replace(str(file), file.name).split())[:300]
        raise StepError(f"{file.name} cannot be read as {ending[1:]}: {cause}", field="path") from None
    for name in spelling.text:
        if name not in table.columns:
            raise no_such("column", name, table.columns, "text")
    if len(remarks) > _MOST_REMARKS:
        remarks = [*remarks[:_MOST_REMARKS], "There are more like these."]
    return table, remarks


def _from_grid(read_grid: Callable[[], Grid], layout: Layout, spelling: Spelling) -> Read:
    """The table in a file's grid, without a last row that is certainly a total."""
    grid = read_grid()
    columns, about_rows = named_columns(grid, layout)
    rows = next((cells.rows for cells in columns.values()), np.empty(0, int))
    count, about_totals = footer_rows(list(columns.values())) if layout.footer is None else (0, [])
    if not about_totals and layout.footer != 0:
        about_totals = subtotal_remarks(list(columns.values()))
    values, about_columns = typed(columns, spelling, grid.usual_marks)
    table, count = pd.DataFrame(values, copy=False), max(count, 1)
    total = total_row(table.iloc[: len(table) - count + 1]) if layout.footer is None else None
    if total and total.is_certain:
        # The total's label may have kept a column from being converted, and the text has been freed. So read it again.
        del table, values
        table, remarks = _from_grid(read_grid, replace(layout, footer=count), spelling)
        left_out = "It is left out" if count == 1 else "It is left out with what follows it"
        return table, [f"Row {rows[-count]} is a total, as {total.reason}. {left_out}; footer: 0 keeps it.", *remarks]
    if total and not about_totals:
        cause = f"Row {rows[-1]} looks like a total, as {total.reason}, and is kept."
        about_totals = [f"{cause} Give footer: 1 to leave that out, or footer: 0."]
    return table, [*grid.remarks, *about_rows, *about_totals, *about_columns]


def _without_total(table: pd.DataFrame, remarks: list[str], layout: Layout) -> Read:
    """The same care for a last row in JSON, Parquet or SQLite, which have no grid."""
    total = total_row(as_frame(table, "table")) if layout.footer is None and len(table.columns) else None
    if total is None:
        return table, remarks
    if total.is_certain:
        remark = f"The last row is a total, as {total.reason}. It is left out; footer: 0 keeps it."
        return table.iloc[:-1].infer_objects(), [remark, *remarks]
    cause = f"The last row looks like a total, as {total.reason}, and is kept."
    return table, [f"{cause} Filter it out in SQL, or give footer: 0.", *remarks]


def _from_values(table: pd.DataFrame, remarks: list[str], spelling: Spelling) -> Read:
    """JSON and SQLite have types of their own, so only their columns of text are looked at."""
    rows, never = np.arange(1, len(table) + 1), np.zeros(len(table), bool)
    texts = {}
    for name, column in table.items():
        if pd.api.types.infer_dtype(column) == "string":
            texts[str(name)] = Cells(pa.chunked_array([pa.array(column, pa.string(), from_pandas=True)]), rows, never)
        elif column.dtype == object and any(isinstance(value, str) for value in column):
            remarks.append(f"The column {name!r} mixes text with other values.")
    values, about_columns = typed(texts, spelling)
    columns = {name: values.get(str(name), column) for name, column in table.items()}
    return pd.DataFrame(columns), remarks + about_columns
