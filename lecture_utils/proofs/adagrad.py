"""Lecture 2: AdaGrad's regret bound, in the forms that allow for ε.

With ε the matrix starts at a₀ I, and τ is the increase of its trace. Without ε, τ is Tr A_T.
"""

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.optimizers import AdaGrad

from .claims import Claim, Conditions, add_conditions
from .one_step import (
    BOUNDED,
    CONVEXITY,
    DISTANCE_DECREASE,
    EXPANSION,
    MONOTONE,
    ONE_STEP,
    PROJECTION,
    SUM,
    compute_loss_magnitudes,
    format_norm,
    format_squared_diameter,
)
from .record import Record, shift_rows
from .rounding import compute_squared_distance_error, compute_trace_error
from .symbols import ADAGRAD_SYMBOLS

_INITIAL_TERM = r"a_0 \Vert w_1 - u \Vert^2"


def is_adagrad(t: Record) -> bool:
    """Return True if the run is AdaGrad with a constant step size and no weight decay."""
    return isinstance(t.rule, AdaGrad) and not t.rule.weight_decay and not np.ptp(t.eta)


ADAGRAD_ONLY: Conditions = {"AdaGrad at a constant step": is_adagrad}


def get_initial_preconditioner(t: Record) -> float:
    """Return a₀, the part of A_k that is due to ε."""
    return float(np.sqrt(getattr(t.rule, "eps_root", 0)) + getattr(t.rule, "eps", 0))


def _compute_tau(t: Record) -> Array:
    diagonal_length = 1 if t.form == "scalar" else t.plan.dim
    return np.asarray(t.trace - diagonal_length * get_initial_preconditioner(t))


def _compute_initial_term(t: Record) -> float:
    """Return a₀ ‖w_1 - u‖²."""
    squared_distance: float = np.sum((t.plan.w0 - t.u) ** 2)
    return get_initial_preconditioner(t) * squared_distance


def _compute_coefficient(t: Record) -> Array:
    """Return D² / (2η) + η, the coefficient of τ in the regret bound."""
    return np.asarray(t.D**2 / (2 * t.eta) + t.eta)


def _compute_bound(t: Record) -> Array:
    offset = _compute_initial_term(t) / (2 * t.eta)
    return np.asarray(offset + _compute_coefficient(t) * _compute_tau(t))


def _compute_rate_bound(t: Record) -> Array:
    """Return the regret bound with g_max √(d T) substituted for τ."""
    offset = _compute_initial_term(t) / (2 * t.eta)
    coefficient = _compute_coefficient(t) * t.g_max
    return np.asarray(offset + coefficient * np.sqrt(t.plan.dim * t.k))


def _compute_projection_product(t: Record) -> Array:
    """Return (w_{k+1} - w̃_{k+1})ᵀ A_k (u - w_{k+1})."""
    return t.measure(
        lambda k, step: np.vecdot(step.A.multiply_vector(step.w_next - step.v), t.u - step.w_next)
    )


def _format_tau(t: Record, step: str = "T") -> str:
    return rf"\tau_{{{step}}}" if get_initial_preconditioner(t) else rf"\mathrm{{Tr}} A_{{{step}}}"


def _format_term_i(t: Record) -> str:
    initial_term = f"{_INITIAL_TERM} + " if get_initial_preconditioner(t) else ""
    bound = f"{initial_term}{format_squared_diameter(t)} {_format_tau(t)}"
    return rf"\sum_k ({DISTANCE_DECREASE}) \leq {bound}"


def _format_bound_prefix(t: Record) -> str:
    """Return the regret bound in LaTeX, without its last factor τ."""
    initial_term = rf"{_INITIAL_TERM} / (2 \eta) + " if get_initial_preconditioner(t) else ""
    return rf"R_T \leq {initial_term}({format_squared_diameter(t)} / (2 \eta) + \eta)"


