"""Grade a Canvas download, and apply the upload file to a model of Canvas's importer."""

import pytest

from support.lms_driver import create_notebook
from support.lms_importers import CanvasImporter

HEADER = """Student,ID,SIS User ID,SIS Login ID,Section,Midterm (501),Assignment 3 (502),Final Score
,,,,,,Manual Posting,
    Points Possible,,,,,50.00,100.00,(read only)
"""
ANN_ROW = '"Smith, Ann",11,007,ann,A,{},{},0\n'
BOB_ROW = '"Jones, Bob",12,008,bob,A,{},{},0\n'
EXPORT = HEADER + ANN_ROW.format("", "") + BOB_ROW.format("", "")
FILES = {
    "smithann_11_901_w.ipynb": create_notebook("ann"),
    "jonesbob_12_902_w.ipynb": create_notebook("bob", 74),
}


def import_upload(lms, canvas):
    canvas.import_file(lms.read_upload())
    return canvas.scores


def test_upload_preserves_grades_entered_after_export(lms):
    lms.set_download(FILES)
    lms.run_grade(
        HEADER + ANN_ROW.format("", "") + BOB_ROW.format(30, "") + '"Wu, Cy",13,009,cy,A,,,0\n'
    )
    later_scores = {(11, 501): 45, (12, 501): 35, (13, 502): 60}
    assert import_upload(lms, CanvasImporter(dict(later_scores))) == later_scores | {
        (11, 502): 84,
        (12, 502): 74,
    }


@pytest.mark.exhaustive
def test_two_assignments_get_separate_upload_files(lms):
    lms.set_download(FILES | {"smithann_11_903_x.ipynb": create_notebook("ann", assignment=4)})
    lms.run_grade(EXPORT.replace("Midterm", "Assignment 4"))
    canvas = CanvasImporter({(12, 501): 20})
    assert len(lms.list_uploads()) == 2
    for name in lms.list_uploads():
        canvas.import_file(lms.read_upload(name))
    assert canvas.scores == {(11, 501): 42, (12, 501): 20, (11, 502): 84, (12, 502): 74}


def test_late_deduction_is_applied_once_and_masked_change_is_reported(lms):
    lms.set_download({name.replace("_1", "_LATE_1"): notebook for name, notebook in FILES.items()})
    # Ann's 84 has been uploaded. Bob had 84 too, and now has 74.
    lms.run_grade(HEADER + ANN_ROW.format("", "74.00") + BOB_ROW.format("", "74.00"))
    canvas = CanvasImporter({(11, 502): 74, (12, 502): 74}, deductions={11: 10, 12: 10})
    assert import_upload(lms, canvas)[11, 502] == 74
    assert "manually: jonesbob_12 (74)." in lms.output


def test_split_name_columns_are_parsed_and_excused_or_na_cells_are_skipped(lms):
    lms.set_download(FILES | {"wucy_13_903_w.ipynb": create_notebook("cy")})
    export = """LastName;FirstName;ID;SIS Login ID;Section;HW (502)
    Points Possible;;;;;10,00
Smith;Ann;11;ann;A;3,00
Jones;Bob;12;bob;A;N/A
Wu;Cy;13;cy;A;EX
"""
    lms.run_grade(export, status=3)
    assert import_upload(lms, CanvasImporter()) == {(11, 502): 8.4}
    notes, _, problems = lms.output.partition("Needs attention")
    assert "Filled in 1 " in notes
    assert "scaled from 100 points to its 10" in notes
    assert "smithann_11 (3,00 by 8.4)" in notes
    assert "Excused, left as it was: wucy_13" in notes
    assert "jonesbob_12 (7.4): Canvas has N/A" in problems


def test_names_with_combining_marks_are_matched(lms):
    students = [
        ("Kaya, İpek", 11, "ann", 84),
        ("शर्मा, प्रिया", 12, "007", 84),
        ("ใจดี, สมศักดิ์", 13, "cy", 84),
        ("குமார், அருண்", 14, "bob", 74),
    ]
    export = "Student,ID,Section,HW (502)\nPoints Possible,,,100\n"
    files = {}
    expected_scores = {}
    for name, user_id, typed_id, score in students:
        file_name = f"{name.lower().replace(', ', '')}_{user_id}_9{user_id}_w.ipynb"
        files[file_name] = create_notebook(typed_id, score)
        export += f'"{name}",{user_id},A,\n'
        expected_scores[user_id, 502] = score
    lms.set_download(files)
    lms.run_grade(export)
    assert import_upload(lms, CanvasImporter()) == expected_scores
    assert "Taken for groups" not in lms.output


