"""One step's work on a table: a query for each row that has its values, and the table that the answers make."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

import pandas as pd

from urirepair_magic.core.llm.asker import MASKED, Asker
from urirepair_magic.core.llm.batch import Batch
from urirepair_magic.core.llm.steps import Manner
from urirepair_magic.core.pack import Supplies
from urirepair_magic.core.records.step_recordings import Query
from urirepair_magic.core.records.values import is_missing
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.pictures import picture
from urirepair_magic.core.routes.route import UNKNOWN
from urirepair_magic.packs.tables.frames import as_frame, no_such
from urirepair_magic.packs.tables.rows.answers import (
    all_required,
    answer_columns,
    taken_names,
    texts,
    unused,
    with_columns,
)
from urirepair_magic.packs.tables.rows.prompts import Template
from urirepair_magic.packs.tables.samples import sample_of

_LISTED, _PICTURES = 10, 4
_MOST_ROWS = 1_000_000


def sample(uri: str, payload: Mapping[str, Any]) -> Any:
    """For the dry run: the result's columns. Raises `StepError` for a prompt or a schema that does not fit them."""
    known = {name: value for name, value in payload.items() if value is not UNKNOWN}
    form = _manner(uri, known).form
    frame = sample_of(payload["table"])
    if not isinstance(frame, pd.DataFrame):
        return UNKNOWN
    _template(known, frame)
    none = [None] * len(frame)
    columns = answer_columns(form.schema if form else None, none, frame.columns)
    return with_columns(frame, frame, columns | {unused("error", [*frame.columns, *columns]): texts(none)})


