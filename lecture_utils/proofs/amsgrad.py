"""Lecture 5: the regret bound B + M/2 for any rule, with momentum, and its rate for AMSGrad."""

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.caching import cache_weakly
from lecture_utils.optimizers import RMSProp

from .adagrad import get_initial_preconditioner
from .claims import Claim, Conditions, add_conditions
from .one_step import (
    BOUNDED,
    CONVEXITY,
    DISTANCE_DECREASE,
    EXPANSION,
    MONOTONE,
    PROJECTION,
    SUM,
    compute_loss_magnitudes,
    format_norm,
    format_squared_diameter,
    is_gradient_direction,
)
from .perturbation import PerturbedRecord
from .record import Record, shift_rows
from .rounding import UNDERFLOW_ERROR, compute_expansion_error, compute_squared_distance_error
from .symbols import AMSGRAD_SYMBOLS


@cache_weakly
def detect_beta1(t: Record) -> float:
    """Return β₁ if m_k is the moving average of the gradients, and otherwise 0."""
    if isinstance(t, PerturbedRecord):
        return detect_beta1(t.source)
    beta1 = getattr(t.rule, "beta1", 0.0)
    if not beta1:
        return 0.0
    previous_m = np.zeros((1, t.plan.dim))
    for _, step in t.pieces():
        momentum_term = beta1 * np.concatenate([previous_m, step.m[:-1]])
        gradient_term = (1 - beta1) * step.g
        tolerance = 1e-9 * (abs(momentum_term) + abs(gradient_term)) + UNDERFLOW_ERROR
        if not np.all(abs(step.m - momentum_term - gradient_term) <= tolerance):
            return 0.0
        previous_m = step.m[-1:]
    return float(beta1)


def _compute_bound(t: Record, B: Array, M: Array) -> Array:
    beta1 = detect_beta1(t)
    return np.asarray(((2 - beta1) * B + (1 + beta1) * M) / (2 * (1 - beta1)))


def _compute_direction_error(t: Record) -> Array:
    """Return the sum of ⟨g_k - m_k, w_k - u⟩: the regret due to stepping along m_k, not g_k."""
    return np.cumsum(t.g_dot - t.m_dot)


def _compute_dot_magnitudes(t: Record) -> list[Array]:
    """Return the `terms` of a claim about `_compute_direction_error`."""
    return [np.cumsum(abs(t.g_dot) + abs(t.m_dot))]


def _compute_momentum_sides(t: Record) -> tuple[Array, Array]:
    beta1 = detect_beta1(t)
    return _compute_direction_error(t), beta1 * (t.B / 2 + t.M) / (1 - beta1)


def _format_regret(t: Record) -> str:
    if detect_beta1(t):
        return r"R_T \leq ((2 - \beta_1) B + (1 + \beta_1) M) / (2 (1 - \beta_1))"
    return r"R_T \leq B + M / 2"


_DIRECTION_ERROR = r"\sum_k \langle g_k - m_k, w_k - u \rangle"

TERM_I = Claim(
    "term_i",
    lambda t: (np.cumsum((t.before - t.after) / t.eta), 2 * t.B),
    lambda t: (
        rf"\sum_k ({DISTANCE_DECREASE}) / \eta_k"
        rf" \leq {format_squared_diameter(t)} \mathrm{{Tr}} A_T / \eta_T"
    ),
    BOUNDED,
    symbols=AMSGRAD_SYMBOLS,
    rests_on=["monotone"],
    label="5",
    slack=lambda t, gap: gap / 2,
)
# No theorem guarantees this. The regret bound needs it unless m_k is g_k or its moving average.
DIRECTION = Claim(
    "direction",
    lambda t: (_compute_direction_error(t), 0),
    rf"{_DIRECTION_ERROR} \leq 0",
    symbols=AMSGRAD_SYMBOLS,
    label="6b",
    terms=_compute_dot_magnitudes,
    slack=lambda t, gap: gap,
)
MOMENTUM_ERROR = Claim(
    "momentum",
    _compute_momentum_sides,
    rf"{_DIRECTION_ERROR} \leq \beta_1 (B / 2 + M) / (1 - \beta_1)",
    BOUNDED,
    symbols=AMSGRAD_SYMBOLS,
    rests_on=["regroup", "short_step", "last_step"],
    label="6b",
    terms=_compute_dot_magnitudes,
    slack=lambda t, gap: gap,
)
REGRET = Claim(
    "regret",
    lambda t: (t.regret, _compute_bound(t, t.B, t.M)),
    _format_regret,
    BOUNDED,
    symbols=AMSGRAD_SYMBOLS,
    rests_on=["expansion", "projection", "convexity", "sum", "term_i", "direction", "momentum"],
    label="7",
    terms=lambda t: [compute_loss_magnitudes(t)],
)


