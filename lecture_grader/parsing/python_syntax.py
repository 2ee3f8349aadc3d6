"""Analyze Python code by its syntax tree, which ignores formatting. No code is executed."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

_MAX_CELL_LENGTH = 100_000  # Characters. A longer cell holds pasted numbers, and is not parsed.
_MAX_VALUE_LENGTH = 200
_FILENAME = "<student cell>"
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
warnings.filterwarnings("ignore", category=SyntaxWarning, module=_FILENAME)

type Constant = str | int | float


@lru_cache(maxsize=512)
def parse_statements(source: str) -> tuple[str, ...]:
    """Return a cell's top-level statements in a canonical form, without comments.

    The body of a cell magic counts as code. A cell with a syntax error is parsed line by line.
    """
    if len(source) > _MAX_CELL_LENGTH:
        return (source,)
    source = re.sub(r"\A\s*%%", "%", source)
    with contextlib.suppress(*_PARSE_ERRORS):
        return _parse_python(source)
    with contextlib.suppress(Exception):  # On a malformed magic, IPython raises various errors.
        return _parse_python(TransformerManager().transform_cell(source))
    return tuple(_parse_lines(source))


def _parse_lines(source: str) -> Iterator[str]:
    for line in source.split("\n"):
        try:
            yield from _parse_python(line)
        except _PARSE_ERRORS:
            yield line


def _parse_python(source: str) -> tuple[str, ...]:
    tree = ast.parse(source, _FILENAME)
    for node in ast.walk(tree):
        match node:
            case ast.Expr(
                ast.Constant(str(text)) as docstring
            ):  # Formatters change its whitespace.
                docstring.value = " ".join(text.split())
    return tuple(map(ast.unparse, tree.body))


def trace_constants(statements: Iterable[str]) -> Iterator[tuple[str, Mapping[str, Constant]]]:
    """Yield each statement, with the variables whose values are known constants after it."""
    variables: dict[str, Constant] = {}
    for statement in statements:
        if assignment := re.match(r"(\w+)(?:: \w+)? = (.*)", statement, re.S):
            name, expression = assignment.groups()
            try:
                if len(expression) > 2 * _MAX_VALUE_LENGTH:
                    raise ValueError(f"the expression for {name} is too long to evaluate")
                tree = ast.parse(expression, _FILENAME, "eval")
                variables[name] = _evaluate_constant(tree.body, variables)
            except (*_PARSE_ERRORS, TypeError, OverflowError):
                variables.pop(name, None)
        yield statement, variables


def _evaluate_constant(node: ast.expr, variables: Mapping[str, Constant]) -> Constant:
    """Return the value of an expression such as `str(1002)`, or raise `ValueError`."""
    match node:
        case ast.Constant(str() | int() | float() as value):
            return value
        case ast.Name(name) if name in variables:
            return variables[name]
        case ast.Call(ast.Name("str"), [operand], []) | ast.FormattedValue(operand, -1, None):
            return str(_evaluate_constant(operand, variables))
        case ast.Call(ast.Name("int"), [operand], []):
            return int(_evaluate_constant(operand, variables))
        case ast.Call(ast.Attribute(operand, "strip" | "lower" | "upper" as method), [], []):
            return str(getattr(str, method)(_evaluate_constant(operand, variables)))
        case ast.BinOp(left, ast.Add(), right):
            return _concatenate_strings(
                _evaluate_constant(part, variables) for part in (left, right)
            )
        case ast.JoinedStr(parts):
            return _concatenate_strings(_evaluate_constant(part, variables) for part in parts)
    raise ValueError(f"{type(node).__name__} is not a constant")


def _concatenate_strings(parts: Iterable[Constant]) -> str:
    text = ""
    for part in parts:
        if not isinstance(part, str):
            raise ValueError(f"only str is concatenated, not {type(part).__name__}")
        text += part
        if len(text) > _MAX_VALUE_LENGTH:
            raise ValueError(f"the string is longer than {_MAX_VALUE_LENGTH} characters")
    return text
