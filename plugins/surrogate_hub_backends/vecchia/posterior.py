"""The posterior of a GP on a large table, whose hyperparameters are settled."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows
from surrogate_hub.contract import Hyperparameters, Moments, NoiseField, State, mean_basis
from surrogate_hub.kernels import Covariance, Kernel
from surrogate_hub.memory import require_memory
from surrogate_hub.threads import parallel_map, serial_blas, spans
from surrogate_hub_backends.numpy_gp.portable import Runs, exact_state, read_exact_state
from surrogate_hub_backends.vecchia.blocks import Block, plan_blocks, shuffled
from surrogate_hub_backends.vecchia.joint import Chain
from surrogate_hub_backends.vecchia.kriging import Kriged, Kriging
from surrogate_hub_backends.vecchia.nearness import Finder, Place, ScaledPlace
from surrogate_hub_backends.vecchia.split import STORED_LOADINGS, Split
from surrogate_hub_backends.vecchia.trend import fit_trend

NEIGHBOURS = 60
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 128, 600
# More rows than this add next to nothing to the trend. All rows still serve as neighbours.
_MOST_TREND_ROWS = 100_000
_CHUNK = 256


class Effort(NamedTuple):
    """How many neighbours a point has, and at most how many landmarks; None suits the table."""

    neighbours: int = NEIGHBOURS
    landmarks: int | None = None

    def landmarks_for(self, n: int) -> int:
        affordable = min(max(STORED_LOADINGS // n, _FEWEST_LANDMARKS), _MOST_LANDMARKS)
        return min(self.landmarks or affordable, n)

    def require_memory(self, n: int) -> None:
        size = min(4 * self.neighbours, n) + self.landmarks_for(n)
        require_memory(
            8 * (4 * size**2 + 2 * _CHUNK * size),
            f"A fit with {self.neighbours:,} neighbours and {self.landmarks_for(n):,} landmarks",
            "Ask for fewer.",
        )


class VecchiaPosterior:
    """Takes ExactPosterior's arguments, and equals it when all settings are neighbours."""

    def __init__(
        self,
        runs: Runs,
        kernel: Covariance,
        noise_variance: float | None,
        mean: FloatArray | int,
        field: NoiseField | None = None,
        *,
        place: Place | None = None,
        effort: Effort = Effort(),  # noqa: B008  (immutable)
    ) -> None:
        """`place` may be left out for an ordinary kernel, whose lengthscales give it."""
        self._runs, self._kernel, self._noise_variance = runs, kernel, noise_variance
        self._field, self._effort = field, effort
        if place is None:
            assert isinstance(kernel, Kernel)
            place = ScaledPlace.of(kernel, runs.x)
        self._place, settings = place, runs.settings()
        effort.require_memory(n := len(settings))
        order = shuffled(n)
        self._settings, self._of_run = settings.take(order), np.argsort(order)[settings.group]
        self._level = 1.0 if noise_variance is None else noise_variance
        x, noise = self._settings.x, self._level * self._settings.relative_noise
        with serial_blas():
            self._places = place(x)
            self._finder = Finder(self._places)
            self._split = Split(kernel, x, noise, effort.landmarks_for(n))
            self._kriging = self._krige(np.arange(min(n, _MOST_TREND_ROWS)), mean)

    def _krige(self, informing: IntArray, mean: FloatArray | int) -> Kriging:
        """Fit the trend to some of the settings."""
        planned = plan_blocks(self._places[informing], self._effort.neighbours)
        blocks = [Block(informing[rows], given) for rows, given in planned]
        x, y = self._settings.x, self._settings.y
        trend = fit_trend(self._split, y, blocks, mean)
        return Kriging(self._split, trend, y - mean_basis(x, len(trend.mean)) @ trend.mean)

    def _neighbours(self, x: FloatArray, extra: int = 0) -> IntArray:
        return self._finder.nearest(self._place(x), self._effort.neighbours + extra)

    def _kriged(self, x: FloatArray) -> Kriged:
        return self._kriging.predict(x, self._neighbours(x))

    def predict(self, x: FloatArray) -> Moments:
        def work(rows: slice) -> Moments:
            kriged = self._kriged(x[rows])
            return Moments(kriged.mean, kriged.variance, self._noise_at(x[rows]))

        return _in_chunks(work, (len(x),))

    def _noise_at(self, x: FloatArray) -> FloatArray:
        if self._field is not None:
            return self._field.variance(x)
        given = self._runs.noise_variance
        return np.full(len(x), self._level if given is None else given[:_MOST_TREND_ROWS].mean())

    def gradients(self, x: FloatArray) -> Moments:
        def work(rows: slice) -> Moments:
            at = x[rows]
            noise = np.zeros(at.shape) if self._field is None else self._field.gradient(at)
            return Moments(*self._kriging.gradients(at, self._neighbours(at)), noise)

        return _in_chunks(work, x.shape)

    def leave_out(self, runs: IntArray) -> Moments:
        """Predict a few of the training runs, each without any run at its setting.

        The trend is fitted again without them all, so keep them to a fraction of the table.
        """
        chosen, back = np.unique(self._of_run[runs], return_inverse=True)
        others = np.setdiff1d(np.arange(min(len(self._settings), _MOST_TREND_ROWS)), chosen)
        with serial_blas():
            kriging = self._krige(others, len(self._kriging.trend.mean))

        def work(rows: slice) -> Moments:
            x = self._settings.x[chosen[rows]]
            nearest = self._neighbours(x, extra=1)
            itself_last = np.argsort(nearest == chosen[rows, None], axis=1, kind="stable")
            kriged = kriging.predict(x, np.take_along_axis(nearest, itself_last[:, :-1], axis=1))
            return Moments(kriged.mean, kriged.variance, self._noise_at(x))

        mean, latent, noise = (part[back] for part in _in_chunks(work, chosen.shape))
        given = self._runs.noise_variance
        return Moments(mean, latent, noise if given is None else given[runs])

    def _joint(self, x: FloatArray) -> tuple[Kriged, Chain, IntArray]:
        """Return the distinct points' predictions and errors, and each row's place among them."""
        first, group = distinct_rows(x)
        order = shuffled(len(first))
        points = x[first[order]]
        parts = parallel_map(lambda rows: self._kriged(points[rows]), spans(0, len(first), _CHUNK))
        kriged = Kriged(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
        places, neighbours = self._place(points), self._neighbours(points)
        chain = Chain(self._split, points, places, neighbours, kriged.remainder)
        return kriged, chain, np.argsort(order)[group]

    def covariance(self, x: FloatArray) -> FloatArray:
        with serial_blas():
            kriged, chain, back = self._joint(x)
            root = chain.correlate(np.eye(len(kriged.mean)))
            root *= np.sqrt(kriged.remainder / np.vecdot(root, root))[:, None]
            covariance = root @ root.T + kriged.through_trend.T @ kriged.through_trend
        return covariance[np.ix_(back, back)]

    def sample(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        with serial_blas():
            kriged, chain, back = self._joint(x)
            errors = chain.correlate(rng.standard_normal((len(kriged.mean), count)))
            errors *= np.sqrt(kriged.remainder / chain.variances())[:, None]
            trend = rng.standard_normal((count, len(kriged.through_trend))) @ kriged.through_trend
        return (kriged.mean + errors.T + trend)[:, back]

    def log_likelihood(self) -> float:
        n, trend = len(self._settings), self._kriging.trend
        if n > _MOST_TREND_ROWS:
            with serial_blas():
                trend = self._krige(np.arange(n), trend.mean).trend
        level = self._level or 2 * float(self._split.noise.mean())
        scatter = self._settings.scatter_log_likelihood(level)
        return float(scatter - (trend.deviance + n * np.log(2 * np.pi)) / 2)

    def condition(
        self, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None = None
    ) -> "VecchiaPosterior":
        runs = self._runs.extended(x, y, noise_variance, self._field)
        model = self._kernel, self._noise_variance, len(self._kriging.trend.mean), self._field
        return VecchiaPosterior(runs, *model, place=self._place, effort=self._effort)

    def hyperparameters(self) -> Hyperparameters:
        assert isinstance(self._kernel, Kernel)
        return Hyperparameters(self._kernel, self._kriging.trend.mean.copy(), self._noise_variance)

    def state(self) -> State:
        state = exact_state(self._runs, self.hyperparameters(), self._field)
        return replace(state, settings={**state.settings, "effort": self._effort}, backend=None)

    @classmethod
    def from_state(cls, state: State) -> "VecchiaPosterior":
        runs, (kernel, mean, noise), field = read_exact_state(state)
        return cls(runs, kernel, noise, mean, field, effort=Effort(*state.settings["effort"]))


def _in_chunks(work: Callable[[slice], Moments], shape: tuple[int, ...]) -> Moments:
    moments: Any = np.empty((3, *shape))

    def fill(rows: slice) -> None:
        moments[:, rows] = work(rows)

    with serial_blas():
        parallel_map(fill, spans(0, shape[0], _CHUNK))
    return Moments(*moments)
