"""Validation of a feature table X: dense, SciPy-sparse or a pandas DataFrame."""

from typing import Any

import numpy as np

from lecture_utils import validation

_MAX_DENSE_SIZE = 2**22  # `append_ones` densifies a sparse table with at most this many entries.


def check_table(X: Any) -> Any:
    """Return a read-only float64 copy of X: an array, or a CSR array if X is sparse."""
    is_sparse = hasattr(X, "tocsr")
    X = X if is_sparse else validation.check_array("X", X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a table with a row per example, not shape {X.shape}")
    return _copy_sparse_table(X) if is_sparse else X


def _copy_sparse_table(X: Any) -> Any:
    from scipy import sparse

    validation.check_memory_limit(
        max(X.shape), "use a smaller X", f"a dense row or column of X {X.shape}"
    )
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must be real numbers, but has dtype {X.dtype}")
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()  # Otherwise SciPy may do this later, in place.
    is_finite = np.isfinite(X.data)
    if not is_finite.all():
        entry = is_finite.argmin()
        location = validation.describe_index(X, [axis[entry] for axis in X.tocoo().coords])
        raise ValueError(f"X must hold finite numbers only, but has {X.data[entry]}{location}")
    X.data, X.indices, X.indptr = (
        validation.make_read_only(array.copy()) for array in (X.data, X.indices, X.indptr)
    )
    return X


def append_ones(X: Any) -> Any:
    """Return a checked table with a last column of ones. A small one is dense, which is faster."""
    ones = np.ones((X.shape[0], 1))
    if not isinstance(X, np.ndarray) and X.shape[0] * X.shape[1] <= _MAX_DENSE_SIZE:
        X = X.toarray()
    if isinstance(X, np.ndarray):
        return validation.make_read_only(np.hstack([X, ones]))
    from scipy import sparse

    return _copy_sparse_table(sparse.hstack([X, sparse.csr_array(ones)], format="csr"))


def get_column_names(X: Any) -> tuple[str, ...] | None:
    """Return the column names of a DataFrame, or None for any other X."""
    return tuple(map(str, X.columns)) if validation.is_data_frame(X) else None


def align_columns(X: Any, expected: tuple[str, ...] | None) -> Any:
    """Return X with its columns in the `expected` order. Without names, X is left unchanged."""
    names = get_column_names(X)
    if names is None or expected is None or names == expected:
        return X
    missing = sorted(set(expected) - set(names))
    extra = sorted(set(names) - set(expected))
    if missing or extra:
        raise ValueError(
            f"X must have the same columns as the training examples. Missing: {missing}. "
            f"Extra: {extra}"
        )
    indices = {name: index for index, name in enumerate(names)}
    if not len(indices) == len(names) == len(expected):
        raise ValueError(
            "X must have its columns in the order of the training examples, because duplicate "
            f"names cannot be aligned: expected {expected}, not {names}"
        )
    return X.iloc[:, [indices[name] for name in expected]]


def check_row_indexes(X: Any, y: Any) -> None:
    """Raise ValueError if the pandas indexes of X and y contradict pairing rows by position."""
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or X.index.equals(y.index):
        return
    # The default index 0, 1, 2, ... identifies no row, unless the other is a permutation of it.
    X_index, y_index = list(X.index), list(y.index)
    default_index = list(range(len(X)))
    if default_index in (X_index, y_index) and set(X_index) != set(y_index):
        return
    raise ValueError(
        f"y must have the same index as X, but has {y.index} where X has {X.index}. "
        "Pass y.loc[X.index] to pair rows by index, or y.to_numpy() to pair them by position"
    )
