"""Build the site in build/site, or with --handouts a PDF of each lecture in build/handouts."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lectures import LECTURES

from . import embedding, figures, handouts, pages

WEBSITE_DIRECTORY = Path(__file__).parent
ROOT = WEBSITE_DIRECTORY.parents[1]
BUILD = ROOT / "build"


def build_site(output_directory: Path, is_interactive: bool) -> None:
    """Build the site. Without `is_interactive`, each explorer has its first picture only."""
    figure_directory, source = BUILD / ("frames" if is_interactive else "stills"), BUILD / "source"
    os.environ.update(OMP_NUM_THREADS="1", TQDM_DISABLE="1")  # Each core draws its own lecture.
    # Like a notebook, each lecture gets a new process: a rule's colour depends on the earlier ones.
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        jobs = [
            pool.submit(figures.draw_figures, p, figure_directory / p.stem[:2], is_interactive)
            for p in LECTURES[::-1]
        ]
        for job in jobs:
            job.result()

    for directory in source, output_directory:
        shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(ROOT / "docs", source / "docs")
    for name in "notebooks", "with_notes":
        (source / name).mkdir()
    for path in LECTURES:
        shutil.copy(path, source / "notebooks")
        for name, with_notes in ("notebooks", False), ("with_notes", True):
            text = pages.build_page(path, figure_directory / path.stem[:2], with_notes)
            (source / name / f"{path.stem}.md").write_text(text, encoding="utf-8")
    shutil.copy(WEBSITE_DIRECTORY / "reference.md", source)
    links = "\n".join(f"- [](with_notes/{path.stem}.md)" for path in LECTURES)
    text = (WEBSITE_DIRECTORY / "instructors.md").read_text(encoding="utf-8")
    (source / "instructors.md").write_text(text.replace("LECTURES", links), encoding="utf-8")
    for name in "README.md", "CONTRIBUTING.md", "CHANGELOG.md":
        text = (ROOT / name).read_text(encoding="utf-8").replace(".ipynb)", ".md)")
        (source / name).write_text(text, encoding="utf-8")
    wheel_builder = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", source]
    subprocess.run(wheel_builder, cwd=ROOT, check=True, capture_output=True)
    front_page = (WEBSITE_DIRECTORY / "index.md").read_text(encoding="utf-8")
    front_page = front_page.replace("WHEEL", next(source.glob("*.whl")).name)
    (source / "index.md").write_text(front_page, encoding="utf-8")

    options = ["--quiet", "--fail-on-warning", "-c", WEBSITE_DIRECTORY, "-d", source / ".doctrees"]
    subprocess.run([sys.executable, "-m", "sphinx", *options, source, output_directory], check=True)
    embedding.write_static_files(output_directory / "_static")
    embedding.copy_figure_files(figure_directory, output_directory / "figures")


if __name__ == "__main__":
    if "--handouts" in sys.argv:
        build_site(BUILD / "pages", is_interactive=False)
        handouts.print_lectures(BUILD / "pages", BUILD / "handouts")
    else:
        build_site(BUILD / "site", is_interactive=True)
