"""The figures of lecture 2: AdaGrad and its regret proof."""

from collections.abc import Callable, Mapping

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.domains import Ball
from lecture_utils.optimizers import AdaGrad
from lecture_utils.problems import LinearLosses
from lecture_utils.proofs import Ledger, check_proof
from lecture_utils.runs import Run, run

from .framework.picture import Picture
from .framework.style import BLACK, BLUE, GREEN, GREY, ORANGE, PALE, RED, look
from .lecture2_explorers import explore_adagrad, explore_projection
from .parts import (
    add_legend_below,
    decimate_curve,
    make_domain_patch,
    setup_plane_axes,
)

__all__ = [
    "explore_adagrad",
    "explore_projection",
    "learned_steps",
    "ledger_lines",
    "proof_plan",
    "regrets",
    "tightness",
    "two_projections",
]


def learned_steps(curvatures: Array, sizes: Array) -> Picture:
    """Each coordinate's final step size against its curvature."""
    alt = "On log axes, a feature's effective step falls as its curvature rises."
    with Picture(alt) as picture:
        axes = picture.figure.subplots()
        axes.set(xscale="log", yscale="log", ylabel="final effective step")
        axes.set_xlabel("curvature $H_{ii}$ at the start (rare features are on the left)")
        axes.set_title("Rare, flat features get long steps; common, steep ones get short steps")
        axes.plot(curvatures, sizes, "o", color=GREEN, alpha=0.4, markeredgewidth=0)
    return picture


def proof_plan() -> Picture:
    """The two ideas of the regret proof: one step nears u, and the distances nearly cancel."""
    alt = "A step and its projection bring the point nearer to u. The squared distances telescope."
    with Picture(alt) as picture:
        left, right = picture.figure.subplots(1, 2)
        setup_plane_axes(left, (-1.25, 1.75, -1.1, 1.25))
        left.set_axis_off()
        left.set_title("One round: a step, then a projection")
        left.add_patch(make_domain_patch(Ball(1)))
        u, w, unprojected = np.array([[0.55, -0.45], [-0.5, 0.6], [1.35, 0.55]])
        projected = Ball(1).project(unprojected)
        for point, name in (
            (w, "$w_k$"),
            (unprojected, "$\\tilde{w}_{k+1}$"),
            (projected, "$w_{k+1}$"),
        ):
            left.plot(*np.transpose([u, point]), ":", color=GREY, linewidth=1.3)
            offset = (-46, -10) if point is projected else (-10, 9)
            left.annotate(name, point, offset, textcoords="offset points")
        for start, end, color in (w, unprojected, BLUE), (unprojected, projected, GREEN):
            left.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": color, "lw": 2})
        left.plot(*np.transpose([w, unprojected, projected, u]), "o", color=BLACK)
        left.text(0.4, -0.68, "$u$")
        left.text(-0.7, -0.5, "$C$", color=GREY, size=16)

        result = run(AdaGrad(0.45, eps=0), LinearLosses([1]), [1], 5)
        record = check_proof(result, [-1]).record
        right.vlines(
            record.k, record.after, record.before, color=BLUE, linewidth=9, label="a step lowers it"
        )
        growth_style = {"color": ORANGE, "linewidth": 9, "label": "a larger $A_k$ raises it"}
        right.vlines(record.k[1:] - 0.5, record.after[:-1], record.before[1:], **growth_style)
        right.set(
            xlabel="round $k$", ylabel="$\\Vert w - u \\Vert_A^2$", ylim=(0, 4.2), xticks=record.k
        )
        right.set_title("All rounds: the falls are limited")
        right.legend()
    return picture


