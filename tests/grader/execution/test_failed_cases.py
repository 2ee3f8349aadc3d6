"""The grader describes a failed case in the same words as the notebook's self-check."""

from typing import Any

import numpy as np
import pytest

from lecture_utils.course import selfcheck
from lecture_utils.course.errors import AnswerError
from support.shared_assignments import use_shared_assignments
from support.students import get_solution, make_notebook

# For each question, an edit of its solution and a phrase of the message.
EDITS = {
    "moving_variance": ("x**2", "x**3", "The first entry that differs"),
    "centred_rmsprop": ("g**2", "g*2", "The first entry that is not finite"),
    "decaying_adam": ("return w", "return w[0]", "got the single number"),
    "varying_correction": ("1 - np", "betas[3] * 0 + 1 - np", "raised IndexError. Case "),
    "effective_samples": ("(1 + beta) *", "(2 + beta) *", "effective_samples(beta="),
}


def test_the_feedback_equals_the_self_check_message(
    grader: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    use_shared_assignments(monkeypatch)
    answers = {
        name: get_solution(3, name).replace(old, new) for name, (old, new, _) in EDITS.items()
    }
    grader.submit("a", make_notebook(3, answers))
    grader.run_grade()
    for name, source in answers.items():
        namespace = {"np": np}
        exec(source, namespace)
        with pytest.raises(AnswerError) as caught:
            selfcheck.check(name, namespace[name])
        assert grader.get_feedback("a", name) == str(caught.value)
        assert EDITS[name][2] in str(caught.value)
