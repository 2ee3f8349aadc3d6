"""Everything that a student puts under a written question is shown in manual grading."""

import base64
import json
import re

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_raw_cell

from lecture_grader.parsing import notebooks
from lecture_grader.submissions import identification
from support.students import (
    ASSIGNMENTS,
    add_below,
    find_cell,
    find_cell_index,
    make_notebook,
    make_photo_cell,
    make_picture,
    make_plot_cell,
)

QUESTION_1_8 = "limit_proved"
QUESTION_1_10 = "descent_repaired"


def make_blank(**answers):
    return make_notebook(1, answers, solved=False)


def find_keywords(notebook, with_metadata):
    """Return the test keywords in the answers to questions 1.8 and 1.10, as two strings."""
    if not with_metadata:
        for cell in notebook.cells:
            cell["metadata"] = {}
    cells = notebooks.read_cells(json.dumps(notebook).encode())
    answers = identification.identify_assignment(cells, ASSIGNMENTS).written_answers.answers
    return [
        " ".join(re.findall("alpha|beta|gamma|Rubric", str(answers[name])))
        for name in (QUESTION_1_8, QUESTION_1_10)
    ]


def make_answer_in_prompt():
    notebook = make_blank()
    notebook.cells[find_cell_index(notebook, QUESTION_1_8) - 1].source += "\n\nalpha"
    return notebook


def make_answer_above_placeholder():
    notebook = make_blank()
    notebook.cells.insert(find_cell_index(notebook, QUESTION_1_10), new_markdown_cell("beta"))
    return notebook


def make_answers_without_prompts():
    notebook = make_blank(
        limit_proved="## answer 1.8: alpha", descent_repaired="__Answer 1.10__ beta"
    )
    notebook.cells = [cell for cell in notebook.cells if "Rubric" not in cell.source]
    return notebook


@pytest.mark.parametrize("with_metadata", [True, False])
@pytest.mark.parametrize(
    ("build_notebook", "expected"),
    [
        (make_blank, ["", ""]),
        (lambda: make_blank(limit_proved="**Answer 1.8**\n\n"), ["", ""]),
        (
            lambda: add_below(make_blank(), QUESTION_1_8, new_markdown_cell("alpha")),
            ["alpha", ""],
        ),
        (
            lambda: add_below(
                make_blank(), QUESTION_1_10, new_markdown_cell("alpha"), new_raw_cell("beta")
            ),
            ["", "alpha beta"],
        ),
        (
            lambda: add_below(make_blank(), QUESTION_1_8, new_code_cell("alpha = 1")),
            ["alpha", ""],
        ),
        (lambda: make_blank(limit_proved="**Answer 1.8** alpha"), ["alpha", ""]),
        (lambda: make_blank(limit_proved="**Answer 1.8** \nalpha"), ["alpha", ""]),
        (lambda: make_blank(limit_proved="alpha"), ["alpha", ""]),
        (lambda: make_blank(limit_proved="alpha\n\n**Answer 1.10** beta"), ["alpha", "beta"]),
        (
            lambda: add_below(
                make_blank(), "setup", new_markdown_cell("Answer 1.10"), new_markdown_cell("beta")
            ),
            ["", "beta"],
        ),
        (
            lambda: add_below(make_blank(), "speed_limit", new_markdown_cell("gamma")),
            ["", ""],
        ),
        (
            lambda: add_below(
                make_blank(),
                QUESTION_1_8,
                find_cell(make_blank(), "speed_limit"),
                new_markdown_cell("alpha"),
            ),
            ["alpha", ""],
        ),
        (make_answer_in_prompt, ["alpha", ""]),
        (make_answer_above_placeholder, ["", "beta"]),
        (make_answers_without_prompts, ["alpha", "beta"]),
    ],
)
def test_each_cell_is_assigned_to_its_question(build_notebook, expected, with_metadata):
    assert find_keywords(build_notebook(), with_metadata) == expected


def test_answer_page_shows_prose_images_code_and_attachments(grader):
    inline_image = f"![](data:image/png;base64,{base64.b64encode(make_picture(2)).decode()})"
    added_cells = (
        new_markdown_cell("So $x^2 \\le 1$."),
        make_photo_cell(make_picture(1)),
        new_markdown_cell(inline_image),
        make_plot_cell("plot(C)"),
    )
    grader.submit(
        "rich",
        add_below(make_blank(speed_limit="speed_limit = 1"), QUESTION_1_8, *added_cells),
    )
    grader.submit("attached", make_blank(limit_proved="![](scans/my%20proof.png)"))
    grader.submit("attached", make_picture(3), "my proof.png")
    grader.submit("attached", b"%PDF-1.4", "scan.pdf")
    grader.submit("attached", b"<p>Typed <b>online</b><script>x</script></p>", "text.html")
    misplaced = new_markdown_cell("The recurrence has two roots, and both lie in the unit circle.")
    grader.submit("misplaced", add_below(make_blank(), "speed_limit_check", misplaced))
    grader.submit("named", add_below(make_blank(), "setup", new_markdown_cell("Ann Smith")))
    grader.submit("both", make_blank(descent_repaired="Q1.8: see the roots. For this one, blocks."))
    statuses = {student: status for student, (_, status) in grader.get_scores().items()}
    awaiting_marks = dict.fromkeys(["rich", "attached", "misplaced", "both"], "awaiting marks")
    assert statuses == awaiting_marks | {"named": "graded"}

    page = grader.read_answer_page("rich", QUESTION_1_8)
    assert page.count('<img src="data:image/png') == 3 and "plot(C)" in page and "<msup>" in page
    assert len(grader.find_rows("marks.csv", "rich", QUESTION_1_8)[0]["answer"]) < 400
    feedback = (grader.output_directory / "feedback" / "rich.html").read_text(encoding="utf-8")
    assert feedback.count("<img") == 3
    page = grader.read_answer_page("attached", QUESTION_1_8)
    assert page.count("<img") == 2 and "Typed <b>online</b>" in page
    download_url = re.search(r'href="(.*?)"', page)[1]
    assert (grader.output_directory / "answers" / download_url).read_bytes() == b"%PDF-1.4"
    assert "unit circle" in grader.read_answer_page("misplaced", QUESTION_1_8)
    assert "the roots" in grader.read_answer_page("both", QUESTION_1_8)


@pytest.mark.exhaustive
def test_answer_page_shows_content_outside_the_answer_cell(grader):
    def submit_reference(*cells):
        grader.submit(
            "reference",
            add_below(make_blank(limit_proved="See the photo."), "setup", *cells),
        )

    submit_reference()
    grader.submit("comment", make_blank(speed_limit="speed_limit = 1\n# Answer 1.8: by the roots"))
    grader.submit("loaded", add_below(make_blank(), "setup", make_plot_cell('Image("proof.jpg")')))
    last = add_below(
        make_blank(limit_proved="See the photo."), QUESTION_1_10, make_photo_cell(make_picture(1))
    )
    grader.submit("last", last)
    grader.run_grade()
    assert "by the roots" in grader.read_answer_page("comment", QUESTION_1_8)
    assert "<img" in grader.read_answer_page("loaded", QUESTION_1_8)
    assert "<img" in grader.read_answer_page("last", QUESTION_1_8)
    grader.edit_marks(lambda row: {"points": "0"})
    submit_reference(make_photo_cell(make_picture(2)))
    grader.run_grade()
    assert [row["points"] for row in grader.find_rows("marks.csv", "reference", QUESTION_1_8)] == [
        "0",
        "",
    ]
