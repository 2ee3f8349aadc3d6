"""The student's side of the course: the command, the lectures' copies and the self-check."""


class CourseError(Exception):
    """An error that the command's user can fix. The command prints it without a traceback."""
