"""The explorers of lecture 4. All three run Adam on the gradients c, -1, -1, c, -1, -1, ..."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import CARETLEFT, CARETRIGHT

from lecture_utils.array_types import Array
from lecture_utils.domains import Box
from lecture_utils.optimizers import SGD, Adam, Optimizer
from lecture_utils.problems import LinearLosses
from lecture_utils.proofs import COUNTEREXAMPLE, Claim
from lecture_utils.runs import Run, run

from .controls import beta_slider, count_slider, log_slider, slider, switch
from .explorers.claims import explore_claims
from .framework.explorer import Draw, Explorer, Values
from .framework.formatting import use_unicode_minus
from .framework.style import BLACK, BLUE, ORANGE, PALE, RED, is_narrow, look
from .framework.text_artists import Readout
from .parts import add_legend_below, moving_line, put
from .readout import add_description, add_readout, headline

_PROOF_CYCLE_COUNT = 100


def _make_adam(lr: float, beta2: float) -> Adam:
    return Adam(lr=lr, schedule="inverse_sqrt", beta1=0, beta2=beta2, eps=0, bias_correction=False)


def _run_on_cycle(optimizer: Optimizer, c: float, steps: int) -> Run:
    return run(optimizer, LinearLosses([c, -1, -1]), [1], steps, domain=Box(-1, 1))


def _describe_cycle_path(name: str, w: Array) -> str:
    """Return a sentence on when the path `w` first goes below 0, and on its last cycle."""
    step = int(np.argmax(w < 0))
    crossing = f"first goes below 0 at step {step:,}" if step else "never goes below 0"
    last_cycle = use_unicode_minus(f"{w[-3:].min():+.3f} and {w[-3:].max():+.3f}")
    return f"{name} {crossing}, and in the last cycle it stays between {last_cycle}."


def explore_tug_of_war() -> Explorer:
    """Adam beside online gradient descent, on a cycle with an adjustable large gradient."""
    step_count = 30_000
    cycles = np.unique(np.geomspace(1, step_count // 3, 200).round().astype(int))
    # Plot every step of each sampled cycle, so that its oscillation is visible.
    plotted_steps = np.unique(3 * cycles[:, None] - np.arange(4))

    @lru_cache(maxsize=2)  # A change of β₂ reuses the run of gradient descent.
    def compute_path(optimizer: Optimizer, c: float) -> Array:
        return _run_on_cycle(optimizer, c, step_count).w[:, 0]

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        axes = figure.subplots()
        axes.set(xscale="log", xlim=(1, step_count), ylim=(-1.1, 1.1), yticks=[-1, 0, 1])
        axes.set(xlabel="step $k$", ylabel="$w_k$")
        best_point_line = moving_line(axes, color=PALE, linewidth=9, label="the best point")
        labels = {"SGD": "online gradient descent", "Adam": "Adam"}
        paths = [
            moving_line(axes, linewidth=1.5, label=label, **look(method))
            for method, label in labels.items()
        ]
        add_legend_below(figure)

        def draw(c: float, beta2: float, lr: float) -> None:
            sgd_w = compute_path(SGD(lr, schedule="inverse_sqrt"), c)
            adam_w = compute_path(_make_adam(lr, beta2), c)
            for path, w in zip(paths, (sgd_w, adam_w), strict=True):
                put(path, plotted_steps + 1, w[plotted_steps])
            sgd_sentence = _describe_cycle_path("Gradient descent", sgd_w)
            description.set_text(f"{sgd_sentence} {_describe_cycle_path('Adam', adam_w)}")
            best_point = -np.sign(round(c - 2, 9))
            put(best_point_line, [1, step_count], [best_point or np.nan] * 2)
            verdict = (
                f"The best point is {best_point:+.0f}"
                if best_point
                else "All points are equally good"
            )
            text = (
                f"{verdict}. Gradient descent ends at {sgd_w[-1]:+.2f}, Adam at {adam_w[-1]:+.2f}"
            )
            title.set(
                text=use_unicode_minus(text), color=RED if adam_w[-1] * best_point < 0 else BLACK
            )

        return draw

    return Explorer(
        scene,
        {
            "c": slider("large gradient c", 3, 1, 15, step=0.1),
            "beta2": beta_slider("memory β₂", 0.1),
            "lr": log_slider("learning rate η", 0.5, 0.02, 5),
        },
        alt="Gradient descent goes to the best point, -1, while Adam keeps returning to +1.",
        presets={
            "smaller steps": {"lr": 0.05},
            "a stronger pull": {"c": 8},
            "a longer memory": {"beta2": 0.9},
            "Adam fails": {},
        },
    )


class _MoveArtists(NamedTuple):
    """One step: an arrow for its move, a dot for the projected point, and its numbers."""

    shaft: Line2D
    head: Line2D
    endpoint: Line2D
    readout: Readout


def _add_move_arrows(axes: Axes) -> Callable[[int, Array, Array, Array, Array], None]:
    """Add the three moves of a cycle. Return a function that shows them up to step k."""
    axes.set(xlim=(-1.15, 1.6), ylim=(2.5, -0.75), xticks=[-1, 0, 1], yticks=[])
    axes.set(title="The moves of this cycle", xlabel="← down      $w$      up →")
    axes.spines["left"].set_visible(False)
    for outside in (-2, -1), (1, 2):
        axes.axvspan(*outside, color=PALE, alpha=0.5, linewidth=0)
    readout_x = 0.02 if is_narrow(axes.figure) else 0.07
    arrow_styles = [(BLUE, CARETLEFT), (ORANGE, CARETRIGHT), (ORANGE, CARETRIGHT)]
    rows = [
        _MoveArtists(
            shaft=moving_line(axes, color=color, linewidth=2.5, solid_capstyle="butt"),
            head=moving_line(axes, color=color, marker=marker, markersize=12),
            endpoint=moving_line(axes, "o", color=BLACK, markersize=7),
            readout=add_readout(axes, readout_x, 0.87 - row / 3.25),
        )
        for row, (color, marker) in enumerate(arrow_styles)
    ]

    def show_moves(k: int, w: Array, g: Array, G: Array, moves: Array) -> None:
        for row, (shaft, head, endpoint, readout) in enumerate(rows):
            i = (k - 1) // 3 * 3 + row
            y = row if i < k else np.nan  # Steps after k are not drawn.
            put(shaft, [w[i], w[i] + moves[i]], [y, y])
            put(head, w[i] + moves[i], y)
            put(endpoint, w[i + 1], y + 0.25)
            text = f"k = {i + 1}: g = {g[i]:g}, G = {G[i]:.2f}, move {moves[i]:+.3f}"
            readout.set_text(use_unicode_minus(text) if i < k else "")

    return show_moves


def _describe_last_move(w: Array, move: float) -> str:
    """Return sentences on the unprojected `move` that ends the path `w`, and on the path."""
    text = f"The last move goes {'up' if move > 0 else 'down'} by {abs(move):.3f}"
    if abs(w[-2] + move) > 1:
        text += f", and the projection stops it at {w[-1]:+.0f}"
    return use_unicode_minus(f"{text}. The lowest w so far is {w.min():.3f}.")


def explore_cycle() -> Explorer:
    """Adam's first ten cycles, one step at a time."""
    step_count = 30
    steps = np.arange(1, step_count + 1)

    @lru_cache(maxsize=1)  # Playback changes only `k`.
    def run_adam(c: float, beta2: float, lr: float) -> Run:
        return _run_on_cycle(_make_adam(lr, beta2), c, step_count)

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2, width_ratios=[1.7, 1])
        show_moves = _add_move_arrows(left)
        right.set(
            xlim=(0, step_count + 2), ylim=(-1.1, 1.1), yticks=[-1, 0, 1], title="The path so far"
        )
        right.set(xlabel="step $k$", ylabel="$w_k$")
        path = moving_line(right, marker=".", color=look("Adam")["color"], linewidth=1.5)
        current_marker = moving_line(right, "o", color=BLACK, markersize=7)

        def draw(k: int, c: float, beta2: float, lr: float) -> None:
            result = run_adam(c, beta2, lr)
            w = result.w[:, 0]
            step_sizes = result.step_sizes[:, 0]
            g = np.resize([c, -1, -1], step_count)
            moves = -step_sizes * g
            G = (lr / step_sizes) ** 2 / steps
            show_moves(k, w, g, G, moves)
            put(path, np.arange(k + 1) + 1, w[: k + 1])
            put(current_marker, k + 1, w[k])
            text = f"Step {k} takes w from {w[k - 1]:.3f} to {w[k]:.3f}"
            if k % 3 == 0:
                down = -moves[k - 3]
                up = moves[k - 2 : k].sum()
                text = f"Cycle {k // 3}: down {down:.3f}, then up {up:.3f}, so w ends at {w[k]:.3f}"
            title.set_text(use_unicode_minus(text))
            description.set_text(_describe_last_move(w[: k + 1], moves[k - 1]))

        return draw

    return Explorer(
        scene,
        {
            "k": count_slider("step k", 3, 1, step_count),
            "c": slider("large gradient c", 3, 1, 10, step=0.1),
            "beta2": beta_slider("memory β₂", 0.1),
            "lr": log_slider("learning rate η", 0.5, 0.05, 1),
        },
        alt="One move down for the large gradient is undone by two moves up for the small ones.",
        presets={
            "first step": {"k": 1},
            "first cycle": {},
            "a stronger pull": {"c": 10, "beta2": 0.01},
            "a longer memory": {"beta2": 0.7, "k": 12},
        },
        height=3.5,
    )


