"""Reading text on this machine with RapidOCR, whose models come in its wheel.

The engine gives nothing for a script that it lacks, and stays confident, so writing that it passed over is marked.
"""

import math
import os
import re
import statistics
import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from urirepair_magic.core.routes.outcome import missing_extra
from urirepair_magic.core.routes.pictures import scaled, shrunk
from urirepair_magic.packs.scans.layout import UNREAD, Box, Piece, box_around

if TYPE_CHECKING:
    from PIL.Image import Image

ENGINE = "rapidocr"

_MOST_PIXELS, _LONGEST_SIDE, _NARROWEST = 4_000_000, 5600, 8
_SEARCHED_PIXELS, _SEARCHED_SIDE, _SMALLEST_PRINT = 1_200_000, 736, 14
"""Text is looked for in a small copy, as that takes most of the time and memory. It is then read at full size."""
_FAINTEST_INK, _MARGIN = 20, 60
_CONTRAST, _FEWEST_STROKES, _REACH = 30, 3, 16
_PROBES, _WEAK = 4, 0.8
_TUNED = {"Det.limit_side_len": 32, "Rec.rec_batch_num": 1, "Rec.rec_img_shape": [3, 48, 160]}
"""By default, the engine enlarges the image itself, and pads six pieces at a time to the width of the longest."""
_busy = threading.Lock()
"""One image at a time in a process: the engine already uses every core, and each image takes some 300 MB."""
_GREEK_WORD = re.compile(r"\S*[Ͱ-Ͽ]{3}\S*")
"""It knows Greek's plain letters only, and drops those with an accent."""
_WIDEST_GAP, _GUESS = 1.6, 0.5


class Recognised(NamedTuple):
    quarter_turns: int
    """How often the image had to be turned to the left."""
    pieces: list[Piece]
    """The text, with its places on the turned image."""


def is_installed() -> bool:
    """RapidOCR does not require onnxruntime, and fails late without it."""
    return all(map(find_spec, ("onnxruntime", "rapidocr")))


def fitted(image: "Image") -> "Image":
    """The image, no larger than the engine reads."""
    return shrunk(image, min(math.sqrt(_MOST_PIXELS / math.prod(image.size)), _LONGEST_SIDE / max(image.size)))


def recognise(image: "Image") -> Recognised:
    """The text of a fitted RGB image, whichever way up it lies."""
    with _engine_in_use():
        places, crops = _find(image)
        if turns := _quarter_turns(places, crops):
            image = image.rotate(90 * turns, expand=True)
            places, crops = _find(image)
        pieces = [piece for piece in map(_read_either_way, places, crops) if piece.text]
    if math.prod(image.size) > 1.5 * _SEARCHED_PIXELS:  # The small copy may have lost its fine print.
        pieces += overlooked(image, pieces)
    return Recognised(turns, pieces)


def overlooked(image: "Image", known: Sequence[Piece]) -> list[Piece]:
    """The text of an upright RGB image beside the known pieces, such as a logo's, a stamp's or the fine print.

    Only the rows and columns that have other strokes are searched, so a page with nothing more costs next to nothing.
    """
    import numpy as np
    from PIL import Image

    boxes = [piece.box for piece in known]
    edges = np.abs(np.diff(np.asarray(image.convert("L"), np.int16), axis=0)) > _CONTRAST
    for left, top, right, bottom in np.array(boxes, int).reshape(-1, 4).clip(2):
        edges[top - 2 : bottom + 2, left - 2 : right + 2] = False
    edges[np.count_nonzero(edges[:, 1:] & ~edges[:, :-1], axis=1) < _FEWEST_STROKES] = False  # A rule is one stroke.
    if not edges.any():
        return []
    rows, columns = (np.flatnonzero(_widened(edges.any(axis=axis))) for axis in (1, 0))
    page = _padded(Image.fromarray(np.asarray(image)[np.ix_(rows, columns)]))
    with _engine_in_use():
        found = _places(page, min(1.5, math.sqrt(_SEARCHED_PIXELS / math.prod(page.size))))
        spots = (place.astype(int).T for place in found)
        places: list[Any] = [np.c_[columns.take(x, mode="clip"), rows.take(y, mode="clip")] for x, y in spots]
        places = [place for place in places if _has_rows_of_strokes(box_around(place), edges)]
        places = [place.astype(np.float32) for place in places if not box_around(place).is_covered(boxes)]
        crops = _engine().crop_text_regions(np.asarray(image)[..., ::-1].copy(), places)
        pieces = [piece for piece in map(_read_either_way, places, crops) if piece.text]
    # The engine takes an emblem for a letter, or for writing that it cannot read.
    return [piece for piece in pieces if _legible(piece) > 1 or _sides(piece.corners)[0] > 2 * piece.height]


