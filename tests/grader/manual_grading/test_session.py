"""`GradingSession`: queues, leases, edit conflicts and overruled scores."""

import os
import time
from dataclasses import replace
from unittest.mock import Mock

import pytest

from lecture_grader.manual_grading.leases import LEASE_TIMEOUT_SECONDS
from lecture_grader.manual_grading.session import EditConflictError, MoveTarget
from lecture_grader.manual_grading.student_search import find_students
from lecture_grader.model.results import Answer, Result, Student
from lecture_grader.storage import records
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_utils.course import CourseError
from support.sessions import open_session


def create_result(label, work="first", group=""):
    answers = [
        Answer("code", "Code", 8, 8, work=work),
        Answer("proof", "Proof", 6, None, is_written=True, text=work, work=work),
    ]
    return Result(Student(label, "Folders", group=group), "a1", answers)


def save_results(output_directory, *results):
    GradeDirectory(output_directory).save_records(records.Records(results=list(results)))
    return output_directory


@pytest.fixture
def output_directory(tmp_path):
    return save_results(tmp_path, *map(create_result, ["Joanna", "Zoë Ann"]))


def open_code_answer(session, student):
    session.open_answer(session.list_answers(student)[0]["key"], student)


def test_group_members_share_one_answer(tmp_path):
    results = create_result("ann", group="g"), create_result("bob", group="g")
    session = open_session(save_results(tmp_path, *results))
    session.shows_names = True
    assert session.get_view()["studentLabels"] == "ann, bob"
    assert session.get_status()["progress"][0]["answerCount"] == 1
    session.save_mark(session.key, "5", "")
    assert session.list_answers("bob")[1]["scoreText"] == "5 of 6, marked"


def test_leased_answer_is_skipped_until_lease_expires(output_directory):
    first = open_session(output_directory)
    second = open_session(output_directory)
    own_key = first.key
    first.save_mark(own_key, "1", "")
    first.move_to(MoveTarget.AVAILABLE)
    assert first.key == own_key
    assert first.get_status()["areAllUnmarkedLeased"]
    lease_directory = output_directory / "cache" / "markers"
    for path in lease_directory.iterdir():
        os.utime(path, (0, time.time() - LEASE_TIMEOUT_SECONDS - 1))
    first.move_to(MoveTarget.AVAILABLE)
    assert first.key == second.key
    assert len(list(lease_directory.iterdir())) == 1


def test_forced_save_conflicts_if_mark_changed_again(output_directory):
    first = open_session(output_directory, marker_id="first")
    second = open_session(output_directory, marker_id="second")
    first.save_mark(first.key, "5", "")
    with pytest.raises(EditConflictError) as conflict:
        second.save_mark(first.key, "3", "")
    first.save_mark(first.key, "6", "Better")
    with pytest.raises(EditConflictError, match="6 points. Better"):
        second.save_mark(first.key, "3", "", force=True, version=conflict.value.version)


def test_replacement_notification_survives_restart(output_directory):
    first = open_session(output_directory, marker_id="first")
    second = open_session(output_directory, marker_id="second")
    first.save_mark(first.key, "5", "=5, or so")
    second.save_mark(first.key, "5", "=5, or so")  # The same mark replaces nothing.
    assert first.get_status()["replacements"] == []
    second.save_mark(first.key, "1", "", force=True)
    restarted = open_session(output_directory, marker_id="first")
    [replacement] = restarted.get_status()["replacements"]
    assert replacement["oldMarkText"] == "5 points. =5, or so"
    assert replacement["newMarkText"] == "1 point."
    assert second.get_status()["replacements"] == []


def test_overruled_answer_is_queued_only_after_new_submission(output_directory):
    session = open_session(output_directory)
    progress = session.get_status()["progress"]
    open_code_answer(session, "Joanna")
    session.save_mark(session.key, "0", "Copied")
    assert session.list_answers()[0]["scoreText"] == "0 of 8, overruled"
    assert open_session(output_directory).get_status()["progress"] == progress

    save_results(output_directory, create_result("Joanna", work="second"))
    with pytest.raises(CourseError, match="replaced by a newer submission"):
        session.save_mark(session.key, "1", "Copied")
    session.move_to("a1/code")
    assert "earlier version" in session.get_view()["reviewReason"]
    session.save_mark(session.key, "0", "Copied")
    session.move_to(MoveTarget.AVAILABLE)
    assert list(session.queues) == ["a1/proof"]
    assert session.get_view()["title"] == "Proof"


def test_score_can_be_overruled_when_no_queue_exists(tmp_path):
    result = create_result("ann")
    session = open_session(save_results(tmp_path, replace(result, answers=result.answers[:1])))
    assert session.get_view() == {}
    open_code_answer(session, "ann")
    session.save_mark(session.key, "2", "Hard-coded")
    assert session.get_view()["isOverruled"]
    assert session.get_view()["studentLabels"] == "ann"
    session.move_to(MoveTarget.UNMARKED)
    assert session.get_view() == {}


@pytest.mark.parametrize(
    ("query", "expected_labels"),
    [("ann", ["Zoë Ann", "Joanna"]), ("ANN, zoe", ["Zoë Ann"]), ("bob", [])],
)
def test_student_search_ignores_case_accents_and_word_order(
    output_directory, query, expected_labels
):
    assert find_students(open_session(output_directory).catalog, query) == expected_labels


def test_move_reloads_marks_only_if_changed(output_directory, monkeypatch):
    session = open_session(output_directory)
    other_session = open_session(output_directory)
    session.save_mark(session.key, "1", "")
    open_marks_spy = Mock(wraps=session.catalog.directory.open_marks)
    monkeypatch.setattr(session.catalog.directory, "open_marks", open_marks_spy)
    session.move_to(MoveTarget.NEXT)
    open_marks_spy.assert_not_called()
    other_session.save_mark(session.key, "4", "")
    session.move_to(MoveTarget.CURRENT)
    assert session.get_view()["points"] == "4"
