"""Read the source notebooks: the instructor's nbgrader notebooks, with solutions and tests.

A coding question is a solution cell whose grade id is the name that it defines, and a test cell
whose id is that name with "_check". A written question is a manually graded Markdown cell.
If a cell sets `student_id`, the setup cells below it may draw that student's parameters.
"""

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nbformat
from nbgrader import preprocessors

from lecture_utils.course import CourseError, cases, selfcheck
from lecture_utils.course.files import compute_sha256

from .cell_validation import HIDDEN_REGION, find_cell_error

# The first line of the cell that `release --package-url` adds. It is not the student's work.
INSTALLER_FIRST_LINE = "# Install the course's package, if this Python lacks it."

_TERM_LINE = re.compile(r"^TERM = .*", re.M)
_ID_LINE = re.compile(r"^student_id *=.*", re.M)
_QUESTION_TITLE = re.compile(r"^###+ (.*?)(?: \([\d.]+ points?\))?$", re.M)
_DEFAULT_STUDENT_ID = "nobody"  # It seeds the parameters of a submission that has no id.
_RELEASE_PREPROCESSORS = (
    preprocessors.LockCells,
    preprocessors.ClearSolutions,
    preprocessors.ClearOutput,
    preprocessors.ClearHiddenTests,
    preprocessors.ClearMarkScheme,
    preprocessors.ComputeChecksums,
    preprocessors.CheckCellMetadata,
)


@dataclass(frozen=True)
class Question:
    """One graded question.

    Attributes:
        name: The nbgrader id of its solution cell.
        test: The source of its test cell, or None if it is graded manually.
        title: Its heading without the points, such as "1.8 The speed limit, proved".
        prompts: The Markdown cells between the previous graded cell and its own.
        model: The source of its solution cell.
    """

    name: str
    points: float
    test: str | None
    title: str
    prompts: tuple[str, ...]
    model: str

    @property
    def heading(self) -> str:
        """The first line of a written answer, such as **Answer 1.8**, or "" if it has none."""
        line = self.model.partition("\n")[0]
        return "" if "BEGIN SOLUTION" in line else line


def get_grade_id(cell: Any) -> str:
    """Return a cell's nbgrader id, or ""."""
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", ""))


def set_term(source: str, term: str) -> str:
    """Return `source` with `term` as the value in its `TERM = ...` line."""
    return _TERM_LINE.sub(lambda _: f"TERM = {term!r}", source)


