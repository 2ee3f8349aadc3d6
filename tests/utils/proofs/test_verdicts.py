"""Verdicts on non-finite, invalid and unchecked claims, and how a ledger reports them."""

import numpy as np
import pytest
from markdown_it import MarkdownIt

import lecture_utils as lu
from lecture_utils import views
from lecture_utils.course import selfcheck
from lecture_utils.course.errors import AnswerError
from lecture_utils.views.controls import slider
from support.explorer_checks import get_state

TRUE_CLAIM = lu.Claim("true", lambda t: (0, 1))


def make_run(steps=3, lr=0.5):
    rule = lu.SGD(lr, schedule="inverse_sqrt")
    return lu.run(rule, lu.Quadratic([1, 1]), [1, 10], steps)


def check_claim(sides, run=None, **options):
    return lu.check_proof(run or make_run(), claims=lu.Claim("claim", sides, **options))["claim"]


@pytest.mark.parametrize(
    ("sides", "holds"),
    [
        ((0, np.inf), True),
        ((-np.inf, 0), True),
        ((-np.inf, np.inf), True),
        ((np.inf, np.inf), False),
        ((np.inf, 0), False),
        ((0, -np.inf), False),
        ((0, np.nan), False),
        ((np.nan, np.inf), False),
    ],
)
def test_an_infinite_bound_holds_and_no_other_non_finite_side_does(sides, holds):
    assert check_claim(lambda t: sides).holds is holds
    assert check_claim(lambda t: sides, equality=True).holds is False


def test_an_infinite_bound_does_not_affect_other_steps_or_entries():
    assert check_claim(lambda t: (t.loss, 1000 / (t.k - 1))).holds
    assert check_claim(lambda t: (t.loss, 1 / (t.k - 1))).ok.tolist() == [True, False, False]
    assert not check_claim(lambda t: (1, np.tile([np.inf, 0], (3, 1)))).ok.any()


def test_an_overflowed_step_does_not_hold():
    run = lu.run(lu.SGD(11), lu.Quadratic([1]), [1], 200)
    line = check_claim(lambda t: (0, t.loss), run)
    assert np.array_equal(line.ok, np.isfinite(line.rhs))
    assert line.verdict == "FAILS, first at step 156, where a side is not finite"


def test_finite_sides_do_not_hold_after_an_overflow():
    run = lu.run(lu.AdaGrad(), lu.LinearLosses([0, 1e200]), [0], 2)
    line = check_claim(lambda t: (t.g / t.A, 0.5), run)  # The true ratio is 1 at step 2.
    assert line.verdict == "not checked: needs a run with no overflow, which starts at step 2"


def test_a_line_with_no_step_is_not_checked():
    empty = lu.Claim("empty", lambda t: (1, 0), every=10)
    ledger = lu.check_proof(make_run(), claims=empty)
    assert ledger["empty"].holds is None and not ledger.holds
    assert ledger["empty"].verdict == "not checked: needs at least 10 steps"
    assert ledger.summary == "No line was checked. Not checked: empty (needs at least 10 steps)."
    assert lu.check_proof(make_run(), claims=[empty, TRUE_CLAIM]).holds
    with pytest.raises(ValueError, match="was not checked"):
        ledger["empty"].sides(1)


@pytest.mark.parametrize("every", [0, -1, 1.5, "3", None, True])
def test_every_must_be_a_positive_integer(every):
    with pytest.raises(ValueError, match="every must be"):
        TRUE_CLAIM.replace(every=every)


@pytest.mark.parametrize(
    "side",
    [
        1j,
        np.ones(3, complex),
        None,
        [0, None, 0],
        "0",
        np.ma.masked_less([0, 1, 2], 1),
        np.ones((3, 0)),
    ],
)
def test_a_side_must_be_real_numbers(side):
    with pytest.raises(ValueError, match="each side of claim 'claim' must be real numbers"):
        check_claim(lambda t: (side, 5))


