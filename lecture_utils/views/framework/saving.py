"""Save figures as files."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from .style import DPI, use_course_style

_FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
_MIN_FRAME_DURATION_MS = 20


def save_figure(figure: Figure, path: str | Path) -> None:
    """Save `figure` in the format that the suffix of `path` names."""
    if Path(path).suffix.lower() not in _FIGURE_SUFFIXES:
        raise ValueError(
            f"path must end in one of {', '.join(_FIGURE_SUFFIXES)}, not {str(path)!r}"
        )
    with use_course_style():
        figure.savefig(path, dpi=2 * DPI)


def save_gif(frames: Iterable[Image.Image], path: str | Path, seconds: float) -> None:
    """Save `frames` as a looping animation that lasts about `seconds`."""
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"path must end in .gif, not {str(path)!r}")
    first, *rest = (
        frame.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE) for frame in frames
    )
    frame_duration_ms = max(_MIN_FRAME_DURATION_MS, 1000 * seconds / (1 + len(rest)))
    first.save(path, save_all=True, append_images=rest, duration=frame_duration_ms, loop=0)
