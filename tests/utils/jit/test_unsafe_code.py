"""A default run equals a plain Python loop for any user code, even in a branch taken late."""

import textwrap

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lecture_utils as lu
from lecture_utils.runs.recording import Backend

pytestmark = [
    pytest.mark.usefixtures("always_compile"),
    pytest.mark.filterwarnings("ignore:the matrix subclass"),
]

PRELUDE = """
import collections, functools, itertools, math, types
from typing import NamedTuple
import numpy as np

LOG, COUNTS, TOTAL, FLAGS, CALLS = [], {"n": 0}, np.zeros(1), [False], 0
MASKED = np.ma.masked_equal([1.0, 2.0, -9.0], -9)
MATRIX = np.array([[2.0]]).view(np.matrix)
BOUNDS = np.array([0.5, np.nan])
FLOAT32 = np.float32([0.1])
LARGE_INTEGERS = np.array([2**60 + 1])
CONFIG = types.SimpleNamespace(scale=0.5)
COUNTER = itertools.count()
DEQUE = collections.deque()

class Pair(NamedTuple):
    a: float
    b: float

    def __add__(self, other):
        COUNTS["n"] += 1
        return self.a + other + COUNTS["n"]

class CountingProperty:
    @property
    def value(self):
        COUNTS["n"] += 1
        return COUNTS["n"]

class DictWithDefault(dict):
    def __missing__(self, key):
        return 2.0

def count_call():
    global CALLS
    CALLS += 1
    return CALLS

def make_counter():
    n = 0
    def increment():
        nonlocal n
        n += 1
        return n
    return increment

def append_default(value, log=LOG):
    log += [value]
    return len(log)

COUNTING, DEFAULTS = CountingProperty(), DictWithDefault()
increment, append = make_counter(), LOG.append
"""

# Each sets the scalar x from the step k, a vector v, and the state's flag, integer n and scalar s.
COMPILABLE_SNIPPETS = [
    "x = np.tanh(v @ v)",
    "x = CONFIG.scale * max(v[0], 0.1)",
    "x = np.array([v[0], k, True]).mean()",
    "x = np.asarray(v, dtype=float)[-1]",
    "x = k % 3 - k // 4 + (-k) % 5",
    "x = 1 / (k - 2)",
    "x = (-1) ** k",
    "x = 1 - 0.9**k",
    "x = 1.1**k / 1.2**k",
    "x = 1.0 * (1e-60**k > 0)",
    "x = np.log(np.exp(-700.0 - k) + 5e-324)",
    "x = np.isnan(np.minimum(v[0], BOUNDS)).sum()",
    "x = np.sign(1.0 / np.array([(k - k) * -1]))[0]",
    "x = np.sign(1.0 / np.array([(k - k) // -k]))[0]",
    "x = 1.0 if k in (7, 9, 30) else 0.0",
    "x = 1.0 if all(entry > 0 for entry in v[:2]) else 0.5",
    "x = sum([entry * entry for entry in v])",
    "x = 0.5 if flag else 0.25",
    "x = 0.5 if s is None else 0.25",
    "old = s; s += 1; x = old",
    "u = v * 1; same = np.asarray(u); u += 1; x = same[0]",
    "items = []; items.append(v[0]); x = items.pop()",
    "u = v.copy(); u[0] = 3; u *= 2; x = u.sum()",
    "match k % 2:\n    case 0:\n        x = 1.0\n    case _:\n        x = 2.0",
    "if len(v) > 99:\n    raise ValueError(f'{len(v)} entries')",
]
UNSAFE_SNIPPETS = [
    "x = 1.0 if flag is True else 0.0",
    "x = 1.0 if (k > 2) is (True if k > 1 else None) else 0.0",
    "match flag:\n    case True:\n        x = 1.0",
    "match k:\n    case int():\n        x = 1.0",
    "try:\n    x = {7: 0.1, 8: 0.5}[k]\nexcept Exception:\n    x = 1.0",
    "try:\n    x = s.copy()\nexcept AttributeError:\n    x = 2.0",
    "with np.errstate(all='raise'):\n    x = np.float64(1) / (k - 31)",
    "x = 1.0 if isinstance(k, int) else 0.0",
    "x = 1.0 if type(s) == float else 0.0",
    "x = 1.0 * np.isscalar(k) + np.iterable(k)",
    "x = 1.0 * hasattr(k, 'shape')",
    "x = 1.0 * (k.__class__.__name__ == 'int')",
    "x = len(f'{k}') + len('%s' % k)",
    "x = len([0] * k)",
    "x = 1.0 * ((1, 2) == k)",
    "x = ~(k > 9)",
    "x = (k > 1) + (k > 2)",
    "x = 1.0 * ((v * v >= 0) @ (v * v >= 0))",
    "x = round(k / 2) + int(v[0] * 9) + math.sqrt(k)",
    "x = {8: 1.0}.get(k, 0.0) + (k in {9})",
    "n = (1103515245 * n + 12345) % 2**31; x = n / 2**31",
    "x = (3**k * 3**k + 1) % 7",
    "x = (k**4 * k**4 * k**4 + 1) % 2",
    "x = (LARGE_INTEGERS[0] + k) % 2",
    "x = np.array([k, k]) ** -1; x = x[0]",
    "x = np.minimum(1, 1 / (k - 33))",
    "x = np.minimum(1, 1e9**k)",
    "x = np.fmin(1, abs((20.0 - k) ** 0.5))",
    "x = 1.0 * np.isnan((20.0 - k) ** 0.25)",
    "x = k // (k - 35)",
    "x = k.sum()",
    "x = (MASKED * v[0]).mean()",
    "x = (MATRIX * np.outer(v[:1], v) * np.outer(v, v))[0, 0]",
    "x = (FLOAT32 * k)[0] * 1e8 - k * 1e7",
    "x = np.emath.sqrt(-1.0 - v @ v).imag",
    "x = np.outer(v, [1.0, 2.0]).T.ravel('K')[1]",
    "u = np.array([k, k]); u[0] = 0.5; x = u[0]",
    "u = np.where(k > 0, s, 0.0); old = u; u += 1; x = old * 1",
    "u = v * 1; view = u[::-1]; u += 1; x = view[0]",
    "LOG.append(k); x = len(LOG)",
    "append(k)",
    "x = append_default(k)",
    "DEQUE.append(k); x = len(DEQUE)",
    "COUNTS['n'] += 1; x = COUNTS['n']",
    "COUNTS.update(n=COUNTS['n'] + 1); x = COUNTS['n']",
    "x = 1.0 * FLAGS[0]; FLAGS[0] = True if k % 2 else False",
    "TOTAL[0] += 1; x = TOTAL[0]",
    "np.add(TOTAL, 1, TOTAL); x = TOTAL[0]",
    "np.add.at(TOTAL, 0, 1); x = TOTAL[0]",
    "CONFIG.scale *= 0.9; x = CONFIG.scale",
    "vars(CONFIG)['scale'] += 1; x = CONFIG.scale",
    "x = count_call()",
    "x = increment()",
    "x = next(COUNTER)",
    "x = COUNTING.value",
    "x = Pair(1.0, 2.0) + 1.0",
    "x = DEFAULTS['a']",
]
STEP_COUNT = 40
LR = 0.05
W0 = np.array([1.0, -0.5, 0.25])


