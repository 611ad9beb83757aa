"""The likelihoods for the exact GP's search, which moves through ever larger subsets."""

import numpy as np

from surrogate_hub.contract import SearchSpace, Settings
from surrogate_hub_backends.numpy_gp.likelihood import Likelihood
from surrogate_hub_backends.vecchia.blocks import plan_blocks
from surrogate_hub_backends.vecchia.likelihood import BlockLikelihood
from surrogate_hub_backends.vecchia.nearness import ScaledPlace

_EXACT_UP_TO = 700
# How many rows are scored, given neighbours from the whole subset, on the way and at the end.
# More would sharpen the hyperparameters, but hardly the predictions.
_SCORED_EARLY, _SCORED_LAST = 1200, 5000


class Stages:
    """Makes each subset's likelihood, with neighbours in the lengthscales of the one before."""

    def __init__(self, settings: int, neighbours: int, rng: np.random.Generator) -> None:
        self._settings, self._neighbours, self._rng = settings, neighbours, rng
        self._last: Likelihood | None = None

    def __call__(self, space: SearchSpace, rows: Settings, mean_terms: int) -> Likelihood:
        n = len(rows)
        if self._last is None or n <= max(_EXACT_UP_TO, self._neighbours + 1):
            self._last = Likelihood(space, rows, mean_terms)
            return self._last
        kernel = space.kernel.fixed_at(space.values(self._last.best_point)[:-1])
        rows = rows.take(self._rng.permutation(n))
        share = min((_SCORED_LAST if n == self._settings else _SCORED_EARLY) / n, 1.0)
        blocks = plan_blocks(ScaledPlace.of(kernel, rows.x)(rows.x), self._neighbours, share)
        self._last = BlockLikelihood(space, rows, mean_terms, blocks)
        return self._last
