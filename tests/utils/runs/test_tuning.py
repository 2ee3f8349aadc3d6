"""`tune` names the cause of a failure, and never returns a diverged step size as the best."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lecture_utils as lu

QUADRATIC = lu.Quadratic([4, 1])
DEFAULTS = {
    "optimizer": lu.SGD(),
    "problem": QUADRATIC,
    "w0": [1, 1],
    "steps": 50,
    "lrs": [0.1, 0.4],
}


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("lrs must .* from 5 to 10 .* diverged", {"lrs": [10, 5]}),
        ("lrs must .* not finite", {"held_out": lu.Objective(lambda w: np.nan, np.sin)}),
        ("lrs must .* not finite", {"held_out": lu.Objective(lambda w: -np.inf, np.sin)}),
        ("lrs must hold at least one", {"lrs": []}),
        ("the smallest of lrs must", {"lrs": [1, -1]}),
        ("steps must be an integer, at least 1", {"steps": 0}),
        ("seeds must", {"seeds": []}),
        ("seeds must", {"seeds": range(0)}),
        ("seeds must", {"seeds": np.array([], int)}),
        ("seeds must", {"seeds": 0}),
        ("seeds must", {"seeds": None}),
        ("seeds must", {"seeds": [0, -1]}),
        ("seeds must", {"seeds": [0, 0.5]}),
        ("optimizer must be one", {"optimizer": lu.SGD}),
        ("optimizer must be a single", {"optimizer": lu.Adam(beta1=[0.5, 0.9])}),
        ("held_out must be a problem", {"held_out": (np.eye(2), [0, 1])}),
        ("held_out must have 2 coordinates", {"held_out": lu.Quadratic([1])}),
    ],
)
def test_error_message_names_cause(message, arguments):
    with pytest.raises(ValueError, match=f"^{message}"):
        lu.tune(**DEFAULTS | arguments)


def test_nan_loss_counts_as_diverged():
    tuning = lu.Tuning(lu.SGD(), np.array([1, 2]), np.array([[np.nan] * 3, [1, 2, np.nan]]))
    assert tuning.best.lr == 2
    assert_array_equal(tuning.spread, [1, 2, np.inf])


@pytest.mark.parametrize("name", ["index", "best", "bracketed"])
def test_best_step_size_requires_finite_median(name):
    tuning = lu.Tuning(lu.SGD(), np.array([1, 2]), np.array([[1, np.inf, np.inf]] * 2))
    assert np.isinf(tuning.spread[1])
    with pytest.raises(ValueError, match="diverged"):
        getattr(tuning, name)


def test_duplicate_step_size_is_not_bracketed():
    assert not lu.tune(lu.SGD(), QUADRATIC, [1, 1], 5, [0.01, 0.1, 0.1]).bracketed


def test_tune_accepts_matrix_w0():
    problem = lu.LinearLosses(np.ones((1, 2, 3)))
    tuning = lu.tune(lu.SGD(), problem, np.zeros((2, 3)), 2, [1, 2], seeds=1, held_out=problem)
    assert_array_equal(tuning.losses, [[-12], [-24]])
