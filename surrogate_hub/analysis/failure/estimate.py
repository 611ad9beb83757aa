"""The probability of the rarer outcome, with the errors of sampling and of the surrogate."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from surrogate_hub.analysis.failure.limit_state import DOUBT, LimitState
from surrogate_hub.analysis.failure.sampler import LEAST_PROBABILITY, Mixture, resampled
from surrogate_hub.analysis.sampling import can_draw
from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows, spans
from surrogate_hub.model.predictive import Predictive

_EFFORT = 3
_KEPT, _BATCH, _LEAST_BATCHES, _MOST_BATCHES = 8192, 2048, 8, 256
# The points at which functions are drawn, on each side of the limit, and how many are drawn.
_POINTS, _DRAWS = 400, 1000
_MOST_VALUES = 2**24
# A point with less chance than this of being on the wrong side is left where it is.
_SETTLED = 1e-4
# The share of the draws in which a noise that nothing confirms is taken for misfit.
_WITHOUT_NOISE = 0.25


class Sample(NamedTuple):
    """Weighted points in and around the rarer outcome.

    Attributes:
        chance, doubted: Of that outcome: at the median response, and with the surrogate's error.
    """

    u: FloatArray
    rows: FloatArray
    weights: FloatArray
    predictive: Predictive
    chance: FloatArray
    doubted: FloatArray


class Estimate(NamedTuple):
    """Of failure or of survival, whichever is rarer, since its relative error is the greater.

    Attributes:
        error: The standard error of sampling.
        by_limit: The probability of passing each limit.
        samples: How many points were averaged.
    """

    probability: float
    error: float
    by_limit: FloatArray
    samples: int
    sample: Sample


def estimate(state: LimitState, precision: float, rng: np.random.Generator) -> Estimate:
    """Average independent batches until their 95% interval is within `precision`."""
    own, wide = state.proposal(0, rng, _EFFORT), Mixture.wide(state.width)
    around = Mixture.pooled([own, state.proposal(DOUBT, rng, 1), wide], [0.4, 0.4, 0.2])
    u, rows, weights = state.sample(around, _KEPT, rng)
    p = state.predict(rows)
    stds = p.noise_std, np.hypot(p.noise_std, DOUBT * p.latent_std)
    sample = Sample(u, rows, weights, p, *(_chance(state, p.location, each) for each in stds))

    reach = 8 * state.relative(p.noise_std.max(axis=0))
    if (table := state.table) is not None:
        chunks = (table[span] for span in spans(0, len(table), _BATCH))
        exact = np.sum([_chances(state, c, reach, rng).sum(axis=0) for c in chunks], 0) / len(table)
        return Estimate(float(np.clip(exact[0], 0, 1)), 0.0, exact[1:], len(table), sample)
    proposal, batches = Mixture.pooled([own, wide], [0.9, 0.1]), []
    for count in range(1, _MOST_BATCHES + 1):
        _, rows, weights = state.sample(proposal, _BATCH, rng)
        batches.append(weights @ _chances(state, rows, reach, rng))
        if count >= _LEAST_BATCHES:
            means, spread = np.mean(batches, axis=0).clip(0, 1), np.std(batches, axis=0, ddof=1)[0]
            half = stdtrit(count - 1, 0.975) * spread / count**0.5
            if half <= precision * means[0] or means[0] < LEAST_PROBABILITY:
                break
    return Estimate(float(means[0]), half / ndtri(0.975), means[1:], count * _BATCH, sample)


def _chances(
    state: LimitState, rows: FloatArray, reach: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Return the (m, 1 + limits) chances of the rarer outcome, then of passing each limit."""
    values = state.emulator.mean(rows)
    # The noise costs a full prediction, and matters only within its reach of a limit.
    noise, near = np.zeros(values.shape), (np.abs(state.margins(values)) < reach).any(axis=1)
    if near.any():
        noise[near] = state.predict(rows[near]).noise_std
    rarer = state.of_rarer(state.of_any_correlated(values, noise, rng))
    return np.column_stack([rarer, state.chances(values, noise)])


def plausible_probabilities(
    state: LimitState, found: Estimate, rng: np.random.Generator
) -> FloatArray:
    """Return the probability under each of many functions that fit the runs, with sampling error.

    Each function is drawn jointly at points that may leave the outcome, and at points that may
    join it. Only those changes are summed, so a few hundred points serve.
    """
    s = found.sample
    leaving = s.weights * s.chance * (1 - s.doubted > _SETTLED)
    joining = s.weights * (1 - s.chance) * s.doubted
    leavers, joiners = (resampled(each, _POINTS, rng) for each in (leaving, joining))
    points, back = np.unique([leavers, joiners], return_inverse=True)
    changes = (_drawn_chances(state, s, points, rng) - s.chance[points])[:, back.reshape(2, -1)]
    draws = np.full(_DRAWS, found.probability)
    if leaving.any():
        lost = (np.maximum(-changes[:, 0], 0) / s.chance[leavers]).mean(axis=1)
        draws *= 1 - lost * leaving.sum() / (s.weights @ s.chance)
    if joining.any():
        weights = s.weights[joiners] * (joining.sum() / joining[joiners]) / _POINTS
        draws += np.maximum(changes[:, 1], 0) @ weights
    return (draws + found.error * rng.standard_normal(_DRAWS)).clip(0, 1)


def _chance(state: LimitState, values: FloatArray, stds: FloatArray) -> FloatArray:
    return state.of_rarer(state.of_any(state.chances(values, stds)))


def _drawn_chances(
    state: LimitState, sample: Sample, points: IntArray, rng: np.random.Generator
) -> FloatArray:
    """Return the (draws, points) chances of the outcome."""
    p, chances = sample.predictive.take(points), np.empty((_DRAWS, len(points)))
    noise = _noise_factors(state, rng)
    for span in spans(0, _DRAWS, max(1, _MOST_VALUES // p.location.size)):
        count = span.stop - span.start
        if can_draw(state.model):
            values = state.emulator.sample(sample.rows[points], count, rng)
        else:  # Errors that all go one way give the widest interval.
            values = p.location + p.latent_std * rng.standard_normal((count, 1, 1))
        chances[span] = _chance(state, values, p.noise_std * noise[span, None])
    return chances


def _noise_factors(state: LimitState, rng: np.random.Generator) -> FloatArray:
    """Return (draws, outputs) factors for a noise that was learned, and may be only misfit."""
    x, options = state.model.runs.x, [state.model.recipe.options[j] for j in state.columns]
    is_learned = np.array([not each.states_noise for each in options])
    is_doubted = np.array([each.noise is None for each in options])
    is_doubted &= len(distinct_rows(x)[0]) == len(x)
    factors = np.exp(rng.standard_normal((_DRAWS, 1)) * is_learned / np.sqrt(2 * len(x)))
    return factors * ~(is_doubted & (rng.random((_DRAWS, 1)) < _WITHOUT_NOISE))
