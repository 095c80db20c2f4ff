"""The tables that a goal may be about: in the variables that a plan may read, and in the files that it names."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.document.garbage import collector_paused
from urirepair_magic.core.document.problem import Problem, ProblemError
from urirepair_magic.core.document.references import PathError, Reference, is_instance
from urirepair_magic.core.llm.base import Model
from urirepair_magic.core.planning.plan import CodePlanner, Plan, SetupError, Surroundings
from urirepair_magic.core.planning.request import Planner, PlanRequest
from urirepair_magic.core.planning.words import STOP
from urirepair_magic.core.records.values import is_connection, is_data, is_lazy_table
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import PathRefusedError
from urirepair_magic.packs.tables.databases import ENDINGS as DATABASE_ENDINGS
from urirepair_magic.packs.tables.databases import opened
from urirepair_magic.packs.tables.planning.file_names import (
    must_exist,
    names_own_route,
    needs_the_table,
    with_quoted_names,
)
from urirepair_magic.packs.tables.planning.file_tables import folders_in, tables_in_file, tables_in_folder
from urirepair_magic.packs.tables.planning.table import Table
from urirepair_magic.packs.tables.planning.tokens import TABLE_ENDINGS, sources_in
from urirepair_magic.packs.tables.routes import require_data

if TYPE_CHECKING:
    from urirepair_magic.packs.tables.planning.data_checks import Source
    from urirepair_magic.packs.tables.planning.database_tables import NamedDatabase
    from urirepair_magic.packs.tables.planning.planner import TablePlanner
    from urirepair_magic.packs.tables.planning.schemas import Schema

_ROWS_OF_A_LAZY_TABLE = 10_000
_NEEDED = ("duckdb", "pyarrow", "sqlglot")


class TablesOfGoal(CodePlanner):
    """Nothing is read until one of our own planners asks."""

    below: CodePlanner

    def __init__(self, below: CodePlanner, around: Surroundings) -> None:
        super().__init__(below)
        self._databases: list[NamedDatabase] = []
        """Those that `readable` has opened."""
        self.goal, self.variables = around.goal, around.variables
        self.policy, self.workspace = around.policy, around.workspace

    def plan(self, request: PlanRequest) -> dict[str, Any]:
        if request.has_failed_step or not self.readable:
            return self.below.plan(request)
        return self._planner(request).plan()

    def ask(self, request: PlanRequest, model: Model) -> dict[str, Any] | str | None:
        is_one_answer = request.loop == "repair" and request.observation is None and request.goal
        if not (is_one_answer and self.readable):
            return self.below.ask(request, model)
        if withheld := next((table for table in self.readable if table.place not in request.tables), None):
            try:
                return self.plan(request)
            except ProblemError:
                raise _lacks_header(withheld) from None
        return self._planner(request).ask(model, list(self._schemas(request)))

    def for_model(self, request: PlanRequest, *, share_values: bool) -> PlanRequest:
        if not (self.readable or self._databases):
            return request
        from urirepair_magic.packs.tables.planning.facts import facts_of
        from urirepair_magic.packs.tables.planning.joins import foreign_keys

        facts = {place: known for database in self._databases for place, known in database.facts().items()}
        keys = {} if any("foreign_keys" in known for known in facts.values()) else foreign_keys(self.readable)
        shown = (table for table in self.readable if share_values or not table.may_lack_header)
        for table in shown:  # A database knows its columns' types better than some rows do.
            known = facts.get(table.place, {}) | ({"foreign_keys": keys[table]} if keys.get(table) else {})
            facts[table.place] = facts_of(table, request.goals, share_values=share_values) | known
        return replace(request, tables=facts)

    def facts_behind(self, flow: str | None) -> dict[str, str]:
        if not (self.readable or self._databases):
            return {}
        from urirepair_magic.packs.tables.planning.data_checks import facts_behind

        return facts_behind(flow, self.goal, self._sources)

    def guesses_on(self, flow: str, goals: Sequence[str]) -> list[str]:
        if not self.readable:
            return []
        from urirepair_magic.packs.tables.planning.data_checks import guesses_on

        return list(guesses_on(flow, goals, self._sources))

    @cached_property
    def _sources(self) -> list["Source"]:
        from urirepair_magic.packs.tables.planning.data_checks import source_of

        in_databases = [source for database in self._databases for source in database.sources(self.readable)]
        sampled = [source.rows for source in in_databases]
        return [*in_databases, *(source_of(table) for table in self.readable if table not in sampled)]

    def supervise(self, request: PlanRequest, planner: Planner) -> Any:
        """Where a table could not be read, or was not passed, that is the reason to give."""
        edit = request.edit and {**request.edit, "goals": list(map(self.with_quoted_names, request.edit["goals"]))}
        request = replace(request, goal=self.with_quoted_names(request.goal), edit=edit)
        # Once there is a flow, its own steps say what is wrong with a file.
        unreadable, withheld = {} if request.previous or request.history else self.unreadable(), self.not_passed()
        if (unreadable or withheld) and not (self.readable or request.previous or names_own_route(request)):
            self._answer(request, self.below.plan, unreadable, withheld)  # Before a model's call is paid for.
        return self._answer(request, planner, unreadable, withheld)

    def _answer(
        self, request: PlanRequest, planner: Planner, unreadable: dict[str, Problem], withheld: list[str]
    ) -> Any:
        try:
            answer = planner(request)
        except ProblemError as error:
            has_no_route = error.problems[0].code == "no_route"
            reasons = [why for name, why in unreadable.items() if not self.readable or _is_named(name, self.goal)]
            if has_no_route and reasons and not names_own_route(request):
                raise SetupError(*reasons) from None
            if withheld:
                raise _not_passed(withheld[0]) if has_no_route else SetupError(*error.problems) from None
            raise
        if isinstance(answer, Plan):
            for path, problem in unreadable.items():
                if needs_the_table(answer, path, request):
                    raise SetupError(problem)
            # "Top 5 cars" is about the notebook's cars, whatever else its other words might be taken for.
            if name := next((name for name in withheld if _is_named(name, " ".join(answer.unread))), None):
                raise _not_passed(name)
        return answer

    def _planner(self, request: PlanRequest) -> "TablePlanner":
        with collector_paused():
            from urirepair_magic.packs.tables.planning.planner import TablePlanner

        return TablePlanner(self.readable, self.below, request)

    def _schemas(self, request: PlanRequest) -> Iterator["Schema"]:
        from urirepair_magic.packs.tables.planning.schemas import Schema

        in_databases = [one for database in self._databases for one in database.schemas(request.tables)]
        yield from in_databases
        taken = {"code", "rows", *(one.name.lower() for one in in_databases)}  # Two are the Python step's own fields.
        for table in (one for one in self.readable if all(one.place != other.place for other in in_databases)):
            name = next(name for name in (table.name + "_" * more for more in count()) if name.lower() not in taken)
            taken.add(name.lower())
            facts, is_frame = request.tables[table.place], bool(table.read) or self._is_plain_frame(table)
            yield Schema(
                name=name, place=table.place, home=table.source, facts=facts, read=table.read, is_frame=is_frame
            )

    def _is_plain_frame(self, table: Table) -> bool:
        """Whether its variable is a pandas frame, with no index that SQL takes for columns."""
        value = self.variables.read(Reference(table.place))
        return is_instance(value, "pandas", "DataFrame") and list(value.columns) == list(table.frame.columns)

    @cached_property
    def readable(self) -> list[Table]:
        found = (table for tables in self._found.values() if isinstance(tables, list) for table in tables)
        return [table for table in found if len(table.frame.columns)]

    def unreadable(self) -> dict[str, Problem]:
        """The files and databases that the goal is about and that cannot be read, each with the reason."""
        passed = self.policy.rights.variables if self.readable else ()  # %ask passes all, and one may be down.
        about = (name for name in self._found if name not in passed or _is_named(name, self.goal))
        return {name: found for name in about if isinstance(found := self._found[name], Problem)}

    def with_quoted_names(self, goal: str) -> str:
        return with_quoted_names(goal, self._is_file) if self._may_use("read_table") else goal

    def not_passed(self) -> list[str]:
        """The notebook's tables that the goal names, and a plan may not read."""
        names = [name for name, value in self.variables.namespace.items() if is_data(value) and name[0] != "_"]
        return [name for name in names if name not in self.policy.rights.variables and _is_named(name, self.goal)]

    @cached_property
    def _found(self) -> dict[str, list[Table] | Problem]:
        """By a variable's name or a path."""
        found: dict[str, list[Table] | Problem] = {}
        for name, read, must_be_read in self._readers() if self._may_use("sql") else ():
            try:
                require_data(*_NEEDED)
                found[name] = read()
            except (StepError, OSError) as error:
                if must_be_read:
                    found[name] = _problem(name, error)
        return found

    def _readers(self) -> Iterator[tuple[str, Callable[[], list[Table]], bool]]:
        """Each place, what reads its tables, and whether it is a fault if that fails."""
        for name in self.policy.rights.variables:
            with suppress(PathError):
                value = self.variables.read(Reference(f"vars.{name}"))
                if is_connection(value):
                    yield name, partial(self._in_database, name, value), True
                elif is_data(value) or (isinstance(value, list) and value and isinstance(value[0], Mapping)):
                    yield name, partial(self._in_variable, name, value), is_lazy_table(value)
        if not self._may_use("read_table"):
            return
        goal = self.with_quoted_names(self.goal)
        for path in dict.fromkeys(sources_in(goal)):
            if path.lower().endswith(DATABASE_ENDINGS) and self._is_file(path):
                yield path, partial(self._in_database, path, path), True
            elif path.lower().endswith(TABLE_ENDINGS) and "*" not in path:
                yield path, partial(tables_in_file, path, goal, self.workspace), must_exist(path, self.goal)
        for path, mention in folders_in(goal, self.workspace, self.policy.rights.variables):
            yield path, partial(tables_in_folder, path, mention, self.workspace), True

    def _in_variable(self, name: str, value: Any) -> list[Table]:
        from urirepair_magic.packs.tables.frames import as_frame
        from urirepair_magic.packs.tables.samples import first_rows

        if is_lazy_table(value):
            return [Table(name, *first_rows(value, _ROWS_OF_A_LAZY_TABLE, self.workspace))]
        return [Table(name, as_frame(value, "table"))]

    def _in_database(self, name: str, source: Any) -> list[Table]:
        from urirepair_magic.packs.tables.planning.database_tables import NamedDatabase

        database = NamedDatabase(name, opened(source, self.workspace), isinstance(source, str), self.goal)
        tables: list[Table] = list(database.likely_tables())
        self._databases.append(database)
        return tables

    def _may_use(self, name: str) -> bool:
        return any(route.name == name and route.is_transparent for route in self.policy.visible())

    def _is_file(self, path: str) -> bool:
        try:
            return self.workspace.readable(path).is_file()
        except OSError:
            return False


def _is_named(name: str, text: str) -> bool:
    """A table may be called a or s, and those are no mention of it."""
    names = {name.lower(), name.lower().removesuffix("s")} - STOP
    return any(len(word) > 1 and word in names for word in re.findall(r"\w+", text.lower()))


def _problem(name: str, error: StepError | OSError) -> Problem:
    if isinstance(error, StepError):
        return Problem(code="no_route", message=error.message, hint=error.hint)
    is_refused = isinstance(error, PathRefusedError)
    return Problem(code="no_route", message=str(error) if is_refused else f"Cannot read {name!r}: {error.strerror}.")


def _not_passed(name: str) -> SetupError:
    message = f"The goal seems to be about the table {name}, which a plan may read only if you pass it."
    return SetupError(Problem(code="no_route", message=message, hint=f"Add --var {name}."))


def _lacks_header(table: Table) -> SetupError:
    message = f"The first row of {table.source} looks like data, so no model is shown it as the names of columns."
    hint = "Give the file a header, or ask about a DataFrame of it. If that row is the header, add --share-values."
    return SetupError(Problem(code="no_route", message=message, hint=hint))
