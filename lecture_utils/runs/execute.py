"""`run`: validate the arguments, take the steps, and return the result."""

import copy
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lecture_utils import validation
from lecture_utils.domains import Domain
from lecture_utils.optimizers import Optimizer
from lecture_utils.problems import Problem

from . import run_checks
from .backends import is_pure, make_loop
from .config import RunConfig
from .recording import Backend, GuardError, Loop, ignore_float_errors
from .replay import Replay
from .result import Run
from .saved_config import SavedConfig, is_built_in


def run(
    optimizer: Optimizer,
    problem: Problem,
    w0: ArrayLike,
    steps: int,
    *,
    domain: Domain | None = None,
    seed: ArrayLike = 0,
    record_every: int = 1,
    projection: str = "metric",
    compiled: bool = True,
) -> Run:
    """Run an optimizer on a problem, once or as a sweep.

    The optimizer's numeric arguments and `seed` may be arrays. They broadcast as in NumPy, and
    the result gains their shape in front. Members with one seed see the same noise and batches.

    Args:
        w0: The starting point, w_1. A matrix means that the weights are one matrix of that shape.
        steps: The number of steps, T.
        domain: The set to project onto, if any.
        record_every: The start, every `record_every`-th iterate and the last are recorded.
            A result over 2 GiB raises ValueError.
        projection: "metric" projects in the A_k-norm. "euclidean" is the mistake of lecture 2.
        compiled: False uses only NumPy, which gives the same results more slowly.

    Example:
        >>> import lecture_utils as lu
        >>> bowl = lu.Quadratic([[100, 0], [0, 1]])
        >>> sweep = lu.run(lu.SGD(lr=[0.01, 0.019, 0.03]), bowl, w0=[1, 1], steps=200)
        >>> sweep.w.shape
        (3, 201, 2)
        >>> sweep.diverged
        array([False, False,  True])
    """
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"optimizer must be one such as lu.Adam(lr=0.1), not {optimizer!r}")
    if not isinstance(problem, Problem):
        raise ValueError(
            f"problem must be one such as lu.Rosenbrock() or lu.Objective(value, gradient), "
            f"not {problem!r}"
        )
    if not isinstance(domain, Domain | None):
        raise ValueError(f"domain must be a lu.Box, a lu.Ball or None, not {domain!r}")
    w0 = validation.check_array("w0", w0)
    problem = problem.bind_shape(w0.shape)  # This is a copy, as `domain` is below.
    if w0.shape != (problem.dim,):
        w0 = validation.check_vector("w0", w0.ravel() if w0.ndim == 2 else w0, problem.dim)
    steps = validation.check_integer("steps", steps, minimum=0)
    record_every = validation.check_integer("record_every", record_every)
    validation.check_size("seed", seed)
    seed = np.array(seed)
    domain = copy.copy(domain)
    config = RunConfig(optimizer, problem, w0, steps, domain, seed, projection, compiled)
    config.check_arguments()
    run_checks.check_layers(config)
    run_checks.check_memory(config, record_every)
    if run_checks.has_custom_schedule(optimizer) and steps:
        config = replace(
            config, schedule_values=optimizer.compute_schedule(np.arange(1, steps + 1))
        )
    return execute_config(config, record_every)


@ignore_float_errors
def execute_config(config: RunConfig, record_every: int) -> Run:
    """Take all the steps of `config`, which must have been validated."""
    saved = SavedConfig(config)
    is_sweep = config.size > 1
    if is_sweep and not is_built_in(config.problem) and is_pure(saved, "gradient"):
        run_checks.check_batched_gradient(saved.restore())
    loop = make_loop(config, saved)
    if is_sweep and loop.backend is not Backend.STEP:
        run_checks.check_no_iterator(saved)
    try:
        points = loop.record_points(record_every)
    except GuardError as error:
        loop = Loop(config, str(error))
        points = loop.record_points(record_every)
    k = np.minimum(np.arange(len(points)) * record_every, config.steps)
    replay = Replay(saved, loop.backend, k, points)
    result = Run(config, replay, record_every, loop.why_slow)
    if saved.snapshot.has_code:
        if loop.may_mask_errors:
            run_checks.diagnose_overflow(replay)
        if is_sweep and loop.backend is not Backend.STEP:
            run_checks.check_members_independent(config, saved, loop)
    if run_checks.is_user_problem(config.problem) or saved.patches:
        result.store_losses(is_pure=is_pure(saved, "loss"))
    return result
