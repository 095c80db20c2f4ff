"""The whole-flow check. It works out routes, types, references and order, or reports every problem at once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from numbers import Number
from typing import Any

from urirepair_magic.core.document.conditions import parse_condition
from urirepair_magic.core.document.flow import INSIDE, KINDS, Flow, Step, running_order
from urirepair_magic.core.document.garbage import collector_paused
from urirepair_magic.core.document.keys import near_key
from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.document.references import (
    SUFFIX,
    PathError,
    Reference,
    Sweep,
    links,
)
from urirepair_magic.core.document.scalars import parts_of, untyped
from urirepair_magic.core.document.spelling import MOST_HINTS, near_matches
from urirepair_magic.core.records.values import brief, to_json
from urirepair_magic.core.routes.arguments import build
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.payload import Link, Payload
from urirepair_magic.core.routes.reference_check import ReferenceCheck
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.routes.space import Policy
from urirepair_magic.core.routes.variables import Variables

_SLOT = re.compile(r"\$?\{\{? *([^\W\d][\w.]*) *\}\}?")
_TO_FILL = "For the value alone, write {name}_from. To put it in a text, fill that in a format_text step first."
_FOR_ROWS = " For a table's rows, use the route map_rows with no for_each, and write {column} in its prompt."


@dataclass
class CheckedStep:
    step: Step
    route: Route
    payload: Payload
    fallback: tuple[Route, Payload] | None
    for_each: Sweep | None
    inputs: list[Reference]
    """The references in the payload."""
    needs: list[str]
    """The steps that must succeed first."""
    conditions: list[Reference]
    """The references in its `when`."""
    in_step_with: list[str]
    """The steps with the same `for_each` that must have succeeded for an item, before this one gets it."""

    def __post_init__(self) -> None:
        self.id = self.step.id
        route, fallback = self.route, self.fallback[0] if self.fallback else self.route
        self.runs_once = route.runs_once or fallback.runs_once
        self.changes_things = route.changes_things or fallback.changes_things
        self.is_query = route.is_query and fallback.is_query
        self.is_assertion = route.is_assertion or self.step.kind == "assertion"
        self.code_field = route.code_field or fallback.code_field
        self.references = [*self.inputs, *(self.for_each.references if self.for_each else ()), *self.conditions]
        self.after = [*self.needs, self.step.degrade] if self.step.degrade else self.needs
        """The steps that must have been tried first."""
        self.may_give_handle = False
        """Whether no step needs its result as a frame."""

    @property
    def outside_fields(self) -> list[str]:
        """Those of its fields that name a file or a database to read, whose content is in no payload."""
        return [name for name in (*self.route.reads_files, self.route.database_field) if name in self.payload.fields]

    @property
    def linked_fields(self) -> tuple[str, ...]:
        """Those that a reference fills, in whole or in part."""
        return tuple(link.field.partition(".")[0] for link in self.payload.links)

    @property
    def routes(self) -> list[Route]:
        return [self.route, self.fallback[0]] if self.fallback else [self.route]


@dataclass(frozen=True)
class CheckedFlow:
    flow: Flow
    steps: list[CheckedStep]
    """The steps, in running order."""
    warnings: list[Problem]
    variables: Variables
    """The variables, with the flow's inputs among them."""

    def to_dict(self) -> dict[str, Any]:
        """The flow, in its written order, with its URIs resolved and its scalars typed."""
        checked = {step.id: step for step in self.steps}
        steps = []
        for step in self.flow.steps:
            data = step.to_dict()
            data["uri"], data["payload"] = checked[step.id].route.uri, checked[step.id].payload.written
            steps.append(untyped(data) if step.extra or step.for_each else data)
        return {**untyped(replace(self.flow, steps=()).to_dict()), "steps": steps}


def check(flow: Flow, policy: Policy, variables: Variables) -> CheckedFlow:
    """The checked flow, or `ProblemError` with every problem. A missing grant is none: see `Policy.grants`."""
    checked, problems = check_each(flow, policy, variables)
    if problems:
        raise ProblemError(*problems)
    return checked


