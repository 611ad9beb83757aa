"""Normal priors on a search's point, for parameters that the runs alone would overfit."""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import SearchSpace
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.newton import minimise

_LEAST_GAIN = 0.3


class Prior(NamedTuple):
    """Independent in each coordinate. A precision of zero leaves one free."""

    mean: FloatArray
    precision: FloatArray

    @classmethod
    def dimension_scaled(cls, space: SearchSpace) -> "Prior":
        """Return a prior for a per-input kernel of fixed variance, then any free noise.

        Lengthscales grow with the root of the number of inputs, so that the function's complexity
        does not (Hvarfner, Hellsten and Nardi, 2024).
        """
        inputs, count = len(space.slots) - 2, len(space.lower)
        sizes = np.r_[0.25 * np.sqrt(inputs) * space.sizes[:inputs], 0.01 * space.signal]
        return cls(np.log(sizes[:count]), np.r_[np.full(inputs, 1 / 3), 1 / 3][:count])

    def descend(self, likelihood: Likelihood, point: FloatArray, steps: int) -> FloatArray:
        """Move towards the most probable point."""
        space = likelihood.space
        return minimise(
            lambda at: likelihood(at).with_prior(*self),
            point.clip(space.lower, space.upper),
            space.lower,
            space.upper,
            tolerance=lambda _: _LEAST_GAIN,
            max_steps=steps,
        ).point
