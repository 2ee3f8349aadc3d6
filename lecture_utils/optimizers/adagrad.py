"""AdaGrad, which sums the squared gradients, and RMSProp, which averages them."""

from typing import ClassVar

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray

from .base import Optimizer, Update
from .metric import compute_root, square_gradient

VARIANTS = "scalar", "diagonal", "full"


class AdaGrad(Optimizer):
    """AdaGrad: G_k = G_{k-1} + Q(g_k) and A_k = (G_k + eps_root)^½ + eps.

    Args:
        variant: Q(g) is ‖g‖² for "scalar", Diag(g²) for "diagonal" and g gᵀ for "full".
        eps: Added outside the root. Where A_k is zero the step is zero.
        eps_root: Added inside the root.

    Example:
        >>> import lecture_utils as lu
        >>> lu.run(lu.AdaGrad(lr=1, eps=0), lu.LinearLosses([3, 4]), [0], steps=2).w[:, 0]
        array([ 0. , -1. , -1.8])

    Duchi, Hazan and Singer, Adaptive subgradient methods for online learning and stochastic
    optimization, JMLR 12, 2011.
    """

    variant: str = "diagonal"
    eps: ScalarOrArray = 1e-10
    eps_root: ScalarOrArray = 0.0

    choices: ClassVar = {"variant": VARIANTS}

    def start(self, w: Array) -> Array:
        return square_gradient(np.zeros_like(w), self.variant)

    def update(self, G: Array, g: Array, k: int) -> Update:
        G = G + square_gradient(g, self.variant)
        return G, g, compute_root(G, self.eps_root, self.eps)


class RMSProp(Optimizer):
    """AdaGrad with an exponential moving average: G_k = β₂ G_{k-1} + (1 - β₂) Q(g_k).

    Args:
        bias_correction: Whether to divide G_k by 1 - β₂ᵏ.
        variant, eps, eps_root: As for `AdaGrad`.

    Example:
        >>> import lecture_utils as lu
        >>> rule = lu.RMSProp(lr=1, beta2=0.75, eps=0)
        >>> lu.run(rule, lu.LinearLosses([5]), [0], steps=1).w[:, 0]
        array([ 0., -2.])
    """

    beta2: ScalarOrArray = 0.99
    eps: ScalarOrArray = 1e-8
    eps_root: ScalarOrArray = 0.0
    bias_correction: bool | str = False
    variant: str = "diagonal"

    choices: ClassVar = {"variant": VARIANTS, "bias_correction": (True, False)}

    def start(self, w: Array) -> Array:
        return square_gradient(np.zeros_like(w), self.variant)

    def update(self, G: Array, g: Array, k: int) -> Update:
        G = self.beta2 * G + (1 - self.beta2) * square_gradient(g, self.variant)
        G_hat = G / (1 - self.beta2**k) if self.bias_correction else G
        return G, g, compute_root(G_hat, self.eps_root, self.eps)
