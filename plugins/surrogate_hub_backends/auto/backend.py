"""The options of `auto`, and which members it tries."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, nearly_distinct_rows
from surrogate_hub.contract import NoiseField, State, mean_terms
from surrogate_hub.folds import LEAST_GROUPS, LEAST_SETTINGS
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.heteroscedastic import find_noise_field, fit_noise_field
from surrogate_hub.kernels import Kernel, Parameter
from surrogate_hub.threads import INTERPRETED_BELOW, parallel_map, serial_blas, taking_turns
from surrogate_hub_backends.auto.ensemble import Ensemble
from surrogate_hub_backends.auto.features import BASES
from surrogate_hub_backends.auto.large import EXACT_UP_TO, LargeEnsembleBuilder
from surrogate_hub_backends.auto.members import Candidate, EnsembleBuilder, Optimum
from surrogate_hub_backends.auto.weighing import Family, weigh

# With this many settings for each parameter, leave-one-out no longer flatters a plain GP.
_AMPLE_SETTINGS = 15
_LEAST_FOR_FEATURES = 15
# An error this far below the output's spread leaves features nothing to gain.
_ALREADY_EXACT = 1e-5
# A lead in log likelihood, per setting, at which all feature models take the leader's kernel.
_DECISIVE_LEAD = 0.03
# Inputs per setting from which a regularised GP joins in, and its head start at one per setting.
_CROWDED, _RESTRAINT = 0.08, 0.25
# Feature models are judged one at a time, but used together, which is about this much better.
_GAIN_FROM_AVERAGING = 1.1


@dataclass(frozen=True)
class Auto:
    """An ensemble of GPs, weighed by their held-out errors.

    Attributes:
        kernel: If given, it is the only member, and the folds serve only to calibrate it.
        noise: By default constant, unless the runs show firmly that it varies.
    """

    kernel: Kernel | None = None
    mean: str = "constant"
    noise: Parameter | Literal["varying"] | None = None

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
        groups: IntArray | None = None,
    ) -> Ensemble:
        x, y = (x, y) if self.kernel else (_rounded(x), _rounded(y))
        runs = TrainingData.copied(x, y, noise_variance)
        groups = None if groups is None else _whole_settings(x, groups)
        with serial_blas(), taking_turns(len(x)):
            builder = self._builder(runs, None, rng, groups)
            plains, wholes = self._plain_gps(builder, rng)
            likeliest = wholes[builder.likelihoods(wholes).argmax()]
            if (field := self._noise_field(builder, likeliest)) is not None:
                runs = runs._replace(noise_variance=field.variance(x))
                builder = self._builder(runs, field, rng, groups)
                plains, wholes = self._plain_gps(builder, rng)
            return self._assemble(builder, plains, wholes, rng)

    def _builder(
        self,
        runs: TrainingData,
        field: NoiseField | None,
        rng: np.random.Generator,
        groups: IntArray | None,
    ) -> EnsembleBuilder:
        noise = runs.noise_parameter(self.noise)
        kind = EnsembleBuilder if runs.has_settings_up_to(EXACT_UP_TO) else LargeEnsembleBuilder
        return kind.of(runs, noise, mean_terms(self.mean, runs.x.shape[1]), field, rng, groups)

    def _plain_gps(
        self, builder: EnsembleBuilder, rng: np.random.Generator
    ) -> tuple[list[Optimum], list[Candidate]]:
        rows = builder.settings if self.kernel else builder.rows()
        kernels = [self.kernel] if self.kernel else BASES.values()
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
        settings, y = len(builder.settings), builder.runs.y[builder.validation_rows]
        families, starts = [], []
        for plain, whole in zip(plains, wholes, strict=True):
            by_fold = []
            if builder.fold_count >= LEAST_SETTINGS and builder.units < _AMPLE_SETTINGS * len(
                plain.point
            ):
                by_fold = [
                    builder.retune_plain(plain, fold, rng) for fold in range(builder.fold_count)
                ]
                if (better := builder.improved(plain, by_fold)) is not None:
                    whole = builder.plain_candidate(better)
            starts.append(by_fold or [plain] * builder.fold_count)
            families.append(Family([builder.plain_candidate(each) for each in by_fold], whole))
        wholes = [family.whole for family in families if family.whole]
        best = wholes[builder.likelihoods(wholes).argmax()]
        exact = np.abs(y - best.left_out.mean).mean() <= _ALREADY_EXACT * y.std()
        if self.kernel is None and settings >= _LEAST_FOR_FEATURES and not exact:
            families.append(_feature_family(builder, starts, wholes, rng))
        crowding = builder.runs.x.shape[1] / builder.units
        if self.kernel is None and crowding > _CROWDED and builder.fold_count >= LEAST_SETTINGS:
            *members_by_fold, whole = map(
                builder.regularised_candidate, [*range(builder.fold_count), None]
            )
            families.append(Family(members_by_fold, whole, 1 + _RESTRAINT * min(crowding, 1)))
        chosen, weights, held_out = weigh(families, y, builder.validation_folds, builder.units)
        if self.kernel:
            chosen, weights = wholes, np.ones(1)
        members, posteriors, _ = zip(*chosen, strict=True)
        reference = best.posterior.hyperparameters()
        return Ensemble(
            builder.runs,
            builder.field,
            members,
            posteriors,
            weights,
            reference,
            builder.validation_rows,
            held_out,
        )

    @staticmethod
    def restore(state: State) -> Ensemble:
        return Ensemble.from_state(state)


def _feature_family(
    builder: EnsembleBuilder,
    starts: list[list[Optimum]],
    wholes: list[Candidate],
    rng: np.random.Generator,
) -> Family:
    """Tune one feature model for each fold, on the kernel that leads or else on each in turn."""
    likelihoods, streams = builder.likelihoods(wholes), rng.spawn(builder.fold_count)
    leader, lead = int(likelihoods.argmax()), np.ptp(likelihoods)
    turn = int(lead < _DECISIVE_LEAD * len(builder.settings))

    def tuned(fold: int) -> Candidate:
        start = starts[(leader + turn * fold) % len(starts)][fold]
        return builder.feature_candidate(start, fold, streams[fold])

    threaded = len(builder.settings) >= INTERPRETED_BELOW
    by_fold = parallel_map(tuned, range(builder.fold_count), worthwhile=threaded)
    return Family(by_fold, None, _GAIN_FROM_AVERAGING)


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
