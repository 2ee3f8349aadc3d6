"""Render cells and files as plain text and as sanitized HTML.

The plain text becomes `Answer.text`, which is stored and by which existing marks are found. Its
format, including tokens such as "[picture CHECKSUM]" and "[file CHECKSUM]", must not change.
"""

import base64
import binascii
import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from pathlib import PurePosixPath
from typing import Literal, Self
from urllib.parse import unquote

import nh3

from lecture_grader.parsing import notebooks
from lecture_grader.parsing.archives import UnreadableFileError
from lecture_grader.parsing.notebooks import Cell
from lecture_grader.storage.file_store import FILE_URL_PLACEHOLDER, FileStore
from lecture_utils.course.files import compute_sha256

from .formulas import render_plain_text
from .prose import render_markdown
from .sanitizing import SIMPLE_TAGS

MAX_PROSE_LENGTH = 100_000  # Characters. A longer cell is shown verbatim.
MAX_OUTPUT_LENGTH = 10_000  # Characters. The middle of a longer output is omitted.

_IMAGE_DATA_URL = re.compile(r"data:image/[\w+.-]+;base64,([A-Za-z0-9+/=\n]+)")
_ANSI_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_TEXT_ENTRY_ATTRIBUTES = {"img": {"src"}, "a": {"href"}}
_TEXT_ENTRY_URL_SCHEMES = {"data", "http", "https"}


@dataclass
class AnswerRenderer:
    """Accumulates one answer as plain text and as HTML.

    Attributes:
        store: Receives the images and downloads that `html` refers to.
        files_by_name: The student's other files, which a cell may refer to as images.
    """

    store: FileStore
    files_by_name: Mapping[str, bytes] = field(default_factory=dict)
    text_blocks: list[str] = field(default_factory=list)
    html: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(self.text_blocks)

    def create_sibling(self) -> "AnswerRenderer":
        """Return an empty renderer with the same `store` and `files_by_name`."""
        return AnswerRenderer(self.store, self.files_by_name)

    def add_cells(self, cells: Iterable[Cell]) -> Self:
        """Add `cells` with their images and saved outputs."""
        for cell in cells:
            if cell.is_code:
                self._add_preformatted(cell.source, "code")
                for output in cell.outputs:
                    self._add_output(output)
            else:
                self._add_prose(cell)
        return self

    def add_file(self, name: str, content: bytes) -> None:
        """Add a submitted file. A file that cannot be displayed becomes a download link."""
        suffix = PurePosixPath(name).suffix.lower()
        if image_tag := self._register_image(content, "picture"):
            self.html += f"<p>{image_tag}</p>"
            return
        with contextlib.suppress(UnreadableFileError):
            self.add_cells(notebooks.read_cells(content))
            return
        is_short = len(content) < MAX_PROSE_LENGTH
        if is_short and suffix in (".md", ".txt", ".tex"):
            self._add_prose(Cell(False, content.decode(errors="replace")))
        elif is_short and suffix == ".py":
            self._add_preformatted(content.decode(errors="replace"), "code")
        elif suffix in (".html", ".htm") and b"jp-Notebook" not in content:
            self._add_prose(Cell(False, _convert_text_entry(content)))
        else:
            self._add_download_link(content, suffix)

    def _add_download_link(self, content: bytes, suffix: str) -> None:
        self.text_blocks.append(f"[file {compute_sha256(content)[:16]}]")
        url = FILE_URL_PLACEHOLDER + self.store.store_file(content, suffix)
        file_type = escape(suffix or "nameless")
        size_kb = len(content) / 1000
        self.html += f'<p><a href="{url}" download>A {file_type} file, {size_kb:,.0f} kB</a></p>'

    def _add_preformatted(self, text: str, css_class: str) -> None:
        self.text_blocks.append(text.strip())
        self.html += f'<pre class="{css_class}">{escape(text)}</pre>'

    def _add_output(self, bundle: Mapping[str, str]) -> None:
        """Add the richest representation in the MIME `bundle` of an output."""
        if image_tag := self._register_image(_extract_image(bundle), "plot"):
            self.html += f"<p>{image_tag}</p>"
        elif markdown := bundle.get("text/markdown"):
            self._add_prose(Cell(False, markdown))
        elif latex := bundle.get("text/latex"):
            self._add_prose(Cell(False, latex), is_latex=True)
        elif text := _ANSI_COLOR_CODE.sub("", bundle.get("text/plain", "")):
            self._add_preformatted(_truncate_output(text), "output")

    def _add_prose(self, cell: Cell, is_latex: bool = False) -> None:
        """Add the source of `cell`, followed by any attachments that it does not display."""
        attachments_by_url = {
            f"attachment:{name}": _extract_image(bundle)
            for name, bundle in cell.attachments.items()
        }
        rendered_urls: set[str] = set()

        def convert_to_attachment(match: re.Match[str]) -> str:
            content = _decode_base64(match[1])
            url = f"attachment:{compute_sha256(content)[:16]}"
            attachments_by_url[url] = content
            return url

        def render_image(url: str) -> str:
            url = unquote(url)
            file_name = url.rpartition("/")[2]
            content = attachments_by_url.get(url) or self.files_by_name.get(file_name, b"")
            if image_tag := self._register_image(content, "picture"):
                rendered_urls.add(url)
                return image_tag
            return f"<em>[a picture that cannot be shown: {escape(url[:200])}]</em>"

        source = _IMAGE_DATA_URL.sub(convert_to_attachment, cell.source)
        if len(source) > MAX_PROSE_LENGTH:
            self._add_preformatted(source, "output prose")
        else:
            self.text_blocks.append(source.strip())
            if is_latex:  # An output's formula may contain blank lines.
                latex = re.sub(r"\n\s*", "\n", source)
                self.html += f"<p>{render_plain_text(latex)}</p>"
            else:
                self.html += render_markdown(source, render_image)
        for url in sorted(attachments_by_url.keys() - rendered_urls):
            self.add_file(url, attachments_by_url[url])

    def _register_image(self, content: bytes, label: Literal["picture", "plot"]) -> str:
        """Store `content`, add its token to the text and return its tag, or "" if not an image."""
        file_name = self.store.store_picture(content) if content else None
        if file_name is None:
            return ""
        self.text_blocks.append(f"[{label} {file_name.partition('.')[0]}]")
        return f'<img src="{FILE_URL_PLACEHOLDER}{file_name}" alt="The student\'s {label}">'


