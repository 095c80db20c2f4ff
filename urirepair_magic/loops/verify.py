"""Goal-verify: plan, execute and probe, and if the goal is not met, plan again from what the probe saw."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from urirepair_magic.document.flow import Flow
from urirepair_magic.document.load import load
from urirepair_magic.document.problem import Problem, ProblemError, UsageError
from urirepair_magic.execution.calling import call
from urirepair_magic.execution.report import INTERRUPTED, Report
from urirepair_magic.execution.runner import run_flow
from urirepair_magic.loops.repair import RepairLoop
from urirepair_magic.loops.session import Session
from urirepair_magic.records.journal import Journal
from urirepair_magic.records.values import to_json
from urirepair_magic.routes.check import CheckedFlow, check

Probe = Callable[[], Any] | Flow
_NOT_MET = Problem(code="goal_not_met", message="The flow ran, but the goal is not met.", hint="See what was observed.")


def verify(session: Session, start: Flow | None, probe: Probe, *, approved: bool = False) -> None:
    checked = _checked(session, probe) if isinstance(probe, Flow) else probe

    def judge() -> None:
        attempt = session.run.attempts[-1]
        try:
            met, attempt.observed, attempt.steady = _look(session, checked)
            session.conclude([] if met else [_NOT_MET])
        except KeyboardInterrupt:
            session.conclude([INTERRUPTED])
        except Exception as error:
            own = isinstance(error, ProblemError)
            message = f"The probe failed: {error}" if own else f"The probe raised {type(error).__name__}: {error}"
            problem = Problem(code="step_failed", message=message, hint="Fix the probe, then run %repair.")
            session.conclude([problem], None if own else error)
            attempt.stuck = True

    RepairLoop(session, judge).go(start, approved=approved, goes_on=True)


def find_probe(session: Session, given: Any, in_files: Callable[[str], Any]) -> Probe | None:
    """The probe that is given (a function, its name, or a flow) or else the run's own."""
    run, known = session.run, session.run.flags.verify or {}
    probe = (known.get("flow") or known.get("function")) if given is None else given
    name = getattr(probe, "__name__", "probe")
    if isinstance(probe, str) and (probe.isidentifier() or (given is None and "function" in known)):
        name, earlier = probe, run.live.probe if given is None else None
        if not callable(probe := session.variables.namespace.get(name) or in_files(name) or earlier):
            raise UsageError(f"There is no function {name!r} to verify with. Define it, or name a flow file.")
    if probe is None:
        return None
    probe = run.live.probe = probe if callable(probe) else load(probe)
    run.flags = replace(run.flags, verify={"function": name} if callable(probe) else {"flow": run.redact(probe.text)})
    return probe


def _checked(session: Session, probe: Flow) -> CheckedFlow:
    try:
        checked = check(probe, session.policy, session.variables)
    except ProblemError as error:
        raise UsageError(f"The verify flow is not valid: {error}") from None
    if command := next((route for it in checked.steps for route in it.routes if not route.is_query), None):
        raise UsageError(f"A verify flow only looks, and {command.uri} is a command. Use queries and assertions.")
    return checked


def _look(session: Session, probe: Callable[[], Any] | CheckedFlow) -> tuple[bool, Any, Any]:
    """Whether the goal is met, what was observed, and the part of that which is not volatile."""
    if isinstance(probe, CheckedFlow):
        return _run_flow(session, probe)
    answer = call(probe, {}, None, None)
    met, observed = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    if isinstance(met, str | dict | list | tuple):
        raise TypeError(f"it must return a bool or (met, observed), not a {type(met).__name__}")
    observed = to_json(observed, session.run.redact, size=4000, rows=10)
    return bool(met), observed, observed


def _run_flow(session: Session, probe: CheckedFlow) -> tuple[bool, Any, Any]:
    report = Report(probe, "skipped", session.run.redact)
    run_flow(probe, report, Journal(), session.sender(), session.variables, session.progress)
    if any(it.code == "interrupted" for it in report.problems):
        raise KeyboardInterrupt
    if report.stuck:
        raise ProblemError(*report.problems)
    observed = {it.id: it.preview for it in report.steps.values() if it.status == "done"}
    observed |= {it.step or "": {"error": it.message} for it in report.problems}
    steady = {name: it for name, it in observed.items() if not report.steps[name].volatile}
    return not report.problems and report.results[probe.steps[-1].step.id] is not False, observed, steady
