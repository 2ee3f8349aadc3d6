"""The figures of lecture 4: Adam does not always converge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array
from lecture_utils.proofs import Ledger
from lecture_utils.runs import Run

from .framework.picture import Picture
from .framework.style import BLACK, BLUE, GREY, ORANGE, PALE, look
from .lecture4_explorers import explore_cycle, explore_proof, explore_tug_of_war
from .parts import add_legend_below

__all__ = [
    "edges",
    "effective_steps",
    "explore_cycle",
    "explore_proof",
    "explore_tug_of_war",
    "found_cycle",
    "general_lines",
    "long_runs",
    "regret_by_step_size",
]


def effective_steps(runs: Mapping[str, Run]) -> Picture:
    """The effective step of some one-dimensional runs, at every step."""
    alt = "The effective steps of OGD and AdaGrad only fall. Adam's rise and fall like a saw."
    with Picture(alt) as picture:
        axes = picture.figure.subplots()
        axes.set(xlabel="step $k$", ylabel="effective step $\\eta_k / A_k$")
        axes.set_title("Adam's effective step grows on two steps out of three")
        for name, result in runs.items():
            style = look(result.plan.optimizer)
            axes.plot(result.k[1:], result.step_sizes[:, 0], marker=".", label=name, **style)
        axes.set_ylim(bottom=0)
        axes.legend()
    return picture


def regret_by_step_size(sweeps: Mapping[str, Run]) -> Picture:
    """The final average regret of sweeps over the step size, with each one's best marked."""
    alt = "Average regret against learning rate. RMSProp's never falls below 2/3; the others' do."
    with Picture(alt) as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", xlabel="learning rate $\\eta$", ylabel="$R_T / T$")
        axes.set_title("No learning rate takes RMSProp below 2/3 (dots mark each method's best)")
        axes.axhline(2 / 3, color=PALE, linewidth=1)
        for name, sweep in sweeps.items():
            optimizer = sweep.plan.optimizer
            average_regret = sweep.regret()[:, -1] / sweep.plan.steps
            lrs = np.asarray(optimizer.lr)
            style = look(optimizer)
            axes.plot(lrs, average_regret, label=name, **style)
            axes.plot(lrs[average_regret.argmin()], average_regret.min(), "o", color=style["color"])
        axes.legend(loc="lower left")
    return picture


def general_lines(ledger: Ledger) -> Ledger:
    """Lines 1 to 5 of a ledger, which apply to any rule."""
    return replace(ledger, lines=dict(list(ledger.items())[:5]))


def long_runs(experiments: Mapping[str, Sequence[Run]]) -> Picture:
    """A panel for each experiment. A sweep over seeds is shown by its median and its spread."""
    alt = "Over five million steps Adam settles at +1 and AMSGrad near -1, in both experiments."
    with Picture(alt, height=4.1) as picture:
        picture.figure.suptitle("Five million steps do not bring Adam back from the worst point")
        panels = picture.figure.subplots(1, len(experiments), sharey=True, squeeze=False)[0]
        panels[0].set(ylabel="$w_k$", ylim=(-1.08, 1.08), yticks=[-1, 0, 1])
        for axes, (title, results) in zip(panels, experiments.items(), strict=True):
            axes.set(title=title, xscale="log", xlabel="step $k$")
            for result in results:
                optimizer = result.plan.optimizer
                k = result.k[1:]
                w = np.atleast_2d(result.w[..., 1:, 0])
                band_quantiles = [0, 0.25] if len(w) > 1 else []  # The range and the quartiles.
                for quantile in band_quantiles:
                    band = np.quantile(w, [quantile, 1 - quantile], axis=0)
                    axes.fill_between(
                        k, *band, color=look(optimizer)["color"], alpha=0.17, linewidth=0
                    )
                axes.plot(
                    k, np.median(w, axis=0), label=type(optimizer).__name__, **look(optimizer)
                )
        add_legend_below(picture.figure)
    return picture


def edges(periods: ArrayLike, betas: ArrayLike) -> Picture:
    """The β₂ that separates failure from success, against the length of the cycle."""
    alt = "The longer the cycle, the closer to 1 is the β₂ that Adam needs."
    periods = np.asarray(periods)
    memory_length = 1 / (1 - np.asarray(betas))
    with Picture(alt) as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", xlim=(periods[0], periods[-1]), ylim=(1, 1e4))
        axes.set(xlabel="length $n$ of the cycle", ylabel="$\\beta_2$")
        axes.set_yticks([1, 10, 100, 1000, 1e4], ["0", "0.9", "0.99", "0.999", "0.9999"])
        axes.set_title(
            "Each cycle has a $\\beta_2$ that solves it, and each $\\beta_2$ a bad cycle"
        )
        axes.fill_between(periods, 1, memory_length, color=ORANGE, alpha=0.35, linewidth=0)
        axes.fill_between(periods, memory_length, 1e4, color=BLUE, alpha=0.25, linewidth=0)
        axes.plot(periods, memory_length, "o-", color=BLACK)
        axes.text(0.05, 0.8, "drifts to the best point", transform=axes.transAxes)
        axes.text(0.95, 0.15, "drifts to the worst point", transform=axes.transAxes, ha="right")
    return picture


def found_cycle(runs: Mapping[str, Run], searched: int) -> Picture:
    """A cycle of gradients, beside the average regret of some runs on it."""
    alt = "The search finds one large gradient and two small opposite ones. Adam's regret persists."
    gradients: Array = next(iter(runs.values())).plan.problem.gradients[:, 0]  # type: ignore[attr-defined]
    with Picture(alt) as picture:
        picture.figure.suptitle("The search rediscovers the counterexample, and the damage lasts")
        left, right = picture.figure.subplots(1, 2, width_ratios=[1, 2])
        rounds = np.arange(len(gradients)) + 1
        left.bar_label(left.bar(rounds, gradients, color=GREY), fmt="%.2f", padding=2)
        left.axhline(0, color=BLACK, linewidth=1)
        left.margins(y=0.2)
        left.set(xticks=rounds, xlabel="round of the cycle", ylabel="gradient")
        right.set(xscale="log", xlabel="steps $T$", ylabel="$R_T / T$")
        right.axvline(searched, color=PALE, linewidth=1.5, label="end of the search")
        for name, result in runs.items():
            average_regret = result.regret()[1:] / result.k[1:]
            right.plot(result.k[1:], average_regret, label=name, **look(result.plan.optimizer))
        right.set_ylim(bottom=0)
        right.legend(loc="center right")
    return picture
