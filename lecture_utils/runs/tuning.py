"""Grid search for an optimizer's step size, by the median loss over several seeds."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.domains import Domain
from lecture_utils.optimizers import Optimizer
from lecture_utils.problems import Problem

from .execute import run
from .hindsight import has_best_point
from .recording import ignore_float_errors
from .result import Run

_FLOATS_PER_SEED = 16  # The size of the Python objects that `tune` creates for each seed.


@dataclass(frozen=True, eq=False)
class Tuning:
    """The result of `tune`.

    Attributes:
        lrs: The step sizes that were tried.
        losses: The score of each run, shaped (step sizes, seeds). It is inf where one diverged.
    """

    optimizer: Optimizer
    lrs: Array
    losses: Array

    def __post_init__(self) -> None:
        # argmin would pick a NaN.
        object.__setattr__(self, "losses", np.where(np.isfinite(self.losses), self.losses, np.inf))

    @property
    def index(self) -> int:
        """The index of the step size with the lowest median final loss, which must be finite."""
        self._check_finite_median()
        return int(np.median(self.losses, axis=1).argmin())

    @property
    def best(self) -> Optimizer:
        """The optimizer at that step size."""
        return self.optimizer.replace(lr=self.lrs[self.index])

    @property
    def spread(self) -> Array:
        """The lowest, the median and the highest final loss over the seeds, at that step size."""
        losses = self.losses[np.median(self.losses, axis=1).argmin()]
        return np.array([losses.min(), np.median(losses), losses.max()])

    @property
    def bracketed(self) -> bool:
        """Whether both a smaller and a larger step size were tried. If not, widen the range."""
        return bool(np.min(self.lrs) < self.lrs[self.index] < np.max(self.lrs))

    def _check_finite_median(self) -> None:
        if np.isinf(np.median(self.losses, axis=1)).all():
            raise ValueError(
                f"lrs must hold a step size with a finite median loss, but at each one from "
                f"{np.min(self.lrs):g} to {np.max(self.lrs):g} at least half of the runs diverged "
                "or ended with a loss that is not finite. Try smaller step sizes"
            )


def tune(
    optimizer: Optimizer,
    problem: Problem,
    w0: ArrayLike,
    steps: int,
    lrs: ArrayLike,
    *,
    seeds: ArrayLike = (0, 1, 2),
    domain: Domain | None = None,
    held_out: Problem | None = None,
) -> Tuning:
    """Run every step size in `lrs` with every seed, and compare the final losses.

    On an online problem, whose last loss is not representative, the runs are compared by
    their regret: against the best fixed point if that can be found, and otherwise against `w0`.

    Args:
        seeds: The seeds, or how many to use.
        held_out: A loss to score the last iterates with, such as `problem.on(X_test, y_test)`.

    Raises:
        ValueError: If at every step size at least half of the runs diverge.

    Example:
        >>> import lecture_utils as lu
        >>> lu.tune(lu.SGD(), lu.Quadratic([[4]]), [1], steps=3, lrs=[0.1, 0.25, 1]).best
        SGD(lr=0.25, schedule='constant', weight_decay=0.0)
    """
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"optimizer must be one such as lu.Adam(), not {optimizer!r}")
    lrs = np.sort(validation.check_vector("lrs", lrs, None))
    validation.check_non_negative("the smallest of lrs", float(lrs[0]))
    steps = validation.check_integer("steps", steps)
    rule = optimizer.replace(lr=lrs)
    if set(rule.get_swept_params()) != {"lr"}:
        raise ValueError("optimizer must be a single rule, not a sweep")
    if not isinstance(held_out, Problem | None):
        raise ValueError(f"held_out must be a problem, such as problem.on(X, y), not {held_out!r}")
    if held_out is not None:
        dim = validation.check_array("w0", w0).size
        if held_out.dim not in (None, dim):
            raise ValueError(f"held_out must have {dim} coordinates, as w0 has, not {held_out.dim}")
    losses = []
    # Members that share a seed share their minibatches, which is faster.
    for seed in _check_seeds(seeds, len(lrs)):
        result = run(rule, problem, w0, steps, domain=domain, seed=seed, record_every=steps)
        losses.append(np.where(result.diverged, np.inf, _compute_scores(result, held_out)))
    tuning = Tuning(optimizer, lrs, np.column_stack(losses))
    tuning._check_finite_median()
    return tuning


def _check_seeds(seeds: ArrayLike, lr_count: int) -> Array:
    """Return `seeds`, which is a count or a sequence, as a vector of integers."""
    if not validation.get_shape(seeds):
        seeds = range(validation.check_integer("seeds", seeds))
    seed_count = math.prod(validation.get_shape(seeds))
    validation.check_memory_limit(
        seed_count * (lr_count + _FLOATS_PER_SEED), "use fewer seeds or lrs"
    )
    array = np.ravel(seeds)
    if not array.size or array.dtype.kind not in "iu" or array.min() < 0:
        raise ValueError(f"seeds must hold one or more integers, each at least 0, not {array}")
    return array


@ignore_float_errors
def _compute_scores(result: Run, held_out: Problem | None) -> Array:
    """Return the score of each member of `result`, as `tune` defines it."""
    config = result.plan
    if held_out is not None:
        return np.asarray(held_out.value(result.w[:, -1]))
    if not config.problem.online:
        return result.loss[:, -1]
    return result.regret(None if has_best_point(config) else config.w0)[:, -1]
