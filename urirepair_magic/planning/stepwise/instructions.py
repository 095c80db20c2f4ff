"""A `prompt` is not a value within the request. It is the request: "summarise report.txt" must say "summarise"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from urirepair_magic.document.load import free_id
from urirepair_magic.planning.stepwise.evidence import Choice
from urirepair_magic.planning.stepwise.filling import Draft
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.words import stems
from urirepair_magic.routes.route import Route

_FORMAT = "text://host/template/query/format"
_ASKING = re.compile(r"^(ask|zapytaj)( \w+){1,3}?( to |: )", re.IGNORECASE)


def with_instructions(drafts: Sequence[Draft], goal: Goal, routes: Sequence[Route]) -> Iterator[Draft]:
    """The steps, with each prompt made whole. An earlier result joins its instruction through a template."""
    formatter = next((it for it in routes if it.uri == _FORMAT), None)
    for draft in drafts:
        slot = next((it for it in draft.values if it.name == "prompt" and it.is_required), None)
        if slot is None:
            yield draft
            continue
        choice, span = draft.values[slot], goal.trimmed(draft.span)
        request = _ASKING.sub("", goal.quote(span))
        verb = goal.verb_root(goal.clause_of[span.start])
        only_passes_on = verb in stems(f"{draft.route.name} {draft.route.description}") and request == goal.quote(span)
        if choice.kind == "reference" and formatter and not only_passes_on:
            template = request.replace("{", "{{").replace("}", "}}") + "\n\n{text}"
            values = {_field(formatter, "template"): Choice(template, 0, "tail"), _field(formatter, "text"): choice}
            name = free_id(f"{draft.id}_prompt", {it.id for it in drafts})
            yield Draft(name, formatter, span, values=values)
            choice = replace(choice, value=f"{name}.result.text")
        elif choice.kind != "reference" and not only_passes_on:
            choice = Choice(request, choice.score, "tail")
        yield replace(draft, values={**draft.values, slot: choice})


def _field(route: Route, name: str) -> Slot:
    return Slot(route, (name,), {}, None, is_required=True, about="")
