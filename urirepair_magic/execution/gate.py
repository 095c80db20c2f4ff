"""The commands that only the user can release."""

from collections.abc import Container
from typing import Any

from urirepair_magic.document.problem import Problem
from urirepair_magic.execution.report import UNKNOWN_HINT
from urirepair_magic.execution.reuse import is_finished_command
from urirepair_magic.records.journal import Journal
from urirepair_magic.routes.check import CheckedFlow
from urirepair_magic.routes.policy import Policy


def waiting_effects(
    flow: CheckedFlow, policy: Policy, journal: Journal, also: Container[str | None] = ()
) -> tuple[list[dict[str, Any]], list[Problem]]:
    """Each command that lacks a grant or was never answered, as `{step, uri, payload}`, and why it waits."""
    unknown = {it.step for it in journal.unknown()}
    effects, problems = [], []
    for it in flow.steps:
        step = it.step
        ungranted = [route for route in it.routes if not policy.grants(route)]
        if ungranted and is_finished_command(it, journal):
            ungranted = []
        if step.id in unknown:
            problems.append(step.problem("outcome_unknown", "The command was sent, and no answer came.", UNKNOWN_HINT))
        for route in ungranted if step.id not in unknown else ():
            hint = f"Run %repair --approve, or add --allow '{route.uri}'."
            problems.append(step.problem("needs_approval", f"The command {route.uri} has no grant.", hint))
        for route in ungranted or ([it.route] if step.id in unknown or step.id in also else []):
            effect = {"step": step.id, "uri": route.uri, "payload": it.payload.written}
            effects.append({**effect, "for_each": str(it.for_each)} if it.for_each else effect)
    return effects, problems
