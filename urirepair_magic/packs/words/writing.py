"""Write the chosen steps out, with the steps that code adds, and retell them in a sentence.

A `prompt` gets the whole request: "summarise report.txt" must say "summarise". Where a route takes one file and the
goal has many, as in "OCR all the images in scans", a step lists the folder, and the route is repeated.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from urirepair_magic.core.document.load import free_id
from urirepair_magic.core.planning.retelling import purpose, quoted
from urirepair_magic.core.planning.words import listed, stems
from urirepair_magic.core.routes.route import Route
from urirepair_magic.packs.words.evidence import Choice
from urirepair_magic.packs.words.filling import ProposedStep
from urirepair_magic.packs.words.goal import Goal
from urirepair_magic.packs.words.literals import ANY_IMAGE
from urirepair_magic.packs.words.slots import Slot, text_slot

_FORMAT = "text://host/template/query/format"
_ASKING = re.compile(r"^(ask|zapytaj)( \w+){1,3}?( to |: )", re.IGNORECASE)
LIST_FILES = "file://host/folder/query/list"


def with_instructions(steps: Sequence[ProposedStep], goal: Goal, routes: Sequence[Route]) -> Iterator[ProposedStep]:
    """The steps, with each prompt made whole. An earlier result joins its instruction through a template."""
    formatter = next((route for route in routes if route.uri == _FORMAT), None)
    for step in steps:
        slot = prompt_slot(step)
        if slot is None:
            yield step
            continue
        choice, span = step.values[slot], goal.trimmed(step.span)
        request = _ASKING.sub("", goal.quote(span))
        verb = goal.verb_root(goal.clause_of[span.start])
        only_passes_on = verb in stems(f"{step.route.name} {step.route.description}") and request == goal.quote(span)
        if choice.kind == "reference" and formatter and not only_passes_on:
            template = request.replace("{", "{{").replace("}", "}}") + "\n\n{text}"
            values = {
                text_slot(formatter, "template"): Choice(template, 0, "tail"),
                text_slot(formatter, "text"): choice,
            }
            name = free_id(f"{step.id}_prompt", {other.id for other in steps})
            yield ProposedStep(name, formatter, span, values=values)
            choice = replace(choice, value=f"{name}.result.text")
        elif choice.kind != "reference" and not only_passes_on:
            choice = Choice(request, choice.score, "tail")
        yield replace(step, values={**step.values, slot: choice})


def prompt_slot(step: ProposedStep) -> Slot | None:
    return next((slot for slot in step.values if slot.name == "prompt" and slot.is_required), None)


def repeated_slot(step: ProposedStep) -> Slot | None:
    """The slot that takes one file, and is given many."""
    many = (slot for slot, choice in step.values.items() if choice.kind == "files")
    return next((slot for slot in many if "folder" not in slot.roles), None)


def with_listings(steps: Sequence[ProposedStep], routes: Sequence[Route]) -> Iterator[ProposedStep]:
    lister = next((route for route in routes if route.uri == LIST_FILES), None)
    taken = {step.id for step in steps}
    for step in steps:
        slot = repeated_slot(step)
        if slot is None or lister is None:
            yield step
            continue
        name = free_id("files", taken)
        taken.add(name)
        yield ProposedStep(name, lister, step.span, values={text_slot(lister, "pattern"): step.values[slot]})
        values = {**step.values, slot: Choice("item", 0, "reference")}
        yield replace(step, values=values, for_each=f"{name}.result.paths")


def retell(steps: Sequence[ProposedStep]) -> str:
    numbers = {step.id: number for number, step in enumerate(steps, 1)}
    parts = []
    for step in steps:
        fields = [f"{slot.name.replace('_', ' ')} {_told(choice, numbers)}" for slot, choice in step.values.items()]
        parts.append(purpose(step.route) + (f", with {listed(fields)}" if fields else ""))
    sentence = "; then ".join(parts)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _told(choice: Choice, numbers: dict[str, int]) -> str:
    if choice.kind == "files":
        return f"from the files {quoted(choice.value.replace(ANY_IMAGE, '(any image)'))}"
    if choice.kind != "reference":
        return quoted(choice.value)
    source, _, path = choice.value.partition(".")
    if source not in numbers:
        return f"from the variable {path}"
    part = path.removeprefix("result").removeprefix(".")
    return f"from step {numbers[source]}" + (f" (its {part})" if part else "")
