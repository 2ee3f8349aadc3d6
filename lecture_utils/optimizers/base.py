"""The base class of the optimizers: hyperparameters and an update rule."""

from collections.abc import Callable
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray

from .hyperparameters import Hyperparameters

type Update = tuple[Any, Array, Any]  # The new state, m_k and A_k.


class Optimizer(Hyperparameters):
    """The base class of every rule. Subclass it to write your own.

    Declare hyperparameters with a type and a default, then write `start` and `update` for one
    run. `run` does the rest: w_{k+1} is the A_k-norm projection of
    (1 - η_k λ) w_k - η_k A_k⁻¹ m_k.

    Args:
        lr: The learning rate η. Like any numeric hyperparameter, it may be an array to sweep over.
        schedule: "constant", "inverse_sqrt" for η/√k, or a function of k = 1, 2, ... whose
            value multiplies `lr`.
        weight_decay: The weight decay λ. It is decoupled in every rule here: it shrinks w_k and
            never enters the gradient. In PyTorch's Adam, RMSprop and Adagrad, the argument of the
            same name is by default an L2 penalty, which adds λ w_k to the gradient.

    Attributes:
        by_layer: Set this to True in a subclass, and `start` and `update` are called for each of
            the problem's weight matrices in turn, each with a state of its own.

    Example:
        >>> import lecture_utils as lu
        >>> class Adamax(lu.Optimizer):
        ...     beta2: float = 0.5
        ...
        ...     def update(self, state, g, k):
        ...         A = np.maximum(self.beta2 * state, abs(g))
        ...         return A, g, A
        >>> lu.run(Adamax(lr=1), lu.LinearLosses([4, 1]), [0], steps=2).w[:, 0]
        array([ 0. , -1. , -1.5])
    """

    lr: ScalarOrArray = field(default=0.01, kw_only=False)
    schedule: str | Callable[[int], float] = "constant"
    weight_decay: ScalarOrArray = 0.0

    by_layer: ClassVar[bool] = False

    def start(self, w: Array) -> Any:
        """Return the state before the first step. By default it is zeros, shaped like `w`."""
        return np.zeros_like(w)

    def update(self, state: Any, g: Array, k: int, /) -> Update:
        """Return the new state, m_k and A_k: a number, a vector (a diagonal) or a matrix.

        A rule that also names the arguments `w` or `eta` is given w_k or η_k. For a layer, A_k is
        a number, an array shaped like the layer (a diagonal) or a `Kronecker`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define update(self, state, g, k)")

    def compute_schedule(self, k: Array) -> Array:
        """Return η_k / lr for the steps `k`."""
        if self.schedule == "constant":
            return np.ones(len(k))
        if callable(self.schedule):
            values = [self.schedule(step) for step in k.tolist()]
            rates = validation.check_array("schedule(k)", values)
            if rates.ndim != 1 or rates.min() < 0:
                raise ValueError("schedule(k) must return one number, at least 0, for every k")
            return rates
        return np.asarray(1 / np.sqrt(k))

    def __post_init__(self) -> None:
        if not callable(self.schedule) and str(self.schedule) not in ("constant", "inverse_sqrt"):
            raise ValueError(
                "schedule must be 'constant', 'inverse_sqrt' or a function of k, "
                f"not {self.schedule!r}"
            )
        super().__post_init__()
