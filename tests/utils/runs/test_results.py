"""A `Run` is unaffected by later changes to user code and variables, and can be pickled."""

import copy
import functools
import importlib
import itertools
import pickle
import subprocess
import sys
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lecture_utils as lu

NOTEBOOK = """
import functools, types
from typing import NamedTuple
import numpy as np, pandas as pd, lecture_utils as lu

config, gain, options = {"c": 1.0}, 1.0, types.SimpleNamespace(shift=0.25)
table, frame = np.ones((900, 2)), pd.DataFrame({"x": [1.0, 2.0]})

class State(NamedTuple):
    m: np.ndarray

    def step(self, g):
        return State(0.5 * self.m + gain * g)

class Rule(lu.HeavyBall):
    def start(self, w):
        return State(super().start(w))

    def update(self, state, g, k):
        state = state.step(np.sign(g) * abs(g))
        return state, state.m, gain

class ShiftedQuadratic(lu.Problem):
    def value(self, w, draw=None):
        return config["c"] * np.sum((w - options.shift) ** 2, axis=-1) / 2

    def gradient(self, w, draw=None):
        return config["c"] * (w - options.shift)

PROBLEMS = {
    "subclass": ShiftedQuadratic(),
    "array": lu.Objective(lambda w: table.mean() * w @ w / 2, lambda w: table.mean() * w),
    "frame": lu.Objective(lambda w: frame.x @ w**2 / 2, lambda w: frame.x.to_numpy() * w),
    "built in": lu.Quadratic([1, 2], noise=1),
}

def make_run(name, **options):
    rule = Rule([0.1, 0.2], schedule=lambda k: gain / k)
    return lu.run(rule, PROBLEMS[name], [1, -1], 30, domain=lu.Box(-1, 1), **options)

def collect_outputs(run):
    ledger = lu.check_proof(run[1], [0.5, 0])
    parts = run.w, run.loss, run.diverged, run.step_sizes, run.regret([0, 0]), run[0].regret([0, 0])
    return [*parts, ledger.regret, ledger.record.g, ledger["monotone"].rhs]
"""
LATER_CELL = """
config["c"], gain, options.shift, table[:], frame["x"] = 100, 3.0, 9, 7, [5.0, 6.0]
PROBLEMS["built in"].noise = 8
Rule.update = ShiftedQuadratic.gradient = State.step = None
"""
PROBLEM_NAMES = ["subclass", "array", "frame", "built in"]


@pytest.fixture
def notebook():
    namespace = {"__name__": "__main__"}
    exec(NOTEBOOK, namespace)
    return namespace


def assert_outputs_equal(actual, expected):
    for left, right in zip(actual, expected, strict=True):
        assert_array_equal(left, right)


@pytest.mark.parametrize("name", PROBLEM_NAMES)
def test_later_cell_does_not_change_result(name, notebook, compiled):
    first, second = (
        notebook["make_run"](name, record_every=7, compiled=compiled) for _ in range(2)
    )
    expected = notebook["collect_outputs"](first)
    exec(LATER_CELL, notebook)
    assert_outputs_equal(notebook["collect_outputs"](second), expected)


def test_isinstance_in_claim_matches_user_classes(notebook):
    conditions = {
        "the rule": lambda t: isinstance(t.rule, notebook["Rule"]),
        "the problem": lambda t: isinstance(t.plan.problem, notebook["ShiftedQuadratic"]),
    }
    claim = lu.Claim("small", lambda t: (t.plan.problem.value(t.w), 1.1), conditions=conditions)
    run = notebook["make_run"]("subclass")[0]
    notebook["config"]["c"] = 100
    assert lu.check_proof(run, claims=claim).holds


def test_each_run_keeps_loss_from_its_own_variables(notebook):
    runs, notebook["options"].shift = [], 0
    for notebook["config"]["c"] in 1, 100:
        runs.append(lu.run(lu.SGD(0.001), notebook["ShiftedQuadratic"](), [1], 50))
    assert [run.loss[0] for run in runs] == [0.5, 50]
    assert [run.w[1, 0] for run in runs] == [0.999, 0.9]


