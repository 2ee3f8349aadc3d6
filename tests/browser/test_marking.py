"""`lecture-utils mark` in Chromium, driven by clicks and by key presses at human typing speed."""

import csv
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import lab
import psutil
import pytest
from playwright.sync_api import expect

from lecture_utils.course import cli
from support.students import (
    add_below,
    copy_with_id,
    make_notebook,
    make_photo_cell,
    make_picture,
    save_notebook,
)

STUDENT_NAMES = ["ann", "bob", "cyril", "dora"]
PROOF_QUESTION = "longest_step"  # 10 points.
REPAIR_QUESTION = "step_repaired"  # 6 points.
UNSAFE_MARKUP = "<img src=/probe onerror=alert(1)>"
TIMEOUT_SECONDS = 30

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory):
    """Grade four students. Bob has typed Ann's id, and Dora has left question 3.11 blank."""
    directory = tmp_path_factory.mktemp("class")
    for index, name in enumerate(STUDENT_NAMES):
        answers = {
            PROOF_QUESTION: f"Answer by {index}: $c^2$ {UNSAFE_MARKUP} ![](/probe)",
            REPAIR_QUESTION: "" if name == "dora" else f"Answer by {index}: clip it.",
        }
        notebook = make_notebook(3, answers)
        if name != "dora":
            add_below(notebook, PROOF_QUESTION, make_photo_cell(make_picture(index)))
            save_notebook(directory / "in" / name, b"%PDF", f"{name}.pdf")
        save_notebook(
            directory / "in" / name, copy_with_id(notebook, "ann" if name == "bob" else name)
        )
    assert cli.main(["grade", str(directory / "in"), "--out", str(directory / "out")]) == 3
    return directory


@pytest.fixture(scope="module")
def browser():
    with lab.open_browser() as page:
        yield page.context.browser


class MarkingServer:
    """`lecture-utils mark` on a copy of the graded class."""

    def __init__(self, graded_class, output_directory):
        self.output_directory = shutil.copytree(graded_class / "out", output_directory)
        self.process = None

    def start_process(self, port=None):
        self.port = port or find_free_port()
        command = [Path(sys.executable).with_name("lecture-utils"), "mark", self.output_directory]
        command += ["--no-browser", "--port", str(self.port)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes)
        self.url = re.search(r"http\S+token\S+", self.process.stdout.readline())[0]

    def stop_process(self, signal_number=signal.SIGTERM):
        """Stop the server, and return its exit status and standard error."""
        self.process.send_signal(signal_number)
        _, stderr = self.process.communicate(timeout=TIMEOUT_SECONDS)
        exit_status = self.process.returncode
        self.process = None
        return exit_status, stderr

    @contextmanager
    def suspend_process(self):
        """Keep the server from replying, as a slow disk or network would."""
        process = self.process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def read_marks(self):
        """Return the points and comment of each row of marks.csv that has either."""
        with (self.output_directory / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["points"] or row["comment"]]
        return {(row["student"], row["question"]): (row["points"], row["comment"]) for row in rows}

    def list_leases(self):
        return list((self.output_directory / "cache" / "markers").glob("*"))


@pytest.fixture
def create_server(graded_class, tmp_path):
    servers = []

    def add_server():
        servers.append(MarkingServer(graded_class, tmp_path / str(len(servers))))
        return servers[-1]

    yield add_server
    results = [server.stop_process() for server in servers if server.process]
    assert set(results) <= {(0, "")}


@pytest.fixture
def server(create_server):
    server = create_server()
    server.start_process()
    return server


class MarkerPage:
    """The page object for one marker's browser tab."""

    def __init__(self, page):
        self.page = page
        self.points_input = page.get_by_label("Points")
        self.comment_input = page.locator("textarea")
        self.status_line = page.get_by_role("status")
        self.alerts = page.locator(".alerts")
        self._random = random.Random(0)

    def wait_until_ready(self):
        expect(self.points_input).to_be_editable()

    def select_question(self, question):
        self.wait_until_ready()
        self.page.get_by_label("Question", exact=True).select_option(
            f"assignment_3_adam/{question}"
        )
        self.wait_until_ready()

    def type_ahead(self, *keys):
        """Press each key 100 to 250 ms after the last, whatever the screen shows."""
        for key in keys:
            time.sleep(self._random.uniform(0.1, 0.25))
            self.page.keyboard.press(key)

    def press_keys(self, *keys):
        """Wait until the answer is shown, and then press the keys."""
        self.wait_until_ready()
        self.type_ahead(*keys)

    def save_mark(self, *keys):
        """Type a mark and Enter, wait for the next answer, and return the marked student."""
        student = self.get_student()
        self.press_keys(*keys, "Enter")
        expect(self.status_line).to_contain_text("Saved")
        self.wait_until_ready()
        return student

    def get_student(self):
        self.wait_until_ready()
        text = self.page.locator(".typeset").inner_text()
        return STUDENT_NAMES[int(re.search(r"Answer by (\d)", text)[1])]

    def assert_fields(self, points, comment):
        expect(self.points_input).to_have_value(points)
        expect(self.comment_input).to_have_value(comment)

    def connect_to(self, url):
        self.page.get_by_label("New address").fill(url)
        self.page.get_by_role("button", name="Connect").click()


