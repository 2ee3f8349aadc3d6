"""Record an explorer at each stored setting, in both layouts, for `frontend/stored_frames.js`."""

import hashlib
import itertools
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from lecture_utils.views import Explorer
from lecture_utils.views.framework.control_views import describe_inactive_controls
from lecture_utils.views.framework.display_list import UNITS_PER_PIXEL
from lecture_utils.views.framework.errors import describe_error
from lecture_utils.views.framework.gestures import get_gestures
from lecture_utils.views.framework.rasterizing import encode_data_url
from lecture_utils.views.framework.scene_renderer import SceneRenderer

from .grids import Grids, Stops
from .playback import PlaybackRecorder
from .store import Store
from .try_this import Setting

LAYOUTS = ("wide", "narrow")
WEBP_OPTIONS = {"lossless": True, "method": 1, "quality": 20}
_DRAG_LATTICE_SIZE = 24  # A drag selects one of this many cells along each side of its area.


class ExplorerRecorder:
    """Fills a store for each layout, and one with the text that they share.

    Attributes:
        timeline: The control that only selects a step of a recorded run, or None.
        views: The other controls, with the slowest to change first.
        shares_shapes: Whether the narrow layout has no shapes of its own. The page then stretches
            the wide layout's to its axes, which halves the time and the size.
        stores: By layout, and "text".
    """

    def __init__(self, explorer: Explorer) -> None:
        self.explorer = explorer
        self.renderers = {
            layout: SceneRenderer(
                explorer.scene, explorer.initial_values, explorer.height, layout == "narrow"
            )
            for layout in LAYOUTS
        }
        views = dict(explorer.control_views)
        self.timeline = None
        if explorer.clock and self.renderers["wide"].is_timeline_control(explorer.clock):
            self.timeline = views.pop(explorer.clock)
        order = sorted(
            views,
            key=lambda name: (
                name not in explorer.heavy,
                views[name].kind == "slider",
                name == explorer.clock,
            ),
        )
        self.views = {name: views[name] for name in order}
        self.shares_shapes = _can_share_shapes(*self.renderers.values())
        self.reset_stores()

    def reset_stores(self) -> None:
        """Start new stores, for the present values of the timeline's slider."""
        self._playback_recorders = {
            layout: PlaybackRecorder(renderer, self.timeline.values if self.timeline else ())
            for layout, renderer in self.renderers.items()
        }
        self.stores = {name: Store() for name in (*LAYOUTS, "text")}
        self._background_lines: dict[str, int] = {}
        self._lines_by_checksum: dict[tuple[str, bytes], int] = {}
        self._drag_lines: dict[tuple[Any, ...], int] = {}

    def record_setting(self, grids: Grids, stops: Stops, setting: Setting) -> None:
        """Add `setting`, which is in the grid `stops` of `grids`, to each store.

        If the scene raises there, the page shows the error, as a notebook does.
        """
        setting = self.explorer.first | setting
        controls = self.describe_controls(grids, setting)
        try:
            entries = self._record_frame(setting)
        except Exception as error:
            controls["error"] = describe_error(error)
            entries = dict.fromkeys(self.stores, [])
            self._background_lines.clear()
        control_lines = [
            self.stores["text"].add_value(controls),
            self._record_drags(stops, setting),
        ]
        entries["text"] = control_lines + entries["text"]
        for name, line_numbers in entries.items():
            self.stores[name].add_entry(line_numbers)

    def _record_frame(self, setting: Setting) -> dict[str, list[int]]:
        """Return the line numbers of the frame's parts, by store."""
        wide = self.renderers["wide"]
        wide.apply_setting(setting)
        is_narrow_layout_current = (
            self.shares_shapes
            and "narrow" in self._background_lines
            and wide.frames.is_background_current
            and not wide.frames.readouts
        )
        if not is_narrow_layout_current:
            self.renderers["narrow"].apply_setting(setting)
        texts = wide.frames.record_table(), self._record_texts()
        return {
            "wide": self._record_layout("wide", has_shapes=True),
            "narrow": self._record_layout("narrow", has_shapes=not self.shares_shapes),
            "text": list(map(self.stores["text"].add_value, texts)),
        }

    def describe_controls(self, grids: Grids, setting: Setting) -> dict[str, Any]:
        """Return the inactive controls at `setting`, and where each preset leads from there."""
        explorer = self.explorer
        values = {name: setting[name] for name in explorer.controls}
        targets = {}
        for name, preset in explorer.presets.items():
            target = explorer.after(name, setting)
            targets[name] = self.locate_setting(grids, target)
            has_own_step = self.timeline and self.timeline.name in values
            if has_own_step and callable(preset) and explorer.clock not in preset(values):
                del targets[name]["position"]  # The preset leaves the step as it is.
        return {
            "inactive": describe_inactive_controls(explorer.inactive(values)),
            "targets": targets,
        }

    def locate_setting(self, grids: Grids, setting: Setting) -> dict[str, int | None]:
        """Return the index of `setting`, which is None if it is not stored, and its position."""
        timeline = self.timeline
        position = timeline.find_index(setting[timeline.name]) if timeline else 0
        return {"settingIndex": grids.find_index(setting), "position": position}

    def _record_layout(self, layout: str, has_shapes: bool) -> list[int]:
        store = self.stores[layout]
        background_line = self._record_background(layout)
        lines = [background_line, store.add_value(self.renderers[layout].frames.record_readouts())]
        shapes = self._playback_recorders[layout].record_shapes() if has_shapes else []
        return [*lines, *map(store.add_value, shapes)]

    def _record_background(self, layout: str) -> int:
        """Store the background's URL, with the rectangle of each axes in the shapes' units."""
        renderer = self.renderers[layout]
        if layout not in self._background_lines or not renderer.frames.is_background_current:
            image = renderer.frames.render_background()
            key = layout, hashlib.sha256(image.tobytes()).digest()
            if key not in self._lines_by_checksum:
                boxes = [
                    UNITS_PER_PIXEL * np.array(axes.bbox.bounds) for axes in renderer.figure.axes
                ]
                self._lines_by_checksum[key] = self.stores[layout].add_value(
                    {
                        "url": encode_data_url(image, "webp", **WEBP_OPTIONS),
                        "boxes": np.round(boxes, 1).tolist(),
                    }
                )
            self._background_lines[layout] = self._lines_by_checksum[key]
        return self._background_lines[layout]

    def _record_texts(self) -> list[dict[str, Any]]:
        """Return the text at each position of the timeline, or once if it has no step control."""
        renderer = self.renderers["wide"]
        step_control = renderer.timeline.step_control
        if step_control is None or self.timeline is None:
            return [renderer.frames.record_text()]
        texts = []
        for step in self.timeline.values:
            step_control.update_text(step)
            texts.append(renderer.frames.record_text())
        return texts

    def _record_drags(self, stops: Stops, setting: Setting) -> int:
        """Store, for each cell of each gesture's area, the stops that a press there selects."""
        # What a point means may depend on a dropdown, which its handler reads from the explorer.
        options = {
            name: setting[name] for name, view in self.views.items() if view.kind != "slider"
        }
        gestures = get_gestures(self.renderers["wide"].figure)
        key = (*stops.values(), *options.values()) if gestures else ()
        if key not in self._drag_lines:
            centers = [(i + 0.5) / _DRAG_LATTICE_SIZE for i in range(_DRAG_LATTICE_SIZE)]
            with self.explorer.preview_values(options):
                areas = [
                    [
                        _snap_to_stops(gesture.get_changes(x, y), stops)
                        for y, x in itertools.product(centers, repeat=2)
                    ]
                    for gesture in gestures
                ]
            self._drag_lines[key] = self.stores["text"].add_value(areas)
        return self._drag_lines[key]


def _can_share_shapes(wide: SceneRenderer, narrow: SceneRenderer) -> bool:
    """Return True if every shape is known to stretch with its axes. Text and arrows do not."""
    if [axes.axis() for axes in wide.figure.axes] != [axes.axis() for axes in narrow.figure.axes]:
        return False
    return all(
        type(artist) in (Line2D, Polygon, PolyCollection)
        and artist.axes in wide.figure.axes  # An inset is not.
        and artist.get_transform() == artist.axes.transData
        and not artist.get_path_effects()
        and not getattr(artist, "get_hatch", bool)()
        and artist.get_clip_path() is None
        for artist in wide.frames.painted_artists
        if artist is not wide.timeline
    )


def _snap_to_stops(changes: Any, stops: Stops) -> dict[str, int]:
    """Return the index of the nearest stop, for each changed control that has several."""
    indices = {}
    for name, value in changes.items():
        if len(values := stops.get(name, ())) > 1:
            distances = [x != value if isinstance(x, str) else abs(x - value) for x in values]
            indices[name] = distances.index(min(distances))
    return indices
