"""The style of every figure: sizes for a lecture hall, and a colour and line style per method."""

from typing import Any, override

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from lecture_utils.optimizers import Optimizer

# Okabe and Ito's palette, which is safe for colour-blind users.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PINK, BLACK, GREY, PALE = "#56B4E9", "#CC79A7", "#222222", "#6B6B6B", "#C8C8C8"

# Lengths are in inches.
WIDTH = 9.6
NARROW_WIDTH = 4.4  # For a phone.
DEFAULT_HEIGHT = 3.8
DPI = 100

type _Style = tuple[str, Any]  # A colour and a Matplotlib line style.

_METHOD_STYLES: dict[str, _Style] = {
    "SGD": (BLACK, "-"),
    "HeavyBall": (ORANGE, (0, (5, 1.5))),
    "PreconditionedGD": (SKY, (0, (9, 1.5))),
    "AdaGrad": (GREEN, "-"),
    "AdaGrad scalar": (GREEN, (0, (1, 1))),
    "AdaGrad full": (GREEN, (0, (4, 1.5))),
    "RMSProp": (PINK, (0, (5, 1, 1, 1))),
    "Adam": (RED, (0, (3, 1))),
    "AdamW": ("#994400", "-"),
    "AMSGrad": (BLUE, (0, (7, 1, 1, 1, 1, 1))),
    "Shampoo": ("#44AA99", (0, (6, 1.5))),
    "Shampoo one_sided": ("#44AA99", (0, (1, 1))),
    "Muon": ("#7B52D1", "-"),
    "Yogi": ("#882255", (0, (2, 2))),
    "ADOPT": ("#999933", (0, (6, 2, 2, 2))),
}
_CUSTOM_STYLES: list[_Style] = [
    ("#332288", (0, (1, 1.5))),
    ("#117733", (0, (8, 2, 2, 2))),
    ("#AA4499", (0, (3, 3))),
    ("#661100", (0, (5, 1, 1, 1, 1, 1))),
]
# User-defined methods are assigned `_CUSTOM_STYLES` cyclically, in order of first use.
_custom_style_indices: dict[str, int] = {}

_COURSE_RC_PARAMS: Any = {
    "font.size": 12.5,
    "axes.titlesize": 13,
    "figure.titlesize": 14,
    "xtick.labelsize": 11.5,
    "ytick.labelsize": 11.5,
    "legend.fontsize": 12,
    "legend.frameon": False,
    "legend.handlelength": 2.4,
    "legend.columnspacing": 1.4,
    "lines.linewidth": 2,
    "lines.markersize": 5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PINK, SKY]),
}
_DEFAULT_RC_PARAMS = {
    key: value
    for key, value in mpl.rcParamsDefault.items()
    if key not in ("backend", "interactive")
}


def use_course_style() -> Any:
    """Return a context manager that replaces the user's `rcParams` by the course's."""
    return mpl.rc_context(_DEFAULT_RC_PARAMS | _COURSE_RC_PARAMS)


class _SavableFigure(Figure):
    """A figure whose `savefig` includes all animated artists. Matplotlib's omits some."""

    @override
    def savefig(self, *args: Any, **options: Any) -> None:
        animated_artists = self.findobj(lambda artist: artist.get_animated())
        try:
            for artist in animated_artists:
                artist.set_animated(False)
            super().savefig(*args, **options)
        finally:
            for artist in animated_artists:
                artist.set_animated(True)


def is_narrow(figure: Any) -> bool:
    """Return True if `figure` has the narrow layout."""
    return bool(figure.get_figwidth() < WIDTH)


def create_figure(height: float = DEFAULT_HEIGHT, narrow: bool = False) -> Figure:
    """Return a figure that is not registered with pyplot, so that it needs no closing."""
    figure = _SavableFigure((NARROW_WIDTH if narrow else WIDTH, height), DPI, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def look(method: Optimizer | str) -> dict[str, Any]:
    """Return a method's colour and line style, as keywords for `plot` or `set`."""
    if isinstance(method, Optimizer):
        name = type(method).__name__
        variant = f"{name} {getattr(method, 'variant', '')}"
        method = variant if variant in _METHOD_STYLES else name
    if method in _METHOD_STYLES:
        color, linestyle = _METHOD_STYLES[method]
    else:
        next_index = len(_custom_style_indices) % len(_CUSTOM_STYLES)
        color, linestyle = _CUSTOM_STYLES[_custom_style_indices.setdefault(method, next_index)]
    return {"color": color, "linestyle": linestyle}
