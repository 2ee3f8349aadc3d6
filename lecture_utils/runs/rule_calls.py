"""Call a rule's `update`, and validate and normalize what it returns."""

from typing import Any

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.arrays import as_array_like, is_tracer, unflatten_tree
from lecture_utils.caching import cache_weakly
from lecture_utils.optimizers import STATE_TYPES, Kronecker, Metric, Optimizer

type Preconditioner = Array | Metric | Kronecker

# A subclass of a built-in rule may use a plain tuple in place of any of these.
_INTERCHANGEABLE_TYPES = tuple, *STATE_TYPES


def call_update(
    rule: Optimizer, state: Any, w: Array, g: Array, k: int, eta: ScalarOrArray
) -> tuple[Any, Array, Preconditioner]:
    """Return the new state, m_k and A_k. The rule gets copies of `w` and `g`, which it may change.

    Raises:
        ValueError: If `update` does not return three values, or m_k is not shaped like `g`.
    """
    # `update` may modify `state` in place, so its structure is copied first.
    structure = unflatten_tree(state, "", str) if is_tracer(g) else None
    keywords = {}
    for name in _find_optional_arguments(type(rule).update):
        keywords[name] = w.copy() if name == "w" else eta
    result = rule.update(state, g.copy(), k, **keywords)
    if not isinstance(result, tuple) or len(result) != 3:
        raise make_return_error(rule, "three values: the new state, m and A")
    new_state, m, A = result
    m = as_array_like(m, g)
    if m.shape != g.shape:
        raise make_return_error(rule, f"an m of shape {g.shape}, not {m.shape}")
    if not isinstance(A, (Metric, Kronecker)):
        A = as_array_like(A, g)
    if structure is not None:
        new_state = _match_tuple_types(new_state, structure)
    return new_state, m, A


def as_metric(rule: Optimizer, A: Preconditioner, dim: int) -> Metric:
    """Convert the A_k that `rule` returned for `dim` coordinates to a `Metric`."""
    if isinstance(A, Metric):
        return A
    if isinstance(A, Kronecker):
        raise make_return_error(rule, "a Kronecker only if its class has `by_layer = True`")
    if A.shape == (dim, dim):
        return Metric.from_matrix(A)
    if A.shape not in ((), (1,), (dim,)):
        expected = f"A as a number or with shape ({dim},) or ({dim}, {dim})"
        raise make_return_error(rule, f"{expected}, not {A.shape}")
    return Metric(A if A.ndim else np.reshape(A, 1))


def make_return_error(rule: Optimizer, expected: str) -> ValueError:
    """Return the error for an invalid return value of `rule.update`."""
    return ValueError(f"{type(rule).__name__}.update must return {expected}")


@cache_weakly
def _find_optional_arguments(update: Any) -> set[str]:
    """Return which of "w" and "eta" the method `update` takes after (self, state, g, k)."""
    positional = set(update.__code__.co_varnames[:4]) if hasattr(update, "__code__") else set()
    return (validation.get_argument_names(update) & {"w", "eta"}) - positional


def _match_tuple_types(new: Any, old: Any) -> Any:
    """Return the state `new` with the `_INTERCHANGEABLE_TYPES` that `old` has at each position.

    The JIT requires a state to keep its container types. Without this conversion, a subclass of
    Adam that inherits `start` and returns `(m, G, weight)` from `update` would not be compiled.
    """
    new_type, old_type = type(new), type(old)
    if new_type is old_type is dict and new.keys() == old.keys():
        return {key: _match_tuple_types(child, old[key]) for key, child in new.items()}
    if not isinstance(new, tuple | list) or not isinstance(old, tuple | list):
        return new
    if len(new) != len(old):
        return new
    children = list(map(_match_tuple_types, new, old))
    types = {new_type, old_type}
    if tuple in types and types.issubset(_INTERCHANGEABLE_TYPES):
        return getattr(old_type, "_make", tuple)(children)
    if all(child is original for child, original in zip(children, new, strict=True)):
        return new
    return getattr(new_type, "_make", new_type)(children)
