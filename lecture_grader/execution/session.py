"""Test the coding questions of one submission.

The student's cells run in the sandbox. The source notebook's tests run outside it and send
requests to it, so the student's code can neither read a test nor forge its result.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lecture_grader.authoring.released_cells import get_released_code
from lecture_grader.authoring.source_notebooks import Question
from lecture_grader.parsing.notebooks import Cell
from lecture_grader.submissions.identification import ParsedNotebook
from lecture_utils.course import CourseError
from lecture_utils.course.errors import NOT_ANSWERED, AnswerError, InconclusiveError
from lecture_utils.course.invocation import Remote, Request

from .fingerprint import compute_fingerprint
from .protocol import ANY_NAME, AnswerType, Statement
from .sandbox import Sandbox
from .watchdog import INVALID_REPLY, CrashError, Worker

MAX_CRASH_COUNT = 12
_NOTEBOOK_TIMEOUT_FACTOR = 20  # A notebook's total CPU time, as a multiple of a cell's timeout.
_WRONG_TYPE = "The answer is not of the kind asked for."


class Outcome(NamedTuple):
    """The result of testing one answer.

    Attributes:
        error_kind: The `kind` of the `AnswerError`, or "" if the answer passed.
        detail: The `detail` of that error.
        review_reason: The reason why the failure needs manual review, or "".
        fingerprint: The fingerprint of a design, by which similar designs are found.
    """

    points: float
    error_kind: str = ""
    detail: str = ""
    review_reason: str = ""
    fingerprint: list[float] = []


def run_tests(submission: ParsedNotebook, sandbox: Sandbox) -> dict[str, Outcome]:
    """Return the outcome of each coding question, by name.

    An answer that fails here, but passed its self-check in the saved notebook, is tested again with
    the cells in their saved execution order. If it still fails, it needs manual review.
    """
    questions = [question for question in submission.source_notebook.questions if question.test]
    outcomes = _run_cells(submission, submission.code, questions, sandbox)
    contradicted_questions = [
        question
        for question in questions
        if question.name in submission.passed_self_checks and outcomes[question.name].error_kind
    ]
    executed_cells = [cell for cell in submission.code if cell.execution_count is not None]
    executed_cells.sort(key=lambda cell: cell.execution_count or 0)
    if contradicted_questions and executed_cells and executed_cells != submission.code:
        retried = _run_cells(submission, executed_cells, contradicted_questions, sandbox)
        outcomes |= {name: outcome for name, outcome in retried.items() if not outcome.error_kind}
    for question in contradicted_questions:
        outcome = outcomes[question.name]
        if outcome.error_kind:
            cause = outcome.review_reason or f"{outcome.error_kind} {outcome.detail}".strip()
            review_reason = f"The saved notebook shows a tick, but here: {cause}"
            outcomes[question.name] = outcome._replace(review_reason=review_reason)
    return outcomes


def _run_cells(
    submission: ParsedNotebook, cells: list[Cell], questions: list[Question], sandbox: Sandbox
) -> dict[str, Outcome]:
    """Run `cells` in a new worker, and test each answer at its check, or else at the end.

    A cell with a check's id and no source marks the position of that check.
    """
    # The original setup cells run first, in case the student has deleted them.
    setup_code = submission.source_notebook.build_setup_code(submission.student_id, submission.term)
    cells = [*(Cell(True, source) for source in setup_code), *cells]
    # Both map a check's id to its question. A question is pending if it has not been tested yet, or
    # if it failed and a later cell may have changed its answer.
    unpassed = {f"{question.name}_check": question for question in questions}
    pending = dict(unpassed)
    outcomes = {}

    def can_change_outcome(cell: Cell, check_id: str) -> bool:
        name = unpassed[check_id].name
        return (
            cell.id == check_id
            or name in submission.passed_self_checks
            or has_definition(cell, name)
        )

    def find_last_relevant_index(check_id: str) -> int:
        indexes = (index for index, cell in enumerate(cells) if can_change_outcome(cell, check_id))
        return max(indexes, default=0)

    last_indexes = {check_id: find_last_relevant_index(check_id) for check_id in unpassed}
    with contextlib.closing(_Session(submission, sandbox)) as session:
        for index, cell in enumerate(cells):
            if not pending and all(last_indexes[check_id] < index for check_id in unpassed):
                break  # The remaining cells cannot change an outcome.
            if cell.source:
                session.run_cell(cell)
                for check_id, question in unpassed.items():
                    if can_change_outcome(cell, check_id):
                        pending[check_id] = question
            elif cell.id in unpassed:
                question = unpassed[cell.id]
                pending.pop(cell.id, None)
                outcomes[question.name] = session.test_answer(question)
                if not outcomes[question.name].error_kind:
                    del unpassed[cell.id]
        for question in pending.values():
            outcomes[question.name] = session.test_answer(question)
    return outcomes


def has_definition(cell: Cell, name: str) -> bool:
    """Return True if the text of `cell` appears to define or assign `name`."""
    pattern = rf"\b(def|class) +{name}\b|\b{name}\b[\w, ]*=(?!=)"
    return name in cell.source and bool(re.search(pattern, cell.source))


class _TaintTracker:
    """Tracks the names whose values may be wrong because of an `InconclusiveError`."""

    def __init__(self) -> None:
        self._dependencies: dict[str, set[str]] = defaultdict(set)
        self._errors_by_name: dict[str, AnswerError] = {}

    def add_dependencies(self, statement: Statement) -> None:
        """Record that the names that `statement` modifies may depend on any word in it."""
        for name in statement.modified_names:
            self._dependencies[name].update(statement.words)

    def mark_tainted(self, names: Iterable[str], cause: AnswerError) -> None:
        self._errors_by_name |= dict.fromkeys(names, cause)

    def find_cause(self, error: AnswerError, names: Iterable[str]) -> AnswerError | None:
        """Return the inconclusive error that may have caused `error` in code that uses `names`."""
        if isinstance(error, InconclusiveError):
            return error
        dependencies = self._collect_dependencies(names)
        if "NameError" in error.kind:
            dependencies.add(ANY_NAME)
        for name, cause in self._errors_by_name.items():
            if name in dependencies:
                return cause
        return None

    def _collect_dependencies(self, names: Iterable[str]) -> set[str]:
        """Return `names` and their transitive dependencies."""
        visited: set[str] = set()
        frontier = set(names)
        while frontier:
            visited |= frontier
            frontier = {word for name in frontier for word in self._dependencies.get(name, ())}
            frontier -= visited
        return visited


class _Session:
    """A student's interpreter. After a crash it restarts, and replays the cells that did not crash.

    A statement may fail only because this is not the student's machine: it imports a package,
    opens a file or reads input. The rest of its cell still runs, and a failed answer that depends
    on that statement needs manual review.
    """

    def __init__(self, submission: ParsedNotebook, sandbox: Sandbox) -> None:
        assignment = submission.source_notebook
        self._sandbox = sandbox
        self._test_namespace = assignment.build_test_namespace(
            student_id=submission.student_id, term=submission.term
        )
        self._released_code = get_released_code(assignment)
        self._worker: Worker | None = None
        self._crash_count = 0
        self._closed_cpu_seconds = 0.0  # The total of the workers that have been closed.
        self._replay_cells: list[Cell] = []
        self._failures: list[tuple[Cell, AnswerError]] = []
        self._taints = _TaintTracker()

    def run_cell(self, cell: Cell) -> None:
        """Run `cell` one statement at a time, and record its error instead of raising it."""
        statements = []
        try:
            worker = self._prepare_worker()
            statements = _split_cell(worker, cell)
            for statement in statements:
                # `selfcheck.begin` would fail if the notebook's edition is not the installed one.
                if not self._released_code.is_release_statement(statement.source):
                    self._run_statement(worker, cell, statement)
        except AnswerError as error:
            self._failures.append((cell, error))
        if self._worker is None:
            return
        try:
            # Listing the processes takes longer than most cells do, and given code starts none.
            if self._worker.crash or not self._released_code.contains_code(cell.source):
                self._worker.check_child_processes()
            self._replay_cells.append(cell)
        except CrashError as crash:
            self._failures.append((cell, crash))
            if isinstance(crash, InconclusiveError):
                for statement in statements:
                    self._taints.mark_tainted(statement.modified_names, crash)

    def _run_statement(self, worker: Worker, cell: Cell, statement: Statement) -> None:
        """Run `statement`. Raise only for a crash, or an error that is certainly the student's."""
        self._taints.add_dependencies(statement)
        try:
            worker.send_request(Request.RUN_STATEMENT, statement.source)
        except AnswerError as error:
            cause = self._taints.find_cause(error, statement.words)
            if isinstance(error, CrashError) or cause is None:
                raise
            self._taints.mark_tainted(statement.modified_names, cause)
            if ANY_NAME in statement.modified_names:  # A cell magic hides the names it defines.
                self._failures.append((cell, cause))

    def test_answer(self, question: Question) -> Outcome:
        """Run the test cell of `question` on the current value of its answer."""
        assert question.test is not None
        name = question.name
        fingerprint = []
        try:
            worker = self._prepare_worker()
            reply = worker.send_request(Request.FETCH_ANSWER, name)
            if reply["type"] == AnswerType.MISSING:
                raise self._explain_missing_name(name)
            if reply["type"] == AnswerType.CODE:
                answer = Remote(name, worker.send_request)
            else:
                answer = reply["data"]
                fingerprint = compute_fingerprint(answer)
            exec(question.test, self._test_namespace | {name: answer})
            if worker.crash:
                raise worker.crash
        except AnswerError as error:
            review_reason = str(self._taints.find_cause(error, [name]) or "")
            return Outcome(0, error.kind, error.detail, review_reason, fingerprint)
        except CourseError:
            raise
        except Exception as error:  # The solution passes this test, so the answer is the cause.
            is_memory_error = isinstance(error, MemoryError)
            review_reason = "The grader ran out of memory." if is_memory_error else ""
            return Outcome(0, _WRONG_TYPE, str(error)[:300], review_reason, fingerprint)
        return Outcome(question.points, fingerprint=fingerprint)

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._closed_cpu_seconds += self._worker.cpu_seconds
            self._worker = None

    def _explain_missing_name(self, name: str) -> AnswerError:
        """Return the error of the last failed cell that should have defined `name`."""
        for cell, error in reversed(self._failures):
            if cell.id == name or has_definition(cell, name):
                return error
        return AnswerError(NOT_ANSWERED, f"No cell defines {name}.")

    def _prepare_worker(self) -> Worker:
        """Return a running worker with its timeout reset, restarting it if it has crashed."""
        limits = self._sandbox.limits
        if limits.interrupted.is_set():
            raise CourseError("interrupted")
        if self._worker is not None and self._worker.crash:
            self._crash_count += 1
            self.close()
        cpu_seconds = self._closed_cpu_seconds + (self._worker.cpu_seconds if self._worker else 0)
        notebook_timeout = _NOTEBOOK_TIMEOUT_FACTOR * limits.cpu_timeout_seconds
        if self._crash_count > MAX_CRASH_COUNT or cpu_seconds > notebook_timeout:
            self.close()
            raise InconclusiveError(
                "Not reached: the notebook crashed too often, or ran for too long."
            )
        if self._worker is None:
            self._worker = Worker(self._sandbox)
            cells = self._replay_cells
            self._replay_cells = []
            for cell in cells:
                self.run_cell(cell)
            return self._prepare_worker()  # A replayed cell may have crashed the new worker.
        self._worker.reset_timeout()
        return self._worker


def _split_cell(worker: Worker, cell: Cell) -> list[Statement]:
    """Have the worker split `cell`, and validate the reply, which the student's code can forge."""
    reply = worker.send_request(Request.SPLIT_CELL, cell.source)
    with contextlib.suppress(TypeError, ValueError):
        return [
            Statement(str(source), list(map(str, modified_names)), list(map(str, words)))
            for source, modified_names, words in reply
        ]
    raise AnswerError(INVALID_REPLY)
