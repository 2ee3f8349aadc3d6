"""Every symbol in the course's proofs is defined, and each definition matches the code."""

import re
from functools import cache

import math_core
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lecture_utils as lu
from lecture_utils import proofs
from lecture_utils.proofs.latex import find_symbols

PROOFS = {name: getattr(proofs, name) for name in proofs.__all__ if name.isupper()}
PAPER_SETTINGS = {"eps": 0, "bias_correction": False, "schedule": "inverse_sqrt"}
AMSGRAD = lu.AMSGrad(0.5, beta1=0.5, beta2=0.75, **PAPER_SETTINGS)
GRADIENTS = np.array([[3.0, 1], [-4, 2], [1, -2]])
MATRIX_GRADIENTS = np.array([[[3.0, 1, 0], [0, 4, 2]], [[1, 0, 4], [2, 3, 0]]])

# An independent parser: a letter or a command, with its name and its subscript.
OPERATOR = re.compile(
    r"\\text\{[^}]*\}"
    r"|\\(?:Vert|vert|leq|sum|sqrt|langle|rangle|top|ln|min|max|infty)(?![a-z])"
)
SYMBOL = re.compile(
    rf"{OPERATOR.pattern}|(?P<base>\\(?:tilde|hat|bar|mathrm)\{{\w+\}}|\\[a-zA-Z]+|[a-zA-Z])"
    r"(?P<name>\^\{\\mathrm\{\w+\}\})?(?:_(?P<subscript>\{(?:[^{}]|\{\w+\})*\}|\\[a-z]+|\w))?"
)


def parse_symbols(latex):
    """Return the symbols in `latex`, with each step subscript replaced by k."""
    return {
        (match["base"], match["name"], re.sub(r"^\{?[kTs].*", "k", match["subscript"] or ""))
        for match in SYMBOL.finditer(latex)
        if match["base"]
    }


def run_in_box(rule, gradients=GRADIENTS, steps=3):
    w0 = np.ones(np.shape(gradients)[1:] or 1)
    return lu.run(rule, lu.LinearLosses(gradients), w0, steps, domain=lu.Box(-1, 1))


def run_shampoo(variant):
    rule = lu.Shampoo(0.5, variant=variant)
    return lu.run(rule, lu.LinearLosses(MATRIX_GRADIENTS), np.zeros((2, 3)), 2)


@cache
def make_runs():
    """Return runs that reach every variant of every formula."""
    return [
        lu.run(lu.SGD(0.1), lu.Quadratic([4, 1]), [1, 2], 3, domain=lu.Ball(9)),
        *(
            run_in_box(lu.AdaGrad(1, eps=eps, variant=variant))
            for eps in (0, 1)
            for variant in ("scalar", "diagonal")
        ),
        *(
            run_in_box(AMSGRAD.replace(beta1=beta1, eps=eps), [3, -1, -1])
            for beta1, eps in [(0, 0), (0, 1), (0.5, 0)]
        ),
        run_in_box(lu.Shampoo(0.5), MATRIX_GRADIENTS),
    ]


@pytest.mark.parametrize("name", PROOFS)
def test_each_formula_defines_exactly_its_symbols(name):
    indices = parse_symbols("k T i s")  # These also appear inside subscripts.
    for claim in PROOFS[name]:
        ledgers = [lu.check_proof(run, claims=claim) for run in make_runs()]
        ledgers = [ledger for ledger in ledgers if not ledger.unchecked]
        assert ledgers, claim
        for ledger in ledgers:
            used = parse_symbols(ledger[claim.name].formula)
            defined = parse_symbols(" ".join(ledger.symbols))
            assert used <= defined <= used | indices, claim


def test_definitions_are_short_and_convert_to_mathml():
    converter = math_core.LatexToMathML()
    items = {item for proof in PROOFS.values() for claim in proof for item in claim.symbols.items()}
    assert items
    for symbol, definition in items:
        parts = definition.split("$")
        assert len(parts) % 2 == 1, symbol
        assert len("x".join(parts[::2]).split()) <= 12, symbol
        for latex in symbol, *parts[1::2]:
            converter.convert_with_local_state(latex, displaystyle=False)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (r"D_\infty^2 + \Delta", [r"D_{\infty}"]),
        (r"A_{k-1} D^2", ["A_k", "D"]),
        (r"\Vert x \Vert_{A_T^{-1}}", ["A_k"]),
        (r"A_{\max} \tilde w + \text{a w} \mathrm{down}", [r"\tilde{w}"]),
        (r"\sqrt{2aw}", ["a", "w"]),
        ("", []),
    ],
)
def test_find_symbols_matches_whole_symbols_in_order(formula, expected):
    assert find_symbols(formula, ["D", r"D_{\infty}", "w", r"\tilde{w}", "a", "A_k"]) == expected


