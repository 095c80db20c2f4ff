"""Notebook-like code for the cache's tests, and what a run with the cache did."""

import subprocess
import sys

from flows import LOOK, step
from urirepair_magic import Route, Workbench

READ, SQL, PLOT = "table://host/file/query/read", "table://host/sql/query/run", "plot://host/chart/query/draw"
FAIL = "data://host/thing/query/fail"
PRELUDE = """
import functools, glob, os, random, sqlite3, time
from dataclasses import dataclass
from pathlib import Path
import duckdb, numpy as np, pandas as pd, polars as pl

def save(path, n):
    Path(path).parent.mkdir(exist_ok=True)
    pd.DataFrame({"n": [n]}).to_parquet(path)
"""


def ran(run):
    """The steps that were sent, each with the number of its calls."""
    assert run.status == "done", run.problems
    counts = {
        record.id: record.items.get("done", 0) if record.items else int(record.status == "done")
        for record in run.attempts[-1].steps
    }
    return {name: count for name, count in counts.items() if count}


def why(run):
    return {record.id: record.cache for record in run.attempts[-1].steps}


class Cells:
    """A namespace whose function `look` is a route."""

    def __init__(self, code, **settings):
        self.names, self.settings = {"__name__": "__main__"}, settings
        self.type(code)

    def type(self, code):
        exec(compile(code, "<cell>", "exec"), self.names)

    def run(self, steps=None, *, cache=True, **payload):
        return self._bench(cache=cache).run(steps or step("a", LOOK, payload), True, self._variables())

    def fail_after(self, **payload):
        """Run `look`, and then a step that always fails."""
        steps = [step("a", LOOK, payload), step("z", FAIL)]
        self.failed = self._bench().run(steps, True, self._variables())
        return self.failed

    def repair(self):
        self.failed = self._bench().repair(flow=self.failed, execute=True, variables=self._variables())
        return self.failed

    def _bench(self, **settings):
        routes = [Route(LOOK, self.names["look"]), Route(FAIL, lambda: 1 / 0)]
        return Workbench(routes=routes, **settings, **self.settings)

    def _variables(self):
        return {name: value for name, value in self.names.items() if not name.startswith("_")}


def python(code, **options):
    """A new process in the workspace."""
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, **options)
