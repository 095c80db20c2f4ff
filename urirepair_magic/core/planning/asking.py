"""The planner's boundary: a request goes in and a proposal comes out, from a recording where there is one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.planning.plan import RESERVED_NAMES, CodePlanner, Proposal, Surroundings, reading_of
from urirepair_magic.core.planning.request import Planner, PlanRequest
from urirepair_magic.core.records.recordings import Recordings
from urirepair_magic.core.records.run import Run

if TYPE_CHECKING:
    from urirepair_magic.core.llm.base import Model

SET_A_MODEL = "To plan with a model, add --model NAME, or set LLM_MODEL in the environment or in .env."
_NOTICES = {
    "offline": Problem(code="offline", message="No model is set, so the offline planner was used.", hint=SET_A_MODEL),
    "demo": Problem(code="demo", message="The demo planner blanks a required field on purpose, to show a repair."),
}


@dataclass(frozen=True)
class PlannerClient:
    choice: str | Planner
    model: "Model | None"
    recordings: Recordings
    run: Run
    code_planner: Callable[[Surroundings], CodePlanner]
    share_values: bool = False

    @property
    def name(self) -> str:
        if not isinstance(self.choice, str):
            name = str(getattr(self.choice, "__name__", type(self.choice).__name__))
            return name if name.isidentifier() and name not in RESERVED_NAMES else "planner"
        if self.choice in _NOTICES:
            return self.choice
        return self.model.name if self.model else "offline" if self.choice == "auto" else self.choice

    def ask(self, request: PlanRequest, turn: int, observed: Any, around: Surroundings) -> Proposal:
        """Get a proposal. `observed` is what the request shows of results, less the volatile ones."""
        first_call = len(self.model.calls) if self.model else 0
        try:
            return self._ask(request, turn, observed, around)
        except ProblemError as error:
            calls = self.model.calls[first_call:] if self.model else []
            return Proposal(by=self.name, problems=error.problems, calls=calls)

    def _ask(self, request: PlanRequest, turn: int, observed: Any, around: Surroundings) -> Proposal:
        if not isinstance(self.choice, str):
            return self._ask_callable(self.choice, request)
        code = self.code_planner(around)
        if self.choice not in _NOTICES:
            from urirepair_magic.core.planning.recorded import RecordedPlan, key_of

            by_model = partial(self._plan, self.choice, self.model, request, code)
            by_code = partial(self._by_code, "offline", request, code)
            recorded = RecordedPlan(self.recordings, self.model, code, request, by_model, by_code)
            if proposal := recorded.proposal(key_of(request, turn, observed, share_values=self.share_values)):
                return proposal
            if self.choice != "auto":
                message = f"The {self.choice} planner needs a model, and none is set."
                raise ProblemError(Problem(code="model_unavailable", message=message, hint=SET_A_MODEL))
        notice = None if self.choice == "offline" else _NOTICES[self.name]
        return replace(self._by_code(self.name, request, code), notice=notice)

    def _by_code(self, name: str, request: PlanRequest, code: CodePlanner) -> Proposal:
        try:
            plan = self._plan(name, None, request, code)
        except ProblemError as error:
            return Proposal(by=name, problems=error.problems)
        return Proposal(by=name, answer=dict(plan), **reading_of(plan))

    def _ask_callable(self, planner: Planner, request: PlanRequest) -> Proposal:
        from urirepair_magic.core.planning.disclosure import disclosed

        shown = disclosed(request, self.run, share_values=self.share_values)  # It may well ask a model.
        try:
            return Proposal(by=self.name, answer=planner(shown))
        except ProblemError:
            raise
        except Exception as error:
            message = f"The planner raised {type(error).__name__}: {error}"
            problem = Problem(code="model_unavailable", message=message, hint="Fix the planner, then run %repair.")
            return Proposal(by=self.name, problems=[problem], exception=error)

    def _plan(self, choice: str, model: "Model | None", request: PlanRequest, code: CodePlanner) -> Any:
        from urirepair_magic.core.planning.disclosure import disclosed
        from urirepair_magic.core.planning.planners import choose_planner

        def propose(request: PlanRequest) -> Any:
            if model:
                request = code.for_model(request, share_values=self.share_values)
                request = disclosed(request, self.run, share_values=self.share_values)
            return choose_planner(choice, model, code)(request)

        return code.supervise(request, propose)