@collector_paused()
def check_each(flow: Flow, policy: Policy, variables: Variables) -> tuple[CheckedFlow, list[Problem]]:
    """The steps that pass, and the problems of the rest."""
    checker = _Checker(flow, policy, variables)
    steps = [checked for step in flow.steps if (checked := checker.step(step))]
    ordered = checker.order(steps)
    checker.problems += [*_misspelt_inputs(flow, variables), *_shadowed_inputs(flow, variables)]
    problems = sorted(dict.fromkeys(checker.problems), key=lambda problem: problem.line or 0)
    faulty = {problem.step for problem in problems}
    sound = [checked for checked in ordered if checked.id not in faulty]
    _allow_handles(sound)
    return CheckedFlow(flow, sound, checker.warnings, checker.variables), problems


def _allow_handles(steps: list[CheckedStep]) -> None:
    """Mark each step whose result is read only whole, and only by routes that take handles."""
    if not any(step.route.lazy_field for step in steps):
        return
    takers, others = set[str](), set[str | None]()
    for step in steps:
        takes = all(route.takes_handles for route in step.routes)
        whole = [link.references for link in step.payload.links if takes and "." not in link.field]
        handles = [name for name in whole if isinstance(name, Reference) and name.path in ((), ("result",))]
        takers |= {name.source for name in handles}
        others |= {name.source for name in Counter(step.references) - Counter(handles)} | {step.step.degrade}
    for step in steps:
        step.may_give_handle = bool(step.route.lazy_field) and step.id in takers - others and not step.for_each