class SourceNotebook:
    """An assignment with its solutions and hidden tests.

    Attributes:
        checksum: Covers every cell and question. It is part of the autograder's cache key.
        obsolete_statement_prefixes: The starts of statements that only an earlier `release` added
            to this assignment. `migrations.submissions` sets them before grading.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        try:
            self.notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        except (ValueError, nbformat.ValidationError) as error:
            raise CourseError(f"{path} is not a readable notebook: {error}") from None
        self.cells = self.notebook.cells
        for cell_number, cell in enumerate(self.cells, start=1):
            cell.source = cell.source.replace("\r\n", "\n")
            if message := find_cell_error(cell):
                raise CourseError(f"{path.name}, cell {cell_number}: {message}")
        self.questions = list(self._read_questions())
        if not self.questions:
            raise CourseError(f"{path.name} has no graded cell")
        self.checksum = compute_sha256(repr([[cell.source for cell in self.cells], self.questions]))
        self.obsolete_statement_prefixes: tuple[str, ...] = ()

    def _read_questions(self) -> Iterator[Question]:
        sources_by_id = {get_grade_id(cell): cell.source for cell in self.cells}
        prompts: list[str] = []
        for cell in self.cells:
            if cell.metadata.get("nbgrader", {}).get("grade"):
                name = get_grade_id(cell).removesuffix("_check")
                if name not in sources_by_id:
                    raise CourseError(f"{self.path.name} has no answer cell with the id {name}")
                titles = _QUESTION_TITLE.findall("\n".join(prompts))
                yield Question(
                    name=name,
                    points=cell.metadata.nbgrader.points,
                    test=cell.source if cell.cell_type == "code" else None,
                    title=titles[-1] if titles else name,
                    prompts=tuple(prompts),
                    model=sources_by_id[name],
                )
                prompts = []
            elif cell.cell_type == "markdown":
                prompts.append(cell.source)

    @property
    def hidden_regions(self) -> list[str]:
        """The text of each solution and each hidden test."""
        return [
            match["content"] for cell in self.cells for match in HIDDEN_REGION.finditer(cell.source)
        ]

    @cached_property
    def release_notebook(self) -> Any:
        """The notebook without solutions, hidden tests and outputs, as nbgrader generates it."""
        notebook = copy.deepcopy(self.notebook)
        notebook.metadata = nbformat.from_dict(
            {"kernelspec": notebook.metadata.get("kernelspec", {})}
        )
        for cell in notebook.cells:
            cell.metadata = nbformat.from_dict(
                {key: value for key, value in cell.metadata.items() if key == "nbgrader"}
            )
            if "BEGIN SOLUTION" in cell.source:
                cell.pop("attachments", None)
            cell.source = _ID_LINE.sub('student_id = ""', cell.source)
        try:
            for preprocessor_class in _RELEASE_PREPROCESSORS:
                notebook, _ = preprocessor_class().preprocess(notebook, {})
        except (RuntimeError, nbformat.ValidationError) as error:
            raise CourseError(f"{self.path.name}: {error}") from None
        return notebook

    @property
    def setup_cells(self) -> list[Any]:
        """The read-only code cells, which define the names that the tests may use."""
        return [cell for cell in self.cells if _is_setup_cell(cell)]

    @property
    def is_personal(self) -> bool:
        """Whether the assignment's parameters depend on the student's id."""
        return any(_ID_LINE.search(cell.source) for cell in self.cells)

    def build_setup_code(self, student_id: str = "", term: str = "") -> list[str]:
        """Return the sources of the setup cells for `student_id` and `term`."""
        sources = [set_term(cell.source, term) for cell in self.setup_cells]
        if self.is_personal:
            sources.insert(0, f"student_id = {student_id or _DEFAULT_STUDENT_ID!r}")
        return sources

    def build_namespace(self, student_id: str = "", term: str = "") -> dict[str, Any]:
        """Execute the setup cells, without their printed output, and return their globals."""
        namespace: dict[str, Any] = {"__name__": "assignment", "print": _ignore_call}
        for source in self.build_setup_code(student_id, term):
            exec(source, namespace)
        return namespace

    @cached_property
    def default_namespace(self) -> dict[str, Any]:
        """The result of `build_namespace()`. It is shared, so copy it before executing code."""
        return self.build_namespace()

    def build_test_namespace(
        self,
        compare: Callable[..., None] = selfcheck.compare,
        student_id: str = "",
        term: str = "",
    ) -> dict[str, Any]:
        """Return the globals in which a test cell runs outside a notebook.

        There `selfcheck.check` does nothing: `compare` covers the same cases, and takes them from
        the source notebook instead of the installed package.
        """
        overrides = {"check": _ignore_call, "passed": _ignore_call, "compare": compare}
        namespace = self.build_namespace(student_id, term)
        return namespace | {"selfcheck": SimpleNamespace(**vars(selfcheck) | overrides)}

    @cached_property
    def checks(self) -> dict[str, str]:
        """The source of each test cell without its hidden tests, by nbgrader id."""
        return {
            get_grade_id(cell): cell.source
            for cell in self.release_notebook.cells
            if get_grade_id(cell).endswith("_check")
        }

    @cached_property
    def questions_checksum(self) -> str:
        """The second part of the edition: a checksum of the setup cells and the visible tests."""
        code = "".join([*(cell.source for cell in self.setup_cells), *self.checks.values()])
        return compute_sha256("".join(code.split()))[:6]

    @cached_property
    def examples(self) -> dict[str, cases.Examples]:
        """The self-check's cases by question, recorded while testing the notebook's own solutions.

        Raises:
            CourseError: If a solution fails its test.
        """
        examples_by_question = {}

        def compare_and_record(
            name: str,
            function: Any,
            reference: cases.Reference,
            case: cases.CaseGenerator,
            slips: Iterable[str] = (),
            **custom_messages: str,
        ) -> None:
            selfcheck.compare(name, function, reference, case, slips, **custom_messages)
            examples = cases.make_examples(cases.VISIBLE_SEEDS, reference, case)
            examples["wrong"] = list(
                cases.iter_known_errors(reference, examples["arguments"], slips, custom_messages)
            )
            examples_by_question[name] = examples

        test_namespace = self.build_test_namespace(compare_and_record)
        solutions = dict(test_namespace)
        for question in self.questions:
            if question.test is None:
                continue
            try:
                exec(question.model, solutions)
                exec(question.test, test_namespace | {question.name: solutions[question.name]})
            except Exception as error:
                raise CourseError(
                    f"{self.path.name} fails its own question {question.name}: {error!r}"
                ) from error
            if "selfcheck.check(" in question.test and question.name not in examples_by_question:
                raise CourseError(f"{question.name} has selfcheck.check but no compare")
        return examples_by_question


def _is_setup_cell(cell: Any) -> bool:
    metadata = cell.metadata.get("nbgrader", {})
    return bool(cell.cell_type == "code" and metadata.get("locked") and not metadata.get("grade"))


def _ignore_call(*args: Any, **kwargs: Any) -> None:
    pass


def find_assignment(assignments: Sequence[SourceNotebook], name: str) -> SourceNotebook:
    """Return the assignment whose file stem, or the first number in that stem, equals `name`."""
    for assignment in assignments:
        if name in (assignment.name, *re.findall(r"\d+", assignment.name)[:1]):
            return assignment
    names = ", ".join(assignment.name for assignment in assignments)
    raise CourseError(f"--assignment must be one of {names}")


def load_assignments(course_directory: Path) -> list[SourceNotebook]:
    """Return the source notebooks in `notebooks/assignments`, sorted by file name."""
    directory = course_directory / "notebooks" / "assignments"
    paths = sorted(directory.glob("*.ipynb"))
    if not paths:
        raise CourseError(
            f"there are no source notebooks in {directory}. "
            "Give the instructor's copy of the course with --course"
        )
    return [SourceNotebook(path) for path in paths]
