"""Read, compare and set the values of any type of control."""

import contextlib
import math
import re
from numbers import Real
from typing import Any

import ipywidgets as widgets

from .control_widgets import make_slider_options

# Matches "20,000". In any other number, such as "0,5", a comma is the decimal separator.
_THOUSANDS_PATTERN = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")


def get_allowed_values(control: Any) -> list[Any]:
    """Return the values that `control` can take, in order."""
    if hasattr(control, "options"):
        return list(control._options_values)  # `options` has several forms.
    if isinstance(control, widgets.IntSlider):
        return list(range(control.min, control.max + 1, control.step))
    if hasattr(control, "step"):
        step_count = round((control.max - control.min) / control.step)
        return [round(control.min + i * control.step, 12) for i in range(step_count + 1)]
    return [False, True]


def subsample_evenly(values: list[Any], max_count: int) -> list[Any]:
    """Return at most `max_count` evenly spaced items of `values`, with the first and the last."""
    count = min(max_count, len(values))
    return [values[round(i * (len(values) - 1) / max(1, count - 1))] for i in range(count)]


def is_same_value(first: Any, second: Any) -> bool:
    """Return True if two values are equal. A browser may change the last bit of a float."""
    if isinstance(first, Real) and isinstance(second, Real):
        return math.isclose(first, second, abs_tol=1e-12)
    return bool(first == second)


def clamp_to_range(control: Any, value: Any) -> Any:
    """Return `value` clamped to the range of `control`, or unchanged if it has no range."""
    if isinstance(control, widgets.SelectionSlider) and value not in control._options_values:
        return min(max(value, control._options_values[0]), control._options_values[-1])
    if hasattr(control, "min"):
        return min(max(value, control.min), control.max)
    return value


def set_value(control: Any, value: Any) -> None:
    """Set `control` to `value`, clamped to its range.

    If a selection slider does not have the value, it replaces the nearest interior option.
    """
    value = clamp_to_range(control, value)
    if isinstance(control, widgets.SelectionSlider):
        allowed_values = get_allowed_values(control)
        if value not in allowed_values:
            replaceable = allowed_values[1:-1] or allowed_values
            allowed_values.remove(min(replaceable, key=lambda option: abs(option - value)))
            with control.hold_sync():
                control.options = make_slider_options([*allowed_values, value])
                control.value = value
            return
    control.value = value


def parse_number(text: str) -> float | None:
    """Return the finite number that was typed as `text`, or None."""
    number = text.strip().replace("−", "-")
    comma_replacement = "" if _THOUSANDS_PATTERN.fullmatch(number) else "."
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(number.replace(",", comma_replacement))):
            return value
    return None
