"""Detection of a download's layout, and the assignment of its files to students."""

import pytest

from lecture_grader.parsing import archives
from lecture_grader.submissions import layouts
from lecture_utils.course import CourseError
from support import downloads
from support.downloads import Person


def group_paths(paths):
    """Return the `Download` for a zip file that holds an empty file at each of `paths`."""
    files = [archives.File(path, size=0, load=bytes) for path in paths]
    return layouts.group_files_by_student(files, "download.zip")


def get_file_names_by_id(download):
    return {
        student.id or student.label: [upload.name for upload in uploads]
        for student, uploads in download.uploads.items()
    }


@pytest.mark.parametrize("wrapper", ["", "week 3/", "a/b/"])
@pytest.mark.parametrize(
    ("platform", "files"),
    [
        (
            "Canvas",
            {
                "smithann_LATE_12_345_my_1_2_work.ipynb": ("12", "my_1_2_work.ipynb"),
                "müller2zoë_13_text.html": ("13", "text.html"),
                "LATE_anon_x9Fa2_77_work.ipynb": ("anon_x9Fa2", "work.ipynb"),
            },
        ),
        (
            "Moodle",
            {
                "Ann Smith_12_assignsubmission_file_/a/work.ipynb": ("12", "a/work.ipynb"),
                "Ann Smith_13_assignsubmission_onlinetext/onlinetext.html": (
                    "13",
                    "onlinetext.html",
                ),
                ". Sukarno_15_assignsubmission_file/w.ipynb": ("15", "w.ipynb"),
                "Zoë O_Neil_14_assignsubmission_file_my_work.ipynb": ("14", "my_work.ipynb"),
            },
        ),
        (
            "Blackboard",
            {
                "HW_3_a_smith_attempt_2025-10-10-10-22-00_my_work.ipynb": (
                    "a_smith",
                    "my_work.ipynb",
                ),
                "HW_3_zoe_attempt_2025-10-10-10-22-00.txt": ("zoe", "receipt.txt"),
            },
        ),
        (
            "Brightspace",
            {
                "1-77 - Ann Smith-Lee - Oct 1, 2025 922 AM/work.ipynb": ("1-77", "work.ipynb"),
                "2-77 - Ann Smith-Lee - Oct 10, 2025 1022 PM - w.ipynb": ("2-77", "w.ipynb"),
            },
        ),
        ("GitHub Classroom", {"hw-3-submissions/hw-3-ann-s/a/w.ipynb": ("ann-s", "a/w.ipynb")}),
        (
            "Classroom 50",
            {"cs-hw_submissions_2025_10_10_T_10_22_00/cs-hw-ann-s/w.ipynb": ("ann-s", "w.ipynb")},
        ),
        (
            "Folders",
            {"ann/hw_1_2_w.ipynb": ("ann", "hw_1_2_w.ipynb"), "b/x/w.ipynb": ("b", "x/w.ipynb")},
        ),
    ],
)
def test_layout_is_detected_inside_wrapper_directories(platform, files, wrapper):
    ignored_paths = ["__MACOSX/x/._work.ipynb", ".DS_Store"]
    download = group_paths([*(wrapper + path for path in files), *ignored_paths])
    assert download.platform == platform
    expected = {student_id: [name] for student_id, name in files.values()}
    assert get_file_names_by_id(download) == expected


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("Oct 1, 2025 922 AM", "2025-10-01 09:22:00"),
        ("Oct 1, 2025 9:22 PM", "2025-10-01 21:22:00"),
        ("October 1, 2025 12_05 AM", "2025-10-01 00:05:00"),
        ("05 March 2026 612 PM", "2026-03-05 18:12:00"),
        ("5 Sept 2026 18:12", "2026-09-05 18:12:00"),
    ],
)
def test_brightspace_dates_are_parsed(date, expected):
    download = group_paths([f"1-77 - Ann Smith - {date}/w.ipynb"])
    [(student, [upload])] = download.uploads.items()
    assert (student.label, upload.submitted) == ("Ann Smith_1-77", expected)


@pytest.mark.parametrize(
    ("paths", "is_group"),
    [
        (["Team A-Ann_1_assignsubmission_file_/w", "Team A-Bo_2_assignsubmission_file_/w"], True),
        (["Team A-Ann_1_assignsubmission_file_/w", "Team B-Bo_2_assignsubmission_file_/w"], False),
        (["Team-A_1_assignsubmission_file/w", "Team-B_2_assignsubmission_file/w"], False),
        (["ann_1_99_w", "bo_2_99_w"], True),
        (["ann_1_98_w", "bo_2_99_w"], False),
    ],
)
def test_equal_files_form_a_group_only_with_equal_shared_ids(paths, is_group):
    assert [bool(student.group) for student in group_paths(paths).uploads] == [is_group] * 2


@pytest.mark.parametrize(
    "paths",
    [
        ["ann/homework/w.ipynb", "ann/notes/a.txt"],
        ["ann/notebooks/01.ipynb", "ann/notebooks/assignments/a.ipynb"],
    ],
)
def test_single_student_directory_is_not_a_wrapper(paths):
    assert list(get_file_names_by_id(group_paths(paths))) == ["ann"]


@pytest.mark.parametrize("paths", [["ann.ipynb", "bob.ipynb"], ["class.zip"], []])
def test_unknown_layout_error_lists_supported_layouts(paths):
    with pytest.raises(
        CourseError, match="(?s)unknown.*Canvas.*Moodle.*a directory for each student"
    ):
        group_paths(paths)


@pytest.mark.parametrize("platform", downloads.PLATFORMS)
def test_synthetic_download_is_detected_and_grouped_by_student(platform, tmp_path):
    people = [
        Person("Ann", "Smith", 11, [{"work.ipynb": b"ann"}]),
        Person("Bob", "Stone", 12, [{"work.ipynb": b"bob 1"}, {"work.ipynb": b"bob 2"}]),
    ]
    path = tmp_path / "download.zip"
    path.write_bytes(downloads.make_zip(downloads.make_download(platform, people)))
    with archives.open_download(path) as files:
        download = layouts.group_files_by_student(files, path.name)
        contents_by_student = [
            [
                upload.file.read()
                for upload in sorted(uploads, key=lambda upload: upload.order)
                if not upload.is_receipt
            ]
            for uploads in download.uploads.values()
        ]
    earlier_attempts = [] if platform in downloads.LATEST_ATTEMPT_ONLY else [b"bob 1"]
    assert download.platform == platform
    assert sorted(contents_by_student) == [[b"ann"], [*earlier_attempts, b"bob 2"]]
