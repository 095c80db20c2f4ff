"""The choices that the goal's words did not settle, each as a sentence for the person who checks the plan."""

from collections.abc import Iterator, Sequence

from urirepair_magic.planning.ranking import profile
from urirepair_magic.planning.stepwise.evidence import Choice
from urirepair_magic.planning.stepwise.filling import ProposedStep
from urirepair_magic.planning.stepwise.goal import Goal
from urirepair_magic.planning.stepwise.instructions import prompt_slot
from urirepair_magic.planning.stepwise.outline import Outliner
from urirepair_magic.planning.stepwise.retelling import quoted
from urirepair_magic.planning.stepwise.slots import Slot
from urirepair_magic.planning.stepwise.values import is_other_unit, share_scale
from urirepair_magic.planning.stepwise.weights import POSSIBLE, SURE, weigh
from urirepair_magic.planning.words import stem, stems

_WORDS = {"name", "phrase", "tail", "code"}
"""The kinds of value that have no shape to show which field they are for."""
_DEFINITE = {"the", "my", "our", "this", "these", "his", "her", "their"}


def guesses(steps: Sequence[ProposedStep], outliner: Outliner) -> Iterator[str]:
    for position, step in enumerate(steps):
        if step.rival:
            yield f"{step.rival.uri} fits about as well as {step.route.uri}."
        elif not outliner.fit.is_named(step.route):
            yield f"The goal does not name what {step.route.uri} is about."
        for slot, choice in step.values.items():
            if slot is prompt_slot(step):
                continue  # The model is given the whole request.
            if doubt := _misreading(slot, choice, step, outliner.goal):
                yield doubt
            elif _is_weak(slot, choice, step, outliner) or _may_mean_result(slot, choice, steps[:position]):
                value = choice.value if choice.kind == "reference" else quoted(choice.value)
                yield f"It is a guess that {slot.name} is {value}."


def _is_weak(slot: Slot, choice: Choice, step: ProposedStep, outliner: Outliner) -> bool:
    """Whether little in the goal ties the value to this field."""
    score = choice.score - weigh(vote=choice.is_voted)
    if choice.kind == "reference":
        is_variable = choice.value.startswith("vars.")
        return slot.is_new_key if is_variable else score < SURE and "text" not in slot.roles
    if slot.is_new_key and not choice.span:
        return False  # It is made from the text, as the manual says.
    if score >= SURE or (choice.kind == "tail" and outliner.goal.root(choice.span.start - 1) in stems(slot.name)):
        return False
    if choice.kind not in _WORDS:
        return score < POSSIBLE + (choice.kind == "series")
    others = [taken for other, taken in step.values.items() if other is not slot]
    if choice.is_voted or any(taken.kind in _WORDS and taken.span and taken.score < SURE for taken in others):
        return True  # The two could change places.
    if slot.is_kept_text and "text" in slot.roles and choice.span:
        return _may_name_a_thing(slot, choice.span, outliner)
    return score < POSSIBLE


def _may_name_a_thing(slot: Slot, span: range, outliner: Outliner) -> bool:
    """Whether unquoted words may stand for a text, and not be it: "send the report". An event is what names it."""
    goal = outliner.goal
    is_definite = goal.word(span.start - 1) in _DEFINITE or goal.word(span.start) in _DEFINITE
    names = {root for route in outliner.fit.routes for root in profile(route).name}
    return (is_definite and slot.name != "event") or any(goal.root(index) in names for index in span)


def _may_mean_result(slot: Slot, choice: Choice, earlier: Sequence[ProposedStep]) -> bool:
    """Whether unquoted words were taken as they stand, though they speak of an earlier step: "the joke"."""
    if choice.kind not in ("phrase", "tail") or slot.is_new_key or choice.score >= weigh(announced_whole=True):
        return False
    return any(profile(step.route).weights.get(root, 0) >= 0.4 for step in earlier for root in stems(choice.value))


def _misreading(slot: Slot, choice: Choice, step: ProposedStep, goal: Goal) -> str | None:
    """How the words of a value could have been meant otherwise."""
    span = choice.span or choice.source
    if not span:
        return None
    said = goal.quote(span)
    if choice.kind == "tail":
        asides = (index for index in span[1:] if goal.is_condition(index) or goal.word(index) == "but")
        start = next(asides, None)
        aside = "" if start is None else goal.quote(range(start, span.stop))
        return f"{quoted(aside)} was taken as a part of {slot.name}." if aside else None
    if choice.kind != "number" and (len(span) > 1 or goal.tokens[span.start].kind != "number"):
        return None
    if said.endswith(("%", "percent")) and isinstance(choice.value, float) and share_scale(slot) is None:
        return f"{said} was taken as {choice.value}, but {slot.name} does not say whether it is a fraction."
    is_past = not {"last", "past"}.isdisjoint((goal.word(span.start - 1), goal.word(span.start)))
    if is_past and profile(slot.route).knows(stem("forecast")):
        return f"The goal speaks of the past, and {slot.route.uri} of the future."
    after = span.stop + (goal.word(span.stop) == "-")
    cue = slot.cues.get(goal.root(after), 0)
    is_anothers = not cue and any(other.cues.get(goal.root(after), 0) for other in step.slots)
    if is_other_unit(goal.word(after), slot) or (is_anothers and choice.score < SURE + 1.5):
        return f"{quoted(goal.quote(range(span.start, after + 1)))} was taken as {slot.name} {choice.value}."
    return None
