"""Drive a real JupyterLab in Chromium, for the browser tests and the slider benchmark.

Everything is done with the keys and the pointer. Scripts in the page only read.
As a script it saves a screenshot of every slide: python tools/lab.py NOTEBOOK DIRECTORY
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from urllib.request import urlopen

import nbformat
import psutil
from playwright.sync_api import Browser, Locator, Page, sync_playwright

SCREEN, PROJECTOR = {"width": 1280, "height": 720}, {"width": 1920, "height": 1080}
NOTEBOOK = "window.jupyterapp.shell.currentWidget"
_ANY_IS_RUNNING = f"[...{NOTEBOOK}.model.cells].some(cell => cell.executionState === 'running')"
_NOTIFICATION_SETTINGS = (
    "CONFIG/lab/user-settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
)


@contextmanager
def serve_directory(directory: Path, app: str = "lab") -> Iterator[str]:
    """Serve `directory` on loopback, and yield a URL with {} for a notebook's name."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token, base = secrets.token_hex(16), f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as home:
        jupyter_directories = {
            f"JUPYTER_{name}_DIR": f"{home}/{name}" for name in ("CONFIG", "DATA", "RUNTIME")
        }
        Path(home, _NOTIFICATION_SETTINGS).parent.mkdir(parents=True)
        Path(home, _NOTIFICATION_SETTINGS).write_text(
            '{"fetchNews": "false"}'
        )  # Its question covers the page.
        options = f"--ip=127.0.0.1 --port={port} --no-browser --allow-root --expose-app-in-browser"
        offline = ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
        server = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "jupyterlab" if app == "lab" else app,
                *options.split(),
                *offline,
            ],
            cwd=directory,
            env=os.environ | jupyter_directories | {"JUPYTER_TOKEN": token},
            stderr=subprocess.DEVNULL,
        )
        try:
            for _ in range(300):
                try:
                    urlopen(f"{base}/api").close()
                    break
                except OSError:
                    time.sleep(0.2)
            yield f"{base}/{'lab/tree' if app == 'lab' else 'notebooks'}/{{}}?token={token}&reset"
        finally:
            kernels = psutil.Process(server.pid).children(recursive=True)
            server.kill()  # After SIGTERM it can wait indefinitely for a kernel.
            server.wait()
            for kernel in kernels:
                with suppress(psutil.NoSuchProcess):
                    kernel.kill()


@contextmanager
def launch_browser(name: Literal["chromium", "firefox"] = "chromium") -> Iterator[Browser]:
    """Yield the browser `name` from PATH, or Playwright's own build if PATH has none."""
    executable_path = shutil.which(name)
    # This channel drives an unpatched Firefox, over WebDriver BiDi.
    channel = "moz-firefox" if name == "firefox" and executable_path else None
    with (
        sync_playwright() as playwright,
        playwright[name].launch(channel=channel, executable_path=executable_path) as browser,
    ):
        yield browser


@contextmanager
def open_browser(density: int = 1) -> Iterator[Page]:
    """Yield a page in Chromium, with `density` as its device pixel ratio."""
    with launch_browser() as browser:
        page = browser.new_page(viewport=SCREEN, device_scale_factor=density)
        page.set_default_timeout(60_000)
        yield page


def click_menu(page: Page, *entries: str) -> None:
    """Click through JupyterLab's menus."""
    for entry in entries:
        page.locator(".lm-MenuBar, .lm-Menu").get_by_text(entry, exact=True).click()


def open_notebook(page: Page, url: str) -> None:
    """Open a notebook, wait for its kernel, and close the file browser."""
    page.goto(url)
    session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
    page.wait_for_function(f"{session}?.kernel?.status === 'idle'")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    if page.locator("#filebrowser").is_visible():
        page.keyboard.press("Control+b")


def run_all(page: Page) -> list[dict]:
    """Run every cell, and return the cells as they would be saved."""
    click_menu(page, "Run", "Run All Cells")
    page.wait_for_function(_ANY_IS_RUNNING)
    page.wait_for_function(f"!{_ANY_IS_RUNNING}", polling=200, timeout=300_000)
    cells = page.evaluate(f"{NOTEBOOK}.model.toJSON().cells")
    errors = [o for cell in cells for o in cell.get("outputs", []) if o["output_type"] == "error"]
    assert not errors, errors
    return cells


