"""Tuning and cross-validating members on one table, with exact GPs."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray
from surrogate_hub.contract import Moments, NoiseField, SearchSpace, Settings
from surrogate_hub.folds import FOLDS, split_into_folds, without_near_duplicates
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.newton import Trial, minimise
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.tuning import fitted_noise, search_space, tune
from surrogate_hub.kernels import RBF, Covariance, Fixed, Kernel, Parameter
from surrogate_hub_backends.auto.feature_tuning import FeatureSpace, tune_features
from surrogate_hub_backends.auto.levels import SHORTEST_LENGTHSCALE, is_coarse, level_spacing
from surrogate_hub_backends.auto.members import Candidate, Member, condition
from surrogate_hub_backends.auto.priors import Prior
from surrogate_hub_backends.auto.universal import student_inflation

# More rows than this sharpen a member's predictions, but hardly its parameters.
_MOST_TUNING_ROWS = 1000
# With fewer units a fold must search afresh, or the held-out runs would have picked its optimum.
_FRESH_SEARCH_BELOW = 100
# In log likelihood for each setting. A fold's single start that trails by this much has stalled.
_FAILED_SEARCH = 1.0
_LEAST_GAIN = 0.1  # In log likelihood.
_FOLDS_FOLLOWED = 2


class Optimum(NamedTuple):
    """An ordinary kernel's search space, and a best point in it."""

    space: SearchSpace
    point: FloatArray


class Split(NamedTuple):
    """What members are tuned on, and what they are compared on.

    Attributes:
        settings: Those to tune on, in random order, and `folds` their folds.
        validation_rows: The runs to compare on, and `validation_folds` their folds.
    """

    settings: Settings
    folds: IntArray
    validation_rows: IntArray
    validation_folds: IntArray


def groups_of_settings(settings: Settings, groups: IntArray) -> IntArray:
    return groups[np.unique(settings.group, return_index=True)[1]]


def _descend(likelihood: Likelihood, point: FloatArray) -> Trial:
    space = likelihood.space
    return minimise(likelihood, point, space.lower, space.upper, tolerance=lambda _: _LEAST_GAIN)


