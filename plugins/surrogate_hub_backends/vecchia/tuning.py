"""The likelihoods for the exact GP's search, which moves through ever larger subsets."""

import numpy as np

from surrogate_hub.contract import SearchSpace, Settings
from surrogate_hub.gp import Likelihood
from surrogate_hub.gp.likelihood import Space
from surrogate_hub_backends.vecchia.blocks import plan_blocks
from surrogate_hub_backends.vecchia.likelihood import BlockLikelihood
from surrogate_hub_backends.vecchia.nearness import Place, ScaledPlace

_EXACT_UP_TO = 700
# How many rows are scored, given neighbours from the whole subset, on the way and at the end.
# More would sharpen the hyperparameters, but hardly the predictions.
_SCORED_EARLY, _SCORED_LAST = 1000, 5000


class Stages:
    """Makes each subset's likelihood, with neighbours in the lengthscales of the one before."""

    def __init__(
        self, settings: int, neighbours: int, rng: np.random.Generator, scored: int = _SCORED_LAST
    ) -> None:
        self._settings, self._neighbours, self._rng = settings, neighbours, rng
        self._scored = scored
        self._last: Likelihood | None = None

    def __call__(self, space: SearchSpace, rows: Settings, mean_terms: int) -> Likelihood:
        n = len(rows)
        if self._last is None or n <= max(_EXACT_UP_TO, self._neighbours + 1):
            self._last = Likelihood(space, rows, mean_terms)
            return self._last
        kernel = space.kernel.fixed_at(space.values(self._last.best_point)[:-1])
        scored = self._scored if n == self._settings else _SCORED_EARLY
        self._last = sampled_likelihood(
            space,
            rows,
            mean_terms,
            ScaledPlace.of(kernel, rows.x),
            self._neighbours,
            scored,
            self._rng,
        )
        return self._last


def sampled_likelihood(
    space: Space,
    rows: Settings,
    mean_terms: int,
    place: Place,
    neighbours: int,
    scored: int,
    rng: np.random.Generator,
) -> BlockLikelihood:
    """Return the likelihood of about `scored` of the rows, given neighbours from them all."""
    rows = rows.take(rng.permutation(len(rows)))
    blocks = plan_blocks(place(rows.x), neighbours, min(scored / len(rows), 1.0))
    return BlockLikelihood(space, rows, mean_terms, blocks)