def scroll_to_center(page: Page, locator: Locator) -> None:
    """Scroll with the wheel until `locator` is centered in the notebook, or stops moving."""
    window = page.locator(".jp-Notebook .jp-WindowedPanel-outer").bounding_box()
    page.mouse.move(window["x"] + 50, middle := window["y"] + window["height"] / 2)
    last = None
    while abs(offset := (box := locator.bounding_box())["y"] + box["height"] / 2 - middle) > 5:
        if offset == last:
            return
        page.mouse.wheel(0, last := offset)
        page.wait_for_timeout(300)


def show_cell(page: Page, index: int) -> Locator:
    """Scroll to a cell, select it with a click in its margin, and return it."""
    cell = page.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')
    scroll_to_center(page, cell)
    cell.locator(".jp-InputPrompt").click()
    return cell


def move_focus_to(page: Page, locator: Locator) -> None:
    """Press Tab until `locator` has the focus."""
    for _ in range(50):
        page.keyboard.press("Tab")
        if locator.and_(page.locator(":focus")).count():
            return
    raise AssertionError(f"Tab does not reach {locator}")


def iter_explorers(page: Page, cells: list[dict]) -> Iterator[Locator]:
    """Scroll to each live explorer in turn."""
    for index, cell in enumerate(cells):
        if "widget-view" in str([list(o.get("data", {})) for o in cell.get("outputs", [])]):
            explorer = show_cell(page, index).locator(".lu-explorer")
            explorer.locator("img").wait_for()
            scroll_to_center(page, explorer)
            yield explorer


def iter_slides(page: Page, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Present the open notebook. At the end of each slide, yield its cell and what does not fit."""
    cells = nbformat.read(path, as_version=4).cells
    show_cell(page, 0)
    page.get_by_role("button", name="Toggle Deck").click()
    slide_types = {i: cell.metadata.slideshow.get("slide_type") for i, cell in enumerate(cells)}
    indexes = [i for i, slide_type in slide_types.items() if slide_type in ("slide", "fragment")]
    for index, following in zip(indexes, [*indexes[1:], None], strict=True):
        if slide_types.get(following) != "fragment":
            page.wait_for_timeout(300)
            yield index, page.evaluate(_FIND_LAYOUT_ERRORS)
        if following:
            page.keyboard.press(["PageDown", "ArrowRight", "ArrowDown"][following % 3])
            page.wait_for_function(
                f"{NOTEBOOK}.content.activeCellIndex === {following}", timeout=15_000
            )


_FIND_LAYOUT_ERRORS = """() => {
    const shown = [...document.querySelectorAll('.jp-deck-mod-onscreen')];
    if (!shown.length) return ['blank'];
    const errors = [], boxes = shown.map(cell => cell.getBoundingClientRect());
    const top = Math.min(...boxes.map(b => b.top)), bottom = Math.max(...boxes.map(b => b.bottom));
    if (top < 0 || bottom > innerHeight) errors.push(`spans ${top | 0} to ${bottom | 0} px`);
    const panel = document.querySelector('.jp-Deck .jp-WindowedPanel-outer');
    if (panel.scrollHeight > panel.clientHeight + 2) errors.push('scrolls');
    for (const cell of shown) {
        const parts = '.cm-scroller, .jp-RenderedHTMLCommon, .jp-OutputArea-output';
        for (const node of cell.querySelectorAll(parts))
            if (node.scrollWidth > node.clientWidth + 2) errors.push('too wide');
        if (cell.querySelector('mjx-merror')) errors.push('bad mathematics');
    }
    return errors;
}"""


if __name__ == "__main__":
    path, output_directory = map(Path, sys.argv[1:])
    output_directory.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as directory,
        serve_directory(Path(directory)) as url,
        open_browser() as page,
    ):
        shutil.copy(path, directory)
        open_notebook(page, url.format(path.name))
        run_all(page)
        page.set_viewport_size(PROJECTOR)
        for index, layout_errors in iter_slides(page, path):
            page.screenshot(path=output_directory / f"cell{index:03}.png")
            if layout_errors:
                print(f"The slide at cell {index} does not fit: {', '.join(layout_errors)}")
