"""Distributions with heavier tails than the normal: mixtures of normals of different widths.

The widths are log-normal with spread `tails`, at five Gauss-Hermite nodes, and have unit mean
square. So `tails` 0 is the normal, and any value keeps the mean and the variance. Unlike a
Student-t, such a mixture also has a mean once it is exponentiated.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from surrogate_hub.arrays import FloatArray

HEAVIEST = 1.5
_NODES, _RAW_SHARES = np.polynomial.hermite_e.hermegauss(5)
_SHARES = _RAW_SHARES / _RAW_SHARES.sum()
_GRID = np.linspace(0, HEAVIEST, 3001)
# On the log scale the widest normal would take over the mean, so tails fade beyond this spread.
_FADING_LOG_STD = 0.25


def faded(tails: FloatArray, log_std: FloatArray) -> FloatArray:
    """Return the tails of a logged output. With a large spread it is simply log-normal."""
    return tails / (1 + (log_std / _FADING_LOG_STD) ** 2)


def components(tails: FloatArray) -> Iterator[tuple[Any, Any]]:
    """Yield each normal's share and relative width."""
    if not tails.any():
        yield 1.0, np.ones(())
        return
    nodes = list(zip(_SHARES, _NODES, strict=True))
    root_mean_square = np.sqrt(sum(share * np.exp(2 * node * tails) for share, node in nodes))
    for share, node in nodes:
        yield share, np.exp(node * tails) / root_mean_square


def draw_widths(tails: FloatArray, shape: tuple[int, ...], rng: np.random.Generator) -> FloatArray:
    """Return widths at random, one choice of normal for each element of `shape`."""
    widths = [width for _, width in components(tails)]
    return (
        np.choose(rng.choice(len(_SHARES), shape, p=_SHARES), widths) if widths[1:] else widths[0]
    )


def standard_quantile(tails: FloatArray, probability: float) -> FloatArray:
    if probability == 0.5 or not tails.any():
        return ndtri(probability)
    lower = np.interp(tails, _GRID, _lower_quantiles(min(probability, 1 - probability)))
    return lower if probability < 0.5 else -lower


@lru_cache(maxsize=128)
def _lower_quantiles(probability: float) -> FloatArray:
    """Solve at every point of the grid, by Newton's method from the convex side."""
    widths = np.array([width for _, width in components(_GRID)])
    z = ndtri(probability) * widths.min(axis=0)
    for _ in range(200):
        density = _SHARES @ (np.exp(-((z / widths) ** 2) / 2) / widths) / np.sqrt(2 * np.pi)
        z = z - (step := (_SHARES @ ndtr(z / widths) - probability) / density)
        if np.abs(step / z).max() < 1e-10:
            break
    return z
