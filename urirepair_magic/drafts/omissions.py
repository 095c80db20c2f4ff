"""A draft is also valid once its faulty blocks are left out. That must not pass for having mended them."""

import re
from collections.abc import Iterator
from typing import Any

from urirepair_magic.document.problem import Problem
from urirepair_magic.drafts.draft import Draft


def unsound_blocks(calls: list[dict[str, Any]], draft: Draft) -> dict[str, bool]:
    """The blocks that these calls failed to add, or left as invalid commands: for each, if it was to be a log."""
    unsound = {}
    for call in calls:
        for skip in call["answer"].get("skipped_items", ()):
            if skip["operation_type"] == "add" and skip["block_id"] not in draft.blocks:
                unsound[skip["block_id"]] = bool(re.search(r"\blog", f"{skip['block_id']} {skip['reason']}"))
    for error in calls[-1]["answer"].get("validation_errors", ()) if calls else ():
        route = draft.catalog.find(error["block_type"])
        if route and not route.is_query:
            unsound[error["block_id"]] = route.uri.startswith("log://")
    return unsound


def omissions(rounds: list[dict[str, Any]], draft: Draft) -> Iterator[Problem]:
    """Each round's `unsound` blocks need as many that are mended or new. A log line stands in for nothing else."""
    routes = {it.id: draft.catalog.find(it.type) for it in draft.blocks.values()}
    logs = {name for name, it in routes.items() if it and it.uri.startswith("log://")}
    for state in rounds:
        unsound = state["unsound"]
        sound = {it["id"] for it in state["blocks"]} - unsound.keys()
        stand_ins = draft.blocks.keys() - sound - (set() if any(unsound.values()) else logs)
        if len(stand_ins) < len(unsound):
            name = next(it for it in unsound if it not in stand_ins)
            message = f"The workflow leaves out the block {name!r}, with nothing in its place."
            yield Problem(code="dropped_step", step=name, message=message, hint="Add it again, mended.")
            return
