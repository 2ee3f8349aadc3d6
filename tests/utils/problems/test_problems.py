"""Gradients agree with values, and draws have the documented distribution."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import lecture_utils as lu
from lecture_utils.problems.randomness import generate_uniforms, mix_bits

rng = np.random.default_rng(0)
X = rng.normal(size=(20, 4)) * (rng.random((20, 4)) < 0.6)
y = rng.integers(3, size=20)


@pytest.mark.parametrize(
    "problem",
    [
        lu.Quadratic(X.T @ X, noise=2),
        lu.Quadratic([3, 0, -1], noise=2),
        lu.Rosenbrock(),
        lu.LinearLosses(X),
        lu.RandomLinearLosses(X),
        lu.Logistic(X, y == 1, l2=0.3, batch_size=6),
        lu.Logistic(sparse.coo_matrix(X), y == 1, batch_size=6),
        lu.LeastSquares(X, y, l2=0.3, batch_size=6),
        lu.Network(X, y, hidden=3, l2=0.1, batch_size=6),
    ],
    ids=lambda problem: type(problem).__name__,
)
def test_gradient_matches_finite_differences(problem):
    points = np.random.default_rng(1).normal(size=(5, problem.dim))
    for draw in None, problem.draw(3, 1), problem.draw(3, np.arange(5)):
        differences = [
            (problem.value(points + h, draw) - problem.value(points - h, draw)) / 2e-6
            for h in 1e-6 * np.eye(problem.dim)
        ]
        assert_allclose(
            problem.gradient(points, draw), np.transpose(differences), rtol=1e-6, atol=1e-7
        )


def test_sparse_data_with_string_labels_gives_the_same_run_as_dense_data():
    dense = lu.Logistic(X, y == 1, batch_size=5)
    sparse_problem = lu.Logistic(sparse.csc_array(X), np.where(y == 1, "yes", "no"), batch_size=5)
    runs = [lu.run(lu.Adam(0.1), p, np.zeros(4), 20, seed=[1, 2]) for p in (dense, sparse_problem)]
    assert_allclose(runs[0].w, runs[1].w)
    assert np.all(runs[0].w[:, -1] != 0) and np.all(runs[0].w[0, -1] != runs[0].w[1, -1])


def test_logistic_is_exact_at_huge_margins():
    problem = lu.Logistic([[1], [-1]], [1, 0])
    assert_allclose(problem.value([[1e4], [-1e4]]), [0, 1e4], atol=1e-300)
    assert_allclose(problem.gradient([[1e4], [-1e4]]), [[0], [-1]], atol=1e-300)


def test_logistic_keeps_its_relative_accuracy_at_tiny_losses():
    problem = lu.Logistic([[1], [-1]], [1, 0])
    assert_allclose(problem.value([[50], [700]]), np.exp([-50, -700]), rtol=1e-14)


def test_least_squares_keeps_its_relative_accuracy_near_the_optimum():
    column = np.tile([1e6, -1e6], 200_000)
    problem = lu.LeastSquares(column[:, None], column)
    assert_allclose(problem.value([[1], [1 + 2**-30]]), [0, (1e6 * 2**-30) ** 2 / 2], rtol=1e-11)


@pytest.mark.parametrize("noise", [0, 2])
@pytest.mark.parametrize("dim", [1, 2, 40])
def test_a_diagonal_quadratic_equals_its_dense_form(dim, noise, compiled):
    curvatures, w0 = np.random.default_rng(dim).uniform(0.5, 2, (2, dim))
    diagonal, dense = lu.Quadratic(curvatures, noise), lu.Quadratic(np.diag(curvatures), noise)
    assert_array_equal(diagonal.H, np.diag(curvatures))
    actual, expected = (
        lu.run(lu.Adam([0.1, 0.2]), problem, w0, 20, compiled=compiled)
        for problem in (diagonal, dense)
    )
    assert_array_equal(actual.w, expected.w)
    assert_allclose(actual.loss, expected.loss, rtol=1e-14)


def test_an_infinite_coordinate_of_a_diagonal_quadratic_does_not_propagate():
    assert_array_equal(lu.Quadratic([2, 3]).gradient([np.inf, 1]), [np.inf, 3])


def test_assigning_the_hessian_replaces_the_quadratic():
    problem = lu.Quadratic([1, 2])
    problem.H = [[-3]]
    assert problem.value([2]) == -6 and problem.dim == 1 and not problem.convex


@pytest.mark.parametrize(
    "problem",
    [
        lu.Quadratic([1, 2], noise=1),
        lu.RandomLinearLosses(X),
        lu.Logistic(sparse.coo_array(X), y == 1, batch_size=6),
        lu.Network(X, y, batch_size=6),
    ],
    ids=lambda problem: type(problem).__name__,
)
def test_a_problem_is_read_only_picklable_data(problem):
    pickled = pickle.dumps(problem)
    w = np.ones((3, problem.dim))
    for draw in None, problem.draw(1, np.arange(3)):
        assert_array_equal(pickle.loads(pickled).value(w, draw), problem.value(w, draw))
        assert_array_equal(pickle.loads(pickled).gradient(w, draw), problem.gradient(w, draw))
    assert pickle.dumps(problem) == pickled
    for attribute in vars(problem).values():
        for array in vars(attribute).values() if sparse.issparse(attribute) else [attribute]:
            assert not (isinstance(array, np.ndarray) and array.flags.writeable)


def test_the_comparator_of_each_seed_minimizes_that_seeds_minibatch_loss():
    problem, seeds = lu.LeastSquares(X, y, batch_size=3), [5, 1, 3]
    run = lu.run(lu.SGD(0.01), problem, np.zeros(4), 30, domain=lu.Ball(100), seed=seeds)
    for seed, actual in zip(seeds, run.comparator(), strict=True):
        rows = problem.draw(np.arange(1, 31), seed).ravel()
        assert_allclose(actual, np.linalg.lstsq(X[rows], y[rows])[0], atol=1e-6)


def test_minibatch_gradients_are_unbiased():
    problem, w = lu.LeastSquares(X, y, batch_size=3), np.ones((40_000, 4))
    gradients = problem.gradient(w, problem.draw(np.arange(1, 40_001)))
    assert np.all(abs(gradients.mean(axis=0) - problem.gradient(w[0])) < 4 * stats.sem(gradients))


def test_the_hash_is_splitmix64():
    assert mix_bits(np.array([0x9E3779B97F4A7C15], np.uint64))[0] == 0xE220A8397B1DCDAF


def test_draws_are_uniform_and_uncorrelated_across_rounds_and_seeds():
    u = generate_uniforms(np.arange(1, 301)[:, None], np.arange(300), 2)
    assert stats.kstest(u.ravel(), "uniform").pvalue > 1e-3
    for a, b in (u[1:], u[:-1]), (u[:, 1:], u[:, :-1]), (u[..., 0], u[..., 1]):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / np.sqrt(a.size)
