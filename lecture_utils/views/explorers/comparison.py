"""A figure that compares methods, each at its best learning rate."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from lecture_utils.array_types import Array
from lecture_utils.runs import Tuning
from lecture_utils.views.framework.narrow_layout import set_narrow_height
from lecture_utils.views.framework.picture import Picture
from lecture_utils.views.framework.style import GREY, PALE, look
from lecture_utils.views.parts import add_legend_below

from .comparison_ticks import set_fitted_ticks

# One for each method of an overlay. More methods get a panel each.
_MARKER_SIZES = {"o": 10, "s": 6, "D": 6, "v": 8, "p": 8}
_MAX_COLUMN_COUNT = 4
_MAX_MAGNITUDE = 1e300  # Limits beyond this, or its reciprocal, overflow in Matplotlib.
_LINE_HEIGHT = 0.22  # In inches.
_LR_LABEL = "learning rate $\\eta$"

# The lengths at which text wraps, in characters.
_TITLE_LENGTH = 85
_LEGEND_LABEL_LENGTH = 26
_ROW_LABEL_LENGTH = 20
_PANEL_ROW_LENGTH = 52  # Shared by the titles of one row of panels.


class _Method(NamedTuple):
    name: str
    tuning: Tuning
    style: dict[str, Any]

    @property
    def has_diverged(self) -> bool:
        """Whether the median loss is infinite at every learning rate."""
        return not np.isfinite(self.tuning.spread[1])


class _Scale(NamedTuple):
    """The name of a Matplotlib scale, and the limits of an axis."""

    name: str
    low: float
    high: float

    def clip(self, values: Array) -> Array:
        """Return `values` with those far above `high`, such as inf, at a finite height."""
        return np.minimum(values, self.high + 1e3 * (self.high - self.low))


class _Layout(NamedTuple):
    """The axes that remain for the best losses, and the heights that the curves need, in inches."""

    best_axes: Axes
    height: float
    wrapped_text_height: float  # In addition to `height`.


def compare(tunings: Mapping[str, Tuning], title: str, top: float | None = None) -> Picture:
    """Show each method's final loss against the learning rate, and its spread at its best one.

    Up to five methods share one panel. With more, each has its own, over the others in grey.

    Args:
        tunings: Results of `lu.tune`, by name.
        top: The highest loss to show. The default is a little above the losses at the smallest
            learning rates. An arrow marks a method whose best loss is higher.
    """
    loss_scale = _get_loss_scale(tunings, top)
    methods = _make_methods(tunings)
    alt = (
        f"{title}. Final loss against learning rate for {', '.join(tunings)}, and each one's best."
    )
    title = _wrap_text(title, _TITLE_LENGTH)
    with Picture(alt) as picture:
        figure = picture.figure
        figure.suptitle(title)
        add_curves = _add_overlay if len(methods) <= len(_MARKER_SIZES) else _add_panels
        best_axes, curves_height, text_height = add_curves(figure, methods, loss_scale)
        best_height = _plot_best_losses(best_axes, methods)
        # In the narrow layout, the wrapped text of each panel takes height from all the others.
        narrow_height = 1.2 * best_height + len(figure.axes) * text_height / 2
        set_narrow_height(best_axes, max(2.5, narrow_height))
        text_height += _LINE_HEIGHT * title.count("\n")
        picture.height = max(curves_height, best_height + 0.5) + text_height
        figure.set_figheight(picture.height)
    return picture


def _make_methods(tunings: Mapping[str, Tuning]) -> list[_Method]:
    """Return the methods with sorted learning rates. A repeated style gets a darker colour."""
    styles = [look(tuning.optimizer) for tuning in tunings.values()]
    methods = []
    for index, (name, tuning) in enumerate(tunings.items()):
        style = styles[index]
        color = np.array(to_rgb(style["color"])) * 0.7 ** styles[:index].count(style)
        order = np.argsort(tuning.lrs)
        ordered = Tuning(tuning.optimizer, np.asarray(tuning.lrs)[order], tuning.losses[order])
        methods.append(_Method(name, ordered, style | {"color": tuple(color)}))
    return methods


def _fit_scale(values: Array, log_margins: tuple[float, float] = (1.1, 1.1)) -> _Scale:
    """Return a scale for the finite `values`, which is logarithmic if all are positive.

    Args:
        log_margins: The least factors by which a log scale extends below and above them.
    """
    finite = np.clip(values[np.isfinite(values)], -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    low, high = float(finite.min()), float(finite.max())
    if low <= 0:
        margin = max(0.1 * (high - low), -1e-6 * low) or 1
        return _Scale("linear", low - margin, high + margin)
    low, high = max(low, 1 / _MAX_MAGNITUDE), max(high, 1 / _MAX_MAGNITUDE)
    factor = min(high**0.05 / low**0.05, 1e4)
    return _Scale("log", low / max(factor, log_margins[0]), high * max(factor, log_margins[1]))


def _get_loss_scale(tunings: Mapping[str, Tuning], top: float | None) -> _Scale:
    """Return a scale for the losses at the smallest and the best learning rates, up to `top`."""
    rows = [[*t.losses[np.argmin(t.lrs)], *t.spread] for t in tunings.values()]
    losses = np.array([loss for row in rows for loss in row if np.isfinite(loss)])
    if not losses.size:
        raise ValueError("tunings must hold a run that did not diverge: try smaller learning rates")
    if top is None:
        return _fit_scale(losses, (1.5, 2))
    if not np.isfinite(top):
        raise ValueError(f"top must be a finite number, not {top!r}")
    return _fit_scale(np.append(losses[losses < top], top), (1.5, 2))._replace(high=top)


def _set_curve_axes(axes: Axes, methods: Sequence[_Method], loss_scale: _Scale) -> None:
    """Set the scales, the limits and the ticks of a panel of loss against learning rate."""
    lrs = np.concatenate([method.tuning.lrs for method in methods])
    if lrs.min() == 0 < lrs.max():
        threshold = lrs[lrs > 0].min()
        axes.set_xscale("symlog", linthresh=threshold)
        axes.set_xlim(-0.3 * threshold, _fit_scale(lrs[lrs > 0], (1.5, 1.5)).high)
    else:
        lr_scale = _fit_scale(lrs)
        axes.set(xscale=lr_scale.name, xlim=(lr_scale.low, lr_scale.high))
    axes.set(yscale=loss_scale.name, ylim=(loss_scale.low, loss_scale.high))
    set_fitted_ticks(axes.xaxis)
    set_fitted_ticks(axes.yaxis)


def _add_overlay(figure: Figure, methods: Sequence[_Method], loss_scale: _Scale) -> _Layout:
    """Plot every curve in one panel."""
    axes, best_axes = figure.subplots(1, 2, width_ratios=[1.6, 1])
    _set_curve_axes(axes, methods, loss_scale)
    axes.set(xlabel=_LR_LABEL, ylabel="final loss", title="Median, and range over seeds")
    labels = [_wrap_text(method.name, _LEGEND_LABEL_LENGTH) for method in methods]
    for index, method in enumerate(methods):
        _plot_curve(axes, method, loss_scale, index).set_label(labels[index])
    extra_height = _LINE_HEIGHT * sum(label.count("\n") for label in labels)
    add_legend_below(figure)
    set_narrow_height(axes, 2.5 + extra_height)
    return _Layout(best_axes, 4.2, extra_height)


def _add_panels(figure: Figure, methods: Sequence[_Method], loss_scale: _Scale) -> _Layout:
    """Plot each curve in its own panel."""
    row_count = math.ceil(len(methods) / _MAX_COLUMN_COUNT)
    column_count = math.ceil(len(methods) / row_count)
    width_ratios = [*[1] * column_count, 0.38 * column_count]
    grid = figure.add_gridspec(row_count, column_count + 1, width_ratios=width_ratios)
    titles = [_wrap_text(method.name, _PANEL_ROW_LENGTH // column_count) for method in methods]
    title_height = _LINE_HEIGHT * max(map(_count_lines, titles))
    for index, method in enumerate(methods):
        row, column = divmod(index, column_count)
        axes = figure.add_subplot(grid[row, column], sharey=figure.axes[0] if index else None)
        _set_curve_axes(axes, methods, loss_scale)
        is_lowest = index + column_count >= len(methods)
        axes.tick_params(labelleft=not column, labelbottom=is_lowest)
        axes.set(xlabel="$\\eta$" if is_lowest else "", ylabel="" if column else "final loss")
        axes.set_title(titles[index], fontsize=11.5)
        for other in methods:
            if other is not method:
                medians = np.median(loss_scale.clip(other.tuning.losses), axis=1)
                axes.plot(other.tuning.lrs, medians, color=PALE, linewidth=0.8, zorder=0.5)
        _plot_curve(axes, method, loss_scale)
        set_narrow_height(axes, 1.45 + title_height)
    handles = {
        "median": Line2D([], [], color=GREY),
        "seeds' range": Patch(color=GREY, alpha=0.25, linewidth=0),
        "best $\\eta$": Line2D([], [], color=GREY, linestyle="", **_get_marker_style("o")),
        "other methods": Line2D([], [], color=PALE, linewidth=0.8),
    }
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=len(handles))
    extra_height = title_height - _LINE_HEIGHT
    height = max(4.4, 1.3 + row_count * (0.85 + title_height) - extra_height)
    return _Layout(figure.add_subplot(grid[:, -1]), height, extra_height)


def _get_marker_style(marker: str) -> dict[str, Any]:
    """Return a hollow marker, which leaves another method's visible at the same point."""
    size = _MARKER_SIZES[marker]
    return {"marker": marker, "markersize": size, "markerfacecolor": "none", "markeredgewidth": 1.8}


