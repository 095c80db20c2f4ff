"""A flow's shape as a small SVG. Its steps are boxes in columns, and in a long flow a box stands for several."""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean
from typing import NamedTuple
from unicodedata import east_asian_width

from urirepair_magic.core.records.attempt import StepRecord
from urirepair_magic.frontends.card.markup import Content, Html, counted, decoration, tag
from urirepair_magic.frontends.card.steps import MARKS

_LETTER, _PADDING, _HEIGHT, _ROW, _GAP_ROW, _BETWEEN = 7, 8, 22, 30, 12, 28
"""Pixels."""
_LONGEST_NAME, _MOST_LISTED = 16, 12
_MOST_BOXES, _MOST_COLUMNS, _MOST_ROWS, _MOST_NAMED = 24, 7, 8, 4
_NOTABLE = ("running", "failed", "unknown")


@dataclass(eq=False)
class Box:
    steps: list[str]
    """Empty for a gap through which a line passes on its way to a later column."""
    status: str = ""
    needs: list["Box"] = field(default_factory=list)


class _Spot(NamedTuple):
    left: int
    right: int
    middle: int


def graph(steps: Sequence[StepRecord], running: Container[str] | None = None) -> Html | None:
    """None for a straight line of steps. `running` is for a flow that is under way."""
    statuses = {step.id: _status(step, running) for step in steps}
    columns = _columns({step.id: step.needs for step in steps}, statuses)
    if not columns:
        return None
    heights = [sum(_ROW if box.steps else _GAP_ROW for box in column) for column in columns]
    spots: dict[Box, _Spot] = {}
    left = 1
    for column, height in zip(columns, heights, strict=True):
        right = left + max(_width(_label(box)) for box in column if box.steps)
        top = (max(heights) - height) // 2
        for box in column:
            row = _ROW if box.steps else _GAP_ROW
            spots[box] = _Spot(left, right, top + row // 2)
            top += row
        left = right + _BETWEEN
    lines = "".join(
        _line(spots[needed], spot, is_gap=not box.steps) for box, spot in spots.items() for needed in box.needs
    )
    boxes = [_box(box, spot) for box, spot in spots.items() if box.steps]
    about = {"role": "img", "aria-label": "The steps, each to the right of those that it needs"}
    width, height = left - _BETWEEN + 1, max(heights)
    size = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    least = f"min-width:{width * 4 // 5}px"  # In a narrow card it shrinks as far as it stays readable, then scrolls.
    return decoration("graph", tag("svg", tag("path", d=lines), boxes, **size, style=least, **about))


def _status(step: StepRecord, running: Container[str] | None) -> str:
    if running is None:
        return step.status
    return "running" if step.id in running else "planned" if step.is_open else step.status


def _label(box: Box) -> str:
    name = box.steps[0] if len(box.steps[0]) <= _LONGEST_NAME else f"{box.steps[0][:7]}…{box.steps[0][-8:]}"
    return f"{MARKS[box.status]} {name}" + (f" +{len(box.steps) - 1:,}" if len(box.steps) > 1 else "")


def _width(label: str) -> int:
    return _LETTER * sum(2 if east_asian_width(letter) in "WF" else 1 for letter in label) + 2 * _PADDING


def _line(start: _Spot, end: _Spot, *, is_gap: bool) -> str:
    bend = (start.right + end.left) // 2
    curve = f"M{start.right} {start.middle}C{bend} {start.middle} {bend} {end.middle} {end.left} {end.middle}"
    return curve + (f"H{end.right}" if is_gap else "m-5-3l5 3-5 3")


def _box(box: Box, spot: _Spot) -> Content:
    names = ", ".join(name[:60] for name in box.steps[:_MOST_LISTED]) + ", …" * (len(box.steps) > _MOST_LISTED)
    subject = names if len(box.steps) == 1 else f"{counted(len(box.steps), 'step')} ({names})"
    frame = tag("rect", x=spot.left, y=spot.middle - _HEIGHT // 2, width=spot.right - spot.left, height=_HEIGHT, rx=5)
    label = tag("text", _label(box), x=spot.left + _PADDING, y=spot.middle + 4)
    return tag(f"g.{box.status}", tag("title", f"{subject}: {box.status}"), frame, label)


def _columns(needs: Mapping[str, Sequence[str]], statuses: Mapping[str, str]) -> list[list[Box]]:
    """The steps come in running order. There are no columns if the flow neither forks nor joins."""
    boxes: dict[str, Box] = {}
    for name, needed in needs.items():
        boxes[name] = Box([name], statuses[name], [boxes[other] for other in needed if other in boxes])
    graph = _without_shortcuts(list(boxes.values()))
    if all(len(box.needs) < 2 for box in graph) and all(len(later) < 2 for later in _followers(graph).values()):
        return []
    if not _fits(graph):
        graph = _without_repeats(graph)
    if not _fits(graph):
        graph = _in_bands(graph)
    return _arranged(graph)


def _without_shortcuts(graph: list[Box]) -> list[Box]:
    """Drops each line that a longer path implies."""
    bits = {box: 1 << place for place, box in enumerate(graph)}
    ancestors: dict[Box, int] = {}
    for box in graph:
        implied = 0
        for needed in box.needs:
            implied |= ancestors[needed]
        box.needs = [needed for needed in box.needs if not implied & bits[needed]]
        ancestors[box] = implied + sum(bits[needed] for needed in box.needs)
    return graph


def _followers(graph: list[Box]) -> dict[Box, list[Box]]:
    followers: dict[Box, list[Box]] = {box: [] for box in graph}
    for box in graph:
        for needed in box.needs:
            followers[needed].append(box)
    return followers


def _depths(graph: list[Box]) -> dict[Box, int]:
    """Each box's column. One that needs nothing stands just before its first use."""
    depths: dict[Box, int] = {}
    for box in graph:
        depths[box] = max((depths[needed] + 1 for needed in box.needs), default=0)
    for box, later in _followers(graph).items():
        if later and not box.needs:
            depths[box] = min(depths[follower] for follower in later) - 1
    return depths


def _fits(graph: list[Box]) -> bool:
    heights = Counter(_depths(graph).values())
    return len(graph) <= _MOST_BOXES and len(heights) <= _MOST_COLUMNS and max(heights.values()) <= _MOST_ROWS


def _without_repeats(graph: list[Box]) -> list[Box]:
    """Joins the links of each chain, and then the boxes that stand side by side between the same neighbours."""
    followers = _followers(graph)
    chains: dict[Box, Box] = {}
    for box in graph:
        goes_on = len(box.needs) == 1 and followers[box.needs[0]] == [box] and box.needs[0].status == box.status
        chains[box] = chains[box.needs[0]] if goes_on else box
    graph = _joined(graph, chains)
    followers = _followers(graph)
    return _joined(graph, {box: (box.status, frozenset(box.needs), frozenset(followers[box])) for box in graph})


def _in_bands(graph: list[Box]) -> list[Box]:
    """One box for each status in each band of columns. The first few steps that need a look keep their own."""
    depths = _depths(graph)
    count = max(depths.values()) + 1
    named = [box for box in graph if box.status in _NOTABLE][:_MOST_NAMED]
    bands = {box: depths[box] * _MOST_COLUMNS // count for box in graph}
    for box in graph:
        box.needs = [needed for needed in box.needs if bands[needed] < bands[box]]
    groups = {box: box if box in named else (bands[box], box.status) for box in graph}
    return _without_shortcuts(_joined(sorted(graph, key=bands.__getitem__), groups))


def _joined(graph: list[Box], groups: Mapping[Box, Hashable]) -> list[Box]:
    joined: dict[Hashable, Box] = {}
    for box in graph:
        whole = joined.setdefault(groups[box], Box([], box.status))
        whole.steps += box.steps
        whole.needs += [joined[groups[needed]] for needed in box.needs if groups[needed] != groups[box]]
    for whole in joined.values():
        whole.needs = list(dict.fromkeys(whole.needs))
    return list(joined.values())


def _arranged(graph: list[Box]) -> list[list[Box]]:
    """A line joins neighbouring columns only, so that none runs behind a box. Each box stands near what it needs."""
    depths = _depths(graph)
    columns: defaultdict[int, list[Box]] = defaultdict(list)
    gaps: dict[tuple[Box, int], Box] = {}

    def reach(box: Box, depth: int) -> Box:
        if depth == depths[box]:
            return box
        if (box, depth) not in gaps:
            gaps[box, depth] = Box([], needs=[reach(box, depth - 1)])
            columns[depth].append(gaps[box, depth])
        return gaps[box, depth]

    for box in graph:
        box.needs = [reach(needed, depths[box] - 1) for needed in box.needs]
        columns[depths[box]].append(box)
    rows: dict[Box, int] = {}
    for depth in sorted(columns):
        columns[depth].sort(key=lambda box: mean(rows[needed] for needed in box.needs) if box.needs else len(rows))
        rows.update({box: row for row, box in enumerate(columns[depth])})
    return [columns[depth] for depth in sorted(columns)]
