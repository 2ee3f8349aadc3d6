"""Cells are rendered as in JupyterLab, with no text dropped and no active content."""

import base64
import io
import re
from html import unescape

import pytest
from PIL import Image

from lecture_grader.parsing.notebooks import Cell
from lecture_grader.rendering import AnswerRenderer, render_plain_text
from lecture_grader.rendering.answer_renderer import MAX_PROSE_LENGTH
from lecture_grader.storage.file_store import FileStore
from lecture_utils.course.files import compute_sha256
from support.students import make_picture


@pytest.fixture
def render_cell(tmp_path):
    """A function from the source of a Markdown cell to its HTML."""
    return lambda source: AnswerRenderer(FileStore(tmp_path)).add_cells([Cell(False, source)]).html


def summarize_html(html):
    """Return `html` without paragraphs, with ⟨inline⟩ and ⟦display⟧ formulas reduced to text."""

    def reduce_formula(match):
        text = re.sub(r"<[^>]*>|\s|&nbsp;", "", match[2])
        return f"⟦{text}⟧" if match[1] else f"⟨{text}⟩"

    html = re.sub(r'(?s)<math( display="block")?>(.*?)</math>', reduce_formula, html)
    html = re.sub(r"</?(p|table|thead|tbody|tr|ul|ol)>|</(td|th|li)>", " ", html)
    return " ".join(unescape(html).split())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("So\n$$\na\n+ b\n$$\nholds", "So ⟦a+b⟧ holds"),
        ("So\r\n$$\r\na\r\n- b\r\n$$", "So ⟦a−b⟧"),
        ("So\n$$\na\n* b\n$$", "So ⟦a∗b⟧"),
        ("So\n$$\na\n> b\n$$", "So ⟦a>b⟧"),
        ("So\n$$\na\n# b\n$$", "So ⟦a#b⟧"),
        ("So\n$$\na =\n1. b\n$$", "So ⟦a=1.b⟧"),
        ("So\n$$\na\n=\nb\n$$", "So ⟦a=b⟧"),
        ("$a\n+ b$", "⟨a+b⟩"),
        (r"\\(a<b\\) and \\[a * b * c\\]", "⟨a<b⟩ and ⟦a∗b∗c⟧"),
        (r"\(a\) and \[b\]", "(a) and [b]"),
        ("|a|b|\n|-|-|\n|$|x|$|$\\|y\\|$|", "<th>a <th>b <td>⟨|x|⟩ <td>⟨‖y‖⟩"),
        ("see \\begin{align}\na&=b\\\\\n&+c\n\\end{align} done", "see ⟦a=b+c⟧ done"),
        ("- \\begin{matrix}1&2\\end{matrix}\n- $x$", "<li>⟦12⟧ <li>⟨x⟩"),
        ("1. one\n$$\na\n- b\n$$\n2. two", "<li>one ⟦a−b⟧ <li>two"),
        (r"\\$5 and \\$6, $\$7$", "$5 and $6, ⟨$7⟩"),
        (r"costs $5 if \\(a\\)", "costs $5 if ⟨a⟩"),
        ("$5\n\n$6", "$5 $6"),
        ("`$a` and ``$`b`` and $c$", "<code>$a</code> and <code>$`b</code> and ⟨c⟩"),
        ("```sh\necho $a\n```\n$b$", "<pre><code>echo $a </code></pre> ⟨b⟩"),
        ("~~~\n$a\n~~~\n$b$", "<pre><code>$a </code></pre> ⟨b⟩"),
        (r"    $a<b$ \\(c\\)", r"<pre><code>$a<b$ \\(c\\) </code></pre>"),
        ("<code>$a$</code> $b$", "<code>$a$</code> ⟨b⟩"),
        ("$a$$b$", "⟨a⟩⟨b⟩"),
        ("**$x$** and $a*b$ $c*d$", "<strong>⟨x⟩</strong> and ⟨a∗b⟩ ⟨c∗d⟩"),
        (r"$\text{if $x>0$ too}$", "⟨ifx>0too⟩"),
        (r"$$a \tag{1}$$", "⟦a(1)⟧"),
        (r"$$\begin{aligned}a&=b\\[2pt]c&=d\end{aligned}$$", "⟦a=bc=d⟧"),
        (r"\begin{equation}\begin{split}a&=b\end{split}\end{equation}", "⟦a=b⟧"),
    ],
)
def test_cell_is_rendered_as_in_jupyterlab(render_cell, source, expected):
    assert summarize_html(render_cell(source)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"\$5 and \$6", "$5 and $6"),
        ("$5% of x$", "⟨5%ofx⟩"),
        ("|a|b|\n|-|-|\n|1|2|$x$|4|\n|5|6|", "<th>a <th>b <td>1 <td>2 |⟨x⟩|4 <td>5 <td>6"),
        ("```x = $1$\ny\n```", "<pre><code>x = $1$ y </code></pre>"),
        ("[$x$](a/$b$)", "[a/$b$] ⟨x⟩"),
        ('<a title="$x$">', '<a title="$x$">'),
        ("![my proof]($x$.png)", "<em>[a picture that cannot be shown: $x$.png]</em> my proof"),
        (r"$\frac{a}{b$ c", r"<code>\frac{a}{b</code> c"),
        (r"$\newcommand{\n}{n}$", r"<code>\newcommand{\n}{n}</code>"),
        ("$ $", "$ $"),
        ("@@0@@ @0@ &#64;0&#64; $x$", "@@0@@ @0@ @0@ ⟨x⟩"),
    ],
)
def test_no_typed_text_is_dropped(render_cell, source, expected):
    assert summarize_html(render_cell(source)) == expected


