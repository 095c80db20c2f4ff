"""A run as static HTML that is whole without a kernel, and still reads well once its styles are stripped.

It holds no id, time or path of its own, so the same run always gives the same card.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from urirepair_magic.core.document.problem import Problem
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.records.recordings import ModelCall
from urirepair_magic.core.records.run import Run
from urirepair_magic.frontends.card.answer import (
    answer_json,
    answer_step,
    code_of,
    code_waits,
    is_about_code,
    is_brief,
    sources,
)
from urirepair_magic.frontends.card.code import code_to_approve, source
from urirepair_magic.frontends.card.costs import estimate_words, model_facts, tokens
from urirepair_magic.frontends.card.graph import graph
from urirepair_magic.frontends.card.listings import changes, listing, problem
from urirepair_magic.frontends.card.markup import (
    Content,
    Html,
    Room,
    RoomFullError,
    counted,
    fold,
    join,
    tag,
    unexportable,
)
from urirepair_magic.frontends.card.pictures import figure_in, image_in, thumbnail
from urirepair_magic.frontends.card.previews import answer_preview, preview
from urirepair_magic.frontends.card.steps import ABOVE, BELOW, step_list
from urirepair_magic.frontends.card.text import (
    cautions,
    code_warning,
    effect_values,
    fields_beside_code,
    next_step,
    replaces,
    versions,
)
from urirepair_magic.packs import traits_of

MAX_BYTES = 150_000
"""Leaves room, under 200 KB, for the text twin. Only Python, which is never cut, can make a card larger."""

_OUTCOMES = {
    "planned": "○ Checked, not run",
    "done": "✓ Done",
    "failed": "✗ Failed",
    "needs_approval": "! Needs approval",
    "interrupted": "■ Interrupted",
}
_UNSURE_OUTCOMES = {"planned": "? Unsure, not run", "done": "? Ran, but check it"}
_PROPOSERS = {
    "author": "as written",
    "fixes": "mended by code, with no model",
    "offline": "by the offline planner",
    "demo": "by the demo planner",
}
_KEEPING_CODE = "An approval is for one run. To keep the code, press Insert as cell, or run %flow --insert"
_KEEPING_GRANTS = "An approval is for one run. For later runs to go unasked, add this to the cell's magic line: "
_ATTEMPTS, _PROBLEMS, _EFFECTS, _CALLS, _WARNINGS, _FIGURES = 12, 20, 50, 12, 10, 4
_VALUES, _QUERIES, _NEAR_LINES, _ANSWER_SIDE = 20, 6, 10, 800


def card(
    run: Run,
    *,
    figures_below: Iterable[str] = (),
    footnote: str | None = None,
    classes: str = "",
    is_open: bool = False,
) -> str:
    """`figures_below` names the steps whose figures the caller shows itself. With `is_open`, its attempts show."""

    def draw(room: Room) -> Content:
        return _header(run, room), _answer(run, room), _rest(run, room, figures_below, footnote, is_open)

    return style() + fitted(draw, f"{_state(run)} {classes}".strip())


def around_figure(run: Run, figures_below: Iterable[str]) -> tuple[str, str]:
    """The card in two parts, for a caller that shows the answer's figure between them."""
    top = fitted(lambda room: [_header(run, room), _answer(run, room, with_figure=False)], f"{_state(run)} fc-top")
    return style() + top, fitted(lambda room: _rest(run, room, figures_below, None), f"{_state(run)} fc-rest")


def figures(run: Run) -> dict[str, Any]:
    """The first few figures among the results, by step. The answer's comes first."""
    answer = answer_step(run)
    steps = sorted(run.results, key=lambda step: not answer or step != answer.id)
    found = ((step, figure_in(run.results[step])) for step in steps)
    return dict(islice(((step, figure) for step, figure in found if figure is not None), _FIGURES))


def fitted(draw: Callable[[Room], Content], classes: str = "fc-part") -> str:
    """What `draw` makes with the most room that keeps it within the size limit."""
    for share in (1, 0.6, 0.3, 0.1, 0.03, 0.01, 0):
        with suppress(RoomFullError):
            body = join(draw(Room(share, MAX_BYTES)))
            if len(body.encode()) < MAX_BYTES - len(style()):
                break
    # The last two classes keep MathJax 3 and 2 from reading "$x$" as a formula.
    return f'<div class="flow-card {classes} mathjax_ignore tex2jax_ignore">{body}</div>'


