"""Lines 1 to 4, which concern one step of any rule. Every regret proof starts with them."""

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.caching import cache_weakly

from .claims import Claim, Conditions
from .monotonicity import compute_growth
from .record import Record
from .rounding import LOCAL_ERROR, UNDERFLOW_ERROR, compute_distance_error, compute_expansion_error
from .symbols import COMMON_SYMBOLS

BOUNDED: Conditions = {"a bounded domain, for D": lambda t: np.isfinite(t.D)}


def format_norm(vector: str, matrix: str = "A_k", power: str = "^2") -> str:
    """Return a norm in LaTeX."""
    return rf"\Vert {vector} \Vert{power}_{{{matrix}}}"


def format_squared_diameter(t: Record) -> str:
    """Return D² or D∞², in LaTeX."""
    return r"D_\infty^2" if t.form == "diagonal" else "D^2"


@cache_weakly
def is_gradient_direction(t: Record) -> bool:
    """Return True if m_k equals g_k at every step, up to rounding."""
    return all(
        np.allclose(step.m, step.g, rtol=1e-12, atol=UNDERFLOW_ERROR) for _, step in t.pieces()
    )


def compute_loss_magnitudes(t: Record) -> Array:
    """Return the cumulative magnitude of the terms of the regret, for its tolerance."""
    return np.cumsum(abs(t.loss) + abs(t.loss_at_u))


def _compute_dot_error(t: Record) -> Array:
    """Return the error of a loss near w_k or u whose terms are as large as those of ⟨g_k, w⟩."""
    magnitudes = t.measure(lambda k, step: np.vecdot(abs(step.g), abs(step.w) + abs(t.u)))
    return 2 * LOCAL_ERROR * magnitudes


def _compute_expansion_terms(t: Record) -> tuple[Array, Array, Array]:
    return t.before, -2 * t.eta * t.m_dot, t.eta**2 * t.m_dual


def _format_expansion(t: Record) -> str:
    m = "g_k" if is_gradient_direction(t) else "m_k"
    return (
        rf"{format_norm(_UNPROJECTED_OFFSET)} = {format_norm('w_k - u')}"
        rf" - 2 \eta_k \langle {m}, w_k - u \rangle"
        rf" + \eta_k^2 {format_norm(m, 'A_k^{-1}')}"
    )


_UNPROJECTED_OFFSET = r"\tilde{w}_{k+1} - u"
DISTANCE_DECREASE = rf"{format_norm('w_k - u')} - {format_norm('w_{k+1} - u')}"

EXPANSION = Claim(
    "expansion",
    lambda t: (t.unprojected, sum(_compute_expansion_terms(t))),
    _format_expansion,
    symbols=COMMON_SYMBOLS,
    label="1",
    equality=True,
    terms=_compute_expansion_terms,
    rounding=compute_expansion_error,
)
PROJECTION = Claim(
    "projection",
    lambda t: (np.sqrt(t.after), np.sqrt(t.unprojected)),
    rf"{format_norm('w_{k+1} - u', power='')} \leq {format_norm(_UNPROJECTED_OFFSET, power='')}",
    symbols=COMMON_SYMBOLS,
    rests_on=["angle"],
    label="2",
    rounding=compute_distance_error,
    slack=lambda t, gap: np.cumsum((t.unprojected - t.after) / (2 * t.eta)),
)
CONVEXITY = Claim(
    "convexity",
    lambda t: (t.loss - t.loss_at_u, t.g_dot),
    r"f_k(w_k) - f_k(u) \leq \langle g_k, w_k - u \rangle",
    symbols=COMMON_SYMBOLS,
    label="3",
    terms=lambda t: (t.loss, t.loss_at_u),
    rounding=_compute_dot_error,
    slack=lambda t, gap: np.cumsum(gap),
)
MONOTONE = Claim(
    "monotone",
    lambda t: (0, compute_growth(t).value),
    r"0 \leq \lambda_{\min}(A_k / \eta_k - A_{k-1} / \eta_{k-1})",
    symbols=COMMON_SYMBOLS,
    label="4",
    rounding=lambda t: compute_growth(t).error,
    estimate_rounding=False,
)
ONE_STEP = [EXPANSION, PROJECTION, CONVEXITY, MONOTONE]

# Lines 1 to 3, summed over the rounds.
SUM = Claim(
    "sum",
    lambda t: (t.regret, np.cumsum((t.before - t.after) / t.eta) / 2 + t.M / 2),
    rf"R_T \leq \sum_k ({DISTANCE_DECREASE}) / (2 \eta_k)"
    rf" + \sum_k \eta_k {format_norm('g_k', 'A_k^{-1}')} / 2",
    {"m_k = g_k": is_gradient_direction},
    symbols=COMMON_SYMBOLS,
    rests_on=["expansion", "projection", "convexity"],
    label="1–3",
    terms=lambda t: (compute_loss_magnitudes(t), np.cumsum(t.before / t.eta), t.M),
    rounding=lambda t: np.cumsum(compute_expansion_error(t) / t.eta),
)
