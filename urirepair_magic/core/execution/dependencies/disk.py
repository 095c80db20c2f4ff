"""Stamps of what is on the disk. A read named `data:FOLDER` stands for all the data files below that folder."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

from urirepair_magic.core.records.content import PARTIAL, text_digest
from urirepair_magic.core.routes.reads import FILE_NAME, MOST_WALKED, Reads, file_facts, file_read, stamp
from urirepair_magic.core.workspace import LOG, NOTES

Scope = Literal["names", "parquet", "tables", "all", "times"]
"""What counts of the files: their names; the content of Parquet files, of any table, or of all; or their times."""

DATA = "data:"
_NOT_DATA = {".py", ".pyc", ".ipynb", ".md", ".log", ".lock", ".yaml", ".yml"}
_PICTURES = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".html", ".webp", ".tif", ".tiff"}
_LEFT_OUT = {"names": {".ipynb", ".lock"}, "all": _NOT_DATA, "times": {".ipynb"}}
_LEFT_OUT |= dict.fromkeys(["parquet", "tables"], _NOT_DATA | _PICTURES)
DATABASES = re.compile(r".*(\.(duckdb|ddb|db|sqlite3?|wal)|-wal|-shm)")
"""They are not opened: closing a file drops the locks that this process's own connection holds on it."""
_LARGEST_HASHED, _MOST_HASHED = 20_000_000, 200_000_000
_QUOTED = re.compile(r"""'([^'\n]+)(?:'|\Z)|"([^"\n]+)(?:"|\Z)""")  # A piece of an f-string may end inside the quotes.
_MOST_JOINED, _LARGEST_SETTINGS = 2000, 65_536
_SETTINGS = re.compile(r".{1,500}\.(json|ya?ml|toml|ini|cfg|sql)")
"""Such a file may name others, as a text in the code does."""
_PATH = re.compile(r"""(?<![^\s'"=])(?:\.\.|~|[A-Za-z]:)?[/\\][^'"\n]+""")


def data_read(folder: Path, scope: Scope, left_out: Iterable[Path] = ()) -> str:
    inside = {path.relative_to(folder).as_posix() for path in left_out if path.is_relative_to(folder)}
    return "\0".join([f"{DATA}{folder}", scope, *sorted(inside)])


class Disk:
    """Stamps files and folders, each only once until `forget`. A relative name starts at `root`."""

    def __init__(self, root: Path = Path()) -> None:
        self._root = root
        self._stamps: dict[str, str] = {}
        self._listings: dict[tuple[str, str], dict[str, str]] = {}
        self._behind: dict[tuple[str, str], dict[str, str]] = {}
        """The listing that each stamp of data files was made from, which outlasts `forget`."""

    def now(self, name: str) -> str:
        if name not in self._stamps:
            self._stamps[name] = self._data_stamp(name) if name.startswith(DATA) else stamp(name, self._root)
        return self._stamps[name]

    def forget(self) -> None:
        self._stamps.clear()
        self._listings.clear()

    def without_outputs(self, stamps: dict[str, str], reads: Reads) -> dict[str, str]:
        """A call's stamps, with the files that it has written itself no longer among the data files."""
        outputs = [Path(name.partition(":")[2]) for name in (reads.written | reads.appended) - reads.opened_first]
        narrowed = dict(stamps)
        for name in (name for name in stamps if outputs and (name, stamps[name]) in self._behind):
            folder, scope, *left_out = name.removeprefix(DATA).split("\0")
            left = [*outputs, *(Path(folder, path) for path in left_out)]
            new = data_read(Path(folder), scope, left)  # type: ignore[arg-type]
            narrowed[new] = _digest(self._behind[name, narrowed.pop(name)], new.split("\0")[2:])
        return narrowed

    def _data_stamp(self, name: str) -> str:
        folder, scope, *left_out = name.removeprefix(DATA).split("\0")
        if (folder, scope) not in self._listings:
            self._listings[folder, scope] = _listing(self._root / folder, scope)
        listing = self._listings[folder, scope]
        self._behind[name, digest := _digest(listing, left_out)] = listing
        return digest


