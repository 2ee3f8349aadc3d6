"""The explorers of lecture 5. Import them from `lecture5`."""

import numpy as np
from matplotlib.figure import Figure

from lecture_utils.array_types import Array
from lecture_utils.domains import Box
from lecture_utils.optimizers import Adam, AMSGrad
from lecture_utils.problems import LinearLosses
from lecture_utils.runs import run

from .controls import beta_slider, list_slider, log_slider, slider
from .explorers.phrases import describe_change, format_value
from .framework.explorer import Draw, Explorer
from .framework.formatting import format_number, use_unicode_minus
from .framework.style import PALE, look
from .parts import add_legend_below, decimate_curve, moving_line, put
from .readout import add_description, headline

_OPTIMIZERS = {"Adam": Adam(beta1=0, eps=0), "AMSGrad": AMSGrad(beta1=0, eps=0)}
_STEP_COUNT = 3000
_DETAIL_STEP_COUNT = 15


def _describe_repair(name: str, A: Array, w: Array) -> str:
    """Return a sentence on the divisors `A` in two cycles, and the second half of the path `w`."""
    first, last = (", ".join(map(format_value, cycle)) for cycle in (A[:3], A[-3:]))
    half = _STEP_COUNT // 2  # A multiple of the period, like `_STEP_COUNT`.
    return (
        f"{name} divides by {first} in the first cycle and by {last} in cycle {len(A) // 3}; "
        f"after step {half:,} its w {describe_change(w[half], w[-1])}."
    )


