"""The course's real data sets. They ship with scikit-learn, so nothing is downloaded."""

from typing import Any

import numpy as np

from . import validation
from .array_types import Array


def breast_cancer() -> tuple[Array, Array]:
    """Return 30 raw measurements of 569 tumours, and labels: 0 malignant, 1 benign.

    Breast Cancer Wisconsin (Diagnostic), by W. H. Wolberg, W. N. Street and O. L. Mangasarian.
    """
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True)
    return X, y


def digits() -> tuple[Array, Array]:
    """Return 1,797 images of 8 × 8 pixels as rows with values in [0, 1], and their digits.

    Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak.
    """
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return X / 16, y


def one_hot_digits() -> tuple[Any, Array]:
    """Return the digits as a sparse table with a 0/1 column for each pixel value that occurs."""
    from sklearn.preprocessing import OneHotEncoder

    X, y = digits()
    return OneHotEncoder().fit_transform(X), y


def standardize(X: Any) -> Any:
    """Return X with each column centred and divided by its standard deviation, unless constant.

    A DataFrame gives a DataFrame with the same index and columns. Any other X gives an array.
    """
    values = validation.check_array("X", X)
    is_varying = np.ptp(values, axis=0) > 0
    centred = (values - values.mean(axis=0)) * is_varying
    scaled = centred / np.where(is_varying, values.std(axis=0), 1)
    return type(X)(scaled, X.index, X.columns) if validation.is_data_frame(X) else scaled