# Bounds on M, for a moving average of the squares and the learning rate η/√k.
def _compute_gamma(t: Record) -> float:
    """Return γ = β₁²/β₂, which is inf if only β₂ is 0."""
    beta1 = detect_beta1(t)
    gamma: float = np.divide(beta1**2, t.rule.beta2) if beta1 else 0.0
    return gamma


def _compute_max_ratio(t: Record) -> float:
    """Return the upper bound on |m_k| / A_k in each coordinate."""
    denominator: float = np.sqrt((1 - t.rule.beta2) * (1 - _compute_gamma(t)))
    return (1 - detect_beta1(t)) / denominator


def _format_ratio_product(t: Record, symbol: str = r"\eta") -> str:
    """Return `symbol` times `_compute_max_ratio`, in LaTeX."""
    if detect_beta1(t):
        return rf"(1 - \beta_1) {symbol} / \sqrt{{(1 - \beta_2)(1 - \gamma)}}"
    return rf"{symbol} / \sqrt{{1 - \beta_2}}"


def _compute_weighted_l1_sum(t: Record) -> Array:
    """Return the cumulative sum of ‖g_k‖₁ / √k."""
    return np.cumsum(t.measure(lambda k, step: abs(step.g).sum(axis=1)) / np.sqrt(t.k))


def _compute_coordinate_norm_sum(t: Record) -> Array:
    """Return the sum over the coordinates i of ‖g_{1:k,i}‖."""
    norm_sums = []
    square_sums = np.zeros((1, t.plan.dim))
    for _, step in t.pieces():
        square_sums = square_sums[-1] + np.cumsum(step.g**2, axis=0)
        norm_sums.append(np.sqrt(square_sums).sum(axis=1))
    return np.concatenate(norm_sums)


def _compute_rate_bound(t: Record) -> Array:
    """Return the regret bound with the largest B and M that g_max allows."""
    d = t.plan.dim
    eta = t.rule.lr
    sqrt_k = np.sqrt(t.k)
    B = t.D**2 * d * (t.g_max + get_initial_preconditioner(t)) * sqrt_k / (2 * eta)
    return _compute_bound(t, B, 2 * eta * _compute_max_ratio(t) * d * t.g_max * sqrt_k)


def _compute_term_ii_bound(t: Record) -> Array:
    coefficient = t.rule.lr * _compute_max_ratio(t) * np.sqrt(1 + np.log(t.k))
    return np.asarray(coefficient * _compute_coordinate_norm_sum(t))


def _format_rate(t: Record) -> str:
    if detect_beta1(t) or get_initial_preconditioner(t):
        return (
            r"R_T \leq \text{line 7, with the largest } B \text{ and } M \text{ for this } g_{\max}"
        )
    return r"R_T \leq d g_{\max} (D_\infty^2 / (2 \eta) + \eta / \sqrt{1 - \beta_2}) \sqrt{T}"


