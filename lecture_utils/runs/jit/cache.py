"""Cache the purity analysis and the traces of some code, for runs in which only numbers differ."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, cast

import numpy as np

from lecture_utils.runs.config import RunConfig
from lecture_utils.runs.saved_config import SavedConfig
from lecture_utils.tracing.tape import TracingError

from .purity import PurityAnalysis

_MAX_ENTRY_COUNT = 256
_MAX_TOTAL_BYTES = 2**26


class EntryPoint(NamedTuple):
    """Some fields of `RunConfig`, and the attributes that this package uses on their values."""

    fields: tuple[str, ...]
    attributes: tuple[str, ...]


RULE_ENTRY_POINT = EntryPoint(("optimizer",), ("start", "update", "by_layer", "lr", "weight_decay"))
GRADIENT_ENTRY_POINT = EntryPoint(
    ("problem", "domain"), ("compute_point_gradient", "gradient", "draw", "period", "project_batch")
)
LOSS_ENTRY_POINT = EntryPoint(("problem",), ("value", "draw", "estimate_workspace", "online"))


class PurityReport(NamedTuple):
    """For each entry point, the reason why it is not known to be pure, or "" if it is."""

    rule_reason: str
    gradient_reason: str
    loss_reason: str


class _CacheEntry(NamedTuple):
    value: Any
    byte_count: int
    arrays: Any  # The key holds the ids of these arrays, so they must stay alive.


_entries: dict[Hashable, _CacheEntry] = {}  # The least recently used is first.
_lock = threading.Lock()


def get_purity_report(saved: SavedConfig) -> PurityReport:
    """Return the result of the purity analysis of each entry point."""
    if saved.patches:
        reason = f"{min(saved.patches)} has been replaced"
        return PurityReport(reason, reason, reason)

    def compute_report() -> PurityReport:
        return PurityReport(
            rule_reason=_find_impurity_reason(saved, RULE_ENTRY_POINT),
            gradient_reason=_find_impurity_reason(saved, GRADIENT_ENTRY_POINT),
            loss_reason=_find_impurity_reason(saved, LOSS_ENTRY_POINT),
        )

    return get_or_compute(saved, (), compute_report)


def _find_impurity_reason(saved: SavedConfig, entry_point: EntryPoint) -> str:
    try:
        config = saved.restore(read_only=True)
        analysis = analyze_entry_point(config, saved, entry_point)
        if entry_point is LOSS_ENTRY_POINT and analysis.has_user_code:
            # The loss is never traced, so call it once to detect a write to a container.
            draws = config.sample_draws(np.array([1])) if config.problem.online else None
            config.problem.value(config.w0[None], None if draws is None else draws[:, 0])
            analysis.check_unchanged()
    except Exception as error:
        return describe_failure(error)
    return ""


def analyze_entry_point(
    config: RunConfig, saved: SavedConfig, entry_point: EntryPoint
) -> PurityAnalysis:
    """Analyze `entry_point` in `config`, which must have been restored from `saved`."""
    roots = {field: getattr(config, field) for field in entry_point.fields}
    return PurityAnalysis(roots, entry_point.attributes, saved.snapshot.references)


def describe_failure(error: Exception) -> str:
    """Return the reason to give in `why_slow` for an exception from the JIT."""
    return str(error) if isinstance(error, TracingError) else f"the compiler raised {error!r}"


def get_or_compute[T](saved: SavedConfig, options: Hashable, compute: Callable[[], T]) -> T:
    """Return the value cached for the code of `saved` and `options`, or else call `compute`."""
    snapshot = saved.snapshot
    key = snapshot.key, options
    with _lock:
        entry = _entries.pop(key, None)
        if entry is not None:
            _entries[key] = entry
            return cast(T, entry.value)
    value = compute()
    byte_count = len(snapshot.data) + sum(array.nbytes for array in snapshot.arrays)
    byte_count += getattr(value, "nbytes", 0)
    with _lock:
        if byte_count <= _MAX_TOTAL_BYTES:
            _entries[key] = _CacheEntry(value, byte_count, snapshot.arrays)
        while len(_entries) > _MAX_ENTRY_COUNT or _count_cached_bytes() > _MAX_TOTAL_BYTES:
            del _entries[next(iter(_entries))]
    return value


def _count_cached_bytes() -> int:
    return sum(entry.byte_count for entry in _entries.values())