@pytest.fixture
def open_tab(browser):
    """Yield a function that opens a tab. All tabs share one profile, and so its storage."""
    context = browser.new_context(viewport=lab.SCREEN)
    errors = []

    def handle_dialog(dialog):
        if dialog.type != "beforeunload":
            errors.append("a script ran")
        dialog.accept()

    def check_request(request):
        if "probe" in request.url or not request.url.startswith(("http://127.0.0.1", "blob:")):
            errors.append(request.url)

    def open_page(url, question=None):
        marker = MarkerPage(context.new_page())
        marker.page.on("dialog", handle_dialog)
        marker.page.on("request", check_request)
        marker.page.on("pageerror", errors.append)
        marker.page.goto(url)
        if question:
            marker.select_question(question)
        return marker

    yield open_page
    context.close()
    assert errors == []


def find_free_port():
    with socket.socket() as temporary_socket:
        temporary_socket.bind(("127.0.0.1", 0))
        return temporary_socket.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_answer_is_anonymous_and_requires_token(server, open_tab):
    tokenless_tab = open_tab(server.url.partition("?")[0])
    expect(tokenless_tab.page.get_by_label("New address")).to_be_visible()
    expect(tokenless_tab.page.locator(".typeset")).to_be_empty()

    marker = open_tab(server.url, PROOF_QUESTION)
    page = marker.page
    if marker.get_student() == "dora":  # She has no attachments.
        marker.press_keys("Alt+n")
    student = marker.get_student()
    expect(page.locator(".typeset math")).to_be_visible()
    expect(page.locator(".typeset img")).to_have_js_property("naturalWidth", 320)
    expect(page.locator("aside")).to_contain_text("Rubric")
    expect(page.locator(".model-answer")).to_contain_text("Cauchy")
    assert not set(STUDENT_NAMES) & set(page.locator("body").inner_text().split())
    with page.expect_download() as download:
        page.get_by_text("A .pdf file").click()
    assert Path(download.value.path()).read_bytes() == b"%PDF"
    marker.press_keys("Alt+w", "Alt+s")
    expect(page.locator(".student-labels")).to_have_text(student)
    expect(page.locator(".source")).to_contain_text("$c^2$")
    marker.press_keys("Alt+s")

    marker.comment_input.fill(UNSAFE_MARKUP)
    marker.save_mark("Escape", "7")
    expect(page.locator(".comments")).to_contain_text(UNSAFE_MARKUP)
    second_student = marker.save_mark("Alt+a", *"6,5")
    assert server.read_marks() == {
        (student, PROOF_QUESTION): ("7", UNSAFE_MARKUP),
        (second_student, PROOF_QUESTION): ("6.5", UNSAFE_MARKUP),
    }


def test_overwriting_another_markers_mark_requires_confirmation_and_notifies_author(
    server, open_tab
):
    first = open_tab(server.url, REPAIR_QUESTION)
    second = open_tab(server.url, REPAIR_QUESTION)
    assert first.get_student() != second.get_student()
    expected_marks = {
        (first.save_mark("1"), REPAIR_QUESTION): ("1", ""),
        (second.save_mark("2"), REPAIR_QUESTION): ("2", ""),
    }
    expect(second.status_line).to_contain_text("Another marker has the rest open")
    assert second.get_student() != first.get_student()
    second.press_keys("Alt+u")
    for marker in first, second:
        expect(marker.alerts).to_contain_text("Another marker has this answer open")

    contested_answer = first.save_mark(*"5 Good"), REPAIR_QUESTION
    first.press_keys("Alt+q")
    second.press_keys("3")
    time.sleep(0.7)
    second.press_keys("Enter")
    expect(second.page.locator(".conflict")).to_contain_text("5 points. Good")
    for keys in ["Enter"], ["Escape", "3", "Enter"], ["o", "Enter"], ["Tab", "Tab", "Enter"]:
        second.press_keys(*keys)
    second.wait_until_ready()
    assert server.read_marks() == expected_marks | {contested_answer: ("5", "Good")}

    second.press_keys("Alt+o")
    expect(first.alerts).to_contain_text(re.compile(r"Yours: 5 points. Good\s+Now: 3 points. o"))
    assert server.read_marks() == expected_marks | {contested_answer: ("3", "o")}
    first.press_keys("Alt+v")
    first.assert_fields("3", "o")
    first.press_keys("4", "Enter")  # The other's mark is on the screen, and still needs consent.
    expect(first.page.locator(".conflict")).to_contain_text("3 points. o")
    first.page.get_by_role("button", name="Keep theirs").click()
    first.assert_fields("3", "o")
    first.page.get_by_role("button", name="Dismiss").click()
    expect(first.page.locator(".replaced")).to_have_count(0)
    assert server.read_marks() == expected_marks | {contested_answer: ("3", "o")}


