"""Outputs with a floor or a ceiling, or only two values, as transforms of a latent function."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.export.formulas import lookup
from surrogate_hub.model.predictive import HEAVIEST, Predictive, components
from surrogate_hub.model.transforms import Transform

# Standardised nodes for the trapezoidal rule, which crowd where a heavy-tailed density peaks.
_STEPS = np.linspace(-7.6, 7.6, 153)
_NODES, _SPACING = 0.02 * np.sinh(_STEPS), np.cosh(_STEPS)
_TAILS_STEP = 0.001


@cache
def _node_weights() -> FloatArray:
    """Return each node's probability, at every step from no tails to the heaviest."""
    parts = components(np.linspace(0, HEAVIEST, round(HEAVIEST / _TAILS_STEP) + 1))
    nodes = _NODES[:, None]
    weights = _SPACING[:, None] * sum(s * np.exp(-((nodes / w) ** 2) / 2) / w for s, w in parts)
    return weights / weights.sum(axis=0)


@dataclass(frozen=True)
class Censored(Transform):
    """y is the `inner` transform's value, clipped to `low` and `high` (a Tobit model).

    Attributes:
        is_crossed: Whether a run on a bound says only that the latent function lies beyond it.
    """

    inner: Transform
    low: float = -np.inf
    high: float = np.inf
    is_crossed: bool = True

    @property
    def is_logarithmic(self) -> bool:
        return self.inner.is_logarithmic

    def forward(self, y: FloatArray) -> FloatArray:
        z = self.inner.forward(y)
        return np.where(y < self.low, -np.inf, np.where(y > self.high, np.inf, z))

    def inverse(self, z: FloatArray) -> FloatArray:
        return np.clip(self.inner.inverse(z), self.low, self.high)

    def inverse_slope(self, z: FloatArray) -> FloatArray:
        y = self.inner.inverse(z)
        return np.where((self.low < y) & (y < self.high), self.inner.inverse_slope(z), 0.0)

    def log_jacobian(self, y: FloatArray) -> FloatArray:
        return self.inner.log_jacobian(y)

    def shaped(self, p: Predictive) -> Predictive:
        return self.inner.shaped(p)

    def _nodes(self, p: Predictive) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield rising values of y, each with its probability."""
        spread, place = p.spread, np.rint(p.tails / _TAILS_STEP)
        for node, by_tails in zip(_NODES, _node_weights(), strict=True):
            if ((weight := lookup(by_tails, place)) > 1e-12).any():
                yield self.inverse(p.location + node * spread), weight

    def mean(self, p: Predictive) -> FloatArray:
        median = self.inverse(p.location)
        return median + sum(weight * (y - median) for y, weight in self._nodes(p))

    def std(self, p: Predictive, spread: FloatArray) -> FloatArray:
        mean, total = self.mean(p), np.zeros(p.location.shape)
        for y, weight in self._nodes(p):
            total = np.hypot(total, np.sqrt(weight) * (y - mean))
        return total * _share(p, spread)

    def crps(self, p: Predictive, y: FloatArray) -> FloatArray:
        below, total = np.zeros((2, *p.location.shape))
        for value, weight in self._nodes(p):
            total += 2 * weight * (value - y) * ((value > y) - below - weight / 2)
            below += weight
        return np.maximum(total, 0)

    def log_density(self, p: Predictive, y: FloatArray) -> FloatArray:
        """At a bound this is the log of the probability."""
        below = self.inner.cdf(p, y)
        with np.errstate(divide="ignore"):
            at_bound = np.log(np.where(y == self.low, below, 1 - below))
        return np.where((y == self.low) | (y == self.high), at_bound, super().log_density(p, y))

    def cdf(self, p: Predictive, y: FloatArray) -> FloatArray:
        return np.where(y >= self.high, 1.0, super().cdf(p, y))


@dataclass(frozen=True)
class Binary(Transform):
    """y is `low` or `high`, whichever the latent function is nearer."""

    low: float
    high: float

    def forward(self, y: FloatArray) -> FloatArray:
        return y

    @property
    def is_two_valued(self) -> bool:
        return True

    @property
    def _middle(self) -> float:
        return (self.low + self.high) / 2

    def inverse(self, z: FloatArray) -> FloatArray:
        return np.where(z > self._middle, self.high, self.low)

    def inverse_slope(self, z: FloatArray) -> FloatArray:
        return np.zeros(z.shape)

    def log_jacobian(self, y: FloatArray) -> FloatArray:
        return np.zeros(y.shape)

    def _chance_of_low(self, p: Predictive) -> FloatArray:
        return p.cdf(np.array(self._middle)).clip(0, 1)

    def mean(self, p: Predictive) -> FloatArray:
        return self.high - (self.high - self.low) * self._chance_of_low(p)

    def std(self, p: Predictive, spread: FloatArray) -> FloatArray:
        chance = self._chance_of_low(p)
        return (self.high - self.low) * np.sqrt(chance * (1 - chance)) * _share(p, spread)

    def cdf(self, p: Predictive, y: FloatArray) -> FloatArray:
        return np.where(y >= self.high, 1.0, np.where(y >= self.low, self._chance_of_low(p), 0.0))

    def crps(self, p: Predictive, y: FloatArray) -> FloatArray:
        chance, gap = self._chance_of_low(p), self.high - self.low
        distance = chance * np.abs(y - self.low) + (1 - chance) * np.abs(y - self.high)
        return distance - gap * chance * (1 - chance)

    def log_density(self, p: Predictive, y: FloatArray) -> FloatArray:
        """This is the log of the probability."""
        chance = self._chance_of_low(p)
        with np.errstate(divide="ignore"):
            return np.log(chance * (y == self.low) + (1 - chance) * (y == self.high))


def _share(p: Predictive, spread: FloatArray) -> FloatArray:
    return spread / (p.spread + np.finfo(float).tiny)
