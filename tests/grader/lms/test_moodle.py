"""Grade a Moodle download, and apply the upload file to a model of Moodle's importer."""

import zipfile
from datetime import datetime

import pytest

from support.lms_driver import create_notebook
from support.lms_importers import MoodleImporter

HEADER = (
    "Identifier,Full name,Email address,Status,Group,Marker 1,Grade,Maximum grade,"
    "Grade can be changed,Last modified (submission),Last modified (grade),Feedback comments\n"
)
GERMAN_HEADER = (
    "ID,Vollständiger Name,E-Mail-Adresse,Status,Gruppe,Bewerter 1,Bewertung,Bestwertung,"
    "Bewertung kann geändert werden,Zuletzt geändert (Abgabe),Zuletzt geändert (Bewertung),"
    "Feedback\n"
)
DATE = "Friday, 10 October 2025, 10:22 AM"
FILES = {
    "Ann_11_assignsubmission_file/w.ipynb": create_notebook("ann"),
    "Bob_12_assignsubmission_file/w.ipynb": create_notebook("bob", 74),
}


def format_row(number, name, group="", maximum="100.00", editable="Yes", last_modified="-"):
    return (
        f"Participant {number},{name},{name.lower()}@example.edu,Submitted,{group},Tutor,,"
        f'"{maximum}",{editable},"{DATE}","{last_modified}",\n'
    )


EXPORT = HEADER + format_row(11, "Ann") + format_row(12, "Bob")


def import_upload(lms, moodle):
    moodle.import_file(lms.read_upload())
    return moodle.grades


def test_group_score_goes_to_members_and_not_to_participant_with_group_id(lms):
    lms.set_download(
        {
            "Ramp;D 1_12_assignsubmission_file/w.ipynb": create_notebook(
                "cy", has_written_answers=True
            )
        }
    )
    lms.run_grade()
    lms.grader.edit_marks(lambda row: {"points": "5.25"})
    rows = (
        format_row(11, "Ann", "R&D_1") + format_row(12, "Bob", "B") + format_row(13, "Cy", "R&D_1")
    )
    lms.run_grade(HEADER + rows)
    assert import_upload(lms, MoodleImporter()) == {11: 94.5, 13: 94.5}
    assert "No submission, left as it was: Bob." in lms.output
    with zipfile.ZipFile(lms.output_directory / "moodle-feedback-assignment_3_adam.zip") as archive:
        assert archive.namelist() == ["Ramp;D 1_12_assignsubmission_file/feedback.html"]


def test_group_is_not_uploaded_without_group_column(lms):
    lms.set_download({"Team A_12_assignsubmission_file/w.ipynb": create_notebook("ann")})
    lms.run_grade(EXPORT, status=3)
    assert "another name, 'Bob'" in lms.output
    assert not lms.list_uploads()
    assert "Every score" not in lms.output


def test_per_member_directories_before_moodle_4_1_share_marks(lms):
    notebook = create_notebook("ann", has_written_answers=True)
    lms.set_download(
        {f"A-{name}_assignsubmission_file_/w.ipynb": notebook for name in ("Ann_11", "Bob_12")}
    )
    lms.run_grade()
    assert len(lms.grader.read_table("marks.csv")) == 2
    assert "2 answer(s) await" in lms.output
    lms.grader.edit_marks(lambda row: {"points": "5"})
    lms.run_grade(HEADER + format_row(11, "Ann", "A") + format_row(12, "Bob", "A"))
    assert import_upload(lms, MoodleImporter()) == {11: 94, 12: 94}


def test_upload_preserves_comments_and_later_grades(lms):
    lms.set_download(FILES)
    lms.run_grade(HEADER + format_row(11, "Ann", last_modified=DATE) + format_row(12, "Bob"))
    last_modified = {11: datetime(2025, 10, 10, 10, 22, 30), 12: datetime(2025, 11, 1)}
    moodle = MoodleImporter(grades={12: 50}, last_modified=last_modified, comments={11: "See me."})
    assert import_upload(lms, moodle) == {11: 84, 12: 50}
    assert moodle.comments == {11: "See me."}
    assert "fresh export" in lms.output


@pytest.mark.parametrize(
    ("header", "yes", "no"), [(HEADER, "Yes", "No"), (GERMAN_HEADER, "Ja", "Nein")]
)
def test_locked_row_is_not_reported_as_filled(lms, header, yes, no):
    lms.set_download(FILES)
    rows = format_row(11, "Ann", maximum="10,00", editable=yes)
    rows += format_row(12, "Bob", maximum="10,00", editable=no)
    lms.run_grade(header + rows, status=3)
    titles = header.split(",")
    assert lms.read_upload_rows() == [
        [titles[0], titles[6], titles[10]],
        ["Participant 11", "8.4", "-"],
    ]
    assert "Filled in 1 " in lms.output
    assert "Bob_12 (7.4): the grade is locked" in lms.output


def test_row_with_reformatted_date_is_not_reported_as_filled(lms):
    lms.set_download(FILES)
    lms.run_grade(EXPORT.replace('"-"', "10/10/25 10:22", 1), status=3)
    assert import_upload(lms, MoodleImporter(last_modified={11: datetime(2025, 10, 10)})) == {
        12: 74
    }
    assert "Filled in 1 " in lms.output
    assert "Ann_11 (84): Moodle may skip" in lms.output


def test_anonymous_submissions_match_on_participant_number(lms):
    lms.set_download({"Participant_12_assignsubmission_file/w.ipynb": create_notebook("bob", 74)})
    header = "Identifier,Status,Grade,Maximum Grade,Grade can be changed,Last modified (grade)\n"
    lms.run_grade(header + "Participant 11,New,,100,Yes,-\nParticipant 12,Submitted,,100,Yes,-\n")
    assert import_upload(lms, MoodleImporter()) == {12: 74}


@pytest.mark.parametrize(
    ("export", "expected_message"),
    [
        (EXPORT.replace("Maximum grade", "Scale").replace("100.00", "Bad\nGood"), "on a scale"),
        (EXPORT.replace(HEADER, GERMAN_HEADER).replace("100.00", "1\n2"), "on a scale"),
        (EXPORT.replace("100.00", "10.00", 1), "2 different maximums"),
        (
            EXPORT.replace("Last modified (grade)", "Notes"),
            "Last modified (grade) column",
        ),
        ("Student,ID,Section,HW (7)\nAnn,11,A,\n", "from Moodle, but"),
    ],
    ids=["scale", "translated scale", "two maximums", "no date", "Canvas"],
)
def test_invalid_worksheet_fails_and_leaves_no_upload(lms, export, expected_message):
    lms.set_download(FILES)
    lms.run_grade(export, status=1)
    assert expected_message in lms.output
    assert not lms.list_uploads()
