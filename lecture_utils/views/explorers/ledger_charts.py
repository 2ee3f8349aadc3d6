"""The charts beside a ledger's table: one line's two sides, and each line's slack."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.markers import TICKLEFT
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation

from lecture_utils.array_types import Array
from lecture_utils.proofs import Ledger
from lecture_utils.views.framework.formatting import use_unicode_minus
from lecture_utils.views.framework.narrow_layout import set_narrow_height
from lecture_utils.views.framework.style import BLACK, BLUE, GREY, PALE, RED
from lecture_utils.views.framework.text_artists import TickLabel
from lecture_utils.views.framework.timeline import NO_END_MARKER, add_step_cursor, set_line_steps
from lecture_utils.views.parts import decimate_curve, moving_line, put

_FONT_SIZE = 12
_MAX_BAR_COUNT = _MAX_TICK_COUNT = 4
_MAX_CHARTED_VALUE = 1e300  # The limits must not overflow.


class _MovingTicks:
    """Ticks on the y axis that are animated, so that no setting needs a background of its own."""

    def __init__(self, axes: Axes, widest_label: str, size: float) -> None:
        # The layout ignores animated text, so an invisible label reserves the room.
        axes.set_yticks([np.mean(axes.get_ylim())], [widest_label], size=size, alpha=0)
        axes.tick_params(axis="y", color="none")
        self._marks = moving_line(
            axes, color=BLACK, linestyle="", marker=TICKLEFT, markersize=3.5, clip_on=False
        )
        self._marks.set(markeredgewidth=0.8, gid=NO_END_MARKER, in_layout=False)
        offset = ScaledTranslation(-7 / 72, -0.36 * size / 72, axes.figure.dpi_scale_trans)
        options: dict[str, Any] = {"ha": "right", "size": size, "color": BLACK, "in_layout": False}
        self._labels = [
            TickLabel(transform=axes.get_yaxis_transform() + offset, animated=True, **options)
            for _ in range(_MAX_TICK_COUNT)
        ]
        for label in self._labels:
            axes.add_artist(label)
        self._x = axes.get_xlim()[0]

    def show_ticks(self, positions: Sequence[float], texts: Sequence[str]) -> None:
        """Replace the ticks."""
        self._marks.set_data([self._x] * len(positions), positions)
        for label, y, text in zip_longest(self._labels, positions, texts):
            label.set_y(y or 0)
            label.set_text(text or "")


class SidesChart:
    """Both sides of one line over the entire run. Only `fit_limits` changes the scale."""

    def __init__(self, axes: Axes, step_count: int, title: str) -> None:
        axes.set(xlim=(0, step_count), ylim=(0, 1), xlabel="step")
        axes.set_title(title, size=_FONT_SIZE)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        self._limits = (np.nan, np.nan)
        self._rhs_line = moving_line(axes, color=GREY)
        self._lhs_line = moving_line(axes)
        add_step_cursor(axes, step_count, color=PALE, linewidth=1.5, zorder=1)
        self._ticks = _MovingTicks(axes, "0000", 11.5)

    def fit_limits(self, lhs: Array, rhs: Array) -> None:
        """Scale the chart to include 0 and both sides' finite values, with a margin above."""
        values = np.concatenate([[0], lhs, rhs])
        values = values[abs(values) < _MAX_CHARTED_VALUE]
        low, high = values.min(), values.max()
        limits = low - 0.08 * (high - low), high + (0.4 * (high - low) or 1)
        if limits != self._limits:
            self._limits = limits
            ticks = np.array(MaxNLocator(_MAX_TICK_COUNT - 1).tick_values(*limits))
            ticks = ticks[(limits[0] <= ticks) & (ticks <= limits[1])][:_MAX_TICK_COUNT]
            self._ticks.show_ticks(
                self._normalize_values(ticks).tolist(), list(map(_format_tick, ticks))
            )

    def show_sides(self, steps: Array, lhs: Array, rhs: Array, style: dict[str, Any]) -> None:
        """Draw the sides. `rhs` may be empty."""
        put(self._lhs_line, *decimate_curve(steps, self._normalize_values(lhs)))
        put(self._rhs_line, *decimate_curve(steps[: len(rhs)], self._normalize_values(rhs)))
        self._lhs_line.set(**style)

    def _normalize_values(self, values: Array) -> Array:
        low, high = self._limits
        return np.asarray((values - low) / (high - low))


def _format_tick(value: float) -> str:
    return use_unicode_minus(
        EngFormatter(sep="")(value) if 1e3 <= abs(value) < 1e30 else f"{value:g}"
    )


class SlackChart:
    """A bar for each line, with its part of the gap between the regret and the bound."""

    def __init__(self, axes: Axes, step_count: int) -> None:
        self._labels: list[str] = []
        self._fractions = np.empty((0, step_count))
        set_narrow_height(axes, 1.9)
        axes.set(xlim=(-0.6, 1.05), ylim=(_MAX_BAR_COUNT - 0.4, -0.6), xticks=[-0.5, 0, 0.5, 1])
        axes.set_title("Slack, in % of the bound", size=_FONT_SIZE)
        axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=""))
        axes.axvline(0, color=PALE, linewidth=1)
        # A line holds its bar at every step. Each row has one for each sign.
        self._positive_bars, self._negative_bars = (
            [
                moving_line(axes, color=color, lw=9, solid_capstyle="butt")
                for _ in range(_MAX_BAR_COUNT)
            ]
            for color in (BLUE, RED)
        )
        self._ticks = _MovingTicks(axes, "line 00", 10.5)

    def show_slack(self, ledger: Ledger) -> None:
        """Give the bars each line's slack at every step, as a fraction of the bound."""
        names = list(ledger.slack)[:_MAX_BAR_COUNT]
        self._labels = [f"line {ledger[name].label}" for name in names]
        self._ticks.show_ticks(range(len(names)), self._labels)
        self._fractions = np.array([ledger.slack[name] / ledger["regret"].rhs for name in names])
        for bars, sign in (self._positive_bars, 1), (self._negative_bars, -1):
            for row, bar in enumerate(bars):
                fractions = self._fractions[row] if row < len(names) else np.empty(0)
                (indices,) = np.nonzero(sign * fractions > 0)
                put(
                    bar,
                    np.outer(fractions[indices], [0, 1]).ravel(),
                    np.full(2 * len(indices), row),
                )
                set_line_steps(bar, np.repeat(indices + 1, 2), is_cumulative=False)

    def describe_step(self, k: int) -> str:
        """Return a sentence with the bars' lengths at step `k`, or "" if there are none."""
        parts = [
            f"{label} has {fractions[k - 1]:z.0%}"
            for label, fractions in zip(self._labels, self._fractions, strict=True)
            if np.isfinite(fractions[k - 1])
        ]
        return use_unicode_minus(f"Slack, in % of the bound: {', '.join(parts)}.") if parts else ""
