"""A result as a picture that a model can look at."""

import io
from typing import Any

from urirepair_magic.document.references import is_instance

_LONGEST_SIDE = 1024


def picture_bytes(result: Any) -> bytes | None:
    """A PNG of the PIL image or matplotlib figure that a result is, or holds in one of its fields."""
    for value in result.values() if isinstance(result, dict) else [result]:
        file = io.BytesIO()
        if is_instance(value, "PIL.Image", "Image"):
            small = value.convert("RGB")
            small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            small.save(file, "PNG")
        elif is_instance(value, "matplotlib.figure", "Figure"):
            value.savefig(file, format="png", dpi=_LONGEST_SIDE / max(value.get_size_inches()))
        elif isinstance(value, bytes) and value.startswith((b"\x89PNG", b"\xff\xd8\xff")):
            file.write(value)
        if file.tell():
            return file.getvalue()
    return None
