"""The explorers of lecture 1. Import them from `lecture1`."""

from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from lecture_utils.array_types import Array
from lecture_utils.optimizers import SGD, HeavyBall, PreconditionedGD
from lecture_utils.problems import Quadratic
from lecture_utils.proofs import GRADIENT_DESCENT
from lecture_utils.runs import Run, run

from .controls import (
    beta_slider,
    choice,
    count_slider,
    list_slider,
    log_slider,
    make_start_controls,
    slider,
)
from .explorers.claims import explore_claims
from .framework.explorer import Draw, Explorer
from .framework.style import BLACK, PALE, RED, look
from .framework.timeline import set_step_control
from .landscape import QuadraticContours, stretched
from .lecture1_convergence import Convergence, classify_convergence, describe_valley_path
from .parts import (
    add_legend_below,
    add_start_marker,
    moving_line,
    put,
    set_path_data,
)
from .readout import add_description, add_readout, headline

START = np.array([0.6, 0.9])
_WINDOW = (-2, 2, -1.15, 1.15)
_HALF_WINDOW = (-1.5, 1.5, -1.15, 1.15)
_STEP_COUNT = 5000
_PLOTTED_STEP_COUNT = 100
_PRECONDITIONED_STEP_COUNT = 40


class _Preconditioner(StrEnum):
    """The options of the control `kind` in `explore_preconditioner`."""

    DIAGONAL = "Diag(H)⁻¹"
    FULL = "H⁻¹"


def _add_path_and_loss(figure: Figure, methods: Sequence[str]) -> Draw:
    """Add level sets beside loss curves. Return a function that shows H and a run per method."""
    left, right = figure.subplots(1, 2, width_ratios=[2.1, 1])
    contours = QuadraticContours(left, _WINDOW)
    right.set(xlim=(0, _PLOTTED_STEP_COUNT), yscale="log", ylim=(1e-8, 1e2), yticks=[1e-6, 1e-3, 1])
    right.set(xlabel="step", ylabel="loss ÷ first loss")
    right.axhline(1e-6, color=PALE, linewidth=1)
    paths = [moving_line(left, marker=".", linewidth=1.2, **look(name)) for name in methods]
    if len(paths) > 1:  # The first method is the baseline, and is drawn faintly.
        paths[0].set(marker="", linewidth=0.6, alpha=0.4)
    curves = [moving_line(right, **look(name)) for name in methods]
    start_marker = add_start_marker(left)
    plotted = slice(_PLOTTED_STEP_COUNT + 1)

    def show_runs(H: Array, *results: Run) -> None:
        contours.set_hessian(H, START)
        put(start_marker, *results[0].w[0])
        for path, curve, result in zip(paths, curves, results, strict=True):
            set_path_data(path, result.w[plotted], result.k[plotted])
            put(curve, result.k[plotted], result.loss[plotted] / result.loss[0])

    return show_runs


def explore_bowl() -> Explorer:
    """Gradient descent on a bowl with an adjustable condition number and rotation."""

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        show_runs = _add_path_and_loss(figure, ["SGD"])

        def draw(kappa: float, lr: float, angle: float, x: float, y: float) -> None:
            H = stretched(kappa, angle)
            start = np.array([x, y])
            result = run(SGD(lr), Quadratic(H), start, _STEP_COUNT)
            show_runs(H, result)
            outcome = classify_convergence(result, H, start, lr)
            text = f"Gradient descent {outcome.phrase}"
            if outcome.converges:
                title.set(text=f"{text} to cut the loss a millionfold", color=BLACK)
            else:
                title.set(text=text, color=RED)
            plotted_points = result.w[: _PLOTTED_STEP_COUNT + 1]
            description.set_text(describe_valley_path("the path", H, plotted_points))

        return draw

    return Explorer(
        scene,
        {
            "kappa": log_slider("condition no. κ", 30, 1, 300),
            "lr": log_slider("learning rate η", 0.06, 1e-3, 2),
            "angle": slider("rotation °", 0, 0, 90, step=1),
            **make_start_controls(START, _WINDOW),
        },
        alt="Gradient descent zigzags across a narrow valley while its loss falls slowly.",
        presets={
            "round bowl": {"kappa": 1, "lr": 0.5},
            "too small": {"lr": 0.005},
            "zigzag": {},
            "too large": {"lr": 0.069},
        },
        height=4.1,
    )


