"""The settings, each declared once: `Workbench` takes them as keywords, `%config` sets them, and some are flags too.

`%load_ext` imports this module, so its heavier imports wait until a setting is checked.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from urirepair_magic.core.document.problem import UsageError

PLANNERS = ("auto", "whole", "stepwise", "offline", "demo")
RECORDING_MODES = ("auto", "replay", "off")


def _setting(default: Any, help: str, *, flag: str | None = None, **more: Any) -> Any:
    """With `flag`, it is one too: the name of its value, or "" for a switch. Other keywords are
    `commands` that take the flag, what will `read` it, `in_config=False`, and `remembered=True` if a run keeps it.
    """
    facts = {"help": help, "flag": flag, "commands": "run repair evaluate", "in_config": True, "remembered": False}
    return field(default=default, metadata=facts | more)


def _dollars(name: str, given: Any) -> float:
    with suppress(ValueError, TypeError):
        amount = float(given.removeprefix("$") if isinstance(given, str) else given)
        if 0 <= amount < 1e12 and not isinstance(given, bool):
            return amount
    raise UsageError(f"{name} takes a number of US dollars, such as 0.50, not {given!r}.")


@dataclass(kw_only=True)
class Settings:
    routes: Iterable[Any] = _setting((), "More routes: Routes, and functions marked with @route.")
    builtins: bool = _setting(True, "Offer the built-in routes.")
    workspace: str | Path = _setting(".", "The folder that flows work in.")
    read_roots: Iterable[str | Path] = _setting((), "Other folders that flows may read.")
    allow: Iterable[str] = _setting((), "Grant these commands.", flag="GLOB", commands="run repair evaluate serve")
    deny: Iterable[str] = _setting(
        (), "Refuse these routes, whatever is granted.", flag="GLOB", commands="run repair evaluate routes serve"
    )
    planner: str | Callable[[Any], Any] = _setting(
        "auto", f"{', '.join(PLANNERS)} or, as a setting, a function.", flag="NAME", remembered=True
    )
    model: str | None = _setting(None, "An Ollama model, or litellm's provider/name.", flag="NAME", remembered=True)
    base_url: str | None = _setting(None, "Where the model is served.", flag="URL", remembered=True)
    model_options: Mapping[str, Any] | None = _setting(None, "For each call of the model, as max_tokens and num_ctx.")
    budget: float | None = _setting(
        None, "Start no model call once the run has spent this much.", flag="DOLLARS", remembered=True, read=_dollars
    )
    share_values: bool = _setting(False, "Let the model see sample values of the tables.", flag="", remembered=True)
    trust_code: bool = _setting(False, "Run the Python that a planner wrote or changed, unasked.", flag="")
    recording: str | None = _setting(None, "How recordings are used: auto, replay or off.")
    recordings: str | Path | None = _setting(None, "The folder of the recorded model answers.")
    corrections: str | Path | None = _setting(None, "The folder of the reviewed fields of scans.")
    executor: Executor | None = _setting(None, "Where queries and repeatable commands run.")
    cache: bool = _setting(
        False,
        "Reuse the queries and model steps that nothing has changed.",
        flag="",
        remembered=True,
        commands="run repair",
    )
    cache_mb: float = _setting(2000, "The most megabytes that the cache takes on disk, and in memory.")
    fresh: bool = _setting(False, "Replay no recording, and reuse no query.", flag="", in_config=False)
    progress: Callable[[Any], None] | None = _setting(None, "Hears of each step, item and plan.", in_config=False)

    def __post_init__(self) -> None:
        self.routes = [route for given in _many(self.routes) for route in _routes(given)]
        self.workspace = Path(self.workspace).expanduser().resolve()
        self.read_roots, self.allow, self.deny = _many(self.read_roots), _many(self.allow), _many(self.deny)
        if self.model_options is not None:
            from urirepair_magic.core.llm.options import checked_options

            self.model_options = checked_options(self.model_options, "model_options")
        if self.budget is not None:
            self.budget = _dollars("budget", self.budget)
        for name in (setting.name for setting in fields(self) if setting.type is bool):
            if getattr(self, name) not in (True, False, None):  # The text "false" would switch it on.
                raise UsageError(f"{name} takes True or False, not {getattr(self, name)!r}.")
        if not callable(self.planner):
            one_of("planner", self.planner, PLANNERS)
        if self.recording is not None:
            one_of("recording mode", self.recording, RECORDING_MODES)
        if not isinstance(self.cache_mb, int | float) or not 0 < self.cache_mb < 1e12:
            raise UsageError(f"cache_mb takes a number of megabytes above 0, not {self.cache_mb!r}.")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise UsageError("executor must be a concurrent.futures.Executor. With Dask, pass client.get_executor().")

    def tell(self, news: Any) -> None:
        if self.progress:
            self.progress(news)


def read_environment(workspace: Path) -> dict[str, str]:
    """The environment, over the nearest `.env` upward. Each run reads it, so a new key needs no restart."""
    folders = (workspace, *workspace.parents, Path.cwd(), *Path.cwd().parents)
    path = next((folder / ".env" for folder in folders if (folder / ".env").is_file()), None)
    if path is None:
        return dict(os.environ)
    from dotenv import dotenv_values

    try:
        values = dotenv_values(path, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    return {**{name: value for name, value in values.items() if value}, **os.environ}


def one_of(what: str, value: Any, choices: Iterable[str]) -> str:
    if value not in choices:
        from urirepair_magic.core.document.spelling import suggest

        raise UsageError(f"There is no {what} {value!r}. {suggest(str(value), choices, 'choices')}")
    return str(value)


def _many(value: Any) -> tuple[Any, ...]:
    """One glob, path or route stands for a list of one, and not for its letters."""
    is_one = isinstance(value, str) or callable(value) or not isinstance(value or (), Iterable)
    return (value,) if is_one else tuple(value or ())


def _routes(value: Any) -> tuple[Any, ...]:
    from urirepair_magic.core.routes.marks import marked_routes, routes_of

    if routes := marked_routes(value) or routes_of(value):
        return tuple(routes)
    name = getattr(value, "__name__", None) or repr(value)
    raise UsageError(f"{name} is not a route. Mark it with @route(URI), or wrap it in Route(URI, handler).")
