"""The kernel's side of a live explorer: apply the browser's requests, and send it frames."""

import asyncio
import contextlib
import json
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import ipywidgets as widgets

from .control_set import ControlSet, Values
from .control_values import parse_number
from .control_views import describe_inactive_controls
from .errors import describe_error
from .gestures import Gesture, get_gestures
from .rasterizing import encode_data_url, render_lock
from .scene_renderer import SceneRenderer
from .widget import ExplorerWidget, close_widget

_MAX_VIEW_COUNT = 8  # Each view of one explorer may be waiting for a reply.


class Connection:
    """Links a `ControlSet` and its renderer to an `ExplorerWidget`.

    JupyterLab delivers requests on a thread of their own, even while a cell runs. Building a figure
    or a background changes Matplotlib's global `rcParams` for a moment, so that work is left to
    the thread that runs the cells, which does it between two cells.

    Attributes:
        root_widget: `widget`, above any controls that the front end cannot show itself.
    """

    def __init__(
        self,
        controls: ControlSet,
        alt: str,
        get_renderer: Callable[[], SceneRenderer],
        set_layout: Callable[[bool], None],
    ) -> None:
        self._controls = controls
        self._get_renderer = get_renderer
        self._set_layout = set_layout
        self._frame: dict[str, Any] | None = None
        self._control_state: dict[str, Any] = {}
        self._request_ids: deque[str] = deque(maxlen=_MAX_VIEW_COUNT)
        self._has_replied = True
        self._is_closed = False
        self._cell_thread = threading.current_thread()
        self._cell_event_loop = None
        with contextlib.suppress(RuntimeError):  # A script has no event loop.
            self._cell_event_loop = asyncio.get_running_loop()

        self._views = {name: view for name, view in controls.control_views.items() if view.kind}
        definition = controls.describe_controls(self._views)
        definition |= {"alt": alt, "heavy": sorted(controls.heavy), "isEditable": True}
        self.widget = ExplorerWidget(definition=json.dumps(definition))
        self.widget.on_msg(self._handle_request)
        other_widgets = {
            name: control
            for name, control in controls.every_control.items()
            if name not in self._views
        }
        for name in controls.heavy.intersection(other_widgets):
            other_widgets[name].continuous_update = False
        # JupyterLab marks a box, but not an anywidget, as disconnected when the kernel restarts.
        self.root_widget = widgets.VBox([self.widget, *other_widgets.values()])
        self.send_state()

    def send_state(self) -> None:
        """Send the controls' state and the present frame."""
        self._has_replied = True
        with render_lock:
            if self._is_closed:
                return
            error_message = self._controls.error_message
            if error_message:
                self._send(error_message, None)
            elif self._get_renderer().frames.is_background_current:
                self._send_frame()
            else:
                self._call_on_cell_thread(self._send_frame)

    def close(self) -> None:
        """Remove the widgets."""
        self._is_closed = True
        self.widget.background = self.widget.state = ""
        for widget in self.root_widget, self.widget:
            close_widget(widget)

    def _call_on_cell_thread(self, callback: Callable[[], None]) -> None:
        def call_unless_closed() -> None:
            with render_lock:
                if not self._is_closed:
                    callback()

        if self._cell_event_loop is None or threading.current_thread() is self._cell_thread:
            call_unless_closed()
        else:
            self._cell_event_loop.call_soon_threadsafe(call_unless_closed)

    def _send_frame(self) -> None:
        background = None
        error_message = self._controls.error_message
        try:
            frames = self._get_renderer().frames
            if not frames.is_background_current:
                background = encode_data_url(frames.render_background(), "png", compress_level=1)
            self._frame = frames.record_frame()
        except BaseException as error:
            error_message = describe_error(error)
            raise
        finally:
            self._send(error_message, background)

    def _send(self, error_message: str, background: str | None) -> None:
        """Send a reply, even if the user's `inactive` or one of the presets raises."""
        controls = self._controls
        try:
            self._control_state["controls"] = {
                name: view.get_state(name in controls.heavy) for name, view in self._views.items()
            }
            inactive = controls.inactive(controls.values)
            self._control_state["inactive"] = describe_inactive_controls(inactive)
            self._control_state["currentPresets"] = controls.list_current_presets()
        except Exception as error:
            error_message = describe_error(error)
            raise
        finally:
            state = {
                "requestIds": list(self._request_ids),
                "error": error_message,
                "frame": self._frame,
            }
            self.widget.send_state_and_background(state | self._control_state, background)

    def _handle_request(self, widget: Any, request: dict[str, Any], buffers: Any) -> None:
        """Apply a request. The front end sends its next one only after the reply."""
        self._request_ids.append(request["id"])
        if "isNarrow" in request:
            self._call_on_cell_thread(partial(self._change_layout, request["isNarrow"]))
            return
        self._has_replied = False
        try:
            with render_lock:
                self._controls.set(**self._get_changes(request))
        except BaseException as error:
            if not self._has_replied:
                self._send(describe_error(error), None)
            raise

    def _change_layout(self, is_narrow: bool) -> None:
        self._set_layout(is_narrow)
        self._send_frame()

    def _get_changes(self, request: dict[str, Any]) -> Values:
        """Return the new values of the controls that `request` changes."""
        if "preset" in request:
            return self._controls.after(request["preset"], self._controls.setting)
        if "point" in request:
            gesture: Gesture = get_gestures(self._get_renderer().figure)[request["area"]]
            return gesture.get_changes(*request["point"])
        view = self._views[request["control"]]
        if "index" in request:
            return {view.name: view.values[min(round(request["index"]), len(view.values) - 1)]}
        if (number := parse_number(request["text"])) is None:
            return {}
        is_integer_slider = all(isinstance(value, Integral) for value in view.values)
        return {view.name: round(number) if is_integer_slider else number}
