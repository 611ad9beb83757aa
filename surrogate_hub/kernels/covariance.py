"""What the solver needs of a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.errors import BackendError
from surrogate_hub.kernels.expansion import Expansion, PairwiseExpansion
from surrogate_hub.kernels.pairs import Pairs


class Covariance(ABC):
    """The numerical side of a kernel, whose methods take its numbers as one flat array."""

    @property
    @abstractmethod
    def shift_invariant(self) -> bool:
        """Whether it depends only on the differences between rows."""

    @abstractmethod
    def values(self) -> FloatArray: ...

    @abstractmethod
    def amplitudes(self) -> list[int]:
        """Return which values together multiply the kernel; empty if none do."""

    @abstractmethod
    def pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        """Evaluate the kernel between the rows of a (n, d) and b (m, d)."""

    @abstractmethod
    def diagonal(self, values: FloatArray, a: FloatArray) -> FloatArray:
        """Return the (n,) prior variances k(a_i, a_i)."""

    def diagonal_gradient(self, values: FloatArray, a: FloatArray) -> FloatArray:
        """Return the (n, d) slopes of the prior variances."""
        slopes = np.zeros(a.shape)
        for rows in () if self.shift_invariant else spans(0, len(a), 32):
            own = self.pairs(values, a[rows], a[rows])
            slopes[rows] = 2 * own.input_gradient(np.eye(len(own.matrix)))
        return slopes

    def remembering(self, x: FloatArray) -> "Covariance":
        """Return the same kernel, perhaps quicker whenever it is given this very array."""
        return self

    def describe(self, x: FloatArray, sites: FloatArray) -> FloatArray:
        """Return the (m, n) covariances at its own values, in the NumPy that export can trace."""
        raise BackendError(
            f"The kernel {getattr(self, 'name', type(self).__name__)} is Python code, which cannot "
            "be exported. Compose it of the built-in kernels, or as a subclass of Radial."
        )

    def describe_diagonal(self, x: FloatArray) -> FloatArray:
        """Return the (m,) prior variances likewise."""
        return self.diagonal(self.values(), x)

    @property
    def family(self) -> Hashable:
        """Kernels of a class that agree in this can share an `expansion`, unless it is None."""
        return None

    def expansion(
        self, kernels: Sequence[Self], sites: FloatArray, weights: FloatArray
    ) -> Expansion:
        """Do the work of `expand` for the kernels of its family, of which it is the first."""
        return PairwiseExpansion(self.remembering(sites), self.values(), sites, weights[0])
