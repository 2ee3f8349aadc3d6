"""The controls of an explorer. Write labels in Unicode (η, β₂), which needs no typesetting."""

import math
from collections.abc import Iterable
from typing import Any

import ipywidgets as widgets

from .framework.control_widgets import Coordinate, make_selection_slider, make_widget_arguments


def slider(label: str, value: float, low: float, high: float, step: float = 0.01) -> Any:
    """Return a linear slider."""
    return widgets.FloatSlider(
        min=low,
        max=high,
        step=step,
        readout_format=".2f" if step < 1 else ".0f",
        **make_widget_arguments(label, value),
    )


def log_slider(label: str, value: float, low: float, high: float) -> Any:
    """Return a logarithmic slider over round numbers, with 80 values per decade.

    In a browser, ipywidgets' own log slider would turn a preset's 3 into 3.02.
    """
    mantissas = [*range(100, 250, 5), *range(250, 500, 10), *range(500, 1000, 20)]
    exponents = range(math.floor(math.log10(low)) - 2, math.ceil(math.log10(high)) - 1)
    candidates = (
        float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas
    )
    interior_values = [candidate for candidate in candidates if low < candidate < high]
    return list_slider(label, min(max(value, low), high), [low, *interior_values, high])


def count_slider(label: str, value: int, low: int, high: int) -> Any:
    """Return a slider over the integers from `low` to `high`."""
    return widgets.IntSlider(min=low, max=high, **make_widget_arguments(label, value))


def list_slider(label: str, value: float, values: Iterable[float]) -> Any:
    """Return a slider over `values` and `value`."""
    return make_selection_slider(label, value, values)


def make_start_controls(
    start: Any, window: tuple[float, float, float, float]
) -> dict[str, Coordinate]:
    """Return the controls `x` and `y`, for a start point that can be dragged inside `window`."""
    return {"x": Coordinate(start[0], *window[:2]), "y": Coordinate(start[1], *window[2:])}


def beta_slider(label: str, value: float) -> Any:
    """Return a slider from 0 to 0.999 in hundredths, and in thousandths near 1."""
    values = [i / 100 for i in range(99)] + [i / 1000 for i in range(990, 1000)]
    return list_slider(label, value, values)


def choice(label: str, options: Iterable[str], value: str | None = None) -> Any:
    """Return a dropdown, set to `value` or to the first option. With one option it is hidden."""
    options = list(options)
    dropdown = widgets.Dropdown(
        options=options, **make_widget_arguments(label, value or options[0])
    )
    dropdown.layout.display = "none" if len(options) == 1 else None
    return dropdown


def switch(label: str, value: bool = False) -> Any:
    """Return a checkbox."""
    return widgets.Checkbox(indent=False, **make_widget_arguments(label, value))
