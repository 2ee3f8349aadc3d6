"""Gradient descent: plain, with momentum, and with a fixed preconditioner."""

from typing import Any

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray

from .base import Optimizer, Update
from .metric import Metric


class SGD(Optimizer):
    """Gradient descent, whether exact, stochastic or online: w ← w - η_k g_k.

    Example:
        >>> import lecture_utils as lu
        >>> lu.run(lu.SGD(lr=0.5), lu.Quadratic([[1]]), [1], steps=2).w[:, 0]
        array([1.  , 0.5 , 0.25])
    """

    def update(self, state: Any, g: Array, k: int) -> Update:
        return state, g, 1


class HeavyBall(Optimizer):
    """Momentum in averaged form: m ← β₁ m + (1 - β₁) g_k, then w ← w - η_k m.

    PyTorch, Optax and Keras omit the factor 1 - β₁, so their step size is (1 - β₁) `lr`.

    Example:
        >>> import lecture_utils as lu
        >>> lu.run(lu.HeavyBall(lr=1, beta1=0.5), lu.LinearLosses([1]), [0], steps=2).w[:, 0]
        array([ 0.  , -0.5 , -1.25])
    """

    beta1: ScalarOrArray = 0.9

    def update(self, m: Array, g: Array, k: int) -> Update:
        m = self.beta1 * m + (1 - self.beta1) * g
        return m, m, 1


class PreconditionedGD(Optimizer):
    """Gradient descent with a fixed preconditioner: w ← w - η_k P g_k, so A_k = P⁻¹.

    Args:
        P: A symmetric positive definite matrix, or a positive vector for a diagonal one.

    Example:
        >>> import lecture_utils as lu
        >>> newton = lu.PreconditionedGD(lr=1, P=[1 / 4, 1])
        >>> lu.run(newton, lu.Quadratic([[4, 0], [0, 1]]), [1, 1], steps=1).w[-1]
        array([0., 0.])
    """

    P: Array

    def update(self, state: Any, g: Array, k: int) -> Update:
        if len(self.P) != len(g):
            raise ValueError(f"P must have {len(g)} rows, like w0, not {len(self.P)}")
        return state, g, self._inverse  # type: ignore[attr-defined]

    def __post_init__(self) -> None:
        super().__post_init__()
        P = validation.check_symmetric("P", self.P)
        values, vectors = (P, None) if P.ndim == 1 else np.linalg.eigh(P)
        smallest = values.min()
        if smallest <= 0:
            raise ValueError(f"P must be positive definite, but has the eigenvalue {smallest:g}")
        vars(self).update(P=P, _inverse=Metric(1 / values, vectors))
