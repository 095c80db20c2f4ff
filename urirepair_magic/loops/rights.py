"""A run's rights. They come from the user and from a flow that a person wrote, and never from a plan."""

import re
from collections.abc import Iterable
from dataclasses import replace

from urirepair_magic.document.flow import Flow
from urirepair_magic.document.load import load
from urirepair_magic.document.references import Reference, links
from urirepair_magic.records.run import Rights


def widened(rights: Rights, **more: Iterable[str]) -> Rights:
    """The rights with more of `allow`, `deny`, `variables` or `models`."""
    lists = {name: tuple(dict.fromkeys([*getattr(rights, name), *it])) for name, it in more.items()}
    return replace(rights, **lists)  # type: ignore[arg-type]


def with_authors(rights: Rights, flow: Flow) -> Rights:
    """What a person's flow grants, reads and names, its repairs may too."""
    read = [it for step in flow.steps for it in links(step)] if "vars" in flow.text else []
    read += [] if flow.steps else map(Reference, re.findall(r"\bvars\.[\w.]*\w", flow.text))
    allow = flow.allow
    if not flow.steps and (lines := re.search(r"^allow:.*(\n[ \t-].*)*", flow.text, re.MULTILINE)):
        allow = load(lines[0]).allow or ()  # A syntax error elsewhere must not bring back the default grants.
    return widened(
        replace(rights, defaults=rights.defaults and allow is None),
        allow=allow or (),
        variables=[".".join(it.path) for it in read if it.source == "vars" and it.path],
        models=[str(it) for step in flow.steps if isinstance(it := step.payload.get("model"), str)],
    )
