"""What the flags mean. The magics and the terminal both come here."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urirepair_magic.core.document.dump import dump
from urirepair_magic.core.document.flow import Flow
from urirepair_magic.core.document.load import load
from urirepair_magic.core.document.problem import Problem, UsageError
from urirepair_magic.core.loops.rights import foreign_models
from urirepair_magic.core.planning.asking import SET_A_MODEL
from urirepair_magic.core.records.approval import Consent
from urirepair_magic.core.records.flags import Flags
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.routes.variables import Variables
from urirepair_magic.core.workspace import write_atomically
from urirepair_magic.frontends.options import Options
from urirepair_magic.workbench.engine import Engine, Request
from urirepair_magic.workbench.finding import CARD_NAME
from urirepair_magic.workbench.wiring import registry_of

if TYPE_CHECKING:
    from urirepair_magic.integrations.urirun.export import Export
    from urirepair_magic.workbench.evaluation.report import Evaluation
    from urirepair_magic.workbench.notebook_tables import NotebookTables


class NothingToRepair(Exception):
    """The latest run is finished. That is news, not an error."""

    def __init__(self, run: Run, which: str) -> None:
        super().__init__(f"Nothing to repair: {which} run {'is done' if run.flags.execute else 'passed its check'}.")
        self.run = run


class Command:
    """One line's options, resolved into an engine and a `Request`. A button calls the same methods as a flag."""

    def __init__(self, engine: Engine, options: Options, namespace: Mapping[str, Any] | None = None) -> None:
        chosen = {name: value for name, value in options.settings.items() if value or type(value) is float}
        added = {
            name: [*getattr(engine.settings, name), *value] for name, value in chosen.items() if type(value) is tuple
        }
        self.engine, self.options = engine.with_choices(**chosen | added), options
        self.variables = _variables(options.var, {} if namespace is None else namespace)
        verify = options.verify
        self.request = Request(
            execute=options.execute,
            repairs=True,
            variables=self.variables,
            jobs=options.jobs,
            tries=options.tries,
            loop=options.loop,
            verify=verify if not verify or (verify.isidentifier() and not Path(verify).is_file()) else Path(verify),
        )
        self.consent = Consent.ASSUME_DONE if options.assume_done else Consent.APPROVE if options.approve else None
        for source in options.connect:
            self.engine.wiring().connect(source)
        if options.llm and not self.engine.wiring().model:
            raise UsageError(f"--llm was given, and no model is set. {SET_A_MODEL}")

    def run(self, flow: str | Path) -> Run:
        options = self.options
        if not options.repair and (idle := [name for name in ("loop", "verify", "tries") if name in options.typed]):
            raise UsageError(f"--{idle[0]} has no effect on a flow that is only run. Add --repair.")
        return self._saved(self.engine.start(replace(self.request, repairs=options.repair), flow))

    def repair(self, goal: str, unnamed: Callable[["Command"], Run]) -> Run:
        """`unnamed` gives the run to go on with when the line names none, which only the front end can know."""
        options, engine = self.options, self.engine
        if self.consent:
            if options.flow or (goal and not CARD_NAME.fullmatch(goal)):
                raise UsageError("An approval takes no goal or flow, only the name that the plan's card shows.")
            if goal:
                return self.approve(self._showing(goal), self.consent)
        if options.edit:
            if options.flow or not goal:
                raise UsageError("--edit takes a goal that says what to change, as in: --edit now only for Japan.")
            return self._saved(engine.start(self.request, None, goal, engine.finder.to_edit(options.run)))
        if options.run and options.flow:
            raise UsageError("--run continues a saved run, and --flow starts a new one. Give one of them.")
        if (goal or options.flow) and not options.run:
            flow = Path(options.flow).expanduser() if options.flow else None
            return self._saved(engine.start(self.request, flow, goal))
        run = engine.finder.find(options.run) if options.run else unnamed(self)
        is_only_checked = run.status == "planned" and not run.revision and not (options.approve and run.effects)
        if (run.status == "done" and not engine.was_reviewed(run)) or is_only_checked:
            raise NothingToRepair(run, "that" if options.run else "the latest")
        return self.approve(run, self.consent) if self.consent else self.go_on(run, goal)

    def ask(
        self,
        question: str,
        unnamed: Callable[["Command"], Run],
        tables: "NotebookTables | None" = None,
        cell: str | None = None,
        execution: str = "",
    ) -> Run:
        """Answer a question, or approve or go on with a run that was asked. `unnamed` is as for `repair`."""
        options, finder = self.options, self.engine.finder
        if self.consent or (options.run and not options.edit):
            if question and not (self.consent and CARD_NAME.fullmatch(question)):
                raise UsageError("--approve and --run take no question. To follow up on a run, add --edit.")
            run = self._showing(question) if question else finder.find(options.run) if options.run else unnamed(self)
            if not run.rights.only_queries:
                raise UsageError(f"That run was not asked, and may send commands. Use %repair --run {run.name}")
            return self.approve(run, self.consent) if self.consent else self.go_on(run)
        earlier = None
        if options.edit:
            earlier = (
                finder.find(options.run)
                if options.run
                else finder.to_follow_up(question, self.engine.notebook, cell, execution)
            )
        if tables:
            self._pass_tables(tables, question, earlier)
        run = self.engine.ask(self.request, question, earlier)
        if earlier:
            run.live.follow_ups = earlier.live.follow_ups | ({cell: execution} if cell else {})
        return self._saved(run)

    def _pass_tables(self, tables: "NotebookTables", question: str, earlier: Run | None) -> None:
        """All of them, unless `--var` gives more than numbers and texts. A follow-up adds only those that it names."""
        given = self.variables
        if all(isinstance(value, Number | str | date) for value in given.values()):
            names = {*(tables.named_in(question) if earlier else tables.seen_by(question))} - given.keys()
            given.update({name: given.namespace[name] for name in sorted(names)})
            given.borrowed |= names
        # Or a planner would take the "top" of "top 5" for a table that should have been passed.
        hidden = tables.unmeant_answers(question) - {*(earlier.rights.variables if earlier else ())}
        given.namespace = {name: value for name, value in given.namespace.items() if name not in hidden}

    def go_on(self, run: Run, goal: str | None = None) -> Run:
        request = replace(self.request, execute=self.request.execute or run.flags.execute)
        return self._saved(self.engine.go_on(request, run, goal))

    def execute(self, dry_run: Run) -> Run:
        """As if its line had had --execute: only a run that was to be repaired is."""
        request = replace(self.request, execute=True, repairs=dry_run.flags.repairs)
        return self._saved(self.engine.go_on(request, dry_run))

    def approve(self, run: Run, consent: Consent) -> Run:
        return self._saved(self.engine.approve(run, consent, self.variables))

    def evaluate(self, source: str | Path) -> "Evaluation":
        from urirepair_magic.workbench.evaluation.running import evaluate

        return evaluate(source, self.engine, self.request)

    def prune(self, keep: int) -> tuple[list[str], str]:
        """The ids of the deleted runs, and a sentence about them."""
        if self.options.text:
            raise UsageError("--prune takes only the number of runs to keep, as in --prune 20.")
        deleted, left = self.engine.finder.prune(keep), len(self.engine.store.ids())
        spared = ", as a run that waits or may go on is never deleted" if left > keep else ""
        return deleted, f"Deleted {len(deleted):,} of {len(deleted) + left:,} runs{spared}."

    def export(self, file: Path) -> "Export":
        from urirepair_magic.integrations.urirun.export import export

        if not self.options.to:
            raise UsageError("Say where to export, with --to FOLDER.")
        flow = load(file)
        wiring = self.engine.wiring(Flags(file=str(file.resolve()), registry=registry_of(file, flow)))
        policy = wiring.policy()
        return export(
            wiring.inner_flows(policy.space).expand(flow), Path(self.options.to).expanduser(), policy, self.variables
        )

    def workflow(self, workflow_id: str) -> str:
        """A stored workflow's flow. A cell has a person's rights, so it must first pass the check without them."""
        from urirepair_magic.integrations.patches.store import WorkflowStore

        draft = WorkflowStore(self.engine.workspace, self.engine.wiring().policy()).load(workflow_id).draft
        flow, policy = load(draft.flow), draft.catalog.policy
        if problems := [*draft.problems, *foreign_models(flow, Flow(), policy)]:
            raise UsageError(f"Only a valid workflow is opened as a cell, and this one is not: {problems[0]}")
        allow = policy.as_allow(route for step in flow.steps if (route := policy.space.find(step.uri)))
        return dump(replace(flow, allow=None if allow is None else tuple(allow)))

    def _showing(self, plan_name: str) -> Run:
        run = self.engine.finder.find(self.options.run) if self.options.run else self.engine.finder.showing(plan_name)
        if run.plan_name != plan_name:
            raise UsageError(f"The plan of that run is no longer {plan_name}. Run %repair to see what waits now.")
        return run

    def _saved(self, run: Run) -> Run:
        if (path := self.options.save) and (why := _save_flow(run, path)):
            run.warnings.append(Problem(code="unsaved", message=why))
        return run


