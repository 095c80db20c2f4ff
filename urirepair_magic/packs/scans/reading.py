"""A document read on this machine: each page's text layer, and OCR for what that leaves out.

The layer is compared with what the page shows, since a font may misname its letters, and a scanner misread them.
"""

import io
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.document.spelling import fold
from urirepair_magic.core.routes.pictures import image_bytes, picture
from urirepair_magic.packs.scans import ocr
from urirepair_magic.packs.scans.document import Document, Sheet, page_name
from urirepair_magic.packs.scans.layout import UNREAD, Box, Line, Piece, Span, printed_lines, text_of

if TYPE_CHECKING:
    from PIL.Image import Image

TEXT_LAYER = "text layer"

_MOST_PICTURES = 5
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1cff\uac00-\ud7af]{3}")
"""Greek, Cyrillic, Arabic, Korean and more, on which the engine is no judge."""
_PROBES, _SURE, _ALIKE, _UNCONFIRMED = 3, 0.9, 0.4, 0.8
_SCANNED_SHARE = 0.1
"""A page with pictures on more than this share of it may be a scan under a typed stamp, and may lie any way up."""
_OR_FOREIGN = "or in a script other than Latin, Chinese and Japanese, which needs a vision model."
_LINES_OF_A_COLUMN, _WORDS_OF_PROSE = 4, 5
_SLIPS = 0.1
"""The share of a page's words on which two whole readings may differ."""


@dataclass(frozen=True)
class Page:
    lines: list[Line]
    jpeg: bytes
    """The upright page, packed, since a hundred would not fit in memory as pixels."""
    used_ocr: bool

    @property
    def text(self) -> str:
        return text_of(self.lines)

    @property
    def image(self) -> "Image":
        from PIL import Image

        return Image.open(io.BytesIO(self.jpeg))

    def words_missing_from(self, text: str) -> list[str]:
        """Its clearly read words that another reading lacks, if they are more than the slips of either explain."""
        clear = " ".join(piece.text for line in self.lines for piece in line.pieces if _score(piece) > _SURE)
        words, written = re.findall(r"[^\W_]{3,}", clear), re.sub(r"[\W_]", "", fold(text))
        missing = [word for word in words if fold(word) not in written]
        return missing if len(missing) > _SLIPS * len(words) else []


@dataclass(frozen=True)
class Reading:
    name: str
    pages: list[Page]

    @property
    def lines(self) -> list[Line]:
        return [line for page in self.pages for line in page.lines]

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages if page.lines)

    @property
    def result(self) -> dict[str, Any]:
        return {
            "response": self.text,
            "model": ocr.ENGINE if any(page.used_ocr for page in self.pages) else TEXT_LAYER,
            "confidence": _confidence(self.lines),
            "pages": [page.text for page in self.pages],
        }

    @property
    def remark(self) -> str | None:
        if not (count := sum(UNREAD in line.text for line in self.lines)):
            return None
        where = f"{count} line{'s' * (count > 1)} of {self.name}"
        return f"Some writing in {where} could not be read, and is marked {UNREAD}. It may be smudged, {_OR_FOREIGN}"

    @property
    def remark_on_text(self) -> str | None:
        """For a result that is only text, and so has no fields with doubts of their own."""
        words = (Span(line, *word.span()) for line in self.lines for word in re.finditer(r"\w{2,}", line.text))
        weak = [word.text for word in words if word.score <= _UNCONFIRMED]
        remarks = [self.remark] if self.remark else []
        if weak and not remarks:  # A script that the engine lacks often comes as weakly read Latin letters.
            some = f"Some words of {self.name} are hard to make out, such as {', '.join(weak[:3])}."
            remarks.append(f"{some} They may be misread, {_OR_FOREIGN}")
        if any(sum(map(_has_prose_side_by_side, page.lines)) >= _LINES_OF_A_COLUMN for page in self.pages):
            remarks.append(f"{self.name} has columns of prose, which were read across. A vision model reads them down.")
        return " ".join(remarks) or None

    def pictures(self) -> list[dict[str, Any]]:
        """Pictures of a few pages for the card. Pages with unread writing are chosen first."""
        numbers = sorted(range(len(self.pages)), key=lambda number: UNREAD not in self.pages[number].text)
        return [self._picture(number) for number in sorted(numbers[:_MOST_PICTURES])]

    def _picture(self, number: int) -> dict[str, Any]:
        page = self.pages[number]
        image = page.image
        boxes = [_for_card(piece, *image.size) for line in page.lines for piece in line.pieces]
        name = page_name(self.name, number, len(self.pages))
        return picture(image, name, page.text, confidence=_confidence(page.lines), boxes=boxes)