TERM_I = Claim(
    "term_i",
    lambda t: (np.cumsum(t.before - t.after), _compute_initial_term(t) + t.D**2 * _compute_tau(t)),
    _format_term_i,
    BOUNDED,
    symbols=ADAGRAD_SYMBOLS,
    rests_on=["monotone", "one_round"],
    label="5",
    terms=lambda t: [t.D**2 * t.trace],
    rounding=lambda t: t.D**2 * compute_trace_error(t),
    slack=lambda t, gap: gap / (2 * t.eta),
)
TERM_II = Claim(
    "term_ii",
    lambda t: (np.cumsum(t.g_dual), 2 * _compute_tau(t)),
    lambda t: rf"\sum_k {format_norm('g_k', 'A_k^{-1}')} \leq 2 {_format_tau(t)}",
    symbols=ADAGRAD_SYMBOLS,
    rests_on=["lemma"],
    label="6",
    terms=lambda t: [t.trace],
    slack=lambda t, gap: gap * t.eta / 2,
)
REGRET = Claim(
    "regret",
    lambda t: (t.regret, _compute_bound(t)),
    lambda t: f"{_format_bound_prefix(t)} {_format_tau(t)}",
    BOUNDED,
    symbols=ADAGRAD_SYMBOLS,
    rests_on=["expansion", "projection", "convexity", "sum", "term_i", "term_ii"],
    label="7",
    terms=lambda t: (compute_loss_magnitudes(t), _compute_coefficient(t) * t.trace),
)
JENSEN = Claim(
    "jensen",
    lambda t: (_compute_tau(t), np.sqrt(t.plan.dim * np.cumsum(t.g_squared))),
    lambda t: rf"{_format_tau(t)} \leq \sqrt{{d}} \sqrt{{\sum_k \Vert g_k \Vert^2}}",
    symbols=ADAGRAD_SYMBOLS,
    label="8",
    terms=lambda t: [t.trace],
)
ADAGRAD = [*ONE_STEP, TERM_I, TERM_II, REGRET, JENSEN]

# The intermediate steps of those lines.
ANGLE = Claim(
    "angle",
    lambda t: (0, _compute_projection_product(t)),
    r"0 \leq (w_{k+1} - \tilde{w}_{k+1})^\top A_k (u - w_{k+1})",
    symbols=ADAGRAD_SYMBOLS,
    label="2a",
    terms=lambda t: [t.unprojected],
    rounding=compute_squared_distance_error,
)
ONE_ROUND = Claim(
    "one_round",
    lambda t: (t.before - shift_rows(t.after), t.D**2 * (t.trace - shift_rows(t.trace))),
    lambda t: (
        r"(w_k - u)^\top \Delta_k (w_k - u)"
        rf" \leq {format_squared_diameter(t)} \mathrm{{Tr}} \Delta_k"
    ),
    BOUNDED,
    symbols=ADAGRAD_SYMBOLS,
    rests_on=["monotone"],
    label="5a",
    terms=lambda t: [t.D**2 * t.trace],
    rounding=lambda t: t.D**2 * compute_trace_error(t),
)
LEMMA = Claim(
    "lemma",
    lambda t: (2 * shift_rows(_compute_tau(t)) + t.g_dual, 2 * _compute_tau(t)),
    lambda t: (
        rf"2 {_format_tau(t, 'k-1')} + {format_norm('g_k', 'A_k^{-1}')}"
        rf" \leq 2 {_format_tau(t, 'k')}"
    ),
    symbols=ADAGRAD_SYMBOLS,
    label="6a",
    terms=lambda t: [t.trace],
    rounding=lambda t: 2 * compute_trace_error(t),
)
RATE = Claim(
    "rate",
    lambda t: (t.regret, _compute_rate_bound(t)),
    lambda t: rf"{_format_bound_prefix(t)} g_{{\max}} \sqrt{{d T}}",
    BOUNDED,
    symbols=ADAGRAD_SYMBOLS,
    rests_on=["regret", "jensen"],
    label="9",
    terms=lambda t: [compute_loss_magnitudes(t)],
)
ADAGRAD_IN_FULL = [
    EXPANSION,
    ANGLE,
    PROJECTION,
    CONVEXITY,
    SUM,
    MONOTONE,
    ONE_ROUND,
    TERM_I,
    LEMMA,
    TERM_II,
    REGRET,
    JENSEN,
    RATE,
]


def _compute_mean_point_sides(t: Record) -> tuple[ScalarOrArray, Array]:
    f = t.plan.problem.value
    mean_point = np.cumsum(t.w, axis=0) / t.k[:, None]
    return f(mean_point), np.cumsum(f(t.w)) / t.k


# The step of the online-to-batch conversion that is true of each run, and not only on average.
ONLINE_TO_BATCH = add_conditions(
    {"one objective, of which the rounds are samples": lambda t: not t.plan.problem.online},
    [
        Claim(
            "mean_point",
            _compute_mean_point_sides,
            r"f(\bar{w}_T) \leq \sum_k f(w_k) / T",
            symbols=ADAGRAD_SYMBOLS,
        )
    ],
)
