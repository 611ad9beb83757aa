"""The GPs that `auto` chooses among, each tuned on some rows and conditioned on all."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray
from surrogate_hub.contract import Moments, NoiseField, SearchSpace, Settings
from surrogate_hub.folds import split_into_folds, without_near_duplicates
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.newton import Trial, minimise
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.tuning import fitted_noise, search_space, tune
from surrogate_hub.kernels import RBF, Covariance, Fixed, Kernel, Parameter
from surrogate_hub.kernels.parameter import Kind
from surrogate_hub_backends.auto.feature_tuning import FeatureSpace, tune_features
from surrogate_hub_backends.auto.features import FeatureKernel
from surrogate_hub_backends.auto.priors import Prior
from surrogate_hub_backends.vecchia.posterior import VecchiaPosterior

# More rows than this sharpen a member's predictions, but hardly its parameters.
MOST_TUNING_ROWS = 1000
# With fewer rows a fold must search afresh, or the held-out runs would have picked its optimum.
_FRESH_SEARCH_BELOW = 100
_LEAST_GAIN = 0.1  # In log likelihood.
_FOLDS_FOLLOWED = 2
_SHORT = 0.2  # Of an input's range.


class Member(NamedTuple):
    """A tuned GP. `noise` is None where the runs bring their own; `local` ones use neighbours."""

    label: str
    kernel: Covariance
    noise: float | None
    local: bool = False


class Optimum(NamedTuple):
    """An ordinary kernel's search space, and a best point in it."""

    space: SearchSpace
    point: FloatArray

    def has_short_lengthscale(self) -> bool:
        """Say whether a lengthscale is so short that a search from long ones may miss it."""
        shares = zip(
            self.space.slots, self.space.values(self.point) / self.space.sizes, strict=True
        )
        return any(slot.kind is Kind.LENGTH and share < _SHORT for slot, share in shares)


def condition(member: Member, runs: TrainingData, mean_terms: int, field: NoiseField | None) -> Any:
    _, kernel, noise, local = member
    if not local:
        return ExactPosterior(runs, kernel, noise, mean_terms, field)
    place = kernel.place if isinstance(kernel, FeatureKernel) else None
    return VecchiaPosterior(runs, kernel, noise, mean_terms, field, place=place)


def first_runs(settings: Settings) -> IntArray:
    return np.unique(settings.group, return_index=True)[1]


def _descend(likelihood: Likelihood, point: FloatArray) -> Trial:
    space = likelihood.space
    return minimise(likelihood, point, space.lower, space.upper, tolerance=lambda _: _LEAST_GAIN)


class Candidate(NamedTuple):
    """A member, its posterior on all runs, and its leave-one-out predictions of the judged runs."""

    member: Member
    posterior: Any
    left_out: Moments


@dataclass(frozen=True)
class EnsembleBuilder:
    """Tunes members for one table.

    Attributes:
        settings: The distinct settings, in random order.
        folds: The fold of each setting.
        validation_rows: The runs on which members are compared, and `validation_folds` their folds.
        groups: Of each run, if whole groups are held out.
    """

    runs: TrainingData
    noise: Parameter
    mean_terms: int
    field: NoiseField | None
    settings: Settings
    folds: IntArray
    validation_rows: IntArray
    validation_folds: IntArray
    groups: IntArray | None

    local: ClassVar[bool] = False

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
        settings = runs.settings_for_tuning()
        by_setting = None if groups is None else groups[first_runs(settings)]
        folds = split_into_folds(settings.x, settings.y, rng, by_setting)
        order = rng.permutation(len(settings))
        validation_rows = np.flatnonzero(without_near_duplicates(runs.x, runs.y))
        shuffled = settings.take(order), folds[order]
        validation_folds = folds[settings.group[validation_rows]]
        return cls(
            runs, noise, mean_terms, field, *shuffled, validation_rows, validation_folds, groups
        )

    @cached_property
    def units(self) -> int:
        """How many independent things can be held out: groups, or else settings."""
        return len(self.settings) if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def rows(self, without: int | None = None) -> Settings:
        """Return the settings to tune on. On a large table each fold gets different ones."""
        allowed = np.flatnonzero(self.folds != without)
        turned = np.roll(allowed, -(without or 0) * MOST_TUNING_ROWS)
        return self.settings.take(turned[:MOST_TUNING_ROWS])

    def tune_plain(self, kernel: Kernel, rows: Settings, rng: np.random.Generator) -> Optimum:
        space = search_space(kernel, self.noise, rows, self.mean_terms)
        return Optimum(space, tune(space, rows, self.mean_terms, None, rng))

    def retune_plain(self, plain: Optimum, without: int, rng: np.random.Generator) -> Optimum:
        space, rows = plain.space, self.rows(without)
        if self.units < _FRESH_SEARCH_BELOW:
            starts = 2 if plain.has_short_lengthscale() else 1
            return Optimum(space, tune(space, rows, self.mean_terms, starts, rng))
        return Optimum(space, _descend(Likelihood(space, rows, self.mean_terms), plain.point).point)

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
        kernel = RBF(variance=Fixed(self.settings.y.var() or 1.0)).bind(self.runs.x.shape[1])
        return search_space(kernel, self.noise, self.settings, self.mean_terms)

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
        return self._candidate(f"{kind} {names}", kernel, values[-1])

    def feature_candidate(
        self, plain: Optimum, without: int, rng: np.random.Generator
    ) -> Candidate:
        space = FeatureSpace(plain.space, plain.point, self.settings.x, rng)
        point = tune_features(space, self.rows(without), self.mean_terms)
        kernel, level = space.settled(self.refined(space, point, without, rng))
        return self._candidate(f"{kernel.base} on features", kernel, level)

    def _candidate(self, label: str, kernel: Covariance, level: float) -> Candidate:
        noise = fitted_noise(self.noise, level, kernel, self.settings.x[:MOST_TUNING_ROWS])
        own_noise = self.runs.noise_variance is not None
        member = Member(label, kernel, None if own_noise else noise, self.local)
        posterior = condition(member, self.runs, self.mean_terms, self.field)
        return Candidate(member, posterior, self.cross_validated(member, posterior))

    def cross_validated(self, member: Member, posterior: Any) -> Moments:
        """Predict each judged run without its group, or else without its setting."""
        apart = self._apart
        if not apart.all():
            posterior = condition(member, self.runs.take(apart), self.mean_terms, self.field)
        if self.groups is not None:
            return posterior.leave_groups_out(self.groups[apart])
        return self.left_out(posterior, apart.cumsum()[self.validation_rows] - 1)

    @cached_property
    def _apart(self) -> BoolArray:
        return without_near_duplicates(self.runs.x, self.runs.y)

    # LargeEnsembleBuilder does each of these another way.

    def refined(
        self, space: FeatureSpace, point: FloatArray, without: int, rng: np.random.Generator
    ) -> FloatArray:
        return point

    def left_out(self, posterior: Any, rows: IntArray) -> Moments:
        return Moments(*(part[rows] for part in posterior.leave_one_out()))

    def likelihoods(self, candidates: list[Candidate]) -> FloatArray:
        return np.array([each.posterior.log_likelihood() for each in candidates])

    def exact_sample(self, candidate: Candidate) -> tuple[TrainingData, ExactPosterior]:
        """Return runs in which to look for varying noise, and a candidate's posterior on them."""
        return self.runs, candidate.posterior