def _convert_text_entry(content: bytes) -> str:
    """Return the HTML from a platform's text box as Markdown source, with its images and links."""
    html = nh3.clean(
        content.decode(errors="replace"),
        tags={*SIMPLE_TAGS, *_TEXT_ENTRY_ATTRIBUTES},
        attributes=_TEXT_ENTRY_ATTRIBUTES,
        url_schemes=_TEXT_ENTRY_URL_SCHEMES,
        link_rel=None,
    )
    return re.sub(r"(?m)^[ \t]+", "", html)  # Markdown would parse an indented line as code.


def _truncate_output(text: str) -> str:
    if len(text) <= MAX_OUTPUT_LENGTH:
        return text
    half_length = MAX_OUTPUT_LENGTH // 2
    omitted_count = len(text) - MAX_OUTPUT_LENGTH
    return f"{text[:half_length]}\n[{omitted_count:,} characters left out]\n{text[-half_length:]}"


def _extract_image(bundle: Mapping[str, str]) -> bytes:
    """Return the content of the first image in a MIME `bundle`, or b"" if it has none."""
    for media_type, content in bundle.items():
        if media_type.startswith("image/"):
            is_svg = content.lstrip().startswith("<")
            return content.encode() if is_svg else _decode_base64(content)
    return b""


def _decode_base64(text: str) -> bytes:
    """Decode `text`, which may lack its padding. Return b"" if it is invalid."""
    try:
        return base64.b64decode(text + "==")
    except (binascii.Error, ValueError):
        return b""
