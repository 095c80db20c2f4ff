"""One step's questions to a model: replayed, or else asked, held to the step's schema, and recorded."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from urirepair_magic.core.document.problem import ProblemError
from urirepair_magic.core.llm.budget import OverBudgetError
from urirepair_magic.core.llm.exchange import Message, schema_instruction, transcript
from urirepair_magic.core.llm.model import open_model
from urirepair_magic.core.llm.options import PRICES, only_limits
from urirepair_magic.core.llm.prices import CHARACTERS_A_TOKEN, price_of
from urirepair_magic.core.llm.providers import provider_of
from urirepair_magic.core.llm.steps import INVOCATION, Invocation, Manner, StepModel
from urirepair_magic.core.records.recordings import LAST_SEEN, Answer, ModelCall, read_recording
from urirepair_magic.core.records.step_recordings import Query, Recorded, StepRecording
from urirepair_magic.core.redaction import MASK
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.pictures import PageImage, picture
from urirepair_magic.core.routes.reads import watch_answer, watch_file, watch_output
from urirepair_magic.core.waiting import holding

if TYPE_CHECKING:
    from urirepair_magic.core.llm.base import Model

MASKED = "The prompt or the answer had the value of a key or a password, which was masked."
_TOKENS_AN_IMAGE, _TOKENS_A_FIELD, _TOKENS_OF_TEXT = 1000, 15, 150
_of_items: LRUCache[tuple[Any, ...], tuple[StepRecording, set[Query]]] = LRUCache(32)
"""The items of a `for_each` share their recording, which is so read once, and know which queries have had a turn."""
_turns: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_lock = threading.Lock()


class Asker:
    """`prompt` is the step's own, which names its recording. The items of a `for_each` have none in common."""

    def __init__(self, model: StepModel, manner: Manner, prompt: str, *, for_rows: bool = False) -> None:
        self._settings, self.manner, self._for_rows = model, manner, for_rows
        self.invocation = INVOCATION.get(Invocation())
        self.name = manner.model.strip() or model.name
        self._schema = manner.form.schema if manner.form else None
        # The configured base URL must not be sent another provider's key, nor that provider this one's options.
        self._is_foreign = bool(self.name and model.name and provider_of(self.name) != provider_of(model.name))
        self._options = only_limits(model.options) if self._is_foreign else dict(model.options)
        if model.name and self.name != model.name:  # The price is the configured model's.
            self._options = {name: value for name, value in self._options.items() if name not in PRICES}
        self._options |= {} if manner.temperature is None else {"temperature": manner.temperature}
        self._is_item = not for_rows and (self.invocation.is_item or not prompt)
        self._open_recording("" if self._is_item else prompt)

    @property
    def may_ask(self) -> bool:
        recordings = self._settings.recordings
        return self.name is not None and (recordings.mode != "replay" or recordings.fresh)

    def distinct(self, query: Query) -> Query:
        """The same for equal prompts, unless they are draws."""
        with explained():
            return query if self.recording.has_draws else query.undrawn()

    def outcome(self, query: Query, prompt: str, scans: Sequence[PageImage], old_key: Any = None) -> Outcome:
        """`prompt` is what is sent, and `old_key` that of a recording of format 1."""
        query = self.distinct(query._replace(draw=(self.invocation.draw, 0)))
        with _lock:
            turn = _turns.setdefault((id(self.recording), query), threading.RLock())
        with holding(turn), explained():  # Of equal items that run at once, one asks and the others replay.
            found = self.recorded(query, prompt)
            answer = found.answer if found else self._of_format_1(old_key or self.old_key(query), query)
            if answer is None:
                calls: list[ModelCall] = []
                answer = self.ask(prompt, [scan.encoded() for scan in scans], calls, self.invocation.retries or 0)
                found = self.recording.add(query, self.sent(prompt), answer.value, calls)
                if not self._is_item:
                    self.recording.tidy()
            is_repeat = answer.replayed and query in self._had_a_turn
            self._had_a_turn.add(query)
        if found and found.answer.file:
            watch_answer(found.answer.file, found.place, found.stamp)
        elif answer.file:
            watch_output(answer.file)
        value, remark = {**self.fields(answer.value), "model": answer.model}, self.is_masked(prompt, answer.value)
        return Outcome(value, MASKED if remark else None, [] if is_repeat else answer.calls)

    def recorded(self, query: Query, prompt: str) -> Recorded | None:
        """A recorded failure, or an answer that no longer meets the schema, stands only if nobody can be asked."""
        found = self.recording.find(query, self.sent(prompt))
        if found and self.may_ask:
            try:
                self.fields(found.answer.value)
            except StepError:
                return None
        return found

    def has_answer(self, query: Query, old_key: Any = None) -> bool:
        with explained():
            if self.recorded(query, query.prompt):
                return True
            return not self._for_rows and self._of_format_1(old_key or self.old_key(query), query) is not None

    def old_key(self, query: Query) -> dict[str, Any]:
        return {"uri": self.manner.uri, "prompt": query.prompt, "schema": self._schema, "images": list(query.images)}

    def ask(self, prompt: str, images: Sequence[bytes], calls: list[ModelCall], retries: int) -> Answer:
        """A reply that is of no use is asked for again, with its error. Any thread may call it."""
        messages = self._settings.recordings.redact(self._messages(prompt))
        with explained(calls):
            self.require_model()
            while True:
                reply = self.model.ask(messages, schema=self._schema, images=images, log=calls)
                text = self._settings.recordings.redact(reply.text.strip())
                try:
                    self.fields(text)
                except StepError as error:
                    if (retries := retries - 1) < 0 or self.invocation.stopped.is_set():
                        raise
                    again = f"{error.message} Answer again."
                    messages += [{"role": "assistant", "content": text or "…"}, {"role": "user", "content": again}]
                else:
                    return Answer(self.model.name, text, calls)

    def require_model(self) -> None:
        self._settings.recordings.require_leave_to_ask()
        if self.name is None:
            message = "No model is set, and no recording answers."
            hint = "Set LLM_MODEL, pass --model, or give the step a model field."
            raise StepError(message, hint, code="model_unavailable", stuck=True)

    @cached_property
    def model(self) -> "Model":
        assert self.name
        settings = self._settings
        url = None if self._is_foreign else settings.base_url
        model = open_model(self.name, url, settings.environment, self._options, for_rows=self._for_rows)
        model.budget = settings.budget
        return model

    def fields(self, reply: Any) -> dict[str, Any]:
        if not isinstance(reply, str) or not reply:
            message = "The model's answer is empty."
            raise StepError(message, "Reword the prompt.", "prompt", category="FAILED_PRECONDITION")
        form = self.manner.form
        return {"response": reply, "data": form.data(reply)} if form else {"response": reply}

    def is_masked(self, prompt: str, reply: str) -> bool:
        return MASK in reply or self._settings.recordings.redact.finds(self.manner.system + prompt)

    def sent(self, prompt: str) -> str:
        return transcript(self._messages(prompt))

    def estimate(self, queries: Sequence[Query]) -> dict[str, Any]:
        """As `StepRecord.estimate`. The length of a reply is a guess, and a model that thinks writes far more."""
        distinct = dict.fromkeys(map(self.distinct, queries))
        new = [query for query in distinct if not self.has_answer(query)]
        read = sum(len(self.sent(one.prompt)) / CHARACTERS_A_TOKEN + _TOKENS_AN_IMAGE * len(one.images) for one in new)
        written = _TOKENS_A_FIELD * len(self._schema.get("properties", "1")) if self._schema else _TOKENS_OF_TEXT
        price = price_of(self.name, self._options) if self.name else None
        return {
            "model": self.name,
            "calls": len(new),
            "recorded": len(distinct) - len(new),
            "prompt": self.sent((new or list(distinct))[0].prompt) if distinct else None,
            "dollars": price and price.of(read, written * len(new)),
        }

    def _messages(self, prompt: str) -> list[Message]:
        system = [{"role": "system", "content": self.manner.system}] if self.manner.system else []
        return [*system, {"role": "user", "content": prompt + self._instruction}]

    @cached_property
    def _instruction(self) -> str:
        return f"\n\n{schema_instruction(self._schema)}" if self._schema else ""

    def _open_recording(self, prompt: str) -> None:
        manner, recordings = self.manner, self._settings.recordings
        shared = {"uri": manner.uri, "prompt": prompt, "system": manner.system, "schema": self._schema}
        request = {name: part for name, part in shared.items() if part}
        request |= {} if manner.temperature is None else {"temperature": float(manner.temperature)}
        self.is_scratch = self._for_rows and recordings.mode == "off" and recordings.run_folder is not None
        if self.is_scratch and recordings.run_folder:  # So that a step which is cut short need not start again.
            recordings = replace(recordings, folder=recordings.run_folder, mode="auto")
        has_draws = bool(self._options.get("temperature"))
        # A field that is filled by reference may hold data. A table's template has only slots for it.
        data = set(self.invocation.by_reference) - ({"prompt"} if self._for_rows else set())
        told = {name: part for name, part in request.items() if name not in data}
        stem = recordings.stem(request, prompt if "prompt" in told else "")
        key = recordings.opening, stem, self.name
        with _lock:
            opened = _of_items if self._is_item else {}
            if key not in opened:
                opened[key] = StepRecording(recordings, stem, told, self.name, has_draws=has_draws), set()
            self.recording, self._had_a_turn = opened[key]
        if self.name is None:
            watch_file(recordings.folder / f"{self.recording.stem}{LAST_SEEN}")

    def _of_format_1(self, key: dict[str, Any], query: Query) -> Answer | None:
        """It has one answer for all draws, which will do for the later ones only if nobody can be asked."""
        if self.manner.system or self.manner.temperature is not None or (any(query.draw) and self.may_ask):
            return None
        file = replace(self._settings.recordings, planner="").find(key, self.name)
        return read_recording(file) if file else None


