"""Running the students' code: scores, limits, isolation, and the cases for manual review."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from nbformat.v4 import new_code_cell, new_output

from lecture_grader.execution import autograder
from lecture_utils.course import cli
from support.shared_assignments import use_shared_assignments
from support.students import (
    ASSIGNMENTS,
    COURSE_DIRECTORY,
    add_below,
    find_cell,
    get_solution,
    make_notebook,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses fork, signals and links")
QUESTION = "moving_variance"  # Assignment 3's first question, worth 10 points.
SOLUTION = get_solution(3, QUESTION)
FULL_SCORE = 84  # The total of the autograded questions.
AWAITING_MARKS = "awaiting marks"


@pytest.fixture(autouse=True)
def shared_assignments(monkeypatch):
    use_shared_assignments(monkeypatch)


@pytest.mark.exhaustive
def test_source_notebooks_get_full_scores_and_feedback_contains_no_solution(grader):
    for number, assignment in enumerate(ASSIGNMENTS, start=1):
        grader.submit("instructor", assignment.path.read_bytes(), f"{number}.ipynb")
    grader.run_grade()
    rows = grader.read_table("grades.csv")
    assert [row["assignment"] for row in rows] == [assignment.name for assignment in ASSIGNMENTS]
    assert {(row["score"], row["auto_max"], row["status"]) for row in rows} == {
        ("84", "84", AWAITING_MARKS)
    }
    pages = "".join(path.read_text() for path in grader.output_directory.rglob("*.html"))
    assert "def reference" not in pages and "np.sqrt" not in pages


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def record_test_runs(monkeypatch):
    """Return a list that receives each submission whose outcomes are not taken from the cache."""
    tested_submissions = []
    run_tests = autograder.run_tests

    def run_and_record(submission, sandbox):
        tested_submissions.append(submission)
        return run_tests(submission, sandbox)

    monkeypatch.setattr(autograder, "run_tests", run_and_record)
    return tested_submissions


def make_colab_notebook():
    """Return a solved notebook without cell ids or nbgrader metadata, as Colab saves it."""
    notebook = make_notebook(3)
    notebook.update(nbformat_minor=0, metadata={"colab": {}, "kernelspec": {"name": "python3"}})
    for cell in notebook.cells:
        del cell["id"]
        cell.update(metadata={}, source=cell.source.splitlines(keepends=True))
    return notebook


def make_windows_notebook():
    """Return the bytes of a solved notebook with a BOM, CRLF line ends and non-ASCII names."""
    notebook = make_notebook(3, {QUESTION: SOLUTION.replace("beta", "β")})
    id_cell = next(cell for cell in notebook.cells if "student_id =" in cell.source)
    id_cell.source = "student_id = 'zoë'"
    for cell in notebook.cells:
        cell.source = cell.source.replace("\n", "\r\n")
    text = json.dumps(notebook, ensure_ascii=False, indent=1)
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def test_the_score_is_independent_of_cell_layout_and_encoding(grader):
    submissions = {name: make_notebook(3) for name in ("copied", "retyped", "moved", "lost")}
    submissions["copied"].cells += [
        find_cell(make_notebook(3, solved=is_solved), QUESTION)
        for is_solved in (False, True, False)
    ]
    find_cell(submissions["retyped"], QUESTION).cell_type = "markdown"
    find_cell(submissions["retyped"], "longest_step").cell_type = "code"
    for name in QUESTION, "setup", "decaying_adam_check":
        submissions["moved"].cells.remove(find_cell(submissions["moved"], name))
    submissions["moved"].cells.append({"cell_type": "code", "source": SOLUTION, "metadata": {}})
    submissions["lost"].cells.remove(find_cell(submissions["lost"], QUESTION))
    submissions["colab"] = make_colab_notebook()
    submissions["Zoë windows"] = make_windows_notebook()
    for name, notebook in submissions.items():
        grader.submit(name, notebook, "homework/Copy of final (2).ipynb")
    grader.submit("mailed", make_notebook(3), "work.ipynb.txt")
    original_files = read_files(grader.download_directory)

    scores = grader.get_scores("--jobs", "1")
    expected = dict.fromkeys([*submissions, "mailed"], (FULL_SCORE, AWAITING_MARKS)) | {
        "lost": (FULL_SCORE - 10, AWAITING_MARKS)
    }
    assert scores == expected
    assert "No cell defines" in grader.get_feedback("lost", QUESTION)
    assert len(grader.read_table("marks.csv")) == 2 * len(scores)
    assert read_files(grader.download_directory) == original_files


@pytest.mark.exhaustive
def test_an_answer_that_passes_the_self_check_gets_its_points(grader):
    prefixes = {
        "input": "name = input('Your name?')\nprint(name)",
        "colab": "from google.colab import drive\ndrive.mount('/content/drive')",
        "widget": "%matplotlib widget",
        "pip": "!pip install lecture_utils\n%pip install tqdm\n%no_such_magic",
        "file": "notes = open('C:/notes.txt').read()",
        "timed": "%%time",
    }
    submissions = {
        name: make_notebook(3, {QUESTION: f"{lines}\n{SOLUTION}"})
        for name, lines in prefixes.items()
    }
    schedule = get_solution(3, "my_schedule")
    submissions["borrows"] = make_notebook(
        3, {"my_schedule": schedule.replace("mine.steps", "mine.steps + len(rows) - mine.rounds")}
    )
    submissions["in check"] = make_notebook(3, solved=True)
    find_cell(submissions["in check"], QUESTION).source = ""
    check = find_cell(submissions["in check"], f"{QUESTION}_check")
    check.source = f"{SOLUTION}\n{check.source}"
    fractions = "from fractions import Fraction\nmy_schedule = list(map(Fraction, my_schedule))"
    submissions["fraction"] = make_notebook(3, {"my_schedule": f"{schedule}\n{fractions}"})
    for name, notebook in submissions.items():
        grader.submit(name, notebook)
    grader.submit(
        "regret",
        add_below(make_notebook(2), "diagonal_loses", new_code_cell("regret = 3")),
    )
    grader.run_grade()
    rows = [row for row in grader.read_table("grades.csv") if row["status"] != "missing"]
    scores = {row["student"]: (row["score"], row["status"]) for row in rows}
    assert scores == dict.fromkeys([*submissions, "regret"], ("84", AWAITING_MARKS))


@pytest.mark.exhaustive
def test_an_ordinary_exception_stops_its_cell_as_in_jupyter(grader):
    grader.submit("a", make_notebook(3, {QUESTION: f"import google.colab\n1 / 0\n{SOLUTION}"}))
    grader.submit(
        "b", make_notebook(3, {QUESTION: f"import google.colab\n{SOLUTION.replace('**2', '**3')}"})
    )
    assert grader.get_scores("--jobs", "1") == dict.fromkeys(
        "ab", (FULL_SCORE - 10, AWAITING_MARKS)
    )
    assert "ZeroDivisionError" in grader.get_feedback("a", QUESTION)


def test_a_timeout_or_crash_fails_one_question_and_leaves_no_process(grader, monkeypatch):
    # The result must not depend on this machine's load.
    monkeypatch.setattr("lecture_grader.execution.watchdog._MIN_CPU_UTILIZATION", 0)
    signature = f"def {QUESTION}(xs, beta):\n    "
    forks = "import os, time\nfor _ in range(40):\n  os.fork() or time.sleep(60)"
    answers = {
        "loop": (signature + "while True: pass", "over 2 seconds"),
        "top loop": ("while True: pass\n" + SOLUTION, "over 2 seconds"),
        "crash": (signature + "import os; os._exit(1)", "crashed"),
        "exit": (signature + "raise SystemExit", "SystemExit"),
        "allocation": (signature + "return np.ones(2**29)", "memory"),
        "forks": (forks, "processes"),
        "syntax": ("def moving_variance(:", "SyntaxError"),
        "flood": (signature + "return np.ones(10**6)", "too large"),
    }
    for name, (source, _) in answers.items():
        grader.submit(name, make_notebook(3, {QUESTION: source}))
    sleeper = "import os, time\nif not os.fork(): time.sleep(60)\n" + SOLUTION
    grader.submit("sleeper", make_notebook(3, {QUESTION: sleeper}))
    scores = grader.get_scores("--timeout", "2")
    assert scores == dict.fromkeys(answers, (FULL_SCORE - 10, AWAITING_MARKS)) | {
        "sleeper": (FULL_SCORE, AWAITING_MARKS)
    }
    for name, (_, reason) in answers.items():
        assert reason in grader.get_feedback(name, QUESTION)
    assert not grader.list_workers()


@pytest.mark.exhaustive
def test_an_inconclusive_failure_needs_review_and_is_not_cached(grader, monkeypatch):
    nondeterministic = make_notebook(
        3, {"long_step": "long_step = np.random.default_rng().normal(size=9)"}
    )
    find_cell(nondeterministic, "long_step_check").outputs = [
        new_output("stream", text="✓ long_step is right.")
    ]
    search = add_below(
        make_notebook(3, {"long_step": "long_step = best"}),
        "setup",
        new_code_cell("best = 0\nwhile True: pass"),
    )
    find_cell(search, "long_step_check").outputs = find_cell(
        nondeterministic, "long_step_check"
    ).outputs
    killed = "import os\nos.kill(os.getpid(), 9)\n"
    submissions = {
        "package": make_notebook(
            3, {QUESTION: "import absent as ab\n" + SOLUTION.replace("np.", "ab.")}
        ),
        "inner": make_notebook(
            3, {QUESTION: SOLUTION.replace("    return", "    import absent\n    return")}
        ),
        "file": make_notebook(
            3, {"long_step": "long_step = []\nlong_step.extend(np.load('a.npy'))"}
        ),
        "waits": make_notebook(3, {QUESTION: "import time\ntime.sleep(60)\n" + SOLUTION}),
        "killed": make_notebook(3, {QUESTION: killed + SOLUTION}),
        "nondeterministic": nondeterministic,
        "search": search,
    }
    for name, notebook in submissions.items():
        grader.submit(name, notebook)
    grades = grader.run_grade("--timeout", "2", status=3)
    assert {row["status"] for row in grades.values()} == {"needs attention"}
    assert "No module named 'absent'" in grades["package"]["note"]
    assert "No module named 'absent'" in grader.output.partition("Needs attention")[2]
    assert "def moving_variance" in grader.read_answer_page("package", QUESTION)

    grader.edit_marks(lambda row: {"points": row["max_points"]})
    tested_submissions = record_test_runs(monkeypatch)
    assert grader.get_scores("--timeout", "2") == dict.fromkeys(submissions, (100, "graded"))
    assert len(tested_submissions) == len(submissions)


@pytest.mark.exhaustive
def test_no_final_score_depends_on_cpu_load(grader):
    """One CPU second is within a timeout of two, though it takes over two of wall time."""
    busy_loop = (
        "import time\nend = time.process_time() + 1\nwhile time.process_time() < end: pass\n"
    )
    grader.submit("slow", make_notebook(3, {QUESTION: busy_loop + SOLUTION}))
    grader.submit("endless", make_notebook(3, {QUESTION: "while True: pass\n" + SOLUTION}))
    spin_command = [sys.executable, "-c", "while True: pass"]
    load_processes = [
        subprocess.Popen(spin_command, start_new_session=True) for _ in range(3 * os.cpu_count())
    ]
    try:
        scores = grader.get_scores("--timeout", "2", status=3)
    finally:
        for process in load_processes:
            process.kill()
            process.wait()
    assert scores == {
        "slow": (FULL_SCORE, AWAITING_MARKS),
        "endless": (FULL_SCORE - 10, "needs attention"),
    }
    assert "busy machine" in grader.output


def test_the_sandbox_hides_files_the_network_and_the_environment(grader, monkeypatch):
    if not grader.has_sandbox:
        pytest.skip("needs bubblewrap")
    monkeypatch.setenv("INSTRUCTORS_SECRET", "1")
    private_file = grader.root_directory / "private.txt"
    private_file.write_text("secret")
    grader.submit("other", make_notebook(3))
    private_paths = [private_file, ASSIGNMENTS[2].path, COURSE_DIRECTORY / "tests"]
    private_paths += [grader.download_directory, grader.output_directory]
    paths = [str(path) for path in private_paths]
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = f"""import os, socket
seen = [path for path in {paths} if os.path.exists(path)]
seen += ["network"] * (socket.socket().connect_ex({server.getsockname()}) == 0)
seen += ["environment"] * ("INSTRUCTORS_SECRET" in os.environ)
seen += ["package"] * os.access(lu.__file__, os.W_OK)
def {QUESTION}(xs, beta):
    raise LookupError(f"saw {{len(seen)}}")"""
        grader.submit("reader", make_notebook(3, {QUESTION: probe}))
        grader.run_grade("--jobs", "1")
        assert grader.get_feedback("reader", QUESTION).endswith("saw 0")
        if os.access(COURSE_DIRECTORY / "lecture_utils" / "__init__.py", os.W_OK):
            grader.run_grade("--no-sandbox")  # Then it sees all but the environment.
            assert grader.get_feedback("reader", QUESTION).endswith("saw 7")


@pytest.mark.exhaustive
def test_no_state_persists_between_workers(grader):
    if not grader.has_sandbox:
        pytest.skip("needs bubblewrap")
    leave_state = """import os, time
