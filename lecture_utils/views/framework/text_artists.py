"""The artists that a browser shows as real text. Matplotlib draws them only in a still picture.

Matplotlib takes about 4 ms to lay out a new string, so `Readout` concatenates cached glyph
outlines instead.
"""

import textwrap
from functools import cache
from typing import Any, NamedTuple, override

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from lecture_utils.array_types import Array

_ANCHOR_FRACTIONS = {"left": 0, "center": 0.5, "right": 1}
_LINE_SPACING = 1.3


class Readout(Text):
    """Plain text, positioned by its baseline. Use Unicode (η, β₂), as `$...$` is not typeset.

    Attributes:
        max_line_length: Text with more characters than this is wrapped to two lines.
    """

    max_line_length = 1000

    @override
    def draw(self, renderer: Any) -> None:
        text = self.get_text()
        if not self.get_visible() or not text:
            return
        lines = [text]
        if len(text) > self.max_line_length:
            lines = textwrap.wrap(text, len(text) // 2 + 7)
        outlines = [self._build_outline(line) for line in lines]
        x, y = self.get_transform().transform(self.get_position()).round()
        # Text that would be wider than the figure is scaled down.
        text_width = max(width for _, width in outlines)
        available_width = 0.98 * self.figure.bbox.width
        size = min(renderer.points_to_pixels(self.get_fontsize()), available_width / text_width)
        context = renderer.new_gc()
        context.set_linewidth(0)
        context.set_snap(False)
        for row, (path, _) in enumerate(outlines):
            transform = Affine2D().scale(size).translate(x, y - round(_LINE_SPACING * size * row))
            renderer.draw_path(context, path, transform, to_rgba(self.get_color()))

    def _build_outline(self, line: str) -> tuple[Path, float]:
        """Return the aligned outline of `line` and its width, at a font size of 1."""
        glyphs = [_get_glyph(character, self.get_fontweight()) for character in line]
        glyph_vertices, glyph_codes, widths = zip(*glyphs, strict=True)
        right_edges = np.cumsum(widths)
        anchor = _ANCHOR_FRACTIONS[self.get_horizontalalignment()]
        offsets = right_edges - widths - anchor * right_edges[-1]
        vertices = np.concatenate(glyph_vertices)
        vertices[:, 0] += np.repeat(offsets, [len(codes) for codes in glyph_codes])
        return Path(vertices, np.concatenate(glyph_codes)), right_edges[-1]


class Headline(Readout):
    """A readout that is the figure's title.

    Attributes:
        spacer: The blank title that reserves its room in the layout.
    """

    spacer: Text


class TickLabel(Readout):
    """A tick label that changes without a new background. It is not one of the results."""


class Table(Artist):
    """A table that has its axes to itself. A subclass draws it, and fills in the attributes.

    Attributes:
        html: The table. Each element with the attribute `data-cell` is filled from `cells`, and
            each button with the attribute `data-step` selects that step.
        cells: The text that depends on the step, each with whether it reports a failure.
        notes_html: A text that explains the table.
    """

    def __init__(self) -> None:
        super().__init__()
        self.set(animated=True, in_layout=False)
        self.html = self.notes_html = ""
        self.cells: list[tuple[str, bool]] = []

    def list_texts(self) -> list[str]:
        """Return the table's results, for `Explorer.text`."""
        raise NotImplementedError


class Description(Text):
    """Text that says what the picture shows. It is never drawn on the figure."""

    def __init__(self) -> None:
        super().__init__(animated=True, visible=False, in_layout=False, parse_math=False)


class _Glyph(NamedTuple):
    """A character's outline and advance width, at a font size of 1."""

    vertices: Array
    codes: Array
    width: float


@cache
def _get_glyph(character: str, weight: Any) -> _Glyph:
    font = FontProperties(family="DejaVu Sans", weight=weight)

    def make_path(text: str) -> TextPath:
        return TextPath((0, 0), text, size=1, prop=font, usetex=False)

    # The character is measured between two bars, because a space has no outline of its own.
    bar = make_path("|")
    after_bar = make_path(f"|{character}")
    between_bars = make_path(f"|{character}|")
    two_bars = TextPath((0, 0), "||", size=1, prop=font)
    vertex_count = len(bar)
    first_bar_x = np.asarray(bar.vertices)[0, 0]
    last_bar_x = np.asarray(between_bars.vertices)[-vertex_count, 0]
    bar_width = np.asarray(two_bars.vertices)[vertex_count, 0] - first_bar_x
    return _Glyph(
        vertices=np.asarray(after_bar.vertices)[vertex_count:] - [bar_width, 0],
        codes=np.asarray(after_bar.codes)[vertex_count:],
        width=float(last_bar_x - first_bar_x - bar_width),
    )
