"""A sheet of an xlsx workbook. Calamine reads it, and what calamine drops in silence is taken from the XML."""

import datetime
import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from urirepair_magic.builtin.tables.reading import limits
from urirepair_magic.builtin.tables.reading.cells import Grid, Merge
from urirepair_magic.builtin.tables.reading.sheet import choose_sheet, sheet_grid
from urirepair_magic.routes.outcome import StepError

_FAR_CELL = re.compile(rb""" r=["'](?:[A-Z]{2}|[A-Z][0-9]{7})""")
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]+)([0-9]+)["'][^>]*+(?<!/)>(?!</)""")
_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["']([A-Z]+)([0-9]+)["']""")
_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]*)")
_ERROR = re.compile(rb"""t=["']e["'][^<>]*+(?<!/)>""")
_LONG_WHOLE = re.compile(rb"v>-?[0-9]{16,}</")
_NEGATIVE = re.compile(rb"v>-[0-9][^<]*</")
_UNSAVED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")

Place = tuple[int, int]
"""A cell's row, from 1, and its column, from 0."""


def read_xlsx(file: Path, wanted: str, decimal: str, most_rows: int | None) -> Grid:
    if not is_zipfile(file):
        hint = "It may be cut short, have a password, or be another format under this name. Save it again as xlsx."
        raise StepError(f"{file.name} cannot be read as xlsx.", hint, field="path")
    with ZipFile(file) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.require_at_most(limits.DOCUMENT_BYTES, size, "bytes when unpacked", file.name)
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            is_visible = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}
            name, doubts = choose_sheet(is_visible, wanted)
            xml, epoch = _sheet_xml(archive, name)
            _require_span(xml, name)
            try:
                sheet = book.get_sheet_by_name(name)
            except CalamineError as error:
                if requested := re.search(r"(\d+) cells requested", str(error)):
                    limits.require_at_most(limits.DOCUMENT_CELLS, int(requested[1]), "cells", f"The sheet {name!r}")
                raise
    left = sheet.start[1] if sheet.start else 0
    numbered = enumerate(islice(sheet.iter_rows(), most_rows) if sheet.start else (), 1)
    rows = {number: row for number, row in numbered if row.count("") < len(row)}
    for (number, column), value in _lost_values(xml, rows, left, epoch):
        if not most_rows or number <= most_rows:
            rows.setdefault(number, [""] * sheet.width)[column - left] = value
    grid = sheet_grid(name, sorted(rows.items()), decimal, left)
    grid.doubts = doubts + _unsaved_formulas(xml)
    ranges = sheet.merged_cell_ranges or []
    grid.merges = [Merge(column, top + 1, bottom + 1) for (top, column), (bottom, _) in ranges if bottom > top]
    return grid


def _sheet_xml(archive: ZipFile, name: str) -> tuple[bytes, datetime.datetime]:
    """The sheet's XML, and the day from which the workbook counts."""
    parts = {part.replace("\\", "/").lower(): part for part in archive.namelist()}

    def targets(folder: str, links: str) -> list[tuple[ElementTree.Element, str]]:
        found = ElementTree.fromstring(archive.read(parts[posixpath.join(folder, "_rels", links)]))
        paths = [posixpath.normpath(posixpath.join(folder, link.attrib["Target"])) for link in found]
        return [(link, path.lstrip("/").lower()) for link, path in zip(found, paths, strict=True)]

    main = next(path for link, path in targets("", ".rels") if link.attrib["Type"].endswith("/officeDocument"))
    book = ElementTree.fromstring(archive.read(parts[main]))
    sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = targets(posixpath.dirname(main), f"{posixpath.basename(main)}.rels")
    path = next(path for link, path in links if link.get("Id") == link_id)
    is_1904 = any(setting.get("date1904") in ("1", "true") for setting in book.iterfind("{*}workbookPr"))
    return archive.read(parts[path]), datetime.datetime(1904, 1, 1) if is_1904 else datetime.datetime(1899, 12, 30)


def _require_span(xml: bytes, name: str) -> None:
    if not _FAR_CELL.search(xml):  # Up to column Z, even a million rows are within the limit.
        return
    letters, rows = set(), set()
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[1])
        rows.add(cell[2])
    if rows:
        columns, numbers = list(map(_column, letters)), list(map(int, rows))
        limits.require_span(max(numbers) - min(numbers) + 1, max(columns) - min(columns) + 1, f"The sheet {name!r}")


def _lost_values(
    xml: bytes, rows: dict[int, list[Any]], left: int, epoch: datetime.datetime
) -> list[tuple[Place, Any]]:
    """Calamine gives an error as an empty cell, rounds a long whole number, and makes a time of an early date."""
    lost: list[tuple[Place, Any]] = [(place, text or "#VALUE!") for place, text in _found(_ERROR, xml)]

    def kind_at(place: Place) -> type:
        return type(rows[place[0]][place[1] - left]) if place[0] in rows else str

    lost += [(place, int(text)) for place, text in _found(_LONG_WHOLE, xml) if kind_at(place) is float]
    if any(datetime.time in map(type, row) for row in rows.values()):
        early = [(place, text) for place, text in _found(_NEGATIVE, xml) if kind_at(place) is datetime.time]
        lost += [(place, epoch + datetime.timedelta(seconds=round(float(text) * 86400, 3))) for place, text in early]
    return lost


def _found(pattern: re.Pattern[bytes], xml: bytes) -> Iterator[tuple[Place, str]]:
    """The place and the stored value of each cell in which the pattern is found."""
    for match in pattern.finditer(xml):
        start = _cell_start(xml, match.start())
        cell = _CELL.match(xml, start)
        if cell is None:
            raise ValueError("a cell with an error or a long number has no address. Save it again in a spreadsheet")
        value = _VALUE.search(xml, start, xml.find(b"c>", match.start()))
        yield (int(cell[2]), _column(cell[1])), value[1].decode() if value else ""


def _cell_start(xml: bytes, position: int) -> int:
    start = xml.rfind(b"<", 0, position)
    while start > 0 and not re.match(rb"<(?:\w+:)?c[\s>]", xml[start : start + 20]):
        start = xml.rfind(b"<", 0, start)
    return start


def _unsaved_formulas(xml: bytes) -> list[str]:
    for formula in _UNSAVED.finditer(xml):
        start = _cell_start(xml, formula.start())
        gives_empty_text = b't="str"' in xml[start : formula.start()] and b"<v" in formula[0]
        if not gives_empty_text and (cell := _CELL.match(xml, start)):
            cause = f"The formula in {(cell[1] + cell[2]).decode()} has no saved value, and is read as missing."
            return [f"{cause} Open the file in a spreadsheet and save it."]
    return []


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number - 1
