"""The matching acquisition: runs that take the surrogate's error out of `infer`'s posterior."""

from dataclasses import replace

import numpy as np

from surrogate_hub.analysis.inference.result import Inference
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.planning.acquisition import Search
from surrogate_hub.planning.fantasy import LEAST_VARIANCE, explained_by
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.search import Criterion
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Choice

_POOL, _FROM_PRIOR, _MOST_OUTPUTS = 256, 32, 16


def matching_goal(model: Model, posterior: Inference, *unused: object) -> Goal:
    """Return the goal of learning the measured outputs or, of many, an even selection."""
    own = posterior.likelihood.model
    if any(each is not None for each in unused):
        raise SurrogateError("With a posterior as the goal, give no output, threshold or limits.")
    if (model.schema, model.outputs) != (own.schema, own.outputs):
        raise SurrogateError("The posterior is of a model with other inputs or outputs.")
    outputs = np.unique(posterior.likelihood.cells.output)
    picks = np.unique(np.linspace(0, len(outputs) - 1, _MOST_OUTPUTS).round().astype(int))
    return Goal.read(model.outputs, "learn", outputs[picks].tolist(), None, None)


def matching_space(space: InputSpace, posterior: Inference) -> InputSpace:
    """Let each input that has no bounds range over its prior, or over the measured settings."""
    prior = posterior.likelihood.prior
    marginals = list(prior.space.marginals)
    for i, values in zip(prior.known, prior.settings.T, strict=True):
        marginals[i] = Choice(levels := np.unique(values).tolist(), [1.0] * len(levels))
    for i, name in enumerate(space.schema.names):
        if name not in space.assumed:
            marginals[i] = space.marginals[i]
    return replace(space, marginals=tuple(marginals))


class Matching:
    """The share of the errors' variance that a run would remove, summed over posterior samples.

    The samples, each at one of the measured settings, are also the candidates.
    """

    def __init__(self, posterior: Inference, search: Search) -> None:
        likelihood, space, rng = posterior.likelihood, search.domain.space, search.rng
        prior, cells = likelihood.prior, likelihood.cells
        rows = posterior.rows[rng.integers(len(posterior.rows), size=max(_POOL, 2 * search.batch))]
        setting = rng.permutation(len(rows)) % len(prior.settings)
        rows[:, prior.known] = prior.settings[setting]
        # The surrogate's variance over the measurements', at each row and output.
        ratios = (likelihood.surrogate.predict(rows).latent / likelihood.errors) ** 2
        ratios *= setting[:, None] == cells.distinct_settings()[1]
        self._ratios = {j: ratios[:, cells.output == j].sum(axis=1) for j in search.posteriors}
        nearest, is_outside = rows.copy(), ~(space.holds(rows, 0) & space.is_feasible(rows))
        if is_outside.any():
            nearest[is_outside] = space.at(space.positions(rows[is_outside]).clip(0, 1))
        self._samples, self._posteriors = rows, search.posteriors
        self._others = np.vstack([nearest[is_outside], space.draw(_FROM_PRIOR, rng)])

    def given(self, planned: FloatArray) -> Criterion:
        pool, count = np.vstack([self._samples, self._others]), len(self._samples)
        rows, values = np.vstack([pool, planned]), np.zeros(len(pool))
        for j, posterior in self._posteriors.items():
            before, noise = posterior.covariance(rows), posterior.now(rows).noise
            left = before[: len(pool), : len(pool)]
            if len(planned):
                explained = explained_by(
                    before, np.arange(len(pool), len(rows)), noise[len(pool) :]
                )
                left = left - explained[:, : len(pool)].T @ explained[:, : len(pool)]
            variances = np.maximum(left.diagonal(), 0)
            precisions = self._ratios[j] / (np.abs(before.diagonal()[:count]) + LEAST_VARIANCE)
            removed = left[:count] ** 2 / (variances + noise[: len(pool)] + LEAST_VARIANCE)
            removed = np.minimum(removed, variances[:count, None])
            values += precisions / (1 + precisions * variances[:count]) @ removed
        logs = np.log(values + np.finfo(float).tiny)
        return Criterion(lambda _: logs, pool, is_finite=True)
