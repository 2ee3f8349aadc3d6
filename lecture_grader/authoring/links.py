"""Find the relative links in released notebooks whose targets are not released."""

import posixpath
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from pathlib import Path
from typing import override
from urllib.parse import unquote, urlsplit

import nbformat
from markdown_it import MarkdownIt

from lecture_grader.parsing import math_delimiters

_MARKDOWN = MarkdownIt().enable("table")


class _UrlCollector(HTMLParser):
    """Collects the URL of each link and image."""

    def __init__(self) -> None:
        super().__init__()
        self.urls: list[str] = []

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.urls += [value for name, value in attrs if name in ("href", "src") and value]


def find_dead_links(directory: Path, deferred_paths: Iterable[str] = ()) -> list[str]:
    """Return a message for each relative link, in the notebooks under `directory`, with no target.

    Args:
        deferred_paths: Files that a later release adds, as POSIX paths relative to `directory`.
    """
    # Paths are compared as text, so the letter case counts on every file system.
    paths = sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*"))
    valid_paths = {".", *paths, *deferred_paths}
    messages = []
    for path in paths:
        if not path.endswith(".ipynb"):
            continue
        notebook = nbformat.read(directory / path, as_version=4)
        for cell_number, cell in enumerate(notebook.cells, start=1):
            if cell.cell_type != "markdown":
                continue
            for target in _parse_targets(cell.source):
                resolved = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
                if resolved not in valid_paths:
                    messages.append(
                        f"{path}, cell {cell_number}: the link target {target} is not released"
                    )
    return messages


def _parse_targets(source: str) -> Iterator[str]:
    """Yield the path of each relative link or image, in Markdown's syntax or in HTML's."""
    for span in reversed(list(math_delimiters.find_in_markdown(source))):
        source = f"{source[: span.start]}x{source[span.end :]}"  # $E[x](t)$ is not a link.
    collector = _UrlCollector()
    collector.feed(_MARKDOWN.render(source))
    for url in collector.urls:
        try:
            parts = urlsplit(url)
        except ValueError:  # The host is malformed, so the URL is not relative.
            continue
        if parts.path and not parts.scheme and not url.startswith("/"):
            yield unquote(parts.path)
