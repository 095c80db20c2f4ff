"""Images as people hand them over, made upright and RGB, and their thumbnails for the card."""

import base64
import binascii
import hashlib
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from urirepair_magic.builtin.disk import existing_file, explained
from urirepair_magic.records.pictures import figure_bytes, image_bytes, jpeg_uri, on_white, shrunk
from urirepair_magic.routes.outcome import StepError
from urirepair_magic.workspace import Workspace

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_MEGABYTES = 50
MAX_MEGAPIXELS = 64

_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP", "AVIF")
"""Not all that Pillow opens: for EPS it would start another program."""
_KINDS = "An image is a path, a data URI or base64, or by image_from a PIL image, an array or a figure."
_DATA_URI = re.compile(r"data:[^,]{0,200},", re.IGNORECASE)
_BASE64 = re.compile(r"(iVBORw0KGg|/9j/|UklGR|SUkq|TU0A|R0lGOD|Qk|AAAA)[\w+/\s-]{30,}+=*\s*", re.ASCII)
_LONGEST_PATH = 1024
_SENT_SIDE, _SENT_BYTES = 2048, 3_500_000
_THUMBNAIL_SIDE, _THUMBNAIL_BYTES = 640, 18_000


@dataclass(frozen=True)
class Scan:
    """An image that has been read. `digest` stands for its content, whatever its name."""

    pixels: "Image"
    name: str
    digest: str
    sendable: bytes | None = None
    """The file's own bytes, if they can go to a model as they are: a PNG or JPEG with no EXIF or transparency."""

    def encoded(self) -> bytes:
        """As PNG or JPEG, no larger than the providers take."""
        if self.sendable and len(self.sendable) <= _SENT_BYTES and max(self.pixels.size) <= _SENT_SIDE:
            return self.sendable
        small = shrunk(self.pixels, _SENT_SIDE / max(self.pixels.size))
        png = image_bytes(small, "PNG")
        return png if len(png) <= _SENT_BYTES else image_bytes(small, "JPEG", quality=88)


def read_image(source: Any, workspace: Workspace, field: str = "image") -> Scan:
    """Raises `StepError`, or `PathRefusedError` for a file that the flow may not read."""
    name, content = _content(source, workspace, field)
    try:
        image = _opened(content) if isinstance(content, bytes) else _from_object(content)
        if image.width * image.height > MAX_MEGAPIXELS * 1_000_000:
            raise OverflowError
        if image.format == "TIFF" and isinstance(content, bytes) and (pages := getattr(image, "n_frames", 1)) > 1:
            raise ValueError(f"it has {pages} pages, and all but the first would be lost")
        pixels = _upright_rgb(image)
    except Exception as error:  # Each of Pillow's decoders fails in its own way.
        raise _unreadable(error, name, field) from None
    if not isinstance(content, bytes):
        return Scan(pixels, name, hashlib.sha256(f"{pixels.size}".encode() + pixels.tobytes()).hexdigest())
    # EXIF holds the rotation, which servers ignore, and often the place where a photo was taken.
    is_bare = image.mode in ("RGB", "L") and not image.has_transparency_data and not image.getexif()
    sendable = content if is_bare and image.format in ("PNG", "JPEG") else None
    return Scan(pixels, name, hashlib.sha256(content).hexdigest(), sendable)


def picture(
    image: "Image | bytes | None",
    name: str = "",
    text: str = "",
    *,
    confidence: float | None = None,
    boxes: Sequence[dict[str, Any]] = (),
    error: str | None = None,
) -> dict[str, Any]:
    """What the card draws: a thumbnail, empty if there is none to make, beside what was read from it.

    Each box is `{points, text, confidence}`, with its four corners as fractions of the width and the height.
    """
    try:
        source = "" if image is None else _thumbnail(_opened(image) if isinstance(image, bytes) else image)
    except Exception:  # A picture that cannot be shown must not fail its step.
        source, error = "", error or "This image cannot be shown."
    return {"image": source, "name": name, "text": text, "confidence": confidence, "boxes": [*boxes], "error": error}


def _content(source: Any, workspace: Workspace, field: str) -> tuple[str, Any]:
    """The image's name, and its bytes or the object itself."""
    if isinstance(source, str | bytes) and len(source) > MAX_MEGABYTES * 1_400_000:
        raise StepError(f"{field} is larger than the limit of {MAX_MEGABYTES} MB.", field=field, code="limit")
    if isinstance(source, str) and ((prefix := _DATA_URI.match(source)) or _BASE64.fullmatch(source)):
        try:
            return field, base64.urlsafe_b64decode(source[prefix.end() if prefix else 0 :] + "==")
        except (binascii.Error, ValueError):
            raise StepError(f"{field} is not valid base64.", "It may have been cut short.", field=field) from None
    if not isinstance(source, str | os.PathLike):
        return field, source
    if len(path := os.fspath(source)) > _LONGEST_PATH:
        raise StepError(f"{field} is neither a path nor an image in base64.", _KINDS, field=field)
    real = existing_file(workspace, path, field, MAX_MEGABYTES)
    with explained(f"read {path!r}", field):
        shown = real.relative_to(workspace.root).as_posix() if real.is_relative_to(workspace.root) else real.name
        return shown, real.read_bytes()


def _opened(content: bytes) -> "Image":
    from PIL import Image

    Image.init()
    return Image.open(io.BytesIO(content), formats=[kind for kind in _FORMATS if kind in Image.OPEN])


def _from_object(source: Any) -> "Image":
    from PIL import Image

    if isinstance(source, Image.Image):
        return source
    if hasattr(figure := getattr(source, "figure", source), "savefig"):
        return _opened(figure_bytes(figure, _SENT_SIDE, most_dpi=150))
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


def _upright_rgb(image: "Image") -> "Image":
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Converting would clip these deep greys to white.
        image = image.convert("F")
        high = max(image.getextrema())
        image = image.point(lambda level: level * (255 / (high or 1)))  # type: ignore[operator]
    if image.has_transparency_data:
        image = on_white(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    image.info = {}
    return image


def _unreadable(error: Exception, name: str, field: str) -> StepError:
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError

    if isinstance(error, OverflowError | DecompressionBombError):
        message = f"{name} is larger than the limit of {MAX_MEGAPIXELS} megapixels."
        return StepError(message, "Scale it down.", field=field, code="limit")
    if isinstance(error, TypeError):
        return StepError(f"{name} is not an image: {error}.", _KINDS, field=field)
    if isinstance(error, UnidentifiedImageError):
        error = ValueError(f"it is not {', '.join(_FORMATS[:-1])} or {_FORMATS[-1]}")
    hint = "Save each page as a PNG or a JPEG." if isinstance(error, ValueError) else "It may be damaged: get it again."
    return StepError(f"Cannot read {name} as an image: {error}.", hint, field=field)


def _thumbnail(image: "Image") -> str:
    """A data URI of the image, shrunk until it fits in `_THUMBNAIL_BYTES`."""
    if image.width * image.height > MAX_MEGAPIXELS * 1_000_000:
        raise OverflowError
    small = _upright_rgb(image)
    small = shrunk(small, _THUMBNAIL_SIDE / max(small.size))
    while len(content := image_bytes(small, "JPEG", quality=70, optimize=True)) > _THUMBNAIL_BYTES:
        small = shrunk(small, 0.85)
    return jpeg_uri(content)
