"""The explorers of lecture 3. Import them from `lecture3`."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, override

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lecture_utils.array_types import Array, ScalarOrArray
from lecture_utils.arrays import as_array
from lecture_utils.optimizers import AdaGrad, Optimizer, RMSProp
from lecture_utils.problems import Network, Problem, Quadratic, RandomLinearLosses
from lecture_utils.proofs import BIAS_CORRECTION
from lecture_utils.runs import Run, run

from .controls import beta_slider, choice, count_slider, list_slider, log_slider, slider, switch
from .explorers.claims import explore_claims
from .explorers.phrases import format_count, format_value
from .framework.explorer import Draw, Explorer, Values
from .framework.formatting import format_number
from .framework.style import BLACK, BLUE, GREY, ORANGE, PALE, RED, look
from .framework.timeline import NO_END_MARKER, add_step_cursor, set_line_steps, set_step_control
from .parts import add_legend_below, decimate_curve, moving_line, put, set_path_data
from .readout import add_description, headline

_NETWORK_HYPERPARAMETERS = ("lr", "beta1", "beta2", "bias_correction")  # Those with a control.
_PLAIN_MIDPOINT = 6  # About halfway from the foot of `Cliff` to its minimum.


class Cliff(Problem):
    """A steep hill beside a gentle bowl: f(w) = height · exp(-w²) + (w - 10)² / 20.

    Args:
        noise: The standard deviation of the noise in each gradient, as for `Quadratic`.
    """

    dim = 1

    def __init__(self, height: float, noise: float = 0) -> None:
        self.height = float(height)
        self._noise = Quadratic([0], noise)

    @override
    def draw(self, k: ScalarOrArray, seed: ScalarOrArray = 0) -> Array | None:
        return self._noise.draw(k, seed)

    @override
    def value(self, w: ArrayLike, draw: Array | None = None) -> ScalarOrArray:
        x = np.asarray(w)[..., 0]
        loss: ScalarOrArray = self.height * np.exp(-(x**2)) + (x - 10) ** 2 / 20
        return loss + self._noise.value(w, draw)

    @override
    def gradient(self, w: ArrayLike, draw: Array | None = None) -> Array:
        x = as_array(w)
        slope: Array = -2 * self.height * x * np.exp(-(x**2)) + (x - 10) / 10
        return slope if draw is None else slope + draw


def _describe_cliff_run(name: str, result: Run) -> str:
    """Return a sentence on a run's first step, when it crosses the plain, and its step size."""
    w = result.w[:, 0]
    steps_past = np.flatnonzero(w > _PLAIN_MIDPOINT)
    progress = f"does not pass w = {_PLAIN_MIDPOINT}"
    if len(steps_past):
        progress = f"passes w = {_PLAIN_MIDPOINT} at step {steps_past[0]}"
    return (
        f"{name} moves {format_value(abs(w[1] - w[0]))} in its first step, {progress}, "
        f"and ends with an effective step of {format_value(result.step_sizes[-1, 0])}."
    )


