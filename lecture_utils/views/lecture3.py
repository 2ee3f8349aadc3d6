"""The figures of lecture 3: RMSProp, bias correction and Adam."""

from collections.abc import Mapping

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from lecture_utils.array_types import Array
from lecture_utils.runs import Run

from .framework.picture import Picture
from .framework.style import BLACK, BLUE, GREY, ORANGE, look
from .lecture3_explorers import (
    Cliff,
    compute_step_quartiles,
    explore_average,
    explore_cliff,
    explore_correction,
    explore_network,
    explore_noise_ball,
)
from .parts import add_legend_below

__all__ = [
    "Cliff",
    "effective_steps",
    "explore_average",
    "explore_cliff",
    "explore_correction",
    "explore_network",
    "explore_noise_ball",
    "monte_carlo",
    "pixel_steps",
    "step_lengths",
]


def monte_carlo(G: Array, beta2: float) -> Picture:
    """The mean of G_k, plain and corrected, from a row per step and a column per stream."""
    k = np.arange(1, len(G) + 1)
    weight = 1 - beta2**k
    mean = G.mean(axis=1)
    standard_error = G.std(axis=1, ddof=1) / np.sqrt(G.shape[1])
    alt = "The plain average climbs slowly to the true mean; the corrected one starts there."
    with Picture(alt) as picture:
        picture.figure.suptitle("The plain average starts far too low; the corrected one does not")
        left, right = picture.figure.subplots(1, 2)
        left.set(title="Plain, $G_k$", ylabel="mean over the streams", ylim=(0, 1.15))
        right.set(title="Corrected, $\\hat G_k$ (magnified)", ylim=(0.85, 1.15))
        for axes, divisor, color in (left, np.ones(len(k)), ORANGE), (right, weight, BLUE):
            axes.set_xlabel("step $k$")
            axes.plot(k, weight / divisor, color=BLACK, linewidth=1, label="the formula")
            error_bars = 2 * standard_error / divisor
            axes.errorbar(
                k, mean / divisor, error_bars, fmt="o", color=color, markersize=4, linewidth=1.2
            )
        left.plot([], [], "o", color=GREY, label="measured, with two standard errors")
        add_legend_below(picture.figure)
    return picture


def step_lengths(runs: Mapping[str, Run]) -> Picture:
    """The length of each step of three one-dimensional runs, as a multiple of η."""
    with Picture("Without the corrections, steps are too long for about 1,000 steps.") as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel="step $k$", ylabel="length of step ÷ $\\eta$")
        axes.set_title("On a constant slope, only the corrected steps have length $\\eta$")
        axes.set_yticks([1, 3, 10, 30], ["1", "3", "10", "30"])
        for name, result in runs.items():
            optimizer = result.plan.optimizer
            style = look(optimizer)
            if hasattr(optimizer, "beta1") and not getattr(optimizer, "bias_correction", True):
                style["linestyle"] = ":"
            axes.plot(
                result.k[1:], np.abs(np.diff(result.w[:, 0])) / optimizer.lr, label=name, **style
            )
        axes.legend()
    return picture


def effective_steps(runs: Mapping[str, Run]) -> Picture:
    """A panel for each run: the median and the quartiles of its weights' effective steps."""
    alt = "Effective steps: constant for three methods, falling for AdaGrad, rising for Adam."
    with Picture(alt) as picture:
        picture.figure.suptitle(
            "AdaGrad's effective steps only fall; RMSProp's and Adam's can rise"
        )
        panels = picture.figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
        panels[0].set(yscale="log", ylabel="effective step $\\eta / A_{k,i}$")
        panels[0].yaxis.set_major_formatter("{x:g}")
        for axes, (name, result) in zip(panels, runs.items(), strict=True):
            style = look(result.plan.optimizer)
            low, median, high = compute_step_quartiles(result)
            axes.fill_between(result.k[1:], low, high, color=style["color"], alpha=0.2, linewidth=0)
            axes.plot(result.k[1:], median, **style)
            axes.set(title=name, xlabel="step $k$", xticks=[0, result.k[-1]], xmargin=0.12)
        panels[0].set(ylim=(0.4, 60), yticks=[1, 3, 10, 30])
    return picture


def pixel_steps(ink: Array, sizes: Array) -> Picture:
    """Each of 64 pixels' mean square, beside the effective step of the weights that read it."""
    alt = "The pixels at the sides of the image have little ink, and get the largest steps."
    with Picture(alt) as picture:
        picture.figure.suptitle("Adam gives the largest steps to the pixels with the least ink")
        left, right = picture.figure.subplots(1, 2)
        _plot_pixels(picture.figure, 0, np.where(ink > 0, ink, np.nan), "Greys")
        _plot_pixels(picture.figure, 1, np.where(ink > 0, sizes, np.nan), "Oranges")
        left.set_title("Mean square of the pixel")
        right.set_title("Effective step of its weights")
    return picture


def _plot_pixels(figure: Figure, axes_index: int, values: Array, colormap: str) -> None:
    """Draw 64 values as an image, with a cross for each NaN."""
    axes = figure.axes[axes_index]
    image = values.reshape(8, 8)
    figure.colorbar(axes.imshow(image, cmap=colormap, norm=LogNorm()), ax=axes)
    rows, columns = np.nonzero(np.isnan(image))
    axes.plot(columns, rows, "x", color=BLUE, markersize=9)
    axes.set(xticks=[], yticks=[], xlabel="× never has any ink")
    axes.spines[:].set_visible(True)
