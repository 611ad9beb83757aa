"""`auto` on a table too large for exact GPs: members predict from nearest neighbours, and are
compared on a sample of the runs.
"""

import math
from typing import ClassVar

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Moments, Settings
from surrogate_hub.folds import FOLDS
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.tuning import search_space, tune
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.auto.builder import EnsembleBuilder, Optimum, Split, groups_of_settings
from surrogate_hub_backends.auto.feature_tuning import FeatureSpace
from surrogate_hub_backends.auto.members import Candidate, Member, condition
from surrogate_hub_backends.vecchia.blocks import shuffled
from surrogate_hub_backends.vecchia.posterior import NEIGHBOURS, VecchiaPosterior
from surrogate_hub_backends.vecchia.tuning import Stages, sampled_likelihood

EXACT_UP_TO = 2500
_MOST_VALIDATED, _VALIDATED_SHARE = 2000, 0.3
_NOISE_SETTINGS = 1500
# With fewer groups, a share of them would be too few to compare on, so each takes its turn.
_MANY_GROUPS, _GROUPS_ASIDE = 100, 0.15
# Each fold has a feature model, which costs more on a larger table and adds less.
_ONE_FOLD_FEWER_FROM = (20_000, 50_000)
# The rows scored in refining a feature model grow from none, so its cost does not jump.
_REFINED_SHARE, _MOST_REFINED, _REFINING_STEPS = 0.5, 3000, 6
_FEWEST_REFINED = 1000


class LargeEnsembleBuilder(EnsembleBuilder):
    """The validation rows are set aside and no member tunes on them, unless the groups are few."""

    local: ClassVar[bool] = True

    def _split(self, settings: Settings, rng: np.random.Generator) -> Split:
        order = rng.permutation(len(settings))
        if self.groups is None:
            count = min(_MOST_VALIDATED, math.ceil(_VALIDATED_SHARE * len(order)))
            sample, rest = order[:count], order[count:]
            affordable = FOLDS - int(np.searchsorted(_ONE_FOLD_FEWER_FROM, len(order)))
            folds = np.argsort(order) % min(affordable, self.most_folds)
        else:
            count = self.groups.max() + 1
            rank = rng.permutation(count)[groups_of_settings(settings, self.groups)]
            aside, folds = rank[order] < _GROUPS_ASIDE * count, rank % self.most_folds
            sample, rest = (
                (order[aside], order[~aside]) if count >= _MANY_GROUPS else (order, order)
            )
        chosen = np.isin(settings.group, sample[:_MOST_VALIDATED])
        rows = np.flatnonzero(chosen & self._distinct)
        return Split(settings.take(rest), folds[rest], rows, folds[settings.group[rows]])

    def tune_plain(self, kernel: Kernel, rows: Settings, rng: np.random.Generator) -> Optimum:
        """Tune on all settings, whatever `rows` are: a sparse subset takes detail for noise."""
        rows, terms = self.settings, self.mean_terms
        space = search_space(kernel, self.noise, rows, terms)
        stages = Stages(len(rows), NEIGHBOURS, rng, scored=_scored(len(rows)))
        return Optimum(space, tune(space, rows, terms, None, rng, stages))

    def _refined(
        self, space: FeatureSpace, point: FloatArray, without: int, rng: np.random.Generator
    ) -> FloatArray:
        rows, scored = self.settings, _scored(len(self.settings))
        if scored < _FEWEST_REFINED:
            return point
        if self.groups is not None:
            rows = rows.take(np.flatnonzero(self.folds != without))
        place = space.settled(point)[0].place
        likelihood = sampled_likelihood(
            space, rows, self.mean_terms, place, NEIGHBOURS, scored, rng
        )
        return space.prior.descend(likelihood, likelihood.reset_noise(point), _REFINING_STEPS)

    def _cross_validate(self, member: Member, posterior: VecchiaPosterior) -> Moments:
        if self.groups is None:
            return super()._cross_validate(member, posterior)
        runs, groups, rows = self.runs, self.groups, self.validation_rows
        if self.units < _MANY_GROUPS:  # Groups this large lose little by being thinned.
            sample = runs.take(np.isin(np.arange(len(groups)), rows))
            exact = self._condition(member._replace(local=False), sample)
            return exact.leave_groups_out(groups[rows])
        others = self._condition(member, runs.take(~np.isin(groups, groups[rows])))
        found, given = others.predict(runs.x[rows]), runs.noise_variance
        return found if given is None else found._replace(noise_variance=given[rows])

    def _leave_out(self, posterior: VecchiaPosterior, rows: IntArray) -> Moments:
        return posterior.leave_out(rows)

    def likelihoods(self, candidates: list[Candidate]) -> FloatArray:
        return np.array([each.posterior.estimated_log_likelihood() for each in candidates])

    def exact_sample(self, candidate: Candidate) -> tuple[TrainingData, ExactPosterior]:
        group = self.runs.settings().group
        chosen = np.isin(group, shuffled(group.max() + 1)[:_NOISE_SETTINGS])
        runs = TrainingData(self.runs.x[chosen], self.runs.y[chosen], None)
        return runs, condition(candidate.member._replace(local=False), runs, self.mean_terms, None)


def _scored(settings: int) -> int:
    return min(int(_REFINED_SHARE * settings), _MOST_REFINED)
