"""A run's rights. They come from the user and from a flow that a person wrote, and never from a plan."""

import re
from collections.abc import Iterable
from dataclasses import replace

from urirepair_magic.document.flow import Flow
from urirepair_magic.document.references import Reference, links
from urirepair_magic.records.run import Rights
from urirepair_magic.routes.variables import Variables


def widened(rights: Rights, **more: Iterable[str]) -> Rights:
    """The rights with more of `allow`, `deny`, `variables` or `models`."""
    lists = {name: tuple(dict.fromkeys([*getattr(rights, name), *it])) for name, it in more.items()}
    return replace(rights, **lists)  # type: ignore[arg-type]


def with_authors(rights: Rights, flow: Flow, variables: Variables) -> Rights:
    """What a person's flow grants, reads and names, its repairs may too."""
    read = [it for step in flow.steps for it in links(step)] if "vars" in flow.text else []
    read += [] if flow.steps else map(Reference, re.findall(r"\bvars\.[\w.]*\w", flow.text))
    return widened(
        replace(rights, defaults=rights.defaults and flow.allow is None),
        allow=flow.allow or (),
        variables=[".".join(it.path) for it in read if it.source == "vars" and variables.reaches(it.path)],
        models=[str(it) for step in flow.steps if isinstance(it := step.payload.get("model"), str)],
    )
