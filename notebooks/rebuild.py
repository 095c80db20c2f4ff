"""Run the lessons again and save their outputs in place: `make notebooks`, or `make notebooks ONLY=03`."""

import argparse
import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).parent
NO_MODEL = {"LLM_MODEL": "", "NODE_URL": "", "URIREPAIR_RECORDING": "auto"}
"""What a reader with no key and no server has. Empty values also mask those of a `.env` file."""
KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def execute(lesson: Path, settings: dict[str, str]) -> nbformat.NotebookNode:
    notebook = nbformat.read(lesson, as_version=4)
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        store_widget_state=False,
        record_timing=False,
        coalesce_streams=True,
        extra_arguments=["--log-level=ERROR"],
        resources={"metadata": {"path": str(lesson.parent)}},
    )
    client.execute(env={**os.environ, **settings})
    return notebook


def rebuild(lesson: Path) -> None:
    notebook = execute(lesson, NO_MODEL)
    # Without versions, a lesson's file changes only when its results do.
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    nbformat.write(notebook, lesson)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="part of a lesson's file name; all lessons by default")
    parser.add_argument("--record", metavar="MODEL", help="first ask this model for the answers that are not recorded")
    options = parser.parse_args()
    lessons = sorted({path for name in options.names or [""] for path in HERE.glob("*.ipynb") if name in path.name})
    if not lessons:
        parser.error(f"no lesson in {HERE} matches {' '.join(options.names)}")
    for lesson in lessons:
        print(lesson.name, flush=True)
        if options.record:
            execute(lesson, {**NO_MODEL, "LLM_MODEL": options.record})
        rebuild(lesson)


if __name__ == "__main__":
    main()
