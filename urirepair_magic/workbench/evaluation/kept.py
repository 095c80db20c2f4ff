"""The trials that need not run again. They are kept in the cache, under a key of all that could change their verdict.

One that has used what cannot be watched, such as a database or a server, is kept only until its evaluation has ended.
"""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from urirepair_magic.core.execution.cache.keys import packages
from urirepair_magic.core.execution.cache.store import Store
from urirepair_magic.core.execution.dependencies.calls import unseen_reads
from urirepair_magic.core.execution.dependencies.disk import Disk
from urirepair_magic.core.execution.dependencies.survey import Survey, survey
from urirepair_magic.core.records import recordings
from urirepair_magic.core.records.content import PARTIAL, digest, is_partial, joined
from urirepair_magic.core.routes.reads import stamp
from urirepair_magic.core.routes.route import Route
from urirepair_magic.workbench.engine import Engine
from urirepair_magic.workbench.evaluation.design import NO_VALUE, Arm, Case, Design
from urirepair_magic.workbench.evaluation.real_folder import RealFolder, facts_of
from urirepair_magic.workbench.evaluation.trial import Made, Slot, Trial

_NO_BEARING = ("progress", "executor", "fresh", "routes", "cache_mb")
_LEFT = "files that trials have left"
_left_as: LRUCache[str, str] = LRUCache(1000)
"""The digests of functions as an evaluation has left them, each with the one that it found."""


class _Surveyed(NamedTuple):
    value: Any
    found: Survey
    digest: str


class _Key(NamedTuple):
    digest: str
    is_unwatched: bool
    unwatched_uris: frozenset[str]
    stamps: dict[str, str]
    """Of the files that its check may read unseen."""
    planner_settings: str = ""
    """A digest of what a planner function reads of the environment, which an unfinished evaluation lets pass."""


class _Record(NamedTuple):
    trial: Trial
    stamps: dict[str, str]
    evaluation: str
    is_provisional: bool
    planner_settings: str


def slots_of(design: Design) -> Iterator[Slot]:
    """Each arm in turn, so that an evaluation which is cut short has tried them on the same cases.

    A case's recordings go by what it asks and not by its place, so that other cases may be added above it.
    """
    seen, names = Counter[str](), []
    for case in design.cases:
        seen[asked := recordings.digest([case.goal, case.flow_text, sorted(case.variables)])[:8]] += 1
        names.append(f"{asked}.{seen[asked]}".removesuffix(".1"))
    folders = [
        arm.engine.wiring().workspace.recordings / "trials" / f"{recordings.slug(arm.name):.20}-{digest(arm.name):.4}"
        for arm in design.arms
    ]
    for repeat in range(design.repeats):
        for case, name in zip(design.cases, names, strict=True):
            for arm, folder in zip(design.arms, folders, strict=True):
                yield Slot(case, arm, repeat, folder / f"{name}-{repeat}")


