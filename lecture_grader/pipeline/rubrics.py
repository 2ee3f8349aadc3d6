"""Render each question's prompt and model answer, for markers and for the feedback pages."""

from lecture_grader.authoring.source_notebooks import SourceNotebook
from lecture_grader.model.results import ReviewKind
from lecture_grader.parsing.notebooks import Cell
from lecture_grader.rendering import AnswerRenderer
from lecture_grader.storage.file_store import FileStore
from lecture_grader.storage.records import Rubric


def render_rubrics(source_notebook: SourceNotebook, store: FileStore) -> dict[str, Rubric]:
    """Return the rubrics by question id. The order is that of the marking screen's queues."""

    def render_cell(source: str, *, is_code: bool) -> str:
        lines = [line for line in source.split("\n") if " SOLUTION" not in line]
        return AnswerRenderer(store).add_cells([Cell(is_code, "\n".join(lines))]).html

    rubrics = {kind.value: Rubric("", "") for kind in ReviewKind}
    for question in source_notebook.questions:
        if question.test is None:
            model = render_cell(question.model.removeprefix(question.heading), is_code=False)
        else:
            model = render_cell(question.model, is_code=True)
        # The prompt may start with the heading of its entire section, which is dropped.
        prompt = "\n\n".join(question.prompts)
        heading_index = max(0, prompt.rfind("### "))
        rubrics[question.name] = Rubric(render_cell(prompt[heading_index:], is_code=False), model)
    return rubrics
