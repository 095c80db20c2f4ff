"""The live check of a cell, as the JSON that the editor draws. It calls no handler, and connects and saves nothing."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

from urirepair_magic.core.document.garbage import collector_paused
from urirepair_magic.core.document.parse import tidy
from urirepair_magic.core.document.problem import ProblemError, UsageError
from urirepair_magic.core.fixes.candidate import Candidate
from urirepair_magic.core.loops.rights import with_authors
from urirepair_magic.core.routes.space import Policy
from urirepair_magic.frontends.commands import Command
from urirepair_magic.frontends.editor.cell import FlowCell, flow_cell
from urirepair_magic.frontends.editor.hovers import hovers
from urirepair_magic.frontends.editor.underlines import Underline, on_lines, underlines
from urirepair_magic.frontends.options import read_line
from urirepair_magic.workbench.engine import Engine

NOTHING_TO_SAY: dict[str, Any] = {"problems": [], "hovers": []}
MOST_CHARACTERS = 100_000
"""A longer cell would keep the kernel from the next one that is run."""


def report(source: str, engine: Engine, namespace: Mapping[str, Any]) -> dict[str, Any]:
    cell = flow_cell(source) or flow_cell(source, "evaluate") if len(source) <= MOST_CHARACTERS else None
    if cell is None:
        return NOTHING_TO_SAY
    is_flow = cell.magic.endswith("flow")
    try:
        options = read_line(cell.line, "run" if is_flow else "evaluate")
        if options.text:
            body = "The flow goes" if is_flow else "The cases go"
            raise UsageError(f"{options.text!r} is no flag. {body} on the lines below.")
        if not cell.body.strip():
            return NOTHING_TO_SAY
        command = Command(engine, replace(options, connect=()), namespace)
        return (_checked if is_flow else _checked_evaluation)(cell, command, options.connect)
    except UsageError as error:
        end = _units(cell.magic + cell.line)
        place = {"from": end - _units(cell.magic[cell.magic.rindex("%%") :] + cell.line), "to": end}
        return {"problems": [{**place, "severity": "error", "message": str(error), "fix": None}], "hovers": []}


@collector_paused()
def _checked(cell: FlowCell, command: Command, sources: tuple[str, ...]) -> dict[str, Any]:
    wiring = command.engine.wiring().as_connected()
    policy = wiring.policy()
    draft = Candidate(cell.body, policy, command.variables, wiring.inner_flows(policy.space).expand, may_guess=False)
    # The routes of a source that is not open yet are unknown, and not wrong.
    knows_all_routes = not draft.flow.registry and wiring.has_connected(sources)
    positions = _Positions(cell, draft.text)
    described = hovers(draft, Policy(policy.space, with_authors(policy.rights, draft.flow)))
    return {
        "problems": [_problem(found, positions) for found in underlines(draft, knows_all_routes=knows_all_routes)],
        "hovers": [{**positions.of(*hover.span), "title": hover.title, "lines": hover.lines} for hover in described],
    }


def _checked_evaluation(cell: FlowCell, command: Command, sources: tuple[str, ...]) -> dict[str, Any]:
    from urirepair_magic.workbench.evaluation.running import checked_design

    try:
        # The functions of a file that is not open yet are unknown, and not wrong.
        if all(command.engine.wiring().has_connected([one]) for one in sources):
            checked_design(cell.body, command.engine, command.request)
    except ProblemError as error:
        text = tidy(cell.body)
        positions = _Positions(cell, text)
        return {"problems": [_problem(found, positions) for found in on_lines(error.problems, text)], "hovers": []}
    return NOTHING_TO_SAY


def _problem(underline: Underline, positions: "_Positions") -> dict[str, Any]:
    changes = [
        {**positions.of(edit.start, edit.end), "insert": edit.text.replace("\n", f"\n{positions.indent}")}
        for edit in underline.edits
    ]
    return {
        **positions.of(*underline.span),
        "severity": "warning" if underline.is_warning else "error",
        "message": underline.problem.with_hint,
        "fix": {"label": underline.label, "changes": changes} if changes else None,
    }


class _Positions:
    """From places in the loaded text, which has the cell's lines but may have lost their indent, to the editor's."""

    def __init__(self, cell: FlowCell, text: str) -> None:
        self._lines, typed = text.split("\n"), cell.body.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        before_body = _units(cell.magic + cell.line)
        self._typed_ends = list(accumulate((_units(line) + 1 for line in typed), initial=before_body))[1:]
        pairs = zip(typed, self._lines, strict=False)
        self.indent = next((whole.removesuffix(line) for whole, line in pairs if line.strip()), "")

    def of(self, start: int, end: int) -> dict[str, int]:
        return {"from": self._position(start), "to": self._position(end)}

    def _position(self, index: int) -> int:
        row = min(bisect_right(self._starts, index), len(self._lines), len(self._typed_ends)) - 1
        return self._typed_ends[row] - _units(self._lines[row][index - self._starts[row] :])


def _units(text: str) -> int:
    """Its length in JavaScript, where an emoji counts twice."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
