"""What a fitted GP's residuals and the replicates say about the noise at each setting."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtr, chdtrc, ndtr

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Moments, Settings

# The least variance, over the average one. Runs that never differ would drive its log to -inf.
_QUIETEST = 1e-4
_TREND_WAVES = 4
_NEIGHBOURS = 6


class ResidualSquares(NamedTuple):
    """At each of k settings, `squares` is about the noise variance times a chi-squared(`degrees`).

    A setting's average counts for the share of its leave-one-out variance that is noise, and
    each further run for one. Their likelihood then has the same slope in the log noise as the
    GP's marginal likelihood has.

    Attributes:
        x: (k, d) the settings.
        noise: (k,) the variance of one run under the fit that left these residuals.
        share: (k,) how much of each average's leave-one-out variance is noise.
        nlpd: The negative log density of the averages when left out, less a constant.
    """

    x: FloatArray
    squares: FloatArray
    degrees: FloatArray
    noise: FloatArray
    share: FloatArray
    nlpd: float

    @classmethod
    def of(cls, settings: Settings, left_out: Moments) -> "ResidualSquares":
        """Take settings whose runs weigh alike, and each run's prediction when left out."""
        mean, latent, noise = by_setting = np.empty((3, len(settings)))
        by_setting[:, settings.group] = left_out
        errors, variances = settings.y - mean, latent + noise * settings.relative_noise + 1e-300
        share = np.maximum(1 - latent / variances, 1e-6)
        squares = share * noise * errors**2 / variances + settings.scatter
        degrees: FloatArray = share + settings.repeats.astype(float) * bool(settings.scatter.any())
        squares += _QUIETEST * degrees * squares.sum() / degrees.sum()
        nlpd = float(np.sum(errors**2 / variances + np.log(variances))) / 2
        return cls(settings.x, squares, degrees, noise, share, nlpd)

    def loss(self, log_noise: FloatArray) -> float:
        """Return the negative log likelihood of (k,) log variances, less a constant."""
        return float(self.degrees @ log_noise + self.squares @ np.exp(-log_noise)) / 2

    def best_shift(self, log_noise: FloatArray) -> float:
        """Return the constant to add to (k,) log variances that makes them likeliest."""
        return float(np.log(self.squares @ np.exp(-log_noise) / self.degrees.sum()))

    def chance_of_pattern(self) -> float:
        """Return about how often constant noise leaves squares whose size so follows the inputs.

        The tests are on ranks, so that a few outliers make no pattern.
        """
        weights = np.sqrt(self.degrees / self.degrees.mean())
        sizes = weights * _ranks(chdtr(self.degrees, self.squares / self.noise)) ** 2
        sizes -= weights * (sizes @ weights / len(sizes))
        sizes /= sizes.std() or 1.0
        unit = _ranks(self.x)
        chances = [_chance_of_trend(unit, sizes), _chance_of_clusters(unit, sizes)]
        return 2 * min(chances)


def _ranks(values: FloatArray) -> FloatArray:
    """Map each column to (0, 1) by its order. Ties get one value."""
    if values.ndim == 2:
        return np.column_stack([_ranks(column) for column in values.T])
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[index] / len(values)


def _chance_of_trend(unit: FloatArray, sizes: FloatArray) -> float:
    """Test standardised `sizes` for a slope across all inputs, and for a curve along each."""
    waves = np.cos(np.pi * unit[:, :, None] * np.arange(1, _TREND_WAVES + 1))
    waves -= waves.mean(axis=0)
    scores = np.tensordot(sizes, waves, 1) ** 2 / (np.sum(waves**2, axis=0) + 1e-12)
    along_one = chdtrc(np.arange(1, _TREND_WAVES + 1), scores.cumsum(axis=1))
    across_all = chdtrc(len(scores), scores[:, 0].sum())
    return 2 * min(float(along_one.min()) * along_one.size / 2, float(across_all))


def _chance_of_clusters(unit: FloatArray, sizes: FloatArray) -> float:
    """Test whether neighbours have alike standardised `sizes`, as in a noisy patch."""
    neighbours = min(_NEIGHBOURS, len(unit) - 1)
    nearest = KDTree(unit).query(unit, list(range(2, neighbours + 2)))[1]
    # Most pairs are neighbours of each other, so each product comes about twice.
    return float(ndtr(-(sizes @ sizes[nearest]).sum() / np.sqrt(2 * nearest.size)))
