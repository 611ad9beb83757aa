"""A GP for the logarithm of the noise, fitted to the residual sums of squares (rss).

Fisher scoring turns the chi-squared likelihood into a regression with known variances 2 / degrees
(penalised quasi-likelihood), which the exact GP's own likelihood and solver then fit.
"""

from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import NoiseField, SearchSpace, Settings
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.newton import minimise
from surrogate_hub.gp.residuals import ResidualSquares
from surrogate_hub.gp.system import factorise, solve
from surrogate_hub.kernels import Matern52, Parameter

_VARIANCE = Parameter(1.0, (1e-3, 30.0))
# Multiplies the variances 2 / degrees. Heavy tails and roughness raise it above one.
_DISPERSION = Parameter(1.5, (1.0, 1e3))
# Of the normal prior on each log lengthscale. Squares are too noisy to settle many without one.
_LENGTH_SPREAD = 1.0
_TUNING_GAIN, _SCORING_GAIN = 0.2, 0.05
_MOST_SCORING_STEPS = 20
_LARGEST_STEP, _LARGEST_SHIFT = 3.0, 0.5


class LogNoise:
    """The smooth fit, improved as the rss are measured again.

    Attributes:
        at_sites: (k,) the likeliest log variances at the settings.
    """

    def __init__(self, rss: ResidualSquares) -> None:
        self._sites = x = rss.x
        self._kernel = Matern52(variance=_VARIANCE).bind(x.shape[1])
        self._space = SearchSpace(self._kernel, _DISPERSION, x, np.ones(1), least_noise=1.0)
        self._usual = np.log(self._space.sizes[:-2] * 0.4 * np.sqrt(x.shape[1]))
        self._point = np.append(self._usual, np.log([1.0, 1.5]))
        self._offset = rss.best_shift(np.zeros(len(x)))
        self._weights = np.zeros(len(x))
        self.at_sites = np.full(len(x), self._offset)
        self.refit(rss)

    def tune(self, rss: ResidualSquares) -> None:
        """Learn the lengthscales, the variance and the dispersion."""
        k = len(self._sites)
        alone = Settings.of(np.arange(k, dtype=float)[:, None], np.zeros(k), None)
        working = replace(
            alone, x=self._sites, y=self._response(rss), relative_noise=2 / rss.degrees
        )
        likelihood, space = Likelihood(self._space, working, 1), self._space
        mean = np.append(self._usual, [0, 0])
        precision = np.append(np.full(len(self._usual), _LENGTH_SPREAD**-2), [0, 0])
        self._point = minimise(
            lambda point: likelihood(point).with_prior(mean, precision),
            np.clip(self._point, space.lower, space.upper),
            space.lower,
            space.upper,
            tolerance=lambda _: _TUNING_GAIN,
        ).point

    def _response(self, rss: ResidualSquares) -> FloatArray:
        return self.at_sites + rss.squares / rss.degrees * np.exp(-self.at_sites) - 1

    def refit(self, rss: ResidualSquares) -> None:
        """Find the likeliest log variances. Every scoring step uses the same factor."""
        values = self._space.values(self._point)
        noise = 2 * values[-1] / rss.degrees
        self._factor = factorise(self._kernel, values[:-1], self._sites, noise, np.empty((0, 0)))
        ones = np.ones((len(noise), 1))

        def solved(response: FloatArray) -> FloatArray:
            solution = solve(self._factor, response, ones)
            fitted = response - noise * solution.weights
            return np.array([fitted, solution.weights, solution.mean * ones[:, 0]])

        def loss(state: FloatArray) -> float:
            fitted, weights, offset = state
            return rss.loss(fitted) / values[-1] + weights @ (fitted - offset) / 2

        state = solved(self.at_sites + noise * self._weights)
        for _ in range(_MOST_SCORING_STEPS):
            self.at_sites, before = state[0], loss(state)
            step = solved(self._response(rss)) - state
            step /= max(1.0, np.abs(step[0]).max() / _LARGEST_STEP)
            while (after := loss(state + step)) > before + 1e-6:
                step /= 2
            state = state + step
            if before - after < _SCORING_GAIN:
                break
        self.at_sites, self._weights, self._offset = state[0], state[1], float(state[2, 0])

    def _left_out(self, rss: ResidualSquares) -> FloatArray:
        """Return each setting's log variance as the other settings predict it."""
        return self._response(rss) - self._weights / self._factor.inverse_diagonal()

    def evidence(self, rss: ResidualSquares) -> float:
        """Return the held-out gain in log likelihood over constant noise."""
        constant, varying = np.zeros(len(self._sites)), self._left_out(rss)
        losses = [rss.loss(each + rss.best_shift(each)) for each in (constant, varying)]
        return (losses[0] - losses[1]) / self._space.values(self._point)[-1]

    def field(self, rss: ResidualSquares) -> NoiseField:
        """Return the fit, raised to suit held-out settings: it flatters those that it has seen."""
        kernel = self._kernel.fixed_at(self._space.values(self._point)[:-1])
        shift = np.clip(rss.best_shift(self._left_out(rss)), 0, _LARGEST_SHIFT)
        return NoiseField(kernel, self._sites, self._weights, self._offset + float(shift))
