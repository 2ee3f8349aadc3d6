"""Reference values, computed independently at 50 digits, against the compiled and NumPy loops."""

import json
from pathlib import Path

import numpy as np
import pytest

import lecture_utils as lu

pytestmark = pytest.mark.usefixtures("always_compile")

CASES = json.loads(Path(__file__).with_name("reference-values.json").read_text())["cases"]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_result_matches_reference_value(case, compiled):
    expected, domain = case["expected"], None
    for name, arguments in (case["domain"] or {}).items():
        domain = getattr(lu, name)(*arguments)
    if "projection" in expected:
        assert_close(domain.project(case["v"], case["A"]), expected["projection"])
        return
    rule = getattr(lu, case["optimizer"])(**case["arguments"])
    arguments = lu.LinearLosses(case["gradients"]), case["w0"], case["steps"]
    run = lu.run(rule, *arguments, domain=domain, compiled=compiled)
    getters = {
        "w": lambda: run.w,
        "regret": lambda: run.regret()[-1],
        "term_ii": lambda: lu.check_proof(run)["term_ii"].lhs[-1],
        "bound": lambda: lu.check_proof(run)["regret"].rhs[-1],
    }
    for name, value in expected.items():
        assert_close(getters[name](), value)
    if compiled and "w" in expected:  # A sweep of 9 members uses the vectorized loop.
        sweep = lu.run(rule.replace(lr=np.full(9, rule.lr)), *arguments, domain=domain)
        assert_close(sweep.w[8], expected["w"])


AMSGRAD = lu.AMSGrad(lr=1, beta1=0, beta2=0.5, eps=0)


@pytest.mark.parametrize(
    ("rule", "gradients", "expected"),
    [
        (lu.RMSProp(lr=1, beta2=0.9, eps=1e-8), [1e-4], [-3.161278]),
        (lu.RMSProp(lr=1, beta2=0.9, eps=0, eps_root=1e-8), [1e-4], [-0.953463]),
        (lu.Adam(lr=1), [1e-8], [-0.5]),
        (AMSGRAD, [4, 1], [-1.25]),
        (AMSGRAD.replace(bias_correction="after_max"), [4, 1], [-1.306186]),
        (AMSGRAD.replace(bias_correction=False), [4, 1], [-1.767767]),
        (lu.AdaGrad(lr=1, eps=0), [[0, 1]], [0, -1]),
        (lu.AdaGrad(lr=1, eps=0, variant="full"), [[0, 1]], [0, -1]),
        (lu.Adam(lr=1, eps=0), [[0, 1]], [0, -1]),
        (lu.Adam(lr=1, beta1=0.5, beta2=0, eps=0), [1, 0], [-1]),
        (lu.Adam(lr=1, beta1_decay=0.5, eps=0), [7, 7, 7], [-3]),
        (lu.SGD(lr=2, schedule=lambda k: 1 / k), [1, 1], [-3]),
        (lu.PreconditionedGD(lr=1, P=[[2, 1], [1, 3]]), [[1, 1]], [-3, -4]),
    ],
)
def test_last_iterate_follows_documented_conventions(rule, gradients, expected, compiled):
    run = lu.run(
        rule, lu.LinearLosses(gradients), [0] * len(expected), len(gradients), compiled=compiled
    )
    assert run.w[-1] == pytest.approx(expected, abs=1e-6)
    assert not run.diverged
