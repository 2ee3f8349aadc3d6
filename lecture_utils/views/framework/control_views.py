"""Describe controls for `frontend/controls.js`, which shows them in notebooks and on the site."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import ipywidgets as widgets
import numpy as np

from .control_values import get_allowed_values
from .control_widgets import Coordinate, ListSlider
from .formatting import format_value

_KIND_BY_CLASS: dict[type, str] = {
    ListSlider: "slider",
    widgets.FloatSlider: "slider",
    widgets.IntSlider: "slider",
    Coordinate: "slider",
    widgets.Dropdown: "choice",
    widgets.Checkbox: "switch",
}
RANGE_TRAITS = ["options", "min", "max", "step"]  # Those that decide the allowed values.
_COORDINATE_LABELS = {"x": "ring, across", "y": "ring, up"}


class ControlView:
    """One control as a list of values, of which the front end selects one by its index.

    Attributes:
        kind: "slider", "choice" or "switch". It is None for any other widget, which a notebook
            shows through ipywidgets.
    """

    def __init__(self, name: str, control: Any) -> None:
        self.name = name
        self.control = control
        kinds = (kind for type_, kind in _KIND_BY_CLASS.items() if isinstance(control, type_))
        self.kind = next(kinds, None)
        if (
            self.kind
            and hasattr(control, "step")
            and not (control.step and np.isfinite(control.max - control.min))
        ):
            self.kind = None
        self.is_coordinate = isinstance(control, Coordinate)
        control.observe(self._clear_cache, RANGE_TRAITS)

    @cached_property
    def values(self) -> list[Any]:
        """The values that the control can take."""
        return get_allowed_values(self.control)

    @cached_property
    def texts(self) -> list[str]:
        """The text of each of `values`."""
        return [self.format(value) for value in self.values]

    def format(self, value: Any) -> str:
        """Return the text that stands for `value`."""
        if self.kind == "choice":
            return str(self.control._options_labels[self.values.index(value)])
        if self.kind == "switch":
            return "on" if value else "off"
        return format_value(value)

    def find_index(self, value: Any) -> int:
        """Return the index of `value` in `values`, or of the nearest number."""
        if self.kind == "slider" and not isinstance(self.control, ListSlider):
            index = np.rint((value - self.control.min) / self.control.step)
            return int(min(max(index, 0), len(self.values) - 1))
        if value in self.values:
            return self.values.index(value)
        return int(np.argmin(abs(np.subtract(self.values, value))))

    def describe(self) -> dict[str, Any]:
        """Return what does not change: the name, the kind and the label."""
        if self.is_coordinate:
            label = _COORDINATE_LABELS.get(self.name, self.name)
        else:
            label = getattr(self.control, "description", "") or self.name
        return {
            "name": self.name,
            "kind": self.kind or "slider",
            "label": label,
            "isCoordinate": self.is_coordinate,
        }

    def get_state(self, is_heavy: bool) -> dict[str, Any]:
        """Return the present index and text, with every text if the front end needs them."""
        value = self.control.value
        state = {
            "index": self.find_index(value),
            "count": len(self.values),
            "text": self.format(value),
        }
        return state | ({"texts": self.texts} if is_heavy or self.kind == "choice" else {})

    def _clear_cache(self, _: object) -> None:
        for name in "values", "texts":
            vars(self).pop(name, None)


def describe_inactive_controls(inactive: Collection[str]) -> dict[str, str]:
    """Return the readout of each inactive control: the value in use, if `inactive` maps to one."""
    if isinstance(inactive, Mapping):
        return {name: format_value(value) for name, value in inactive.items()}
    return dict.fromkeys(inactive, "unused")
