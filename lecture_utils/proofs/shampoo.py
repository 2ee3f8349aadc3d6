"""Lecture 6: the regret bounds of one-sided and two-sided Shampoo, on one weight matrix.

D is measured along the run: it is the largest distance from w_k to u so far.
"""

from typing import Literal

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.caching import cache_weakly
from lecture_utils.optimizers import Shampoo

from .claims import Claim, Conditions, add_conditions
from .monotonicity import Estimate, estimate_smallest_eigenvalues
from .one_step import DISTANCE_DECREASE, ONE_STEP, compute_loss_magnitudes, format_norm
from .record import Record
from .rounding import compute_eigenvalue_error
from .symbols import SHAMPOO_SYMBOLS


def is_shampoo(t: Record) -> bool:
    """Return True if the run meets the assumptions of lecture 6's theorems."""
    if not isinstance(t.rule, Shampoo) or t.rule.beta1 or t.rule.weight_decay:
        return False
    return not np.ptp(t.eta) and len(t.plan.problem.layers) <= 1


def _as_matrices(t: Record, rows: Array) -> Array:
    """Return flat rows as matrices. Without `problem.layers`, each matrix has one column."""
    (shape,) = t.plan.problem.layers or [(t.plan.dim, 1)]
    return np.nan_to_num(rows).reshape(-1, *shape)


def _compute_max_squared_distance(t: Record, order: Literal[2, "fro"]) -> Array:
    """Return D², in the spectral norm (`order` 2) or the Frobenius norm ("fro")."""
    distances = t.measure(
        lambda k, step: np.linalg.matrix_norm(_as_matrices(t, step.w - t.u), ord=order)
    )
    return np.maximum.accumulate(distances**2)


def _compute_row_trace(t: Record) -> Array:
    """Return the trace of the left factor. A_k repeats that factor for each column."""
    return np.asarray(t.trace / _as_matrices(t, t.plan.w0).shape[2])


@cache_weakly
def _compute_max_rank(t: Record) -> Array:
    """Return the largest rank of a gradient so far."""
    ranks = t.measure(lambda k, step: np.linalg.matrix_rank(_as_matrices(t, step.g)))
    return np.maximum.accumulate(ranks)


@cache_weakly
def _compute_lemma_gap(t: Record) -> Estimate:
    """Return λ_min(r A_k² - Σ g gᵀ), with each g as one vector, and its rounding error."""
    gaps, errors = [], []
    G_full = np.zeros((1, t.plan.dim, t.plan.dim))
    rank = _compute_max_rank(t)
    for k, step in t.pieces():
        G_full = G_full[-1] + np.cumsum(step.g[:, :, None] * step.g[:, None, :], axis=0)
        A = step.A.as_full(t.plan.dim)
        r = rank[k - 1, None]
        eigenvalue_error = compute_eigenvalue_error(t, step.A if step.A.factors else A)
        square_error = eigenvalue_error * (2 * A.values + eigenvalue_error)
        bound = A._replace(values=r * A.values**2).to_matrix()
        bound_error = A._replace(values=r * square_error).to_matrix()
        gap, error = estimate_smallest_eigenvalues(bound - G_full, bound_error)
        gaps.append(gap)
        errors.append(error)
    return Estimate(np.concatenate(gaps), np.concatenate(errors))


def _compute_one_sided_bound(t: Record) -> Array:
    coefficient = _compute_max_squared_distance(t, 2) / (2 * t.eta) + t.eta
    return np.asarray(coefficient * _compute_row_trace(t))


def _compute_two_sided_bound(t: Record) -> Array:
    distance_term = _compute_max_squared_distance(t, "fro") / (2 * t.eta)
    coefficient = distance_term + t.eta * _compute_max_rank(t)
    return np.asarray(coefficient * t.trace)


_ONE_MATRIX: Conditions = {
    "one weight matrix": lambda t: len(t.plan.problem.layers) <= 1,
    "a constant step": lambda t: not np.ptp(t.eta),
}
_ROW_TRACE = r"\mathrm{Tr} (G^{\mathrm{row}}_T)^{1/2}"
_DUAL_NORM_SUM = rf"\sum_k {format_norm('g_k', 'A_k^{-1}')}"
_REGRET_DEPENDENCIES = ["expansion", "projection", "convexity", "term_i", "term_ii"]

ONE_SIDED_SHAMPOO = add_conditions(
    _ONE_MATRIX,
    [
        *ONE_STEP,
        Claim(
            "term_i",
            lambda t: (
                np.cumsum(t.before - t.after),
                _compute_max_squared_distance(t, 2) * _compute_row_trace(t),
            ),
            rf"\sum_k ({DISTANCE_DECREASE}) \leq D_{{\mathrm{{spec}}}}^2 {_ROW_TRACE}",
            symbols=SHAMPOO_SYMBOLS,
            rests_on=["monotone"],
            slack=lambda t, gap: gap / (2 * t.eta),
        ),
        Claim(
            "term_ii",
            lambda t: (np.cumsum(t.g_dual), 2 * _compute_row_trace(t)),
            rf"{_DUAL_NORM_SUM} \leq 2 {_ROW_TRACE}",
            symbols=SHAMPOO_SYMBOLS,
            slack=lambda t, gap: gap * t.eta / 2,
        ),
        Claim(
            "regret",
            lambda t: (t.regret, _compute_one_sided_bound(t)),
            rf"R_T \leq (D_{{\mathrm{{spec}}}}^2 / (2 \eta) + \eta) {_ROW_TRACE}",
            symbols=SHAMPOO_SYMBOLS,
            rests_on=_REGRET_DEPENDENCIES,
            terms=lambda t: [compute_loss_magnitudes(t)],
        ),
    ],
)

SHAMPOO = add_conditions(
    _ONE_MATRIX,
    [
        *ONE_STEP,
        Claim(
            "term_i",
            lambda t: (
                np.cumsum(t.before - t.after),
                _compute_max_squared_distance(t, "fro") * t.trace,
            ),
            rf"\sum_k ({DISTANCE_DECREASE}) \leq D^2 \mathrm{{Tr}} A_T",
            symbols=SHAMPOO_SYMBOLS,
            rests_on=["monotone"],
            slack=lambda t, gap: gap / (2 * t.eta),
        ),
        Claim(
            "lemma",
            lambda t: (0, _compute_lemma_gap(t).value),
            r"0 \leq \lambda_{\min}(r A_k^2 - G^{\mathrm{full}}_k)",
            symbols=SHAMPOO_SYMBOLS,
            label="6a",
            terms=lambda t: [_compute_max_rank(t) * t.largest**2],
            rounding=lambda t: _compute_lemma_gap(t).error,
            estimate_rounding=False,
        ),
        Claim(
            "term_ii",
            lambda t: (np.cumsum(t.g_dual), 2 * _compute_max_rank(t) * t.trace),
            rf"{_DUAL_NORM_SUM} \leq 2 r \mathrm{{Tr}} A_T",
            symbols=SHAMPOO_SYMBOLS,
            rests_on=["lemma"],
            label="6",
            slack=lambda t, gap: gap * t.eta / 2,
        ),
        Claim(
            "regret",
            lambda t: (t.regret, _compute_two_sided_bound(t)),
            r"R_T \leq (D^2 / (2 \eta) + \eta r) \mathrm{Tr} A_T",
            symbols=SHAMPOO_SYMBOLS,
            rests_on=_REGRET_DEPENDENCIES,
            label="7",
            terms=lambda t: [compute_loss_magnitudes(t)],
        ),
    ],
)
