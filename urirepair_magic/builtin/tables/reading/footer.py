"""Totals and footnotes under a table, which would be summed and counted with its rows."""

import re

from urirepair_magic.builtin.tables.reading.cells import Cells
from urirepair_magic.records.totals import is_total

_LAST_ROWS = 30
_NOTE = re.compile(r"[*†©#]|(?:sources?|notes?|źródło|uwag[ai]) ?:|(?:exported|generated|printed) ", re.IGNORECASE)
_OF_TOTAL = re.compile(r"(?:sub|grand )?totals?\b.*|.* totals?:?", re.IGNORECASE)

Row = list[str | None]


def footer_doubts(columns: list[Cells]) -> list[str]:
    rows = [list(row) for row in zip(*(cells.values[-_LAST_ROWS:].to_pylist() for cells in columns), strict=True)]
    count = len(rows) - _footer_start(rows)
    if not count:
        return []
    first = f"Row {columns[0].rows[-count]} ({_texts(rows[-count])[0][:40]!r}) looks like a total or a footnote"
    kept = "and is kept" if count == 1 else "and is kept with what follows it"
    return [f"{first}, {kept}. Give footer: {count} to leave that out, or footer: 0."]


def _footer_start(rows: list[Row]) -> int:
    """Where the run of totals and notes starts that ends the table."""
    start = len(rows)
    for position in range(len(rows) - 1, 0, -1):
        row, above = rows[position], rows[:position]
        if _is_total_row(row, above):
            start = position
        elif len(_texts(row)) == 1 and len(row) > 1:
            start = position if _NOTE.match(_texts(row)[0]) or _is_full_so_far(above) else start
        elif start < len(rows) or len(_texts(row)) * 2 > len(row):
            break
    return start


def _is_full_so_far(rows: list[Row]) -> bool:
    """Whether a row with one value stands out after these."""
    return len(_texts(rows[-1])) > 2 and all(len(_texts(row)) > 1 for row in rows)


def _is_total_row(row: Row, above: list[Row]) -> bool:
    has_gaps = len(_texts(row)) < min(len(_texts(other)) for other in above)
    for key, text in enumerate(row):
        if not text:
            continue
        is_new = all(other[key] != text for other in above)
        is_first = not any(row[:key])
        if is_total(text) and text.lower() == "all":  # Also an everyday label.
            if is_first and is_new:
                return True
        elif (is_total(text) and (is_first or is_new)) or (is_first and has_gaps and _OF_TOTAL.fullmatch(text)):
            return True
    return False


def _texts(row: Row) -> list[str]:
    return [text for text in row if text]
