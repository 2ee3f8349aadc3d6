"""Render figures to pixels, and encode the pixels."""

import base64
import io
import threading
from functools import lru_cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from PIL import Image

from .style import DPI, use_course_style

HIGH_DPI_SCALE = 2  # Image pixels per CSS pixel.

# Matplotlib is not thread-safe, and a kernel may handle widget messages while it runs a cell.
render_lock = threading.RLock()


class Blitter:
    """Draws a figure's animated artists over a cached image of all its other artists.

    The constructor freezes the figure's layout, so that the axes stay in position.
    """

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self._background_by_scale: dict[float, Any] = {}
        self.animated_artists = figure.findobj(lambda artist: artist.get_animated())
        self.animated_artists.sort(key=lambda artist: artist.zorder)
        with use_course_style():
            for axes in figure.axes:  # Minor ticks have size 0, yet take most of a redraw's time.
                axes.minorticks_off()
            layout_engine = figure.get_layout_engine()
            if layout_engine is not None:
                layout_engine.execute(figure)
                layout_engine.execute(figure)  # Equal-aspect axes need two passes to converge.
            figure.set_layout_engine("none")

    def set_scale(self, scale: float) -> None:
        """Set the figure's resolution to `scale` times `DPI`. That keeps the cached backgrounds."""
        if self.figure.stale:  # An artist that is not animated has changed.
            self._background_by_scale.clear()
        if self.figure.dpi != DPI * scale:
            self.figure.set_dpi(DPI * scale)
        self.figure.stale = False

    def get_cached_background(self, scale: float) -> object:
        """Return the background at `scale`, or None if it must be drawn again."""
        return None if self.figure.stale else self._background_by_scale.get(scale)

    def render_image(self, scale: float, artists: list[Artist] | None = None) -> Image.Image:
        """Return the figure at `scale` times `DPI`, in a buffer that the next render reuses.

        Args:
            artists: The animated artists to draw. The default is all of them.
        """
        figure = self.figure
        self.set_scale(scale)
        width, height = (round(inches * DPI * scale) for inches in figure.get_size_inches())
        renderer = _get_agg_renderer(width, height, DPI * scale)
        if scale in self._background_by_scale:
            renderer.restore_region(self._background_by_scale[scale])
        else:
            renderer.clear()
            with use_course_style():
                figure.draw(renderer)
            self._background_by_scale[scale] = renderer.copy_from_bbox(figure.bbox)
        for artist in self.animated_artists if artists is None else artists:
            artist.draw(renderer)
        figure.stale = False
        pixels: Any = renderer.buffer_rgba()
        return Image.frombuffer("RGBX", (width, height), pixels, "raw", "RGBX", 0, 1)


@lru_cache(maxsize=8)
def _get_agg_renderer(width: int, height: int, dpi: float) -> RendererAgg:
    """Return a renderer, which all figures of this size share."""
    return RendererAgg(width, height, dpi)


def encode_image(image: Image.Image, image_format: str, **options: Any) -> bytes:
    """Return the content of an image file. `options` are passed to `Image.save`."""
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def encode_data_url(image: Image.Image, image_format: str, **options: Any) -> str:
    """Return `image` as a data URL. `options` are passed to `Image.save`."""
    content = encode_image(image, image_format, **options)
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def make_mime_bundle(image: Image.Image, alt: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the data and metadata with which a notebook stores `image`, in 256 colours."""
    quantized = image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    # A palette entry is the mean of the colours that it replaces, which leaves white off-white.
    quantized.putpalette([255 if level >= 252 else level for level in quantized.getpalette() or []])
    encoded = base64.b64encode(encode_image(quantized, "png")).decode()
    data = {"image/png": encoded, "text/plain": alt}
    metadata = {"image/png": {"width": image.width // HIGH_DPI_SCALE, "alt": alt}}
    return data, metadata