def explore_proof(proof: Sequence[Claim] = COUNTEREXAMPLE) -> Explorer:
    """Each inequality of the proof that w returns to 1, on a run whose assumptions may be broken.

    Args:
        proof: The proof's claims.
    """

    def compute_tied_beta2(c: float) -> float:
        return 1 / (1 + c**2)

    def make_run(c: float, lr: float, tied: bool, beta2: float) -> Run:
        optimizer = _make_adam(lr, compute_tied_beta2(c) if tied else beta2)
        return _run_on_cycle(optimizer, c, 3 * _PROOF_CYCLE_COUNT)

    def get_inactive_controls(values: Values) -> Values:
        return {"beta2": compute_tied_beta2(values["c"])} if values["tied"] else {}

    return explore_claims(
        proof,
        make_run,
        {
            "c": slider("large gradient c", 3, 1, 10, step=0.1),
            "lr": log_slider("learning rate η", 0.5, 0.05, 5),
            "tied": switch("β₂ = 1/(1 + c²)", True),
            "beta2": beta_slider("memory β₂", 0.6),
        },
        presets={
            "η too large": {"lr": 3},
            "β₂ too large": {"tied": False},
            "c too small": {"c": 1.2},
            "the theorem": {},
        },
        inactive=get_inactive_controls,
    )
