"""Write the directory that students get. It includes `lecture_utils`, but not the grader."""

import ast
import builtins
import copy
import shutil
import symtable
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.utils import compute_checksum

import lecture_utils
from lecture_utils.course import CourseError

from . import examples, leaks, links, points, source_notebooks
from .released_cells import label_given_prose
from .source_notebooks import SourceNotebook, get_grade_id

SETUP_FILES = ("pyproject.toml", "requirements.txt", "environment.yml")
_PACKAGE_FILE_SUFFIXES = (".py", ".typed", ".json", ".html", ".css", ".js")

# The grader recognizes a submitted copy of this file by its first eight words.
README = """\
# Preconditioning and adaptive gradient methods

The lectures are in `notebooks/`, and the assignments are in `notebooks/assignments/`.
You need Python 3.13 or newer. In this directory, run:

    python3 -m venv .venv
    .venv/bin/pip install -r requirements.txt
    .venv/bin/jupyter lab notebooks

On Windows, write `py` for `python3` and `.venv\\Scripts\\` for `.venv/bin/`. With conda, run
`conda env create -f environment.yml`, `conda activate adaptive-gradients` and
`jupyter lab notebooks`.

In a lecture, choose *Run → Run All Cells* to activate the sliders. In an assignment, type your id
at the top. The cell after each answer checks it and names the common errors. Submit the
assignment's `.ipynb` file.
"""


def write_release(
    course_directory: Path,
    output_directory: Path,
    term: str,
    package_url: str = "",
    assignment_names: Sequence[str] = (),
) -> None:
    """Write the lectures, the blank assignments and the package, or nothing if a check fails.

    Args:
        course_directory: The instructor's copy of the course.
        output_directory: A new or empty directory.
        term: A name for this run of the course. With a student's id, it seeds their parameters.
        package_url: If given, each notebook installs the package from this URL when it is
            missing, as it is on Colab.
        assignment_names: The names or numbers of the assignments to include. By default, all.
    """
    if output_directory.exists() and (
        not output_directory.is_dir() or any(output_directory.iterdir())
    ):
        raise CourseError(
            f"{output_directory} is not an empty directory. "
            "Choose a new one: nothing is overwritten"
        )
    assignments = source_notebooks.load_assignments(course_directory)
    selected = [source_notebooks.find_assignment(assignments, name) for name in assignment_names]
    selected = selected or assignments
    _check_heading_points(selected)
    package_directory = _find_package(course_directory)
    examples.verify_examples(assignments, package_directory / "course" / "examples.json")

    output_directory = output_directory.resolve()
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory) / "release"
        _copy_course_files(course_directory, package_directory, staging_directory)
        assignments_directory = staging_directory / "notebooks" / "assignments"
        assignments_directory.mkdir(parents=True)
        for assignment in selected:
            notebook = build_student_notebook(assignment, term)
            nbformat.write(notebook, assignments_directory / assignment.path.name)
        # The links are checked first, since the installer's cell would shift the cell numbers.
        _check_links(assignments, staging_directory)
        if package_url:
            for path in staging_directory.rglob("*.ipynb"):
                _add_installer(path, package_url)
        leaks.check_for_leaks(assignments, staging_directory)
        shutil.copytree(staging_directory, output_directory, dirs_exist_ok=True)


def _find_package(course_directory: Path) -> Path:
    """Return the course's own `lecture_utils` directory, or else the installed package's."""
    own_package = course_directory / "lecture_utils"
    return own_package if own_package.is_dir() else Path(lecture_utils.__path__[0])


def _copy_course_files(course_directory: Path, package_directory: Path, target: Path) -> None:
    """Copy the package, the setup files and the lectures to `target`, and write its README."""
    package_paths = [
        path for path in package_directory.rglob("*") if path.suffix in _PACKAGE_FILE_SUFFIXES
    ]
    _copy_files(package_paths, package_directory, target / "lecture_utils")
    _copy_files([course_directory / name for name in SETUP_FILES], course_directory, target)
    _copy_files(course_directory.glob("notebooks/0[1-9]_*.ipynb"), course_directory, target)
    (target / "README.md").write_text(README, encoding="utf-8")


def _copy_files(paths: Iterable[Path], source_directory: Path, target_directory: Path) -> None:
    for path in paths:
        target_path = target_directory / path.relative_to(source_directory)
        target_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target_path)


def build_student_notebook(assignment: SourceNotebook, term: str = "") -> Any:
    """Return the blank assignment, with its total points, its term and its edition filled in."""
    notebook = copy.deepcopy(assignment.release_notebook)
    points.update_total(notebook)
    label_given_prose(notebook)
    if "selfcheck" not in assignment.default_namespace:
        return notebook
    cells_by_id = {get_grade_id(cell): cell for cell in notebook.cells}
    for index, setup_cell in enumerate(assignment.setup_cells):
        cell = cells_by_id[get_grade_id(setup_cell)]
        defined_names = _find_defined_names(cell.source)
        cell.source = source_notebooks.set_term(cell.source, term)
        if index == 0:
            cell.source += f"\n\n{_format_begin_call(assignment, defined_names)}"
        else:
            cell.source += f'\nselfcheck.keep("{" ".join(sorted(defined_names))}")'
        cell.metadata.nbgrader.checksum = compute_checksum(cell)
    return notebook


def _find_defined_names(source: str) -> set[str]:
    """Return the global names that `source` assigns or imports."""
    symbols = symtable.symtable(source, "a given cell", "exec").get_symbols()
    return {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}


def _format_begin_call(assignment: SourceNotebook, defined_names: set[str]) -> str:
    """Return the call that protects those of `defined_names` and the builtins that checks use."""
    used_names = {
        node.id
        for source in assignment.checks.values()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Name)
    }
    protected_names = " ".join(sorted(used_names & {*defined_names, *vars(builtins)}))
    edition = f"{examples.compute_results_checksum(assignment)}-{assignment.questions_checksum}"
    return f'selfcheck.begin(globals(), edition="{edition}", uses="{protected_names}")'


def _check_heading_points(assignments: Sequence[SourceNotebook]) -> None:
    """Raise `CourseError` if a heading states other points than its graded cells have."""
    errors = [
        f"{assignment.path.name}, {error}"
        for assignment in assignments
        for error in points.find_heading_errors(assignment.notebook)
    ]
    if errors:
        raise CourseError("\n".join([*errors, "Change the heading or the cell's points."]))


def _check_links(assignments: Sequence[SourceNotebook], directory: Path) -> None:
    """Raise `CourseError` if a notebook in `directory` links to a file that students never get.

    A link to an assignment that `--assignment` leaves out is valid: it is released later.
    """
    deferred_paths = [f"notebooks/assignments/{assignment.path.name}" for assignment in assignments]
    if errors := links.find_dead_links(directory, deferred_paths):
        raise CourseError("\n".join([*errors, "Correct or remove each of these links."]))


def _add_installer(path: Path, package_url: str) -> None:
    """Insert a cell that installs the package, after the first cell of the notebook at `path`."""
    notebook = nbformat.read(path, as_version=4)
    source = f"""{source_notebooks.INSTALLER_FIRST_LINE}
import importlib.util
import subprocess
import sys

if not importlib.util.find_spec("lecture_utils"):
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", {package_url!r}], check=True)
    importlib.invalidate_caches()"""
    cell = nbformat.v4.new_code_cell(source, metadata={"slideshow": {"slide_type": "skip"}})
    notebook.cells.insert(1, cell)
    nbformat.write(notebook, path)
