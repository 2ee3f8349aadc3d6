"""Print the site's lectures as PDFs: one for students, and one with the speaker notes."""

import json
from pathlib import Path

from lab import open_browser
from playwright.sync_api import Page

_PREPARE_PAGE = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
_RUNNING_TITLE = """
@page {{ @top-center {{ content: {title}; font: 8pt sans-serif; color: #555; }} }}
@page :first {{ @top-center {{ content: {course}; }} }}
"""


def print_lectures(site: Path, output_directory: Path) -> None:
    """Write two PDFs for each lecture of a built site, with every answer unfolded."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with open_browser() as page:
        for directory, suffix in ("notebooks", ""), ("with_notes", "_with_notes"):
            for path in sorted((site / directory).glob("*.html")):
                _print_page(page, path, output_directory / f"{path.stem}{suffix}.pdf")


def _print_page(page: Page, html_path: Path, pdf_path: Path) -> None:
    page.goto(html_path.resolve().as_uri())
    page.evaluate(_PREPARE_PAGE)
    title, _, course = page.title().rpartition(" - ")
    title, course = (json.dumps(text, ensure_ascii=False) for text in (title, course))
    page.add_style_tag(content=_RUNNING_TITLE.format(title=title, course=course))
    page.pdf(path=pdf_path, prefer_css_page_size=True, outline=True, tagged=True)
