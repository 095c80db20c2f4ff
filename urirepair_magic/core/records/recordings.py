"""Exchanges with a model, kept as readable files beside the notebook and replayed from there.

A file's name has a stem, which stands for what was asked, and then the model, the planner and the options that
answered. A plan is one YAML file. The answers of a step are one file of lines: see `step_recordings`.
"""

import hashlib
import json
import re
import secrets
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from urirepair_magic.core.document.dump import to_yaml
from urirepair_magic.core.document.parse import parse
from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.document.scalars import untyped
from urirepair_magic.core.redaction import Redactor
from urirepair_magic.core.workspace import append_line, write_atomically

FORMAT = 2
SHARED = "shared"
"""The part of a plan's key that says that the model saw values. Format 1 has none."""
RENEWED = "renewed"
"""The file in a fresh run's folder that names the answers which it has got."""
LAST_SEEN = ".last"
"""The ending of the file that lists a stem's recordings, with the one that its author saw last on top."""


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """The exact prompt and raw reply, as the card and a recording show them. Images are left out."""

    model: str
    prompt: str
    reply: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    replayed: bool = False
    count: int = 1
    """A run keeps the text of only a few of a table's rows. One call with no prompt has the sums of the others."""
    rows_of: str | None = None
    """The step for whose table it was made."""

    def masked(self, redact: Redactor) -> "ModelCall":
        return replace(self, prompt=redact(self.prompt), reply=redact(self.reply))

    def stored(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("prompt", "reply", "input_tokens", "output_tokens")}
        return facts if self.cost is None else facts | {"cost": round(self.cost, 10)}


@dataclass(frozen=True)
class Answer:
    model: str
    value: Any
    calls: list[ModelCall]
    replayed: bool = False
    file: Path | None = None
    """The file that it is recorded in."""
    request: dict[str, Any] | None = None
    """The key, as a recording has it."""


