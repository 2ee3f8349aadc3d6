"""For any rule, the compiled loop gives NumPy's result or is not used."""

import math
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lecture_utils as lu
from lecture_utils.compiler import kernels
from lecture_utils.runs.jit import cache

pytestmark = pytest.mark.usefixtures("always_compile")

# A grammar of rules whose state is a vector u, a scalar s and a matrix M. The nonterminals are V,
# for any vector, and N, for any scalar.
VECTORS = ["g", "u", "w", "np.tanh(V)", "np.sign(V)", "V[::-1]", "np.roll(V, 1)", "N * V", "V - V"]
VECTORS += ["np.where(V > N, V, 0.5)", "np.clip(V, -1, self.b)", "np.maximum(V, V)", "M @ V / 9"]
VECTORS += ["V / (1 + abs(V))", "w * np.array([x * N for x in V])", "np.diag(M)", "np.exp(-(V**2))"]
SCALARS = ["s", "self.b", "eta", "self.b**k", "k % 3", "1 / k**0.25", "V[0]", "V[-1]", "np.mean(V)"]
SCALARS += ["np.linalg.norm(V)", "abs(V).max()", "np.cos(V @ V)", "min(1, N)", "np.trace(M) / 9"]
CONDITIONS = [
    "k % 4 == 0",
    "k < 5",
    "np.linalg.norm(g) > 1",
    "g[0] > 0",
    "(g * u > 0).all()",
    "s > N",
]
STATEMENTS = ["u = 0.5 * u + 0.3 * np.tanh(V)", "s = np.tanh(N)", "g = np.tanh(V)", "u *= self.b"]
STATEMENTS += ["M = 0.5 * M + np.tanh(np.outer(V, V))", "u = u.copy(); u[0] = np.tanh(N)"]
PRECONDITIONERS = ["1", "1 + abs(N)", "np.sqrt(1 + V**2)", "np.eye(len(g)) + M @ M.T"]


def generate_rule(rng):
    """Return a random optimizer class and its source."""

    def expand_symbols(text, depth=0):
        for symbol, productions in ("V", VECTORS), ("N", SCALARS):
            while symbol in text:
                production = rng.choice(productions[:3] if depth > 1 else productions)
                text = text.replace(symbol, f"({expand_symbols(production, depth + 1)})", 1)
        return text

    lines = []
    for _ in range(4):
        if rng.random() < 0.4:
            lines += [
                f"if {expand_symbols(rng.choice(CONDITIONS))}:",
                f"    {expand_symbols(rng.choice(STATEMENTS))}",
            ]
        else:
            lines.append(expand_symbols(rng.choice(STATEMENTS)))
    body = "\n        ".join(lines)
    initial_u = rng.choice(["0 * w", "w * self.b"])
    m = expand_symbols("V")
    A = expand_symbols(rng.choice(PRECONDITIONERS))
    source = f"""class Rule(lu.Optimizer):
    b: float = 0.5
    def start(self, w):
        return {{"u": {initial_u}, "rest": (0.0, np.eye(len(w)))}}
    def update(self, state, g, k, w, eta):
        u, (s, M) = state["u"], state["rest"]
        {body}
        return {{"u": u, "rest": (s, M)}}, {m} + g, {A}"""
    namespace = {"lu": lu, "np": np}
    exec(source, namespace)
    return namespace["Rule"], source


def run_reference_loop(rule, problem, w, steps, seed):
    """Return the path of the generic method, computed without the package's loops."""
    state = rule.start(w.copy())
    path = [w]
    for k in range(1, steps + 1):
        g = problem.gradient(w, problem.draw(k, seed))
        eta = rule.lr / math.sqrt(k)
        state, m, A = rule.update(state, g, k, w.copy(), eta)
        w = w - eta * (np.linalg.solve(A, m) if np.ndim(A) == 2 else m / A)
        path.append(w)
    return np.array(path)


def run_on_both_backends(*arguments, **options):
    """Return the default run and the run with `compiled=False`."""
    return lu.run(*arguments, **options), lu.run(*arguments, **options, compiled=False)


def mark_exhaustive(values):
    return [pytest.param(value, marks=pytest.mark.exhaustive) for value in values]