@pytest.mark.parametrize("name", PROBLEM_NAMES)
def test_result_round_trips_through_pickle_deepcopy_and_joblib(name, notebook, tmp_path):
    run, update = notebook["make_run"](name), notebook["Rule"].update
    joblib.dump(run, tmp_path / "run")
    copies = pickle.loads(pickle.dumps(run)), copy.deepcopy(run), joblib.load(tmp_path / "run")
    for other in copies:
        assert_outputs_equal(notebook["collect_outputs"](other), notebook["collect_outputs"](run))
        assert repr(other) == repr(run) and not other.w.flags.writeable
    assert_array_equal(pickle.loads(pickle.dumps(run[1])).regret([0, 0]), run.regret([0, 0])[1])
    assert notebook["Rule"].update is update  # Loading has not modified the live class.


@pytest.mark.exhaustive
def test_result_from_another_process_loads_without_its_code(notebook):
    script = f"""{NOTEBOOK}
import pickle, sys
sys.stdout.buffer.write(pickle.dumps([make_run(name) for name in PROBLEMS]))"""
    output = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    for name, run in zip(PROBLEM_NAMES, pickle.loads(output), strict=True):
        assert_outputs_equal(
            notebook["collect_outputs"](run),
            notebook["collect_outputs"](notebook["make_run"](name)),
        )


@pytest.mark.exhaustive
def test_joblib_workers_return_results(notebook):
    make_run = notebook["make_run"]
    with joblib.Parallel(2) as parallel:
        runs = parallel(joblib.delayed(make_run)(name) for name in PROBLEM_NAMES[:2])
    for name, run in zip(PROBLEM_NAMES, runs, strict=False):
        assert_outputs_equal(
            notebook["collect_outputs"](run), notebook["collect_outputs"](make_run(name))
        )


def test_snapshot_includes_user_module(tmp_path, monkeypatch, compiled):
    (tmp_path / "my_model.py").write_text("c = 1\ndef gradient(w):\n    return c * w\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_model", raising=False)
    model = importlib.import_module("my_model")
    problem, runs = lu.Objective(lambda w: model.c * w @ w / 2, model.gradient), []
    for model.c in 1, 4:
        runs.append(lu.run(lu.SGD(0.125), problem, [1], 2, record_every=2, compiled=compiled))
    assert [run.regret([0])[-1] for run in runs] == [0.5 + 0.875**2 / 2, 2.5]
    assert not compiled or not runs[1].why_slow


def test_changed_external_file_keeps_loss_and_fails_replay(tmp_path):
    path = tmp_path / "scale"
    path.write_text("1")

    class Scaled(lu.Quadratic):
        def value(self, w, draw=None):
            return float(path.read_text()) * super().value(w, draw)

    run = lu.run(lu.SGD(0.5), Scaled([1]), [1], 1)
    assert run.regret([0]).tolist() == [0, 0.5]
    path.write_text("2")
    assert run.loss.tolist() == [0.5, 0.125]
    for query in run.regret, lambda u: lu.check_proof(run, u):
        with pytest.raises(ValueError, match="cannot be replayed"):
            query([0])


def test_unpicklable_reference_disables_only_replay():
    lock = threading.Lock()

    def compute_gradient(w):
        with lock:
            return w

    run = lu.run(lu.SGD(0.5), lu.Objective(lambda w: w @ w / 2, compute_gradient), [1], 1)
    loaded = pickle.loads(pickle.dumps(run))
    assert loaded.loss.tolist() == [0.5, 0.125] and run.step_sizes.tolist() == [[0.5]]
    with pytest.raises(ValueError, match="cannot be replayed: its code uses a lock"):
        _ = loaded.step_sizes


def test_snapshot_preserves_views_of_shared_buffer():
    class Model:
        def __init__(self):
            self.parameters = np.zeros(4)
            self.W = self.parameters.reshape(2, 2).T

        def compute_loss(self, w):
            self.parameters[:] = w
            return np.sum(self.W**2)

    problem = lu.Objective(Model().compute_loss, lambda w: 2 * w)
    sweep = lu.run(lu.SGD([0.25, 0.5]), problem, np.ones(4), 2)
    assert sweep.loss.tolist() == [[4, 1, 0.25], [4, 0, 0]]
    assert sweep.regret(np.zeros(4)).tolist() == [[0, 4, 5], [0, 4, 4]]


