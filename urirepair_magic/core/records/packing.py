"""A result as JSON and files in open formats, and back again. Nothing is pickled, so reading one runs no code.

What JSON lacks is a mapping whose `$` names its kind: `{"$": "date", "parts": ["2026-01-31"]}`, or for a table or a
figure `{"$": "figure", "file": NAME, "preview": …}`. A file's name ends in a digest of its bytes.
"""

import dataclasses
import datetime
import io
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import UUID

import xxhash

from urirepair_magic.core.document.references import declared_fields, is_instance
from urirepair_magic.core.records.figures import figure_png
from urirepair_magic.core.records.values import NotKept, is_handle, is_lazy_table, json_text, to_json
from urirepair_magic.core.redaction import Redactor

MOST_FILES, MOST_FIGURES = 100, 12
"""For a run. Each takes its time, however small it is."""
_PART_BYTES = 50
"""What a part of a list or a mapping counts for, beside its text."""
_SMALL_ARRAY = 4096
"""An array of up to so many numbers, such as an embedding, needs no file."""
_TOO_LARGE, _SECRET = "It was too large to keep.", "It holds a secret, which is never saved."
_BESIDE_A_CUT = re.compile(r".{8}(?=…)|(?<=…).{8}")

_FROM_TEXT: dict[type, Callable[[str], Any]] = {
    **{kind: kind for kind in (float, complex, Decimal, UUID)},
    **{kind: kind.fromisoformat for kind in (datetime.datetime, datetime.date, datetime.time)},
}
"""The types that `str` writes exactly, each with what reads it."""
_BUILDERS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: read for kind, read in _FROM_TEXT.items()},
    "path": Path,
    "timedelta": datetime.timedelta,
    "tuple": lambda *parts: parts,
    "set": lambda *parts: set(parts),
    "dict": lambda *pairs: dict(pairs),
    "array": lambda items, dtype, shape: import_module("numpy").array(items, dtype).reshape(shape),
}
_PANDAS_PARTS: dict[str, Callable[[Any], list[Any]]] = {
    "Timestamp": lambda value: [str(value)],
    "Timedelta": lambda value: [str(value)],
    "Period": lambda value: [str(value), value.freqstr],
    "Interval": lambda value: [value.left, value.right, value.closed],
}


class Unfit(Exception):
    """Says, in a sentence, why a value is not kept or cannot be read."""


class _Full(Exception):
    """The JSON of a result has outgrown its room."""


