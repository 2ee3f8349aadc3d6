"""`lecture-utils start` copies and updates lectures, and keeps a user's changes."""

from lecture_utils.course import cli, start


def test_start_copies_all_lectures(tmp_path):
    directory = tmp_path / "mes cours" / "été"
    assert cli.main(["start", str(directory), "--no-launch"]) == 0
    assert [path.name[1] for path in sorted(directory.rglob("*.ipynb"))] == list("123456")


def test_start_updates_only_unmodified_lectures(tmp_path, monkeypatch):
    sources = [tmp_path / "a.ipynb", tmp_path / "b.ipynb"]
    directory = tmp_path / "mine"
    monkeypatch.setattr(start, "list_lectures", lambda: sources)

    def publish_and_copy(text):
        for source in sources:
            source.write_text(text)
        return start.copy_lectures(directory)

    publish_and_copy("first")
    (directory / "b.ipynb").write_text("my notes")
    assert publish_and_copy("first") == [
        "a.ipynb: up to date.",
        "b.ipynb: kept, with your changes.",
    ]
    messages = publish_and_copy("second")
    assert "updated" in messages[0] and "newer version" in messages[1]
    new_path = next(directory.glob("b.new-*"))
    assert (directory / "a.ipynb").read_text() == new_path.read_text() == "second"

    new_path.write_text("more notes")
    (directory / start.MANIFEST_NAME).write_text("{damaged")
    publish_and_copy("second")
    assert (directory / "b.ipynb").read_text() == "my notes"
    assert new_path.read_text() == "more notes"
