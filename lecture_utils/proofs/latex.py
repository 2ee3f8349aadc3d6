"""Find symbols in a LaTeX formula."""

import re
from collections.abc import Iterable

# A command that changes the meaning of its argument forms one token with it.
_TOKEN = re.compile(
    r"\\(?:text\w*|math[a-z]+|operatorname|(?:wide)?(?:hat|tilde)|bar|vec|dot)"
    r"(?:\s*\{[^{}]*\}|\s+\w)|\\[a-zA-Z]+|\\.|\S"
)
_STEP_SUBSCRIPT = r"_ (?:[kTs]|\{ [kTs](?: [-+] \d)?(?: , i)? \})"


def find_symbols(formula: str, symbols: Iterable[str]) -> list[str]:
    """Return those of `symbols` that appear in `formula`, in order of first appearance.

    A subscript is part of a symbol, so `D` is not in `D_2`. The subscript `k` matches any step,
    so `A_k` is in `A_T`, `A_{k-1}` and `A_{k,i}`.
    """
    tokens = _normalize_tokens(formula)
    offsets = {}
    for symbol in symbols:
        pattern = re.escape(_normalize_tokens(symbol)).replace(r"_\ k", _STEP_SUBSCRIPT)
        if match := re.search(f"{pattern}(?!_)", tokens):
            offsets[symbol] = match.start()
    return sorted(offsets, key=offsets.__getitem__)


def _normalize_tokens(latex: str) -> str:
    """Return the tokens with a space on both sides of each, and no braces around a single one."""
    tokens = (re.sub(r"\s+(\w)$", r"{\1}", token) for token in _TOKEN.findall(latex))
    joined = " ".join("".join(token.split()) for token in tokens)
    return re.sub(r"(?<= )\{ (\S+) \}(?= )", r"\1", f" {joined} ")
