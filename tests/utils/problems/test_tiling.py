"""Tiled evaluation equals a loop over points and examples, for every shape of tile."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_info

import lecture_utils as lu
from lecture_utils.problems import tables, tiling

HIDDEN_UNIT_COUNT, L2 = 2, 0.3


def compute_logits(w, x):
    split = HIDDEN_UNIT_COUNT * (len(x) + 1)
    activations = np.tanh(w[:split].reshape(HIDDEN_UNIT_COUNT, -1) @ np.append(x, 1))
    return w[split:].reshape(-1, HIDDEN_UNIT_COUNT + 1) @ np.append(activations, 1)


def compute_network_loss(w, x, y):
    logits = compute_logits(w, x)
    return np.log(np.exp(logits).sum()) - logits[y]


LOSSES = {
    lu.LeastSquares: lambda w, x, y: (x @ w - y) ** 2 / 2,
    lu.Logistic: lambda w, x, y: np.log(1 + np.exp((1 - 2 * y) * (x @ w))),
    lu.Network: compute_network_loss,
}


def compute_expected(model, w, X, y):
    """Return the loss, and its gradient by complex-step differentiation."""

    def compute_loss(z):
        losses = [LOSSES[model](z, *example) for example in zip(X, y, strict=True)]
        return np.mean(losses) + L2 / 2 * z @ z

    values = np.array([compute_loss(z) for z in w + 1e-30j * np.eye(len(w))])
    return values[0].real, values.imag * 1e30


@pytest.mark.parametrize(
    ("model", "container"),
    [
        (lu.LeastSquares, sparse.csr_array),
        (lu.Logistic, np.array),
        (lu.Network, sparse.csr_array),
        pytest.param(lu.LeastSquares, np.array, marks=pytest.mark.exhaustive),
        pytest.param(lu.Logistic, sparse.csr_array, marks=pytest.mark.exhaustive),
        pytest.param(lu.Network, np.array, marks=pytest.mark.exhaustive),
    ],
)
@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    shapes=st.sampled_from(
        [((), None), ((5,), None), ((2, 3), None), ((), ()), ((5,), ()), ((5,), (5,))]
        + [((), (3,)), ((3,), (1,)), ((2, 3), (2, 1)), ((2, 3), (3,)), ((2, 1), (2, 3))]
    ),
    tile_size=st.sampled_from([1, 7, 30, 100, 2**18]),
    copy_size=st.sampled_from([1, 9, 50, 2**21]),
    parallel_size=st.sampled_from([0, 2**22]),
    seed=st.integers(0, 99),
)
def test_tiled_evaluation_equals_the_reference_loop(
    model, container, shapes, tile_size, copy_size, parallel_size, seed
):
    rng = np.random.default_rng(seed)
    stack_shape, draw_shape = shapes
    X = rng.normal(size=(7, 3)) * (rng.random((7, 3)) < 0.6)
    y = rng.permutation(7) % (3 if model is lu.Network else 2)
    options = {"hidden": HIDDEN_UNIT_COUNT} if model is lu.Network else {}
    with patch.object(tables, "_MAX_DENSE_SIZE", 0):
        problem = model(container(X), y, l2=L2, **options)
    assert sparse.issparse(problem.X) == (container is sparse.csr_array)
    w = rng.normal(size=(*stack_shape, problem.dim))
    draw = None if draw_shape is None else rng.integers(7, size=(*draw_shape, 5))
    with patch.multiple(
        tiling, _TILE_SIZE=tile_size, _MAX_COPY_SIZE=copy_size, _MIN_PARALLEL_SIZE=parallel_size
    ):
        values, gradients = problem.value(w, draw), problem.gradient(w, draw)
        accuracies = problem.accuracy(w) if model is lu.Network else None

    shape = np.broadcast_shapes(stack_shape, draw_shape or ())
    assert values.shape == shape and gradients.shape == (*shape, problem.dim)
    for index in np.ndindex(shape):
        point = np.broadcast_to(w, gradients.shape)[index]
        rows = slice(None) if draw is None else np.broadcast_to(draw, (*shape, 5))[index]
        value, gradient = compute_expected(model, point, X[rows], y[rows])
        assert_allclose(values[index], value, rtol=1e-12)
        assert_allclose(gradients[index], gradient, rtol=1e-12, atol=1e-14)
    if model is lu.Network:
        for index in np.ndindex(stack_shape):
            predictions = [compute_logits(w[index], x).argmax() for x in X]
            assert accuracies[index] == np.mean(predictions == y)


def test_threads_inherit_the_error_state_and_restore_blas():
    problem, w = lu.LeastSquares(np.full((5000, 1), 1e200), np.ones(5000)), np.ones((1000, 1))
    libraries = threadpool_info()
    with np.errstate(over="ignore"):
        assert np.isinf(problem.gradient(w)).all()
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        problem.gradient(w)
    assert threadpool_info() == libraries