USER_OBJECT_SOURCES = [
    "class Holder[T]:\n    c = 2.0\nholder = Holder()",
    "class Holder:\n    __slots__ = 'c',\nholder = Holder()\nholder.c = 2.0",
    "class Holder:\n    def __init__(self): self._d = {'c': 2.0}\n"
    "    def __getattr__(self, name): return self._d[name]\nholder = Holder()",
    "class Holder(collections.defaultdict):\n    c = 2.0\n"
    "    def __init__(self): super().__init__(float)\nholder = Holder()",
    "class Holder:\n    def __new__(cls, c): return super().__new__(cls)\n"
    "    def __init__(self, c): self.c = c\nholder = Holder(2.0)",
    "class Holder:\n    def __hash__(self): return hash(self.c)\n"
    "holder = Holder()\nholder.c = 2.0\nholder.others = {holder}",
    "class Holder(enum.Enum):\n    A = 2.0\n    c = property(lambda self: self.value)\n"
    "holder = Holder.A",
    "x = 2.0\nclass Holder:\n    c = property(lambda self: eval('x'))\nholder = Holder()",
    "@functools.cache\ndef get_c(): return 2.0\n"
    "class Holder:\n    c = property(lambda self: get_c())\nholder = Holder()",
    "@dataclasses.dataclass(frozen=True)\nclass Holder:\n    c: float = 2.0\nholder = Holder()",
]


@pytest.mark.parametrize("source", USER_OBJECT_SOURCES)
def test_replay_supports_user_object(source, compiled):
    namespace = {"__name__": "__main__"}
    exec(f"import collections, dataclasses, enum, functools\n{source}", namespace)
    functions = eval("lambda w: holder.c * w @ w / 2, lambda w: holder.c * w", namespace)
    run = lu.run(lu.SGD(0.25), lu.Objective(*functions), [1], 2, record_every=2, compiled=compiled)
    assert copy.deepcopy(run).regret([0]).tolist() == [0, 1.25]


def test_custom_compute_schedule_is_stored_with_run(compiled):
    class Decaying(lu.SGD):
        def compute_schedule(self, k):
            return 1.0 / k**power

    power = 1
    run = lu.run(Decaying(1), lu.LinearLosses([1]), [0], 2, compiled=compiled)
    power = 0
    assert run.w[-1] == -1.5 and run.step_sizes.tolist() == [[1], [0.5]]


def test_problem_that_reduces_across_points_raises(compiled):
    class EuclideanNorm(lu.Problem):
        def value(self, w, draw=None):
            return np.linalg.norm(w)

        def gradient(self, w, draw=None):
            return w / np.linalg.norm(w)

    with pytest.raises(ValueError, match="EuclideanNorm.value must return a loss for each point"):
        lu.run(lu.SGD(), EuclideanNorm(), [1, 2], 3, compiled=compiled)
    with pytest.raises(ValueError, match="EuclideanNorm.gradient must treat each point"):
        lu.run(lu.SGD([1, 2]), EuclideanNorm(), [1, 2], 3, compiled=compiled)


def test_problem_may_reject_unvisited_points():
    class Bounded(lu.Quadratic):
        def gradient(self, w, draw=None):
            if np.any(w > 1):
                raise ValueError("w must be at most 1")
            return w

    assert lu.run(lu.SGD([0.5, 1]), Bounded([1]), [1], 1).w[:, -1, 0].tolist() == [0.5, 0]


def test_sweep_allows_call_log_in_random_gradient():
    generator, calls = np.random.default_rng(0), []
    problem = lu.Objective(np.sum, lambda w: calls.append(1) or w + generator.normal())
    assert lu.run(lu.SGD([0.1, 0.2]), problem, [1], 4).w.shape == (2, 5, 1) and len(calls) == 8


def test_objective_supports_object_dtype_array():
    X = pd.get_dummies(pd.DataFrame({"x": [0.5, 1.5], "color": ["red", "blue"]})).values

    def compute_losses(X):
        problem = lu.Objective(lambda w, X=X: (X @ w) @ w[:2], lambda w, X=X: X.T @ (X @ w))
        return lu.run(lu.SGD(), problem, [1] * 3, 5).loss

    assert X.dtype == object
    assert_allclose(compute_losses(X), compute_losses(X.astype(float)))


def test_random_gradients_cannot_be_replayed():
    generator = np.random.default_rng(0)
    noisy = lu.Objective(lambda w: w @ w, lambda w: 2 * w + generator.normal())
    sweep = lu.run(lu.SGD([0.1, 0.2]), noisy, [1], 9)
    assert_array_equal(sweep[1].w, sweep.w[1])
    with pytest.raises(ValueError, match="cannot be replayed.*random"):
        lu.check_proof(sweep[1], [0])