def test_number_in_group_name_is_not_used_as_user_id(lms):
    lms.set_download(
        {
            "team_1_11_901_w.ipynb": create_notebook("cy"),
            "team_2_12_902_w.ipynb": create_notebook("bob", 74),
        }
    )
    export = EXPORT + '"One, Di",1,001,di,A,,,0\n"Wu, Cy",13,009,cy,A,,,0\n'
    grades = lms.run_grade(export)
    scores = import_upload(lms, CanvasImporter(groups=[{11, 13}]))
    assert scores == {(11, 502): 84, (13, 502): 84, (12, 502): 74}
    assert {label: row["id"] for label, row in grades.items()} == {"team_1": "11", "team_2": "12"}


def test_group_with_conflicting_scores_is_not_uploaded(lms):
    lms.set_download({"owls_11_901_w.ipynb": create_notebook("ann")})
    lms.run_grade()
    lms.set_download({"owls_LATE_12_950_w.ipynb": create_notebook("bob", 74)})
    lms.run_grade(EXPORT, status=3)
    assert lms.output.count("another submission, with another score") == 2
    assert not lms.list_uploads()


def test_number_in_stored_group_name_is_not_used_as_user_id_after_late_download(lms):
    lms.set_download({"team_1_11_901_w.ipynb": create_notebook("ann")})
    lms.run_grade()
    lms.set_download({"team_2_LATE_12_902_w.ipynb": create_notebook("bob", 74)})
    lms.run_grade(EXPORT + '"One, Di",1,001,di,A,,,0\n')
    assert import_upload(lms, CanvasImporter()) == {(11, 502): 84, (12, 502): 74}


def test_file_name_with_two_candidate_user_ids_is_not_uploaded(lms):
    lms.set_download({"team_1_11_901_w.ipynb": create_notebook("cy")})
    lms.run_grade(EXPORT + '"One, Di",1,001,di,A,,,0\n"Wu, Cy",13,009,cy,A,,,0\n', status=3)
    assert "user 1 or 11" in lms.output
    assert not lms.list_uploads()


def test_number_prefix_in_student_file_name_is_not_used_as_user_id(lms):
    lms.set_download({"smithann_11_12_2025_w.ipynb": create_notebook("ann")})
    lms.run_grade(EXPORT)
    assert import_upload(lms, CanvasImporter()) == {(11, 502): 84}


@pytest.mark.parametrize("title", ["Midterm (501)", "Homework 2 (501)"])
def test_only_column_with_unrelated_title_requires_column_option(lms, title):
    lms.set_download({"smithann_11_901_w.ipynb": create_notebook("ann")})
    export = f'Student,ID,Section,{title}\nPoints Possible,,,50\n"Smith, Ann",11,A,30\n'
    lms.run_grade(export, status=1)
    assert "--column" in lms.output
    assert not lms.list_uploads()
    lms.run_grade(export, "--column", title[:4])
    assert import_upload(lms, CanvasImporter()) == {(11, 501): 42}


def test_id_match_with_different_name_is_not_uploaded(lms):
    lms.set_download(FILES)
    lms.run_grade(EXPORT.replace('"Jones, Bob",12,008,bob', '"Wu, Cy",12,009,cy'), status=3)
    assert import_upload(lms, CanvasImporter()) == {(11, 502): 84}
    assert "another name, 'Wu, Cy'" in lms.output


def test_individually_graded_group_members_share_marks(lms):
    notebook = create_notebook("ann", has_written_answers=True)
    lms.set_download({"smithann_11_901_w.ipynb": notebook, "jonesbob_12_901_w.ipynb": notebook})
    lms.run_grade()
    assert len(lms.grader.read_table("marks.csv")) == 2
    lms.grader.edit_marks(lambda row: {"points": "5"})
    lms.run_grade(EXPORT)
    assert import_upload(lms, CanvasImporter()) == {(11, 502): 94, (12, 502): 94}


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ("    Points Possible,,,,,50.00,100.00,(read only)\n", "", "Points Possible row"),
        pytest.param("100.00", "0.00", "not a number of points", marks=pytest.mark.exhaustive),
        pytest.param("100.00", '"1,000"', "thousands separator", marks=pytest.mark.exhaustive),
        ("bob,A,,", "bob,A,,B+", "line 5 has the grade 'B+'"),
        pytest.param(
            "Assignment 3 (502)", "Assignment 2 (502)", "--column", marks=pytest.mark.exhaustive
        ),
        ("008", "1.23E+11", "line 5: a spreadsheet has turned an id into 1.23E+11"),
        ('"Jones, Bob"', "Jones, Bob", "line 5: the row has 9 cells"),
        ("Student,", "Name,", "not a gradebook"),
    ],
)
def test_invalid_export_fails_and_leaves_no_upload(lms, old_text, new_text, expected_message):
    lms.set_download(FILES)
    lms.run_grade(EXPORT)
    lms.run_grade(EXPORT.replace(old_text, new_text), status=1)
    assert expected_message in lms.output
    assert "Every score" not in lms.output
    assert not lms.list_uploads()
