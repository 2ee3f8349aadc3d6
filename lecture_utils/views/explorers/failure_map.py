"""The failure map: where a rule ends on the counterexample, for every pair of betas."""

from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.domains import Box
from lecture_utils.optimizers import Adam, AMSGrad, Optimizer
from lecture_utils.problems import LinearLosses, RandomLinearLosses
from lecture_utils.runs import Run, run
from lecture_utils.views.controls import beta_slider, choice, list_slider, log_slider
from lecture_utils.views.framework.explorer import Draw, Explorer, Values
from lecture_utils.views.framework.formatting import use_unicode_minus
from lecture_utils.views.framework.style import BLACK, BLUE, GREY, ORANGE, look
from lecture_utils.views.hands import on_drag
from lecture_utils.views.parts import Methods, decimate_curve, moving_line, normalize_methods, put
from lecture_utils.views.readout import add_description, add_readout, headline

from .phrases import describe_change


class _Variation(StrEnum):
    """A change to the counterexample. The values are the options of the control `variation`."""

    NONE = "none"
    EPS_ROOT = "ε_root = 1"
    CONSTANT_STEP = "constant step"
    DECAYING_BETA1 = "decaying β₁"
    RANDOM_ORDER = "random order"


class _Grid(NamedTuple):
    """The betas along each axis of a map, and those that get a tick."""

    betas: Array
    ticks: list[float]


_GRID_SIZE = 100
_GRID_BY_ZOOM = {
    "even": _Grid(np.arange(_GRID_SIZE) / _GRID_SIZE, [0, 0.5, 0.9]),
    "stretched near 1": _Grid(1 - np.geomspace(1, 1e-3, _GRID_SIZE), [0, 0.9, 0.99, 0.999]),
}
_PAPER_OPTIMIZERS = (Adam(eps=0, bias_correction=False), AMSGrad(eps=0, bias_correction=False))
_HYPERPARAMETERS_BY_VARIATION: dict[str, Values] = {
    _Variation.EPS_ROOT: {"eps_root": 1},
    _Variation.DECAYING_BETA1: {"beta1_decay": 0.99},
}
_PRESETS: dict[str, Values] = {
    "ε_root = 1": {"variation": _Variation.EPS_ROOT.value},
    "constant step": {"variation": _Variation.CONSTANT_STEP.value, "lr": 0.1},
    "decaying β₁": {"variation": _Variation.DECAYING_BETA1.value, "beta1": 0.3},
    "stochastic": {"variation": _Variation.RANDOM_ORDER.value},
    "default betas": {
        "c": 2500,
        "period": 2000,
        "lr": 1,
        "beta1": 0.9,
        "beta2": 0.999,
        "horizon": 100_000,
        "zoom": "stretched near 1",
    },
    # With ε = 0 only ratios matter, so 101 against -1 is the paper's 1010 against -10.
    "the paper's": {
        "c": 101,
        "period": 101,
        "beta1": 0.9,
        "beta2": 0.99,
        "horizon": 101_000,
        "zoom": "stretched near 1",
    },
    "base": {},
}
_BETA_NAMES = ("beta1", "beta2")
_PERIODS = (2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 101, 200, 500, 1000, 2000)
_HORIZONS = (3000, 20_000, 30_000, 100_000, 101_000)
_DEFAULT_HORIZON = 20_000
_COLORMAP = LinearSegmentedColormap.from_list("final_w", [BLUE, "#F4F4F4", ORANGE])


