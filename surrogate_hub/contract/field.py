"""A positive function of the inputs, such as a noise variance."""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.kernels import Kernel

_CHUNK_ROWS = 4096


class NoiseField(NamedTuple):
    """log variance = offset + kernel(x, sites) @ weights, for a bound kernel."""

    kernel: Kernel
    sites: FloatArray
    weights: FloatArray
    offset: float

    def log_variance(self, x: FloatArray) -> FloatArray:
        """Return the (m,) logarithms of the noise variance."""
        values, logs = self.kernel.values(), np.full(len(x), float(self.offset))
        for rows in spans(0, len(x), _CHUNK_ROWS):
            logs[rows] += self.kernel.pairs(values, x[rows], self.sites).matrix @ self.weights
        return logs

    def describe(self, x: FloatArray) -> FloatArray:
        """Return `log_variance`, in the NumPy that export can trace."""
        return self.kernel.describe(x, self.sites) @ self.weights + self.offset

    def variance(self, x: FloatArray) -> FloatArray:
        """Return the (m,) noise variances."""
        return np.exp(self.log_variance(x))

    def gradient(self, x: FloatArray) -> FloatArray:
        """Return the (m, d) derivatives of the variance with respect to x."""
        pairs = self.kernel.pairs(self.kernel.values(), x, self.sites)
        return pairs.input_gradient(np.outer(self.variance(x), self.weights))
