"""`Picture`, a figure without controls."""

import copy
from pathlib import Path
from typing import Any, Self

from .narrow_layout import apply_narrow_layout
from .rasterizing import HIGH_DPI_SCALE, Blitter, make_mime_bundle, render_lock
from .saving import save_figure
from .style import DEFAULT_HEIGHT, create_figure, use_course_style


class Picture:
    """A static figure. Draw on `picture.figure` inside a `with` block, then display the picture.

    Args:
        alt: The figure's alternative text, for a screen reader.
        height: In inches. Every figure has the same width.
    """

    def __init__(self, alt: str, height: float = DEFAULT_HEIGHT) -> None:
        self.alt = alt
        self.height = height

    def __enter__(self) -> Self:
        render_lock.acquire()
        self._style_context = use_course_style()
        self._style_context.__enter__()
        self.figure = create_figure(self.height)
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._style_context.__exit__(None, None, None)
        render_lock.release()

    def save(self, path: str | Path) -> None:
        """Save the figure as a PNG, an SVG or a PDF."""
        with render_lock:
            save_figure(self.figure, path)

    def narrow(self) -> Blitter:
        """Return a `Blitter` for a copy of the figure in the narrow layout. The site uses it."""
        with render_lock, use_course_style():
            figure = copy.deepcopy(self.figure)
            figure.set_layout_engine("constrained")
            apply_narrow_layout(figure)
            return Blitter(figure)

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
        with render_lock:
            return make_mime_bundle(Blitter(self.figure).render_image(HIGH_DPI_SCALE), self.alt)
