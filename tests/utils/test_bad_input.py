"""Invalid input raises ValueError, with a message that starts with the argument's name."""

import numpy as np
import pytest
from scipy import sparse

import lecture_utils as lu

QUADRATIC = lu.Quadratic(np.eye(2))
NAN = float("nan")


def make_run(optimizer=None, problem=QUADRATIC, w0=(0, 0), steps=3, **options):
    return lu.run(optimizer or lu.SGD(), problem, w0, steps, **options)


@pytest.mark.parametrize("name", ["beta1", "beta2"])
@pytest.mark.parametrize("beta", [1, 1.5, -0.1, NAN, [0.5, 1]])
def test_invalid_beta_raises(name, beta):
    with pytest.raises(ValueError, match=f"^{name} must"):
        lu.Adam(**{name: beta})


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("lr must be at least 0", lambda: lu.SGD(-1)),
        ("lr must be real", lambda: lu.SGD(None)),
        ("lr must hold at least one", lambda: lu.SGD([])),
        ("eps must be at least 0", lambda: lu.AdaGrad(eps=-1)),
        ("schedule must be", lambda: lu.SGD(schedule="cosine")),
        ("schedule.k. must", lambda: make_run(lu.SGD(schedule=lambda k: 2 - k))),
        ("variant must be one of 'scalar', 'diagonal', not", lambda: lu.AMSGrad(variant="full")),
        ("bias_correction must", lambda: lu.Adam(bias_correction="after_max")),
        ("P must be symmetric", lambda: lu.PreconditionedGD(P=[[1, 1], [0, 1]])),
        ("P must be positive definite", lambda: lu.PreconditionedGD(P=[[1, 2], [2, 1]])),
        ("P must be positive definite", lambda: lu.PreconditionedGD(P=[1, 0])),
        ("P must have 2 rows", lambda: make_run(lu.PreconditionedGD(P=[1, 2, 3]))),
        ("H must be a square", lambda: lu.Quadratic([[1, 2, 3]])),
        ("w must have a last axis of length 1", lambda: lu.Quadratic([1]).gradient([1, 2])),
        ("w must have a last axis of length 2", lambda: lu.Quadratic([1, 2]).value([1])),
        ("w must have a last axis of length 82", lambda: lu.Network(np.eye(2), [0, 1]).accuracy(1)),
        ("gradients must be real", lambda: lu.LinearLosses([[1, 2], [3]])),
        ("probabilities must", lambda: lu.RandomLinearLosses([1, 2], [0.5, 0.6])),
        (r"X must hold finite.*\[1, 0\]", lambda: lu.Logistic([[1], [NAN]], [0, 1])),
        ("X must hold finite", lambda: lu.Logistic(sparse.csr_array([[1], [NAN]]), [0, 1])),
        ("X must be a table", lambda: lu.Logistic([1, 2], [0, 1])),
        ("y must hold a label", lambda: lu.Logistic([[1], [2]], [0, NAN])),
        ("y must hold a label", lambda: lu.Logistic([[1], [2]], ["a", None])),
        ("y must hold exactly two", lambda: lu.Logistic([[1], [2], [3]], [0, 1, 2])),
        ("y must have an entry", lambda: lu.LeastSquares([[1], [2]], [0, 1, 2])),
        ("y must hold class labels", lambda: lu.Network(np.eye(99), np.arange(99) // 2)),
        ("y must hold class labels", lambda: lu.Network(np.eye(3), [0.1, 0.7, 2.5])),
        ("y must hold only the labels", lambda: lu.Logistic(np.eye(2), [0, 1]).on([[1, 1]], [2])),
        ("weight_decay must", lambda: lu.AdamW(weight_decay=-1)),
        ("batch_size must", lambda: lu.LeastSquares([[1]], [0], batch_size=2)),
        ("lo must be below hi", lambda: lu.Box(1, -1)),
        ("radius must", lambda: lu.Ball(0)),
        ("A must be positive", lambda: lu.Ball(1).project([2, 2], [[1, 2], [2, 1]])),
        ("A must have shape", lambda: lu.Box(0, 1).project([2, 2], [1, 2, 3])),
        ("optimizer must", lambda: make_run(lu.SGD)),
        ("problem must", lambda: make_run(problem=np.sum)),
        ("w0 must be a vector of length 2", lambda: make_run(w0=[1])),
        ("w0 must hold finite", lambda: make_run(w0=[1, NAN])),
        ("w0 must lie in the domain", lambda: make_run(w0=[1, 1], domain=lu.Ball(1))),
        ("domain must have 2", lambda: make_run(domain=lu.Box(-1, [1, 1, 1]))),
        ("steps must", lambda: make_run(steps=2.5)),
        ("record_every must", lambda: make_run(record_every=0)),
        ("seed must", lambda: make_run(seed=-1)),
        ("projection must", lambda: make_run(projection="l2")),
        ("swept arguments.*lr.*seed", lambda: make_run(lu.SGD([1, 2]), seed=[1, 2, 3])),
        ("gradient must return 2", lambda: make_run(problem=lu.Objective(np.sum, np.sum))),
        ("the result.*record_every", lambda: make_run(steps=10**12)),
        (
            "the result.*record_every",
            lambda: make_run(lu.SGD(np.ones((10**6, 1))), seed=range(10**5)),
        ),
        (
            "the optimizer's state",
            lambda: make_run(lu.SGD(np.ones((9000, 1))), seed=range(2000), steps=1),
        ),
        ("schedule must be", lambda: lu.SGD(schedule=np.ones(3))),
        ("u is needed", lambda: make_run().regret()),
        ("u is needed", lambda: make_run(problem=lu.Rosenbrock(), domain=lu.Ball(1)).regret()),
        ("u must lie", lambda: lu.check_proof(make_run(domain=lu.Ball(1)), [2, 2])),
        ("run must be a single", lambda: lu.check_proof(make_run(seed=[1, 2]), [0, 0])),
    ],
)
def test_invalid_argument_raises(message, call):
    with pytest.raises(ValueError, match=f"^{message}"):
        call()
