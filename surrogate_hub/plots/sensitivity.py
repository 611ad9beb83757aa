"""Plots of which inputs matter, and of what their uncertainty does to an output."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surrogate_hub.analysis.propagation import Propagation
from surrogate_hub.analysis.sobol import SobolIndices
from surrogate_hub.arguments import read_count, require_result
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.plots import canvas
from surrogate_hub.plots.canvas import BLUE, GREY, ORANGE, Key, short

LONGEST_BAR_NAME = 50


def names_width(names: Sequence[str]) -> float:
    """Return about how many inches the bars' names take."""
    return 0.075 * min(max(map(len, names)), LONGEST_BAR_NAME)


def _bar_axes(ax: Axes | None, names: list[str]) -> Axes:
    ax = canvas.axes(ax, max(2.4, 1.2 + 0.32 * len(names)), 4.5 + names_width(names))
    canvas.name_ticks(ax.yaxis, range(len(names)), names, LONGEST_BAR_NAME)
    ax.set_ylim(max(len(names), 3) - 0.4, -0.6)
    return ax


def sobol(
    indices: SobolIndices, output: Key = None, *, top: int = 15, ax: Axes | None = None
) -> Figure:
    """The `top` inputs' indices. Thin lines are the sampling intervals, wide ones the model's."""
    require_result(indices, SobolIndices, "sobol")
    j = canvas.position(output, indices.outputs, "output")
    found, order = indices.of_output(j), indices.ranking(j)[: read_count("top", top, 1)]
    ax = _bar_axes(ax, [indices.inputs[i] for i in order])
    bars = ("first", "Alone (first order)", -0.2, "#7fb0dc"), ("total", "Total", 0.2, ORANGE)
    lines = ("surrogate", "Surrogate's error", 3.5, GREY), ("sampling", "Sampling error", 0.8, "k")
    for kind, label, offset, colour in bars:
        places = np.arange(len(order)) + offset
        ax.barh(places, found[kind][order], 0.38, color=colour, label=label)
        for error, name, width, shade in lines:
            if f"{kind}_{error}_lower" in found:
                lower, upper = (found[f"{kind}_{error}_{end}"][order] for end in ("lower", "upper"))
                ax.hlines(
                    places, lower, upper, lw=width, color=shade, label=name * (kind == "total")
                )
    ax.set_xlim(0, None)
    ax.legend(frameon=False, fontsize="small", loc="lower right")
    name = "log " * indices.log[j] + short(indices.outputs[j])
    return canvas.finish(ax, f"Share of the variance of {name}", "")


def relevance(model: Model, output: Key = None, *, top: int = 15, ax: Axes | None = None) -> Figure:
    """Each input's range over its lengthscale: how quickly the output changes along it."""
    require_result(model, Model, "fit")
    name = model.outputs[canvas.position(output, model.outputs, "output")]
    spans = {label: np.ptp(column) for label, column in model.coordinates(model.runs.x).items()}
    found: dict[str, float] = {}
    for key, lengths in model.hyperparameters[name].items():
        if key.endswith("lengthscale") and isinstance(lengths, dict):
            found |= {k: max(found.get(k, 0), spans[k] / length) for k, length in lengths.items()}
    if not found:
        raise SurrogateError(
            f"The model of {name!r} has no lengthscale for each input. Plot its Sobol indices."
        )
    labels = sorted(found, key=lambda label: -found[label])[: read_count("top", top, 1)]
    ax = _bar_axes(ax, labels)
    ax.barh(range(len(labels)), [found[label] for label in labels], 0.7, color=BLUE)
    return canvas.finish(ax, f"Range over lengthscale, for {short(name)}", "")


def propagation(
    result: Propagation, output: Key = None, *, limit: float | None = None, ax: Axes | None = None
) -> Figure:
    """An output's distribution, with the chance of exceeding a `limit`."""
    require_result(result, Propagation, "propagate")
    j = canvas.position(output, result.outputs, "output")
    values, ax = result.values.reshape(len(result.values), -1)[:, j], canvas.axes(ax)
    low, high = np.quantile(values, [0.001, 0.999])
    if high - low <= 1e-12 * abs(high):  # Too narrow to cut into bins.
        low, high = low - 0.01 * (abs(low) or 1), high + 0.01 * (abs(high) or 1)
    counts, edges = np.histogram(values, 60, (low, high))
    ax.stairs(counts / len(values) / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.6)
    if limit is not None:
        chance = result.probability_above({j: limit})[j]
        ax.axvline(limit, color=ORANGE, label=f"{100 * chance:.3g}% above {limit:g}")
    return canvas.finish(ax, short(result.outputs[j]), "Density", legend=limit is not None)
