"""Split a figure into what a browser shows: a background image, shapes, and real text.

The headline and the table are laid out by the browser, so the picture is the rest of the figure.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image

from .display_list import UNITS_PER_PIXEL, Shape, ShapeRecorder
from .gestures import get_gestures
from .rasterizing import HIGH_DPI_SCALE, Blitter
from .style import BLACK, is_narrow
from .text_artists import Description, Headline, Readout, Table, TickLabel


class FrameRecorder:
    """Records the present state of a figure's animated artists, for `frontend/view.js`.

    Attributes:
        painted_artists: The animated artists that are not text.
        readouts: The readouts, without the headline.
        shape_recorder: The renderer of the shapes.
        layout: What does not change: the picture's proportions, and the area of each gesture.
    """

    def __init__(self, figure: Figure, blitter: Blitter) -> None:
        self._figure = figure
        self._blitter = blitter
        blitter.set_scale(HIGH_DPI_SCALE)
        self.shape_recorder = ShapeRecorder(figure)
        self._headlines = figure.findobj(Headline)
        self.readouts = [text for text in figure.findobj(Readout) if text not in self._headlines]
        self._descriptions = figure.findobj(Description)
        self._tables = figure.findobj(Table)
        self.painted_artists = [
            artist
            for artist in blitter.animated_artists
            if not isinstance(artist, Readout | Description | Table)
        ]
        self._left, self._top = self._find_top_left_corner()
        width, height = map(round, figure.bbox.size)
        self._crop_box = (self._left, height - self._top, width, height)
        self._width = width - self._left
        self._recorded_background: object = None
        self.layout = self._describe_layout()

    def record_frame(self) -> dict[str, Any]:
        """Return the frame for `ExplorerView.showFrame`, without its background."""
        return {
            "layout": self.layout,
            "shapes": self.record_shapes(),
            "readouts": self.record_readouts(),
            "table": self.record_table(),
            "text": self.record_text(),
        }

    @property
    def is_background_current(self) -> bool:
        """Whether the last result of `render_background` still shows the static artists."""
        background = self._blitter.get_cached_background(HIGH_DPI_SCALE)
        return background is not None and background is self._recorded_background

    def render_background(self) -> Image.Image:
        """Return the picture without its animated artists."""
        image = self._blitter.render_image(HIGH_DPI_SCALE, artists=[])
        self._recorded_background = self._blitter.get_cached_background(HIGH_DPI_SCALE)
        return image.crop(self._crop_box).convert("RGB")

    def render_picture(self) -> Image.Image:
        """Return the background with the shapes on it, as Matplotlib draws them."""
        image = self._blitter.render_image(HIGH_DPI_SCALE, artists=self.painted_artists)
        return image.crop(self._crop_box).convert("RGB")

    def record_shapes(self, record: Callable[[Artist], list[Shape]] | None = None) -> list[Shape]:
        """Return the visible shapes. `record` replaces `shape_recorder.record`."""
        self._blitter.set_scale(HIGH_DPI_SCALE)
        record = record or self.shape_recorder.record
        shapes = [shape for artist in self.painted_artists for shape in record(artist)]
        return [shape for shape in shapes if shape.get("points") or "image" in shape]

    def record_readouts(self) -> list[dict[str, Any]]:
        """Return the text, position and style of each readout in the picture."""
        self._blitter.set_scale(HIGH_DPI_SCALE)
        pixels_per_point = self.shape_recorder.points_to_pixels(1)
        descriptions = []
        for readout in self.readouts:
            position = readout.get_transform().transform(readout.get_position())
            if readout.get_visible() and readout.get_text() and np.isfinite(position).all():
                style = {
                    "position": self._normalize_point(*position),
                    "size": round(
                        float(readout.get_fontsize()) * pixels_per_point / self._width, 5
                    ),
                    "weight": readout.get_fontweight(),
                    "align": readout.get_horizontalalignment(),
                    "isResult": not isinstance(readout, TickLabel),
                }
                descriptions.append(_describe_text(readout) | style)
        return descriptions

    def record_text(self) -> dict[str, Any]:
        """Return the headline, the description and the table's changing cells."""
        return {
            "headline": _describe_text(self._headlines[-1]) if self._headlines else None,
            "description": " ".join(text.get_text() for text in self._descriptions),
            "cells": [cell for table in self._tables for cell in table.cells],
        }

    def record_table(self) -> dict[str, str] | None:
        """Return the HTML of the table and of its notes, or None if the figure has no table."""
        if not self._tables:
            return None
        return {"html": self._tables[0].html, "notes": self._tables[0].notes_html}

    def _describe_layout(self) -> dict[str, Any]:
        figure_width, figure_height = self._figure.bbox.size
        areas = [gesture.axes.bbox.get_points() for gesture in get_gestures(self._figure)]
        return {
            "isNarrow": is_narrow(self._figure),
            "figureAspect": figure_width / figure_height,
            "widthFraction": self._width / figure_width,
            "viewport": [UNITS_PER_PIXEL * x for x in (self._left, 0, self._width, self._top)],
            "areas": [
                [*self._normalize_point(*low), *self._normalize_point(*high)] for low, high in areas
            ],
        }

    def _find_top_left_corner(self) -> tuple[int, int]:
        """Return the picture's corner in pixels, from the figure's bottom left corner."""
        left, top = 0.0, self._figure.bbox.height
        if self._headlines and not self._figure.get_suptitle().strip():
            top = self._headlines[-1].spacer.get_window_extent().y0
        for table in self._tables:
            area = table.axes.bbox  # type: ignore[union-attr]
            left, top = (left, area.y0) if is_narrow(self._figure) else (area.x1, top)
        return round(left), round(top)

    def _normalize_point(self, x: float, y: float) -> list[float]:
        """Convert pixels to fractions of the picture, from its bottom left corner."""
        return [round(float(x - self._left) / self._width, 5), round(float(y) / self._top, 5)]


def _describe_text(text: Readout) -> dict[str, str]:
    """Return the text, and its colour unless that is the default."""
    color = text.get_color()
    is_default = isinstance(color, str) and color == BLACK
    return {"text": text.get_text()} | ({} if is_default else {"color": to_hex(color)})
