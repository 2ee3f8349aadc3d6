"""Array operations that NumPy lacks, and that work on tracers as well as on arrays.

To compile a run, `runs/jit` calls its code once with tracers in place of the arrays. Any code that
must treat a tracer differently goes through these functions, and so reads as plain NumPy.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeGuard

import numpy as np

from .array_types import Array, ScalarOrArray


def is_tracer(x: object) -> TypeGuard[Any]:
    """Return True if `x` is a tracer, which has a shape but no values."""
    return hasattr(x, "tape")


def is_known_zero(x: ScalarOrArray) -> bool:
    """Return True if every entry of `x` is 0 or False. A tracer is never known to be zero."""
    if type(x) is float:  # The common case comes first, because every step has it.
        return x == 0
    return not is_tracer(x) and not (x.any() if isinstance(x, np.ndarray) else x)


def require_values(x: Array, message: str) -> None:
    """Raise TypeError with `message` if `x` is a tracer, which makes the run fall back to NumPy."""
    if is_tracer(x):
        raise TypeError(message)


def as_array(x: Any, dtype: type = float) -> Array:
    """Return `x` as an array of type `dtype`. A tracer stays a tracer."""
    if not is_tracer(x):
        return np.asarray(x, dtype=dtype)
    tracer: Any = x
    return np.copy(tracer).astype(dtype)


def as_array_like(x: Any, other: Any) -> Array:
    """Return a float64 copy of `x`, which may be a list. It is a tracer if `other` is one."""
    if hasattr(other, "tape"):  # This is `is_tracer`, inlined because every step calls it twice.
        return as_array(other.tape.as_tracer(x))
    return np.array(x, dtype=float)


def take_rows_at(table: Array, index: Array | int) -> Array:
    """Return `table[index]`."""
    if is_tracer(index):
        rows: Array = index.tape.trace_take(table, index % len(table))
        return rows
    return table[index]


def compute_eigenpairs(matrix: Array) -> tuple[Array, Array]:
    """Return a finite symmetric matrix's eigenvalues, in any order, and eigenvectors as columns."""
    if is_tracer(matrix):
        values, vectors = matrix.tape.trace_eigh(matrix, in_any_order=True)
    else:
        values, vectors = np.linalg.eigh(matrix)
    return values, vectors


def iterate_while_increasing(function: Callable[[Array], Array], x: Array) -> Array:
    """Replace each entry of `x` by that of `function(x)`, for as long as that increases it."""
    if is_tracer(x):
        limit: Array = x.tape.trace_increasing_loop(function, x)
        return limit
    while True:
        candidate = function(x)
        is_larger = candidate > x
        if not np.any(is_larger):
            return x
        x = np.where(is_larger, candidate, x)


def flatten_tree(tree: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield the path and the value of each leaf of nested tuples, lists and dictionaries.

    Each path starts with `path`, and holds the type and the key of every container above the leaf.
    None is not a leaf.
    """
    if isinstance(tree, dict | tuple | list):
        items = tree.items() if isinstance(tree, dict) else enumerate(tree)
        for key, child in items:
            yield from flatten_tree(child, f"{path}.{type(tree).__name__}[{key!r}]")
    elif tree is not None:
        yield path, tree


def unflatten_tree(tree: Any, path: str, get_leaf: Callable[[str], Any]) -> Any:
    """Return a tree with the structure of `tree`, and `get_leaf(leaf_path)` for each leaf."""
    if not isinstance(tree, dict | tuple | list):
        return None if tree is None else get_leaf(path)
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    children = {
        key: unflatten_tree(child, f"{path}.{type(tree).__name__}[{key!r}]", get_leaf)
        for key, child in items
    }
    if isinstance(tree, dict):
        return children
    make_sequence = getattr(tree, "_make", type(tree))  # A named tuple has `_make`.
    return make_sequence(children.values())
