"""The probability that normal errors lie within limits."""

import numpy as np
from scipy.special import log_ndtr

from surrogate_hub.arrays import FloatArray

# Beyond this many standard deviations a truncated normal's moments lose their digits.
_FAR = 30.0


def log_chance_between(start: FloatArray, end: FloatArray) -> FloatArray:
    """Return log P(start < Z < end) for a standard normal Z."""
    # Mirrored into the lower tail, where the logarithms keep their digits.
    start, end = np.where(start > 0, [-end, -start], [start, end])
    upper = np.maximum(log_ndtr(end), -1e300)
    return upper + np.log1p(-np.exp(np.minimum(log_ndtr(start) - upper, -1e-15)))


def log_chance_of_all(ends: FloatArray, loadings: FloatArray) -> FloatArray:
    """Return the (m,) log probabilities that k standard normal errors all lie within their ends.

    Each limit is met in turn, and the shared factors are then taken to be normal again, with the
    moments that they have given that it is (Mendell and Elston, 1974).

    Args:
        ends: (k, 2, m).
        loadings: (k, m, factors). What they leave of each unit variance is that error's own.
    """
    _, rows, factors = loadings.shape
    if not factors:
        return log_chance_between(ends[:, 0], ends[:, 1]).sum(axis=0)
    total, mean = np.zeros(rows), np.zeros((rows, factors))
    covariance = np.tile(np.eye(factors), (rows, 1, 1))
    for own, loading in zip(ends, loadings, strict=True):
        cross = np.vecdot(covariance, loading[:, None])
        std = np.sqrt(1 + np.vecdot(loading, cross - loading))
        z = (own - np.vecdot(loading, mean)) / std
        total += log_chance_between(*z)
        z = (z - np.maximum(z[0] - _FAR, 0) - np.minimum(z[1] + _FAR, 0)).clip(-2 * _FAR, 2 * _FAR)
        densities = np.exp(-(z**2) / 2 - log_chance_between(*z)) / np.sqrt(2 * np.pi)
        moved = densities[0] - densities[1]
        removed = (moved**2 + z[1] * densities[1] - z[0] * densities[0]).clip(0, 1)
        cross /= std[:, None]
        mean += moved.clip(*z)[:, None] * cross
        covariance -= removed[:, None, None] * cross[:, :, None] * cross[:, None]
    return total
