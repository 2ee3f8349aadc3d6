"""The explorer of `lu.adversary`: the worst gradients that a search finds for an optimizer."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.domains import Box
from lecture_utils.optimizers import Optimizer
from lecture_utils.problems import LinearLosses
from lecture_utils.proofs import Ledger, check_proof
from lecture_utils.runs import Run, adversary, run
from lecture_utils.views.controls import choice, count_slider, log_slider
from lecture_utils.views.framework.explorer import Draw, Explorer, Values
from lecture_utils.views.framework.style import BLACK, GREY, PALE, look
from lecture_utils.views.parts import (
    Methods,
    decimate_curve,
    get_initial_lr,
    moving_line,
    normalize_methods,
    put,
)
from lecture_utils.views.readout import add_description, add_readout, headline

from .phrases import format_count

_INTERVAL = Box(-1, 1)
_MAX_APERIODIC_STEP_COUNT = 60  # Beyond this, only a search over cycles finds a high regret.
_MAX_PLOTTED_GRADIENT_COUNT = 60  # More stems than this would overlap.

# The default length of a search is estimated from these typical times, in microseconds.
_SEARCH_BUDGET_US = 500_000
_GENERATION_OVERHEAD_US = 500
_COMPILED_STEP_US = 3
_NUMPY_STEP_US = 1500


def explore_adversary(
    methods: Methods,
    steps: int = 30,
    *,
    period: int | None = None,
    w0: float = 1.0,
    generations: int | None = None,
    presets: Mapping[str, Values] | None = None,
) -> Explorer:
    """Search for the gradients in [-1, 1] that give a rule the most regret on C = [-1, 1].

    The ledger's bound is drawn beside the regret if its proof holds.

    Args:
        methods: An optimizer, a list of them, or a dictionary by name. The slider starts at the
            first one's `lr`.
        steps: The longest horizon, at which the slider starts. Above 60 it needs a `period`.
        period: Start with cycles of this length. By default every round is chosen freely.
        generations: The length of each search. The default is as many as take about half a
            second, from 1 to 300. A rule that cannot be compiled gets few.
        presets: Settings by name, of `method`, `lr`, `horizon` and `pattern` ("free", or for
            example "cycle of 3").
    """
    optimizers = normalize_methods(methods)
    steps = validation.check_integer("steps", steps, minimum=3)
    if period is None and steps > _MAX_APERIODIC_STEP_COUNT:
        raise ValueError(
            f"period is needed when steps is above {_MAX_APERIODIC_STEP_COUNT}: try period=3"
        )
    periods = {2, 3, 5, 10}
    if period is not None:
        periods.add(validation.check_integer("period", period))
    period_by_pattern: dict[str, int | None] = (
        {"free": None} if steps <= _MAX_APERIODIC_STEP_COUNT else {}
    )
    period_by_pattern |= {f"cycle of {length}": length for length in sorted(periods)}

    @lru_cache(maxsize=64)
    def find_worst_run(method: str, lr: float, horizon: int, pattern: str) -> tuple[Run, Ledger]:
        optimizer = optimizers[method].replace(lr=lr)
        generation_count = (
            _estimate_generation_count(optimizer, horizon) if generations is None else generations
        )
        worst_run = adversary(
            optimizer,
            _INTERVAL,
            [w0],
            horizon,
            period=period_by_pattern[pattern],
            generations=generation_count,
        )
        return worst_run, check_proof(worst_run)

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, middle, right = figure.subplots(1, 3)
        stem_count = min(steps, _MAX_PLOTTED_GRADIENT_COUNT)
        left.set(xlim=(0, stem_count + 0.9), ylabel="$g_k$")
        left.set_title(
            "The gradients found" if stem_count == steps else f"The first {stem_count} gradients"
        )
        middle.set(xlim=(0, steps + 0.9), ylabel="$w_k$", title="The path, and $u$ (grey)")
        for axes in left, middle:
            axes.set(ylim=(-1.15, 1.15), yticks=[-1, 0, 1])
        left.axhline(0, color=PALE, linewidth=1)
        # The regret of one round is at most 2, so every regret fits on this axis.
        mantissas = (1, 3) if steps <= _MAX_PLOTTED_GRADIENT_COUNT else (1,)
        ticks = [
            0,
            *(n * 10**exponent for exponent in range(len(str(4 * steps))) for n in mantissas),
        ]
        right.set_yscale("symlog", linthresh=1, linscale=0.3)
        right.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
        right.set(xlim=(0, steps + 0.9), ylim=(-1, 4 * steps), title="Regret, and bound (grey)")
        for axes in left, middle, right:
            axes.set_xlabel("round $k$")
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        stems = moving_line(
            left, color=BLACK, linewidth=min(4, 110 / stem_count), solid_capstyle="butt"
        )
        comparator_line = moving_line(middle, color=GREY, linewidth=1.5)
        bound_line = moving_line(right, color=GREY, linewidth=1.5)
        path = moving_line(middle, linewidth=1.5 if steps <= _MAX_PLOTTED_GRADIENT_COUNT else 0.5)
        regret_line = moving_line(right)
        bound_readout = add_readout(right, 0.98, 0.04, ha="right", size=11.5)

        def draw(method: str, lr: float, horizon: int, pattern: str) -> None:
            worst_run, ledger = find_worst_run(method, lr, horizon, pattern)
            k = np.arange(1, horizon + 1)
            bounds = ledger["regret"].rhs
            g = np.ravel(worst_run.plan.sample_draws(k[:stem_count]))  # type: ignore[arg-type]
            put(stems, np.repeat(k[:stem_count], 3), np.outer(g, [0, 1, np.nan]).ravel())
            put(path, *decimate_curve(k, worst_run.w[:-1, 0]))
            put(comparator_line, [1, horizon], np.repeat(ledger.u, 2))
            regrets = ledger.regret
            put(regret_line, *decimate_curve(k, regrets))
            regret_line.set(**look(optimizers[method]))
            path.set_color(regret_line.get_color())  # Dashes would blur a path that zigzags.
            text = f"{method}: the search finds a regret of {regrets[-1]:,.2f}"
            if not ledger.holds:
                put(bound_line, [], [])
                bound_readout.set_text(f"no bound: {ledger.first_failure} fails")
            else:
                put(bound_line, *decimate_curve(k, bounds))
                bound_readout.set_text(f"bound {bounds[-1]:,.2f}")
                text += f", {regrets[-1] / bounds[-1]:.0%} of the bound"
            title.set_text(text)
            description.set_text(_describe_game(g, worst_run.w[: len(g), 0], horizon))

        return draw

    lr = get_initial_lr(optimizers)
    controls = {
        "method": choice("method", optimizers),
        "lr": log_slider("learning rate η", lr, 1e-3, 100),
        "horizon": count_slider("horizon T", steps, 2, steps),
        "pattern": choice(
            "gradients", period_by_pattern, None if period is None else f"cycle of {period}"
        ),
    }
    default_presets: dict[str, Values] = {
        "timid steps": {"lr": lr / 10},
        "as given": {},
        "wild steps": {"lr": lr * 10},
        "short game": {"horizon": max(2, steps // 3)},
    }
    return Explorer(
        scene,
        controls,
        alt="The worst gradients that a search found, the path on them, and the regret.",
        presets=presets or default_presets,
        heavy=list(controls),
    )


def _describe_game(g: Array, w: Array, horizon: int) -> str:
    """Return sentences on the gradients `g` and the points `w` of the first of `horizon` rounds."""
    signs = np.sign(g)
    is_sign_change = signs[1:] * signs[:-1] < 0
    rounds = f"{len(g)} rounds" if len(g) == horizon else f"the first {len(g)} rounds"
    sentences = [
        f"In {rounds} the gradient changes sign {format_count(is_sign_change.sum(), 'time')}, "
        f"and its size is between {np.abs(g).min():.2f} and {np.abs(g).max():.2f}."
    ]
    clauses = []
    if span := _find_longest_span(is_sign_change):
        clauses.append(f"longest alternation of signs is in rounds {span[0]} to {span[1]}")
    if span := _find_longest_span(signs[1:] * signs[:-1] > 0):
        sign = "positive" if signs[span[0]] > 0 else "negative"
        clauses.append(f"longest run of one sign ({sign}) is in rounds {span[0]} to {span[1]}")
    if clauses:
        sentences.append(f"The {', and the '.join(clauses)}.")
    boundary_count = np.count_nonzero(np.abs(w) >= 1)
    sentences.append(f"The point w is at −1 or +1 in {boundary_count} of these rounds.")
    return " ".join(sentences)


def _find_longest_span(is_linked: Array) -> tuple[int, int] | None:
    """Return the first and the last round of the longest chain of linked rounds, or None.

    `is_linked[i]` is True if round i + 1 is linked to round i + 2.
    """
    edges = np.flatnonzero(np.diff(np.concatenate([[False], is_linked, [False]])))
    if not len(edges):
        return None
    starts, stops = edges[::2], edges[1::2]
    longest = np.argmax(stops - starts)
    return int(starts[longest]) + 1, int(stops[longest]) + 1


def _estimate_generation_count(optimizer: Optimizer, horizon: int) -> int:
    """Return the number of generations, from 1 to 300, that take about `_SEARCH_BUDGET_US`."""
    trial = run(optimizer, LinearLosses([1]), [0], 1, domain=_INTERVAL)
    step_us = _NUMPY_STEP_US if trial.why_slow else _COMPILED_STEP_US
    generation_us = _GENERATION_OVERHEAD_US + horizon * step_us
    return int(np.clip(_SEARCH_BUDGET_US // generation_us, 1, 300))