_MOVING_AVERAGE_CONDITIONS: Conditions = {
    "RMSProp, Adam or AMSGrad": lambda t: isinstance(t.rule, RMSProp),
    "a constant β₁ and no weight decay": lambda t: detect_beta1(t) or is_gradient_direction(t),
    "a diagonal A without bias correction": lambda t: (
        t.rule.variant == "diagonal" and not t.rule.bias_correction
    ),
    "the learning rate η/√k": lambda t: np.allclose(
        t.eta * np.sqrt(t.k), t.rule.lr, rtol=1e-12, atol=0
    ),
    "γ = β₁²/β₂ below 1": lambda t: _compute_gamma(t) < 1,
}
NEWEST, MOVES, TERM_II, RATE = add_conditions(
    _MOVING_AVERAGE_CONDITIONS,
    [
        Claim(
            "newest",
            lambda t: (abs(t.m), _compute_max_ratio(t) * t.A),
            lambda t: rf"\vert m_{{k,i}} \vert \leq {_format_ratio_product(t, 'A_{k,i}')}",
            symbols=AMSGRAD_SYMBOLS,
            label="6a",
        ),
        Claim(
            "moves",
            lambda t: (t.M, t.rule.lr * _compute_max_ratio(t) * _compute_weighted_l1_sum(t)),
            lambda t: (
                rf"M \leq ({_format_ratio_product(t)})"
                r" \sum_{i,k} \vert g_{k,i} \vert / \sqrt{k}"
            ),
            symbols=AMSGRAD_SYMBOLS,
            rests_on=["newest"],
            label="6",
        ),
        Claim(
            "term_ii",
            lambda t: (t.M, _compute_term_ii_bound(t)),
            lambda t: (
                rf"M \leq ({_format_ratio_product(t)}) \sqrt{{1 + \ln T}}"
                r" \sum_i \Vert g_{1:T,i} \Vert"
            ),
            symbols=AMSGRAD_SYMBOLS,
            rests_on=["moves"],
            label="6",
        ),
        Claim(
            "rate",
            lambda t: (t.regret, _compute_rate_bound(t)),
            _format_rate,
            BOUNDED,
            symbols=AMSGRAD_SYMBOLS,
            rests_on=["moves", "regret"],
            label="8",
            terms=lambda t: [compute_loss_magnitudes(t)],
        ),
    ],
)
AMSGRAD = [EXPANSION, PROJECTION, CONVEXITY, SUM, MONOTONE, TERM_I, NEWEST, MOVES, REGRET, RATE]


def _compute_step_dot(t: Record) -> Array:
    """Return ⟨m_k, w_k - w_{k+1}⟩."""
    return t.measure(lambda k, step: np.vecdot(step.m, step.w - step.w_next))


def _compute_regroup_sides(t: Record) -> tuple[Array, Array]:
    beta1 = t.rule.beta1
    lhs = (1 - beta1) * _compute_direction_error(t)
    rhs = beta1 * (t.m_dot + shift_rows(np.cumsum(_compute_step_dot(t))))
    return lhs, rhs


_M_DOT = r"\langle m_k, w_k - u \rangle"
_STEP_DOT = r"\langle m_k, w_k - w_{k+1} \rangle"
MOMENTUM = add_conditions(
    {"a rule with β₁": lambda t: hasattr(t.rule, "beta1")},
    [
        Claim(
            "along_m",
            lambda t: (np.cumsum(t.m_dot), t.B + t.M / 2),
            rf"\sum_k {_M_DOT} \leq B + M / 2",
            BOUNDED,
            symbols=AMSGRAD_SYMBOLS,
            label="a",
            rounding=lambda t: np.cumsum(compute_expansion_error(t) / t.eta),
        ),
        Claim(
            "regroup",
            _compute_regroup_sides,
            rf"(1 - \beta_1) {_DIRECTION_ERROR} = \beta_1 \langle m_T, w_T - u \rangle"
            rf" + \beta_1 \sum_{{k=1}}^{{T-1}} {_STEP_DOT}",
            symbols=AMSGRAD_SYMBOLS,
            label="b",
            equality=True,
            terms=_compute_dot_magnitudes,
        ),
        Claim(
            "short_step",
            lambda t: (_compute_step_dot(t), t.eta * t.m_dual),
            rf"{_STEP_DOT} \leq \eta_k {format_norm('m_k', 'A_k^{-1}')}",
            symbols=AMSGRAD_SYMBOLS,
            label="c",
            rounding=lambda t: compute_squared_distance_error(t) / t.eta,
        ),
        Claim(
            "last_step",
            lambda t: (t.m_dot, t.B / 2 + t.eta * t.m_dual),
            r"\langle m_T, w_T - u \rangle"
            rf" \leq B / 2 + \eta_T {format_norm('m_T', 'A_T^{-1}')}",
            BOUNDED,
            symbols=AMSGRAD_SYMBOLS,
            label="d",
        ),
        MOMENTUM_ERROR.replace(label="e"),
        REGRET.replace(label="f", rests_on=["along_m", "momentum"]),
        NEWEST.replace(label="g"),
        MOVES.replace(label="h"),
        TERM_II.replace(label="i"),
    ],
)
