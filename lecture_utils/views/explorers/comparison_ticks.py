"""Ticks whose labels do not overlap, at whatever length the layout gives their axis."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, override

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from lecture_utils.array_types import Array

_MAX_TICK_COUNT = 7
# Lengths are in multiples of the font size.
_CHARACTER_WIDTH = 0.64
_LABEL_GAP = 0.6
_LINE_HEIGHT = 1.7


def set_fitted_ticks(axis: Axis) -> None:
    """Give a linear, log or symlog axis as many labelled ticks as fit. Set its scale first."""
    axis.set_major_locator(_FittedLocator(axis.get_major_ticks(1)[0].label1.get_fontsize()))
    axis.set_major_formatter(_CompactFormatter())
    axis.set_minor_locator(NullLocator())


def _format_ticks(ticks: Sequence[float] | Array) -> list[str]:
    """Return powers of ten if every nonzero tick is one and some are long, or else decimals."""
    decimals = [f"{tick:.10g}".replace("-", "−") for tick in ticks]
    is_powers = all(f"{tick:.10e}".startswith("1.0000000000e") for tick in ticks if tick)
    if not is_powers or max(map(len, decimals), default=0) <= 4:
        return decimals
    return [f"$10^{{{round(math.log10(tick))}}}$" if tick else "0" for tick in ticks]


def _iter_linear_candidates(low: float, high: float) -> Iterator[Array]:
    """Yield sets of round values, from dense to sparse."""
    for bin_count in range(_MAX_TICK_COUNT, 0, -1):
        yield np.asarray(MaxNLocator(bin_count, steps=[1, 2, 5, 10]).tick_values(low, high))


def _iter_log_candidates(low: float, high: float) -> Iterator[Array]:
    """Yield sets of round values that are about evenly spaced in log, from dense to sparse."""
    exponents = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    powers = 10.0**exponents
    if high < 5 * low:
        yield from _iter_linear_candidates(low, high)
    if high < 300 * low:
        yield from (np.outer(powers, multiples).ravel() for multiples in [(1, 2, 5), (1, 3)])
    for stride in 1, 2, 3, 4, 5, 10, 20, 50, 100, 200:
        yield powers[exponents % stride == 0]
        yield powers[exponents % stride == 1]
    yield from _iter_linear_candidates(low, high)


class _CompactFormatter(Formatter):
    @override
    def __call__(self, x: float, pos: int | None = None) -> str:
        return _format_ticks([x])[0]

    @override
    def format_ticks(self, values: list[float]) -> list[str]:
        return _format_ticks(values)


class _FittedLocator(Locator):
    """Selects the densest candidate whose labels fit, each time that the axis is drawn."""

    axis: Any

    def __init__(self, font_size: Any) -> None:
        self._font_size = float(font_size)

    @override
    def __call__(self) -> list[float]:
        low, high = self.axis.get_view_interval()
        fallback: list[float] = []
        for candidate in self._iter_candidates(low, high):
            ticks = candidate[(low <= candidate) & (candidate <= high)]
            if 2 <= len(ticks) <= _MAX_TICK_COUNT and self._has_room_for(ticks):
                return list(ticks)
            fallback = fallback or list(ticks[len(ticks) // 2 :][:1])
        return fallback

    def _iter_candidates(self, low: float, high: float) -> Iterator[Array]:
        match self.axis.get_scale():
            case "log":
                yield from _iter_log_candidates(low, high)
            case "symlog":
                threshold = self.axis.get_transform().linthresh
                for ticks in _iter_log_candidates(threshold, high):
                    yield np.append(0, ticks[ticks >= threshold])
            case _:
                yield from _iter_linear_candidates(low, high)

    def _has_room_for(self, ticks: Array) -> bool:
        axes = self.axis.axes
        is_horizontal = self.axis.axis_name == "x"
        pixel_count = axes.bbox.width if is_horizontal else axes.bbox.height
        length = pixel_count * 72 / axes.figure.dpi / self._font_size
        scale = self.axis.get_transform().transform
        low, high = scale(self.axis.get_view_interval())
        distances = np.diff(scale(ticks)) / (high - low) * length
        if not is_horizontal:
            return bool(np.all(distances >= _LINE_HEIGHT))
        character_counts = [sum(c not in "$^{}" for c in label) for label in _format_ticks(ticks)]
        widths = _CHARACTER_WIDTH * np.array(character_counts)
        return bool(np.all(distances >= (widths[1:] + widths[:-1]) / 2 + _LABEL_GAP))
