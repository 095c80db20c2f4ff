"""Text with its place on the page: pieces, as an engine or a PDF gives them, joined into printed lines."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

UNREAD = "\ufffd"
"""Stands in the text for writing that could not be read."""
CLEAR = 0.9
"""The confidence from which a character counts as well read."""


class Box(NamedTuple):
    """A rectangle, in pixels of the upright page."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def shared_area(self, other: "Box") -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        return max(width, 0) * max(min(self.bottom, other.bottom) - max(self.top, other.top), 0)

    def is_covered(self, others: Sequence["Box"]) -> bool:
        """Whether most of its middle line runs through the others."""
        level = [other for other in others if other.top <= (self.top + self.bottom) / 2 <= other.bottom]
        shared = sum(max(min(other.right, self.right) - max(other.left, self.left), 0) for other in level)
        return shared > (self.right - self.left) / 2


def box_around(points: Sequence[Sequence[float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


@dataclass(frozen=True)
class Piece:
    """Words that stand close together on one line."""

    corners: Sequence[Sequence[float]]
    """Clockwise from the top left."""
    text: str
    scores: Sequence[float]
    """The confidence in each character, from 0 to 1."""

    @property
    def box(self) -> Box:
        return box_around(self.corners)

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])

    @property
    def score(self) -> float:
        return statistics.fmean(self.scores) if self.scores else 0


@dataclass(frozen=True, eq=False)
class Line:
    pieces: Sequence[Piece]
    page: int
    """Counted from 0."""

    @cached_property
    def text(self) -> str:
        return " ".join(piece.text for piece in self.pieces)

    def spans(self) -> Iterator["Span"]:
        """A span for each piece of the line."""
        start = 0
        for piece in self.pieces:
            yield Span(self, start, start + len(piece.text))
            start += len(piece.text) + 1


@dataclass(frozen=True)
class Span:
    """A stretch of a line's text."""

    line: Line
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]

    @property
    def score(self) -> float:
        """The confidence in its weakest character, since one wrong digit spoils a number."""
        scores = [score for piece in self.line.pieces for score in (*piece.scores, 1)][self.start : self.end]
        return min((score for score, letter in zip(scores, self.text, strict=True) if letter.isalnum()), default=0)

    @property
    def box(self) -> Box:
        """An estimate of its place, which takes the characters of a piece to be equally wide."""
        points = []
        for piece, whole in zip(self.line.pieces, self.line.spans(), strict=True):
            if self.overlaps(whole):
                box = piece.box
                step = (box.right - box.left) / len(piece.text)
                points.append((box.left + step * max(self.start - whole.start, 0), box.top))
                points.append((box.right - step * max(whole.end - self.end, 0), box.bottom))
        return box_around(points)

    @property
    def piece(self) -> "Span":
        """The whole piece in which it starts."""
        return next(piece for piece in self.line.spans() if piece.end > self.start)

    def trimmed(self, filler: str = " :.#-–=°º：") -> "Span":
        start = self.end - len(self.text.lstrip(filler))
        return Span(self.line, start, max(start, self.start + len(self.text.rstrip(" :,;"))))

    def overlaps(self, other: "Span") -> bool:
        return self.line is other.line and self.start < other.end and other.start < self.end

    def is_clear(self, least: float = CLEAR) -> bool:
        """Whether each character was read well enough for a value that nothing else on the page confirms."""
        return self.score >= least and UNREAD not in self.line.text[max(self.start - 2, 0) : self.end + 2]


def printed_lines(pieces: Sequence[Piece], page: int) -> list[Line]:
    """Group the pieces into lines, so that a label keeps its amount. The page may be a little askew."""
    edges = [(right[0] - left[0], right[1] - left[1]) for left, right, *_ in (piece.corners for piece in pieces)]
    slope = sum(rise for _, rise in edges) / (sum(run for run, _ in edges) or 1)

    def level(piece: Piece) -> float:
        return statistics.fmean(y - slope * x for x, y in piece.corners)

    rows: list[list[Piece]] = []
    for piece in sorted(pieces, key=level):
        if rows and level(piece) - level(rows[-1][0]) < piece.height / 2:
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return [Line(sorted(row, key=lambda piece: piece.corners[0][0]), page) for row in rows]


def text_of(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines)
