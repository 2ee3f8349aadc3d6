"""Render a scene without widgets. Notebooks, saved files and the site all use this."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from lecture_utils.runs import ignore_float_errors

from .frames import FrameRecorder
from .narrow_layout import apply_narrow_layout
from .rasterizing import Blitter, render_lock
from .saving import save_figure
from .style import create_figure, use_course_style
from .text_artists import Description, Readout, Table, TickLabel
from .timeline import Timeline, get_step_control

type Draw = Callable[..., None]
type Scene = Callable[[Figure], Draw]

_NOT_DRAWN = object()  # Equal to no control's value.


class SceneRenderer:
    """A scene on its own figure, in the wide or the narrow layout."""

    def __init__(
        self, scene: Scene, values: Mapping[str, Any], height: float, narrow: bool = False
    ) -> None:
        with render_lock, use_course_style():
            self.figure = create_figure(height, narrow)
            self._draw = ignore_float_errors(scene(self.figure))
            step_control = get_step_control(self.figure)
            self._drawn_values = {
                name: value
                for name, value in values.items()
                if step_control is None or name != step_control.name
            }
            self._draw(**self._drawn_values)
            self.timeline = Timeline(self.figure)
            self.apply_setting(values)
            if narrow:
                apply_narrow_layout(self.figure)
            self._blitter = Blitter(self.figure)

    def apply_setting(self, setting: Mapping[str, Any]) -> None:
        """Update the artists. If only the timeline's step has changed, `draw` is not called."""
        values = {name: setting[name] for name in self._drawn_values}
        with render_lock:
            self.timeline.restore_lines()
            if values != self._drawn_values:
                # If `draw` raises, the artists match no setting, so the next call must redraw.
                self._drawn_values = dict.fromkeys(values, _NOT_DRAWN)
                self._draw(**values)
                self._drawn_values = values
            name = self.timeline.control_name
            if name in setting and self.is_timeline_control(name):
                self.timeline.show_step(setting[name])

    def is_timeline_control(self, name: str) -> bool:
        """Return True if the control `name` only selects a step, and is not passed to `draw`."""
        return name == self.timeline.control_name and name not in self._drawn_values

    def render_image(self, scale: float) -> Image.Image:
        """Return the figure at `scale` times `DPI`, in a buffer that the next render reuses."""
        with render_lock:
            return self._blitter.render_image(scale)

    def save(self, path: str | Path) -> None:
        """Save the figure as a PNG, an SVG or a PDF."""
        with render_lock:
            save_figure(self.figure, path)

    @cached_property
    def frames(self) -> FrameRecorder:
        """The recorder of this figure for a browser."""
        return FrameRecorder(self.figure, self._blitter)

    @property
    def text(self) -> str:
        """The text of the non-empty readouts and of any table, with the headline first."""
        readouts = [
            text for text in self.figure.findobj(Readout) if not isinstance(text, TickLabel)
        ]
        readouts.sort(key=lambda readout: readout.axes is not None)
        texts = [readout.get_text() for readout in readouts]
        texts += [text for table in self.figure.findobj(Table) for text in table.list_texts()]
        return " | ".join(text for text in texts if text)

    @property
    def description(self) -> str:
        """The text of the scene's descriptions."""
        return " ".join(text.get_text() for text in self.figure.findobj(Description))
