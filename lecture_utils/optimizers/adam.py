"""Adam, and its variants AdamW and AMSGrad."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray

from .adagrad import RMSProp
from .base import Update
from .metric import compute_root, square_gradient


class AdamState(NamedTuple):
    """Adam's moving averages, before bias correction."""

    m: Array  # The average of the gradients.
    G: Array  # The average of their squares.
    weight: ScalarOrArray  # The total weight of the gradients in m: 1 - β₁ᵏ if β₁ is constant.


class Adam(RMSProp):
    """RMSProp with momentum, and with m_k and G_k divided by 1 - β₁ᵏ and 1 - β₂ᵏ.

    Args:
        beta1_decay: β₁ at step k is beta1 · beta1_decay^(k-1). Its correction is 1 - Π β₁,s.
        bias_correction: False omits both corrections, as Reddi, Kale and Kumar do.

    Example:
        >>> import lecture_utils as lu
        >>> lu.run(lu.Adam(lr=0.1), lu.LinearLosses([1000]), [0], steps=2).w[:, 0]
        array([ 0. , -0.1, -0.2])

    Kingma and Ba, Adam: a method for stochastic optimization, arXiv:1412.6980.
    """

    lr: ScalarOrArray = 0.001
    beta1: ScalarOrArray = 0.9
    beta2: ScalarOrArray = 0.999
    bias_correction: bool | str = True
    beta1_decay: ScalarOrArray = 1.0

    def start(self, w: Array) -> Any:
        return AdamState(m=np.zeros_like(w), G=super().start(w), weight=0.0)

    def update(self, state: Any, g: Array, k: int) -> Update:
        state, m_hat, G_hat = self.update_moments(state, g, k)
        return state, m_hat, compute_root(G_hat, self.eps_root, self.eps)

    def update_moments(self, state: AdamState, g: Array, k: int) -> tuple[AdamState, Array, Array]:
        """Return the new state, and the estimates of the gradient's first and second moments."""
        m, G, weight = state
        beta1 = self.beta1 * self.beta1_decay ** (k - 1)
        m = beta1 * m + (1 - beta1) * g
        G = self.beta2 * G + (1 - self.beta2) * square_gradient(g, self.variant)
        weight = beta1 * weight + (1 - beta1)
        state = AdamState(m, G, weight)
        if self.bias_correction:
            return state, m / weight, G / (1 - self.beta2**k)
        return state, m, G


class AdamW(Adam):
    """Adam with decoupled weight decay, which every optimizer here can have, set to 0.01.

    Example:
        >>> import lecture_utils as lu
        >>> lu.run(lu.AdamW(lr=0.1, eps=0), lu.LinearLosses([7]), [10], steps=1).w[:, 0]
        array([10.  ,  9.89])

    Loshchilov and Hutter, Decoupled weight decay regularization, arXiv:1711.05101.
    """

    weight_decay: ScalarOrArray = 0.01


class AMSGradState(NamedTuple):
    """Adam's state, and the running maximum of its second moment."""

    moments: AdamState
    G_max: Array


class AMSGrad(Adam):
    """Adam with a running maximum, entry by entry: A_k = max(A_{k-1}, Adam's A_k).

    Args:
        bias_correction: True corrects and then takes the maximum, as Optax does, so A_k never
            decreases. False is the paper's. "after_max" is PyTorch's, where A_k can decrease.
        variant: "scalar" or "diagonal". There is no full-matrix form.

    Example:
        >>> import lecture_utils as lu
        >>> rule = lu.AMSGrad(lr=1, beta1=0, beta2=0.5, eps=0)
        >>> lu.run(rule, lu.LinearLosses([4, 1]), [0], steps=2).w[:, 0]
        array([ 0.  , -1.  , -1.25])

    Reddi, Kale and Kumar, On the convergence of Adam and beyond, arXiv:1904.09237.
    """

    choices: ClassVar = {
        "variant": ("scalar", "diagonal"),
        "bias_correction": (True, False, "after_max"),
    }

    def start(self, w: Array) -> Any:
        G_max = square_gradient(np.zeros_like(w), self.variant)
        return AMSGradState(super().start(w), G_max)

    def update(self, state: Any, g: Array, k: int) -> Update:
        moments, G_max = state
        moments, m_hat, G_hat = self.update_moments(moments, g, k)
        if self.bias_correction == "after_max":
            _, G, _ = moments
            G_max = np.maximum(G_max, G)
            G_hat = G_max / (1 - self.beta2**k)
        else:
            G_hat = G_max = np.maximum(G_max, G_hat)
        return AMSGradState(moments, G_max), m_hat, compute_root(G_hat, self.eps_root, self.eps)
