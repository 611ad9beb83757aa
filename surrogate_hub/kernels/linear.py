"""The kernel of a linear function through the origin."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels.base import Leaf
from surrogate_hub.kernels.pairs import Dense, Pairs
from surrogate_hub.kernels.parameter import Kind, Scalar


@dataclass(frozen=True, repr=False)
class Linear(Leaf):
    """k = variance a . b. For a variance per input, add one Linear on each."""

    variance: Scalar = None

    KINDS: ClassVar = {"variance": Kind.SLOPE_VARIANCE}
    shift_invariant = False

    def _pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        scaled = values[0] * b
        matrix = a @ scaled.T
        return Pairs(matrix, lambda: [Dense(matrix)], lambda weights: weights @ scaled)

    def diagonal(self, values: FloatArray, a: FloatArray) -> FloatArray:
        own = a.take(self.inputs, axis=1)
        return values[0] * np.vecdot(own, own)

    def describe(self, x: FloatArray, sites: FloatArray) -> FloatArray:
        return x[:, self.inputs] @ (self.values()[0] * sites[:, self.inputs].T)
