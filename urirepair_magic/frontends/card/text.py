"""A run as plain text: the terminal's transcript, and the card's twin."""

import difflib
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from urirepair_magic.core.document.dump import dump
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.records.attempt import Attempt, StepRecord
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.values import is_table_preview
from urirepair_magic.frontends.card.answer import (
    answer_json,
    answer_step,
    code_of,
    code_waits,
    is_about_code,
    is_brief,
    sources,
)
from urirepair_magic.frontends.card.costs import dollars, estimate_words
from urirepair_magic.frontends.card.markup import counted, revealed, visible
from urirepair_magic.frontends.card.previews import table_text
from urirepair_magic.packs import traits_of

_MARKS = {"done": "✓", "reused": "↺", "planned": "·", "failed": "✗", "skipped": "–", "unknown": "?"}
_CORRECTING = {
    "notebook": "Press Review fields to confirm or correct them. Or write them into the files named, and run",
    "terminal": "To confirm or correct a field, write a line such as total: 12.5 into the file named, and run",
}
_MOST_LINES, _MOST_ROWS, _MOST_ATTEMPTS, _WIDTH, _MOST_CHARACTERS = 60, 30, 12, 300, 24_000
_MOST_REMARKS, _SCREEN_LINES = 5, 22


def headline(run: Run) -> str:
    after = f"after {counted(len(run.attempts), 'attempt')}"
    after += ", but unsure" if run.ok and run.needs_checking else ""
    if run.status == "planned":
        return f"ok {after} (a dry run: nothing was executed)"
    return f"{'ok' if run.ok else run.status.replace('_', ' ')} {after}"


def next_step(run: Run, place: str = "notebook") -> str | None:
    """What to type now. `place` is "notebook" or "terminal"."""
    if run.live.is_trial:
        return None
    go_on = f"%repair --run {run.name}" if run.status != "done" or run.doubtful_fields else ""
    if run.status == "done":
        return _worded_for(f"{_CORRECTING[place]} {go_on}", place) if run.doubtful_fields else None
    if run.status == "planned":
        advice = "To run it, add --execute" + (", and then approve it or add --allow." if run.effects else ".")
    elif run.waits:
        advice = "Read the code below. " * code_waits(run)
        advice += f"To execute exactly this plan, run %repair --approve {run.plan_name}"
        if run.can_assume_done:
            advice += f"\nTo go on without sending what may be done, run %repair --assume-done {run.plan_name}"
    elif run.can_assume_done:
        advice = f"To go on all the same, run %repair --assume-done {run.plan_name}"
    elif not run.has_sent and any(
        one.kind in ("condition", "shadowed_input") or one.code == "denied" for one in run.problems
    ):
        advice = ""
    elif run.frames and run.status != "interrupted" and not run.attempts[-1].stuck:
        advice = f"If the fault is in your function, fix it. Then run {go_on}"
    elif run.status == "interrupted" or run.attempts[-1].stuck:
        advice = f"To go on from here, run {go_on}" if run.attempts[-1].yaml or len(run.attempts) > 1 else ""
    else:
        is_untried = run.attempts[-1].by == "author" and not run.reason
        advice = f"To try a repair and go on, run {go_on}" if is_untried or run.has_sent else ""
    return _worded_for(advice, place) or None


def cautions(run: Run) -> list[tuple[str, str]]:
    """Why a card is amber, as labelled sentences. A remark is spelt out where its step is not the first thing seen."""
    is_out_of_view = answer_step(run) or is_brief(run)
    remarked = [step for step in run.steps if step.degraded and is_out_of_view][:_MOST_REMARKS]
    spelt_out = {f"the remark on step {step.id}": step.degraded for step in remarked}
    others = ", ".join(point for point in run.to_check if point not in spelt_out)[:_WIDTH]
    said = [("Unsure", run.unsure), ("To check", others)]
    said += [("To check", f"{remark} ({point})") for point, remark in spelt_out.items()]
    return [(label, text) for label, text in said if text]