@pytest.mark.parametrize("seed", [*range(10), *mark_exhaustive(range(10, 60))])
def test_random_rule_matches_across_sweep_single_run_numpy_and_reference(seed):
    rng = random.Random(seed)
    rule_class, source = generate_rule(rng)
    dim = rng.choice([1, 2, 3, 7])
    size = rng.choice([2, 5, 43])
    numpy_rng = np.random.default_rng(seed)
    problem = lu.Quadratic(numpy_rng.uniform(0.5, 2, dim), noise=0.5)
    w0 = numpy_rng.normal(size=dim)
    lr = numpy_rng.uniform(0.01, 0.1, size)
    rule = rule_class(lr, b=numpy_rng.random(size), schedule="inverse_sqrt")
    sweep = lu.run(rule, problem, w0, 12, seed=np.arange(size))
    assert not sweep.why_slow or "in place" in sweep.why_slow, source
    for i in 0, size - 1:
        member = rule_class(rule.lr[i], b=rule.b[i], schedule="inverse_sqrt")
        single_run, numpy_run = run_on_both_backends(member, problem, w0, 12, seed=i)
        assert_array_equal(sweep.w[i], single_run.w, source)
        for expected in numpy_run.w, run_reference_loop(member, problem, w0, 12, i):
            assert_allclose(single_run.w, expected, 1e-9, 1e-12, err_msg=source)


def make_rule_class(update, start=lambda self, w: 0 * w):
    return type("Rule", (lu.Optimizer,), {"update": update, "start": start})


LOG = []
GENERATOR = np.random.default_rng(0)
COUNT = np.zeros(1)


def update_with_log(self, state, g, k):
    LOG.append(k)
    return state, g, 1


def update_with_counter(self, state, g, k):
    COUNT[0] += 1
    return state, g, 1


def update_with_exception_handler(self, state, g, k):
    try:
        return state, g, math.sqrt(k)
    except Exception:
        return state, g, 1


def update_aliased_state(self, state, g, k):
    m, G = state
    m += g
    return (m, G), G, 1


def update_state_view(self, state, g, k):
    first = state[:1]
    first += 1
    return state, g, state + 1


UNTRACEABLE_RULES = {
    "global list": make_rule_class(update_with_log),
    "global array": make_rule_class(update_with_counter),
    "exception handler": make_rule_class(update_with_exception_handler),
    "random generator": make_rule_class(
        lambda self, s, g, k: (s, g, 1 + (GENERATOR.random() < 1e-12))
    ),
    "global random state": make_rule_class(
        lambda self, s, g, k: (s, g, 1 + (np.random.rand() < 1e-12))  # noqa: NPY002
    ),
    "type check": make_rule_class(lambda self, s, g, k: (s, g, 2 if isinstance(k, int) else 1)),
    "growing state": make_rule_class(
        lambda self, s, g, k: ([*s, g], sum(s) + g, 1), lambda self, w: []
    ),
    "initial state None": make_rule_class(
        lambda _, s, g, k: (g, g if s is None else s, 1), lambda *_: None
    ),
    "sum of broadcast state": make_rule_class(
        lambda _, s, g, k: (s + g * g, g, np.sum(s)), lambda *_: 1.0
    ),
    "aliased state": make_rule_class(update_aliased_state, lambda self, w: (w * 0,) * 2),
    "view of state": make_rule_class(update_state_view),
    "median": make_rule_class(lambda self, s, g, k: (s, g, 1 + np.median(abs(g)))),
    "float32": make_rule_class(lambda self, s, g, k: (s, g.astype(np.float32), 1)),
    "float remainder": make_rule_class(lambda self, s, g, k: (s, g % 0.1, 1)),
}


@pytest.mark.parametrize("name", UNTRACEABLE_RULES)
def test_untraceable_rule_falls_back_to_numpy(name):
    arguments = UNTRACEABLE_RULES[name]([0.01, 0.02, 0.03]), lu.Quadratic([1, 2]), [1, 1], 6
    LOG.clear()
    default_run = lu.run(*arguments)
    assert "the rule is not compiled" in default_run.why_slow
    assert len(LOG) == 18 * (name == "global list") and all(type(k) is int for k in LOG)
    assert_array_equal(default_run.w, lu.run(*arguments, compiled=False).w)


def test_rule_with_scalar_initial_state_is_compiled():
    def update(self, state, g, k):
        m, G = 0.9 * state[0] + g, state[1] + g**2
        return (m, G), m, np.sqrt(G)

    arguments = make_rule_class(update, lambda self, w: (0, 0))(), lu.Rosenbrock(), [-1, 1], 50
    assert not lu.run(*arguments).why_slow
    assert_array_equal(lu.run(*arguments).w, lu.run(*arguments, compiled=False).w)