class RowJob:
    def __init__(self, supplies: Supplies, uri: str, payload: Mapping[str, Any]) -> None:
        self._supplies, self._table, self._image = supplies, payload["table"], payload.get("image")
        self._frame = as_frame(self._table, "table")
        if len(self._frame) > _MOST_ROWS:
            message = f"A model is asked about at most {_MOST_ROWS:,} rows in one step."
            raise StepError(message, "Select fewer first.", "table", "limit")
        manner = _manner(uri, payload)
        self._schema = manner.form.schema if manner.form else None
        self._template = _template(payload, self._frame)
        self._taken = taken_names(self._table, self._frame)
        answer_columns(self._schema, [], self._taken)  # A clash of names is found before anything is paid.
        self._asker = Asker(supplies.model, manner, payload["prompt"], for_rows=True)
        self._sources: dict[tuple[str, ...], Any] = {}
        """The first of the table's images that has each content."""
        self._rows = self._queries()
        """For each row: what to ask, why that cannot be, or None if it lacks a value."""

    def estimate(self) -> dict[str, Any]:
        return self._asker.estimate([row for row in self._rows if isinstance(row, Query)])

    def run(self) -> Outcome:
        batch = Batch(self._asker, self._images_of)
        batch.run(dict.fromkeys(row for row in self._rows if isinstance(row, Query)))
        endings = [batch.endings.get(row) if isinstance(row, Query) else row for row in self._rows]
        if halt := batch.halt:
            if answered := sum(isinstance(ending, str) for ending in endings):
                halt.message += f" {answered:,} of {len(endings):,} rows have their answers, which are kept."
            halt.calls = batch.calls()
            raise halt
        table, remarks = self._answered(endings), self._remarks(batch, endings)
        outcome = Outcome(table, " ".join(remarks) or None, batch.calls(), self._pictures(endings))
        if failures := {at: ending for at, ending in enumerate(endings) if isinstance(ending, StepError)}:
            raise self._failure(failures, outcome)
        if self._asker.is_scratch and self._asker.recording.own_file:
            self._asker.recording.own_file.unlink(missing_ok=True)
        return outcome

    def _queries(self) -> list[Query | StepError | None]:
        images = self._frame[self._image] if self._image else [None] * len(self._frame)
        rows: list[Query | StepError | None] = []
        earlier = Counter[Query]()
        for prompt, image in zip(self._template.filled(self._frame), images, strict=True):
            if prompt is None or (self._image and (image is None or is_missing(image))):
                rows.append(None)
                continue
            try:
                digests = tuple(page.digest for page in self._supplies.pages(image, "image")) if self._image else ()
            except StepError as error:
                if error.stuck:
                    raise
                rows.append(error)
                continue
            self._sources.setdefault(digests, image)
            query = Query(prompt, digests)
            rows.append(self._asker.distinct(query._replace(draw=(self._asker.invocation.draw, earlier[query]))))
            earlier[query] += 1
        return rows

    def _images_of(self, query: Query) -> list[bytes]:
        """They are opened once more, since a table's pictures need not fit in memory."""
        pages = self._supplies.pages(self._sources[query.images], "image") if query.images else ()
        return [page.encoded() for page in pages]

    def _answered(self, endings: list[Any]) -> Any:
        @cache
        def value(reply: str) -> Any:
            return self._asker.fields(reply)["data" if self._schema else "response"]

        errors: list[str | None] = [None] * len(endings)
        values: list[Any] = [None] * len(endings)
        for at, ending in enumerate(endings):
            try:
                values[at] = value(ending) if isinstance(ending, str) else None
            except StepError as error:  # The recording has been edited.
                ending = endings[at] = error
            errors[at] = ending.message if isinstance(ending, StepError) else None
        columns = answer_columns(self._schema, values, self._taken)
        if self._asker.invocation.keeps_failures or any(errors):
            columns[unused("error", [*self._taken, *columns])] = texts(errors)
        return with_columns(self._table, self._frame, columns)

    def _remarks(self, batch: Batch, endings: list[Any]) -> list[str]:
        remarks = []
        if unsent := self._rows.count(None):
            names = " or ".join(dict.fromkeys([*self._template.slots, *filter(None, [self._image])]))
            remarks.append(f"{unsent:,} of {len(self._rows):,} rows lack a value for {names}, and were not sent.")
        if len(batch.files) > 1:
            names = ", ".join(sorted(file.name for file in batch.files))
            remarks.append(f"The answers are from the recordings of several models or options: {names}.")
        pairs = ((row.prompt, end) for row, end in zip(self._rows, endings, strict=True) if isinstance(row, Query))
        if masked := sum(self._asker.is_masked(prompt, str(end)) for prompt, end in pairs):
            remarks.append(f"In {masked:,} of the rows: {MASKED}")
        return remarks

    def _pictures(self, endings: list[Any]) -> list[dict[str, Any]]:
        if not self._image:
            return []
        asked = [(row, end) for row, end in zip(self._rows, endings, strict=True) if isinstance(row, Query)]
        shown = []
        for query, ending in sorted(asked, key=lambda pair: isinstance(pair[1], str))[:_PICTURES]:
            page = self._supplies.pages(self._sources[query.images], "image")[0]
            text, error = (ending, None) if isinstance(ending, str) else ("", ending.message)
            shown.append(picture(page.pixels, page.name, text, error=error))
        return shown

    def _failure(self, failures: dict[int, StepError], rest: Outcome) -> StepError:
        """It is stuck, as a planner's new prompt would have every row paid for again."""
        at, first = next(iter(failures.items()))
        numbers = ", ".join(f"{place + 1}" for place in list(failures)[:_LISTED]) + ", …" * (len(failures) > _LISTED)
        message = f"{len(failures):,} of {len(self._rows):,} rows failed: {numbers} (the first row is 1). "
        message += f"Row {at + 1}: {first.message}"
        hint = f"{first.hint or ''} %repair asks only for these rows again.".lstrip()
        hint += "" if self._asker.invocation.keeps_failures else " With catch: continue, later steps get the table."
        error = StepError(message, hint, category="FAILED_PRECONDITION", stuck=True, rest=rest)
        error.calls, error.pictures = rest.calls, rest.pictures
        if all(one.kind == "refusal" or not one.stuck for one in failures.values()):
            error.kind = "refusal"  # The model was reached, and gave no answer that would do.
        return error


def _manner(uri: str, payload: Mapping[str, Any]) -> Manner:
    return Manner.of(uri, {**payload, "schema": all_required(payload.get("schema"))})


def _template(payload: Mapping[str, Any], frame: pd.DataFrame) -> Template:
    template, image = Template(payload["prompt"], frame.columns), payload.get("image")
    if image and image not in frame.columns:
        raise no_such("column", image, frame.columns, "image")
    if not (template.slots or image):
        hint = f"Put one in braces, as in {{{next(iter(frame.columns), 'text')}}}."
        raise StepError("The prompt names no column, so every row would ask the same.", hint, "prompt", "invalid_value")
    if slot := next((name for name in frame.columns if f"{{{name}}}" in payload.get("system", "")), None):
        message = f"system is the same for every row, so {{{slot}}} would be sent as it stands."
        raise StepError(message, "Move it into prompt.", "system", "invalid_value")
    return template
