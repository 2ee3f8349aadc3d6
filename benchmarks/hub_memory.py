"""Measure the memory that one student's Jupyter server and kernel need, for each lecture.

The figure is anonymous resident memory, which is what each further student adds on a hub. The
libraries' own files are mapped once for everybody. It needs Linux.
Usage: python benchmarks/hub_memory.py [NOTEBOOK...]
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import lab
import psutil
from lectures import LECTURES


def read_anonymous_megabytes(module_name):
    """Return the anonymous memory of the descendant that was started as `python -m module_name`."""
    children = psutil.Process().children(recursive=True)
    (process,) = [child for child in children if module_name in child.cmdline()]
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) * 1024 / 1e6


def measure_lecture(path, directory):
    """Run a lecture, press every preset, and return the server's and the kernel's megabytes."""
    shutil.copy(path, directory)
    with lab.serve_directory(directory) as url, lab.open_browser() as page:
        lab.open_notebook(page, url.format(path.name))
        for explorer in lab.iter_explorers(page, lab.run_all(page)):
            for button in explorer.locator(".lu-buttons > button").all():
                button.click()
        page.wait_for_timeout(3000)
        session = f"{lab.NOTEBOOK}.sessionContext.session"
        page.wait_for_function(f"{session}.kernel.status === 'idle'")
        server_megabytes = read_anonymous_megabytes("jupyterlab")
        return server_megabytes, read_anonymous_megabytes("ipykernel_launcher")


if __name__ == "__main__":
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # As in docs/hub.md.
    print("| Lecture | Server, MB | Kernel, MB |\n|---|---|---|")
    for path in list(map(Path, sys.argv[1:])) or LECTURES:
        with tempfile.TemporaryDirectory() as directory:
            server, kernel = measure_lecture(path, Path(directory))
        print(f"| {path.stem[:2]} | {server:.0f} | {kernel:.0f} |", flush=True)
