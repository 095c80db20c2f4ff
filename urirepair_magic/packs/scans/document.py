"""A PDF or an image, from wherever a step names it, as upright RGB pages.

PDFium runs in a process of its own, so that no file can hang, crash or fill the kernel.
"""

import base64
import hashlib
import os
import pickle
import re
import subprocess
import sys
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from urirepair_magic.core.records.figures import figure_bytes
from urirepair_magic.core.routes.disk import existing_file, explained
from urirepair_magic.core.routes.outcome import StepError, missing_extra
from urirepair_magic.core.routes.pictures import (
    FORMATS,
    MAX_MEGAPIXELS,
    SENT_SIDE,
    PageImage,
    opened,
    upright_rgb,
)
from urirepair_magic.core.waiting import blocking
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.scans.layout import Box, Piece

if TYPE_CHECKING:
    from PIL.Image import Image

SECONDS_A_PAGE, MOST_MEGABYTES = 30, 1000

_SCRIPT = Path(__file__).with_name("pdf_process.py")
_FAULTS = {
    "locked": ("is encrypted", "Open it with its password, and save or print a copy without one."),
    "damaged": ("is damaged", "Get it again, or open it and print it to a new PDF."),
}
_KINDS = "An image is a path, a data URI or base64, or by image_from a PIL image, an array or a figure."

_PAGED = ("TIFF", "GIF", "PNG", "WEBP", "AVIF")
"""Their frames are pages. The further frames of a JPEG or a HEIC are previews, or more shots of the same."""
_SUBFILE_TYPE, _IS_PREVIEW = 254, 1
MAX_MEGABYTES, MAX_PAGES = 50, 100

_DATA_URI = re.compile(r"data:[^,]{0,200},", re.IGNORECASE)
_BASE64 = re.compile(r"(iVBORw0KGg|/9j/|UklGR|SUkq|TU0A|R0lGOD|Qk|AAAA|JVBERi)[\w+/\s-]{30,}+=*\s*", re.ASCII)
_LONGEST_PATH = 1024


class Sheet(NamedTuple):
    """A page before it is read."""

    image: "Image"
    typed: list[Piece]
    """Its text layer."""
    pictures: list[Box]
    """Where a PDF's page has any."""


def is_pdf(content: Any) -> bool:
    return isinstance(content, bytes) and b"%PDF-" in content[:1024]


def _too_many_pages(name: str, count: int, most: int, field: str) -> StepError:
    message = f"{name} has {count:,} pages, and the limit is {most}."
    return StepError(message, "Split it, and read the parts with for_each.", field, code="limit")


