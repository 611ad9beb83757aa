"""Kernels that are a product of one factor per input."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels.base import Leaf
from surrogate_hub.kernels.pairs import Dense, Derivative, Pairs
from surrogate_hub.kernels.parameter import Kind, Scalar, Setting


def _by_parameter(
    matrix: FloatArray, log_slopes: Iterable[FloatArray], shared: bool
) -> Iterator[Derivative]:
    """Turn each input's d log k / d log parameter into derivatives, summed if `shared`."""
    for log_slope in [sum(log_slopes, np.zeros(1))] if shared else log_slopes:
        yield Dense(matrix * log_slope)


@dataclass(frozen=True, repr=False)
class Periodic(Leaf):
    """k = variance exp(-2 sum_j sin^2(pi (a_j - b_j) / period_j) / lengthscale_j^2).

    The lengthscale has no units. `isotropic` shares one lengthscale and one period.
    """

    lengthscale: Setting = None
    period: Setting = None
    variance: Scalar = None
    isotropic: bool = field(default=False, kw_only=True)

    KINDS: ClassVar = {"lengthscale": Kind.WIDTH, "period": Kind.PERIOD, "variance": Kind.VARIANCE}

    def _pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        inputs = range(a.shape[1])
        lengthscale, period = np.broadcast_to(values[:-1].reshape(2, -1), (2, len(inputs)))
        a, b = np.pi * (a - b[0]) / period, np.pi * (b - b[0]) / period

        def sine(j: int, multiple: int) -> FloatArray:
            # The difference formula needs n + m sines in place of n m.
            u, v = multiple * a[:, j], multiple * b[:, j]
            return np.array([np.sin(u), -np.cos(u)]).T @ np.array([np.cos(v), np.sin(v)])

        def exponent(j: int) -> FloatArray:
            return sine(j, 1) ** 2 * (-2 / lengthscale[j] ** 2)

        def exponent_slope(j: int) -> FloatArray:
            return sine(j, 2) * (-2 / lengthscale[j] ** 2)

        matrix = values[-1] * np.exp(sum(map(exponent, inputs)))

        def derivatives() -> Iterator[Derivative]:
            by_period = (exponent_slope(j) * (b[:, j] - a[:, j, None]) for j in inputs)
            yield from _by_parameter(matrix, (-2 * exponent(j) for j in inputs), self.isotropic)
            yield from _by_parameter(matrix, by_period, self.isotropic)
            yield Dense(matrix)

        def input_gradient(weights: FloatArray) -> FloatArray:
            pull = weights * matrix
            by_angle = np.column_stack([np.vecdot(pull, exponent_slope(j)) for j in inputs])
            return by_angle * np.pi / period

        return Pairs(matrix, derivatives, input_gradient)

    def describe(self, x: FloatArray, sites: FloatArray) -> FloatArray:
        values = self.values()
        widths, periods = np.broadcast_to(values[:-1].reshape(2, -1), (2, len(self.inputs)))
        exponent = sum(
            np.sin((x[:, [j]] - sites[:, j]) * (np.pi / period)) ** 2 * (-2 / width**2)
            for j, width, period in zip(self.inputs, widths, periods, strict=True)
        )
        return values[-1] * np.exp(exponent)


@dataclass(frozen=True, repr=False)
class ProductMatern(Leaf):
    """k = variance prod_j P(s_j) exp(-s_j), where s_j = sqrt(2 nu) |a_j - b_j| / lengthscale_j."""

    lengthscale: Setting = None
    variance: Scalar = None
    isotropic: bool = field(default=False, kw_only=True)

    KINDS: ClassVar = {"lengthscale": Kind.LENGTH, "variance": Kind.VARIANCE}
    _RATE: ClassVar[float]
    _QUADRATIC: ClassVar[float]  # P(s) = 1 + s + _QUADRATIC s^2

    def _pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        rate, c = self._RATE / values[:-1], self._QUADRATIC
        a, b = (a - b[0]) * rate, (b - b[0]) * rate

        def offsets() -> Iterator[FloatArray]:
            return map(np.subtract.outer, a.T, b.T)

        def polynomial(s: FloatArray) -> FloatArray:
            return 1 + s * (1 + c * s)

        def pull(offset: FloatArray) -> FloatArray:
            """Return -d log k / d offset."""
            s = np.abs(offset)
            return offset * (1 - 2 * c + c * s) / polynomial(s)

        # k = v prod_j P(s_j) exp(-sum_j s_j)
        matrix = np.full((len(a), len(b)), values[-1])
        # One exponential serves a group of inputs, small enough that its product stays finite.
        total = np.zeros(matrix.shape)
        for j, s in enumerate(map(np.abs, offsets()), start=1):
            matrix *= polynomial(s)
            total -= s
            if j % 10 == 0 or j == a.shape[1]:
                matrix *= np.exp(total)
                total[:] = 0

        def derivatives() -> Iterator[Derivative]:
            yield from _by_parameter(matrix, (o * pull(o) for o in offsets()), self.isotropic)
            yield Dense(matrix)

        def input_gradient(weights: FloatArray) -> FloatArray:
            weighted = weights * matrix
            return -rate * np.column_stack([np.vecdot(weighted, pull(o)) for o in offsets()])

        return Pairs(matrix, derivatives, input_gradient)

    def describe(self, x: FloatArray, sites: FloatArray) -> FloatArray:
        *lengthscales, matrix = self.values()
        for j, length in zip(self.inputs, np.resize(lengthscales, len(self.inputs)), strict=True):
            s = np.abs(x[:, [j]] - sites[:, j]) * (self._RATE / length)
            matrix = matrix * ((1 + s * (1 + self._QUADRATIC * s)) * np.exp(-s))
        return matrix


class ProductMatern32(ProductMatern):
    """k = variance prod_j (1 + s_j) exp(-s_j), where s_j = sqrt(3) |a_j - b_j| / lengthscale_j."""

    _RATE, _QUADRATIC = 3**0.5, 0.0


class ProductMatern52(ProductMatern):
    """k = variance prod_j (1 + s_j + s_j^2 / 3) exp(-s_j), s_j = sqrt(5) |a_j - b_j| / l_j."""

    _RATE, _QUADRATIC = 5**0.5, 1 / 3
