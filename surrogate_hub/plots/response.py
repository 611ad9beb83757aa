"""Plots of an output along one input, or at one setting.

`bounds` states the ranges, as for `sobol`. `at` holds other inputs at values, by name; those
that it leaves out stay at the middle of their range.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surrogate_hub.analysis import effects, sampling
from surrogate_hub.arguments import read_count, read_seed, require_result
from surrogate_hub.arrays import FloatArray
from surrogate_hub.model.model import Model
from surrogate_hub.plots import canvas
from surrogate_hub.plots.canvas import BLUE, ORANGE, Key, short
from surrogate_hub.seeds import stream
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Choice

At = Mapping[Any, Any] | None


class _Line(NamedTuple):
    """Output j along input i."""

    model: Model
    j: int
    i: int
    space: InputSpace

    @classmethod
    def of(cls, model: Model, output: Key, input: Key, bounds: Any) -> "_Line":
        require_result(model, Model, "fit")
        j = canvas.position(output, model.outputs, "output")
        i = canvas.position(input, model.inputs, "input")
        return cls(model, j, i, sampling.read_space(model, bounds))

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.space.marginals[self.i], Choice)

    def rows(self, at: At, count: int) -> FloatArray:
        row = effects.setting(self.model, self.space, at)
        return effects.along(row, self.i, effects.grid(self.space, self.i, count))

    def finish(self, ax: Axes, what: str = "{}", legend: bool = False) -> Figure:
        if getattr(self.space.marginals[self.i], "log", False):
            canvas.log_if_wide(ax.xaxis, self.space.extremes()[:, self.i])
        across = canvas.input_axis(ax.xaxis, self.model.schema, self.i)
        label = what.format(short(self.model.outputs[self.j], 24))
        return canvas.finish(ax, across, label, legend=legend)

    def draw(self, ax: Axes, effect: effects.Effect, level: float = 0.95) -> None:
        bands = (effect.new_run, "New run", 0.15), (effect.latent, "Lack of data", 0.35)
        for band, source, alpha in bands:
            label = f"{source}, {100 * level:g}%"
            if band is not None and self.is_discrete:
                ax.vlines(effect.values, *band, color=BLUE, alpha=alpha, lw=8, label=label)
            elif band is not None:
                ax.fill_between(effect.values, *band, color=BLUE, alpha=alpha, lw=0, label=label)
        ax.plot(effect.values, effect.centre, "o" if self.is_discrete else "-", color=BLUE, ms=4)

    def show_runs(self, ax: Axes) -> None:
        """Add the training runs if they lie on the line, as they do with a single input."""
        if len(self.model.inputs) == 1:
            x, y, _ = self.model.runs.of_output(self.j)
            canvas.scatter(ax, x[:, 0], y, color="k")


def slice1d(
    model: Model,
    output: Key = None,
    input: Key = None,
    *,
    at: At = None,
    bounds: Any = None,
    points: int = 101,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """The median along one input with the others held, and bands without and with the noise."""
    line = _Line.of(model, output, input, bounds)
    rows, ax = line.rows(at, read_count("points", points, 2)), canvas.axes(ax)
    effect = effects.slice_through(model, line.j, line.i, rows[0], rows[:, line.i], level)
    line.draw(ax, effect, level)
    line.show_runs(ax)
    return line.finish(ax, legend=True)


def main_effect(
    model: Model,
    output: Key = None,
    input: Key = None,
    *,
    bounds: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """The median along one input, averaged over the others; with a band if the backend draws."""
    line, ax = _Line.of(model, output, input, bounds), canvas.axes(ax)
    line.draw(ax, effect := effects.main_effect(model, line.j, line.i, line.space))
    return line.finish(ax, "Average {}", legend=effect.latent is not None)


def noise(
    model: Model,
    output: Key = None,
    input: Key = None,
    *,
    at: At = None,
    bounds: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """The scatter between runs along one input, beside the uncertainty from lack of data."""
    line = _Line.of(model, output, input, bounds)
    rows, ax = line.rows(at, 101), canvas.axes(ax)
    prediction, across = model.only(line.j).predict_checked(rows), rows[:, line.i]
    styles = "os" if line.is_discrete else ("-", "--")
    ax.plot(across, prediction.noise_std, styles[0], color=BLUE, label="Noise")
    ax.plot(across, prediction.latent_std, styles[1], color=ORANGE, label="Lack of data")
    ax.set_ylim(0, 1.1 * prediction.std.max() or None)
    return line.finish(ax, "Std of {}", legend=True)


def draws(
    model: Model,
    output: Key = None,
    input: Key = None,
    *,
    prior: bool = False,
    count: int = 10,
    at: At = None,
    bounds: Any = None,
    seed: int | None = 0,
    ax: Axes | None = None,
) -> Figure:
    """Whole functions along one input: from the posterior, or from the fitted kernel's prior."""
    line = _Line.of(model, output, input, bounds)
    j, rows, root = line.j, line.rows(at, 201), read_seed(seed)
    count = read_count("count", count, 1)
    if prior:
        modelled = model.emulator.only(j).sample_prior(rows, count, root)[..., 0]
        values = model.emulator.transforms[j].inverse(modelled)
    else:
        values = sampling.functions(model, j, rows, count, stream(root, j))
    ax = canvas.axes(ax)
    style = "o" if line.is_discrete else "-"
    ax.plot(rows[:, line.i], values.T, style, color=BLUE, lw=0.8, ms=3, alpha=0.6)
    if not prior:
        line.show_runs(ax)
    return line.finish(ax, "{}, prior" if prior else "{}, posterior")


def predictive(
    model: Model, output: Key = None, *, at: At = None, ax: Axes | None = None
) -> Figure:
    """The density of a new run at one setting, with its median and 95% interval."""
    require_result(model, Model, "fit")
    j = canvas.position(output, model.outputs, "output")
    row = effects.setting(model, sampling.read_space(model), at)
    one, ax = model.only(j).predict_checked(row[None]), canvas.axes(ax)
    values = np.linspace(one.quantile(0.001)[0], one.quantile(0.999)[0], 301)
    density = np.exp(one.of_output(0, np.zeros(len(values), int)).log_density(values))
    lower, upper = one.interval()
    inside = (lower <= values) & (values <= upper)
    ax.plot(values, density, color=BLUE)
    ax.fill_between(values[inside], density[inside], color=BLUE, alpha=0.25, lw=0, label="95%")
    ax.axvline(one.median[0], color=ORANGE, label="Median")
    ax.set_ylim(0, None)
    return canvas.finish(ax, short(model.outputs[j]), "Density", legend=True)
