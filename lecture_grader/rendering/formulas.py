"""Convert LaTeX to MathML, which browsers render without JavaScript."""

import re
from html import escape

import math_core

from lecture_grader.parsing import math_delimiters
from lecture_grader.parsing.math_delimiters import Span

from .sanitizing import sanitize_html

# math-core recurses once per nested group or command, and overflows its stack at a few thousand.
_MAX_NESTING_TOKENS = 1500
# A macro can expand to any depth, so the limit above does not bound a formula that defines one.
_MACRO_DEFINITION = re.compile(
    r"\\(?:(?:re)?new(?:command|environment)|providecommand|[gex]?def|let|DeclareMathOperator)"
    r"(?![A-Za-z])"
)
_ENVIRONMENT = re.compile(r"(\\(?:begin|end))\{(\w+\*?)\}")
# JupyterLab numbers an equation only if it has a \tag, and math-core has no "split".
_ENVIRONMENT_ALIASES = {name: f"{name}*" for name in ("align", "equation", "gather", "multline")}
_ENVIRONMENT_ALIASES["split"] = "aligned"
_ESCAPE_OR_SPECIAL = re.compile(r"(\\\\)\[-?[\d.]+ ?[a-z]{2}\]|(\\.)|([%#])")
_TEXT_COMMAND = re.compile(r"\\text\{((?:[^{}$\\]|\$[^$]{1,200}\$){1,200}+)\}")


def render_plain_text(text: str) -> str:
    """Return `text` as sanitized HTML. Formulas are typeset, and the rest is literal."""
    parts = []
    position = 0
    for span in math_delimiters.find_in_plain_text(text):
        parts += [escape(text[position : span.start]), render_span(text, span)]
        position = span.end
    return sanitize_html("".join(parts) + escape(text[position:]))


def render_span(text: str, span: Span) -> str:
    """Return the HTML of the formula or the escaped dollar sign at `span` in `text`."""
    if not span.opener:
        return "$"
    source = text[span.start : span.end]
    if span.opener.startswith("\\begin"):
        return _convert_latex(source, is_display=True)
    latex = source[len(span.opener) : -len(span.closer)]
    if not latex.strip():
        return escape(source)
    # In "$a$$b$", one inline formula ends where the next starts.
    formulas = re.split(r"(?<!\\)\$\$", latex) if span.opener == "$" else [latex]
    is_display = span.opener.endswith(("$$", "["))
    return "".join(_convert_latex(formula, is_display) for formula in formulas)


def _convert_latex(source: str, is_display: bool) -> str:
    """Return MathML, or the source in a `<code>` element if math-core cannot convert it."""
    fallback = f"<code>{escape(source)}</code>"
    if sum(map(source.count, "\\{^_")) > _MAX_NESTING_TOKENS or _MACRO_DEFINITION.search(source):
        return fallback
    converter = math_core.LatexToMathML(fancy_error=False)
    try:
        latex = _normalize_latex(source, is_display)
        return str(converter.convert_with_local_state(latex, displaystyle=is_display))
    except math_core.LatexError:
        return fallback


def _normalize_latex(latex: str, is_display: bool) -> str:
    """Rewrite the constructs that JupyterLab accepts, and that math-core rejects or misreads."""

    def rename_environment(match: re.Match[str]) -> str:
        return f"{match[1]}{{{_ENVIRONMENT_ALIASES.get(match[2], match[2])}}}"

    def split_text(match: re.Match[str]) -> str:
        """Move each inline formula out of a text command."""
        parts = match[1].split("$")
        parts[::2] = [rf"\text{{{text}}}" if text else "" for text in parts[::2]]
        return "{" + "".join(parts) + "}" if len(parts) > 1 else match[0]

    # Remove the spacing from "\\[2pt]", and escape "#" and "%". A "%" would start a comment.
    latex = _ESCAPE_OR_SPECIAL.sub(lambda match: match[1] or match[2] or f"\\{match[3]}", latex)
    latex = _ENVIRONMENT.sub(rename_environment, latex)
    latex = _TEXT_COMMAND.sub(split_text, latex)
    if is_display and "\\tag" in latex and not re.search(r"\\end\{\w+\*\}\s*$", latex):
        return rf"\begin{{gather*}}{latex}\end{{gather*}}"  # \tag needs an equation environment.
    if is_display and "\\\\" in latex and "\\begin" not in latex:
        return rf"\begin{{gathered}}{latex}\end{{gathered}}"
    return latex
