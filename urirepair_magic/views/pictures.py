"""Pictures: those that a vision step read, each beside its text, and images and figures among the results."""

import base64
import io
import re
import sys
from typing import Any

from urirepair_magic.views.markup import Html, Room, tag

Picture = dict[str, Any]

LOW_CONFIDENCE = 0.9
_DATA_URI = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_IMAGE_BYTES, _BOXES = 120_000, 60


def is_doubtful(picture: Picture) -> bool:
    """Whether the engine was unsure of the picture, or of any line in it."""
    scores = [picture.get("confidence"), *(it.get("confidence") for it in picture.get("boxes") or ())]
    return any(it is not None and it < LOW_CONFIDENCE for it in scores)


def reading(picture: Picture, room: Room) -> Html:
    """The picture with its boxes and, beside it, what was read from it."""
    name, boxes = room.clip(picture.get("name") or "image"), picture.get("boxes") or []
    shown = boxes[: room.count(_BOXES)]
    if shown:
        rows = [tag("tr", tag("td", room.clip(it["text"])), tag("td.number", _confidence(it))) for it in shown]
        more = tag("small.dim", f"… {len(boxes) - len(shown):,} more lines") if len(boxes) > len(shown) else None
        head = tag("thead", tag("tr", tag("th", "Text"), tag("th.number", "Confidence")))
        text = tag("div.data", tag("table", head, tag("tbody", rows)), more)
    else:
        text = tag("pre.text", room.clip(picture.get("text") or "", 4000))
    error = tag("p.problem", tag("strong", "✗ ", room.clip(picture["error"], 1000))) if picture.get("error") else None
    score = _confidence(picture)
    caption = tag("div.dim", name, score and [" · confidence ", score])
    return tag("div.reading", tag("div", _framed(picture, name, shown, room), caption), tag("div", error, text))


def _confidence(it: dict[str, Any]) -> Html | None:
    if (score := it.get("confidence")) is None:
        return None
    return tag("strong.low", f"low, {score:.0%}") if score < LOW_CONFIDENCE else tag("span", f"{score:.0%}")


def _framed(picture: Picture, name: str, boxes: list[dict[str, Any]], room: Room) -> Html | None:
    source = picture.get("image") or ""
    if not _DATA_URI.fullmatch(source):
        return None
    if len(source) > room.count(_IMAGE_BYTES):
        return tag("div.dim", "(no room for the picture)")
    outlines = [
        tag(
            "polygon.low" if is_doubtful(it) else "polygon",
            points=" ".join(f"{x * 100:.1f},{y * 100:.1f}" for x, y in it["points"]),
        )
        for it in boxes
    ]
    # With no size of its own, the overlay vanishes where styles are stripped.
    overlay = tag("svg", outlines, viewBox="0 0 100 100", preserveAspectRatio="none", width=0, height=0)
    return tag("div.frame", tag("img", src=source, alt=name), overlay if boxes else None)


def figure_in(result: Any) -> Any:
    """The matplotlib figure that a result is, or holds in one of its fields."""
    if axes := _find(result, "matplotlib.axes", "Axes"):
        return axes.get_figure()
    return _find(result, "matplotlib.figure", "Figure")


def image_in(result: Any) -> Any:
    """The PIL image that a result is, or holds in one of its fields."""
    return _find(result, "PIL.Image", "Image")


def _find(result: Any, module: str, name: str) -> Any:
    if (kind := getattr(sys.modules.get(module), name, None)) is None:
        return None
    return next((it for it in (result.values() if type(result) is dict else [result]) if isinstance(it, kind)), None)


def figure_png(figure: Any, width: int = 900) -> bytes:
    """At most `width` pixels on its longer side."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=min(100, width / max(figure.get_size_inches())), bbox_inches="tight")
    return file.getvalue()


def thumbnail(source: Any, alt: str, room: Room) -> Html:
    """A PIL image or a figure, made small. JPEG, because unlike PNG its bytes depend on the pixels alone."""
    from PIL import Image, ImageOps

    side = max(48, round(560 * room.share**0.5))
    try:
        image = source if isinstance(source, Image.Image) else Image.open(io.BytesIO(figure_png(source, side)))
        scale = min(1, side / max(image.size))
        small = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))), reducing_gap=2)
        small = ImageOps.exif_transpose(small).convert("RGBA")
        file = io.BytesIO()
        Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB").save(
            file, "JPEG", quality=80
        )
    except Exception as error:  # A closed file, or a label that matplotlib cannot typeset, must not cost the card.
        return tag("div.dim", room.clip(f"It cannot be drawn: {error}"))
    return tag(
        "div.frame", tag("img", src=f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}", alt=alt)
    )
