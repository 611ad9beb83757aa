"""How well the posterior's inputs reproduce the measurements."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from surrogate_hub.analysis.inference.likelihood import Likelihood
from surrogate_hub.arrays import FloatArray


class Fit(NamedTuple):
    """The arrays have a value for each measured one.

    Attributes:
        chi_square: The least squared Mahalanobis distance among the points.
        p_value: The chance of a misfit this large, overall or in one value, were the model right.
        predicted, spread: The mean and standard deviation of the surrogate's median.
        misfit: The mean residual, in standard deviations of all the errors together.
        surrogate_share: What the surrogate has of those errors' variance, on average.
    """

    chi_square: float
    p_value: float
    predicted: FloatArray
    spread: FloatArray
    misfit: FloatArray
    surrogate_share: float


def fit_of(likelihood: Likelihood, unit: FloatArray) -> Fit:
    parts, count = likelihood.moments(unit), len(likelihood.cells)
    squares, variance = likelihood.distances(parts)[0], parts.variance + likelihood.errors**2
    misfits = (likelihood.cells.values - parts.centre) / np.sqrt(variance)
    overall, worst = chdtrc(count, squares), 2 * count * ndtr(-np.abs(misfits).max(axis=1))
    # A misfit may also hide in a surrogate's error that is far larger than usual.
    chances = np.array([overall, worst, ndtr(-likelihood.severity(unit))]).mean(axis=1)
    return Fit(
        float(squares.min()),
        float(min(2 * chances.min(), 1)),
        parts.centre.mean(axis=0),
        parts.centre.std(axis=0),
        misfits.mean(axis=0),
        float(np.mean((parts.stds[0] ** 2 + parts.stds[1] ** 2) / variance)),
    )
