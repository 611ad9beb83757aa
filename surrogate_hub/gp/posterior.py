"""The textbook posterior of a GP whose hyperparameters are settled."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Moments, NoiseField, Settings, State, mean_basis
from surrogate_hub.gaussian import draw_centred, require_joint_memory
from surrogate_hub.gp.cholesky import THREADED_FROM, Cholesky, panels
from surrogate_hub.gp.data import TrainingData, read_exact_state
from surrogate_hub.gp.factored import FactoredPosterior, require_exact_memory
from surrogate_hub.gp.means import PosteriorMeans, each_chunk
from surrogate_hub.gp.system import factorise, lower_pairs, solve
from surrogate_hub.kernels import Covariance
from surrogate_hub.threads import parallel_map, serial_blas


class ExactPosterior(FactoredPosterior):
    """An exact GP, with every method of `CapablePosterior` but `held_out`.

    Args:
        kernel: Bound, with its values.
        noise_variance: Ignored if the runs bring their own.
        mean: The prior mean's coefficients, or how many to estimate.
        field: The noise of new runs, if it varies.
        earlier: A posterior on the first of these runs, whose factor is reused.
        settings: Those of the runs, if they are at hand.
    """

    def __init__(
        self,
        runs: TrainingData,
        kernel: Covariance,
        noise_variance: float | None,
        mean: FloatArray | int,
        field: NoiseField | None = None,
        earlier: "ExactPosterior | None" = None,
        settings: Settings | None = None,
    ) -> None:
        settings, self._earlier = settings or runs.settings(), earlier
        require_exact_memory(len(settings), 1.2)
        terms, given = (mean, None) if isinstance(mean, int) else (len(mean), mean)
        with serial_blas():
            super().__init__(runs, kernel, noise_variance, field, settings)
            self._solution = solve(self._factor, settings.y, mean_basis(settings.x, terms), given)
        self._mean, self._earlier = self._solution.mean, None

    def _factorise(self, jitter: float) -> Cholesky:
        noise, known = self._set_noise(jitter), np.empty((0, 0))
        if (earlier := self._earlier) is not None and not jitter:
            # A factor's first rows stay valid up to the first setting whose noise changed.
            changed = np.flatnonzero(noise[: len(earlier._noise)] != earlier._noise)
            done = changed[0] if len(changed) else len(earlier._noise)
            known = earlier._factor.lower[:done, :done]
        return factorise(self._kernel, self._values, self._settings.x, noise, known)

    def _on(self, runs: TrainingData) -> Self:
        model = self._kernel, self._noise_variance, len(self._mean), self._field
        return type(self)(runs, *model, earlier=self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Reverse `state()`."""
        runs, fitted, field = read_exact_state(state)
        return cls(runs, fitted.kernel, fitted.noise_variance, fitted.mean, field)

    def in_chunks(self, work: Callable[[FloatArray], Moments], x: FloatArray) -> Moments:
        """Share the rows among threads, in chunks whose covariances take bounded memory."""
        parts = each_chunk(work, x, len(self._settings))
        if len(parts) == 1:
            return parts[0]
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    def _cross(self, kernel: Covariance, x: FloatArray) -> FloatArray:
        """Return the (settings, m) covariances, in the order that the solves work on."""
        return np.ascontiguousarray(kernel.pairs(self._values, x, self._settings.x).matrix.T)

    def predict(self, x: FloatArray) -> Moments:
        return self.in_chunks(self._predict, x)

    @staticmethod
    def means_of(posteriors: Sequence["ExactPosterior"]) -> PosteriorMeans:
        """Return the means of GPs on the same runs, to be evaluated together."""
        parts = ((each._kernel, each._solution.weights, each._mean) for each in posteriors)
        kernels, weights, priors = zip(*parts, strict=True)
        settings = posteriors[0]._settings.x
        return PosteriorMeans(kernels, settings, np.array(weights), np.array(priors))

    @cached_property
    def _means(self) -> PosteriorMeans:
        return self.means_of([self])

    def predict_mean(self, x: FloatArray) -> FloatArray:
        return self._means(x)[0]

    def mean_with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        mean, slopes = self._means.with_gradient(x)
        return mean[0], slopes[0]

    def _predict(self, x: FloatArray) -> Moments:
        means, crosses = self._means.with_covariances(x, [0])
        return Moments(means[0], *self.variances(x, crosses[0]))

    def variances(self, x: FloatArray, cross: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the latent and the noise's, from (settings, m) covariances that it overwrites."""
        white = self._factor.forward(cross)
        latent = self._kernel.diagonal(self._values, x) - np.einsum("nm,nm->m", white, white)
        return np.maximum(latent, 0), self._noise_at(x)

    def covariance(self, x: FloatArray) -> FloatArray:
        kernel, covariance = self._kernel.remembering(x), np.empty((len(x), len(x)))

        def fill(panel: slice) -> None:
            """Work out the columns `panel` from the diagonal down, and mirror them."""
            prior = lower_pairs(kernel, self._values, x, panel, panel.start).matrix
            block = prior - white[:, panel.start :].T @ white[:, panel]
            square = block[: block.shape[1]]
            square[:] = (square + square.T) / 2
            covariance[panel.start :, panel], covariance[panel, panel.start :] = block, block.T

        with serial_blas():
            white = self._factor.forward(self._cross(kernel, x))
            parallel_map(fill, panels(len(x)), worthwhile=len(x) >= THREADED_FROM)
        return covariance

    def sample(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        require_joint_memory(len(x))
        return self.predict(x).mean + draw_centred(self.covariance(x), count, rng)

    def gradients(self, x: FloatArray) -> Moments:
        return self.in_chunks(self._gradients, x)

    def _gradients(self, x: FloatArray) -> Moments:
        pairs = self._kernel.pairs(self._values, x, self._settings.x)
        mean = pairs.input_gradient(np.broadcast_to(self._solution.weights, pairs.matrix.shape))
        if len(self._mean) > 1:
            mean += self._mean[1:]
        solved = self._factor.solve(pairs.matrix.T)
        latent = -2 * pairs.input_gradient(solved.T)
        latent += self._kernel.diagonal_gradient(self._values, x)
        noise = np.zeros(x.shape) if self._field is None else self._field.gradient(x)
        return Moments(mean, latent, noise)

    def log_likelihood(self) -> float:
        # log p = -(r' K^-1 r + log det K + n log 2 pi) / 2; Rasmussen and Williams, algorithm 2.1.
        spread = self._factor.log_determinant() + len(self._settings) * np.log(2 * np.pi)
        of_averages = -(self._solution.quadratic_form + spread) / 2
        return float(of_averages) + self._replicates_log_likelihood()

    def leave_groups_out(self, groups: IntArray) -> Moments:
        """Predict each run without any setting of its group, given the (n,) groups.

        The errors of a group G are P_GG^-1 (P y)_G, where P is K^-1 with the mean projected out
        (Ginsbourger and Schärer, 2021). With L^-1[:, G] = Q R and C = Q' (the mean's directions),
        P_GG = R' (I - C C') R, which keeps the digits that forming K^-1 would lose.
        """
        settings, factor = self._settings, self._factor
        basis = mean_basis(settings.x, len(self._mean))
        mean, latent = np.empty((2, len(groups)))
        with serial_blas():
            inverse, solution = factor.forward(np.eye(len(basis))), solve(factor, settings.y, basis)
            white = factor.forward((settings.y - basis @ solution.mean)[:, None])[:, 0]
            for group in np.unique(groups):
                held, back = np.unique(settings.group[groups == group], return_inverse=True)
                q, r = np.linalg.qr(inverse[:, held])
                root = solve_triangular(r, np.eye(len(r)), check_finite=False)
                axes, shares, _ = np.linalg.svd(q.T @ solution.mean_directions, full_matrices=False)
                # A group that alone determines a coefficient has nothing left to estimate it from.
                axes *= shares / np.sqrt(np.maximum(1 - shares**2, 1e-9))
                errors = root @ (white @ q + axes @ (white @ q @ axes))
                if self._counts_mean_error:
                    root = np.hstack([root, root @ axes])
                mean[groups == group] = (settings.y[held] - errors)[back]
                latent[groups == group] = (np.vecdot(root, root) - self._noise[held])[back]
        noise = self._runs.noise_variance
        noise = np.full(len(groups), self._noise_variance) if noise is None else noise.copy()
        return Moments(mean, np.maximum(latent, 0), noise)

    def with_noise(self, noise_variance: FloatArray) -> "ExactPosterior":
        """Return the posterior of the same runs and kernel, had each run this (n,) noise."""
        runs = self._runs._replace(noise_variance=noise_variance)
        return ExactPosterior(runs, self._kernel, None, len(self._mean))
