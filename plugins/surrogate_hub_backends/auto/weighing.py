"""Weighing families of members by how they predict runs that they did not tune on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Moments
from surrogate_hub_backends.auto.ensemble import mixed
from surrogate_hub_backends.auto.members import Candidate

OPT = dict(gam=2.5, beta=0.6, bonus=1.1, shr=0.2, whole=0.5, gn=30, score="mae")
_LEAST_WEIGHT = 0.02


class Family(NamedTuple):
    """GPs of one kind.

    Attributes:
        by_fold: For each fold, one that did not tune on it.
        whole: One tuned on all folds. It stands in for them if there is none by fold.
    """

    by_fold: Sequence[Candidate]
    whole: Candidate | None = None


class Verdict(NamedTuple):
    chosen: list[Candidate]
    weights: FloatArray
    held_out: Moments


def weigh(families: Sequence[Family], y: FloatArray, folds: IntArray, settings: int) -> Verdict:
    """Take the judged runs' outputs and folds, and the number of settings that they come from."""
    candidates: list[Candidate] = []
    inner, held_errors, losses, sizes = [], [], [], []
    for family in families:
        judges = family.by_fold or [family.whole]
        whose = folds if family.by_fold else np.zeros_like(folds)
        errors = np.array([y - each.left_out.mean for each in judges])  # type: ignore[union-attr]
        size = np.abs(errors).mean(axis=1) + 1e-12 * y.std() + 1e-100
        # Random starts leave members of a family unequal, and their own errors show which.
        weights = (size / size.min()) ** (-OPT["gam"] * settings / (settings + OPT["gn"]))
        weights /= weights.sum()
        held = errors[whose, np.arange(len(y))]
        loss = np.abs(held * (weights @ size) / size[whose]).mean() + 1e-12 * y.std() + 1e-100
        is_features = family.whole is None
        losses.append(loss / (OPT["bonus"] if is_features else 1))
        held_errors.append(held)
        sizes.append((size[whose], weights @ size))
        if family.whole is not None:
            share = 1.0 if not family.by_fold or settings >= 100 else OPT["whole"]
            members = [family.whole, *family.by_fold]
            weights = np.r_[share, (1 - share) * weights][: len(members)]
        else:
            members = list(family.by_fold)
        candidates += members
        inner.append(weights)
    shares = (np.array(losses) / min(losses)) ** (-OPT["beta"] * np.sqrt(min(settings, 1000)))
    shares /= shares.sum()
    weights = np.concatenate([share * each for share, each in zip(shares, inner, strict=True)])
    kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
    chosen, weights = [candidates[i] for i in kept], weights[kept] / weights[kept].sum()

    together = mixed([each.left_out for each in chosen], weights)
    error = (1 - OPT["shr"]) * (shares @ held_errors) + OPT["shr"] * (y - together.mean)
    error *= (shares @ [s[1] for s in sizes]) / (shares @ [s[0] for s in sizes])
    return Verdict(chosen, weights, together._replace(mean=y - error))