def test_log_has_one_entry_per_step_and_none_from_replay(compiled):
    log = []
    problem = lu.Objective(lambda w: w @ w / 2, lambda w: log.append(w[0]) or w)
    sweep = lu.run(lu.SGD([0.5, 0.25]), problem, [1], 2, compiled=compiled)
    assert lu.check_proof(sweep[1], [0]).record.g.tolist() == [[1], [0.75]]
    assert log == [1, 1, 0.5, 0.75]


def test_external_state_works_in_single_run_and_raises_in_sweep(compiled):
    counts, batches = {"calls": 0}, itertools.cycle([1.0, 2.0, 3.0])

    def count_call():
        counts["calls"] += 1
        return counts["calls"]

    class Counting(lu.Optimizer):
        def update(self, state, g, k):
            return state, g, count_call()

    run = lu.run(Counting(1), lu.LinearLosses([6]), [0], 3, compiled=compiled)
    assert run.w[:, 0].tolist() == [0, -6, -9, -11] and counts["calls"] == 3
    assert_allclose(run.step_sizes[:, 0], [1, 1 / 2, 1 / 3])
    for rule, problem in [
        (Counting([1, 2]), lu.LinearLosses([6])),
        (lu.SGD([1, 2]), lu.Objective(np.sum, lambda w: w / count_call())),
        (lu.SGD([1, 2]), lu.Objective(np.sum, lambda w: w * next(batches))),
    ]:
        with pytest.raises(ValueError, match="keeps state outside `state`"):
            lu.run(rule, problem, [1], 3, compiled=compiled)


def test_instance_state_is_isolated_per_member_and_run(compiled):
    class Summing(lu.Optimizer):
        def update(self, state, g, k):
            self.__dict__["total"] = self.__dict__.get("total", 0) + g
            return state, self.total, 1

    rule = Summing(1)
    for _ in range(2):
        sweep = lu.run(rule, lu.LinearLosses([1]), [0], 3, seed=[0, 1], compiled=compiled)
        assert sweep.w[:, -1, 0].tolist() == [-6, -6]


def test_monkeypatched_library_method_is_called(monkeypatch, always_compile):
    arguments = lu.HeavyBall(1, beta1=0.5), lu.LinearLosses([1]), [0], 2
    before = lu.run(*arguments)
    with monkeypatch.context() as patch:
        patch.setattr(lu.HeavyBall, "update", lambda self, m, g, k: (m, g, 1))
        assert lu.run(*arguments).w[-1] == -2 and "replaced" in lu.run(*arguments).why_slow
        assert before.loss[-1] == -1.25
    with monkeypatch.context() as patch:  # This is what %autoreload does.
        patch.setattr(lu.HeavyBall.update, "__code__", (lambda s, m, g, k: (m, -g, 1)).__code__)
        assert lu.run(*arguments).w[-1] == 2
    with monkeypatch.context() as patch:
        patch.setattr(lu.LinearLosses, "value", lambda self, w, draw=None: 0 * w[..., 0])
        with pytest.raises(ValueError, match="LinearLosses.value has changed"):
            before.regret([0])
    assert lu.run(*arguments).w[-1] == -1.25 and not lu.run(*arguments).why_slow


def test_replay_detects_patch_made_after_compiled_run(monkeypatch, always_compile):
    arguments = lu.HeavyBall(1, beta1=0.25), lu.LinearLosses([1]), [0], 2
    run = lu.run(*arguments)
    with monkeypatch.context() as patch:
        patch.setattr(lu.HeavyBall, "update", lambda self, m, g, k: (m, g, 2))
        with pytest.raises(ValueError, match="cannot be replayed"):
            _ = run.step_sizes
    assert run.step_sizes.tolist() == [[1], [1]]


@pytest.mark.parametrize("name", ["step.as_metric", "rule_calls.as_metric", "layers.call_update"])
def test_patch_in_module_called_by_step_disables_compilation(name, monkeypatch):
    module_name, function_name = name.split(".")
    module = importlib.import_module(f"lecture_utils.runs.{module_name}")
    monkeypatch.setattr(module, function_name, functools.partial(getattr(module, function_name)))
    run = lu.run(lu.SGD(), lu.LinearLosses([1]), [0], 2)
    assert f"{name} has been replaced" in run.why_slow