def test_user_objective_reads_changed_closure_variable_without_recompiling():
    def gradient(w):
        height = w[1] - np.sin(w[0])
        return np.array([w[0] - depth * height * np.cos(w[0]), depth * height])

    problem = lu.Objective(np.sum, gradient)
    compilation_counts = set()
    for depth in 20.0, 3.5, 0.7:
        compiled_run, numpy_run = run_on_both_backends(lu.SGD(depth / 500), problem, [3, -1], 40)
        assert not compiled_run.why_slow
        assert_allclose(compiled_run.w, numpy_run.w, 1e-12)
        compilation_counts.add(kernels.compile_kernel.cache_info().misses)
    assert len(compilation_counts) == 1  # Numbers are not part of the machine code.


def test_edited_update_is_not_read_from_cache():
    for formula, expected in ("g + g", -2), ("g * g", -1), ("g * 3.0", -3), ("g * 4.0", -4):
        update = eval(f"lambda self, state, g, k: (state, {formula}, 1)")
        assert lu.run(make_rule_class(update)(1), lu.LinearLosses([1]), [0], 1).w[-1] == expected


@pytest.mark.parametrize("function", [np.exp, np.tanh])
def test_compiled_exp_and_tanh_match_numpy(function):
    x = np.concatenate([np.linspace(-700, 709.7, 3001), np.geomspace(1e-300, 30, 999), [0, -1e9]])
    rule = make_rule_class(lambda self, state, g, k: (state, -function(g), 1))(1)
    run = lu.run(rule, lu.LinearLosses([x]), 0 * x, 1)
    assert not run.why_slow
    assert_allclose(run.w[1], function(x), 7e-16)


@pytest.mark.parametrize("size", [1, 5, 41])
@pytest.mark.parametrize("has_distinct_seeds", [False, True])
def test_network_gradient_is_compiled(size, has_distinct_seeds):
    X, y = lu.datasets.digits()
    network = lu.Network(X[:99, :13], y[:99], 7, 0.01, 11)
    rule = lu.Adam(np.geomspace(0.001, 0.1, size))
    seed = np.arange(size) * has_distinct_seeds
    compiled_run, numpy_run = run_on_both_backends(rule, network, network.initial(), 9, seed=seed)
    assert not compiled_run.why_slow
    assert_allclose(compiled_run.w, numpy_run.w, 1e-9, 1e-12)


PACKAGE_DIRECTORY = Path(lu.__file__).parent
JIT_DIRECTORIES = "runs/jit", "compiler", "tracing"
FALLBACK_SCRIPT = """
import numpy as np, lecture_utils as lu
rules = [
    lu.AMSGrad([.1, .2], beta1=[[0], [.5]]),
    lu.AdaGrad([.1, .2], variant="scalar"),
    lu.AdaGrad(variant="full"),
]
for rule in rules:
    run = lu.run(rule, lu.Quadratic([1, 2], noise=1), [.1, .1], 30, domain=lu.Ball(.2))
    print(run.w[..., -1, :].round(10), run.step_sizes[..., -1, :].round(10))
    print(run.regret()[..., -1].round(8))
print(lu.__path__[0])
print(run.why_slow)
"""


class ScriptOutput(NamedTuple):
    results: list[str]
    package_directory: Path
    why_slow: str


def run_fallback_script(import_directory, preamble=""):
    """Run `FALLBACK_SCRIPT` in a new process, which imports the package in `import_directory`."""
    environment = os.environ | {"PYTHONPATH": str(import_directory), "PYTHONUTF8": "1"}
    command = [sys.executable, "-P", "-c", preamble + FALLBACK_SCRIPT]
    output = subprocess.check_output(command, env=environment, encoding="utf-8")
    *results, package_directory, why_slow = output.splitlines()
    return ScriptOutput(results, Path(package_directory), why_slow)


@pytest.fixture(scope="module")
def results_with_jit():
    output = run_fallback_script(PACKAGE_DIRECTORY.parent)
    assert not output.why_slow
    return output.results


def test_results_are_the_same_without_llvmlite(results_with_jit):
    preamble = "import sys; sys.modules['llvmlite'] = None"
    output = run_fallback_script(PACKAGE_DIRECTORY.parent, preamble)
    assert output.results == results_with_jit
    assert "llvmlite" in output.why_slow