class _Checker:
    def __init__(self, flow: Flow, policy: Policy, variables: Variables) -> None:
        self.problems = list(flow.problems)
        self.warnings: list[Problem] = []
        self._policy, self.variables = policy, variables.with_inputs(flow.inputs)
        self._steps = {step.id: step for step in flow.steps}
        defaults = {name: value for name, value in flow.inputs.items() if not variables.is_passed(name)}
        self._references = ReferenceCheck(self._steps, policy.space, self.variables, defaults)

    def step(self, step: Step) -> CheckedStep | None:
        if step.flow and not self.problems:
            self._report(step, "shape", "flow", "An inner flow cannot be used here.", "Write its steps out.")
        route = self._route(step, step.uri, None) if step.uri else None
        fallback = self._route(step, step.fallback, "fallback") if step.fallback else None
        for name in step.depends_on:
            self._named_step(step, "depends_on", name)
        if step.degrade:
            self._named_step(step, "degrade", step.degrade)
        # Under a misspelt `payload`, every field would seem to be missing.
        if route is None or (step.extra and any(near_key(key, ("payload",)) for key in step.extra)):
            return None
        payload = self._payload(step, route)
        # A chart's `kind` is not the step's own.
        strays = [*step.extra, *["kind"] * (step.kind not in (None, *KINDS))]
        for key in strays:
            if (name := key.removesuffix(SUFFIX)) in route.input_schema["properties"] and name not in payload.fields:
                self._forget_condition(step, key)
                self._report(step, "shape", key, f"The field {key!r} is outside the payload.", "Move it into payload.")
        inputs = [reference for link in payload.links for reference in _references(link)]
        for_each = self._sweep(step)
        conditions = [Reference(text) for text in parse_condition(step.when).references] if step.when else []
        for reference in conditions:
            self._reference(step, "when", reference)
        references = [*inputs, *(for_each.references if for_each else ()), *conditions]
        sources = [reference.source for reference in references if reference.source in self._steps]
        needs = list(dict.fromkeys([*sources, *step.depends_on]))
        second = (fallback, self._payload(step, fallback)) if fallback else None
        in_step_with = self._in_step_with(step, references) if for_each else []
        return CheckedStep(step, route, payload, second, for_each, inputs, needs, conditions, in_step_with)

    def _sweep(self, step: Step) -> Sweep | None:
        if not step.for_each:
            for key in (key for key in ("limit", "flatten") if getattr(step, key)):
                self._report(step, "shape", key, f"{key} needs for_each.", f"A route's own {key} goes in the payload.")
            return None
        sweep, outside = Sweep(step.for_each), step._replace(for_each=None)
        for reference in sweep.references:
            self._reference(outside, "for_each", reference)
        listed = (value for values in sweep.lists.values() if isinstance(values, list) for value in values)
        if text := next((text for text in listed if self._reads_as_reference(text, outside)), None):
            message = f"A plain list holds no references, so {text!r} would be an item as it is written."
            self._report(step, "bad_reference", "for_each", message, "Gather the values in a step or a variable.")
        return sweep

    def _in_step_with(self, step: Step, references: list[Reference]) -> list[str]:
        """The steps whose results this one reads item by item, and those of its own inner flow that it waits for."""
        read = [reference.source for reference in references if self._references.is_by_item(reference)]
        siblings = [name for name in step.depends_on if name.partition(INSIDE)[0] == step.id.partition(INSIDE)[0]]
        return list(dict.fromkeys([*read, *(name for name in siblings if self._references.has_same_items(step, name))]))

    def _report(self, step: Step, code: str, field: str | None, message: str, hint: str | None) -> None:
        self.problems.append(step.problem(code, message, hint, field=field))

    def _named_step(self, step: Step, key: str, name: str) -> None:
        if name not in self._steps:
            self._report(step, "bad_reference", key, f"There is no step {name!r}.", self._references.hint(step, name))

    def _forget_condition(self, step: Step, key: str) -> None:
        """A key like `skip` is no condition where the route has a field of that name."""
        condition = ("condition", step.id, key)
        self.problems = [
            problem for problem in self.problems if (problem.kind, problem.step, problem.field) != condition
        ]

    def _route(self, step: Step, uri: str, field: str | None) -> Route | None:
        route = self._policy.space.find(uri)
        if route is None:
            known = [other.uri for other in self._policy.visible()] if len(self.problems) < MOST_HINTS else []
            scheme = uri.partition("://")[0] + "://"
            of_scheme = [other for other in known if other.startswith(scheme)]
            hint = "If it is yours, run its cell or --connect it. %routes lists the rest."
            if near := near_matches(uri, of_scheme, 0.7) or near_matches(uri, known, 0.87):
                hint = f"Did you mean {near[0]}?"
            self._report(step, "unknown_route", field, f"There is no route {uri}.", hint)
        elif route.rivals:
            message = f"{route.uri} is offered by {' and '.join(route.rivals[:5])}."
            hint = f"Give the one that is meant a name of its own, as in: chosen = {route.rivals[0]}"
            self._report(step, "unknown_route", field, message, hint)
        elif self._policy.denies(route):
            self._report(
                step, "denied", field, f"{route.uri} is denied.", "Use another route, or start anew without the --deny."
            )
        return route

    def _payload(self, step: Step, route: Route) -> Payload:
        payload = Payload(step, route, self._steps)
        self.problems += payload.problems
        self.warnings += payload.warnings
        for link in payload.links:
            for reference in _references(link):
                self._reference(step, link.field, reference, link if reference is link.references else None)
        for name, text in payload.fields.items():
            if self._reads_as_reference(text, step):
                hint = f"To pass what it names, write {name}{SUFFIX}: {text}"
                self.warnings.append(step.problem("literal", f"{name} is sent as the text {text!r}.", hint, field=name))
            elif slot := self._unfilled_slot(name, text, step, route):
                message = f"A flow has no templates, so {slot} would be sent as it stands."
                hint = _TO_FILL.format(name=name) + _FOR_ROWS * (route.asks_model and bool(step.for_each))
                self._report(step, "invalid_value", name, message, hint)
        if route.code_faults and isinstance(code := payload.fields.get(route.code_field or ""), str):
            given = payload.fields.keys() - {route.code_field}
            for fault in route.code_faults(code, given, self.variables.names(), self._steps.keys() - {step.id}):
                self.problems.append(
                    step.problem(fault.code, fault.message, fault.hint, field=fault.field, within=fault.line)
                )
        if not payload.problems:
            linked = {link.field.split(".")[0] for link in payload.links}
            try:
                build(route, {name: value for name, value in payload.fields.items() if name not in linked})
            except StepError as error:
                self._report(step, error.code, error.field, error.message, error.hint)
        return payload

    def _unfilled_slot(self, field: str, text: Any, step: Step, route: Route) -> str | None:
        """Braces around a reference, in a field that nothing fills. Each item of a model's step makes any name one."""
        is_filled = field in (route.template_field, route.code_field, route.sql_field)
        if isinstance(text, dict | list):
            text = " ".join(part for part in parts_of(text) if type(part) is str)
        if type(text) is not str or "{" not in text or is_filled:
            return None
        takes_any = route.asks_model and bool(step.for_each)
        for slot in _SLOT.finditer(text):
            source, dot, _ = slot[1].partition(".")
            if takes_any or (dot and source in self._steps) or self._reads_as_reference(slot[1], step):
                return slot[0]
        return None

    def _reads_as_reference(self, text: Any, step: Step) -> bool:
        if type(text) is not str:
            return False
        source, *path = text[:200].split(".")
        if source == "vars":
            return self.variables.reaches(tuple(path))
        return bool(step.for_each) if source == "item" else source in self._steps and path[:1] == ["result"]

    def _reference(self, step: Step, field: str, reference: Reference, link: Link | None = None) -> None:
        try:
            self._references.check(step, reference, link)
        except PathError as error:
            self._report(step, "bad_reference", field, *error.explain(reference))
        except StepError as error:
            code = "bad_reference" if error.code == "step_failed" else error.code
            self.problems.append(replace(step.problem(code, error.message, error.hint, field=field), kind=error.kind))

    def order(self, steps: list[CheckedStep]) -> list[CheckedStep]:
        """File order, with dependencies pulled forward. An inner flow's last step comes after all of its others."""
        inside: defaultdict[str, list[str]] = defaultdict(list)
        for checked in steps:
            name = checked.id
            if name in inside:
                checked.after = [*inside[name], *checked.after]
            if INSIDE in name:
                inside[name.rpartition(INSIDE)[0]].append(name)
        by_id = {checked.id: checked for checked in steps}
        names, rings = running_order({name: checked.after for name, checked in by_id.items()})
        for ring in rings:
            message = f"These steps wait for each other: {' → '.join([*ring[:20], ring[0]])}."
            self._report(by_id[ring[-1]].step, "cycle", None, message, f"Remove one depends_on or {SUFFIX} field.")
        return [by_id[name] for name in names]


