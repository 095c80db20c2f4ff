"""Tab completion in a `%%flow` cell."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult, context_matcher

if TYPE_CHECKING:
    from urirepair_magic.routes.route import Route

_MATCHER = "urirepair_magic.flow"


def register_completer(shell: Any, routes: Callable[[], "list[Route]"]) -> None:
    @context_matcher(identifier=_MATCHER, priority=100)
    def flow_matcher(context: CompletionContext) -> SimpleMatcherResult:
        if not re.match(r"\s*%%flow\b", context.full_text):
            return {"completions": []}
        from urirepair_magic.document.problem import UsageError
        from urirepair_magic.magics.suggestions import suggest_at

        variables = {name: value for name, value in shell.user_ns.items() if name not in shell.user_ns_hidden}
        place = context.full_text.split("\n"), context.cursor_line, context.cursor_position
        try:
            fragment, found = suggest_at(*place, routes(), variables)
        except UsageError:  # Running the cell will say what is wrong with the settings.
            return {"completions": []}
        # IPython's own fragment would end at the colon of a URI.
        completions = [SimpleCompletion(text, type=kind) for text, kind in found]
        return {"completions": completions, "matched_fragment": fragment, "suppress": True, "ordered": True}

    matchers = shell.Completer.custom_matchers
    others = [matcher for matcher in matchers if getattr(matcher, "matcher_identifier", None) != _MATCHER]
    matchers[:] = [*others, flow_matcher]
