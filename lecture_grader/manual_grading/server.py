"""`lecture-utils mark`: serve the marking screen on the loopback interface.

The page is static and holds no data. All data passes over a WebSocket that requires the token.
"""

import asyncio
import errno
import logging
import secrets
import signal
import socket
import tempfile
import threading
import webbrowser
from pathlib import Path
from typing import override

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from lecture_grader.storage.grade_directory import GradeDirectory
from lecture_utils.course import CourseError

from .catalog import Catalog
from .protocol import MarkingSocket

_PAGE_DIRECTORY = Path(__file__).parent / "page"
_ASSET_PATHS = {path.name: path for path in _PAGE_DIRECTORY.iterdir()} | {
    "": _PAGE_DIRECTORY / "screen.html",
    "answer.css": Path(__file__).parents[1] / "templates" / "answer.css",
}
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# Defence in depth behind the sanitizer: an answer cannot run a script or request a resource.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "connect-src 'self' ws://127.0.0.1:* ws://localhost:*; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_MAX_PORT_ATTEMPTS = 50
_PING_INTERVAL_SECONDS = 20  # A page that misses a ping is disconnected, which frees its lease.


class _AssetHandler(RequestHandler):
    @override
    def get(self, name: str) -> None:
        path = _ASSET_PATHS.get(name)
        if path is None or path.suffix not in _CONTENT_TYPES:
            raise HTTPError(404)
        self.set_header("Content-Type", f"{_CONTENT_TYPES[path.suffix]}; charset=utf-8")
        self.set_header("Content-Security-Policy", _CONTENT_SECURITY_POLICY)
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("Cache-Control", "no-cache")
        self.write(path.read_bytes())


def serve_screen(directory: GradeDirectory, port: int, open_browser: bool) -> None:
    """Serve the marking screen on the first free port from `port`, until a signal stops it."""
    if not directory.has_records:
        raise CourseError(
            f"{directory.path} holds no graded class. "
            f"Run lecture-utils grade with --out {directory.path}"
        )
    catalog = Catalog(GradeDirectory(directory.path.resolve()))
    catalog.reload_if_stale()  # Report an invalid marks file in the terminal, not in the browser.
    # A page of a stopped server keeps retrying with its old token, and each 403 would be logged.
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    asyncio.run(_run_server(catalog, port, open_browser))


async def _run_server(catalog: Catalog, first_port: int, open_browser: bool) -> None:
    token = secrets.token_hex(24)
    open_sockets: set[MarkingSocket] = set()
    socket_arguments = {"catalog": catalog, "token": token, "open_sockets": open_sockets}
    application = Application(
        [("/socket", MarkingSocket, socket_arguments), ("/(.*)", _AssetHandler)],
        websocket_ping_interval=_PING_INTERVAL_SECONDS,
    )
    server = HTTPServer(application)
    listening_sockets = _bind_free_port(first_port)
    server.add_sockets(listening_sockets)
    stop_event = _install_signal_handlers()
    _, port = listening_sockets[0].getsockname()
    url = f"http://127.0.0.1:{port}/?token={token}"
    print(f"Each marker opens {url}\nCtrl+C stops this.", flush=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if open_browser:
            _launch_browser(url, Path(temporary_directory))
        await stop_event.wait()
    server.stop()
    for page_socket in list(open_sockets):
        page_socket.close()
        page_socket.on_close()  # Release the lease now: the event loop is about to stop.


def _launch_browser(url: str, private_directory: Path) -> None:
    """Open `url` through a redirect file: other users could read a token on a command line."""
    redirect_path = private_directory / "open.html"
    redirect_path.write_text(f'<meta http-equiv="refresh" content="0; url={url}">')
    threading.Thread(target=webbrowser.open, args=[redirect_path.as_uri()], daemon=True).start()


def _bind_free_port(first_port: int) -> list[socket.socket]:
    for port in range(first_port, min(first_port + _MAX_PORT_ATTEMPTS, 2**16)):
        try:
            return bind_sockets(port, "127.0.0.1")
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise
    raise CourseError(f"no free port was found from {first_port} on. Choose another with --port")


def _install_signal_handlers() -> asyncio.Event:
    """Return an event that SIGINT, SIGTERM or SIGHUP sets, so that none interrupts a save."""
    loop = asyncio.get_running_loop()
    stop_event = asyncio.Event()

    def handle_signal(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop_event.set)

    signal.signal(signal.SIGINT, handle_signal)
    signal.signal(signal.SIGTERM, handle_signal)
    # Windows has no SIGHUP, and under nohup it must stay ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, handle_signal)
    return stop_event
