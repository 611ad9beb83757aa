"""Choosing the runs that most reduce the variance, integrated over the space.

A run at x removes c(r, x)^2 / (c(x, x) + noise(x)) of the variance at r (Cohn, 1996). The integral
over r is taken on points drawn where the variance is, and those are the candidates too.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.memory import require_memory
from surrogate_hub.planning.belief import LEAST_VARIANCE, Belief, explained_by_first
from surrogate_hub.planning.ground import Ground
from surrogate_hub.space.sequences import unit_points
from surrogate_hub.space.spacing import nearest

_LEAST_POINTS, _POINTS_PER_RUN, _SCREENED_PER_POINT = 400, 3, 5
_MOST_REPLICATES = 200
# A replicate also measures the noise and costs a fit nothing, which is worth this much.
_REPLICATE_BONUS = 1.05
# The runs that judge the misfit at a point, and the weight that keeps a plain from being forgotten.
_NEIGHBOURS, _LEAST_WEIGHT = 6, 0.02


def most_informative(
    beliefs: Sequence[Belief], ground: Ground, count: int, rng: np.random.Generator
) -> Iterator[FloatArray]:
    """Yield up to `count` rows. The caller plans each on `ground` before it takes the next."""
    points, weights = _integration_points(beliefs, ground, count, rng)
    pending = len(ground.planned)
    known = np.vstack([ground.planned, _replicable(beliefs[0], ground)])
    rows = np.vstack([known, points])
    size = 8 * len(rows) ** 2 * (len(beliefs) + 4)
    require_memory(size, f"Choosing {count:,} runs for {len(beliefs)} outputs", "Ask for fewer.")
    outputs = [_Variance(belief, rows, pending) for belief in beliefs]
    is_replicate = np.arange(len(rows)) < len(known)
    is_inside = ground.space.holds(rows, 1e-12)
    for _ in range(count):
        gain = sum(output.gain(weight) for output, weight in zip(outputs, weights, strict=True))
        score = np.log(gain * np.where(is_replicate, _REPLICATE_BONUS, 1) + 1e-300)
        score = np.where(is_inside, score + ground.log_weight(rows, allow_replicates=True), -np.inf)
        if score[chosen := int(score.argmax())] == -np.inf:
            return
        yield rows[chosen]
        is_replicate[chosen] = True
        for output in outputs:
            output.observe(chosen)


class _Variance:
    """One output's covariance at fixed rows: first the pending ones, and last the integral's."""

    def __init__(self, belief: Belief, rows: FloatArray, pending: int) -> None:
        self._noise, self._covariance = belief.now(rows).noise, belief.covariance(rows)
        self._noise += 1e-6 * np.abs(self._covariance.diagonal())  # What rounding leaves behind.
        if pending:
            explained = explained_by_first(self._covariance, self._noise[:pending])
            self._covariance -= explained.T @ explained

    def _of_run(self) -> FloatArray:
        return np.abs(self._covariance.diagonal()) + self._noise

    def gain(self, weights: FloatArray) -> FloatArray:
        cross = self._covariance[-len(weights) :]
        # Rounding must not let a point give up more variance than it has.
        most = weights @ np.abs(self._covariance.diagonal()[-len(weights) :])
        return np.minimum(np.einsum("r,rc,rc->c", weights, cross, cross) / self._of_run(), most)

    def observe(self, row: int) -> None:
        explained = self._covariance[row] / np.sqrt(self._of_run()[row])
        self._covariance -= np.outer(explained, explained)


def _replicable(belief: Belief, ground: Ground) -> FloatArray:
    """Return the settings that are most worth running again, if any are."""
    if not ground.is_noisy:
        return belief.x[:0]
    settings = belief.x[belief.first]
    settings = settings[ground.space.holds(settings)]
    return settings[np.argsort(-belief.now(settings).shift)[:_MOST_REPLICATES]]


def _integration_points(
    beliefs: Sequence[Belief], ground: Ground, count: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return rows, and their (outputs, rows) weights, by priority sampling (Duffield, 2007)."""
    size, space = max(_LEAST_POINTS, _POINTS_PER_RUN * count), ground.space
    if (unit := space.grid()) is None:
        both = unit_points(size * _SCREENED_PER_POINT, len(space.marginals) + 1, rng)
        unit, luck = both[:, 1:], 1 - both[:, 0]
    else:
        luck = 1 - rng.random(len(unit))
    rows = space.at(unit)
    weights = np.array([_misfit(belief, ground, rows) for belief in beliefs])
    weights *= np.exp(np.maximum(ground.log_success(rows), -20))
    variances = [belief.now(rows).variance for belief in beliefs]
    density = np.sum(weights * variances, axis=0) + LEAST_VARIANCE
    priority = density / luck
    order = np.lexsort([-priority, ~ground.is_open(rows)])
    if len(order) <= size:
        return rows, weights
    chosen = order[:size]
    return rows[chosen], weights[:, chosen] * np.maximum(priority[order[size]] / density[chosen], 1)


def _misfit(belief: Belief, ground: Ground, rows: FloatArray) -> FloatArray:
    """Return how far the squared errors of nearby left-out runs exceed what the model expects.

    A GP's variance depends on where the runs lie and not on what they gave, so alone it would
    spread them evenly over a sharp feature and the plain around it.
    """
    if (left_out := belief.left_out()) is None:
        return np.ones(len(rows))
    first, setting = belief.first, belief.setting
    runs = np.bincount(setting)
    errors = np.bincount(setting, belief.y - left_out.mean) / runs
    variance = left_out.variance[first]
    expected = variance + left_out.noise[first] / runs
    surprise = errors**2 / expected
    if belief.is_noisy:  # An error that is mostly noise says little of the fit.
        surprise = 1 + (surprise - 1) * (variance / expected) ** 2
    surprise /= surprise.mean() + LEAST_VARIANCE
    settings, places = ground.among_runs(belief.x[first]), ground.among_runs(rows)
    gaps, which = nearest(settings, places, min(_NEIGHBOURS, len(first)))
    closeness = ((gaps[:, :1] + 1e-12) / (gaps + 1e-12)) ** 4
    return _LEAST_WEIGHT + np.vecdot(closeness, surprise[which]) / closeness.sum(axis=1)
