"""The course's own lectures keep to one format. A teacher's additional lectures need not."""

import ast
import re

import nbformat
import pytest
from lectures import COURSE_LECTURES, STEPS


@pytest.fixture(scope="module", params=COURSE_LECTURES, ids=lambda path: path.stem[:2])
def cells(request):
    return nbformat.read(request.param, as_version=4).cells


def get_slide_type(cell):
    return cell.metadata.get("slideshow", {}).get("slide_type")


def join_markdown(cells):
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def split_meetings(cells):
    starts = [
        0,
        *(i for i, cell in enumerate(cells) if cell.source.startswith("## Second meeting")),
    ]
    return [cells[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]


def test_each_meeting_fits_75_minutes_and_has_a_route_of_50(cells):
    for meeting in split_meetings(cells):
        sections = re.findall(
            r"^## .*\((\d+) minutes(, optional)?\)$", join_markdown(meeting), re.M
        )
        assert sum(int(minutes) for minutes, _ in sections) == 75
        assert sum(int(minutes) for minutes, optional in sections if not optional) == 50
        # Any other cell with no slide type would cost a click that does nothing.
        assert all(
            get_slide_type(cell) or cell.source.startswith("**Try this.**") for cell in meeting
        )
        assert 15 <= sum(get_slide_type(cell) == "slide" for cell in meeting) <= 28


def test_no_slide_has_an_assert_and_every_section_has_notes(cells):
    assert not [
        c.source
        for c in cells
        if get_slide_type(c) not in ("skip", "notes") and "assert " in c.source
    ]
    sections = re.split(
        r"^## ", join_markdown(cells).partition("## What to remember")[0], flags=re.M
    )[1:]
    sections_without_notes = [
        text[:30] for text in sections if "minutes" in text[:70] and "**Ask:**" not in text
    ]
    assert not sections_without_notes


def test_each_explorer_shares_its_slide_with_what_to_try_and_has_the_answer(cells):
    indexes = [i for i, c in enumerate(cells) if c.cell_type == "code" and "explore_" in c.source]
    assert len(indexes) >= 3 and join_markdown(cells).count("**Try this.**") == len(indexes)
    for explorer, task, answer in (cells[i : i + 3] for i in indexes):
        assert "nbval-ignore-output" in explorer.metadata.tags
        assert task.source.startswith("**Try this.**") and "<!-- steps" in answer.source
        assert (get_slide_type(explorer), get_slide_type(task)) in (
            ("slide", None),
            ("skip", "skip"),
        )


def test_the_steps_use_only_the_controls_and_the_text_of_the_explorer(cells):
    """A student who cannot see `it.figure` must be able to find each answer."""
    for block in STEPS.findall(join_markdown(cells)):
        attributes = set(re.findall(r"\bit\.(\w+)", block))
        assert attributes <= {"set", "choose", "text", "description", "values"}, block


def test_no_assert_depends_on_a_cell_that_the_reader_is_asked_to_edit(cells):
    def find_names(cell, context):
        nodes = list(ast.walk(ast.parse(cell.source)))
        found = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context)}
        defined = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        return found | defined if context is ast.Store else found

    code = [cell for cell in cells if cell.cell_type == "code"]
    editable_cells = [cell for cell in code if "yours" in cell.metadata.get("tags", [])]
    assert editable_cells and not any("assert" in cell.source for cell in editable_cells)
    bodies = (ast.parse(cell.source).body for cell in editable_cells)
    edited = {
        n.name for body in bodies for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)
    }
    for cell in (cell for cell in code if "assert" in cell.source):
        assert edited.isdisjoint(find_names(cell, ast.Load) - find_names(cell, ast.Store))


def test_it_has_exercises_and_its_mathematics_survives_githubs_markdown(cells):
    assert (
        join_markdown(cells).count("<summary>Hint")
        == join_markdown(cells).count("<summary>Answer")
        >= 5
    )
    text = re.sub(r"```.*?```|`.*?`|<!--.*?-->", "", join_markdown(cells), flags=re.S)
    # Markdown removes a backslash before punctuation, and GitHub rejects some macros.
    assert not re.findall(
        r"\\[^a-zA-Z\s].{0,20}|\\(?:operatorname|newcommand|def|tag|label)\b", text
    )
    for cell in (cell for cell in cells if cell.cell_type == "code"):
        assert "sys.path" not in cell.source and "NBVAL" not in cell.source
        assert not cell.source.endswith(";")
