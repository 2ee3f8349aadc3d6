"""Map a pointer position on a figure to changes of the controls."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

type DragHandler = Callable[[float, float], Mapping[str, Any]]

_GESTURE_ATTRIBUTE = "lu_gesture"


class Gesture(NamedTuple):
    """The handler of a press or a drag on `axes`. It receives data coordinates."""

    axes: Axes
    handler: DragHandler

    def get_changes(self, x: float, y: float) -> Mapping[str, Any]:
        """Return the new control values for a point in axes coordinates, clamped to `axes`."""
        pixel = self.axes.transAxes.transform(np.clip((x, y), 0, 1))
        return self.handler(*self.axes.transData.inverted().transform(pixel).tolist())


def register_drag_handler(axes: Axes, handler: DragHandler) -> None:
    """Store `handler` on `axes`, in place of any earlier one."""
    vars(axes)[_GESTURE_ATTRIBUTE] = Gesture(axes, handler)


def get_gestures(figure: Figure) -> list[Gesture]:
    """Return the gestures that are registered on `figure`, in the order of its axes."""
    return [
        vars(axes)[_GESTURE_ATTRIBUTE] for axes in figure.axes if _GESTURE_ATTRIBUTE in vars(axes)
    ]
