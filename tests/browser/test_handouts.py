"""The PDF handouts, read with Poppler's tools."""

import re
import subprocess
from pathlib import Path

import nbformat
from lectures import COURSE_LECTURES, LECTURES
from website import handouts

SITE = Path(__file__).parents[2] / "build" / "site"


def run_command(*command):
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def remove_whitespace(text):
    return "".join(text.split())


def check_pages(text, title, headings):
    """Assert that each page has its number and running title, and does not end with a heading."""
    pages = text.split("\f")[:-1]
    assert len(pages) > 10
    for number, page in enumerate(pages, start=1):
        header, *body, footer = [line.strip() for line in page.splitlines() if line.strip()]
        assert remove_whitespace(footer) == f"{number}/{len(pages)}"
        assert number == 1 or remove_whitespace(header) == remove_whitespace(title)
        last_line = body[-1] if body else ""
        assert last_line.partition(" (")[0] not in headings, number
        assert not re.match(r"(Hint for|Answer to) exercise|What you should|Listing \d", last_line)


def check_content(text, cells):
    """Assert that the answers are labelled, and that the tables and the code are whole."""
    assert not re.findall(
        r"^\s*(?:Answer|Hint)\s*$|[▸▾▶▼]|Skip to content|download the", text, re.M
    )
    exercise_count = sum("<summary>Answer<" in cell.source for cell in cells)
    numbers = re.findall(r"Answer to exercise (\d+)", text)
    assert numbers == [str(number) for number in range(1, exercise_count + 1)]

    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    tables = "\n".join(data.get("text/markdown", "") for data in outputs)
    compact_text = remove_whitespace(text)
    for right, verdict in re.findall(r"\| ([\d.]+) \| (✓ holds) \|", tables):
        assert remove_whitespace(right + verdict) in compact_text
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    for line in re.findall("assert .*", code):
        assert remove_whitespace(line) in compact_text


def check_links(path):
    """Assert that external links use HTTPS, and that each listing is a link's destination."""
    urls = [row.split()[-1] for row in run_command("pdfinfo", "-url", path).splitlines()[1:]]
    assert [url for url in urls if not url.startswith("https://")] == []
    destinations = run_command("pdfinfo", "-dests", path)
    assert '"listing-1"' in destinations and '"listing-1-reference"' in destinations


# One test, so that pytest-xdist prints the handouts once and not in each of its workers.
def test_each_lecture_prints_whole_with_and_without_its_notes(tmp_path, subtests):
    handouts.print_lectures(SITE, tmp_path)
    assert len(list(tmp_path.glob("*.pdf"))) == 2 * len(LECTURES)
    for lecture in COURSE_LECTURES:
        cells = nbformat.read(lecture, as_version=4).cells
        prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        title, *headings = re.findall(r"^#+ (.*?)(?: \(.*\))?$", prose, re.M)
        for suffix in "", "_with_notes":
            path = tmp_path / f"{lecture.stem}{suffix}.pdf"
            text = run_command("pdftotext", "-layout", path, "-")
            with subtests.test(path.name):
                check_pages(text, title, headings)
                check_content(text, cells)
                check_links(path)
                assert ("Students get wrong" in text) == bool(suffix)
                assert bool(re.search(r"\(\d+ minutes", text)) == bool(suffix)
