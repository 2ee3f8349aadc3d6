"""The supported layouts, and the choice among them."""

from .base import Layout
from .blackboard import BlackboardLayout
from .brightspace import BrightspaceLayout
from .canvas import CanvasLayout
from .classroom_50 import Classroom50Layout
from .directories import DirectoryLayout
from .entries import Entries
from .github_classroom import GitHubClassroomLayout
from .gradescope import GradescopeLayout
from .moodle import MoodleLayout

# The first layout that matches is used. Canvas is last, because its pattern is the least specific.
LAYOUTS: tuple[type[Layout], ...] = (
    GradescopeLayout,
    MoodleLayout,
    BlackboardLayout,
    BrightspaceLayout,
    GitHubClassroomLayout,
    Classroom50Layout,
    CanvasLayout,
)


def detect_layout(entries: Entries, directory_name: str) -> Layout | None:
    """Return the first of `LAYOUTS` that matches at least half of `entries`, or None."""
    for layout_class in LAYOUTS:
        layout = layout_class(entries, directory_name)
        match_count = sum(any(layout.match_entry(entry)) for entry in entries.values())
        if match_count and 2 * match_count >= len(entries):
            return layout
    return None


def format_layout_examples() -> str:
    """Return one indented line for each layout that has an `example`."""
    layouts: list[type[Layout]] = [
        *sorted(LAYOUTS, key=lambda layout: layout.platform),
        DirectoryLayout,
    ]
    return "\n".join(
        f"  {layout.platform:<18} {layout.example}" for layout in layouts if layout.example
    )
