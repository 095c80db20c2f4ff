"""What is to be evaluated: its cases, its arms and how often. All its problems are found at once, and nothing runs."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from urirepair_magic.core.document.dump import to_yaml
from urirepair_magic.core.document.load import FLOW_ENDINGS, load
from urirepair_magic.core.document.parse import parse, tidy
from urirepair_magic.core.document.problem import Problem, ProblemError, UsageError
from urirepair_magic.core.document.references import PathError, Reference
from urirepair_magic.core.document.scalars import Plain, untyped
from urirepair_magic.core.document.spelling import near_matches, suggest
from urirepair_magic.core.llm.options import PRICES, only_limits
from urirepair_magic.core.llm.providers import provider_of
from urirepair_magic.core.records.values import is_data, is_table
from urirepair_magic.core.routes.variables import Variables
from urirepair_magic.core.settings import PLANNERS, Settings
from urirepair_magic.workbench.engine import Engine, FlowSource, Request
from urirepair_magic.workbench.evaluation.case_files import filled_cells, rows_of_file, rows_of_table, text_of

MAX_TRIALS = 100_000
NO_VALUE: Any = object()
KEYS = ("cases", "cases_from", "arms", "repeats")
_JUDGES = ("expect", "expect_from", "check", "refuse")
CASE_KEYS = ("id", "goal", "flow", "variables", "routes", "ordered", *_JUDGES)
_OF_REPAIR = ("execute", "jobs", "tries", "loop", "verify")
_NOT_OF_AN_ARM = ("cache", "cache_mb", "progress")
ARM_KEYS = (*(one.name for one in fields(Settings) if one.name not in _NOT_OF_AN_ARM), *_OF_REPAIR, "variables")
_ADDED = ("allow", "deny", "routes", "read_roots")
"""An arm adds to these, so it cannot lift what the person has denied."""
_TEXTS = ("model", "base_url", "workspace", "recordings", "corrections", "allow", "deny", "read_roots")
_EXAMPLE = "A case looks like: - {goal: how many cars are from Japan, variables: [cars], expect: 79}"


@dataclass(frozen=True, kw_only=True)
class Case:
    name: Any
    """Its `id`, or else its position."""
    goal: str | None = None
    flow: str | Path | None = None
    flow_text: str = ""
    variables: Mapping[str, Any] = field(default_factory=dict)
    routes: Sequence[Any] = ()
    expect: Any = NO_VALUE
    ordered: bool = False
    check: Callable[[Any], Any] | None = None
    refuse: bool = False

    @property
    def title(self) -> str:
        return self.goal or (self.flow.name if isinstance(self.flow, Path) else "A flow")


@dataclass(frozen=True)
class Arm:
    name: str
    engine: Engine
    request: Request


@dataclass(frozen=True)
class Design:
    cases: list[Case]
    arms: list[Arm]
    repeats: int


def read_design(source: str | Path | Mapping[str, Any], engine: Engine, variables: Variables, base: Request) -> Design:
    """From a cell's text, a file, or the keywords of `evaluate`. Raises `ProblemError`.

    `base` is what an arm asks of `repair`, unless it says otherwise.
    """
    folders = [*([source.parent] if isinstance(source, Path) else []), Path(engine.settings.workspace), Path()]
    text = text_of(source) if isinstance(source, Path) else source
    return _Reader(engine, variables, base, folders).design(parse(tidy(text)) if isinstance(text, str) else text)


class _Reader:
    def __init__(self, engine: Engine, variables: Variables, base: Request, folders: list[Path]) -> None:
        self._engine, self._variables, self._base, self._folders = engine, variables, base, folders
        self._problems: list[Problem] = []
        self._answers: set[str] = set()
        """The variables that hold expected values. No planner is given one unasked."""

    def design(self, data: Any) -> Design:
        if not isinstance(data, Mapping):
            raise ProblemError(
                Problem(code="shape", line=1, message="It needs the keys cases and arms.", hint=_EXAMPLE)
            )
        self._refuse_unknown(data, KEYS, "")
        cases, arms, repeats = [], [], 1
        with self._about("", data, "cases_from" if "cases_from" in data else "cases"):
            cases = self._cases(data)
        with self._about("", data, "arms"):
            arms = self._arms(data.get("arms"))
        with self._about("", data, "repeats"):
            repeats = untyped(data.get("repeats", 1))
            if type(repeats) is not int or repeats < 1:
                raise UsageError(f"repeats must be a whole number from 1 up, not {repeats!r}.")
            if (count := len(cases) * len(arms) * repeats) > MAX_TRIALS:
                raise UsageError(f"That is {count:,} trials, and the limit is {MAX_TRIALS:,}. Take fewer at a time.")
        if self._problems:
            raise ProblemError(*sorted(self._problems, key=lambda problem: problem.line or 0))
        return Design(cases, arms, repeats)

    def _cases(self, data: Mapping[str, Any]) -> list[Case]:
        if ("cases" in data) == ("cases_from" in data):
            raise UsageError(f"Give either cases or cases_from. {_EXAMPLE}")
        given = data.get("cases", data.get("cases_from"))
        is_inline = "cases" in data and isinstance(given, list | tuple)
        if isinstance(given, str | Path):
            given = self._answer(given) if str(given).startswith("vars.") else rows_of_file(self._file(given))
        if is_table(given):
            given = rows_of_table(given)
        if not isinstance(given, list | tuple) or not 0 < len(given) <= MAX_TRIALS:
            raise UsageError(f"The cases must be a list, a table or a file, of 1 to {MAX_TRIALS:,}. {_EXAMPLE}")
        cases: dict[Any, Case] = {}
        for position, entry in enumerate(given):
            entry = filled_cells(entry, CASE_KEYS) if isinstance(entry, Mapping) and not is_inline else entry
            known = len(self._problems)
            with self._about(where := f"Case {position}: ", entry):
                case = self._case(entry, position, where)
                if cases.setdefault(case.name, case) is not case:
                    raise UsageError(f"Another case is called {case.name!r}. Give each an id of its own.")
            line = getattr(data, "lines", {}).get("cases" if "cases" in data else "cases_from")
            self._problems[known:] = [replace(one, line=one.line or line) for one in self._problems[known:]]
        passed = {name: value for name, value in self._variables.items() if name not in self._answers}
        return [self._with_defaults(case, passed) for case in cases.values()]

    def _case(self, entry: Any, position: int, where: str) -> Case:
        if not isinstance(entry, Mapping):
            raise UsageError(f"It is not a mapping. {_EXAMPLE}")
        is_understood = self._refuse_unknown(entry, CASE_KEYS, where)
        readers: dict[str, Callable[[Any], dict[str, Any]]] = {
            "id": lambda given: {"name": _id(given)},
            "goal": lambda given: {"goal": _goal(given)},
            "flow": self._flow,
            "variables": lambda given: {"variables": self._named_variables(given)},
            "routes": lambda given: {"routes": Settings(routes=self._routes(given)).routes},
            "expect": lambda given: {"expect": _expected(given)},
            "expect_from": lambda given: {"expect": self._answer(given)},
            "check": lambda given: {"check": _of_a_run(self._function(given))},
            "ordered": lambda given: {"ordered": _switch("ordered", given)},
            "refuse": lambda given: {"refuse": _switch("refuse", given)},
        }
        parts: dict[str, Any] = {"name": position, "variables": NO_VALUE}
        for key in (key for key in entry if key in readers):
            with self._about(where, entry, key):
                parts |= readers[key](entry[key])
        judges = [key for key in _JUDGES if key in entry and (key != "refuse" or parts.get("refuse", True))]
        if is_understood and not entry.keys() & {"goal", "flow"}:
            raise UsageError(f"It has no goal and no flow. {_EXAMPLE}")
        if is_understood and not judges:
            raise UsageError("Nothing says what is right. Add expect: VALUE, check: FUNCTION or refuse: true.")
        if len(judges) > 1 and judges[1:] != ["check"]:
            raise UsageError(f"It has both {' and '.join(judges)}. Keep one.")
        return Case(**parts)

    def _with_defaults(self, case: Case, passed: dict[str, Any]) -> Case:
        """A case that lists no variables has those that were passed, and the notebook's tables that it names."""
        known = self._variables.namespace
        read = {name: self._value(name) for name in re.findall(r"\bvars\.(\w+)", case.flow_text) if self._has(name)}
        if case.variables is not NO_VALUE:
            return replace(case, variables={**read, **case.variables}) if read else case
        words = (word for word in re.findall(r"\w+", case.goal or "") if word not in self._answers)
        named = {word: known[word] for word in words if word in known and is_data(known[word])}
        return replace(case, variables=named | passed | read)

    def _flow(self, given: FlowSource) -> dict[str, Any]:
        is_path = isinstance(given, str) and "\n" not in given and given.lower().endswith(FLOW_ENDINGS)
        flow = self._file(given) if is_path or isinstance(given, Path) else given
        if not isinstance(flow, str | Path | dict | list) or not flow:
            raise UsageError("flow takes the name of a .yaml file, or the flow itself.")
        flow = flow if isinstance(flow, str | Path) else to_yaml(flow)
        return {"flow": flow, "flow_text": load(flow).text}

    def _arms(self, given: Any) -> list[Arm]:
        given = {"default": {}} if given is None else given
        if not isinstance(given, Mapping) or not given:
            raise UsageError(
                "arms maps a name to its settings, as in: {rules: {planner: offline}, local: {model: NAME}}."
            )
        arms = []
        for name, entry in given.items():
            with self._about(where := f"Arm {name}: ", given, name):
                entry = {} if untyped(entry) is None else entry
                if not isinstance(name, str) or not isinstance(entry, Mapping):
                    raise UsageError("An arm is a name with its settings, as in: local: {model: NAME, tries: 3}.")
                self._refuse_unknown(entry, ARM_KEYS, where)
                chosen: dict[str, Any] = {}
                for key in (key for key in entry if key in ARM_KEYS):
                    with self._about(where, entry, key):
                        self._arm(name, setting := {key: self._setting(key, entry[key])})
                        chosen |= setting
                arms.append(self._arm(name, chosen))
        return arms

    def _setting(self, key: str, given: Any) -> Any:
        value = untyped(given) if type(given) is not dict else given
        if key == "variables":
            return self._named_variables(given)
        if key == "routes":
            return self._routes(value)
        if key in ("execute", "builtins", "share_values", "trust_code", "fresh"):
            return _switch(key, given)
        if key == "verify" and isinstance(value, str) and value.lower().endswith(FLOW_ENDINGS):
            return self._file(value)
        name = value if isinstance(value, str) and value.isidentifier() else ""
        if name and (key == "verify" or (key == "planner" and name not in PLANNERS and self._has_function(name))):
            return self._function(name)
        texts = value if key in _ADDED and isinstance(value, list | tuple) else [value]
        is_unset = value is None and key != "workspace"
        if key in _TEXTS and not (is_unset or all(isinstance(text, str | Path) for text in texts)):
            raise UsageError(f"{key} takes text, not {value!r}.")
        return value

    def _arm(self, name: str, chosen: Mapping[str, Any]) -> Arm:
        settings = {key: value for key, value in chosen.items() if key not in (*_OF_REPAIR, "variables")}
        own = self._engine.settings
        for key in settings.keys() & _ADDED:
            settings[key] = [*getattr(own, key), *getattr(Settings(**{key: settings[key]}), key)]
        if "model" in settings:
            settings = self._for_model(settings["model"]) | settings
        engine = self._engine.with_choices(**{"budget": None, **settings}, cache=False)
        return Arm(name, engine, replace(self._base, **{key: chosen[key] for key in chosen.keys() - settings.keys()}))

    def _for_model(self, model: str | None) -> dict[str, Any]:
        """The configured server must not be sent another provider's key, nor is its price another model's."""
        configured = self._engine.wiring()
        if not model:
            return {"planner": "offline"}
        own: dict[str, Any] = {"planner": "auto"} if self._engine.settings.planner in ("offline", "demo") else {}
        if configured.model in (None, model):
            return own
        if provider_of(model) != provider_of(configured.model):
            return own | {"base_url": None, "model_options": only_limits(configured.model_options)}
        return own | {
            "model_options": {key: part for key, part in configured.model_options.items() if key not in PRICES}
        }

    def _named_variables(self, given: Any) -> dict[str, Any]:
        if isinstance(given, Mapping):
            return dict(given) if type(given) is dict else untyped(given)
        return {name: self._value(name) for name in _names(given)}

    def _routes(self, given: Any) -> list[Any]:
        routes = given if isinstance(given, list | tuple) else [given]
        return [self._function(route) if isinstance(route, str) else route for route in routes]

    def _answer(self, reference: Any) -> Any:
        if not (isinstance(reference, str) and reference.startswith("vars.")):
            raise UsageError(f"{reference!r} is not a variable. Write it as vars.NAME.")
        name = re.split(r"\W", reference)[1]
        if not is_data(self._value(name)) or reference == f"vars.{name}":  # A column may well be of the data itself.
            self._answers.add(name)
        try:
            return self._variables.read(Reference(reference))
        except PathError:
            raise UsageError(f"{reference} leads nowhere in {name}.") from None

    def _has(self, name: str) -> bool:
        return self._variables.reaches((name,))

    def _value(self, name: str) -> Any:
        if not self._has(name):
            raise UsageError(f"There is no variable {name!r}. {_near(name, self._variables.names())}")
        return self._variables.root(Reference(f"vars.{name}"))

    def _has_function(self, name: str) -> bool:
        return self._has(name) or self._engine.connections.function(name) is not None

    def _function(self, given: Any) -> Any:
        if isinstance(given, str):
            if not self._has_function(given):
                hint = _near(given, self._variables.names(), "Define it or, in a terminal, --connect its .py file.")
                raise UsageError(f"There is no function {given!r}. {hint}")
            self._answers.add(given)
            given = self._value(given) if self._has(given) else self._engine.connections.function(given)
        if not callable(given):
            raise UsageError(f"A function is needed, and this is a {type(given).__name__}.")
        return given

    def _file(self, name: Any) -> Path:
        paths = [folder / Path(name).expanduser() for folder in self._folders]
        if found := next((path for path in paths if path.is_file()), None):
            return found.resolve()
        raise UsageError(f"There is no file {str(name)!r}. Check the path or, for a variable, write vars.NAME.")

    def _refuse_unknown(self, data: Mapping[Any, Any], known: Sequence[str], where: str) -> bool:
        unknown = [key for key in data if key not in known]
        for key in unknown:
            with self._about(where, data, key):
                if data[key] == "" and not near_matches(str(key), known, 0.75):
                    raise UsageError(f"YAML reads {key!r} as a key. Put a text that has a comma in quotes.")
                raise UsageError(f"There is no key {key!r}. {suggest(str(key), known, 'keys')}")
        return not unknown

    @contextmanager
    def _about(self, where: str, data: Any, key: Any = None) -> Iterator[None]:
        """Note what goes wrong in the block, at the line of this key, and go on."""
        try:
            yield
        except (UsageError, ProblemError) as error:
            line = getattr(data, "lines", {}).get(key) or getattr(data, "line", None)
            self._problems.append(Problem(code="shape", message=f"{where}{error}", line=line, field=key and str(key)))


