"""The explorers of lecture 2. Import them from `lecture2`."""

import numpy as np
from matplotlib.figure import Figure

from lecture_utils.array_types import Array
from lecture_utils.domains import Ball
from lecture_utils.optimizers import AdaGrad
from lecture_utils.problems import Quadratic
from lecture_utils.runs import Run, run

from .controls import choice, log_slider, make_start_controls, slider
from .explorers.ledger import DOMAINS
from .explorers.phrases import format_point, format_value
from .framework.explorer import Draw, Explorer
from .framework.style import BLACK, BLUE, GREEN, GREY, ORANGE, RED, look
from .framework.timeline import NO_END_MARKER
from .hands import on_drag
from .landscape import QuadraticContours, ellipse, stretched
from .lecture1_explorers import START
from .parts import (
    add_legend_below,
    add_start_marker,
    moving_line,
    put,
    set_path_data,
    setup_plane_axes,
)
from .readout import add_description, headline

_STEP_COUNT = 100
_WINDOW = (-2, 2, -0.7, 1.5)


def _describe_adagrad(H: Array, result: Run) -> str:
    """Return sentences on the initial slopes, the path, and whether the steps still shrink."""
    slopes = [format_value(slope) for slope in np.abs(H @ result.w[0])]
    half = _STEP_COUNT // 2
    earlier, last = result.step_sizes[[half - 1, -1]]
    decreases = 1 - np.divide(last, earlier, out=np.ones(2), where=last != earlier)
    trends = [f"falls by {x:.0%}" if x >= 0.005 else "stays level" for x in decreases]
    return (
        f"At the start, the slope is {slopes[0]} in coordinate 1 and {slopes[1]} in coordinate 2. "
        f"The path is at {format_point(result.w[5])} after 5 steps, "
        f"and ends at {format_point(result.w[-1])}. "
        f"After step {half}, the first effective step {trends[0]} and the second {trends[1]}."
    )


def explore_adagrad() -> Explorer:
    """Diagonal AdaGrad on lecture 1's bowl, with the effective step that each coordinate learns."""

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2, width_ratios=[2.1, 1])
        contours = QuadraticContours(left, _WINDOW)
        right.set(xlim=(1, _STEP_COUNT), xscale="log", yscale="log", ylim=(3e-5, 10), xlabel="step")
        right.set(ylabel="effective step", yticks=[1e-4, 1e-2, 1])
        path = moving_line(left, marker="o", markersize=4, linewidth=1.2, **look("AdaGrad"))
        start_marker = add_start_marker(left)
        curves = [
            moving_line(right, color=BLUE, label="first coordinate"),
            moving_line(right, "--", color=ORANGE, label="second coordinate"),
        ]
        add_legend_below(figure)

        def draw(kappa: float, lr: float, angle: float, noise: float, x: float, y: float) -> None:
            H = stretched(kappa, angle)
            result = run(AdaGrad(lr), Quadratic(H, noise), [x, y], _STEP_COUNT)
            put(start_marker, x, y)
            contours.set_hessian(H, START)
            set_path_data(path, result.w, result.k)
            for curve, step_sizes in zip(curves, result.step_sizes.T, strict=True):
                put(curve, result.k[1:], step_sizes)
            first, second = result.step_sizes[-1]
            title.set_text(f"AdaGrad ends with the effective steps {first:.2g} and {second:.2g}")
            description.set_text(_describe_adagrad(H, result))

        return draw

    return Explorer(
        scene,
        {
            "kappa": log_slider("condition no. κ", 30, 1, 300),
            "lr": log_slider("learning rate η", 0.3, 0.03, 3),
            "angle": slider("rotation °", 0, 0, 90, step=1),
            "noise": slider("gradient noise", 0, 0, 3, step=0.1),
            **make_start_controls(START, _WINDOW),
        },
        alt="AdaGrad heads down a narrow valley, with a small effective step across it.",
        presets={
            "round bowl": {"kappa": 1},
            "narrow valley": {},
            "noisy": {"noise": 1},
            "turned": {"angle": 45},
        },
        height=4.3,
    )


