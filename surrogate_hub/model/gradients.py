"""The chain rule, from the slopes of the modelled mean and variances to those of what follows."""

from collections.abc import Callable

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Moments
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.predictive import Predictive

# A transform's moments are closed forms, which a central difference gives to about nine digits.
_STEP = 1e-4


def chained(prediction: Prediction, of: str, slopes: Moments, scales: FloatArray) -> FloatArray:
    """Return the (m, inputs, outputs) slopes of one attribute of a prediction.

    Args:
        scales: (outputs,) how far each output varies on the modelled scale.
    """
    at, total = prediction.modelled, np.zeros(slopes.mean.shape)

    def difference(part: str, up: FloatArray, down: FloatArray) -> FloatArray:
        ends = (prediction.with_modelled(at._replace(**{part: each})) for each in (up, down))
        return np.subtract(*(getattr(end, of) for end in ends)).reshape(up.shape)

    up, down = at.location + _STEP / 10 * scales, at.location - _STEP / 10 * scales
    steps = [(difference("location", up, down), up - down)]
    for part in ("latent_std", "noise_std"):
        std = getattr(at, part)
        moved = difference(part, std * np.sqrt(1 + _STEP), std * np.sqrt(1 - _STEP))
        steps.append((moved, 2 * _STEP * std**2))
    for (moved, step), slope in zip(steps, slopes, strict=True):
        partial = np.divide(moved, step, np.zeros(step.shape), where=step > 0)[:, None]
        total += partial * slope
    return total


def differenced(
    function: Callable[[FloatArray], FloatArray],
    at: FloatArray,
    slopes: FloatArray,
    ranges: FloatArray,
) -> FloatArray:
    """Chain the (..., m, inputs, q) slopes of `at` (..., m, q) through a cheap, smooth function.

    Args:
        ranges: (inputs,) how far each varies. A category's slopes are NaN, and stay so.
    """
    found = []
    for i, step in enumerate(_STEP / 100 * ranges):
        move = step * slopes[..., i, :]
        step = np.nan if np.isnan(move).any() else step
        found.append(
            (function(at + np.nan_to_num(move)) - function(at - np.nan_to_num(move))) / (2 * step)
        )
    return np.stack(found, axis=-2)


def through(
    function: Callable[[Predictive], Predictive],
    at: Predictive,
    slopes: FloatArray,
    ranges: FloatArray,
) -> Moments:
    """Do the same for the (3, m, inputs, q) slopes of a prediction's mean and variances."""

    def moments(of: Predictive) -> FloatArray:
        return np.array([of.location, of.latent_std**2, of.noise_std**2])

    def moved(own: FloatArray) -> FloatArray:
        return moments(function(Predictive(own[0], *np.abs(own[1:]) ** 0.5)))

    return Moments(*differenced(moved, moments(at), slopes, ranges))
