"""`llm://`: a model as a step, for text and for images. Its answers are recorded, and replay with no server."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from urirepair_magic.builtin.fields import require_text, text_field, texts_field
from urirepair_magic.builtin.scans import ocr
from urirepair_magic.builtin.scans.document import Document, Scan, open_document
from urirepair_magic.builtin.scans.pdf import is_pdf
from urirepair_magic.builtin.scans.reading import Reading, read_document, untuned_text
from urirepair_magic.builtin.scans.thumbnails import picture
from urirepair_magic.builtin.structured import Form
from urirepair_magic.document.problem import ProblemError
from urirepair_magic.llm.errors import ModelError
from urirepair_magic.llm.exchange import schema_instruction
from urirepair_magic.llm.model import Model, open_model
from urirepair_magic.llm.options import Options, only_limits
from urirepair_magic.llm.providers import provider_of
from urirepair_magic.records.calls import ModelCall
from urirepair_magic.records.corrections import Corrections
from urirepair_magic.records.recordings import Answer, Recordings
from urirepair_magic.routes.marks import route
from urirepair_magic.routes.outcome import Outcome, StepError
from urirepair_magic.routes.parameters import OBJECT
from urirepair_magic.routes.reads import watch_output
from urirepair_magic.routes.route import Schema
from urirepair_magic.workspace import Workspace

if TYPE_CHECKING:
    from urirepair_magic.builtin.extraction.review import Review

CHAT, OCR, DESCRIBE = (
    "llm://host/chat/command/complete",
    "llm://host/vision/command/ocr",
    "llm://host/vision/command/describe",
)
MAX_IMAGES = 20

_IMAGE = {"anyOf": [{"type": "string"}, {OBJECT: "Image"}]}
Image = Annotated[Any, _IMAGE]
Images = Annotated[Sequence[Any], {"type": "array", "items": _IMAGE}]
Wanted = Annotated[Schema | None, {"type": "object"}]


def _answer(response: str, **more: Schema) -> Schema:
    data = {"description": "What the schema asked for, if there was one."}
    fields = {"response": text_field(response), "data": data, "model": text_field("What answered."), **more}
    return {"type": "object", "properties": fields, "required": ["response", "model"]}


_CONFIDENCE = {"type": "number", "description": "From 0 to 1. Only the local engine gives one."}
_PAGES = texts_field("Each page's text.")
_DOUBTFUL = texts_field("The fields of data that a person should check.")
Answered = Annotated[Outcome, _answer("The model's answer.")]
Read = Annotated[Outcome, _answer("The text in the image.", confidence=_CONFIDENCE, pages=_PAGES, doubtful=_DOUBTFUL)]

_TRANSCRIBE = "Write out all the text in this image, exactly as it stands, and nothing else."
_EXTRACT = "Fill in the fields from this document."
_DESCRIBE = "Describe this image."


class Models:
    def __init__(
        self,
        workspace: Workspace,
        recordings: Recordings,
        model: str | None,
        base_url: str | None,
        environment: Mapping[str, str],
        options: Options | None = None,
    ) -> None:
        self._workspace, self._recordings = workspace, recordings
        self._model, self._base_url, self._environment = model, base_url, environment
        self._options = options or {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_environment": dict(self._environment)}  # os.environ does not pickle.

    @route(
        CHAT,
        name="ask_model",
        keywords=("ask", "llm", "summarise", "summarize", "translate", "zapytaj", "streść", "przetłumacz", "modelu"),
        repeatable=True,
    )
    def complete(
        self, prompt: str, model: str = "", image: Image = None, images: Images = (), schema: Wanted = None
    ) -> Answered:
        """Ask a language model.

        Args:
            prompt: The question or instruction.
            model: The model, if not the configured one.
            image: An image to show it.
            images: Several images to show it.
            schema: A JSON Schema for the answer, which then comes as data.
        """
        require_text(prompt, "prompt")
        scans = [] if image is None else self._scans(image)
        more: list[Scan] = []
        for source in images:
            more += self._scans(source, "images") if len(images) <= MAX_IMAGES else []
            if max(len(images), len(more)) > MAX_IMAGES:
                message = f"A model is shown at most {MAX_IMAGES} images or pages at once."
                raise StepError(message, "Use for_each.", field="images", code="limit")
        return self._look(CHAT, prompt, model, _form(schema), scans + more)

    @route(
        OCR,
        name="ocr",
        keywords=("ocr", "scan", "extract", "recognise", "image", "photo", "rozpoznaj", "odczytaj", "obraz", "skan"),
        repeatable=True,
    )
    def ocr(self, image: Image, model: str = "", prompt: str = "", schema: Wanted = None) -> Read:
        """Extract the text from an image (OCR).

        Args:
            image: The image file, or a PDF.
            model: A vision model. Without one, the image is read on this machine.
            prompt: An instruction for the model.
            schema: A JSON Schema of the fields to extract, which then come as data.
        """
        form = _form(schema)
        with _showing_failure(image):
            document = open_document(image, self._workspace)
            if model and model != ocr.ENGINE:
                return self._read_by_model(document, model, prompt, form)
            return self._read_locally(document, prompt, form, may_ask=not model)

    @route(
        DESCRIBE,
        name="describe_image",
        keywords=("describe", "caption", "image", "picture", "photo", "opisz", "obraz", "obrazek", "zdjęcie"),
        repeatable=True,
    )
    def describe(self, image: Image, model: str = "", prompt: str = "", schema: Wanted = None) -> Answered:
        """Describe an image with a vision model.

        Args:
            image: The image file.
            model: The vision model, if not the configured one.
            prompt: A question about the image.
            schema: A JSON Schema for the answer, which then comes as data.
        """
        return self._look(DESCRIBE, prompt or _DESCRIBE, model, _form(schema), self._scans(image))

    def _read_locally(self, document: Document, prompt: str, form: Form | None, *, may_ask: bool) -> Outcome:
        reading = read_document(document)
        outcome = Outcome(reading.result, reading.remark, pictures=reading.pictures())
        try:
            if not reading.text:
                hint = "Check that it is the right image, and that it is sharp."
                raise StepError(f"No text was found in {document.name}.", hint, "image", category="FAILED_PRECONDITION")
            key = self._text_key(document, prompt or _EXTRACT, form) if form and may_ask else None
            if form and key and (self._model or self._recordings.find(key, None)):
                # Only the text goes to the configured model, which therefore need not be able to see.
                asked = self._ask(key, f"{prompt or _EXTRACT}\n\n{reading.text}", "", form, [])
                outcome = replace(outcome, value={**outcome.value, "data": asked.value["data"]}, calls=asked.calls)
                return self._review(document, form, reading).from_model(outcome)
            if prompt and not outcome.degraded:
                outcome = replace(outcome, degraded="The local engine takes no prompt.")
            return self._review(document, form, reading).from_layout(outcome) if form else outcome
        except StepError as error:
            error.pictures = [{**outcome.pictures[0], "error": error.message}]
            raise

    def _text_key(self, document: Document, prompt: str, form: Form) -> dict[str, Any]:
        """By the picture, as OCR may differ by a space on another machine. Format 1 went by the untuned OCR's text."""
        key = {"goal": "fields of a scan", "prompt": prompt, "schema": form.schema, "images": [document.digest]}
        if self._recordings.find(key, self._model) or not self._recordings.has_any(OCR) or is_pdf(document.content):
            return key
        older = _key(OCR, f"{prompt}\n\n{untuned_text(document)}", form, [])
        return older if self._recordings.find(older, self._model) else key

    def _read_by_model(self, document: Document, model: str, prompt: str, form: Form | None) -> Outcome:
        scans = document.scans(MAX_IMAGES)
        if form is None:
            answers = [self._look(OCR, prompt or _TRANSCRIBE, model, None, [scan]) for scan in scans]
            pages = [answer.value["response"] for answer in answers]
            return Outcome(
                {**answers[0].value, "response": "\n\n".join(pages), "pages": pages},
                calls=[call for answer in answers for call in answer.calls],
                pictures=[shown for answer in answers for shown in answer.pictures],
            )
        asked = self._look(OCR, prompt or _EXTRACT, model, form, scans)
        reading = read_document(document) if ocr.is_installed() else None
        asked = replace(asked, value={**asked.value, "pages": reading.result["pages"] if reading else []})
        return self._review(document, form, reading).from_model(asked)

    def _review(self, document: Document, form: Form, reading: Reading | None) -> "Review":
        from urirepair_magic.builtin.extraction.review import Review  # Its patterns take a while to compile.

        return Review(document, form, reading, Corrections(self._workspace))

    def _scans(self, image: Any, field: str = "image") -> list[Scan]:
        with _showing_failure(image, field):
            return open_document(image, self._workspace, field).scans(MAX_IMAGES)

    def _look(self, uri: str, prompt: str, model: str, form: Form | None, scans: list[Scan]) -> Outcome:
        """As `_ask`, with each image beside the answer or the failure."""
        try:
            asked = self._ask(_key(uri, prompt, form, scans), prompt, model, form, scans)
        except StepError as error:
            error.pictures = [picture(scan.pixels, scan.name, error=error.message) for scan in scans]
            raise
        return replace(asked, pictures=[picture(scan.pixels, scan.name, asked.value["response"]) for scan in scans])

    def _ask(self, key: dict[str, Any], prompt: str, model: str, form: Form | None, scans: list[Scan]) -> Outcome:
        schema = form.schema if form else None
        name = model.strip() or self._model
        calls: list[ModelCall] = []

        def ask() -> Answer:
            assert name
            opened = self._open(name)
            opened.calls = calls
            message = {"role": "user", "content": f"{prompt}\n\n{schema_instruction(schema)}" if schema else prompt}
            reply = opened.ask([message], schema=schema, images=[scan.encoded() for scan in scans])
            text = self._recordings.redact(reply.text.strip())
            _fields(text, form)  # An unusable answer is not recorded, so that the next try asks again.
            return Answer(name, text, calls)

        try:
            answer = self._recordings.answer(key, name, ask)
            if answer is None:
                hint = "Set LLM_MODEL, pass --model, or give the step a model field."
                raise StepError(
                    "No model is set, and no recording answers.", hint, code="model_unavailable", stuck=True
                )
            if answer.file:
                watch_output(answer.file)
            return Outcome({**_fields(answer.value, form), "model": answer.model}, calls=answer.calls)
        except ProblemError as error:
            raise _step_error(error, calls) from None
        except StepError as error:
            error.calls = calls
            raise

    def _open(self, name: str) -> Model:
        """The configured base URL must not be sent another provider's key, nor that provider this one's options."""
        if self._model and provider_of(name) != provider_of(self._model):
            return open_model(name, None, self._environment, only_limits(self._options))
        return open_model(name, self._base_url, self._environment, self._options)


