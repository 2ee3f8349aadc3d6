"""Execute notebooks in place, in the form in which they are committed, or check that form.

Usage: python tools/refresh.py [--check] NOTEBOOK...

Widgets mean nothing without their kernel, and GitHub cannot show them, so each explorer is saved
as its still picture alone. For an assignment, the self-check's examples are made again too.
"""

import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from notebook_style import STYLES

from lecture_grader.authoring import examples, source_notebooks

FONTS_METADATA_KEY, WIDGET_MIME_TYPE = (
    "@deathbeds/jupyterlab-fonts",
    "application/vnd.jupyter.widget-view+json",
)
MAX_NOTEBOOK_BYTES = 1.5e6


def refresh_notebook(path: Path) -> None:
    """Run one notebook from the top, and save it only if every cell succeeds."""
    notebook = nbformat.read(path, as_version=4)
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(notebook, timeout=120, **options).execute(cwd=path.parent)
    notebook.metadata.pop("widgets", None)
    if "slideshow" in notebook.cells[0].metadata:
        notebook.metadata[FONTS_METADATA_KEY] = {"styles": STYLES}
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if "lu-spare" not in str(output)]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET_MIME_TYPE, None)
    nbformat.write(notebook, path)


def list_format_errors(path: Path) -> list[str]:
    """Return the ways in which a notebook is not as `refresh_notebook` leaves it."""
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    is_lecture = "slideshow" in notebook.cells[0].metadata
    checks = {
        "it was not run once from the top": any(
            cell.execution_count != count for count, cell in enumerate(code, start=1)
        ),
        "it holds an error or a warning": any(
            output.output_type == "error" or output.get("name") == "stderr" for output in outputs
        ),
        "it holds widgets": "widgets" in notebook.metadata
        or any(WIDGET_MIME_TYPE in output.get("data", {}) for output in outputs),
        "it is over 1.5 MB": path.stat().st_size > MAX_NOTEBOOK_BYTES,
        "its slides' style is old": is_lecture
        and notebook.metadata.get(FONTS_METADATA_KEY) != {"styles": STYLES},
    }
    return [error for error, has_failed in checks.items() if has_failed]


if __name__ == "__main__":
    paths = [Path(name) for name in sys.argv[1:] if name != "--check"]
    if "--check" in sys.argv:
        report = [
            f"{path}: {error}. Run: make notebooks"
            for path in paths
            for error in list_format_errors(path)
        ]
        sys.exit("\n".join(report) or None)
    os.environ["TQDM_DISABLE"] = "1"
    if any("assignments" in path.parts for path in paths):
        examples.write_examples(source_notebooks.load_assignments(Path(__file__).parents[1]))
    for path in paths:
        start = time.perf_counter()
        refresh_notebook(path)
        print(f"{path}: {time.perf_counter() - start:.0f} s, {path.stat().st_size / 1e6:.2f} MB")
