"""Weighing families of members by how they predict runs that they did not tune on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Moments
from surrogate_hub_backends.auto.ensemble import mixed
from surrogate_hub_backends.auto.members import Candidate

_LEAST_WEIGHT = 0.035
# Held-out errors are those of single members. Moving this far towards the whole ensemble's
# leave-one-out, which is too good, makes them about the size of its errors on new runs.
_TOWARDS_ENSEMBLE = 0.3
# Half of the effects above and below are allowed at this many settings.
_HALF_TRUST = 30
# From here on, a plain GP's folds differ too little to be worth keeping beside the whole.
_FOLDS_AGREE = 40


class Family(NamedTuple):
    """GPs of one kind.

    Attributes:
        by_fold: For each fold, one that did not tune on it.
        whole: One tuned on all folds. Feature models have none.
        advantage: Divides its held-out error.
    """

    by_fold: Sequence[Candidate]
    whole: Candidate | None = None
    advantage: float = 1.0


class _Record(NamedTuple):
    """How a family did.

    Attributes:
        errors: Of each judged run, by the member that did not tune on it.
        judge_size: The typical error of that member.
        size: The typical error of the members as weighted.
    """

    members: list[Candidate]
    weights: FloatArray
    errors: FloatArray
    judge_size: FloatArray
    size: float
    loss: float


def _record(family: Family, y: FloatArray, folds: IntArray, settings: int) -> _Record:
    """Score by the absolute error, which is the CRPS of a point and proper for the median."""
    members = list(family.by_fold) or ([family.whole] if family.whole else [])
    judge = folds if family.by_fold else np.zeros_like(folds)
    errors = np.array([y - member.left_out.mean for member in members])
    rounding = 1e-12 * y.std() + 1e-100
    sizes = np.abs(errors).mean(axis=1) + rounding
    # Random starts leave a family's members unequal, and their own errors show which are better.
    weights = (sizes / sizes.min()) ** (-2.5 * settings / (settings + _HALF_TRUST))
    weights /= weights.sum()
    held, size = errors[judge, np.arange(len(y))], weights @ sizes
    loss = (np.abs(held * size / sizes[judge]).mean() + rounding) / family.advantage
    if family.whole is not None and family.by_fold:
        share = 1.0 if settings >= _FOLDS_AGREE else 0.4
        members, weights = [family.whole, *members], np.r_[share, (1 - share) * weights]
    return _Record(members, weights, held, sizes[judge], size, loss)


def weigh(
    families: Sequence[Family], y: FloatArray, folds: IntArray, settings: int
) -> tuple[list[Candidate], FloatArray, Moments]:
    """Take the judged runs' outputs and folds, and the number of settings that they come from.

    Returns:
        The members worth keeping, their weights, and held-out predictions of the judged runs.
    """
    records = [_record(family, y, folds, settings) for family in families]
    losses = np.array([record.loss for record in records])
    # A ratio of losses is known to about 1 / sqrt(settings), so that is what sets the odds.
    shares = (losses / losses.min()) ** (-0.6 * np.sqrt(min(settings, 1000)))
    shares /= shares.sum()
    members = [member for record in records for member in record.members]
    weights = np.concatenate(
        [s * record.weights for s, record in zip(shares, records, strict=True)]
    )
    kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
    chosen, weights = [members[i] for i in kept], weights[kept] / weights[kept].sum()

    together = mixed([member.left_out for member in chosen], weights)
    errors = shares @ [record.errors for record in records]
    errors += _TOWARDS_ENSEMBLE * settings / (settings + _HALF_TRUST) * (y - together.mean - errors)
    errors *= (shares @ [r.size for r in records]) / (shares @ [r.judge_size for r in records])
    return chosen, weights, together._replace(mean=y - errors)
