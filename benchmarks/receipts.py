"""How often the fields of scans are right with no model: `python benchmarks/receipts.py FOLDER`.

The folder has the scans, and `fields.jsonl` with a line of `file`, `company`, `date` and `total` for each.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from PIL import Image

from urirepair_magic import Workbench

FIELDS = {"company": {"type": "string"}, "date": {"type": "string", "format": "date"}, "total": {"type": "number"}}
FLOW = f"""
allow: [llm://host/vision/command/ocr]
steps:
  - id: read
    uri: llm://host/vision/command/ocr
    payload: {{image_from: vars.scan, schema: {json.dumps({"type": "object", "properties": FIELDS})}}}
"""
VERDICTS = ("right", "right but doubtful", "wrong and doubtful", "wrong in silence")


def is_right(value, label):
    """Names are compared by their letters and digits."""
    if isinstance(value, str) and isinstance(label, str):
        return re.sub(r"\W", "", value).casefold() == re.sub(r"\W", "", label).casefold()
    return value == label


def read(scan):
    with tempfile.TemporaryDirectory() as workspace:
        run = Workbench(workspace=workspace, model=None).run(FLOW, execute=True, variables={"scan": scan})
    return run.results.get("read", {"data": {}, "doubtful": list(FIELDS)})


def main(folder):
    counts = {name: Counter() for name in FIELDS}
    for index, line in enumerate((folder / "fields.jsonl").read_text().splitlines()):
        labels = json.loads(line)
        angle = 0 if index % 4 else (90, 180, 270)[index // 4 % 3]  # Every fourth scan is turned.
        result = read(Image.open(folder / labels["file"]).rotate(angle, expand=True))
        for name in FIELDS:
            value, is_doubtful = result["data"].get(name), name in result["doubtful"]
            verdict = VERDICTS[is_doubtful] if is_right(value, labels[name]) else VERDICTS[3 - is_doubtful]
            counts[name][verdict] += 1
            if verdict != "right":
                print(f"{labels['file']}, {name}: {verdict}: {value!r}, labelled {labels[name]!r}")
    print("\n| Field |", " | ".join(VERDICTS), "|\n|---|---|---|---|---|")
    for name, count in counts.items():
        print(f"| {name} |", " | ".join(str(count[verdict]) for verdict in VERDICTS), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