def named_reads(texts: Collection[str], starts: Iterable[Path], scope: Scope) -> set[str]:
    """The files and folders that some texts name, alone or joined, since they may lie outside the workspace."""
    quoted = ("".join(parts) for text in texts for parts in _QUOTED.findall(text[:5000]))
    texts = {*texts, *quoted}
    texts |= {path for text in texts if _SETTINGS.fullmatch(text) for path in _paths_in(text)}
    paths = [os.path.expanduser(text) for text in texts if _may_be_a_path(text)]  # noqa: PTH111
    # Of the text `data/sales_`, which is the start of an f-string or a pattern, only the folder is known.
    starts_of_paths = (os.path.dirname(path.partition("*")[0]) for path in paths if not os.path.exists(path))  # noqa: PTH110, PTH120
    folders = {Path(path) for path in [*paths, *filter(_may_be_a_path, starts_of_paths)] if os.path.isdir(path)}  # noqa: PTH112
    joined = [*map(Path, paths), *islice((start / path for start in starts for path in paths), _MOST_JOINED)]
    folders |= {path for path in joined if os.path.isdir(path)}  # noqa: PTH112
    files = [path for path in joined if os.path.isfile(path)]  # noqa: PTH113
    files += [Path(path) for path in paths if FILE_NAME.fullmatch(f"x{path}") and "*" not in path]  # It may appear.
    reads = {data_read(folder.resolve(), scope) for folder in folders}
    return reads | {file_read(f"{file}{log}") for file in files for log in _logs_of(file)}


def _paths_in(settings: str) -> list[str]:
    with suppress(OSError, ValueError):
        if (file := Path(settings).expanduser()).is_file() and file.stat().st_size <= _LARGEST_SETTINGS:
            return _PATH.findall(file.read_text(errors="replace").replace("\\\\", "\\"))
    return []


def _logs_of(file: Path) -> tuple[str, ...]:
    return ("", ".wal", "-wal") if DATABASES.fullmatch(file.name) else ("",)


def _may_be_a_path(text: str) -> bool:
    return len(text) < 500 and text.isprintable() and bool(text.strip("/\\~ ")) and text not in (".", "./", ".\\")


def _digest(listing: dict[str, str], left_out: Collection[str]) -> str:
    kept = [pair for pair in listing.items() if pair[0] not in left_out]
    return text_digest(ascii(kept)) + PARTIAL * (len(listing) > MOST_WALKED)


def _listing(folder: Path, scope: str) -> dict[str, str]:
    """Each data file with its stamp. A small one goes by its content, so that writing it again changes nothing."""
    files = dict(islice(_entries(str(folder), "", scope), MOST_WALKED + 1))
    if scope == "names" or len(files) > MOST_WALKED:
        return dict.fromkeys(files, "")
    stamps, room = {}, -1 if scope == "times" else _MOST_HASHED
    for name, entry in files.items():
        try:
            status = os.stat(entry)  # noqa: PTH116  On Windows, the entry's own lags while the file is open.
            is_empty = scope in ("parquet", "tables") and (entry.is_dir() or not status.st_size)
            if is_empty or (scope == "parquet" and not _is_parquet(entry.path, file_facts(entry.path, status))):
                continue
        except OSError:
            continue
        if entry.is_dir():
            stamps[name] = ""
        elif status.st_size <= min(room, _LARGEST_HASHED) and not DATABASES.fullmatch(name):
            stamps[name], room = stamp(file_read(entry.path)), room - status.st_size
        else:
            stamps[name] = file_facts(entry.path, status)
    return stamps


@lru_cache(maxsize=MOST_WALKED)
def _is_parquet(path: str, facts: str) -> bool:
    """Whether a file is Parquet, whatever its name. `facts` is in the cache's key, so that a change is seen."""
    if DATABASES.fullmatch(path):
        return False
    with open(path, "rb") as file:  # noqa: PTH123
        return file.read(3) == b"PAR"


def _entries(folder: str, prefix: str, scope: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    try:
        with os.scandir(folder) as found:
            entries = {entry.name: entry for entry in found}
    except OSError:
        return
    if prefix and ("pyvenv.cfg" in entries or "conda-meta" in entries):  # An environment's packages are no data.
        return
    for name, entry in sorted(entries.items()):
        ending = os.path.splitext(name)[1].lower()  # noqa: PTH122
        is_ours = prefix + name in (NOTES, LOG, "recordings", "corrections")
        if name.startswith(".") or name in ("__pycache__", "node_modules") or is_ours:
            continue
        if ending not in _LEFT_OUT[scope]:
            yield prefix + name, entry
        with suppress(OSError):  # A symbolic link may lead in a circle.
            if entry.is_dir():
                yield from _entries(entry.path, f"{prefix}{name}/", scope)