def _has_rows_of_strokes(box: Box, edges: Any) -> bool:
    """Letters have edges at several heights, and a barcode only at its top and its bottom."""
    left, top, right, bottom = map(int, box)
    return bool(edges[top:bottom, left:right].any(axis=1).mean() > 0.15) if bottom > top else False


def _widened(marks: Any) -> Any:
    import numpy as np

    return np.convolve(marks, np.ones(2 * _REACH + 1))[_REACH:-_REACH]


def read_line(image: "Image") -> Piece:
    """The text of an upright RGB image that shows one line and nothing else."""
    import numpy as np

    with _engine_in_use():
        return _read(np.zeros((4, 2)), np.asarray(image)[..., ::-1])


def recognise_untuned(image: "Image") -> list[Piece]:
    """What the engine reads of a fitted image with its own settings. It turns no page, and drops faint text."""
    with _engine_in_use():
        found = _engine(is_tuned=False)(_padded(image))
    if not getattr(found, "txts", None):
        return []
    detections = zip(found.boxes.tolist(), map(str.strip, found.txts), found.scores, strict=True)
    return [Piece(corners, text, [score] * len(text)) for corners, text, score in detections]


def _engine_in_use() -> "threading.Lock":
    if not is_installed():
        raise missing_extra("ocr")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads it as it loads, and else calls home.
    return _busy


@cache
def _engine(*, is_tuned: bool = True) -> Any:
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()  # For one that was loaded before us.

    settings = {"Global.log_level": "critical", "Global.max_side_len": _LONGEST_SIDE}
    tuning = {**_TUNED, "Global.use_vertical_padding": False, "Global.return_word_box": True}
    return RapidOCR(params=settings | tuning if is_tuned else settings)


def _padded(image: "Image") -> "Image":
    from PIL import Image

    page = Image.new("RGB", _padded_size(image), image.getpixel((0, 0)))
    page.paste(image)
    return page


