"""Tab completion in a `%%flow` cell, and of the magics' flags."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult, context_matcher

if TYPE_CHECKING:
    from urirepair_magic.routes.route import Route

_MATCHER = "urirepair_magic.flow"
_COMMANDS = {"flow": "run", "repair": "repair", "routes": "routes", "runs": "runs"}
_MAGIC_LINE = re.compile(rf"\s*(?:[\w.]+\s*=\s*)?%%?({'|'.join(_COMMANDS)})\s")


def register_completer(shell: Any, routes: Callable[[], "list[Route]"]) -> None:
    @context_matcher(identifier=_MATCHER, priority=100)
    def flow_matcher(context: CompletionContext) -> SimpleMatcherResult:
        from urirepair_magic.editor.cell import flow_cell

        if not (flow_cell(context.full_text) or _MAGIC_LINE.match(context.text_until_cursor)):
            return {"completions": []}
        from urirepair_magic.document.problem import UsageError
        from urirepair_magic.editor.suggestions import flags_at, suggest_at

        variables = {name: value for name, value in shell.user_ns.items() if name not in shell.user_ns_hidden}
        place = context.full_text.split("\n"), context.cursor_line, context.cursor_position
        try:
            if magic := _MAGIC_LINE.match(context.text_until_cursor):
                fragment, found = flags_at(context.text_until_cursor, _COMMANDS[magic[1]])
                if not found:  # A file's name, or a variable's, is IPython's to complete.
                    return {"completions": []}
            else:
                fragment, found = suggest_at(*place, routes(), variables)
        except UsageError:  # Running the cell will say what is wrong with the settings.
            return {"completions": []}
        # IPython's own fragment would end at the colon of a URI.
        completions = [SimpleCompletion(text, type=kind) for text, kind in found]
        return {"completions": completions, "matched_fragment": fragment, "suppress": True, "ordered": True}

    matchers = shell.Completer.custom_matchers
    others = [matcher for matcher in matchers if getattr(matcher, "matcher_identifier", None) != _MATCHER]
    matchers[:] = [*others, flow_matcher]