def explore_failure_map(methods: Methods = _PAPER_OPTIMIZERS, steps: int | None = None) -> Explorer:
    """Show where each rule ends over 100 × 100 (β₁, β₂), and the path at one chosen pair.

    The gradients on [-1, 1] are one c and then -1 for the rest of each period, from w₁ = 1. The
    controls set each rule's `lr`, `schedule`, `beta1` and `beta2`, where it has them. A run
    counts as wrong if it ends on the wrong side of 0, which a merely slow rule can do too.

    Args:
        methods: One or two optimizers, alone, in a list or in a dictionary by name.
        steps: The number of steps to start with: 20,000 by default.
    """
    optimizers = normalize_methods(methods)
    _check_optimizers(optimizers)
    unused_betas = [
        name
        for name in _BETA_NAMES
        if not any(hasattr(optimizer, name) for optimizer in optimizers.values())
    ]

    def get_betas_at(x: float, y: float) -> Values:
        betas = _GRID_BY_ZOOM[controls["zoom"].value].betas.round(3)
        indices = np.clip(np.round([x, y]), 0, _GRID_SIZE - 1).astype(int)
        pairs = zip(_BETA_NAMES, betas[indices].tolist(), strict=True)
        return {name: beta for name, beta in pairs if name not in unused_betas}

    @lru_cache(maxsize=32)
    def compute_final_points(name: str, zoom: str, **setting: Any) -> Array:
        betas = _GRID_BY_ZOOM[zoom].betas
        result = _run_counterexample(
            optimizers[name], betas, betas[:, None], record_every=setting["horizon"], **setting
        )
        return np.broadcast_to(result.w[..., -1, 0], (_GRID_SIZE, _GRID_SIZE))

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        map_count = len(optimizers)
        *map_axes, path_axes = figure.subplots(
            1, map_count + 1, width_ratios=[1] * map_count + [1.25]
        )
        images = _add_maps(figure, map_axes)
        for axes in map_axes:
            on_drag(axes, get_betas_at)
        ring_style = {
            "markersize": 11,
            "markerfacecolor": "white",
            "markeredgewidth": 2,
            "clip_on": False,
        }
        markers = [moving_line(axes, "o", color=BLACK, **ring_style) for axes in map_axes]
        path_axes.set(xlim=(0, 100), ylim=(-1.05, 1.65), yticks=[-1, 0, 1], ylabel="$w_k$")
        path_axes.set(xlabel="% of the steps", title="The path at the marked point")
        colors = [look(optimizer)["color"] for optimizer in optimizers.values()]
        if len(set(colors)) < len(colors):  # Two optimizers of one class have the same colour.
            colors[1] = GREY
        paths = [moving_line(path_axes, color=color, linewidth=1.5) for color in colors]
        readouts = [
            add_readout(path_axes, 0.03, 0.93 - 0.09 * i, color=color, size=12)
            for i, color in enumerate(colors)
        ]

        @lru_cache(maxsize=1)  # The maps are not animated, so redraw them only on a change.
        def draw_maps(zoom: str, **setting: Any) -> str:
            """Show the maps and the headline, and return a sentence on each map."""
            betas, ticks = _GRID_BY_ZOOM[zoom]
            labels = [f"{tick:g}" for tick in ticks]
            # The layout is computed once, so every y label is padded to the width of "0.999".
            padded_labels = [label.rjust(5, "\N{FIGURE SPACE}") for label in labels]
            positions = _to_grid_position(ticks, betas)
            best_point = _get_best_point(setting["c"], setting["period"])
            sentences = []
            for name, axes, image in zip(optimizers, map_axes, images, strict=True):
                final_points = compute_final_points(name, zoom, **setting)
                image.set_data(final_points)
                is_wrong = _is_wrong(final_points, best_point)
                axes.title.set_text(f"{name}: {is_wrong.mean():.1%} wrong")
                sentences.append(_describe_map(name, final_points, best_point, betas))
                axes.set_xticks(positions, labels)
                axes.set_yticks(positions, padded_labels)
            verdict = "all points are equally good"
            if best_point:
                verdict = f"the best point is {best_point:+.0f}"
            losses = f"Gradients of {setting['c']:.4g} (1 round in {setting['period']:,}) or −1"
            title.set_text(use_unicode_minus(f"{losses}: {verdict}"))
            return " ".join(sentences)

        def draw(beta1: float, beta2: float, zoom: str, **setting: Any) -> None:
            map_sentences = draw_maps(zoom, **setting)
            best_point = _get_best_point(setting["c"], setting["period"])
            path_clauses = []
            betas = _GRID_BY_ZOOM[zoom].betas
            for (name, optimizer), marker, path, readout in zip(
                optimizers.items(), markers, paths, readouts, strict=True
            ):
                marker.set_data(*_to_grid_position([[beta1], [beta2]], betas))
                marker.set_marker(_select_marker(beta1, beta2, max_beta=betas[-1]))
                result = _run_counterexample(optimizer, beta1, beta2, record_every=1, **setting)
                k, w = decimate_curve(result.k, result.w[:, 0], bin_count=100)
                put(path, 100 * k / k[-1], w)
                outcome = (
                    "diverges" if result.diverged else use_unicode_minus(f"ends at {w[-1]:.3f}")
                )
                readout.set_text(f"{name} {outcome}")
                path_clauses.append(
                    f"{name} {_describe_path(result, best_point, setting['period'])}"
                )
            description.set_text(f"{map_sentences} At the ring, {'; '.join(path_clauses)}.")

        return draw

    variations = [
        variation.value for variation in _Variation if _is_supported(variation, optimizers)
    ]
    presets = {
        name: preset
        for name, preset in _PRESETS.items()
        if _is_supported(preset.get("variation", _Variation.NONE), optimizers)
    }
    controls = {
        "beta1": beta_slider("β₁", 0),
        "beta2": beta_slider("β₂", 0.1),
        "zoom": choice("axes", _GRID_BY_ZOOM),
        "c": log_slider("large gradient c", 3, 1, 3000),
        "period": list_slider("period", 3, _PERIODS),
        "variation": choice("variation", variations),
        "lr": log_slider("learning rate η", 0.5, 0.01, 2),
        "horizon": list_slider("steps", steps or _DEFAULT_HORIZON, _HORIZONS),
    }
    return Explorer(
        scene,
        controls,
        alt="A map of where each method ends for every pair of betas, and the path at one pair.",
        presets=presets,
        heavy=["zoom", "c", "period", "variation", "lr", "horizon"],
        inactive=lambda values: unused_betas,
        height=3.6,
    )


