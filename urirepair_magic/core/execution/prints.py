"""Masking secrets in what handlers print, as a notebook is saved with its outputs."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from urirepair_magic.core.redaction import Redactor

_in_force: list[Redactor] = []


@dataclass
class MaskedPrints:
    """Inside it, what any thread writes to stdout or stderr is masked.

    The streams stay the same objects, since a logger or a progress bar may hold one. Their `write` is never put back,
    as runs on several threads end in any order.
    """

    redact: Redactor

    def __enter__(self) -> None:
        _in_force.append(self.redact)
        for stream in (sys.stdout, sys.stderr) if self.redact.secrets else ():
            with suppress(AttributeError):  # A program without a console has no streams.
                if not isinstance(stream.write, _MaskedWrite):
                    stream.write = _MaskedWrite(stream.write)  # type: ignore[method-assign]

    def __exit__(self, *_: object) -> None:
        _in_force.remove(self.redact)


@dataclass
class _MaskedWrite:
    write: Callable[[str], int]

    def __call__(self, text: str) -> int:
        for redact in tuple(_in_force):
            text = redact(text)
        return self.write(text)
