"""Reading how a handler ended: whether its answer or its exception is a failure, who can act on that, and
whether a command may have gone out.
"""

import dis
import re
import traceback
from collections.abc import Mapping, Set, ValuesView
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from urirepair_magic.core.document.problem import ProblemError
from urirepair_magic.core.document.references import declared_fields
from urirepair_magic.core.document.spelling import candidates, match_in_data, suggest
from urirepair_magic.core.records.values import is_missing, is_table, to_json
from urirepair_magic.core.retry_after import retry_after
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.reads import LIBRARIES
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.workspace import PathRefusedError

_CATEGORIES: dict[type[BaseException] | tuple[type[BaseException], ...], str] = {
    TimeoutError: "DEADLINE_EXCEEDED",
    ConnectionError: "UNAVAILABLE",
    FileNotFoundError: "NOT_FOUND",
    PermissionError: "PERMISSION_DENIED",
    NotImplementedError: "UNIMPLEMENTED",
    (ValueError, LookupError, TypeError): "INVALID_ARGUMENT",
}
# Both go by the names of an exception's classes, so that no client library has to be imported.
_NEVER_SENT = re.compile(r"ConnectionRefused|Connect(ion)?Timeout|ConnectError|NewConnectionError|PoolTimeout|gaierror")
_UNANSWERED = re.compile(
    r"Time[dD]?[oO]ut|Deadline|Disconnect|BrokenPipe|Connection(Reset|Aborted|Closed|Lost)|(Read|Write|Protocol)Error"
    r"|IncompleteRead|ChunkedEncoding|BadStatusLine|EOFError|ClientPayloadError|^abort$"
)
_CLIENTS_ERROR = re.compile(r"Connect|URLError|DatabaseError|DBAPIError|SMTPException|RpcError|APIError|gaierror")
_OF_A_REPLY = ("response", "status", "status_code", "http_status")
"""An exception that has one of these reports a server's own refusal."""
_LOST_CONNECTION = re.compile(r"closed the connection|lost connection|gone away|connection (was )?(lost|reset)", re.I)
_GATEWAY_GAVE_UP = (502, 504)
_OFFER = re.compile(r"Did you mean (.+?)\?(?: |$)")
_QUOTED = re.compile(r"(?<!\w)(['\"`])(.+?)\1(?!\w)")
_SMALL_WORDS = {"a", "at", "by", "for", "from", "in", "of", "on", "to", "with"}
_UNCUT = 100_000
"""The report shortens a message once it is masked. Cut here, half a secret would slip through."""
_SAY_WHICH = "Return True or False, or {passed: …, message: …}."


def explain(error: BaseException, arguments: Mapping[str, Any], code_field: str | None = None) -> StepError:
    """A handler's exception as a `StepError`. Its `__cause__` is set only for a user's own exception."""
    if isinstance(error, PathRefusedError):
        return StepError(str(error), field=_named_field(str(error), arguments), category="PERMISSION_DENIED")
    if isinstance(error, ProblemError):
        first = error.problems[0]
        return StepError(first.message, first.hint, first.field, first.code, stuck=first.code == "model_unavailable")
    if isinstance(error, StepError):
        failure, error.__cause__ = error, None
        failure.field = failure.field or _named_field(failure.message, arguments)
    else:
        failure = _from_exception(error, arguments)
        if code_field:  # Unlike a function, the code is in the flow, where a plan can mend it.
            failure.field, failure.line = code_field, vars(error).get("line_of_code")
            failure.hint, failure.stuck = None if failure.stuck else failure.hint, False
    find_misspelling(failure, arguments)
    return failure


def find_misspelling(failure: StepError, arguments: Mapping[str, Any]) -> None:
    """Find the unknown word and its candidates in the error of a route that is not ours, which has only text."""
    if failure.word or failure.kind:
        return
    if offer := _OFFER.search(failure.with_hint[:4000]):
        names = [offer[1].strip("'\"`")]
        for _, word in _QUOTED.findall(failure.message[:2000]):
            if candidates(word, names):
                failure.among(word, names)
                return
    # A message may list the choices. Its other words are no choices, so only a plain typo counts.
    typed = arguments.get(failure.field or "")
    if isinstance(typed, str) and len(typed) >= 5 and typed.isalpha():
        mentioned = set(re.findall(r"\w+", failure.with_hint[:4000])) - {failure.field}
        if (match := match_in_data(typed, sorted(mentioned))) and match.sure and match.name.lower() != typed.lower():
            failure.among(typed, [match.name])


