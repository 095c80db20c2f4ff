"""Fixes to what links steps: references, dependencies and their order."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from urirepair_magic.document.flow import Step
from urirepair_magic.document.references import SUFFIX, TEMPLATE, PathError, Reference, follow_result, links
from urirepair_magic.fixes.candidate import Patient
from urirepair_magic.fixes.places import Edit, Place
from urirepair_magic.fixes.typos import meant, words
from urirepair_magic.routes.route import Schema
from urirepair_magic.routes.schemas import schema_child

_OTHER_WRAPPERS = ("output", "outputs", "results")
_MOST_COMPARED = 200_000
"""Faulty steps times all steps. Past it, the rest wait for the next round."""


def mend_links(patient: Patient) -> Iterator[Edit]:
    for count, (step, place, problems) in enumerate(patient.faulty("bad_reference")):
        if count * len(patient.by_id) > _MOST_COMPARED:
            break
        for field in dict.fromkeys(it.field or "" for it in problems):
            if field in ("depends_on", "degrade") and (names := place[field]):
                yield from _names(patient, step, names)
            elif holder := place[field] if field == "for_each" else place.at(f"payload.{field}{SUFFIX}"):
                whole = any(it.field == field and "whole mapping" in it.message for it in problems)
                for it in holder.items():
                    if it.is_scalar and (better := _reference(patient, step, it.node.value, field if whole else None)):
                        yield it.set(better)
    if any(it.code == "cycle" for it in patient.problems):
        yield from _spurious_dependency(patient)


def _names(patient: Patient, step: Step, place: Place) -> Iterator[Edit]:
    others = [it for it in patient.by_id if it != step.id]
    for it in place.items():
        typed = it.node.value
        if not it.is_scalar or typed in patient.by_id:
            continue
        if "," in typed and it is place and all(name.strip() in others for name in typed.split(",")):
            yield it.write(f"[{typed}]")
        elif name := meant(typed, others) or meant(Reference(typed).source, others):
            yield it.set(name)
        elif typed.lower() in ("", "none", "null"):
            yield it.remove()


def _reference(patient: Patient, step: Step, typed: str, wants_part: str | None) -> str | None:
    template = TEMPLATE.fullmatch(typed)
    reference = Reference(template[1] or template[2] if template else typed.removeprefix("$"))
    if reference.source == "steps" and "steps" not in patient.by_id and reference.path:
        reference = Reference(".".join(reference.path))
    parts = _with_source(patient, step, reference)
    if parts is None:
        return None
    source, *path = parts
    if source == "vars" and path and not patient.variables.reaches(tuple(path)):
        path[0] = meant(path[0], (it.partition(".")[0] for it in patient.variables.names())) or path[0]
    mended = _path(patient, source, path)
    if wants_part and mended is not None:
        fields = list(_output(patient, source).get("properties", ()))
        mended = ["result", *(fields if len(fields) == 1 else {*fields} & {wants_part})]
        mended = mended if len(mended) == 2 else None
    if mended is None:
        mended = path if [source, *path] != [(it := Reference(typed)).source, *it.path] else None
    return text if mended is not None and (text := ".".join([source, *mended])) != typed else None


def _with_source(patient: Patient, step: Step, reference: Reference) -> list[str] | None:
    """The reference's parts, starting from something that exists."""
    source, path = reference.source, reference.path
    sources = [*(it for it in patient.by_id if it != step.id), "vars", *(["item"] if step.for_each else [])]
    if source in sources:
        return [source, *path]
    if path[:1] != ("result",) and patient.variables.reaches((source, *path)):
        return ["vars", source, *path]
    name = meant(source, sources) or _only_producer(patient, step, reference)
    return [name, *path] if name else None


def _only_producer(patient: Patient, step: Step, reference: Reference) -> str | None:
    """The one step that declares this field, if nothing else reads it and the names do not differ by a number."""
    field = next((it for it in reference.path if it != "result"), None)
    found = [it for it in patient.by_id if it != step.id and field in _output(patient, it).get("properties", ())]
    if len(found) != 1 or reference.source == step.id or "result" not in reference.path:
        return None
    is_read = any(it.source == found[0] and it.path for other in patient.flow.steps for it in links(other))
    numbers = [[it for it in words(name) if it.isdigit()] for name in (found[0], reference.source)]
    is_sibling = numbers[0] != numbers[1] and re.sub(r"\d", "", found[0]) == re.sub(r"\d", "", reference.source)
    return None if is_read or is_sibling else found[0]


def _output(patient: Patient, name: str) -> Schema:
    step = patient.by_id.get(name)
    route = patient.policy.space.find(step.uri) if step and not (step.fallback or step.degrade) else None
    schema = (route and route.output_schema) or {}
    if step and step.for_each and schema:
        item = {**schema, "properties": {**schema["properties"], "item": {}}} if "properties" in schema else schema
        return {"type": "array", "items": item, "$defs": schema.get("$defs", {})}
    return schema


def _path(patient: Patient, source: str, path: list[str]) -> list[str] | None:
    """The path with its typos mended, if it then leads somewhere."""
    schema, path = _output(patient, source), list(path)
    for _ in range(len(path) + 1):
        try:
            if source == "vars":
                patient.variables.read(Reference(".".join([source, *path])))
            else:
                follow_result(schema, tuple(path), schema_child(schema))
            return path
        except PathError as error:
            if error.segment not in path:
                return None
            at = path.index(error.segment)
            wrapper = at == 0 and source != "vars"
            name = meant(error.segment, [*error.names, *(["result"] if wrapper else [])])
            if not (name := name or ("result" if wrapper and error.segment in _OTHER_WRAPPERS else None)):
                return None
            path[at] = name
    return None


def _spurious_dependency(patient: Patient) -> Iterator[Edit]:
    """Of one ring, the one `depends_on` that goes against the data or, failing that, against the written order."""
    steps = patient.by_id
    try:
        TopologicalSorter({name: [it.source for it in links(step)] for name, step in steps.items()}).prepare()
        return
    except CycleError as error:
        ring = error.args[1]
    position = {name: at for at, name in enumerate(steps)}
    loose = [
        (name, needed)
        for needed, name in pairwise(ring)
        if all(it.source != needed for it in links(steps[name]._replace(depends_on=())))
    ]
    loose = (
        loose if len(loose) == 1 else [(name, needed) for name, needed in loose if position[needed] > position[name]]
    )
    for step, place in patient.steps:
        if len(loose) == 1 and step.id == loose[0][0] and (names := place["depends_on"]):
            wrong = [it for it in names.items() if it.node.value == loose[0][1]]
            yield from [names.remove()] if len(wrong) == len(names.items()) else (it.remove() for it in wrong)
