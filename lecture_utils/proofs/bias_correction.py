"""Lecture 3: the corrected average is a weighted mean of the squared gradients."""

import numpy as np

from lecture_utils.array_types import Array
from lecture_utils.optimizers import RMSProp

from .claims import Claim, add_conditions
from .record import Record
from .symbols import BIAS_CORRECTION_SYMBOLS


def _compute_weighted_sum(t: Record, inputs: Array) -> Array:
    """Return the sum over s ≤ k of (1 - β₂) β₂^(k-s) times input s, for each k."""
    from scipy.signal import lfilter

    return np.asarray(lfilter([1 - t.rule.beta2], [1, -t.rule.beta2], inputs, axis=0))


def _compute_second_moment(t: Record) -> Array:
    """Return the estimate of g² that the run used, without its ε."""
    return np.asarray((t.A - t.rule.eps) ** 2 - t.rule.eps_root)


def _compute_total_weight(t: Record) -> Array:
    return np.asarray(1 - t.rule.beta2 ** t.k[:, None])


_WEIGHTS = r"\sum_s (1 - \beta_2) \beta_2^{k-s}"

BIAS_CORRECTION = add_conditions(
    {
        "RMSProp, Adam or AMSGrad": lambda t: isinstance(t.rule, RMSProp),
        "a diagonal A": lambda t: t.form == "diagonal",
    },
    [
        Claim(
            "weights",
            lambda t: (_compute_weighted_sum(t, np.ones(len(t.k))), _compute_total_weight(t)),
            rf"{_WEIGHTS} = 1 - \beta_2^k",
            symbols=BIAS_CORRECTION_SYMBOLS,
            equality=True,
            terms=lambda t: [1],
        ),
        Claim(
            "corrected",
            lambda t: (
                _compute_second_moment(t),
                _compute_weighted_sum(t, t.g**2) / _compute_total_weight(t),
            ),
            rf"\hat{{G}}_k = {_WEIGHTS} g_s^2 / (1 - \beta_2^k)",
            symbols=BIAS_CORRECTION_SYMBOLS,
            equality=True,
        ),
        Claim(
            "not_too_low",
            lambda t: (np.minimum.accumulate(t.g**2), _compute_second_moment(t)),
            r"\min_{s \leq k} g_s^2 \leq \hat{G}_k",
            symbols=BIAS_CORRECTION_SYMBOLS,
            rests_on=["weights", "corrected"],
        ),
        Claim(
            "not_too_high",
            lambda t: (_compute_second_moment(t), np.maximum.accumulate(t.g**2)),
            r"\hat{G}_k \leq \max_{s \leq k} g_s^2",
            symbols=BIAS_CORRECTION_SYMBOLS,
            rests_on=["weights", "corrected"],
        ),
    ],
)
