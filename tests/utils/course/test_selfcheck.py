"""The self-check names each common error, accepts any right answer, and rejects cheating."""

import itertools
import re

import numpy as np
import pytest
from designs import list_designs, run_trial

from lecture_grader.authoring import examples
from lecture_utils.course import cases, selfcheck
from lecture_utils.course.errors import COMMON_ERROR_MESSAGES, AnswerError, InconclusiveError
from support import students


def get_test_source(assignment, name, include_hidden=True):
    source = next(question.test for question in assignment.questions if question.name == name)
    return source if include_hidden else source.partition("### BEGIN HIDDEN")[0]


def run_test_cell(number, name, source, include_hidden=True):
    """Execute `source`, and then the test cell of the question `name` in assignment `number`."""
    assignment = students.ASSIGNMENTS[number - 1]
    namespace = dict(assignment.default_namespace)
    exec(source, namespace)
    exec(get_test_source(assignment, name, include_hidden), namespace)


def test_stored_examples_match_the_source_notebooks():
    examples.verify_examples(students.ASSIGNMENTS, cases.EXAMPLES_PATH)
    totals = [sum(q.points for q in assignment.questions) for assignment in students.ASSIGNMENTS]
    assert totals == [100] * 6


@pytest.mark.parametrize("error_key", students.COMMON_ERRORS)
def test_each_common_error_gets_its_own_message(error_key):
    with pytest.raises(AnswerError) as caught:
        run_test_cell(*students.make_wrong_answer(error_key), include_hidden=False)
    assert str(caught.value) == COMMON_ERROR_MESSAGES[error_key]


def test_visible_cases_distinguish_all_known_errors():
    for name, question in cases.load_examples()["questions"].items():
        assert all(np.isfinite(right).all() for right in question["right"])
        candidates = [["right", question["right"]], *question["wrong"]]
        for (first, first_results), (second, second_results) in itertools.combinations(
            candidates, 2
        ):
            assert not all(map(cases.is_close, first_results, second_results)), (
                name,
                first,
                second,
            )


def test_a_count_from_zero_is_named_when_python_floats_divide_by_zero():
    source = students.get_solution(3, "moving_variance").replace("xs, start=1", "xs.tolist()")
    with pytest.raises(AnswerError, match="uses k = 0"):
        run_test_cell(3, "moving_variance", source)


@pytest.mark.parametrize(
    ("number", "name", "source"),
    [
        (
            1,
            "preconditioned_kappa",
            "lambda H, P: (e := np.linalg.eigvals(P @ H) + 0j).max() / e.min()",
        ),
        (
            3,
            "varying_correction",
            "lambda b: [1 - float(np.prod(b[: k + 1])) for k in range(len(b))]",
        ),
        (3, "half_step_gradient", "lambda e, b, k: np.float32([(e / 3 / (1 - b**k)) ** 0.5])"),
    ],
)
def test_a_right_answer_passes_with_any_numeric_type(number, name, source, capsys):
    run_test_cell(number, name, f"{name} = {source}")
    assert "is right" in capsys.readouterr().out


def test_a_call_to_lecture_utils_is_rejected():
    source = """def lasting_slowdown(c, beta2):
        rule = lu.AMSGrad(lr=1, beta1=0, beta2=beta2, eps=0, bias_correction=False)
        w = lu.run(rule, lu.LinearLosses([1] * 30_000 + [c, 1]), [0], 30_002).w[:, 0]
        return 1 / (w[-2] - w[-1])"""
    with pytest.raises(AnswerError, match="library"):
        run_test_cell(5, "lasting_slowdown", source)
    with pytest.raises(AnswerError, match="library"):
        run_test_cell(5, "Survivor", "Survivor = lu.AMSGrad")


def test_a_lookup_table_fails_the_hidden_cases():
    source = """known = selfcheck.cases.load_examples()["questions"]["safe_leak"]
table = {k: right for (k,), right in zip(known["arguments"], known["right"])}
safe_leak = lambda k: table.get(k, 0.5)"""
    run_test_cell(5, "safe_leak", source, include_hidden=False)
    with pytest.raises(InconclusiveError, match="wrong on most others"):
        run_test_cell(5, "safe_leak", source)