def _plot_curve(axes: Axes, method: _Method, loss_scale: _Scale, index: int = 0) -> Line2D:
    """Plot the median and the range of the losses, mark the best, and return the median's line.

    Args:
        index: The method's index among those in `axes`. It selects a marker and an arrow's height.
    """
    lrs, color = method.tuning.lrs, method.style["color"]
    losses = loss_scale.clip(method.tuning.losses)
    band = losses.min(axis=1), losses.max(axis=1)
    if np.ptp(lrs):
        axes.fill_between(lrs, *band, color=color, alpha=0.2, linewidth=0)
    else:
        axes.vlines(lrs, *band, color=color, alpha=0.2, linewidth=8)
    best_index = 0 if method.has_diverged else method.tuning.index
    style = method.style | _get_marker_style(list(_MARKER_SIZES)[index])
    (line,) = axes.plot(lrs, np.median(losses, axis=1), markevery=[best_index], **style)
    if method.tuning.spread[1] > loss_scale.high:
        position = lrs[best_index], 0.96 - 0.06 * index
        _plot_arrow(axes, position, "^", color, axes.get_xaxis_transform())
    return line


def _plot_arrow(
    axes: Axes, position: tuple[float, float], marker: str, color: Any, transform: Any
) -> None:
    """Mark a value that is off the scale."""
    axes.plot(*position, marker, color=color, markersize=8, transform=transform, clip_on=False)


