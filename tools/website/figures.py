"""Write the files of a lecture's figures for the site, wide and narrow."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from lectures import STEPS, Lecture
from PIL import Image

import lecture_utils
from lecture_utils.course.files import compute_sha256
from lecture_utils.views import Explorer, Picture
from lecture_utils.views.framework.rasterizing import HIGH_DPI_SCALE, Blitter

from .costs import CostModel
from .grids import Grids
from .planning import Planner
from .recording import WEBP_OPTIONS, ExplorerRecorder
from .try_this import MoveRecorder

_SOURCE_MODULES = "costs figures grids planning playback recording store try_this".split()


def draw_figures(path: Path, directory: Path, is_interactive: bool) -> None:
    """Write the files of each figure into a directory named by its cell, with a `figure.json`."""
    stamp = directory / f"{_compute_checksum(path)}.stamp"
    if stamp.exists():
        return
    shutil.rmtree(directory, ignore_errors=True)
    lecture = Lecture(path)
    for index, result in lecture.cell_results.items():
        if not isinstance(result.value, Picture | Explorer):
            continue
        cell_directory = directory / str(index)
        cell_directory.mkdir(parents=True)
        if isinstance(result.value, Picture):
            description = _draw_picture(result.value, cell_directory)
        elif is_interactive:
            description = draw_explorer(
                result.value, cell_directory, lambda it, i=index: lecture.run_try_this(i, it)
            )
        else:
            description = draw_explorer(result.value, cell_directory, None)
        (cell_directory / "figure.json").write_text(
            json.dumps(description, default=str), encoding="utf-8"
        )
    directory.mkdir(parents=True, exist_ok=True)
    stamp.touch()


def draw_explorer(
    explorer: Explorer, directory: Path, run_try_this: Callable[[Any], object] | None
) -> dict[str, Any]:
    """Write an explorer's first picture and its stores, and return its description.

    Args:
        run_try_this: A function that operates its argument as it would the explorer. If it is
            None, only the first setting is stored.
    """
    recorder = ExplorerRecorder(explorer)
    first_frames = _draw_first_frames(recorder, directory)
    grids = Grids(({},), {name: (explorer.first[name],) for name in recorder.views})
    if run_try_this is not None:
        # The trials come first, because the steps fill the scene's caches.
        cost_model = CostModel(recorder)
        run_try_this(proxy := MoveRecorder(explorer))
        recorder.reset_stores()  # A step may have changed the values of the timeline's slider.
        grids = Planner(explorer, recorder.views, cost_model.estimate_cost).select_grids(
            proxy.moves
        )
    for stops, setting in grids.iter_settings():
        recorder.record_setting(grids, stops, setting)
    for name, store in recorder.stores.items():
        store.write(directory / f"{name}.js")

    views = explorer.control_views
    timeline = recorder.timeline
    return {
        "alt": explorer.alt,
        "sizes": {layout: frame.pop("size") for layout, frame in first_frames.items()},
        "explorer": {
            "definition": explorer.describe_controls(views) | {"alt": explorer.alt, "heavy": []},
            "grids": [
                [[name, list(map(views[name].format, values))] for name, values in stops.items()]
                for stops in grids
            ],
            "timeline": timeline
            and {
                "name": timeline.name,
                "texts": timeline.texts,
                "isValue": timeline.name in explorer.controls,
            },
            "hidden": [
                view.name
                for view in views.values()
                if view.kind == "choice" and len(view.values) == 1
            ],
            "sharesShapes": recorder.shares_shapes,
            "start": recorder.locate_setting(grids, explorer.first),
            "firstControls": recorder.describe_controls(grids, explorer.first),
            "firstFrames": first_frames,
        },
        # For the tests, which need the values behind the texts.
        "values": [{name: list(values) for name, values in stops.items()} for stops in grids],
    }


def _draw_first_frames(recorder: ExplorerRecorder, directory: Path) -> dict[str, dict[str, Any]]:
    """Save the first picture in each layout. Return the frames that show it without a store."""
    first_frames = {}
    for layout, renderer in recorder.renderers.items():
        renderer.apply_setting(recorder.explorer.first)
        image = renderer.frames.render_picture()
        _save_webp(image, directory, layout)
        first_frames[layout] = renderer.frames.record_frame() | {"shapes": [], "size": image.size}
    return first_frames


def _draw_picture(picture: Picture, directory: Path) -> dict[str, Any]:
    sizes = {}
    for layout, blitter in ("wide", Blitter(picture.figure)), ("narrow", picture.narrow()):
        image = blitter.render_image(HIGH_DPI_SCALE).convert("RGB")
        _save_webp(image, directory, layout)
        sizes[layout] = image.size
    return {"alt": picture.alt, "sizes": sizes}


def _save_webp(image: Image.Image, directory: Path, layout: str) -> None:
    image.save(directory / f"{layout}.webp", **WEBP_OPTIONS)


def _compute_checksum(path: Path) -> str:
    """Return a checksum of all that a lecture's figures depend on."""
    package = Path(lecture_utils.__file__).parent
    code = [file for file in package.rglob("*.py") if not file.is_relative_to(package / "course")]
    files = [*sorted(code), *(Path(__file__).with_stem(name) for name in _SOURCE_MODULES)]
    cells = nbformat.read(path, as_version=4).cells
    sources = [c.source if c.cell_type == "code" else STEPS.findall(c.source) for c in cells]
    return compute_sha256(repr([sources, [file.read_bytes() for file in files]]))
