"""Show a run at a chosen step without computing it again, and mark where its lines end.

A line's steps are its x values if its axes have the x label "step" or "round". Any other line can
be given steps by `set_line_steps`.
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, override

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import IdentityTransform

from lecture_utils.array_types import Array

from .style import DPI

NO_END_MARKER = "scenery"  # The `gid` of a line that never gets an end marker.
UNTIL_CONTROL = "until"  # The name of the control for the last step that is shown.

_MAX_SELECTABLE_STEP_COUNT = 200
_STEPS_ATTRIBUTE = "lu_steps"
_STEP_CONTROL_ATTRIBUTE = "lu_step_control"
_ARROW_MARKERS = np.array([*"<v>^"])  # Left, down, right, up.


class LineSteps(NamedTuple):
    """The step of each point of a line.

    Attributes:
        is_cumulative: Whether a point stays after its step. Otherwise it shows at that step only.
    """

    steps: Array
    is_cumulative: bool = True


class StepControl(NamedTuple):
    """A scene's own control for the step, and the function that updates its text for a step."""

    name: str
    update_text: Callable[[int], None]


class EndMarker(NamedTuple):
    """A Matplotlib marker for the end of `line`, with its position in pixels."""

    line: Line2D
    marker: str
    position: Array


class Timeline(Artist):
    """Truncates the animated lines, and draws their end markers.

    A truncated line ends in a dot. A line that ends outside its axes gets an arrow at the edge.

    Attributes:
        control_name: The control whose value is given to `show_step`.
        lines: The animated lines.
        selectable_steps: The values of `UNTIL_CONTROL`. Empty if no axes show steps.
    """

    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.set(animated=True, in_layout=False, zorder=8)
        self.lines = [line for axes in figure.axes for line in axes.lines if line.get_animated()]
        self.step_control = get_step_control(figure)
        self.control_name = self.step_control.name if self.step_control else UNTIL_CONTROL
        self._step_axes = [] if self.step_control else list(filter(_has_step_axis, figure.axes))
        self._untruncated_points: dict[Line2D, Array] = {}
        self._marker_artist = Line2D([], [], markeredgecolor="white", transform=IdentityTransform())
        self.selectable_steps = _get_selectable_steps(self._step_axes)
        figure.add_artist(self)

    def get_line_steps(self, line: Line2D) -> LineSteps | None:
        """Return the steps of an untruncated line, or None if it is always shown whole."""
        points = np.asarray(line.get_xydata())
        # A line of one or two points is a marker or a reference line, not a run.
        if line.axes in self._step_axes and len(points) > 2:
            return LineSteps(points[:, 0])
        line_steps: LineSteps | None = vars(line).get(_STEPS_ATTRIBUTE)
        return line_steps

    def restore_lines(self) -> None:
        """Undo the truncation of `show_step`."""
        while self._untruncated_points:
            line, points = self._untruncated_points.popitem()
            line.set_data(*points.T)

    def show_step(self, step: int) -> None:
        """Hide the points that do not belong to `step`, and update the text that depends on it."""
        self.restore_lines()
        if self.step_control is not None:
            self.step_control.update_text(step)
        elif not self.selectable_steps or step >= self.selectable_steps[-1]:
            return
        for line in self.lines:
            if (line_steps := self.get_line_steps(line)) is not None:
                steps, is_cumulative = line_steps
                points = self._untruncated_points[line] = np.array(line.get_xydata())
                line.set_data(*points[steps <= step if is_cumulative else steps == step].T)

    def get_end_markers(self) -> list[EndMarker]:
        """Return a marker for each line that is truncated or that ends outside its axes."""
        end_markers = []
        for line in self.lines:
            points = np.asarray(line.get_xydata())
            points = points[np.isfinite(points).all(axis=1)]
            if len(points):
                is_truncated = line in self._untruncated_points
                (marker,), (position,) = select_end_markers(line, points[-1:], is_truncated)
                end_markers += [EndMarker(line, str(marker), position)] if marker else []
        return end_markers

    def prepare_marker_artist(self, line: Line2D, marker: str, position: Array) -> Line2D:
        """Return the artist that draws an end marker. The next call changes it."""
        artist = self._marker_artist
        artist.set_data(*position[:, None])
        artist.set_marker(marker)
        artist.set_color(line.get_color())
        artist.set_markersize(8 if marker == "o" else 11)
        return artist

    @override
    def draw(self, renderer: Any) -> None:
        for end_marker in self.get_end_markers():
            self.prepare_marker_artist(*end_marker).draw(renderer)


