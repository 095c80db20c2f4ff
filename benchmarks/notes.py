"""What one put costs as the note store grows: python benchmarks/notes.py"""

import json
import statistics
import tempfile
import time
from pathlib import Path

from urirepair_magic import Workbench


def milliseconds(size):
    """Processor time of the first put, which parses the store, and the median of the later ones."""
    with tempfile.TemporaryDirectory() as workspace:
        Path(workspace, "notes.json").write_text(
            json.dumps({f"key {number}": f"value {number}" for number in range(size)})
        )
        put = next(
            offered for offered in Workbench(workspace=workspace).routes() if offered.uri.endswith("store/command/put")
        ).handler
        costs = []
        for number in range(30):
            started = time.process_time()
            put(key=f"new {number}", value=number)
            costs.append(1000 * (time.process_time() - started))
    return costs[0], statistics.median(costs[1:])


if __name__ == "__main__":
    before = None
    for size in (100, 1000, 10_000, 100_000):
        first, later = milliseconds(size)
        growth = f" ({first / before[0]:.1f} and {later / before[1]:.1f} times the row above)" if before else ""
        print(f"{size:>7} notes: first put {first:.1f} ms, later puts {later:.1f} ms{growth}")
        before = first, later
