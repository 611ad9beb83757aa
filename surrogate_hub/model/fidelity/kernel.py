"""The covariance of the discrepancy between two levels, and the prior of its parameters."""

from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray

_OFFSET_VARIANCE = 100.0
# The median log amplitude of each part, relative to the output's spread.
_AMPLITUDES = {
    "linear": -2.5,
    "quadratic": -4.0,
    "higher": -6.0,
    "like_coarse": -3.0,
    "in_coarse_terms": -3.0,
    "smooth": -2.5,
    "relative": -3.0,
    "rough": -6.0,
    "bent": -6.0,
    "nugget": -5.0,
}
# Standard deviations of logarithms. An amplitude has one above its median, and another below.
_ABOVE, _BELOW, _LENGTH_SPREAD, _INPUT_SPREAD = 2.5, 6.5, 0.8, 0.8
_LARGEST_LOG_AMPLITUDE = 4.0
_FADING, _FADES_BELOW = 10.0, -0.4  # A third of the prior has little besides its linear part.
_LEADING, _TERM_SPREAD = 6, 1.5  # The coarse level's largest terms each have their own factor.
_OTHERS = 5
GAIN_SPREAD = 1.5


class Sites(NamedTuple):
    """What the kernel knows of m points. The last four are (m, 1), and averages over a field.

    Attributes:
        u: (m, d) the inputs, from -1/2 to 1/2.
        terms: (m, terms) their polynomials.
        level, size: The coarse prediction: standardised, and relative to its usual size.
        error, noise: The coarse model's standard deviations.
    """

    u: FloatArray
    terms: FloatArray
    level: FloatArray
    size: FloatArray
    error: FloatArray
    noise: FloatArray


class LinkKernel(NamedTuple):
    """One kernel, whose parts are (1, width), or several along a first axis.

    Attributes:
        terms: The variance of each polynomial's coefficient.
        rates, level_rate, error_rate: Inverse squared lengthscales: by input, of the coarse
            prediction, and of its error.
        smooth, relative: The variances of an RBF kernel, and of the same times the coarse size.
        rough: That of a Matérn 3/2 kernel.
        bent: That of an RBF kernel in the coarse prediction.
        gain, noise_gain: What multiplies the variances of the coarse error and noise.
    """

    terms: FloatArray
    rates: FloatArray
    level_rate: FloatArray
    error_rate: FloatArray
    smooth: FloatArray
    relative: FloatArray
    rough: FloatArray
    bent: FloatArray
    gain: FloatArray
    noise_gain: FloatArray
    nugget: FloatArray

    def take(self, index: Any) -> "LinkKernel":
        return LinkKernel(*(part[index] for part in self))

    def __call__(self, a: Sites, b: Sites) -> FloatArray:
        squares = squared_distances(a.u, b.u, self.rates)
        total = a.terms @ (self.terms * b.terms).mT + _OFFSET_VARIANCE
        total += np.exp(-0.5 * squares) * (self.smooth + self.relative * (a.size * b.size.T))
        total += self.rough * _matern(squares)
        total += self.bent * np.exp(-0.5 * self.level_rate * (a.level - b.level.T) ** 2)
        if b.error.any():
            near = _matern(squared_distances(a.u, b.u, self.error_rate.flat[0]))
            total += self.gain * (a.error * b.error.T * near)
        return total

    def diagonal(self, a: Sites) -> FloatArray:
        """Return the (m, 1) prior variances."""
        constant = _OFFSET_VARIANCE + self.smooth + self.rough + self.bent
        varying = self.relative * a.size**2 + self.gain * a.error**2
        return a.terms**2 @ self.terms.mT + varying + constant

    def noise(self, a: Sites) -> FloatArray:
        return self.nugget * nugget_shape(a) + self.noise_gain * a.noise**2


def nugget_shape(a: Sites) -> FloatArray:
    """A mesh's roughness grows with the result, though it does not vanish with it."""
    return 0.25 + a.size**2


def squared_distances(a: FloatArray, b: FloatArray, rates: Any = 1.0) -> FloatArray:
    weighted, ones = rates * b, np.ones((1, b.shape[1]))
    own = (weighted * b).sum(axis=-1, keepdims=True).mT
    return np.maximum(a @ (-2 * weighted.mT) + a**2 @ (rates * ones).mT + own, 0)


def _matern(squares: FloatArray) -> FloatArray:
    s = np.sqrt(3 * squares)
    return (1 + s) * np.exp(-s)


class KernelPrior(NamedTuple):
    """A map from standard normal parameters to kernels.

    Attributes:
        degrees: (terms, d) those of the polynomials.
        spectrum: (terms,) each one's share of the coarse model's variance.
        spacing: The usual distance from a coarse run to the next.
        is_noise_known: If so, there is no nugget.
    """

    degrees: IntArray
    spectrum: FloatArray
    spacing: float
    is_noise_known: bool

    @property
    def size(self) -> int:
        return len(_AMPLITUDES) + _OTHERS + self.degrees.shape[1] + min(_LEADING, len(self.degrees))

    def __call__(self, normal: FloatArray) -> LinkKernel:
        """Take (kernels, size)."""
        normal, d, order = normal[:, None], self.degrees.shape[1], self.degrees.sum(axis=1)
        ends = np.cumsum([len(_AMPLITUDES), _OTHERS, d])
        sizes, others, by_input, by_term = np.split(normal, ends, axis=2)
        simplicity, length, level_length, gain, noise_gain = np.split(others, _OTHERS, axis=2)
        logs = [*_AMPLITUDES.values()] + sizes * np.where(sizes > 0, _ABOVE, _BELOW)
        logs = np.minimum(logs, _LARGEST_LOG_AMPLITUDE)
        logs[..., 1:] += _FADING * np.minimum(simplicity - _FADES_BELOW, 0)
        variance = dict(
            zip(_AMPLITUDES, np.split(np.exp(2 * logs), len(_AMPLITUDES), axis=2), strict=True)
        )
        log_rates = -2 * (_LENGTH_SPREAD * length + _INPUT_SPREAD * by_input) + np.log(1.5 / d**0.5)
        rates, relevance = (
            np.exp(log_rates),
            np.exp(-2 * _INPUT_SPREAD * by_input @ (self.degrees > 0).T),
        )
        shares = {
            "linear": relevance * (order == 1),
            "quadratic": relevance * (order <= 2),
            "higher": relevance * 0.3**order,
            "like_coarse": self.spectrum,
            "in_coarse_terms": np.sqrt(self.spectrum),
        }
        terms: Any = sum(variance[k] * s / s.sum(axis=-1, keepdims=True) for k, s in shares.items())
        terms[..., np.argsort(-self.spectrum)[:_LEADING]] *= np.exp(2 * _TERM_SPREAD * by_term)
        # With long lengthscales, it takes a large variance to vary at all among the runs.
        flatness = 1 + 6 / rates.sum(axis=2, keepdims=True)
        gain = np.exp(2 * GAIN_SPREAD * gain)
        return LinkKernel(
            terms,
            rates,
            np.exp(1.4 * level_length) / 2,
            np.full(gain.shape, self.spacing**-2),
            variance["smooth"] * flatness**2,
            variance["relative"] * flatness**2,
            variance["rough"] * flatness,
            variance["bent"],
            gain,
            gain
            * np.exp(0.6 * noise_gain + 6 * np.minimum(noise_gain + 0.5, 0))
            * (not self.is_noise_known),
            variance["nugget"] * (not self.is_noise_known),
        )
