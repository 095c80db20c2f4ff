"""What the magics do: read the line, call the engine, show the run."""

import atexit
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError as OneLineError

from urirepair_magic.core.document.problem import Problem, UsageError
from urirepair_magic.core.execution.cache.offer import offer
from urirepair_magic.core.pack import Review
from urirepair_magic.core.records.figures import sharing_drawings
from urirepair_magic.core.records.progress import Listener
from urirepair_magic.core.records.run import Run
from urirepair_magic.core.records.values import NotKept, sole_value
from urirepair_magic.core.routes.marks import routes_in
from urirepair_magic.core.routes.outcome import missing_extra
from urirepair_magic.core.settings import Settings
from urirepair_magic.frontends.card.answer import with_saved_notes
from urirepair_magic.frontends.card.comparison import run_table, step_table
from urirepair_magic.frontends.card.lists import route_json, route_list
from urirepair_magic.frontends.card.text import headline, printable
from urirepair_magic.frontends.commands import Command, NothingToRepair
from urirepair_magic.frontends.editor.cell import FlowCell, Origin, flow_cell
from urirepair_magic.frontends.magics import controls
from urirepair_magic.frontends.magics.controls import RUN, Action, Superseded, WentOnElsewhere
from urirepair_magic.frontends.magics.display import show
from urirepair_magic.frontends.magics.front_end import forget_last_traceback, running_cell, skip_echo
from urirepair_magic.frontends.magics.progress import live_progress
from urirepair_magic.frontends.options import Options, read_line
from urirepair_magic.workbench.engine import Engine
from urirepair_magic.workbench.notebook_tables import NotebookTables

_ONLY_FLOWS = "%repair mends flows, and not Python cells."
_UNSEEN = Problem(
    code="unseen", message="Nothing was sent, as this kernel had not shown this plan. It may be another notebook's."
)


class FlowError(Exception):
    """Stops Run All and nbval in one line. The card above it has the details."""

    def _render_traceback_(self) -> list[str]:
        return [f"FlowError: {self}"]


class _UnseenPlan(Exception):
    """A bare approval met a plan that this kernel has not shown. It is shown, and waits."""

    def __init__(self, run: Run) -> None:
        self.run = replace(run, warnings=[*run.warnings, _UNSEEN])


