"""The course's proofs, each a list of claims that `check_proof` evaluates on a run.

- Lecture 1: `GRADIENT_DESCENT`.
- Lecture 2: `ADAGRAD`, `ADAGRAD_IN_FULL` with the intermediate steps, and `ONLINE_TO_BATCH`.
- Lecture 3: `BIAS_CORRECTION`.
- Lecture 4: `COUNTEREXAMPLE`.
- Lecture 5: `ANY_RULE`, `AMSGRAD` and `MOMENTUM`.
- Lecture 6: `ONE_SIDED_SHAMPOO` and `SHAMPOO`.
"""

from .adagrad import ADAGRAD, ADAGRAD_IN_FULL, ONLINE_TO_BATCH
from .amsgrad import AMSGRAD, MOMENTUM
from .bias_correction import BIAS_CORRECTION
from .checking import ANY_RULE, check_proof
from .claims import Claim
from .counterexample import COUNTEREXAMPLE
from .descent import GRADIENT_DESCENT
from .ledger import Ledger, Line
from .record import Record
from .refuting import refute
from .shampoo import ONE_SIDED_SHAMPOO, SHAMPOO

__all__ = [
    "ADAGRAD",
    "ADAGRAD_IN_FULL",
    "AMSGRAD",
    "ANY_RULE",
    "BIAS_CORRECTION",
    "COUNTEREXAMPLE",
    "GRADIENT_DESCENT",
    "MOMENTUM",
    "ONE_SIDED_SHAMPOO",
    "ONLINE_TO_BATCH",
    "SHAMPOO",
    "Claim",
    "Ledger",
    "Line",
    "Record",
    "check_proof",
    "refute",
]
