"""The explorers of lecture 6. Import them from `lecture6`."""

from functools import lru_cache

import numpy as np
from matplotlib.figure import Figure

from lecture_utils.array_types import Array
from lecture_utils.domains import Box
from lecture_utils.optimizers import SGD, Adam, AdamW, Muon, Optimizer
from lecture_utils.optimizers.shampoo import apply_newton_schulz
from lecture_utils.problems import LeastSquares, LinearLosses
from lecture_utils.runs import run

from .controls import beta_slider, count_slider, list_slider, log_slider, slider
from .explorers.phrases import format_count, format_value
from .framework.control_widgets import Coordinate
from .framework.explorer import Draw, Explorer
from .framework.formatting import use_unicode_minus
from .framework.style import BLACK, BLUE, GREY, PALE, RED, look
from .framework.timeline import NO_END_MARKER
from .parts import (
    add_legend_below,
    add_start_marker,
    moving_line,
    put,
    setup_plane_axes,
)
from .readout import add_description, headline

_SINGULAR_VALUE_BAND = 0.68, 1.21  # Where Muon's iteration keeps the singular values.


def explore_decay() -> Explorer:
    """Adam with an L2 penalty beside AdamW, on the loss (c/2)(w - 5)²."""
    step_count = 30_000
    plotted_steps = np.unique(np.geomspace(1, step_count, 200).round().astype(int))
    curvatures = np.geomspace(0.01, 100, 60)

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2)
        left.set(xscale="log", xlim=(1, step_count), xlabel="step $k$", title="The way there")
        right.set(xscale="log", xlim=(0.008, 125), xlabel="curvature $c$", title="Where they end")
        for axes in left, right:
            axes.set(ylim=(-0.2, 5.6), ylabel="$w$")
            axes.axhline(5, color=PALE, linewidth=1)
        names = "Adam", "AdamW"
        paths = [moving_line(left, **look(name)) for name in names]
        prediction_lines = [moving_line(right, **look(name)) for name in names]
        markers = [
            moving_line(right, "o", markersize=11, color=look(name)["color"]) for name in names
        ]
        add_legend_below(figure, {"Adam with a penalty": Adam(), "AdamW": AdamW()})

        def draw(c: float, decay: float) -> None:
            X, y = [[np.sqrt(c)]], [5 * np.sqrt(c)]
            adam = Adam(lr=0.1, schedule="inverse_sqrt")
            penalised = run(adam, LeastSquares(X, y, l2=decay), [0], step_count)
            decayed = run(adam.replace(weight_decay=decay), LeastSquares(X, y), [0], step_count)
            for path, marker, result in zip(paths, markers, (penalised, decayed), strict=True):
                put(path, plotted_steps, result.w[plotted_steps, 0])
                put(marker, c, result.w[-1])
            penalised_limits = 5 * curvatures / (curvatures + decay)
            decayed_limit = min(5, 1 / decay)
            put(prediction_lines[0], curvatures, penalised_limits)
            put(prediction_lines[1], curvatures[[0, -1]], [decayed_limit] * 2)
            description.set_text(
                f"As the curvature goes from {curvatures[0]:g} to {curvatures[-1]:g}, "
                f"the predicted end with the penalty rises from {penalised_limits[0]:.2f} "
                f"to {penalised_limits[-1]:.2f}. "
                f"For AdamW it is {decayed_limit:.2f} at every curvature."
            )
            title.set_text(
                f"The minimum is at 5. The penalty ends at {penalised.w[-1, 0]:.2f}, "
                f"AdamW at {decayed.w[-1, 0]:.2f}"
            )

        return draw

    return Explorer(
        scene,
        {
            "c": log_slider("curvature c", 1, 0.01, 100),
            "decay": slider("weight decay λ", 0.5, 0.05, 2, step=0.05),
        },
        alt="A penalty shrinks a weight less as its loss gets steeper. AdamW stops it at 1/λ.",
        presets={"gentle loss": {}, "steep loss": {"c": 100}, "light decay": {"decay": 0.1}},
        height=4.1,
    )


def _describe_steepest_step(p: float, direction: Array, step: Array) -> str:
    """Return sentences on the unit ball of the p-norm, and the angle from `direction` to `step`."""
    shape = "between a diamond and a disc" if p < 2 else "between a disc and a square"
    shape = {2: "a disc", np.inf: "a square"}.get(p, shape)
    if not direction.any():
        return f"The unit ball is {shape}. The gradient is zero, so there is no step."
    angle = abs(np.angle(complex(*step) / complex(*direction), deg=True))
    heading = f"{angle:.0f}° away from downhill" if angle > 0.5 else "straight downhill"
    corner = ", to a corner" if p == np.inf and step.all() else ""
    return f"The unit ball is {shape}. The step points {heading}{corner}."


