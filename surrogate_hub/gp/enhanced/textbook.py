"""A gradient-enhanced GP with the user's kernel, and maximum-likelihood hyperparameters."""

from dataclasses import replace
from typing import Self

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Hyperparameters, State, mean_terms
from surrogate_hub.errors import BackendError
from surrogate_hub.gp.data import exact_state, read_exact_state
from surrogate_hub.gp.enhanced.kernel import EnhancedKernel
from surrogate_hub.gp.enhanced.likelihood import EnhancedLikelihood
from surrogate_hub.gp.enhanced.observations import Observations
from surrogate_hub.gp.enhanced.posterior import EnhancedPosterior
from surrogate_hub.gp.enhanced.radial import PROFILES, RadialTerm
from surrogate_hub.gp.newton import minimise
from surrogate_hub.gp.priors import Priors
from surrogate_hub.gp.tuning import fitted_noise, search_space
from surrogate_hub.kernels import RBF, Kernel, Matern32, Matern52, Parameter, Sum
from surrogate_hub.threads import serial_blas

_STARTS = 3
_LEAST_GAIN = 0.02  # In log likelihood.
# The noise variance of a column's derivatives, over their mean square: lowest, first and highest.
_NOISE_SHARES = np.log([1e-20, 1e-3, 1e2])


def constant_noise(stated: Parameter | str | None) -> Parameter | None:
    if isinstance(stated, str):
        raise BackendError(
            "Varying noise cannot be learned beside gradients. Leave noise out, or give each "
            "run's own variance."
        )
    return stated


def _terms(kernel: Kernel, inputs: int) -> list[RadialTerm]:
    terms = []
    for part in kernel.parts if isinstance(kernel, Sum) else [kernel]:
        if not (isinstance(part, RBF | Matern52 | Matern32) and part.name in PROFILES):
            shown = " * ".join(leaf.name for leaf in part.leaves())
            raise BackendError(
                f"With gradients the kernel must be one of {', '.join(PROFILES)}, or a sum of "
                f"them, not {shown}."
            )
        terms.append(RadialTerm(part.name, np.eye(inputs)[list(part.inputs)], part.isotropic))
    return terms


class TextbookPosterior(EnhancedPosterior):
    """Takes a bound kernel with its values, and the (1 + d,) noises of `EnhancedKernel`."""

    def __init__(self, seen: Observations, kernel: Kernel, noises: FloatArray, terms: int) -> None:
        self._stated = kernel
        values = np.r_[kernel.values(), noises]
        super().__init__(seen, EnhancedKernel(_terms(kernel, seen.x.shape[1]), values), terms)

    def hyperparameters(self) -> Hyperparameters:
        noise = self.noise_variance if self.seen.runs.noise_variance is None else None
        return Hyperparameters(self._stated, self.solution.mean.copy(), noise)

    def state(self) -> State:
        state = exact_state(self.seen.runs, self.hyperparameters())
        own = {"gradients": self.seen.gradients, "noises": self.kernel.noises}
        return replace(state, arrays={**state.arrays, **own})

    @classmethod
    def from_state(cls, state: State) -> Self:
        runs, fitted, _ = read_exact_state(state)
        seen = Observations(runs, state.arrays["gradients"])
        return cls(seen, fitted.kernel, state.arrays["noises"], len(fitted.mean))


def fit_enhanced(
    seen: Observations,
    kernel: Kernel,
    rng: np.random.Generator,
    *,
    mean: str = "constant",
    noise: Parameter | None = None,
    starts: int | None = None,
) -> TextbookPosterior:
    """As `fit_exact`, and learn a noise variance for each column's derivatives too."""
    inputs, noise = seen.x.shape[1], seen.runs.noise_parameter(noise)
    kernel, terms, sample = kernel.bind(inputs), mean_terms(mean, inputs), seen.for_tuning(rng)
    # A linear mean can leave nothing of a few values, and so no size to search around.
    space = search_space(kernel, noise, seen.runs, min(terms, 1))
    priors, count = Priors(kernel, noise, space.free), len(space.lower)
    lowest, first, highest = _NOISE_SHARES[:, None] + np.log(seen.mean_squares())

    def penalty(point: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        value, *slopes = priors(point[:count])
        gradient, curvature = np.pad(slopes, ((0, 0), (0, inputs)))
        return value, gradient, np.diag(curvature)

    values = np.r_[space.values(space.lower), np.ones(inputs)]
    free = np.r_[space.free, np.ones(inputs, dtype=bool)]
    enhanced = EnhancedKernel(_terms(kernel, inputs), values)
    likelihood = EnhancedLikelihood(enhanced, free, sample, terms, penalty)
    box = np.r_[space.lower, lowest], np.r_[space.upper, highest]
    with serial_blas():
        found = [
            minimise(likelihood, np.r_[start, first], *box, tolerance=lambda _: _LEAST_GAIN)
            for start in space.starts((starts or _STARTS) if count else 1, rng, first_noise=1e-4)
        ]
    point = min(found, key=lambda trial: trial.value).point
    values = space.within_bounds(space.values(point[:count]))
    fitted = kernel.fixed_at(values[:-1])
    noises = np.r_[fitted_noise(noise, values[-1], fitted, seen.x), np.exp(point[count:])]
    return TextbookPosterior(seen, fitted, noises, terms)
