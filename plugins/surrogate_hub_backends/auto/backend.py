"""The options of `auto`, and the steps of its fit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surrogate_hub.arguments import read_count
from surrogate_hub.arrays import FloatArray, IntArray, nearly_distinct_rows
from surrogate_hub.contract import NoiseField, State, mean_terms
from surrogate_hub.folds import FOLDS, LEAST_GROUPS, LEAST_SETTINGS
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.enhanced import Observations
from surrogate_hub.gp.enhanced.textbook import constant_noise
from surrogate_hub.gp.heteroscedastic import find_noise_field, fit_noise_field
from surrogate_hub.kernels import RBF, Kernel, Matern52, Parameter
from surrogate_hub.threads import serial_blas, taking_turns
from surrogate_hub_backends.auto.builder import EnsembleBuilder, Optimum
from surrogate_hub_backends.auto.enhanced.ensemble import EnhancedEnsemble
from surrogate_hub_backends.auto.enhanced.fitting import EnhancedBuilder, thinned
from surrogate_hub_backends.auto.ensemble import Ensemble
from surrogate_hub_backends.auto.families import feature_family, plain_family, regularised_family
from surrogate_hub_backends.auto.large import EXACT_UP_TO, LargeEnsembleBuilder
from surrogate_hub_backends.auto.members import Candidate
from surrogate_hub_backends.auto.weighing import weigh

_AMPLE_RUNS = 300


@dataclass(frozen=True)
class Auto:
    """An ensemble of GPs, weighed by their held-out errors.

    Attributes:
        kernel: If given, it is the only member, and the folds serve only to calibrate it.
        noise: By default constant, unless the runs show firmly that it varies.
        folds: How many it is weighed on, and so how many members each family has.
    """

    kernel: Kernel | None = None
    mean: str = "constant"
    noise: Parameter | Literal["varying"] | None = None
    folds: int = FOLDS

    def __post_init__(self) -> None:
        read_count("folds", self.folds, LEAST_SETTINGS)

    @staticmethod
    def refit_options(runs: int) -> dict[str, int]:
        """With ample runs, three members err only a little more than five, in half the time."""
        return {"folds": 3} if runs >= _AMPLE_RUNS else {}

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
        groups: IntArray | None = None,
        gradients: FloatArray | None = None,
    ) -> Ensemble:
        x, y = (x, y) if self.kernel else (_rounded(x), _rounded(y))
        runs = TrainingData.copied(x, y, noise_variance)
        groups = None if groups is None else _whole_settings(x, groups)
        with serial_blas(), taking_turns(len(x)):
            if gradients is None:
                return self._of_values(runs, groups, rng)
            seen = thinned(Observations(runs, gradients), rng)
            noise = runs.noise_parameter(constant_noise(self.noise))
            builder = EnhancedBuilder(seen, self.kernel, self.mean, noise, groups, rng)
            return builder.ensemble(lambda: self._of_values(runs, groups, rng))

    def _of_values(
        self, runs: TrainingData, groups: IntArray | None, rng: np.random.Generator
    ) -> Ensemble:
        builder = self._builder(runs, None, groups, rng)
        plains, wholes = self._plain_gps(builder, rng)
        likeliest = wholes[builder.likelihoods(wholes).argmax()]
        if (field := self._noise_field(builder, likeliest)) is not None:
            runs = runs._replace(noise_variance=field.variance(runs.x))
            builder = self._builder(runs, field, groups, rng)
            plains, wholes = self._plain_gps(builder, rng)
        return self._assemble(builder, plains, wholes, rng)

    def _builder(
        self,
        runs: TrainingData,
        field: NoiseField | None,
        groups: IntArray | None,
        rng: np.random.Generator,
    ) -> EnsembleBuilder:
        kind = EnsembleBuilder if runs.has_settings_up_to(EXACT_UP_TO) else LargeEnsembleBuilder
        terms = mean_terms(self.mean, runs.x.shape[1])
        return kind(runs, runs.noise_parameter(self.noise), terms, field, groups, rng, self.folds)

    def _plain_gps(
        self, builder: EnsembleBuilder, rng: np.random.Generator
    ) -> tuple[list[Optimum], list[Candidate]]:
        rows = builder.settings if self.kernel else builder.rows()
        kernels: list[Kernel] = [self.kernel or Matern52()]
        # On a coarse design, validation rewards an RBF for being a product over the inputs,
        # which says nothing of what it does between the levels.
        if not (self.kernel or builder.coarse):
            kernels.insert(0, RBF(builder.lengthscales))
        plains = [builder.tune_plain(kernel.bind(rows.x.shape[1]), rows, rng) for kernel in kernels]
        return plains, [builder.plain_candidate(plain) for plain in plains]

    def _noise_field(self, builder: EnsembleBuilder, constant: Candidate) -> NoiseField | None:
        if builder.runs.noise_variance is not None or isinstance(self.noise, Parameter):
            return None
        if self.noise == "varying":
            return fit_noise_field(*builder.exact_sample(constant))
        return None if self.kernel else find_noise_field(*builder.exact_sample(constant))

    def _assemble(
        self,
        builder: EnsembleBuilder,
        plains: list[Optimum],
        wholes: list[Candidate],
        rng: np.random.Generator,
    ) -> Ensemble:
        found = [plain_family(builder, *each, rng) for each in zip(plains, wholes, strict=True)]
        families, starts = [family for family, _ in found], [by_fold for _, by_fold in found]
        if self.kernel is None:
            others = feature_family(builder, starts, wholes, rng), regularised_family(builder)
            families += [family for family in others if family]
        runs, rows, folds = builder.runs, builder.validation_rows, builder.validation_folds
        chosen, weights, held_out = weigh(families, runs.y[rows], folds, builder.units)
        if self.kernel:
            chosen, weights = wholes, np.ones(1)
        members, posteriors, _ = zip(*chosen, strict=True)
        reference = wholes[builder.likelihoods(wholes).argmax()].posterior.hyperparameters()
        return Ensemble(
            runs, builder.field, members, posteriors, weights, reference, rows, held_out
        )

    @staticmethod
    def restore(state: State) -> Ensemble:
        return (EnhancedEnsemble if "enhanced" in state.settings else Ensemble).from_state(state)


def _whole_settings(x: FloatArray, groups: IntArray) -> IntArray | None:
    """Put all runs at a setting in the group of the first, since they leave together."""
    first, setting = nearly_distinct_rows(x)
    labels, group = np.unique(groups[first], return_inverse=True)
    return group[setting] if len(labels) >= LEAST_GROUPS else None


def _rounded(values: FloatArray) -> FloatArray:
    """Round to about 1e-9 of the range, far below anything that the solver resolves.

    The features' search amplifies the last bits, in which the same table differs between units.
    """
    step = 2.0 ** (np.frexp(np.ptp(values, axis=0))[1] - 29)
    return np.round(values / step) * step