def explore_steepest() -> Explorer:
    """The step of length 1 in the p-norm that goes furthest along a given descent direction."""
    angles = np.linspace(0, 2 * np.pi, 241)
    circle = np.array([np.cos(angles), np.sin(angles)])
    ratios = np.linspace(1e-3, 1, 100)

    def compute_steepest_step(direction: Array, p: float) -> Array:
        step = np.sign(direction) * abs(direction) ** (1 / (p - 1))
        return np.asarray(step / np.maximum(np.linalg.norm(step, p, axis=0), 1e-300))

    def compute_entry_ratio(vector: Array) -> float:
        return float(abs(vector).min() / (abs(vector).max() or 1))

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2, width_ratios=[1.7, 1])
        setup_plane_axes(left, (-2, 2, -1.3, 1.3))
        left.set(xlabel="first coordinate", ylabel="second coordinate")
        right.set(xlim=(0, 1), ylim=(0, 1.05), title="Smaller entry ÷ larger")
        right.set(xlabel="in the gradient", ylabel="in the step")
        ball = left.fill([], [], color="#D5E1EC", ec=GREY, linewidth=1.5, animated=True)[0]
        level_line = moving_line(left, ":", color=GREY, gid=NO_END_MARKER, label="equal decrease")
        direction_line = moving_line(left, color=BLACK, linewidth=1.3, label="downhill, $-g$")
        step_style = {"color": BLUE, "marker": "o", "markevery": [-1], "markersize": 10}
        step_line = moving_line(left, linewidth=3, label="steepest step", **step_style)
        ratio_line = moving_line(right, color=BLUE)
        ratio_marker = moving_line(right, **step_style)
        drag_marker = add_start_marker(left)
        add_legend_below(figure)

        def draw(p: float, x: float, y: float) -> None:
            direction = np.array([x, y])
            step = compute_steepest_step(direction, p)
            perpendicular = np.array([-y, x]) * 100
            ball.set_xy((circle / np.linalg.norm(circle, p, axis=0)).T)
            put(level_line, *np.transpose([step - perpendicular, step + perpendicular]))
            put(direction_line, [0, x], [0, y])
            put(step_line, [0, step[0]], [0, step[1]])
            put(drag_marker, x, y)
            put(ratio_line, ratios, ratios ** (1 / (p - 1)))
            put(ratio_marker, compute_entry_ratio(direction), compute_entry_ratio(step))
            template = "Downhill is ({:.2f}, {:.2f}), and the steepest step is ({:.2f}, {:.2f})"
            title.set_text(use_unicode_minus(template.format(x, y, *step)))
            description.set_text(_describe_steepest_step(p, direction, step))

        return draw

    return Explorer(
        scene,
        {
            "p": list_slider("norm p", 2, [1.2, 1.5, 3, 4, 6, 10, 30, np.inf]),
            "x": Coordinate(1.8, -2, 2),
            "y": Coordinate(0.3, -1.25, 1.25),
        },
        alt="As the unit ball goes from a disc to a square, the steepest step moves to a corner.",
        presets={"disc: gradient": {}, "between": {"p": 4}, "square: sign": {"p": np.inf}},
        height=4.3,
    )


def _describe_singular_values(values: Array) -> str:
    """Return sentences on the last row of `values`, which has the singular values of each pass."""
    low, high = _SINGULAR_VALUE_BAND
    inside_count = np.count_nonzero((low <= values[-1]) & (values[-1] <= high))
    text = (
        f"The grey band holds {inside_count} of the {values.shape[1]} singular values. "
        f"The one that started smallest is at {format_value(values[-1, 0])}."
    )
    if len(values) == 1:
        return text
    largest_change = np.abs(values[-1] - values[-2]).max()
    return f"{text} The largest change in the last pass is {format_value(largest_change)}."


