"""A kernel evaluated on every pair of rows of a (n, d) and b (m, d), with its derivatives.

Derivatives are with respect to the logarithm of each parameter. They are offered as
operators, so that no (n, m, parameters) array ever exists.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from surrogate_hub.arrays import FloatArray

# Near the cube root of the rounding error, where a central difference is most accurate.
STEP = 1e-5


def log_derivative(scaled: Callable[[float], FloatArray]) -> FloatArray:
    """Return df / d log t by a central difference, where scaled(factor) is f(factor t)."""
    return (scaled(np.exp(STEP)) - scaled(np.exp(-STEP))) / (2 * STEP)


class Derivative(Protocol):
    """The (n, m) matrices dK_p of one or more consecutive parameters."""

    def times(self, factor: FloatArray) -> "Derivative":
        """Multiply each matrix by `factor` (n, m), element by element."""

    def transposed(self) -> "Derivative": ...

    def apply(self, vector: FloatArray) -> FloatArray:
        """Return the (n, p) products dK_p @ vector."""

    def totals(self, weights: FloatArray) -> FloatArray:
        """Return the (p,) sums of weights * dK_p."""


class Pairs(NamedTuple):
    """The covariances, and how they move.

    Attributes:
        matrix: (n, m) covariances. The derivatives share it, so leave it unchanged.
        derivatives: Yields the derivatives in the order of the kernel's slots.
        input_gradient: Maps weights (n, m) to sum_j weights_ij dk(a_i, b_j) / da_i, (n, d).
    """

    matrix: FloatArray
    derivatives: Callable[[], Iterable[Derivative]]
    input_gradient: Callable[[FloatArray], FloatArray]


def summed(terms: Sequence[Pairs]) -> Pairs:
    matrix = terms[0].matrix + terms[1].matrix if len(terms) > 1 else terms[0].matrix
    for term in terms[2:]:
        matrix += term.matrix
    return Pairs(
        matrix,
        lambda: (derivative for term in terms for derivative in term.derivatives()),
        lambda weights: reduce(np.add, (term.input_gradient(weights) for term in terms)),
    )


class Dense(NamedTuple):
    """The derivative for one parameter, written out."""

    matrix: FloatArray

    def times(self, factor: FloatArray) -> "Dense":
        return Dense(self.matrix * factor)

    def transposed(self) -> "Dense":
        return Dense(self.matrix.T)

    def apply(self, vector: FloatArray) -> FloatArray:
        return self.matrix.dot(vector[:, None])

    def totals(self, weights: FloatArray) -> FloatArray:
        return np.array([np.vdot(self.matrix, weights)])


class SquaredOffsets(NamedTuple):
    """dK_p = slope * (a_p - b_p)^2 for each column p of the centred a and b.

    Expanding the square turns all columns into one matrix product.
    """

    slope: FloatArray
    a: FloatArray
    b: FloatArray

    def times(self, factor: FloatArray) -> "SquaredOffsets":
        return SquaredOffsets(self.slope * factor, self.a, self.b)

    def transposed(self) -> "SquaredOffsets":
        return SquaredOffsets(self.slope.T, self.b, self.a)

    def apply(self, vector: FloatArray) -> FloatArray:
        slope, a, b = self
        column = vector[:, None]
        weighted = b * column
        return a * (a * slope.dot(column) - 2 * slope.dot(weighted)) + slope.dot(weighted * b)

    def totals(self, weights: FloatArray) -> FloatArray:
        weighted, a, b = self.slope * weights, self.a, self.b
        ones = np.ones(max(weighted.shape))
        by_row, by_column = weighted.dot(ones[: len(b)]), ones[: len(a)].dot(weighted)
        return by_row.dot(a * a) + by_column.dot(b * b) - 2 * np.vecdot(a.T, weighted.dot(b).T)
