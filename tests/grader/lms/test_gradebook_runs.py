"""Platform-independent behaviour: typed ids, the console summary, and files of earlier runs."""

import json
import os
import sys

import pytest

from lecture_utils.course import cli
from support.lms_driver import create_notebook

HEADER = "Student,ID,SIS User ID,SIS Login ID,Section,HW (502)\nPoints Possible,,,,,100\n"
ANN_ROW = '"Smith, Ann",11,007,ann@example.edu,A,\n'
BOB_ROW = '"Jones, Bob",12,008,bob,A,\n'
CY_ROW = '"Wu, Cy",13,009,cy,A,\n'
ANN_FILE_NAME = "smithann_11_901_w.ipynb"
BOB_FILE_NAME = "jonesbob_12_902_w.ipynb"


def read_uploaded_scores(lms):
    """Return the scores in the Canvas upload file, by user id."""
    return {user_id: score for _, user_id, _, score in lms.read_upload_rows()[1:]}


@pytest.mark.parametrize(
    ("typed_id", "expected_message"),
    [
        ("ann", "belongs to Smith, Ann"),
        pytest.param("cy", "belongs to Wu, Cy", marks=pytest.mark.exhaustive),
        pytest.param("di", "is no student's", marks=pytest.mark.exhaustive),
    ],
)
def test_typed_id_review_reason_persists_until_marked(lms, typed_id, expected_message):
    lms.set_download(
        {ANN_FILE_NAME: create_notebook("ann"), BOB_FILE_NAME: create_notebook(typed_id)}
    )
    grades = lms.run_grade(HEADER + ANN_ROW + BOB_ROW + CY_ROW, status=3)
    assert expected_message in grades["jonesbob_12"]["note"]
    assert read_uploaded_scores(lms) == {"11": "84"}
    for export in None, HEADER + ANN_ROW:
        assert expected_message in lms.run_grade(export, status=3)["jonesbob_12"]["note"]
    lms.grader.edit_marks(lambda row: {"points": "0"})
    lms.run_grade(HEADER + ANN_ROW + BOB_ROW + CY_ROW)
    assert read_uploaded_scores(lms) == {"11": "84", "12": "84"}


EXPORT_VARIANTS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 with tabs": lambda text: (
        text.replace(",", "\t").replace("\t Ann", ", Ann").encode("utf-16")
    ),
    "decimal commas": lambda text: text.replace(",", ";").replace("12.5", "12,5"),
    "title and empty rows": lambda text: "Spring grades\n,,,\n" + text.replace("\n", "\n\n"),
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "ids as numbers": lambda text: text.replace(",11,007,", ",11.0,7,"),
    "ids as text": lambda text: text.replace(",11,007,", ',\'11,"=""007""",'),
}


@pytest.mark.parametrize("variant", EXPORT_VARIANTS)
def test_upload_is_independent_of_export_encoding_and_dialect(lms, variant):
    lms.set_download({ANN_FILE_NAME: create_notebook("007")})
    lms.run_grade(EXPORT_VARIANTS[variant](HEADER.replace("100", "12.5") + ANN_ROW))
    assert read_uploaded_scores(lms) == {"11": "10.5"}


@pytest.mark.parametrize("maximum", ['"1,250.00"', '"1.250,00"', "1 250"])
def test_maximum_may_have_thousands_separator(lms, maximum):
    lms.set_download({ANN_FILE_NAME: create_notebook("007")})
    lms.run_grade(HEADER.replace("100", maximum) + ANN_ROW)
    assert read_uploaded_scores(lms) == {"11": "1050"}


def test_corrected_gradebook_clears_review_reason(lms):
    lms.set_download({BOB_FILE_NAME: create_notebook("cy")})
    lms.run_grade(HEADER + BOB_ROW, status=3)
    lms.run_grade(HEADER + BOB_ROW.replace("bob", "cy"))
    assert lms.output.endswith("Every score is final.\n")


def test_unverifiable_typed_ids_are_reported(lms):
    lms.set_download({ANN_FILE_NAME: create_notebook("ann")})
    lms.run_grade('Student,ID,Section,HW (502)\nPoints Possible,,,100\n"Smith, Ann",11,A,\n')
    assert "were not verified" in lms.output
    assert "Every score" not in lms.output


