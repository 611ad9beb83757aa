"""The likelier of a smooth and a rough GP, each under priors that few runs cannot overturn."""

import numpy as np

from surrogate_hub.arrays import FloatArray, nonzero_ranges
from surrogate_hub.gp import ExactPosterior, Likelihood, TrainingData, Trial, fit_exact
from surrogate_hub.kernels import RBF, Matern52, Parameter

# The log-normal prior: its median over the input's range and the root of the number of inputs
# (Hvarfner, Hellsten and Nardi, 2024), and its precision.
_MEDIAN, _PRECISION = 0.25, 1.0
_STARTS = 2


class _WithPrior(Likelihood):
    def __call__(self, point: FloatArray) -> Trial:
        ranges, (mean, precision) = nonzero_ranges(self.settings.x), np.zeros((2, len(point)))
        inputs = len(ranges)
        mean[:inputs] = np.log(_MEDIAN * np.sqrt(inputs) * ranges)
        precision[:inputs] = _PRECISION
        return super().__call__(point).with_prior(mean, precision)


def fit_regularised(
    runs: TrainingData, rng: np.random.Generator, mean: str, noise: Parameter, starts: int | None
) -> ExactPosterior:
    fits = [
        fit_exact(
            runs,
            kernel,
            rng,
            mean=mean,
            noise=noise,
            starts=starts or _STARTS,
            likelihood=_WithPrior,
        )
        for kernel in (Matern52(), RBF())
    ]
    return max(fits, key=ExactPosterior.log_likelihood)
