"""Put figures into the site: their HTML, and the script and the style sheet of the explorers."""

import html
import shutil
from pathlib import Path
from typing import Any

from lecture_utils.views.framework.widget import read_frontend_files, read_shared_script

from .store import format_json

_FRONTEND_DIRECTORY = Path(__file__).with_name("frontend")


def format_figure(description: dict[str, Any], directory: str) -> str:
    """Return the HTML of a figure whose files are at the URL `directory`."""
    wide, narrow = (
        'width="{}" height="{}"'.format(*description["sizes"][layout])
        for layout in ("wide", "narrow")
    )
    picture = (
        f'<picture><source media="(max-width: 560px)" srcset="{directory}/narrow.webp" {narrow}>'
        f'<img src="{directory}/wide.webp" {wide} alt="{html.escape(description["alt"])}" '
        'loading="lazy"></picture>'
    )
    if "explorer" not in description:
        return f'<figure class="lu-figure">{picture}</figure>'
    data = html.escape(format_json(description["explorer"]))
    return (
        f'<figure class="lu-figure" data-directory="{directory}" data-explorer="{data}">'
        f"{picture}</figure>"
    )


def write_static_files(directory: Path) -> None:
    """Write `explorer.js` and `explorer.css`: the package's front end, and the site's part."""
    directory.mkdir(parents=True, exist_ok=True)
    script, style = (
        (_FRONTEND_DIRECTORY / name).read_text(encoding="utf-8")
        for name in ("stored_frames.js", "figures.css")
    )
    script = f'"use strict";\n{{\n{read_shared_script()}{script}}}\n'
    (directory / "explorer.js").write_text(script, encoding="utf-8")
    style = read_frontend_files("explorer.css") + style
    (directory / "explorer.css").write_text(style, encoding="utf-8")


def copy_figure_files(source: Path, destination: Path) -> None:
    """Copy the pictures and the stores, without the descriptions."""
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns("*.json", "*.stamp"))
