"""Pictures: those that a vision step read, each beside its text, and images and figures among the results."""

import io
import re
import sys
from typing import Any

from urirepair_magic.core.records.figures import figure_png
from urirepair_magic.core.routes.pictures import image_bytes, jpeg_uri, lowest_confidence, opaque, scaled
from urirepair_magic.frontends.card.markup import Html, Room, fold, join, tag, unexportable
from urirepair_magic.frontends.card.previews import header_row, preview

Picture = dict[str, Any]

LOW_CONFIDENCE = 0.9
_DATA_URI = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_IMAGE_BYTES, _BOXES, _FIELDS = 120_000, 60, 30


def has_low_confidence(picture: Picture) -> bool:
    """Whether the engine was unsure of the picture, or of any line in it."""
    return lowest_confidence(picture) < LOW_CONFIDENCE


def reading(picture: Picture, room: Room) -> Html:
    """The picture with its boxes and, beside it, what was read from it."""
    name, boxes = room.clip(picture.get("name") or "image"), picture.get("boxes") or []
    shown = boxes[: room.count(_BOXES)]
    if shown:
        rows = [tag("tr", tag("td", room.clip(box["text"])), tag("td.number", _confidence(box))) for box in shown]
        more = tag("small.dim", f"… {len(boxes) - len(shown):,} more lines") if len(boxes) > len(shown) else None
        head = header_row([("Text", False), ("Confidence", True)])
        text = tag("div.data", tag("table", head, rows), more)
    else:
        text = tag("pre.text", room.clip(picture.get("text") or "", 4000))
    error = tag("p.problem", tag("strong", "✗ ", room.clip(picture["error"], 1000))) if picture.get("error") else None
    score = _confidence(picture)
    caption = tag("div.dim", name, score and [" · confidence ", score])
    if picture.get("fields"):
        text = join(_fields(picture, room), fold("Text", text))
    return tag("div.reading", tag("div", _framed(picture, name, shown, room), caption), tag("div", error, text))


def field_value(value: Any, room: Room) -> Html:
    return tag("span.dim", "(none)") if value is None else preview(value, room)


def field_crop(picture: Picture, field: dict[str, Any]) -> Html | None:
    """Where on the page a field stands, or the whole page if that is not known."""
    source = field["crop"] or picture.get("page") or picture["image"]
    alt = f"Where {field['name']} stands on the page" if field["crop"] else "The page"
    return tag("div.crop", tag("img", src=source, alt=alt)) if _DATA_URI.fullmatch(source) else None


def _fields(picture: Picture, room: Room) -> Html:
    rows = []
    for field in sorted(picture["fields"], key=lambda field: not field["doubt"])[: room.count(_FIELDS)]:
        doubt = tag("div.low", "? ", room.clip(field["doubt"])) if field["doubt"] else None
        checked = tag("div.done", "✓ Checked by a person") if field["checked"] else None
        value = tag("td", field_value(field["value"], room), doubt, checked)
        rows.append(tag("tr", tag("td", room.clip(field["name"])), value))
    is_reviewed = any(field["doubt"] or field["checked"] for field in picture["fields"])
    file = tag("small.dim", "Corrections: ", room.clip(picture["corrections"])) if is_reviewed else None
    return join(tag("div.data.found", tag("table", header_row([("Field", False), ("Value", False)]), rows)), file)


def _confidence(box_or_picture: dict[str, Any]) -> Html | None:
    if (score := box_or_picture.get("confidence")) is None:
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
            "polygon.low" if has_low_confidence(box) else "polygon",
            points=" ".join(f"{x * 100:.1f},{y * 100:.1f}" for x, y in box["points"]),
        )
        for box in boxes
    ]
    # With no size of its own, the overlay vanishes where styles are stripped.
    overlay = tag("svg", outlines, viewBox="0 0 100 100", preserveAspectRatio="none", width=0, height=0)
    return unexportable(tag("div.frame", tag("img", src=source, alt=name), overlay if boxes else None))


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
    values = result.values() if type(result) is dict else [result]
    return next((value for value in values if isinstance(value, kind)), None)


def thumbnail(source: Any, alt: str, room: Room, most: int = 560) -> Html:
    """A PIL image or a figure, as a JPEG whose size follows the card's share."""
    from PIL import Image, ImageOps

    side = max(48, round(most * room.share**0.5))
    try:
        image = source if isinstance(source, Image.Image) else Image.open(io.BytesIO(figure_png(source)))
        small = scaled(image, min(1, side / max(image.size)), reducing_gap=2)
        content = image_bytes(opaque(ImageOps.exif_transpose(small)), "JPEG", quality=80)
    except Exception as error:  # A closed file, or a label that matplotlib cannot typeset, must not cost the card.
        return tag("div.dim", room.clip(f"It cannot be drawn: {error}"))
    return unexportable(tag("div.frame", tag("img", src=jpeg_uri(content), alt=alt)))
