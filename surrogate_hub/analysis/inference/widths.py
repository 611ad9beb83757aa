"""How wide the surrogate's errors may be, given that its own figure for them is an estimate."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from surrogate_hub.arrays import FloatArray
from surrogate_hub.model.predictive import components

# From n runs, the logarithm of the errors' size is uncertain by this over root n.
_DOUBT, _MOST_DOUBT = 3.0, 0.7
_LARGEST_OVER_MEDIAN, _MOST_GROWTH = 3, 2


@dataclass(frozen=True, eq=False)
class Widths:
    """The surrogate's standard deviations, as the likelihood uses them.

    Where values outnumber the inferred inputs, they seem to show how large the errors are. But they
    show only the finer patterns, and it is the broad ones that mislead the inputs. So in
    proportion to that `surplus`, no error is taken to be smaller than usual.

    Attributes:
        usual: (2, N) standard deviations of lack of data and of noise, on the modelled scale.
        median, log_spread: (N,), of the log-normal factor on all the errors.
        mimicry: What `with_mimicry` multiplies the lack of data by.
    """

    usual: FloatArray
    median: FloatArray
    log_spread: FloatArray
    surplus: float
    mimicry: FloatArray | float = 1.0

    @classmethod
    def of(cls, stds: FloatArray, tails: FloatArray, runs: int, surplus: float) -> "Widths":
        """Take (2, m, N) standard deviations at some typical points."""
        capped = np.minimum(stds, _LARGEST_OVER_MEDIAN * np.median(stds, axis=1, keepdims=True))
        factors = [width for _, width in components(tails)]
        # Tails that held-out runs have set allow for that doubt, one value at a time.
        doubt = min(_DOUBT / runs**0.5, _MOST_DOUBT) * (surplus if tails.any() else 1)
        usual = np.sqrt(np.mean(capped**2, axis=1))
        return cls(usual, factors[len(factors) // 2], np.maximum(tails, doubt), surplus)

    def applied(self, stds: FloatArray, severity: FloatArray) -> FloatArray:
        """Take (2, m, N) standard deviations, and (m,) standard normal numbers for the factor."""
        stds = np.maximum(stds, stds + self.surplus * (self.usual[:, None] - stds))
        stds[0] *= self.mimicry
        severity = np.maximum(severity, (1 - self.surplus) * severity)
        return stds * self.median * np.exp(severity[:, None] * self.log_spread)


def with_mimicry(
    correlation: FloatArray, sizes: FloatArray, slopes: FloatArray, surplus: float
) -> tuple[FloatArray, FloatArray]:
    """Count again the part of the surrogate's error that looks like a change of the inputs.

    A likelihood that trusted the correlations would tell the two apart by their fine patterns, and
    be too sure. Take (N,) standard deviations and (m, inputs, N) slopes, each over the whole error.

    Returns:
        The new correlations, and the factors on the standard deviations.
    """
    sizes = np.maximum(sizes, 1e-6)
    covariance = correlation * sizes * sizes[:, None]
    total = covariance.copy()
    for each in slopes:
        basis = orth(each.T, 1e-6)
        total += surplus**2 / len(slopes) * basis @ (basis.T @ covariance @ basis) @ basis.T
    stds = np.sqrt(total.diagonal())
    return total / stds / stds[:, None], np.minimum(stds / sizes, _MOST_GROWTH)
