"""Validate and convert arguments. Every error message starts with the argument's name."""

import inspect
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import ArrayLike

from .array_types import Array

MAX_ALLOCATION_BYTES = 2 * 2**30

# NumPy casts these to float64 with no error: NaT, for example, becomes -9.2e18.
_NON_REAL_TYPES = NoneType, complex, np.complexfloating, np.datetime64, np.timedelta64, np.void
_CONVERSION_ERRORS = TypeError, ValueError, OverflowError
_MAX_AXIS_COUNT = 64  # NumPy's limit.


def check_array(name: str, value: ArrayLike, *, finite: bool = True) -> Array:
    """Return a read-only float64 copy of `value`, which may be sparse or a pandas object."""
    check_size(name, value)
    try:
        array = _convert_to_array(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be real numbers, in rows of one length: {error}") from None
    if array.size == 0:
        raise ValueError(f"{name} must hold at least one number, but is empty")
    if np.ma.is_masked(array):
        location = describe_index(value, np.argwhere(np.ma.getmaskarray(array))[0])
        raise ValueError(f"{name} must be real numbers, but has a masked entry{location}")
    array = _convert_to_floats(name, np.asarray(array), value)
    is_valid = np.isfinite(array) if finite else ~np.isnan(array)
    if not is_valid.all():
        index = np.unravel_index(is_valid.argmin(), array.shape)
        expected = "finite numbers" if finite else "numbers"
        location = describe_index(value, index)
        raise ValueError(f"{name} must hold {expected} only, but has {array[index]}{location}")
    return make_read_only(array)


def _convert_to_array(value: Any) -> Array:
    """Return `value` as an array that keeps its mask and the types of its entries."""
    array: Array
    if isinstance(value, range):
        array = np.arange(value.start, value.stop, value.step)
    elif hasattr(value, "toarray"):
        array = value.toarray()
    elif is_data_frame(value) and all(dtype.kind in "biuf" for dtype in value.dtypes):
        array = value.to_numpy(float, na_value=np.nan)  # This avoids dtype=object.
    elif not isinstance(value, list | tuple):
        array = np.asanyarray(value)
    elif np.ma.MaskedArray in map(type, value):
        array = np.ma.asarray(value)
    else:
        array = np.array(value)
        # One string or complex number in a list makes NumPy convert every entry to that type.
        if array.dtype.kind in "cSU":
            array = np.array(value, dtype=object)
    return array


def _convert_to_floats(name: str, array: Array, source: object) -> Array:
    """Return a float64 copy of `array`, or raise an error that locates an entry in `source`."""
    types = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    if not any(issubclass(entry_type, _NON_REAL_TYPES) for entry_type in types):
        with suppress(*_CONVERSION_ERRORS):
            return np.array(array, dtype=float, order="C")
    index, entry = next(item for item in np.ndenumerate(array) if not _is_real(item[1]))
    location = describe_index(source, index)
    raise ValueError(f"{name} must be real numbers, but has {entry!r:.80}{location}")


def _is_real(entry: Any) -> bool:
    with suppress(*_CONVERSION_ERRORS):
        return not isinstance(entry, _NON_REAL_TYPES) and np.ndim(np.float64(entry)) == 0
    return False


def is_data_frame(value: object) -> bool:
    """Return True if `value` is a pandas DataFrame. The package does not import pandas."""
    return hasattr(value, "iloc") and getattr(value, "ndim", None) == 2


def describe_index(source: Any, index: Iterable[Any]) -> str:
    """Return the location of an entry of `source`, with its labels if that is a pandas object."""
    positions = [int(i) for i in index]
    if not positions:
        return ""
    labels = positions
    if hasattr(source, "iloc"):
        labels = [axis[[i]].tolist()[0] for axis, i in zip(source.axes, positions, strict=False)]
        if source.ndim == 1 and source.name is not None:
            labels.append(source.name)
    if len(labels) != 2:
        return f" at index {positions}"
    return f" at index {positions} (row {labels[0]!r}, column {labels[1]!r})"


def make_read_only(array: Array) -> Array:
    """Clear the `writeable` flag of `array`, and return it."""
    array.flags.writeable = False
    return array


def check_non_negative(name: str, value: ArrayLike) -> float:
    """Return `value` as one number that is at least 0."""
    array = check_array(name, value)
    if array.ndim or array < 0:
        raise ValueError(f"{name} must be one number, at least 0, not {value!r}")
    return float(array)


def check_integer(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int of at least `minimum`. An integral float, such as 5e6, is valid."""
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if not is_number or isinstance(value, bool) or not minimum <= value < 2**62 or value % 1:
        raise ValueError(f"{name} must be an integer, at least {minimum}, not {value!r}")
    return int(value)


def check_vector(name: str, value: ArrayLike, dim: int | None) -> Array:
    """Return `value` as a vector, of length `dim` if that is given."""
    vector = np.atleast_1d(check_array(name, value))
    if vector.ndim != 1 or dim not in (None, vector.size):
        length = f" of length {dim}" if dim else ""
        raise ValueError(f"{name} must be a vector{length}, but has shape {vector.shape}")
    return vector


def check_last_axis(name: str, array: Array, length: int | None) -> None:
    """Raise ValueError unless the last axis of `array` has this length."""
    if array.shape[-1:] != (length,):
        raise ValueError(f"{name} must have a last axis of length {length}, not {array.shape}")


def check_symmetric(name: str, value: ArrayLike) -> Array:
    """Return `value` as a symmetric matrix, or as a vector that represents a diagonal one."""
    matrix = np.atleast_1d(check_array(name, value))
    if matrix.ndim > 2 or matrix.shape != matrix.T.shape:
        raise ValueError(
            f"{name} must be a square matrix, or a vector for a diagonal one, "
            f"but has shape {matrix.shape}"
        )
    # A computed inverse is symmetric only up to rounding.
    if np.abs(matrix - matrix.T).max() > 1e-8 * np.abs(matrix).max():
        raise ValueError(f"{name} must be symmetric, but differs from its transpose")
    return check_array(name, matrix / 2 + matrix.T / 2)


def check_choice(name: str, value: object, options: Sequence[object]) -> None:
    """Raise ValueError unless `value` is one of `options`."""
    if not isinstance(value, str | int | np.bool_) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def check_memory_limit(float_count: int, advice: str, subject: str = "the result") -> None:
    """Raise ValueError if `float_count` floats exceed 2 GiB. Call it before allocating them."""
    byte_count = 8 * float_count
    if byte_count > MAX_ALLOCATION_BYTES:
        raise ValueError(
            f"{subject} would take {byte_count / 2**30:,.1f} GiB and the limit is 2 GiB: {advice}"
        )


def get_shape(value: Any) -> tuple[int, ...]:
    """Return the shape of `value` without expanding it. Of a nested list, only row 0 is read."""
    shape: list[int] = []
    while isinstance(value, list | tuple | range) and value and len(shape) < _MAX_AXIS_COUNT:
        # len() overflows on a range of 2**63 or more.
        shape.append(value.index(value[-1]) + 1 if isinstance(value, range) else len(value))
        value = value[0]
    return *shape, *np.shape(value)


def check_size(name: str, value: Any) -> None:
    """Raise ValueError if `value` expands to over 2 GiB, as a range or a broadcast view can."""
    size = math.prod(get_shape(value))
    if isinstance(value, np.ndarray) and 8 * size > MAX_ALLOCATION_BYTES:
        low, high = byte_bounds(value)
        if high - low >= value.nbytes:  # Every entry is in memory already.
            return
    check_memory_limit(size, "use fewer entries", f"{name}, as a dense array,")


def get_argument_names(function: Any) -> set[str]:
    """Return the parameter names of `function`, or an empty set if it has no signature."""
    try:
        return set(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return set()
