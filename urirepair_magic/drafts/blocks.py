"""The block view of a flow: what a patch edits, and what a client reads back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from urirepair_magic.document.references import SUFFIX, Reference
from urirepair_magic.drafts.catalog import Catalog, slot

TEMPLATE = re.compile(r"\{\{(\s*[^{}\s][^{}]*)\}\}")


@dataclass(frozen=True)
class Block:
    """One block, with its type and parameters as they were sent."""

    id: str
    type: str
    params: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    after: tuple[str, ...] = ()
    """The blocks that were connected to this one."""

    def reads(self, catalog: Catalog) -> list[str]:
        """The names that its references start from."""
        route = catalog.find(self.type)
        found = (it for key, value in self.params.items() for it in _references(value, slot(key, route) != key))
        return list(dict.fromkeys(Reference(it).source for it in found))

    def sources(self, catalog: Catalog) -> list[str]:
        """Where its edges come from. A reference is an edge, as a connection is."""
        return list(dict.fromkeys([*self.after, *self.reads(catalog)]))


Blocks = dict[str, Block]
"""By id, in the order in which they were added."""


def _references(value: Any, referring: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, it in value.items():
            yield from _references(it, key.endswith(SUFFIX))
    elif isinstance(value, list):
        for it in value:
            yield from _references(it, referring)
    elif isinstance(value, str):
        yield from TEMPLATE.findall(value) or ([value] if referring else [])


def view(blocks: Blocks, catalog: Catalog) -> dict[str, Any]:
    """The protocol's `workflow`. Its `version` labels the format, and is not the draft's."""
    return {
        "version": "1.0.0",
        "blocks": [
            {
                "id": it.id,
                "type": it.type,
                **({"name": it.name} if it.name else {}),
                "enabled": True,
                "params": it.params,
            }
            for it in blocks.values()
        ],
        "connections": [
            {"source": source, "target": it.id}
            for it in blocks.values()
            for source in it.sources(catalog)
            if source in blocks
        ],
    }
