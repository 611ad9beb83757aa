"""The other valleys that the runs have found, beside that of the best run."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.fantasy import FantasyPosterior
from surrogate_hub.space.inputs import InputSpace

_MOST_VALLEYS, _MOST_RUNS = 3, 500
# The least distance from a better run, over the unit cube's diagonal.
_LEAST_GAP = 0.2
_RADIUS, _KAPPA = 0.5, 1.0


class Valleys(NamedTuple):
    """Each is a ball about its best run, whose radius is in the unit cube. The deepest is first."""

    rows: FloatArray
    losses: FloatArray
    radii: FloatArray


def other_valleys(
    rows: FloatArray, losses: FloatArray, target: FantasyPosterior, sign: int, space: InputSpace
) -> Valleys:
    """Take the settings best first, and return those from which a hill may hide the better ones.

    This is nearest-better clustering (Preuss, 2010), with a hill-valley test on the model.
    """
    count = min(np.isfinite(losses).sum(), _MOST_RUNS)
    if count < 2:
        return Valleys(rows[:0], losses[:0], losses[:0])
    unit = space.positions(rows[:count]).clip(0, 1)
    gaps = cdist(unit[1:], unit)
    gaps[np.triu_indices(count - 1, 1, count)] = np.inf
    better, gaps = gaps.argmin(axis=1), gaps.min(axis=1)
    between = target.now(space.at((unit[1:] + unit[better]) / 2))
    has_hill = sign * between.mean + _KAPPA * np.sqrt(between.variance) > losses[1:count]
    found = np.flatnonzero(has_hill & (gaps > _LEAST_GAP * np.sqrt(unit.shape[1])))[:_MOST_VALLEYS]
    return Valleys(rows[1 + found], losses[1 + found], _RADIUS * gaps[found])
