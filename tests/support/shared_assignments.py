"""Let the commands reuse the parsed source notebooks, whose validation takes seconds."""

from pathlib import Path

import pytest

from lecture_grader.authoring import source_notebooks

from .students import ASSIGNMENTS, COURSE_DIRECTORY


def use_shared_assignments(monkeypatch: pytest.MonkeyPatch) -> None:
    """Make `load_assignments` return `ASSIGNMENTS` for this repository's course."""
    load_assignments = source_notebooks.load_assignments

    def load_shared_assignments(directory: Path) -> list[source_notebooks.SourceNotebook]:
        is_own_course = directory.resolve() == COURSE_DIRECTORY.resolve()
        return ASSIGNMENTS if is_own_course else load_assignments(directory)

    monkeypatch.setattr(source_notebooks, "load_assignments", load_shared_assignments)