def explore_cliff() -> Explorer:
    """AdaGrad and RMSProp on `Cliff`: huge gradients at first, and then small ones."""
    step_count = 300
    lrs = [0.03, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 4, 6, 8, 10]
    betas = [0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999]
    optimizers = AdaGrad(), RMSProp()

    @lru_cache(maxsize=2)  # A change of β₂ reuses the run of AdaGrad.
    def run_on_cliff(optimizer: Optimizer, height: float) -> Run:
        return run(optimizer, Cliff(height, noise=0.01), [0.5], step_count)

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, middle, right = figure.subplots(1, 3, width_ratios=[1.6, 1, 1])
        left.set(xlim=(0, 14), xlabel="$w$", ylabel="loss", title="Where they are")
        left.set_yscale("asinh", linear_width=2)
        left.set(ylim=(-0.7, 2000), yticks=[0, 3, 30, 1000], yticklabels=["0", "3", "30", "1000"])
        middle.set(
            xlim=(0, step_count), ylim=(0, 14), xlabel="step", ylabel="$w$", title="The way there"
        )
        middle.axhline(10, color=PALE, linewidth=1)
        right.set(xlim=(0, step_count), yscale="log", ylim=(1e-5, 1e3), yticks=[1e-4, 1e-2, 1, 100])
        right.set(xlabel="step", title="Effective step")
        x = np.linspace(0, 14, 141)
        loss_area = left.fill([], [], color="#D5E1EC", ec=GREY, linewidth=1.5, animated=True)[0]
        styles = [look(optimizer) for optimizer in optimizers]
        markers = [
            moving_line(left, marker, markersize=size, color=style["color"], markevery=[-1])
            for marker, size, style in zip("oD", (14, 8), styles, strict=True)
        ]
        paths = [moving_line(middle, **style) for style in styles]
        step_size_lines = [moving_line(right, **style) for style in styles]
        add_legend_below(figure, {"AdaGrad": optimizers[0], "RMSProp": optimizers[1]})

        def draw(height: float, lr: float, beta2: float) -> None:
            cliff = Cliff(height)
            losses = np.asarray(cliff.value(x[:, None]))
            # The polygon is closed outside the axes, so that only its top edge is visible.
            polygon_x = [-1, *x, 15, 15, -1]
            polygon_y = [losses[0], *losses, 1, -9, -9]
            loss_area.set_xy(np.column_stack([polygon_x, polygon_y]))
            final_points = []
            sentences = []
            for i, optimizer in enumerate([AdaGrad(lr), RMSProp(lr=lr, beta2=beta2)]):
                result = run_on_cliff(optimizer, height)
                w = result.w
                set_path_data(markers[i], np.column_stack([w, cliff.value(w)]), result.k)
                put(paths[i], *decimate_curve(result.k, w[:, 0], bin_count=60))
                put(step_size_lines[i], result.k[1:], result.step_sizes[:, 0])
                final_points.append(w[-1, 0])
                sentences.append(_describe_cliff_run(type(optimizer).__name__, result))
            description.set_text(" ".join(sentences))
            adagrad_w, rmsprop_w = final_points
            title.set_text(
                f"The minimum is at 10. AdaGrad ends at {adagrad_w:.1f}, RMSProp at {rmsprop_w:.1f}"
            )

        return draw

    return Explorer(
        scene,
        {
            "height": list_slider("cliff height", 1000, [0, 3, 10, 30, 100, 300]),
            "lr": list_slider("learning rate η", 0.6, lrs),
            "beta2": list_slider("memory β₂", 0.9, betas),
        },
        alt="AdaGrad stalls at the foot of a cliff, while RMSProp goes on to the minimum.",
        presets={
            "no cliff": {"height": 0},
            "cliff": {},
            "long memory": {"beta2": 0.999, "lr": 0.05},
            "one blind leap": {"lr": 10},
        },
        height=4.1,
    )


def _describe_averages(G: Array, weight_sum: Array) -> str:
    """Return sentences on how much the corrected average varies, and how long `G` is biased."""
    corrected = (G / weight_sum)[-100:]
    biased_step_count = np.count_nonzero(weight_sum < 0.95)
    if biased_step_count == len(G):
        bias = f"is still only {weight_sum[-1]:.0%} of the corrected one at step {len(G)}"
    else:
        bias = f"is within 5% of the corrected one from step {biased_step_count + 1} on"
    return (
        "Over the last 100 steps, the corrected average stays between "
        f"{corrected.min():.2f} and {corrected.max():.2f}. The plain average {bias}."
    )