def test_a_ledger_lists_each_symbol_of_its_checked_lines_once():
    def make_claim(formula, symbols, is_applicable=True):
        conditions = {"a condition": lambda t: is_applicable}
        return lu.Claim(formula, lambda t: (0, 1), formula, conditions, symbols=symbols)

    claims = [
        make_claim("q", {"q": "unchecked"}, is_applicable=False),
        make_claim("y < x", {"x": "first x", "y": "first y", "p": "unused"}),
        make_claim("z < x", {"x": "second x", "z": "first z"}),
    ]
    ledger = lu.check_proof(make_runs()[0], claims=claims)
    assert list(ledger.symbols.items()) == [("y", "first y"), ("x", "first x"), ("z", "first z")]


@pytest.mark.parametrize("symbols", [None, "B", ["B"], {"B": 1}, {1: "B"}, {" ": "B"}, {"B": ""}])
def test_invalid_symbols_raise(symbols):
    with pytest.raises(ValueError, match="symbols must map"):
        lu.Claim("name", lambda t: (0, 1), symbols=symbols)


def assert_defined(ledger, formulas):
    """Assert that each definition has the formula that the calling test evaluates."""
    for symbol, formula in formulas.items():
        assert f"${formula}$" in ledger.symbols[symbol]


def test_descent_definitions_match_the_code():
    L, mu, eta = 4, 1, 0.45
    run = lu.run(lu.SGD(eta), lu.Quadratic([mu, L]), [1, 2], 1)
    ledger = lu.check_proof(run, claims=proofs.GRADIENT_DESCENT)
    rho = r"\max(\vert 1 - \eta L \vert, \vert 1 - \eta \mu \vert)"
    assert_defined(ledger, {r"\rho": rho, r"\kappa": r"L / \mu", "H": r"f(w) = w^\top H w / 2"})
    assert_allclose(ledger["best_rate"].sides(1), [(L / mu - 1) / (L / mu + 1), eta * L - 1])
    assert_allclose(ledger.record.loss, (mu + 4 * L) / 2)
    run = lu.run(lu.SGD(eta), lu.Quadratic([mu]), [1], 2)
    ledger = lu.check_proof(run, claims=proofs.ONLINE_TO_BATCH)
    assert_defined(ledger, {r"\bar{w}_T": r"\sum_{k=1}^T w_k / T"})
    assert_allclose(ledger["mean_point"].lhs[-1], ((2 - eta) / 2) ** 2 / 2)


@pytest.mark.parametrize(("variant", "D"), [("diagonal", 2), ("scalar", 8**0.5)])
def test_adagrad_definitions_match_the_code(variant, D):
    run = run_in_box(lu.AdaGrad(1, eps=0.5, eps_root=4, variant=variant))
    ledger = lu.check_proof(run, claims=proofs.ADAGRAD_IN_FULL)
    formulas = {
        "a_0": r"\sqrt{\varepsilon_{\mathrm{root}}} + \varepsilon",
        r"\tau_k": r"\mathrm{Tr} A_k - d a_0" if variant == "diagonal" else "A_k - a_0",
        r"\Delta_k": r"\Delta_1 = A_1",
        "R_T": r"\sum_{k=1}^T (f_k(w_k) - f_k(u))",
    }
    assert_defined(ledger, formulas)
    A, offsets = ledger.record.A, ledger.record.w - ledger.u
    assert_allclose(ledger["jensen"].lhs, (A - (4**0.5 + 0.5)).sum(axis=1))
    assert_allclose(ledger["one_round"].rhs, D**2 * np.diff(A, axis=0, prepend=0).sum(axis=1))
    assert_allclose(ledger["regret"].lhs[-1], (GRADIENTS * offsets).sum())
    assert_allclose(ledger.record.g_max[-1], np.linalg.norm(GRADIENTS, axis=1).max())


