"""The marginal likelihood as something to minimise, with its gradient and curvature."""

from functools import cached_property, partial
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgError

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.contract import Settings, mean_basis
from surrogate_hub.gp.cholesky import THREADED_FROM, Cholesky, panels
from surrogate_hub.gp.newton import Trial
from surrogate_hub.gp.priors import Priors
from surrogate_hub.gp.system import Solution, lower_pairs, relative_nugget, solve
from surrogate_hub.kernels import Covariance, Parameter
from surrogate_hub.kernels.pairs import Pairs
from surrogate_hub.threads import parallel_map

_LEAST_NOISE_SHARE = 0.01


class Space(Protocol):
    """What the likelihood needs of a SearchSpace."""

    free: BoolArray
    lower: FloatArray
    upper: FloatArray
    noise: Parameter
    signal: float

    @property
    def kernel(self) -> Covariance: ...

    def values(self, point: FloatArray) -> FloatArray: ...


class Likelihood:
    """Maps a point of the search space to the negative log marginal likelihood, less a constant.

    That is (r' K^-1 r + log det K) / 2 (Rasmussen and Williams, 2006, algorithm 2.1), where r is y
    less its GLS mean and K = kernel + noise + nugget, a tiny multiple of the kernel's diagonal.
    The negative log density of any `Parameter.prior` is added.

    Attributes:
        best_residuals: In proportion to the standardised residuals at the best point so far.
        best_point: That point.
    """

    def __init__(self, space: Space, settings: Settings, mean_terms: int) -> None:
        self.space, self.settings = space, settings
        n = len(settings)
        self._basis = mean_basis(settings.x, mean_terms)
        self._relative_nugget = relative_nugget(n)
        self._within_squares = float(settings.scatter.sum())
        # Identical repeats would make the likelihood unbounded as the noise falls to zero,
        # however noisy the other rows are, so they are not taken as evidence.
        informative = space.free[-1] and self._within_squares > 1e-24 * space.signal * n
        self._repeats = int(settings.repeats.sum()) if informative else 0
        self._within_squares *= informative

        scaling = np.zeros(len(space.free), dtype=bool)
        scaling[space.kernel.amplitudes()] = True
        scaling[-1] = space.noise.value != 0
        self._priors = Priors(space.kernel, space.noise, space.free)
        scalable = scaling[:-1].any() and (space.free & ~self._priors.on)[scaling].all()
        self._scaling = 1.0 * scaling[space.free] if scalable else None
        self._scaled = [
            (i, float(space.lower[i]), float(space.upper[i]))
            for i in np.flatnonzero(scaling[space.free])
        ]
        self._amplitudes = space.kernel.amplitudes()
        self._is_amplitude = np.bincount(self._amplitudes, minlength=len(space.free)).astype(float)
        self._least = np.inf
        self.best_residuals, self.best_point = settings.y, space.lower

    @cached_property
    def _matrix(self) -> FloatArray:
        return np.empty((len(self.settings),) * 2)

    @cached_property
    def _kernel(self) -> Covariance:
        return self.space.kernel.remembering(self.settings.x)

    @cached_property
    def _panels(self) -> list[slice]:
        return panels(len(self.settings))

    def __call__(self, point: FloatArray) -> Trial:
        """Evaluate, after moving to the best overall scale of K, which needs no new factor."""
        values = self.space.values(point)
        matrix, n = self._matrix, len(self._matrix)

        def fill(panel: slice) -> tuple[slice, Pairs]:
            pairs = lower_pairs(self._kernel, values[:-1], self.settings.x, panel, panel.start)
            matrix[panel.start :, panel] = pairs.matrix
            return panel, pairs

        blocks = parallel_map(fill, self._panels, worthwhile=n >= THREADED_FROM)
        noise, diagonal = values[-1] * self.settings.relative_noise, matrix.ravel()[:: n + 1]
        nugget = self._relative_nugget * diagonal
        diagonal += nugget + noise
        try:
            factor = Cholesky(matrix)
        except LinAlgError:
            return Trial(point, np.inf, None)
        solution = solve(factor, self.settings.y, self._basis)
        residuals = solution.weights * np.sqrt(noise)
        trial, scale = self._profiled(
            point, factor.log_determinant(), solution.quadratic_form, residuals
        )
        expand = partial(self._expand, blocks, factor, solution, values, noise, nugget, scale)
        return self._priors.added_to(Trial(trial.point, trial.value, expand))

    def reset_noise(self, point: FloatArray) -> FloatArray:
        """Raise a noise so small that the likelihood is flat in it, so that more rows find it."""
        if not (
            self.space.free[-1] and 0 < (share := self._noise_share(point)) < _LEAST_NOISE_SHARE
        ):
            return point
        return np.append(point[:-1], point[-1] + np.log(_LEAST_NOISE_SHARE / share))

    def _noise_share(self, point: FloatArray) -> float:
        """Return about the noise's share of a row's conditional variance, near the best point."""
        return float(np.mean(self.best_residuals**2))

    def _profiled(
        self,
        point: FloatArray,
        log_determinant: float,
        quadratic_form: float,
        residuals: FloatArray,
    ) -> tuple[Trial, float]:
        """Add the repeats' part to the averages', and return the trial at the best scale of K."""
        count = len(self.settings) + self._repeats
        if self._repeats:
            noise_variance = self.space.values(point)[-1]
            quadratic_form += self._within_squares / noise_variance
            log_determinant += self._repeats * np.log(noise_variance)
        point, shift = self._at_best_scale(point, quadratic_form / count)
        value = log_determinant + count * shift + quadratic_form * np.exp(-shift)
        if value < self._least:
            self._least, self.best_residuals, self.best_point = value, residuals, point
        return Trial(point, value / 2), np.exp(shift)

    def _at_best_scale(self, point: FloatArray, mean_square: float) -> tuple[FloatArray, float]:
        """Return the point with K scaled as well as the bounds allow, and the log of that scale."""
        if self._scaling is None:
            return point, 0.0
        lowest = max([low - point[i] for i, low, _ in self._scaled])
        highest = min([high - point[i] for i, _, high in self._scaled])
        shift = min(max(np.log(mean_square + 1e-300), lowest), highest)
        return point + shift * self._scaling, shift

    def _expand(
        self,
        blocks: list[tuple[slice, Pairs]],
        factor: Cholesky,
        solution: Solution,
        values: FloatArray,
        noise: FloatArray,
        nugget: FloatArray,
        scale: float,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and the average information.

        With w = K^-1 r, the gradient is (tr K^-1 dK_p - w' dK_p w) / 2 (Rasmussen and Williams,
        2006, equation 5.9).
        """
        weights, free, n = solution.weights, self.space.free, len(noise)

        def contribute(block: tuple[slice, Pairs]) -> tuple[FloatArray, FloatArray]:
            panel, pairs = block
            width, own = panel.stop - panel.start, weights[panel]
            inverse = factor.trace_weights(panel)
            diagonal = inverse.ravel()[: width * width : width + 1]
            noise_trace = diagonal.dot(noise[panel])
            diagonal *= 1 + self._relative_nugget
            traces, products = np.empty(len(free)), np.zeros((len(inverse), len(free)))
            traces[-1], products[:width, -1], done = noise_trace, noise[panel] * own, 0
            for derivative in pairs.derivatives():
                totals = derivative.totals(inverse)
                slots = slice(done, done := done + len(totals))
                traces[slots], products[:, slots] = totals, derivative.apply(own)
                if panel.stop < n:
                    below = np.concatenate([np.zeros(width), weights[panel.stop :]])
                    products[:width, slots] += derivative.transposed().apply(below)
            return traces, products

        (traces, products), *rest = parallel_map(contribute, blocks, worthwhile=n >= THREADED_FROM)
        for trace, product in rest:
            traces += trace
            products[-len(product) :] += product
        if self._amplitudes:  # The nugget follows the kernel's diagonal.
            shares = values * self._is_amplitude / values.dot(self._is_amplitude)
            products += (nugget * weights)[:, None].dot(shares[None])

        products = products.compress(free, axis=1)
        gradient = traces[free] - weights.dot(products) / scale
        information = solution.average_information(factor, products) / scale
        return self._with_repeats(gradient, information, values[-1] * scale)

    def _with_repeats(
        self, gradient: FloatArray, information: FloatArray, noise_variance: float
    ) -> tuple[FloatArray, FloatArray]:
        """Add the repeats' part to the derivatives of -2 log p, and halve them."""
        if self._repeats:
            gradient[-1] += self._repeats - self._within_squares / noise_variance
            information[-1, -1] += self._within_squares / noise_variance
        return gradient / 2, information / 2
