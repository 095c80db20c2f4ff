"""A result as a picture that a model can look at."""

import io
import sys
from typing import Any

_LONGEST_SIDE = 1024


def picture_bytes(result: Any) -> bytes | None:
    """A PNG of the PIL image or matplotlib figure that a result is, or holds in one of its fields."""
    for value in result.values() if isinstance(result, dict) else [result]:
        file = io.BytesIO()
        if isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ())):
            small = value.convert("RGB")
            small.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            small.save(file, "PNG")
        elif isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
            value.savefig(file, format="png", dpi=_LONGEST_SIDE / max(value.get_size_inches()))
        elif isinstance(value, bytes) and value.startswith((b"\x89PNG", b"\xff\xd8\xff")):
            file.write(value)
        if file.tell():
            return file.getvalue()
    return None
