"""The optimizers. Each is a few lines of NumPy, written as a user's own rule would be."""

from .adagrad import AdaGrad, RMSProp
from .adam import Adam, AdamState, AdamW, AMSGrad, AMSGradState
from .base import Optimizer
from .descent import SGD, HeavyBall, PreconditionedGD
from .metric import Kronecker, Metric
from .shampoo import Muon, Shampoo, ShampooState

STATE_TYPES = AdamState, AMSGradState, ShampooState  # The named state of every built-in rule.

__all__ = [
    "SGD",
    "STATE_TYPES",
    "AMSGrad",
    "AdaGrad",
    "Adam",
    "AdamW",
    "HeavyBall",
    "Kronecker",
    "Metric",
    "Muon",
    "Optimizer",
    "PreconditionedGD",
    "RMSProp",
    "Shampoo",
]
