"""The controls that the framework itself creates or recognizes. `views.controls` has the rest."""

from collections.abc import Iterable
from typing import Any

import ipywidgets as widgets
import traitlets

from .formatting import format_value

_LABEL_STYLE = {"description_width": "initial"}  # As wide as the label's text.
_COORDINATE_STEP_COUNT = 50  # Presses of an arrow key that cross a coordinate's range.


class Coordinate(traitlets.HasTraits):
    """One coordinate of a point that is dragged on the picture."""

    value = traitlets.Float()

    def __init__(self, value: float, low: float, high: float) -> None:
        super().__init__(value=float(value))
        self.min = min(low, self.value)
        self.max = max(high, self.value)
        self.step = (self.max - self.min) / _COORDINATE_STEP_COUNT
        self.disabled = False


class ListSlider(widgets.SelectionSlider):  # type: ignore[misc]
    """A slider over ascending numbers. Displayed by itself, it takes Colab's indices too."""

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """Round the index, which that manager sends as 159.99999999999997 for 160."""
        if "index" in sync_data:
            sync_data = sync_data | {"index": round(sync_data["index"])}
        super().set_state(sync_data)


def make_widget_arguments(label: str, value: Any) -> dict[str, Any]:
    """Return the constructor arguments that all the controls' widgets share."""
    layout = widgets.Layout(width="auto")
    return {"description": label, "value": value, "style": _LABEL_STYLE, "layout": layout}


def make_slider_options(values: Iterable[float]) -> list[tuple[str, float]]:
    """Return the (label, value) options of a `SelectionSlider`, in ascending order."""
    return [(format_value(value), value) for value in sorted(values)]


def make_selection_slider(label: str, value: float, values: Iterable[float]) -> Any:
    """Return a slider over `values` and `value`, set to `value`."""
    options = make_slider_options({value, *values})
    return ListSlider(options=options, **make_widget_arguments(label, value))