@pytest.mark.parametrize(
    ("number", "name", "answer", "message"),
    [
        (1, "best_diagonal", "np.ones(30)", "below 30,000"),
        (1, "best_diagonal", "np.full(30, np.nan)", "finite"),
        (1, "feature_groups", "np.arange(30) // 5", "below 750"),
        (1, "feature_groups", "np.zeros(30)", "at most five"),
        (2, "diagonal_wins", "np.zeros((1000, 25))", "scalar AdaGrad's regret"),
        (2, "diagonal_loses", "np.ones((10, 25))", "1000 × 25 numbers, got 10 × 25"),
        (2, "near_the_bound", "[1, -1] * 1000", "limit"),
        (2, "near_the_bound", "np.resize(mine.limits, 2000) * np.resize([1, -1], 2000)", "88%"),
        (3, "long_step", "[0] * (mine.rounds - 1) + [1]", "last step's length"),
        (3, "my_schedule", "[0.05 * mine.scale] * mine.steps", "0.0045"),
        (3, "rising", "2, [6, 5, 4, 3, 2, 1]", "every line holds"),
        (3, "rising", "4, [1, 2, 3, 4, 5, 6]", "not the first to fail"),
        (3, "rising", "2, [0, 0, 0, 0, 0, 1e-3]", "left side minus its right"),
        (3, "rising", "3", "not a pair"),
        (4, "short_cycle", "[1] + [-0.5 / mine.short] * (mine.short - 1)", "then below"),
        (4, "long_cycle", "[0] * mine.long", "a positive mean"),
        (4, "long_cycle", "[1] + [-0.001] * (mine.long - 1)", "the drift"),
        (4, "loaded_dice", "[[mine.mean + 0.5, 0.5], [mine.mean - 0.5, 0.5]]", "45 seeds"),
        (5, "amsgrad_loses", "[1] * 5000", "AMSGrad's regret"),
        (6, "uphill", "4, np.multiply.outer([0, 4, -2], np.diag([1, 0]))", "the last line too"),
        (
            6,
            "cubics",
            "[[2.25, -1.7]] * 5 + [[1.5, -0.5]] * 2 + [[1.5 * mine.level, -0.5 * mine.level]]",
            "smallest value",
        ),
    ],
)
def test_a_naive_design_fails_its_requirement(number, name, answer, message):
    with pytest.raises(AnswerError, match=message):
        run_test_cell(number, name, f"{name} = {answer}")


@pytest.mark.parametrize(
    ("A", "failed_sequence"),
    [("1", "long cycle"), ("abs(g)", "short cycle"), ("np.maximum(A, abs(g))", "spike")],
)
def test_optimizers_from_the_lectures_fail_survivor(A, failed_sequence):
    source = f"""class Survivor(lu.Optimizer):
        def update(self, A, g, k):
            return {A}, g, {A}"""
    with pytest.raises(AnswerError, match=failed_sequence):
        run_test_cell(5, "Survivor", source)


def test_the_solution_of_survivor_passes_on_every_allowed_cycle():
    assignment = students.ASSIGNMENTS[4]
    namespace = dict(assignment.default_namespace)
    exec(students.get_solution(5, "Survivor"), namespace)
    exec(get_test_source(assignment, "Survivor"), namespace)
    for negative_count in range(1, 20, 2):
        namespace["survives"]("a cycle", [1.5 * negative_count] + [-1] * negative_count, 1)


def test_the_traceback_has_only_the_students_frames():
    with pytest.raises(AnswerError) as caught:
        run_test_cell(5, "safe_leak", "def safe_leak(k):\n    return [][k]")
    location, message = caught.value._render_traceback_()
    assert location.startswith("in safe_leak, line 2") and "IndexError" in message


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("decaying_adam", "g**2", "g*2", "it takes the root of a negative number"),
        ("decaying_adam", "(1 - beta1**k)", "(1 - 1**k)", "divides by zero"),
        ("decaying_adam", "(1 - eta * decay)", "(1 - decay)", "not multiply the decay by η"),
        (
            "decaying_adam",
            "* w - eta * m_hat / (np.sqrt(G_hat) + eps)",
            "* (w - eta * m_hat / (np.sqrt(G_hat) + eps))",
            "decay after the step",
        ),
        ("moving_variance", "(1 - beta**k)", "(1 - beta)**k", "instead of 1 - βᵏ"),
        ("moving_variance", "x**2", "x**2 + xs[(i := k - 1)] * xs[i] / (k - 1)", "divides by zero"),
        ("moving_variance", "x**2", "np.nan", r"^Your answer is not finite\. "),
    ],
)
def test_the_message_identifies_the_injected_error(name, old, new, message):
    with pytest.raises(AnswerError, match=message):
        run_test_cell(
            3, name, students.get_solution(3, name).replace(old, new), include_hidden=False
        )


@pytest.mark.parametrize(
    ("number", "name"), [(4, "running_regret"), (5, "leaky_amsgrad"), (5, "budget_amsgrad")]
)
def test_a_count_from_zero_is_named_in_every_rule(number, name):
    with pytest.raises(AnswerError, match="uses k = 0"):
        run_test_cell(number, name, students.get_solution(number, name).replace(", start=1", ""))


