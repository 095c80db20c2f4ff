"""Images and figures as bytes, for models to look at and for cards to show. Pillow is imported on first use."""

import base64
import io
import math
from typing import TYPE_CHECKING, Any

from urirepair_magic.document.references import is_instance

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 1024


def picture_bytes(result: Any) -> bytes | None:
    """A PNG of the PIL image or matplotlib figure that a result is, or holds in one of its fields."""
    for value in result.values() if isinstance(result, dict) else [result]:
        if is_instance(value, "PIL.Image", "Image"):
            small = value.convert("RGB")
            small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            return image_bytes(small, "PNG")
        if is_instance(value, "matplotlib.figure", "Figure"):
            return figure_bytes(value, _LONGEST_SIDE)
        if isinstance(value, bytes) and value.startswith((b"\x89PNG", b"\xff\xd8\xff")):
            return bytes(value)
    return None


def urgency(picture: dict[str, Any]) -> tuple[bool, bool, float]:
    """Sorts what a vision step read: the failed first, then those with a doubtful field, then the hardest to read."""
    has_doubts = any(field["doubt"] for field in picture.get("fields", ()))
    return not picture.get("error"), not has_doubts, lowest_confidence(picture)


def lowest_confidence(picture: dict[str, Any]) -> float:
    scores = [picture.get("confidence"), *(box.get("confidence") for box in picture.get("boxes") or ())]
    return float(min((score for score in scores if score is not None), default=1))


def figure_bytes(figure: Any, side: int, *, most_dpi: float = math.inf, **options: Any) -> bytes:
    """A PNG of a matplotlib figure, `side` pixels on its longer side unless that would take more than `most_dpi`."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=min(most_dpi, side / max(figure.get_size_inches())), **options)
    return file.getvalue()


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
