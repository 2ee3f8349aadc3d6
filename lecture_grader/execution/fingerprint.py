"""Summarize a design, so that copies can be found without storing the design itself."""

from typing import Any

import numpy as np

FINGERPRINT_LENGTH = 8


def compute_fingerprint(design: Any) -> list[float]:
    """Return fixed random projections of `design`, which nearly preserve distances.

    The result is empty if `design` holds no numbers, or if a projection is not finite.
    """
    try:
        entries = np.ravel(np.asarray(design, dtype=float))
    except (TypeError, ValueError, OverflowError):
        # Of a pair such as (line, losses), the losses are what a student may have copied.
        if isinstance(design, list):
            for part in design:
                if isinstance(part, list | np.ndarray):
                    return compute_fingerprint(part)
        return []
    if not entries.size:
        return []
    rng = np.random.default_rng(len(entries))
    projections = rng.normal(size=(FINGERPRINT_LENGTH, len(entries))) @ entries
    return list(projections.tolist()) if np.isfinite(projections).all() else []
