"""Telling failure from success, and saying who can act on it."""

import re
import sysconfig
import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from urirepair_magic.document.problem import ProblemError
from urirepair_magic.document.references import declared_fields
from urirepair_magic.document.spelling import suggest
from urirepair_magic.records.values import is_table, to_json
from urirepair_magic.routes.outcome import Outcome, StepError
from urirepair_magic.workspace import PathRefusedError

_CATEGORIES: dict[type[BaseException] | tuple[type[BaseException], ...], str] = {
    TimeoutError: "DEADLINE_EXCEEDED",
    ConnectionError: "UNAVAILABLE",
    FileNotFoundError: "NOT_FOUND",
    PermissionError: "PERMISSION_DENIED",
    NotImplementedError: "UNIMPLEMENTED",
    (ValueError, LookupError, TypeError): "INVALID_ARGUMENT",
}
_UNANSWERED = {
    *("TimeoutError", "TimeoutExpired", "BrokenPipeError", "ConnectionResetError", "ConnectionAbortedError"),
    *("ReadTimeout", "ReadTimeoutError", "WriteTimeout", "ReadError", "WriteError"),
    *("RemoteProtocolError", "ProtocolError", "IncompleteRead", "ServerDisconnectedError", "APITimeoutError"),
}
_NEVER_SENT = {"ConnectionRefusedError", "ConnectTimeout", "ConnectError", "NewConnectionError", "gaierror"}
"""Both by name, so that httpx, requests and aiohttp need not be imported."""
_DETAILS = ("hint", "field", "category")
_UNCUT = 100_000
"""The report shortens a message once it is masked. Cut here, half a secret would slip through."""
_LIBRARIES = (*(sysconfig.get_path(it) for it in ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))


def judge(result: Any, is_assertion: bool) -> Outcome:
    """Raises `StepError` for an answer that reports its own failure."""
    outcome = result if type(result) is Outcome else Outcome(result)
    value = outcome.value
    fields = value if isinstance(value, dict) else {it: getattr(value, it, None) for it in declared_fields(value)}
    if _is_false(fields.get("ok")):
        error = _explained(fields, "The route answered ok: false.", "FAILED_PRECONDITION")
    elif fields.get("simulated") is True:
        error = StepError("The route only simulated the step.", "Let it execute.", category="FAILED_PRECONDITION")
    elif is_assertion and not _holds(fields.get("passed") if fields else value):
        error = _explained(fields, "The assertion does not hold.", "FAILED_PRECONDITION")
    elif fields.get("degraded") is True and not outcome.degraded:
        return replace(outcome, degraded="The route says that its result is degraded.")
    else:
        return outcome
    error.calls, error.pictures = outcome.calls, outcome.pictures
    raise error


def _holds(verdict: Any) -> bool:
    """None holds, as a handler that uses `assert` returns nothing."""
    if getattr(verdict, "shape", ()) != ():
        raise StepError(f"The assertion gave a {type(verdict).__name__}, not true or false.", "End it with .all().")
    return verdict is None or bool(verdict)


def _is_false(value: Any) -> bool:
    return value is False or (type(value).__name__ in ("bool", "bool_") and not value)  # NumPy has its own.


def _explained(fields: dict[str, Any], otherwise: str, category: str) -> StepError:
    error = fields.get("error") or fields.get("message") or fields.get("reason")
    details = {**fields, **error} if isinstance(error, dict) else fields
    message = (error.get("message") or to_json(error, size=_UNCUT)) if isinstance(error, dict) else error
    hint, field, own_category = (it if isinstance(it := details.get(key), str) else None for key in _DETAILS)
    if not message and (rest := {key: it for key, it in fields.items() if key not in ("ok", "passed")}):
        message = f"{otherwise} It gave {to_json(rest, size=_UNCUT)}."
    return StepError(str(message or otherwise), hint, field, category=own_category or category)


def explain(error: BaseException, arguments: Mapping[str, Any]) -> StepError:
    """A handler's exception as a `StepError`. Its `__cause__` is set only for a user's own exception."""
    if isinstance(error, StepError):
        error.__cause__ = None
        error.field = error.field or _named_field(error.message, arguments)
        return error
    if isinstance(error, PathRefusedError):
        return StepError(str(error), field=_named_field(str(error), arguments), category="PERMISSION_DENIED")
    if isinstance(error, ProblemError):
        first = error.problems[0]
        return StepError(first.message, first.hint, first.field, first.code, stuck=first.code == "model_unavailable")
    said = traceback.format_exception_only(error)[-1 - len(getattr(error, "__notes__", ()))].strip().partition(": ")[2]
    explained = StepError(
        f"{type(error).__name__}: {said}" if said else type(error).__name__,
        field=_named_field(said, arguments),
        category=next((name for kind, name in _CATEGORIES.items() if isinstance(error, kind)), "UNKNOWN"),
        unanswered=_went_unanswered(error),
        stuck=isinstance(error, NameError | ImportError | SyntaxError),
    )
    if explained.stuck:
        explained.hint = "Fix the function, then run %repair."
    elif isinstance(error, KeyError) and (tables := [it for it in arguments.values() if is_table(it)]):
        explained.hint = suggest(said.strip("'\""), map(str, tables[0].columns), "columns")
    explained.__cause__ = error
    return explained


def _named_field(message: str, arguments: Mapping[str, Any]) -> str | None:
    """The one field whose value the message quotes or, failing that, whose name it uses."""
    quoted = [
        name for name, it in arguments.items() if isinstance(it, str) and 0 < len(it) < 500 and repr(it) in message
    ]
    named = quoted or [name for name in arguments if re.search(rf"\b{re.escape(name)}\b", message[:2000])]
    return named[0] if len(named) == 1 else None


def _went_unanswered(error: BaseException) -> bool:
    """The newest exception in the chain that says which it was decides. A bare `ConnectionError` does not say."""
    link: BaseException | None = error
    is_unclear = False
    for _ in range(10):
        names = {kind.__name__ for kind in type(link).__mro__}
        if names & (_NEVER_SENT | _UNANSWERED):
            return not names & _NEVER_SENT
        is_unclear = is_unclear or "ConnectionError" in names
        link = link and (link.__cause__ or link.__context__)
    return is_unclear


def user_frames(error: BaseException) -> str | None:
    """The frames in the user's own code, with nothing that differs from one machine or kernel to the next."""
    lines = []
    for frame in traceback.extract_tb(error.__traceback__):
        if not frame.filename.startswith(_LIBRARIES) and frame.line:
            in_cell = re.search(r"ipykernel_\d+|<ipython-input", frame.filename)
            place = "a cell" if in_cell else Path(frame.filename).name
            lines.append(f"{frame.name}, line {frame.lineno} of {place}\n    {frame.line[:200]}")
    return "\n".join(lines[-8:]) or None
