"""The process that opens a PDF. It is run as a script, and imports nothing of this package, so that it starts quickly.

It takes the file on its input, and answers with a pickle for each page. A text in place of a page names a fault.
"""

import math
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from statistics import mode
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

_DOTS_PER_POINT, _MOST_PIXELS, _LONGEST_SIDE = 200 / 72, 3_900_000, 5500
_MOST_CHARACTERS = 100_000

Edges = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""
Run = tuple[str, Edges]
"""Words that stand together."""


def main(most_pages: int, most_bytes: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # Only Linux keeps to this limit.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))
    for answer in _answers(sys.stdin.buffer.read(), most_pages):
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _answers(content: bytes, most_pages: int) -> Iterator[Any]:
    """The number of pages, and then each page."""
    try:
        document = pdfium.PdfDocument(content)
        yield len(document)
        document.init_forms()
        for number in range(len(document) if len(document) <= most_pages else 0):
            yield _page(document, number)
    except pdfium.PdfiumError as error:
        yield "locked" if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY) else "damaged"


def _page(document: Any, number: int) -> tuple[tuple[int, int], bytes, list[Run], list[Edges]]:
    """Its size, its pixels, its text, and where its pictures are."""
    page = document[number]
    # What was typed into a form or a note is no part of the text until the page is flattened and opened again.
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    page = document[number]
    _turn_upright(page)
    text = page.get_textpage()
    count = text.count_chars()
    width, height = page.get_size()
    scale = min(_DOTS_PER_POINT, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
    bitmap = page.render(scale=scale)
    image = bitmap.to_pil().convert("RGB")
    is_usable = count <= _MOST_CHARACTERS and not _is_garbled(text, count)
    positions = bitmap.get_posconv(page)
    runs = list(_runs(text, positions, image.size)) if is_usable else []
    answer = image.size, image.tobytes(), runs, list(_pictures(page, positions))
    page.close()
    return answer


def _turn_upright(page: Any) -> None:
    """PDFium puts the letters in order as the page is shown, so this must come before its text is taken."""
    text = page.get_textpage()
    angles = [raw.FPDFText_GetCharAngle(text, index) for index in range(min(text.count_chars(), 2000))]
    text.close()
    if angles:
        page.set_rotation(-90 * mode(round(angle / (math.pi / 2)) % 4 for angle in angles) % 360)


def _is_garbled(text: Any, count: int) -> bool:
    """A font may not say which letters its shapes are."""
    unknown = sum(
        raw.FPDFText_HasUnicodeMapError(text, index) == 1 or 0xE000 <= raw.FPDFText_GetUnicode(text, index) < 0xF900
        for index in range(count)
    )
    return unknown > count / 20


def _pictures(page: Any, positions: Any) -> Iterator[Edges]:
    for part in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
        bounds, outer = part.get_bounds(), part.container
        while outer is not None:
            bounds, outer = outer.get_matrix().on_rect(*bounds), outer.container
        yield _in_pixels(bounds, positions)


def _in_pixels(bounds: tuple[float, float, float, float], positions: Any) -> Edges:
    (x0, y0), (x1, y1) = positions.to_bitmap(*bounds[:2]), positions.to_bitmap(*bounds[2:])
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _runs(text: Any, positions: Any, size: tuple[int, int]) -> Iterator[Run]:
    words, edges, is_guessed = "", (0.0, 0.0, 0.0, 0.0), False
    for index in range(text.count_chars()):
        letter = "-" if raw.FPDFText_IsHyphen(text, index) == 1 else chr(raw.FPDFText_GetUnicode(text, index))
        if letter.isspace() or letter < " ":
            words, is_guessed = words.rstrip() + " ", raw.FPDFText_IsGenerated(text, index) == 1
            continue
        left, top, right, bottom = _in_pixels(text.get_charbox(index, loose=True), positions)
        if right < 0 or bottom < 0 or left > size[0] or top > size[1]:
            continue
        height = max(bottom - top, 1)
        is_level = abs((top + bottom) - (edges[1] + edges[3])) < height
        if words.strip() and is_level and left - edges[2] < 0.7 * height and edges[0] - right < 0.7 * height:
            if is_guessed and abs(left - edges[2]) < 0.08 * height:  # PDFium may guess a space where the font changes.
                words = words.rstrip()
            words += letter
            edges = min(edges[0], left), min(edges[1], top), max(edges[2], right), max(edges[3], bottom)
            continue
        if words.strip():
            yield _whole(words), edges
        words, edges = letter, (left, top, right, bottom)
    if words.strip():
        yield _whole(words), edges


def _whole(words: str) -> str:
    """PDFium gives a character beyond 16 bits in two halves."""
    return words.strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
