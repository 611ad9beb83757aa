"""Tuning a feature model from a plain GP's fit, by the likelihood under weak normal priors."""

from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray, nonzero_ranges
from surrogate_hub.contract import SearchSpace, Settings
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub_backends.auto.coordinates import RIDGES
from surrogate_hub_backends.auto.features import MOST_ACTIVE, FeatureKernel
from surrogate_hub_backends.auto.levels import SHORTEST_LENGTHSCALE, level_spacing
from surrogate_hub_backends.auto.priors import Prior

_STEPS, _STEPS_AFTER_HALF = 24, 10
# An input whose lengthscale is this many times its range has next to no effect.
_INERT = 100.0
_HALVED_FROM = 450


class FeatureSpace:
    """A feature kernel's values and the noise, with a random start and a prior for each."""

    def __init__(
        self,
        plain: SearchSpace,
        point: FloatArray,
        x: FloatArray,
        rng: np.random.Generator,
    ) -> None:
        """Take a per-input radial kernel's space and best point, and the rows to span."""
        *lengths, variance, noise = plain.values(point)
        span = nonzero_ranges(x)
        lengths = np.array(lengths) / span
        columns = np.argsort(lengths, kind="stable")[: max(MOST_ACTIVE, (lengths < _INERT).sum())]
        log_lengths = np.minimum(np.log(lengths[columns]), 3.5)
        f = min(len(columns), MOST_ACTIVE)
        # Ridges begin along, and are drawn towards, the inputs that already matter.
        relevance = np.exp((log_lengths[0] - log_lengths[:f]) / 2)
        directions = rng.standard_normal((RIDGES, f)) * 1.5 * relevance / np.linalg.norm(relevance)
        # The smaller parts begin at the size of what the plain GP left unexplained.
        left = np.log(max(noise if plain.free[-1] else 1e-4 * plain.signal, variance * 1e-8))
        rough = np.minimum(log_lengths[:f], 1.0) - 1
        # Between two levels, a warp's log slope and a ridge's argument change by at most 1.
        spacing = (level_spacing(x) / span)[columns]
        shortest = np.maximum(np.log(SHORTEST_LENGTHSCALE * spacing), -9)
        bend = np.minimum(1 / spacing[:f], 8)
        steepest = np.tile(np.minimum(1 / spacing[:f], 60), RIDGES)
        flat, scale = np.inf, np.log(plain.signal) + np.array([-55.0, 25.0])
        blocks: list[Any] = [  # The start, the bounds, and the prior's mean and standard deviation.
            (log_lengths, (shortest, 11), 0, flat),
            (np.zeros(f), (-bend, bend), 0, 2),
            (directions.ravel(), (-steepest, steepest), 0, np.tile(3 * np.sqrt(relevance), RIDGES)),
            (0.5 * rng.standard_normal(RIDGES), (-30, 30), 0, 2),
            (np.full(RIDGES, min(0.2 * np.exp(-log_lengths[0]), 3)), (-30, 30), 0, 2),
            (np.r_[np.log(variance), np.full(f, left)], scale, 0, flat),
            (np.array([3.0]), (0, 12), 3, 1.8),
            (rough, (shortest[:f], 11), rough, 3.2),
            (np.array([left]), scale, 0, flat),
        ]
        if plain.free[-1]:
            blocks.append((np.array([left]), (plain.lower[-1], plain.upper[-1]), 0, flat))
        start, self.lower, self.upper, prior_mean, deviation = np.concatenate(
            [np.broadcast_arrays(first, *bounds, *prior) for first, bounds, *prior in blocks],
            axis=1,
        )
        self.start, self.prior = start, Prior(prior_mean, deviation**-2)
        self.noise, self.signal, self._known_noise = plain.noise, plain.signal, noise
        count = len(start) - plain.free[-1]
        self.free = np.r_[np.ones(count, dtype=bool), plain.free[-1]]
        base, low = plain.kernel.leaves()[0].name, x.min(axis=0)
        self.kernel = FeatureKernel(base, columns, low[columns], span[columns], np.ones(count))
        self._signed = self.kernel.coordinates.count

    def values(self, point: FloatArray) -> FloatArray:
        known = [] if self.free[-1] else [self._known_noise]
        return np.concatenate([point[: self._signed], np.exp(point[self._signed :]), known])

    def settled(self, point: FloatArray) -> tuple[FeatureKernel, float]:
        """Return the kernel and the noise level at a point."""
        values = self.values(point)
        return replace(self.kernel, numbers=values[:-1]), float(values[-1])


def tune_features(space: FeatureSpace, rows: Settings, mean_terms: int) -> FloatArray:
    """Return the point reached. `rows` must be in random order.

    The steps are few on purpose: more of them fit the rows better, and new ones hardly at all.
    """
    stages = [(rows, min(_STEPS, 2 * len(rows) // 3))]
    if len(rows) >= _HALVED_FROM:
        stages = [(rows.take(np.arange(len(rows) // 2)), _STEPS), (rows, _STEPS_AFTER_HALF)]
    point = space.start
    for subset, steps in stages:
        point = space.prior.descend(Likelihood(space, subset, mean_terms), point, steps)
    return point
