"""`refute`: search for losses on which a claim is false."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array
from lecture_utils.domains import Domain
from lecture_utils.optimizers import Optimizer
from lecture_utils.problems import LinearLosses
from lecture_utils.runs import Run, ignore_float_errors
from lecture_utils.runs.adversary import LossSearch

from .checking import check_proof
from .claims import Claim
from .ledger import Line
from .record import Chunk, Record
from .starting_points import generate_dense_gradients, generate_sparse_gradients

_TARGET_VIOLATION = 0.05  # The search stops at this violation, relative to the claim's sides.
_MIN_FAILING_SCORE = 1e-12
_UNCHECKED_SCORE = -2.0  # A checked line scores at least -1.


@ignore_float_errors
def refute(
    claim: Claim,
    optimizer: Optimizer,
    domain: Domain,
    w0: ArrayLike,
    steps: int,
    *,
    period: int | None = None,
    bound: float = 1.0,
    generations: int = 100,
    seed: int = 0,
) -> Run | None:
    """Search for bounded linear losses that violate a claim, and return the run on them.

    It starts from uniform random gradients, and then from tiny, growing, shrinking and sparse
    ones. A step at which a side is NaN or infinite does not count as a counterexample.

    If it finds none, it prints a message and returns None. That is no proof: the search tries a
    few thousand sequences of one length. The other arguments are those of `adversary`, and the
    losses are `result.plan.problem.gradients`.

    Example:
        >>> import lecture_utils as lu
        >>> claim = lu.Claim("adaptive", lambda t: (t.regret, np.sqrt(8 * t.g_squared.cumsum())))
        >>> ogd = lu.SGD(lr=2**0.5, schedule="inverse_sqrt")
        >>> found = lu.refute(claim, ogd, lu.Box(-1, 1), w0=[1], steps=20)
        >>> lu.check_proof(found, claims=[claim]).holds
        False
    """
    if not isinstance(claim, Claim):
        raise ValueError(f"claim must be one lu.Claim, not {claim!r}")
    reasons: list[str] = []  # The `Line.reason` of every candidate that was scored.

    def compute_scores(sweep: Run, cycles: Array) -> Array:
        chunks = list(sweep.iter_trajectories())
        records = [
            _build_candidate_record(sweep, chunks, cycles, i) for i in range(sweep.plan.size)
        ]
        lines = [claim.evaluate(record) for record in records]
        reasons.extend(line.reason for line in lines)
        return np.array([_compute_violation_score(line) for line in lines])

    search = LossSearch(compute_scores, optimizer, domain, w0, steps, period, bound, seed)
    for cycle in _find_candidates(search, generations):
        counterexample = search.run_cycle(cycle)
        if _compute_violation_score(check_proof(counterexample, claims=[claim])[claim.name]) > 0:
            return counterexample
    if all(reasons):
        raise ValueError(f"claim {claim.name!r} applies to no run that was tried: it {reasons[0]}")
    print(
        f"No counterexample to {claim.name!r} among {len(reasons):,} sequences of {steps} steps. "
        "That is no proof.",
    )
    return None


def _find_candidates(search: LossSearch, generations: int) -> Iterator[Array]:
    """Yield the best cycle of each stage of the search."""
    yield search.search_cycle(generations, _TARGET_VIOLATION)
    dense = generate_dense_gradients(search.period, search.dim, search.rng)
    best_dense = dense[:, search.evaluate_cycles(dense).argmax()]
    yield best_dense
    sparse = generate_sparse_gradients(search.period, search.dim, search.rng)
    try:
        best_sparse = sparse[:, search.evaluate_cycles(sparse).argmax()]
    except ValueError as error:  # A rule such as g / |g| is undefined at a zero gradient.
        print(f"Sparse gradients were not tried: {error}")
    else:
        yield best_sparse
    # Search again, with each entry bounded by its magnitude in the best dense cycle.
    yield search.search_cycle(max(1, generations // 5), _TARGET_VIOLATION, abs(best_dense))


def _build_candidate_record(sweep: Run, chunks: list[Chunk], cycles: Array, index: int) -> Record:
    """Return the record of the candidate `index`, from the `chunks` of the sweep's replay."""
    losses = LinearLosses(cycles[:, index])
    losses.layers = sweep.plan.problem.layers
    plan = replace(sweep.plan, problem=losses, seed=np.array(0))

    def select_chunks() -> list[Chunk]:
        column = np.s_[:, index : index + 1]
        return [(k, trajectory.select_entries(column)) for k, trajectory in chunks]

    return Record(plan, select_chunks, None)


def _compute_violation_score(line: Line) -> float:
    """Return the line's largest relative violation. It is positive only if the line fails."""
    if line.holds is None:
        return _UNCHECKED_SCORE
    excess = abs(line.lhs - line.rhs) if line.equality else line.lhs - line.rhs
    is_finite = np.isfinite(excess)
    magnitudes = np.maximum.accumulate(np.where(is_finite, abs(line.lhs) + abs(line.rhs), 0))
    relative_excess = np.where(is_finite & (magnitudes > 0), excess / magnitudes, -1)
    is_violated = is_finite & ~line.ok
    if is_violated.any():
        return float(max(relative_excess[is_violated].max(), _MIN_FAILING_SCORE))
    # Score the second half only: many claims are tightest at step 1, where they cannot fail.
    return float(min(relative_excess[len(relative_excess) // 2 :].max(), 0))
