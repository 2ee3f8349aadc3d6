"""The built site's text, layout and navigation, at desktop and phone widths and in print."""

import re
from pathlib import Path

import nbformat
import pytest
from lectures import COURSE_LECTURES, LECTURES
from playwright.sync_api import expect

BUILD = Path(__file__).parents[2] / "build"
SITE = BUILD / "site"
A4_CONTENT_WIDTH = 672  # 178 mm, in CSS pixels.
LECTURE_PAGES = [f"notebooks/{path.stem}.html" for path in COURSE_LECTURES]
OTHER_PAGES = sorted(
    path.relative_to(SITE).as_posix() for path in [*SITE.glob("*.html"), *SITE.glob("docs/*.html")]
)
chromium_only = pytest.mark.parametrize("site_browser", ["chromium"], indirect=True, scope="module")

OPEN_DISCLOSURES = "document.querySelectorAll('article details').forEach(each => each.open = true)"
FIND_CLIPPED_ELEMENTS = """selector => [...document.querySelectorAll(selector)].filter(element => {
    const box = element.getBoundingClientRect();
    const column = document.querySelector('article').getBoundingClientRect();
    const overflows = each => each.scrollWidth > each.clientWidth + 1;
    return box.right > Math.min(column.right, innerWidth) + 1 || overflows(element)
        || (element.matches('table') && overflows(element.parentElement));
}).map(element => element.textContent.trim().slice(0, 60))"""
FIND_WRONG_TAB_STOPS = """() => [...document.querySelectorAll('.table-wrapper, .math-wrapper, pre')]
    .filter(each => (each.scrollWidth > each.clientWidth + 1) !== each.hasAttribute('tabindex'))
    .map(each => each.textContent.trim().slice(0, 60))"""
FIND_AXE_VIOLATIONS = """async () => {
    const context = { exclude: ['mjx-math'] };  // Thousands of glyphs, all aria-hidden.
    const { violations } = await axe.run(context, { resultTypes: ['violations'] });
    return violations.filter(each => ['serious', 'critical'].includes(each.impact)).flatMap(
        each => each.nodes.slice(0, 3).map(node => `${node.html} ${node.failureSummary}`)
    );
}"""


def resize_page(page, width):
    """Set the viewport's width, and wait until resize observers have run."""
    page.set_viewport_size({"width": width, "height": 900})
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def check_layout(page, browser):
    """Assert that nothing is clipped at 1,280 px or in print, and that a phone can scroll it."""
    page.evaluate(OPEN_DISCLOSURES)
    resize_page(page, 1280)
    assert page.evaluate(FIND_CLIPPED_ELEMENTS, "article table, .math-wrapper") == [], page.url
    resize_page(page, 375)
    for selector in "html", ".content":
        assert page.locator(selector).evaluate("each => each.scrollWidth") <= 375, page.url
    assert page.evaluate(FIND_WRONG_TAB_STOPS) == [], page.url
    if browser.browser_type.name == "chromium":  # Firefox cannot emulate print media over BiDi.
        page.emulate_media(media="print")
        resize_page(page, A4_CONTENT_WIDTH)
        selector = "article table, .math-wrapper, article pre"
        assert page.evaluate(FIND_CLIPPED_ELEMENTS, selector) == [], page.url
        page.emulate_media(media="screen")