def _get_best_point(c: float, period: int) -> float:
    """Return the end of [-1, 1] with the lower loss over one period, or 0 if the two tie."""
    return float(np.sign(period - 1 - c))


def _is_wrong(final_points: Array, best_point: float) -> Array:
    """Return whether each of `final_points` is NaN, or not on the side of 0 of `best_point`."""
    return np.asarray(~(final_points * best_point > 0) & bool(best_point))


def _describe_map(name: str, final_points: Array, best_point: float, betas: Array) -> str:
    """Return a sentence on the fraction of a map that is wrong, and the betas that enclose it."""
    is_wrong = _is_wrong(final_points, best_point)
    if not is_wrong.any():
        return f"{name} is wrong nowhere on its map."
    percentage = f"{is_wrong.mean():.1%}" if is_wrong.mean() >= 0.001 else "under 0.1%"
    color = "orange" if best_point < 0 else "blue"
    if np.isnan(final_points).any():
        color += " or blank"
    ranges = []
    for axis, symbol in enumerate(["β₁", "β₂"]):
        low, high = betas[is_wrong.any(axis=axis)][[0, -1]]
        ranges.append(
            f"{symbol} {low:.3g} to {high:.3g}" if low < high else f"{symbol} = {low:.3g}"
        )
    return f"{name} is wrong ({color}) on {percentage} of its map, within {' and '.join(ranges)}."


