"""A mark follows a renamed student by the answer's text, and never passes to anyone else."""

import pytest

from lecture_grader.model.results import Answer, Mark, Result, Student
from lecture_grader.storage.grade_directory import GradeDirectory


@pytest.fixture
def grade_texts(tmp_path):
    """Return a function from each student's text, and any new marks, to each student's points."""

    def apply_marks(texts, **new_points):
        results = [
            Result(
                Student(label, "Folders"),
                "assignment",
                [Answer("proof", "1.1", 8, None, True, text=text, work=text)],
            )
            for label, text in sorted(texts.items())
        ]
        with GradeDirectory(tmp_path).open_marks() as marks:
            marks.apply_marks(results)
            for result in results:
                if (label := result.student.label) in new_points:
                    key = marks.keys[label, "assignment", "proof"]
                    marks.set_mark(key, Mark(new_points[label]), result, result.answers[0])
            marks.apply_marks(results)
        return {result.student.label: result.answers[0].mark.points for result in results}

    return apply_marks


@pytest.mark.parametrize("newcomer", ["abe", "zed"])
def test_renamed_student_keeps_mark_when_same_text_arrives_later(grade_texts, newcomer):
    grade_texts({"bob": "T"}, bob=5)
    assert grade_texts({"robert": "T"}) == {"robert": 5}
    assert grade_texts({"robert": "T", newcomer: "T"}) == {"robert": 5, newcomer: None}


def test_outdated_row_of_another_student_does_not_resolve_ambiguous_rename(grade_texts):
    grade_texts({"bob": "T", "dan": "T"}, bob=5, dan=5)
    points = grade_texts({"abe": "T", "robert": "T", "dan": "U"})
    assert points == {"abe": None, "robert": None, "dan": None}


@pytest.mark.parametrize(("second_points", "expected"), [(5, 5), (3, None)])
def test_two_renamed_students_with_same_text_keep_only_equal_marks(
    grade_texts, second_points, expected
):
    grade_texts({"bob": "T", "dan": "T"}, bob=5, dan=second_points)
    assert grade_texts({"robert": "T", "daniel": "T"}) == {"robert": expected, "daniel": expected}
