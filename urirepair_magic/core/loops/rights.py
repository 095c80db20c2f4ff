"""A run's rights. They come from the user and from a flow that a person wrote, and never from a plan."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.document.references import SUFFIX, Reference, links
from urirepair_magic.core.records.flags import Rights
from urirepair_magic.core.routes.space import Policy

_MODEL_FROM = f"model{SUFFIX}"


def widened(rights: Rights, **more: Iterable[str]) -> Rights:
    """The rights with more of `allow`, `deny`, `variables` or `models`."""
    lists = {name: tuple(dict.fromkeys([*getattr(rights, name), *added])) for name, added in more.items()}
    return replace(rights, **lists)  # type: ignore[arg-type]


def with_authors(rights: Rights, flow: Flow) -> Rights:
    """What a person's flow grants, reads and names, its repairs may too."""
    allow = flow.allow
    if flow.steps:
        references = [link for step in flow.steps for link in links(step)] if "vars" in flow.text else []
    else:
        references = [Reference(text) for text in re.findall(r"\bvars\.[\w.]*\w", flow.text)]
        if lines := re.search(r"^allow:.*(\n[ \t-].*)*", flow.text, re.MULTILINE):
            allow = load(lines[0]).allow or ()  # A syntax error elsewhere must not bring back the default grants.
    paths = [link.path for link in references if link.source == "vars" and link.path]
    models = (step.payload.get("model") for step in flow.steps)
    return widened(
        replace(rights, defaults=rights.defaults and allow is None),
        allow=allow or (),
        variables=[".".join(path) for path in paths if path[0] not in flow.inputs],
        models=[str(model) for model in models if isinstance(model, str)],
    )


def foreign_models(flow: Flow, before: Flow, policy: Policy) -> Iterator[Problem]:
    """A plan may name only the configured model or the author's, so that it cannot send data elsewhere."""
    authors = {str(step.payload[_MODEL_FROM]) for step in before.steps if _MODEL_FROM in step.payload}
    for step in flow.steps:
        route = policy.space.find(step.uri)
        if route and route.asks_model:
            named, linked = step.payload.get("model"), step.payload.get(_MODEL_FROM)
            if (named and named not in policy.rights.models) or (linked and str(linked) not in authors):
                hint = "Leave model out" + "".join(f", or name {model}" for model in policy.rights.models) + "."
                yield step.problem("denied", "A plan may not choose this model.", hint, field="model")