def code_warning(effect: dict[str, Any], run: Run) -> list[str]:
    """The sentences that stand over code that is to be approved."""
    code = code_of(effect) or ""
    said = [f"This Python {'would need' if run.status == 'planned' else 'waits for'} your approval."]
    why = [problem.message for problem in (*run.problems, *run.warnings) if is_about_code(problem, effect)]
    said.append(why[0] if why else "It runs with your rights.")
    if revealed(code).count("⟨") > code.count("⟨"):
        said.append("It holds invisible characters, which are shown as ⟨U+…⟩.")
    return said


def fields_beside_code(effect: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in effect["payload"].items() if name != traits_of(effect["uri"]).code_field}


def versions(before: Attempt, after: Attempt) -> tuple[str, str]:
    """Two attempts' flows, to compare. Inner flows are written out unless the change is in the outer flow's text."""
    is_outer = before.inlined and after.inlined and before.yaml != after.yaml
    return (before.yaml, after.yaml) if is_outer else (before.whole_yaml, after.whole_yaml)


def diff(before: str, after: str) -> list[str]:
    """A unified diff, without its file names. A planner lays a flow out anew, and that alone is no change."""
    if len(before) + len(after) > _MOST_CHARACTERS:
        return unified(before, after)
    old, new = load(before), load(after)
    laid_out = [] if old.problems or new.problems else [unified(dump(old), dump(new))]
    return min([unified(before, after), *laid_out], key=lambda lines: sum(line[0] in "+-" for line in lines))


def unified(before: str, after: str) -> list[str]:
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=2))[2:]


