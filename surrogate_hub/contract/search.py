"""Bounds and start values for a GP's hyperparameters, taken from the data where not given."""

from collections import Counter

import numpy as np

from surrogate_hub.arrays import FloatArray, robust_ranges
from surrogate_hub.kernels import Kernel, Parameter
from surrogate_hub.kernels.parameter import Kind, Slot

# Default bounds, as multiples of a parameter's natural size.
_BOUNDS = {
    Kind.LENGTH: (1e-4, 1e5),
    Kind.PERIOD: (1e-4, 1e3),
    Kind.FREQUENCY: (1e-4, 1e4),
    Kind.BANDWIDTH: (1e-5, 1e4),
    Kind.WIDTH: (1e-2, 1e4),
    Kind.SHAPE: (1e-2, 1e4),
    Kind.VARIANCE: (1e-10, 1e10),
    Kind.SLOPE_VARIANCE: (1e-10, 1e10),
    Kind.CUSTOM: (1e-12, 1e12),
}
# The standard deviation of random starts, on the log scale, where it is not 1.
_SPREAD = {Kind.PERIOD: 0.0, Kind.FREQUENCY: 0.0, Kind.CUSTOM: 1.5}
_PERIODOGRAM_ROWS = 500


class SearchSpace:
    """The kernel's slots followed by the noise variance, with the free ones on a log scale.

    A point of the space holds the logarithms of the free parameters.

    Attributes:
        free: (slots + 1,) which parameters are searched.
        lower, upper: The bounds on a point.
        sizes: (slots + 1,) natural magnitudes; a lengthscale's is the range of its inputs.
    """

    def __init__(
        self, kernel: Kernel, noise: Parameter, x: FloatArray, y: FloatArray, *, least_noise: float
    ) -> None:
        """Take a bound kernel, y less its prior mean, and the default lowest noise over y^2."""
        self.kernel, self.noise = kernel, noise
        self.slots = (*kernel.slots, Slot("noise", Kind.NOISE, noise, ()))
        self._x, self._y = x, y
        self._ranges = robust_ranges(x)
        self._periods: dict[int, list[float]] = {}
        self.signal = float(np.mean(y**2)) or 1.0
        given = [slot.parameter for slot in self.slots]
        self.free = np.array([not parameter.fixed for parameter in given])
        starts = (p.prior.median() if p.prior and p.value is None else p.value for p in given)
        self._given = np.array(list(starts), dtype=np.float64)
        self._low, self._high = np.array([p.bounds for p in given], dtype=np.float64).T
        self.sizes = self._matched(np.array([self._size(slot) for slot in self.slots]))

        factors = np.array([_BOUNDS.get(slot.kind, (least_noise, 1e3)) for slot in self.slots])
        # A default bound makes way for a start, or for the other bound, that lies beyond it.
        low = np.fmin(self.sizes * factors[:, 0], np.fmin(self._given, self._high) / 100)
        high = np.fmax(self.sizes * factors[:, 1], np.fmax(self._given, self._low) * 100)
        self._low = np.where(self.free, np.where(np.isnan(self._low), low, self._low), 1.0)
        self._high = np.where(self.free, np.where(np.isnan(self._high), high, self._high), 1.0)
        self.lower, self.upper = np.log(self._low[self.free]), np.log(self._high[self.free])

    def values(self, point: FloatArray) -> FloatArray:
        """Return all the kernel's values at a point, and last the noise variance."""
        values = self._given.copy()
        values[self.free] = np.exp(point)
        return values

    def within_bounds(self, values: FloatArray) -> FloatArray:
        """Return the values, with the free ones clipped to their bounds."""
        return np.where(self.free, np.clip(values, self._low, self._high), values)

    def starts(
        self, count: int, rng: np.random.Generator, first_noise: float = 1e-2
    ) -> list[FloatArray]:
        """Return points to search from: the user's or the likeliest first, then a short one.

        Long lengthscales mistake fine structure for noise, and never find their way back.
        `first_noise` is the first point's noise, over y^2.
        """
        first = np.where(np.isnan(self._given), self._guess(1.5, first_noise, 0), self._given)
        guesses = [first, self._guess(self._fine(), 1e-2, 0)]
        spread = np.array([_SPREAD.get(slot.kind, 1.0) for slot in self.slots])
        for rank in range(count - 2):
            guess = self._guess(1.0, 10 ** rng.uniform(-5, -0.5), rank)
            guess *= np.exp(spread * rng.standard_normal(len(guess)))
            anywhere = self._low * (self._high / self._low) ** rng.random(len(guess))
            outside = (spread > 0) & ((guess < self._low) | (guess > self._high))
            guesses.append(np.where(outside, anywhere, guess))
        return [np.log(self.within_bounds(guess)[self.free]) for guess in guesses[:count]]

    def _size(self, slot: Slot) -> float:
        if slot.parameter.fixed or slot.kind is Kind.CUSTOM:
            return 1.0 if slot.parameter.value is None else slot.parameter.value
        if slot.kind in (Kind.LENGTH, Kind.PERIOD):
            return self._range(slot)
        if slot.kind in (Kind.FREQUENCY, Kind.BANDWIDTH):
            return 1 / self._range(slot)
        if slot.kind is Kind.SLOPE_VARIANCE:
            return 1 / (float(np.mean(self._x[:, slot.columns] ** 2)) * len(slot.columns) or 1.0)
        return self.signal if slot.kind is Kind.NOISE else 1.0

    def _range(self, slot: Slot) -> float:
        return max(self._ranges[column] for column in slot.columns) or 1.0

    def _matched(self, values: FloatArray) -> FloatArray:
        """Scale the free amplitudes so that the prior's variance is about that of the data."""
        amplitudes = [i for i in self.kernel.amplitudes() if self.free[i]]
        if len(amplitudes) < len(self.kernel.amplitudes()) or not amplitudes:
            variances = [i for i, slot in enumerate(self.slots) if slot.kind is Kind.VARIANCE]
            values[[i for i in variances if self.free[i]]] *= self.signal
        else:
            prior = self.kernel.diagonal(values[:-1], self._x[:256]).mean()
            values[amplitudes] *= self.signal / prior if prior > 0 else 1.0
        return values

    def _fine(self) -> float:
        """Return about how much shorter than usual a lengthscale these rows could resolve."""
        n, d = self._x.shape
        return min(0.35, 5 * n ** (-1 / d))

    def _guess(self, shortening: float, noise_ratio: float, rank: int) -> FloatArray:
        guess, waves = self.sizes.copy(), Counter[tuple[int, ...]]()
        for i in np.flatnonzero(self.free).tolist():
            kind = self.slots[i].kind
            if kind is Kind.LENGTH:  # Two typical rows then lie about one lengthscale apart.
                guess[i] *= 0.4 * np.sqrt(self._x.shape[1]) * shortening
            elif kind is Kind.PERIOD:
                periods = self._periods[i] = self._periods.get(i) or self._likely_periods(i)
                guess[i] = periods[rank % len(periods)]
            elif kind is Kind.FREQUENCY:  # The waves of a mixture start at different peaks.
                periods = self._periods[i] = self._periods.get(i) or self._peaks(i, 0, np.inf)
                turn = waves[self.slots[i].columns] * (1 + rank % 3) + rank // 3 % 2
                guess[i] = 1 / periods[turn % len(periods)]
                waves[self.slots[i].columns] += 1
            elif kind is Kind.BANDWIDTH:  # A wave then fades over much of its input's range.
                guess[i] *= 0.3 / shortening
        guess[-1] *= noise_ratio if self.free[-1] else 1.0
        return guess

    def _likely_periods(self, index: int) -> list[float]:
        ranked = self._peaks(index, self._low[index], self._high[index])
        # The strongest peak can be a harmonic, so twice and three times its period come next.
        return [ranked[0], 2 * ranked[0], *ranked[1:2], 3 * ranked[0], *ranked[2:6]]

    def _peaks(self, index: int, low: float, high: float) -> list[float]:
        """Return the periods of the periodogram's peaks between two, strongest first."""
        rows = slice(None, None, -(-len(self._y) // _PERIODOGRAM_ROWS))
        t = self._x[rows, self.slots[index].columns[0]]
        y = self._y[rows] - self._y[rows].mean()
        cycles = np.arange(0.5, min(len(np.unique(t)), _PERIODOGRAM_ROWS) / 2 + 0.6, 0.1)
        periods = self._range(self.slots[index]) / cycles
        power = np.abs(np.exp(2j * np.pi * np.outer(1 / periods, t - t[0])) @ y)
        power[(periods < low) | (periods > high)] = -1
        padded = np.pad(power, 1, constant_values=-1)
        peaks = np.flatnonzero((power >= padded[:-2]) & (power >= padded[2:]))
        return periods[peaks[np.argsort(-power[peaks], kind="stable")]].tolist()
