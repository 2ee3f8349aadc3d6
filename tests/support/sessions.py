"""Open the marking screen's session without its server."""

from lecture_grader.manual_grading.catalog import Catalog
from lecture_grader.manual_grading.session import GradingSession
from lecture_grader.storage.grade_directory import GradeDirectory


def open_session(output_directory, marker_id=""):
    """Return a session with a catalog of its own, as a separate server would have."""
    return GradingSession(Catalog(GradeDirectory(output_directory)), marker_id)
