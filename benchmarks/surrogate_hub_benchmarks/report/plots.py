"""Error against time, calibration curves, scaling and the errors of chosen runs, as SVG."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from surrogate_hub.analysis.scores import LEVELS
from surrogate_hub.text import printable
from surrogate_hub_benchmarks.report.table import by
from surrogate_hub_benchmarks.report.tidy import campaigns, fits, geometric_mean, has_several_sizes
from surrogate_hub_benchmarks.results import Results

Styles = Mapping[str, Mapping[str, Any]]
_MARKERS = "osD^vP<>Xph"
_ERROR, _TIME = "CRPS ÷ spread", "fit (s)"
_SETTINGS: Any = {
    "text.parse_math": False,  # A $ in a name is a $.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "surrogate-hub",  # The same results give the same file.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def figures_of(results: Results) -> Iterator[tuple[str, bytes]]:
    """Yield each group's name and its figure."""
    yield from _by_group(fits(results).query("status == 'ok'"), _figure)
    yield from _by_group(campaigns(results).query("status == 'ok'"), _errors_by_seed)


def _by_group(cells: Any, draw: Callable[[Any, Styles], Figure]) -> Iterator[tuple[str, bytes]]:
    kinds = dict(zip(cells["method"], cells["kind"], strict=True))
    styles = {method: _style(i, kind) for i, (method, kind) in enumerate(kinds.items())}
    for group, part in cells.groupby("group", sort=False):
        with matplotlib.rc_context(_SETTINGS):
            file = io.BytesIO()
            draw(part, styles).savefig(file, format="svg", metadata={"Date": None, "Creator": None})
        yield group, file.getvalue()


def _style(index: int, kind: str) -> dict[str, Any]:
    style = {"color": f"C{index % 10}", "marker": _MARKERS[index % len(_MARKERS)], "lw": 1.2}
    return style if kind == "backend" else style | {"ls": "--", "mfc": "none"}


def _figure(cells: Any, styles: Styles) -> Figure:
    axis, timed = _scaling_axis(cells), cells.dropna(subset="fit_s")
    scaling = [(cells, "crps", "error", _ERROR), (timed, "fit_s", "time", _TIME)]
    scaling = [each for each in scaling if axis and len(each[0])]
    figure = Figure((8.5 + 2.25 * len(scaling), 3.7), layout="constrained")
    panels = figure.subplots(1, 2 + len(scaling))
    if len(timed):
        _error_against_time(panels[0], timed, styles, axis)
    else:
        _error_by_problem(panels[0], cells, styles)
    _calibration(panels[1], cells, styles)
    for panel, (part, score, what, name) in zip(panels[2:], scaling, strict=True):
        for method, means in _means(part, str(axis)):
            panel.plot(means.index, means[score], **styles[method])
        _label_log_axes(
            panel, f"Scaling of {what}", "inputs" if axis == "d" else "training runs", name
        )
    methods = cells["method"].unique()
    handles = [Line2D([], [], **styles[method]) for method in methods]
    labels = [f" {printable(method)}" for method in methods]  # A leading _ would hide it.
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _errors_by_seed(cells: Any, styles: Styles) -> Figure:
    cases, methods = list(by(cells, "problem", "size")), list(cells["method"].unique())
    figure = Figure((2 + 3.5 * len(cases), 1.3 + 0.4 * len(methods)), layout="constrained")
    (panels,) = figure.subplots(1, len(cases), sharey=True, squeeze=False)
    for panel, (problem, size, case) in zip(panels, cases, strict=True):
        for method, own in by(case, "method"):
            place = methods.index(method)
            panel.plot(own["error"], [place] * len(own), **{**styles[method], "ls": "none"})
            panel.plot(own["error"].median(), place, "k|", markersize=20)
        label = f"{case['score'].iloc[0]} by seed, and its median"
        panel.set(title=f"{printable(problem)}, {size} runs", xlabel=label)
        _scale(panel, "x")
        panel.grid(color="0.92")
    panels[0].set_yticks(range(len(methods)), map(printable, methods))
    panels[0].set_ylim(len(methods) - 0.5, -0.5)
    return figure


def _scaling_axis(cells: Any) -> str | None:
    """Return what the group varies: a problem's size, or the inputs of a family of problems."""
    if has_several_sizes(cells):
        return "size"
    families = {re.sub(r"\d+", "", name) for name in cells["problem"]}
    return "d" if len(families) == 1 and cells["d"].nunique() > 1 else None


def _means(cells: Any, axis: str) -> Iterator[tuple[str, Any]]:
    for method, own in cells.groupby("method", sort=False):
        yield method, own.groupby(axis)[["fit_s", "crps"]].agg(geometric_mean)


def _error_against_time(panel: Axes, cells: Any, styles: Styles, axis: str | None) -> None:
    for method, means in _means(cells, axis or "group"):
        panel.plot(means["fit_s"], means["crps"], **styles[method])
    _label_log_axes(panel, "Error against time", _TIME, _ERROR)


def _error_by_problem(panel: Axes, cells: Any, styles: Styles) -> None:
    """Show each problem at its smallest size."""
    cells = cells[cells["size"] == cells.groupby("problem")["size"].transform("min")]
    problems = list(cells["problem"].unique())
    for method, means in _means(cells, "problem"):
        places = [problems.index(name) for name in means.index]
        panel.plot(means["crps"], places, **{**styles[method], "ls": "none"})
    panel.set_yticks(range(len(problems)), map(printable, problems))
    panel.set(title="Error from the fewest runs", xlabel=_ERROR, ylim=(len(problems) - 0.5, -0.5))
    _scale(panel, "x")
    panel.grid(color="0.92")


def _calibration(panel: Axes, cells: Any, styles: Styles) -> None:
    levels = 100 * np.array(LEVELS)
    panel.axhline(0, color="0.3", lw=0.8)
    for method, own in cells.groupby("method", sort=False):
        coverage = 100 * np.mean(own["calibration_curve"].tolist(), axis=0)
        panel.plot(levels, coverage - levels, markevery=3, **styles[method])
    panel.set(
        title="Interval calibration",
        xlabel="nominal level (%)",
        ylabel="coverage − nominal (points)",
    )
    panel.grid(color="0.92")


def _label_log_axes(panel: Axes, title: str, x: str, y: str) -> None:
    panel.set(title=title, xlabel=x, ylabel=y)
    _scale(panel, "x")
    _scale(panel, "y")
    panel.grid(color="0.92")


def _scale(panel: Axes, name: str) -> None:
    axis = getattr(panel, f"{name}axis")
    low, high = axis.get_data_interval()
    if low > 0 and high > 3 * low:
        panel.set(**{f"{name}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axis.set_minor_formatter(NullFormatter())
    elif high > 0:  # From zero, so that a trifling difference looks like one.
        panel.set(**{f"{name}lim": (0, 1.15 * high)})
    axis.set_major_formatter("{x:g}")