class Notebook:
    def __init__(
        self, shell: Any, settings: Callable[[], dict[str, Any]], has_python_failed: Callable[[], bool]
    ) -> None:
        self._shell, self._settings = shell, settings
        # Jupyter Server tells a kernel its notebook in the first, and VS Code in the second.
        notebook = os.environ.get("JPY_SESSION_NAME") or shell.user_ns.get("__vsc_ipynb_file__")
        self._engine = Engine(Settings(), notebook=Path(notebook).name if notebook else None)
        self._has_python_failed = has_python_failed
        self._shown_plans: set[tuple[str, str]] = set()
        """The plans that this kernel has shown, each as its run's id and its own name."""
        self._tables = NotebookTables(shell.user_ns)
        self._unseen_output = 0
        atexit.register(self._engine.connections.close)

    def engine(self) -> Engine:
        """The engine as `%config` and the notebook's marked functions are now."""
        engine = self._engine.with_defaults(**self._settings())
        given = list(engine.settings.routes)
        taken = {route.uri for route in given}
        found = [route for route in routes_in(self._shell.user_ns) if route.uri not in taken]
        return engine.with_defaults(routes=[*given, *found])

    @sharing_drawings()
    def flow(self, line: str, cell: str | None) -> Run | None:
        with _in_one_line():
            options = read_line(line, "run")
            if options.workflow:
                flow = self.command(options).workflow(options.workflow)
                flags = " --execute" * options.execute + " --var input={}" * ("vars.input" in flow)
                self._shell.set_next_input(f"%%flow{flags}\n{flow}")
                return None
            if options.run or options.insert:
                return self._reopen(options)
            if cell is not None and (options.text or not cell.strip()):
                raise UsageError("%%flow takes a YAML flow, on the lines below it. For a goal, use %repair GOAL.")
            if cell is None and not options.text:
                raise UsageError("%flow takes a file. For a flow in the cell, start the cell with %%flow.")
            with live_progress() as progress:
                run = self.command(options, progress).run(Path(options.text).expanduser() if cell is None else cell)
        run.live.origin = None if cell is None else _origin(line, cell)
        return self._shown(run, options, returned=cell is None)

    @sharing_drawings()
    def repair(self, line: str, cell: str | None) -> Run | None:
        with _in_one_line():
            options = read_line(line, "repair")
            goal = "\n".join(filter(None, [options.text, (cell or "").strip()]))
            if cell is not None and not goal:
                raise UsageError("%%repair takes a goal, on the lines below it. To continue a run, use %repair.")
            try:
                with live_progress() as progress:
                    run = self.command(options, progress).repair(goal, self._unnamed_run)
            except _UnseenPlan as unseen:
                return self._shown(unseen.run, options, returned=cell is None, is_reopened=True)
            except NothingToRepair as news:
                print(f"{news} {_ONLY_FLOWS}" if self._has_python_failed() else news)
                self.bind(news.run, options)
                return self._quietly(news.run)
        return self._shown(run, options, returned=cell is None)

    @sharing_drawings()
    def ask(self, line: str, cell: str | None) -> Any:
        with _in_one_line():
            options = read_line(line, "ask")
            question = "\n".join(filter(None, [options.text, (cell or "").strip()]))
            try:
                with live_progress() as progress:
                    running = running_cell()
                    run = self.command(options, progress).ask(
                        question, self._unnamed_run, self._tables, running.id, running.execution
                    )
            except _UnseenPlan as unseen:
                return self._shown(unseen.run, options, returned=False, is_reopened=True)
            if isinstance(run.answer, NotKept):
                raise UsageError(f"That run is done, and its answer is gone. {run.answer.why} Ask again: {run.goal}")
        source, call = self._running_source(), rf"%ask[ \t]+{re.escape(line)}\s*"
        if not run.ok and (assigned := re.search(rf"^(\w+) *= *{call}$", source, re.MULTILINE)):
            run.live.answer_name = assigned[1]
        self._shown(run, options, returned=False)
        answer = sole_value(run.answer)
        if answer is not None and (cell is not None or re.search(rf"^ *{call}(^#.*\s*)*\Z", source, re.MULTILINE)):
            skip_echo(self._shell, answer)  # The card has just shown it.
        return answer

    def evaluate(self, line: str, cell: str | None) -> Any:
        from urirepair_magic.frontends.card.evaluation_text import failure
        from urirepair_magic.frontends.magics.evaluating import show_evaluation

        with _in_one_line():
            options = read_line(line, "evaluate")
            if bool(options.text) == bool((cell or "").strip()):
                raise UsageError("%%evaluate takes cases and arms, on the lines below it. %evaluate takes their file.")
            with live_progress() as progress:
                report = self.command(options, progress).evaluate(
                    Path(options.text).expanduser() if options.text else cell or ""
                )
        if options.out:
            self._shell.user_ns[options.out] = report
        if options.json:
            print(json.dumps(report.to_dict(), indent=2, ensure_ascii=False))
        else:
            show_evaluation(report, options.at_least)
        if (why := failure(report, options.at_least)) and (report.status == "interrupted" or not options.no_raise):
            raise FlowError(printable(why))
        if cell is not None:
            return None
        skip_echo(self._shell, report)
        return report

    def routes(self, line: str) -> None:
        with _in_one_line():
            options = read_line(line, "routes")
            routes = self.command(options).engine.wiring().search(options.text)
        print(json.dumps([route_json(route) for route in routes], indent=2) if options.json else route_list(routes))

    def runs(self, line: str) -> Any:
        with _in_one_line():
            options = read_line(line, "runs")
            command = self.command(options)
            if options.prune is not None:
                print(command.prune(options.prune)[1])
                return None
            if is_one := command.engine.store.has(options.text):
                runs = [command.engine.store.load(options.text)]
            else:
                words = options.text.lower().split()
                runs = [run for run in command.engine.finder.saved() if all(word in run.goal.lower() for word in words)]
            if options.json:
                print(json.dumps([run.to_dict() for run in runs], indent=2, ensure_ascii=False))
                return None
            if find_spec("pandas") is None:
                raise UsageError(missing_extra("data").with_hint)
        return step_table(runs[0]) if is_one else run_table(runs)

    def check(self, source: str) -> dict[str, Any]:
        """The live check. It has no cell to show an error in, so a fault in the settings waits until one is run."""
        from urirepair_magic.frontends.editor.report import NOTHING_TO_SAY, report

        try:
            return report(source, self.engine(), self._shell.user_ns)
        except UsageError:
            return NOTHING_TO_SAY

    def command(self, options: Options, progress: Listener | None = None) -> Command:
        return Command(self.engine().with_choices(progress=progress), options, self._shell.user_ns)

    def bind(self, run: Run, options: Options) -> None:
        """A run that goes on is bound again to the name that it had, and its answer to the name that waits for it."""
        if name := options.out or run.live.out:
            self._shell.user_ns[name] = run
            run.live.out = name
        self._tables.note_answer(run)
        if run.status == "done" and run.live.answer_name:
            self._shell.user_ns[run.live.answer_name], run.live.answer_name = sole_value(run.answer), None

    def note_shown(self, run: Run) -> None:
        if not run.ok or run.effects:
            self._shown_plans.add((run.id, run.plan_name))

    def _unnamed_run(self, command: Command) -> Run:
        """The run that a bare `%repair` means. One that this kernel has not made may be anyone's."""
        runs, notebook = command.engine.finder, self._engine.notebook
        run = runs.latest() if runs.own_latest else runs.of_notebook(notebook)
        if run.status == "done" or (run.id, run.plan_name) in self._shown_plans:
            return run
        if command.consent and (run.takes_approval or run.effects):
            raise _UnseenPlan(run)
        if not (command.consent or runs.own_latest):
            is_anothers = notebook is not None and run.flags.notebook not in (None, notebook)
            if is_anothers or self._has_python_failed():
                whose = f"of {run.flags.notebook}" if is_anothers else "from an earlier kernel"
                about = f" ({run.goal:.80})" if run.goal else ""
                raise UsageError(
                    f"Nothing was run, as this kernel has no unfinished flow. {_ONLY_FLOWS} "
                    f"To go on with the run {whose}{about}, run %repair --run {run.id}"
                )
        return run

    def _running_source(self) -> str:
        running = self._shell.displayhook.exec_result
        return str(running.info.raw_cell) if running else ""

    def _reopen(self, options: Options) -> Run | None:
        run = self.command(options).engine.finder.find(options.run)
        if options.insert:
            from urirepair_magic.frontends.editor.rewriting import cell_text

            self._shell.set_next_input(cell_text(run, execute=True, repeats=bool(options.run)))
            return None
        return self._shown(run, replace(options, no_raise=True), returned=True, is_reopened=True)

    def _shown(self, run: Run, options: Options, *, returned: bool, is_reopened: bool = False) -> Run | None:
        self.bind(run, options)
        self.note_shown(run)
        run.live.flags.append(options.typed)
        if not is_reopened:
            controls.supersede()
        was_interrupted = run.status == "interrupted" and not is_reopened
        has_failed = not (run.ok or options.no_raise)
        if options.json:
            print(json.dumps(run.to_dict(), indent=2, ensure_ascii=False))
        else:
            tip = None if options.run else self._cache_offer(run)
            show(with_saved_notes(run), _Buttons(self, options, is_reopened), tip, raises=was_interrupted or has_failed)
        if was_interrupted:
            raise FlowError(f"{headline(run)}. Its card gives the line that goes on from here.")
        if has_failed:
            first = run.problems[0].message.partition("\n")[0] if run.problems else ""
            # With the handler's own frames beneath it, %debug lands in the user's function.
            frames = run.exception.__traceback__ if run.exception else None
            forget_last_traceback(self._shell)
            raise FlowError(printable(f"{headline(run)}: {first:.300}")).with_traceback(frames)
        return self._quietly(run) if returned else None

    def _cache_offer(self, run: Run) -> str | None:
        engine = self.engine()
        is_on = run.flags.cache or engine.settings.cache
        return None if is_on else offer(run, engine.store, lambda: engine.wiring().space())

    def _quietly(self, run: Run) -> Run:
        """`run = %repair …` gets the run. As a cell's last value, it is not shown again below its card."""
        self._shell.display_formatter.ipython_display_formatter.for_type(Run, self._echo)
        self._just_shown = run, self._shell.displayhook.exec_result  # Under nbval, cells have no count of their own.
        return run

    def _echo(self, run: Run) -> None:
        if self._just_shown != (run, self._shell.displayhook.exec_result):
            show(with_saved_notes(run), None)
            return
        # `_` holds it. IPython's `Out` would keep the results of every run, under numbers that it never showed.
        for cache in (self._shell.user_ns, self._shell.user_ns_hidden):
            cache.pop(f"_{self._unseen_output}", None)
        self._shell.history_manager.output_hist.pop(self._unseen_output, None)
        self._unseen_output = self._shell.displayhook.prompt_count


