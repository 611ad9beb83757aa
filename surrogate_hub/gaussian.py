"""Draws from a multivariate normal distribution whose covariance may be singular."""

import numpy as np
from scipy.linalg import lapack

from surrogate_hub.arrays import FloatArray
from surrogate_hub.memory import require_memory
from surrogate_hub.threads import serial_blas


def require_joint_memory(points: int) -> None:
    """Refuse a joint distribution over more points than memory holds."""
    require_memory(
        4 * 8 * points**2, f"A joint distribution over {points:,} points", "Use fewer points."
    )


def draw_centred(covariance: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
    """Return (count, m) draws of N(0, covariance).

    A pivoted Cholesky factor stops at the numerical rank, so no jitter roughens the draws.
    """
    with serial_blas():
        factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=1)
        draws = np.empty((count, len(covariance)))
        draws[:, pivots - 1] = rng.standard_normal((count, rank)) @ np.tril(factor[:, :rank]).T
    return draws