def look(model: StepModel, manner: Manner, prompt: str, scans: list[PageImage]) -> Outcome:
    """One question, with each image beside the answer or the failure."""
    try:
        asker = Asker(model, manner, prompt)
        asked = asker.outcome(Query(prompt, tuple(scan.digest for scan in scans)), prompt, scans)
    except StepError as error:
        error.pictures = [picture(scan.pixels, scan.name, error=error.message) for scan in scans]
        raise
    return replace(asked, pictures=[picture(scan.pixels, scan.name, asked.value["response"]) for scan in scans])


@contextmanager
def explained(calls: Sequence[ModelCall] | None = None) -> Iterator[None]:
    """Raise any failure as a step's, with the calls that it has cost."""
    try:
        yield
    except StepError as error:
        error.calls = error.calls if calls is None else calls
        raise
    except ProblemError as error:
        problem = error.problems[0]
        code = "step_failed" if problem.code == "syntax" else problem.code  # It is the model's syntax, not the flow's.
        failure = StepError(problem.message, problem.hint, code=code, calls=calls or ())
        failure.stuck = code == "model_unavailable" or isinstance(error, OverBudgetError)
        failure.category = getattr(error, "category", "UNAVAILABLE")
        failure.retry_after = getattr(error, "retry_after", None)
        failure.kind = problem.kind
        raise failure from None