def test_counterexample_definitions_match_the_code():
    beta2, c = 0.1, 3
    run = run_in_box(lu.Adam(0.5, beta1=0, beta2=beta2, **PAPER_SETTINGS), [c, -1, -1])
    ledger = lu.check_proof(run, claims=proofs.COUNTEREXAMPLE)
    formulas = {"y": "G_k / c^2", "a": r"2 (2 - \beta_2)", "b": r"3 (1 + 2 \beta_2)"}
    assert_defined(ledger, formulas | {"G_k": "A_k^2", "R_T": r"\sum_{k=1}^T g_k (w_k + 1)"})
    t = ledger.record
    a, b = 2 * (2 - beta2), 3 * (1 + 2 * beta2)
    down, up1, up2 = t.eta * abs(t.g / t.A)[:, 0]
    assert_allclose(ledger["remembered"].rhs, t.A[0] ** 2 / c**2)
    assert_allclose(ledger["first_up"].sides(3), [down / a**0.5, up1])
    assert_allclose(ledger["second_up"].sides(3), [down / b**0.5, up2])
    assert_allclose(ledger["at_least"].rhs, (t.g * (t.w + 1)).sum())


def test_amsgrad_definitions_match_the_code():
    ledger = lu.check_proof(run_in_box(AMSGRAD), claims=[*proofs.MOMENTUM, proofs.ANY_RULE[0]])
    formulas = {
        "B": r"D^2 \mathrm{Tr} A_T / (2 \eta_T)",
        "M": r"\sum_{k=1}^T \eta_k \Vert m_k \Vert_{A_k^{-1}}^2",
        "m_k": r"-\eta_k A_k^{-1} m_k",
        "A_k": r"\Vert x \Vert_{A_k} = \sqrt{x^\top A_k x}",
        r"\eta": r"\eta_k = \eta / \sqrt{k}",
        r"\gamma": r"\beta_1^2 / \beta_2",
    }
    assert_defined(ledger, formulas)
    t = ledger.record
    eta = 0.5 / np.sqrt([[1], [2], [3]])
    B, M = 2**2 * t.A[-1].sum() / (2 * eta[-1, 0]), (eta * t.m**2 / t.A).sum()
    assert_allclose([ledger["along_m"].rhs[-1], ledger["moves"].lhs[-1]], [B + M / 2, M])
    unprojected = t.w - eta * t.m / t.A
    assert_allclose(ledger["expansion"].lhs, (t.A * (unprojected - t.u) ** 2).sum(axis=1))
    coefficient = 0.5 * 0.5 / np.sqrt(0.25 * (1 - 0.5**2 / 0.75)) * np.sqrt(1 + np.log(3))
    norm_sum = np.linalg.norm(GRADIENTS, axis=0).sum()
    assert_allclose(ledger["term_ii"].rhs[-1], coefficient * norm_sum)


def test_shampoo_definitions_match_the_code():
    u = np.arange(6.0)
    one_sided, two_sided = (lu.check_proof(run_shampoo(v), u) for v in ("one_sided", "two_sided"))

    def compute_max_norm(ledger, order):
        return max(np.linalg.norm((w - u).reshape(2, 3), order) for w in ledger.record.w)

    assert_defined(one_sided, {r"G^{\mathrm{row}}_T": r"\sum_{s \leq T} g_s g_s^\top"})
    row_trace = np.sqrt(np.linalg.eigvalsh(sum(g @ g.T for g in MATRIX_GRADIENTS))).sum()
    assert_allclose(one_sided["term_i"].rhs[-1], compute_max_norm(one_sided, 2) ** 2 * row_trace)
    assert "Frobenius" in two_sided.symbols["D"]
    assert_defined(two_sided, {r"G^{\mathrm{full}}_k": r"\sum_{s \leq k} g_s g_s^\top"})
    A, g = two_sided.record.A[-1], MATRIX_GRADIENTS.reshape(2, 6)
    D = compute_max_norm(two_sided, "fro")
    assert_allclose(two_sided["term_i"].rhs[-1], D**2 * np.trace(A))
    assert_allclose(two_sided["lemma"].rhs[-1], np.linalg.eigvalsh(2 * A @ A - g.T @ g)[0])
