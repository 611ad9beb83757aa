"""`auto` on a table too large for exact GPs: members use nearest neighbours, and a sample of
the settings is set aside to judge them.
"""

import math
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Moments, NoiseField, Settings
from surrogate_hub.folds import FOLDS, without_near_duplicates
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.tuning import search_space, tune
from surrogate_hub.kernels import Kernel, Parameter
from surrogate_hub_backends.auto.feature_tuning import FeatureSpace
from surrogate_hub_backends.auto.members import (
    Candidate,
    EnsembleBuilder,
    Member,
    Optimum,
    condition,
    first_runs,
)
from surrogate_hub_backends.vecchia.blocks import shuffled
from surrogate_hub_backends.vecchia.posterior import NEIGHBOURS, VecchiaPosterior
from surrogate_hub_backends.vecchia.tuning import Stages, sampled_likelihood

EXACT_UP_TO = 2500
_MOST_VALIDATED, _VALIDATED_SHARE = 2000, 0.3
_NOISE_SETTINGS = 1500
# With fewer groups, a share of them would be too few to judge by, so each takes its turn.
_MANY_GROUPS, _GROUPS_ASIDE = 100, 0.15
# Each fold has a feature model, which costs more on a larger table and adds less.
_ONE_FOLD_FEWER_FROM = (20_000, 50_000)
# The rows scored in refining a feature model grow from none, so its cost does not jump.
_REFINED_SHARE, _MOST_REFINED, _REFINING_STEPS = 0.5, 3000, 6
_FEWEST_REFINED = 1000


class LargeEnsembleBuilder(EnsembleBuilder):
    """No member tunes on the judged runs, so `settings` leaves them out."""

    local: ClassVar[bool] = True

    @classmethod
    def of(
        cls,
        runs: TrainingData,
        noise: Parameter,
        mean_terms: int,
        field: NoiseField | None,
        rng: np.random.Generator,
        groups: IntArray | None,
    ) -> Self:
        if groups is not None:
            return super().of(runs, noise, mean_terms, field, rng, groups)._sampled(rng)
        settings = runs.settings_for_tuning()
        order = rng.permutation(len(settings))
        count = min(_MOST_VALIDATED, math.ceil(_VALIDATED_SHARE * len(order)))
        validation_rows = np.flatnonzero(
            np.isin(settings.group, order[:count]) & without_near_duplicates(runs.x, runs.y)
        )
        folds = np.argsort(order) % (FOLDS - np.searchsorted(_ONE_FOLD_FEWER_FROM, len(order)))
        rest = settings.take(order[count:]), folds[order[count:]]
        validation_folds = folds[settings.group[validation_rows]]
        return cls(runs, noise, mean_terms, field, *rest, validation_rows, validation_folds, None)

    def _sampled(self, rng: np.random.Generator) -> Self:
        """Judge on a sample of the runs: of all the groups if they are few, or else of some."""
        assert self.groups is not None
        settings = self.runs.settings_for_tuning()
        groups, order = self.groups[first_runs(settings)], rng.permutation(len(settings))
        rank = rng.permutation(self.units)[groups]
        aside = rank < _GROUPS_ASIDE * self.units * (self.units >= _MANY_GROUPS)
        sample = (order[aside[order]] if aside.any() else order)[:_MOST_VALIDATED]
        validation_rows, rest = (
            np.flatnonzero(np.isin(settings.group, sample)),
            order[~aside[order]],
        )
        return replace(
            self,
            settings=settings.take(rest),
            folds=rank[rest] % FOLDS,
            validation_rows=validation_rows,
            validation_folds=rank[settings.group[validation_rows]] % FOLDS,
        )

    def cross_validated(self, member: Member, posterior: VecchiaPosterior) -> Moments:
        if self.groups is None:
            return super().cross_validated(member, posterior)
        runs, groups, validation_rows = self.runs, self.groups, self.validation_rows
        if self.units < _MANY_GROUPS:  # Groups this large lose little by being thinned.
            sample = runs.take(np.isin(np.arange(len(groups)), validation_rows))
            exact = condition(member._replace(local=False), sample, self.mean_terms, self.field)
            return exact.leave_groups_out(groups[validation_rows])
        rest = runs.take(~np.isin(groups, groups[validation_rows]))
        found = condition(member, rest, self.mean_terms, self.field).predict(
            runs.x[validation_rows]
        )
        given = runs.noise_variance
        return found if given is None else found._replace(noise_variance=given[validation_rows])

    def tune_plain(self, kernel: Kernel, rows: Settings, rng: np.random.Generator) -> Optimum:
        """Tune on all settings, whatever `rows` are: a sparse subset takes detail for noise."""
        rows, terms = self.settings, self.mean_terms
        space = search_space(kernel, self.noise, rows, terms)
        stages = Stages(len(rows), NEIGHBOURS, rng, scored=_scored(len(rows)))
        return Optimum(space, tune(space, rows, terms, None, rng, stages))

    def refined(
        self, space: FeatureSpace, point: FloatArray, without: int, rng: np.random.Generator
    ) -> FloatArray:
        scored = _scored(len(self.settings))
        if scored < _FEWEST_REFINED:
            return point
        place = space.settled(point)[0].place
        rows = self.settings
        if self.groups is not None:
            rows = rows.take(np.flatnonzero(self.folds != without))
        likelihood = sampled_likelihood(
            space, rows, self.mean_terms, place, NEIGHBOURS, scored, rng
        )
        return space.prior.descend(likelihood, likelihood.reset_noise(point), _REFINING_STEPS)

    def left_out(self, posterior: VecchiaPosterior, rows: IntArray) -> Moments:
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