def explore_newton_schulz() -> Explorer:
    """The singular values of a matrix, through Muon's iteration."""
    max_pass_count = 20

    @lru_cache(maxsize=1)
    def compute_singular_values(smallest: float) -> Array:
        matrix = np.diag(np.geomspace(smallest, 1, 12))
        return np.array(
            [np.diag(apply_newton_schulz(matrix, k)) for k in range(max_pass_count + 1)]
        )

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2, width_ratios=[1.5, 1])
        left.set(xlim=(0, max_pass_count), xticks=range(0, max_pass_count + 1, 5), xlabel="pass")
        right.set(xscale="log", xlim=(3e-7, 1.5), xlabel="singular value at the start")
        for axes in left, right:
            axes.set(ylim=(-0.03, 1.3), ylabel="singular value")
            axes.axhspan(*_SINGULAR_VALUE_BAND, color=PALE, alpha=0.4, linewidth=0)
            axes.axhline(1, color=GREY, linewidth=1)
        color = look("Muon")["color"]
        paths = moving_line(left, color=color, linewidth=0.8)
        end_markers = moving_line(left, "o", color=color, markersize=7)
        mapping_markers = moving_line(right, "o", color=color, markersize=7)

        def draw(k: int, smallest: float) -> None:
            values = compute_singular_values(smallest)
            # A NaN after each singular value's path lets one line draw them all.
            separated_paths = np.vstack([values[: k + 1], np.full(12, np.nan)])
            put(paths, np.tile(np.arange(k + 2), 12), separated_paths.T.ravel())
            put(end_markers, np.full(12, k), values[k])
            put(mapping_markers, values[0], values[k])
            description.set_text(_describe_singular_values(values[: k + 1]))
            title.set_text(
                f"After {k} {'pass' if k == 1 else 'passes'} the singular values lie between "
                f"{values[k].min():.2g} and {values[k].max():.2f}"
            )

        return draw

    return Explorer(
        scene,
        {
            "k": count_slider("passes", 5, 0, max_pass_count),
            "smallest": log_slider("smallest ÷ largest", 0.01, 1e-6, 1),
        },
        alt="Small singular values grow quickly, and then all of them wander in a band around 1.",
        presets={
            "the start": {"k": 0},
            "Muon's five": {},
            "twenty": {"k": max_pass_count},
            "nearly singular": {"smallest": 1e-5},
        },
    )


def _describe_muon_cycle(directions: Array, sgd_w: Array) -> str:
    """Return sentences on Muon's `directions` in one cycle, and on gradient descent's end."""
    down_rounds = np.flatnonzero(directions < 0) + 1
    moves = "never goes down"
    if len(down_rounds):
        moves = (
            f"goes down in {format_count(len(down_rounds), 'round')}, "
            f"first in round {down_rounds[0]} and last in round {down_rounds[-1]}"
        )
    return use_unicode_minus(
        f"In the last cycle, whose round 1 has the large gradient, Muon {moves}. "
        f"Online gradient descent ends at {sgd_w[-1]:+.2f}."
    )


def explore_muon_cycle() -> Explorer:
    """Muon on a 1 × 1 matrix beside online gradient descent, on one c and then 99 times -1."""
    step_count = 20_000

    def make_losses(c: float) -> LinearLosses:
        return LinearLosses([c] + [-1] * 99)

    @lru_cache(maxsize=2)  # A change of β₁ reuses the run of gradient descent.
    def compute_path(optimizer: Optimizer, c: float) -> Array:
        """Return the point after each cycle."""
        return run(optimizer, make_losses(c), [1], step_count, domain=Box(-1, 1)).w[::100, 0]

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2, width_ratios=[1.5, 1])
        left.set(
            xlim=(0, step_count),
            ylim=(-1.1, 1.1),
            yticks=[-1, 0, 1],
            xticks=[0, 10_000, step_count],
        )
        left.set(xlabel="step $k$", ylabel="$w_k$", title="The point after each cycle")
        right.set(xlim=(0, 100), ylim=(-1.2, 1.2), yticks=[-1, 1], yticklabels=["down", "up"])
        right.set(xlabel="round of the last cycle", title="Muon's moves")
        optimizers = {"online gradient descent": SGD(), "Muon": Muon()}
        paths = [moving_line(left, **look(optimizer)) for optimizer in optimizers.values()]
        direction_line = moving_line(right, drawstyle="steps-pre", **look("Muon"))
        add_legend_below(figure, optimizers)

        def draw(c: float, beta1: float) -> None:
            muon = Muon(0.5, schedule="inverse_sqrt", beta1=beta1, ns_steps=None)
            sgd_w = compute_path(SGD(0.1, schedule="inverse_sqrt"), c)
            muon_w = compute_path(muon, c)
            for path, w in zip(paths, (sgd_w, muon_w), strict=True):
                put(path, np.arange(0, step_count + 1, 100), w)
            directions = np.sign(np.diff(run(muon, make_losses(c), [1], step_count).w[-101:, 0]))
            description.set_text(_describe_muon_cycle(directions, sgd_w))
            put(direction_line, np.arange(101), [directions[0], *directions])
            text = f"The best point is -1. Muon goes up in {np.sum(directions > 0)} rounds of 100"
            text = use_unicode_minus(f"{text}, and ends at {muon_w[-1]:+.2f}")
            title.set(text=text, color=RED if muon_w[-1] > 0 else BLACK)

        return draw

    return Explorer(
        scene,
        {
            "c": slider("large gradient c", 125, 100, 500, step=5),
            "beta1": beta_slider("momentum β₁", 0.95),
        },
        alt="Muon moves up in most rounds of each cycle, and stays at the worst point.",
        presets={"no momentum": {"beta1": 0}, "Muon fails": {}, "long memory": {"beta1": 0.995}},
        height=4.1,
    )
