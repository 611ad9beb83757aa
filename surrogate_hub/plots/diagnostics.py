"""Plots of held-out runs against their predictions. Of a field they show a sample of the values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from scipy.special import ndtri

from surrogate_hub.analysis.diagnostics import Diagnostics, Judged
from surrogate_hub.analysis.judged import OutputDiagnostics
from surrogate_hub.analysis.learning import LearningCurve
from surrogate_hub.analysis.scores import LEVELS
from surrogate_hub.arguments import require_result
from surrogate_hub.plots import canvas
from surrogate_hub.plots.canvas import BLUE, GREY, ORANGE, Key, short

_MOST_ERROR_BARS = 200


def _one(diagnostics: Diagnostics, output: Key) -> Judged:
    require_result(diagnostics, Diagnostics, "diagnose")
    if output is None:
        return diagnostics.outputs[canvas.position(None, [*diagnostics.scores.pooled], "output")]
    return diagnostics[output]


def _is_logged(each: Judged) -> bool:
    return isinstance(each, OutputDiagnostics) and each.logged


def parity(diagnostics: Diagnostics, output: Key = None, *, ax: Axes | None = None) -> Figure:
    """The predicted median against the observed value; with 95% intervals, up to 200 runs."""
    each, ax = _one(diagnostics, output), canvas.axes(ax)
    points = each.points
    both = np.r_[points.observed, points.median]
    for axis in (ax.xaxis, ax.yaxis):
        canvas.log_if_wide(axis, both, _is_logged(each))
    canvas.guide(ax, ends := [both.min(), both.max()], ends)
    if len(points.observed) <= _MOST_ERROR_BARS:
        ax.vlines(points.observed, points.lower, points.upper, color=BLUE, lw=0.6, alpha=0.3)
    canvas.scatter(ax, points.observed, points.median)
    return canvas.finish(ax, f"Observed {short(each.name, 22)}", "Predicted")


def error_histogram(
    diagnostics: Diagnostics, output: Key = None, *, ax: Axes | None = None
) -> Figure:
    """The standardised errors, under the normal density that they should follow."""
    errors, ax = _one(diagnostics, output).points.standardised, canvas.axes(ax)
    reach = max(3.5, np.abs(errors).max())
    bins = int(np.clip(np.sqrt(len(errors)) * reach / 3, 7, 41)) | 1
    ax.stairs(
        *np.histogram(errors, bins, (-reach, reach), density=True), fill=True, color=BLUE, alpha=0.6
    )
    canvas.guide(ax, z := np.linspace(-reach, reach, 101), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
    return canvas.finish(ax, "Standardised error", "Density")


def qq(diagnostics: Diagnostics, output: Key = None, *, ax: Axes | None = None) -> Figure:
    """The sorted standardised errors against the normal's quantiles."""
    errors, ax = np.sort(_one(diagnostics, output).points.standardised), canvas.axes(ax)
    expected = ndtri((np.arange(len(errors)) + 0.5) / len(errors))
    canvas.guide(ax, expected[[0, -1]], expected[[0, -1]])
    canvas.scatter(ax, expected, errors)
    return canvas.finish(ax, "Normal quantile", "Standardised error")


def calibration(diagnostics: Diagnostics, output: Key = None, *, ax: Axes | None = None) -> Figure:
    """The share of runs inside each central interval, in a band for what chance allows."""
    each, ax, levels = _one(diagnostics, output), canvas.axes(ax), np.linspace(0, 1, 51)
    chance = 1.96 * np.sqrt(levels * (1 - levels) / len(each.observed))
    ax.fill_between(levels, levels - chance, levels + chance, color=GREY, alpha=0.18, lw=0)
    canvas.guide(ax, [0, 1], [0, 1])
    ax.plot(LEVELS, each.calibration_curve, "o-", color=BLUE, ms=2.5, lw=1.2)
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return canvas.finish(ax, "Stated probability", "Share of runs inside")


def residuals(
    diagnostics: Diagnostics,
    output: Key = None,
    input: Key = None,
    *,
    standardised: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """Observed less predicted, against an input or, without one, against the prediction."""
    each, schema = _one(diagnostics, output), diagnostics.model.schema
    i, ax = (
        None if input is None else canvas.position(input, schema.names, "input"),
        canvas.axes(ax),
    )
    x, observed, median, *_, errors = each.points
    if i is None:
        canvas.log_if_wide(ax.xaxis, across := median, _is_logged(each))
    elif schema.levels[i] is None:
        across = x[:, i]
    else:  # Spread sideways, so that a level's runs do not hide each other.
        across = x[:, i] + 0.4 * (np.arange(len(x)) * 0.618 % 1 - 0.5)
    ax.axhline(0, color=GREY, lw=0.9)
    canvas.scatter(ax, across, errors if standardised else observed - median)
    label = (
        f"Predicted {short(each.name, 20)}" if i is None else canvas.input_axis(ax.xaxis, schema, i)
    )
    return canvas.finish(ax, label, "Standardised error" if standardised else "Residual")


def learning_curve(curve: LearningCurve, output: Key = None, *, ax: Axes | None = None) -> Figure:
    """The error and the latent uncertainty against the runs, out to twice as many."""
    require_result(curve, LearningCurve, "learning_curve")
    j, ax = canvas.position(output, curve.outputs, "output"), canvas.axes(ax)
    error, latent = (
        each.reshape(len(curve.runs), -1)[:, j] for each in (curve.rmse, curve.latent_std)
    )
    ahead = np.geomspace(curve.runs[-1], 2 * curve.fitted_runs, 8)
    expected = [np.ravel(curve.expected_rmse(runs))[j] for runs in ahead]
    ax.plot(curve.runs, error, "o-", color=BLUE, ms=4, label="Error (RMSE)")
    ax.plot(ahead, expected, ":", color=BLUE, label="Extrapolated")
    low, high = np.array([np.reshape(curve.rmse_interval(runs), (2, -1))[:, j] for runs in ahead]).T
    ax.fill_between(ahead, low, high, color=BLUE, alpha=0.15, lw=0)
    ax.plot(curve.runs, latent, "s--", color=ORANGE, ms=3.5, label="Latent uncertainty")
    canvas.log_if_wide(ax.yaxis, np.r_[error, latent, low, high])
    ax.set_xscale("log")
    ax.set_xticks(marks := [*curve.runs, ahead[-1]], [f"{runs:,.0f}" for runs in marks])
    ax.xaxis.set_minor_locator(NullLocator())
    return canvas.finish(ax, "Runs", short(curve.outputs[j]), legend=True)
