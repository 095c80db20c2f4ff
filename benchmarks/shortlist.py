"""How often a shortlist from one large action space holds a goal's route, and how long it takes to make.

python benchmarks/shortlist.py CASES CATALOG RENAMES
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from goals import read_lines, route_of

from urirepair_magic import Workbench

SIZE = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, help="a JSON Lines file of cases; those with one gold step count")
    parser.add_argument("catalog", type=Path, help="every route, one a line")
    parser.add_argument("renames", type=Path, help="lines of {id, uris}: a case's URIs that differ in the catalog")
    arguments = parser.parse_args()
    renames = {line["id"]: line["uris"] for line in read_lines(arguments.renames)}
    routes = [route_of(entry) for entry in read_lines(arguments.catalog)]
    hits, milliseconds = defaultdict(list), []
    with tempfile.TemporaryDirectory() as workspace:
        bench = Workbench(routes=routes, builtins=False, workspace=workspace)
        for case in read_lines(arguments.cases):
            if len(case["gold"]) == 1:
                started = time.perf_counter()
                found = [route.uri for route in bench.routes(case["goal"])[:SIZE]]
                milliseconds.append(1000 * (time.perf_counter() - started))
                uri = case["gold"][0]["uri"]
                hits[case["source"]].append(renames.get(case["id"], {}).get(uri, uri) in found)
    for source, found in hits.items():
        print(
            f"{source}: {sum(found)}/{len(found)} ({statistics.mean(found):.0%}) in the first {SIZE} of {len(routes)}"
        )
    first, *later = milliseconds
    print(f"first goal, which reads the routes: {first:.0f} ms")
    if later:
        print(f"later goals: median {statistics.median(later):.1f} ms, slowest {max(later):.1f} ms")


if __name__ == "__main__":
    main()
