"""Find the formulas in a text by their delimiters, in linear time.

The rules are JupyterLab's. A formula is between `$` or `$$`, between escaped brackets, or
between `\\begin` and `\\end`. It ends at the first closing delimiter outside braces, and contains
no blank line.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_COMMON_TOKENS = r"\$\$?|\\(?:begin|end)\{[A-Za-z]*\*?\}|\\[{}$]|[{}]|\n\s*"
# Markdown consumes one backslash, so a cell needs two where LaTeX needs one.
_MARKDOWN_TOKEN = re.compile(rf"\\\\[()\[\]$]|{_COMMON_TOKENS}")
_PLAIN_TOKEN = re.compile(rf"\\?\\[()\[\]]|{_COMMON_TOKENS}")
_BRACKET_PAIRS = str.maketrans("([", ")]")
_FENCE = re.compile(r"[ \t>]*(`{3,}+(?!.*`)|~{3,})")


class Span(NamedTuple):
    """The range of a formula with its delimiters. An escaped dollar sign has no `opener`."""

    start: int
    end: int
    opener: str = ""
    closer: str = ""


def find_in_markdown(source: str) -> Iterator[Span]:
    """Yield the formulas and escaped dollar signs of `source` that are outside code."""
    return _find_spans(_mask_code(source), _MARKDOWN_TOKEN, allow_prices=False)


def find_in_plain_text(text: str) -> Iterator[Span]:
    """Yield the formulas and escaped dollar signs of `text`. "$5 or $6" is not a formula."""
    return _find_spans(text, _PLAIN_TOKEN, allow_prices=True)


def _find_spans(text: str, pattern: re.Pattern[str], allow_prices: bool) -> Iterator[Span]:
    paragraph: list[re.Match[str]] = []
    for token in pattern.finditer(text):
        if token[0].count("\n") > 1:
            yield from _match_delimiters(paragraph, allow_prices)
            paragraph = []
        else:
            paragraph.append(token)
    yield from _match_delimiters(paragraph, allow_prices)


def _match_delimiters(tokens: Sequence[re.Match[str]], allow_prices: bool) -> Iterator[Span]:
    """Yield the spans of one paragraph. A search consumes every token that it passes."""
    closers = ["" if allow_prices and _is_price_start(token) else token[0] for token in tokens]
    last_indexes = {closer: index for index, closer in enumerate(closers) if closer}
    index = 0
    while index < len(tokens):
        opener = tokens[index]
        closer = _get_closer(opener[0])
        if opener[0].endswith("\\$"):
            yield Span(*opener.span())
        elif index < last_indexes.get(closer, -1):
            index = _find_closer_index(closers, closer, index + 1, last_indexes[closer])
            yield Span(opener.start(), tokens[index].end(), opener[0], closer)
        index += 1


def _find_closer_index(tokens: Sequence[str], closer: str, start: int, last_index: int) -> int:
    """Return the first index from `start` of `closer` outside braces, or else `last_index`."""
    brace_depth = 0
    for index in range(start, last_index):
        token = tokens[index]
        if token == closer and brace_depth == 0:
            return index
        if token == "{":
            brace_depth += 1
        elif token == "}" and brace_depth > 0:
            brace_depth -= 1
    return last_index


def _is_price_start(token: re.Match[str]) -> bool:
    return token[0] == "$" and token.string[token.end() : token.end() + 1].isdigit()


def _get_closer(token: str) -> str:
    """Return the delimiter that closes `token`, or "" if `token` opens no formula."""
    if token.startswith("\\begin"):
        return token.replace("begin", "end", 1)
    if token.endswith(("(", "[")):
        return token.translate(_BRACKET_PAIRS)
    return token if token in ("$", "$$") else ""


def _mask_code(source: str) -> str:
    """Return `source` with each character of a fenced block or a code span replaced by "x"."""
    lines = []
    open_fence = ""
    for line in source.split("\n"):
        match = _FENCE.match(line)
        if match is None:
            lines.append("x" * len(line) if open_fence else _mask_code_spans(line))
            continue
        lines.append(" " * len(line))  # No formula continues past a fence, as for a blank line.
        fence = match[1]
        if not open_fence:
            open_fence = fence
        elif fence.startswith(open_fence) and line.strip(" \t>") == fence:
            open_fence = ""
    return "\n".join(lines)


def _mask_code_spans(line: str) -> str:
    """Return `line` with each code span, including its backticks, replaced by "x" characters."""
    backtick_runs = list(re.finditer("`+", line))
    last_starts = {run[0]: run.start() for run in backtick_runs}
    characters = list(line)
    opener = None
    for run in backtick_runs:
        start, end = run.span()
        if opener is None:
            if start < last_starts[run[0]] and line[start - 1 : start] != "\\":
                opener = run
        elif run[0] == opener[0]:
            characters[opener.start() : end] = "x" * (end - opener.start())
            opener = None
    return "".join(characters)
