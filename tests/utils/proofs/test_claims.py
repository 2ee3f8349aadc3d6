"""User-defined claims, and the search for a counterexample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lecture_utils as lu

BOX = lu.Box(-1, 1)
RUN = lu.run(lu.SGD(0.5), lu.LinearLosses([[1, 0], [-2, 1]]), [0, 0], 3, domain=BOX)
ADAPTIVE = lu.Claim("adaptive", lambda t: (t.regret, 2 * np.sqrt(2 * np.cumsum(t.g[:, 0] ** 2))))


def check_claim(sides, run=RUN, **options):
    return lu.check_proof(run, claims=lu.Claim("claim", sides, **options))["claim"]


def test_the_record_has_a_row_for_each_step():
    t = lu.check_proof(RUN, [1, -1]).record
    assert t.k.tolist() == [1, 2, 3] and t.eta.tolist() == [0.5] * 3
    assert t.w.tolist() == [[0, 0], [-0.5, 0], [0.5, -0.5]]
    assert t.g.tolist() == t.m.tolist() == [[1, 0], [-2, 1], [1, 0]]
    assert t.w_next[-1].tolist() == [0, -0.5] and t.A.tolist() == [[1]] * 3
    assert t.regret.tolist() == [-1, 3, 2.5] and t.u.tolist() == [1, -1]


def test_sides_are_compared_elementwise_and_the_worst_entry_is_stored():
    line = check_claim(lambda t: (t.g, 0.5 * t.k - 0.25))
    assert line.ok.tolist() == [False, False, True] and line.lhs.tolist() == [1, 1, 1]
    assert check_claim(lambda t: (t.k[:, None], t.k)).holds


def test_a_ledger_with_no_applicable_line_does_not_hold():
    ledger = lu.check_proof(RUN, claims=lu.proofs.COUNTEREXAMPLE)
    assert not ledger.holds and ledger["returns"].verdict == "not applicable: needs a rule with β₂"


def test_a_line_reports_a_failed_transitive_dependency():
    claims = [
        lu.Claim("false", lambda t: (1, 0)),
        lu.Claim("true", lambda t: (0, 1), r"|x| \leq 1", rests_on=["false"]),
        lu.Claim("later", lambda t: (0, 1), rests_on=["true"]),
    ]
    table = lu.check_proof(RUN, claims=claims)._repr_markdown_()
    assert table.count("holds here, but its proof needs line 1") == 2 and "|x|" not in table


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: check_claim(lambda t: t.regret <= 1), "two sides"),
        (lambda: check_claim(lambda t: (t.u, 1)), "a row for each of its 3 steps"),
        (lambda: lu.check_proof(RUN, claims=[ADAPTIVE, ADAPTIVE]), "different names"),
        (lambda: lu.check_proof(RUN, claims=[len]), "list of lu.Claim"),
        (lambda: lu.Claim(len, "name"), "a name and a function"),
        (
            lambda: lu.refute(lu.proofs.GRADIENT_DESCENT[0], lu.SGD(), BOX, [1], 3, generations=1),
            "applies to no run",
        ),
    ],
)
def test_invalid_claims_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "seed",
    [
        0,
        pytest.param(1, marks=pytest.mark.exhaustive),
        pytest.param(2, marks=pytest.mark.exhaustive),
        pytest.param(3, marks=pytest.mark.exhaustive),
    ],
)
def test_refute_finds_a_counterexample_to_a_false_claim(seed):
    ogd = lu.SGD(2**0.5, schedule="inverse_sqrt")
    counterexample = lu.refute(ADAPTIVE, ogd, BOX, [1], 20, seed=seed)
    g = counterexample.plan.problem.gradients[:, 0]
    assert abs(g).max() <= 1
    assert np.any(counterexample.regret()[1:] > 2 * np.sqrt(2 * np.cumsum(g**2)))


def test_refute_returns_none_and_prints_a_caveat_for_a_true_claim(capsys):
    assert lu.refute(ADAPTIVE, lu.AdaGrad(2**0.5, eps=0), BOX, [1], 20, generations=10) is None
    assert "no proof" in capsys.readouterr().out


def test_refute_supports_matrix_weights():
    monotone = lu.proofs.SHAMPOO[3]
    counterexample = lu.refute(monotone, lu.Muon(ns_steps=None), lu.Ball(1), np.zeros((2, 3)), 4)
    assert counterexample.plan.problem.layers == ((2, 3),)
    assert_allclose(counterexample.w[0], 0)


def test_an_unknown_line_raises_a_key_error_that_lists_the_names():
    claims = [lu.Claim("early", lambda t: (t.k, 9))]
    ledger = lu.check_proof(lu.run(lu.SGD(), lu.LinearLosses([1]), [0], 3), claims=claims)
    with pytest.raises(KeyError, match=r"no line is named 1\. The names are \['early'\]"):
        ledger[1]
    assert 1 not in ledger and ledger.get("late") is None
