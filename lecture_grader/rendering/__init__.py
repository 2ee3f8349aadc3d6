"""Render a student's cells and files as HTML that runs no script and makes no network request."""

from .answer_renderer import AnswerRenderer
from .formulas import render_plain_text

__all__ = ["AnswerRenderer", "render_plain_text"]
