"""A flow's YAML with its problems marked on their lines, and the changes between two flows."""

import re
from difflib import SequenceMatcher
from itertools import groupby

from urirepair_magic.document.problem import Problem
from urirepair_magic.views.markup import Content, Html, Room, counted, tag
from urirepair_magic.views.text import diff

_LINES, _AROUND, _WIDTH, _MOST_WORDS = 60, 3, 400, 300
_WORDS = re.compile(r"\w+|\W")


def listing(yaml: str, problems: list[Problem], room: Room) -> Html:
    """Numbered lines, with each problem under its own. Of a long flow, only the lines near the problems."""
    lines = yaml.rstrip("\n").split("\n") if yaml.strip() else []
    by_line: dict[int, list[Problem]] = {}
    for it in problems:
        by_line.setdefault(it.line if it.line and 0 < it.line <= len(lines) else 0, []).append(it)
    unplaced = by_line.pop(0, [])
    numbers = list(range(1, min(len(lines), room.count(_LINES)) + 1))
    if by_line and len(numbers) < len(lines):
        near = {line + step for line in by_line for step in range(-_AROUND, _AROUND + 1)}
        numbers = sorted(it for it in near if 0 < it <= len(lines))

    parts: list[Html] = []
    rows: list[Content] = []
    last, width = 0, len(str(len(lines)))
    for number in numbers:
        if number > last + 1:
            rows.append(_gap(number - last - 1))
        here, last = by_line.get(number, []), number
        gutter = tag("span.gutter", f"{'>' if here else ' '} {number:>{width}}  ")
        text = _marked(room.clip(lines[number - 1], _WIDTH), here)
        rows.append(tag("span.line.wrong" if here else "span.line", gutter, text, "\n"))
        if here:
            parts += [tag("pre", rows), *(problem(it, room) for it in here)]
            rows = []
    if last < len(lines):
        rows.append(_gap(len(lines) - last))
    if rows:
        parts.append(tag("pre", rows))
    return tag("div", tag("div.code", parts) if parts else None, [problem(it, room, placed=False) for it in unplaced])


def problem(it: Problem, room: Room, *, placed: bool = True) -> Html:
    step = f"Step {room.clip(it.step)}: " if it.step and not placed else None
    message = tag("strong", "✗ ", step, room.clip(it.message, 2000))
    hint = [tag("br"), room.clip(it.hint, 1000)] if it.hint else None
    return tag("p.problem", message, " ", tag("small.dim", room.clip(it.code)), hint)


def _gap(count: int) -> Html:
    return tag("span.line.dim", f"  ⋮ {counted(count, 'line')}\n")


def _marked(line: str, problems: list[Problem]) -> Content:
    """The line, with the field at fault underlined."""
    for field in (it.field.rpartition(".")[2][:100] for it in problems if it.field):
        if field and (found := re.search(rf"(?<![\w/]){re.escape(field)}(_from)?(?=['\"]?\s*:)", line)):
            return [line[: found.start()], tag("u", found[0]), line[found.end() :]]
    return line


def changes(before: str, after: str, room: Room) -> Html | None:
    """The diff, with the words that differ marked. None if there is no difference."""
    lines = diff(before, after)
    shown = [room.clip(it, _WIDTH) for it in lines[: room.count(_LINES)]]
    groups = [(sign, [it[1:] for it in group]) for sign, group in groupby(shown, key=lambda it: it[:1])]
    rows: list[Content] = []
    for at, (sign, texts) in enumerate(groups):
        if sign in ("-", "+"):
            beside = groups[at + 1 : at + 2] if sign == "-" else groups[max(at - 1, 0) : at]
            others = next((it for other, it in beside if {sign, other} == {"-", "+"} and len(it) == len(texts)), texts)
            line, word = ("span.line.removed", "del") if sign == "-" else ("span.line.added", "ins")
            rows += [tag(line, f"{sign} ", _stressed(*it, word), "\n") for it in zip(texts, others, strict=True)]
        elif sign == "@":
            rows.append(tag("span.line.dim", "  ⋮\n") if rows else None)
        else:
            rows += [tag("span.line.dim", f"  {it}\n") for it in texts]
    if len(lines) > len(shown):
        rows.append(_gap(len(lines) - len(shown)))
    return tag("div.code", tag("pre", rows)) if lines else None


def _stressed(line: str, other: str, element: str) -> Content:
    words, others = _WORDS.findall(line), _WORDS.findall(other)
    matcher = SequenceMatcher(None, words, others, autojunk=False)
    if len(words) + len(others) > _MOST_WORDS or matcher.ratio() < 0.5:
        return line
    pieces = [(kind, "".join(words[start:end])) for kind, start, end, _, _ in matcher.get_opcodes()]
    return [text if kind == "equal" else tag(element, text) for kind, text in pieces if text]
