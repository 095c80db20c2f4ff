"""How often a broken flow comes back exactly right. docs/benchmarks.md has the method and the figures.

python benchmarks/repair.py benchmarks/desk.jsonl                           # code alone
.ci/ollama python benchmarks/repair.py benchmarks/desk.jsonl --model smol360 --sample 12
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random

from breakages import LOSSY, NAMES, broken
from goals import calls, is_right, read_lines, route_of

from urirepair_magic import Workbench

TRIES = 3


@dataclass
class Result:
    right: bool
    wrong: bool
    """Reported as ok, and not right."""
    guessed: bool
    """Offered for approval, and not applied."""
    guessed_right: bool
    untouched: bool
    tokens: int
    seconds: float


def attempt(case, flow=None, **options):
    """Repair `flow` or, without one, plan the goal afresh. Both are dry runs, with the same number of tries."""
    with tempfile.TemporaryDirectory() as workspace:
        routes = [route_of(offered) for offered in case["routes"]]
        bench = Workbench(routes=routes, builtins=False, workspace=workspace, recording="off", **options)
        started = time.perf_counter()
        run = bench.repair(case["goal"], flow=flow, tries=TRIES).to_dict()
        seconds = time.perf_counter() - started
    if down := next((problem for problem in run["problems"] if problem["code"] == "model_unavailable"), None):
        sys.exit(f"\n{down['message']} {down['hint']}")
    # Code must restore every value exactly. A model that has to write one afresh is scored as a planner is.
    right = run["ok"] and (is_right if "model" in options else is_exact)(case, run["flow"]["steps"])
    tokens = run["usage"]["input_tokens"] + run["usage"]["output_tokens"]
    guessed = run["status"] == "needs_approval"
    guessed_right = guessed and is_exact(case, run["flow"]["steps"])
    return Result(right, run["ok"] and not right, guessed, guessed_right, len(run["attempts"]) == 1, tokens, seconds)


def is_exact(case, steps):
    fields = {offered["uri"]: offered["inputSchema"].get("properties", {}) for offered in case["routes"]}
    got, want = calls(steps, fields), calls(case["gold"], fields)
    return len(got) == len(want) and all(got.count(expected) == want.count(expected) for expected in want)


def by_code(case, flow):
    """A planner that only repeats the flow ends the loop, which leaves what code has done."""
    return attempt(case, flow, planner=lambda request: request.previous)


def table(heading, rows):
    print(f"\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def share(count, total):
    return f"{count} ({count / total:.1%})"


def grouped(trials, detail):
    groups = defaultdict(list)
    for name, *results in sorted(trials, key=lambda it: NAMES.index(it[0])):
        groups[name if detail else name.partition(":")[0]].append(results)
    lossless = [results for name, *results in trials if name not in LOSSY]
    return {
        **groups,
        **({"all that lost nothing": lossless} if lossless else {}),
        "all": [trial[1:] for trial in trials],
    }


def report_code(trials, detail):
    rows = []
    for kind, members in grouped(trials, detail).items():
        results, total = [member[0] for member in members], len(members)
        unseen = sum(result.wrong and result.untouched for result in results)
        right, wrong = sum(result.right for result in results), sum(result.wrong for result in results)
        guessed, guessed_right = (
            sum(result.guessed for result in results),
            sum(result.guessed_right for result in results),
        )
        rows.append([kind, total, share(right, total), share(wrong, total), unseen, guessed, guessed_right])
    heading = ["Breakage", "Flows", "Right, unasked", "Valid but wrong", "Of those, passed the check as broken"]
    table([*heading, "Offered as a guess", "Of those, right"], rows)
    seconds = sorted(trial[1].seconds for trial in trials)
    print(f"\nA repair took {1000 * seconds[len(seconds) // 2]:.0f} ms (median), and at most {seconds[-1]:.2f} s.")


def report_model(trials, detail):
    rows = []
    for kind, members in grouped(trials, detail).items():
        row = [kind, len(members)]
        for results in zip(*members, strict=True):
            row += [sum(result.right for result in results), sum(result.wrong for result in results)]
            row += [round(sum(result.tokens for result in results) / len(results))]
        rows.append(row)
    ways = ("Repair", "Plan again")
    table(
        ["Breakage", "Flows", *(f"{way}: {measure}" for way in ways for measure in ("right", "wrong", "tokens"))], rows
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, nargs="+", help="JSON Lines files of cases")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=int, help="use only this many cases, picked by the seed")
    parser.add_argument("--model", help="also repair with this model what code could not, and plan it again")
    parser.add_argument("--base-url")
    parser.add_argument("--detail", action="store_true", help="a row for each breakage, not for each kind")
    parser.add_argument("--misses", type=Path, help="write the flows that code did not restore to this file")
    arguments = parser.parse_args()
    os.environ["LLM_MODEL"] = ""
    model = {"model": arguments.model, "base_url": arguments.base_url}
    given = [line for path in arguments.cases for line in read_lines(path) if line["gold"]]
    cases = [
        value for value in given if (result := by_code(value, {"steps": value["gold"]})).right and result.untouched
    ]
    if not cases:
        sys.exit("No case has a gold flow that passes the check.")
    print(f"{len(cases)} of {len(given)} gold flows pass the check, and can be broken.")
    cases = Random(arguments.seed).sample(cases, min(arguments.sample or len(cases), len(cases)))
    coded, modelled, misses = [], [], []
    for done, case in enumerate(cases, 1):
        afresh = attempt(case, **model) if arguments.model else None
        for name in NAMES:
            if flow := broken(case, name, Random(f"{arguments.seed} {case['id']} {name}")):
                coded.append((name, result := by_code(case, flow)))
                if not (result.right or result.guessed_right):
                    misses.append({"id": case["id"], "breakage": name, "valid": result.wrong, "flow": flow})
                if afresh:
                    modelled.append((name, result if result.right else attempt(case, flow, **model), afresh))
        print(f"\r{done}/{len(cases)} cases, {len(coded)} broken flows", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    if arguments.misses:
        arguments.misses.write_text("".join(f"{json.dumps(miss)}\n" for miss in misses), encoding="utf-8")
    report_code(coded, arguments.detail)
    if modelled:
        report_model(modelled, arguments.detail)


if __name__ == "__main__":
    main()
