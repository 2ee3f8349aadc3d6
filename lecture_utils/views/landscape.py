"""Shaded level sets, which are darker where the loss is higher."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array
from lecture_utils.problems import Problem

from .framework.style import GREY
from .parts import Window, moving_line, put, setup_plane_axes

_COLORMAP = LinearSegmentedColormap.from_list("uphill", ["#FFFFFF", "#D5E1EC", "#A9BFD4"])
_CONTOUR_COLOR = "#8FA5BA"
_LEVEL_SET_SCALES = 3, 2, 1.5, 1, 0.75, 0.5, 0.25, 0.125


def ellipse(H: ArrayLike, level: float = 0.5) -> Array:
    """Return points, as two rows, around the level set ½ wᵀ H w = level."""
    eigenvalues, eigenvectors = np.linalg.eigh(np.asarray(H, dtype=float))
    angles = np.linspace(0, 2 * np.pi, 121)
    return np.asarray(
        eigenvectors * np.sqrt(2 * level / eigenvalues) @ [np.cos(angles), np.sin(angles)]
    )


def stretched(kappa: float, degrees: float = 0) -> Array:
    """Return the matrix with the eigenvalues κ and 1, rotated by `degrees`."""
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    rotation = np.array([[c, -s], [s, c]])
    return np.asarray(rotation * [kappa, 1] @ rotation.T)


class QuadraticContours:
    """The animated level sets of a quadratic, with a cross at its minimum."""

    def __init__(self, axes: Axes, window: Window, symbol: str = "w") -> None:
        setup_plane_axes(axes, window, symbol)
        colors = _COLORMAP(np.linspace(1, 0, len(_LEVEL_SET_SCALES) + 1))
        axes.set_facecolor(colors[0])
        self.bands = PolyCollection(
            [], facecolors=colors[1:], edgecolors=_CONTOUR_COLOR, linewidths=0.6
        )
        self.bands.set_animated(True)
        axes.add_collection(self.bands, autolim=False)
        put(moving_line(axes, "+", color=GREY, markersize=12), 0, 0)

    def set_hessian(self, H: Array, point: Array) -> None:
        """Show the level sets of ½ wᵀ H w, with one of them through `point`."""
        level_set = ellipse(H, point @ H @ point / 2).T
        self.bands.set_verts([scale * level_set for scale in _LEVEL_SET_SCALES])


def shade(axes: Axes, problem: Problem, window: Window) -> None:
    """Draw the level sets of a two-dimensional problem, at quantiles of its loss in `window`."""
    setup_plane_axes(axes, window)
    x, y = np.meshgrid(np.linspace(*window[:2], 150), np.linspace(*window[2:], 150))
    points = np.stack([x, y], axis=-1)
    draw = problem.draw(1) if problem.online else None

    def evaluate_loss(w: Array) -> Any:
        try:
            return problem.value(w, draw)
        except (ValueError, ZeroDivisionError):  # Outside its domain, as with math.log.
            # Retry point by point, so that only the invalid points are left blank.
            return [evaluate_loss(point) for point in w] if w.ndim > 1 else np.nan

    with np.errstate(all="ignore"):
        values = np.ma.masked_invalid([evaluate_loss(row) for row in points])
    if values.count() and np.ptp(values.compressed()) > 0:
        levels = np.unique(np.quantile(values.compressed(), np.linspace(0, 1, 12) ** 2))
        axes.contourf(x, y, values, levels, colors=_COLORMAP(np.linspace(0, 1, len(levels) - 1)))
        axes.contour(
            x, y, values, levels[1:], colors=_CONTOUR_COLOR, linewidths=0.6, linestyles="-"
        )
