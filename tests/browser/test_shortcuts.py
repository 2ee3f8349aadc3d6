"""The clicker's keys work in a real JupyterLab, beside a site's and a user's own shortcuts."""

import json
import shutil
from pathlib import Path

import lab
import nbformat
import pytest
from jupyterlab.commands import get_app_dir
from nbformat.v4 import new_markdown_cell, new_notebook
from playwright.sync_api import expect

SHORTCUTS_PLUGIN = "@jupyterlab/shortcuts-extension:shortcuts"
SITE_SHORTCUT = {"command": "apputils:activate-command-palette", "keys": ["F7"], "selector": "body"}
USER_SHORTCUT = SITE_SHORTCUT | {"keys": ["F8"]}
CLICKER_KEYS = ("PageDown", "PageUp"), ("ArrowRight", "ArrowLeft"), ("ArrowDown", "ArrowUp")


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def configure_shortcuts(directory, override_path):
    """Write a site's and a user's shortcut, and a Jupyter configuration that loads them."""
    site_settings, user_settings = directory / "site", directory / "user"
    if (installed_settings := Path(get_app_dir(), "settings")).exists():
        shutil.copytree(installed_settings, site_settings)
    write_json(site_settings / override_path, {SHORTCUTS_PLUGIN: {"shortcuts": [SITE_SHORTCUT]}})
    for plugin, settings in [
        (SHORTCUTS_PLUGIN, {"shortcuts": [USER_SHORTCUT]}),
        ("@jupyterlab/apputils-extension:notification", {"fetchNews": "false"}),
    ]:
        write_json(user_settings / f"{plugin.replace(':', '/')}.jupyterlab-settings", settings)
    options = {"app_settings_dir": str(site_settings), "user_settings_dir": str(user_settings)}
    write_json(directory / "jupyter_lab_config.json", {"LabApp": options})


# JupyterLab reads overrides.d in alphabetical order, and then overrides.json.
@pytest.mark.parametrize("override_path", ["overrides.d/00-site.json", "overrides.json"])
def test_clicker_site_and_user_shortcuts_all_work(override_path, tmp_path, monkeypatch):
    configure_shortcuts(tmp_path / "config", override_path)
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(tmp_path / "config"))
    metadata = {"slideshow": {"slide_type": "slide"}}
    cells = [new_markdown_cell(f"# Slide {index}", metadata=metadata) for index in range(2)]
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    notebook = new_notebook(cells=cells, metadata={"kernelspec": kernelspec})
    nbformat.write(notebook, tmp_path / "slides.ipynb")
    with lab.serve_directory(tmp_path) as url, lab.open_browser() as page:
        lab.open_notebook(page, url.format("slides.ipynb"))
        palette = page.locator(".jp-ModalCommandPalette")
        for shortcut in SITE_SHORTCUT, USER_SHORTCUT:
            page.keyboard.press(*shortcut["keys"])
            expect(palette).to_be_visible()
            page.keyboard.press("Escape")
            expect(palette).to_be_hidden()
        lab.show_cell(page, 0)
        page.get_by_role("button", name="Toggle Deck").click()
        slide = page.locator(".jp-deck-mod-onscreen h1")
        expect(slide).to_contain_text("Slide 0")
        for forward, back in CLICKER_KEYS:
            page.keyboard.press(forward)
            expect(slide).to_contain_text("Slide 1")
            page.keyboard.press(back)
            expect(slide).to_contain_text("Slide 0")