def _pdf_sheets(content: bytes, name: str, field: str, most_pages: int) -> Iterator[Sheet]:
    """A PDF's pages, one at a time: the process waits until each has been taken."""
    from PIL import Image

    if not find_spec("pypdfium2"):
        raise missing_extra("ocr")
    command = [sys.executable, "-P", str(_SCRIPT), str(most_pages), str(MOST_MEGABYTES * 1_000_000)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdin
            with suppress(OSError), process.stdin:  # It has died. That is a broken pipe or, on Windows, EINVAL.
                process.stdin.write(content)
            if (count := _next_answer(process, name, field)) > most_pages:
                raise _too_many_pages(name, count, most_pages, field)
            for _ in range(count):
                size, pixels, runs, pictures = _next_answer(process, name, field)
                image = Image.frombytes("RGB", size, pixels)
                yield Sheet(image, [_piece(*run) for run in runs], list(map(Box._make, pictures)))
        finally:
            process.kill()


def _next_answer(process: "subprocess.Popen[bytes]", name: str, field: str) -> Any:
    assert process.stdout
    timer = threading.Timer(SECONDS_A_PAGE, process.kill)
    timer.start()
    try:
        answer = blocking(pickle.load, process.stdout)
    except (EOFError, pickle.UnpicklingError):
        message = f"A page of {name} cannot be opened within {SECONDS_A_PAGE} seconds and {MOST_MEGABYTES:,} MB."
        raise StepError(message, "It may be damaged. Open it, and print it to a new PDF.", field, "limit") from None
    finally:
        timer.cancel()
    if isinstance(answer, str):
        state, hint = _FAULTS[answer]
        raise StepError(f"The PDF {name} {state}.", hint, field)
    return answer


def _piece(text: str, edges: tuple[float, float, float, float]) -> Piece:
    left, top, right, bottom = edges
    text = unicodedata.normalize("NFC", text)
    return Piece([[left, top], [right, top], [right, bottom], [left, bottom]], text, [1] * len(text))


def _frame(image: Any, number: int) -> "Image | None":
    """One frame, or None for the preview that some scanners add to a TIFF. The image keeps its position."""
    start = image.tell()
    if number:
        image.seek(number)
    try:
        if image.width * image.height > MAX_MEGAPIXELS * 1_000_000:
            raise OverflowError
        is_preview = number and image.format == "TIFF" and image.tag_v2.get(_SUBFILE_TYPE) == _IS_PREVIEW
        return None if is_preview else upright_rgb(image)
    finally:
        if number:
            image.seek(start)


def _from_object(source: Any) -> "Image":
    from PIL import Image

    if isinstance(source, Image.Image):
        return source
    if hasattr(figure := getattr(source, "figure", source), "savefig"):
        return opened(figure_bytes(figure, SENT_SIDE, most_dpi=150))
    if not hasattr(source, "__array__") or hasattr(type(source), "columns"):
        raise TypeError(f"it is a {type(source).__name__}")
    import numpy as np

    array = np.asarray(source)
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise TypeError(f"its shape is {array.shape}, not height by width, with 1, 3 or 4 channels last")
    if array.shape[0] * array.shape[1] > MAX_MEGAPIXELS * 1_000_000:
        raise OverflowError
    if array.dtype != np.uint8:
        values = np.nan_to_num(array.astype(np.float32), posinf=0, neginf=0)
        low, high = min(values.min(), 0), values.max()
        white = 1 if high <= 1 else max(high, 255)
        array = ((values - low) * (255 / (white - low))).round().astype(np.uint8)
    return Image.fromarray(array)


@contextmanager
def _explaining(name: str, field: str) -> Iterator[None]:
    try:
        yield
    except StepError:
        raise
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise _unreadable(error, name, field) from None


def _unreadable(error: Exception, name: str, field: str) -> StepError:
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError

    if isinstance(error, OverflowError | DecompressionBombError):
        message = f"{name} is larger than the limit of {MAX_MEGAPIXELS} megapixels."
        return StepError(message, "Scale it down.", field=field, code="limit")
    if isinstance(error, TypeError):
        return StepError(f"{name} is not an image: {error}.", _KINDS, field=field)
    if isinstance(error, UnidentifiedImageError):
        message = f"Cannot read {name} as an image: it is not {', '.join(FORMATS)}, HEIC or PDF."
        return StepError(message, "Save it as a PDF, a PNG or a JPEG.", field=field)
    return StepError(f"Cannot read {name} as an image: {error}.", "It may be damaged: get it again.", field=field)


@dataclass(frozen=True)
class Document:
    """A PDF or an image of any kind, of one page or several. Its pages are decoded as they are asked for."""

    name: str
    content: Any
    """The file's bytes, or a PIL image."""
    field: str

    @cached_property
    def digest(self) -> str:
        """A digest of the content, so that a renamed scan keeps its corrections and recordings."""
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).hexdigest()
        hasher = hashlib.sha256()
        for sheet in self.sheets():
            hasher.update(f"{sheet.image.size}".encode() + sheet.image.tobytes())
        return hasher.hexdigest()

    def sheets(self, most_pages: int = MAX_PAGES) -> Iterator[Sheet]:
        """Raises `StepError`."""
        if isinstance(self.content, bytes) and not self.content:
            raise StepError(f"{self.name} is empty.", "Its download may have failed: get it again.", field=self.field)
        if is_pdf(self.content):
            yield from _pdf_sheets(self.content, self.name, self.field, most_pages)
            return
        with _explaining(self.name, self.field):
            image = opened(self.content) if isinstance(self.content, bytes) else self.content
            # An image that has been wound forward means that frame.
            count = getattr(image, "n_frames", 1) if image.format in _PAGED and not image.tell() else 1
            if count > most_pages:
                raise _too_many_pages(self.name, count, most_pages, self.field)
            for number in range(count):
                if pixels := _frame(image, number):
                    yield Sheet(pixels, [], [])

    def scans(self, most_pages: int) -> list[PageImage]:
        """Its pages, for a model to look at."""
        pages = [sheet.image for sheet in self.sheets(most_pages)]
        if len(pages) == 1:
            return [PageImage(pages[0], self.name, self.digest, self.content if _is_bare(self.content) else None)]
        return [
            PageImage(page, page_name(self.name, number, len(pages)), f"{self.digest}-{number + 1}")
            for number, page in enumerate(pages)
        ]


def open_document(source: Any, workspace: Workspace, field: str = "image") -> Document:
    """Raises `StepError`, or `PathRefusedError` for a file that the flow may not read."""
    name, content = _content(source, workspace, field)
    with _explaining(name, field):
        return Document(name, content if isinstance(content, bytes) else _from_object(content), field)


def page_name(name: str, number: int, count: int) -> str:
    return name if count == 1 else f"{name}, page {number + 1} of {count}"


def _content(source: Any, workspace: Workspace, field: str) -> tuple[str, Any]:
    """The image's name, and its bytes or the object itself."""
    if isinstance(source, str | bytes) and len(source) > MAX_MEGABYTES * 1_400_000:
        raise StepError(f"{field} is larger than the limit of {MAX_MEGABYTES} MB.", field=field, code="limit")
    if isinstance(source, str) and ((prefix := _DATA_URI.match(source)) or _BASE64.fullmatch(source)):
        try:
            return field, base64.urlsafe_b64decode(source[prefix.end() if prefix else 0 :] + "==")
        except ValueError:
            raise StepError(f"{field} is not valid base64.", "It may have been cut short.", field=field) from None
    if not isinstance(source, str | os.PathLike):
        return field, source
    if len(path := os.fspath(source)) > _LONGEST_PATH:
        raise StepError(f"{field} is neither a path nor an image in base64.", _KINDS, field=field)
    real = existing_file(workspace, path, field, MAX_MEGABYTES)
    with explained(f"read {path!r}", field):
        return workspace.shown(real) if real.is_relative_to(workspace.root) else real.name, real.read_bytes()


def _is_bare(content: Any) -> bool:
    """Whether a file may be sent as it is. EXIF has a rotation, which servers ignore, and often a location."""
    if not isinstance(content, bytes) or is_pdf(content):
        return False
    image = opened(content)
    is_plain = image.format in ("PNG", "JPEG") and image.mode in ("RGB", "L")
    return is_plain and not image.has_transparency_data and not image.getexif()
