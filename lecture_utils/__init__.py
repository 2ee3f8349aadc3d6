"""The mathematics behind six lectures on preconditioning and adaptive gradient methods.

Start with `optimizers/` and `runs/step.py`. The figures are in `lecture_utils.views`.
"""

from . import datasets, proofs
from .domains import Ball, Box
from .optimizers import (
    SGD,
    AdaGrad,
    Adam,
    AdamW,
    AMSGrad,
    HeavyBall,
    Kronecker,
    Muon,
    Optimizer,
    PreconditionedGD,
    RMSProp,
    Shampoo,
)
from .problems import (
    LeastSquares,
    LinearLosses,
    Logistic,
    Network,
    Objective,
    OnlineObjective,
    Problem,
    Quadratic,
    RandomLinearLosses,
    Rosenbrock,
)
from .proofs import Claim, Ledger, Line, Record, check_proof, refute
from .runs import Run, Tuning, adversary, run, tune

__all__ = [
    "SGD",
    "AMSGrad",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Ball",
    "Box",
    "Claim",
    "HeavyBall",
    "Kronecker",
    "LeastSquares",
    "Ledger",
    "Line",
    "LinearLosses",
    "Logistic",
    "Muon",
    "Network",
    "Objective",
    "OnlineObjective",
    "Optimizer",
    "PreconditionedGD",
    "Problem",
    "Quadratic",
    "RMSProp",
    "RandomLinearLosses",
    "Record",
    "Rosenbrock",
    "Run",
    "Shampoo",
    "Tuning",
    "adversary",
    "check_proof",
    "datasets",
    "proofs",
    "refute",
    "run",
    "tune",
]
