"""Describe a failed case: its input, the expected result and the actual one, in bounded text.

The text depends on the values alone, so the notebook and the grader print the same.
"""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from lecture_utils.array_types import Array

MAX_ENTRY_COUNT = 12  # A larger array is shown by its shape.
MAX_CALL_LENGTH = 500
MIN_DIGITS = 6
MAX_DIGITS = 17


def match_entries(actual: Any, expected: Any) -> Any:
    """Return a mask of the entries that are equal within tolerance, or both not finite."""
    actual, expected = (np.where(np.isfinite(x), x, np.nan) for x in (actual, expected))
    return np.isclose(actual, expected, rtol=1e-6, atol=1e-7, equal_nan=True)


def count_digits(first: float, second: float) -> int:
    """Return how many significant digits print two numbers differently, at least `MIN_DIGITS`."""
    for digits in range(MIN_DIGITS, MAX_DIGITS + 1):
        if f"{first:.{digits}g}" != f"{second:.{digits}g}":
            return digits
    return MIN_DIGITS


def format_number(number: float, digits: int = MIN_DIGITS) -> str:
    """Return `number` to `digits` significant digits, or more if it would look like an integer."""
    if not np.isfinite(number) or isinstance(number, int):
        return str(number)
    digits = max(digits, count_digits(number, round(number)))
    return f"{number + 0.0:.{digits}g}"  # Adding 0.0 turns -0.0 into 0.0.


def format_value(value: Any, digits: int = MIN_DIGITS) -> str:
    """Return a number or a small array as a Python literal, and a large array as its shape."""
    array = np.asarray(value)
    if array.size > MAX_ENTRY_COUNT or not array.size:
        return f"<array of shape {array.shape}>"
    if array.ndim:
        return f"[{', '.join(format_value(row, digits) for row in array)}]"
    return format_number(array.item(), digits) if array.dtype.kind in "iuf" else repr(array.item())


def format_call(name: str, parameters: Sequence[str], arguments: Sequence[Any]) -> str:
    """Return a call such as `f(x=1, y=2)`. Without a name for each argument, none is named."""
    names = parameters if len(parameters) == len(arguments) else ()
    texts = []
    for parameter, argument in zip_longest(names, arguments):
        try:
            text = format_value(argument)
        except ValueError:  # A ragged list is not an array.
            text = f"<{len(argument)} items>"
        texts.append(f"{parameter}={text}" if parameter else text)
    return f"{name}({textwrap.shorten(', '.join(texts), MAX_CALL_LENGTH, placeholder=' ...')})"


def format_difference(actual: Array, expected: Array) -> str:
    """Return the sentences that contrast two results, which must differ."""
    if np.squeeze(actual).shape != np.squeeze(expected).shape:
        return f"Expected {_format_with_shape(expected)}, got {_format_with_shape(actual)}."
    actual = np.reshape(actual, np.shape(expected))
    differs = ~match_entries(actual, expected)
    not_finite = differs & ~np.isfinite(actual)
    if not_finite.any():
        mask, condition = not_finite, "is not finite"
    else:
        mask, condition = differs, "differs"
    index = np.argwhere(mask)[0].tolist()
    expected_entry, actual_entry = np.asarray(expected)[*index], actual[*index]
    digits = count_digits(expected_entry, actual_entry)
    location = f"The first entry that {condition} is at index {index}"
    if actual.size > MAX_ENTRY_COUNT:
        return (
            f"{location}: expected {format_value(expected_entry, digits)}, "
            f"got {format_value(actual_entry, digits)}."
        )
    values = f"Expected {format_value(expected, digits)}, got {format_value(actual, digits)}."
    return f"{values} {location}." if actual.size > 1 else values


def _format_with_shape(value: Array) -> str:
    if not np.ndim(value):
        return f"the single number {format_value(value)}"
    description = f"an array of shape {value.shape}"
    if 0 < value.size <= MAX_ENTRY_COUNT:
        description += f" with the entries {format_value(value)}"
    return description
