"""The layout for a phone: a narrow figure with its subplots in one column."""

import math
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .style import NARROW_WIDTH

# Lengths are in inches.
_SUBPLOT_HEIGHT = 2.5
_LABEL_MARGIN = 0.95
_TEXT_LINE_HEIGHT = 0.27

_HEIGHT_FACTOR_BY_AXES_COUNT = {1: 1.3, 2: 1.0, 3: 1.0}
_MIN_HEIGHT_FACTOR = 0.8  # For more axes than that.
_MAX_LINE_LENGTH = 36
_HEIGHT_ATTRIBUTE = "lu_height"


def set_narrow_height(axes: Axes, inches: float) -> None:
    """Override the height of `axes` in the narrow layout."""
    vars(axes)[_HEIGHT_ATTRIBUTE] = inches


def apply_narrow_layout(figure: Figure) -> None:
    """Stack the subplots of `figure`, wrap its text, and resize it to `NARROW_WIDTH`."""
    subplots = [axes for axes in figure.axes if axes.get_subplotspec() is not None]
    heights = [_get_narrow_height(axes) for axes in subplots]
    grid = figure.add_gridspec(max(1, len(subplots)), 1, height_ratios=heights or [1])
    for row, axes in enumerate(subplots):
        axes.set_subplotspec(grid[row])
        axes.tick_params(labelleft=True, labelbottom=True)
        axes.set_ylabel(axes.get_ylabel() or _get_shared_ylabel(axes))
        for text in axes.title, axes.xaxis.label:
            text.set_text(_wrap_text(text.get_text()))
    for text in figure.texts:
        text.set(text=_wrap_text(text.get_text()), size=min(13, float(text.get_fontsize())))
    line_count = sum(text.get_text().count("\n") + 1 for text in figure.texts)
    line_count += _wrap_legend(figure)
    height = sum(heights) + _TEXT_LINE_HEIGHT * line_count + 0.1
    figure.set_size_inches(NARROW_WIDTH, math.ceil(10 * height) / 10)


def _get_narrow_height(axes: Axes) -> float:
    if _HEIGHT_ATTRIBUTE in vars(axes):
        return float(vars(axes)[_HEIGHT_ATTRIBUTE])
    if axes.get_aspect() == 1:
        return (NARROW_WIDTH - _LABEL_MARGIN) * min(1, axes.get_data_ratio()) + _LABEL_MARGIN
    factor = _HEIGHT_FACTOR_BY_AXES_COUNT.get(len(axes.figure.axes), _MIN_HEIGHT_FACTOR)
    return factor * _SUBPLOT_HEIGHT


def _get_shared_ylabel(axes: Axes) -> str:
    labels = [str(other.get_ylabel()) for other in axes.get_shared_y_axes().get_siblings(axes)]
    return max(labels, key=len)


def _wrap_text(text: str) -> str:
    """Wrap `text` at `_MAX_LINE_LENGTH` characters, but never inside a `$...$` formula."""
    segments = text.split("$")
    segments[1::2] = [formula.replace(" ", "\0") for formula in segments[1::2]]
    wrapper = textwrap.TextWrapper(_MAX_LINE_LENGTH, break_long_words=False, break_on_hyphens=False)
    lines = []
    for paragraph in "$".join(segments).split("\n"):
        lines += wrapper.wrap(paragraph)
    return "\n".join(lines).replace("\0", " ") or text


def _wrap_legend(figure: Figure) -> int:
    """Rebuild the figure's legend with one or two columns, and return its row count."""
    if not figure.legends:
        return 0
    old_legend = figure.legends.pop()
    handles: Any = old_legend.legend_handles
    labels = [text.get_text() for text in old_legend.get_texts()]
    column_count = 2 if max(map(len, labels)) < 15 else 1
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count)
    return math.ceil(len(labels) / column_count)
