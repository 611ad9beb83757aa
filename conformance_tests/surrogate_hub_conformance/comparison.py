"""Comparing a backend with the oracle, to a tolerance that follows the condition number."""

from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub_conformance.check import require_close
from surrogate_hub_conformance.oracle import Oracle, prior_covariance

# The libraries agree to about 1e-11 on benign problems. Single precision errs by 1e-7.
_LEAST_TOLERANCE = 1e-9
# Some hundreds of roundings: kernels from expanded squares lose digits before any solve.
_PER_CONDITION = 1e-13


def _relative_tolerance(*oracles: Oracle) -> float:
    return _LEAST_TOLERANCE + _PER_CONDITION * max(each.condition_number for each in oracles)


def mean_tolerance(oracle: Oracle, x: FloatArray, *related: Oracle) -> float:
    """`related` are other systems that the backend may have solved on its way."""
    size = max(np.abs(oracle.y).max(), np.abs(oracle.mean(x)).max())
    return _relative_tolerance(oracle, *related) * size


def variance_tolerance(oracle: Oracle, x: FloatArray, *related: Oracle) -> float:
    size = prior_covariance(oracle.kernel, x, x).max() + oracle.noise.mean()
    return _relative_tolerance(oracle, *related) * size


def require_mean(what: str, mean: Any, oracle: Oracle, x: FloatArray, *related: Oracle) -> None:
    require_close(what, mean, oracle.mean(x), mean_tolerance(oracle, x, *related))


def require_variance(
    what: str, actual: Any, oracle: Oracle, x: FloatArray, *related: Oracle
) -> None:
    """Compare (m,) variances or an (m, m) covariance."""
    expected = oracle.covariance(x) if np.ndim(actual) == 2 else oracle.variance(x)
    require_close(what, actual, expected, variance_tolerance(oracle, x, *related))


def require_prediction(posterior: Any, oracle: Oracle, x: FloatArray) -> None:
    mean, latent, _ = posterior.predict(x)
    require_mean("The mean", mean, oracle, x)
    require_variance("The latent variance", latent, oracle, x)


def require_likelihood(posterior: Any, oracle: Oracle) -> None:
    expected = oracle.log_likelihood()
    tolerance = _relative_tolerance(oracle) * (len(oracle.y) + abs(expected))
    require_close("The log likelihood", posterior.log_likelihood(), expected, tolerance)
