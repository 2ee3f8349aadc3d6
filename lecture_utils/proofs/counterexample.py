"""Lecture 4: on the gradients c, -1, -1, Adam returns to the worst point after every cycle."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray

from .claims import Claim, add_conditions
from .record import Record
from .symbols import COUNTEREXAMPLE_SYMBOLS


class Cycles(NamedTuple):
    """The proof's quantities, with an entry for each cycle of three steps, from step k."""

    k: Array
    c: float
    beta2: float
    G: Array  # Its three rows are G_k, G_{k+1} and G_{k+2}.
    y: Array
    a: float
    b: float
    down: Array  # `down`, `up1` and `up2` are the three step lengths, before projection.
    up1: Array
    up2: Array
    w_end: Array  # w_{k+3}


def _compute_cycles(t: Record) -> Cycles:
    def split_cycles(values: Array) -> Array:
        """Return per-step `values` shaped (3, cycle count), without an incomplete last cycle."""
        return values.ravel()[: len(t.k) // 3 * 3].reshape(-1, 3).T

    c = t.g[0, 0]
    beta2 = t.rule.beta2
    G = split_cycles(t.A**2)
    step_lengths = t.measure(lambda k, step: t.eta[k - 1, None] * abs(step.A.solve(step.m)))
    down, up1, up2 = split_cycles(step_lengths)
    return Cycles(
        k=split_cycles(t.k)[0],
        c=c,
        beta2=beta2,
        G=G,
        y=G[0] / c**2,
        a=4 - 2 * beta2,
        b=3 + 6 * beta2,
        down=down,
        up1=up1,
        up2=up2,
        w_end=split_cycles(t.w_next)[2],
    )


def _make_cycle_claim(
    label: str,
    name: str,
    sides: Callable[[Cycles], tuple[ScalarOrArray, ScalarOrArray]],
    formula: str,
    rests_on: Sequence[str] = (),
) -> Claim:
    return Claim(
        name,
        lambda t: sides(_compute_cycles(t)),
        formula,
        symbols=COUNTEREXAMPLE_SYMBOLS,
        rests_on=rests_on,
        label=label,
        every=3,
    )


def _compute_regret(t: Record) -> Array:
    """Return the regret against u = -1 after each cycle."""
    return np.cumsum(t.g[:, 0] * (t.w[:, 0] + 1))[2::3]


def _compute_lower_bound(t: Record) -> Array:
    """Return the regret of the constant point w = +1 after each cycle."""
    bound: Array = (2 * t.g[0, 0] - 4) * t.k[2::3] / 3
    return bound


def _compute_lower_bound_sides(t: Record) -> tuple[Array, Array]:
    regret = _compute_regret(t)
    return _compute_lower_bound(t), regret


def _compute_upper_bound_sides(t: Record) -> tuple[Array, Array]:
    return _compute_regret(t), _compute_lower_bound(t) + 4 * np.sqrt(t.k[2::3])


def _has_cyclic_gradients(t: Record) -> bool:
    """Return True if the gradients are c, -1, -1, repeated, with at least one full cycle."""
    if t.plan.dim != 1 or len(t.k) < 3:
        return False
    return np.array_equal(t.g[:, 0], np.resize([t.g[0, 0], -1, -1], len(t.k)))


_DOWN = r"\mathrm{down}"
_UP = r"\mathrm{up}"

COUNTEREXAMPLE = add_conditions(
    {
        "a rule with β₂": lambda t: hasattr(t.rule, "beta2"),
        "the gradients c, −1, −1": _has_cyclic_gradients,
    },
    [
        _make_cycle_claim(
            "A", "remembered", lambda cycle: (1 - cycle.beta2, cycle.y), r"1 - \beta_2 \leq y"
        ),
        _make_cycle_claim(
            "B",
            "short_down",
            lambda cycle: (cycle.down, 1 / np.sqrt(cycle.k)),
            rf"{_DOWN} \leq 1 / \sqrt{{k}}",
            ["remembered"],
        ),
        _make_cycle_claim(
            "C",
            "forgets_once",
            lambda cycle: (cycle.G[1], (2 - cycle.beta2) * cycle.y),
            r"G_{k+1} \leq (2 - \beta_2) y",
            ["remembered"],
        ),
        _make_cycle_claim(
            "D",
            "forgets_twice",
            lambda cycle: (cycle.G[2], (1 + 2 * cycle.beta2) * cycle.y),
            r"G_{k+2} \leq (1 + 2 \beta_2) y",
            ["forgets_once"],
        ),
        _make_cycle_claim(
            "E",
            "first_up",
            lambda cycle: (cycle.down / np.sqrt(cycle.a), cycle.up1),
            rf"{_DOWN} / \sqrt{{a}} \leq {_UP}_1",
            ["forgets_once"],
        ),
        _make_cycle_claim(
            "F",
            "second_up",
            lambda cycle: (cycle.down / np.sqrt(cycle.b), cycle.up2),
            rf"{_DOWN} / \sqrt{{b}} \leq {_UP}_2",
            ["forgets_twice"],
        ),
        _make_cycle_claim(
            "G",
            "convex_root",
            lambda cycle: (
                np.sqrt(8 / (cycle.a + cycle.b)),
                1 / np.sqrt(cycle.a) + 1 / np.sqrt(cycle.b),
            ),
            r"\sqrt{8 / (a + b)} \leq 1 / \sqrt{a} + 1 / \sqrt{b}",
        ),
        _make_cycle_claim(
            "H",
            "up_wins",
            lambda cycle: (1, np.sqrt(8 / (cycle.a + cycle.b))),
            r"1 \leq \sqrt{8 / (a + b)}",
        ),
        _make_cycle_claim(
            "I",
            "returns",
            lambda cycle: (1, cycle.w_end),
            r"1 \leq w_{k+3}",
            ["first_up", "second_up", "convex_root", "up_wins"],
        ),
        Claim(
            "at_least",
            _compute_lower_bound_sides,
            r"(2c - 4) T / 3 \leq R_T",
            symbols=COUNTEREXAMPLE_SYMBOLS,
            rests_on=["returns"],
            label="J",
            every=3,
        ),
        Claim(
            "at_most",
            _compute_upper_bound_sides,
            r"R_T \leq (2c - 4) T / 3 + 4 \sqrt{T}",
            symbols=COUNTEREXAMPLE_SYMBOLS,
            rests_on=["short_down", "returns"],
            label="K",
            every=3,
        ),
    ],
)
