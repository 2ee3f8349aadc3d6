"""The upload files for downloads from Blackboard, Brightspace, Gradescope and Classroom 50."""

import pytest
import yaml

from support.lms_driver import create_notebook

CANVAS_EXPORT = """Student,ID,SIS User ID,SIS Login ID,Section,HW (502)
Points Possible,,,,,100
"Smith, Ann",11,007,ann,A,
"Jones, Bob",12,008,bob@example.edu,A,
"Wu, Cy",13,009,cy,A,
"""
BLACKBOARD_FILES = {
    "HW_ann_attempt_2025-10-10-10-22-00_w.ipynb": create_notebook("ann", has_written_answers=True)
}
BLACKBOARD_TEMPLATE = (
    '"Last Name","First Name","Username","Student ID","Total [Total Pts: up to 1,499 Score] |5",'
    '"HW [Total Pts: {}] |6"\n"Smith","Ann","ann","007","1,200.00","Needs Grading"\n'
    '"Jones","Bob","bob","008","12.00","12.00"\n'
)
BRIGHTSPACE_TEMPLATE = """\
OrgDefinedId,Last Name,First Name,HW Points Grade <{}>,End-of-Line Indicator
#007,Li,Wei,,#
#008,Li,Wei,,#
"""


@pytest.mark.parametrize(("maximum", "expected"), [("100 Score", "84.5"), ("1,000 Score", "845")])
def test_blackboard_thousands_separator_is_not_parsed_as_decimal_mark(lms, maximum, expected):
    lms.set_download(BLACKBOARD_FILES)
    lms.run_grade()
    lms.grader.edit_marks(lambda row: {"points": "0.25"})
    lms.run_grade(BLACKBOARD_TEMPLATE.format(maximum))
    assert lms.read_upload_rows() == [
        ["Last Name", "First Name", "Username", f"HW [Total Pts: {maximum}] |6"],
        ["Smith", "Ann", "ann", expected],
    ]


def test_blackboard_upload_keeps_delimiter_encoding_and_decimal_mark(lms):
    lms.set_download({"HW_007_attempt_2025-10-10-10-22-00_w.ipynb": create_notebook("007")})
    export = '"Name"\t"Vorname"\t"Benutzer"\t"Q [Punkte: 12,5 Punktzahl] |6"\r\n'
    export += '"S"\t"A"\t"007"\t"{}"\r\n'
    lms.run_grade(export.format("").encode("utf-16"))
    assert lms.read_upload("gradebook.xls").decode("utf-16") == export.format("10,5")
    lms.run_grade(export.format("").replace("007", "7"), status=3)
    assert "leading zeros" in lms.output
    assert not lms.list_uploads()


@pytest.mark.parametrize(
    ("export", "expected"),
    [
        (BLACKBOARD_TEMPLATE.format("100 Percentage"), "primary display to Score"),
        (BLACKBOARD_TEMPLATE.format("100 Letter"), "primary display to Score"),
        (BLACKBOARD_TEMPLATE.format("0 Score"), "not a number of points"),
        (
            BLACKBOARD_TEMPLATE.format("1.000 Score").replace("Total Pts", "Punkte"),
            "thousands separator",
        ),
        (BRIGHTSPACE_TEMPLATE.format("PassFail MaxPoints:10"), "Use a Numeric grade item"),
        (BRIGHTSPACE_TEMPLATE.replace(" <{}>", ""), "MaxPoints"),
        (
            BRIGHTSPACE_TEMPLATE.replace("Points Grade <{}>", "Scheme Symbol"),
            '"Points grade" ticked',
        ),
    ],
    ids=["percent", "letter", "zero", "ambiguous", "pass or fail", "absent", "symbol"],
)
def test_column_without_valid_maximum_points_fails(lms, export, expected):
    lms.set_download({"007/w.ipynb": create_notebook("007")})
    lms.run_grade(export, status=1)
    assert expected in lms.output
    assert not lms.list_uploads()


@pytest.mark.exhaustive
def test_brightspace_matches_on_student_number_and_uploads_no_names(lms):
    lms.set_download(
        {
            "1-77 - 007 Li - 30 September 2025 9:10 PM/w.ipynb": create_notebook("007", 74),
            "1-77 - 007 Li - 01 October 2025 310 AM/w.ipynb": create_notebook("007"),
            "2-77 - 008 Wei Li - 01 October 2025 310 AM/w.ipynb": create_notebook("008", 74),
        }
    )
    lms.run_grade(BRIGHTSPACE_TEMPLATE.format("Numeric MaxPoints:10 Weight:5"))
    assert lms.read_upload_rows() == [
        [
            "OrgDefinedId",
            "HW Points Grade <Numeric MaxPoints:10 Weight:5>",
            "End-of-Line Indicator",
        ],
        ["#007", "8.4", "#"],
        ["#008", "7.4", "#"],
    ]


