"""Convert LaTeX to MathML, which browsers typeset and screen readers read."""

import html
import re
from functools import lru_cache

import math_core

# The tokens that open a group, those that close one, and the operators before which a line may end.
_TOKEN_PATTERN = re.compile(
    r"(?P<open>[{(\[]|\\begin\b|\\langle\b)|(?P<close>[})\]]|\\end\b|\\rangle\b)"
    r"|(?P<operator> (?:[=+]|\\[lg]eq?) )"
)


@lru_cache(maxsize=1024)
def format_formula(latex: str) -> str:
    """Return the HTML of a formula that wraps at its operators, or its source if it is invalid."""
    converter = math_core.LatexToMathML(fancy_error=False)
    for terms in _split_terms(latex), [latex]:
        try:
            return "<wbr>".join(
                converter.convert_with_local_state(term, displaystyle=False) for term in terms
            )
        except math_core.LatexError:
            continue
    return f"<code>{html.escape(latex)}</code>"


def format_text(text: str) -> str:
    """Return the HTML of plain text with `$...$` formulas."""
    parts = re.split(r"\$([^$]+)\$", text)
    return "".join(
        format_formula(part) if i % 2 else html.escape(part) for i, part in enumerate(parts)
    )


def _split_terms(latex: str) -> list[str]:
    """Split before each operator that is in no group. MathML itself never breaks a line."""
    depth = 0
    starts = [0]
    for token in _TOKEN_PATTERN.finditer(latex):
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if token.lastgroup == "operator" and depth == 0:
            starts.append(token.start())
    first, *others = (
        latex[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)
    )
    return [first, *(f"{{}}{term}" for term in others)]  # The empty group keeps the spacing.
