"""`release` computes the total points, and rejects wrong points in headings and dead links."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.utils import compute_checksum

from lecture_grader.authoring import links, points
from lecture_grader.authoring.release import SETUP_FILES, write_release
from lecture_utils.course import CourseError
from support.students import ASSIGNMENTS, COURSE_DIRECTORY

FIRST_PATH = f"notebooks/assignments/{ASSIGNMENTS[0].path.name}"
THIRD_PATH = f"notebooks/assignments/{ASSIGNMENTS[2].path.name}"


@pytest.fixture
def course(tmp_path: Path) -> Path:
    """A course with assignments 1 and 3, and no lectures."""
    directory = tmp_path / "course"
    (directory / "notebooks" / "assignments").mkdir(parents=True)
    for name in *SETUP_FILES, FIRST_PATH, THIRD_PATH:
        shutil.copy(COURSE_DIRECTORY / name, directory / name)
    return directory


def make_graded_cell(point_count: float) -> NotebookNode:
    metadata = {"grade": True, "solution": True, "locked": False, "schema_version": 3}
    return new_markdown_cell(
        "**Answer 3.12**\n\n### BEGIN SOLUTION\nBecause.\n### END SOLUTION",
        metadata={"nbgrader": metadata | {"grade_id": "extra", "points": point_count}},
    )


def make_notebook(*contents: str | float) -> NotebookNode:
    """Return a notebook with a Markdown cell for each string, and a graded cell for each number."""
    cells = [
        new_markdown_cell(content) if isinstance(content, str) else make_graded_cell(content)
        for content in contents
    ]
    return new_notebook(cells=cells)


def append_cells(path: Path, *contents: str | float) -> int:
    """Append cells to the notebook at `path`, and return the number of the first."""
    notebook = nbformat.read(path, as_version=4)
    cell_number = len(notebook.cells) + 1
    notebook.cells += make_notebook(*contents).cells
    nbformat.write(notebook, path)
    return cell_number


def test_an_added_question_changes_the_released_total(course: Path, tmp_path: Path) -> None:
    append_cells(course / THIRD_PATH, "### 3.12 Why? (7.5 points)", 7.5)
    write_release(course, tmp_path / "out", "term")
    for name, expected in (
        (THIRD_PATH, "is worth 107.5 points. Steps"),
        (FIRST_PATH, "is worth 100 points."),
    ):
        assert expected in nbformat.read(tmp_path / "out" / name, as_version=4).cells[0].source


@pytest.mark.parametrize(
    ("intro", "expected"),
    [
        ("It is worth **100** points.", "It is worth **12** points."),
        ("It is worth\n1 point.", "It is worth\n12 points."),
        (
            "Each question is worth 6 points. It is worth 9 points.",
            "Each question is worth 6 points. It is worth 12 points.",
        ),
        ("Plot 100 points.", "Plot 100 points."),
    ],
)
def test_only_the_total_is_rewritten(intro: str, expected: str) -> None:
    notebook = make_notebook(intro, 6, 6)
    points.update_total(notebook)
    assert notebook.cells[0].source == expected


def test_a_locked_intro_keeps_a_valid_checksum() -> None:
    notebook = make_notebook("It is worth 100 points.", 6)
    intro = notebook.cells[0]
    metadata = {"grade": False, "solution": False, "locked": True, "grade_id": "intro"}
    intro.metadata.nbgrader = nbformat.from_dict(metadata | {"checksum": "stale"})
    points.update_total(notebook)
    assert intro.metadata.nbgrader.checksum == compute_checksum(intro)


def test_wrong_points_in_a_heading_stop_the_release(course: Path, tmp_path: Path) -> None:
    cell_number = append_cells(course / THIRD_PATH, "### 3.12 Why? (10 points)", 7)
    with pytest.raises(CourseError) as caught:
        write_release(course, tmp_path / "out", "term")
    assert str(caught.value).startswith(
        f'assignment_3_adam.ipynb, cell {cell_number}: the heading "3.12 Why? (10 points)" states '
        "10 points, but the nbgrader points of the graded cells under it are 7\n"
    )
    assert list(tmp_path.iterdir()) == [course]
    write_release(course, tmp_path / "out", "term", assignment_names=["1"])


@pytest.mark.parametrize(
    ("contents", "expected_cells"),
    [
        (["### A (10 points)", 4, 6], []),
        (["## Part (3 points)\n### A (1 point)", 1, "### B (2 points)", 2, "## Rest", 5], []),
        (["## Part (4 points)\n### A (1 point)", 1, "### B (2 points)", 2], ["cell 1"]),
        (["### A (4 points)", "### Hints", 4], []),
        (["### A (0.3 points)", 0.1, 0.2], []),
        (["```\n### A (9 points)\n```\nText (9 points)", 4], []),
        (["### Deleted (4 points)", "### B (4 points)", 4], ["cell 1"]),
        (["### A (4 points)", 6, "### B (6 points)", 4], ["cell 1", "cell 3"]),
    ],
)
def test_a_heading_covers_the_graded_cells_under_it(
    contents: list[str | float], expected_cells: list[str]
) -> None:
    errors = points.find_heading_errors(make_notebook(*contents))
    assert [error.partition(":")[0] for error in errors] == expected_cells


def test_a_removed_lecture_stops_the_release(course: Path, tmp_path: Path) -> None:
    lecture = Path(shutil.copy(next(COURSE_DIRECTORY.glob("notebooks/05_*")), course / "notebooks"))
    cells = nbformat.read(lecture, as_version=4).cells
    cell_number = next(n for n, cell in enumerate(cells, start=1) if "](06_" in cell.source)
    with pytest.raises(CourseError) as caught:
        write_release(course, tmp_path / "out", "term", package_url="https://a.test/package.whl")
    assert str(caught.value).startswith(
        f"notebooks/{lecture.name}, cell {cell_number}: "
        "the link target 06_adamw_shampoo_muon.ipynb is not released\n"
    )
    assert list(tmp_path.iterdir()) == [course]


def test_a_link_to_a_later_assignment_is_valid(course: Path, tmp_path: Path) -> None:
    append_cells(course / THIRD_PATH, f"[Another]({ASSIGNMENTS[0].path.name})")
    write_release(course, tmp_path / "out", "term", assignment_names=["3"])
    assert not (tmp_path / "out" / FIRST_PATH).exists()
    (course / FIRST_PATH).unlink()
    with pytest.raises(CourseError, match=f"target {ASSIGNMENTS[0].path.name} is not released"):
        write_release(course, tmp_path / "other", "term", assignment_names=["3"])


@pytest.mark.parametrize(
    ("source", "expected_targets"),
    [
        ("[a](../my%20notes.md#top) [b](<../my notes.md>) [c](a.ipynb?x=1) [d](./) [e](..)", []),
        ("[a](#top) [b](https://a.test/x) [c](mailto:a@a.test) [d](//a.test/x) [e](/x)", []),
        ('![a](attachment:a.png) <a href="http://[bad">b</a>', []),
        ("`[a](x)` $E[x](t)$ <!-- [a](x) -->\n\n$$\nE[x](t)\n$$\n\n```\n[a](x)\n```", []),
        ("[a](gone.ipynb#top) ![b](figure.png)", ["gone.ipynb", "figure.png"]),
        ("[a][ref]\n\n[ref]: gone(1).md", ["gone(1).md"]),
        ("<a href='gone.md'>a</a>\n\n<div><img src=figure.png></div>", ["gone.md", "figure.png"]),
        ("| a |\n|---|\n| [a](A.ipynb) |", ["A.ipynb"]),
        ("[a](../../outside.md)", ["../../outside.md"]),
    ],
)
def test_only_dead_relative_links_are_reported(
    tmp_path: Path, source: str, expected_targets: list[str]
) -> None:
    directory = tmp_path / "release"
    (directory / "notebooks").mkdir(parents=True)
    (directory / "my notes.md").touch()
    (tmp_path / "outside.md").touch()
    cells = [new_code_cell("handlers[0](event)"), new_markdown_cell(source)]
    nbformat.write(new_notebook(cells=cells), directory / "notebooks" / "a.ipynb")
    assert links.find_dead_links(directory) == [
        f"notebooks/a.ipynb, cell 2: the link target {target} is not released"
        for target in expected_targets
    ]
