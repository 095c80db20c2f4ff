"""Planning cases, and what makes an answer right.

A case is `{id, source, goal, routes, gold, accept?}`, one a line. An answer is right when it makes exactly the gold's
calls, in any order, with the same values and the same wiring. `accept` lists, for each gold step, the values that each
field may have, where "" means that it may be left out. An empty gold means that no route fits.
"""

import json
import re
import sys

from urirepair_magic import Route

OMITTED = ""


def read_lines(path):
    try:
        lines = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {path} as JSON Lines: {error}")
    return lines or sys.exit(f"{path} is empty.")


def route_of(entry):
    """The cases only describe their routes, so they are planned as dry runs."""
    schemas = {"input_schema": entry["inputSchema"], "output_schema": entry.get("outputSchema")}
    return Route(entry["uri"], _never_called, description=entry["description"], **schemas)


def _never_called(**_):
    raise AssertionError("A dry run called a handler.")


def same(got, want):
    """Compare as BFCL does: strings ignore case, spaces and light punctuation; 1 equals 1.0."""
    if isinstance(got, str) and isinstance(want, str):
        return re.sub(r"[ ,./\-_*^'\"]", "", got).lower() == re.sub(r"[ ,./\-_*^'\"]", "", want).lower()
    if isinstance(got, list) and isinstance(want, list):
        return len(got) == len(want) and all(map(same, got, want))
    if isinstance(got, dict) and isinstance(want, dict):
        return got.keys() == want.keys() and all(same(got[key], want[key]) for key in want)
    return isinstance(got, bool) == isinstance(want, bool) and got == want


def accepted(got, choice):
    """In an `accept` entry, every mapping holds lists of choices, at any depth."""
    if isinstance(choice, dict) and isinstance(got, dict):
        return got.keys() <= choice.keys() and all(
            any(accepted(got[key], one) for one in many) if key in got else OMITTED in many
            for key, many in ((key, v if isinstance(v, list) else [v]) for key, v in choice.items())
        )
    if isinstance(choice, list) and isinstance(got, list):
        return len(got) == len(choice) and all(map(accepted, got, choice))
    return same(got, choice)


def wired(step, steps, fields, seen=()):
    """The step's payload, each reference replaced by the call and the field that it reads."""
    payload = {}
    for key, value in (step.get("payload") or {}).items():
        if key.endswith("_from") and key not in fields.get(step["uri"], ()) and isinstance(value, str):
            source, *path = re.sub(r"\[(\d+)\]", r".\1", value).split(".")
            if source in steps and source not in seen:
                key = key.removesuffix("_from")
                value = {
                    "uri": steps[source]["uri"],
                    "payload": wired(steps[source], steps, fields, (*seen, source)),
                    "path": path[1:] if path[:1] == ["result"] else path,
                }
        payload[key] = value
    return payload


def calls(steps, fields):
    by_id = {str(step.get("id")): step for step in steps}
    return [(step["uri"], wired(step, by_id, fields)) for step in steps]


def is_right(case, steps):
    fields = {route["uri"]: route["inputSchema"].get("properties", {}) for route in case["routes"]}
    gold, accept = calls(case["gold"], fields), case.get("accept")
    if isinstance(accept, dict):
        accept = [accept[step["id"]] for step in case["gold"]]

    def pair_off(index, left):
        if index == len(gold):
            return not left
        uri, want = gold[index]
        return any(
            got_uri == uri
            and (accepted(got, accept[index]) if accept else same(got, want))
            and pair_off(index + 1, left[:at] + left[at + 1 :])
            for at, (got_uri, got) in enumerate(left)
        )

    return len(steps) == len(gold) and pair_off(0, calls(steps, fields))
