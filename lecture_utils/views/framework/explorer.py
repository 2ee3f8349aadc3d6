"""`Explorer`, which connects controls and presets to a scene and to its widget."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

from .connection import Connection
from .control_set import ControlSet, Presets, Values
from .control_values import get_allowed_values, subsample_evenly
from .control_widgets import make_selection_slider
from .errors import describe_error
from .rasterizing import HIGH_DPI_SCALE, make_mime_bundle, render_lock
from .reruns import register_rerun_callback
from .saving import save_gif
from .scene_renderer import Draw, Scene, SceneRenderer
from .style import DEFAULT_HEIGHT
from .timeline import UNTIL_CONTROL
from .widget import close_widget, display_with_fallback

__all__ = ["Draw", "Explorer", "Values"]

_MAX_GIF_FRAME_COUNT = 60


class Explorer(ControlSet):
    """A figure that is redrawn when its controls change.

    Its run can be played, paused and stepped through. Playback moves the control `k` if there is
    one. Otherwise, axes whose x label is "step" get a slider for it, named `until`.

    Args:
        scene: A function that draws on a new figure and returns `draw`. `draw` is called with the
            value of each control, by name, and updates the artists. Create the artists that it
            updates with `animated=True`: a change to any other is shown too, but costs a full
            redraw.
        controls: The controls, by name.
        alt: The figure's alternative text, for a screen reader.
        presets: A button for each name. It sets the given controls and resets the others, except
            a `method` that no preset names. A function from the current values to the changes
            resets nothing.
        heavy: The names of the controls that are slow to apply. They act on release.
        inactive: A function from the values to the names of the controls to disable. It may
            return a dictionary from each name to the value in use, which the readout then shows.
        height: In inches.

    Attributes:
        every_control: The controls, and `until` if it was added.
        first: The initial value of each of `every_control`.
        clock: The name of the control that playback moves, or None.
        error_message: What went wrong at the present setting, or "".
    """

    def __init__(
        self,
        scene: Scene,
        controls: Mapping[str, Any],
        *,
        alt: str,
        presets: Presets,
        heavy: Collection[str] = (),
        inactive: Callable[[Values], Collection[str]] = lambda values: (),
        height: float = DEFAULT_HEIGHT,
    ) -> None:
        super().__init__(controls, presets, heavy, inactive)
        self.scene = scene
        self.alt = alt
        self.height = height
        self._is_narrow = False
        self._is_closed = False
        self._renderer: SceneRenderer | None = None
        self._connection: Connection | None = None

        steps = self.stage.timeline.selectable_steps
        if steps and controls.keys().isdisjoint({"k", UNTIL_CONTROL}):
            self._add_control(UNTIL_CONTROL, make_selection_slider("up to step", steps[-1], steps))
            self.clock = UNTIL_CONTROL
        register_rerun_callback(self.close)

    @property
    def stage(self) -> SceneRenderer:
        """The scene's renderer. It is rebuilt on demand after `close` or a change of layout."""
        if self._renderer is None:
            self._renderer = SceneRenderer(self.scene, self.values, self.height, self._is_narrow)
            self._renderer.apply_setting(self.setting)
        return self._renderer

    @property
    def figure(self) -> Figure:
        """The Matplotlib figure."""
        return self.stage.figure

    @property
    def text(self) -> str:
        """The headline and the figure's other readouts, joined by " | "."""
        return self.stage.text

    @property
    def description(self) -> str:
        """What the picture shows, in words, if the scene calls `add_description`."""
        return self.stage.description

    @property
    def widget(self) -> Any:
        """The live explorer as a widget, for a layout of your own."""
        if self._connection is None:
            self._connection = Connection(self, self.alt, lambda: self.stage, self._set_layout)
        return self._connection.root_widget

    def save(self, path: str | Path) -> None:
        """Save the figure in its current state, as a PNG, an SVG or a PDF."""
        self.stage.save(path)

    def animate(
        self,
        path: str | Path,
        control: str | None = None,
        values: Iterable[Any] | None = None,
        seconds: float = 4,
    ) -> None:
        """Save a GIF of the run, or of `control` going through `values` or its full range."""
        name = control or self.clock or ""
        allowed_values = get_allowed_values(self._get_control(name))
        if values is None:
            values = subsample_evenly(allowed_values, _MAX_GIF_FRAME_COUNT)

        def render_frame(value: Any) -> Image.Image:
            self.stage.apply_setting(self.setting | {name: value})
            return self.stage.render_image(1)

        with render_lock:
            try:
                save_gif(map(render_frame, values), path, seconds)
            finally:
                self.stage.apply_setting(self.setting)

    def close(self) -> None:
        """Free the figure and the widgets. Running the explorer's cell again does this."""
        self._is_closed = True
        if self._connection is not None:
            self._connection.close()
        self._renderer = self._connection = None
        for control in self.every_control.values():
            if isinstance(control, widgets.Widget):
                close_widget(control)

    def _set_layout(self, is_narrow: bool) -> None:
        if is_narrow != self._is_narrow:
            self._is_narrow = is_narrow
            self._renderer = None

    def _apply_change(self) -> None:
        self.error_message = ""
        with render_lock:
            try:
                self.stage.apply_setting(self.setting)
            except BaseException as error:  # Without a message, the old frame would look current.
                self.error_message = describe_error(error)
                raise
            finally:
                if self._connection is not None:
                    self._connection.send_state()

    def _ipython_display_(self) -> None:
        with render_lock:
            data, metadata = make_mime_bundle(self.stage.render_image(HIGH_DPI_SCALE), self.alt)
        if self._is_closed:
            display(data, metadata=metadata, raw=True)
        else:
            display_with_fallback(self.widget, data, metadata)