@contextmanager
def _showing_failure(image: Any, field: str = "image") -> Iterator[None]:
    """A file that cannot be opened still has its place among the pictures."""
    try:
        yield
    except StepError as error:
        name = image[:80] if isinstance(image, str) else field
        error.pictures = error.pictures or [picture(None, name, error=error.message)]
        raise


def _form(schema: Schema | None) -> Form | None:
    return None if schema is None else Form(schema)


def _key(uri: str, prompt: str, form: Form | None, scans: list[Scan]) -> dict[str, Any]:
    schema = form.schema if form else None
    return {"uri": uri, "prompt": prompt, "schema": schema, "images": [scan.digest for scan in scans]}


def _fields(reply: Any, form: Form | None) -> dict[str, Any]:
    if not isinstance(reply, str) or not reply:
        raise StepError("The model's answer is empty.", "Reword the prompt.", "prompt", category="FAILED_PRECONDITION")
    return {"response": reply, "data": form.data(reply)} if form else {"response": reply}


def _step_error(error: ProblemError, calls: list[ModelCall]) -> StepError:
    problem = error.problems[0]
    code = "step_failed" if problem.code == "syntax" else problem.code  # It is the model's syntax, not the flow's.
    failure = StepError(problem.message, problem.hint, code=code, category="UNAVAILABLE", calls=calls)
    failure.stuck = code == "model_unavailable"
    if isinstance(error, ModelError):
        failure.category, failure.retry_after = error.category, error.retry_after
    return failure
