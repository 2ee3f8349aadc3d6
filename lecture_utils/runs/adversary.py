"""Search for the linear losses on which an optimizer does worst."""

from collections.abc import Callable
from functools import partial
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.domains import Domain
from lecture_utils.optimizers import Optimizer
from lecture_utils.problems import LinearLosses

from .execute import run
from .result import Run

_POPULATION_SIZE = 128
_MAX_VARIABLE_COUNT = 2000


def adversary(
    optimizer: Optimizer,
    domain: Domain,
    w0: ArrayLike,
    steps: int,
    *,
    period: int | None = None,
    bound: float = 1.0,
    generations: int = 300,
    seed: int = 0,
) -> Run:
    """Search for bounded linear losses that maximise the regret, and return the run on them.

    The search is SciPy's differential evolution, with each generation run as one sweep. It uses
    only the optimizer's regret, so the result is a lower bound on the worst case.
    The losses are `result.plan.problem.gradients`.

    Args:
        w0: The start. If it is a matrix, so is each gradient.
        period: Search among cycles of this length. By default every round is chosen freely.
            At most 2,000 numbers (period × d) can be searched; up to about 40 work well.
        bound: Each entry of each gradient lies in [-bound, bound].
        generations: The number of generations. Each runs the optimizer 128 times.
        seed: The seed of the search.

    Example:
        >>> import lecture_utils as lu
        >>> worst = lu.adversary(lu.SGD(lr=0.01), lu.Box(-1, 1), w0=[1], steps=3)
        >>> worst.plan.problem.gradients.round(2).tolist()
        [[1.0], [1.0], [1.0]]
    """

    def compute_regrets(sweep: Run, cycles: Array) -> Array:
        g = cycles[np.arange(sweep.plan.steps) % len(cycles)]
        gradient_sum = g.sum(axis=0)
        incurred_loss = np.einsum("kni,nki->n", g, sweep.w[:, :-1])
        return np.asarray(
            incurred_loss - np.vecdot(gradient_sum, domain.minimize_linear(gradient_sum))
        )

    search = LossSearch(compute_regrets, optimizer, domain, w0, steps, period, bound, seed)
    return search.run_cycle(search.search_cycle(generations))


class LossSearch:
    """A search for the cycle of linear losses with the highest score.

    Cycles are in units of `bound`, so their entries lie in [-1, 1].

    Args:
        score: A function from a sweep, and its cycles of gradients shaped (round, member, d), to
            a score for each member.
    """

    def __init__(
        self,
        score: Callable[[Run, Array], Array],
        optimizer: Optimizer,
        domain: Domain,
        w0: ArrayLike,
        steps: int,
        period: int | None,
        bound: float,
        seed: int,
    ) -> None:
        steps = validation.check_integer("steps", steps)
        self.period = steps
        if period is not None:
            self.period = min(validation.check_integer("period", period), steps)
        is_matrix = np.ndim(w0) == 2
        self._shape = np.shape(w0) if is_matrix else (np.size(w0),)
        w0 = validation.check_vector("w0", np.ravel(w0) if is_matrix else w0, None)
        self.dim = len(w0)
        if not isinstance(domain, Domain) or np.isinf(domain.diameter(self.dim)):
            raise ValueError(f"domain must be a bounded lu.Box or a lu.Ball, not {domain!r}")
        if run(optimizer, LinearLosses([w0]), w0, 0, domain=domain).plan.shape:
            raise ValueError("optimizer must be a single rule, not a sweep")
        variable_count = self.period * self.dim
        if variable_count > _MAX_VARIABLE_COUNT:
            raise ValueError(
                f"period × d must be at most {_MAX_VARIABLE_COUNT:,}, not {variable_count:,}"
            )
        validation.check_memory_limit(
            3 * _POPULATION_SIZE * steps * self.dim, "search over fewer steps"
        )
        self._score = score
        self._bound = validation.check_non_negative("bound", bound)
        self._run = partial(run, optimizer, w0=w0, steps=steps, domain=domain)
        self.rng = np.random.default_rng(validation.check_integer("seed", seed, minimum=0))

    def evaluate_cycles(self, cycles: Array) -> Array:
        """Return the score of each of the cycles, which are shaped (round, candidate, d)."""
        scores = []
        for start in range(0, cycles.shape[1], _POPULATION_SIZE):
            batch = cycles[:, start : start + _POPULATION_SIZE]
            losses = _CandidateLosses(self._bound * batch, self._shape)
            sweep = self._run(losses, seed=np.arange(losses.cycles.shape[1]))
            scores.append(self._score(sweep, losses.cycles))
        return np.asarray(np.nan_to_num(np.concatenate(scores), nan=-np.finfo(float).max))

    def search_cycle(
        self, generations: int, target: float = np.inf, envelope: ScalarOrArray = 1
    ) -> Array:
        """Return the best cycle that differential evolution finds, shaped (round, d).

        Args:
            target: A score at which to stop.
            envelope: The largest magnitude of each entry of the cycle.
        """
        from scipy.optimize import differential_evolution

        def decode_cycles(x: Array) -> Array:
            # Worst cases tend to lie on the bound, so the search range exceeds it and is clipped.
            cycles = np.clip(x, -1, 1).reshape(self.period, self.dim, -1)
            return np.asarray((cycles * np.expand_dims(envelope, -1)).swapaxes(1, 2))

        variable_count = self.period * self.dim
        try:
            solution = differential_evolution(
                lambda x: -self.evaluate_cycles(decode_cycles(x)),
                [(-1.5, 1.5)] * variable_count,
                init=self.rng.uniform(-1.5, 1.5, (_POPULATION_SIZE, variable_count)),
                maxiter=validation.check_integer("generations", generations),
                strategy="best1exp",  # Its crossover swaps blocks of consecutive rounds.
                mutation=(0.3, 1),
                recombination=0.85,
                tol=1e-6,
                callback=lambda intermediate_result: -intermediate_result.fun >= target,
                polish=False,
                vectorized=True,
                updating="deferred",
                rng=self.rng,
            )
        except RuntimeError as error:  # SciPy wraps a ValueError from the rule or the score.
            raise error.__cause__ or error from None
        return decode_cycles(solution.x)[:, 0]

    def run_cycle(self, cycle: Array) -> Run:
        """Return the run on one cycle, which is shaped (round, d)."""
        return self._run(LinearLosses(self._bound * cycle.reshape(self.period, *self._shape)))


class _CandidateLosses(LinearLosses):
    """Cycles of linear losses, shaped (round, candidate, d). The seed is the candidate's index."""

    def __init__(self, cycles: Array, shape: tuple[int, ...]) -> None:
        super().__init__(cycles[:, 0].reshape(-1, *shape))
        self.cycles = np.ascontiguousarray(cycles)

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array:
        period, candidate_count, d = self.cycles.shape
        rows = (k - 1) % period * candidate_count + seed
        return np.asarray(self.cycles.reshape(-1, d).take(rows, axis=0))