def test_comment_typed_without_tab_is_saved_on_same_answer(server, open_tab):
    marker = open_tab(server.url, PROOF_QUESTION)
    expected_marks = {(marker.save_mark(*"2needs proof"), PROOF_QUESTION): ("2", "needs proof")}
    expected_marks[marker.save_mark(*"3, up 1"), PROOF_QUESTION] = "3", "up 1"
    student = marker.get_student()
    marker.press_keys(*"was q", "Enter")
    expect(marker.status_line).to_contain_text("Not saved. Type the points")
    assert marker.save_mark("4") == student
    assert marker.page.locator(".student-labels").inner_text() == ""
    assert server.read_marks() == expected_marks | {(student, PROOF_QUESTION): ("4", "was q")}


def test_incomplete_or_invalid_input_is_not_saved(server, open_tab):
    marker = open_tab(server.url, REPAIR_QUESTION)
    student = marker.get_student()
    marker.press_keys("Enter")
    expect(marker.status_line).to_contain_text("Not saved. Type the points")
    marker.press_keys("1")
    time.sleep(0.9)
    marker.press_keys("0", "Tab", *"ok", "Enter")
    expect(marker.status_line).to_contain_text("from 0 to 6, not '10'")
    marker.press_keys("Escape")
    marker.assert_fields("10", "ok")
    marker.press_keys(*"1/2", "Enter")
    expect(marker.status_line).to_contain_text("not '1/2'")
    marker.press_keys(*"4.")
    time.sleep(0.9)
    marker.press_keys("Enter")
    expect(marker.status_line).to_contain_text("not '4.'")

    marker.press_keys("Alt+n")
    marker.assert_fields("", "")
    expect(marker.alerts).to_contain_text("Not saved: “4. ok”")
    assert server.read_marks() == {}
    marker.press_keys("Alt+p")
    marker.assert_fields("4.", "ok")
    assert marker.save_mark(*"4.5") == student

    marker.press_keys("Alt+p")  # Change the mark.
    marker.assert_fields("4.5", "ok")
    marker.press_keys("1")
    time.sleep(0.9)
    assert server.read_marks() == {(student, REPAIR_QUESTION): ("4.5", "ok")}
    marker.save_mark(*".5 but")
    assert server.read_marks() == {(student, REPAIR_QUESTION): ("1.5", "ok\nbut")}


def test_type_ahead_and_repeated_enter_save_no_mark(server, open_tab):
    marker = open_tab(server.url, PROOF_QUESTION)
    expected_marks = {(marker.get_student(), PROOF_QUESTION): ("7", "")}
    with server.suspend_process():
        marker.press_keys("7", "Enter", *"5 no", "Enter", "1")
    expect(marker.status_line).to_contain_text("Saved")
    expect(marker.alerts).to_contain_text("not used: 5 no⏎1")
    marker.assert_fields("", "")
    marker.press_keys("0", "Enter")  # The rest of a 10.
    expect(marker.status_line).to_contain_text("your first keys were not used")
    assert server.read_marks() == expected_marks

    expected_marks[marker.get_student(), PROOF_QUESTION] = "10", ""
    marker.press_keys(*"10")
    marker.page.keyboard.down("Enter")
    expect(marker.status_line).to_contain_text("Saved")
    marker.press_keys("1")
    for _ in range(10):
        marker.page.keyboard.down("Enter")  # These are repeats of a key that is still down.
        time.sleep(0.03)
    marker.page.keyboard.up("Enter")
    marker.wait_until_ready()
    marker.assert_fields("1", "")
    assert server.read_marks() == expected_marks


