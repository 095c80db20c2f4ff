"""The offline planner, which with a model is the stepwise one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from urirepair_magic.document.load import load
from urirepair_magic.document.problem import Problem, ProblemError
from urirepair_magic.llm.model import Model
from urirepair_magic.planning.request import PlanRequest
from urirepair_magic.planning.stepwise.doubts import fits_at_all, refuse_if_unsure
from urirepair_magic.planning.stepwise.filling import Draft
from urirepair_magic.planning.stepwise.form import ask_form, ask_gist
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.instructions import with_instructions
from urirepair_magic.planning.stepwise.mending import Mender
from urirepair_magic.planning.stepwise.outline import Drafts, Outliner
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.stepwise.weights import SURE

LONGEST_GOAL, MOST_CLAUSES = 2000, 60
_LONGEST_FORM = 5


@dataclass(frozen=True)
class StepwisePlanner:
    """With `needs_model`, a model that cannot fill in a form is an error. Otherwise code goes on without its votes."""

    model: Model | None = None
    needs_model: bool = False

    def __call__(self, request: PlanRequest) -> dict[str, Any]:
        outliner = Outliner(_read(request.goal), request.variables, request.routes)
        previous = load(request.previous or "")
        if not previous.problems and {it.step for it in request.problems} & {it.id for it in previous.steps}:
            mender = Mender(outliner, request.routes, partial(self._consult, outliner))
            return mender.mend(previous, request.problems).to_dict()
        drafts = outliner.best()
        if self.model and not fits_at_all(drafts, outliner):
            outliner = Outliner(outliner.goal, request.variables, request.routes, ask_gist(self.model, request.goal))
            drafts = outliner.best()
        if self.model and fits_at_all(drafts, outliner):
            for draft, slots in _forms(drafts, outliner):
                self._consult(outliner, draft, slots)
                outliner.refill(draft, drafts)
        drafts = outliner.spread(drafts)
        refuse_if_unsure(drafts, outliner)
        whole = with_instructions(drafts, outliner.goal, request.routes)
        steps = [{"id": it.id, "uri": it.route.uri, "payload": it.payload} for it in whole]
        return {"task": {"title": request.goal}, "steps": steps}

    def _consult(self, outliner: Outliner, draft: Draft, slots: Sequence[Slot], remark: str = "") -> None:
        """The model's answers are votes, and count only where code is in doubt."""
        if self.model is None or not draft.span:
            return
        answers = ask_form(self.model, outliner.goal.quote(outliner.goal.trimmed(draft.span)), slots, remark)
        if answers is None and self.needs_model:
            raise ProblemError(Problem(code="shape", message=f"{self.model.name} did not fill in the form."))
        settled = {at for slot, it in draft.values.items() if _certainty(draft, [slot]) >= SURE for at in it.span}
        for slot, text in (answers or {}).items():
            if _certainty(draft, [slot]) < SURE:
                outliner.evidence.vote(slot, text, set(draft.span) - settled)


def _read(text: str) -> Goal:
    goal = Goal(text) if len(text) <= LONGEST_GOAL else None
    if goal is None or len(goal.clauses) > MOST_CLAUSES:
        message = f"This planner reads a goal of up to {LONGEST_GOAL:,} characters and {MOST_CLAUSES} clauses."
        raise ProblemError(Problem(code="limit", message=message, hint="Pass long texts as variables, with --var."))
    return goal


def _forms(drafts: Drafts, outliner: Outliner) -> list[tuple[Draft, list[Slot]]]:
    """The steps in doubt or, since the plan goes by the model's name, the least certain one."""
    forms = [(draft, slots) for draft in drafts if (slots := _text_slots(draft, outliner))]
    return [it for it in forms if _certainty(*it) < SURE] or sorted(forms, key=lambda it: _certainty(*it))[:1]


def _text_slots(draft: Draft, outliner: Outliner) -> list[Slot]:
    """The texts that the step's own words give or should give, and its optional ones if a name is left over."""
    free = set(draft.span).difference(*(it.span for it in draft.values.values()))
    has_spare = any(it.kind in ("name", "quoted") and free.issuperset(it.span) for it in outliner.evidence.mentions)
    own = {slot for slot, it in draft.values.items() if it.span and it.kind != "reference"}
    empty = {it for it in draft.slots if it not in draft.values and (it.is_required or has_spare)}
    return [it for it in draft.slots if it in own | empty and it.is_free_text][:_LONGEST_FORM]


def _certainty(draft: Draft, slots: Sequence[Slot]) -> float:
    """The lowest score, with an allowance for the kinds that cannot score high without a cue."""
    allowance = {"name": 0, "tail": 0, "phrase": 1.5}
    return min(it.score + allowance.get(it.kind, 1) if it else 0 for it in map(draft.values.get, slots))