def _describe_path(result: Run, best_point: float, period: int) -> str:
    """Return a verb phrase for the side on which a run ends, and its drift over the second half."""
    if result.diverged:
        return "diverges"
    w = result.w[:, 0]
    # Compare two points at the same phase of the cycle, so that its oscillation cancels.
    step = max(0, len(w) - 1 - period * max(1, len(w) // (2 * period)))
    side = "wrong" if _is_wrong(w[-1], best_point) else "right"
    return f"ends {side}, and after step {step:,} its w {describe_change(w[step], w[-1])}"


def _check_optimizers(optimizers: Mapping[str, Optimizer]) -> None:
    """Raise ValueError for more than two optimizers, or if one's betas have other names."""
    if len(optimizers) > 2:
        raise ValueError(f"methods must be one or two optimizers, not {len(optimizers)}")
    for name, optimizer in optimizers.items():
        parameters = set(optimizer.get_numeric_params()) - {"lr", "weight_decay", "eps", "eps_root"}
        if parameters and parameters.isdisjoint(_BETA_NAMES):
            raise ValueError(f"the map's axes are beta1 and beta2, so {name} must use those names")


def _is_supported(variation: str, optimizers: Mapping[str, Optimizer]) -> bool:
    """Return True if all `optimizers` have the hyperparameters that `variation` sets."""
    names = _HYPERPARAMETERS_BY_VARIATION.get(variation, {})
    return all(hasattr(optimizer, name) for optimizer in optimizers.values() for name in names)


def _add_maps(figure: Figure, map_axes: list[Axes]) -> list[AxesImage]:
    """Add an empty image to each of `map_axes`, with labels and one shared colour bar."""
    images = []
    for axes in map_axes:
        image = axes.imshow(
            [[0]], _COLORMAP, vmin=-1, vmax=1, origin="lower", interpolation="nearest"
        )
        image.set_extent((-0.5, _GRID_SIZE - 0.5, -0.5, _GRID_SIZE - 0.5))
        images.append(image)
        axes.set_xlabel(r"$\beta_1$")
        axes.set_title(" ", pad=10)  # The padding clears a marker on the top edge.
        axes.tick_params(labelleft=axes is map_axes[0])
    map_axes[0].set_ylabel(r"$\beta_2$")
    figure.get_layout_engine().set(wspace=0.08)  # type: ignore[union-attr, call-arg]
    colorbar = figure.colorbar(images[0], ax=map_axes, ticks=[-1, 1], shrink=0.7, pad=0.04)
    colorbar.set_label("last $w$", labelpad=-18)
    return images


def _select_marker(beta1: float, beta2: float, max_beta: float) -> str:
    """Return a ring for a point on the map, or an arrow towards one that is outside it."""
    if max(beta1, beta2) <= max_beta + 1e-9:
        return "o"
    return "^" if beta2 > beta1 else ">"


def _to_grid_position(values: Any, betas: Array) -> Array:
    """Return the fractional index in `betas` of each of `values`."""
    return np.asarray(np.interp(values, betas, np.arange(_GRID_SIZE)))


def _run_counterexample(
    optimizer: Optimizer,
    beta1: ScalarOrArray,
    beta2: ScalarOrArray,
    *,
    record_every: int,
    c: float,
    period: int,
    variation: str,
    lr: float,
    horizon: int,
) -> Run:
    betas = {"beta1": beta1, "beta2": beta2}
    changes: dict[str, Any] = {
        name: beta for name, beta in betas.items() if hasattr(optimizer, name)
    }
    changes["schedule"] = "constant" if variation == _Variation.CONSTANT_STEP else "inverse_sqrt"
    changes |= _HYPERPARAMETERS_BY_VARIATION.get(variation, {})
    losses = LinearLosses([c] + [-1] * (period - 1))
    if variation == _Variation.RANDOM_ORDER:
        losses = RandomLinearLosses([c, -1], [1 / period, 1 - 1 / period])
    optimizer = optimizer.replace(lr=lr, **changes)
    return run(optimizer, losses, [1], horizon, domain=Box(-1, 1), record_every=record_every)
