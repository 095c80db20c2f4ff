"""What one call of a person's function depends on, beside the content of its arguments and the files that it opens.

A flow of built-in steps has nothing to survey, so `survey.py` is imported on first use.
"""

import gc
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.execution.dependencies.bytecode import DRAWS, UNSEEN, sign_in_text
from urirepair_magic.core.execution.dependencies.disk import data_read, named_reads
from urirepair_magic.core.records.content import SCALARS, digest, joined, text_digest
from urirepair_magic.core.routes.check import CheckedFlow
from urirepair_magic.core.routes.reads import USES_NETWORK
from urirepair_magic.core.routes.route import Route
from urirepair_magic.core.workspace import Workspace

if TYPE_CHECKING:
    from urirepair_magic.core.execution.dependencies.survey import Contents, Survey

CODE, MEMO = "Its code", "memo:"
_NAMELESS = set(SCALARS) - {str}
"""The types whose values can name no file and no global."""


@dataclass
class Needs:
    """What a call depends on. Each digest has a name that can begin a sentence, for a card to say what changed."""

    route: Route
    code: "Survey"
    parts: dict[str, str]
    """Digests of the function's code, its globals and its libraries' settings."""
    given: dict[str, str] = field(default_factory=dict)
    """Digests of the code and the globals that the arguments lead to."""
    reads: set[str] = field(default_factory=set)
    """The names of the files that the call may read with no audit event."""
    signs: list[str] = field(default_factory=list)

    @cached_property
    def digest(self) -> str:
        return joined(self.parts.values())

    @cached_property
    def has_reader(self) -> bool:
        return self.code.use.has_reader

    def reads_now(self) -> set[str]:
        """A helper under `functools.cache` opens nothing once it is warm, so then what it holds counts instead."""
        is_warm = self.code.memos and any(map(_is_warm, self.code.memos))
        return self.reads | {MEMO + self.route.uri} if is_warm else self.reads


def function_of(route: Route, text: str) -> Any:
    """What a call of the route runs that is the person's: its handler or, if it runs code, this text."""
    if not route.code_field:
        return route.handler
    from urirepair_magic.core.routes.code import as_function

    return as_function(text)


def unwatched(route: Route, signs: list[str | None], *, with_draws: bool) -> str | None:
    """Why a result cannot be reused. A model is on the network as a rule, and its answers are worth keeping."""
    harmless = [*(() if with_draws else DRAWS), *[USES_NETWORK] * route.asks_model]
    harmless += [UNSEEN] * (route.asks_model or route.reaches_no_server)
    return next((sign for sign in signs if sign and not sign.endswith(tuple(harmless))), None)


def unseen_reads(found: "Survey", workspace: Workspace, exports: Iterable[Path] = ()) -> set[str]:
    """The names of the files that some code may read with no audit event, less the `exports`."""
    scope, names = found.use.scope, found.use.names
    if not (scope or found.memos or names & {"glob", "rglob", "iglob"}):
        return set()
    here = Path.cwd()
    starts = [*(here.parents[:2] if names & {"parent", "parents"} else ()), *[Path.home()] * ("home" in names)]
    reads = named_reads(found.texts, starts, scope or "names")
    if scope:
        folders = {workspace.root, *workspace.read_roots}
        folders |= set() if any(map(here.is_relative_to, folders)) else {here}
        left_out = list(exports)
        reads |= {data_read(folder, scope, left_out) for folder in folders}
    return reads


class Dependencies:
    """Works out what each call of one attempt depends on. Each function is surveyed once, until `forget`."""

    def __init__(self, flow: CheckedFlow, workspace: Workspace) -> None:
        self._flow, self._workspace = flow, workspace
        self._of_routes: dict[tuple[Route, str], Needs] = {}
        self._of_arguments: dict[Any, tuple[Contents, Needs]] = {}

    def forget(self) -> None:
        """Forget the surveys, as a person's function has run and may have changed any value in place."""
        self._of_routes.clear()
        self._of_arguments.clear()

    def of_route(self, route: Route, text: str = "") -> Needs:
        """If the route runs code, this `text` is its function. No stamp stands for that, so it counts as `given`."""
        if (route, text) not in self._of_routes:
            from urirepair_magic.core.execution.dependencies.survey import survey

            code = survey([function_of(route, text), route.hints])
            parts = {CODE: text_digest("".join(code.code)), "A global that it uses": code.digest}
            parts |= code.state
            given = parts if text else {}
            self._of_routes[route, text] = Needs(route, code, parts, given, self._reads(code), code.signs)
        return self._of_routes[route, text]

    def of_call(self, route: Route, arguments: Mapping[str, Any]) -> Needs:
        own, texts = self.of_route(route, arguments.get(route.code_field, "") if route.code_field else ""), set[str]()
        if _NAMELESS.issuperset(map(type, arguments.values())):
            return own
        from urirepair_magic.core.execution.dependencies.survey import Contents, Survey, survey

        contents = Contents(list(arguments.values()), texts)
        signs = [*filter(None, (sign_in_text(text) for text in arguments.values() if isinstance(text, str)))]
        use = own.code.use
        if not (contents.code or signs or use.evaluates_texts or use.scope or own.has_reader):
            return own
        key = route, frozenset(texts), tuple(contents.code), tuple(contents.tables if own.has_reader else ())
        if key not in self._of_arguments:
            known = Survey(texts=texts, tables=contents.tables, namespaces=dict(own.code.namespaces), use=use | use)
            found = survey(list(contents.code.values()), known)
            given = {**own.given, "A class or a variable that its input names": found.digest}
            if found.use.opaque or (found.use.libraries, found.code) != (use.libraries, []):
                given["A setting that its input may read"] = joined(found.state.values())
            found.texts |= own.code.texts
            needs = Needs(route, own.code, own.parts, given, self._reads(found), [*own.signs, *signs, *found.signs])
            self._of_arguments[key] = contents, needs  # The contents keep those ids in use.
        return self._of_arguments[key][1]

    def memo_stamp(self, route: Route) -> str:
        memos = self.of_route(route).code.memos
        parts = (part for memo in memos for part in _kept_by(memo) if part is not vars(memo))
        return digest([part for part in parts if not _is_links(part) and type(part) is not object])

    def _reads(self, found: "Survey") -> set[str]:
        return unseen_reads(found, self._workspace, self._exports(found))

    def _exports(self, found: "Survey") -> Iterator[Path]:
        """The files that the flow itself writes, and that no word of the function's could name."""
        words = {word for text in found.texts for word in _letters(text)}
        has_pattern = any("*." in text or text.endswith(("/*", "\\*")) for text in found.texts)
        for step in () if has_pattern else self._flow.steps:
            path = step.payload.fields.get(step.route.writes_file or "")
            if isinstance(path, str) and words.isdisjoint(_letters(path.rpartition(".")[0]) or words):
                yield self._workspace.root / path


def _letters(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text[:100_000].lower())


def _is_warm(memo: Any) -> bool:
    """One that shows neither its content, as cachetools does, nor its size, as functools does, may be."""
    if hasattr(memo, "cache"):
        return bool(memo.cache)
    return not hasattr(memo, "cache_info") or memo.cache_info().currsize > 0


def _kept_by(memo: Any) -> list[Any]:
    """functools shows its keys and values only to the garbage collector, beside its function and its links."""
    return [*memo.cache.items()] if isinstance(getattr(memo, "cache", None), Mapping) else gc.get_referents(memo)


def _is_links(part: Any) -> bool:
    return type(part) is dict and any(type(value).__name__ == "_lru_list_elem" for value in part.values())
