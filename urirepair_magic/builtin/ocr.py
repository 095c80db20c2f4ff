"""Reading text on this machine with RapidOCR, whose models come in its wheel."""

import math
import statistics
import threading
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from urirepair_magic.records.pictures import shrunk
from urirepair_magic.routes.outcome import missing_extra

if TYPE_CHECKING:
    from PIL.Image import Image

ENGINE = "rapidocr"

_MOST_PIXELS, _LONGEST_SIDE, _NARROWEST = 4_000_000, 5600, 8
"""The engine enlarges an image until its shorter side is 736 pixels, so a thin strip would take gigabytes."""
_busy = threading.Lock()
"""One image at a time in a process: the engine already uses every core, and each image takes some 300 MB."""


@dataclass(frozen=True)
class Reading:
    text: str
    confidence: float | None
    boxes: list[dict[str, Any]]


@dataclass(frozen=True)
class _Box:
    corners: list[list[float]]
    """Clockwise from the top left, in pixels."""
    text: str
    score: float


def read_text(image: "Image") -> Reading:
    """The text of an upright RGB image, a printed row on each line."""
    from PIL import Image

    image = shrunk(image, min(math.sqrt(_MOST_PIXELS / math.prod(image.size)), _LONGEST_SIDE / max(image.size)))
    least = max(max(image.size) // _NARROWEST, 32)
    page = Image.new("RGB", (max(image.width, least), max(image.height, least)), image.getpixel((0, 0)))
    page.paste(image)
    with _busy:
        found = _engine()(page)
    if not getattr(found, "txts", None):
        return Reading("", None, [])
    detections = zip(found.boxes.tolist(), found.txts, map(float, found.scores), strict=True)
    rows = _rows([_Box(corners, text, score) for corners, text, score in detections])
    boxes = [box for row in rows for box in row]
    confidence = statistics.fmean([box.score for box in boxes], [len(box.text) for box in boxes])
    text = "\n".join(" ".join(box.text.strip() for box in row) for row in rows)
    return Reading(text, round(confidence, 2), [_for_card(box, *image.size) for box in boxes])


@cache
def _engine() -> Any:
    try:
        import_module("onnxruntime")  # RapidOCR does not require it, and fails late without it.
        from rapidocr import RapidOCR
    except ModuleNotFoundError:
        raise missing_extra("ocr") from None
    return RapidOCR(params={"Global.log_level": "critical", "Global.max_side_len": _LONGEST_SIDE})


def _rows(boxes: list[_Box]) -> list[list[_Box]]:
    """Group the boxes into printed rows, so that a label keeps its amount. The page may be a little askew."""
    edges = [(box.corners[1][0] - box.corners[0][0], box.corners[1][1] - box.corners[0][1]) for box in boxes]
    slope = sum(rise for _, rise in edges) / (sum(run for run, _ in edges) or 1)

    def level(box: _Box) -> float:
        return statistics.fmean(y - slope * x for x, y in box.corners)

    rows: list[list[_Box]] = []
    for box in sorted(boxes, key=level):
        if rows and level(box) - level(rows[-1][0]) < math.dist(box.corners[0], box.corners[3]) / 2:
            rows[-1].append(box)
        else:
            rows.append([box])
    return [sorted(row, key=lambda box: box.corners[0][0]) for row in rows]


def _for_card(box: _Box, width: int, height: int) -> dict[str, Any]:
    points = [[round(min(x / width, 1), 3), round(min(y / height, 1), 3)] for x, y in box.corners]
    return {"points": points, "text": box.text, "confidence": round(box.score, 2)}