def indent_lines(lines):
    return textwrap.indent("\n".join(lines), " " * 4)


def format_branches(branches):
    lines = ["total = 0.0"]
    for condition, snippet in branches:
        lines += ["x = 0.0", f"if {condition}:", indent_lines([snippet]), "total = total + x"]
    return indent_lines(lines)


def generate_program(rule_branches, gradient_branches):
    return f"""{PRELUDE}
def gradient(v, k):
    flag, n, s = k > 1, 123456789 * k, 0.5
{format_branches(gradient_branches)}
    return v * [1, 2, 3] + np.sin(total)

def update(self, state, v, k):
    flag, n, s = state
{format_branches(rule_branches)}
    return (k % 2 == 0, n, s), v + np.sin(total), 1
"""


def run_reference_loop(namespace, lr):
    state = True, 12345, 0.5
    w = W0
    path = [W0]
    for k in range(1, STEP_COUNT + 1):
        g = np.array(namespace["gradient"](w.copy(), k), float)
        state, m, A = namespace["update"](None, state, g, k)
        w = w - lr * (np.array(m, float) / A)
        path.append(w)
    return np.array(path)


def run_with_package(namespace, lr):
    methods = {"update": namespace["update"], "start": lambda self, w: (True, 12345, 0.5)}
    problem = lu.OnlineObjective(lambda w, k: 0.0, namespace["gradient"])
    return lu.run(type("Rule", (lu.Optimizer,), methods)(lr), problem, W0, STEP_COUNT)


def compare_with_reference(source):
    """Check the path, the side effects and any exception. Return the run, if there is one."""
    reference = {"__name__": "__main__"}
    namespace = {"__name__": "__main__"}
    exec(source, reference)
    exec(source, namespace)
    try:
        with np.errstate(all="ignore"):
            expected = run_reference_loop(reference, LR)
    except OverflowError:  # In a gradient, this is how Python's numbers diverge.
        expected = np.array([np.nan])
    except Exception as error:
        with pytest.raises(type(error)):
            run_with_package(namespace, LR)
        return None
    if not np.isfinite(expected).all():
        try:
            assert run_with_package(namespace, LR).diverged, source
        except (OverflowError, ValueError) as error:
            assert isinstance(error, OverflowError) or "not finite" in str(error), source
        return None
    run = run_with_package(namespace, LR)
    assert_allclose(run.w, expected, 1e-9, 1e-11, err_msg=source)
    for name in "LOG", "COUNTS", "FLAGS", "CALLS", "DEQUE":
        assert namespace[name] == reference[name], source
    return run


@pytest.mark.parametrize("snippet", COMPILABLE_SNIPPETS)
def test_safe_code_is_compiled(snippet):
    branches = [("k > 5", snippet)]
    for source in generate_program(branches, []), generate_program([], branches):
        run = compare_with_reference(source)
        assert run.why_slow == "" and run._replay.backend is Backend.STEP


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("snippet", UNSAFE_SNIPPETS)
@pytest.mark.parametrize("is_in_rule", [True, False], ids=["rule", "gradient"])
def test_unsafe_code_in_late_branch_falls_back_with_reason(snippet, is_in_rule):
    branches = [("k > 5", snippet)]
    source = generate_program(branches, []) if is_in_rule else generate_program([], branches)
    run = compare_with_reference(source)
    assert run is None or "not compiled" in run.why_slow


CONDITIONS = st.builds(
    str.format,
    st.sampled_from(["k > {}", "k == {}", "k % {} == 0", "k > {} and v[0] > 0", "k < {}"]),
    st.integers(4, STEP_COUNT),
)
SNIPPETS = st.sampled_from(COMPILABLE_SNIPPETS) | st.sampled_from(UNSAFE_SNIPPETS)
BRANCHES = st.lists(st.tuples(CONDITIONS, SNIPPETS), max_size=2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
@pytest.mark.exhaustive
@settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(BRANCHES, BRANCHES)
def test_generated_rule_and_objective_match_reference(rule_branches, gradient_branches):
    compare_with_reference(generate_program(rule_branches, gradient_branches))
