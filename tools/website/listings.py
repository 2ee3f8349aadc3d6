"""Lay out a lecture's code: show what a student reads, and fold setup code and assertions."""

import ast
import re

_DEFINITIONS = ast.FunctionDef, ast.ClassDef
_DISCLOSURE = re.compile(
    r'<details class="listing"><summary>(\w+)</summary>\n\n'
    r"```python\n((?:(?!```).)*)\n```\n\n</details>",
    re.S,
)
_OUTPUT_BLOCK = r"```\{code-block\} text\n(?:(?!```).)*```"


def format_listing(source: str, is_visible: bool = False) -> str:
    """Return Python code as Markdown, with each `assert` inside a closed disclosure.

    All of `source` is folded, unless `is_visible` is true or it defines a function or a class.
    """
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # An IPython magic, or a fragment of code.
        return _format_code(source)
    checks = [statement for statement in statements if _contains_assert(statement)]
    if checks and not any(isinstance(node, ast.Expr) for s in statements for node in ast.walk(s)):
        is_visible = False  # Any output comes from the assertions themselves.
    if not (is_visible or any(isinstance(statement, _DEFINITIONS) for statement in statements)):
        is_import = all(isinstance(each, ast.Import | ast.ImportFrom) for each in statements)
        return _format_disclosure("Check" if checks else "Imports" if is_import else "Code", source)
    if not checks:
        return _format_code(source)

    lines = source.splitlines()
    removed = {
        index
        for check in checks
        for node in ast.walk(check)
        if isinstance(node, ast.stmt) and _is_only_check(node)
        for index in _get_line_range(node, lines)
    }
    code = "\n".join(line for index, line in enumerate(lines) if index not in removed)
    code = re.sub(r"\n{4,}", "\n\n\n", code).strip()
    check_code = "\n".join(lines[i] for check in checks for i in _get_line_range(check, lines))
    disclosure = _format_disclosure("Check", check_code)
    return f"{_format_code(code)}\n\n{disclosure}" if code else disclosure


def merge_disclosures(page: str) -> str:
    """Return `page` with each disclosure after its cell's output, and adjacent ones joined."""
    page = re.sub(
        rf"({_DISCLOSURE.pattern})((?:\n\n{_OUTPUT_BLOCK})+)",
        lambda match: f"{match[4].lstrip()}\n\n{match[1]}",
        page,
        flags=re.S,
    )
    return re.sub(
        rf"{_DISCLOSURE.pattern}(?:\n\n{_DISCLOSURE.pattern})+", _join_disclosures, page, flags=re.S
    )


def _join_disclosures(match: re.Match[str]) -> str:
    labels, sources = zip(*_DISCLOSURE.findall(match[0]), strict=True)
    return _format_disclosure("Check" if "Check" in labels else "Code", "\n\n".join(sources))


def _contains_assert(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Assert) for node in ast.walk(statement))


def _is_only_check(statement: ast.stmt) -> bool:
    """Return whether `statement` is an `assert`, or a block of assertions and their assignments."""
    allowed = ast.Assert, ast.Assign, ast.For, ast.If, ast.With
    return _contains_assert(statement) and all(
        isinstance(node, allowed) for node in ast.walk(statement) if isinstance(node, ast.stmt)
    )


def _get_line_range(statement: ast.stmt, lines: list[str]) -> range:
    """Return the indexes in `lines` of `statement` and of the comments directly above it."""
    start = statement.lineno - 1
    while start and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return range(start, statement.end_lineno or statement.lineno)


def _format_code(source: str) -> str:
    return f"```python\n{source}\n```"


def _format_disclosure(label: str, source: str) -> str:
    opening = f'<details class="listing"><summary>{label}</summary>'
    return f"{opening}\n\n{_format_code(source)}\n\n</details>"
