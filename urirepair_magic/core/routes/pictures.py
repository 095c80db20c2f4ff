"""Images and figures: as bytes for a model to look at, and as a card shows them. Pillow is imported on first use."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.document.references import is_instance
from urirepair_magic.core.routes.outcome import missing_extra

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE, _SENT_BYTES = 1024, 3_500_000
_THUMBNAIL_SIDE, _THUMBNAIL_BYTES = 640, 18_000


def picture_bytes(result: Any) -> bytes | None:
    """A PNG of the PIL image or matplotlib figure that a result is, or holds in one of its fields."""
    for value in result.values() if isinstance(result, dict) else [result]:
        if is_instance(value, "PIL.Image", "Image"):
            small = value.convert("RGB")
            small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            return image_bytes(small, "PNG")
        if is_instance(value, "matplotlib.figure", "Figure"):
            from urirepair_magic.core.records.figures import figure_bytes

            return figure_bytes(value, _LONGEST_SIDE)
        if isinstance(value, bytes) and value.startswith((b"\x89PNG", b"\xff\xd8\xff")):
            return bytes(value)
    return None


def urgency(picture: dict[str, Any]) -> tuple[bool, bool, float]:
    """Sorts what a vision step read: the failed first, then those with a doubtful field, then the hardest to read."""
    is_doubtful = any(field["doubt"] for field in picture.get("fields", ()))
    return not picture.get("error"), not is_doubtful, lowest_confidence(picture)


def lowest_confidence(picture: dict[str, Any]) -> float:
    scores = [picture.get("confidence"), *(box.get("confidence") for box in picture.get("boxes") or ())]
    return float(min((score for score in scores if score is not None), default=1))


def image_bytes(image: "Image", kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def jpeg_uri(content: bytes) -> str:
    """A thumbnail's data URI. A JPEG's bytes depend on the pixels alone, unlike a PNG's, so outputs stay the same."""
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def scaled(image: "Image", scale: float, **options: Any) -> "Image":
    """A resized copy, at least one pixel each way."""
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return image.resize(size, **options)


def shrunk(image: "Image", scale: float) -> "Image":
    """The image scaled down with a filter that keeps text sharp. It is never enlarged."""
    from PIL.Image import Resampling

    return scaled(image, scale, resample=Resampling.LANCZOS, reducing_gap=3) if scale < 1 else image


def opaque(image: "Image") -> "Image":
    """An RGB copy, white where the image is transparent. Under white lettering it is grey, on which black shows too."""
    from PIL import Image

    image = image.convert("RGBA")
    shades = image.convert("L").histogram(image.getchannel("A").point(lambda alpha: 255 * (alpha > 127)))
    is_lettering = sum(shades) < image.width * image.height / 2
    ground = "grey" if is_lettering and sum(shades[220:]) > sum(shades) / 10 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")


MAX_MEGAPIXELS = 64
SENT_SIDE = 2048
"""The longest side that a model is sent."""
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP", "AVIF")
"""Not all that Pillow opens: for EPS it would start another program."""
_HEIC = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|mif1.{4,24}?hei[cx])", re.DOTALL)


def opened(content: bytes) -> "Image":
    from PIL import Image

    if _HEIC.match(content):
        try:
            from pi_heif import HeifImageFile
        except ModuleNotFoundError:
            raise missing_extra("ocr") from None
        photo: Image.Image = HeifImageFile(io.BytesIO(content))
        return photo
    Image.init()
    return Image.open(io.BytesIO(content), formats=[kind for kind in FORMATS if kind in Image.OPEN])


def upright_rgb(image: "Image") -> "Image":
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Converting would clip these deep greys to white.
        image = image.convert("F")
        high = max(image.getextrema())
        image = image.point(lambda level: level * (255 / (high or 1)))  # type: ignore[operator]
    if image.has_transparency_data:
        image = opaque(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    image.info = {}
    return image


@dataclass(frozen=True)
class PageImage:
    """One page for a model to look at. `digest` stands for its content, whatever its name."""

    pixels: "Image"
    name: str
    digest: str
    sendable: bytes | None = None
    """The file's own bytes, if they can go to a model as they are: a PNG or JPEG with no EXIF or transparency."""

    def encoded(self) -> bytes:
        """The page as PNG or JPEG, no larger than the providers take."""
        if self.sendable and len(self.sendable) <= _SENT_BYTES and max(self.pixels.size) <= SENT_SIDE:
            return self.sendable
        small = shrunk(self.pixels, SENT_SIDE / max(self.pixels.size))
        png = image_bytes(small, "PNG")
        return png if len(png) <= _SENT_BYTES else image_bytes(small, "JPEG", quality=88)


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