def _misspelt_inputs(flow: Flow, variables: Variables) -> list[Problem]:
    """A variable that nothing reads, beside an input of nearly its name. The default would be used in silence."""
    defaults = [name for name in flow.inputs if INSIDE not in name and not variables.is_passed(name)]
    if not (defaults and variables):
        return []
    read = {link.path[0] for step in flow.steps for link in links(step) if link.source == "vars" and link.path}
    problems = []
    for name in variables:
        if name not in read and name not in flow.inputs and (near := near_matches(name, defaults, 0.8)):
            message = f"The variable {name!r} was passed, but the flow has no such input."
            problems.append(Problem(code="bad_reference", message=message, hint=f"Did you mean {near[0]}?"))
    return problems


def _shadowed_inputs(flow: Flow, variables: Variables) -> Iterator[Problem]:
    """An input beside a notebook's scalar of its name, such as one that papermill sets. Either may be meant."""
    for name, default in () if variables.is_limited else untyped(flow.inputs).items():
        value = variables.namespace.get(name)
        if isinstance(value, Number | str | date) and not variables.is_passed(name) and _differs(value, default):
            ours, theirs = (brief(to_json(one)) for one in (default, value))
            message = f"The input {name} is {ours}, but the notebook's {name} is {theirs}."
            hint = f"For the notebook's, add --var {name}. For the flow's, add --var {name}={ours}."
            yield Problem(code="invalid_value", message=message, hint=hint, kind="shadowed_input")


def _differs(value: Any, default: Any) -> bool:
    return not (value == default or to_json(value) == default)


def _references(link: Link) -> list[Reference]:
    return link.references if isinstance(link.references, list) else [link.references]