@pytest.mark.parametrize(
    ("name", "old_text", "new_text", "expected"),
    [
        ("Wei Li", "", "", "the same name"),
        ("007 Smith", "", "", "no row has"),
        ("Wei Li", "#007,Li,Wei,,#\n#008", "7", "leading zeros"),
    ],
)
def test_brightspace_ambiguous_match_is_not_uploaded(lms, name, old_text, new_text, expected):
    lms.set_download({f"1-77 - {name} - Oct 1, 2025 922 AM/w.ipynb": create_notebook("007")})
    lms.run_grade(
        BRIGHTSPACE_TEMPLATE.format("Numeric MaxPoints:10").replace(old_text, new_text), status=3
    )
    assert expected in lms.output
    assert not lms.list_uploads()
    assert "belongs to" not in lms.output


def test_brightspace_prefers_usernames_to_numeric_ids(lms):
    lms.set_download({"1-77 - Cy Wu - Oct 1, 2025 922 AM/w.ipynb": create_notebook("cy")})
    export = "OrgDefinedId;Username;Last Name;First Name;HW Points Grade <Numeric MaxPoints:10>\n"
    lms.run_grade(export + "9;#cy;Wu;Cy;\n")
    assert lms.read_upload_rows()[1:] == [["#cy", "8.4", "#"]]


def create_gradescope_files(*submissions):
    """Return a download. Each submission is a notebook and its submitters' ids by name."""
    files = {}
    metadata = {}
    for number, (notebook, submitters) in enumerate(submissions):
        files[f"submission_{number}/w.ipynb"] = notebook
        metadata[f"submission_{number}"] = {
            ":submitters": [{":name": name, ":sid": sid} for name, sid in submitters.items()],
            ":created_at": f"2025-10-1{number} 10:00:00.0 Z",
        }
    return files | {"submission_metadata.yml": yaml.dump(metadata)}


@pytest.mark.exhaustive
def test_gradescope_group_is_marked_once_and_only_non_member_needs_review(lms):
    notebook = create_notebook("007", has_written_answers=True)
    individual_notebook = create_notebook("007", 74)
    files = create_gradescope_files(
        (individual_notebook, {"Ann Smith": "007"}),
        (notebook, {"Ann Smith": "007", "Bob Jones": "008"}),
        (individual_notebook, {"Cy Wu": "009"}),
    )
    lms.set_download(files)
    grades = lms.run_grade(status=3)
    statuses = [row["status"] for row in grades.values()]
    assert statuses == ["awaiting marks", "awaiting marks", "needs attention"]
    assert "belongs to Ann Smith_007" in grades["Cy Wu_009"]["note"]
    assert len(lms.grader.read_table("marks.csv")) == 3
    lms.grader.edit_marks(lambda row: {"points": "5"} if row["question"] != "typed_id" else None)
    lms.run_grade(CANVAS_EXPORT, status=3)
    assert [(row[1], row[3]) for row in lms.read_upload_rows()[1:]] == [("11", "94"), ("12", "94")]


def test_gradescope_id_match_with_different_name_is_not_uploaded(lms):
    lms.set_download(create_gradescope_files((create_notebook("007"), {"Bob Jones": "007"})))
    lms.run_grade(CANVAS_EXPORT, status=3)
    assert "another name, 'Smith, Ann'" in lms.output
    assert not lms.list_uploads()


@pytest.mark.parametrize("directory", ["cs-hw_submissions_2025_10_10_T_10_22_00", "my downloads"])
def test_classroom_50_matches_on_email_address_in_scores_file(lms, directory):
    files = {
        "cs-hw-b-j/w.ipynb": create_notebook("bob", 74),
        "cs-hw-b-j/results.json": "[]",
        "scores.csv": "username,first_name,last_name,email,score\nB-J,Bo,Jones,bob@example.edu,1\n",
    }
    lms.set_download({f"{directory}/{path}": content for path, content in files.items()})
    assert list(lms.run_grade(CANVAS_EXPORT)) == ["cs-hw-b-j"]
    assert lms.read_upload_rows()[1:] == [["Jones, Bob", "12", "", "74"]]


def test_github_classroom_is_parsed_but_not_listed_in_error(lms):
    lms.set_download({"hw-submissions/hw-ann/w.ipynb": create_notebook("ann")})
    lms.run_grade(CANVAS_EXPORT)
    assert lms.read_upload_rows()[1:] == [["Smith, Ann", "11", "", "84"]]
    lms.set_download({"w.ipynb": create_notebook("ann")})
    lms.run_grade(status=1)
    assert "Classroom 50" in lms.output
    assert "GitHub" not in lms.output
