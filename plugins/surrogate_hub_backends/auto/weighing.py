"""Model averaging: weights for families of members, from runs that they did not tune on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Moments
from surrogate_hub_backends.auto.ensemble import mixed, variance_shares
from surrogate_hub_backends.auto.members import Candidate

_LEAST_WEIGHT = 0.035
# A member's weight in its family goes as its error to this power, halved at so few units.
_MEMBER_POWER, _HALF_POWER_AT = -2.5, 30


class Family(NamedTuple):
    """GPs of one kind.

    Attributes:
        by_fold: For each fold, one that did not tune on it.
        whole: One tuned on all folds. Feature models have none.
        advantage: Divides its held-out error.
        reliability: The part of its weight that it keeps. The first family gets the rest.
        whole_share: The part of its weight that goes to `whole`, if there is one.
    """

    by_fold: Sequence[Candidate]
    whole: Candidate | None = None
    advantage: float = 1.0
    reliability: float = 1.0
    whole_share: float = 1.0


class _Validated(NamedTuple):
    """A family's members with their weights in it, and how it did.

    Attributes:
        errors: Of each validation row, by the member that did not tune on it, scaled from that
            member's typical error to the family's.
    """

    members: list[Candidate]
    weights: FloatArray
    errors: FloatArray
    loss: float


def _typical(errors: FloatArray) -> float:
    """The plain mean would be ruled by the one or two runs furthest from all the others."""
    return float(np.mean(np.abs(errors) ** 0.25) ** 4)


def _validated(family: Family, y: FloatArray, folds: IntArray, units: int) -> _Validated:
    members = list(family.by_fold) or ([family.whole] if family.whole else [])
    untuned = folds if family.by_fold else np.zeros_like(folds)
    errors = np.array([y - member.left_out.mean for member in members])
    rounding = 1e-12 * y.std() + 1e-100
    sizes = np.abs(errors).mean(axis=1) + rounding
    # Random starts leave a family's members unequal, and their own errors show which are better.
    weights = (sizes / sizes.min()) ** (_MEMBER_POWER * units / (units + _HALF_POWER_AT))
    weights /= weights.sum()
    # A fold's member may be a poor one, which the ensemble hardly uses.
    held = errors[untuned, np.arange(len(y))] * (weights @ sizes) / sizes[untuned]
    loss = (_typical(held) + rounding) / family.advantage
    if family.whole is not None and family.by_fold:
        share = family.whole_share
        members, weights = [family.whole, *members], np.r_[share, (1 - share) * weights]
    return _Validated(members, weights, held, loss)


def weigh(
    families: Sequence[Family], y: FloatArray, folds: IntArray, units: int
) -> tuple[list[Candidate], FloatArray, Moments]:
    """Take the validation rows' outputs and folds, and the number of groups or else settings.

    Returns:
        The members worth keeping, their weights, and held-out predictions of those rows.
    """
    found = [_validated(family, y, folds, units) for family in families]
    losses = np.array([each.loss for each in found])
    # A ratio of losses is known to about 1 / sqrt(units), so that is what sets the odds.
    shares = (losses / losses.min()) ** (-0.6 * np.sqrt(min(units, 1000)))
    shares *= [family.reliability for family in families] / shares.sum()
    shares[0] += 1 - shares.sum()
    members = [member for each in found for member in each.members]
    weights = np.concatenate([s * each.weights for s, each in zip(shares, found, strict=True)])
    kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
    chosen, weights = [members[i] for i in kept], weights[kept] / weights[kept].sum()

    errors = shares @ [each.errors for each in found]
    of_variance = variance_shares([each.member for each in chosen], weights, len(y))
    left_out = mixed([member.left_out for member in chosen], weights, of_variance)
    # Leave-one-out flatters the ensemble, so folds that did better still were not of its members.
    errors *= max(1, _typical(y - left_out.mean) / (_typical(errors) + 1e-100))
    return chosen, weights, left_out._replace(mean=y - errors)
