"""The whole-flow check. It settles routes, types, references and order, or reports every problem at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from urirepair_magic.document.flow import Flow, Step
from urirepair_magic.document.garbage import collector_paused
from urirepair_magic.document.keys import near_key
from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.document.references import SUFFIX, PathError, Reference, follow_result
from urirepair_magic.document.scalars import untyped
from urirepair_magic.document.spelling import near_matches, suggest
from urirepair_magic.routes.arguments import build, conform
from urirepair_magic.routes.outcome import StepError
from urirepair_magic.routes.payload import Link, Payload
from urirepair_magic.routes.policy import Policy
from urirepair_magic.routes.route import Route
from urirepair_magic.routes.schemas import is_scalar, result_schema, schema_child, types_of
from urirepair_magic.routes.variables import Variables

_MOST_HINTS = 30
"""Near matches are slow to find, and nobody reads a thousand of them."""
_LONGEST_PATH = 20


@dataclass
class CheckedStep:
    step: Step
    route: Route
    payload: Payload
    fallback: tuple[Route, Payload] | None
    for_each: Reference | None
    inputs: list[Reference]
    """The references in the payload."""
    needs: list[str]
    """The steps that must succeed first."""

    def __post_init__(self) -> None:
        route, fallback = self.route, self.fallback[0] if self.fallback else self.route
        self.runs_once = route.runs_once or fallback.runs_once
        self.changes_things = route.changes_things or fallback.changes_things
        self.is_query = route.is_query and fallback.is_query
        self.is_assertion = route.is_assertion or self.step.kind == "assertion"
        self.references = [*self.inputs, self.for_each] if self.for_each else self.inputs
        self.after = [*self.needs, self.step.degrade] if self.step.degrade else self.needs
        """The steps that must have been tried first."""

    @property
    def routes(self) -> list[Route]:
        return [self.route, self.fallback[0]] if self.fallback else [self.route]


@dataclass(frozen=True)
class CheckedFlow:
    flow: Flow
    steps: list[CheckedStep]
    """In running order."""
    warnings: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        """The flow, in its written order, with its URIs resolved and its scalars typed."""
        checked = {step.step.id: step for step in self.steps}
        steps = []
        for step in self.flow.steps:
            data = step.to_dict()
            data["uri"], data["payload"] = checked[step.id].route.uri, checked[step.id].payload.written
            steps.append(untyped(data) if step.extra else data)
        return {**untyped(replace(self.flow, steps=()).to_dict()), "steps": steps}


@collector_paused()
def check(flow: Flow, policy: Policy, variables: Variables) -> CheckedFlow:
    """Raises `ProblemError`. A missing grant is not a problem here: see `Policy.grants`."""
    checker = _Checker(flow, policy, variables)
    steps = [checked for step in flow.steps if (checked := checker.step(step))]
    ordered = checker.order(steps)
    if checker.problems:
        raise ProblemError(*sorted(dict.fromkeys(checker.problems), key=lambda problem: problem.line or 0))
    return CheckedFlow(flow, ordered, checker.warnings)


class _Checker:
    def __init__(self, flow: Flow, policy: Policy, variables: Variables) -> None:
        self.problems = list(flow.problems)
        self.warnings: list[Problem] = []
        self._policy, self._variables = policy, variables
        self._steps = {step.id: step for step in flow.steps}
        self._found: dict[tuple[Route, bool, tuple[str, ...]], Any] = {}

    def step(self, step: Step) -> CheckedStep | None:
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
        for key in step.extra:
            if (name := key.removesuffix(SUFFIX)) in route.input_schema["properties"] and name not in payload.settled:
                self._forget_condition(step, key)
                self._report(step, "shape", key, f"The field {key!r} is outside the payload.", "Move it into payload.")
        inputs = [reference for link in payload.links for reference in _references(link)]
        if for_each := Reference(step.for_each) if step.for_each else None:
            self._reference(step._replace(for_each=None), "for_each", for_each)
        elif step.limit:
            self._report(step, "shape", "limit", "limit needs for_each.", "A route's own limit goes in the payload.")
        references = [*inputs, for_each] if for_each else inputs
        sources = [reference.source for reference in references if reference.source in self._steps]
        needs = list(dict.fromkeys([*sources, *step.depends_on]))
        second = (fallback, self._payload(step, fallback)) if fallback else None
        return CheckedStep(step, route, payload, second, for_each, inputs, needs)

    def _report(self, step: Step, code: str, field: str | None, message: str, hint: str | None) -> None:
        self.problems.append(step.problem(code, message, hint, field=field))

    def _named_step(self, step: Step, key: str, name: str) -> None:
        if name not in self._steps:
            self._report(step, "bad_reference", key, f"There is no step {name!r}.", self._other_steps(step, name))

    def _forget_condition(self, step: Step, key: str) -> None:
        """A key like `skip` is no condition where the route has a field of that name."""
        condition = ("condition", step.id, key)
        self.problems = [
            problem for problem in self.problems if (problem.kind, problem.step, problem.field) != condition
        ]

    def _other_steps(self, step: Step, name: str) -> str | None:
        if len(self.problems) > _MOST_HINTS:
            return None
        return suggest(name, [other for other in self._steps if other != step.id], "other steps")

    def _route(self, step: Step, uri: str, field: str | None) -> Route | None:
        route = self._policy.space.find(uri)
        if route is None:
            known = [other.uri for other in self._policy.visible()] if len(self.problems) < _MOST_HINTS else []
            scheme = uri.partition("://")[0] + "://"
            near = near_matches(uri, [other for other in known if other.startswith(scheme)], 0.7) or near_matches(
                uri, known, 0.87
            )
            hint = (
                f"Did you mean {near[0]}?"
                if near
                else "If it is yours, run its cell or --connect it. %routes lists the rest."
            )
            self._report(step, "unknown_route", field, f"There is no route {uri}.", hint)
        elif self._policy.denies(route):
            self._report(step, "denied", field, f"{route.uri} is denied.", "Use another route, or lift the --deny.")
        return route

    def _payload(self, step: Step, route: Route) -> Payload:
        payload = Payload(step, route, self._steps)
        self.problems += payload.problems
        for link in payload.links:
            for reference in _references(link):
                self._reference(step, link.field, reference, link if reference is link.references else None)
        for name, text in payload.settled.items():
            if type(text) is str and self._reads_as_reference(text, step):
                hint = f"To pass what it names, write {name}{SUFFIX}: {text}"
                self.warnings.append(step.problem("literal", f"{name} is sent as the text {text!r}.", hint, field=name))
        if route.builders and not payload.problems:
            linked = {link.field.split(".")[0] for link in payload.links}
            try:
                build(route, {name: value for name, value in payload.settled.items() if name not in linked})
            except StepError as error:
                self._report(step, error.code, error.field, error.message, error.hint)
        return payload

    def _reads_as_reference(self, text: str, step: Step) -> bool:
        source, *path = text[:200].split(".")
        if source == "vars":
            return self._variables.reaches(tuple(path))
        return bool(step.for_each) if source == "item" else source in self._steps and path[:1] == ["result"]

    def _reference(self, step: Step, field: str, reference: Reference, link: Link | None = None) -> None:
        try:
            if len(reference.path) > _LONGEST_PATH:
                raise StepError(f"A reference has at most {_LONGEST_PATH} parts.", code="limit")
            if reference.source == "vars":
                self._variable(reference, link)
            elif reference.source == "item":
                if not step.for_each:
                    raise StepError("item has a value only in the payload of a step with for_each.")
            elif source := self._steps.get(reference.source):
                self._result(source, reference, link)
            elif self._variables.reaches((reference.source,)):
                raise StepError(f"There is no step {reference.source!r}.", f"Did you mean vars.{reference}?")
            else:
                raise StepError(f"There is no step {reference.source!r}.", self._other_steps(step, reference.source))
        except PathError as error:
            self._report(step, "bad_reference", field, *error.explain(reference))
        except StepError as error:
            code = "bad_reference" if error.code == "step_failed" else error.code
            self.problems.append(replace(step.problem(code, error.message, error.hint, field=field), kind=error.kind))

    def _variable(self, reference: Reference, link: Link | None) -> None:
        if not self._variables.reaches(reference.path):
            name = ".".join(reference.path[:1])
            near = near_matches(name, self._variables.names(), 0.75)
            if not self._variables.is_limited:
                hint = (
                    f"Did you mean vars.{near[0]}?" if near else "Run the cell that defines it, or pass it with --var."
                )
                raise StepError(f"vars.{name} is not defined.", hint)
            hint = f"Did you mean vars.{near[0]}?" if near else "Define it, and pass it with --var or variables=."
            raise StepError(f"{reference} is not a variable that this flow may read.", hint)
        value = self._variables.read(reference)
        if link:
            conform(value, link, convert=False)

    def _result(self, source: Step, reference: Reference, link: Link | None) -> None:
        route = self._policy.space.find(source.uri)
        if route is None or not (schema := result_schema(source, route)):
            return
        place = route, bool(source.for_each), reference.path
        if place not in self._found:
            self._found[place] = follow_result(schema, reference.path, schema_child(route.output_schema or {}))
        found = self._found[place]
        if found is schema and link and "properties" in schema and is_scalar(types_of(link.options)):
            fields = ", ".join(f"{source.id}.result.{name}" for name in schema["properties"])
            message = f"{reference} is a whole mapping, and {link.field} takes one value."
            raise StepError(message, f"Pick from: {fields}.", kind="whole_result")

    def order(self, steps: list[CheckedStep]) -> list[CheckedStep]:
        """File order, with dependencies pulled forward. No recursion, as a chain may be 10,000 long."""
        waiting = {checked.step.id: checked for checked in steps}
        ordered: list[CheckedStep] = []
        for first in steps:
            path: dict[str, tuple[CheckedStep, Iterator[str]]] = {}
            if waiting.pop(first.step.id, None):
                path[first.step.id] = first, iter(first.after)
            while path:
                current, needs = path[next(reversed(path))]
                name = next(needs, None)
                if name is None:
                    ordered.append(path.popitem()[1][0])
                elif needed := waiting.pop(name, None):
                    path[name] = needed, iter(needed.after)
                elif name in path and len(self.problems) < _MOST_HINTS:
                    ring = [*list(path)[list(path).index(name) :][:20], name]
                    message = f"These steps wait for each other: {' → '.join(ring)}."
                    self._report(current.step, "cycle", None, message, f"Remove one depends_on or {SUFFIX} field.")
        return ordered


def _references(link: Link) -> list[Reference]:
    return link.references if isinstance(link.references, list) else [link.references]
