"""`note://`: a key-to-value store in the workspace's `notes.json`."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from urirepair_magic.connectors.disk import explained, own_store
from urirepair_magic.connectors.fields import (
    AnyValue,
    require_text,
    result,
    text_field,
    texts_field,
    whole_json,
    without_twins,
)
from urirepair_magic.document.problem import suggest
from urirepair_magic.routes.outcome import StepError
from urirepair_magic.routes.route import route
from urirepair_magic.workspace import NOTES, Workspace, write_atomically

Stored = Annotated[dict[str, str], result(stored=text_field("The key that was saved."))]
Found = Annotated[dict[str, Any], result(value={"description": "What the note holds."})]
Keys = Annotated[dict[str, list[str]], result(keys=texts_field("The names of the notes, oldest first."))]


@dataclass(frozen=True)
class Notes:
    workspace: Workspace

    @route(
        "note://host/store/command/put",
        name="save_note",
        keywords=("save", "store", "remember", "note", "zapisz", "zapamiętaj", "zanotuj", "notatka", "notatkę"),
    )
    def put(self, key: str, value: AnyValue) -> Stored:
        """Save a note under a key.

        Args:
            key: The name of the note.
            value: What to store.
        """
        require_text(key, "key")
        value = whole_json(value, "value")
        with explained(f"write {NOTES}"), self.workspace.lock("notes"):
            text = json.dumps(self._read() | {key: value}, ensure_ascii=False, indent=2)
            write_atomically(self.workspace.root / NOTES, text + "\n")
        return {"stored": key}

    @route(
        "note://host/store/query/get",
        name="read_note",
        keywords=("read", "get", "show", "recall", "note", "odczytaj", "pokaż", "pobierz", "notatka", "notatkę"),
    )
    def get(self, key: str) -> Found:
        """Read a saved note.

        Args:
            key: The name of the note.
        """
        require_text(key, "key")
        notes = self._read()
        if key not in notes:
            raise StepError(f"There is no note {key!r}.", suggest(key, notes, "notes"), "key", category="NOT_FOUND")
        return {"value": notes[key]}

    @route(
        "note://host/store/query/list",
        name="list_notes",
        keywords=("list", "all", "notes", "lista", "wypisz", "wszystkie", "notatki", "notatek"),
    )
    def keys(self) -> Keys:
        """List the names of all saved notes."""
        return {"keys": list(self._read())}

    def _read(self) -> dict[str, Any]:
        path = own_store(self.workspace, NOTES)
        with explained(f"read {NOTES}"):
            data = path.read_bytes() if path.exists() else b"{}"
        try:
            notes = json.loads(data, object_pairs_hook=without_twins)
            if not isinstance(notes, dict):
                raise ValueError("it is not an object of keys and values")
        except (ValueError, RecursionError) as error:
            message = f"{NOTES} is damaged ({error}), and is left as it is."
            raise StepError(message, "Mend it, or move it away.", category="DATA_LOSS", stuck=True) from None
        return notes
