"""The step-size explorer, for any rule on any problem."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.domains import Ball, Box
from lecture_utils.problems import Problem
from lecture_utils.runs import Run, run
from lecture_utils.views.controls import choice, log_slider, make_start_controls
from lecture_utils.views.framework.explorer import Draw, Explorer, Values
from lecture_utils.views.framework.formatting import format_number
from lecture_utils.views.framework.style import BLACK, RED, look
from lecture_utils.views.framework.timeline import NO_END_MARKER
from lecture_utils.views.landscape import shade
from lecture_utils.views.parts import (
    Methods,
    Window,
    add_legend_below,
    add_start_marker,
    get_initial_lr,
    make_domain_patch,
    moving_line,
    normalize_methods,
    put,
    set_log_ticks,
    set_path_data,
    setup_plane_axes,
)
from lecture_utils.views.readout import add_description, headline

from .phrases import format_value


def explore_step_size(
    methods: Methods,
    problem: Problem,
    w0: ArrayLike,
    steps: int = 100,
    *,
    lrs: tuple[float, float] = (1e-4, 10),
    domain: Box | Ball | None = None,
    window: Window | None = None,
) -> Explorer:
    """Show a run's path, its loss, and the final loss against the learning rate.

    Args:
        methods: An optimizer, a list of them, or a dictionary by name. The slider starts at the
            first one's `lr`.
        lrs: The ends of the slider.
        window: The part of the plane to show, as (left, right, bottom, top). In more than two
            dimensions the path is that of the first two coordinates.
    """
    optimizers = normalize_methods(methods)
    if len(lrs) != 2 or not 0 < lrs[0] < lrs[1]:
        raise ValueError(f"lrs must be the slider's two ends, with 0 < low < high, not {lrs}")
    if steps < 1:
        raise ValueError(f"steps must be at least 1, not {steps}")
    is_low_dimensional = np.size(w0) <= 2
    lr_grid = np.geomspace(*lrs, 241 if is_low_dimensional else 41)
    record_interval = math.ceil(steps / (200 if is_low_dimensional else 25))

    def run_method(
        method: str, lr: ScalarOrArray, start: ArrayLike, record_every: int = record_interval
    ) -> Run:
        optimizer = optimizers[method].replace(lr=lr)
        return run(optimizer, problem, start, steps, domain=domain, record_every=record_every)

    @lru_cache(maxsize=32)
    def compute_final_losses(*start: float) -> dict[str, Array]:
        """Return each method's final loss at each of `lr_grid`, or infinity if it diverges."""
        final_losses = {}
        for method in optimizers:
            sweep = run_method(method, lr_grid, start, record_every=steps)
            final_losses[method] = np.where(sweep.diverged, np.inf, sweep.loss[:, -1])
        return final_losses

    final_losses = compute_final_losses(*np.ravel(w0))
    best_runs = {
        method: run_method(method, _select_best_lr(lr_grid, losses), w0)
        for method, losses in final_losses.items()
    }
    first_run = next(iter(best_runs.values()))
    loss_limits, loss_scale = _get_loss_axis(
        first_run.loss[0], np.array(list(final_losses.values()))
    )
    dim = first_run.plan.dim
    path_window = window or _fit_window(list(best_runs.values()))

    def scene(figure: Figure) -> Draw:
        mosaic: Any = [["path", "loss"], ["path", "sweep"]]
        path_axes, loss_axes, sweep_axes = figure.subplot_mosaic(
            mosaic, width_ratios=[1.6, 1]
        ).values()
        title = headline(figure)
        description = add_description(figure)
        if dim == 2:
            shade(path_axes, problem, path_window)
            if domain is not None:
                path_axes.add_patch(make_domain_patch(domain))
            start_marker = add_start_marker(path_axes)
        else:
            setup_plane_axes(path_axes, path_window)
            path_axes.set_title("The path" if dim == 1 else f"2 of {dim} coordinates")
            start_marker = moving_line(path_axes, "o", color=BLACK)
        loss_axes.set(xlim=(0, steps), yscale=loss_scale, ylim=loss_limits)
        loss_axes.set(xlabel="step", ylabel="loss")
        sweep_axes.set(xscale="log", xlim=lrs, yscale=loss_scale, ylim=loss_limits)
        sweep_axes.set(xlabel="learning rate $\\eta$", ylabel="final loss")
        loss_axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        if loss_scale == "log":
            set_log_ticks(loss_axes.yaxis)
            set_log_ticks(sweep_axes.yaxis)
        sweep_lines = {
            name: moving_line(sweep_axes, lw=1.5, gid=NO_END_MARKER, **look(optimizer))
            for name, optimizer in optimizers.items()
        }
        if len(optimizers) > 1:
            add_legend_below(figure, optimizers)
        path = moving_line(
            path_axes, marker=".", linewidth=1.2, markeredgecolor=BLACK, markeredgewidth=0.4
        )
        loss_line = moving_line(loss_axes)
        lr_marker = moving_line(sweep_axes, "o", markersize=11, markeredgecolor="white")

        def draw(method: str, lr: float, **coordinates: float) -> None:
            start = np.array(list(coordinates.values())) if coordinates else np.ravel(w0)
            if domain is not None:
                start = domain.project(start)
            result = run_method(method, lr, start)
            style = look(optimizers[method])
            points = _project_to_plane(result.w)
            put(start_marker, *points[0])
            losses_by_method = compute_final_losses(*start)
            for name, losses in losses_by_method.items():
                put(sweep_lines[name], lr_grid, losses)
            for line in path, loss_line:
                line.set(**style)
            set_path_data(path, points, result.k)
            put(loss_line, result.k, result.loss)
            final_loss = np.inf if result.diverged else result.loss[-1]
            put(lr_marker, lr, final_loss)
            lr_marker.set_color(style["color"])

            is_above_axes = final_loss > loss_limits[1]
            outcome = (
                "diverges" if result.diverged else f"ends at a loss of {format_number(final_loss)}"
            )
            if is_above_axes and not result.diverged:
                outcome += ", far above its start"
            text = f"{method} with η = {format_number(lr)} {outcome}"
            title.set(text=text, color=RED if is_above_axes else BLACK)
            sweep = _describe_sweep(lr_grid, losses_by_method[method], result.loss[0])
            description.set_text(f"{_describe_path(result.k, result.w)} {sweep}")

        return draw

    def make_preset(factor: float) -> Callable[[Values], Values]:
        """Return a preset that sets `lr` to `factor` times the current method's best."""
        return lambda values: {"lr": factor * best_runs[values["method"]].plan.optimizer.lr}

    controls = {
        "method": choice("method", optimizers),
        "lr": log_slider("learning rate η", get_initial_lr(optimizers), *lrs),
    }
    if dim == 2:
        controls |= make_start_controls(np.ravel(w0), path_window)
    is_expensive = steps * problem.estimate_workspace(False) > 10**5
    return Explorer(
        scene,
        controls,
        alt="The path, the loss at each step, and the final loss against the learning rate.",
        presets={
            "too small": make_preset(1 / 30),
            "just right": make_preset(1),
            "too large": make_preset(10),
        },
        heavy=["lr", "method"] if is_expensive else [],
        height=4.2 if len(optimizers) == 1 else 4.5,
    )


