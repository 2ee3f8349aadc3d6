"""The best fixed point in hindsight: the u in the domain that minimises Σ f_k(u)."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.domains import Ball, Box, Domain
from lecture_utils.problems import LinearLosses

from .config import CHUNK_FLOAT_COUNT, RunConfig

_CORRECTION_COUNT = 30
_MAX_DENSE_SOLVER_DIM = 200  # SLSQP handles badly scaled features, but uses dense matrices.


def has_best_point(config: RunConfig) -> bool:
    """Return True if the problem is convex and the domain is bounded."""
    is_bounded = config.domain is not None and np.isfinite(config.domain.diameter(config.dim))
    return bool(is_bounded) and config.problem.convex


def find_best_fixed_points(config: RunConfig) -> Array:
    """Return a row for each distinct seed, or one row if the losses do not depend on the seed."""
    problem, domain = config.problem, config.domain
    if domain is None or not has_best_point(config):
        raise ValueError(
            "u is needed, the point to compare with: the best one can be found only for a "
            "convex built-in problem on a bounded domain"
        )
    summaries = _iter_mean_summaries(config)
    if isinstance(problem, LinearLosses):
        return domain.minimize_linear(np.array(list(summaries)))
    # L-BFGS-B stores two vectors for each correction, and about twenty others.
    vector_count = 2 * _CORRECTION_COUNT + 20
    validation.check_memory_limit(vector_count * config.dim, "give u", "the search for u")
    losses = (partial(problem.compute_mean_loss, summary=summary) for summary in summaries)
    return np.array([_minimize_loss(loss, domain, config.w0) for loss in losses])


def _iter_mean_summaries(config: RunConfig) -> Iterator[Array | None]:
    """Yield one seed's summary at a time, since each may have an entry for every row of X."""
    problem = config.problem
    seeds, _ = config.seeds
    first_draws = problem.draw(np.ones((1, 1), int), seeds[:2])
    if first_draws is None:
        yield None
        return
    if first_draws.shape[1] <= 1:  # The draws do not depend on the seed.
        seeds = seeds[:1]
    for seed in seeds[:, None]:
        total = 0 * problem.summarize_draws(first_draws[:, 0])
        for k in config.iter_chunks(CHUNK_FLOAT_COUNT // first_draws[:, 0].size):
            draws = problem.draw(k[:, None], seed)
            assert draws is not None
            total = total + problem.summarize_draws(draws[:, 0])
        yield total / max(1, config.steps)


def _minimize_loss(
    loss: Callable[[Array], tuple[float, Array]], domain: Domain, w0: Array
) -> Array:
    """Return the minimizer over `domain` of `loss`, which returns a value and a gradient."""
    from scipy.optimize import Bounds, minimize

    scale = np.linalg.norm(loss(w0)[1]) * domain.diameter(len(w0))
    if scale == 0:
        return w0
    if isinstance(domain, Ball):
        # A ball is the projection of a sphere with one more dimension. The sphere is parametrized
        # as z/‖z‖, which needs no constraint.
        start = np.append(np.zeros(len(w0)), 1)
        bounds = None

        def map_to_domain(z: Array) -> Array:
            return np.asarray(domain.radius * z[:-1] / np.linalg.norm(z))

        def apply_chain_rule(g: Array, z: Array) -> Array:
            g = np.append(g, 0) * domain.radius / np.linalg.norm(z)
            return np.asarray(g - z * (g @ z) / (z @ z))

    else:
        assert isinstance(domain, Box)
        start = w0
        bounds = Bounds(domain.lo, domain.hi)

        def map_to_domain(z: Array) -> Array:
            return z

        def apply_chain_rule(g: Array, z: Array) -> Array:
            return g

    def compute_scaled_loss(z: Array) -> tuple[float, Array]:
        value, g = loss(map_to_domain(z))
        return value / scale, apply_chain_rule(g, z) / scale

    solve = partial(minimize, compute_scaled_loss, jac=True, bounds=bounds)
    options = {"ftol": 0, "gtol": 1e-14, "maxcor": _CORRECTION_COUNT, "maxiter": 2000}
    best = solve(start, method="L-BFGS-B", options=options)
    if len(w0) <= _MAX_DENSE_SOLVER_DIM:
        refined = solve(best.x, method="SLSQP", options={"ftol": 1e-30, "maxiter": 1000})
        if refined.fun < best.fun:
            best = refined
    return domain.project(map_to_domain(best.x))
