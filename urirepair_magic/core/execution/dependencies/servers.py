"""Whether a function may reach a server through compiled code, which Python's audit events do not show.

A library that we do not know always may. A reader of tables, such as DuckDB's, may if an address is within its reach.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from urirepair_magic.core.execution.dependencies.bytecode import UNSEEN
from urirepair_magic.core.execution.dependencies.disk import DATABASES
from urirepair_magic.core.execution.dependencies.libraries import Use
from urirepair_magic.core.records.values import is_lazy_table, to_json
from urirepair_magic.core.routes.reads import MOST_WALKED

_HAS_ADDRESS = f"Its texts, tables or files hold an address, so a reader of tables {UNSEEN}"
_ADDRESS = re.compile(r"(?<!file)(?<!sqlite)://|\b(host|dbname)=|\bTYPE\s+(postgres|mysql)|'md:", re.IGNORECASE)
_TABLE_FILE = re.compile(r"\.([ct]sv|parquet|arrow|feather|(nd)?jsonl?|xlsx?)\b")
_ADDRESS_OF_A_TABLE = re.compile(rf"(?<!http)(?<!https)://|://[^\s,'\"]{{,500}}{_TABLE_FILE.pattern}")
"""In a table's cells, a link to a web page is only data."""
_ROWS_SEARCHED, _BYTES_SEARCHED = 10, 65_536


def sign_of_a_server(use: Use, texts: set[str], tables: Iterable[Any], words: set[str]) -> str | None:
    """A sentence, if code that holds these texts and tables may reach one. `words` may name environment variables."""
    if use.unknown:
        return f"It enters {min(use.unknown)}, a library that {UNSEEN}"
    if not use.has_reader:
        return None
    settings = (os.environ[name] for name in use.variables_named_by(words))
    is_in_a_text = any(_ADDRESS.search(text[:_BYTES_SEARCHED]) for text in (*texts, *settings))
    return _HAS_ADDRESS if is_in_a_text or any(map(_ADDRESS_OF_A_TABLE.search, map(_first_rows, tables))) else None


def sign_in_files(stamps: dict[str, str]) -> str | None:
    """The same, for the files that a call with a reader of tables has opened or named."""
    files = ((name.removeprefix("file:"), stamp) for name, stamp in stamps.items() if name.startswith("file:"))
    return _HAS_ADDRESS if any(_has_address(*file) for file in files) else None


def _first_rows(table: Any) -> str:
    with suppress(Exception):  # Anything may have a `shape`.
        if not is_lazy_table(table):  # To ask it for its shape would run its query.
            is_column = len(table.shape) == 1
            return str(to_json([*table[:_ROWS_SEARCHED]] if is_column else table, rows=_ROWS_SEARCHED))
    return ""


@lru_cache(maxsize=MOST_WALKED)
def _has_address(path: str, stamp: str) -> bool:
    """`stamp` is in the cache's key, so that a change is seen."""
    pattern = _ADDRESS_OF_A_TABLE if _TABLE_FILE.search(path) and not path.endswith(".json") else _ADDRESS
    with suppress(OSError, ValueError):
        if Path(path).is_file() and not DATABASES.fullmatch(path):
            with Path(path).open("rb") as file:
                return bool(pattern.search(file.read(_BYTES_SEARCHED).decode(errors="replace")))
    return False
