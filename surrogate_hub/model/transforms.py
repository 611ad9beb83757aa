"""Output transforms: between the user's units, y, and the modelled scale, z."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from surrogate_hub.arrays import FloatArray
from surrogate_hub.model.predictive import Predictive, components

# On the log scale the widest normal would take over the mean, so tails fade beyond this spread.
_FADING_LOG_STD = 0.25


class Transform(ABC):
    """An increasing map from y to z, and what a distribution `p` of z says about y."""

    @property
    def is_logarithmic(self) -> bool:
        """Whether errors are better shown as ratios."""
        return False

    @property
    def is_two_valued(self) -> bool:
        return False

    @abstractmethod
    def forward(self, y: FloatArray) -> FloatArray:
        """Return z, which is infinite for a y that cannot occur."""

    @abstractmethod
    def inverse(self, z: FloatArray) -> FloatArray: ...

    @abstractmethod
    def inverse_slope(self, z: FloatArray) -> FloatArray:
        """Return dy/dz."""

    @abstractmethod
    def log_jacobian(self, y: FloatArray) -> FloatArray:
        """Return log dz/dy."""

    @abstractmethod
    def mean(self, p: Predictive) -> FloatArray: ...

    @abstractmethod
    def std(self, p: Predictive, spread: FloatArray) -> FloatArray:
        """Return the standard deviation of y that comes from the part `spread` of z's."""

    @abstractmethod
    def crps(self, p: Predictive, y: FloatArray) -> FloatArray:
        """Return E|Y - y| - E|Y - Y'| / 2."""

    def shaped(self, p: Predictive) -> Predictive:
        """Return p with the tails that are in force. The other methods take it so."""
        return p

    def noise_std(self, p: Predictive) -> FloatArray:
        total, latent = self.std(p, p.spread), self.std(p, p.latent_std)
        return np.sqrt(np.maximum(total - latent, 0)) * np.sqrt(total + latent)

    def cdf(self, p: Predictive, y: FloatArray) -> FloatArray:
        return p.cdf(self.forward(y))

    def log_density(self, p: Predictive, y: FloatArray) -> FloatArray:
        return p.log_density(self.forward(y)) + self.log_jacobian(y)

    def average_response(self, p: Predictive, draws: FloatArray) -> FloatArray:
        """Return the mean of many runs, for draws (count, m) of the latent function."""
        return self.mean(Predictive(draws, np.zeros(draws.shape), p.noise_std, p.tails))

    def covariance(self, p: Predictive, modelled: FloatArray) -> FloatArray:
        """Return the average response's covariance, with the correlations of `modelled`."""
        own = np.sqrt(np.maximum(modelled.diagonal(), np.finfo(float).tiny))
        scale = self.std(p, p.latent_std) / own
        return modelled * scale * scale[:, None]


@dataclass(frozen=True)
class Identity(Transform):
    def forward(self, y: FloatArray) -> FloatArray:
        return y

    def inverse(self, z: FloatArray) -> FloatArray:
        return z

    def inverse_slope(self, z: FloatArray) -> FloatArray:
        return np.ones(z.shape)

    def log_jacobian(self, y: FloatArray) -> FloatArray:
        return np.zeros(y.shape)

    def mean(self, p: Predictive) -> FloatArray:
        return p.location

    def std(self, p: Predictive, spread: FloatArray) -> FloatArray:
        return spread

    def noise_std(self, p: Predictive) -> FloatArray:
        return p.noise_std

    def covariance(self, p: Predictive, modelled: FloatArray) -> FloatArray:
        return modelled

    def crps(self, p: Predictive, y: FloatArray) -> FloatArray:
        z, spread, parts = p.standardised(y), p.spread, list(components(p.tails))

        def distance(width: FloatArray) -> FloatArray:
            with np.errstate(over="ignore"):
                peak = np.sqrt(2 / np.pi) * np.exp(-((z / width) ** 2) / 2)
            return (y - p.location) * (2 * ndtr(z / width) - 1) + spread * width * peak

        apart = sum(s * t * np.hypot(a, b) for s, a in parts for t, b in parts)
        return sum(s * distance(a) for s, a in parts) - apart * spread / np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Log(Transform):
    """z = sign log(sign (y - shift)). With a sign of -1, y lies below the shift."""

    shift: float = 0.0
    sign: int = 1

    @property
    def is_logarithmic(self) -> bool:
        return True

    def forward(self, y: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return self.sign * np.log(np.maximum(self.sign * (y - self.shift), 0))

    def inverse(self, z: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return self.shift + self.sign * np.exp(self.sign * z)

    @np.errstate(over="ignore")
    def inverse_slope(self, z: FloatArray) -> FloatArray:
        return np.exp(self.sign * z)

    def log_jacobian(self, y: FloatArray) -> FloatArray:
        return np.nan_to_num(-self.sign * self.forward(y), nan=np.nan, posinf=0)

    def shaped(self, p: Predictive) -> Predictive:
        if not p.tails.any():
            return p
        return p._replace(tails=p.tails / (1 + (p.spread / _FADING_LOG_STD) ** 2))

    @staticmethod
    def _log_growth(p: Predictive, spread: FloatArray) -> FloatArray:
        """Return log E exp(spread Z) for the standardised mixture Z."""
        parts = components(p.tails)
        return np.log1p(sum(share * np.expm1((width * spread) ** 2 / 2) for share, width in parts))

    def _distance_from_shift(self, p: Predictive) -> FloatArray:
        return np.exp(self.sign * p.location + self._log_growth(p, p.spread))

    @np.errstate(all="ignore")
    def mean(self, p: Predictive) -> FloatArray:
        return self.shift + self.sign * self._distance_from_shift(p)

    @np.errstate(all="ignore")
    def std(self, p: Predictive, spread: FloatArray) -> FloatArray:
        relative = np.expm1(self._log_growth(p, 2 * spread) - 2 * self._log_growth(p, spread))
        return self._distance_from_shift(p) * np.sqrt(relative)

    def average_response(self, p: Predictive, draws: FloatArray) -> FloatArray:
        lift = self._log_growth(p, p.spread) - self._log_growth(p, p.latent_std)
        return self.inverse(draws + self.sign * lift)

    def covariance(self, p: Predictive, modelled: FloatArray) -> FloatArray:
        return super().covariance(p, np.expm1(modelled))

    @np.errstate(all="ignore")
    def crps(self, p: Predictive, y: FloatArray) -> FloatArray:
        """As E|a - b| = Ea + Eb - 2 E min(a, b), the means cancel, which may be huge."""
        z, distance = self.sign * p.standardised(self.forward(y)), self.sign * (y - self.shift)
        spread, parts = p.spread, list(components(p.tails))

        def partial_mean(width: FloatArray, argument: FloatArray) -> Any:
            return np.exp(self.sign * p.location + (spread * width) ** 2 / 2 + log_ndtr(argument))

        least_with_y = sum(
            s * (distance * ndtr(-z / a) + partial_mean(a, z / a - spread * a)) for s, a in parts
        )
        least_of_two = sum(
            2 * s * t * partial_mean(a, -spread * a * a / np.hypot(a, b))
            for s, a in parts
            for t, b in parts
        )
        return np.maximum(distance - 2 * least_with_y + least_of_two, 0)
