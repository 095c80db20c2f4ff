"""Goal-verify: the repair loop, with a probe that looks after each flow that ran well."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem, ProblemError, UsageError
from urirepair_magic.core.document.references import SUFFIX
from urirepair_magic.core.document.wording import words_in
from urirepair_magic.core.execution.calling import Job, call
from urirepair_magic.core.execution.context import INTERRUPTED
from urirepair_magic.core.execution.failures import holds, is_false
from urirepair_magic.core.execution.runner import Runner
from urirepair_magic.core.execution.wording import names_in
from urirepair_magic.core.loops.outlines import add_outlines
from urirepair_magic.core.loops.session import Session
from urirepair_magic.core.planning.disclosure import ERROR
from urirepair_magic.core.records.attempt import Attempt
from urirepair_magic.core.records.values import is_table, outline, to_json
from urirepair_magic.core.routes.check import CheckedFlow, check

_NOT_MET = Problem(code="goal_not_met", message="The flow ran, but the goal is not met.", hint="See what was observed.")


def find_probe(session: Session, given: Any, in_files: Callable[[str], Any]) -> Callable[[], bool] | None:
    """The probe that is given (a function, its name, or a flow) or else the run's own, as `Session.probe` takes it."""
    run, known = session.run, session.run.flags.verify or {}
    probe = (known.get("flow") or known.get("function")) if given is None else given
    if probe is None:
        return None
    name = getattr(probe, "__name__", "probe")
    if isinstance(probe, str) and (probe.isidentifier() or (given is None and "function" in known)):
        name, earlier = probe, run.live.probe if given is None else None
        probe = session.variables.namespace.get(name) or in_files(name) or earlier
        if not callable(probe):
            raise UsageError(f"There is no function {name!r} to verify with. Define it, or name a flow file.")
    probe = run.live.probe = probe if callable(probe) else load(probe)
    run.flags = replace(run.flags, verify={"function": name} if callable(probe) else {"flow": run.redact(probe.text)})
    return partial(_is_met, session, probe if callable(probe) else _checked(session, probe))


def _checked(session: Session, probe: Flow) -> CheckedFlow:
    try:
        checked = check(session.inner_flows.expand(probe), session.policy, session.variables)
    except ProblemError as error:
        raise UsageError(f"The verify flow is not valid: {error}") from None
    if command := next((route for step in checked.steps for route in step.routes if not route.is_query), None):
        raise UsageError(f"A verify flow only looks, and {command.uri} is a command. Use queries and assertions.")
    session.adopt_code(checked.flow)
    if any(step.code_field and step.code_field + SUFFIX in step.step.payload for step in checked.steps):
        raise UsageError("A verify flow cannot wait for approval, so its code must be written out in its step.")
    return checked


def _is_met(session: Session, probe: Callable[[], Any] | CheckedFlow) -> bool:
    """Run the probe, and note in the last attempt what it observed."""
    attempt = session.run.attempts[-1]
    try:
        met = _run_flow(session, probe, attempt) if isinstance(probe, CheckedFlow) else _call(session, probe, attempt)
    except KeyboardInterrupt:
        session.conclude([INTERRUPTED])
        return False
    except Exception as error:
        is_ours = isinstance(error, ProblemError)
        message = f"The probe failed: {error}" if is_ours else f"The probe raised {type(error).__name__}: {error}"
        problem = Problem(code="step_failed", message=message, hint="Fix the probe, then run %repair.")
        session.conclude([problem], None if is_ours else error)
        attempt.stuck = True
        return False
    if not met:
        session.conclude([_NOT_MET])
    return met


def _call(session: Session, probe: Callable[[], Any], attempt: Attempt) -> bool:
    answer = call(Job(probe, {}))
    met, observed = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    if isinstance(met, str | dict | list | tuple):
        raise TypeError(f"it must return a bool or (met, observed), not a {type(met).__name__}")
    parts = observed.values() if isinstance(observed, dict) else observed if isinstance(observed, list | tuple) else ()
    session.note_wording(word for part in (observed, *parts) if is_table(part) for word in names_in(part, probe))
    is_met = holds(met)
    attempt.observed = attempt.steady = to_json(observed, session.run.redact, size=4000, rows=10)
    attempt.outline = outline(observed, session.run.redact)
    return is_met


def _run_flow(session: Session, probe: CheckedFlow, attempt: Attempt) -> bool:
    runner = Runner(probe, context := session.context())
    runner.run()
    report = runner.report
    if any(problem.code == "interrupted" for problem in report.problems):
        raise KeyboardInterrupt
    if report.stuck:
        raise ProblemError(*report.problems)
    observed = {record.id: record.preview for record in report.steps.values() if record.status == "done"}
    errors = {problem.step or "": problem.message for problem in report.problems}
    add_outlines(probe, report, context.journal)
    report.wording.add_names()
    session.note_wording(report.wording.words | words_in(probe.flow.text))
    attempt.outline = {name: report.steps[name].outline for name in observed}
    attempt.outline |= {name: {ERROR: text} for name, text in errors.items()}
    attempt.observed = observed | {name: {"error": text} for name, text in errors.items()}
    attempt.steady = {name: seen for name, seen in attempt.observed.items() if not report.steps[name].volatile}
    verdict = report.results.get(probe.steps[-1].id, False)  # A skipped step vouches for nothing.
    return not report.problems and not is_false(verdict)