@cache
def style(sheet: str = "card.css") -> str:
    css = " ".join(Path(__file__).with_name(sheet).read_text(encoding="utf-8").split())
    return unexportable(tag("style", Html(re.sub(r"/[*].*?[*]/|(?<=[{};:,]) +| +(?=[{}])", "", css).strip())))


def _state(run: Run) -> str:
    return f"fc-is-{'unsure' if run.ok and run.needs_checking else run.status}"


def _header(run: Run, room: Room) -> Html:
    """The outcome in one line, then whatever must be read before the rest: what to check, and what to do."""
    outcome = tag("strong.outcome", (run.needs_checking and _UNSURE_OUTCOMES.get(run.status)) or _OUTCOMES[run.status])
    goal = [tag("span.unstyled", "— "), tag("strong.goal", room.clip(run.goal, 600))] if run.goal else None
    repeated = any(run.reason in (problem.message, str(problem)) for problem in run.problems[:_PROBLEMS])
    reason = tag("p.reason", room.clip(run.reason, 1000)) if run.reason and not repeated else None
    advice = [tag("p", _with_commands(room.clip(line, 1000))) for line in (next_step(run) or "").splitlines()]
    checks = [_labelled(label, text, room) for label, text in cautions(run)]
    checks += [_estimate(step.id, step.estimate, room) for step in run.steps if step.estimate][: room.count(_QUERIES)]
    return tag("div.head", tag("p.title", outcome, " ", goal), _leading_problems(run, room), advice, checks, reason)


def _estimate(step: str, estimate: dict[str, Any], room: Room) -> Html:
    prompt = estimate["prompt"] and tag("pre.block", room.clip(estimate["prompt"], 4000))
    return tag("div", _labelled(f"Step {step}", estimate_words(estimate), room), prompt)


def _labelled(label: str, text: str, room: Room) -> Html:
    return tag("p", tag("strong", room.clip(label), ": "), room.clip(text, 1000))


def _leading_problems(run: Run, room: Room) -> Content:
    """The problems that would else be folded, or far down the card."""
    problems = _unlisted(run.problems, run)
    if is_brief(run):
        return [problem(fault, room, placed=False) for fault in problems[: room.count(_PROBLEMS)]]
    is_far = problems and (len(run.attempts) > 1 or (problems[0].line or 0) > _NEAR_LINES)
    return problem(problems[0], room, placed=False) if is_far and run.status == "failed" else None


def _answer(run: Run, room: Room, *, with_figure: bool = True) -> Html | None:
    if (step := answer_step(run)) is None:
        return None
    result, value = run.results.get(step.id), answer_json(run, step)
    picture = figure_in(result) or image_in(result)
    if picture is None:
        return tag("div.answer", answer_preview(value, room))
    fields = preview(value, room) if isinstance(result, dict) else None
    drawn = thumbnail(picture, "The answer", room, _ANSWER_SIDE) if with_figure else None
    return tag("div.answer", drawn, fields) if drawn or fields else None


def _rest(run: Run, room: Room, figures_below: Iterable[str], footnote: str | None, is_open: bool = False) -> Content:
    """All that follows the answer. Code that waits comes last, where the Approve button is."""
    elsewhere = dict.fromkeys(figures_below, BELOW) | ({step.id: ABOVE} if (step := answer_step(run)) else {})
    understood, attempts = _understood(run, room), _attempts(run, room, elsewhere)
    effects, foot = _effects(run, room), _footer(run, footnote, room)
    if is_brief(run) and not is_open:
        attempts = fold("Steps, flow and attempts", attempts, kind="work")
    return [understood, attempts, foot, effects] if code_waits(run) else [effects, understood, attempts, foot]


def _understood(run: Run, room: Room) -> Html | None:
    sentence = run.reading and run.reading.understood
    parts = [_labelled("Understood", sentence, room)] if sentence else []
    found = list(sources(run))
    for at, (step, language, text) in enumerate(found):
        if language == "Python" or at < room.count(_QUERIES):
            shown = source(text if language == "Python" else room.clip(text, 4000), language)
            is_alone = len(found) == 1 and not run.effects
            parts.append(shown if is_alone else _section(f"{language} of step {room.clip(step)}", shown))
    return tag("div.understood", parts) if parts else None


def _facts(run: Run) -> list[str]:
    steps = run.attempts[-1].steps if run.attempts else []
    facts = [counted(len(run.attempts), "attempt"), *([counted(len(steps), "step")] if steps else [])]
    return [*facts, *(model_facts(run) or ["no model calls"])]


