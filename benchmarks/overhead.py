"""What the machinery costs, beside its peers, in one run: `make bench`."""

import contextlib
import gc
import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import TypedDict

from urirepair_magic import Route, Workbench, route

ADD = "bench://host/number/query/add"
STEPS = 1000


@route(ADD)
def add(n: int) -> dict:
    return {"n": n + 1}


def fastest(*works, rounds=7):
    """Each work's least time. They take turns, so that a busy spell on the machine meets them all."""
    times = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            gc.collect()
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [min(seconds) for seconds in times]


def peak_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def chain(count):
    payloads = ["{n: 0}", *(f"{{n_from: s{n}.result.value.n}}" for n in range(count - 1))]
    return "steps:\n" + "".join(f"  - id: s{n}\n    uri: {ADD}\n    payload: {it}\n" for n, it in enumerate(payloads))


def ours(flow, routes=(add,), variables=None, jobs=1):
    def work():
        run = Workbench(routes=routes).run(flow, execute=True, variables=variables, jobs=jobs)
        assert run.status == "done", run.problems

    return work


def langgraph():
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        n: int

    graph = StateGraph(State)
    for n in range(STEPS):
        graph.add_node(f"s{n}", lambda state: add(state["n"]))
        graph.add_edge(f"s{n - 1}" if n else START, f"s{n}")
    assert graph.compile().invoke({"n": 0}, {"recursion_limit": STEPS + 1}) == {"n": STEPS}


def urirun():
    from urirun_flow import Flow
    from urirun_flow.run import run_flow

    python = {"type": "python", "module": "__main__", "export": "add"}
    binding = {"kind": "local-function", "adapter": "local-function", "python": python}
    Path("registry.json").write_text(json.dumps({"version": "urirun.bindings.v2", "bindings": {ADD: binding}}))
    flow = Flow.from_yaml(f"registry: registry.json\n{chain(STEPS)}")
    results = run_flow(flow, Path.cwd(), execute=True, allow=["*"])
    assert results[f"s{STEPS - 1}"]["result"]["value"] == {"n": STEPS}


def steps():
    own, *peers = (seconds / STEPS * 1e6 for seconds in fastest(ours(chain(STEPS)), langgraph, urirun))
    yield f"Each step of a {STEPS:,}-step chain", f"{own:.0f} µs"
    for name, peer in zip(("LangGraph, build and invoke", "urirun, in process"), peers, strict=True):
        yield f"  {name}", f"{peer:.0f} µs (ours is {own / peer:.2f} of it)"


def loading():
    def load(name):
        code = "import time, IPython; shell = IPython.InteractiveShell.instance(); start = time.perf_counter()\n"
        code += f"shell.run_line_magic('load_ext', {name!r}); print(time.perf_counter() - start)"
        return float(subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1])

    own, peer = map(min, zip(*[(load("urirepair_magic"), load("sql")) for _ in range(5)], strict=True))
    yield "%load_ext", f"{own * 1000:.0f} ms"
    yield "  JupySQL", f"{peer * 1000:.0f} ms (ours is {own / peer:.3f} of it)"


TIMER = f"""
%load_ext urirepair_magic
import time
from urirepair_magic import route

@route({ADD!r})
def add(n: int) -> dict:
    return {{"n": n + 1}}

starts, times = [time.perf_counter()], []
get_ipython().events.register("pre_run_cell", lambda _: starts.append(time.perf_counter()))
get_ipython().events.register("post_run_cell", lambda _: times.append(time.perf_counter() - starts[-1]))
"""


def warm_cell():
    from jupyter_client.manager import run_kernel

    def run(code, **options):
        # With `allow_stdin`, the kernel takes this for a person, who gets buttons.
        answer = kernel.execute_interactive(code, output_hook=lambda message: None, allow_stdin=True, **options)
        reply = answer["content"]
        assert reply["status"] == "ok", reply
        return reply

    with run_kernel(stderr=subprocess.DEVNULL) as kernel:
        run(TIMER)
        for label, line in (("executed", "%%flow --execute"), ("checked, with its Run button", "%%flow")):
            for _ in range(31):
                run(f"{line}\n{chain(10)}")
            shown = run("", user_expressions={"times": "times[-30:]"})["user_expressions"]["times"]
            median = statistics.median(json.loads(shown["data"]["text/plain"]))
            yield f"A warm ten-step cell, {label}", f"{median * 1000:.0f} ms"