def explore_rate() -> Explorer:
    """The proof of gradient descent's rate, on the bowl with L = 10 and μ = 1."""

    def make_run(lr: float, noise: float, beta1: float) -> Run:
        return run(HeavyBall(lr, beta1=beta1), Quadratic([10, 1], noise), START, 30)

    return explore_claims(
        GRADIENT_DESCENT,
        make_run,
        {
            "lr": list_slider("learning rate η", 0.1, [2 / 11, *np.arange(1, 31) / 100]),
            "noise": slider("gradient noise", 0, 0, 2, step=0.1),
            "beta1": beta_slider("momentum β₁", 0),
        },
        presets={
            "cautious": {},
            "best": {"lr": 2 / 11},
            "too large": {"lr": 0.21},
            "noisy": {"noise": 1},
        },
        charted="loss",
    )


def explore_momentum() -> Explorer:
    """Heavy ball beside gradient descent at its best step size."""

    @lru_cache(maxsize=1)
    def run_baseline(kappa: float, x: float, y: float) -> tuple[Run, Convergence]:
        H, lr, start = stretched(kappa), 2 / (kappa + 1), np.array([x, y])
        result = run(SGD(lr), Quadratic(H), start, _STEP_COUNT)
        return result, classify_convergence(result, H, start, lr)

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        show_runs = _add_path_and_loss(figure, ["SGD", "HeavyBall"])
        add_legend_below(
            figure, {"gradient descent, η = 2/(L + μ)": SGD(), "heavy ball": HeavyBall()}
        )

        def draw(kappa: float, lr: float, beta1: float, x: float, y: float) -> None:
            H = stretched(kappa)
            start = np.array([x, y])
            baseline, baseline_outcome = run_baseline(kappa, x, y)
            heavy_ball = run(HeavyBall(lr, beta1=beta1), Quadratic(H), start, _STEP_COUNT)
            show_runs(H, baseline, heavy_ball)
            outcome = classify_convergence(heavy_ball, H, start, lr, beta1)
            text = f"Heavy ball {outcome.phrase}; gradient descent {baseline_outcome.phrase}"
            title.set(text=text, color=BLACK if outcome.converges else RED)
            plotted_points = heavy_ball.w[: _PLOTTED_STEP_COUNT + 1]
            description.set_text(describe_valley_path("heavy ball", H, plotted_points))

        return draw

    def get_polyak_parameters(kappa: float) -> dict[str, float]:
        return {"lr": kappa**-0.5, "beta1": ((kappa**0.5 - 1) / (kappa**0.5 + 1)) ** 2}

    return Explorer(
        scene,
        {
            "kappa": log_slider("condition no. κ", 100, 1, 300),
            "lr": log_slider("learning rate η", 0.08, 1e-3, 2),
            "beta1": beta_slider("momentum β₁", 0.72),
            **make_start_controls(START, _WINDOW),
        },
        alt="Heavy ball reaches the bottom of the valley long before gradient descent.",
        presets={
            "no momentum": {"lr": 0.019, "beta1": 0},
            "Polyak's choice": lambda values: get_polyak_parameters(values["kappa"]),
            "too much momentum": {"beta1": 0.98},
        },
        height=4.3,
    )


class _PreconditionedRuns(NamedTuple):
    """The Hessians and the runs in w and in z = J⁻¹w, with κ in z and the outcome."""

    hessians: tuple[Array, Array]
    results: tuple[Run, Run]
    z_kappa: float
    outcome: Convergence