def ledger_lines(ledger: Ledger) -> Picture:
    """Both sides of all eight lines, at every step."""
    with Picture("In each of the eight lines the left side stays under the right.", 4.6) as picture:
        picture.figure.suptitle("At every step of every line, the left side is at most the right")
        panels = picture.figure.subplots(2, 4, sharex=True)
        for number, (axes, line) in enumerate(zip(panels.flat, ledger.values(), strict=True), 1):
            axes.plot(line.k, line.rhs, color=PALE, linewidth=4, label="right side")
            axes.plot(line.k, line.lhs, color=BLUE, linewidth=1.3, label="left side")
            name = {"term_i": "term (i)", "term_ii": "term (ii)"}.get(line.name, line.name)
            axes.set(title=f"{number}. {name}", xlabel="step" if number > 4 else "")
        add_legend_below(picture.figure)
    return picture


def two_projections(metric: Run, euclidean: Run) -> Picture:
    """The paths and regrets of two runs on the unit ball that differ only in their projection."""
    with Picture("Euclidean projection sticks at the wrong point and passes the bound.") as picture:
        picture.figure.suptitle("With the wrong projection, the regret grows past its bound")
        left, right = picture.figure.subplots(1, 2, width_ratios=[1, 1.5])
        setup_plane_axes(left, (-1.2, 1.2, -1.2, 1.2))
        left.add_patch(make_domain_patch(Ball(1)))
        right.set(xlabel="step", ylabel="regret")
        ledger = check_proof(metric)
        right.plot(metric.k[1:], ledger["regret"].rhs, color=GREY, linewidth=1.5, label="bound")
        for result, name, color, style in (
            (metric, "$A$-norm projection", GREEN, "-"),
            (euclidean, "Euclidean projection", RED, "--"),
        ):
            left.plot(*result.w.T, style, color=color)
            left.plot(*result.w[-1], "o", color=color, markersize=12)
            right.plot(result.k, result.regret(), style, color=color, label=name)
        left.plot(*ledger.u, "*", color=BLACK, markersize=9, label="best point $u$")
        add_legend_below(picture.figure)
    return picture


def regrets(contests: Mapping[str, Mapping[str, Run]]) -> Picture:
    """A panel for each sequence of losses, with each method's regret on it."""
    with Picture("Diagonal AdaGrad wins on the sparse losses and loses on the dense.") as picture:
        picture.figure.suptitle("Neither the diagonal nor the scalar variant wins everywhere")
        panels = picture.figure.subplots(1, len(contests))
        for axes, (title, runs) in zip(panels, contests.items(), strict=True):
            axes.set(title=title, xlabel="round", ylabel="regret")
            for name, result in runs.items():
                style = look(result.plan.optimizer) | {"linewidth": 1.2 if name == "OGD" else 3}
                axes.plot(*decimate_curve(result.k, result.regret()), label=name, **style)
        add_legend_below(picture.figure)
    return picture


def tightness(
    example: Run,
    searched: Mapping[int, float],
    built: Mapping[int, float],
    bound: Callable[[int], float],
) -> Picture:
    """One constructed path, and each horizon's regret as a fraction of its bound."""
    with Picture("The hand-built adversary's regret nears the bound as T grows.") as picture:
        picture.figure.suptitle("The longer the game, the closer the adversary comes to the bound")
        left, right = picture.figure.subplots(1, 2)
        left.plot(example.k + 1, example.w[:, 0], linewidth=1.3, **look("AdaGrad"))
        left.set(xlabel="round $k$", ylabel="$w_k$", yticks=[-1, 0, 1])
        left.set_title(f"The hand-built game at $T = {example.plan.steps}$")
        right.set(xscale="log", ylim=(0.5, 1.03), xlabel="horizon $T$", ylabel="regret ÷ bound")
        right.axhline(1, color=GREY, linewidth=1.5)
        for regret_by_horizon, style, color, name in (
            (built, "o-", BLUE, "built by hand"),
            (searched, "s", ORANGE, "found by search"),
        ):
            ratios = [regret / bound(T) for T, regret in regret_by_horizon.items()]
            right.plot(
                list(regret_by_horizon), ratios, style, color=color, markersize=7, label=name
            )
        right.legend(loc="lower right")
    return picture
