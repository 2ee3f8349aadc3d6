"""Sphinx's settings. `__main__.py` prepares the directory that it reads."""

from pathlib import Path

project = html_title = "Preconditioning and adaptive gradient methods"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx-mathjax-offline"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
mathjax3_config = {
    "options": {"menuOptions": {"settings": {"inTabOrder": False, "assistiveMml": True}}},
    "chtml": {"matchFontHeight": False},  # A formula's width is then the same on every system.
}

html_theme = "furo"
templates_path = ["templates"]
html_show_copyright = html_copy_source = html_use_index = html_domain_indices = False
html_search_scorer = str(Path(__file__).with_name("search_scorer.js"))
html_static_path = ["static"]
html_css_files = ["explorer.css", "course.css", "print.css"]
html_js_files = [(name, {"defer": "defer"}) for name in ("explorer.js", "overflow.js")]
