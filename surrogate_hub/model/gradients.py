"""The chain rule, from the slopes of the modelled mean and variances to those of a Prediction."""

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Moments
from surrogate_hub.model.prediction import Prediction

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
