"""What a card shows of an image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from urirepair_magic.builtin.scans.images import MAX_MEGAPIXELS, opened, upright_rgb
from urirepair_magic.records.pictures import image_bytes, jpeg_uri, shrunk

if TYPE_CHECKING:
    from PIL.Image import Image

_THUMBNAIL_SIDE, _THUMBNAIL_BYTES = 640, 18_000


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
        source = "" if image is None else thumbnail(opened(image) if isinstance(image, bytes) else image)
    except Exception:  # A picture that cannot be shown must not fail its step.
        source, error = "", error or "This image cannot be shown."
    return {"image": source, "name": name, "text": text, "confidence": confidence, "boxes": [*boxes], "error": error}


def thumbnail(image: "Image", side: int = _THUMBNAIL_SIDE, most_bytes: int = _THUMBNAIL_BYTES) -> str:
    """A data URI of the image, shrunk until it fits."""
    if image.width * image.height > MAX_MEGAPIXELS * 1_000_000:
        raise OverflowError
    small = upright_rgb(image)
    small = shrunk(small, side / max(small.size))
    while len(content := image_bytes(small, "JPEG", quality=70, optimize=True)) > most_bytes:
        small = shrunk(small, 0.85)
    return jpeg_uri(content)
