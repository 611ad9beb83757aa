"""The valleys that the runs have found."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.fantasy import FantasyPosterior
from surrogate_hub.space.inputs import InputSpace

_MOST_VALLEYS, _MOST_RUNS = 4, 500
# A valley's least distance from a better run, over the unit cube's diagonal.
_LEAST_GAP = 0.2
# The deepest valley's radius over that diagonal, and another's over that distance.
_FIRST_RADIUS, _RADIUS = 0.1, 0.25
_ALONG_PATH = np.array([0.15, 0.35, 0.6])


class Valleys(NamedTuple):
    """Each is a ball about its best run, whose radius is in the unit cube. The deepest is first."""

    rows: FloatArray
    losses: FloatArray
    radii: FloatArray


def find_valleys(
    rows: FloatArray, losses: FloatArray, target: FantasyPosterior, sign: int, space: InputSpace
) -> Valleys:
    """Take the settings best first. One leads a valley if a hill parts it from the better ones.

    This is nearest-better clustering (Preuss, 2010), with the hill sought in the model's mean.
    """
    unit = space.positions(rows[:_MOST_RUNS]).clip(0, 1)
    gaps, diagonal = cdist(unit, unit), np.sqrt(unit.shape[1])
    gaps[np.triu_indices(len(unit))] = np.inf
    better, gaps = gaps.argmin(axis=1), gaps.min(axis=1)
    path = unit + _ALONG_PATH[:, None, None] * (unit[better] - unit)
    heights = sign * target.mean(space.at(np.vstack([*path]))).reshape(len(path), -1)
    leads = (heights.max(axis=0) > losses[: len(unit)]) & (gaps > _LEAST_GAP * diagonal)
    others = 1 + np.flatnonzero(leads[1:])[: _MOST_VALLEYS - 1]
    found, radii = np.r_[0, others], np.r_[_FIRST_RADIUS * diagonal, _RADIUS * gaps[others]]
    return Valleys(rows[found], losses[found], radii)