def select_end_markers(line: Line2D, ends: Array, is_truncated: bool) -> tuple[Array, Array]:
    """Return the marker, or "", and its position in pixels, if `line` ended at each of `ends`."""
    if line.get_gid() == NO_END_MARKER or line.axes is None:
        return np.full(len(ends), ""), ends
    pixels = line.get_transform().transform(ends)
    low, high = line.axes.bbox.get_points()
    inset = 2 * line.axes.figure.dpi / DPI
    overshoot = np.hstack([low - pixels, pixels - high])  # In the order of _ARROW_MARKERS.
    is_outside = overshoot.max(axis=1) > inset / 2
    is_cumulative = vars(line).get(_STEPS_ATTRIBUTE, LineSteps(ends)).is_cumulative
    has_dot = is_truncated and is_cumulative and line.get_linestyle() != "None"
    markers = np.where(is_outside, _ARROW_MARKERS[overshoot.argmax(axis=1)], "o" if has_dot else "")
    return markers, np.where(is_outside[:, None], pixels.clip(low + inset, high - inset), pixels)


def set_line_steps(line: Line2D, steps: Array, is_cumulative: bool = True) -> None:
    """Record the step of each point of `line`, so that a `Timeline` can truncate it."""
    vars(line)[_STEPS_ATTRIBUTE] = LineSteps(steps, is_cumulative)


def add_step_cursor(axes: Axes, step_count: int, **style: Any) -> None:
    """Add a vertical line at the step that a step control selects. Set the y limits first."""
    steps = np.repeat(np.arange(1, step_count + 1), 2)
    y = np.tile(axes.get_ylim(), step_count)
    (cursor,) = axes.plot(steps, y, animated=True, gid=NO_END_MARKER, **style)
    set_line_steps(cursor, steps, is_cumulative=False)


def set_step_control(
    figure: Figure, name: str, update_text: Callable[[int], None] = lambda step: None
) -> None:
    """Let the control `name` select the step, in place of being passed to the scene's `draw`.

    It then truncates only the lines that were given steps, and calls `update_text`, which may
    change only text. The site stores such a run once, and not once for each step.
    """
    vars(figure)[_STEP_CONTROL_ATTRIBUTE] = StepControl(name, update_text)


def get_step_control(figure: Figure) -> StepControl | None:
    """Return what `set_step_control` stored, or None."""
    return vars(figure).get(_STEP_CONTROL_ATTRIBUTE)


def _has_step_axis(axes: Axes) -> bool:
    return bool(re.fullmatch(r"(step|round)( \$k\$)?", axes.get_xlabel()))


def _get_selectable_steps(step_axes: list[Axes]) -> list[int]:
    """Return steps that are evenly spaced on the scale of the longest of `step_axes`."""
    if not step_axes:
        return []
    longest = max(step_axes, key=lambda axes: axes.get_xlim()[1])
    last_step = int(longest.get_xlim()[1])
    if last_step < 2:
        return []
    if longest.get_xscale() == "log":
        steps = np.geomspace(1, last_step, _MAX_SELECTABLE_STEP_COUNT)
        return sorted({round(step) for step in steps})
    stride = math.ceil(last_step / _MAX_SELECTABLE_STEP_COUNT)
    return sorted({1, *range(stride, last_step, stride), last_step})
