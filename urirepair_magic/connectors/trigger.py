"""`trigger://`: the step that stands for what started the run."""

from typing import Annotated, Any

from urirepair_magic.routes.outcome import StepError
from urirepair_magic.routes.route import route

# A draft fills a field that has `x-from` with that reference, and keeps it out of its catalog.
_Input = Annotated[Any, {"x-from": "vars.input"}]


class Trigger:
    @route(
        "trigger://host/webhook/query/input",
        name="trigger_webhook",
        keywords=("webhook", "trigger", "arrives", "received", "wyzwalacz"),
    )
    def webhook(self, input: _Input = ...) -> Any:
        """Start when a webhook arrives. The result is its body.

        Args:
            input: The run's input: write input_from: vars.input.
        """
        if input is ...:
            raise StepError("The trigger has no input.", "Add input_from: vars.input to its payload.", field="input")
        return input
