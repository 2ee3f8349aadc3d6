"""A `by_layer` rule receives the matrices that a user's problem declares, or `run` raises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lecture_utils as lu

rng = np.random.default_rng(0)
NETWORK = lu.Network(rng.normal(size=(30, 4)), np.arange(30) % 3, hidden=5)
TARGET = rng.normal(size=(3, 2))
MUON = lu.Muon(0.05, beta1=0, ns_steps=None)


class UndeclaredLayers(lu.Problem):
    def value(self, w, draw=None):
        return NETWORK.value(w)

    def gradient(self, w, draw=None):
        return NETWORK.gradient(w)


class DeclaredLayers(UndeclaredLayers):
    layers = [(5, 5), (3, 6)]


@pytest.mark.parametrize(
    "rule",
    [MUON, pytest.param(lu.Shampoo([0.05, 0.1]), marks=pytest.mark.exhaustive)],
    ids=["Muon", "Shampoo"],
)
def test_declared_layers_reproduce_network_run(rule, compiled):
    expected = lu.run(rule, NETWORK, NETWORK.initial(), 5, compiled=False).w
    online_functions = lambda w, k: NETWORK.value(w), lambda w, k: NETWORK.gradient(w)
    for problem in [
        lu.Objective(NETWORK.value, NETWORK.gradient, layers=NETWORK.layers),
        lu.OnlineObjective(*online_functions, layers=NETWORK.layers),
        DeclaredLayers(),
    ]:
        run = lu.run(rule, problem, NETWORK.initial(), 5, compiled=compiled)
        assert_allclose(run.w, expected, atol=1e-7)
        assert not compiled or not run.why_slow


def test_matrix_w0_is_passed_to_objective_as_matrix(compiled):
    problem = lu.Objective(lambda W: np.sum((W - TARGET) ** 2) / 2, lambda W: W - TARGET)
    run = lu.run(MUON, problem, np.zeros((3, 2)), 1, compiled=compiled)
    U, _, Vt = np.linalg.svd(TARGET, full_matrices=False)
    assert_allclose(run.w[1].reshape(3, 2), 0.05 * U @ Vt)
    assert_allclose(run.regret(TARGET), [0, run.loss[0]])
    assert problem.layers == () and (not compiled or not run.why_slow)
    assert lu.tune(lu.SGD(), problem, np.zeros((3, 2)), 1, [0.5, 1, 3]).best.lr == 1


@pytest.mark.parametrize(
    "problem", [lu.Objective(NETWORK.value, NETWORK.gradient), UndeclaredLayers()]
)
def test_undeclared_layers_raise_error_with_instructions(problem):
    with pytest.raises(ValueError, match=r"Muon steps on matrices.*layers=\[\(43, 1\)\]"):
        lu.run(MUON, problem, NETWORK.initial(), 1)


def test_single_weight_needs_no_layer_declaration():
    assert lu.run(MUON, lu.Objective(np.sum, np.ones_like), [0], 1).w[-1] == -0.05


@pytest.mark.parametrize(
    ("layers", "w0", "message"),
    [
        ([(2, 2)], np.zeros(6), "w0 must be a vector of length 4"),
        ([(2, 3)], np.zeros((3, 2)), "w0 must be a vector that holds the layers"),
        ((3, 2), np.zeros(6), "layers must be a list of shapes"),
        ([(3, 0)], np.zeros(6), "layers must be a list of shapes"),
        ([(1, 2, 3)], np.zeros(6), "layers must be a list of shapes"),
        (None, np.zeros((3, 2)), r"gradient must return the shape \(3, 2\)"),
    ],
)
def test_invalid_layer_shapes_raise(layers, w0, message, compiled):
    with pytest.raises(ValueError, match=message):
        lu.run(MUON, lu.Objective(np.sum, np.transpose, layers=layers), w0, 1, compiled=compiled)
