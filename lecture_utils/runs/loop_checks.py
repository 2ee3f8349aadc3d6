"""The checks that the NumPy loop makes on a problem and a rule while it runs."""

from typing import Any

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.arrays import flatten_tree
from lecture_utils.optimizers import Optimizer
from lecture_utils.problems import Problem

from .config import RunConfig
from .step import UpdateResult

_OVERFLOW_THRESHOLD = 1e100  # No valid rule overflows on numbers of a smaller magnitude.


def check_gradient(problem: Problem, g: Any, shape: tuple[int, ...]) -> Array:
    """Return a float64 copy of `g`, since `problem` may reuse the array that it returns."""
    copy = np.array(g, float)
    if copy.shape != shape:
        name = type(problem).__name__
        raise ValueError(f"{name}.gradient must return shape {shape}, not {copy.shape}")
    return copy


def check_state_memory(config: RunConfig, tree: Any) -> None:
    """Raise ValueError if a copy of `tree` for each member would exceed the memory limit."""
    entry_count = sum(getattr(leaf, "nbytes", 8) // 8 for _, leaf in flatten_tree(tree, ""))
    config.check_state_size(entry_count)


def diagnose_nonfinite_update(
    rule: Optimizer, w: Array, g: Array, k: int, update: UpdateResult
) -> None:
    """Raise ValueError if an invalid m or A made `update.v` non-finite. Return on an overflow."""
    if _has_large_input(w, g, update.state):
        return
    method = f"{type(rule).__name__}.update"
    if np.any(update.A.values < 0):
        raise ValueError(f"{method} must return an A with no negative entry, but did at step {k}")
    if not update.A.is_diagonal and np.isnan(update.A.values).any():
        raise ValueError(
            f"{method} must return a finite, symmetric and positive semidefinite A, but did not at "
            f"step {k}"
        )
    for name, value in ("m", update.m), ("A", update.A.values):
        if not np.isfinite(value).all():
            raise ValueError(
                f"{method} returned an {name} that is not finite at step {k}, from finite input. "
                "Look for the root of a negative number, or a division by zero"
            )


def _has_large_input(w: Array, g: Array, state: Any) -> bool:
    """Return True if any argument is large enough to overflow, or `w` or `g` holds NaN."""
    for _, leaf in flatten_tree(state, ""):
        if isinstance(leaf, np.ndarray | float) and np.any(np.abs(leaf) > _OVERFLOW_THRESHOLD):
            return True
    return not np.abs(np.append(w, g)).max() < _OVERFLOW_THRESHOLD