@dataclass
class _Buttons:
    """The card's actions. They act on the latest run only, so that an old card can run nothing."""

    notebook: Notebook
    options: Options
    is_reopened: bool

    @property
    def review(self) -> Review | None:
        return self.notebook.engine().review

    def press(self, action: Action, run: Run, progress: Listener) -> Run:
        is_fresh = action is RUN and "fresh" in self.options.settings  # The dry run has not used it yet.
        options = Options(out=self.options.out, save=self.options.save, settings={"fresh": is_fresh})
        command = self.notebook.command(options, progress)
        latest = command.engine.finder.find(run.id if self.is_reopened else None)
        if latest.id != run.id:
            raise Superseded
        if latest.revision != run.revision:
            self.notebook.note_shown(latest)
            raise WentOnElsewhere(latest)
        continued = action.call(command, run)
        self.notebook.bind(continued, options)
        self.notebook.note_shown(continued)
        return continued


def _origin(line: str, body: str) -> Origin:
    """The cell as it was typed. A magic that Python code calls has none of its own."""
    running = running_cell()
    cell = flow_cell(running.source)
    if cell and cell.body.strip() == body.strip():
        return Origin(cell, running.source, running.id)
    return Origin(FlowCell("%%flow", f" {line}".rstrip(), body), running.source, None)


@contextmanager
def _in_one_line() -> Iterator[None]:
    """IPython shows its own UsageError, and no subclass of it, without a traceback."""
    try:
        yield
    except UsageError as error:
        raise OneLineError(printable(str(error))) from None
