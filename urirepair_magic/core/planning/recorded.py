"""A model's plan, from its recording or else asked for and recorded.

A recording keeps only what the model said. What code makes of the data, be it a whole plan or a guess about the
model's, is worked out anew each time: the data may have changed, and its values do not belong in a recording.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.document.dump import to_yaml
from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.document.scalars import parts_of
from urirepair_magic.core.planning.plan import (
    NAMED,
    RESERVED_NAMES,
    CodePlanner,
    Plan,
    Proposal,
    SetupError,
    reading_of,
)
from urirepair_magic.core.planning.replies import reply_data
from urirepair_magic.core.planning.request import PlanRequest
from urirepair_magic.core.records.recordings import SHARED, Answer, Recordings, digest

if TYPE_CHECKING:
    from urirepair_magic.core.llm.base import Model

Said = dict[str, Any]
"""A recording's answer: a `proposal` with its reading, or `problems`, or only that the plan was made `by_code`."""


@dataclass(frozen=True)
class RecordedPlan:
    recordings: Recordings
    model: "Model | None"
    code: CodePlanner
    request: PlanRequest
    plan_with_model: Callable[[], Any]
    plan_by_code: Callable[[], Proposal]

    def proposal(self, key: dict[str, Any]) -> Proposal | None:
        """None if there is neither a recording nor a model."""
        model = self.model.name if self.model else None
        found = self.recordings.answer(key, model, self._ask, lambda found: self._stands(found, key))
        if found is None:
            return None
        said = _said(found)
        proposal = self._by_code if said.get("by_code") else self._by_model(found.model, said)
        return replace(proposal, calls=found.calls, replayed=found.replayed)

    @cached_property
    def _by_code(self) -> Proposal:
        return self.plan_by_code()

    def _by_model(self, model: str, said: Said) -> Proposal:
        by = "planner" if model in RESERVED_NAMES else model
        if said.get("problems"):
            return Proposal(by=by, problems=[Problem(**problem) for problem in said["problems"]])
        guesses = [said.get("unsure"), *self.code.guesses_on(_texts_of(said), self.request.each_goal)]
        if changed := self._changed(said):
            guesses.append(f"Something has changed since this plan was recorded, in {', '.join(changed[:5])}.")
        return Proposal(
            by=by,
            answer=said.get("proposal"),
            understood=said.get("understood"),
            unsure=" ".join(filter(None, guesses)) or None,
            own_guess=said.get("unsure"),
        )

    def _ask(self) -> Answer:
        from urirepair_magic.core.llm.base import ModelError

        model = self.model
        assert model is not None
        first_call = len(model.calls)
        try:
            answer = self.plan_with_model()
            is_flow = isinstance(answer, dict) and "steps" in answer
            said = {"proposal": to_yaml(dict(answer)) if is_flow else answer, **reading_of(answer)}
            is_by_code = isinstance(answer, Plan) and not answer.needed_model
        except ProblemError as error:
            # None of these is the model's answer, and a recording of one would outlast its remedy.
            is_about_setup = any(problem.code in ("model_unavailable", "limit") for problem in error.problems)
            if is_about_setup or isinstance(error, SetupError):
                raise
            said = {"problems": [problem.to_dict() for problem in error.problems]}
            is_by_code = len(model.calls) == first_call and not isinstance(error, ModelError)
        if is_by_code:
            said = {"by_code": True, "unsure": _is_unsure(said)}
        elif (facts := self._facts(said)) or said.get("problems"):
            said["rests_on"] = facts
        return Answer(model.name, said, model.calls[first_call:])

    def _stands(self, found: Answer, key: dict[str, Any]) -> bool:
        """Whether to replay a recording. One that met a limit is asked again, unless a recorded answer follows it."""
        said = _said(found)
        if self.model and self.recordings.mode != "replay":
            if said.get("by_code") and not _is_unsure(said):  # Code was sure, and may no longer be.
                return not (self._by_code.unsure or self._by_code.problems)
            if self._changed(said):
                return False
        if not _met_a_limit(found):
            return True
        same_round = {name: value for name, value in (found.request or {}).items() if name != "problems"}
        for other in self.recordings.beside(found, key):
            request = other.request or {}
            follows = ["truncated_reply", None] in request.get("problems", ()) and same_round.items() <= request.items()
            if follows and not _met_a_limit(other):
                return True
        return False

    def _facts(self, said: Said) -> dict[str, str]:
        """Those of the data, and what the person's own routes say of themselves, such as a field's unit."""
        texts = None if said.get("problems") else _texts_of(said)
        facts = self.code.facts_behind(texts)
        for route in (route for route in self.request.routes if route.is_added):
            if texts is None or route.uri in texts:
                fields = (field for field in route.input_schema["properties"].values() if isinstance(field, dict))
                told = [route.description, *filter(None, (field.get("description") for field in fields))]
                facts[f"the description of {route.uri}"] = digest(" ".join(map(str, told)).split())
        return facts

    def _changed(self, said: Said) -> list[str]:
        """What differs in the data behind it. What is new counts only if the goal names it, or for a refusal."""
        if (then := said.get("rests_on")) is None:
            return []
        facts = self._facts(said).items()
        differing = ((name, fact) for name, fact in facts if then.get(name) != fact)
        return [name for name, fact in differing if name in then or fact == NAMED or said.get("problems")]


def _texts_of(said: Said) -> str:
    """The texts in a proposal, less its keys and its title, which are no part of what it reads."""
    proposal = said.get("proposal")
    data = reply_data(proposal) if isinstance(proposal, str) else proposal
    steps = data.get("steps", data) if isinstance(data, dict) else data
    return "\n".join(part for part in parts_of(steps) if isinstance(part, str))


def _said(answer: Answer) -> Said:
    return answer.value if isinstance(answer.value, dict) else {"proposal": answer.value}


def _is_unsure(said: Said) -> bool:
    return bool(said.get("unsure") or said.get("problems"))


def _met_a_limit(answer: Answer) -> bool:
    return any(problem.get("code") in ("limit", "truncated_reply") for problem in _said(answer).get("problems", ()))


def key_of(request: PlanRequest, turn: int, observed: Any, *, share_values: bool) -> dict[str, Any]:
    """What identifies a request. Prompts and messages are left out, so a recording outlives their rewording."""
    return {
        "goal": request.goal,
        "loop": request.loop,
        "round": turn,
        "previous": request.previous,
        "problems": [[problem.code, problem.step] for problem in request.problems],
        "variables": {name: list(facts.get("columns", ())) for name, facts in request.variables.items()},
        "observed": None if observed is None else digest(observed),
        **({"edits": request.edit["flow"]} if request.edit else {}),
        **({SHARED: True} if share_values else {}),
    }