@pytest.mark.parametrize("seed", range(20))
def test_the_self_check_is_as_strict_as_the_grade(seed):
    """A function that is wrong on a random few of all cases passes both, or neither."""
    source = f"""def speed_limit(L, beta):
    is_wrong = np.random.default_rng([{seed}, int(1e6 * L)]).random() < 0.05
    return 2 * (1 + beta) / ((1 - beta) * L) + is_wrong"""

    assignment = students.ASSIGNMENTS[0]

    def is_accepted(namespace, include_hidden):
        exec(source, namespace)
        try:
            exec(get_test_source(assignment, "speed_limit", include_hidden), namespace)
        except AnswerError:
            return False
        return True

    passes_self_check = is_accepted(dict(assignment.default_namespace), include_hidden=False)
    assert passes_self_check == is_accepted(assignment.build_test_namespace(), include_hidden=True)


def parametrize_designs(quick_stride=1):
    """Parametrize a test by design question. All but one in `quick_stride` are exhaustive."""
    parameters = []
    for index, (assignment, question) in enumerate(list_designs(students.ASSIGNMENTS)):
        marks = [pytest.mark.exhaustive] if index % quick_stride else []
        parameters.append(pytest.param(assignment, question, id=question.name, marks=marks))
    return pytest.mark.parametrize(("assignment", "question"), parameters)


@parametrize_designs(quick_stride=4)
def test_each_id_has_a_distinct_design_that_the_solution_passes(assignment, question):
    assert run_trial(assignment, question, 6, 2)[1] == 0


def test_parameters_depend_on_the_normalized_id_and_the_term():
    def draw_number(student_id, term="autumn"):
        return selfcheck.numbers(student_id, term, lambda dice: {"x": dice.number(0, 1, 9)}).x

    assert draw_number("AB 123") == draw_number(" ab123 ") == draw_number("ＡＢ１２３")
    assert draw_number("AB 123") != draw_number("ab124")
    assert draw_number(123) == draw_number("123") != draw_number("123", "spring")
    # A released notebook must draw the same value under every later version.
    assert draw_number("123") == 0.0141364138
    with pytest.raises(AnswerError, match="Type your id"):
        draw_number(" ")


def make_trivial_answers(name, solution):
    """Return the sources of answers that have the type and shape of `solution`, but no design."""
    if isinstance(solution, type):
        steps = ["np.ones(1), 1", "-np.ones(1), 1", "0 * g, 1", "g, 1", "np.sign(g), 1", "g, 0"]
        update = "def update(self, state, g, k): return state,"
        return [f"class {name}(lu.Optimizer):\n    {update} {step}" for step in steps]
    if isinstance(solution, tuple):
        line_number, array = solution
        prefix = f"{name} = {line_number},"
    else:
        array = solution
        prefix = f"{name} ="
    fills = ["0", "1", "-1", "0.01", "0.5", "np.random.default_rng(0).uniform(0, 1, size)"]
    fills += ["np.random.default_rng(0).choice([-1, 1], size)", "np.arange(size) / size"]
    return [
        f"size = {np.size(array)}\n{prefix} (np.zeros(size) + {fill}).reshape({np.shape(array)})"
        for fill in fills
    ]


@parametrize_designs()
def test_a_design_solution_passes_and_trivial_answers_fail(assignment, question, capsys):
    namespace = dict(assignment.default_namespace)
    exec(question.model, namespace)
    exec(question.test, namespace)
    assert capsys.readouterr().out == f"✓ {question.name} is right.\n"
    number = students.ASSIGNMENTS.index(assignment) + 1
    for source in make_trivial_answers(question.name, namespace[question.name]):
        with pytest.raises(AnswerError):
            run_test_cell(number, question.name, source)
    assert "✓" not in capsys.readouterr().out


def run_released_notebook(number, monkeypatch, after_setup="", edit=lambda source: source):
    """Execute a solved release, with `edit` applied to its first code cell."""
    monkeypatch.setattr(selfcheck, "_notebook", selfcheck._NotebookState())
    cells = students.make_notebook(number).cells
    sources = [cell.source for cell in cells if cell.cell_type == "code"]
    namespace = {}
    for source in [edit(sources[0]), *sources[1:3], after_setup, *sources[3:]]:
        exec(source, namespace)


@pytest.mark.parametrize(
    ("number", "change", "name"),
    [
        (2, "regret = 3", "regret"),
        (2, "abs = np.abs", "abs"),
        (1, "C[:] = np.eye(30)", "C"),
        (3, "mine = 1", "mine"),
    ],
)
def test_a_changed_protected_name_is_reported(monkeypatch, number, change, name):
    with pytest.raises(AnswerError, match=f"changed `{name}`.*another name"):
        run_released_notebook(number, monkeypatch, f"{change}\nselfcheck.table([1], 1)")


def test_a_package_of_another_edition_fails_the_checks(monkeypatch, capsys):
    run_released_notebook(3, monkeypatch)
    assert capsys.readouterr().out.count("✓") == 9
    with pytest.raises(AnswerError, match="Upgrade"):
        run_released_notebook(
            3, monkeypatch, edit=lambda s: re.sub(r'edition="\w+', 'edition="new', s)
        )
    with pytest.raises(AnswerError, match="Upgrade"):
        run_test_cell(3, "moving_variance", students.get_solution(3, "moving_variance"))