def analysis(count):
    """Queries of a notebook's table, each with its chart."""
    sql = "SELECT region, sum(revenue) AS total FROM sales WHERE revenue > %d GROUP BY region"
    return "steps:\n" + "".join(
        f"  - id: q{n}\n    uri: table://host/sql/query/run\n    payload:\n      sales_from: vars.sales\n"
        f"      sql: {sql % n}\n"
        f"  - uri: plot://host/chart/query/draw\n    payload: {{table_from: q{n}.result, x: region, y: total}}\n"
        for n in range(count // 2)
    )


def live_check():
    """From the editor's question to its answer, in a real kernel. Each question has a new text, as in typing."""
    from jupyter_client.manager import run_kernel

    def ask(source):
        question = {"comm_id": "urirepair_magic.editor", "data": {"check": source}}
        start = time.perf_counter()
        kernel.shell_channel.send(kernel.session.msg("comm_msg", question))
        while (message := kernel.get_iopub_msg(timeout=60))["msg_type"] != "comm_msg":
            pass
        return time.perf_counter() - start, message["content"]["data"]["problems"]

    tables = analysis(50)
    cells = {
        "a chain": (chain(50), 0),
        "a chain, with a wrong URI": (chain(50).replace("query/add", "query/ad", 1), 1),
        "a chain, half typed": (chain(50) + "  - uri: a\n    payload: {n", 1),
        "queries and charts": (tables, 0),
        "the same, with two typos": (tables.replace("run", "rnu", 1).replace("revenue > 24", "revnue > 24"), 2),
    }
    with run_kernel(stderr=subprocess.DEVNULL) as kernel:
        sales = "import pandas as pd; sales = pd.DataFrame({'region': 'north', 'revenue': range(10**6)})"
        kernel.execute_interactive(TIMER + sales, output_hook=lambda message: None)
        for label, (flow, expected) in cells.items():
            answers = [ask(f"%%flow\n{flow}".replace("> 0 ", f"> 0.{n} ") + f" # {n}") for n in range(21)]
            assert all(len(problems) == expected for _, problems in answers), answers[-1]
            first, median = answers[0][0], statistics.median(seconds for seconds, _ in answers[1:])
            yield f"Live check of 50 steps: {label}", f"{median * 1000:.0f} ms, and {first * 1000:.0f} ms at first"


def growth():
    each = {"uri": ADD, "for_each": "vars.ns", "payload": {"n_from": "item"}}

    def with_routes(count):
        routes = [add, *(Route(f"bench://host/other/query/n{n}", add) for n in range(count))]
        return ours(chain(10), routes)

    def with_notes(count):
        folder = Path(f"notes-{count}")
        folder.mkdir()
        (folder / "notes.json").write_text(json.dumps({f"note {n}": "some text" for n in range(count)}))
        put = {"uri": "note://host/store/command/put", "payload": {"key": "k", "value": "v"}}
        return lambda: Workbench(workspace=folder).run(put, execute=True)

    makers = {
        "steps (10,000)": lambda count: ours(chain(count)),
        "items (10,000)": lambda count: ours(each, variables={"ns": range(count)}),
        "routes (10,000)": with_routes,
        "notes in the store (100,000)": lambda count: with_notes(count * 10),
    }
    for name, make in makers.items():
        small, large = make(1000), make(10_000)
        short, long = fastest(small, large, rounds=5)
        memory = peak_memory(large) / peak_memory(small)
        yield f"Ten times the {name}", f"{long / short:.1f} times the time, {memory:.1f} times the memory"


def repair_growth():
    """A planner renames, reorders and rewords every finished command, and mends the last."""
    refusal = {"ok": False, "error": "The text is empty."}
    send = Route("bench://host/mail/command/send", lambda to, text: None if text else refusal)

    def with_commands(count):
        start = [
            {"id": f"s{n}", "uri": send.uri, "payload": {"to": n, "text": "old" * (n < count - 1)}}
            for n in range(count)
        ]
        plan = [{"id": f"t{n}", "uri": send.uri, "payload": {"to": n, "text": "new"}} for n in reversed(range(count))]
        return start, plan

    def with_queries(count):
        last = f"  - {{uri: {send.uri}, payload: {{to: 0, text: %s}}}}\n"
        return chain(count) + last % "''", chain(count) + last % "new"

    def seconds(start, plan):
        bench = Workbench(routes=[add, send], allow="*", planner=lambda request: plan)
        failed = bench.run(start, execute=True)
        gc.collect()
        started = time.perf_counter()
        assert bench.repair(flow=failed, execute=True).status == "done"
        return time.perf_counter() - started

    for name, make, count in (("reworded commands", with_commands, 250), ("reused queries", with_queries, 10_000)):
        short, long = (min(seconds(*make(size)) for _ in range(5)) for size in (count // 10, count - 1))
        yield f"Ten times the {name} in a repair ({count:,})", f"{long / short:.1f} times the time"


def large_table():
    import pandas as pd

    def keep(table: pd.DataFrame) -> pd.DataFrame:
        return table

    uri, table = "bench://host/table/query/keep", pd.DataFrame({"a": range(10**7), "b": 1.5})
    flow = [{"id": f"s{n}", "uri": uri, "payload": {"table_from": f"s{n - 1}" if n else "vars.t"}} for n in range(3)]
    [taken] = fastest(ours(flow, [Route(uri, keep)], {"t": table}))
    yield "Ten million rows through three steps", f"{taken * 1000:.0f} ms"


def title_edit():
    import experiment

    table = experiment.readings()
    table.to_parquet("readings.parquet")
    cached, uncached, joblib = experiment.ours(cache=True), experiment.ours(cache=False), experiment.joblib()
    tools = {"joblib.Memory": joblib, "Hamilton": experiment.hamilton(), "Plain functions": experiment.plain}
    for place, data in (("a variable", table), ("a file", "readings.parquet")):
        own, *peers = fastest(*(experiment.retitled(run, data) for run in (cached, *tools.values())), rounds=5)
        yield f"A new title, with a million rows in {place}", f"{own * 1000:.0f} ms"
        for name, peer in zip(tools, peers, strict=True):
            yield f"  {name}", f"{peer * 1000:,.0f} ms (ours is {own / peer:.3f} of it)"
    folders = {cached: ".urirepair/cache", uncached: ".urirepair/cache", joblib: "joblib"}
    own, *peers = fastest(*(experiment.cold(run, table, folder) for run, folder in folders.items()), rounds=5)
    yield "The same experiment, with an empty cache", f"{own * 1000:,.0f} ms"
    for name, peer in zip(("With the cache off", "joblib.Memory"), peers, strict=True):
        yield f"  {name}", f"{peer * 1000:,.0f} ms (ours is {own / peer:.2f} of it)"


def table_goal():
    import numpy as np
    import pandas as pd

    random, rows = np.random.default_rng(0), 10**6
    orders = pd.DataFrame(
        {
            "code": [f"order-{number}" for number in range(rows)],
            "customer": random.choice([f"Firm {number}" for number in range(50_000)], rows),
            "region": random.choice(["North", "South", "East", "West"], rows),
            "product": random.choice([f"Part {number}" for number in range(300)], rows),
            "revenue": random.random(rows),
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=rows), "D"),
        }
    )

    def plan():
        run = Workbench().repair("chart the total revenue per month in the north", variables={"orders": orders})
        assert "region = 'North'" in run.flow["steps"][0]["payload"]["sql"]

    own, peer = fastest(plan, orders.nunique)
    yield "Planning and checking a goal about a million rows", f"{own * 1000:.0f} ms"
    yield "  pandas' nunique of that table", f"{peer * 1000:.0f} ms (ours is {own / peer:.2f} of it)"


def overlap():
    wait = Route("bench://host/clock/query/wait", lambda n: time.sleep(0.05))
    each = {"uri": wait.uri, "for_each": "vars.ns", "payload": {"n_from": "item"}}
    alone, together = fastest(*(ours(each, [wait], {"ns": range(200)}, jobs) for jobs in (1, 16)), rounds=2)
    yield "200 items that wait 50 ms, with --jobs 16", f"{alone / together:.1f} times faster than with one"


if __name__ == "__main__":
    measures = [steps, loading, warm_cell, live_check, growth, repair_growth]
    measures += [large_table, title_edit, table_goal, overlap]
    print(f"Python {platform.python_version()} on {platform.machine()}")
    with tempfile.TemporaryDirectory() as workspace, contextlib.chdir(workspace):
        for measure in measures:
            for label, figure in measure() if measure.__name__ in sys.argv[1:] or not sys.argv[1:] else ():
                print(f"{label:<58}{figure}", flush=True)
