"""`GradeDirectory` names the files of an output directory."""

from lecture_grader.storage.grade_directory import GradeDirectory


def test_upload_paths_are_listed_without_other_files(tmp_path):
    directory = GradeDirectory(tmp_path)
    expected = [
        directory.get_upload_path("assignment_3", ".xls"),
        directory.get_upload_path("", ".csv"),
    ]
    for path in *expected, tmp_path / "gradebook.csv.outdated", directory.grades_table_path:
        path.touch()
    assert directory.list_upload_paths() == expected
    assert [path.name for path in expected] == [
        "gradebook-upload-assignment_3.xls",
        "gradebook.csv",
    ]
