"""Turn a lecture into a Markdown page, with its figures in place of their stills."""

import json
import re
from pathlib import Path
from typing import Any

import nbformat
from lectures import STEPS

from .embedding import format_figure
from .listings import format_listing, merge_disclosures

_RUN_ALL = " In Jupyter, choose *Run → Run All Cells* to wake the sliders."
_PYTHON_BLOCK = re.compile(r"^```python\n(.*?)\n```$", re.M | re.S)
_EXERCISE_NUMBER = re.compile(r"^\*\*(\d+)\. ", re.M)
# Patterns and their replacements, for sentences that suit only a notebook.
_NOTEBOOK_WORDING = {
    r"an `assert` like that one beside them\. If the cell runs without complaint, the claim held": (
        "a check like that one beside them. Each check passes, so its claim holds"
    ),
    r"This cell is yours": "In the notebook, this cell is yours",
    r"The next cell is yours": "In the notebook, the next cell is yours",
}
_TIMINGS = {
    r"(?m)^(#+ .*) \(\d+ minutes?\)$": r"\1",
    r"(?m)^(#+ .*) \(\d+ minutes?, optional\)$": r"\1 (optional)",
    r"This lecture takes \d+ minutes[^.]*\. It": "This lecture",
    r" Each takes \d+ minutes[^.]*\.": "",
}
_UNLISTED_FRONT_MATTER = "---\norphan: true\nno-search: true\n---"


def build_page(path: Path, figure_directory: Path, with_notes: bool = False) -> str:
    """Return a lecture as Markdown. `figure_directory` holds its rendered figures.

    With `with_notes`, the page keeps its speaker notes and timings, and is left out of the
    navigation and the search index.
    """
    parts = [_UNLISTED_FRONT_MATTER] if with_notes else []
    for index, cell in enumerate(nbformat.read(path, as_version=4).cells):
        slide_type = cell.metadata.get("slideshow", {}).get("slide_type")
        if cell.cell_type == "markdown":
            text = _format_prose(cell.source, path.name, with_notes)
            if slide_type != "notes":
                parts.append(text)
            elif with_notes:
                parts.append(text.replace("<details>", '<details class="notes" open>'))
            continue
        description = figure_directory / str(index) / "figure.json"
        has_table = any("text/markdown" in output.get("data", {}) for output in cell.outputs)
        if not description.exists() and not has_table:
            is_visible = bool(cell.outputs) or slide_type in ("slide", "fragment")
            parts.append(format_listing(cell.source, is_visible))
        elif "\n" in cell.source:  # A single line that only shows a figure or a table is left out.
            parts.append(format_listing(cell.source))
        if description.exists():
            url = f"../figures/{figure_directory.name}/{index}"
            figure = format_figure(json.loads(description.read_bytes()), url)
            parts.append(f"```{{raw}} html\n{figure}\n```")
        else:
            parts += map(_format_output, cell.outputs)
    return merge_disclosures("\n\n".join(parts))


def _format_prose(source: str, notebook_name: str, with_timings: bool) -> str:
    """Return a Markdown cell as it reads on the site."""
    text = STEPS.sub("", source).replace(".ipynb)", ".md)")
    link = f"{{download}}`download the notebook </notebooks/{notebook_name}>`"
    text = text.replace(_RUN_ALL, f' <span class="screen-only">To change its code, {link}.</span>')
    for pattern, replacement in (_NOTEBOOK_WORDING | ({} if with_timings else _TIMINGS)).items():
        text = re.sub(pattern, replacement, text)
    if number := _EXERCISE_NUMBER.search(text):
        text = text.replace("<summary>Hint<", f"<summary>Hint for exercise {number[1]}<")
        text = text.replace("<summary>Answer<", f"<summary>Answer to exercise {number[1]}<")
    text = _PYTHON_BLOCK.sub(lambda m: format_listing(m[1], "assert " not in m[1]), text)
    if text.startswith("**Try this") and "\n#" not in text:
        return f'<div class="try-this">\n\n{text}\n\n</div>'
    return text


def _format_output(output: Any) -> str:
    data = output.get("data", {})
    text = output.get("text") or data.get("text/plain", "")
    return data.get("text/markdown") or f"```{{code-block}} text\n:class: printed\n{text}\n```"
