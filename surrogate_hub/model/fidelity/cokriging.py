"""Fitting the mixture on each scale that may suit it, and keeping the one with most evidence."""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.model.emulator import Fitted
from surrogate_hub.model.fidelity import framing
from surrogate_hub.model.fidelity.frame import Frame
from surrogate_hub.model.fidelity.members import CoKriging
from surrogate_hub.model.fidelity.mixture import Mixture
from surrogate_hub.model.fidelity.posterior import fit_mixture
from surrogate_hub.model.runs import Runs
from surrogate_hub.model.transforms import Transform
from surrogate_hub.seeds import stream
from surrogate_hub.threads import serial_blas, taking_turns

_MOST_RUNS, _MOST_ANCHORS = 80, 5000
# The log odds that it takes to link on a log scale, and to call the coarse roughness noise.
_FOR_LOG, _AGAINST_ANCHORS = 3.0, 3.0
# Of the spread on a log scale, or of 1. The exponential of a vaguer link is wild.
_VAGUEST_LOG = 0.3
_NEGLIGIBLE = 1e-3  # Of the spread.


class _Attempt(NamedTuple):
    frame: Frame
    mixture: Mixture
    evidence: float

    @property
    def is_sharp(self) -> bool:
        unit = self.frame.units[1]
        variance = np.mean(self.mixture.left_out()[1] * unit**2)
        return bool(variance < _VAGUEST_LOG**2 * max(np.mean(unit**2), 1))


def fit_co_kriging(
    coarse: Fitted, runs: Runs, rows: IntArray, rng: np.random.Generator
) -> tuple[Frame, CoKriging]:
    """Fit those rows of the runs, or as many of them as is affordable."""
    plain, *others = framing.scales(coarse, runs.y)
    rows, seed = np.sort(rng.permutation(rows)[:_MOST_RUNS]), int(rng.integers(2**63))
    anchors = coarse.recipe.options[0].noise is None and len(coarse.runs.x) <= _MOST_ANCHORS
    with serial_blas(), taking_turns(len(rows)):
        best = _attempt(coarse, runs := runs.take(rows), plain, anchors, seed)
        for scale in others:
            logged = _attempt(coarse, runs, scale, anchors, seed)
            if logged.evidence > best.evidence + _FOR_LOG and logged.is_sharp:
                best = logged
        frame, u = best.frame, best.mixture.sites.u
        if anchors and np.abs(frame.matches(u) @ frame.anchors[1]).max() > _NEGLIGIBLE:
            smoothed = _attempt(coarse, runs, frame.scale, False, seed)
            if smoothed.evidence > best.evidence + _AGAINST_ANCHORS:
                best = smoothed
    return best.frame, CoKriging(best.mixture, rows)


def _attempt(
    coarse: Fitted, runs: Runs, scale: Transform, is_anchored: bool, seed: int
) -> _Attempt:
    frame, fine = framing.framed(coarse, runs, scale, is_anchored)
    (sites, seen), probes, rng = frame.seen(runs.x), frame.probes, stream(seed)
    noise = framing.known_noise(coarse.recipe.options[0], runs)
    noise = np.zeros(len(fine)) if noise is None else noise / frame.units[1, 0] ** 2
    weight = framing.independent_columns(runs.y, probes)
    prior, agreement = framing.kernel_prior(frame, rng), frame.units[0, 0] / frame.units[1, 0]
    mixture, evidence = fit_mixture(
        prior, sites, (seen.location, fine, noise), agreement, probes, weight, rng
    )
    # One run's worth goes to the offset, which is as vague on any scale.
    jacobian = np.nanmean(scale.log_jacobian(runs.y[:, probes]) - np.log(frame.units[1, probes]))
    return _Attempt(frame, mixture, evidence + weight * (len(fine) - 1) * jacobian)
