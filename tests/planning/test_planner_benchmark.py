import json
import subprocess
import sys

from flows import ROOT

BENCHMARKS = ROOT / "benchmarks"


def totals(*arguments):
    """The cases, the right flows, the valid ones, and those that are ok but wrong."""
    command = [sys.executable, BENCHMARKS / "planning.py", *arguments]
    _, cases, right, _, valid, wrong, *_ = subprocess.check_output(command, text=True).splitlines()[-1].split()
    return int(cases), int(right), int(valid), int(wrong)


def test_the_offline_planner_gets_the_desk_right_and_the_benchmark_resumes(workspace):
    kept = workspace / "answers.jsonl"
    assert totals(BENCHMARKS / "desk.jsonl", "--answers", kept) == (24, 24, 24, 0)
    first, *others = map(json.loads, kept.read_text().splitlines())
    first["steps"][0]["payload"]["key"] = "another"
    kept.write_text("".join(json.dumps(it) + "\n" for it in (first, *others[:10])))
    assert totals(BENCHMARKS / "desk.jsonl", "--answers", kept) == (24, 23, 24, 1)
