"""A library's likelihood, in the form that the core's search descends.

The value and the gradient are the library's. The curvature only proposes steps, and lets the
search finish in a few evaluations on all the rows where L-BFGS needs dozens.
"""

from functools import partial

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import SearchSpace, Settings
from surrogate_hub.gp import Likelihood, Solution, Trial, solve
from surrogate_hub_backends.library_gp.interface import Evaluation, Library

# Carrying a gradient over a larger change of log scale would cancel too many of its digits.
_LARGEST_SHIFT = 2.0
_NO_NOISE = 1e-300  # Has a logarithm, which zero lacks.


class LibraryLikelihood(Likelihood):
    """K = kernel + noise + jitter, where the jitter is a tiny share of the mean prior variance."""

    def __init__(
        self, library: Library, space: SearchSpace, settings: Settings, mean_terms: int
    ) -> None:
        super().__init__(space, settings, mean_terms)
        self._relative_nugget = library.relative_nugget(len(settings))
        self._objective = library.objective(space.kernel, settings, self._basis)

    def __call__(self, point: FloatArray) -> Trial:
        values = self.space.values(point)
        try:
            evaluation = self._evaluate(values)
        except np.linalg.LinAlgError:
            return Trial(point, np.inf)
        solution = solve(evaluation.factor, self.settings.y, self._basis)
        weights, quadratic_form = solution.weights, solution.quadratic_form
        standardised = weights * np.sqrt(values[-1] * self.settings.relative_noise)
        spread = -2 * evaluation.log_likelihood - quadratic_form
        trial, scale = self._profiled(point, spread, quadratic_form, standardised)
        slopes = partial(self._slopes, values, evaluation, solution, np.log(scale))
        return self._priors.added_to(trial._replace(expand=slopes))

    def _prior(self, kernel_values: FloatArray) -> float:
        return float(self.space.kernel.diagonal(kernel_values, self.settings.x).mean())

    def _evaluate(self, values: FloatArray) -> Evaluation:
        jitter = max(self._relative_nugget * self._prior(values[:-1]), _NO_NOISE)
        evaluation = self._objective(values[:-1], max(values[-1], _NO_NOISE), jitter)
        if not np.isfinite(evaluation.log_likelihood):
            raise np.linalg.LinAlgError("The likelihood is not finite.")
        return evaluation

    def _slopes(
        self, values: FloatArray, evaluation: Evaluation, solution: Solution, shift: float
    ) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and the average information, once K is scaled by exp(shift)."""
        free, scale, weights = self.space.free, np.exp(shift), solution.weights
        if abs(shift) > _LARGEST_SHIFT:
            values = self.space.values(np.log(values[free]) + shift * self._scaling)  # type: ignore[operator]
            try:
                evaluation, weights, scale = self._evaluate(values), weights / scale, 1.0
            except np.linalg.LinAlgError:
                return np.zeros(free.sum()), np.eye(free.sum())
        jitter_slopes = self._jitter_slopes(values[:-1])
        products = self._products(values, weights, jitter_slopes).compress(free, axis=1)
        by_library = evaluation.gradient[:-1] + evaluation.gradient[-1] * jitter_slopes
        gradient = -2 * by_library[free] + weights @ products * (1 - 1 / scale)
        # Scaling K leaves the directions of the mean as they were.
        information = solution.average_information(evaluation.factor, products) / scale
        return self._with_repeats(gradient, information, values[-1] * scale)

    def _jitter_slopes(self, kernel_values: FloatArray) -> FloatArray:
        """Return d log jitter / d log value. The prior variance is linear in each amplitude."""
        slopes, prior = np.zeros(len(kernel_values) + 1), self._prior(kernel_values)
        for slot in self._amplitudes if prior > 0 else ():
            doubled = kernel_values.copy()
            doubled[slot] *= 2
            slopes[slot] = self._prior(doubled) / prior - 1
        return slopes

    def _products(
        self, values: FloatArray, weights: FloatArray, jitter_slopes: FloatArray
    ) -> FloatArray:
        """Return dK_p @ weights for each parameter p."""
        x, jitter = self.settings.x, self._relative_nugget * self._prior(values[:-1])
        products = np.outer(jitter * weights, jitter_slopes)
        for rows in spans(0, len(x), max(32, 2**16 // len(x))):
            derivatives = self.space.kernel.pairs(values[:-1], x[rows], x).derivatives()
            by_slot = [derivative.apply(weights) for derivative in derivatives]
            products[rows, :-1] += np.hstack([products[rows, :0], *by_slot])
        products[:, -1] = values[-1] * self.settings.relative_noise * weights
        return products
