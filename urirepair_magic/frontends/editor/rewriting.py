"""A run's flow as the text of a cell, with the flags and the comments that the person typed."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import yaml

from urirepair_magic.core.document.dump import dump, to_yaml
from urirepair_magic.core.document.flow import Flow, Step
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import UsageError
from urirepair_magic.core.document.references import links
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.document.sql import SQL_COMMENT, SQL_TEXT
from urirepair_magic.core.fixes.places import root_of, step_places
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.redaction import MASK
from urirepair_magic.frontends.editor.cell import FlowCell
from urirepair_magic.frontends.options import read_line, with_flags
from urirepair_magic.packs import traits_of

_KEPT_FLAGS = ("out", "var", "connect", "deny", "jobs", "cache", "model", "base_url", "budget")
"""Those that a flow may need in order to run again as it did."""
_LONGEST_VALUE = 1000


def cell_text(run: Run, *, execute: bool, repeats: bool = False) -> str:
    """Raises `UsageError` for a flow that cannot be kept.

    With `repeats`, as for any run of another process, the line gives the values and the settings that the run had.
    A comment on it names what no flag can give.
    """
    kept, origin = run.to_yaml(), run.live.origin
    cell = origin.cell._replace(body=_repaired(origin.cell.body, run)) if origin else FlowCell("%%flow", "", kept)
    names = (*_KEPT_FLAGS, "allow") if origin else _KEPT_FLAGS  # The kept flow has its grants in it.
    wanted = {"execute": execute or None, **_merged(run.live.flags, names)}
    if run.live.flows and not repeats:
        return cell._replace(line=with_flags(cell.line, wanted)).text
    variables, needs = _variable_flags(run)
    settings, more_needs = _setting_flags(run)
    needs += ["the flows of its earlier rounds"] * any(attempt.has("goal_not_met") for attempt in run.attempts)
    line = with_flags(cell.line, {**wanted, "var": variables, **settings})
    comment = f"  # To repeat the run, it also needs {'; '.join(needs + more_needs)}" if needs or more_needs else ""
    return cell._replace(line=line.removesuffix(comment) + comment).text


def _variable_flags(run: Run) -> tuple[list[str], list[str]]:
    """The values of `--var`, and words for the variables whose values cannot be written there."""
    flags, inputs = run.flags, run.flow.get("inputs") or {}
    values = {**flags.variables, **{name: json.loads(text) for name, text in flags.values_read.items()}}
    given, unknown = [], []
    references = (link for step in load(run.flow).steps for link in links(step))
    for name in dict.fromkeys(link.path[0] for link in references if link.source == "vars" and link.path):
        if name in inputs and name not in flags.passed:  # It had its default.
            continue
        if name in values and (spelt := _spelt(name, values[name])):
            given.append(spelt)
        else:
            unknown.append(name)
            given += [name] * (name in flags.passed)  # Or an input's default would stand in for it.
    return given, [f"the same {', '.join(unknown)}"] if unknown else []


def _spelt(name: str, value: Any) -> str | None:
    """A `NAME=VALUE` that is read back as exactly this value, if there is a short one. JSON is read as JSON."""
    is_word = type(value) is str and value[:1].isalpha() and value.strip() not in ("true", "false", "null")
    for text in [value, json.dumps(value)] if is_word else [json.dumps(value)]:
        spelt = f"{name}={text}"
        with suppress(UsageError):
            is_plain = text.isprintable() and len(text) <= _LONGEST_VALUE
            if is_plain and read_line(with_flags("", {"var": [spelt]}), "run").var == (spelt,):
                return spelt
    return None


def _setting_flags(run: Run) -> tuple[dict[str, Any], list[str]]:
    """The other flags, and words for the settings that have none. A model matters only to a step that asks one."""
    flags = run.flags
    uris = (step.get(key, "") for step in run.flow["steps"] for key in ("uri", "fallback"))
    asks_model = any(uri.startswith("llm://") for uri in uris)
    settings = flags.settings if asks_model else {"cache": flags.settings.get("cache")}
    budget = flags.last_budget if flags.budget is None else flags.budget
    wanted = {
        "connect": [source for source in flags.sources if MASK not in source],
        "deny": list(run.rights.deny),
        "jobs": flags.jobs and str(flags.jobs),
        **{name: getattr(flags, name) or settings.get(name) for name in ("cache", "model", "base_url")},
        "budget": None if budget is None else f"{budget:.12g}",
    }
    needs = [f"--connect {source}" for source in flags.sources if MASK in source]
    if options := settings.get("model_options"):
        needs.append(f"model_options = {json.dumps(options, ensure_ascii=False)}")
    return {name: value for name, value in wanted.items() if value}, needs


def _merged(lines: Iterable[Mapping[str, Any]], names: Iterable[str]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for flags in lines:
        for name in names:
            if value := flags.get(name):
                merged[name] = [*merged.get(name, ()), *value] if isinstance(value, list) else value
    return merged


def _repaired(body: str, run: Run) -> str:
    last = next(attempt for attempt in reversed(run.attempts) if attempt.yaml)
    old, new = load(body), load(run.live.flows[last.attempt].text)
    if new.text == old.text:
        return body
    comments = _comments(old.text)
    if run.authored and set(comments) <= set(_comments(new.text)):  # Fixes are small edits to the text itself.
        return new.text.rstrip("\n")
    # What a plan allows grants nothing, so it must not gain a person's rights in a cell.
    allow = old.allow if old.steps else None if run.grants is None else tuple(run.grants)
    new = replace(new, allow=allow, registry=old.registry, task=old.task or new.task)
    spliced = _spliced(old, new)
    if _content(load(spliced)) == _content(new):
        return spliced
    by_id = {step.id: step for step in new.steps}
    lost = [line for step in old.steps for line in _lost_remarks(step, by_id.get(step.id))]
    return "\n".join([*comments, *lost, dump(new)]).rstrip("\n")


def _spliced(old: Flow, new: Flow) -> str:
    """The old text with the new steps. One that is the same stays as typed, and any other keeps its comments."""
    places = step_places(root_of(old.text)) if old.steps else []
    if not places or len(places) != len(old.steps):
        return ""
    lines = old.text.rstrip("\n").split("\n")
    ends = [old.text.count("\n", 0, place.span[1]) + 1 for place in places]
    first = old.text.count("\n", 0, places[0].span[0])
    indent = lines[first].removesuffix(lines[first].lstrip())
    while first and lines[first - 1].startswith(f"{indent}#"):
        first -= 1
    blocks = {
        step.id: (step, "\n".join(lines[start:end]))
        for step, start, end in zip(old.steps, [first, *ends], ends, strict=False)
    }
    written = []
    for step in new.steps:
        before, block = blocks.pop(step.id, (None, ""))
        if before is None or _step_content(before) != _step_content(step):
            text = textwrap.dedent(_step_content(step).partition("\n")[2]).rstrip("\n")
            block = textwrap.indent("\n".join([*_comments(block), *_lost_remarks(before, step), text]), indent)
        written.append(block)
    orphans = [indent + line for step, block in blocks.values() for line in (*_comments(block), *_lost_remarks(step))]
    return "\n".join([*lines[:first], *written, *orphans, *lines[ends[-1] :]])


def _lost_remarks(before: Step | None, after: Step | None = None) -> list[str]:
    """As comments, the keys with no effect and the remarks in SQL that a planner has dropped."""

    def remarks(step: Step | None) -> list[str]:
        if step is None:
            return []
        comments = re.findall(f"{SQL_TEXT}|({SQL_COMMENT})", str(step.payload.get(traits_of(step.uri).sql_field, "")))
        idle_keys = to_yaml(dict(step.extra)) if step.extra else ""
        return [line for text in (idle_keys, *comments) for line in text.splitlines()]

    return [f"# {remark}" for remark in remarks(before) if remark not in remarks(after)]


def _step_content(step: Step) -> str:
    return dump(Flow(steps=(step,)))


def _content(flow: Flow) -> Any:
    return flow.problems, flow.allow, untyped(flow.inputs), [_step_content(step) for step in flow.steps]


def _comments(text: str) -> list[str]:
    """A `#` inside a value, such as a channel's name or a line of SQL, starts none."""
    values = list(_scalar_spans(text))
    found = []
    for mark in re.finditer(r"(?<!\S)#(?=(.*))", text):
        if not any(start <= mark.start() < end for start, end in values):
            found.append(f"#{mark[1]}")
            values.append((mark.start(), mark.end(1)))
    return found


def _scalar_spans(text: str) -> Iterator[tuple[int, int]]:
    """As far as the text can be read."""
    with suppress(yaml.YAMLError):
        for token in yaml.scan(text):
            if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
                start = token.start_mark.index
                yield text.find("\n", start) if token.style in ("|", ">") else start, token.end_mark.index
