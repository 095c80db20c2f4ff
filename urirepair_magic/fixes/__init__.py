"""The fixes that code makes without a model: only what has one clear answer, as small edits to the author's text."""

from collections.abc import Sequence

from urirepair_magic.document.dump import dump
from urirepair_magic.document.flow import Flow
from urirepair_magic.document.problem import Problem
from urirepair_magic.fixes.candidate import Patient
from urirepair_magic.fixes.fields import mend_fields
from urirepair_magic.fixes.hints import follow_hints
from urirepair_magic.fixes.layout import mend_layout
from urirepair_magic.fixes.links import mend_links
from urirepair_magic.fixes.steps import mend_keys, mend_uris
from urirepair_magic.routes.policy import Policy
from urirepair_magic.routes.variables import Variables

_MOST_ROUNDS = 30


def mend(flow: Flow, problems: Sequence[Problem], policy: Policy, variables: Variables) -> str | None:
    """The flow as YAML, mended as far as code can, or None if there is nothing to offer.

    `problems` come from the check or from a run. One fix may uncover the next, so it goes on until none applies.
    """
    if not flow.text and not flow.steps:
        return None
    patient = first = Patient(flow.text or dump(flow), policy, variables)
    if not patient.problems:
        patient = patient.after(follow_hints(patient, problems)) or patient
    seen = {first.text, patient.text}
    while patient.problems and len(seen) < _MOST_ROUNDS and (better := _treat(patient)) and better.text not in seen:
        seen.add((patient := better).text)
    return None if patient.text == first.text else patient.text


def _treat(patient: Patient) -> Patient | None:
    """One round. The outer parts come first, as what they hold means nothing until they are right."""
    if relaid := mend_layout(patient):
        return relaid
    rules = (mend_keys, mend_uris, mend_fields, mend_links) if patient.parses else ()
    return next(filter(None, (patient.after(rule(patient)) for rule in rules)), None)