def explore_average() -> Explorer:
    """The moving average of a stream of squared gradients, with and without its correction."""
    steps = np.arange(1, 301)
    min_weight = 1e-4
    squares = np.random.default_rng(0).standard_normal(len(steps)) ** 2

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2, width_ratios=[1, 1.5])
        left.set(xlim=(0, 300), yscale="log", ylim=(min_weight, 1), xlabel="earlier step $s$")
        left.set(ylabel="weight of $g_s^2$", title="The weights at step $k$")
        right.set(xlim=(0, 300), ylim=(0, 2.6), xlabel="step", title="The averages")
        input_line = moving_line(right, ".", color=PALE, markersize=4, gid=NO_END_MARKER)
        true_mean_line = moving_line(right, color=BLACK, linewidth=1, label="true mean of $g^2$")
        add_step_cursor(right, len(steps), color=GREY, linewidth=1)
        styles: list[dict[str, Any]] = [{"color": ORANGE}, {"color": BLUE, "linestyle": "--"}]
        weight_lines = [moving_line(left, marker="o", markevery=[-1], **style) for style in styles]
        for line in weight_lines:
            set_line_steps(line, np.repeat(steps, 2), is_cumulative=False)
        curves = [
            moving_line(right, label=label, **style)
            for label, style in zip(["plain $G$", "corrected $\\hat G$"], styles, strict=True)
        ]
        add_legend_below(figure)

        means = np.empty((3, len(steps)))  # The true mean and both estimates, at each step.

        def update_text(k: int) -> None:
            mean, plain, corrected = means[:, k - 1]
            title.set_text(
                f"At step {k} the true mean is {mean:.2f}; "
                f"plain says {plain:.2f}, corrected says {corrected:.2f}"
            )

        set_step_control(figure, "k", update_text)

        def draw(beta2: float, later: float, noisy: bool) -> None:
            mean = np.where(steps <= 150, 1, later)
            x = mean * squares if noisy else mean
            history = [0.0]
            for square in x.tolist():
                history.append(beta2 * history[-1] + (1 - beta2) * square)
            G = np.array(history[1:])
            weight_sum = 1 - beta2**steps
            # On a log axis the weights at step k are a segment, from the last visible one to k.
            max_lag = np.sum(beta2 ** (steps - 1) > min_weight)
            lags = np.outer(np.minimum(steps - 1, max_lag), [1, 0])
            put(input_line, steps, x)
            put(true_mean_line, steps, mean)
            for i, divisor in enumerate([np.ones(len(steps)), weight_sum]):
                weights = (1 - beta2) * beta2**lags / divisor[:, None]
                put(weight_lines[i], (steps[:, None] - lags).ravel(), weights.ravel())
                put(curves[i], steps, G / divisor)
            means[:] = mean, G, G / weight_sum
            description.set_text(_describe_averages(G, weight_sum))

        return draw

    return Explorer(
        scene,
        {
            "beta2": beta_slider("memory β₂", 0.99),
            "k": count_slider("step k", 100, 1, 300),
            "later": slider("mean after 150", 1, 0, 2.5, step=0.05),
            "noisy": switch("random gradients"),
        },
        alt="The plain average creeps up from zero, while the corrected one is right at once.",
        presets={
            "short memory": {"beta2": 0.8, "noisy": True, "k": 300},
            "long memory": {"beta2": 0.999, "noisy": True, "k": 300},
            "constant input": {},
            "the mean drops": {"later": 0.1, "k": 200},
        },
        height=3.9,
    )


def explore_correction() -> Explorer:
    """The derivation of bias correction, on a run of RMSProp with random gradients."""

    def make_run(beta2: float, corrected: bool) -> Run:
        optimizer = RMSProp(beta2=beta2, eps=0, bias_correction=corrected)
        return run(optimizer, RandomLinearLosses([1, -2, 3]), [0], 100)

    return explore_claims(
        BIAS_CORRECTION,
        make_run,
        {"beta2": beta_slider("memory β₂", 0.95), "corrected": switch("bias correction", True)},
        presets={"corrected": {}, "uncorrected": {"corrected": False}},
        charted="corrected",
    )


def _describe_noise_ball(mean_squares: Array, w: Array) -> str:
    """Return sentences on the radius, from the mean of w² in each 50 steps, and on one run `w`."""
    earlier, last = (part.mean() ** 0.5 for part in (mean_squares[5:10], mean_squares[-10:]))
    path = w[-501:]
    sign_change_count = np.count_nonzero(path[1:] * path[:-1] < 0)
    return (
        f"The radius (the root mean square of w) is {format_value(last)} over the last 500 steps, "
        f"and {format_value(earlier)} over steps 251 to 500. In the last 500 steps, one run "
        f"stays between {format_value(path.min())} and {format_value(path.max())}, "
        f"and changes sign {format_count(sign_change_count, 'time')}."
    )


