"""The workspace's two stores: `note://` keeps values by key in `notes.json`, and `log://` adds to `run-log.jsonl`."""

import hashlib
import json
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Any
from unicodedata import normalize

from urirepair_magic.core.document.spelling import near_matches, suggest
from urirepair_magic.core.routes.disk import explained, own_store
from urirepair_magic.core.routes.fields import (
    AnyValue,
    require_text,
    result,
    text_field,
    texts_field,
    whole_json,
    without_twins,
)
from urirepair_magic.core.routes.marks import builtin
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.routes.reads import watch_file, watch_note
from urirepair_magic.core.workspace import LOG, NOTES, Workspace, append_line, replacing
from urirepair_magic.packs.basics.machine import utc_now

Stored = Annotated[dict[str, str], result(stored=text_field("The key that was saved."))]
Found = Annotated[dict[str, Any], result(value={"description": "What the note holds."})]
Keys = Annotated[dict[str, list[str]], result(keys=texts_field("The names of the notes, oldest first."))]
Logged = Annotated[dict[str, str], result(logged=text_field("The event that was written."))]

_written: deque[bytes] = deque(maxlen=16)
"""Digests of the latest stores that this process wrote. They are known to be sound, so a put need not parse them."""
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
"""JSON leaves these as they are, and `str.splitlines` breaks at them."""


@dataclass(frozen=True)
class Notes:
    workspace: Workspace

    @builtin(
        "note://host/store/command/put",
        name="save_note",
        stays_local=True,
        is_granted_by_default=True,
        keywords=("save", "store", "remember", "note", "zapisz", "zapamiętaj", "zanotuj", "notatka", "notatkę"),
    )
    def put(self, key: str, value: AnyValue) -> Stored:
        """Save a note under a key.

        Args:
            key: The name of the note.
            value: What to store.
        """
        require_text(key, "key")
        key, value = whole_json(key, "key"), whole_json(value, "value")
        with explained(f"write {NOTES}"), self.workspace.lock("notes"):
            old = self._bytes()
            new = _spliced(old, key, value) if _digest(old) in _written else _laid_out(_parsed(old) | {key: value})
            with replacing(self.workspace.output / NOTES) as scratch:
                scratch.write_bytes(new)
            _written.append(_digest(new))
        return {"stored": key}

    @builtin(
        "note://host/store/query/get",
        name="read_note",
        stays_local=True,
        keywords=("read", "get", "show", "recall", "note", "odczytaj", "pokaż", "pobierz", "notatka", "notatkę"),
    )
    def get(self, key: str) -> Found:
        """Read a saved note.

        Args:
            key: The name of the note.
        """
        require_text(key, "key")
        watch_note(self.workspace.output / NOTES, key)
        notes = _parsed(self._bytes())
        if key not in notes:  # An accent is one character or two, depending on where it was typed.
            key = next((stored for stored in notes if normalize("NFC", stored) == normalize("NFC", key)), key)
        if key not in notes:
            error = StepError(f"There is no note {key!r}.", suggest(key, notes, "notes"), "key", category="NOT_FOUND")
            error.quotes_its_values = not near_matches(key, notes)  # A key may be data, so no planner gets the list.
            raise error.among(key, notes)
        return {"value": notes[key]}

    @builtin(
        "note://host/store/query/list",
        name="list_notes",
        stays_local=True,
        keywords=("list", "all", "notes", "lista", "wypisz", "wszystkie", "notatki", "notatek"),
    )
    def keys(self) -> Keys:
        """List the names of all saved notes."""
        watch_file(self.workspace.output / NOTES)
        return {"keys": list(_parsed(self._bytes()))}

    def _bytes(self) -> bytes:
        path = own_store(self.workspace, NOTES)
        with explained(f"read {NOTES}"):
            return path.read_bytes() if path.exists() else b"{}"


def _parsed(data: bytes) -> dict[str, Any]:
    try:
        notes = json.loads(data, object_pairs_hook=without_twins)
        if not isinstance(notes, dict):
            raise ValueError("it is not an object of keys and values")
    except (ValueError, RecursionError) as error:
        message = f"{NOTES} is damaged ({error}), and is left as it is."
        raise StepError(message, "Mend it, or move it away.", category="DATA_LOSS", stuck=True) from None
    return notes


def _laid_out(notes: dict[str, Any]) -> bytes:
    return json.dumps(notes, ensure_ascii=False, indent=2).encode(errors="backslashreplace") + b"\n"


def _spliced(store: bytes, key: str, value: Any) -> bytes:
    """The store with one note added or replaced, without parsing it.

    The bytes are those that `_laid_out` would give. In that layout, only a note's key starts a line with two spaces
    and a quote.
    """
    entry = _laid_out({key: value})[1:-3]
    start = store.find(_laid_out({key: 0})[1:-4])
    if start < 0:
        return b"".join([store[:-3], b",", entry, store[-3:]])
    end = store.find(b',\n  "', start)
    return b"".join([store[:start], entry, store[end if end > 0 else -3 :]])


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


@dataclass(frozen=True)
class Log:
    workspace: Workspace

    @builtin(
        "log://host/run/command/write",
        name="log_event",
        is_granted_by_default=True,
        keywords=("log", "record", "event", "journal", "zaloguj", "odnotuj", "zdarzenie", "dziennik", "logu"),
    )
    def write(self, event: str, detail: AnyValue = None) -> Logged:
        """Log an event.

        Args:
            event: What happened.
            detail: Anything more to keep with it.
        """
        require_text(event, "event")
        entry = {"event": whole_json(event, "event")}
        if detail is not None:
            entry["detail"] = whole_json(detail, "detail")
        with explained(f"write {LOG}"), self.workspace.lock("log"):
            line = json.dumps({"utc": utc_now(), **entry}, ensure_ascii=False)
            append_line(own_store(self.workspace, LOG), line.translate(_LINE_BREAKS))
        return {"logged": event}
