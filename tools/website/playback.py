"""Record a whole run once, with the positions of the playback control at which each point shows.

`frontend/painter.js` of the package describes `span`, `from` and `to`.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.path import Path

from lecture_utils.array_types import Array
from lecture_utils.views.framework.display_list import Shape, encode_path, encode_points
from lecture_utils.views.framework.scene_renderer import SceneRenderer
from lecture_utils.views.framework.timeline import LineSteps, select_end_markers


class PlaybackRecorder:
    """Records the shapes of a scene for all of `steps`, which may be empty.

    Each shape also has the index of its axes, as `axes`.
    """

    def __init__(self, renderer: SceneRenderer, steps: Sequence[int]) -> None:
        self._frames = renderer.frames
        self._recorder = renderer.frames.shape_recorder
        self._timeline = renderer.timeline
        self._axes_indices = {axes: i for i, axes in enumerate(renderer.figure.axes)}
        self._steps = np.array(steps)
        self._positions = np.arange(len(steps))
        # At its last value, `until` truncates nothing.
        self._shows_all_at_end = self._timeline.step_control is None
        self._marker_shapes: dict[tuple[str, str], Shape] = {}

    def record_shapes(self) -> list[Shape]:
        """Return the shapes of the present setting."""
        self._timeline.restore_lines()
        return self._frames.record_shapes(self._record_artist)

    def _record_artist(self, artist: Artist) -> list[Shape]:
        if artist is self._timeline:
            recorded = [(line, self._record_ends(line)) for line in self._timeline.lines]
        else:
            recorded = [(artist, self._record_run(artist))]
        return [
            shape | {"axes": self._axes_indices.get(owner.axes)}
            for owner, shapes in recorded
            for shape in shapes
        ]

    def _record_run(self, artist: Artist) -> list[Shape]:
        shapes = self._recorder.record(artist)
        if not isinstance(artist, Line2D) or not self._has_steps(artist):
            return shapes
        is_plain = (
            artist.get_drawstyle() == "default"
            and not artist.get_path_effects()
            and np.asarray(artist.get_markevery()).tolist() in (None, [-1])
            and all("points" in shape for shape in shapes)
        )
        if not is_plain:
            return self._record_each_position(artist)
        pixels = artist.get_transform().transform(artist.get_xydata())
        return [
            {key: value for key, value in shape.items() if key != "codes"}
            | (self._encode_markers if "marker" in shape else self._encode_segments)(artist, pixels)
            for shape in shapes
        ]

    def _has_steps(self, line: Line2D) -> bool:
        has_points = len(self._steps) > 0 and np.size(line.get_xydata()) > 0
        return has_points and self._timeline.get_line_steps(line) is not None

    def _get_visibility(self, line: Line2D) -> tuple[Array, Array]:
        """Return the first and the last position at which each point of `line` is visible."""
        line_steps = self._timeline.get_line_steps(line)
        assert isinstance(line_steps, LineSteps)
        last_position = len(self._steps) - 1
        first = np.searchsorted(self._steps, line_steps.steps)
        if self._shows_all_at_end:
            first = np.minimum(first, last_position)
        if line_steps.is_cumulative:
            return first, np.full(len(first), last_position)
        return first, np.searchsorted(self._steps, line_steps.steps, side="right") - 1

    def _find_last_points(self, line: Line2D, is_candidate: Array) -> tuple[Array, Array]:
        """Return the positions at which a candidate point is visible, and the last such point."""
        first, last = self._get_visibility(line)
        (indices,) = np.nonzero(is_candidate & (first <= last))
        latest = np.full(len(self._steps), -1)
        np.maximum.at(latest, first[indices], indices)
        if (last == len(self._steps) - 1).all():  # Each point stays to the end.
            latest = np.maximum.accumulate(latest)
        return self._positions[latest >= 0], latest[latest >= 0]

    def _encode_markers(self, line: Line2D, pixels: Array) -> Shape:
        if line.get_markevery() is None:
            first, last = self._get_visibility(line)
        else:
            first, indices = self._find_last_points(line, np.ones(len(pixels), dtype=bool))
            last, pixels = first, pixels[indices]
        is_shown = self._recorder.contains(pixels)
        return {"points": encode_points(pixels[is_shown])} | self._encode_visibility(
            first[is_shown], last[is_shown]
        )

    def _encode_segments(self, line: Line2D, pixels: Array) -> Shape:
        first, last = self._get_visibility(line)
        first, last = np.maximum(first[:-1], first[1:]), np.minimum(last[:-1], last[1:])
        size = np.array(self._recorder.get_canvas_width_height())
        points, codes, segments = _clip_polyline(pixels, size, is_kept=first <= last)
        return encode_path(points, codes) | self._encode_visibility(first[segments], last[segments])

    def _encode_visibility(self, first: Array, last: Array) -> Shape:
        shape = {"from": np.diff(first, prepend=0).tolist()}
        if (last < len(self._steps) - 1).any():
            shape["to"] = np.diff(last, prepend=0).tolist()
        return shape

    def _record_ends(self, line: Line2D) -> list[Shape]:
        """Return the end markers of `line`, at every position."""
        points = np.asarray(line.get_xydata())
        is_finite = np.isfinite(points).all(axis=1)
        if not is_finite.any():
            return []
        if not self._has_steps(line):
            (marker,), pixels = select_end_markers(line, points[is_finite][-1:], False)
            return [self._make_marker_shape(line, str(marker), pixels)] if marker else []
        positions, indices = self._find_last_points(line, is_finite)
        markers, pixels = select_end_markers(line, points[indices], True)
        if self._shows_all_at_end:
            markers[(markers == "o") & (positions == len(self._steps) - 1)] = ""
        shapes = []
        for marker in sorted(set(markers.tolist()) - {""}):
            shown = positions[markers == marker]
            shape = self._make_marker_shape(line, marker, pixels[markers == marker])
            shapes.append(shape | self._encode_visibility(shown, shown))
        return shapes

    def _make_marker_shape(self, line: Line2D, marker: str, pixels: Array) -> Shape:
        key = marker, repr(line.get_color())
        if key not in self._marker_shapes:
            artist = self._timeline.prepare_marker_artist(line, marker, pixels[0])
            self._marker_shapes[key] = self._recorder.record(artist)[-1]
        return self._marker_shapes[key] | {"points": encode_points(pixels)}

    def _record_each_position(self, line: Line2D) -> list[Shape]:
        """Record `line` again at each position. That is slow, but right for any style."""
        points = np.array(line.get_xydata())
        first, last = self._get_visibility(line)
        shapes: list[Shape] = []
        for position in self._positions.tolist():
            line.set_data(*points[(first <= position) & (position <= last)].T)
            shapes += [shape | {"span": [position] * 2} for shape in self._recorder.record(line)]
        line.set_data(*points.T)
        return shapes


def _clip_polyline(points: Array, size: Array, is_kept: Array) -> tuple[Array, Array, Array]:
    """Clip the segments with `is_kept` to the rectangle from 0 to `size`, by Liang and Barsky.

    Matplotlib's own clipping does not say from which segment each vertex comes.

    Returns:
        The vertices, their path codes, and the index of each one's segment.
    """
    starts, directions = points[:-1], np.diff(points, axis=0)
    with np.errstate(all="ignore"):
        crossings = -starts / directions, (size - starts) / directions
        entries = np.fmax.reduce(np.fmin(*crossings), axis=1, initial=0)
        exits = np.fmin.reduce(np.fmax(*crossings), axis=1, initial=1)
        ends = starts[:, None] + np.stack([entries, exits], axis=1)[..., None] * directions[:, None]
    is_kept = is_kept & (entries <= exits) & np.isfinite(directions).all(axis=1)
    is_joined = np.append(False, (is_kept & (exits == 1))[:-1])[: len(is_kept)] & (entries == 0)
    segments, is_end = np.nonzero(np.stack([is_kept & ~is_joined, is_kept], axis=1))
    return ends[segments, is_end], np.where(is_end, Path.LINETO, Path.MOVETO), segments
