"""May this code run? Only if the person wrote it or approved it, or has set `trust_code` for this call.

What they wrote or approved is a list of fingerprints, in `Approval.code`. A fingerprint covers the text of the code and
all that a planner can choose of what it is given, since code may run a text that it gets.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from urirepair_magic.core.document.flow import Flow, Step, reachable
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.references import SUFFIX, PathError, Reference, links, rewrite
from urirepair_magic.core.document.scalars import parts_of, untyped
from urirepair_magic.core.execution.approval import Gate
from urirepair_magic.core.execution.context import Context, Report
from urirepair_magic.core.execution.inputs import Inputs
from urirepair_magic.core.execution.task import Call
from urirepair_magic.core.records.approval import Code
from urirepair_magic.core.redaction import Redactor
from urirepair_magic.core.routes.arguments import conform, follow_link, leads_nowhere
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.parameters import OBJECT
from urirepair_magic.core.routes.payload import Link
from urirepair_magic.core.routes.space import ActionSpace

_ACTS = re.compile(
    r"""\b(eval|exec|open|getattr|__\w+__|os|subprocess)\b|\.query\((?!("[^"]*"|'[^']*')\))"""
    r"|\b(to_(?!dict|list|numpy|frame|datetime|timedelta|period|numeric)|tofile|dump|write|sink|save|execute)"
    r"|\b(read_|scan_|load|fetch_|fromfile|genfromtxt|memmap|imread|imsave|mmread|mmwrite|Excel[FW]|HDFStore)"
)
"""The ways in which the modules below, and Python's builtins, run a text or reach a file or an address."""
_COMPUTING = {
    *("collections", "datetime", "decimal", "functools", "itertools", "json", "math", "re", "statistics"),
    *("matplotlib", "numpy", "pandas", "polars", "scipy", "seaborn", "sklearn", "statsmodels"),
}
"""Code that imports any other module may delete a file or send a message for each row that it is given."""
_RIGHTS = "It runs with your rights, and there is no sandbox: it can read, change and send whatever you can."
_HINT = "Read it, and approve it if it is right. With --trust-code, such code runs unasked."
_HOLDS_SECRET = "This code cannot be shown whole for approval, as its step spells out a password or a key."


class Fingerprints:
    """Those of one flow, which need not have passed the check. `chosen` has the variables that a planner has set."""

    def __init__(self, flow: Flow, space: ActionSpace, chosen: Mapping[str, Any]) -> None:
        self._steps, self._space = {step.id: step for step in flow.steps}, space
        self._chosen = {**flow.inputs, **chosen}

    def of(self, step: Step, text: str) -> str:
        field, own = code_field(step, self._space), self._counted(step, self._takes_any_table(step, text))
        fields = {key: value for key, value in own.payload.items() if key != field}
        parts = [text.rstrip(), fields, own.for_each, self.sources(step, text)]
        return hashlib.sha256(json.dumps(untyped(parts), sort_keys=True, default=repr).encode()).hexdigest()

    def sources(self, step: Step, text: str) -> dict[str, Any]:
        """By name, the steps and the flow's own values from which a text could reach this code."""
        takes_any_table = self._takes_any_table(step, text)

        def read_by(name: str) -> list[Reference]:
            return [*links(self._counted(self._steps[name], takes_any_table))]

        names = reachable([step.id], lambda name: self._steps.keys() & (link.source for link in read_by(name)))
        steps = {name: self._counted(self._steps[name], takes_any_table) for name in sorted(names - {step.id})}
        variables = {link.path[0] for name in names for link in read_by(name) if link.source == "vars" and link.path}
        values = {f"vars.{name}": self._chosen[name] for name in sorted(variables & self._chosen.keys())}
        return dict(untyped({name: one.to_dict() for name, one in steps.items()} | values))

    def _takes_any_table(self, step: Step, text: str) -> bool:
        """If code only computes, its SQL can be mended. But a variable that it is given may be a function that acts."""
        return all(link.source != "vars" for link in links(step)) and _only_computes(text)

    def _counted(self, step: Step, takes_any_table: bool) -> Step:
        """The part of a step that counts for a fingerprint."""

        def counted(name: str) -> str:
            return "(a result)" if takes_any_table and self._is_no_text(Reference(name)) else name

        return rewrite(Step(step.id, step.uri, step.payload, for_each=step.for_each), counted)

    def _is_no_text(self, reference: Reference) -> bool:
        """Whether it names a whole table, or the result of code, which is approved by itself."""
        source = self._steps.get(reference.source)
        route = source and self._space.find(source.uri)
        if not route:
            return False
        is_table = (route.output_schema or {}).get(OBJECT) == "DataFrame" and reference.path in ((), ("result",))
        return is_table or bool(route.code_field)


def _only_computes(text: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    is_plain = all(module.partition(".")[0] in _COMPUTING for module in modules)
    return is_plain and not _ACTS.search(text)


def code_field(step: Step, space: ActionSpace) -> str | None:
    routes = filter(None, (space.find(uri) for uri in (step.uri, step.fallback) if uri))
    return next((route.code_field for route in routes if route.code_field), None)


def persons_code(flow: Flow, space: ActionSpace, redact: Redactor, typed: str | None = None) -> Code:
    """The code that a person's flow spells out. If `flow` is a fix of the flow `typed`, only what they typed there."""
    fingerprints = Fingerprints(flow, space, {})
    texts = ((step, step.payload.get(code_field(step, space) or "")) for step in flow.steps)
    return {
        fingerprints.of(step, text): {"step": step.id, "text": redact(str(text))}
        for step, text in texts
        if isinstance(text, str) and (typed is None or _was_typed(text, typed))
    }


def _was_typed(text: str, typed: str) -> bool:
    """Whether it is a value of that flow or, as the YAML may have been faulty, the whole rest of a line."""
    values = parts_of([[step.payload, dict(step.extra)] for step in load(typed).steps])
    return text in values or f": {text}\n" in f"{typed}\n"


class CodeGate:
    """For one attempt: says which code may run, and adds the rest to what `gate` asks."""

    def __init__(self, flow: CheckedFlow, context: Context, inputs: Inputs, report: Report, gate: Gate) -> None:
        self._flow, self._context, self._inputs, self._report = flow, context, inputs, report
        self._fingerprints = Fingerprints(flow.flow, context.policy.space, context.chosen_by_planner)
        self._gate = gate

    @property
    def waits(self) -> bool:
        """Whether any code that the flow spells out may not run, even in a step that would be skipped."""
        return any(self._unapproved(step, [text]) for step, text in self._written())

    def ask_about_written(self) -> None:
        for step, text in self._written():
            try:
                self._ask(step, self._unapproved(step, [text]))
            except StepError as error:
                self._report.failure(step.step, error)

    def lets_run(self, step: CheckedStep, calls: Iterable[Call]) -> bool:
        """Whether the very texts of these calls may run. If not, they are asked about. Raises `StepError`."""
        unapproved = self._unapproved(step, dict.fromkeys(map(self._text, calls)))
        self._ask(step, unapproved)
        return not unapproved

    def _written(self) -> Iterator[tuple[CheckedStep, str]]:
        texts = ((step, step.payload.fields.get(step.code_field or "")) for step in self._flow.steps)
        return ((step, text) for step, text in texts if isinstance(text, str))

    def _text(self, call: Call) -> str:
        written = call.step.payload.fields[str(call.step.code_field)]
        if not isinstance(written, Link):
            return str(written)
        try:
            found = follow_link(written, lambda reference: self._inputs.find(reference, call.item, call.index))
        except PathError as error:
            raise leads_nowhere(error, str(written.references), written.field) from None
        return str(conform(found, written))

    def _unapproved(self, step: CheckedStep, texts: Iterable[str]) -> dict[str, str]:
        """The texts that may not run, by their fingerprints."""
        if self._context.settings.trust_code:
            return {}
        named = {self._fingerprints.of(step.step, text): text for text in texts}
        return {name: text for name, text in named.items() if name not in self._context.approved_code}

    def _ask(self, step: CheckedStep, texts: Mapping[str, str]) -> None:
        field, uri = str(step.code_field), next(route.uri for route in step.routes if route.code_field)
        others = {key: value for key, value in step.payload.written.items() if key not in (field, field + SUFFIX)}
        for fingerprint, text in texts.items():
            effect: dict[str, Any] = {"step": step.id, "uri": uri, "payload": {field: text, **others}}
            if step.for_each:
                effect["for_each"] = str(step.for_each)
            if sources := self._fingerprints.sources(step.step, text):
                effect["values"] = sources
            if self._context.redact(effect) != effect:  # A mask could hide any code.
                raise StepError(_HOLDS_SECRET, "Pass that as a variable.", field, "invalid_code")
            before = self._before(step, text)
            if before is None:
                opening = "You did not write this code."
            elif before.rstrip() == text.rstrip():
                opening = "What this code is given has changed."
            else:
                opening, effect["before"] = "This code has been changed.", before
            problem = step.step.problem("needs_approval", f"{opening} {_RIGHTS}", _HINT, field=field)
            if problem not in self._report.problems:
                self._report.problems.append(problem)
            self._gate.ask_about_code({fingerprint: {"step": step.id, "text": text}}, effect)

    def _before(self, step: CheckedStep, text: str) -> str | None:
        """The approved text that this one follows: itself, its step's last, or that of a step which is gone."""
        known = [*reversed(list(self._context.approved_code.values()))]
        same = (old for old in known if old["text"].rstrip() == text.rstrip())
        own = (old for old in known if old["step"] == step.id)
        kept = {written.rstrip() for _, written in self._written()}
        gone = (old for old in known if old["step"] not in self._report.steps and old["text"].rstrip() not in kept)
        return next((old["text"] for olds in (same, own, gone) for old in olds), None)
