"""The posterior's shape: its separate modes, and what the data left open."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from surrogate_hub.analysis.inference.mixture import fit_mixture
from surrogate_hub.arrays import BoolArray, FloatArray, IntArray

# Two components are one mode if they share this much of the smaller: normals 4.5 deviations apart.
_OVERLAP = 0.02
_LEAST_MODE = 0.01
_FITTED = 1500
# An input is left open if it keeps this much of its prior's spread, and its distribution function
# moves by less than this.
_KEPT, _MOVED = 0.8, 0.15
# Inputs are tied if each keeps this much of its prior's spread, but given the others only this
# much of that.
_LOOSE, _TIED = 0.25, 0.3


class Shape(NamedTuple):
    """The samples' modes, and the ties within the first.

    Attributes:
        mode: Each sample's, numbered from the most probable.
        is_tied: For each input, whether the data fix it only in combination with others.
    """

    mode: IntArray
    is_tied: BoolArray


def shape_of(unit: FloatArray, is_bounded: BoolArray) -> Shape:
    """Take the samples' places in the unit cube."""
    few = unit[:: max(len(unit) // _FITTED, 1)]
    mixture = fit_mixture(few, np.ones(len(few)), is_bounded)
    members = mixture.responsibilities(unit)
    sizes = members.sum(axis=1)
    overlaps = members @ members.T / np.maximum(np.minimum.outer(sizes, sizes), 1)
    count, of_component = connected_components(overlaps > _OVERLAP, directed=False)
    by_mode = (of_component == np.arange(count)[:, None]) @ members
    order = np.argsort(-(shares := by_mode.mean(axis=1)))
    mode = by_mode[order[shares[order] >= _LEAST_MODE]].argmax(axis=0)

    in_first = of_component == order[0]
    precisions = np.square(np.linalg.inv(mixture.factors[in_first])).sum(axis=1)
    given_others = np.exp(-np.average(np.log(precisions), 0, sizes[in_first]) / 2)
    alone = np.where(mixture.is_probit, ndtri(unit), unit)[mode == 0].std(axis=0)
    is_tied = (unit[mode == 0].std(axis=0) * 12**0.5 > _LOOSE) & (given_others < _TIED * alone)
    return Shape(mode, is_tied & (is_tied.sum() > 1))


class Learned(NamedTuple):
    """What the data did to one input.

    Attributes:
        end: -1 or 1 if most of it lies in the lowest or highest 2% of the prior, and otherwise 0.
    """

    is_open: bool
    end: int


def learned(posterior: FloatArray, prior: FloatArray) -> Learned:
    prior, posterior = np.sort(prior), np.sort(posterior)

    def share_below(values: FloatArray, among: FloatArray) -> FloatArray:
        sides = np.searchsorted(among, values, "left") + np.searchsorted(among, values, "right")
        return sides / (2 * len(among))

    ranks = share_below(posterior, prior)
    narrowing = float(ranks.std() / (share_below(prior, prior).std() or 1))
    moved = np.abs(ranks - share_below(posterior, posterior)).max()
    middle = float(np.median(ranks))
    return Learned(narrowing > _KEPT and moved < _MOVED, (middle > 0.98) - (middle < 0.02))