def _from_exception(error: BaseException, arguments: Mapping[str, Any]) -> StepError:
    lines = traceback.format_exception_only(error)
    said = lines[-1 - len(getattr(error, "__notes__", ()))].strip().partition(": ")[2]
    # A sentence that rejects a value may begin with its field, as "Subject is too long" does.
    sentence = said[:1].lower() + said[1:] if isinstance(error, ValueError) else said
    failure = StepError(
        f"{type(error).__name__}: {said}" if said else type(error).__name__,
        field=_named_field(said, arguments) or _named_field(sentence, arguments),
        category=next((name for kind, name in _CATEGORIES.items() if isinstance(error, kind)), "UNKNOWN"),
        unanswered=_went_unanswered(error),
        stuck=isinstance(error, NameError | ImportError | SyntaxError),
        kind="verdict" if isinstance(error, AssertionError) else None,
    )
    failure.__cause__ = error
    if _http_status(error) == 429:
        headers = getattr(getattr(error, "response", error), "headers", None) or getattr(error, "headers", None)
        failure.category, failure.retry_after = "RESOURCE_EXHAUSTED", retry_after(headers or {})
    if failure.stuck:
        failure.hint = "Fix the function, then run %repair."
    elif isinstance(error, KeyError) and (table := next(filter(is_table, arguments.values()), None)) is not None:
        word, columns = said.strip("'\""), [str(column) for column in table.columns]
        failure.hint = suggest(word, columns, "columns")
        failure.among(word, columns)
    return failure


def _named_field(message: str, arguments: Mapping[str, Any]) -> str | None:
    """The one field whose value the message quotes or, failing that, whose name it uses."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str) and 0 < len(value) < 500}
    quoted = [name for name, text in texts.items() if repr(text) in message]
    named = quoted or [name for name in arguments if names_field(message[:2000], name)]
    return named[0] if len(named) == 1 else None


def names_field(message: str, name: str) -> bool:
    """A field such as `to` counts only in quotes or as the first word, and not in "failed to send"."""
    pattern = re.escape(name)
    as_name = rf"^{pattern}\b|['\"`]{pattern}['\"`]" if name in _SMALL_WORDS else rf"\b{pattern}\b"
    return bool(re.search(as_name, message))


def _went_unanswered(error: BaseException) -> bool:
    """The newest exception in the chain that says which it was decides. A bare `ConnectionError` does not say."""
    link: BaseException | None = error
    is_unclear = False
    for _ in range(10):
        if link is None:
            break
        names = [kind.__name__ for kind in type(link).__mro__]
        if any(map(_NEVER_SENT.search, names)):
            return False
        if any(map(_UNANSWERED.search, names)) or _http_status(link) in _GATEWAY_GAVE_UP:
            return True
        is_unclear = is_unclear or "ConnectionError" in names or bool(_LOST_CONNECTION.search(str(link.args[:2])))
        wrapped = (part for part in (*link.args, *getattr(link, "exceptions", ())) if isinstance(part, BaseException))
        link = next(wrapped, link.__cause__ or link.__context__)  # urllib keeps its cause among the arguments.
    return is_unclear


def has_slipped(route: Route, failure: StepError) -> bool:
    """Whether a command may have done its work before it raised, as when it misreads the reply.

    Only a refusal shows that it has not: the person's own `raise`, a client's own error, or no connection.
    """
    error = failure.__cause__
    if error is None or failure.unanswered or route.is_transparent or not route.runs_once:
        return False
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    is_a_clients = _CLIENTS_ERROR.search(names) or any(getattr(error, name, None) is not None for name in _OF_A_REPLY)
    return not (is_a_clients or is_own_raise(error))


def is_own_raise(error: BaseException | None) -> bool:
    """Whether it comes from a `raise` or an `assert` in the person's code."""
    place = error.__traceback__ if error else None
    while place and place.tb_next:
        place = place.tb_next
    if place is None or place.tb_frame.f_code.co_filename.startswith(LIBRARIES):
        return False
    return dis.opmap["RAISE_VARARGS"] in place.tb_frame.f_code.co_code[place.tb_lasti :][:1]


def _http_status(error: BaseException) -> Any:
    """The HTTP status of an error from requests, httpx, urllib or aiohttp."""
    return getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "status", None)


def user_frames(error: BaseException) -> str | None:
    """The frames in the user's own code, with nothing that differs from one machine or kernel to the next."""
    lines = []
    for frame in traceback.extract_tb(error.__traceback__):
        if not frame.filename.startswith(LIBRARIES) and frame.line:
            in_cell = re.search(r"ipykernel_\d+|<ipython-input", frame.filename)
            place = "a cell" if in_cell else Path(frame.filename).name
            lines.append(f"{frame.name}, line {frame.lineno} of {place}\n    {frame.line[:200]}")
    return "\n".join(lines[-8:]) or None