def _describe_path(k: Array, w: Array) -> str:
    """Return sentences on the first move and the first two weights of `w`, at steps `k`."""
    overflow_indices = np.flatnonzero(~np.isfinite(w[:, 0]))
    if len(overflow_indices):
        return f"The weights overflow by step {k[overflow_indices[0]]:,}."
    clauses = []
    for number, values in enumerate(w.T[:2], 1):
        first, last = format_value(values[0]), format_value(values[-1])
        moving_indices = np.flatnonzero(values != values[-1])
        if not len(moving_indices):
            clauses.append(f"weight {number} stays at {first}")
            continue
        clause = f"weight {number} goes from {first} to {last}"
        if moving_indices[-1] + 2 < len(k):
            clause += f" and stops there by step {k[moving_indices[-1] + 1]:,}"
        clauses.append(clause)
    subject = "The first step moves" if k[1] == 1 else f"The first {k[1]:,} steps move"
    distance = format_value(np.hypot.reduce(np.abs(w[1] - w[0])))
    return f"{subject} a distance of {distance}. Over the run, {'; '.join(clauses)}."


def _describe_sweep(lr_grid: Array, final_losses: Array, initial_loss: float) -> str:
    """Return a sentence on where `final_losses` are lowest, and then exceed `initial_loss`."""
    best_index = int(final_losses.argmin())
    if not final_losses[best_index] < initial_loss:
        return "No learning rate on the curve ends below the first loss."
    text = f"The final loss is lowest near η = {format_value(lr_grid[best_index])}"
    higher_indices = np.flatnonzero(final_losses[best_index:] > initial_loss)
    if not len(higher_indices):
        return f"{text}, and no larger η on the curve ends above the first loss."
    lr = format_value(lr_grid[best_index + higher_indices[0]])
    return f"{text}, and then passes the first loss near η = {lr}."


def _select_best_lr(lr_grid: Array, final_losses: Array) -> float:
    """Return the learning rate with the lowest worst-case loss among itself and its neighbours.

    The final loss is erratic at large learning rates, so its plain minimum may be an outlier.
    """
    worst_nearby_losses = maximum_filter1d(final_losses, 1 + 2 * (len(lr_grid) // 80))
    return float(lr_grid[worst_nearby_losses.argmin()])


def _project_to_plane(w: Array) -> Array:
    """Return the first two columns of `w`, with zeros for the second if there is only one."""
    return np.column_stack([w[:, 0], w[:, 1] if w.shape[1] > 1 else np.zeros(len(w))])


def _fit_window(runs: list[Run]) -> Window:
    """Return a window around the paths of those `runs` that do not raise the loss.

    Points that are over 10⁶ times as far out as the start are ignored.
    """
    paths = [
        result.w for result in runs if not result.diverged and result.loss[-1] <= result.loss[0]
    ]
    points = _project_to_plane(np.concatenate(paths or [runs[0].w[:1]]))
    points = points[np.abs(points).max(axis=1) <= 1e6 * max(1, np.abs(points[0]).max())]
    x, y = (points.min(axis=0) + points.max(axis=0)) / 2
    half_height = 0.7 * np.ptp(points, axis=0).max() or 1.0
    return x - 1.5 * half_height, x + 1.5 * half_height, y - half_height, y + half_height


def _get_loss_axis(initial_loss: float, final_losses: Array) -> tuple[tuple[float, float], str]:
    """Return limits that include `initial_loss` and the lowest of `final_losses`, and a scale."""
    if not np.isfinite(initial_loss):
        raise ValueError("w0 must be a point at which the loss is finite")
    lowest = min(initial_loss, final_losses.min())
    if lowest >= 0 and initial_loss > 0:
        lowest = max(lowest, 1e-12 * initial_loss)
        margin = max(2, (initial_loss / lowest) ** 0.1)
        return (lowest / margin, initial_loss * margin**2), "log"
    span = initial_loss - lowest or 1.0
    return (lowest - 0.1 * span, initial_loss + 0.5 * span), "linear"