def _attempts(run: Run, room: Room, elsewhere: Mapping[str, str]) -> Content:
    first = max(0, len(run.attempts) - room.count(_ATTEMPTS))
    parts = [tag("p.attempt.dim", f"⋮ {counted(first, 'earlier attempt')}")] if first else []
    for at in range(first, len(run.attempts)):
        attempt, is_last = run.attempts[at], at == len(run.attempts) - 1
        with nullcontext() if is_last else room.lesser():
            body = [attempt_body(run, at, room, run.results, elsewhere) if is_last else attempt_body(run, at, room)]
        if is_last and run.frames:
            frames = run.frames.strip("\n")
            tail = frames[-room.count(8000) :]
            body.append(_section("Traceback", tag("pre.block", "…" * (tail != frames), tail)))
        if is_last:
            is_plain = len(run.attempts) == 1 and attempt.by == "author"
            parts.append(tag("div.attempt", None if is_plain else tag("p", attempt_title(attempt, room)), body))
        else:
            gist = _gist(attempt)
            summary = attempt_title(attempt, room), gist and [" ", tag("span.gist", f"— {room.clip(gist)}")]
            parts.append(fold(summary, body, kind="attempt"))
    return parts


def _gist(attempt: Attempt) -> str:
    """What a folded attempt says of itself: why it failed or, in the agent loop, what it did."""
    return attempt.problems[0].message if attempt.problems else str((attempt.action or {}).get("uri", ""))


def attempt_title(attempt: Attempt, room: Room) -> Html:
    waits = attempt.has("needs_approval", "outcome_unknown")
    mark = tag("strong.done", "✓") if attempt.ok else tag("strong.low", "!") if waits else tag("strong.failed", "✗")
    proposer = _PROPOSERS.get(attempt.by) or f"by {room.clip(attempt.by)}"
    replayed = ", replayed from a recording" if attempt.replayed else None
    return join(mark, " ", tag("strong", f"Attempt {attempt.attempt}"), " ", proposer, replayed)


def attempt_body(
    run: Run,
    at: int,
    room: Room,
    results: Mapping[str, Any] | None = None,
    elsewhere: Mapping[str, str] | None = None,
    *,
    whole: bool = False,
) -> Html:
    """One attempt. Its YAML is folded where something else tells more, unless `whole` is set."""
    attempt, before = run.attempts[at], next((other for other in reversed(run.attempts[:at]) if other.yaml), None)
    problems = _unlisted(attempt.problems, run) if attempt is run.attempts[-1] else attempt.problems
    yaml = listing(attempt.yaml, problems[: room.count(_PROBLEMS)], room)
    parts: list[Content] = []
    if attempt.action:
        parts.append(_section("Chose", preview(attempt.action, room)))
    compared = bool(before and attempt.yaml)
    if before and compared:
        diff = changes(*versions(before, attempt), room)
        same = tag("p.label", f"The same flow as in attempt {before.attempt}")
        parts.append(_section(f"Changes from attempt {before.attempt}", diff) if diff else same)
    yaml_matters = whole or bool(problems) or not (compared or attempt.by == "author")
    if yaml_matters:
        parts.append(_section("Flow", yaml) if parts and attempt.yaml else yaml)
    if (more := len(problems) - room.count(_PROBLEMS)) > 0:
        parts.append(tag("p.dim", f"… and {counted(more, 'more problem')}"))
    if attempt.steps and (attempt.executed or not problems):
        parts.append(graph(attempt.steps) if attempt is run.attempts[-1] else None)
        parts.append(step_list(attempt.steps, results or {}, room, elsewhere or {}))
    if attempt.observed is not None:
        parts.append(_section("Observed", preview(attempt.observed, room)))
    if attempt.yaml and not yaml_matters:
        parts.append(fold("Flow", yaml))
    return join(parts, _calls(attempt.calls, room))


def _section(label: str, content: Content) -> Html:
    return tag("div", tag("p.label", label), content)


def _calls(calls: list[ModelCall], room: Room) -> Iterator[Html]:
    shown, total = [call for call in calls if call.prompt][: room.count(_CALLS)], sum(call.count for call in calls)
    for number, call in enumerate(shown, 1):
        title = "Prompt and reply" + (f" {number} of {total:,}" if total > 1 else "")
        facts = [room.clip(call.model), tokens(call.input_tokens, call.output_tokens), *["replayed"] * call.replayed]
        yield fold(
            [title, " ", tag("span.dim", "· ", " · ".join(facts))],
            _section("Prompt", tag("pre.block", room.clip(call.prompt, 40_000))),
            _section("Raw reply", tag("pre.block", room.clip(call.reply, 20_000))),
        )
    if total > len(shown):
        yield tag("p.dim", f"… and {counted(total - len(shown), 'more model call')}")