def _padded_size(image: "Image") -> tuple[int, int]:
    """The size to pad to, since the engine would enlarge a thin strip until it took gigabytes."""
    least = max(max(image.size) // _NARROWEST, 32)
    return max(image.width, least), max(image.height, least)


def _find(image: "Image") -> tuple[list[Any], list[Any]]:
    """The corners of each piece of text, and its pixels. The engine turns a tall piece to the left."""
    import numpy as np

    area = _inked(image)
    page = _padded(image.crop(area))
    usual = max(_SEARCHED_SIDE / min(_padded_size(image)), 1)
    scale = min(usual, math.sqrt(_SEARCHED_PIXELS / math.prod(page.size)))
    places = _places(page, scale)
    heights = [min(_sides(place)) * scale for place in places]
    if scale < 0.9 and places and statistics.median(heights) < _SMALLEST_PRINT:
        places = _places(page, 1)
    crops = _engine().crop_text_regions(np.asarray(page)[..., ::-1].copy(), places)
    return [place + np.array(area[:2], np.float32) for place in places], crops


def _inked(image: "Image") -> tuple[int, int, int, int]:
    """The page less its empty margins. The engine overlooks a line or two on a page that is otherwise blank."""
    from PIL import ImageStat

    grey = image.convert("L")
    paper = ImageStat.Stat(grey).median[0]
    ink = grey.point(lambda level: 255 * (abs(level - paper) > _FAINTEST_INK))
    left, top, right, bottom = ink.getbbox() or (0, 0, *image.size)
    right, bottom = min(right + _MARGIN, ink.width), min(bottom + _MARGIN, ink.height)
    return max(left - _MARGIN, 0), max(top - _MARGIN, 0), right, bottom


def _places(page: "Image", scale: float) -> list[Any]:
    import numpy as np
    from rapidocr.main import RapidOCRError

    small = scaled(page, scale)
    try:
        _, found = _engine().detect_and_crop(np.asarray(small)[..., ::-1].copy(), {})
    except RapidOCRError:  # It has found no text.
        return []
    return list(found.boxes.astype(np.float32) * np.float32(page.width / small.width))


def _sides(corners: Sequence[Any]) -> tuple[float, float]:
    return math.dist(corners[0], corners[1]), math.dist(corners[0], corners[3])


def _quarter_turns(places: list[Any], crops: list[Any]) -> int:
    """The shapes of the pieces tell whether the page is on its side, and reading a few both ways, which way is up."""
    sides = list(map(_sides, places))
    wide = [index for index, (width, height) in enumerate(sides) if width >= 1.5 * height]
    tall = [index for index, (width, height) in enumerate(sides) if height >= 1.5 * width]
    is_sideways = sum(max(sides[index]) for index in tall) > sum(max(sides[index]) for index in wide)
    # A long piece costs more and tells no more, so only its start is read.
    probes = sorted(tall if is_sideways else wide, key=lambda index: -max(sides[index]))
    lead = 0.0
    for count, index in enumerate(probes[: 3 * _PROBES], 1):
        start = crops[index][:, : 8 * len(crops[index])]
        lead += _legible(_read(places[index], start)) - _legible(_read(places[index], start[::-1, ::-1]))
        if count >= _PROBES // 2 and abs(lead) > 4 * _PROBES:
            break
    return is_sideways + 2 * (lead < 0)


def _legible(piece: Piece) -> int:
    return sum(score > 0.97 and letter.isalnum() for letter, score in zip(piece.text, piece.scores, strict=True))


def _read_either_way(place: Any, crop: Any) -> Piece:
    """A piece's text, tried upside down too if it is weak: a stamp or a note may run the other way."""
    piece = _read(place, crop)
    if piece.score < _WEAK:
        flipped = _read(place, crop[::-1, ::-1])
        if flipped.score > 0.95 and _legible(flipped) > 2:
            return flipped
    return piece


def _read(place: Any, crop: Any) -> Piece:
    found = _engine().recognize_txt([crop.copy()])
    text, words = found.txts[0], found.word_results[0]
    places = [(column + 0.5) / words.line_txt_len for word in words.word_cols for column in word]
    return Piece(place.tolist(), *_marked(text, words.confs, places, crop))


def _marked(text: str, scores: Sequence[float], places: Sequence[float], crop: Any) -> tuple[str, list[float]]:
    """The text and its characters' scores, with `UNREAD` wherever the crop has writing that the text lacks.

    `places` has one for each character that is no space, from 0 at the crop's left edge to 1 at its right.
    """
    if not text.strip() or statistics.fmean(scores) < _GUESS:
        return (UNREAD, [0]) if _has_writing(crop, 0, 1) else ("", [])
    greek_ends = {word.end() - 1 for word in _GREEK_WORD.finditer(text)}
    letters: list[tuple[str, float]] = []
    remaining, last_place = iter(places), 0.0
    for index, (letter, score) in enumerate(zip(text, scores, strict=True)):
        if not letter.isspace():
            place = next(remaining)
            if _has_writing(crop, last_place, place):
                letters += [(UNREAD, 0), (" ", 1)]
            last_place = place
        if not letter.isspace() or (letters and letters[-1][0] != " "):
            letters.append((letter, score))
        if index in greek_ends:
            letters.append((UNREAD, 0))
    if _has_writing(crop, last_place, 1):
        letters.append((UNREAD, 0))
    whole = "".join(letter for letter, _ in letters).rstrip()
    return whole, [score for _, score in letters[: len(whole)]]


def _has_writing(crop: Any, start: float, end: float) -> bool:
    """Whether this stretch of the crop has ink as tall as letters, unlike a row of dots or a rule."""
    import numpy as np

    height, width = crop.shape[:2]
    if (end - start) * width < _WIDEST_GAP * height:
        return False
    grey = crop.mean(axis=2)
    contrast = np.abs(grey - np.median(grey))
    ink = contrast > max(np.percentile(contrast, 98) / 2, 30)
    margin = round(0.35 * height)  # The neighbours' own ink.
    gap = ink[:, round(start * width) + margin : round(end * width) - margin]
    strokes = np.count_nonzero(gap[:, 1:] & ~gap[:, :-1], axis=1)
    return bool(np.mean(strokes >= gap.shape[1] / height) > 0.25)
