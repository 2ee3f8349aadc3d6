"""The checks that `run` makes before and after the loop. Each raises ValueError if it fails."""

import io
from collections.abc import Iterator

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array
from lecture_utils.optimizers import Muon, Optimizer, Shampoo
from lecture_utils.problems import Objective, Problem

from .backends import make_loop
from .config import RunConfig, count_records
from .recording import Backend, Loop
from .replay import Replay, is_close
from .saved_config import SavedConfig, is_built_in

_MAX_DIAGNOSED_MEMBER_COUNT = 4
_DIAGNOSIS_CHUNK_LENGTH = 16
_EXTERNAL_STATE_MESSAGE = (
    "{} keeps state outside `state`, in {}, so the members of a sweep would affect one another. "
    "Return what changes from step to step in the state of `update`, draw random numbers from "
    "np.random.default_rng([seed, k]), or make one run at a time"
)


def is_user_problem(problem: Problem) -> bool:
    """Return True if user code computes the loss of `problem`."""
    return isinstance(problem, Objective) or not is_built_in(problem)


def has_custom_schedule(rule: Optimizer) -> bool:
    """Return True if user code computes the schedule of `rule`."""
    return callable(rule.schedule) or type(rule).compute_schedule is not Optimizer.compute_schedule


def check_layers(config: RunConfig) -> None:
    """Check that a user's problem declares its layers if the rule is applied by layer."""
    is_undeclared = is_user_problem(config.problem) and not config.problem.layers
    if config.optimizer.by_layer and is_undeclared and config.dim > 1:
        raise ValueError(
            f"{type(config.optimizer).__name__} steps on matrices, but the problem does not say "
            f"which matrices its {config.dim} weights are. Give w0 as a matrix, or declare their "
            "shapes: lu.Objective(value, gradient, layers=[(m, n), ...]), or `layers = [(m, n), "
            f"...]` in a Problem. For one column, that is layers=[({config.dim}, 1)]"
        )


def check_memory(config: RunConfig, record_every: int) -> None:
    """Check the estimated sizes of the records, the state and the schedule against the limit."""
    rule = config.optimizer
    record_floats = config.size * count_records(config.steps, record_every) * (config.dim + 1)
    validation.check_memory_limit(record_floats, "raise record_every, or make the sweep smaller")
    # The orders of the square matrices that a built-in rule stores or decomposes.
    orders = [config.dim] if getattr(rule, "variant", "") == "full" else []
    for row_count, column_count in config.problem.layers or [(config.dim, 1)]:
        if isinstance(rule, Shampoo):
            orders += [row_count] if rule.variant == "one_sided" else [row_count, column_count]
        elif isinstance(rule, Muon):
            orders.append(min(row_count, column_count))
    config.check_state_size(30 + 8 * config.dim + 6 * sum(order**2 for order in orders))
    if has_custom_schedule(rule):
        validation.check_memory_limit(5 * config.steps, "take fewer steps", "the schedule")


def check_batched_gradient(config: RunConfig) -> None:
    """Check that the gradient at one point of a stack does not depend on another point."""
    draws = config.sample_draws(np.array([1]))
    draw = None if draws is None else draws[0, 0]
    w0 = config.w0
    try:
        first = np.array(config.problem.gradient(np.array([w0, w0]), draw))
        second = np.array(config.problem.gradient(np.array([w0, 2 * w0 + 1]), draw))
    except Exception:  # The loss may be undefined at the second point.
        return
    if first.ndim == 2 and not np.allclose(first[0], second[0], rtol=1e-9, atol=0, equal_nan=True):
        raise ValueError(
            f"{type(config.problem).__name__}.gradient must treat each point of a stack "
            "independently. Reduce over axis=-1 only, or use lu.Objective, whose functions get one "
            "point"
        )


def check_no_iterator(saved: SavedConfig) -> None:
    """Check that the code refers to no iterator, which the members of a sweep would share."""
    for value in saved.snapshot.references:
        if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            raise ValueError(_EXTERNAL_STATE_MESSAGE.format("the rule or the problem", repr(value)))


def check_members_independent(config: RunConfig, saved: SavedConfig, loop: Loop) -> None:
    """If the finished `loop` has changed a variable, check that no member's result depends on it.

    A write-only variable, such as a log, is allowed.
    """
    if SavedConfig(config).snapshot.key == saved.snapshot.key:
        return
    is_objective = isinstance(config.problem, Objective)
    if not is_objective and loop.backend is not Backend.NUMPY:
        return

    def run_members_separately() -> Array:
        """Return each member's last iterate, computed with its own copy of the variables."""
        record_every = config.steps or 1
        if is_objective:  # It is called once for each member, and any other problem once in all.
            last_points = []
            for index in range(config.size):
                member_loop = make_loop(saved.restore().select_member(index), backend=loop.backend)
                last_points.append(member_loop.record_points(record_every)[-1])
            return np.concatenate(last_points)
        rules = [saved.restore().get_optimizer(index) for index in range(config.size)]
        return np.asarray(Loop(saved.restore(), rules=rules).record_points(record_every)[-1])

    expected = run_members_separately()
    if is_close(loop.w, expected, config.w0):
        return
    # Code that draws random numbers differs between any two runs, so a difference proves nothing.
    is_deterministic = is_close(run_members_separately(), expected, config.w0)
    if is_deterministic:
        subject = type(config.optimizer).__name__
        if is_objective:
            subject += " or the objective"
        location = "a variable that it changes and reads"
        raise ValueError(_EXTERNAL_STATE_MESSAGE.format(subject, location))


def diagnose_overflow(replay: Replay) -> None:
    """Repeat some NaN members in the NumPy loop, which raises if the cause is an invalid update."""
    nan_members = np.flatnonzero(np.isnan(replay.points[-1, :, 0]))
    if not len(nan_members):
        return
    config = replay.restore_config()
    if len(nan_members) > _MAX_DIAGNOSED_MEMBER_COUNT and replay.backend is Backend.STEP:
        # An iterate is large before an overflow, so the smallest are the likeliest to be errors.
        magnitudes = _find_max_magnitudes(replay, config, nan_members)
        nan_members = nan_members[np.argsort(magnitudes, kind="stable")]
    for index in nan_members[:_MAX_DIAGNOSED_MEMBER_COUNT]:
        loop = Loop(config.select_member(int(index)))
        for k in loop.config.iter_chunks(_DIAGNOSIS_CHUNK_LENGTH):
            loop.take_steps(k, every=config.steps + 1, out=np.empty(0))  # This records nothing.
            if not np.isfinite(loop.w).all():
                break


def _find_max_magnitudes(replay: Replay, config: RunConfig, members: Array) -> Array:
    """Return the largest finite magnitude in the iterates of each of `members`."""
    magnitudes = np.zeros(len(members))
    for _, points in replay.iter_points(config):
        w = points[:, members]
        finite_magnitudes = np.where(np.isfinite(w), np.abs(w), 0)
        magnitudes = np.maximum(magnitudes, finite_magnitudes.max(axis=(0, 2)))
        if not np.isfinite(w[-1]).all(axis=1).any():
            break
    return magnitudes
