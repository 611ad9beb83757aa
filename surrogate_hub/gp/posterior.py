"""The textbook posterior of a GP whose hyperparameters are settled."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, solve_triangular

from surrogate_hub.arrays import FloatArray, IntArray, spans
from surrogate_hub.contract import (
    Hyperparameters,
    Moments,
    NoiseField,
    Settings,
    State,
    mean_basis,
)
from surrogate_hub.gaussian import draw_centred, require_joint_memory
from surrogate_hub.gp.cholesky import THREADED_FROM, Cholesky
from surrogate_hub.gp.data import TrainingData, exact_state, read_exact_state
from surrogate_hub.gp.system import (
    factorise,
    invalid_kernel,
    lower_pairs,
    panels,
    relative_nugget,
    solve,
)
from surrogate_hub.kernels import Covariance, Kernel
from surrogate_hub.memory import require_memory
from surrogate_hub.threads import Result, parallel_map, serial_blas

_NOTHING = np.empty((0, 0))


def require_exact_memory(settings: int, matrices: float) -> None:
    require_memory(
        matrices * 8 * settings**2,
        f"An exact GP on {settings:,} distinct settings",
        "Use the backend 'vecchia' or 'auto', or fewer rows (--rows N on the command line).",
    )


class ExactPosterior:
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
        """Factorise and solve.

        Args:
            kernel: Bound, with its values.
            noise_variance: None if the runs bring their own.
            mean: The prior mean's coefficients, or how many to estimate.
            field: The noise of new runs, if it varies.
            earlier: A posterior on the first of these runs, whose factor is reused.
            settings: Those of the runs, if they are at hand.
        """
        self._runs, self._noise_variance, self._field = runs, noise_variance, field
        self._settings = settings = settings or runs.settings()
        self._kernel, self._values = kernel.remembering(settings.x), kernel.values()
        self._level = 1.0 if noise_variance is None else noise_variance
        require_exact_memory(len(settings), 1.2)
        terms, given = (mean, None) if isinstance(mean, int) else (len(mean), mean)
        with serial_blas():
            self._factor = self._factorise(earlier)
            self._solution = solve(self._factor, settings.y, mean_basis(settings.x, terms), given)

    def _factorise(self, earlier: "ExactPosterior | None") -> Cholesky:
        x, stated = self._settings.x, self._level * self._settings.relative_noise
        prior = self._kernel.diagonal(self._values, x)
        self._floor = relative_nugget(len(x)) * prior
        for raised in (0.5, 1e1, 1e3, 1e5):
            self._noise: FloatArray = np.maximum(stated, raised * self._floor)
            known = _NOTHING
            if earlier is not None and raised < 1:
                # A factor's first rows stay valid up to the first setting whose noise changed.
                changed = np.flatnonzero(self._noise[: len(earlier._noise)] != earlier._noise)
                done = changed[0] if len(changed) else len(earlier._noise)
                known = earlier._factor.lower[:done, :done]
            try:
                return factorise(self._kernel, self._values, x, self._noise, known)
            except LinAlgError:
                continue
        raise invalid_kernel()

    @classmethod
    def from_state(cls, state: State) -> "ExactPosterior":
        runs, fitted, field = read_exact_state(state)
        return cls(runs, fitted.kernel, fitted.noise_variance, fitted.mean, field)

    def state(self) -> State:
        return exact_state(self._runs, self.hyperparameters(), self._field)

    def hyperparameters(self) -> Hyperparameters:
        assert isinstance(self._kernel, Kernel)
        return Hyperparameters(self._kernel, self._solution.mean.copy(), self._noise_variance)

    def _each_chunk(self, work: Callable[[FloatArray], Result], x: FloatArray) -> list[Result]:
        chunks = spans(0, max(len(x), 1), max(256, 2**17 // len(self._settings)))
        with serial_blas():
            return parallel_map(lambda rows: work(x[rows]), chunks)

    def _in_chunks(self, work: Callable[[FloatArray], Moments], x: FloatArray) -> Moments:
        parts = self._each_chunk(work, x)
        if len(parts) == 1:
            return parts[0]
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    def _cross(self, kernel: Covariance, x: FloatArray) -> FloatArray:
        """Return the (settings, m) covariances, in the order that the solves work on."""
        return np.ascontiguousarray(kernel.pairs(self._values, x, self._settings.x).matrix.T)

    def predict(self, x: FloatArray) -> Moments:
        return self._in_chunks(self._predict, x)

    def predict_mean(self, x: FloatArray) -> FloatArray:
        def of_chunk(x: FloatArray) -> FloatArray:
            return self._mean(x, self._kernel.pairs(self._values, x, self._settings.x).matrix.T)

        return np.concatenate(self._each_chunk(of_chunk, x))

    def _mean(self, x: FloatArray, cross: FloatArray) -> FloatArray:
        coefficients = self._solution.mean
        return self._solution.weights.dot(cross) + mean_basis(x, len(coefficients)).dot(
            coefficients
        )

    def _predict(self, x: FloatArray) -> Moments:
        kernel = self._kernel.remembering(x)
        mean = self._mean(x, cross := self._cross(kernel, x))
        white = self._factor.forward(cross)
        latent = kernel.diagonal(self._values, x) - np.einsum("nm,nm->m", white, white)
        return Moments(
            mean, np.maximum(latent, 0), self._runs.noise_at(x, self._level, self._field)
        )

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
        return self._in_chunks(self._gradients, x)

    def _gradients(self, x: FloatArray) -> Moments:
        pairs = self._kernel.pairs(self._values, x, self._settings.x)
        mean = pairs.input_gradient(np.broadcast_to(self._solution.weights, pairs.matrix.shape))
        if len(self._solution.mean) > 1:
            mean += self._solution.mean[1:]
        solved = self._factor.backward(self._factor.forward(pairs.matrix.T.copy()))
        latent = -2 * pairs.input_gradient(solved.T)
        latent += self._kernel.diagonal_gradient(self._values, x)
        noise = np.zeros(x.shape) if self._field is None else self._field.gradient(x)
        return Moments(mean, latent, noise)

    def log_likelihood(self) -> float:
        settings = self._settings
        spread = self._factor.log_determinant() + len(settings) * np.log(2 * np.pi)
        level = self._level or float(self._floor.mean())
        return float(
            -(self._solution.quadratic_form + spread) / 2
        ) + settings.scatter_log_likelihood(level)

    def leave_one_out(self) -> Moments:
        """Dubrule (1983): the mean's coefficients are estimated again without each setting."""
        settings, factor, solution = self._settings, self._factor, self._solution
        with serial_blas():
            diagonals = parallel_map(
                lambda panel: factor.trace_weights(panel).diagonal().copy(),
                panels(len(settings)),
                worthwhile=len(settings) >= THREADED_FROM,
            )
            precision = np.concatenate(diagonals)
            through_mean = factor.backward(solution.mean_directions.copy())
            weights = solve(factor, settings.y, mean_basis(settings.x, len(solution.mean))).weights
        # A setting that alone determines a coefficient has nothing left to be predicted from.
        remaining = np.maximum(precision - np.vecdot(through_mean, through_mean), 1e-9 * precision)
        mean = settings.y - weights / remaining
        latent = np.maximum(1 / precision - self._noise, 0)
        noise = self._runs.noise_variance
        noise = np.full(len(settings.group), self._level) if noise is None else noise.copy()
        return Moments(mean[settings.group], latent[settings.group], noise)

    def leave_groups_out(self, groups: IntArray) -> Moments:
        """Predict each run without any setting of its group, given the (n,) groups.

        The errors of a group G are P_GG^-1 (P y)_G, where P is K^-1 with the mean projected out
        (Ginsbourger and Schärer, 2021). With L^-1[:, G] = Q R and C = Q' (the mean's directions),
        P_GG = R' (I - C C') R, which keeps the digits that forming K^-1 would lose.
        """
        settings, factor = self._settings, self._factor
        basis = mean_basis(settings.x, len(self._solution.mean))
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
                mean[groups == group] = (settings.y[held] - errors)[back]
                latent[groups == group] = (np.vecdot(root, root) - self._noise[held])[back]
        noise = self._runs.noise_variance
        noise = np.full(len(groups), self._level) if noise is None else noise.copy()
        return Moments(mean, np.maximum(latent, 0), noise)

    def with_noise(self, noise_variance: FloatArray) -> "ExactPosterior":
        """Return the posterior of the same runs and kernel, had each run this (n,) noise."""
        runs = self._runs._replace(noise_variance=noise_variance)
        return ExactPosterior(runs, self._kernel, None, len(self._solution.mean))

    def condition(
        self, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None = None
    ) -> "ExactPosterior":
        runs = self._runs.extended(x, y, noise_variance, self._field)
        terms = len(self._solution.mean)
        return ExactPosterior(runs, self._kernel, self._noise_variance, terms, self._field, self)
