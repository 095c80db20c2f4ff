"""The tables that a goal may be about: the variables that a plan may read, and the files that the goal names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from urirepair_magic.builtin.tables import has_data
from urirepair_magic.document.references import PathError, Reference
from urirepair_magic.planning.tables.table import Table
from urirepair_magic.planning.tables.tokens import TABLE_ENDINGS, sources_in
from urirepair_magic.records.values import is_table
from urirepair_magic.routes.outcome import StepError
from urirepair_magic.routes.policy import Policy
from urirepair_magic.routes.variables import Variables
from urirepair_magic.workspace import Workspace

_ROWS_OF_A_FILE = 10_000
_LARGEST_WHOLE_PARQUET = 50_000_000


@dataclass(frozen=True)
class GoalTables:
    """Nothing is read until one of our own planners asks."""

    goal: str
    variables: Variables
    policy: Policy
    workspace: Workspace

    def readable(self) -> list[Table]:
        visible = {route.name for route in self.policy.visible() if route.origin == "builtin"}
        if "sql" not in visible or not has_data("duckdb", "pyarrow", "sqlglot"):
            return []
        tables = [*self._in_variables(), *(self._in_files() if "read_table" in visible else ())]
        return [table for table in tables if len(table.frame.columns)]

    def not_passed(self) -> list[str]:
        """The notebook's tables that the goal names, and a plan may not read."""
        words = set(re.findall(r"\w+", self.goal.lower()))
        names = [name for name, value in self.variables.namespace.items() if is_table(value) and name[0] != "_"]
        withheld = [name for name in names if name not in self.policy.rights.variables]
        return [name for name in withheld if words & {name.lower(), name.lower().removesuffix("s")}]

    def _in_variables(self) -> Iterator[Table]:
        for path in self.policy.rights.variables:
            with suppress(PathError, StepError):
                value = self.variables.read(Reference(f"vars.{path}"))
                is_records = isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)
                if is_records or is_table(value):
                    yield Table(path, _frame(value))

    def _in_files(self) -> Iterator[Table]:
        for path in dict.fromkeys(sources_in(self.goal)):
            with suppress(StepError, OSError):  # The step that reads it will say why.
                file = self.workspace.readable(path)
                if path.lower().endswith(TABLE_ENDINGS) and file.is_file():
                    frame, is_whole = _start_of(file)
                    yield Table(path, _frame(frame), is_file=True, is_whole=is_whole)


def _frame(value: Any) -> Any:
    from urirepair_magic.builtin.tables.frames import as_frame

    return as_frame(value, "table")


def _start_of(file: Path) -> tuple[Any, bool]:
    """A file's first rows, and whether that is all of them."""
    from pyarrow import dataset

    from urirepair_magic.builtin.tables.columns import Spelling
    from urirepair_magic.builtin.tables.read import read_table

    if file.suffix.lower() == ".parquet" and file.stat().st_size > _LARGEST_WHOLE_PARQUET:
        return dataset.dataset(file).head(_ROWS_OF_A_FILE).to_pandas(), False
    frame, _ = read_table(file, "", None, "utf-8", Spelling("", "", []), _ROWS_OF_A_FILE)
    # A header, a title and blank lines count among the rows that were read, and some formats are read whole.
    return frame, not 0.9 * _ROWS_OF_A_FILE < len(frame) <= _ROWS_OF_A_FILE