def _near(name: str, names: Sequence[str], otherwise: str = "Define it first.") -> str:
    return next((f"Did you mean {near}?" for near in near_matches(name, names, 0.75)), otherwise)


def _of_a_run(check: Any) -> Any:
    try:
        inspect.signature(check).bind(None)
    except TypeError:
        raise UsageError("A check takes one argument, the run, as in: def check(run).") from None
    except ValueError:  # A built-in function may have no signature.
        pass
    return check


def _id(given: Any) -> str | int:
    if isinstance(given, float) and given.is_integer():  # As pandas has a column of numbers with a gap.
        return int(given)
    value = untyped(given)
    return value if type(value) is int and str(value) == str(given) else str(given)


def _goal(given: Any) -> str:
    if not isinstance(given, str) or not given.strip():
        raise UsageError("The goal must be text that says what to do.")
    return str(given).strip()


def _expected(given: Any) -> Any:
    if type(given) is Plain and not given:
        raise UsageError("expect has no value.")
    if isinstance(given, str) and given.startswith("vars."):
        raise UsageError(f"To expect the value of a variable, write expect_from: {given}.")
    return untyped(given)


def _switch(key: str, given: Any) -> bool:
    if (value := untyped(given)) not in (True, False):
        raise UsageError(f"{key} takes true or false, not {value!r}.")
    return bool(value)


def _names(given: Any) -> list[str]:
    names = re.findall(r"[^\s,;\[\]'\"]+", given) if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise UsageError("variables takes a list of names, such as [cars].")
    return list(map(str, names))
