"""The figures of lecture 1: level sets and preconditioning."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array

from .framework.picture import Picture
from .framework.style import BLACK, BLUE, GREY, ORANGE, PALE, SKY, look
from .landscape import ellipse
from .lecture1_explorers import (
    START,
    explore_bowl,
    explore_momentum,
    explore_preconditioner,
    explore_rate,
)
from .parts import (
    setup_plane_axes,
)

__all__ = [
    "START",
    "costs",
    "explore_bowl",
    "explore_momentum",
    "explore_preconditioner",
    "explore_rate",
    "level_sets",
    "spectra",
    "step_counts",
]


def level_sets(curvatures: Sequence[tuple[float, float]]) -> Picture:
    """The same level sets of several bowls, each given as (L, μ), with the negative gradient."""
    alt = "Circular level sets point the gradient at the minimum; ellipses do not."
    with Picture(alt) as picture:
        picture.figure.suptitle("On a narrow bowl, the steepest way down points across the valley")
        for axes, (L, mu) in zip(
            picture.figure.subplots(1, len(curvatures)), curvatures, strict=True
        ):
            H = np.diag([L, mu])
            setup_plane_axes(axes, (-1.6, 1.6, -1.15, 1.15))
            axes.set_title(f"$L = {L:g}$, $\\mu = {mu:g}$")
            for level in 0.02, 0.125, 0.5, 2, 8, 32:
                axes.plot(*ellipse(H, level), color=BLUE if level == 0.5 else PALE, linewidth=1.3)
            points = ellipse(H)[:, [12, 40, 66, 96]]  # No two are at the same height.
            directions = -H @ points / np.linalg.norm(H @ points, axis=0)
            axes.quiver(*points, *directions, color=BLACK, scale=7, width=0.008, zorder=3)
            axes.plot(*points, "o", color=BLACK, markersize=4)
            axes.plot(0, 0, "+", color=GREY, markersize=12)
    return picture


def step_counts(kappas: Array, counts: Mapping[str, ArrayLike]) -> Picture:
    """Steps against κ for gradient descent and then heavy ball, with the fitted slopes."""
    alt = "On log axes, steps grow like κ for gradient descent and √κ with momentum."
    with Picture(alt) as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel="condition number $\\kappa$", ylabel="steps")
        axes.set_title("Momentum turns $\\kappa$ steps into about $\\sqrt{\\kappa}$")
        for (name, steps), method in zip(counts.items(), ["SGD", "HeavyBall"], strict=True):
            slope = np.polyfit(np.log(kappas), np.log(np.asarray(steps)), 1)[0]
            axes.plot(kappas, steps, marker="o", label=f"{name}: slope {slope:.2f}", **look(method))
        axes.legend()
    return picture


def costs(sizes: Sequence[int], seconds: Mapping[str, ArrayLike]) -> Picture:
    """The measured time to apply a full and then a diagonal P."""
    alt = "Time against dimension: a full P grows like d², a diagonal one like d."
    with Picture(alt) as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel="dimension $d$", ylabel="seconds to find $Pg$")
        axes.set_title(
            "A full $P$ costs $d^2$; a diagonal one costs $d$, on top of a fixed overhead"
        )
        for (name, times), style in zip(seconds.items(), ["o-", "s--"], strict=True):
            axes.plot(sizes[: np.size(times)], times, style, label=name)
        axes.legend()
    return picture


def spectra(hessians: Mapping[str, Array]) -> Picture:
    """The eigenvalues of three matrices, each relative to its largest."""
    with Picture("Rescaling and centring the features pull the eigenvalues together.") as picture:
        axes = picture.figure.subplots()
        axes.set(yscale="log", xlabel="eigenvalue, largest first", ylabel="eigenvalue ÷ largest")
        axes.set_title("Rescaling and centring lower $\\kappa$ from about $10^{12}$ to $10^5$")
        styles = zip([BLACK, SKY, ORANGE], "os^", strict=True)
        for (name, H), (color, marker) in zip(hessians.items(), styles, strict=True):
            eigenvalues = np.linalg.eigvalsh(H)[::-1]
            axes.plot(
                np.arange(len(H)) + 1,
                eigenvalues / eigenvalues[0],
                color=color,
                marker=marker,
                label=name,
            )
        axes.legend(loc="lower left")
    return picture
