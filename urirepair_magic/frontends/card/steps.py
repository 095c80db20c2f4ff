"""An attempt's steps: what became of each, what it needed, and what it gave.

They are a list that the style sheet lays out in columns. In a table, one wide result would push the others out of view.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from urirepair_magic.core.records.attempt import StepRecord
from urirepair_magic.core.records.values import is_table_preview
from urirepair_magic.core.routes.pictures import urgency
from urirepair_magic.frontends.card.markup import Content, Html, Room, counted, fold, tag
from urirepair_magic.frontends.card.pictures import Picture, figure_in, image_in, reading, thumbnail
from urirepair_magic.frontends.card.previews import is_wide, preview

MARKS = {"planned": "○", "running": "▶", "done": "✓", "reused": "↺", "failed": "✗", "skipped": "–", "unknown": "?"}
_STEPS, _NEEDS, _PICTURES = 40, 8, 2
_FEW_ROWS = 5
"""A longer table that a later step has taken up is folded."""
ABOVE, BELOW = "↑ The answer is above.", "↓ The figure is below."


def _shown(steps: list[StepRecord], room: Room) -> list[int]:
    """The places of the steps that fit. Those that went wrong come first, then both ends of the flow."""
    most = room.count(_STEPS)
    if len(steps) <= most:
        return list(range(len(steps)))
    wrong = [index for index, step in enumerate(steps) if step.status in ("failed", "unknown") or step.degraded]
    ends = [*range(len(steps) - most // 8, len(steps)), *range(most // 2)]
    return sorted(list(dict.fromkeys(wrong + ends))[:most])


def step_list(steps: list[StepRecord], results: Mapping[str, Any], room: Room, elsewhere: Mapping[str, str]) -> Html:
    """`elsewhere` has, for each step whose result is shown outside the list, the words that point to it."""
    rows: list[Content] = []
    start, needed = 0, {name for step in steps for name in step.needs}
    for index in _shown(steps, room):
        step = steps[index]
        row = _row(step, results.get(step.id), room, elsewhere.get(step.id), is_needed=step.id in needed)
        rows += [_gap(steps[start:index]), row]
        start = index + 1
    return tag("ul.steps", rows, _gap(steps[start:]))


def _gap(steps: list[StepRecord]) -> Html | None:
    tally = _tally(Counter(step.status for step in steps))
    return tag("li.dim", f"⋮ {counted(len(steps), 'more step')}: {tally}") if steps else None


def _tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)


def _row(step: StepRecord, result: Any, room: Room, pointer: str | None, *, is_needed: bool) -> Content:
    # What differs between a cold and a warm cache has classes of its own, which users' sanitizers may name.
    cached = ".cache" if step.cache else ""
    status = tag(f"span.status.{step.status}{cached}", f"{MARKS[step.status]}\u00a0{step.status}")
    needs = ", ".join(step.needs[:_NEEDS]) + (", …" if len(step.needs) > _NEEDS else "")
    after = [" ", tag("span.dim", f"← needs {room.clip(needs)}")] if needs else None
    name = tag("span.step", tag("strong", room.clip(step.id)), after, " ", tag("code.uri", room.clip(step.uri)))
    remarks = [
        tag(f"div.dim{cached}", f"Items: {_tally(step.items) or 'none'}") if step.items is not None else None,
        tag("div.dim.cache", room.clip(step.cache)) if step.cache else None,
        tag("div.low", f"Degraded: {room.clip(step.degraded, 2000)}") if step.degraded else None,
        tag("div.low", counted(step.doubts, "doubtful field")) if step.doubts else None,
        tag("div.dim", room.clip(step.left_out, 600)) if step.left_out else None,
    ]
    value = None if step.preview is None else _result(step, result, room, pointer)
    below: Content = None
    if step.pictures:
        value, below = value and fold("Result", value), _readings(step.pictures, room)
    elif is_needed and is_table_preview(step.preview) and step.preview["rows"] > _FEW_ROWS:
        folded = fold(f"A table of {counted(step.preview['rows'], 'row')}", value)
        value, below = (None, folded) if is_wide(step.preview) else (folded, None)
    elif not pointer and (is_wide(step.preview) or figure_in(result) is not None):
        value, below = None, value
    wide = tag("div.result.wide", below) if below else None
    return tag("li.row", status, " ", name, tag("div.result", remarks, value), wide)


def _readings(pictures: list[Picture], room: Room) -> Content:
    """The pictures, each beside its text. Where not all fit, the failed and the doubtful come first."""
    most = room.count(_PICTURES)
    if len(pictures) <= most:
        return [reading(picture, room) for picture in pictures]
    shown = sorted(pictures, key=urgency)[:most]
    more = tag("div.dim", f"… and {counted(len(pictures) - most, 'more picture')}")
    return [reading(picture, room) for picture in shown], more


def _result(step: StepRecord, result: Any, room: Room, pointer: str | None) -> Content:
    if pointer == ABOVE:
        return tag("div.dim", pointer)
    value = preview(step.preview, room)
    alt = room.clip(f"The result of {step.id}")
    if (figure := figure_in(result)) is not None:
        picture = tag("div.dim", pointer) if pointer else thumbnail(figure, alt, room)
        return [value, picture] if isinstance(result, dict) else picture
    if (image := image_in(result)) is not None:
        size = tag("small.dim", f"Image, {image.width:,} × {image.height:,}")
        return [value if isinstance(result, dict) else None, thumbnail(image, alt, room), size]
    return value
