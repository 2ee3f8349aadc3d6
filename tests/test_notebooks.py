"""What nbval does not check in a lecture: its controls, its answers and reruns of its cells."""

import contextlib
import re
from functools import cache

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from lectures import COURSE_LECTURE_NAMES, COURSE_LECTURES, LECTURES, Lecture, find_named_controls
from matplotlib.lines import Line2D
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

import lecture_utils as lu
from lecture_utils.compiler import kernels
from lecture_utils.runs.jit import cache as jit_cache
from lecture_utils.views import Explorer, Picture
from support.explorer_checks import assert_controls_raise_no_error, assert_controls_work
from support.students import ASSIGNMENTS

# A teacher's own lecture, with no slides, timings, exercises or assignment.
SHORT_LECTURE_CELLS = [
    new_markdown_cell("# Ten minutes on step sizes"),
    new_code_cell(
        "%precision 3\nimport lecture_utils as lu\nfrom lecture_utils import views",
    ),
    new_code_cell("views.explore_step_size(lu.SGD(lr=0.1), lu.Quadratic([4, 1]), [1, 1])"),
    new_code_cell("views.explore_ledger(lu.AdaGrad())"),
    new_code_cell(""),
]


def make_lecture_param(path):
    """Leave the course's own lectures to the exhaustive tests. nbval still runs them."""
    marks = pytest.mark.exhaustive if path in COURSE_LECTURES else ()
    return pytest.param(path, marks=marks, id=path.stem[:2])


@pytest.fixture(scope="module", params=[*map(make_lecture_param, LECTURES), "short"])
def lecture(request, tmp_path_factory):
    path = request.param
    if path == "short":
        path = tmp_path_factory.mktemp("lectures") / "07_short.ipynb"
        nbformat.write(new_notebook(cells=SHORT_LECTURE_CELLS), path)
    # A slider must compile nothing new. Compiling again what a full cache has evicted is allowed.
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(kernels, "compile_kernel", cache(kernels.compile_kernel.__wrapped__))
        monkeypatch.setattr(jit_cache, "_entries", {})
        lecture = Lecture(path)
        yield lecture
    for explorer in lecture.explorers.values():
        explorer.close()
    plt.close("all")


@pytest.fixture
def course_lecture(lecture):
    if lecture.path not in COURSE_LECTURES:
        pytest.skip("applies only to the course's own lectures")
    return lecture


def test_every_control_works_after_the_last_cell(lecture):
    if lecture.path not in COURSE_LECTURES:
        for explorer in lecture.explorers.values():
            assert_controls_raise_no_error(explorer)
        return
    for explorer in lecture.explorers.values():
        assert explorer.presets, explorer.alt
        assert_controls_work(explorer)
    assert not plt.get_fignums()


class StepRecorder:
    """Gives a block of steps access to an explorer, and records what the block uses."""

    def __init__(self, explorer):
        self.explorer = explorer
        self.controls = set()
        self.presets = set()
        self.visited_values = set(explorer.first.items())

    def __getattr__(self, name):
        return getattr(self.explorer, name)

    def set(self, **values):
        self.explorer.set(**values)
        self.controls.update(values)
        self.visited_values.update(self.explorer.setting.items())

    def choose(self, preset):
        self.explorer.choose(preset)
        self.presets.add(preset)
        self.visited_values.update(self.explorer.setting.items())


def test_each_try_this_finds_what_its_answer_says_with_the_controls_that_it_names(lecture):
    for index, explorer in lecture.explorers.items():
        recorder = StepRecorder(explorer)
        block_count = lecture.run_try_this(index, recorder)
        explorer.set(**explorer.first)
        if lecture.path not in COURSE_LECTURES:
            continue
        assert block_count == 1
        task = lecture.cells[index + 1].source
        named = find_named_controls(task, explorer)
        assert named.controls or named.presets, task
        assert named.controls <= recorder.controls, task
        assert named.presets <= recorder.presets, task
        assert named.options <= recorder.visited_values, task
        assert not named.buttons or explorer.clock in recorder.controls, task


def test_the_answers_to_the_exercises_run(lecture):
    markdown = "\n".join(cell.source for cell in lecture.cells if cell.cell_type == "markdown")
    answers = re.findall(r"```python\n(.*?)```", markdown, re.S)
    assert answers or lecture.path not in COURSE_LECTURES
    for answer in answers:
        exec(answer, dict(lecture.variables))


def test_nothing_in_the_lecture_answers_a_question_of_its_assignment(course_lecture):
    values = list(course_lecture.variables.values())
    values += [x.gradients.squeeze() for x in values if isinstance(x, lu.LinearLosses)]
    functions = [x for x in values if getattr(x, "__module__", "") == "__main__" and callable(x)]
    arrays = [x for x in values if isinstance(x, list | np.ndarray)]
    assignment = ASSIGNMENTS[COURSE_LECTURE_NAMES.index(course_lecture.path.stem)]
    namespace = assignment.build_test_namespace()
    answered_names = []
    for question in (question for question in assignment.questions if question.test):
        for value in arrays if "selfcheck.table" in question.test else functions:
            with contextlib.suppress(AssertionError):
                exec(question.test, namespace | {question.name: value})
                answered_names.append(question.name)
    assert functions and arrays and not answered_names


def get_line_data(picture):
    return [line.get_xydata().tolist() for line in picture.figure.findobj(Line2D) if line.axes]


def test_any_cell_can_be_run_again_with_the_same_result(course_lecture):
    cells = course_lecture.cells
    # In reverse order, each cell sees the variables as the later cells have left them.
    for index, first in reversed(course_lecture.cell_results.items()):
        again = course_lecture.run_cell(index)
        if isinstance(first.value, Explorer):
            assert again.value.text == first.value.text
            assert again.value.initial_values == first.value.initial_values
            again.value.close()
        elif isinstance(first.value, Picture) and "timeit" not in cells[index - 1].source:
            assert get_line_data(again.value) == get_line_data(first.value), cells[index].source
        assert again.printed == first.printed
