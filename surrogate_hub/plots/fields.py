"""Plots of a curve or a map: predicted at a setting, beside a held-out run, and its error."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from surrogate_hub.analysis import effects, sampling
from surrogate_hub.analysis.diagnostics import Diagnostics
from surrogate_hub.analysis.judged import FieldDiagnostics
from surrogate_hub.arguments import require_result
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.fields import Field
from surrogate_hub.model.model import Model
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.plots import canvas
from surrogate_hub.plots.canvas import BLUE, GREY, ORANGE, Key, short
from surrogate_hub.plots.response import At

_MOST_POINTS = 1000
_PREDICTED = ("median", "mean", "std", "latent_std", "noise_std")


def field(
    model: Model,
    name: Key = None,
    *,
    at: At = None,
    of: str = "median",
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """A field at one setting: a curve with its band, or a map.

    Args:
        of: "median", "mean", "std", "latent_std" or "noise_std".
    """
    require_result(model, Model, "fit")
    own, row = _find(model, name), effects.setting(model, sampling.read_space(model), at)
    _check(of, _PREDICTED)
    prediction = model.only(own.columns).predict_checked(row[None])
    return _draw_run(own, prediction, None, of, level, canvas.axes(ax))


def held_out_field(
    diagnostics: Diagnostics,
    name: Key = None,
    row: Any = None,
    *,
    of: str = "median",
    level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """A held-out run, by default the worst: its curve over the predicted band, or a map.

    Args:
        row: The run's number in the table, as `worst` gives it.
        of: As for `field`, or "observed", or "error": the median less the observed value.
    """
    own, judged = _judged(diagnostics, name)
    _check(of, (*_PREDICTED, "observed", "error"))
    found = judged.ranking() if row is None else np.flatnonzero([r == row for r in judged.rows])
    if not len(found):
        raise SurrogateError(f"No held-out run of {own.name!r} is in row {row!r}.")
    prediction, observed = judged.of_runs(found[:1]), judged.observed[found[0]]
    return _draw_run(own, prediction, observed, of, level, canvas.axes(ax))


def field_error(diagnostics: Diagnostics, name: Key = None, *, ax: Axes | None = None) -> Figure:
    """Each column's held-out RMSE: along a curve, under the spread of the runs, or as a map."""
    (own, judged), ax = _judged(diagnostics, name), canvas.axes(ax)
    if len(own.shape) > 1:
        return _draw_map(own, judged.column_rmse, "RMSE", ax, cmap="magma")
    _line(ax, judged.column_spread, color=GREY, ls="--", label="Spread of the runs")
    _line(ax, judged.column_rmse, color=BLUE, label="Error (RMSE)")
    ax.set_ylim(0, None)
    return _finish_curve(own, judged.prediction, ax)


def _find(model: Model, name: Key) -> Field:
    if not (fields := model.recipe.fields):
        raise SurrogateError("The model has no curve or map. State one with fields= in the fit.")
    return fields[canvas.position(name, [each.name for each in fields], "field")]


def _judged(diagnostics: Diagnostics, name: Key) -> tuple[Field, FieldDiagnostics]:
    require_result(diagnostics, Diagnostics, "diagnose")
    judged = diagnostics[(own := _find(diagnostics.model, name)).name]
    assert isinstance(judged, FieldDiagnostics)
    return own, judged


def _check(of: str, known: tuple[str, ...]) -> None:
    if of not in known:
        raise SurrogateError(f"of must be one of {', '.join(known)}, not {of!r}.")


def _draw_run(
    own: Field, one: Prediction, observed: FloatArray | None, of: str, level: float, ax: Axes
) -> Figure:
    if observed is None or of in _PREDICTED:
        values = getattr(one, of)[0]
    else:
        values = observed if of == "observed" else one.median[0] - observed
    label = of.replace("_", " ").capitalize()
    if len(own.shape) > 1:
        style: dict[str, Any] = {"cmap": "magma" if of.endswith("std") else "viridis"}
        if of == "error":
            style = {"cmap": "RdBu_r", "norm": CenteredNorm()}
        elif observed is not None and not of.endswith("std"):  # One scale, to compare them by.
            both = np.r_[observed, one.median[0]]
            style |= {"vmin": np.nanmin(both), "vmax": np.nanmax(both)}
        return _draw_map(own, values, label, ax, **style)
    if of in ("median", "mean"):
        (places, low, _), (_, _, high) = (_envelope(end[0]) for end in one.interval(level))
        band = f"{100 * level:g}% interval"
        ax.fill_between(places, low, high, color=BLUE, alpha=0.25, lw=0, label=band)
    _line(ax, values, color=BLUE, label=label)
    if observed is not None and of in ("median", "mean"):
        _line(ax, observed, color=ORANGE, ls="--", label="Observed")
    return _finish_curve(own, one, ax)


def _envelope(values: FloatArray) -> tuple[Any, FloatArray, FloatArray]:
    """Return where each stretch of a long curve starts, and its least and greatest value."""
    starts = np.arange(0, len(values), -(-len(values) // _MOST_POINTS))
    return starts, np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)


def _line(ax: Axes, values: FloatArray, **style: Any) -> None:
    places, low, high = _envelope(values)
    if len(places) < len(values):  # Taking every so many values would lose a narrow peak.
        places, values = places.repeat(2), np.column_stack([low, high]).ravel()
    ax.plot(places, values, lw=1.1, **style)


def _finish_curve(own: Field, prediction: Prediction, ax: Axes) -> Figure:
    places = np.unique(np.linspace(0, len(own.columns) - 1, 4).round().astype(int))
    canvas.name_ticks(ax.xaxis, places, [prediction.outputs[j] for j in places], 10)
    return canvas.finish(ax, "Column", short(own.name), legend=True)


def _draw_map(own: Field, values: FloatArray, label: str, ax: Axes, **style: Any) -> Figure:
    image = ax.imshow(values.reshape(own.shape[0], -1), aspect="auto", **style)
    ax.figure.colorbar(image, ax=ax, pad=0.03)
    ax.set_title(**canvas.words(f"{label} of {short(own.name, 20)}", "label"), fontsize="medium")
    return canvas.finish(ax, "Column", "Row")