def test_draft_survives_restart_on_another_port(server, create_server, open_tab):
    other_server = create_server()
    other_server.start_process()
    marker = open_tab(server.url, PROOF_QUESTION)
    marker.press_keys("Alt+n")
    student = marker.get_student()
    old_url = server.url
    with server.suspend_process():
        marker.press_keys(*"7 ok", "Enter")
        server.stop_process(signal.SIGKILL)
    server.start_process()
    expect(marker.page.locator(".offline")).to_contain_text("run lecture-utils mark again")
    expect(marker.status_line).to_contain_text("Not saved")
    marker.press_keys("8")

    for url, message in (
        ("the address", "Paste the whole address"),
        (old_url, "No marking server accepts"),
        (other_server.url, "another directory"),
    ):
        marker.connect_to(url)
        expect(marker.page.locator(".offline .error")).to_contain_text(message)
    marker.connect_to(server.url)
    expect(marker.page).to_have_url(server.url)
    marker.assert_fields("8", "ok")
    assert server.read_marks() == {}
    marker.save_mark()
    assert server.read_marks() == {(student, PROOF_QUESTION): ("8", "ok")}
    assert other_server.read_marks() == {}


def test_draft_is_restored_in_new_tab_only_for_same_directory(server, create_server, open_tab):
    marker = open_tab(server.url, PROOF_QUESTION)
    student = marker.get_student()
    marker.press_keys(*"7 ok")
    server.stop_process()
    expect(marker.page.locator(".offline")).to_be_visible()

    other_server = create_server()  # It has the same keys, and the same origin.
    other_server.start_process(server.port)
    other_marker = open_tab(other_server.url, PROOF_QUESTION)
    assert other_marker.get_student() == student
    other_marker.assert_fields("", "")
    expect(other_marker.alerts).to_be_empty()
    other_server.stop_process()

    server.start_process(server.port)
    marker = open_tab(server.url)
    marker.assert_fields("7", "ok")
    assert marker.save_mark() == student
    assert server.read_marks() == {(student, PROOF_QUESTION): ("7", "ok")}
    assert other_server.read_marks() == {}


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_reload_close_and_stop_leave_no_lease_or_process(server, open_tab, signal_number):
    marker = open_tab(server.url, PROOF_QUESTION)
    other_marker = open_tab(server.url, PROOF_QUESTION)
    student = marker.get_student()
    marker.press_keys(*"7 ok")
    marker.page.reload()
    marker.assert_fields("7", "ok")
    assert marker.save_mark() == student
    wait_until(lambda: len(server.list_leases()) == 2)
    other_marker.page.close()
    wait_until(lambda: len(server.list_leases()) == 1)
    assert psutil.Process(server.process.pid).children(recursive=True) == []
    assert server.stop_process(signal_number) == (0, "")
    assert server.list_leases() == []
    assert server.read_marks() == {(student, PROOF_QUESTION): ("7", "ok")}


def test_automatic_score_can_be_overruled_and_restored(server, open_tab):
    marker = open_tab(server.url)
    page = marker.page
    verdict = page.locator(".verdict")
    marker.wait_until_ready()
    if "hand-in of ann" not in page.locator(".review-reason").inner_text():
        marker.press_keys("Alt+n")
    expect(page.locator(".review-reason")).to_contain_text("hand-in of ann")
    queue_list_text = page.locator("select").text_content()

    marker.press_keys("Alt+l")
    page.get_by_role("option", name="3.1 A variance").click()
    expect(verdict).to_contain_text("The grader gave 10 of 10. Correct.")
    expect(page.locator(".typeset")).to_contain_text("def moving_variance")
    expect(page.locator(".student-labels")).to_be_empty()
    marker.press_keys("0", "Enter")
    expect(marker.status_line).to_contain_text("needs a reason")
    assert server.read_marks() == {}
    marker.press_keys(*"copied", "Enter")
    expect(verdict).to_contain_text("Overruled: 0 of 10")
    marker.press_keys("Alt+n")
    expect(page.locator("h1").first).to_contain_text("3.2")
    marker.press_keys(*"2 too", "Enter")
    expect(verdict).to_contain_text("Overruled: 2 of 12")
    assert server.read_marks()["bob", "centred_rmsprop"] == ("2", "too")
    marker.press_keys("Alt+r")
    expect(verdict).not_to_contain_text("Overruled")

    marker.press_keys("Alt+l", *"DOR", "Enter", "PageDown", "Enter")
    expect(verdict).to_contain_text("The grader gave 0 of 6. Not answered.")
    expect(page.locator(".student-labels")).to_have_text("dora")
    marker.press_keys(*"6 oral", "Enter")
    expect(verdict).to_contain_text("Overruled: 6 of 6")
    marker.press_keys("Alt+u")
    expect(page.locator(".review-reason")).to_contain_text("hand-in of ann")
    expect(page.locator(".student-labels")).to_be_empty()
    assert page.locator("select").text_content() == queue_list_text
    assert server.read_marks() == {
        ("bob", "moving_variance"): ("0", "copied"),
        ("dora", REPAIR_QUESTION): ("6", "oral"),
    }
