"""Parse a notebook's cells, whichever editor saved it.

This does not use nbformat, which rejects files that Colab writes and that Jupyter opens.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from .archives import UnreadableFileError

MAX_CELL_COUNT = 2000
METADATA_KEY = "lecture_utils"  # The key of the cell metadata that `release` adds.

# The markup that hosted editors add: an "Open in ..." badge, and Deepnote's footer.
_BADGE = r"(?:colab-badge|open-in-kaggle|mybinder\.org/badge\w*|studiolab)\.svg"
_EDITOR_MARKUP = re.compile(
    rf"<a\s[^<>]*>\s*<img\s(?=[^<>]*{_BADGE})[^<>]*>\s*</a>"
    rf"|\[!\[[^][]*\]\([^()]*{_BADGE}\)\]\([^()]*\)"
    r"|<a\s(?=[^<>]*created-in-deepnote-cell)[^<>]*>(?:\s|</?(?:img|span)[^<>]*>|Created in"
    r"|Deepnote)*+</a>"
)


@dataclass(frozen=True)
class Cell:
    """A cell of a student's notebook.

    Attributes:
        id: nbgrader's id, or "" if it has none.
        attachments: The MIME bundle, from media type to content, of each attachment by name.
        outputs: The MIME bundle of each output. Printed text and errors are "text/plain".
        uuid: The notebook format's own id, which a cell inherits from the source notebook, or "".
        execution_count: The kernel's counter when the cell was last run, or None.
        line_checksums: The checksums of a Markdown cell's lines at the time of release.
        question: The name of the question whose prompt those lines are, or "".
    """

    is_code: bool
    source: str
    id: str = ""
    attachments: dict[str, dict[str, str]] = field(default_factory=dict)
    outputs: list[dict[str, str]] = field(default_factory=list)
    uuid: str = ""
    execution_count: int | None = None
    line_checksums: tuple[str, ...] = ()
    question: str = ""

    @property
    def first_line(self) -> str:
        return self.source.strip().partition("\n")[0].strip()


def remove_whitespace(text: str) -> str:
    """Return `text` without any whitespace, for comparisons that ignore formatting."""
    return "".join(text.split())


def read_cells(content: bytes) -> list[Cell]:
    """Return the cells of the notebook in `content`, or raise `UnreadableFileError`."""
    try:
        notebook = json.loads(content)
    except (ValueError, RecursionError):
        raise UnreadableFileError(
            "it is truncated, or not a notebook: it is not valid JSON"
        ) from None
    try:
        if len(notebook["cells"]) > MAX_CELL_COUNT:
            raise UnreadableFileError(f"it has more than {MAX_CELL_COUNT:,} cells")
        return list(filter(None, map(_parse_cell, notebook["cells"])))
    except (TypeError, KeyError, AttributeError):
        raise UnreadableFileError("it is JSON, but not a notebook in format 4") from None


def _parse_cell(cell: Any) -> Cell | None:
    """Return `cell` without any editor markup, or None if it contains nothing else."""
    is_code = cell["cell_type"] == "code"
    source = _join_lines(cell.get("source"))
    if not is_code:
        source, markup_count = _EDITOR_MARKUP.subn("", source)
        if markup_count and not source.strip() and not cell.get("attachments"):
            return None
    metadata = cell.get("metadata") or {}
    nbgrader_metadata = metadata.get("nbgrader") or {}
    release_metadata = metadata.get(METADATA_KEY) or {}
    attachments = cell.get("attachments") or {}
    execution_count = cell.get("execution_count")
    return Cell(
        is_code=is_code,
        source=source,
        id=str(nbgrader_metadata.get("grade_id", "")),
        attachments={name: _parse_mime_bundle(bundle) for name, bundle in attachments.items()},
        outputs=[_parse_output(output) for output in cell.get("outputs") or []],
        uuid=str(cell.get("id", "")),
        execution_count=execution_count if isinstance(execution_count, int) else None,
        line_checksums=tuple(release_metadata.get("lines", "").split()),
        question=str(release_metadata.get("question", "")),
    )


def _parse_output(output: Any) -> dict[str, str]:
    if "ename" in output:
        return {"text/plain": _join_lines(f"{output['ename']}: {output.get('evalue')}")}
    return _parse_mime_bundle(output.get("data") or {"text/plain": output.get("text")})


def _parse_mime_bundle(bundle: Any) -> dict[str, str]:
    return {
        media_type: _join_lines(lines)
        for media_type, lines in bundle.items()
        if not media_type.endswith("json")
    }


def _join_lines(lines: Any) -> str:
    """Join a string or list of `lines` into text without CRLF, NUL or lone surrogates."""
    text = lines if isinstance(lines, str) else "".join(lines or "")
    return text.replace("\r\n", "\n").replace("\0", "").encode(errors="replace").decode()
