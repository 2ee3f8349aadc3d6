"""Notebooks from earlier releases keep their scores, through `migrations.submissions`."""

import json
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell

import lecture_utils as lu
from lecture_grader.authoring.source_notebooks import SourceNotebook
from lecture_grader.migrations.submissions import enable_earlier_releases, wrap_student_optimizer
from lecture_grader.parsing.notebooks import read_cells
from lecture_grader.submissions.identification import identify_assignment
from lecture_utils.course import selfcheck
from support.students import ASSIGNMENTS, find_cell, get_solution, make_notebook

VERSION_1_ARCHIVE = Path(__file__).parents[1] / "stored" / "version_1" / "assignment_5.zip"


def add_version_assertion(notebook, attribute="keep", message="Upgrade lecture_utils."):
    """Insert the line that `release` used to write above `selfcheck.begin`."""
    cell = find_cell(notebook, "setup")
    assertion = f'assert hasattr(selfcheck, "{attribute}"), "{message}"'
    cell.source = cell.source.replace("selfcheck.begin(", f"{assertion}\nselfcheck.begin(")
    assert assertion in cell.source
    return notebook


@pytest.mark.parametrize("attribute", ["begin", "keep"])
@pytest.mark.parametrize("has_metadata", [True, False])
def test_the_version_assertion_is_given_code(attribute, has_metadata):
    assignment = SourceNotebook(ASSIGNMENTS[2].path)
    enable_earlier_releases([assignment])

    def parse_notebook(notebook):
        if not has_metadata:
            for cell in notebook.cells:
                cell.metadata = {}
        return identify_assignment(read_cells(json.dumps(notebook).encode()), [assignment])

    current = parse_notebook(make_notebook(3, solved=False))
    earlier = parse_notebook(add_version_assertion(make_notebook(3, solved=False), attribute))
    assert earlier.is_blank and not earlier.student_cells and not earlier.is_other_edition
    assert earlier.written_answers == current.written_answers


def test_grade_neither_runs_the_version_assertion_nor_counts_it_as_work(grader):
    # If this assertion ran, it would fail, and the rest of its cell would not define `helper`.
    solution = get_solution(3, "moving_variance").replace("np.array", "helper")
    solved = add_version_assertion(make_notebook(3, {"moving_variance": solution}), "absent")
    find_cell(solved, "setup").source += "\nhelper = np.array"
    grader.submit("solved", solved)
    grader.submit("blank", add_version_assertion(make_notebook(3, solved=False)))
    assert grader.get_scores() == {"solved": (84, "awaiting marks"), "blank": (0, "missing")}


def test_the_wrapped_optimizer_takes_the_same_steps_as_directions():
    namespace = dict(ASSIGNMENTS[4].default_namespace)
    exec(get_solution(5, "Survivor"), namespace)
    gradients = np.array([3.0, -1, -1, 3])
    optimizer = wrap_student_optimizer(namespace["Survivor"], lr=2)
    run = lu.run(optimizer, lu.LinearLosses(gradients), [1], 4)
    directions = selfcheck.directions(namespace["Survivor"], gradients)
    assert directions[:2] == pytest.approx([1, -(5**-0.5)])
    assert run.w[1:, 0] == pytest.approx(1 - 2 * directions.cumsum())


@pytest.mark.exhaustive
def test_version_1_of_assignment_5_can_call_selfcheck_rule(grader):
    shutil.unpack_archive(VERSION_1_ARCHIVE, grader.root_directory)
    path = grader.root_directory / "download" / "007" / "work.ipynb"
    grader.submit("unchanged", path.read_bytes())
    # This student's own cell calls the function too, so it must also exist in the sandbox.
    notebook = nbformat.read(path, as_version=4)
    index = notebook.cells.index(find_cell(notebook, "Survivor"))
    source = "Mine = Survivor\ndel Survivor\nselfcheck.rule(Mine, lr=2)\nSurvivor = Mine"
    notebook.cells.insert(index + 1, new_code_cell(source))
    grader.submit("caller", notebook)
    grader.run_grade("--course", grader.root_directory / "course", "--timeout", "300")
    for student in "unchanged", "caller":
        (row,) = grader.find_rows("questions.csv", student, "Survivor")
        assert row["points"] == row["max_points"]