def _save_flow(run: Run, path: str) -> str | None:
    """Write the run's flow to a file, or else say why not."""
    if not run.ok:
        return f"{path} was not written, as only a flow that passed is kept."
    try:
        file = Path(path).expanduser()
        may_be_a_flow = file.suffix.lower() in ("", ".yaml", ".yml", ".json")
        if file.is_file() and file.stat().st_size and not (may_be_a_flow and b"uri" in file.read_bytes()):
            return f"{path} was left as it is, since it is no flow. --save keeps the flow, and not its result."
        write_atomically(file, run.to_yaml())
    except OSError as error:
        return f"The flow could not be written to {path}: {error.strerror}."
    except UsageError as error:
        return str(error)
    return None


def _variables(typed: Iterable[str], namespace: Mapping[str, Any]) -> Variables:
    given = Variables({}, namespace)
    for name, equals, text in (one.partition("=") for one in typed):
        if not name.isidentifier() or not (equals or name in namespace):
            raise UsageError(f"There is no variable {name!r} to pass. Define it, or write --var NAME=VALUE.")
        given[name] = _typed(text) if equals else namespace[name]
        given.borrowed = given.borrowed - {name} if equals else given.borrowed | {name}
    return given


def _typed(text: str) -> Any:
    """JSON where it is JSON, but never at the cost of a digit: 1.10 stays text."""
    try:
        value = json.loads(text)
        return value if json.dumps(value, allow_nan=False) == text or text[0] in "[{" else text
    except (ValueError, RecursionError):
        return text