def _plot_best_losses(axes: Axes, methods: Sequence[_Method]) -> float:
    """Plot a row per method, of its losses at its best learning rate. Return the height needed."""
    best_losses = np.concatenate([method.tuning.spread for method in methods])
    scale = _fit_scale(best_losses if np.isfinite(best_losses).any() else np.ones(1))
    labels = [_wrap_text(method.name, _ROW_LABEL_LENGTH) for method in methods]
    axes.set(xscale=scale.name, xlim=(scale.low, scale.high), xlabel="final loss")
    axes.set(ylim=(len(methods) - 0.5, -0.5), yticks=range(len(methods)), yticklabels=labels)
    axes.set_title("Best $\\eta$: median ●, seeds |", x=1, horizontalalignment="right")
    set_fitted_ticks(axes.xaxis)
    transform = axes.get_yaxis_transform()
    for row, method in enumerate(methods):
        if method.has_diverged:
            axes.text(0.5, row, "diverged", transform=transform, ha="center", va="center")
            continue
        tuning, color = method.tuning, method.style["color"]
        minimum, median, maximum = scale.clip(tuning.spread)
        losses = tuning.losses[tuning.index]
        axes.plot([minimum, maximum], [row, row], color=color, linewidth=1.5)
        axes.plot(losses, [row] * len(losses), "|", color=color, markersize=9)
        axes.plot(median, row, "o", color=color, markersize=9)
        if maximum > scale.high:
            _plot_arrow(axes, (1, row), ">", color, transform)
    return 1 + len(methods) * (_LINE_HEIGHT * max(map(_count_lines, labels)) + 0.02)


def _wrap_text(text: str, length: int) -> str:
    """Wrap `text` at `length` characters, but never inside a `$...$` formula."""
    segments = text.split("$")
    segments[1::2] = [formula.replace(" ", "\0") for formula in segments[1::2]]
    wrapper = textwrap.TextWrapper(length, break_long_words="$" not in text, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, "$".join(segments).split("\n"))).replace("\0", " ")


def _count_lines(text: str) -> int:
    return text.count("\n") + 1
