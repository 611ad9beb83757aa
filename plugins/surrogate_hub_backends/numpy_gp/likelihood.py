"""The marginal likelihood as something to minimise, with its gradient and curvature."""

from functools import cached_property, partial
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgError

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.contract import Settings, mean_basis
from surrogate_hub.kernels import Covariance, Parameter
from surrogate_hub.kernels.pairs import Pairs
from surrogate_hub.threads import parallel_map
from surrogate_hub_backends.numpy_gp.cholesky import THREADED_FROM, Cholesky
from surrogate_hub_backends.numpy_gp.newton import Trial
from surrogate_hub_backends.numpy_gp.system import (
    Solution,
    fill_lower,
    noise_floor,
    panels,
    solve,
)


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
    """Maps a point of the search space to -log p(y), less a constant.

    K = kernel + noise + floor, where the floor is a tiny multiple of the kernel's own diagonal.

    Attributes:
        best_residuals: In proportion to the standardised residuals at the best point so far.
        best_point: That point.
    """

    def __init__(self, space: Space, settings: Settings, mean_terms: int) -> None:
        self.space, self.settings = space, settings
        n = len(settings)
        self._basis = mean_basis(settings.x, mean_terms)
        self._floor = noise_floor(n)
        self._scatter = float(settings.scatter.sum())
        # Identical repeats would make the likelihood unbounded as the noise falls to zero,
        # however noisy the other rows are, so they are not taken as evidence.
        informative = space.free[-1] and self._scatter > 1e-24 * space.signal * n
        self._repeats = int(settings.repeats.sum()) if informative else 0
        self._scatter *= informative

        scaling = np.zeros(len(space.free), dtype=bool)
        scaling[space.kernel.amplitudes()] = True
        scaling[-1] = space.noise.value != 0
        scalable = scaling[:-1].any() and space.free[scaling].all()
        self._scaling = scaling[space.free] if scalable else None
        self._amplitudes = space.kernel.amplitudes()
        self._least = np.inf
        self.best_residuals, self.best_point = settings.y, space.lower

    @cached_property
    def _matrix(self) -> FloatArray:
        return np.empty((len(self.settings),) * 2)

    def __call__(self, point: FloatArray) -> Trial:
        """Evaluate, after moving to the best overall scale of K, which needs no new factor."""
        values = self.space.values(point)
        matrix, n = self._matrix, len(self._matrix)
        fill = partial(fill_lower, matrix, self.space.kernel, values[:-1], self.settings.x)
        blocks = parallel_map(
            lambda panel: (panel, fill(panel, panel.start)),
            panels(n),
            worthwhile=n >= THREADED_FROM,
        )
        noise = values[-1] * self.settings.relative_noise
        matrix.flat[:: n + 1] = matrix.diagonal() * (1 + self._floor) + noise
        try:
            factor = Cholesky(matrix)
        except LinAlgError:
            return Trial(point, np.inf, None)
        solution = solve(factor, self.settings.y, self._basis)
        residuals = solution.weights * np.sqrt(noise)
        trial, scale = self._profiled(point, factor.log_determinant(), solution.misfit, residuals)
        return trial._replace(expand=partial(self._expand, blocks, factor, solution, values, scale))

    def revived(self, point: FloatArray) -> FloatArray:
        """Return where to resume a search that fewer rows left at `point`."""
        return point

    def _profiled(
        self, point: FloatArray, log_determinant: float, misfit: float, residuals: FloatArray
    ) -> tuple[Trial, float]:
        """Add the repeats' part to the averages', and return the trial at the best scale of K."""
        count = len(self.settings) + self._repeats
        if self._repeats:
            level = self.space.values(point)[-1]
            misfit += self._scatter / level
            log_determinant += self._repeats * np.log(level)
        point, shift = self._at_best_scale(point, misfit / count)
        value = log_determinant + count * shift + misfit * np.exp(-shift)
        if value < self._least:
            self._least, self.best_residuals, self.best_point = value, residuals, point
        return Trial(point, value / 2), np.exp(shift)

    def _at_best_scale(self, point: FloatArray, mean_misfit: float) -> tuple[FloatArray, float]:
        """Return the point with K scaled as well as the bounds allow, and the log of that scale."""
        if self._scaling is None:
            return point, 0.0
        lowest = (self.space.lower - point)[self._scaling].max()
        highest = (self.space.upper - point)[self._scaling].min()
        shift = min(max(np.log(mean_misfit + 1e-300), lowest), highest)
        return point + shift * self._scaling, shift

    def _expand(
        self,
        blocks: list[tuple[slice, Pairs]],
        factor: Cholesky,
        solution: Solution,
        values: FloatArray,
        scale: float,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the gradient, (tr K^-1 dK_p - w' dK_p w) / 2, and the average information.

        The latter, (dK_p w)' K^-1 (dK_q w) / 2, is near the Hessian and costs only O(n^2) a
        parameter (Gilmour, Thompson and Cullis, 1995).
        """
        weights, free = solution.weights, self.space.free
        n, noise = len(weights), values[-1] * self.settings.relative_noise

        def contribute(block: tuple[slice, Pairs]) -> tuple[FloatArray, ...]:
            panel, pairs = block
            width = panel.stop - panel.start
            inverse = factor.trace_weights(panel)
            noise_trace = inverse.diagonal() @ noise[panel]
            inverse.flat[: width * width : width + 1] *= 1 + self._floor
            below = np.concatenate([np.zeros(width), weights[panel.stop :]])
            traces, down, across = [], [np.empty((len(inverse), 0))], []
            for derivative in pairs.derivatives():
                traces.append(derivative.totals(inverse))
                down.append(derivative.apply(weights[panel]))
                if panel.stop < n:
                    across.append(derivative.transposed().apply(below))
            products = np.concatenate(down, axis=1)
            if across:
                products[:width] += np.concatenate(across, axis=1)
            own = pairs.matrix.diagonal()
            return np.concatenate([*traces, [noise_trace]]), products, own

        traces, products = np.zeros(len(free)), np.zeros((n, len(free)))
        parts = parallel_map(contribute, blocks, worthwhile=n >= THREADED_FROM)
        for (panel, _), (trace, product, _) in zip(blocks, parts, strict=True):
            traces += trace
            products[panel.start :, :-1] += product
        products[:, -1] = noise * weights
        if amplitudes := self._amplitudes:
            shares = values[amplitudes]
            floor = self._floor * np.concatenate([own for _, _, own in parts])
            products[:, amplitudes] += np.outer(floor * weights, shares / shares.sum())

        products = np.ascontiguousarray(products[:, free])
        gradient = traces[free] - weights @ products / scale
        white = factor.forward(products)
        white -= solution.mean_directions @ (solution.mean_directions.T @ white)
        information = white.T @ white / scale
        return self._with_repeats(gradient, information, values[-1] * scale)

    def _with_repeats(
        self, gradient: FloatArray, information: FloatArray, level: float
    ) -> tuple[FloatArray, FloatArray]:
        """Add the repeats' part, at this noise level, to the derivatives of -2 log p, and halve."""
        if self._repeats:
            gradient[-1] += self._repeats - self._scatter / level
            information[-1, -1] += self._scatter / level
        return gradient / 2, information / 2
