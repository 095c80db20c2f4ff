"""Thousands of rows, a server that refuses, rambles and hangs, and a process that is killed again and again."""

import json
import random
import re
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from fake_models import Answer, FakeModel

pytestmark = pytest.mark.slow

ROWS, AT_ONCE, BUDGET, KILLS = 5000, 16, 2000, (700, 1500, 3300)
SCRIPT = f"""
import sys
import pandas as pd
from urirepair_magic import Workbench

options = {{"timeout": 1, "input_cost_per_token": 0, "output_cost_per_token": 1 / 5}}
bench = Workbench(model="openai/fake", base_url=sys.argv[1], allow="llm://*", model_options=options)
bench = bench.with_options(budget=float(sys.argv[2]))
table = {{"t": pd.DataFrame({{"n": range({ROWS})}})}}
schema = {{"type": "object", "properties": {{"echo": {{"type": "integer"}}}}}}
payload = {{"table_from": "vars.t", "prompt": "Row {{n}}", "schema": schema}}
flow = [{{"id": "rows", "uri": "llm://host/table/command/map", "payload": payload, "catch": "continue"}}]
run = bench.repair(None, None, True, table) if bench.runs() else bench.run(flow, True, table, {AT_ONCE})
if "rows" in run.results:
    run.results["rows"].to_csv("out.csv")
print(run.problems[0].code)
"""


class Rough:
    """What it does depends only on the row and on how often that has been asked. Each reply costs one dollar."""

    def __init__(self):
        self.asked, self.paid, self.process, self.kills = Counter(), 0, None, list(KILLS)
        self._lock = threading.Lock()

    def __call__(self, body):
        row = int(re.match(r"Row (\d+)", body["messages"][0]["content"])[1])
        with self._lock:
            self.asked[row] += 1
            luck = random.Random(f"{row} {self.asked[row]}").random()
            if luck < 0.01:
                return Answer("Slow down", status=429, headers={"retry-after-ms": 10})
            if luck < 0.013:
                return Answer(hang=True) if luck < 0.012 else Answer("Oops", status=500)
            self.paid += 1
            if self.kills and self.paid >= self.kills[0]:
                self.kills.pop(0)
                self.process.kill()
        return ("No idea" if luck < 0.06 or row % 1000 == 999 else f'{{"echo":{row}}}').ljust(14)


def recorded():
    lines = [line for file in Path("recordings").glob("*.jsonl") for line in file.read_text().splitlines(True)[1:]]
    answers = (json.loads(line) for line in lines if line.endswith("\n"))
    return {json.loads(one["answer"])["echo"] for one in answers if "answer" in one}


def test_every_row_ends_with_its_own_answer_or_error_and_none_is_paid_for_twice():
    rough = Rough()
    with FakeModel(rough) as fake:

        def play(budget):
            known = {row: rough.asked[row] for row in recorded()}
            command = [sys.executable, "-c", SCRIPT, fake.openai_url, str(budget)]
            rough.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            said = rough.process.communicate(timeout=200)[0].strip()
            assert known == {row: rough.asked[row] for row in known}
            return said

        assert [play(BUDGET) for _ in range(3)] == ["", "", "limit"]
        assert BUDGET <= rough.paid <= BUDGET + 3 * AT_ONCE  # Each process had its own calls in flight.
        assert [play(1e6) for _ in range(2)] == ["", "step_failed"]
    table = pd.read_csv("out.csv")
    answered, failed = table[table.error.isna()], table[table.error.notna()]
    assert (list(table.n), list(answered.echo), failed.echo.isna().all()) == (list(range(ROWS)), list(answered.n), True)
    assert set(range(999, ROWS, 1000)) <= set(failed.n)
    assert len(failed) < 10
