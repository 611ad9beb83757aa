"""Limits on outputs: where they lie on the modelled scale, and the chance that a run keeps them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from surrogate_hub.arrays import FloatArray
from surrogate_hub.model.emulator import Emulator
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.transforms import Transform

_DRAWS = 4096


def modelled_limit(
    transform: Transform, limit: tuple[float, float], centre: float, spread: float
) -> list[float]:
    """Return the ends of the stretch of z whose values keep the limit.

    It is searched for, since a bounded or pass/fail output takes one value over a whole stretch.
    """
    ends = []
    for end, is_past in zip(limit, (np.greater_equal, np.greater), strict=True):
        z = centre + 1e4 * spread * np.linspace(-1, 1, 512)
        past = is_past(transform.inverse(z), end)
        if past[0] or not past[-1]:
            ends.append(-np.inf if past[0] else np.inf)
            continue
        for _ in range(5):
            z = np.linspace(z[past.argmax() - 1], z[past.argmax()], len(z))
            past = is_past(transform.inverse(z), end)
        ends.append(float(z[past.argmax()]))
    return ends


def shaped(emulator: Emulator, modelled: Predictive) -> Sequence[Predictive]:
    """Return each output's distribution."""
    return [each.shaped(modelled.take((..., j))) for j, each in enumerate(emulator.transforms)]


def chances(
    emulator: Emulator,
    x: FloatArray,
    modelled: Predictive,
    ends: FloatArray,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Return the chance that a run keeps each of the (k, 2) limits, (m, k), and all, (m,)."""
    parts = zip(shaped(emulator, modelled), ends, strict=True)
    below = np.array([[p.cdf(end) for end in own] for p, own in parts]).clip(0, 1).T
    each = below[:, 1] - below[:, 0]
    together = each.prod(axis=1)
    # Correlation matters only where two limits are in doubt.
    if len(rows := np.flatnonzero(np.sum((each > 1e-4) & (each < 1 - 1e-4), axis=1) > 1)):
        scores = _error_scores(emulator, x[rows], modelled.take(rows), rng)
        low, high = ndtri(below[rows]).swapaxes(0, 1)
        is_kept = (low <= scores) & (scores <= high)
        # Given that the least likely limit is kept, whose own chance is exact.
        given = is_kept[:, np.arange(len(rows)), each[rows].argmin(axis=1)].sum(axis=0)
        share = is_kept.all(axis=2).sum(axis=0) / np.maximum(given, 1)
        together[rows] = each[rows].min(axis=1) * share
    return each, together


def _error_scores(
    emulator: Emulator, x: FloatArray, modelled: Predictive, rng: np.random.Generator
) -> FloatArray:
    """Return (draws, m, k) standard normal draws, correlated as a new run's errors are."""
    loadings, own = emulator.across_outputs(x)
    shared = (loadings @ rng.standard_normal((loadings.shape[2], _DRAWS))).transpose(2, 0, 1)
    errors = shared + np.sqrt(own) * rng.standard_normal((_DRAWS, 1, own.shape[1]))
    errors += modelled.noise_std * emulator.standard_noise(x[:1], _DRAWS, rng)
    return errors / (modelled.spread + np.finfo(float).tiny)
