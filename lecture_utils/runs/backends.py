"""Select the loop for a run. Only this module imports `jit/`, which may be absent."""

from typing import Literal

from .config import RunConfig
from .recording import Backend, Loop, ignore_float_errors
from .saved_config import SavedConfig


@ignore_float_errors
def make_loop(
    config: RunConfig, saved: SavedConfig | None = None, backend: Backend | None = None
) -> Loop:
    """Return a loop at the start of the run.

    Args:
        saved: The saved form of `config`. If it is None and the JIT needs one, one is created.
        backend: The backend of an earlier run, to reproduce its rounding. By default it is the
            fastest that is known to give NumPy's result.
    """
    if not config.compiled:
        return Loop(config, "run was called with compiled=False")
    if backend is Backend.NUMPY or not config.steps:
        return Loop(config)
    try:
        from .jit.loops import select_loop
    except ImportError as error:
        return Loop(config, str(error))
    return select_loop(config, saved or SavedConfig(config), backend)


def is_pure(saved: SavedConfig, entry_point: Literal["loss", "gradient"]) -> bool:
    """Return True if the problem's `entry_point` is known to depend only on what was saved."""
    try:
        from .jit.cache import get_purity_report
    except ImportError:
        return False
    report = get_purity_report(saved)
    return not (report.loss_reason if entry_point == "loss" else report.gradient_reason)
