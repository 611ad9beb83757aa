"""How an output follows one input: along a slice, or averaged over the others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.analysis import sampling
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.seeds import stream
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Choice, Distribution
from surrogate_hub.space.sequences import unit_points

_MAIN_EFFECT_POINTS, _BACKGROUND_ROWS, _DRAWS = 17, 64, 200


class Effect(NamedTuple):
    """An output along one input's `values`, with (lower, upper) bands.

    Attributes:
        latent: For lack of data; None if the backend cannot give it.
        new_run: With the noise too; None for an average.
    """

    values: FloatArray
    centre: FloatArray
    latent: tuple[FloatArray, FloatArray] | None
    new_run: tuple[FloatArray, FloatArray] | None


def grid(space: InputSpace, i: int, count: int) -> FloatArray:
    """Return up to `count` rising values across one input, or all its choices."""
    if isinstance(marginal := space.marginals[i], Choice):
        return np.array(marginal.values, float)
    if isinstance(marginal, Distribution):
        return np.unique(marginal.at(np.linspace(0.01, 0.99, count)))
    return np.unique(marginal.at(np.linspace(0, 1, count)))


def setting(model: Model, space: InputSpace, at: Mapping[Any, Any] | None = None) -> FloatArray:
    """Return one row: the middle of the space, but for the values that `at` gives by name."""
    row = space.at(np.full((1, len(model.inputs)), 0.5))[0]
    given = sampling.read_space(model, at)
    for i, (name, marginal) in enumerate(zip(model.inputs, given.marginals, strict=True)):
        if name not in given.assumed:
            if not isinstance(marginal, Choice) or len(marginal.values) > 1:
                raise SurrogateError(f"at needs one value of {name!r}, not {marginal}.")
            row[i] = marginal.values[0]
    return row


def along(row: FloatArray, i: int, values: FloatArray) -> FloatArray:
    rows = np.tile(row, (len(values), 1))
    rows[:, i] = values
    return rows


def slice_through(
    model: Model, j: int, i: int, row: FloatArray, values: FloatArray, level: float
) -> Effect:
    """Vary input i alone, from the setting `row`."""
    prediction = model.only(j).predict_checked(along(row, i, values))
    return Effect(
        values, prediction.median, prediction.latent_interval(level), prediction.interval(level)
    )


def main_effect(model: Model, j: int, i: int, space: InputSpace) -> Effect:
    """Average the median over the other inputs. The band comes from whole posterior functions."""
    values, rng = grid(space, i, _MAIN_EFFECT_POINTS), stream(model.seed, j, i)
    others = space.at(unit_points(_BACKGROUND_ROWS, len(model.inputs), rng))
    rows = np.concatenate([along(row, i, values) for row in others])

    def averaged(response: FloatArray) -> FloatArray:
        return response.reshape(-1, len(others), len(values)).mean(axis=1)

    band = None
    if sampling.can_draw(model):
        drawn = averaged(sampling.functions(model, j, rows, _DRAWS, rng))
        band = np.quantile(drawn, 0.025, axis=0), np.quantile(drawn, 0.975, axis=0)
    return Effect(values, averaged(sampling.medians(model, j, rows))[0], band, None)
