"""The logarithm of the improvement that a run is expected to bring, within any limits."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.belief import Belief, Forecast
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.ground import Ground
from surrogate_hub.space.inputs import InputSpace

_PROMISING = 5
# A fit to a few noisy runs is too sure of itself. Past this share of noise, its doubt is widened.
_NOISY_SHARE, _CAUTION = 1e-3, 1.5
# Noise that was learned, and is under this share, may be only misfit.
_MISFIT_SHARE = 1e-2
_RULED_OUT = 20.0  # In log probability. It keeps the nearest misses in order.


class Ranking(NamedTuple):
    """Settings, best first. One that is unlikely to keep to the limits has an infinite height."""

    rows: FloatArray
    heights: FloatArray
    chances: FloatArray


def log_improvement(z: FloatArray) -> FloatArray:
    """Return log E max(z + Z, 0) = log(phi(z) + z Phi(z)), without underflow.

    Ament et al. (2023), "Unexpected improvements to expected improvement", eq. 9.
    """
    above, below = np.maximum(z, -1), np.clip(-z, 1, 1e4)
    direct = np.log(np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi) + above * ndtr(above))
    ratio = np.log1p(-below * np.sqrt(np.pi / 2) * erfcx(below / np.sqrt(2)))
    return np.where(z > -1, direct, ratio - (z**2 + np.log(2 * np.pi)) / 2)


def log_chance_within(forecast: Forecast, low: float, high: float) -> FloatArray:
    """Return the log probability that the average response lies between two values."""
    start, end = ((each - forecast.mean) / np.sqrt(forecast.variance) for each in (low, high))
    # Mirrored into the lower tail, where the logarithms keep their digits.
    start, end = np.where(start > 0, [-end, -start], [start, end])
    upper = np.maximum(log_ndtr(end), -1e300)
    return upper + np.log1p(-np.exp(np.minimum(log_ndtr(start) - upper, -1e-15)))


class Improvement:
    """Scores runs for a goal that optimises. Values are signed so that lower is better."""

    def __init__(self, goal: Goal, beliefs: dict[int, Belief], space: InputSpace) -> None:
        self._target, self._sign = beliefs[goal.targets[0]], 1 if goal.name == "minimize" else -1
        self._limits = [
            (beliefs[j], beliefs[j].standardised(low), beliefs[j].standardised(high))
            for j, (low, high) in goal.limits.items()
        ]
        self._space, self._made = space, self._target.x[self._target.first]
        self._caution = _CAUTION if self._target.noise_share > _NOISY_SHARE else 1.0

    def _height(self, rows: FloatArray) -> FloatArray:
        return self._sign * self._target.mean(rows)

    def _log_chance(self, rows: FloatArray, planned: FloatArray) -> FloatArray:
        total = np.zeros(len(rows))
        for belief, low, high in self._limits:
            total += log_chance_within(belief.after(planned, rows), low, high)
        return total

    def _log_chance_of_made(self, rows: FloatArray) -> FloatArray:
        """Believe what a deterministic run gave, since a model blurs a limit that is just met."""
        total = np.zeros(len(rows))
        for belief, low, high in self._limits:
            chance = log_chance_within(belief.now(rows), low, high)
            if not belief.is_noisy and belief.noise_share < _MISFIT_SHARE:
                seen = belief.observed(rows)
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
        heights = np.where(is_likely, self._height(rows), np.inf)
        order = np.lexsort([-chances, heights])
        return Ranking(rows[order], heights[order], np.exp(chances[order]))

    def next_run(self, ground: Ground, rng: np.random.Generator) -> FloatArray | None:
        """Return the open row of most expected improvement."""
        planned = ground.planned
        rows, heights, _ = self.ranking(planned)
        best = heights.min(initial=np.inf)

        def log_gain(new: FloatArray) -> FloatArray:
            chance = self._log_chance(new, planned)
            if best == np.inf and self._limits:  # First find any run within the limits.
                return chance
            forecast = self._target.after(planned, new)
            height, shift = self._sign * forecast.mean, self._caution * forecast.shift
            if best == np.inf:  # No run lies within the bounds.
                return shift - height
            return chance + np.log(shift) + log_improvement((best - height) / shift)

        return ground.highest(log_gain, rows[:_PROMISING], rng)
