"""Validate a claim's symbols, and the return values of its functions."""

from collections.abc import Callable, Mapping
from numbers import Real
from reprlib import repr as short_repr
from typing import Any

import numpy as np

from lecture_utils.array_types import Array


def _as_real_array(value: Any) -> Array | None:
    """Return `value` as float64, or None unless it is one or more real, unmasked numbers."""
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    if array.dtype.kind == "O":
        is_real = all(isinstance(entry, Real) for entry in array.flat)
    else:
        is_real = array.dtype.kind in "biuf"
    if not is_real or not array.size or np.ma.is_masked(value):
        return None
    return array.astype(float, copy=False)


def check_symbols(symbols: Any) -> None:
    """Raise ValueError unless `symbols` maps non-blank strings to non-blank strings."""
    if not isinstance(symbols, Mapping) or not all(
        isinstance(text, str) and text.strip() for text in (*symbols, *symbols.values())
    ):
        raise ValueError(
            'symbols must map LaTeX to definitions, like {"D": "the diameter"}, '
            f"not {short_repr(symbols)}"
        )


def check_truth_value(description: str, value: Any) -> bool:
    """Return True if `value`, or every entry of it, is true."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    array = _as_real_array(value)
    if array is None or np.isnan(array).any():
        raise ValueError(f"{description} must return True or False, not {short_repr(value)}")
    return bool(array.all())


def check_rows(description: str, value: Any, row_count: int) -> Array:
    """Return `value` as a 2-D array with a row for each step."""
    array = _as_real_array(value)
    if array is None:
        raise ValueError(
            f"{description} must be real numbers, not complex, masked, empty or None, "
            f"but is {short_repr(value)}"
        )
    if not array.ndim:
        return np.full((row_count, 1), array)
    if len(array) != row_count:
        raise ValueError(
            f"{description} must be a number or have a row for each of its {row_count} steps, "
            f"but has the shape {array.shape}"
        )
    return array.reshape(row_count, -1)


def check_sides(name: str, sides: Any, row_count: int) -> tuple[Array, Array]:
    """Return the two sides of the claim `name` as 2-D arrays of one shape."""
    if not isinstance(sides, tuple | list) or len(sides) != 2:
        raise ValueError(f"claim {name!r} must return its two sides, as (left, right)")
    lhs, rhs = (check_rows(f"each side of claim {name!r}", side, row_count) for side in sides)
    if lhs.shape[1] > 1 and rhs.shape[1] > 1:
        lhs_shape, rhs_shape = map(np.shape, sides)
        has_matrix_rows = min(len(lhs_shape), len(rhs_shape)) > 2
        if lhs.shape != rhs.shape or (has_matrix_rows and lhs_shape != rhs_shape):
            raise ValueError(
                f"the sides of claim {name!r} must have rows of one shape, or a number for each "
                f"step, but have the shapes {lhs_shape} and {rhs_shape}"
            )
    elif lhs.shape != rhs.shape:
        lhs, rhs = np.broadcast_arrays(lhs, rhs)
    return lhs, rhs


def check_step_axis(
    name: str, sides: Any, dim: int, compute_truncated_sides: Callable[[], Any]
) -> None:
    """Raise ValueError if a 1-D side could have an entry for each coordinate, not for each step.

    Args:
        compute_truncated_sides: Returns the sides on a truncated record. A side that has an entry
            for each step is shorter there.
    """
    shapes = [np.shape(side) for side in sides]
    if dim == 1 or (dim,) not in shapes:
        return
    has_coordinates = any(shape[1:] not in ((), (1,)) for shape in shapes)
    try:
        truncated_shapes = [np.shape(side) for side in compute_truncated_sides()]
    except (LookupError, ValueError):  # The claim is written for this number of steps.
        is_ambiguous = has_coordinates
    else:
        is_ambiguous = (dim,) in truncated_shapes if has_coordinates else shapes == truncated_shapes
    if is_ambiguous:
        raise ValueError(
            f"a side of claim {name!r} has the shape ({dim},), which is ambiguous with {dim} steps "
            f"and {dim} coordinates. Write side[:, None] for a number per step, or "
            "np.broadcast_to(side, t.w.shape) for a number per coordinate"
        )