def explore_noise_ball() -> Explorer:
    """RMSProp on w²/2 with noisy gradients, beside the predicted mean of w²."""
    step_count = 1500
    seeds = np.arange(20)
    window_size = 50  # The number of steps that each point of the measured curve averages.

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2)
        left.set(
            xlim=(0, step_count), ylim=(-1.5, 1.5), xlabel="step", ylabel="$w$", title="One run"
        )
        right.set(xlim=(0, step_count), yscale="log", ylim=(1e-5, 10), yticks=[1e-4, 1e-2, 1])
        right.set(xlabel="step", title=f"Mean of $w^2$ over {len(seeds)} runs")
        color = look("RMSProp")["color"]
        path = moving_line(left, ".", color=color, markersize=3)
        measured_line = moving_line(right, label="RMSProp, β₂ = 0.99", **look("RMSProp"))
        predicted_line = moving_line(
            right, color=BLACK, linewidth=1, label="predicted $V$, and $±√V$"
        )
        band_lines = [moving_line(left, color=BLACK, linewidth=1) for _ in range(2)]
        add_legend_below(figure)
        k = np.arange(window_size // 2, step_count, window_size)

        def draw(lr: float, noise: float, decay: bool) -> None:
            optimizer = RMSProp(lr, eps=0, schedule="inverse_sqrt" if decay else "constant")
            w = run(optimizer, Quadratic([[1]], noise), [0.93], step_count, seed=seeds).w[:, 1:, 0]
            mean_squares = (w**2).mean(axis=0).reshape(-1, window_size).mean(axis=1)
            eta = lr * optimizer.compute_schedule(k)
            V = eta**2 / 8 + np.sqrt(eta**4 / 64 + (eta * noise) ** 2 / 4)  # 2V = η √(V + σ²)
            put(
                path, np.arange(1, step_count + 1)[::3], w[0, ::3]
            )  # An odd stride keeps both signs.
            put(measured_line, k, mean_squares)
            put(predicted_line, k, V)
            for band_line, sign in zip(band_lines, (1, -1), strict=True):
                put(band_line, k, sign * np.sqrt(V))
            title.set_text(
                f"Over the last 500 steps w² averages {mean_squares[-10:].mean():.2g}; "
                f"the prediction is {V[-10:].mean():.2g}"
            )
            description.set_text(_describe_noise_ball(mean_squares, w[0]))

        return draw

    return Explorer(
        scene,
        {
            "lr": log_slider("learning rate η", 0.3, 0.01, 1),
            "noise": slider("noise σ", 1, 0, 2, step=0.05),
            "decay": switch("decay as η/√k"),
        },
        alt="RMSProp wanders in a band around the minimum, whose width the formula predicts.",
        presets={
            "small steps": {"lr": 0.03},
            "large steps": {},
            "decaying steps": {"decay": True},
            "no noise": {"noise": 0},
        },
        height=4.1,
    )


def compute_step_quartiles(result: Run) -> Array:
    """Return the three quartiles of a single run's effective steps, over its coordinates."""
    return np.asarray(np.quantile(result.step_sizes, [0.25, 0.5, 0.75], axis=-1))


def _get_adjustable_parameters(optimizer: Optimizer) -> list[str]:
    return [name for name in _NETWORK_HYPERPARAMETERS if hasattr(optimizer, name)]


def _describe_training(result: Run, median_step_sizes: Array) -> str:
    """Return sentences on the range of the recorded losses, and on the median effective step."""
    loss, k = result.loss, result.k
    text = f"The loss starts at {format_value(loss[0])}"
    if loss.argmax():
        text += f", is highest at step {k[loss.argmax()]:,} ({format_value(loss.max())}),"
    text += f" and is lowest at step {k[loss.argmin()]:,} ({format_value(loss.min())})."
    first, last = map(format_value, median_step_sizes[[0, -1]])
    return f"{text} The median effective step goes from {first} at step {k[1]:,} to {last}."


def explore_network(net: Network, methods: Mapping[str, Optimizer], steps: int) -> Explorer:
    """Train a network, and show its loss and its effective steps.

    Args:
        methods: Tuned optimizers by name, each of which gets a preset. The explorer starts at
            the last one, and keeps its loss in view for comparison.
    """
    presets: dict[str, dict[str, Any]] = {}
    for name, optimizer in methods.items():
        presets[name] = {"method": name}
        for parameter in _get_adjustable_parameters(optimizer):
            presets[name][parameter] = getattr(optimizer, parameter)
    reference_method = list(methods)[-1]
    initial_values: Values = {"beta1": 0.9, "beta2": 0.999, "bias_correction": True} | presets[
        reference_method
    ]

    @lru_cache(maxsize=2)
    def run_training(optimizer: Optimizer, seed: int) -> Run:
        return run(
            optimizer, net, net.initial(), steps, seed=seed, record_every=max(1, steps // 40)
        )

    def scene(figure: Figure) -> Draw:
        title = headline(figure)
        description = add_description(figure)
        left, right = figure.subplots(1, 2)
        left.set(xlim=(0, steps), yscale="log", ylim=(0.01, 100), xlabel="step")
        left.set_title(f"Training loss (grey: tuned {reference_method})")
        right.set(xlim=(0, steps), yscale="log", ylim=(5e-4, 1e4), yticks=[1e-2, 1, 100, 1e4])
        right.set(xlabel="step", title="Effective steps: median and quartiles")
        reference = run_training(methods[reference_method], 0)
        left.plot(reference.k, reference.loss, color=PALE, linewidth=4)
        loss_line = moving_line(left)
        quartile_lines = [moving_line(right, linewidth=width) for width in (1, 2.5, 1)]

        def draw(method: str, seed: int, **values: Any) -> None:
            optimizer = methods[method]
            changes = {name: values[name] for name in _get_adjustable_parameters(optimizer)}
            result = run_training(optimizer.replace(**changes), seed)
            put(loss_line, result.k, result.loss)
            quartiles = compute_step_quartiles(result)
            description.set_text(_describe_training(result, quartiles[1]))
            for line, quartile in zip(quartile_lines, quartiles, strict=True):
                put(line, result.k[1:], quartile)
            for line in loss_line, *quartile_lines:
                line.set(**look(optimizer))
            final_loss = result.loss[-1]
            has_loss_increased = final_loss > result.loss[0]
            accuracy = net.accuracy(result.w[-1])
            outcome = f"ends at a loss of {format_number(final_loss)}, "
            if result.diverged:
                outcome = "diverges"
            elif has_loss_increased:
                outcome += "above its start"
            else:
                outcome += f"with {accuracy:.1%} of the images right"
            text = f"{method[0].upper()}{method[1:]} {outcome}"
            title.set(text=text, color=RED if has_loss_increased else BLACK)

        return draw

    def get_inactive_controls(values: Values) -> list[str]:
        optimizer = methods[values["method"]]
        return [name for name in _NETWORK_HYPERPARAMETERS if not hasattr(optimizer, name)]

    controls = {
        "method": choice("method", methods, reference_method),
        "lr": log_slider("learning rate η", initial_values["lr"], 1e-3, 10),
        "seed": count_slider("seed", 0, 0, 9),
        "beta1": beta_slider("momentum β₁", initial_values["beta1"]),
        "beta2": beta_slider("memory β₂", initial_values["beta2"]),
        "bias_correction": switch("bias correction", initial_values["bias_correction"]),
    }
    return Explorer(
        scene,
        controls,
        alt="A network's training loss falls, beside the effective steps of its weights.",
        presets=presets | {"too large": lambda values: {"lr": 30 * methods[values["method"]].lr}},
        heavy=controls,
        inactive=get_inactive_controls,
    )
