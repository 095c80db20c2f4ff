"""The tables in the files and folders that a goal names: a file, each sheet of a workbook, or a folder as one."""

import codecs
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from urirepair_magic.core.document.spelling import near_matches
from urirepair_magic.core.routes.disk import may_read
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.tables.planning.table import HERE, Table, with_values
from urirepair_magic.packs.tables.planning.tokens import TABLE_ENDINGS

_ROWS, _MOST_SHEETS = 10_000, 12
_IN_A_LAKE = (".parquet", ".csv", ".tsv", ".gz")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ENCODING = r"(?:,\s*|\s)\(?(?:(?:with|in|using)\s+(?:the\s+)?)?(?:encoding[\s:=]+|encoded\s+(?:in|as)\s+)([\w-]+)\)?"
_SHEET = (
    r"""(?:(?:the\s+)?["“']?{0}["”']?\s+(?:work)?(?:sheet|tab)|(?:the\s+)?(?:work)?(?:sheet|tab)\s+["“']?{0}["”']?)"""
)
_FOLDER = re.compile(
    r"""\b(?:in|of|from)\s+(?P<mention>(?:the\s+)?(?:folder\s+)?"""
    r"""(?:["“](?P<quoted>[^"”]+)["”]|(?P<bare>[\w~*.][\w~*./\\=-]*(?<!\.)))(?:\s+folder)?)""",
    re.IGNORECASE,
)
_FILE_BY_FILE = re.compile(
    r"\b(each|every|list)\b(\s+\S+){0,2}?\s+(files?\b|\S*\*)|\bhow many (\w+ )?files", re.IGNORECASE
)


def tables_in_file(path: str, goal: str, workspace: Workspace) -> list[Table]:
    """Raises `StepError`, or `OSError`."""
    if not workspace.readable(path).is_file():
        raise StepError(f"There is no file {path!r}.", _hint_at_name(path, workspace))
    if path.lower().endswith(_WORKBOOKS):
        return _sheets(path, goal, workspace)
    if found := re.search(_ENCODING, goal, re.IGNORECASE):
        with suppress(LookupError):
            codecs.lookup(found[1])
            return [_table(path, workspace, {"path": path, "encoding": found[1]}, rewording={_ENCODING: ""})]
    try:
        return [_table(path, workspace, {"path": path})]
    except StepError as error:
        if error.field == "encoding":
            error.hint = "Save it as UTF-8, or end the goal with its encoding, as in: with encoding cp1252."
        raise


def folders_in(goal: str, workspace: Workspace, taken: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each folder or pattern of table files that the goal reads as one table, with the words that name it.

    `taken` are the names of variables, which come first.
    """
    for found in () if _FILE_BY_FILE.search(goal) else _FOLDER.finditer(goal):
        path = found["quoted"] or found["bare"]
        with suppress(OSError):
            is_pattern = "*" in path and path.lower().endswith(_IN_A_LAKE)
            if is_pattern or (path not in taken and _holds_tables(workspace.readable(path))):
                yield path, found["mention"]


def tables_in_folder(path: str, mention: str, workspace: Workspace) -> list[Table]:
    """All its files, as one table. Raises `StepError`, or `OSError`."""
    from urirepair_magic.packs.tables.lakes.listing import lake_files, partition_columns
    from urirepair_magic.packs.tables.samples import first_rows

    frame, is_whole = first_rows(path, _ROWS, workspace)
    if not is_whole:  # The first rows are all of one partition.
        partitions = partition_columns(lake_files(workspace, path)[0])
        frame = with_values(frame, {name: column.drop_null().to_pylist() for name, column in partitions.items()})
    names = [part for part in PurePosixPath(path.replace("\\", "/")).parts if not re.search(r"[*=]", part)]
    rewording = {rf"(?<=\s){re.escape(mention)}(?![\w/*])": HERE}
    return [Table(path, frame, is_whole, {"path": path}, names[-1] if names else "files", rewording)]


def _sheets(path: str, goal: str, workspace: Workspace) -> list[Table]:
    """The sheet that the goal names or else each one, of which the grammar takes that whose columns fit."""
    from urirepair_magic.packs.tables.reading.workbooks import NoSuchSheetError

    try:  # No sheet has a colon in its name, so the failure lists them, in any format.
        return [_table(path, workspace, {"path": path, "sheet": ":"})]
    except NoSuchSheetError as error:
        names = error.visible
    file = rf"""["“']?{re.escape(path)}["”']?"""
    mentions = {name: rf"(?<!\w){_SHEET.format(re.escape(name))}(?!\w)" for name in names}
    named = [name for name in names if re.search(mentions[name], goal, re.IGNORECASE)]
    if not named and len(names) == 1:
        return [_table(path, workspace, {"path": path})]
    if not named and len(names) > _MOST_SHEETS:
        raise StepError(f"{path} has {len(names)} sheets.", f"Name one, as in: in the sheet {names[0]} of {path}.")
    tables = []
    for name in [max(named, key=len)] if named else names:
        sheet = mentions[name]
        rewording = {rf"{sheet}\s+(?:of|in|from)\s+{file}|{file}(?:,?\s+(?:on\s+|in\s+)?{sheet})?": HERE}
        try:
            read = {"path": path, "sheet": name}
            tables.append(_table(f"the sheet {name} of {path}", workspace, read, part=name, rewording=rewording))
        except StepError:  # A cover or a chart has no table.
            if named or (name == names[-1] and not tables):
                raise
    return tables


def _table(source: str, workspace: Workspace, read: dict[str, Any], **more: Any) -> Table:
    from urirepair_magic.packs.tables.samples import first_rows

    return Table(source, *first_rows(read["path"], _ROWS, workspace, read), read, **more)


def _holds_tables(folder: Path) -> bool:
    """A folder of scans or letters is for other routes."""
    files = (file for file in folder.rglob("[!._]*") if file.is_file()) if folder.is_dir() else ()
    return any(file.name.lower().endswith(_IN_A_LAKE) for file in islice(files, 20))


def _hint_at_name(path: str, workspace: Workspace) -> str:
    folder = workspace.readable(path).parent
    files = folder.glob("*") if may_read(workspace, folder) else ()
    tables = [file for file in files if file.name.lower().endswith(TABLE_ENDINGS)]
    names = [file.name for file in tables if may_read(workspace, file)]
    # A name with spaces, typed in another case, was cut to its last word.
    typed = Path(path).name
    longer = [name for name in names if name.lower().endswith(f" {typed.lower()}")]
    if near := near_matches(typed, names, 0.8) or longer:
        return f'Did you mean "{Path(path).with_name(near[0]).as_posix()}"?'
    return "A relative path starts at the workspace. Put a path that has spaces in quotes."
