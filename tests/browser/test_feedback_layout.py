"""A feedback page in Chromium, at the widths of a phone and of a laptop."""

import lab
import pytest
from nbformat.v4 import new_code_cell, new_output

from lecture_grader.model.results import Mark
from lecture_grader.reports import writer
from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_utils.course import cli
from support.students import (
    add_below,
    copy_with_id,
    make_notebook,
    make_picture,
    make_wrong_answer,
    save_notebook,
)

NUMBERS = ["1.2345e-05", "-0.987654", "30000.125", "2.5e-11", "123456789", "0.333333"]
LONG_SUM = " + ".join(f"a_{{{index}}}" for index in range(40))
PROOF = f"""My runs:

| a | b | c | d | e | f | remark |
|---|---|---|---|---|---|---|
| {" | ".join(NUMBERS)} | It converges for every learning rate that I tried, but slowly. |

So
$$
{LONG_SUM}
+ b
$$
and \\\\({LONG_SUM}\\\\).

- ${LONG_SUM}$
- \\begin{{align}} x &= {LONG_SUM} \\\\ &< 1 \\end{{align}}
"""

_FIND_LAYOUT_ERRORS = r"""() => {
    const errors = [], root = document.documentElement;
    if (root.scrollWidth > root.clientWidth) errors.push('the page scrolls');
    for (const block of document.querySelectorAll('td, pre, section > p, section > p > span')) {
        const pattern = block.matches('pre') ? /.+/g : /\d\S*/g, text = block.firstChild;
        for (const match of text.data.matchAll(pattern)) {
            const range = new Range();
            range.setStart(text, match.index);
            range.setEnd(text, match.index + match[0].length);
            const tops = new Set([...range.getClientRects()].map(box => box.top));
            if (tops.size > 1) errors.push(`wrapped: ${match[0]}`);
        }
    }
    for (const token of document.querySelectorAll('mi, mn, mo, td')) {
        const isClipped = () => {
            const box = token.getBoundingClientRect();
            return box.left < 0 || box.right > root.clientWidth;
        };
        token.scrollIntoView({inline: 'center'});
        if (isClipped()) errors.push(`unreachable: ${token.textContent}`);
    }
    return errors;
}"""


@pytest.fixture(scope="module")
def feedback_path(tmp_path_factory):
    """The feedback page of a graded student whose answers are wider than a phone's viewport."""
    directory = tmp_path_factory.mktemp("feedback")
    _, question, source = make_wrong_answer("eps_side")
    notebook = make_notebook(
        3, {question: source, "longest_step": PROOF, "step_repaired": "On paper."}
    )
    output = new_output("stream", text=f"{'  '.join(NUMBERS)}\n" * 2)
    add_below(
        notebook, "longest_step", new_code_cell(f"x = [{', '.join(NUMBERS)}]", outputs=[output])
    )
    save_notebook(directory / "in" / "ann", copy_with_id(notebook, "ann"))
    save_notebook(directory / "in" / "ann", make_picture(1, (1600, 600)), "paper.png")
    output_directory = directory / "out"
    assert cli.main(["grade", str(directory / "in"), "--out", str(output_directory)]) == 0

    grade_directory = GradeDirectory(output_directory)
    stored_records = grade_directory.load_records()
    with grade_directory.open_marks() as marks:
        marks.apply_marks(stored_records.results)
    answers = {answer.question: answer for answer in stored_records.results[0].answers}
    answers[question].detail += f" Got {', '.join(f'{7**power}e-05' for power in range(20))}."
    answers["longest_step"].mark = Mark(2, f"You need $\\beta_1^2 < \\beta_2$.\nSo ${LONG_SUM}$.")
    answers["step_repaired"].mark = Mark(0)
    writer.write_pages(stored_records, [], marks, grade_directory)
    return output_directory / "feedback" / "ann.html"


@pytest.mark.parametrize("width", [375, 1280])
def test_wide_content_scrolls_and_is_not_wrapped(feedback_path, width):
    with lab.open_browser() as page:
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(feedback_path.as_uri())
        assert page.locator("td").all_inner_texts()[:-1] == NUMBERS
        assert page.locator(".comment math").count() == 2
        assert page.evaluate(_FIND_LAYOUT_ERRORS) == []