class Packer:
    """Packs the results of one run into `room` bytes. `files` gathers what is to be written."""

    def __init__(self, redact: Redactor, room: int) -> None:
        self.files: dict[str, bytes] = {}
        self._redact, self._run_room = redact, room
        self._step, self._room, self._figures = "", 0, 0
        self._in_files: dict[int, tuple[Any, Any]] = {}
        """By `id`, each value that has a file, with its JSON. Steps often hand one table on."""

    def result(self, step: str, value: Any, most: int) -> dict[str, Any]:
        """`{"value": JSON}`, or `{"not_kept": why}`."""
        room = self._room = min(most, self._run_room)
        self._step, before = step, (dict(self.files), dict(self._in_files))
        try:
            data = self.value(value)
            if not self._redact.finds(json_text(data)):
                self._run_room -= room - self._room
                return {"value": data}
            why = _SECRET
        except (_Full, RecursionError, ValueError):  # It may hold itself, or a number of thousands of digits.
            why = _TOO_LARGE
        self.files, self._in_files = before
        return {"not_kept": why}

    def value(self, value: Any) -> Any:
        kind = type(value)
        self._room -= _PART_BYTES + (len(value) if kind is str else 0)
        if self._room < 0 or (kind is list and len(value) * _PART_BYTES > self._room):
            raise _Full
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return list(map(self.value, value))
        if isinstance(value, dict) and "$" not in value and all(type(key) is str for key in value):
            return {self.value(key): self.value(part) for key, part in value.items()}
        try:
            return self._other(value)
        except (_Full, RecursionError):
            raise
        except Exception as error:  # A user's object may fail in any way when it is looked at.
            why = str(error) if isinstance(error, Unfit) else f"This {kind.__name__} could not be written."
        preview = to_json(value, self._redact, size=4000, rows=10)
        self._room -= len(json_text(preview))
        return {"$": "not_kept", "not_kept": why, "preview": preview}

    def cell(self, value: Any) -> str:
        """A table's cell as JSON text. A table is kept whole or not at all."""
        data = self.value(value)
        if any(parts_named(data, "file")) or any(parts_named(data, "not_kept")):
            raise Unfit(f"It has cells of the type {type(value).__name__}, which a table's file cannot hold.")
        return json_text(data)

    def require_room(self, size: float) -> None:
        if size > self._room:
            raise Unfit(_TOO_LARGE)

    def _other(self, value: Any) -> Any:
        if is_instance(value, "numpy", "generic") and value.dtype.kind in "biufU":
            return self.value(value.item())
        if built := _kind_and_parts(value):
            return {"$": built[0], "parts": list(map(self.value, built[1]))}
        if fields := _public_fields(value):
            return self.value({name: getattr(value, name) for name in fields})
        if id(value) not in self._in_files:
            self._in_files[id(value)] = value, self._as_file(value)
        return self._in_files[id(value)][1]

    def _as_file(self, value: Any) -> dict[str, Any]:
        if len(self.files) >= MOST_FILES:
            raise Unfit(f"A run keeps at most {MOST_FILES} tables and figures.")
        file = io.BytesIO()
        ending, facts = self._write(value, file)
        content = file.getvalue()
        self.require_room(len(content))
        if self._redact.finds_bytes(content):
            raise Unfit(_SECRET)
        stem = re.sub(r"\W", "_", self._step, flags=re.ASCII)[:40]
        name = f"{stem}-{xxhash.xxh3_64_hexdigest(content)}.{ending}"
        self.files[name] = content
        self._room -= len(content)
        return {**facts, "file": name, "preview": to_json(value, self._redact)}

    def _write(self, value: Any, file: io.BytesIO) -> tuple[str, dict[str, Any]]:
        """Returns the file's ending, and what is needed to read it. Nothing is compressed but a picture."""
        if is_handle(value) or is_lazy_table(value):
            raise Unfit(f"{_TOO_LARGE} Its rows were never loaded.")
        library = type(value).__module__.partition(".")[0]
        if library in ("polars", "pyarrow") or is_instance(value, "pandas.core.generic", "NDFrame"):
            from urirepair_magic.core.records.arrow import write_table

            if facts := write_table(value, file, self):
                return "arrow", {"$": "table", **facts}
        if type(value).__name__ == "ndarray" or is_instance(value, "numpy", "generic"):
            self.require_room(value.nbytes)
            sys.modules["numpy"].save(file, value, allow_pickle=False)
            return "npy", {"$": "numbers"}
        if is_instance(figure := getattr(value, "figure", None), "matplotlib.figure", "Figure"):
            self._draw(figure, file)  # pandas and seaborn give axes or a grid.
            return "png", {"$": "figure"}
        if is_instance(value, "PIL.Image", "Image"):
            self.require_room(value.width * value.height * 3)
            value.save(file, "PNG", compress_level=1)
            return "png", {"$": "image"}
        if type(value) is bytes:
            self.require_room(len(value))
            file.write(value)
            return "bin", {"$": "bytes"}
        raise Unfit(f"Its type, {type(value).__name__}, has no open format to be kept in.")

    def _draw(self, figure: Any, file: io.BytesIO) -> None:
        from matplotlib.text import Text

        self._figures += 1
        if self._figures > MOST_FIGURES:
            raise Unfit(f"A run keeps at most {MOST_FIGURES} figures.")
        file.write(figure_png(figure, anew=True))  # A step may have changed it since it was last drawn.
        secrets = self._redact.secrets
        for text in figure.findobj(Text) if secrets else ():
            words = text.get_text().replace(r"\$", "$")
            pieces = _BESIDE_A_CUT.findall(words)  # A long label is cut short, and may show a part of a secret.
            if self._redact.finds(words) or any(piece in secret for piece in pieces for secret in secrets):
                raise Unfit(_SECRET)


