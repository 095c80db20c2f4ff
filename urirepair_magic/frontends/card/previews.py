"""A glimpse of a result: text, fields or a table, drawn from its JSON."""

import json
import re
from collections.abc import Iterable
from typing import Any

from urirepair_magic.core.records.values import is_table_preview
from urirepair_magic.frontends.card.answer import ROWS
from urirepair_magic.frontends.card.markup import Html, Room, counted, tag

_ROWS, _COLUMNS, _NARROW_COLUMNS, _FIELDS, _DEPTH, _LINE = 10, 12, 3, 30, 3, 40
_TABLES = 3
_MISSING = ("nan", "NaT", "<NA>")
"""What `to_json` makes of the values that pandas counts as missing."""
_MOMENT = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)T(?P<time>\d\d:\d\d)(?P<seconds>:\d\d(\.\d+)?)(?P<zone>([-+]\d\d:\d\d)?)"
)


def answer_preview(value: Any, room: Room) -> Html:
    """A single value stands out, also where it is the only cell of a table."""
    label = None
    if is_table_preview(value) and value["rows"] == len(value["columns"]) == len(value["head"]) == 1:
        label, value = tag("div.dim", room.clip(value["columns"][0])), value["head"][0][0]
    if not isinstance(value, dict | list) and value != "":
        text = _written(value, not _has_time(value))
        if len(text) <= _LINE and "\n" not in text:
            return tag("div", label, tag("strong.single", text))
    return tag("div", label, preview(value, room, rows=ROWS))


def table_text(table: dict[str, Any]) -> list[str]:
    """The lines of a table, for where there is no HTML."""
    rows = [row[:_COLUMNS] for row in table["head"][:ROWS] if isinstance(row, list)]
    columns = []
    for name, *cells in zip(table["columns"][:_COLUMNS], *rows, strict=False):
        days_only = not any(map(_has_time, cells))
        texts = [str(name), *(_written(cell, days_only) for cell in cells)]
        texts = [" ".join(text.split()) if len(text) <= 60 else " ".join(text[:60].split()) + "…" for text in texts]
        align = str.rjust if _holds_numbers(cells) else str.ljust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    size = _size(table["rows"], len(rows), len(table["columns"]), len(columns))
    return [*map("  ".join, zip(*columns, strict=True)), f"({size})"]


def preview(value: Any, room: Room, depth: int = 0, rows: int = _ROWS) -> Html:
    if isinstance(value, str) and value:
        return _text(room.clip(value, 400 * rows))
    if is_table_preview(value):
        return _table(value["columns"], value["head"][: room.count(rows)], value["rows"], room)
    if _is_tables(value):
        shown = value[: room.count(_TABLES)]
        more = tag("div.dim", f"… and {counted(len(value) - len(shown), 'more table')}") if shown != value else None
        return tag("div", [preview(table, room) for table in shown], more)
    if _is_records(value):
        columns = _columns(value[0])
        head = [[record[name] for name in columns] for record in value[: room.count(rows)]]
        return _table(columns, head, len(value), room)
    if isinstance(value, dict) and value and depth < _DEPTH and room.share > 0.1:
        return _fields(value, room, depth)
    text = _json(value)
    if isinstance(value, list) and len(text) > _LINE and all(isinstance(item, str) for item in value):
        return _text(room.clip("\n".join(f"- {item}" for item in value) + "\n", 4000))
    return tag("code.value", room.clip(text, 1000))


def is_wide(value: Any) -> bool:
    """Whether it is a table that needs the card's whole width."""
    if is_table_preview(value):
        return len(value["columns"]) > _NARROW_COLUMNS
    return _is_records(value) and len(_columns(value[0])) > _NARROW_COLUMNS


def _text(text: str) -> Html:
    if "\n" not in text:
        return tag("span.text", text)
    is_laid_out = "   " in text  # In columns, which wrapping would scramble.
    return tag("pre.text" + ".laid-out" * is_laid_out, text.strip("\n"))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_tables(value: Any) -> bool:
    """Whether it is a list of tables, as a `for_each` of reads or queries gives."""
    return isinstance(value, list) and bool(value) and all(map(is_table_preview, value))


