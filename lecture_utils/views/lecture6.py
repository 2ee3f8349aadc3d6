"""The figures of lecture 6: AdamW, Shampoo and Muon."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array
from lecture_utils.optimizers import AdaGrad, Shampoo
from lecture_utils.problems import LinearLosses, Problem
from lecture_utils.proofs import check_proof
from lecture_utils.runs import Tuning, run

from .framework.picture import Picture
from .framework.style import look
from .lecture6_explorers import (
    explore_decay,
    explore_muon_cycle,
    explore_newton_schulz,
    explore_steepest,
)
from .parts import (
    add_legend_below,
    set_log_ticks,
)

__all__ = [
    "curves",
    "explore_decay",
    "explore_muon_cycle",
    "explore_newton_schulz",
    "explore_steepest",
    "three_matrices",
    "warm_ups",
]


def three_matrices(gradients: Array) -> Picture:
    """The matrix A of diagonal AdaGrad, Shampoo and full AdaGrad, after the same gradients."""
    _, m, n = gradients.shape
    optimizers = {
        f"diagonal: {m * n} numbers": AdaGrad(),
        f"Shampoo: {m * m + n * n} numbers": Shampoo(),
        f"full: {(m * n) ** 2} numbers": AdaGrad(variant="full"),
    }
    with Picture("Shampoo's matrix has the full matrix's pattern, as repeated blocks.") as picture:
        picture.figure.suptitle(f"For a {m} × {n} layer, Shampoo repeats one block to fill $A$")
        for axes, (name, optimizer) in zip(
            picture.figure.subplots(1, 3), optimizers.items(), strict=True
        ):
            result = run(optimizer, LinearLosses(gradients), np.zeros(m * n), len(gradients))
            A = check_proof(result, np.zeros(m * n)).record.A[-1]
            A = np.diag(A) if A.ndim == 1 else A
            axes.imshow(A, "bwr_r", vmin=-A.max(), vmax=A.max())
            axes.set(title=name, xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
    return picture


def curves(
    tunings: Mapping[str, Tuning],
    paths: Mapping[str, Array],
    seconds: Mapping[str, float],
    training: Problem,
    held_out: Problem,
) -> Picture:
    """Each method's median loss over seeds: by step, by time, and on held-out rows.

    Args:
        paths: The points of each method's runs, ten steps apart, shaped (seeds, records, d).
        seconds: The time that one complete run of each takes.
    """
    with Picture("Each method's loss by step, by time, and on held-out images.", 4.1) as picture:
        picture.figure.suptitle(
            "The lead of the matrix methods shrinks by the clock, and is nearly gone on new data"
        )
        step_axes, time_axes, held_out_axes = picture.figure.subplots(1, 3)
        step_axes.set(xlabel="step", ylabel="training loss", yscale="log")
        time_axes.set(xlabel="milliseconds", ylabel="training loss", yscale="log")
        held_out_axes.set(xlabel="step", ylabel="held-out loss", yscale="log", ylim=(0.05, 1))
        set_log_ticks(held_out_axes.yaxis)
        for name, w in paths.items():
            k = 10 * np.arange(w.shape[1])
            style = look(tunings[name].optimizer)
            loss = np.median(training.value(w), axis=0)
            step_axes.plot(k, loss, label=name, **style)
            time_axes.plot(1000 * seconds[name] * k / k[-1], loss, **style)
            held_out_axes.plot(k, np.median(held_out.value(w), axis=0), **style)
        add_legend_below(picture.figure)
    return picture


def warm_ups(lengths: ArrayLike, lrs: ArrayLike, losses: Array) -> Picture:
    """The final loss against the learning rate, with a curve for each length of warm-up."""
    with Picture("Final loss against learning rate, for several lengths of warm-up.") as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel="learning rate $\\eta$", ylabel="final loss")
        axes.set_title("Warm-up matters most where the learning rate is high")
        for length, row, marker in zip(np.ravel(lengths), losses, "os^Dv", strict=False):
            axes.plot(lrs, row, marker=marker, label="none" if length <= 1 else f"{length} steps")
        axes.legend()
    return picture
