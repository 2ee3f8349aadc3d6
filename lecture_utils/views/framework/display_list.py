"""Record what artists draw as a list of shapes, which `frontend/painter.js` paints.

A shape is a dictionary. Lengths are in units of 1 / `UNITS_PER_PIXEL` pixels, and positions are
measured from the figure's bottom left corner.

- `points`: x, y, x, y, ... as integers, each relative to the previous point.
- `codes`: a string with Matplotlib's code for each point. Without it the points are a polyline.
- `marker`: the `points` and `codes` of a path that is drawn at each point.
- `fill`, `stroke`, `width`, `dash`, `dashOffset`, `cap`, `join`: as on a canvas.
- `clip`: the x, y, width and height of a rectangle.
- `image`, `box`: a data URL and its rectangle, in place of all the above.
"""

from functools import lru_cache
from typing import Any, override

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.path import Path
from PIL import Image

from lecture_utils.array_types import Array

from .rasterizing import encode_data_url

type Shape = dict[str, Any]

UNITS_PER_PIXEL = 2
_MAX_COORDINATE = 1e6  # In pixels. A canvas computes in single precision.
_CODE_CHARACTERS = np.zeros(Path.CLOSEPOLY + 1, dtype=np.uint8)
_CODE_CHARACTERS[[Path.MOVETO, Path.LINETO, Path.CURVE3, Path.CURVE4, Path.CLOSEPOLY]] = [*b"MLQCZ"]


class _UnsupportedDrawingError(Exception):
    """An artist uses a feature that a shape cannot express."""


class ShapeRecorder(RendererBase):
    """A renderer that records paths and markers. Its base class reduces text to paths."""

    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self.width, self.height = figure.bbox.size
        self.dpi = figure.dpi
        self._shapes: list[Shape] = []

    def record(self, artist: Artist) -> list[Shape]:
        """Return the shapes of `artist`, or its pixels if shapes cannot express it."""
        self._shapes = []
        try:
            artist.draw(self)
        except _UnsupportedDrawingError:
            return self._rasterize(artist)
        return self._shapes

    def contains(self, points: Array) -> Array:
        """Return whether each of `points`, in pixels, is on the figure."""
        return np.asarray(((points >= 0) & (points <= (self.width, self.height))).all(axis=1))

    @override
    def draw_path(self, gc: Any, path: Path, transform: Any, rgbFace: Any = None) -> None:
        style = self._get_style(gc, rgbFace)
        is_filled = "fill" in style
        cleaned = path.cleaned(
            transform,
            remove_nans=True,
            clip=None if is_filled else (0, 0, self.width, self.height),
            simplify=path.should_simplify and not is_filled,
            curves=True,
        )
        self._shapes.append(style | _encode_cleaned_path(cleaned))

    @override
    def draw_markers(
        self,
        gc: Any,
        marker_path: Path,
        marker_trans: Any,
        path: Path,
        trans: Any,
        rgbFace: Any = None,
    ) -> None:
        points = trans.transform(path.vertices)
        shape = {
            "points": encode_points(points[self.contains(points)]),
            "marker": _encode_cleaned_path(marker_path.cleaned(marker_trans, curves=True)),
        }
        self._shapes.append(self._get_style(gc, rgbFace) | shape)

    @override
    def points_to_pixels(self, points: Any) -> Any:
        return points * self.dpi / 72

    @override
    def flipy(self) -> bool:
        return False

    @override
    def get_canvas_width_height(self) -> tuple[float, float]:
        return self.width, self.height

    def _reject(self, *_: Any, **__: Any) -> None:
        raise _UnsupportedDrawingError

    draw_image = draw_gouraud_triangles = start_filter = _reject

    def _get_style(self, gc: Any, face_color: Any) -> Shape:
        if gc.get_hatch() or gc.get_sketch_params() or gc.get_clip_path()[0] is not None:
            raise _UnsupportedDrawingError
        style: Shape = {}
        if (clip := gc.get_clip_rectangle()) is not None:
            style["clip"] = [round(UNITS_PER_PIXEL * length) for length in clip.bounds]
        if face_color is not None:
            uses_own_alpha = len(face_color) == 4 and not gc.get_forced_alpha()
            alpha = face_color[3] if uses_own_alpha else gc.get_alpha()
            style["fill"] = _format_color(*face_color[:3], alpha)
        if gc.get_linewidth() > 0:
            units_per_point = UNITS_PER_PIXEL * self.points_to_pixels(1)
            style["stroke"] = _format_color(*gc.get_rgb())
            style["width"] = round(gc.get_linewidth() * units_per_point, 2)
            style["cap"] = gc.get_capstyle().replace("projecting", "square")
            style["join"] = gc.get_joinstyle()
            offset, dashes = gc.get_dashes()
            if dashes is not None:
                style["dash"] = [round(length * units_per_point, 3) for length in dashes]
                style["dashOffset"] = offset * units_per_point
        return style

    def _rasterize(self, artist: Artist) -> list[Shape]:
        renderer = RendererAgg(round(self.width), round(self.height), self.dpi)
        artist.draw(renderer)
        image = Image.fromarray(np.asarray(renderer.buffer_rgba()))
        if (bounds := image.getbbox()) is None:
            return []
        left, top, right, bottom = bounds
        box = [left, image.height - bottom, right - left, bottom - top]
        url = encode_data_url(image.crop(bounds), "png", compress_level=1)
        return [{"image": url, "box": [UNITS_PER_PIXEL * length for length in box]}]


def encode_points(points: Array) -> list[int]:
    """Return the `points` of a shape, from a row of finite pixel coordinates for each point."""
    limited = points.clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    units = np.rint(UNITS_PER_PIXEL * limited).astype(int)
    units[1:] -= units[:-1].copy()
    return list(units.ravel().tolist())


def encode_path(points: Array, codes: Array) -> Shape:
    """Return the `points` of a shape, and its `codes` unless it is a polyline."""
    if (codes[1:] == Path.LINETO).all():
        return {"points": encode_points(points)}
    return {"points": encode_points(points), "codes": _CODE_CHARACTERS[codes].tobytes().decode()}


def _encode_cleaned_path(path: Any) -> Shape:
    """Encode a result of `Path.cleaned`, whose last vertex is only a terminator."""
    return encode_path(np.nan_to_num(path.vertices[:-1]), path.codes[:-1])


@lru_cache(maxsize=256)
def _format_color(red: float, green: float, blue: float, alpha: float) -> str:
    return to_hex((red, green, blue, alpha), keep_alpha=True)
