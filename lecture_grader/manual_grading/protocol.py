"""The WebSocket protocol between one page of the marking screen and its `GradingSession`.

Every message is a JSON object. The server first sends `{directoryId}`. Each request has `id`,
`markerId`, `showsNames` and any of these operations, which run in this order:

    Operation           Argument                                 Field of the reply
    restorePosition     {key, isBrowsing}                        view
    saveMark            {key, points, comment, version, force}   isSaved
    openAnswer          {key, student}                           view
    moveTo              a `MoveTarget` or a question id          view
    dismissReplacement  an answer's key
    findStudents        a query                                  students
    listAnswers         a student's label, or ""                 answers
    readFile            a file name in the file store            fileContent, in Base64

A reply also has the request's `id` and the session's `status`. If an operation fails, the rest are
skipped, and the reply has `error` and, after an edit conflict, `conflictVersion`. Between requests,
the server pushes `{status}` whenever it changes.
"""

import base64
import json
import re
import secrets
from pathlib import Path
from typing import override

from tornado.ioloop import PeriodicCallback
from tornado.web import HTTPError
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from lecture_utils.course import CourseError
from lecture_utils.course.files import compute_sha256

from .catalog import Catalog
from .presentation import JsonObject
from .session import EditConflictError, GradingSession
from .student_search import find_students

_POLL_INTERVAL_MS = 500
_LOOPBACK_ORIGIN_PATTERN = re.compile(r"http://(127\.0\.0\.1|localhost)(:\d+)?")
_NAVIGATION_OPERATIONS = {"restorePosition", "openAnswer", "moveTo"}


class MarkingSocket(WebSocketHandler):
    """One page's connection. Its session and lease last from the first request until it closes."""

    def initialize(self, catalog: Catalog, token: str, open_sockets: set["MarkingSocket"]) -> None:
        """Receive the route's arguments. Tornado calls this instead of a constructor."""
        self._catalog = catalog
        self._token = token
        self._open_sockets = open_sockets
        self._session: GradingSession | None = None
        self._last_sent_status: JsonObject = {}
        self._poller = PeriodicCallback(self._refresh_status, _POLL_INTERVAL_MS)

    @override
    def prepare(self) -> None:
        token = self.get_query_argument("token", "")
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            raise HTTPError(403)

    @override
    def check_origin(self, origin: str) -> bool:
        """Accept any loopback port: a page verifies a restarted server before it navigates."""
        return bool(_LOOPBACK_ORIGIN_PATTERN.fullmatch(origin)) or super().check_origin(origin)

    @override
    def open(self, *args: str, **kwargs: str) -> None:
        self._open_sockets.add(self)
        self.set_nodelay(True)
        self._send_message({"directoryId": self._catalog.directory_id})

    @override
    def on_close(self) -> None:
        self._open_sockets.discard(self)
        self._poller.stop()
        if self._session:
            self._session.release_lease()
            self._session = None

    @override
    def on_message(self, message: str | bytes) -> None:
        request = json.loads(message)
        reply: JsonObject = {"id": request["id"]}
        try:
            self._handle_request(request, reply)
        except EditConflictError as error:
            reply |= {"error": str(error), "conflictVersion": error.version}
        except (CourseError, OSError) as error:
            reply["error"] = str(error)
        if self._session:
            self._last_sent_status = self._session.get_status()
            reply["status"] = self._last_sent_status
        self._send_message(reply)

    def _ensure_session(self, marker_id: str) -> GradingSession:
        if self._session is None:
            # The id becomes a directory name, so the page's own text is not used.
            hashed_id = compute_sha256(marker_id)[:16]
            self._session = GradingSession(self._catalog, hashed_id)
            self._poller.start()
        return self._session

    def _handle_request(self, request: JsonObject, reply: JsonObject) -> None:
        """Run the operations in `request`.

        `reply` is updated in place, so that it keeps `isSaved` if a later operation raises.
        """
        session = self._ensure_session(request["markerId"])
        session.shows_names = request["showsNames"]
        if "restorePosition" in request:
            position = request["restorePosition"]
            session.restore_position(position["key"], position["isBrowsing"])
        if "saveMark" in request:
            mark = request["saveMark"]
            session.save_mark(
                mark["key"],
                mark["points"],
                mark["comment"],
                force=mark["force"],
                version=mark.get("version"),
            )
            reply["isSaved"] = True
        if "openAnswer" in request:
            session.open_answer(request["openAnswer"]["key"], request["openAnswer"]["student"])
        if "moveTo" in request:
            session.move_to(request["moveTo"])
        if request.keys() & _NAVIGATION_OPERATIONS:
            reply["view"] = session.get_view()
        if "dismissReplacement" in request:
            session.authorship.dismiss_replacement(request["dismissReplacement"])
        if "findStudents" in request:
            reply["students"] = find_students(self._catalog, request["findStudents"])
        if "listAnswers" in request:
            reply["answers"] = session.list_answers(request["listAnswers"])
        if "readFile" in request:
            path = self._catalog.directory.file_store.directory / Path(request["readFile"]).name
            reply["fileContent"] = base64.b64encode(path.read_bytes()).decode()

    def _refresh_status(self) -> None:
        """Renew the lease, and send the status if it has changed."""
        if self._session is None:
            return
        try:
            self._session.renew_lease()
            self._catalog.reload_if_stale()
        except (CourseError, OSError):
            return  # A spreadsheet may be writing the file. The next request reports the error.
        status = self._session.get_status()
        if status != self._last_sent_status:
            self._last_sent_status = status
            self._send_message({"status": status})

    def _send_message(self, message: JsonObject) -> None:
        try:
            self.write_message(json.dumps(message))
        except WebSocketClosedError:
            self.on_close()
