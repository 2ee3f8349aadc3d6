"""Lines, markers, legends and axes that many figures share."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array
from lecture_utils.domains import Ball, Box
from lecture_utils.optimizers import Optimizer

from .framework.style import BLACK, GREY, look
from .framework.timeline import set_line_steps
from .hands import on_drag

type Methods = Optimizer | Iterable[Optimizer] | Mapping[str, Optimizer]
type Window = tuple[float, float, float, float]  # left, right, bottom, top

_DISPLAY_NAMES = {"HeavyBall": "Heavy ball", "PreconditionedGD": "Preconditioned GD"}


def normalize_methods(methods: Methods) -> dict[str, Optimizer]:
    """Return one optimizer, a list of them or a dictionary as a dictionary by display name."""
    if isinstance(methods, Mapping):
        optimizers = dict(methods)
    else:
        optimizers = {}
        for optimizer in methods if isinstance(methods, Iterable) else [methods]:
            class_name = type(optimizer).__name__
            name = _DISPLAY_NAMES.get(class_name, class_name)
            if name in optimizers:
                name = f"{name} {len(optimizers) + 1}"
            optimizers[name] = optimizer
    if not optimizers or not all(map(_is_single_optimizer, optimizers.values())):
        raise ValueError(f"methods must be single optimizers, such as lu.Adam(), not {methods!r}")
    return optimizers


def get_initial_lr(optimizers: Mapping[str, Optimizer]) -> float:
    """Return the `lr` of the first of `optimizers`, which come from `normalize_methods`."""
    return cast(float, next(iter(optimizers.values())).lr)  # Only a sweep's `lr` is an array.


def _is_single_optimizer(value: object) -> bool:
    return isinstance(value, Optimizer) and not value.get_swept_params()


def moving_line(axes: Axes, *fmt: str, **options: Any) -> Line2D:
    """Add an empty animated line, for a scene's `draw` to fill with `put`.

    If it ends outside the axes it gets an arrow there, unless it has `gid="scenery"`.
    """
    return axes.plot([], [], *fmt, animated=True, **options)[0]


def put(line: Line2D, x: ArrayLike, y: ArrayLike) -> None:
    """Set the data of `line`. Values far outside the axes, such as infinities, are clipped."""
    axes = line.axes
    assert isinstance(axes, Axes)
    line.set_data(
        _clip_to_drawable_range(x, axes.get_xlim(), axes.get_xscale()),
        _clip_to_drawable_range(y, axes.get_ylim(), axes.get_yscale()),
    )


def _clip_to_drawable_range(values: ArrayLike, limits: tuple[float, float], scale: str) -> Array:
    low, high = sorted(limits)
    margin = 1e6 * (high - low)
    minimum = low / 1e6 if scale == "log" else low - margin
    clipped: Array = np.clip(np.atleast_1d(values), minimum, high + margin)
    return clipped


def set_path_data(line: Line2D, points: Array, steps: Array) -> None:
    """Show a path in the plane, from a row of `points` for each of `steps`, for playback.

    The line ends at the first point after its last one inside the axes. The later segments of a
    diverging path would only cross the axes and overprint one another.
    """
    axes = line.axes
    assert isinstance(axes, Axes)
    low, high = np.sort([axes.get_xlim(), axes.get_ylim()]).T
    inside_indices = np.flatnonzero(((low <= points) & (points <= high)).all(axis=1))
    point_count = inside_indices[-1] + 2 if len(inside_indices) else 2
    put(line, *points[:point_count].T)
    set_line_steps(line, steps[:point_count])


def decimate_curve(x: Array, y: Array, bin_count: int = 200) -> tuple[Array, Array]:
    """Return a long curve's endpoints and each bin's minimum and maximum, which plot the same."""
    bin_size = len(y) // bin_count
    if bin_size < 3:
        return x, y
    bins = np.pad(y, (0, -len(y) % bin_size), mode="edge").reshape(-1, bin_size)
    bin_offsets = bin_size * np.arange(len(bins))
    extreme_indices = np.stack([bins.argmin(axis=1), bins.argmax(axis=1)]) + bin_offsets
    indices = np.unique([0, *extreme_indices.ravel().clip(max=len(y) - 1), len(y) - 1])
    return x[indices], y[indices]


def setup_plane_axes(axes: Axes, window: Window, symbol: str = "w") -> None:
    """Set the limits of `axes` to `window`, with equal aspect and labels for `symbol`."""
    labels = {"xlabel": f"${symbol}$, coordinate 1", "ylabel": f"${symbol}$, coordinate 2"}
    axes.set(xlim=window[:2], ylim=window[2:], aspect="equal", **labels)


def add_start_marker(axes: Axes) -> Line2D:
    """Add the ring that shows the start point. Dragging on `axes` sets the controls `x` and `y`."""
    on_drag(axes, lambda x, y: {"x": x, "y": y})
    ring_style = {"markersize": 10, "markerfacecolor": "white", "markeredgewidth": 2, "zorder": 5}
    return moving_line(axes, "o", color=BLACK, **ring_style)


def make_domain_patch(domain: Box | Ball) -> Circle | Rectangle:
    """Return a patch that shows a two-dimensional domain."""
    style: dict[str, Any] = {"fill": False, "edgecolor": GREY, "linewidth": 1.5}
    if isinstance(domain, Ball):
        return Circle((0, 0), domain.radius, **style)
    lo, hi = (np.clip(bound + np.zeros(2), -1e6, 1e6) for bound in (domain.lo, domain.hi))
    return Rectangle((lo[0], lo[1]), *(hi - lo), **style)


def add_legend_below(figure: Figure, methods: Mapping[str, Optimizer] | None = None) -> None:
    """Add one legend below the figure, of `methods` or else of every artist with a label."""
    handles: dict[str, Any] = {}
    if methods is None:
        for axes in figure.axes:
            artists, labels = axes.get_legend_handles_labels()
            handles.update(zip(labels, artists, strict=True))
    else:
        handles = {name: Line2D([], [], **look(optimizer)) for name, optimizer in methods.items()}
    row_length = sum(len(name) + 7 for name in handles)  # In characters, with 7 for each handle.
    column_count = len(handles) if row_length < 100 else math.ceil(len(handles) / 2)
    legend = figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=column_count
    )
    for artist in legend.findobj():  # A legend copies `animated` from the lines, but is static.
        artist.set_animated(False)


def set_log_ticks(axis: Axis) -> None:
    """Give a short log axis ticks between the powers of ten. Set its limits first."""
    low, high = sorted(axis.get_view_interval())
    decade_count = np.log10(high / low)
    if decade_count < 2.5:
        multiples = (1, 3) if decade_count > 1.2 else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=multiples) if decade_count > 0.9 else MaxNLocator(4))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
