"""Render a Markdown cell as JupyterLab does, except that no typed text is dropped.

Each formula is replaced by a placeholder before the Markdown is parsed, so that no character in
it is read as a list marker, a heading, emphasis or a table's column separator.
"""

import re
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine, table
from markdown_it.token import Token

from lecture_grader.parsing import math_delimiters

from .formulas import render_span
from .sanitizing import SIMPLE_TAGS, sanitize_html

_MAX_UNWRAPPED_CELL_LENGTH = (
    30  # Characters. A longer table cell has the class "prose", and may wrap.
)
_IMG_TAG = re.compile(r"""<img\s[^>]*?\bsrc\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""", re.I)


class _Document:
    """A cell whose formulas have been replaced by placeholders.

    Attributes:
        markdown: The source with the placeholders.
        code_depth: The number of `<code>` and `<pre>` tags of the source that are open.
    """

    def __init__(self, source: str, render_image: Callable[[str], str]) -> None:
        self.source = source
        self.render_image = render_image
        self.code_depth = 0
        self.spans = list(math_delimiters.find_in_markdown(source))
        # The random part cannot be typed, even as character references. Like "$", the "@" at
        # each end is punctuation, which determines whether an adjacent "*" is emphasis.
        prefix = f"@{secrets.token_hex(8)}"
        self._placeholder = re.compile(rf"{prefix}(\d+)@")
        parts = []
        position = 0
        for index, span in enumerate(self.spans):
            parts += [source[position : span.start], f"{prefix}{index}@"]
            position = span.end
        self.markdown = "".join(parts) + source[position:]

    def restore_source(self, text: str, quote: Callable[[str], str] = str) -> str:
        """Return `text` with each placeholder replaced by `quote` of its formula's source."""

        def get_source(match: re.Match[str]) -> str:
            span = self.spans[int(match[1])]
            return quote(self.source[span.start : span.end])

        return self._placeholder.sub(get_source, text)

    def render_text(self, text: str) -> str:
        """Return `text` as HTML, with each placeholder replaced by its typeset formula."""
        parts = self._placeholder.split(text)
        parts[::2] = map(escape, parts[::2])
        parts[1::2] = [render_span(self.source, self.spans[int(index)]) for index in parts[1::2]]
        return "".join(parts)


def render_markdown(source: str, render_image: Callable[[str], str]) -> str:
    """Return `source` as sanitized HTML. `render_image` returns the HTML for an image's URL."""
    document = _Document(re.sub(r"\r\n?", "\n", source), render_image)
    html = _MARKDOWN.render(document.markdown, {"document": document})
    # The remaining placeholders are in code, or in tags and URLs that are shown as text.
    return sanitize_html(document.restore_source(html, escape))


def _get_img_source(tag: str) -> str | None:
    """Return the `src` attribute of `tag`, or None if it is not an `<img>` tag that has one."""
    match = _IMG_TAG.match(tag)
    return match[1].strip("\"'") if match else None


def _parse_table(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Parse a table. A row with more cells than the header keeps the excess in its last cell."""
    first_index = len(state.tokens)
    if not table(state, start_line, end_line, silent):
        return False
    tokens = state.tokens
    remaining_cells: deque[str] = deque()  # The cells of the current row that have no token yet.
    for index in range(first_index, len(tokens)):
        token = tokens[index]
        if token.type == "tr_open" and token.map:
            row_source = getLine(state, token.map[0]).strip().removeprefix("|")
            remaining_cells = deque(escapedSplit(row_source))
        elif token.type == "inline":
            if remaining_cells:
                remaining_cells.popleft()
            is_last_cell = tokens[index + 2].type == "tr_close"
            if is_last_cell and "".join(remaining_cells).strip():
                token.content = "|".join([f"{token.content} ", *remaining_cells]).removesuffix("|")
            if len(token.content) > _MAX_UNWRAPPED_CELL_LENGTH:
                tokens[index - 1].attrSet("class", "prose")
    return True


def _render_text(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    document: _Document = env["document"]
    text = tokens[index].content
    return escape(text) if document.code_depth else document.render_text(text)


def _render_fence(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """Render a fenced block. Text after the opening fence is kept, unless it names a language."""
    info = tokens[index].info.strip()
    first_line = "" if re.fullmatch(r"[\w+#-]*", info) else f"{info}\n"
    return f"<pre><code>{escape(first_line + tokens[index].content)}</code></pre>\n"


def _render_image(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """Render an image. If it cannot be shown, its alternative text follows the notice."""
    document: _Document = env["document"]
    html = document.render_image(document.restore_source(str(tokens[index].attrGet("src"))))
    return html if html.startswith("<img") else f"{html} {escape(tokens[index].content)}"


def _render_tag(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """Render an HTML tag. One that is not in `SIMPLE_TAGS` is escaped, as in "a<b and c>d"."""
    document: _Document = env["document"]
    tag = tokens[index].content
    url = _get_img_source(tag)
    if url is not None:
        return document.render_image(document.restore_source(url))
    name = tag.strip("</> ").lower()
    if name in ("code", "pre"):
        depth_change = -1 if tag.startswith("</") else 1
        document.code_depth = max(0, document.code_depth + depth_change)
    return tag if name in SIMPLE_TAGS else escape(tag)


def _render_link(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """Render a link's URL as text, so that the user cannot follow it by accident."""
    is_autolink = tokens[index].markup == "autolink"
    return "" if is_autolink else f"[{escape(str(tokens[index].attrGet('href')))}] "


_MARKDOWN = MarkdownIt().enable(["table", "strikethrough"]).disable(["html_block", "reference"])
_MARKDOWN.block.ruler.at("table", _parse_table, {"alt": ["paragraph", "reference"]})
_MARKDOWN.add_render_rule("text", _render_text)
_MARKDOWN.add_render_rule("fence", _render_fence)
_MARKDOWN.add_render_rule("image", _render_image)
_MARKDOWN.add_render_rule("html_inline", _render_tag)
_MARKDOWN.add_render_rule("link_open", _render_link)