def _unlisted(problems: list[Problem], run: Run) -> list[Problem]:
    """The problems, less those that say no more than the list of commands and code to approve."""
    listed = {effect["step"]: effect["uri"] for effect in run.effects}
    return [
        problem
        for problem in problems
        if not (problem.code == "needs_approval" and listed.get(problem.step, "\0") in problem.message)
        and not any(is_about_code(problem, effect) for effect in run.effects)
    ]


def _effect(effect: dict[str, Any], room: Room) -> Html:
    name = tag("strong", room.clip(effect["step"])), " ", tag("code", room.clip(effect["uri"]))
    repeats = f", once for each item of {room.clip(effect['for_each'])}" if effect.get("for_each") else None
    when = f", when {room.clip(effect['when'])}" if effect.get("when") else None
    payload = preview(fields, room) if (fields := fields_beside_code(effect)) else None
    values = [
        tag("div", tag("span.dim", room.clip(label)), " ", preview(value, room))
        for label, value in islice(effect_values(effect), room.count(_VALUES))
    ]
    more = tag("div.dim", f"… and {counted(effect['more'], 'more item')}") if effect.get("more") else None
    loss = tag("p", room.clip(warning)) if (warning := replaces(effect)) else None
    return join(name, repeats, when, payload, tag("div.fields", values, more) if values else None, loss)


def _effects(run: Run, room: Room) -> Content:
    commands = [effect for effect in run.effects if code_of(effect) is None]
    return _commands(commands, run, room), [_code(effect, run, room) for effect in run.effects]


def _commands(effects: list[dict[str, Any]], run: Run, room: Room) -> Html | None:
    if not effects:
        return None
    shown = effects[: room.count(_EFFECTS)]
    items = [tag("li", _effect(effect, room)) for effect in shown]
    more = len(effects) - len(shown)
    wait = "would need" if run.status == "planned" else "waits for" if len(effects) == 1 else "wait for"
    title = tag("p", tag("strong", f"{counted(len(effects), 'command')} {wait} your approval"))
    return tag("div.effects", title, tag("ol", items), tag("p", f"… and {more:,} more") if more else None)


def _code(effect: dict[str, Any], run: Run, room: Room) -> Html | None:
    if (code := code_of(effect)) is None:
        return None
    title, *warnings = code_warning(effect, run)
    about = tag("p", tag("strong", title), " ", " ".join(warnings)), tag("div.dim", _effect(effect, room))
    return tag("div.effects", about, code_to_approve(code, effect.get("before")))


def _footer(run: Run, footnote: str | None, room: Room) -> Html:
    warnings = [warning for warning in _unlisted(run.warnings, run) if warning.code != "unsure"]
    shown = warnings[: room.count(_WARNINGS)]
    notes = [_labelled("Note", str(warning), room) for warning in shown]
    if len(warnings) > len(shown):
        notes.append(tag("p", f"… and {counted(len(warnings) - len(shown), 'more note')}"))
    if run.status == "done" and run.approval.spent_plans and any(one.language == "Python" for one in sources(run)):
        notes.append(tag("p", _with_commands(_KEEPING_CODE)))
    if flags := " ".join(f"--allow {uri}" for uri in _missing_grants(run)):
        notes.append(tag("p", _KEEPING_GRANTS, tag("code.command.flags", room.clip(flags, 1000))))
    if footnote:
        notes.append(tag("p", _with_commands(footnote)))
    return tag("div.foot", tag("p", " · ".join(_facts(run))), notes)


def _missing_grants(run: Run) -> list[str]:
    """The commands that have had to wait for want of a grant, as they would in each new run."""
    if not (run.waits or run.approval.spent_plans):
        return []
    uris = dict.fromkeys([*(step.uri for step in run.steps), *(effect["uri"] for effect in run.effects)])
    commands = [uri for uri in uris if "/query/" not in uri]
    if run.grants is None:
        return [uri for uri in commands if not traits_of(uri).is_granted_by_default]
    return [uri for uri in commands if not any(uri == glob or fnmatchcase(uri, glob) for glob in run.grants)]


def _with_commands(text: str) -> Content:
    pieces = re.split(r"`?(%%?(?:repair|flow|routes|debug)(?: --[a-z-]+)*(?: [0-9a-f]{8}\b)?|--[a-z][a-z-]+)`?", text)
    return [tag("code.command", piece) if at % 2 else piece for at, piece in enumerate(pieces)]