def explore_projection() -> Explorer:
    """An ellipse around a point, which grows until it touches C at the A-norm projection."""
    degrees = np.linspace(0, 360, 361)
    circle = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    boundaries = {
        name: circle if isinstance(domain, Ball) else circle / np.abs(circle).max(axis=0)
        for name, domain in DOMAINS.items()
    }

    def get_angle_at(x: float, y: float) -> dict[str, int]:
        return {"place": round(float(np.clip(np.degrees(np.arctan2(y, x)), 0, 90)))}

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2, width_ratios=[1.2, 1])
        setup_plane_axes(left, (-2.2, 3.6, -1.2, 3.2))
        on_drag(left, get_angle_at)
        left.text(-0.45, -0.45, "$C$", color=GREY, size=16)
        right.set(xlim=(-90, 180), ylim=(0, 3), xticks=[-90, 0, 90, 180], yticks=[0, 1, 2, 3])
        right.set(
            xlabel="angle along the edge of $C$ (°)",
            ylabel="$A$-distance from $\\tilde{w}$ ÷ least",
        )
        boundary_line = moving_line(left, color=GREY, gid=NO_END_MARKER)
        distance_line = moving_line(right, color=GREY, gid=NO_END_MARKER)
        ellipse_line = moving_line(left, color=BLUE, label="equal $A$-distance", gid=NO_END_MARKER)
        level_line = moving_line(right, color=BLUE)
        centre_marker = moving_line(left, "o", color=BLACK, markersize=7, label="$\\tilde{w}$")
        projection_markers = [
            [moving_line(axes, marker, color=color, ms=size, label=name) for axes in (left, right)]
            for marker, color, size, name in (
                ("o", GREEN, 12, "$A$-norm projection"),
                ("X", RED, 8, "Euclidean projection"),
            )
        ]
        add_legend_below(figure)

        def draw(size: float, ratio: float, angle: float, place: float, domain: str) -> None:
            A = stretched(ratio, angle)
            C = DOMAINS[domain]
            v = 2 * np.array([np.cos(np.radians(place)), np.sin(np.radians(place))])

            def compute_distance(points: Array) -> Array:
                return np.asarray(np.sqrt(np.vecdot(points - v, (points - v) @ A)))

            metric_projection = C.project(v, A)
            euclidean_projection = C.project(v)
            min_distance = float(compute_distance(metric_projection))
            put(boundary_line, *boundaries[domain])
            distances = compute_distance(boundaries[domain].T)[np.arange(-90, 271) % 360]
            put(distance_line, degrees - 90, distances / min_distance)
            put(ellipse_line, *(v[:, None] + size * ellipse(A, min_distance**2 / 2)))
            put(level_line, [-90, 180], [size, size])
            put(centre_marker, *v)
            for (plane_marker, distance_marker), x in zip(
                projection_markers, (metric_projection, euclidean_projection), strict=True
            ):
                put(plane_marker, *x)
                put(
                    distance_marker,
                    np.degrees(np.arctan2(x[1], x[0])),
                    compute_distance(x) / min_distance,
                )
            if size < 0.999:
                relation = "has not reached"
            elif size < 1.001:
                relation = "touches"
            else:
                relation = "cuts"
            gap = np.linalg.norm(metric_projection - euclidean_projection)
            comparison = "agree" if gap < 1e-6 else f"are {gap:.2f} apart"
            title.set_text(f"The ellipse {relation} C. The two projections {comparison}")
            distance_ratio = compute_distance(euclidean_projection) / min_distance
            description.set_text(
                f"The ellipse around {format_point(v)} first touches C at the A-norm projection "
                f"(green dot), {format_point(metric_projection)}. "
                f"The Euclidean projection (red cross) is {format_point(euclidean_projection)}, "
                f"and its A-distance is {distance_ratio:.2f} times the least."
            )

        return draw

    return Explorer(
        scene,
        {
            "size": slider("grow the ellipse", 0.6, 0.1, 1.5, step=0.02),
            "ratio": log_slider("stretch of A", 8, 1, 30),
            "angle": slider("rotation of A °", 0, 0, 180, step=1),
            "place": slider("point's angle °", 55, 0, 90, step=1),
            "domain": choice("C is the", DOMAINS, "unit ball"),
        },
        alt="An ellipse around the point first touches C away from the Euclidean projection.",
        presets={
            "touching": {"size": 1},
            "A = I": {"size": 1, "ratio": 1},
            "box, diagonal A": {"size": 1, "domain": "box [−1, 1]", "place": 70},
            "box, full A": {"size": 1, "domain": "box [−1, 1]", "place": 70, "angle": 135},
        },
        height=4.3,
    )
