"""Finding the likeliest hyperparameters with few evaluations on all the rows.

Several starts run on a subset. The best carries on through larger subsets, so that the full
table needs only a few Newton steps.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from surrogate_hub.arrays import FloatArray, nonzero_ranges
from surrogate_hub.contract import SearchSpace, Settings, mean_basis
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.newton import Trial, minimise
from surrogate_hub.gp.system import least_squares, relative_nugget
from surrogate_hub.kernels import Covariance, Kernel, Parameter
from surrogate_hub.kernels.parameter import Kind

MakeLikelihood: TypeAlias = Callable[[SearchSpace, Settings, int], Likelihood]

# Gains in log likelihood below which a descent stops.
_FINAL_GAIN, _ROUGH_GAIN = 0.01, 0.3
_FIRST_SUBSET = 250
_LARGEST_RETRY = 2000
_MOST_STARTS = 8
_SCREENED_STARTS = 64


def search_space(
    kernel: Kernel,
    noise: Parameter,
    rows: Settings | TrainingData,
    mean_terms: int,
    least_noise: float = 1e-24,
) -> SearchSpace:
    """Size the space by what the prior mean leaves of y. The nugget already bounds the noise."""
    basis = mean_basis(rows.x, mean_terms)
    varying = rows.y - basis @ least_squares(basis, rows.y)[0]
    return SearchSpace(kernel, noise, rows.x, varying, least_noise=least_noise)


def fitted_noise(
    noise: Parameter, found: float, kernel: Covariance, x: FloatArray, nugget: float | None = None
) -> float:
    """Return the noise variance to report: a learned one includes the (relative) nugget."""
    if noise.fixed:
        return float(found)
    added = (nugget or relative_nugget(len(x))) * kernel.diagonal(kernel.values(), x).mean()
    return float(np.clip(found + added, noise.bounds[0] or 0, noise.bounds[1] or np.inf))


def maximise_likelihood(
    settings: Settings,
    kernel: Kernel,
    noise: Parameter,
    mean_terms: int,
    rng: np.random.Generator,
    *,
    starts: int | None = None,
    likelihood: MakeLikelihood = Likelihood,
    nugget: float | None = None,
) -> tuple[Kernel, float]:
    """Return a bound kernel fixed at its likeliest values, and the likeliest noise variance.

    Where parameters have priors, these are the most probable values.

    Args:
        starts: How many points to search from. By default, as many as it takes for some to agree.
        likelihood: Called as `Likelihood` is, for each subset of the settings.
        nugget: Over the prior variance, if the likelihood does not use `relative_nugget`.
    """
    space = search_space(kernel, noise, settings, mean_terms)
    point = tune(space, settings, mean_terms, starts, rng, likelihood)
    values = space.within_bounds(space.values(point))
    fitted = kernel.fixed_at(values[:-1])
    return fitted, fitted_noise(noise, values[-1], fitted, settings.x, nugget)


def tune(
    space: SearchSpace,
    settings: Settings,
    mean_terms: int,
    starts: int | None,
    rng: np.random.Generator,
    likelihood: MakeLikelihood = Likelihood,
) -> FloatArray:
    """Return the best point found. With `starts` None, the data decide how many are tried."""
    if not len(space.lower):
        return space.lower
    # A freed block raises the size below which malloc keeps its pages, which spares every
    # evaluation the page faults of its temporaries.
    np.empty(2**21)
    n = len(settings)
    order = rng.permutation(n)
    sizes = [n]
    smallest = max(_FIRST_SUBSET, 6 * (len(space.lower) + mean_terms))
    while sizes[0] > 1.3 * smallest:
        sizes.insert(0, max(smallest, sizes[0] // 2))

    point = None
    for size in sizes:
        rows = settings if size == n else settings.take(order[:size])
        stage = _Stage(space, likelihood(space, rows, mean_terms), final=size == n)
        if point is None:
            stage.explore(starts, rng)
        else:
            stage.descend(point)
        if starts is None:
            if point is not None and size <= _LARGEST_RETRY:
                stage.retry_shorter()
            stage.chase_fine_structure(rng)
        point = stage.best()
    assert point is not None
    return point


class _Stage:
    """The descents on one subset of the rows."""

    def __init__(self, space: SearchSpace, likelihood: Likelihood, *, final: bool) -> None:
        self._likelihood, self._space, self._final = likelihood, space, final
        self._rows = likelihood.settings
        self._slots = [
            s for s, free in zip(self._space.slots, self._space.free, strict=True) if free
        ]
        self._lengths = np.array([slot.kind is Kind.LENGTH for slot in self._slots])
        self._log_sizes = np.log(self._space.sizes[self._space.free])
        self._found: list[Trial] = []

    def descend(self, point: FloatArray) -> None:
        """Add a local optimum, located precisely only once it leads on all the rows."""
        lead = self._found[0].value - _FINAL_GAIN if self._found else np.inf
        space, impatient = self._space, bool(self._found) and self._explains_nearly_all()

        def tolerance(value: float) -> float:
            if value < lead:
                return _FINAL_GAIN if self._final else _ROUGH_GAIN
            # Giving up on a start that trails far halves the cost of a fit with inert inputs.
            return max(_ROUGH_GAIN, impatient * (value - lead) / 4)

        start = np.clip(point, space.lower, space.upper)
        found = minimise(self._likelihood, start, space.lower, space.upper, tolerance=tolerance)
        self._found = sorted([*self._found, found], key=lambda trial: trial.value)

    def explore(self, starts: int | None, rng: np.random.Generator) -> None:
        rugged = any(
            slot.kind in (Kind.PERIOD, Kind.FREQUENCY, Kind.CUSTOM) for slot in self._slots
        )
        count = starts or _MOST_STARTS
        # Starting without noise keeps weak inputs in play; once dropped they seldom return.
        points = self._space.starts(
            max(count, _SCREENED_STARTS) if rugged and count > 2 else count, rng, first_noise=1e-7
        )
        if len(points) > count:
            points[2:] = sorted(points[2:], key=lambda point: self._likelihood(point).value)
        for point in points[:count]:
            self.descend(point)
            if starts is None and not rugged and self._settled():
                break

    def _settled(self) -> bool:
        """Say whether enough starts agree. Few rows make a rougher likelihood, and cheap starts."""
        agreeing = sum(trial.value < self._found[0].value + 1 for trial in self._found)
        if len(self._rows) <= 120:
            return agreeing >= 3
        return agreeing >= 2 or (len(self._found) >= 2 and self._explains_nearly_all())

    def _explains_nearly_all(self) -> bool:
        """Say whether the best fit leaves little room for missed structure, where starts cost."""
        return self._final and len(self._rows) > 120 and self._noise_share() < 0.01

    def _noise_share(self) -> float:
        noise = self._space.values(self._found[0].point)[-1] * self._rows.relative_noise.mean()
        return float(noise / self._space.signal)

    def best(self) -> FloatArray:
        """Return the best point, fit to be the next subset's start if there is one."""
        point = self._found[0].point
        return point if self._final else self._likelihood.reset_noise(point)

    def retry_shorter(self) -> None:
        """Under heavy noise a subset sees only the trend, and a finer optimum appears later."""
        if self._noise_share() > 0.1 and self._lengths.any():
            point = self._found[0].point
            self.descend(np.where(self._lengths, np.minimum(point, self._log_sizes) - 1, point))

    def chase_fine_structure(self, rng: np.random.Generator) -> None:
        """Where neighbours share their residuals, try lengthscales short enough to follow them."""
        residuals = self._likelihood.best_residuals
        if self._noise_share() < 1e-4 or not residuals.std() > 0:
            return
        columns = _columns_of_agreement(self._rows.x, residuals)
        chosen = self._lengths & [not columns.isdisjoint(slot.columns) for slot in self._slots]
        if chosen.any():
            point = self._space.starts(1, rng, self._noise_share() / 4)[0]
            spacing = len(self._rows) ** (-1 / len(columns))
            point[chosen] = self._log_sizes[chosen] + np.log(spacing * 4 / len(columns) ** 2)
            self.descend(point)


def _columns_of_agreement(x: FloatArray, residuals: FloatArray) -> set[int]:
    """Return the columns along which neighbours' residuals correlate beyond chance, if any."""
    n, d = x.shape
    standard = (residuals - residuals.mean()) / residuals.std()
    ordered = standard[np.argsort(x, axis=0)]
    scores = np.vecdot(ordered[1:].T, ordered[:-1].T) / np.sqrt(n)
    if scores.max() > 4:
        return {int(scores.argmax())}
    if 1 < d <= 4:
        unit = x / nonzero_ranges(x)
        nearest = KDTree(unit).query(unit, [2])[1][:, 0]
        if standard @ standard[nearest] > 5 * np.sqrt(n):
            return set(range(d))
    return set()
