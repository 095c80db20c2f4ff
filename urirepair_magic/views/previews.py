"""A glimpse of a result: text, fields or a table, drawn from its JSON."""

import json
from typing import Any

from urirepair_magic.views.markup import Content, Html, Room, counted, tag

_ROWS, _COLUMNS, _NARROW_COLUMNS, _FIELDS, _DEPTH, _LINE = 10, 12, 3, 30, 3, 40
_TABLES = 3


def preview(value: Any, room: Room, depth: int = 0) -> Html:
    if isinstance(value, str) and value:
        return _text(room.clip(value, 4000))
    if _is_table(value):
        return _table(value["columns"], value["head"], value["rows"], room)
    if _is_tables(value):
        shown = value[: room.count(_TABLES)]
        more = tag("div.dim", f"… and {counted(len(value) - len(shown), 'more table')}") if shown != value else None
        return tag("div", [preview(table, room) for table in shown], more)
    if _is_records(value):
        columns = _columns(value[0])
        return _table(columns, [[record[name] for name in columns] for record in value[:_ROWS]], len(value), room)
    if isinstance(value, dict) and value and depth < _DEPTH and room.share > 0.1:
        return _fields(value, room, depth)
    text = _json(value)
    if isinstance(value, list) and len(text) > _LINE and all(isinstance(item, str) for item in value):
        return _text(room.clip("\n".join(f"- {item}" for item in value) + "\n", 4000))
    return tag("code.value", room.clip(text, 1000))


def is_wide(value: Any) -> bool:
    """Whether it is a table that needs the card's whole width."""
    if _is_table(value):
        return len(value["columns"]) > _NARROW_COLUMNS
    return _is_records(value) and len(_columns(value[0])) > _NARROW_COLUMNS


def _text(text: str) -> Html:
    return tag("pre.text", text.strip("\n")) if "\n" in text else tag("span.text", text)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_table(value: Any) -> bool:
    """Whether it is what `to_json` makes of a data frame."""
    shape = {"type": str, "rows": int, "columns": list, "head": list}
    return isinstance(value, dict) and {key: type(field) for key, field in value.items()} == shape


def _is_tables(value: Any) -> bool:
    """As a `for_each` of reads or queries gives."""
    return isinstance(value, list) and bool(value) and all(map(_is_table, value))


def _is_records(value: Any) -> bool:
    """Whether it is a list of mappings with the same keys, which reads best as a table."""
    if not isinstance(value, list) or len(value) < 2 or not isinstance(value[0], dict) or not value[0]:
        return False
    return all(isinstance(item, dict) and list(item) == list(value[0]) for item in value)


def _columns(record: dict[str, Any]) -> list[str]:
    """A sweep's row has its item twice: whole, and as a column for each axis."""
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
    rows = [row[:width] for row in head[: room.count(_ROWS)] if isinstance(row, list)]
    numeric = [_is_number(cell) for cell in rows[0]] if rows else []
    numeric += [False] * width

    def line(name: str, cells: list[Any]) -> Html:
        drawn = []
        for index, cell in enumerate(cells):
            selector = f"{name}.number" if numeric[index] else name
            drawn.append(tag(selector, _cell(cell, room)))
        return tag("tr", drawn)

    size = counted(total, "row") + (f", the first {len(rows)} shown" if total > len(rows) else "")
    if len(columns) > width:
        size += f" · the first {counted(width, 'column')}"
    body = tag("thead", line("th", columns[:width])), tag("tbody", [line("td", row) for row in rows])
    return tag("div.data", tag("table", body), tag("small.dim", size))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _cell(value: Any, room: Room) -> Content:
    if type(value) is float:
        return str(float(f"{value:.12g}"))  # Without the noise of 0.1 + 0.2.
    return room.clip(value if isinstance(value, str) else _json(value), 120)
