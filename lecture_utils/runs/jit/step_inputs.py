"""Collect the values that a traced step takes as inputs, so that runs can share one trace."""

from typing import Any, NamedTuple

import numpy as np

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.runs.config import RunConfig
from lecture_utils.runs.saved_config import SavedConfig
from lecture_utils.tracing.slots import GRADIENT, RATE, WEIGHTS, Role, Slot, get_slot

# For each field of `RunConfig` whose numbers are named constants, the role of their slots.
CONSTANT_ROLES = {"problem": Role.PROBLEM_CONSTANT, "domain": Role.DOMAIN_CONSTANT}


class StepInputs(NamedTuple):
    """The inputs of one run's step, except k and the optimizer's state.

    Attributes:
        examples: For each input but w, a value with its shape and dtype. With `GRADIENT`, only the
            update is traced. The draw is read from `DRAW_TABLE` if that is present, and otherwise
            computed from `SEED` if that is. Without `RATE`, the schedule is constant.
        bounded_slots: The hyperparameters that lie in [-1, 1].
        shared, varying: As in `InitialValues`.
        cache_key: All that the trace depends on, besides the code.
    """

    examples: dict[Slot, Any]
    bounded_slots: list[Slot]
    shared: dict[Slot, ScalarOrArray]
    varying: dict[Slot, Array]
    cache_key: tuple[Any, ...]


def collect_inputs(
    config: RunConfig,
    saved: SavedConfig,
    loop_examples: dict[Slot, Any],
    loop_varying: dict[Slot, Array],
) -> StepInputs:
    """Return the inputs of a step of `config`.

    Args:
        loop_examples: An example of each input that the kernel supplies for the draws.
        loop_varying: The gradient or the seed, with a row for each member.
    """
    hyperparameters = saved.parameters["optimizer"]
    shared: dict[Slot, ScalarOrArray] = {}
    varying = loop_varying.copy()
    bounded_slots = []
    for name, value in hyperparameters.items():
        slot = get_slot(Role.HYPERPARAMETER, name)
        if name in config.swept_params:
            varying[slot] = config.swept_params[name]
            magnitude = np.abs(value).max()
        else:
            shared[slot] = float(value)
            magnitude = abs(value)
        if name != "lr" and magnitude <= 1:
            bounded_slots.append(slot)

    examples = loop_examples | shared | {slot: rows[0] for slot, rows in varying.items()}
    if config.schedule_values is not None or config.optimizer.schedule != "constant":
        examples[RATE] = 1.0

    shared[WEIGHTS] = config.w0
    if GRADIENT not in varying:
        for part, role in CONSTANT_ROLES.items():
            for name, value in saved.parameters[part].items():
                shared[get_slot(role, name)] = value

    signatures = [
        (slot, getattr(value, "shape", ()), getattr(value, "dtype", None))
        for slot, value in (examples | shared).items()
    ]
    cache_key = (
        tuple(signatures),
        tuple(map(type, hyperparameters.values())),  # `start` receives an int as an int.
        tuple(varying),
        tuple(bounded_slots),
        config.records_trajectory,
        config.projection,
    )
    return StepInputs(examples, bounded_slots, shared, varying, cache_key)