@pytest.mark.parametrize("shapes", [[(3, 2), (3, 4)], [(3, 2, 1), (3, 1, 2)]])
def test_the_sides_must_have_rows_of_one_shape(shapes):
    with pytest.raises(ValueError, match="rows of one shape"):
        check_claim(lambda t: [np.ones(shape) for shape in shapes])


@pytest.mark.parametrize(
    "sides", [lambda t: (abs(t.w), [10, 5]), lambda t: (t.w, t.w[0]), lambda t: (t.w[-1], 1)]
)
def test_a_per_coordinate_side_is_rejected_when_steps_equals_the_dimension(sides):
    with pytest.raises(ValueError, match="ambiguous with 2 steps and 2 coordinates"):
        check_claim(sides, make_run(2))


def test_a_side_per_step_is_accepted_when_steps_equals_the_dimension():
    line = check_claim(lambda t: (abs(t.w), 19 * t.eta), make_run(2))
    assert line.ok.tolist() == [False, True]
    assert check_claim(lambda t: (t.w, np.broadcast_to([1, 10], t.w.shape)), make_run(2)).holds


@pytest.mark.parametrize("value", [None, "no", np.nan, [], len, 1j, np.ma.masked, [True, None]])
def test_a_condition_must_return_a_truth_value(value):
    with pytest.raises(ValueError, match="condition 'x' of 'claim' must return True or False"):
        check_claim(lambda t: (0, 1), conditions={"x": lambda t: value})


@pytest.mark.parametrize(
    ("value", "holds"), [([True, True], True), ([True, False], None), (0, None)]
)
def test_a_condition_is_met_if_every_entry_is_true(value, holds):
    assert check_claim(lambda t: (0, 1), conditions={"x": lambda t: value}).holds is holds


def test_the_summary_names_the_unchecked_conclusion_of_a_diverged_run():
    ledger = lu.check_proof(make_run(20, lr=30), [0, 0])
    assert ledger.holds and ledger.summary.startswith("The run diverged. Every line that was")
    for text in ledger.summary, repr(ledger), ledger._repr_markdown_().replace("&#95;", "_"):
        assert "Not checked: term_i, regret (needs a bounded domain, for D)" in text


@pytest.mark.filterwarnings("error:constrained_layout")
def test_the_explorer_lists_unchecked_lines():
    explorer = views.explore_claims(
        lu.proofs.ANY_RULE, lambda lr: make_run(20, lr), {"lr": slider("η", 30, 1, 30)}, u=[0, 0]
    )
    assert "The run diverged; lines 5, 7 not checked (regret needs a bounded" in explorer.text
    table = get_state(explorer)["frame"]["table"]["html"]
    assert table.count(">unchecked<") == 2
    assert 'term_i</th><td class="lu-claim">needs a bounded domain, for D<' in table


def test_user_text_is_escaped_in_markdown():
    text = "<b>x</b> | *y* `z` [a](b) &amp;\n\n# $1 \\"
    claims = [
        lu.Claim(text, lambda t: (0, 1), "a <b> \\|c\\| $\n\nd", label=text),
        lu.Claim("other", lambda t: (0, 1), conditions={text: lambda t: False}),
    ]
    markdown = lu.check_proof(make_run(), claims=claims)._repr_markdown_()
    page = MarkdownIt().enable("table").render(markdown)
    expected = "&lt;b&gt;x&lt;/b&gt; | *y* `z` [a](b) &amp;amp; # <span>$</span>1 <span>\\</span>"
    assert page.count(expected) == 4 and page.count("<tr>") == 3
    assert r"$a \lt b\gt \Vert c\Vert d$" in " ".join(page.split())


def test_the_self_check_does_not_count_an_unchecked_conclusion_as_failed():
    proof = [lu.Claim("false", lambda t: (1, 0)), TRUE_CLAIM.replace(every=10)]
    with pytest.raises(AnswerError) as error:
        selfcheck.false_line((1, [0]), proof, lambda losses: make_run(), 1, 1)
    assert "break the last line too" in str(error.value)