def judge(result: Any, is_assertion: bool) -> Outcome:
    """A handler's answer as an `Outcome`. Raises `StepError` if the answer reports its own failure."""
    outcome = result if type(result) is Outcome else Outcome(result)
    fields = _fields(outcome.value)
    if is_false(fields.get("ok")):
        error = _explained(fields, "The route answered ok: false.")
    elif fields.get("simulated") is True:
        error = StepError("The route only simulated the step.", "Let it execute.", category="FAILED_PRECONDITION")
    elif is_assertion and outcome.value is not None and not holds(outcome.value):  # One that uses `assert` gives None.
        details = {"message": outcome.value[1]} if _is_pair(outcome.value) else fields
        error = _explained(details, "The assertion does not hold.")
    elif fields.get("degraded") is True and not outcome.degraded:
        return replace(outcome, degraded="The route says that its result is degraded.")
    else:
        return outcome
    if is_assertion and not error.word:
        error.kind = "verdict"
    error.calls, error.pictures = outcome.calls, outcome.pictures
    raise error


def holds(verdict: Any) -> bool:
    """Whether a verdict says yes. Raises `StepError` for a value that is true to Python, and may well mean no."""
    if getattr(verdict, "shape", ()) != ():
        raise _no_verdict(f"a {type(verdict).__name__}", "End it with .all().")
    if is_false(verdict):
        return False
    if callable(verdict):
        raise _no_verdict("a function", "Call it, with ().")
    verdict = vars(verdict) if isinstance(verdict, SimpleNamespace) else verdict
    fields = _fields(verdict)
    if "passed" in fields:
        return holds(fields["passed"])
    if is_missing(verdict):
        raise _no_verdict(repr(verdict))
    if _is_pair(verdict):
        return holds(verdict[0])
    if _holds_a_no(verdict) and not fields.get("ok"):
        if isinstance(verdict, tuple | list) and not fields:
            return False
        raise _no_verdict(str(to_json(verdict, size=_UNCUT)))
    return bool(verdict)


def _is_pair(value: Any) -> bool:
    """Whether it is a verdict with its reason or details, as in (False, "too low")."""
    if not isinstance(value, tuple | list) or len(value) != 2 or _fields(value):
        return False
    return isinstance(value[1], str) or (isinstance(value[0], bool) and isinstance(value[1], dict))


def _holds_a_no(value: Any, depth: int = 0) -> bool:
    if isinstance(value, str):
        return value.strip().lower() == "false"
    if str(getattr(value, "dtype", "")).startswith("bool"):
        return not value.all()
    fields = _fields(value)
    errors = (fields.get(name) for name in ("error", "errors"))
    switches = (fields[name] for name in ("valid", "success", "holds") if isinstance(fields.get(name), int))
    if any(isinstance(error, str | list) and error for error in errors) or not all(switches):
        return True
    parts = fields.values() if fields else value if isinstance(value, tuple | list | Set | ValuesView) else ()
    return depth < 4 and any(is_false(part) or is_missing(part) or _holds_a_no(part, depth + 1) for part in parts)


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    return {name: getattr(value, name, None) for name in declared_fields(value)}


def is_false(value: Any) -> bool:
    return value is False or (type(value).__name__ in ("bool", "bool_") and not value)  # NumPy has its own.


def _no_verdict(gave: str, hint: str = _SAY_WHICH) -> StepError:
    return StepError(f"The assertion gave {gave}, not true or false.", hint, kind="verdict")


def _explained(fields: dict[str, Any], otherwise: str) -> StepError:
    error = fields.get("error") or fields.get("message") or fields.get("reason")
    details = {**fields, **error} if isinstance(error, dict) else fields
    texts = {key: value for key, value in details.items() if isinstance(value, str)}
    message = (error.get("message") or to_json(error, size=_UNCUT)) if isinstance(error, dict) else error
    rest = {key: value for key, value in fields.items() if key not in ("ok", "passed")}
    if not message and rest:
        message = f"{otherwise} It gave {to_json(rest, size=_UNCUT)}."
    category = texts.get("category") or "FAILED_PRECONDITION"
    failure = StepError(str(message or otherwise), texts.get("hint"), texts.get("field"), category=category)
    find_misspelling(failure, {})
    return failure