def test_unmarked_answer_of_earlier_download_is_not_reported_as_final(lms):
    lms.set_download({ANN_FILE_NAME: create_notebook("ann", has_written_answers=True)})
    lms.run_grade()
    lms.set_download({BOB_FILE_NAME: create_notebook("bob", 74)})
    lms.run_grade(HEADER + ANN_ROW + BOB_ROW)
    assert read_uploaded_scores(lms) == {"12": "74"}
    assert "not uploaded: smithann_11" in lms.output
    assert "2 answer(s) await" in lms.output


def test_earlier_result_needs_attention_when_new_download_has_owner_of_its_id(lms):
    lms.set_download({"bob/w.ipynb": create_notebook("ann")})
    lms.run_grade()
    lms.set_download({"ann/w.ipynb": create_notebook("ann", has_written_answers=True)})
    grades = lms.run_grade(status=3)
    assert "belongs to ann" in grades["bob"]["note"]
    assert not grades["ann"]["note"]


def test_earlier_review_reason_needs_attention_when_it_blocks_upload(lms):
    lms.set_download({ANN_FILE_NAME: b"{truncated"})
    lms.run_grade(None, "--assignment", "3", status=3)
    lms.set_download({BOB_FILE_NAME: create_notebook("bob", 74)})
    lms.run_grade(HEADER + ANN_ROW + BOB_ROW, status=3)
    assert read_uploaded_scores(lms) == {"12": "74"}


def test_earlier_upload_is_invalidated_when_nothing_is_uploaded(lms):
    lms.set_download({ANN_FILE_NAME: create_notebook("ann")})
    for export in None, HEADER + ANN_ROW.replace("A,\n", "A,84.00\n"):
        lms.run_grade(HEADER + ANN_ROW)
        assert [path.name for path in lms.output_directory.glob("gradebook*")] == ["gradebook.csv"]
        lms.run_grade(export)
        assert not lms.list_uploads()
        assert "gradebook.csv.outdated" in lms.output
    assert "already has 1 " in lms.output
    assert "nothing to upload" in lms.output


def test_export_at_upload_path_is_rejected_and_preserved(lms):
    lms.set_download({ANN_FILE_NAME: create_notebook("ann")})
    lms.export_path = lms.output_directory / "gradebook.csv"
    lms.run_grade(HEADER + ANN_ROW, status=1)
    assert lms.export_path.read_text() == HEADER + ANN_ROW


def test_records_without_rosters_are_loaded(lms):
    lms.set_download({ANN_FILE_NAME: create_notebook("ann")})
    lms.run_grade()
    records = json.loads((lms.output_directory / "records.json").read_bytes())
    del records["rosters"]
    (lms.output_directory / "records.json").write_text(json.dumps(records))
    lms.set_download({BOB_FILE_NAME: create_notebook("bob", 74)})
    lms.run_grade(HEADER + ANN_ROW + BOB_ROW)
    assert read_uploaded_scores(lms) == {"11": "84", "12": "74"}


@pytest.mark.skipif(sys.platform == "win32", reason="runs a shell script")
@pytest.mark.parametrize(
    ("stderr", "expected_message"),
    [
        ("setting up uid map: Permission denied", "bwrap-userns-restrict"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"),
        ("Unknown option --disable-userns", "older than 0.8"),
    ],
)
def test_sandbox_error_names_its_cause(lms, monkeypatch, capsys, stderr, expected_message):
    fake_bwrap = lms.grader.root_directory / "bwrap"
    fake_bwrap.write_text(f"#!/bin/sh\necho 'bwrap: {stderr}' >&2\nexit 1\n")
    fake_bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", str(fake_bwrap.parent), prepend=os.pathsep)
    lms.set_download({ANN_FILE_NAME: create_notebook("ann")})
    assert cli.main(["grade", str(lms.download_path), "--out", str(lms.output_directory)]) == 1
    message = capsys.readouterr().err
    assert expected_message in message
    assert "--no-sandbox" not in message
