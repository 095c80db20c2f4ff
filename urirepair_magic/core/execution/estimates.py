"""What the model's steps would cost, for a dry run or an approval. No model is asked."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path

from urirepair_magic.core.execution.context import Report
from urirepair_magic.core.execution.runner import Runner
from urirepair_magic.core.llm.steps import INVOCATION, Invocation
from urirepair_magic.core.records.values import to_json
from urirepair_magic.core.routes.check import CheckedFlow, CheckedStep
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import Workspace

_LARGEST_FILE = 100_000_000


def add_estimates(flow: CheckedFlow, runner: Runner, new_runner: Callable[[], Runner], files: Workspace) -> None:
    """Rows are counted in what `runner` has got so far, or else by a rehearsal of the built-in steps that give them."""
    report, rehearsal = runner.report, None
    for step in flow.steps:
        if not (step.route.estimate and report.steps[step.id].status == "planned"):
            continue
        before = list(_before(step, flow))
        if all(name in report.results for name in step.needs):
            _estimate(step, runner, [], report)
        elif all(_may_rehearse(query, files) for query in before):
            rehearsal = rehearsal or new_runner()
            _estimate(step, rehearsal, before, report)


def _estimate(step: CheckedStep, runner: Runner, before: list[CheckedStep], report: Report) -> None:
    with suppress(StepError, OSError):  # The step itself will say what is wrong.
        if (payloads := runner.payloads(step, before)) and step.route.estimate:
            context = copy_context()
            context.run(INVOCATION.set, Invocation(by_reference=step.linked_fields))  # They name its recording.
            estimate = context.run(step.route.estimate, payloads, step.for_each is not None)
            report.steps[step.id].estimate = estimate | {
                "prompt": to_json(estimate["prompt"], report.redact, size=4000)
            }


def _before(step: CheckedStep, flow: CheckedFlow) -> Iterator[CheckedStep]:
    needed = set(step.needs)
    for other in reversed(flow.steps):
        if other.id in needed:
            needed.update(other.needs)
    return (other for other in flow.steps if other.id in needed)


def _may_rehearse(step: CheckedStep, files: Workspace) -> bool:
    """Whether it only reads a file of a modest size, or queries or formats what it is given."""
    route, fields = step.route, step.payload.fields
    if step.fallback or not (route.foresee or route.template_field) or not step.is_query:
        return False
    if route.database_field in fields:
        return False
    try:
        paths: list[Path] = [files.readable(fields[name]) for name in route.reads_files]
        return all(path.is_file() and path.stat().st_size <= _LARGEST_FILE for path in paths)
    except (OSError, TypeError, KeyError):
        return False