class Kept:
    """Only one thread may call it. The keys are made first, as a trial may change what a function holds."""

    def __init__(self, design: Design, engine: Engine) -> None:
        self._workspace, self._disk = engine.workspace, Disk()
        self._store = Store(self._workspace, int(engine.settings.cache_mb * 1e6))
        self._surveys: dict[int, _Surveyed] = {}
        self._keys = {id(case): self._of_case(case) for case in design.cases}
        self._keys |= {id(arm): self._of_arm(arm) for arm in design.arms}
        self.name = digest([[key.digest for key in self._keys.values()], design.repeats])
        """The same for the same evaluation."""
        left = pickle.loads(self._store.get(_LEFT) or pickle.dumps({}))
        self.real_folder = RealFolder({path: facts for path, facts in left.items() if facts == facts_of(path)})

    def find(self, slot: Slot, *, is_unfinished: bool) -> Trial | None:
        name, record = self._name(slot), None
        with suppress(Exception):  # It is missing, or of another release.
            record = _Record(*pickle.loads(self._store.get(name) or b""))
        if not record or any(self._disk.now(read) != known for read, known in record.stamps.items()):
            return None
        is_sure = not record.is_provisional and record.planner_settings == self._keys[id(slot.arm)].planner_settings
        if not (is_sure or (is_unfinished and record.evaluation == self.name)):
            return None
        return replace(record.trial, case=slot.case.name)

    def keep(self, slot: Slot, made: Made) -> None:
        case, arm = self._keys[id(slot.case)], self._keys[id(slot.arm)]
        stamps = {read: self._disk.now(read) if known is None else known for read, known in made.reads.items()}
        stamps |= case.stamps | arm.stamps
        is_unwatched = made.is_unwatched or any(map(is_partial, stamps.values()))
        is_unwatched |= any(key.is_unwatched or key.unwatched_uris & made.uris for key in (case, arm))
        record = made.trial, stamps, self.name, is_unwatched, arm.planner_settings
        self._store.put({self._name(slot): pickle.dumps(record)})

    def drop(self, slots: Iterable[Slot]) -> None:
        self._store.put(dict.fromkeys(map(self._name, slots), b""))

    def close(self) -> None:
        """A planner that has only counted its calls, or drawn a number, is still the same planner."""
        for value, found, first in self._surveys.values():
            if callable(value) and (now := survey(value).digest) != found.digest:
                _left_as[now] = first
        self._store.put({_LEFT: pickle.dumps(self.real_folder.left.copy())})
        self._store.close()

    def _name(self, slot: Slot) -> str:
        return f"trial {self._keys[id(slot.arm)].digest} {self._keys[id(slot.case)].digest} {slot.recordings}"

    def _of_case(self, case: Case) -> _Key:
        file = str(case.flow) if isinstance(case.flow, Path) else None
        judge = digest(case.expect) if case.expect is not NO_VALUE else None, case.ordered, case.refuse
        return self._key([case.goal, file, case.flow_text, judge], case.check, case.variables, case.routes)

    def _of_arm(self, arm: Arm) -> _Key:
        wiring, request, settings = arm.engine.wiring(), arm.request, arm.engine.settings
        chosen = [self._survey(value).digest for name, value in vars(settings).items() if name not in _NO_BEARING]
        parts = [packages(), chosen, request.kept, wiring.model_facts, wiring.model_options]
        parts += [stamp(f"file:{request.verify}")] if isinstance(request.verify, Path) else []
        routes = [route for route in wiring.space() if route.is_added]
        key = self._key(parts, request.verify, request.variables or {}, routes)
        return key._replace(planner_settings=_settings_of(self._survey(settings.planner).found))

    def _key(self, parts: list[Any], check: Any, variables: Mapping[str, Any], routes: Iterable[Route]) -> _Key:
        judge, given = self._survey(check), {name: self._survey(value) for name, value in sorted(variables.items())}
        parts = [*parts, judge.digest, _settings_of(judge.found), {name: one.digest for name, one in given.items()}]
        unwatched = set()
        for route in routes:
            code = self._survey(None if route.is_remote else route.handler)
            facts = route.uri, route.name, route.keywords, route.description, route.input_schema, route.output_schema
            parts += [digest(facts), route.repeatable, code.digest, _settings_of(code.found)]
            unwatched |= {route.uri} if route.is_remote or route.volatile or _is_live(code.found) else set()
        stamps = {name: self._disk.now(name) for name in unseen_reads(judge.found, self._workspace)}
        is_unwatched = any(_is_live(one.found) for one in (judge, *given.values()))
        return _Key(digest(parts).rstrip(PARTIAL), is_unwatched, frozenset(unwatched), stamps)

    def _survey(self, value: Any) -> _Surveyed:
        """Many cases share a table or a check, which is surveyed once."""
        if id(value) not in self._surveys:
            found = survey(value)
            self._surveys[id(value)] = _Surveyed(value, found, _left_as.get(found.digest, found.digest))
        return self._surveys[id(value)]


def _settings_of(found: Survey) -> str:
    return joined(found.use.state(found.words | found.fields).values())


def _is_live(found: Survey) -> bool:
    return is_partial(found.digest) or bool(found.signs)