@pytest.mark.parametrize(
    "removed_directories", [JIT_DIRECTORIES, *mark_exhaustive([("compiler",)])], ids="+".join
)
def test_results_are_the_same_with_jit_directories_removed(
    removed_directories, results_with_jit, tmp_path
):
    package_copy = tmp_path / "lecture_utils"
    shutil.copytree(PACKAGE_DIRECTORY, package_copy)
    for directory in removed_directories:
        shutil.rmtree(package_copy / directory)
    output = run_fallback_script(tmp_path)
    assert output.package_directory == package_copy
    assert output.results == results_with_jit
    assert "No module named" in output.why_slow


def test_jit_source_names_no_optimizer():
    paths = [path for name in JIT_DIRECTORIES for path in (PACKAGE_DIRECTORY / name).glob("*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in paths).lower()
    assert not [name for name in ("sgd", "adam", "adagrad", "rmsprop", "beta") if name in text]


def test_entry_points_name_existing_attributes():
    # After a rename, a stale string would silently exclude a method from the purity analysis.
    objects = {"optimizer": lu.SGD(), "problem": lu.Rosenbrock(), "domain": lu.Ball(1)}
    for entry_point in cache.RULE_ENTRY_POINT, cache.GRADIENT_ENTRY_POINT, cache.LOSS_ENTRY_POINT:
        for name in entry_point.attributes:
            assert any(hasattr(objects[field], name) for field in entry_point.fields), name


@pytest.mark.parametrize("seed", [*range(100, 104), *mark_exhaustive(range(104, 116))])
def test_sweep_with_shared_state_matches_reference(seed):
    rng = random.Random(seed)
    rule_class, source = generate_rule(rng)
    dim = rng.choice([2, 19])
    size = rng.choice([5, 11, 70])
    problem = lu.LinearLosses(np.random.default_rng(seed).normal(size=(7, dim)))
    rule = rule_class(lr=np.geomspace(0.01, 0.1, size), schedule="inverse_sqrt")
    w0 = np.ones(dim)
    sweep = lu.run(rule, problem, w0, 12)
    assert not sweep.why_slow or "in place" in sweep.why_slow, source
    for i in 0, size // 2, size - 1:
        expected = run_reference_loop(rule.replace(lr=rule.lr[i]), problem, w0, 12, 0)
        assert_allclose(sweep.w[i], expected, 1e-9, 1e-12, err_msg=source)


@pytest.mark.parametrize("rule", [lu.Shampoo(), lu.Muon(), lu.Muon(ns_steps=None)], ids=repr)
def test_shared_state_persists_across_chunks(rule, monkeypatch):
    monkeypatch.setattr(
        "lecture_utils.runs.jit.loops.CompiledStepLoop.get_chunk_size", lambda self: 4
    )
    losses = lu.LinearLosses(np.random.default_rng(0).normal(size=(9, 11, 7)))
    rule = rule.replace(lr=np.geomspace(0.01, 1, 37))
    compiled_run, numpy_run = run_on_both_backends(rule, losses, np.zeros(77), 10)
    assert not compiled_run.why_slow
    assert_allclose(compiled_run.w, numpy_run.w, rtol=1e-6, atol=1e-7)


def test_compiled_sqrt_equals_numpy_exactly():
    rng = np.random.default_rng(0)
    roots = rng.uniform(1, 2, 30_000)
    near_ties = roots * np.nextafter(roots, 2)
    near_powers = 2.0 ** np.arange(-20, 20)[:, None] * (1 + np.arange(-50, 50) * 2.0**-53)
    random_doubles = rng.integers(0x7FF << 52, size=60_000).view(float)
    x = np.concatenate([near_ties, near_powers.ravel(), random_doubles, [0, 5e-324] * 8])
    rule = make_rule_class(lambda self, state, g, k: (state, -np.sqrt(g), 1))(1)
    run = lu.run(rule, lu.LinearLosses([x]), 0 * x, 1)
    assert not run.why_slow
    assert_array_equal(run.w[1], np.sqrt(x))


@pytest.mark.parametrize("dim", [1, 2, 5, 12])
def test_jacobi_eigenvalues_match_numpy(dim):
    rng = np.random.default_rng(dim)
    factors = rng.normal(size=(200, dim, dim)) * 10 ** rng.uniform(-6, 0, (200, dim, 1))
    factors *= (rng.random((200, 1, dim)) < 0.7) * 10 ** rng.uniform(-60, 60, (200, 1, 1))
    factors[0] = 0
    factors[1] = np.eye(dim)
    factors[2] = 1

    class Gram(lu.Optimizer):
        by_layer = True

        def update(self, state, g, k):
            return state, 0 * g, lu.Kronecker(g @ g.T)

    run = lu.run(Gram(), lu.LinearLosses(factors), np.zeros((dim, dim)), 200)
    A = np.concatenate(
        [trajectory.A.values[:, 0, ::dim] for _, trajectory in run.iter_trajectories()]
    )
    assert not run.why_slow
    for values, matrix in zip(A, factors @ factors.mT, strict=True):
        expected = np.linalg.eigvalsh(matrix)
        is_above_noise = expected > 2e-13 * expected[-1]
        assert_allclose(
            np.sort(values)[is_above_noise], expected[is_above_noise], 0, 4e-15 * expected[-1]
        )
        assert np.all(np.sort(values)[~is_above_noise] <= 3e-13 * expected[-1])


def test_first_step_comparison_detects_shape_dependent_gradient():
    class ShapeDependent(lu.Quadratic):
        def gradient(self, w, draw=None):
            return w * len(w)  # w has the shape (1, 2) on NumPy, and (2,) when traced.

    run = lu.run(lu.SGD(0.25), ShapeDependent([1, 1]), [1, 1], 1)
    assert "differ from NumPy's" in run.why_slow and run.w[1].tolist() == [0.75, 0.75]


def test_state_with_views_of_one_array_falls_back_to_numpy():
    def update(self, state, g, k):
        a, b = state
        a += g
        c = 0.5 * b if k > 4 else 0.25 * b
        return (c, c[::-1] if k > 4 else c * 1), b + g, 1

    arguments = make_rule_class(update, lambda self, w: (0 * w, 1 + 0 * w))(), lu.Quadratic([1, 2])
    default_run, numpy_run = run_on_both_backends(*arguments, [1, -1], 9)
    assert "in place" in default_run.why_slow
    assert_array_equal(default_run.w, numpy_run.w)


def test_post_init_derives_attributes_per_member():
    class Derived(lu.HeavyBall):
        def __post_init__(self):
            super().__post_init__()
            object.__setattr__(self, "alpha", 1 - self.beta1)

        def update(self, m, g, k):
            m = self.beta1 * m + self.alpha * g
            return m, m, 1

    class Halved(lu.SGD):
        def __post_init__(self):
            super().__post_init__()
            object.__setattr__(self, "lr", self.lr / 2)

    arguments = lu.Quadratic([1, 1]), [1, 1], 10
    for options in {"beta1": [0.5, 0.9]}, {"beta1": 0.5}:
        derived = lu.run(Derived(0.1, **options), *arguments)
        expected = lu.run(lu.HeavyBall(0.1, **options), *arguments)
        assert_allclose(derived.w, expected.w)
        assert ("derives alpha" in derived.why_slow) == bool(derived.plan.shape)
    with pytest.raises(ValueError, match="Halved cannot be swept"):
        lu.run(Halved([1, 2]), *arguments)


def test_variable_change_in_namedtuple_method_or_schedule_invalidates_trace():
    class State(NamedTuple):
        m: float

        def add(self, g):
            return State(scale * g)

    class Rule(lu.Optimizer):
        def start(self, w):
            return State(0 * w)

        def update(self, state, g, k):
            return state.add(g), state.add(g).m * self.schedule(k), 1

    for scale, rate in (1, 1), (3, 1), (3, 2):
        run = lu.run(Rule(1, schedule=eval(f"lambda k: {rate}")), lu.LinearLosses([1]), [0], 2)
        assert run.w[-1] == -2 * scale * rate**2 and not run.why_slow


@pytest.mark.parametrize(
    "rule", [lu.SGD(), lu.AMSGrad(beta1_decay=0.9), lu.Shampoo(), lu.Muon()], ids=repr
)
def test_built_in_update_is_compiled_with_impure_gradient(rule):
    log = []
    problem = lu.Objective(np.sum, lambda w: log.append(1) or w)
    run = lu.run(rule, problem, np.eye(2), 5)
    assert run.why_slow.startswith("the gradient and the projection") and len(log) == 5
