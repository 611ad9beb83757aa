"""Maps of an output over two inputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from surrogate_hub.analysis import effects, sampling
from surrogate_hub.arguments import require_result
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.plots import canvas
from surrogate_hub.plots.canvas import Key
from surrogate_hub.plots.response import At
from surrogate_hub.tables import read_outputs

_POINTS = 61
_QUANTITIES = ("mean", "median", "std", "latent_std", "noise_std", "error")


def map2d(
    model: Model,
    output: Key = None,
    inputs: Sequence[str | int] | None = None,
    *,
    of: str = "median",
    truth: Callable[[Any], Any] | None = None,
    at: At = None,
    bounds: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Map a part of the prediction, or its "error", over two inputs with the others held.

    Args:
        of: "mean", "median", "std", "latent_std", "noise_std", or "error": median less truth.
        truth: The true function. It takes rows as the model's x was: a data frame or an array.
    """
    require_result(model, Model, "fit")
    if of not in _QUANTITIES:
        raise SurrogateError(f"of must be one of {', '.join(_QUANTITIES)}, not {of!r}.")
    if (of == "error") != (truth is not None):
        raise SurrogateError("of='error' and truth, the true function, go together.")
    j, space = canvas.position(output, model.outputs, "output"), sampling.read_space(model, bounds)
    pair = [canvas.position(i, model.inputs, "input") for i in inputs or range(len(model.inputs))]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise SurrogateError("A map needs two different inputs: inputs=(across, up).")
    across, up = (effects.grid(space, i, _POINTS) for i in pair)
    rows = np.tile(effects.setting(model, space, at), (len(up) * len(across), 1))
    rows[:, pair] = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    values = getattr(model.only(j).predict_checked(rows), "median" if truth else of)
    style: dict[str, Any] = {"cmap": "viridis" if of in ("mean", "median") else "magma"}
    if truth is not None:
        values = values - _true_values(model, j, truth, rows)
        style = {"cmap": "RdBu_r", "norm": CenteredNorm()}
    ax = canvas.axes(ax, height=4)
    mesh = ax.pcolormesh(across, up, values.reshape(len(up), -1), rasterized=True, **style)
    label = f"{canvas.short(model.outputs[j])}, {of.replace('_', ' ')}"
    ax.figure.colorbar(mesh, ax=ax).set_label(label, **canvas.as_text(label))
    if len(model.inputs) == 2:
        runs = model.runs.of_output(j)[0][:, pair]
        canvas.scatter(ax, *runs.T, color="w", mec="k", mew=0.4, scalex=False, scaley=False)
    x_label = canvas.input_axis(ax.xaxis, model.schema, pair[0])
    return canvas.finish(ax, x_label, canvas.input_axis(ax.yaxis, model.schema, pair[1]))


def _true_values(model: Model, j: int, truth: Callable[[Any], Any], rows: FloatArray) -> FloatArray:
    import pandas as pd

    frame = pd.DataFrame(model.schema.decode(rows))
    answer = truth(frame if model.schema.is_named else frame.to_numpy())
    is_one = np.ndim(answer) == 1
    values = read_outputs(answer, None if is_one else model.outputs).values[:, 0 if is_one else j]
    if len(values) != len(rows):
        raise SurrogateError(f"truth returned {len(values)} values for {len(rows)} rows.")
    return values
