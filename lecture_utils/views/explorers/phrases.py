"""Numbers and phrases that the explorers' descriptions share."""

import math
from collections.abc import Iterable

import numpy as np

from lecture_utils.views.framework.formatting import format_number, use_unicode_minus


def format_value(value: float) -> str:
    """Return `value` to three significant digits, with a Unicode minus, or a phrase for NaN."""
    if math.isnan(value):
        return "an undefined value"
    return use_unicode_minus(format_number(value + 0.0))  # Adding 0.0 turns -0.0 into 0.0.


def format_point(point: Iterable[float]) -> str:
    """Return the finite coordinates of `point` in parentheses, to two decimal places."""
    coordinates = ", ".join(f"{round(float(value), 2) + 0.0:.2f}" for value in point)
    return use_unicode_minus(f"({coordinates})")


def format_count(count: int | np.integer, noun: str) -> str:
    """Return `count` and `noun`, with an "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_change(first: float, last: float) -> str:
    """Return a verb phrase for the net change from `first` to `last`, to three decimal places."""
    change = round(float(last - first), 3)
    if not change:
        return "has no net change"
    return f"{'rises' if change > 0 else 'falls'} by {abs(change):.3f}"
