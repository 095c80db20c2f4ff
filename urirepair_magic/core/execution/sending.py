"""Sending one payload, with the step's `retry` and `fallback`. It touches no shared state, so any thread may."""

import threading
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

from urirepair_magic.core.document.flow import Step
from urirepair_magic.core.execution.calling import Job, call
from urirepair_magic.core.execution.failures import explain, has_slipped, judge
from urirepair_magic.core.execution.prints import MaskedPrints
from urirepair_magic.core.llm.steps import Invocation
from urirepair_magic.core.redaction import Redactor
from urirepair_magic.core.retry_after import LONGEST_WAIT
from urirepair_magic.core.routes.arguments import build, with_defaults
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.reads import Reads
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.waiting import pause

_TRANSIENT = {"UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "ABORTED", "UNKNOWN"}


@dataclass(slots=True)
class Request:
    step: Step
    route: Route
    arguments: dict[str, Any]
    fallback: tuple[Route, dict[str, Any]] | None = None
    stamps: dict[str, str] = field(default_factory=dict)
    """Stamps of the files that the arguments name, and then of the files that each try has read."""
    reads: Reads | None = None
    """What the last try has read and written."""
    stays_lazy: bool = False
    invocation: Invocation | None = None


@dataclass(frozen=True)
class Sender:
    environment: Mapping[str, str]
    executor: Executor | None = None
    has_budget: bool = False
    """If so, models are asked from this process, where all their calls can be counted."""
    stopped: threading.Event = field(default_factory=threading.Event)

    def send(self, request: Request) -> Outcome | StepError:
        step = request.step
        result = self._once(request, request.route, request.arguments)
        retry = step.retry or {}
        for _ in range(retry.get("max", 0)):
            if not (self._may_go_on(result, request.route) and _is_retryable(result, retry.get("on"))):
                break
            asked = result.retry_after or 0
            if asked > LONGEST_WAIT or pause(max(asked, retry.get("backoff_ms", 0) / 1000), self.stopped):
                break
            result = self._once(request, request.route, request.arguments)
        if request.fallback and self._may_go_on(result, request.route):
            second = self._once(request, *request.fallback)
            if isinstance(second, Outcome):
                return replace(second, degraded=second.degraded or f"Fell back to {step.fallback}. {result}")
            second.quotes_its_values = False
            second.message = f"{result} Its fallback failed too: {second}"
            return second
        return result

    def _may_go_on(self, result: Outcome | StepError, route: Route) -> TypeGuard[StepError]:
        """Whether it has failed in a way that shows it to have had no effect."""
        if isinstance(result, Outcome) or self.stopped.is_set():
            return False
        return not (result.unanswered or has_slipped(route, result))

    def _once(self, request: Request, route: Route, arguments: dict[str, Any]) -> Outcome | StepError:
        try:
            given = with_defaults(route, build(route, arguments | self._hidden(route)))
            is_local = route.runs_once or route.is_remote or route.stays_local or (self.has_budget and route.asks_model)
            reads = Reads(dict(request.stamps), audited=route.is_user_code and not route.runs_once)
            job = Job(route.by_name, given, reads, request.stays_lazy, request.invocation)
            if route.hidden:  # It may print in another process, or after its timeout.
                secrets = {name: self.environment[name] for name in route.hidden.values()}
                job.prints = MaskedPrints(Redactor(secrets, secrets))
            try:
                result = call(job, request.step.timeout_ms, None if is_local else self.executor)
            finally:
                request.reads, request.stamps = job.reads, job.reads.inputs
            return judge(result, route.is_assertion or request.step.kind == "assertion")
        except KeyboardInterrupt:
            raise
        except BaseException as raised:
            error = explain(raised, arguments, route.code_field)
            error.unanswered = error.unanswered and route.runs_once  # Anything else is safe to send again.
            error.files = tuple(name.removeprefix("file:") for name in request.stamps if name.startswith("file:"))
            return error

    def _hidden(self, route: Route) -> dict[str, Any]:
        for name in route.hidden.values():
            if not self.environment.get(name):
                hint = "Set it in the environment or in .env, then run %repair."
                raise StepError(f"{route.uri} needs {name}, which is not set.", hint, stuck=True)
        return {
            parameter: route.typed_hidden(parameter, self.environment[name]) for parameter, name in route.hidden.items()
        }


def _is_retryable(error: StepError, wanted: list[str] | None) -> bool:
    """Whether to send it again. `wanted` names categories or exception classes, and by default is any outage."""
    if wanted is None:
        return (not error.stuck or error.retry_after is not None) and error.category in _TRANSIENT
    return error.category in wanted or any(kind.__name__ in wanted for kind in type(error.__cause__).__mro__)
