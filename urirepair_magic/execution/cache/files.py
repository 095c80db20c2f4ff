"""Which files a cached result rests on.

Audit events miss what Arrow, Polars and DuckDB read, so every file that the code or its data name counts too.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from urirepair_magic.execution.cache.survey import Survey
from urirepair_magic.routes.reads import FILE_NAME, Reads, file_read, listing_read, stamp

_MOST_MATCHES = 5000
_QUOTED = re.compile(r"'([^'\n]+)'")
_END_OF_A_NAME = re.compile(r"([_-][\w-]*)?\.(parquet|feather|arrow|csv|tsv|json|jsonl|duckdb|h5|hdf5|nc)(\.gz)?")
"""What is left of an f-string such as `f"{month}.parquet"`."""


def files_named(found: Survey) -> set[str]:
    """The names of the reads that a survey's texts imply."""
    quoted = [part for text in found.texts for part in _QUOTED.findall(text[:5000])]
    texts = [text for text in {*found.texts, *found.paths, *quoted} if 0 < len(text) < 500 and text.isprintable()]
    places = {*found.paths.intersection(texts), *(_folder_in(text) for text in texts if "/" in text)}
    folders = [folder for place in places if (folder := _folder(place))]
    reads = {file_read(folder) for folder in folders}
    for text in texts:
        path = os.path.expanduser(text)  # noqa: PTH111  Unlike a Path's, it takes any text.
        if _END_OF_A_NAME.fullmatch(text) or ("*" in text and FILE_NAME.fullmatch(text)):
            reads.update(_matches(path if "*" in text else f"*{text}"))
        elif FILE_NAME.fullmatch(text) or os.path.isfile(path):  # noqa: PTH113
            reads.update(file_read(folder / path) for folder in (Path(), *folders))
    return reads


def inputs_and_outputs(named: dict[str, str], reads: Reads) -> tuple[dict[str, str], dict[str, str]]:
    """The stamps of what a call read, from before it, and of what it wrote. `named` are those of `files_named`.

    A file that is only appended to is a log, and a folder that the code names and writes in is for its output.
    """
    touched = reads.written | reads.appended
    outputs = {name: stamp(name) for name in reads.written - reads.opened_first}
    inputs = {name: value for name, value in named.items() if not _holds_any(name, touched)} | reads.stamps
    return {name: value for name, value in inputs.items() if name in reads.opened_first or name not in touched}, outputs


def _holds_any(folder: str, files: Iterable[str]) -> bool:
    return any(file.startswith(folder + os.sep) for file in files)


def _folder_in(text: str) -> str:
    """For `data/sales_`, which is the start of an f-string, it is `data`."""
    return text.rpartition("/")[0] if not (FILE_NAME.fullmatch(text) or os.path.exists(text)) else text  # noqa: PTH110


def _folder(text: str) -> Path | None:
    """The working folder and those above it change with every save of the notebook."""
    path = os.path.expanduser(text)  # noqa: PTH111
    is_folder = os.path.isdir(path) and not Path.cwd().is_relative_to(Path(path).resolve())  # noqa: PTH112
    return Path(path) if is_folder else None


def _matches(pattern: str) -> Iterator[str]:
    folder, _, name = pattern.rpartition("/")
    if "*" in folder:
        yield file_read(folder.partition("*")[0].rpartition("/")[0])
        return
    yield listing_read(folder, name)
    yield from map(file_read, islice(glob.iglob(pattern), _MOST_MATCHES))  # noqa: PTH207