class EnsembleBuilder:
    """Makes the candidates for one table.

    Attributes:
        groups: Of each run, if whole groups are held out.
        units: How many independent things can be held out: groups, or else settings.
        coarse: Whether new points will err mainly between the levels; see `is_coarse`.
    """

    local: ClassVar[bool] = False

    def __init__(
        self,
        runs: TrainingData,
        noise: Parameter,
        mean_terms: int,
        field: NoiseField | None,
        groups: IntArray | None,
        rng: np.random.Generator,
        most_folds: int = FOLDS,
    ) -> None:
        self.runs, self.noise, self.mean_terms = runs, noise, mean_terms
        self.field, self.groups, self.most_folds = field, groups, most_folds
        split = self._split(runs.settings_for_tuning(), rng)
        self.settings, self.folds, self.validation_rows, self.validation_folds = split
        self.units = len(self.settings) if groups is None else int(groups.max()) + 1
        self.fold_count = int(self.folds.max()) + 1
        self.coarse = is_coarse(self.settings.x, grouped=groups is not None)

    @cached_property
    def lengthscales(self) -> list[Parameter]:
        """One for each input, no shorter than its levels resolve."""
        shortest = SHORTEST_LENGTHSCALE * level_spacing(self.settings.x)
        return [Parameter(bounds=(each, None)) for each in shortest]

    def rows(self, without: int | None = None) -> Settings:
        """Return the settings to tune on. On a large table each fold gets different ones."""
        allowed = np.flatnonzero(self.folds != without)
        turned = np.roll(allowed, -(without or 0) * _MOST_TUNING_ROWS)
        return self.settings.take(turned[:_MOST_TUNING_ROWS])

    def retune_plain(self, plain: Optimum, without: int, rng: np.random.Generator) -> Optimum:
        space, rows = plain.space, self.rows(without)
        likelihood = Likelihood(space, rows, self.mean_terms)
        if self.units < _FRESH_SEARCH_BELOW:
            fresh = tune(space, rows, self.mean_terms, 1, rng)
            if likelihood(fresh).value < likelihood(plain.point).value + _FAILED_SEARCH * len(rows):
                return Optimum(space, fresh)
        return Optimum(space, _descend(likelihood, plain.point).point)

    def improved(self, plain: Optimum, by_fold: list[Optimum]) -> Optimum | None:
        """Return a likelier optimum on all rows, if a fold's own search leads to one."""
        if len(self.settings) >= _FRESH_SEARCH_BELOW:
            return None
        likelihood = Likelihood(plain.space, self.settings, self.mean_terms)
        points = sorted((each.point for each in by_fold), key=lambda at: likelihood(at).value)
        descents = (_descend(likelihood, point) for point in points[:_FOLDS_FOLLOWED])
        found = min(descents, key=lambda trial: trial.value)
        better = found.value < likelihood(plain.point).value - _LEAST_GAIN
        return Optimum(plain.space, found.point) if better else None

    @cached_property
    def _regularised_space(self) -> SearchSpace:
        kernel = RBF(self.lengthscales, Fixed(self.settings.y.var() or 1.0))
        bound = kernel.bind(self.runs.x.shape[1])
        return search_space(bound, self.noise, self.settings, self.mean_terms)

    def regularised_candidate(self, without: int | None) -> Candidate:
        """Tune a GP whose priors keep every input in play, for runs too few to pick among them."""
        space = self._regularised_space
        prior, rows = Prior.dimension_scaled(space), self.rows(without)
        point = prior.descend(Likelihood(space, rows, self.mean_terms), prior.mean, steps=50)
        return self.plain_candidate(Optimum(space, point), "regularised")

    def plain_candidate(self, plain: Optimum, kind: str = "plain") -> Candidate:
        values = plain.space.within_bounds(plain.space.values(plain.point))
        kernel = plain.space.kernel.fixed_at(values[:-1])
        names = ", ".join(leaf.name for leaf in kernel.leaves())
        return self._candidate(f"{kind} {names}", kernel, values[-1], tuned=len(plain.point) > 0)

    def feature_candidate(
        self, plain: Optimum, without: int, rng: np.random.Generator
    ) -> Candidate:
        space = FeatureSpace(plain.space, plain.point, self.settings.x, rng)
        point = tune_features(space, self.rows(without), self.mean_terms)
        kernel, noise = space.settled(self._refined(space, point, without, rng))
        return self._candidate(f"{kernel.base} on features", kernel, noise, tuned=True)

    def _candidate(self, label: str, kernel: Covariance, noise: float, *, tuned: bool) -> Candidate:
        noise = fitted_noise(self.noise, noise, kernel, self.settings.x[:_MOST_TUNING_ROWS])
        inflation = None
        if self.mean_terms > 1:
            inflation = student_inflation(len(self.settings), self.mean_terms) if tuned else 1.0
        own_noise = self.runs.noise_variance is not None
        member = Member(label, kernel, None if own_noise else noise, self.local, inflation)
        posterior = self._condition(member, self.runs)
        return Candidate(member, posterior, self._cross_validate(member, posterior))

    def _condition(self, member: Member, runs: TrainingData) -> Any:
        return condition(member, runs, self.mean_terms, self.field)

    @cached_property
    def _distinct(self) -> BoolArray:
        return without_near_duplicates(self.runs.x, self.runs.y)

    # LargeEnsembleBuilder does each of these another way.

    def _split(self, settings: Settings, rng: np.random.Generator) -> Split:
        groups = None if self.groups is None else groups_of_settings(settings, self.groups)
        folds = split_into_folds(settings.x, settings.y, rng, groups, self.most_folds)
        order, rows = rng.permutation(len(settings)), np.flatnonzero(self._distinct)
        return Split(settings.take(order), folds[order], rows, folds[settings.group[rows]])

    def tune_plain(self, kernel: Kernel, rows: Settings, rng: np.random.Generator) -> Optimum:
        space = search_space(kernel, self.noise, rows, self.mean_terms)
        return Optimum(space, tune(space, rows, self.mean_terms, None, rng))

    def _refined(
        self, space: FeatureSpace, point: FloatArray, without: int, rng: np.random.Generator
    ) -> FloatArray:
        return point

    def _cross_validate(self, member: Member, posterior: Any) -> Moments:
        """Predict each validation row without its group, or else without its setting."""
        distinct = self._distinct
        if not distinct.all():
            posterior = self._condition(member, self.runs.take(distinct))
        if self.groups is not None:
            return posterior.leave_groups_out(self.groups[distinct])
        return self._leave_out(posterior, distinct.cumsum()[self.validation_rows] - 1)

    def _leave_out(self, posterior: Any, rows: IntArray) -> Moments:
        return Moments(*(part[rows] for part in posterior.leave_one_out()))

    def likelihoods(self, candidates: list[Candidate]) -> FloatArray:
        return np.array([each.posterior.log_likelihood() for each in candidates])

    def exact_sample(self, candidate: Candidate) -> tuple[TrainingData, ExactPosterior]:
        """Return runs in which to look for varying noise, and a candidate's posterior on them."""
        return self.runs, candidate.posterior
