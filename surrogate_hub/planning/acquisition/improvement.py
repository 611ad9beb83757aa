"""Log expected improvement, times the probability of keeping to any limits."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import erfcx, ndtr

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.acquisition.optimising import Optimising
from surrogate_hub.planning.acquisition.valleys import other_valleys
from surrogate_hub.planning.search import Criterion

# What a gain within the deepest other valley counts for, and each next valley's relative to that.
_ELSEWHERE, _NEXT = 0.03, 0.3
# One run in so many goes by the best run alone, which is thereby still refined.
_PLAIN_TURN = 4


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
    valley's best run counts too, with a small weight, and prevails once the first is finished.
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
        ranked, losses, _ = self.ranking(planned)
        target, sign, space = self.targets[0], self.signs[0], self._space
        incumbent = losses.min(initial=np.inf)
        considered = len(losses) if (len(target.x) + len(planned)) % _PLAIN_TURN else 0
        valleys = other_valleys(ranked, losses[:considered], target, sign, space)
        centres = space.positions(valleys.rows)
        log_weights = np.log(_ELSEWHERE * _NEXT ** np.arange(len(centres)))[:, None]

        def log_value(rows: FloatArray) -> FloatArray:
            chance = self._limits.log_chance(rows, planned)
            if incumbent == np.inf and self._limits:  # First find any run within the limits.
                return chance
            predicted = target.after(planned, rows)
            loss, std = sign * predicted.mean, self._inflations[0] * predicted.update_std
            if incumbent == np.inf:  # No run lies within the bounds.
                return std - loss
            gains = log_improvement((np.r_[incumbent, valleys.losses][:, None] - loss) / std)
            if len(centres):
                is_within = cdist(centres, space.positions(rows)) < valleys.radii[:, None]
                gains[1:] = np.where(is_within, gains[1:] + log_weights, -np.inf)
            return chance + np.log(std) + gains.max(axis=0)

        return Criterion(log_value, np.vstack([valleys.rows.repeat(4, axis=0), ranked]))
