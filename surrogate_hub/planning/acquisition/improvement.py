"""Log expected improvement, times the probability of keeping to any limits."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.fantasy import FantasyPosterior, Normals
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.search import Criterion
from surrogate_hub.space.inputs import InputSpace

# A fit to a few noisy runs is too sure of itself. Past this share of noise, its doubt is widened.
_NOISY_SHARE, _STD_INFLATION = 1e-3, 1.5
# Learned noise under this share may be only the nugget of a deterministic simulator.
_NUGGET_SHARE = 1e-2
_RULED_OUT = 20.0  # In log probability. It keeps the nearest misses in order.


class Ranking(NamedTuple):
    """Settings, best first. One that is unlikely to keep to the limits has an infinite loss."""

    rows: FloatArray
    losses: FloatArray
    chances: FloatArray


def log_improvement(z: FloatArray) -> FloatArray:
    """Return log E max(z + Z, 0) = log(phi(z) + z Phi(z)), without underflow.

    Ament et al. (2023), "Unexpected improvements to expected improvement", eq. 9.
    """
    above, below = np.maximum(z, -1), np.clip(-z, 1, 1e4)
    direct = np.log(np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi) + above * ndtr(above))
    ratio = np.log1p(-below * np.sqrt(np.pi / 2) * erfcx(below / np.sqrt(2)))
    return np.where(z > -1, direct, ratio - (z**2 + np.log(2 * np.pi)) / 2)


def log_chance_within(predicted: Normals, low: float, high: float) -> FloatArray:
    """Return the log probability that the average response lies between two values."""
    start, end = ((each - predicted.mean) / np.sqrt(predicted.variance) for each in (low, high))
    # Mirrored into the lower tail, where the logarithms keep their digits.
    start, end = np.where(start > 0, [-end, -start], [start, end])
    upper = np.maximum(log_ndtr(end), -1e300)
    return upper + np.log1p(-np.exp(np.minimum(log_ndtr(start) - upper, -1e-15)))


class ExpectedImprovement:
    """For a goal that optimises. The loss is the target, signed so that lower is better."""

    def __init__(
        self, goal: Goal, posteriors: dict[int, FantasyPosterior], space: InputSpace
    ) -> None:
        self._target, self._sign = posteriors[goal.targets[0]], goal.signs[0]
        self._limits = [
            (
                posteriors[j],
                posteriors[j].standardised(low, -np.inf),
                posteriors[j].standardised(high, np.inf),
            )
            for j, (low, high) in goal.limits.items()
        ]
        self._space, self._made = space, self._target.x[self._target.first]
        self._inflation = _STD_INFLATION if self._target.noise_share > _NOISY_SHARE else 1.0

    def _log_chance(self, rows: FloatArray, planned: FloatArray) -> FloatArray:
        total = np.zeros(len(rows))
        for posterior, low, high in self._limits:
            total += log_chance_within(posterior.after(planned, rows), low, high)
        return total

    def _log_chance_of_made(self, rows: FloatArray) -> FloatArray:
        """Believe what a deterministic run gave, since a model blurs a limit that is just met."""
        total = np.zeros(len(rows))
        for posterior, low, high in self._limits:
            chance = log_chance_within(posterior.now(rows), low, high)
            if not posterior.is_noisy and posterior.noise_share < _NUGGET_SHARE:
                seen = posterior.observed(rows)
                chance[(low <= seen) & (seen <= high)] = 0
                chance[(seen < low) | (seen > high)] -= _RULED_OUT
            total += chance
        return total

    def ranking(self, planned: FloatArray) -> Ranking:
        """Rank the settings within the bounds that were run, or are planned.

        They go by the model's estimate, since under noise the best result is partly luck.
        """
        rows = np.vstack([self._made, planned])
        rows = rows[self._space.holds(rows)]
        chances = self._log_chance_of_made(rows)
        is_likely = chances > np.log(0.5)
        losses = np.where(is_likely, self._sign * self._target.mean(rows), np.inf)
        order = np.lexsort([-chances, losses])
        return Ranking(rows[order], losses[order], np.exp(chances[order]))

    def given(self, planned: FloatArray) -> Criterion:
        ranked, losses, _ = self.ranking(planned)
        incumbent = losses.min(initial=np.inf)

        def log_value(rows: FloatArray) -> FloatArray:
            chance = self._log_chance(rows, planned)
            if incumbent == np.inf and self._limits:  # First find any run within the limits.
                return chance
            predicted = self._target.after(planned, rows)
            loss, std = self._sign * predicted.mean, self._inflation * predicted.update_std
            if incumbent == np.inf:  # No run lies within the bounds.
                return std - loss
            return chance + np.log(std) + log_improvement((incumbent - loss) / std)

        return Criterion(log_value, ranked)