def _is_records(value: Any) -> bool:
    """Whether it is a list of mappings with the same keys, which reads best as a table."""
    if not isinstance(value, list) or len(value) < 2 or not isinstance(value[0], dict) or not value[0]:
        return False
    return all(isinstance(item, dict) and list(item) == list(value[0]) for item in value)


def _columns(record: dict[str, Any]) -> list[str]:
    """The columns to show. A sweep's row has a column for each axis, so its whole item is left out."""
    item = record.get("item")
    is_spread = (
        isinstance(item, dict) and item and all(name != "item" and record.get(name) == item[name] for name in item)
    )
    return [name for name in record if not (name == "item" and is_spread)]


def _fields(mapping: dict[str, Any], room: Room, depth: int) -> Html:
    shown = list(mapping.items())[: room.count(_FIELDS)]
    rows = [
        tag("div", tag("span.key", room.clip(str(key)), ":"), " ", preview(value, room, depth + 1))
        for key, value in shown
    ]
    if len(mapping) > len(shown):
        rows.append(tag("div.dim", f"… {len(mapping) - len(shown):,} more"))
    return tag("div.fields", rows)


def _table(columns: list[Any], head: list[Any], total: int, room: Room) -> Html:
    width = room.count(_COLUMNS)
    rows = [row[:width] for row in head if isinstance(row, list)]
    by_column = [[row[place] for row in rows if place < len(row)] for place in range(width)]
    numeric = [_holds_numbers(cells) for cells in by_column]
    days_only = [not any(map(_has_time, cells)) for cells in by_column]

    def line(cells: list[Any]) -> Html:
        drawn = []
        for place, cell in enumerate(cells):
            selector = "td" + ".number" * numeric[place] + ".dim" * _is_missing(cell)
            drawn.append(tag(selector, room.clip(_written(cell, days_only[place]), 120)))
        return tag("tr", drawn)

    names = [room.clip(name if isinstance(name, str) else _json(name), 120) for name in columns[:width]]
    table = tag("table", header_row(zip(names, numeric, strict=False)), map(line, rows))
    return tag("div.data", table, tag("small.dim", _size(total, len(rows), len(columns), width)))


def _size(rows: int, rows_shown: int, columns: int, columns_shown: int) -> str:
    size = counted(rows, "row") + (f", the first {rows_shown} shown" if rows > rows_shown else "")
    return size + (f" · the first {counted(columns_shown, 'column')}" if columns > columns_shown else "")


def header_row(columns: Iterable[tuple[str, bool]]) -> Html:
    """Each column's name, and whether it holds numbers."""
    cells = (tag("th" + ".number" * numeric, tag("strong", name), role="columnheader") for name, numeric in columns)
    return tag("tr", cells)


def _is_missing(value: Any) -> bool:
    return value is None or value in _MISSING


def _holds_numbers(cells: list[Any]) -> bool:
    return next((type(cell) in (int, float) for cell in cells if not _is_missing(cell)), False)


def _has_time(value: Any) -> bool:
    moment = _MOMENT.fullmatch(value) if isinstance(value, str) else None
    return bool(moment and (moment["time"] != "00:00" or moment["seconds"] != ":00"))


def _written(value: Any, days_only: bool) -> str:
    """A cell's value, as a person would write it."""
    if _is_missing(value):
        return "—"
    if type(value) is float:
        # Twelve digits drop the noise of 0.1 + 0.2, but would change the cents and units of a large sum.
        return str(float(f"{value:.12g}") if abs(value) < 1e10 else value)
    if isinstance(value, str):
        if not (moment := _MOMENT.fullmatch(value)):
            return value
        time = moment["time"] + moment["seconds"] * (moment["seconds"] != ":00")
        return moment["day"] if days_only else f"{moment['day']} {time} {moment['zone']}".strip()
    if is_table_preview(value):
        return f"a table of {counted(value['rows'], 'row')}"
    if isinstance(value, dict) and value:
        return ", ".join(f"{key}: {_inner(part)}" for key, part in value.items())
    return ", ".join(map(_inner, value)) if isinstance(value, list) and value else _json(value)


def _inner(value: Any) -> str:
    text = _written(value, not _has_time(value))
    return f"({text})" if isinstance(value, dict | list) and value else text