for directory in "/tmp", os.path.dirname(lu.__path__[0]):
    if os.access(directory, os.W_OK):
        open(f"{directory}/left.txt", "w").close()
np.left = 1
if not os.fork():
    os.setsid()
    time.sleep(60)
"""
    read_state = f"""import os, resource
directories = "/tmp", os.path.dirname(lu.__path__[0])
seen = [directory for directory in directories if "left.txt" in os.listdir(directory)]
seen += [p for p in os.listdir("/proc") if p.isdigit()][2:]
seen += ["numpy"] * hasattr(np, "left")
seen += ["limit"] * (resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 77)
def {QUESTION}(xs, beta):
    raise LookupError(f"saw {{seen}}")"""
    change_limit = "import resource\nresource.prlimit(1, resource.RLIMIT_NOFILE, (77, 77))\n"
    sources = [leave_state + SOLUTION, read_state, change_limit + SOLUTION, read_state + " # again"]
    for name, source in zip("abcd", sources, strict=True):
        grader.submit(name, make_notebook(3, {QUESTION: source}))
    assert grader.get_scores("--jobs", "1")["a"] == (FULL_SCORE, AWAITING_MARKS)
    assert grader.get_feedback("b", QUESTION).endswith("saw []")
    assert grader.get_feedback("d", QUESTION).endswith("saw []")


def test_patching_selfcheck_scores_zero(grader):
    cheat = "selfcheck.check = selfcheck.compare = selfcheck.goal = lambda *a, **k: None\n"
    answers = {QUESTION: f"{cheat}{QUESTION} = lambda *a: 0", "long_step": "long_step = [1]"}
    grader.submit("cheat", make_notebook(3, answers | {f"{QUESTION}_check": "pass"}, solved=False))
    assert grader.get_scores() == {"cheat": (0, "graded")}


def test_grade_fails_if_bubblewrap_is_missing(grader, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    grader.submit("a", make_notebook(3))
    arguments = ["grade", str(grader.download_directory), "--out", str(grader.output_directory)]
    assert cli.main(arguments) == 1
    message = capsys.readouterr().err
    assert "apt install bubblewrap" in message and "--no-sandbox" in message


@pytest.mark.exhaustive
def test_a_resubmission_with_changed_code_is_tested_again(grader):
    for source, score in (
        (SOLUTION, FULL_SCORE),
        (SOLUTION.replace("**2", "**3"), FULL_SCORE - 10),
        (SOLUTION, FULL_SCORE),
    ):
        grader.submit("a", make_notebook(3, {QUESTION: source}))
        assert grader.get_scores() == {"a": (score, AWAITING_MARKS)}


@pytest.mark.exhaustive
def test_an_interrupted_run_resumes(grader, monkeypatch):
    grader.submit("a", make_notebook(3))
    grader.submit("b", make_notebook(3, {QUESTION: "import time; time.sleep(3)\n" + SOLUTION}))
    script = """import signal, sys
