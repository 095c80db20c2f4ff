"""What the verify and agent loops show a planner of each result, unless values are shared."""

from collections.abc import Mapping
from typing import Any

from urirepair_magic.execution.report import Report
from urirepair_magic.records.journal import Journal
from urirepair_magic.records.values import WITHHELD, is_table, outline
from urirepair_magic.routes.check import CheckedFlow, CheckedStep

_TABLES_AS_TEXT = (".csv", ".tsv", ".jsonl", ".ndjson")


def add_outlines(flow: CheckedFlow, report: Report, journal: Journal) -> None:
    """Our own routes only hand on what they are given, so a template cannot be made to show a table or a variable."""
    private = {"vars"}
    for step in flow.steps:
        name = step.step.id
        if name not in report.results:
            continue
        result = report.results[name]
        is_fed = any(reference.source in private for reference in step.references)
        is_handed_on = step.route.origin == "builtin" and not step.route.reads_files and is_fed
        if is_table(result):
            shown = outline(result, report.redact)
        elif is_handed_on or _reads_a_table_as_text(step, journal):
            shown = (
                dict.fromkeys(result, WITHHELD)
                if isinstance(result, dict) and step.route.output_schema and not step.for_each
                else WITHHELD
            )
        else:
            shown = outline(_without_items(result) if step.for_each and is_fed else result, report.redact)
        report.steps[name].outline = shown
        if is_handed_on or step.for_each and is_fed or shown != report.steps[name].preview:
            private.add(name)


def _reads_a_table_as_text(step: CheckedStep, journal: Journal) -> bool:
    if "path" not in step.route.reads_files:
        return False
    entries = [entry for (name, _), entry in journal.results.items() if name == step.step.id]
    return any(read.lower().endswith(_TABLES_AS_TEXT) for entry in entries for read in entry.reads or ())


def _without_items(results: Any) -> Any:
    if not isinstance(results, list):
        return results
    return [
        {**result, "item": WITHHELD} if isinstance(result, Mapping) and "item" in result else result
        for result in results
    ]
