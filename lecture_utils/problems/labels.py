"""Class labels of any type, and their encoding as 0, 1, 2, ..."""

from typing import Any

import numpy as np

from lecture_utils import validation
from lecture_utils.array_types import Array


def find_labels(y: Any) -> Array:
    """Return the distinct labels in y: sorted, or in the order of an ordered categorical."""
    labels, _ = _compute_codes(y)
    dtype: Any = y.dtypes.iloc[0] if validation.is_data_frame(y) else getattr(y, "dtype", None)
    if getattr(dtype, "ordered", False):
        labels = labels[np.argsort(dtype.categories.get_indexer(labels))]
    return validation.make_read_only(labels)


def encode_labels(y: Any, labels: Array) -> Array:
    """Return the index in `labels` of each entry of y."""
    distinct, codes = _compute_codes(y)
    is_known = np.isin(distinct, labels)[codes]
    if not is_known.all():
        index = np.argwhere(~is_known)[0]
        raise ValueError(
            f"y must hold only the labels that were trained on, {labels}, but has "
            f"{distinct.item(codes[*index])!r}{validation.describe_index(y, index)}"
        )
    order = np.argsort(labels)
    return np.asarray(order[np.searchsorted(labels, distinct, sorter=order)][codes])


def _compute_codes(y: Any) -> tuple[Array, Array]:
    """Return the sorted distinct labels in y, and the index among them of each entry."""
    # Without dtype=object, NumPy converts NaN in a list of strings to the string "nan".
    entries = np.asanyarray(y, dtype=None if hasattr(y, "shape") else object)
    values = np.asarray(entries)
    if values.dtype == object:
        is_missing = np.fromiter(map(_is_missing, values.flat), bool).reshape(values.shape)
    else:
        is_missing = values != values
    is_missing |= np.ma.getmaskarray(entries)
    if is_missing.any():
        index = np.argwhere(is_missing)[0]
        raise ValueError(
            "y must hold a label for every example, but has a missing value "
            f"({entries[*index]}){validation.describe_index(y, index)}"
        )
    try:
        labels, codes = np.unique(np.asarray(y), return_inverse=True)
    except (TypeError, ValueError):
        types = sorted({type(entry).__name__ for entry in values.flat})
        raise ValueError(f"y must hold labels of one type, but has {', '.join(types)}") from None
    if labels.dtype == object and all(map(np.isscalar, labels)):
        labels = np.array(labels.tolist())
    return labels, codes


def _is_missing(entry: Any) -> bool:
    """Return True for None, NaN, NaT, `np.ma.masked` and `pd.NA`."""
    is_equal = entry == entry  # `np.ma.masked` and `pd.NA` return themselves.
    return entry is None or is_equal is False or is_equal is np.False_ or not np.isscalar(is_equal)