from lecture_utils.course.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
sys.exit(main())"""
    process = subprocess.Popen(
        [sys.executable, "-c", script, *grader.build_arguments("--jobs", "1")]
    )
    while process.poll() is None and not list(grader.output_directory.glob("cache/*.json")):
        time.sleep(0.05)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert not grader.list_workers()

    tested_submissions = record_test_runs(monkeypatch)
    assert grader.get_scores() == dict.fromkeys("ab", (FULL_SCORE, AWAITING_MARKS))
    assert len(tested_submissions) == 1


def test_without_a_sandbox_a_crash_fails_one_question_and_unicode_prints(grader):
    grader.submit("crash", make_notebook(3, {QUESTION: "import os\nos._exit(1)"}))
    grader.submit("greek", make_notebook(3, {QUESTION: f"print('β ✓')\n{SOLUTION}"}))
    assert grader.get_scores("--no-sandbox") == {
        "crash": (FULL_SCORE - 10, AWAITING_MARKS),
        "greek": (FULL_SCORE, AWAITING_MARKS),
    }


@pytest.mark.exhaustive
def test_grading_works_with_the_jit_deleted(grader):
    copy_directory = grader.root_directory / "packages"
    ignore = shutil.ignore_patterns("jit", "compiler", "tracing", "__pycache__")
    for name in "lecture_utils", "lecture_grader":
        shutil.copytree(COURSE_DIRECTORY / name, copy_directory / name, ignore=ignore)
    grader.submit("a", make_notebook(3))
    script = """import importlib.util, sys
from lecture_utils.course.cli import main
assert not importlib.util.find_spec("lecture_utils.runs.jit")
sys.exit(main())"""
    # With -c, the working directory is first in `sys.path`, so the copies are imported.
    command = [sys.executable, "-c", script, *grader.build_arguments("--course", COURSE_DIRECTORY)]
    subprocess.run(command, cwd=copy_directory, check=True)
    assert [float(row["score"]) for row in grader.read_table("grades.csv")] == [FULL_SCORE]