def read_document(document: Document) -> Reading:
    return Reading(document.name, [_read(sheet, number) for number, sheet in enumerate(document.sheets())])


def untuned_text(document: Document) -> str:
    """The first page's text as the untuned engine reads it, by which recordings of format 1 are keyed."""
    page = ocr.fitted(next(document.sheets()).image)
    return text_of(printed_lines(ocr.recognise_untuned(page), 0))


def _read(sheet: Sheet, number: int) -> Page:
    image = ocr.fitted(sheet.image)
    typed = [] if _is_false(sheet.typed, image) else sheet.typed
    whole = Box(0, 0, *image.size)
    is_scan = not typed or sum(map(whole.shared_area, sheet.pictures)) > _SCANNED_SHARE * image.width * image.height
    turns, seen = ocr.recognise(image) if is_scan else (0, ocr.overlooked(image, typed))
    shown = _bare("".join(piece.text for piece in seen))
    pieces = [_as_shown(piece, image) if _may_differ(piece, sheet.pictures, shown) else piece for piece in typed]
    is_all_typed = bool(typed) and [piece.text for piece in pieces] == [piece.text for piece in typed]
    for _ in range(turns):
        pieces = [_turned_left(piece, image.width) for piece in pieces]
        image = image.rotate(90, expand=True)
    boxes = [piece.box for piece in pieces]
    more = [piece for piece in seen if not piece.box.is_covered(boxes)]
    jpeg = image_bytes(image, "JPEG", quality=85)
    return Page(printed_lines([*pieces, *more], number), jpeg, used_ocr=bool(more) or not is_all_typed)


def _has_prose_side_by_side(line: Line) -> bool:
    return sum(len(re.findall(r"[^\W\d]{2,}", piece.text)) >= _WORDS_OF_PROSE for piece in line.pieces) > 1


def _turned_left(piece: Piece, width: int) -> Piece:
    corners = [[y, width - x] for x, y in piece.corners]
    return replace(piece, corners=[*corners[1:], corners[0]])


def _confidence(lines: Sequence[Line]) -> float | None:
    """Unread writing counts for its whole piece, so that one mark in place of many letters still weighs."""
    pieces = [piece for line in lines for piece in line.pieces]
    if not pieces:
        return None
    widths = [(piece.box.right - piece.box.left) / max(piece.height, 1) + 1 for piece in pieces]
    return round(statistics.fmean(map(_score, pieces), widths), 2)


def _score(piece: Piece) -> float:
    return piece.score / 2 if UNREAD in piece.text else piece.score


def _for_card(piece: Piece, width: int, height: int) -> dict[str, Any]:
    points = [[round(min(x / width, 1), 3), round(min(y / height, 1), 3)] for x, y in piece.corners]
    return {"points": points, "text": piece.text, "confidence": round(_score(piece), 2)}


def _is_false(typed: Sequence[Piece], image: "Image") -> bool:
    """Whether the page clearly shows other words than the text layer gives for some of its longest pieces."""
    judged = [piece for piece in typed if not _OTHER_SCRIPT.search(piece.text) and len(piece.text) > 3]
    level = [piece for piece in judged if piece.box.right - piece.box.left > piece.height > 0]
    probes = sorted(level, key=lambda piece: -min(len(piece.text), 30))[:_PROBES]
    for piece in probes:
        seen = ocr.read_line(image.crop(piece.box))
        is_clear = seen.score > _SURE and UNREAD not in seen.text and len(seen.text) > 3
        if is_clear and SequenceMatcher(None, _bare(seen.text), _bare(piece.text)).ratio() < _ALIKE:
            return True
    return False


def _may_differ(piece: Piece, pictures: Sequence[Box], shown: str) -> bool:
    """Whether it has digits that OCR has not seen, where a scanner may have misread them or a picture hide them."""
    is_confirmed = all(digits in shown for digits in re.findall(r"\d+", piece.text))
    return not is_confirmed and any(map(piece.box.shared_area, pictures))


def _as_shown(piece: Piece, image: "Image") -> Piece:
    """A piece of the layer is trusted less if its place shows other digits, and gives way to them if they are clear."""
    seen = ocr.read_line(image.crop(piece.box))
    if re.sub(r"\D", "", seen.text) == re.sub(r"\D", "", piece.text):
        return piece
    is_clear = min(seen.scores, default=0) > _SURE and not _OTHER_SCRIPT.search(piece.text)
    text = seen.text if is_clear else piece.text
    return Piece(piece.corners, text, [_UNCONFIRMED] * len(text))


def _bare(text: str) -> str:
    return text.casefold().replace(" ", "")
