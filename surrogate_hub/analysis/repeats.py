"""What repeated settings say: how much of an error is noise, and whether a test is a test."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from surrogate_hub.arrays import (
    FloatArray,
    IntArray,
    distinct_rows,
    nearly_distinct_rows,
    nonzero_ranges,
    root_mean_square,
)
from surrogate_hub.kernels import Parameter
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import PER_ROW
from surrogate_hub.model.prediction import Prediction

CONFIDENCE = 0.9
_LEAST_REPEATS = 10  # Of runs beyond the first at their setting, to measure the noise by.
_COARSEST_ROUNDING = 0.05  # As a share of an input's range.
_FALSE_DISCOVERY_RATE = 0.1


class LackOfFit(NamedTuple):
    """The R² of the average response, which the held-out runs give only through their noise.

    Attributes:
        least_r2: Its lower confidence bound.
        noise_share: Of the squared error.
    """

    r2: float
    least_r2: float
    noise_share: float


def lack_of_fit(
    model: Model, x: FloatArray, y: FloatArray, held_out: Prediction, is_test: bool
) -> LackOfFit | None:
    """Split the error of a model of one output, if replicates or the user vouch for the noise.

    The a runs at a setting, with errors of mean e and variance s², estimate its squared bias as
    e² - s² / a. A lone run takes s² from the stated noise, or else from the replicates.
    """
    if not (spread := float(root_mean_square(y - y.mean()))):
        return None
    errors, (first, setting) = (y - held_out.mean) / spread, distinct_rows(x)
    counts, means, variances = _by_setting(setting, errors)
    stated = model.recipe.options[0].noise
    if stated == PER_ROW or (isinstance(stated, Parameter) and stated.fixed):
        noise, freedom = (held_out.noise_std[first] / spread) ** 2, np.inf
    else:
        known = model.runs.of_output(0)[:2]
        if is_test:
            known = np.vstack([known[0], x]), np.r_[known[1], y]
        if (measured := _pure_error(model, *known, x[first], spread)) is None:
            return None
        noise, freedom = measured
    weights, is_lone = counts / len(y), counts == 1
    biases = means**2 - np.where(is_lone, noise, variances) / counts
    # Chance often takes the estimate below zero, which shows no more than zero would.
    bias, squared_error, of_mean = (
        max(float(weights @ biases), 0.0),
        np.mean(errors**2),
        noise / counts,
    )
    variance = weights**2 @ (
        2 * of_mean**2 * counts / np.maximum(counts - 1, 1) + 4 * bias * of_mean
    )
    variance += 2 * (weights @ (noise * is_lone)) ** 2 / freedom
    most = bias + ndtri(CONFIDENCE) * np.sqrt(variance)
    # Within that bound, the model is not credited with less error than it owns to.
    bias = np.clip(np.mean((held_out.latent_std / spread) ** 2), bias, most)
    scatter = max(squared_error - bias, 0)
    if not 0 < scatter < 1:
        return None
    r2, least_r2 = (1 - min(each / (1 - scatter), squared_error) for each in (bias, most))
    return LackOfFit(float(r2), float(least_r2), float(scatter / squared_error))


def _by_setting(setting: IntArray, values: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each setting's number of runs, mean and sample variance."""
    counts = np.bincount(setting)
    means = np.bincount(setting, values) / counts
    squares = np.bincount(setting, (values - means[setting]) ** 2)
    return counts, means, squares / np.maximum(counts - 1, 1)


def _pure_error(
    model: Model, x: FloatArray, y: FloatArray, rows: FloatArray, unit: float
) -> tuple[FloatArray, float] | None:
    """Return the noise variances at some rows, and their degrees of freedom.

    The model gives their shape. Only replicates give their size, since learned noise holds misfit.
    """
    first, setting = distinct_rows(x)
    if np.count_nonzero(y != y[first][setting]) < _LEAST_REPEATS:
        return None
    counts, _, variances = _by_setting(setting, y / unit)
    repeated = counts > 1
    shape = (model.predict_checked(np.vstack([rows, x[first[repeated]]])).noise_std / unit) ** 2
    shape, freedom = shape + np.finfo(float).tiny ** 0.5, counts[repeated] - 1
    size = freedom @ variances[repeated] / (freedom @ shape[len(rows) :])
    return size * shape[: len(rows)], float(freedom.sum())


def repeats_agree(x: FloatArray, y: FloatArray) -> bool:
    """Say whether some settings were run again, and always gave the same result."""
    first, setting = distinct_rows(x)
    return len(first) < len(x) and bool((y == y[first][setting]).all())


def count_seen(trained: FloatArray, tested: FloatArray) -> int:
    """Count the test rows that repeat a training setting, to within rounding.

    Such a row is far nearer one setting than the next. By chance the ratio of the two distances
    is below t with probability 2 t at most, which the Benjamini-Hochberg rule allows for.
    """
    from scipy.spatial import KDTree

    ranges = nonzero_ranges(np.vstack([trained, tested]))
    tree, tested = KDTree(trained[nearly_distinct_rows(trained)[0]] / ranges), tested / ranges
    is_near = np.isfinite(tree.query(tested, p=np.inf, distance_upper_bound=_COARSEST_ROUNDING)[0])
    nearest, second = tree.query(tested[is_near], 2, p=np.inf)[0].T
    ratios, shares = np.sort(nearest / second), np.arange(1, len(nearest) + 1) / len(tested)
    is_rare = 2 * ratios <= _FALSE_DISCOVERY_RATE * shares
    is_rare |= (shares > 0.5) & (ratios < 0.1)  # Most rows, coarsely rounded.
    return int(np.flatnonzero(is_rare).max(initial=-1) + 1)
