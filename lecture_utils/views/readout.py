"""Text that changes with the controls. Write it in Unicode (η, β₂), as `$...$` is not typeset."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from .framework.style import BLACK, is_narrow
from .framework.text_artists import Description, Headline, Readout


def add_readout(axes: Axes, x: float, y: float, **options: Any) -> Readout:
    """Add a readout at (x, y) in axes coordinates. `options` are passed to `Text.set`."""
    text = Readout(x, y, transform=axes.transAxes, animated=True, color=BLACK, zorder=9)
    text.set(clip_on=False, in_layout=False, parse_math=False, **options)
    axes.add_artist(text)
    return text


def headline(figure: Figure) -> Readout:
    """Add a readout as the figure's title. About 85 characters fit at full size."""
    text = Headline(0.5, 1, ha="center", size=14, color=BLACK, animated=True, in_layout=False)
    text.spacer = figure.suptitle(" \n " if is_narrow(figure) else " ", size=20)
    top_offset = ScaledTranslation(0, -0.23, figure.dpi_scale_trans)
    text.set(parse_math=False, transform=figure.transFigure + top_offset)
    if is_narrow(figure):
        text.set_fontsize(12.5)
        text.max_line_length = 44
    figure.add_artist(text)
    return text


def add_description(figure: Figure) -> Description:
    """Add text that says in full sentences what only the picture shows. Fill it with `set_text`.

    It appears below the controls, and a screen reader announces it after each change.
    """
    description = Description()
    figure.add_artist(description)
    return description