@dataclass(frozen=True)
class Recordings:
    folder: Path
    mode: str
    fresh: bool
    """Whether only those answers are replayed that this very run has got."""
    redact: Redactor
    variant: str = ""
    """A digest of those options of the model that shape its answers. The options themselves are never written."""
    planner: str = ""
    """The one that was chosen, unless it is `auto`."""
    has_values: bool = False
    """Whether a step's recording keeps the prompts that were filled with data."""
    run_folder: Path | None = None
    """Where the run keeps what it needs in order to go on."""
    lock: Callable[[], AbstractContextManager[Any]] = nullcontext
    opening: str = field(default_factory=lambda: secrets.token_hex(8))
    """The folder is listed once for each of these, also in an executor's workers."""

    def answer(
        self,
        key: dict[str, Any],
        model: str | None,
        ask: Callable[[], Answer],
        stands: Callable[[Answer], bool] = lambda _: True,
    ) -> Answer | None:
        """The recorded plan for `key`, if it still `stands`, or else the model's, which is then recorded.

        With no model, any model's recording will do, and a miss gives None.
        """
        stem = self.stem(key)
        if found := next(filter(stands, map(read_recording, self._plans(key, model))), None):
            if model and found.file:
                self.note_seen(stem, found.file)
            return found
        self.require_leave_to_ask()
        if model is None:
            return None
        answer = ask()
        if self.mode != "off":
            file = self.file(stem, model, ".yaml")
            calls = [call.stored() for call in answer.calls]
            data = {"format": FORMAT, "model": model, "request": key, "answer": answer.value, "calls": calls}
            try:
                write_atomically(file, to_yaml(self.redact(data)))
                self.note_written(stem, file)
                self.note_renewed(file.name)
                return replace(answer, file=file)
            except (OSError, ProblemError) as error:
                self.warn_unrecorded(error)
        return answer

    def require_leave_to_ask(self) -> None:
        if self.mode == "replay" and not self.fresh:
            message = 'No recording answers this request, and recording is "replay".'
            hint = 'Run it once with a model and recording "auto", and keep the recordings folder.'
            raise ProblemError(Problem(code="model_unavailable", message=message, hint=hint))

    def warn_unrecorded(self, error: Exception) -> None:
        """The answer has been paid for, and is still good."""
        warnings.warn(f"The model's answer was not recorded in {self.folder}: {error}", stacklevel=1)

    def find(self, key: dict[str, Any], model: str | None) -> Path | None:
        """The YAML file that would be replayed."""
        return next(iter(self._plans(key, model)), None)

    def beside(self, found: Answer, key: dict[str, Any]) -> Iterator[Answer]:
        """The same model's answers for the same goal."""
        assert found.file is not None
        subject = _subject(key)
        model_part = found.file.name[len(self.stem(key)) :]
        return map(read_recording, sorted(self.folder.glob(f"{subject}-{'?' * 16}{model_part}")))

    def but_for(self, part: str, key: dict[str, Any], model: str | None) -> Iterator[Answer]:
        """The recordings that would be replayed if this part of the key were as they have it."""
        for file in self.named(f"{_subject(key)}-", ".yaml"):
            found = read_recording(file)
            if part in (found.request or {}) and file == self.find(key | {part: (found.request or {})[part]}, model):
                yield found

    def stem(self, key: dict[str, Any], subject: str = "") -> str:
        return f"{slug(self.redact(subject)) if subject else _subject(key)}-{digest(self.redact(key))}"

    def file(self, stem: str, model: str, ending: str) -> Path:
        return self.folder / ("-".join(filter(None, [_by_model(stem, model), self.planner, self.variant])) + ending)

    def files(self, stem: str, model: str | None, ending: str) -> list[Path]:
        """Those that may be replayed, best first. Where nobody can be asked, any planner and options will do."""
        files = [] if self.mode == "off" else self.named(_by_model(stem, model) if model else f"{stem}-", ending)
        own = self.file(stem, model, ending) if model else None
        if model:
            alike = (file for file in files if file != own and file.stem.endswith(self.variant))
            files = [file for file in files if file == own] + [file for file in alike if self._is_loose(file)]
        seen = self._last_seen(stem) if len(files) > 1 else []

        def rank(file: Path) -> tuple[Any, ...]:
            planner = re.search(r"-[0-9a-f]{4}-(whole|stepwise)(-[0-9a-f]{8})?$|$", file.stem)
            is_other = planner is not None and (planner[1] or "") != self.planner
            return file != own, is_other, [*seen, file.name].index(file.name), file.stem

        return sorted(files, key=rank)

    def named(self, start: str, ending: str) -> list[Path]:
        names = _listing(self.folder, self.opening)
        found = names[bisect_left(names, start) : bisect_left(names, f"{start}\U0010ffff")]
        return [self.folder / name for name in found if name.endswith(ending)]

    def note_written(self, stem: str, file: Path) -> None:
        _listing.cache_clear()
        self.note_seen(stem, file)

    def note_seen(self, stem: str, file: Path) -> None:
        """A clone has no times of change, so a file says whose answers came last."""
        if self.mode == "auto" and len(self.named(f"{stem}-", file.suffix)) > 1:
            seen = self._last_seen(stem)
            if seen[:1] != [file.name]:
                with suppress(OSError):
                    names = dict.fromkeys([file.name, *seen])
                    write_atomically(self.folder / f"{stem}{LAST_SEEN}", "".join(f"{name}\n" for name in names))

    def renewed(self) -> set[str]:
        with suppress(OSError):
            return set((self.run_folder / RENEWED).read_text("utf-8").split()) if self.run_folder else set()
        return set()

    def note_renewed(self, name: str) -> None:
        if self.fresh and self.run_folder:
            self.run_folder.mkdir(parents=True, exist_ok=True)
            append_line(self.run_folder / RENEWED, name)

    def _plans(self, key: dict[str, Any], model: str | None) -> list[Path]:
        files = self.files(self.stem(key), model, ".yaml")
        if SHARED in key:
            unshared = self.stem({name: part for name, part in key.items() if name != SHARED})
            files += filter(_is_format_1, self.files(unshared, model, ".yaml"))
        return [file for file in files if not self.fresh or file.name in self.renewed()]

    def _is_loose(self, file: Path) -> bool:
        return self.mode == "replay" or _is_format_1(file)

    def _last_seen(self, stem: str) -> list[str]:
        with suppress(OSError, ValueError):
            return (self.folder / f"{stem}{LAST_SEEN}").read_text("utf-8-sig").split()
        return []


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-") or "answer"


def read_recording(path: Path) -> Answer:
    """A plan or, in format 1, one answer of a step."""
    try:
        data = untyped(parse(path.read_text(encoding="utf-8-sig")))
        require_known(data["format"])
        model, value = str(data["model"]), data["answer"]
        calls = [ModelCall(**{"model": model, **call}, replayed=True) for call in data["calls"]]
        return Answer(model, value, calls, replayed=True, file=path, request=data.get("request"))
    except (ProblemError, ValueError, LookupError, TypeError) as error:
        raise damaged(path, error) from None


def require_known(version: Any) -> None:
    if version not in (1, FORMAT):
        raise ValueError(f"its format is {version}, and this release reads up to {FORMAT}")


def damaged(path: Path, cause: object) -> ProblemError:
    message = f"The recording {path.name} cannot be read ({cause}), and is left as it is."
    hint = "Restore it, or delete it to ask again."
    return ProblemError(Problem(code="model_unavailable", message=message, hint=hint))


def _is_format_1(file: Path) -> bool:
    return file.suffix == ".yaml" and re.search(rb"format: 1\s", file.read_bytes()[:20]) is not None


@lru_cache(maxsize=8)
def _listing(folder: Path, _opening: str) -> list[str]:
    return sorted(file.name for file in folder.glob("*"))


def _by_model(stem: str, model: str) -> str:
    return f"{stem}-{slug(model)}-{digest(model)[:4]}"


def _subject(key: dict[str, Any]) -> str:
    return slug(str(key.get("goal") or key.get("uri") or ""))
