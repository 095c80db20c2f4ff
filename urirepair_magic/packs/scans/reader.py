"""Who reads a document: this machine, a vision model, or this machine and then a model for the fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.llm.asker import Asker, look
from urirepair_magic.core.llm.steps import INVOCATION, MAX_IMAGES, Invocation, Manner, StepModel
from urirepair_magic.core.records.recordings import Recordings, slug
from urirepair_magic.core.records.step_recordings import Query
from urirepair_magic.core.routes.outcome import Outcome, StepError
from urirepair_magic.core.routes.pictures import PageImage, picture
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.packs.scans import ocr
from urirepair_magic.packs.scans.aside import unless_set_aside
from urirepair_magic.packs.scans.corrections import Corrections
from urirepair_magic.packs.scans.document import Document, is_pdf, open_document, page_name
from urirepair_magic.packs.scans.reading import Reading, read_document, untuned_text

if TYPE_CHECKING:
    from urirepair_magic.core.llm.form import Form
    from urirepair_magic.packs.scans.fields.extraction import Extraction

_TRANSCRIBE = "Write out all the text in this image, exactly as it stands, and nothing else."
_EXTRACT = "Fill in the fields from this document."


@dataclass(frozen=True)
class Reader:
    workspace: Workspace
    model: StepModel
    manner: Manner

    def read(self, image: Any, prompt: str) -> Outcome:
        with _showing_failure(image):
            document = open_document(image, self.workspace)
            if INVOCATION.get(Invocation()).is_item:
                return unless_set_aside(document, Corrections(self.workspace), partial(self._read, document, prompt))
            return self._read(document, prompt)

    def _read(self, document: Document, prompt: str) -> Outcome:
        model, form = self.manner.model, self.manner.form
        if model and model != ocr.ENGINE:
            return self._read_by_model(document, prompt, form)
        return self._read_locally(document, prompt, form, may_ask=not model)

    def _read_locally(self, document: Document, prompt: str, form: "Form | None", *, may_ask: bool) -> Outcome:
        reading = read_document(document)
        remark = reading.remark if form else reading.remark_on_text
        outcome = Outcome(reading.result, remark, pictures=reading.pictures())
        try:
            if not reading.text:
                hint = "Check that it is the right image, and that it is sharp."
                raise StepError(f"No text was found in {document.name}.", hint, "image", category="FAILED_PRECONDITION")
            if form and may_ask and (asked := self._ask_about_text(document, reading.text, prompt, form)):
                outcome = replace(outcome, value={**outcome.value, "data": asked.value["data"]}, calls=asked.calls)
                return self._extraction(document, form, reading).from_model(outcome)
            if prompt and not outcome.degraded:
                outcome = replace(outcome, degraded="The local engine takes no prompt.")
            return self._extraction(document, form, reading).from_layout(outcome) if form else outcome
        except StepError as error:
            error.pictures = [{**outcome.pictures[0], "error": error.message}]
            raise

    def _ask_about_text(self, document: Document, text: str, prompt: str, form: "Form") -> Outcome | None:
        """Only the text goes to the configured model, which therefore need not be able to see. None if there is none.

        A hosted one may have been set for other work, so it is asked only by a step that plainly wants a model.
        The answer is recorded under the picture, as OCR may differ between machines. The first release used the text.
        """
        wants_model, prompt = bool(prompt or self.manner.system or _needs_a_model(form)), prompt or _EXTRACT
        asker = Asker(self.model, replace(self.manner, uri=f"{self.manner.uri} of its text"), prompt)
        query = Query(prompt, (document.digest,), (asker.invocation.draw, 0))
        key = {"goal": "fields of a scan", **asker.old_key(query)}
        del key["uri"]
        is_known = asker.has_answer(query, key)
        if not (is_known or is_pdf(document.content)) and _has_keys_of_text(self.model.recordings, self.manner.uri):
            key = asker.old_key(Query(f"{prompt}\n\n{untuned_text(document)}")) | {"uri": self.manner.uri}
            is_known = asker.has_answer(query, key)
        may_ask = asker.name and (wants_model or asker.model.is_self_hosted)
        return asker.outcome(query, f"{prompt}\n\n{text}", [], key) if is_known or may_ask else None

    def _read_by_model(self, document: Document, prompt: str, form: "Form | None") -> Outcome:
        scans = document.scans(MAX_IMAGES)
        if form is None:
            answers = [look(self.model, self.manner, prompt or _TRANSCRIBE, [scan]) for scan in scans]
            pages = [answer.value["response"] for answer in answers]
            return Outcome(
                {**answers[0].value, "response": "\n\n".join(pages), "pages": pages},
                None if prompt else _transcription_remark(document, pages),
                calls=[call for answer in answers for call in answer.calls],
                pictures=[shown for answer in answers for shown in answer.pictures],
            )
        asked = look(self.model, self.manner, prompt or _EXTRACT, scans)
        reading = read_document(document) if ocr.is_installed() else None
        asked = replace(asked, value={**asked.value, "pages": reading.result["pages"] if reading else []})
        return self._extraction(document, form, reading).from_model(asked)

    def _extraction(self, document: Document, form: "Form", reading: Reading | None) -> "Extraction":
        from urirepair_magic.packs.scans.fields.extraction import Extraction  # Its patterns take a while to compile.

        return Extraction(document, form, reading, Corrections(self.workspace))


def _needs_a_model(form: "Form") -> bool:
    from urirepair_magic.packs.scans.fields.field import fields_of

    fields = fields_of(form.schema)
    return not fields or any(field.needs_a_model for field in fields)


def _transcription_remark(document: Document, texts: list[str]) -> str | None:
    """A vision model may skip or sum up a part of a page, so its text is held against this machine's."""
    if not ocr.is_installed():
        return 'Nothing has checked that the model wrote out all the text. That needs pip install ".[ocr]".'
    for number, (page, text) in enumerate(zip(read_document(document).pages, texts, strict=True)):
        if missing := page.words_missing_from(text):
            where = page_name(document.name, number, len(texts))
            return f"The model's text lacks {len(missing):,} words of {where}, such as {', '.join(missing[:3])}."
    return None


def _has_keys_of_text(recordings: Recordings, uri: str) -> bool:
    return any(b"images: []" in file.read_bytes() for file in recordings.named(f"{slug(uri)}-", ".yaml"))


def open_pages(source: Any, workspace: Workspace, field: str) -> list[PageImage]:
    with _showing_failure(source, field):
        return open_document(source, workspace, field).scans(MAX_IMAGES)


@contextmanager
def _showing_failure(image: Any, field: str = "image") -> Iterator[None]:
    """A file that cannot be opened still has its place among the pictures."""
    try:
        yield
    except StepError as error:
        name = image[:80] if isinstance(image, str) else field
        error.pictures = error.pictures or [picture(None, name, error=error.message)]
        raise
