"""The losses f_k that an optimizer minimizes."""

from .base import Problem
from .linear_models import LeastSquares, Logistic
from .network import Network
from .objectives import Objective, OnlineObjective
from .toy import LinearLosses, Quadratic, RandomLinearLosses, Rosenbrock

__all__ = [
    "LeastSquares",
    "LinearLosses",
    "Logistic",
    "Network",
    "Objective",
    "OnlineObjective",
    "Problem",
    "Quadratic",
    "RandomLinearLosses",
    "Rosenbrock",
]
