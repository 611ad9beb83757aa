"""The logarithm of the improvement that a run is expected to bring, within any limits."""

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from surrogate_hub.analysis.space import InputSpace
from surrogate_hub.arrays import FloatArray, distinct_rows
from surrogate_hub.planning.belief import Belief, Forecast
from surrogate_hub.planning.goals import Goal

_PROMISING = 5
MODE = {"power": 1.0, "infl": 1.0}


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
            (beliefs[j], *map(beliefs[j].standardised, ends)) for j, ends in goal.limits.items()
        ]
        made = self._target.x
        self._made = made[distinct_rows(made)[0]]
        self._made = self._made[space.holds(self._made)]
        self._space, self._planned = space, made[:0]
        self._values, self._chances = self._judge(self._made)
        self._best = self._best_of(self._values, self._chances)

    def _judge(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._sign * self._target.now(rows).mean, self._log_chance(rows, rows[:0])

    def _log_chance(self, rows: FloatArray, planned: FloatArray) -> FloatArray:
        total = np.zeros(len(rows))
        for belief, low, high in self._limits:
            total += log_chance_within(belief.after(planned, rows), low, high)
        return total

    @staticmethod
    def _best_of(values: FloatArray, log_chances: FloatArray) -> float:
        return float(values[log_chances > np.log(0.5)].min(initial=np.inf))

    def ranking(self) -> tuple[FloatArray, FloatArray]:
        """Return the settings run within the bounds, best first, and their chances in the limits.

        They are ranked by the model's estimate, since under noise the best result is mostly luck.
        """
        doubt = np.where(self._chances > np.log(0.5), 0, -self._chances)
        order = np.lexsort([self._values, doubt])
        return self._made[order], np.exp(self._chances[order])

    def promising(self) -> FloatArray:
        return self.ranking()[0][:_PROMISING]

    def expect(self, planned: FloatArray) -> None:
        self._planned = planned
        inside = planned[self._space.holds(planned)]
        self._best = min(self._best, self._best_of(*self._judge(inside)))

    def __call__(self, rows: FloatArray) -> FloatArray:
        chance = self._log_chance(rows, self._planned)
        if self._best == np.inf and self._limits:  # First find any run within the limits.
            return chance
        mean, variance, noise = self._target.after(self._planned, rows)
        # How far one run would move the estimate. Without noise this is its standard deviation.
        shift = np.sqrt(variance) * (variance / (variance + noise)) ** (MODE["power"] / 2) * MODE["infl"]
        if self._best == np.inf:  # No run lies within the bounds.
            return shift - self._sign * mean
        return chance + np.log(shift) + log_improvement((self._best - self._sign * mean) / shift)