def transcript(run: Run, place: str = "notebook") -> str:
    """An answer comes first, under the outcome. With no answer, what to do comes first, and the outcome last."""
    goal = [f"Goal: {run.goal}"] if run.goal else []
    outcome = f"{'✗' if not run.ok else '?' if run.needs_checking else '✓'} {headline(run)}"
    advice = (next_step(run, place) or "").splitlines()
    checks = [f"{label}: {text}" for label, text in cautions(run)]
    work = [_understood(run), _attempts(run, place), _printable(_ending(run, place))]
    if step := answer_step(run):
        answer = _printable(_capped(_answer(answer_json(run, step)), 2 * _MOST_LINES), width=_MOST_CHARACTERS)
        parts = [_printable([*goal, outcome, *checks, *advice]), _cut(answer, _MOST_CHARACTERS // 3), *work]
        return "\n\n".join(filter(None, parts))
    code = [_code(effect, run) for effect in run.effects]
    text = "\n\n".join(filter(None, [_printable([*goal, *advice, *checks]), *work, *code]))
    has_scrolled = place == "terminal" and text.count("\n") > _SCREEN_LINES
    return f"{text}\n{_printable([*advice * has_scrolled, outcome])}"


def printable(text: str) -> str:
    """Terminal escapes are shown, not obeyed."""
    return visible(text.encode(errors="replace").decode())


def _printable(lines: Iterable[str], width: int = 2 * _WIDTH) -> str:
    parts = (part for line in lines for part in line.split("\n")[:_MOST_LINES])
    return "\n".join(printable(_cut(part, width)).rstrip() for part in parts)


def _answer(value: Any) -> list[str]:
    if is_table_preview(value):
        return table_text(value)
    if isinstance(value, dict) and value:
        lines = []
        for name, part in value.items():
            inner = _answer(part)
            lines += [f"{name}: {inner[0]}"] if len(inner) == 1 else [f"{name}:", *(f"  {line}" for line in inner)]
        return lines
    return value.strip("\n").split("\n") if isinstance(value, str) else [json.dumps(value, ensure_ascii=False)]


def _understood(run: Run) -> str:
    parts = [_printable([f"Understood: {run.reading.understood}"])] if run.reading and run.reading.understood else []
    for _, language, text in sources(run):
        parts.append(_indented(text if language == "Python" else _cut(text, 4000)))
    return "\n".join(parts)


def _code(effect: dict[str, Any], run: Run) -> str | None:
    if (code := code_of(effect)) is None:
        return None
    parts = [_printable([" ".join(code_warning(effect, run)), *_effect(effect)])]
    if changed := unified(revealed(effect.get("before") or code), revealed(code)):
        parts += ["  Changes from the code that you wrote or approved:", _indented("\n".join(changed)), "  All of it:"]
    return "\n".join([*parts, _indented(code)])


def _indented(code: str) -> str:
    return textwrap.indent(revealed(code).rstrip("\n"), "    ")


def _attempts(run: Run, place: str) -> str:
    """Text has no folds, so where a card folds the attempts, it has only the last, without its YAML."""
    answer, is_folded = answer_step(run), is_brief(run)
    hidden = max(len(run.attempts) - (1 if is_folded else _MOST_ATTEMPTS), 0)
    lines = [f"… {counted(hidden, 'earlier attempt')}", ""] if hidden else []
    before: Attempt | None = None
    for attempt in run.attempts[hidden:]:
        replayed = ", replayed from a recording" if attempt.replayed else ""
        lines.append(f"{'✓' if attempt.ok else '✗'} Attempt {attempt.attempt}, by {attempt.by}{replayed}")
        lines += [*(() if is_folded else _proposal(attempt, before)), *_results(attempt, answer, place), ""]
        before = attempt if attempt.yaml else before
    lines[-1:] = [textwrap.indent(run.frames, "    ")] if run.frames else []
    text = _printable(lines)
    return text if len(text) < _MOST_CHARACTERS else "…" + text[-_MOST_CHARACTERS:]


def _proposal(attempt: Attempt, before: Attempt | None) -> Iterator[str]:
    if attempt.yaml:
        changes = [line for line in diff(*versions(before, attempt)) if not line.startswith("@@")] if before else None
        shown = attempt.yaml.strip("\n").split("\n") if changes is None else changes or ["(the flow is unchanged)"]
        yield from (f"    {line}" for line in _capped(shown, _MOST_LINES))
    elif attempt.action:
        yield f"    {_short(attempt.action)}"


def _results(attempt: Attempt, answer: StepRecord | None, place: str) -> Iterator[str]:
    lines = [_step(step, is_answer=step is answer) for step in _notable(attempt.steps)]
    steps = _capped(lines, _MOST_ROWS, attempt.steps)
    problems = _capped([_problem(problem, place) for problem in attempt.problems], _MOST_ROWS)
    yield from (f"  {line}" for line in [*steps, *problems])
    if attempt.observed is not None and (not attempt.action or "uri" not in attempt.action):
        yield f"  Observed: {_short(attempt.observed)}"


def _notable(steps: list[StepRecord]) -> list[StepRecord]:
    """In a long flow, the steps that went wrong come first."""
    if len(steps) <= _MOST_ROWS:
        return steps
    return sorted(steps, key=lambda step: step.status not in ("failed", "unknown"))[:_MOST_ROWS]


def _step(step: StepRecord, *, is_answer: bool) -> str:
    items = f" ({', '.join(f'{count:,} {status}' for status, count in step.items.items())})" if step.items else ""
    degraded = f", degraded: {step.degraded}" if step.degraded else ""
    is_new = step.status == "done" or step.from_cache
    result = f" → {_short(step.preview)}" if is_new and step.preview is not None and not is_answer else ""
    cache = f" [{step.cache}]" if step.cache else ""
    left_out = f". {step.left_out}" if step.left_out else ""
    return f"{_MARKS[step.status]} {step.id}: {step.status}{items}{cache}{degraded}{left_out}{result}"


def _problem(problem: Problem, place: str) -> str:
    hint = f"\n    {_worded_for(problem.hint, place)}" if problem.hint else ""
    where = ", ".join(f"{word} {value}" for word, value in (("line", problem.line), ("step", problem.step)) if value)
    return f"{problem.code}{f' ({where})' if where else ''}: {problem.message}{hint}"


def _ending(run: Run, place: str) -> Iterator[str]:
    yield from _capped(list(_doubtful_fields(run)), _MOST_ROWS)
    notes = [f"Note: {_worded_for(str(warning), place)}" for warning in run.warnings if warning.code != "unsure"]
    yield from _capped(notes, _MOST_ROWS)
    if commands := [effect for effect in run.effects if code_of(effect) is None]:
        yield "These commands need approval:"
        yield from _capped([line for effect in commands for line in _effect(effect)], 2 * _MOST_ROWS)
    if run.reason:
        yield _worded_for(run.reason, place)
    for step in run.steps:
        if step.estimate:
            yield f"Step {step.id}: {estimate_words(step.estimate)}"
            yield from _capped([f"    {line}" for line in (step.estimate["prompt"] or "").splitlines()], _MOST_ROWS)
    if calls := [call for attempt in run.attempts for call in attempt.calls]:
        total, usage = sum(call.count for call in calls), run.usage
        replayed, tokens = total - usage["model_calls"], usage["input_tokens"] + usage["output_tokens"]
        cost = f", {dollars(run.cost)}" if run.cost else ""
        yield f"Model calls: {total:,}{f' ({replayed:,} replayed)' if replayed else ''}, {tokens:,} tokens{cost}"


def _doubtful_fields(run: Run) -> Iterator[str]:
    for picture in run.pictures:
        for field in picture.get("fields", ()):
            if field["doubt"]:
                value = f"{field['name']} is {_short(field['value'])}"
                yield f"  {field.get('place', picture['name'])}: {value}. {field['doubt']} ({picture['corrections']})"


def _effect(effect: dict[str, Any]) -> Iterator[str]:
    each = f" for each of {effect['for_each']}" if effect.get("for_each") else ""
    when = f" when {effect['when']}" if effect.get("when") else ""
    yield f"  {effect['step']}: {effect['uri']} {_short(fields_beside_code(effect))}{each}{when}"
    for label, value in effect_values(effect):
        yield f"    {label} {_short(value)}"
    if more := effect.get("more"):
        yield f"    … {more:,} more"
    if warning := replaces(effect):
        yield f"    {warning}"


def replaces(effect: dict[str, Any]) -> str | None:
    """A warning for a command that writes a file. It does not look at the disk, so each run gives the same card."""
    if not (field := traits_of(effect["uri"]).writes_file):
        return None
    path = effect["payload"].get(field)
    return f"It replaces {path if isinstance(path, str) else 'the file'}, if that exists."


def effect_values(effect: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The values that a waiting command would send, each with its label."""
    for reference, value in effect.get("values", {}).items():
        yield f"{reference} is", value
    for send in effect.get("sends", ()):
        subject = send["item"] or "It"
        if send["before"] is not None:
            yield f"{subject} was sent with", send["before"]
        if send["now"] is not None:
            is_alike = send["now"] == send["before"]
            wording = "has changed in a part that is not shown here:" if is_alike else "would be sent with"
            yield f"{subject} {wording}", send["now"]


def _capped(lines: list[str], most: int, of: list[Any] | None = None) -> list[str]:
    more = len(lines if of is None else of) - most
    return [*lines[:most], f"… {more:,} more"] if more > 0 else lines


def _short(value: Any) -> str:
    if is_table_preview(value):
        return f"{value['type']} of {value['rows']} rows: {', '.join(map(str, value['columns']))}"[:_WIDTH]
    return _cut(json.dumps(value, ensure_ascii=False), _WIDTH)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _worded_for(text: str, place: str) -> str:
    return text if place == "notebook" else re.sub(r"%(repair|routes)\b", r"urirepair \1", text)
