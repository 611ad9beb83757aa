"""Log expected improvement, times the probability of keeping to any limits."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import erfcx, ndtr

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.acquisition.optimising import Optimising
from surrogate_hub.planning.acquisition.valleys import Valleys, find_valleys
from surrogate_hub.planning.search import Criterion

# What a gain within a valley counts for, relative to one within the next deeper.
_SHALLOWER = 0.8
# The shares of the doubt that count inside the valleys and outside them. With all of it, a valley
# is never finished.
_DOUBT_INSIDE, _DOUBT_OUTSIDE = 0.5, 0.3
# In turn, runs go by valley (None), or by the best run alone with this share of the doubt.
_TURNS = (1.0, None, None, None, 0.1, None, None, None)
# A valley fades once the model puts it this many standard deviations above the best run.
_RULED_OUT = 20.0
_RIVALS = 8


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


class ExpectedImprovement(Optimising):
    """For one objective. The loss is the target, standardised and signed so that lower is better.

    On the best run alone, it would refine one valley for ever. So an improvement on another
    valley's best run counts too, and prevails once the first is finished.
    """

    def ranking(self, planned: FloatArray) -> Ranking:
        """Rank the settings within the space that were run, or are planned.

        They go by the model's estimate, since under noise the best result is partly luck.
        """
        rows, chances, is_likely = self._contenders(planned)
        losses = np.where(is_likely, self.signs[0] * self.targets[0].mean(rows), np.inf)
        order = np.lexsort([-chances, losses])
        return Ranking(rows[order], losses[order], np.exp(chances[order]))

    def given(self, planned: FloatArray) -> Criterion:
        starts, losses, _ = self.ranking(planned)
        target, sign = self.targets[0], self.signs[0]
        ranked, losses = starts[np.isfinite(losses)], losses[np.isfinite(losses)]
        if not len(ranked) and self._limits:  # First find any run within the limits.
            return Criterion(lambda rows: self._limits.log_chance(rows, planned), starts)
        if not len(ranked):  # No run lies within the bounds.
            gain = partial(self._optimism, planned)
        elif self._is_noisy[0]:
            gain = partial(self._log_knowledge, planned, ranked[:_RIVALS], losses[:_RIVALS])
        elif doubt := _TURNS[(len(target.x) + len(planned)) % len(_TURNS)]:
            gain = partial(self._log_gain, planned, losses[0], doubt)
        else:
            valleys = find_valleys(ranked, losses, target, sign, self._space)
            gain = partial(self._log_gain_by_valley, planned, valleys)
            starts = np.vstack([valleys.rows, starts])
        return Criterion(lambda rows: gain(rows) + self._limits.log_chance(rows, planned), starts)

    def _predict(self, planned: FloatArray, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        predicted = self.targets[0].after(planned, rows)
        return self.signs[0] * predicted.mean, self._inflations[0] * predicted.update_std

    def _optimism(self, planned: FloatArray, rows: FloatArray) -> FloatArray:
        loss, std = self._predict(planned, rows)
        return std - loss

    def _log_gain(
        self, planned: FloatArray, incumbent: float, doubt: float, rows: FloatArray
    ) -> FloatArray:
        loss, std = self._predict(planned, rows)
        return np.log(std) + log_improvement((incumbent - loss) / (doubt * std))

    def _log_gain_by_valley(
        self, planned: FloatArray, valleys: Valleys, rows: FloatArray
    ) -> FloatArray:
        loss, std = self._predict(planned, rows)
        gaps = cdist(self._space.positions(valleys.rows), self._space.positions(rows))
        is_within = gaps < valleys.radii[:, None]
        log_hope = -2 * np.log1p((np.maximum(loss - valleys.losses[0], 0) / std / _RULED_OUT) ** 2)
        std = np.where(is_within, _DOUBT_INSIDE, _DOUBT_OUTSIDE) * std
        gains = np.log(std) + log_improvement((valleys.losses[:, None] - loss) / std)
        gains += np.log(_SHALLOWER) * np.arange(len(gains))[:, None]
        gains[1:] += np.where(is_within[1:], log_hope, -np.inf)
        return gains.max(axis=0)

    def _log_knowledge(
        self, planned: FloatArray, rivals: FloatArray, losses: FloatArray, rows: FloatArray
    ) -> FloatArray:
        """Bound the knowledge gradient: a noisy run may also show that a rival beats the best."""
        moves = self.targets[0].updates(planned, rivals, rows)
        std = self._inflations[0] * np.abs(moves[1:] - moves[0]) + 1e-10
        leads = np.empty(std.shape)
        leads[:-1], leads[-1] = losses[1:, None], self.signs[0] * self.targets[0].mean(rows)
        return np.max(np.log(std) + log_improvement((losses[0] - leads) / std), axis=0)
