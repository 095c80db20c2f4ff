"""The lessons as they are committed. `pytest --nbval notebooks` runs them all."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest

from flows import ROOT, statuses
from urirepair_magic import Workbench

LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def code_cells(lesson):
    return [it for it in nbformat.read(lesson, 4).cells if it.cell_type == "code"]


def cards(lesson):
    outputs = [it.get("data", {}) for cell in code_cells(lesson) for it in cell.outputs]
    return [it["text/html"] for it in outputs if "flow-card" in it.get("text/html", "")]


def copy_of(lesson):
    """The lessons' folder as a clone has it, with no other lesson."""
    others = [other.name for other in LESSONS if other != lesson]
    ignore = shutil.ignore_patterns(*others, ".urirepair", "notes.json")
    return Path(shutil.copytree(ROOT / "notebooks", "notebooks", ignore=ignore)).resolve()


def nbval():
    return subprocess.run([sys.executable, "-m", "pytest", "--nbval", "notebooks"], capture_output=True, text=True)


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda it: it.stem)
def test_nbval_compares_every_cell(lesson):
    cells = code_cells(lesson)
    assert [it.execution_count for it in cells] == list(range(1, len(cells) + 1))
    assert not re.search(r"nbval[-_](ignore|skip)|PYTEST_VALIDATE", lesson.read_text(encoding="utf-8"), re.IGNORECASE)


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda it: it.stem)
def test_links_between_lessons_lead_somewhere(lesson):
    text = "\n".join(it.source for it in nbformat.read(lesson, 4).cells if it.cell_type == "markdown")
    assert [it for it in re.findall(r"\]\(([^):#]+)[)#]", text) if not (lesson.parent / it).exists()] == []


def test_the_model_lesson_replays_real_calls():
    """If a recording went stale, the offline planner would answer, and nbval would not mind once rebuilt."""
    planned = [it for it in cards(ROOT / "notebooks/03-planning-with-a-model.ipynb") if " by " in it]
    assert len(planned) >= 2
    for card in planned:
        assert "by smol360, replayed from a recording" in card
        assert "Prompt and reply" in card


def test_nbval_passes_a_lesson_until_a_result_changes(monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "a-model-that-the-lessons-must-not-ask")
    folder = copy_of(LESSONS[0])
    notebook = nbformat.read(folder / LESSONS[0].name, 4)
    (cell,) = [it for it in notebook.cells if it.source == "%repair --execute"]
    for data in (it.data for it in cell.outputs if "text/html" in it.data):
        data["text/html"] = data["text/html"].replace('fc-text">Hello<', 'fc-text">Goodbye<')
    nbformat.write(notebook, folder / LESSONS[0].name)
    report = nbval()
    assert "mismatch 'text/html'" in report.stdout
    assert f"1 failed, {len(code_cells(LESSONS[0])) - 1} passed" in report.stdout


def test_the_experiment_passes_nbval_cold_and_warm_and_takes_other_inputs():
    lesson = ROOT / "notebooks/10-experiments.ipynb"
    folder = copy_of(lesson)
    bench = Workbench(workspace=folder / "selection")
    for status in ("done", "reused"):
        assert nbval().returncode == 0
        assert statuses(bench.runs()[-4])["fit"] == status
    papermill.execute_notebook(folder / lesson.name, None, {"seed": 7, "floor": 0.5}, cwd=folder, progress_bar=False)
    first, other = bench.runs()[0], bench.runs()[-4]
    assert (other.inputs, statuses(other)["keep"]) == ({"seed": 7, "floor": 0.5}, "done")
    assert other.results["fit"] != first.results["fit"]


def test_binder_opens_the_first_lesson():
    layout = json.loads((ROOT / "binder/workspace.json").read_text())["data"]
    opened = layout[layout["layout-restorer:data"]["main"]["current"]]["data"]["path"]
    assert ROOT / opened == LESSONS[0]
