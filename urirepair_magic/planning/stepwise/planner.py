"""The offline planner, which with a model is the stepwise one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from urirepair_magic.document.load import load
from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.llm.model import Model
from urirepair_magic.planning.request import PlanRequest
from urirepair_magic.planning.stepwise.doubts import refuse_if_unsure
from urirepair_magic.planning.stepwise.filling import Draft
from urirepair_magic.planning.stepwise.form import ask_form
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.mending import Mender
from urirepair_magic.planning.stepwise.outline import Outliner
from urirepair_magic.planning.stepwise.slots import Slot

LONGEST_GOAL = 2000


@dataclass(frozen=True)
class StepwisePlanner:
    """With `needs_model`, a model that cannot fill in a form is an error. Otherwise code goes on without its votes."""

    model: Model | None = None
    needs_model: bool = False

    def __call__(self, request: PlanRequest) -> dict[str, Any]:
        if len(request.goal) > LONGEST_GOAL:
            message = f"The goal has {len(request.goal):,} characters, and this planner reads {LONGEST_GOAL:,}."
            raise ProblemError(Problem(code="limit", message=message, hint="Pass long texts as variables, with --var."))
        goal = Goal(request.goal)
        outliner = Outliner(goal, request.variables, request.routes)
        previous = load(request.previous or "")
        failing = {it.step for it in request.problems} & {it.id for it in previous.steps}
        if failing and not previous.problems:
            mender = Mender(outliner, request.routes, partial(self._consult, goal))
            return mender.mend(previous, request.problems).to_dict()
        drafts = outliner.best()
        refuse_if_unsure(drafts, outliner)
        steps = [{"id": it.id, "uri": it.route.uri, "payload": it.payload} for it in drafts]
        return {"task": {"title": request.goal}, "steps": steps}

    def _consult(self, goal: Goal, draft: Draft, slots: Sequence[Slot], remark: str = "") -> dict[Slot, Any]:
        if self.model is None:
            return {}
        return ask_form(self.model, goal.quote(draft.span), slots, remark) or {}
