"""`lecture-utils release` gives students all that they need and no solution."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from lecture_grader.parsing import notebooks
from lecture_grader.submissions import identification
from lecture_utils.course import cli
from support.shared_assignments import use_shared_assignments
from support.students import ASSIGNMENTS, COURSE_DIRECTORY, get_solution


@pytest.fixture(autouse=True)
def shared_assignments(monkeypatch):
    use_shared_assignments(monkeypatch)


@pytest.fixture(scope="module")
def release_directory(tmp_path_factory):
    """A release of the whole course. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("release") / "für students"
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_shared_assignments(monkeypatch)
        assert cli.main(["release", str(directory)]) == 0
    return directory


def test_the_release_is_complete(release_directory):
    assert len(list(release_directory.glob("notebooks/*.ipynb"))) == 6
    names = sorted(path.name for path in release_directory.glob("notebooks/assignments/*"))
    assert names == [assignment.path.name for assignment in ASSIGNMENTS]
    for name in (
        "README.md",
        "requirements.txt",
        "environment.yml",
        "lecture_utils/course/examples.json",
    ):
        assert (release_directory / name).is_file()


def test_the_release_contains_no_solution(release_directory):
    for assignment in ASSIGNMENTS:
        path = release_directory / "notebooks" / "assignments" / assignment.path.name
        text = path.read_text(encoding="utf-8")
        sources = "\n".join(cell.source for cell in nbformat.reads(text, as_version=4).cells)
        regions = assignment.hidden_regions
        hidden_lines = [line.strip() for region in regions for line in region.splitlines()]
        assert [line for line in hidden_lines if len(line) > 30 and line in sources] == []
        assert "output_type" not in text and "HIDDEN" not in text
        assert "hasattr(selfcheck" not in sources


def test_the_release_contains_no_grader_file(release_directory):
    assert {path.name for path in release_directory.iterdir()} == {
        "README.md",
        "environment.yml",
        "lecture_utils",
        "notebooks",
        "pyproject.toml",
        "requirements.txt",
    }
    grader_paths = filter(Path.is_file, (COURSE_DIRECTORY / "lecture_grader").rglob("*"))
    grader_contents = {path.read_bytes() for path in grader_paths} - {b""}
    released_paths = filter(Path.is_file, release_directory.rglob("*"))
    assert [path for path in released_paths if path.read_bytes() in grader_contents] == []


def test_the_release_builds_a_wheel_without_the_grader(release_directory, tmp_path):
    """Its pyproject.toml lists `lecture_grader` in `only-include`, though that is absent."""
    pytest.importorskip("hatchling")
    pytest.importorskip("pip")
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"]
    command += ["--no-index", "--no-cache-dir", "--wheel-dir", tmp_path, release_directory]
    subprocess.run(command, check=True)
    (wheel_path,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel_path) as wheel:
        names = wheel.namelist()
    assert "lecture_utils/course/examples.json" in names
    assert [name for name in names if "lecture_grader" in name or "assignments" in name] == []


def test_a_notebook_that_installs_the_package_is_still_blank(tmp_path):
    assert cli.main(["release", str(tmp_path / "out"), "--package-url", "https://a.test/'b'"]) == 0
    content = next(tmp_path.glob("out/notebooks/assignments/*")).read_bytes()
    cells = notebooks.read_cells(content)
    assert "a.test" in cells[1].source and compile(cells[1].source, "", "exec")
    assert identification.identify_assignment(cells, ASSIGNMENTS).is_blank


def test_one_assignment_is_released_for_a_term(tmp_path):
    options = ["--assignment", "3", "--term", "l'été \\1"]
    assert cli.main(["release", str(tmp_path / "out"), *options]) == 0
    (path,) = tmp_path.glob("out/notebooks/assignments/*")
    parsed = identification.identify_assignment(
        notebooks.read_cells(path.read_bytes()), ASSIGNMENTS
    )
    assert parsed.source_notebook is ASSIGNMENTS[2]
    assert parsed.term == "l'été \\1"
    assert parsed.student_id == ""
    assert parsed.is_blank and not parsed.is_other_edition
    assert cli.main(["release", str(tmp_path / "other"), "--assignment", "7"]) == 1


def test_a_nonempty_directory_is_rejected(tmp_path, capsys):
    (tmp_path / "mine.txt").write_text("mine")
    assert cli.main(["release", str(tmp_path)]) == 1
    assert "not an empty directory" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def make_replacement(old, new):
    def edit_cells(cells):
        cell = next(cell for cell in cells if old in cell.source)
        cell.source = cell.source.replace(old, new)

    return edit_cells


def add_solution_to_output(cells):
    text = get_solution(1, "damped_descent")
    cells[1].outputs.append(nbformat.v4.new_output("stream", name="stdout", text=text))


@pytest.mark.parametrize(
    ("edit_cells", "message"),
    [
        (make_replacement("BEGIN SOLUTION", "BEGIN SOLUTON"), "misspelt"),
        (make_replacement(" SOLUTION", " solution"), "misspelt"),
        (make_replacement("HIDDEN TESTS", "HIDEN TEST"), "misspelt"),
        (make_replacement("### BEGIN HIDDEN TESTS", ""), "do not pair up"),
        (make_replacement("HIDDEN TESTS", "of the private part"), "must be between"),
        (make_replacement("+ delta\n", "- delta\n"), "fails its own question"),
        (make_replacement("rng.uniform(1, 50)", "rng.uniform(1, 9)"), "make notebooks"),
        (lambda cells: cells[6].metadata.nbgrader.update(grade=True, points=1), "not supported"),
        (lambda cells: cells[2].metadata.update(nbgrader={"task": True}), "not supported"),
        (add_solution_to_output, "an output of"),
        (lambda cells: cells[0].update(source=get_solution(1, "damped_descent")), "the released"),
    ],
)
def test_an_invalid_source_notebook_stops_the_release(tmp_path, capsys, edit_cells, message):
    course = tmp_path / "course"
    (course / "notebooks" / "assignments").mkdir(parents=True)
    for name in "pyproject.toml", "requirements.txt", "environment.yml":
        shutil.copy(COURSE_DIRECTORY / name, course)
    notebook = nbformat.read(ASSIGNMENTS[0].path, as_version=4)
    edit_cells(notebook.cells)
    nbformat.write(notebook, course / "notebooks" / "assignments" / "first.ipynb")
    assert cli.main(["release", str(tmp_path / "out"), "--course", str(course)]) == 1
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [course]


def test_the_examples_of_the_released_package_are_verified(tmp_path, capsys):
    course = tmp_path / "course"
    shutil.copytree(
        COURSE_DIRECTORY / "notebooks" / "assignments", course / "notebooks" / "assignments"
    )
    (course / "lecture_utils" / "course").mkdir(parents=True)
    stale_examples = (
        (COURSE_DIRECTORY / "lecture_utils/course/examples.json")
        .read_text()
        .replace("0.119415", "0.2")
    )
    (course / "lecture_utils/course/examples.json").write_text(stale_examples)
    assert cli.main(["release", str(tmp_path / "out"), "--course", str(course)]) == 1
    assert "make notebooks" in capsys.readouterr().err