def explore_repair() -> Explorer:
    """Adam and AMSGrad on the cycle (c, -1, -1): their paths, and their first few A_k."""
    cycles = np.unique(np.geomspace(1, _STEP_COUNT // 3, 300).round().astype(int))
    # Plot every step of each sampled cycle, so that its oscillation is visible.
    plotted_steps = np.unique(3 * cycles[:, None] - np.arange(4))
    detail_steps = np.arange(1, _DETAIL_STEP_COUNT + 1)

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2)
        left.set(xscale="log", xlim=(1, _STEP_COUNT), ylim=(-1.1, 1.1), yticks=[-1, 0, 1])
        left.set(xlabel="step $k$", ylabel="$w_k$", title="The path")
        right.set(
            xlim=(0.5, _DETAIL_STEP_COUNT + 0.5),
            ylim=(0, 6.2),
            xticks=range(1, _DETAIL_STEP_COUNT, 3),
        )
        right.set(xlabel="step $k$", ylabel="$A_k$", title="What each gradient is divided by")
        paths = [moving_line(left, linewidth=1.3, **look(name)) for name in _OPTIMIZERS]
        preconditioner_lines = [
            moving_line(right, marker="o", **look(name)) for name in _OPTIMIZERS
        ]
        add_legend_below(figure, _OPTIMIZERS)

        def draw(c: float, beta2: float, lr: float) -> None:
            outcomes = []
            sentences = []
            for (name, optimizer), path, preconditioner_line in zip(
                _OPTIMIZERS.items(), paths, preconditioner_lines, strict=True
            ):
                optimizer = optimizer.replace(
                    lr=lr, beta2=beta2, bias_correction=False, schedule="inverse_sqrt"
                )
                losses = LinearLosses([c, -1, -1])
                result = run(optimizer, losses, [1], _STEP_COUNT, domain=Box(-1, 1))
                w = result.w[:, 0]
                put(path, plotted_steps + 1, w[plotted_steps])
                step_sizes = result.step_sizes[:_DETAIL_STEP_COUNT, 0]
                A = lr / np.sqrt(detail_steps) / step_sizes
                put(preconditioner_line, detail_steps, A)
                sentences.append(_describe_repair(name, A, w))
                outcomes.append(f"{name} ends at {w[-1]:+.2f}")
            description.set_text(" ".join(sentences))
            verdict = f"The best point is {np.sign(2 - c):+.0f}"
            if round(c, 1) == 2:
                verdict = "All points tie"
            title.set_text(use_unicode_minus(f"{verdict}. {' and '.join(outcomes)}"))

        return draw

    return Explorer(
        scene,
        {
            "c": slider("large gradient c", 3, 1, 6, step=0.1),
            "beta2": beta_slider("memory β₂", 0.1),
            "lr": log_slider("learning rate η", 0.5, 0.01, 2),
        },
        alt="Adam's divisor falls between large gradients and it stays at the worst point. "
        "AMSGrad's never falls, and it reaches the best point.",
        presets={
            "no memory": {"beta2": 0},
            "the counterexample": {},
            "long memory": {"beta2": 0.9},
            "a close call": {"c": 2.2},
        },
        height=4.1,
    )


def explore_spike() -> Explorer:
    """Adam and AMSGrad on a steady slope of 1, with one huge gradient along the way."""

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2)
        left.set(
            xlim=(0, _STEP_COUNT),
            ylim=(0, 1.05 * _STEP_COUNT),
            xlabel="step $k$",
            ylabel="distance",
        )
        left.set_title("Progress (grey: with no spike)")
        left.plot([0, _STEP_COUNT], [0, _STEP_COUNT], color=PALE, linewidth=1.5)
        right.set(xlim=(0, _STEP_COUNT), yscale="log", ylim=(5e-5, 2), xlabel="step $k$")
        right.set(ylabel="$\\eta / A_k$", title="The effective step")
        paths = [moving_line(left, **look(name)) for name in _OPTIMIZERS]
        step_size_lines = [moving_line(right, **look(name)) for name in _OPTIMIZERS]
        add_legend_below(figure, _OPTIMIZERS)

        def draw(size: float, when: int, beta2: float) -> None:
            gradients = np.ones(_STEP_COUNT)
            gradients[when - 1] = size
            step_sizes = []
            sentences = [
                f"With no spike, each would travel {_STEP_COUNT:,} at an effective step of 1."
            ]
            for (name, optimizer), path, step_size_line in zip(
                _OPTIMIZERS.items(), paths, step_size_lines, strict=True
            ):
                result = run(
                    optimizer.replace(lr=1, beta2=beta2), LinearLosses(gradients), [0], _STEP_COUNT
                )
                step_sizes.append(result.step_sizes[:, 0])
                put(path, *decimate_curve(result.k, -result.w[:, 0], bin_count=100))
                put(step_size_line, *decimate_curve(result.k[1:], step_sizes[-1], bin_count=100))
                sentences.append(
                    f"{name} travels {format_value(-result.w[-1, 0])}; its effective step is "
                    f"{format_value(step_sizes[-1][when - 1])} at the spike and "
                    f"{format_value(step_sizes[-1][-1])} at the end."
                )
            description.set_text(" ".join(sentences))
            adam_step_sizes, amsgrad_step_sizes = step_sizes
            slow_step_count = int(np.sum(adam_step_sizes < 0.5))
            duration = f"{slow_step_count:,} {'step' if slow_step_count == 1 else 'steps'}"
            if adam_step_sizes[-1] < 0.5:
                duration = f"at least {duration}"
            slowdown = format_number(1 / amsgrad_step_sizes[-1])
            title.set_text(
                f"Adam is under half speed for {duration}; AMSGrad ends {slowdown}× slower"
            )

        return draw

    return Explorer(
        scene,
        {
            "size": log_slider("huge gradient", 1000, 1, 10_000),
            "when": list_slider("at step", 500, [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000]),
            "beta2": beta_slider("memory β₂", 0.99),
        },
        alt="After one huge gradient both methods nearly stop. Adam recovers and AMSGrad does not.",
        presets={
            "no spike": {"size": 1},
            "one bad batch": {},
            "short memory": {"beta2": 0.9},
            "default β₂": {"beta2": 0.999},
            "at the first step": {"when": 1},
        },
        height=4.1,
    )
