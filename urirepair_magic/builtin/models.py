"""`llm://`: a model as a step, for text and for images. Its answers are recorded, and replay with no server."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from urirepair_magic.builtin import ocr
from urirepair_magic.builtin.fields import require_text, text_field
from urirepair_magic.builtin.images import Scan, picture, read_image
from urirepair_magic.builtin.structured import Form
from urirepair_magic.document.problem import ProblemError
from urirepair_magic.llm.model import open_model
from urirepair_magic.records.calls import ModelCall
from urirepair_magic.records.recordings import Answer, Recordings
from urirepair_magic.routes.outcome import Outcome, StepError
from urirepair_magic.routes.reads import watch_output
from urirepair_magic.routes.route import Schema, route
from urirepair_magic.routes.signature import OBJECT
from urirepair_magic.workspace import Workspace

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
Answered = Annotated[Outcome, _answer("The model's answer.")]
Read = Annotated[Outcome, _answer("The text in the image.", confidence=_CONFIDENCE)]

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
    ) -> None:
        self._workspace, self._recordings = workspace, recordings
        self._model, self._base_url, self._environment = model, base_url, environment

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
        if len(images) > MAX_IMAGES:
            message = f"A model is shown at most {MAX_IMAGES} images at once."
            raise StepError(message, "Use for_each.", field="images", code="limit")
        scans = [] if image is None else [self._scan(image)]
        scans += [self._scan(source, "images") for source in images]
        return self._look(CHAT, prompt, model, schema, scans)

    @route(
        OCR,
        name="ocr",
        keywords=("ocr", "scan", "extract", "recognise", "image", "photo", "rozpoznaj", "odczytaj", "obraz", "skan"),
        repeatable=True,
    )
    def ocr(self, image: Image, model: str = "", prompt: str = "", schema: Wanted = None) -> Read:
        """Extract the text from an image (OCR).

        Args:
            image: The image file.
            model: A vision model. Without one, the image is read on this machine.
            prompt: An instruction for the model.
            schema: A JSON Schema of the fields to extract, which then come as data.
        """
        scan = self._scan(image)
        if model:
            return self._look(OCR, prompt or (_TRANSCRIBE if schema is None else _EXTRACT), model, schema, [scan])
        reading = ocr.read_text(scan.pixels)
        shown = picture(scan.pixels, scan.name, reading.text, confidence=reading.confidence, boxes=reading.boxes)
        read = {"response": reading.text, "model": ocr.ENGINE, "confidence": reading.confidence}
        try:
            if not reading.text:
                hint = "Check that it is the right image, and that it is sharp."
                raise StepError(f"No text was found in {scan.name}.", hint, "image", category="FAILED_PRECONDITION")
            if schema is None:
                return Outcome(read, "The local engine takes no prompt." if prompt else None, pictures=[shown])
            # Only the text goes to the configured model, which therefore need not be able to see.
            asked = self._ask(OCR, f"{prompt or _EXTRACT}\n\n{reading.text}", "", schema, [])
        except StepError as error:
            error.pictures = [{**shown, "error": error.message}]
            raise
        return Outcome({**read, "data": asked.value["data"]}, calls=asked.calls, pictures=[shown])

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
        return self._look(DESCRIBE, prompt or _DESCRIBE, model, schema, [self._scan(image)])

    def _scan(self, image: Any, field: str = "image") -> Scan:
        try:
            return read_image(image, self._workspace, field)
        except StepError as error:
            error.pictures = [picture(None, image[:80] if isinstance(image, str) else field, error=error.message)]
            raise

    def _look(self, uri: str, prompt: str, model: str, schema: Schema | None, scans: list[Scan]) -> Outcome:
        """As `_ask`, with each image beside the answer or the failure."""
        try:
            asked = self._ask(uri, prompt, model, schema, scans)
        except StepError as error:
            error.pictures = [picture(scan.pixels, scan.name, error=error.message) for scan in scans]
            raise
        return replace(asked, pictures=[picture(scan.pixels, scan.name, asked.value["response"]) for scan in scans])

    def _ask(self, uri: str, prompt: str, model: str, schema: Schema | None, scans: list[Scan]) -> Outcome:
        form = None if schema is None else Form(schema)
        schema = form.schema if form else None
        name = model.strip() or self._model
        key = {"uri": uri, "prompt": prompt, "schema": schema, "images": [scan.digest for scan in scans]}
        calls: list[ModelCall] = []

        def ask() -> Answer:
            assert name
            is_same_server = not self._model or _provider(name) == _provider(self._model)
            opened = open_model(name, self._base_url if is_same_server else None, self._environment)
            opened.calls = calls
            message = {"role": "user", "content": f"{prompt}\n\n{form.instruction}" if form else prompt}
            reply = opened.ask([message], schema=schema, images=[scan.encoded() for scan in scans])
            answer = re.sub(r"\A\s*<think>.*?</think>", "", reply.text, flags=re.DOTALL)
            text = self._recordings.redact(answer.strip())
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
            problem = error.problems[0]
            is_down = problem.code == "model_unavailable"
            category = "UNAVAILABLE" if is_down else "OUT_OF_RANGE"
            raise StepError(
                problem.message, problem.hint, code=problem.code, category=category, stuck=is_down, calls=calls
            ) from None
        except StepError as error:
            error.calls = calls
            raise


def _fields(reply: Any, form: Form | None) -> dict[str, Any]:
    if not isinstance(reply, str) or not reply:
        raise StepError("The model's answer is empty.", "Reword the prompt.", "prompt", category="FAILED_PRECONDITION")
    return {"response": reply, "data": form.data(reply)} if form else {"response": reply}


def _provider(name: str) -> str:
    """The provider that a model's name points at. The configured base URL must not be sent another provider's key."""
    return name.partition("/")[0].removesuffix("_chat") if "/" in name else "ollama"
