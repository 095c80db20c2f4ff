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
from urirepair_magic.planning.stepwise.evidence import Evidence
from urirepair_magic.planning.stepwise.filling import Draft
from urirepair_magic.planning.stepwise.form import ask_form, ask_gist
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.mending import Mender
from urirepair_magic.planning.stepwise.outline import Outliner
from urirepair_magic.planning.stepwise.slots import Slot

LONGEST_GOAL = 2000
_SURE = 2.5
_LONGEST_FORM = 5


@dataclass(frozen=True)
class StepwisePlanner:
    """With `needs_model`, a model that cannot fill in a form is an error. Otherwise code goes on without its votes."""

    model: Model | None = None
    needs_model: bool = False

    def __call__(self, request: PlanRequest) -> dict[str, Any]:
        if len(request.goal) > LONGEST_GOAL:
            message = f"The goal has {len(request.goal):,} characters, and this planner reads {LONGEST_GOAL:,}."
            raise ProblemError(Problem(code="limit", message=message, hint="Pass long texts as variables, with --var."))
        outliner = Outliner(Goal(request.goal), request.variables, request.routes)
        previous = load(request.previous or "")
        failing = {it.step for it in request.problems} & {it.id for it in previous.steps}
        if failing and not previous.problems:
            mender = Mender(outliner, request.routes, partial(self._consult, outliner.evidence))
            return mender.mend(previous, request.problems).to_dict()
        drafts = outliner.best()
        if self.model and not fits_at_all(drafts, outliner):
            outliner = Outliner(
                Goal(request.goal), request.variables, request.routes, ask_gist(self.model, request.goal)
            )
            drafts = outliner.best()
        if self.model and fits_at_all(drafts, outliner):
            forms = [(draft, slots) for draft in drafts if (slots := _text_slots(draft, outliner))]
            # The model is always heard once, since the plan goes by its name.
            for draft, slots in [it for it in forms if _certainty(*it) < _SURE] or sorted(
                forms, key=lambda it: _certainty(*it)
            )[:1]:
                self._consult(outliner.evidence, draft, slots)
                outliner.refill(draft, drafts)
        drafts = outliner.spread(drafts)
        refuse_if_unsure(drafts, outliner)
        steps = [{"id": it.id, "uri": it.route.uri, "payload": it.payload} for it in drafts]
        return {"task": {"title": request.goal}, "steps": steps}

    def _consult(self, evidence: Evidence, draft: Draft, slots: Sequence[Slot], remark: str = "") -> None:
        if self.model is None or not draft.span:
            return
        answers = ask_form(self.model, evidence.goal.quote(evidence.goal.trimmed(draft.span)), slots, remark)
        if answers is None and self.needs_model:
            raise ProblemError(Problem(code="shape", message=f"{self.model.name} did not fill in the form."))
        for slot, text in (answers or {}).items():
            if _certainty(draft, [slot]) < _SURE:
                evidence.vote(slot, text, draft.span)


def _text_slots(draft: Draft, outliner: Outliner) -> list[Slot]:
    """The step's required texts that come from its own words, and its optional ones if a name is left over."""
    used = {at for it in draft.values.values() for at in it.span}
    names = [it for it in outliner.evidence.mentions if it.kind in ("name", "quoted") and it.span.start in draft.span]
    has_spare = any(not used.intersection(it.span) for it in names)
    slots = [it for it in outliner.slots(draft.route) if it.takes("string") and not it.options]
    own = [
        it for it in slots if it not in draft.values or (draft.values[it].span and draft.values[it].kind != "reference")
    ]
    return [it for it in own if it.is_required or it in draft.values or has_spare][:_LONGEST_FORM]


def _certainty(draft: Draft, slots: Sequence[Slot]) -> float:
    values = [draft.values.get(it) for it in slots]
    return min((it.score + (it.kind not in ("name", "phrase", "tail")) if it else 0) for it in values)