@pytest.mark.parametrize("lecture", COURSE_LECTURES, ids=lambda path: path.stem[:2])
def test_a_lecture_is_typeset_for_a_student_and_fits(visit, site_browser, lecture):
    page = visit(f"notebooks/{lecture.stem}.html")
    transfers = page.evaluate("performance.getEntries().map(x => [x.name, x.transferSize ?? 0])")
    # An explorer's frames are loaded in the background, and only once it is near the screen.
    frame_urls = {url for url, _ in transfers if re.search(r"/figures/.*\.js$", url)}
    assert len({url.rpartition("/")[0] for url in frame_urls}) <= 1
    assert sum(size for url, size in transfers if url not in frame_urls) < 3e6
    formula_count = page.locator("article mjx-container").count()
    assert formula_count > 50
    assert page.locator("article mjx-assistive-mml > math").count() == formula_count
    assert page.locator("mjx-container[tabindex='0'], .math-wrapper[tabindex]").count() == 0
    assert page.locator("mjx-merror, article details[open]:not(figure *)").count() == 0

    text = page.inner_text("body")
    assert not re.findall(r"\$|Run All|\bassert\b|\d minutes|import numpy|Sphinx|Furo", text)
    assert not re.findall(r"it\.set|Speaker notes|Students get wrong", page.content())
    cells = nbformat.read(lecture, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    folded_code = "\n".join(page.locator("details.listing pre").all_text_contents())
    assert [line for line in re.findall("assert .*", code) if line not in folded_code] == []

    figures = page.locator(".lu-figure")
    assert figures.count() >= 8 and figures.first.bounding_box()["width"] >= 900
    check_layout(page, site_browser)


def test_every_other_page_fits(visit, site_browser):
    assert "docs/api.html" in OTHER_PAGES
    for name in OTHER_PAGES:
        check_layout(visit(name), site_browser)


@chromium_only
@pytest.mark.parametrize(
    "name",
    [*LECTURE_PAGES, "index.html", "instructors.html", "docs/api.html", "docs/grading.html"],
    ids=lambda name: Path(name).stem.partition("_")[0],
)
def test_axe_finds_no_serious_violation(visit, name):
    page = visit(name)
    page.add_script_tag(path=BUILD / "node_modules" / "axe-core" / "axe.min.js")
    page.add_style_tag(content="* { transition: none !important }")
    page.evaluate(OPEN_DISCLOSURES)
    # Half of the lectures are dark at 1,280 px and light at 375 px, and the rest the reverse.
    themes = ["dark", "light"] if name in LECTURE_PAGES[::2] else ["light", "dark"]
    for width, theme in zip([1280, 375], themes, strict=True):
        page.evaluate("theme => document.body.dataset.theme = theme", theme)
        resize_page(page, width)
        assert page.evaluate(FIND_AXE_VIOLATIONS) == [], (width, theme)


def test_on_a_phone_the_menus_open_and_the_keyboard_scrolls_a_table(visit):
    page = visit("index.html", 375)
    page.locator(".mobile-header .nav-overlay-icon").click()
    page.locator(".sidebar-tree").get_by_text("4. Adam does not").click()
    page.locator(".table-wrapper[tabindex='0']").first.press("ArrowRight")
    page.wait_for_function("document.activeElement.scrollLeft > 0")
    page.locator(".mobile-header .toc-overlay-icon").click()
    page.locator(".toc-tree").get_by_text("The proof").click()
    page.wait_for_function("location.hash === '#the-proof'")


def test_the_navigation_lists_the_lectures_first_and_the_notes_are_for_instructors(visit):
    page = visit("index.html")
    entries = page.locator(".sidebar-tree a").all_inner_texts()
    assert [entry.partition(".")[0] for entry in entries[:6]] == list("123456")
    assert entries[len(LECTURES) :] == ["Running the code", "For instructors"]
    page.get_by_role("link", name="For instructors").click()
    page.locator("article").get_by_role("link", name="1. Level sets").click()
    expect(page.get_by_text("Students get wrong").first).to_be_visible()
    expect(page.locator("article h2").first).to_contain_text("(5 minutes)")


def test_the_front_page_offers_the_notebooks(visit):
    page = visit("index.html")
    assert "instructor's copy" not in page.inner_text("article")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").nth(5).click()
    assert Path(download.value.path()).read_bytes() == LECTURES[5].read_bytes()


def test_search_ranks_a_lecture_first_and_finds_no_speaker_note(visit):
    assert "voter" in LECTURES[3].read_text(encoding="utf-8")  # Only a speaker note has this word.
    expect(visit("search.html?q=voter").locator(".search-summary")).to_contain_text("did not match")
    # This comes last: Firefox reports an error if the page is left while it fetches excerpts.
    links = visit("search.html?q=Adam").locator(".search li a")
    expect(links.first).to_have_attribute("href", re.compile("^notebooks/"))


def test_it_is_small_and_holds_no_assignment():
    files = [path for path in SITE.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 100e6
    pages = [path for path in files if path.suffix in (".html", ".ipynb", ".js")]
    assert pages and not [path for path in pages if b"def leaky_amsgrad" in path.read_bytes()]
