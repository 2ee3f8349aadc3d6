"""Escape a user's text for one cell of a Markdown table."""

import re


def escape_text(text: str) -> str:
    """Return Markdown that displays as `text`, on one line."""
    escaped = re.sub(r"[\\`*_\[\]<>&|~$]", lambda match: f"&#{ord(match[0])};", _join_lines(text))
    # MathJax reads the rendered text, and pairs no delimiters across elements.
    return re.sub(r"&#(36|92);", r"<span>\g<0></span>", escaped)


def format_code(text: str) -> str:
    """Return `text` as a code span, or as escaped text if a code span could not hold it."""
    if re.fullmatch(r"[\w .,()-]+", text):
        return f"`{text}`"
    return f"<code>{escape_text(text)}</code>"


def format_math(formula: str) -> str:
    """Return LaTeX as inline mathematics, with no character that ends the cell or starts HTML."""
    formula = re.sub(r"(?<!\\)\$", "", _join_lines(formula)).strip()
    for symbol, command in (r"\|", r"\Vert "), ("|", r"\vert "), ("<", r"\lt "), (">", r"\gt "):
        formula = formula.replace(symbol, command)
    return f"${formula.strip()}$" if formula else ""


def _join_lines(text: str) -> str:
    return " ".join(text.split())
