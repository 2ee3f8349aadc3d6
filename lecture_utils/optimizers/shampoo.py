"""Shampoo and Muon, which treat each layer's weights as a matrix."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray

from .base import Optimizer, Update
from .metric import Kronecker, compute_power


class ShampooState(NamedTuple):
    """Shampoo's state for one layer. Each sum starts as the number 0."""

    m: Array  # The momentum.
    rows: ScalarOrArray  # Σ g gᵀ
    columns: ScalarOrArray  # Σ gᵀg


class Shampoo(Optimizer):
    """AdaGrad with one small matrix for a layer's rows, and another for its columns.

    With rows = Σ g gᵀ and columns = Σ gᵀg, it steps along rows^(-¼) m_k columns^(-¼). Inverses
    are taken on the range. On a built-in problem with no matrices, the weights are one column.

    Args:
        variant: "one_sided" steps along rows^(-½) m_k.
        beta1: The momentum, which enters the step but not the two sums.
        eps_root: Added to each eigenvalue of the sums.

    Example:
        >>> import lecture_utils as lu
        >>> lu.run(lu.Shampoo(lr=1), lu.LinearLosses([[[3, 0], [0, 4]]]), np.zeros((2, 2)), 1).w[-1]
        array([-1.,  0.,  0., -1.])

    Gupta, Koren and Singer, arXiv:1802.09568. One-sided: Xie and others, arXiv:2503.10537.
    """

    variant: str = "two_sided"
    beta1: ScalarOrArray = 0.0
    eps_root: ScalarOrArray = 0.0

    choices: ClassVar = {"variant": ("two_sided", "one_sided")}
    by_layer = True

    def start(self, w: Array) -> Any:
        return ShampooState(m=np.zeros_like(w), rows=0.0, columns=0.0)

    def update(self, state: Any, g: Array, k: int) -> Update:
        m, rows, columns = state
        m = self.beta1 * m + (1 - self.beta1) * g
        rows = rows + g @ g.T
        if self.variant == "one_sided":
            A = Kronecker(left=compute_power(rows, 1 / 2, self.eps_root))
        else:
            columns = columns + g.T @ g
            left = compute_power(rows, 1 / 4, self.eps_root)
            right = compute_power(columns, 1 / 4, self.eps_root)
            A = Kronecker(left, right)
        return ShampooState(m, rows, columns), m, A


class Muon(Optimizer):
    """Momentum whose singular values are all set to about 1. It has no factor for a layer's shape.

    Args:
        nesterov: Whether to use β₁ m_k + (1 - β₁) g_k in place of m_k.
        ns_steps: The number of Newton–Schulz steps. None gives the exact factor U Vᵀ, as the
            step of A_k = (m mᵀ)^½. Singular values under 3e-7 of the largest then count as 0.

    Example:
        >>> import lecture_utils as lu
        >>> rule = lu.Muon(lr=1, ns_steps=None)
        >>> lu.run(rule, lu.LinearLosses([[[3, 0], [0, 4]]]), np.zeros((2, 2)), 1).w[-1]
        array([-1.,  0.,  0., -1.])

    Jordan and others, Muon: an optimizer for hidden layers in neural networks, 2024.
    """

    beta1: ScalarOrArray = 0.95
    nesterov: bool = True
    ns_steps: int | None = 5

    choices: ClassVar = {"nesterov": (True, False)}
    by_layer = True

    def update(self, m: Array, g: Array, k: int) -> Update:
        m = self.beta1 * m + (1 - self.beta1) * g
        direction = self.beta1 * m + (1 - self.beta1) * g if self.nesterov else m
        if self.ns_steps is not None:
            return m, apply_newton_schulz(direction, self.ns_steps), 1
        if len(g) > len(g.T):  # Either side gives the same step, and the smaller is faster.
            return m, direction, Kronecker(right=compute_power(direction.T @ direction, 1 / 2))
        return m, direction, Kronecker(left=compute_power(direction @ direction.T, 1 / 2))

    def __post_init__(self) -> None:
        super().__post_init__()
        for steps in () if self.ns_steps is None else np.ravel(self.ns_steps):
            validation.check_integer("ns_steps", steps.item(), minimum=0)


def apply_newton_schulz(matrix: Array, steps: int) -> Array:
    """Return a matrix with the same singular vectors, and singular values near 1."""
    if len(matrix) > len(matrix.T):  # X Xᵀ is smaller for the transpose.
        return apply_newton_schulz(matrix.T, steps).T
    X: Array = matrix / (np.sqrt(np.sum(matrix * matrix)) + 1e-7)
    for _ in range(steps):
        S = X @ X.T
        X = 3.4445 * X + (-4.7750 * S + 2.0315 * S @ S) @ X
    return X
