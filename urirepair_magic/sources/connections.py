"""From what `--connect` was given to an open source of routes."""

import threading
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from urirepair_magic.document.problem import UsageError
from urirepair_magic.sources.python_file import PythonFile
from urirepair_magic.sources.source import Source


class Connections:
    """The open sources, each under a name that opens it again from any folder."""

    def __init__(self) -> None:
        self.open: dict[str, Source] = {}
        self._lock = threading.Lock()
        self._environment = ChainMap[str, str]()

    def refresh(self, environment: Mapping[str, str]) -> None:
        """Open sources see the environment as it is now, so a token that is added later needs no restart."""
        self._environment.maps[0] = dict(environment)

    def connect(self, source: str | Path, workspace: Path) -> None:
        name = _full_name(str(source).strip(), workspace)
        with self._lock:
            if name not in self.open:
                self.open[name] = open_source(name, workspace, self._environment)

    def drop(self, name: str) -> None:
        self.open.pop(name).close()

    def function(self, name: str) -> Any:
        """A function of a connected `.py` file."""
        files = (it for it in self.open.values() if isinstance(it, PythonFile))
        return next((found for it in files if (found := it.function(name))), None)

    def close(self) -> None:
        for name in list(self.open):
            self.drop(name)


def _full_name(source: str, workspace: Path) -> str:
    if source.startswith(("mcp:", "urirun:", "http://", "https://")):
        return source.rstrip("/") if source.startswith("http") else source
    path = Path(source).expanduser()
    if not (found := next((it for it in (path, workspace / path) if it.is_file()), None)):
        raise UsageError(
            f"Cannot connect {source!r}: there is no such file. "
            "Give a .py file, a urirun registry file, a node's http:// URL, mcp:COMMAND or urirun:SCHEME."
        )
    return str(found.resolve())


def open_source(name: str, workspace: Path, environment: Mapping[str, str]) -> Source:
    if name.startswith("mcp:"):
        from urirepair_magic.sources.mcp import McpServer

        return McpServer(name.removeprefix("mcp:").strip(), environment, workspace)
    if name.startswith(("http://", "https://")):
        from urirepair_magic.sources.node import Node

        return Node(name, environment)
    if name.startswith("urirun:"):
        from urirepair_magic.sources.registry import InstalledConnectors

        return InstalledConnectors(name.removeprefix("urirun:").strip())
    if name.lower().endswith(".py"):
        return PythonFile(Path(name))
    from urirepair_magic.sources.registry import Registry

    return Registry(Path(name))
