"""The options of `auto`, and which members it tries."""

from dataclasses import dataclass, field

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import State, mean_terms
from surrogate_hub.folds import LEAST_SETTINGS
from surrogate_hub.kernels import Fixed, Kernel, Parameter
from surrogate_hub.threads import parallel_map, serial_blas
from surrogate_hub_backends.auto.ensemble import Ensemble
from surrogate_hub_backends.auto.features import BASES
from surrogate_hub_backends.auto.members import Plain, Workshop
from surrogate_hub_backends.auto.weighing import Family, weigh
from surrogate_hub_backends.numpy_gp.portable import Runs
from surrogate_hub_backends.numpy_gp.posterior import require_exact_memory

OPT = dict(dec=0.03, par=250, least=15)
# With this many settings for each parameter, leave-one-out no longer flatters a plain GP.
_AMPLE_SETTINGS = 15
# An error this far below the output's spread leaves features nothing to gain.
_ALREADY_EXACT = 1e-5


@dataclass(frozen=True)
class Auto:
    """Given a kernel, it fits that alone, and supplies the held-out errors to calibrate it."""

    kernel: Kernel | None = None
    mean: str = "constant"
    noise: Parameter = field(default_factory=Parameter)

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
    ) -> Ensemble:
        noise, known = self.noise, None if noise_variance is None else noise_variance.copy()
        runs = (
            Runs(x.copy(), y.copy(), known)
            if self.kernel
            else Runs(_rounded(x), _rounded(y), known)
        )
        require_exact_memory(len(runs.settings()), 3 if self.kernel else 10)
        terms = mean_terms(self.mean, x.shape[1])
        with serial_blas():
            workshop = Workshop.of(runs, noise if known is None else Fixed(1.0), terms, None, rng)
            return self._assemble(workshop, rng)

    def _assemble(self, workshop: Workshop, rng: np.random.Generator) -> Ensemble:
        runs, settings = workshop.runs, len(workshop.settings)
        kernels: dict[str, Kernel] = {"the given kernel": self.kernel} if self.kernel else {**BASES}
        can_hold_out = workshop.fold_count >= LEAST_SETTINGS
        families, plains = [], []
        for label, kernel in kernels.items():
            plain = workshop.tune_plain(
                kernel.bind(runs.x.shape[1]),
                workshop.settings if self.kernel else workshop.rows(),
                rng,
            )
            by_fold = []
            if can_hold_out and settings < _AMPLE_SETTINGS * len(plain.point):
                by_fold = [workshop.retune_plain(plain, k, rng) for k in range(workshop.fold_count)]
            plains.append(by_fold or [plain] * workshop.fold_count)
            whole, *others = (workshop.plain_candidate(label, p) for p in (plain, *by_fold))
            families.append(Family(others, whole))

        y = runs.y[workshop.judged]
        wholes = [family.whole for family in families if family.whole]
        likelihoods = np.array([whole.posterior.log_likelihood() for whole in wholes])
        best = int(likelihoods.argmax())
        exact = np.abs(y - wholes[best].left_out.mean).mean() <= _ALREADY_EXACT * y.std()
        if self.kernel is None and settings >= OPT["least"] and not exact:
            decisive = np.ptp(likelihoods) > OPT["dec"] * settings
            streams = rng.spawn(workshop.fold_count)

            def feature_candidate(fold: int):
                start: Plain = plains[best if decisive else (best + fold) % 2][fold]
                return workshop.feature_candidate(start, fold, streams[fold])

            families.append(
                Family(
                    parallel_map(
                        feature_candidate,
                        range(workshop.fold_count),
                        worthwhile=settings >= OPT["par"],
                    )
                )
            )
        chosen, weights, held_out = weigh(families, y, workshop.judged_folds, settings)
        if self.kernel:
            chosen, weights = wholes, np.ones(1)
        members, posteriors, _ = zip(*chosen, strict=True)
        reference = wholes[best].posterior.hyperparameters()
        return Ensemble(
            runs, workshop.field, members, posteriors, weights, reference, workshop.judged, held_out
        )

    @staticmethod
    def restore(state: State) -> Ensemble:
        return Ensemble.from_state(state)


def _rounded(values: FloatArray) -> FloatArray:
    """Round to about 1e-9 of the range, far below anything that the solver resolves.

    The features' search amplifies the last bits, in which the same table differs between units.
    """
    step = 2.0 ** (np.frexp(np.ptp(values, axis=0))[1] - 29)
    return np.round(values / step) * step
