"""Try the design questions on generated ids: is each variant solved, and does a copy pass?

Usage: python tools/designs.py [ID_COUNT [DONOR_COUNT]]. Each donor's answer is tried on every
other id.
"""

import sys
from pathlib import Path

from lecture_grader.authoring.source_notebooks import Question, SourceNotebook, load_assignments
from lecture_utils.course.errors import AnswerError


def list_designs(assignments: list[SourceNotebook]) -> list[tuple[SourceNotebook, Question]]:
    """Return each design question, with its assignment."""
    return [
        (assignment, question)
        for assignment in assignments
        for question in assignment.questions
        if question.test and "selfcheck.passed" in question.test
    ]


def run_trial(
    assignment: SourceNotebook, question: Question, id_count: int, donor_count: int
) -> tuple[list[float], float]:
    """Solve the question for each id, which must succeed.

    Returns:
        What each check measured, if it has a threshold; and the largest share of the others for
        whom one donor's answer passes.
    """
    namespaces = [
        assignment.build_test_namespace(student_id=f"s{i}", term="trial") for i in range(id_count)
    ]
    answers, measured = [], []
    for namespace in namespaces:
        exec(question.model, solved := dict(namespace))
        answers.append({question.name: solved[question.name]})
        exec(question.test, checked := namespace | answers[-1])
        measured += [checked[name] for name in ("reached", "share", "fooled") if name in checked]

    def is_accepted(answer: dict, namespace: dict) -> bool:
        try:
            exec(question.test, namespace | answer)
        except AnswerError:
            return False
        return True

    accepted_counts = [
        sum(
            is_accepted(answers[i], namespace)
            for namespace in namespaces
            if namespace is not namespaces[i]
        )
        for i in range(donor_count)
    ]
    return measured, max(accepted_counts) / (id_count - 1)


if __name__ == "__main__":
    id_count, donor_count = [*map(int, sys.argv[1:]), *[200, 10][len(sys.argv) - 1 :]]
    for assignment, question in list_designs(load_assignments(Path(__file__).parents[1])):
        measured, copied = run_trial(assignment, question, id_count, donor_count)
        span = f", measuring {min(measured):.4g} to {max(measured):.4g}" if measured else ""
        print(
            f"{question.title}: all solved{span}; a copy passes for at most {copied:.1%}",
            flush=True,
        )