def _run_preconditioned(
    kappa: float, angle: float, kind: str, strength: float, lr: float, x: float, y: float
) -> _PreconditionedRuns:
    start = np.array([x, y])
    H = stretched(kappa, angle)
    approximation = H if kind == _Preconditioner.FULL else np.diag(np.diag(H))
    eigenvalues, eigenvectors = np.linalg.eigh(approximation)
    J = eigenvectors * eigenvalues ** (-strength / 2) @ eigenvectors.T
    z0 = np.linalg.solve(J, start)
    scale = np.linalg.norm(z0) or 1.0  # The scale of J is free. This one keeps z in view.
    J *= scale
    z0 /= scale
    z_hessian = J @ H @ J
    mu, L = np.linalg.eigvalsh(z_hessian)
    w_run = run(PreconditionedGD(lr / L, P=J @ J), Quadratic(H), start, _STEP_COUNT)
    z_run = run(SGD(lr / L), Quadratic(z_hessian), z0, _PRECONDITIONED_STEP_COUNT)
    outcome = classify_convergence(w_run, z_hessian, z0, lr / L)
    return _PreconditionedRuns((H, z_hessian), (w_run, z_run), L / mu, outcome)


def explore_preconditioner() -> Explorer:
    """One run, seen in the space of w and in the space of z = J⁻¹w."""

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        panels = figure.subplots(1, 2)
        titles = "Preconditioned descent on $f(w)$", "Plain descent on $h(z) = f(Jz)$"
        contours = [
            QuadraticContours(panels[0], _HALF_WINDOW),
            QuadraticContours(panels[1], _HALF_WINDOW, "z"),
        ]
        for axes, text in zip(panels, titles, strict=True):
            axes.set_title(text)
        paths = [
            moving_line(axes, marker="o", markersize=4, linewidth=1.5, **look(method))
            for axes, method in zip(panels, ["PreconditionedGD", "SGD"], strict=True)
        ]
        readouts = [add_readout(axes, 0.03, 0.04) for axes in panels]
        marker = add_start_marker(panels[0])
        plotted = slice(_PRECONDITIONED_STEP_COUNT + 1)
        set_step_control(figure, "k")  # No text depends on the step.

        def draw(
            kappa: float,
            angle: float,
            kind: str,
            strength: float,
            lr: float,
            x: float,
            y: float,
        ) -> None:
            put(marker, x, y)
            hessians, results, z_kappa, outcome = _run_preconditioned(
                kappa, angle, kind, strength, lr, x, y
            )
            for i, result in enumerate(results):
                contours[i].set_hessian(hessians[i], result.w[0])
                set_path_data(paths[i], result.w[plotted], result.k[plotted])
            readouts[0].set_text(f"κ = {kappa:.3g}")
            readouts[1].set_text(f"κ = {z_kappa:.3g}")
            text = f"P takes κ from {kappa:.3g} to {z_kappa:.3g}, and the run {outcome.phrase}"
            title.set(text=text, color=BLACK if outcome.converges else RED)
            z = results[1].w[plotted]
            description.set_text(describe_valley_path("the right-hand path", hessians[1], z))

        return draw

    return Explorer(
        scene,
        {
            "kappa": log_slider("condition no. κ", 30, 1, 300),
            "angle": slider("rotation °", 0, 0, 90, step=1),
            "lr": log_slider("η × L of h", 1.6, 0.05, 2.5),
            "kind": choice("P is", [option.value for option in _Preconditioner]),
            "strength": slider("to the power", 0.7, 0, 1),
            "k": count_slider(
                "up to step", _PRECONDITIONED_STEP_COUNT, 0, _PRECONDITIONED_STEP_COUNT
            ),
            **make_start_controls(START, _HALF_WINDOW),
        },
        alt="A preconditioned path on a narrow bowl is plain descent on a rounder one.",
        presets={
            "no preconditioner": {"strength": 0},
            "diagonal": {"strength": 1, "lr": 1},
            "diagonal, bowl turned": {"strength": 1, "angle": 45, "lr": 1},
            "full, bowl turned": {
                "kind": _Preconditioner.FULL.value,
                "strength": 1,
                "angle": 45,
                "lr": 1,
            },
        },
        height=4.3,
    )
