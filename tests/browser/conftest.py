"""Serve the built site on loopback, and open its pages in Chromium and in Firefox.

Firefox needs the Playwright in build/playwright-firefox on PYTHONPATH: see the Makefile.
"""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import lab
import pytest

SITE = Path(__file__).parents[2] / "build" / "site"


class SilentRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site_url():
    handler = partial(SilentRequestHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


# Not session-scoped: a thread can run one Playwright at a time, and other modules start their own.
@pytest.fixture(scope="module", params=["chromium", "firefox"])
def site_browser(request):
    with lab.launch_browser(request.param) as browser:
        yield browser


@pytest.fixture
def visit(site_browser, site_url):
    """Yield `visit(name, width=1280)`, which returns the page once its formulas are typeset.

    The test fails on a script error, an HTTP error, or a request to another origin.
    """
    errors = []
    with site_browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda r: r.url.startswith((site_url, "data:")) or errors.append(r.url))
        page.on("response", lambda r: r.status < 400 or "favicon" in r.url or errors.append(r.url))
        page.set_default_timeout(20_000)
        page.set_default_navigation_timeout(60_000)  # A lecture loads slowly on a busy machine.

        def open_page(name, width=1280):
            page.set_viewport_size({"width": width, "height": 900})
            page.goto(f"{site_url}/{name}")
            page.evaluate("async () => { await window.MathJax?.startup?.promise }")
            return page

        yield open_page
    assert not errors