def _kind_and_parts(value: Any) -> tuple[str, Any] | None:
    kind = type(value)
    if kind in _FROM_TEXT:
        return kind.__name__, [str(value)]
    if isinstance(value, Path):
        return "path", [value.as_posix()]
    if kind is datetime.timedelta:
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if kind in (tuple, set):
        return kind.__name__, value
    if isinstance(value, Mapping):
        return "dict", map(list, value.items())
    if kind.__name__ == "ndarray" and value.dtype.kind in "OUS" + "biuf" * (value.size <= _SMALL_ARRAY):
        return "array", [value.tolist(), value.dtype.str, list(value.shape)]
    if kind.__module__.startswith("pandas") and kind.__name__ in ("NAType", "NaTType", *_PANDAS_PARTS):
        name = kind.__name__.removesuffix("Type")
        return name, _PANDAS_PARTS[name](value) if name in _PANDAS_PARTS else []
    return None


def _public_fields(value: Any) -> list[str]:
    """Those of a dataclass, a pydantic model or a named tuple. A dataclass may hide one from every record."""
    if is_handle(value):
        return []
    hides_one = dataclasses.is_dataclass(value) and not all(field.repr for field in dataclasses.fields(value))
    return [] if hides_one else declared_fields(value)


class Unpacker:
    """Reads what a `Packer` has made. With no folder, it gives each file's preview."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def value(self, data: Any) -> Any:
        if type(data) is list:
            return list(map(self.value, data))
        if type(data) is not dict:
            return data
        if "$" not in data:
            return {key: self.value(part) for key, part in data.items()}
        if "not_kept" in data:
            return NotKept(data["not_kept"], data["preview"])
        if "file" not in data:
            return _built(data["$"], self.value(data["parts"]))
        try:
            return self._opened(data, self._folder) if self._folder else data["preview"]
        except Unfit as error:
            return NotKept(str(error), data["preview"])

    def _opened(self, data: dict[str, Any], folder: Path) -> Any:
        path = folder / Path(data["file"]).name
        try:
            content = path.read_bytes()
        except OSError as error:
            raise Unfit(f"Its file, {path.name}, cannot be read: {error.strerror}.") from None
        if not path.stem.endswith(xxhash.xxh3_64_hexdigest(content)):
            raise Unfit(f"Its file, {path.name}, has been changed or damaged.")
        try:
            return self._read(data, content)
        except ImportError as error:
            raise Unfit(f"Install {error.name} to read it.") from None

    def _read(self, data: dict[str, Any], content: bytes) -> Any:
        match data["$"]:
            case "table":
                from urirepair_magic.core.records.arrow import read_table

                return read_table(content, data, self)
            case "figure":
                from urirepair_magic.core.records.saved_figure import SavedFigure

                return SavedFigure(content)
            case "image":
                return import_module("PIL.Image").open(io.BytesIO(content), formats=["PNG"])
            case "numbers":
                array = import_module("numpy").load(io.BytesIO(content), allow_pickle=False)
                return array if array.ndim else array[()]
        return content


def _built(kind: str, parts: list[Any]) -> Any:
    try:
        if kind in ("NA", "NaT", *_PANDAS_PARTS):
            of_pandas = getattr(import_module("pandas"), kind)
            return of_pandas(*parts) if parts else of_pandas
        return _BUILDERS[kind](*parts)
    except ImportError as error:
        raise Unfit(f"Install {error.name} to read it.") from None


def parts_named(data: Any, key: str) -> Iterator[str]:
    """The `file`s of a packed result, or the reasons why parts of it are `not_kept`."""
    if type(data) is dict and key in data and ("$" in data or data.keys() <= {"step", key}):
        yield data[key]
    if type(data) in (dict, list):
        for part in data.values() if type(data) is dict else data:
            yield from parts_named(part, key)
