"""Pointer gestures on an explorer's image."""

from matplotlib.axes import Axes

from .framework.gestures import DragHandler, register_drag_handler


def on_drag(axes: Axes, changes: DragHandler) -> None:
    """Let a press or a drag on `axes` set controls.

    Args:
        changes: A function from the data coordinates x and y to new control values, by name.
    """
    register_drag_handler(axes, changes)