def test_a_formula_in_code_cannot_add_a_tag(render_cell):
    assert "<b>" not in render_cell("    $<b>x</b>$")


def test_deep_nesting_does_not_overflow_the_converters_stack(render_cell):
    for latex in (
        "{" * 20_000 + "x" + "}" * 20_000,
        r"\def\a{" + "{" * 50 + r"\a" + "}" * 51 + r"\a",
    ):
        assert summarize_html(render_cell(f"${latex}$")) == f"<code>{latex}</code>"


@pytest.mark.parametrize(
    "unit", ["$a$ ", "$$ a\n\n", "${", r"\\( ", r"\begin{a}{", "`$``", "```a`\n", "\n ", "![]($ "]
)
def test_maximum_length_cell_of_unclosed_delimiters_is_not_truncated(render_cell, unit):
    assert "last words" in render_cell(
        unit * ((MAX_PROSE_LENGTH - 20) // len(unit)) + "\n\nlast words"
    )


def test_a_latex_output_is_not_parsed_as_markdown(tmp_path):
    cell = Cell(True, "x", outputs=[{"text/latex": "\\[a\n\n+ b\\]"}])
    html = AnswerRenderer(FileStore(tmp_path)).add_cells([cell]).html
    assert summarize_html(html).endswith("⟦a+b⟧")


@pytest.mark.parametrize(
    ("source", "order"),
    [
        ("![](attachment:b) ![](attachment:a) ![](attachment:b)", "bab"),
        (r"\\(![](attachment:b)\\) ![](attachment:a)", "ab"),
        ("|h|\n|-|\n|x|![](attachment:b)|\n\n![](attachment:a)", "ba"),
        ("![](c.png)", "cab"),
    ],
)
def test_every_attached_image_is_rendered(tmp_path, source, order):
    contents = {name: make_picture(seed) for seed, name in enumerate("abc")}
    checksums = {name: compute_sha256(content)[:16] for name, content in contents.items()}
    attachments = {name: {"image/png": base64.b64encode(contents[name]).decode()} for name in "ab"}
    renderer = AnswerRenderer(FileStore(tmp_path), {"c.png": contents["c"]})
    renderer.add_cells([Cell(False, source, attachments=attachments)])
    assert renderer.text == source + "".join(f"\n\n[picture {checksums[name]}]" for name in order)
    assert re.findall(r"files/(\w+)", renderer.html) == [checksums[name] for name in order]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"Use $a<b$, \(c\), \\(d\\) or $$e$$", "Use ⟨a<b⟩, ⟨c⟩, ⟨d⟩ or ⟦e⟧"),
        (r"\[a\] \begin{align}b\end{align}", "⟦a⟧ ⟦b⟧"),
        (r"$5 or $6, \$7", "$5 or $6, $7"),
        ("$2x$ and $3$", "⟨2x⟩ and ⟨3⟩"),
        ("# a_1 *b* `c` ![](d)", "# a_1 *b* `c` ![](d)"),
    ],
)
def test_plain_text_has_formulas_and_no_markdown(text, expected):
    assert summarize_html(render_plain_text(text)) == expected


@pytest.mark.parametrize(
    "source",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        '<img src="http://127.0.0.1:9/a.png">',
        "![a](http://127.0.0.1:9/a.png)",
        "![a](../files/../../records.json)",
        "[a](javascript:alert(1)) <http://127.0.0.1:9> [b](http://127.0.0.1:9)",
        "<style>@import 'x';</style><iframe src=x></iframe><svg onload=alert(1)>",
        '<b style="background: url(x)">a</b>',
        r"$\href{javascript:alert(1)}{x}$ $\text{<img src=x onerror=alert(1)>}$",
        '<math href="x"><mtext><table><mglyph><style><img src=x onerror=alert(1)>',
    ],
)
def test_scripts_and_external_resources_are_removed(render_cell, source):
    tags = re.findall(r"<\w[^>]*>", render_cell(source))
    assert set(tags) <= {"<p>", "<em>", "<code>", "<table>", "<math>", "<mtext>"}


@pytest.mark.parametrize(
    ("source", "expected_html"),
    [
        ("if a<b and c>d then", "a&lt;b and c&gt;d"),
        (r"$a_1 * b_2 * c$", "∗</mo>"),
        (r"so $$\frac12$$ here", '<math display="block"><mfrac>'),
        ("\\begin{align}\na &= b \\\\\nc &= d\n\\end{align}", "<mtable"),
        (r"$$a \\ b$$", "<mtable"),
        (r"$\nosuchthing x$", r"<code>\nosuchthing x</code>"),
        ("$$a = b$$ and then more\n\nlast words", "last words"),
        ("$$\na = b\n\nlast words", "last words"),
        ("[1]: Reddi", "[1]: Reddi"),
        ("x<sub>1</sub><br>y", "x<sub>1</sub><br>y"),
        ("![](C:/Users/me/proof.png)", "proof.png"),
    ],
)
def test_html_contains_the_source_content(render_cell, source, expected_html):
    assert expected_html in render_cell(source)


def test_large_photo_is_downscaled_and_rotated_by_its_exif_orientation(tmp_path):
    photo = Image.open(io.BytesIO(make_picture(1, (4000, 3000), "JPEG")))
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotate by 90 degrees for display.
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", exif=exif)
    store = FileStore(tmp_path)
    assert Image.open(store.directory / store.store_picture(buffer.getvalue())).size == (1350, 1800)
